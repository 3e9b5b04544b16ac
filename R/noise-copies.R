# Finds the rows that are copies of others, exactly or but for rounding (R/noise-repeats.R).

# The `repeats` of rows that are exact copies more often than chance explains, or NULL. Where a
# family fixes the variance, a copy is one more observation.
copied_rows <- function(design, family) {
  is_free <- is.null(as_loss(family)$dispersion(design))
  if (
    is_free &&
      has_no_random_term(design) &&
      has_many_ties(design) &&
      !is.null(duplicate_groups(design))
  ) {
    ids <- identical_row_ids(design)
    if (outnumber_near_misses(ids, design)) as_copies(ids)
  }
}

has_many_ties <- function(design) {
  !is.null(design[["counts"]]) || length(unique(design$x[, 1])) < 0.98 * nrow(design$x)
}

# A rounded response that varies little ties by chance. Then pairs of rows with the same predictors
# are twice as often one step apart as equal.
outnumber_near_misses <- function(ids, design) {
  first <- first_rows(ids)
  steps <- distinct_row_ids(own_responses(design))[first]
  keys <- as.double(max(steps) + 1) * distinct_row_ids(design$x)[first] + steps
  sizes <- group_sizes(ids, design)
  sum(sizes * (sizes - 1) / 2) > sum(sizes * sizes[match(keys + 1, keys)], na.rm = TRUE)
}

as_copies <- function(ids) {
  if (max(ids) >= least_noise_rows) list(ids = match(ids, unique(ids)))
}

# Whether many of the gaps between sorted `values` are tiny. By chance a tenth would be.
has_close_values <- function(values) {
  if (length(values) > most_ranked_rows) {
    return(FALSE)
  }
  gaps <- diff(sort.int(values))
  mean(gaps <= 0.05 * sort.int(gaps)[ceiling(0.8 * length(gaps))]) > 0.25
}

# Numbers the rows of `x` that are equal but for rounding, or NULL unless there are such. Their
# distances are far below the usual one between neighbours. By chance, more pairs would lie between
# one and three times a small distance than within it.
nearly_equal_ids <- function(x) {
  ids <- distinct_row_ids(x)
  points <- x[first_rows(ids), , drop = FALSE]
  if (nrow(points) < 2 * least_groups) {
    return(NULL)
  }
  spreads <- apply(points[evenly_spaced(nrow(points), 1000), , drop = FALSE], 2, robust_spread)
  points <- scale(points[, spreads > 0, drop = FALSE], scale = spreads[spreads > 0])
  # Close rows are also close along any one direction, so each is compared with the next few there.
  sorted <- order(points %*% sqrt(seq_len(ncol(points)) + 0.5))
  points <- points[sorted, , drop = FALSE]
  sample <- points[evenly_spaced(nrow(points), 400), , drop = FALSE]
  across <- t(sample)
  tenth <- stats::median(vapply(
    middles_of_runs(nrow(sample), 9),
    function(row) sqrt(sort.int(colSums((across - sample[row, ])^2), partial = 11)[11]),
    0
  ))
  reach <- 0.02 * tenth * (nrow(sample) / nrow(points))^(1 / ncol(points))
  leaders <- seq_len(nrow(points))
  nearest <- rep(Inf, nrow(points))
  for (lag in 1:4) {
    later <- seq(lag + 1, nrow(points))
    gaps <- sqrt(rowSums((points[later, , drop = FALSE] - points[later - lag, , drop = FALSE])^2))
    closer <- later[gaps < pmin(nearest[later], reach)]
    leaders[closer] <- closer - lag
    nearest[later] <- pmin(nearest[later], gaps)
  }
  counts <- c(sum(nearest < reach), sum(nearest >= reach & nearest < 3 * reach))
  if (counts[1] - counts[2] <= 3 * sqrt(sum(counts))) {
    return(NULL)
  }
  while (any(leaders != leaders[leaders])) {
    leaders <- leaders[leaders]
  }
  unsorted(match(leaders, unique(leaders)), sorted)[ids]
}
