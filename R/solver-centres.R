# Nystrom's method with as many centres as the kernel needs. They are pivots, so they draw no random
# numbers.

with_centres <- function(model, map) {
  replace(model, c("algorithm", "map", "rank"), list("nystrom", map, nrow(map$centres)))
}

with_spanning_centres <- function(model, design, lambda, job, rank = model$asked_rank) {
  with_centres(model, spanning_centres(model, design, lambda, rank, job))
}

# A loss takes a dozen factorisations, under weights of very unequal size. Where few centres
# express the kernel, their equations are the quicker and the better conditioned. `mu()` is
# `noise_ratio()`.
with_few_centres <- function(model, design, lambda, mu, job) {
  n_rows <- nrow(design$x)
  if (
    model$solver != "auto" || !is.null(model$rank) || model$algorithm %in% c("polynomial", "coef")
  ) {
    return(model)
  }
  most <- min(max(n_rows %/% 3, most_spanned_rows), most_spanning_centres)
  map <- spanning_centres(model, design, lambda, most, job)
  if (nrow(map$centres) >= min(most, n_rows + 1) && model$algorithm != "nystrom") {
    return(model)
  }
  model <- with_centres(model, map)
  if (map$exact) {
    replace(model, "error_ratio", 1)
  } else {
    with_centres_error(model, design, n_rows, mu(), job)
  }
}

# The `map` whose centres leave no row with enough of the kernel's variance to matter beside the
# noise's, or with `solver = "direct"` any at all. It says what share of that was `left`.
spanning_centres <- function(model, design, lambda, rank, job) {
  job$stage("Choosing centres")
  n_rows <- nrow(design$x)
  whole <- n_rows <= most_spanned_rows || model$solver == "direct"
  pool <- centre_pool(model$kernel, design, if (whole) n_rows else max(most_pivoted_rows, 2 * rank))
  capped <- !whole && n_rows > most_pivoted_rows
  most <- min(rank %||% if (capped) most_spanning_centres + pool$levels else n_rows, n_rows)
  require_memory(
    2 * 8 * most * length(pool$rows),
    job,
    paste("A rank of up to", format_count(most)),
    "Give a lower `rank`"
  )
  matrix <- list(spec = model_spec(model, design), x = design$x[pool$rows, , drop = FALSE])
  size <- max(core_gram_diagonal(matrix$spec, matrix$x, job), .Machine$double.xmin)
  lambda <- lambda / typical_precision(model$family, design)
  tolerance <- if (whole) 1e-11 else min(max(1e-3 * lambda / size, 1e-11), 1e-4)
  pivoted <- pivoted_cholesky(matrix, most, tolerance, job, random = FALSE)
  require_semidefinite(pivoted, size)
  pivots <- if (length(pivoted$rows) > 0) pivoted$rows else 1
  list(
    centres = matrix$x[pivots, , drop = FALSE],
    exact = max(pivoted$residual) <= 1e-11 * size,
    left = sum(pivoted$residual) / max(length(pool$rows) - length(pivots), 1) / (n_rows * lambda)
  )
}

# About `size` scattered `rows`, with more that reach every value and level of each part; and the
# number of such `levels`.
centre_pool <- function(kernel, design, size) {
  sorted <- order(distinct_row_ids(design$x))
  x <- design$x[sorted, , drop = FALSE]
  numeric <- design$recipe$columns$kind == "numeric"
  rows <- scattered(nrow(x), size)
  levels <- 0
  for (columns in part_columns(kernel, design)[size < nrow(x)]) {
    cells <- first_rows(distinct_row_ids(x[, columns, drop = FALSE]))
    curved <- columns[numeric[columns]]
    levels <- levels + length(cells) * (length(curved) == 0)
    tails <- lapply(curved, function(j) which(!duplicated(cut_evenly(x[, j], 200))))
    rows <- union(
      rows,
      c(cells[evenly_spaced(length(cells), if (length(curved) > 0) 200 else Inf)], unlist(tails))
    )
  }
  list(rows = sorted[rows], levels = levels)
}

cut_evenly <- function(values, n_bins) {
  floor(n_bins * (values - min(values)) / max(max(values) - min(values), .Machine$double.xmin))
}

# The design columns that each part of a sum sees.
part_columns <- function(kernel, design) {
  lapply(if (kernel$type == "sum") kernel$parts else list(kernel), function(part) {
    seen <- NULL
    map_leaves(part, design$recipe$columns, function(leaf, index) {
      seen <<- union(seen, index)
      leaf
    })
    seen
  })
}

warn_if_too_few_centres <- function(map) {
  if (map$left > 0.1) {
    warn(
      "approximation",
      "The ",
      count_of(nrow(map$centres), "centre"),
      " limit the fit: what they miss of the kernel has ",
      format_number(map$left, 2),
      " times the noise's variance. Use a larger `rank`, or a smoother kernel."
    )
  }
}
