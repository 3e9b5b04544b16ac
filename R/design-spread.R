# How widely each column varies, in its own units. Bandwidths are searched as multiples of this.

column_spreads <- function(design) {
  kinds <- design$recipe$columns$kind
  rows <- copy_rows(design)
  vapply(
    seq_along(kinds),
    function(j) {
      if (kinds[j] %in% c("factor", "object")) {
        level_spread(design$x[rows, j])
      } else {
        robust_spread(design$x[rows, j])
      }
    },
    numeric(1)
  )
}

# The columns' `spreads`, which may be NULL for their own, with 0 for a factor that gives each row a
# level of its own. Its effect could not be told from the noise, and would be taken out of that.
without_row_labels <- function(spreads, design) {
  factors <- which(design$recipe$columns$kind == "factor")
  labels <- Filter(function(j) anyDuplicated(design$x[, j]) == 0, factors)
  if (length(labels) %in% c(0, ncol(design$x)) || observation_count(design) > nrow(design$x)) {
    return(spreads)
  }
  structure(replace(spreads %||% column_spreads(design), labels, 0), labels = labels)
}

# The analogue of a standard deviation when two different levels are 1 apart.
level_spread <- function(codes) sqrt((1 - sum((tabulate(codes) / length(codes))^2)) / 2)

# The standard deviation of all but the far outliers. It is 0 only for a constant.
robust_spread <- function(values) {
  kept <- without_far_outliers(values)
  reach <- max(kept) - min(kept)
  if (reach == 0) 0 else reach * stats::sd((kept - kept[1]) / reach)
}

without_far_outliers <- function(values) {
  bulk <- central_range(values)
  if (bulk[1] == bulk[2]) {
    bulk <- central_range(unique(values))
  }
  fence <- bulk + c(-3, 3) * (bulk[2] - bulk[1])
  if (bulk[1] == bulk[2] || (min(values) >= fence[1] && max(values) <= fence[2])) {
    return(values)
  }
  values[values >= fence[1] & values <= fence[2]]
}

central_range <- function(values) {
  count <- length(values)
  depth <- if (count < 4) 1 else max(2, ceiling(0.02 * count))
  ranks <- c(depth, count + 1 - depth)
  sort.int(values, partial = ranks)[ranks]
}

# The first row with each of the `ids`, which count from 1.
first_rows <- function(ids) match(seq_len(max(ids)), ids)

# `match()` for the rows of two matrices.
match_rows <- function(x, table) {
  ids <- distinct_row_ids(rbind(table, x))
  match(ids[-seq_len(nrow(table))], ids[seq_len(nrow(table))])
}

# Numbers the distinct rows of a matrix from 1, in their sorted order.
distinct_row_ids <- function(x) {
  ids <- rep(1L, nrow(x))
  for (j in seq_len(ncol(x))) {
    sorted <- order(ids, x[, j], method = "radix")
    ids[sorted] <- cumsum(c(TRUE, diff(ids[sorted]) != 0 | diff(x[sorted, j]) != 0))
    if (ids[sorted[length(sorted)]] == length(ids)) break
  }
  ids
}
