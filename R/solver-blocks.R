# Blocks of close rows, and their neighbours, for the preconditioner of R/solver-precondition.R.
# Closeness is the kernel's own, so that any kernel has it.

# A kernel of at most 1 that ranks neighbours as this one does, but never underflows.
likeness_spec <- function(spec) {
  profiles <- c("gaussian", "exponential", "manhattan", "matern32", "matern52", "triangular")
  heavy_tailed <- function(spec) {
    if (!is.null(spec$parts)) {
      spec$parts <- lapply(spec$parts, heavy_tailed)
    } else if (spec$type %in% profiles) {
      spec$type <- "cauchy"
    }
    spec
  }
  spec <- heavy_tailed(spec)
  if (spec$type == "cauchy") spec else list(type = "normalize", parts = list(spec))
}

# Boxes make the better blocks where there are few columns, and cells around seeds where many.
close_groups <- function(rows, size, projected, job) {
  projected <- prewarped(projected[c("spec", "x")])
  spec <- projected$spec
  active <- which(spec$scales > 0)
  if (length(rows) == 0) {
    NULL
  } else if (is.null(spec$parts) && length(active) %in% 1:20) {
    points <- scale_columns(projected$x[, spec$columns[active], drop = FALSE], spec$scales[active])
    split_into_boxes(rows, size, points)
  } else {
    split_into_cells(rows, size, projected$x, likeness_spec(spec), job)
  }
}

split_into_boxes <- function(rows, size, points) {
  pieces <- ceiling(length(rows) / size)
  if (pieces == 1) {
    return(list(rows))
  }
  widest <- which.max(apply(
    points[rows[scattered(length(rows), 500)], , drop = FALSE],
    2,
    stats::var
  ))
  rows <- rows[order(points[rows, widest])]
  first <- seq_len(round(length(rows) * (pieces %/% 2) / pieces))
  c(split_into_boxes(rows[first], size, points), split_into_boxes(rows[-first], size, points))
}

split_into_cells <- function(rows, size, x, likeness, job) {
  if (length(rows) <= 1.5 * size) {
    return(list(rows))
  }
  seeds <- rows[sample.int(length(rows), min(ceiling(length(rows) / size), 64))]
  values <- core_gram(likeness, x[rows, , drop = FALSE], x[seeds, , drop = FALSE], job)
  cells <- split(rows, max.col(values, "first"))
  if (max(lengths(cells)) > 0.95 * length(rows)) {
    cells <- split(rows, seq_along(rows) %% 2)
  }
  do.call(c, unname(lapply(cells, split_into_cells, size, x, likeness, job)))
}

# For each block, the rows of earlier blocks that are most like a few of its own.
nearest_earlier <- function(blocks, neighbors, projected, job) {
  x <- projected$x
  sharp <- power_spec(likeness_spec(projected$spec), 7)
  in_order <- unlist(blocks)
  before <- cumsum(lengths(blocks)) - lengths(blocks)
  found <- lapply(row_chunks(length(blocks), 24), function(batch) {
    members <- lapply(blocks[batch], function(rows) {
      rows[scattered(length(rows), if (ncol(x) < 64) 48 else 16)]
    })
    owners <- outer(rep(seq_along(batch), lengths(members)), seq_along(batch), `==`) + 0
    nearness <- core_gram_times(sharp, x, x[unlist(members), , drop = FALSE], owners, job)
    lapply(seq_along(batch), function(k) {
      candidates <- in_order[seq_len(before[batch[k]])]
      candidates[utils::head(order(nearness[candidates, k], decreasing = TRUE), neighbors)]
    })
  })
  do.call(c, found)
}
