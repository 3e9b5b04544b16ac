# A family's likelihood sees rows that share their predictors only through their mean response and
# their total weight. So each such *cell* becomes one row, and rows that are written out, counted or
# given as successes and failures have one form. The design's `cells` hold
#   weight         the total, where one trial or one exposure has 1;
#   within         the weighted sum of squares about the mean response;
#   observations   how many there are.
# `ids` has each row's cell, `shares` its share of that one's weight, and `first` each cell's first.
# For classes, `trials` has each row's.
pooled_cells <- function(problem, copies) {
  design <- problem$design
  family <- problem$model$family
  loss <- as_loss(family)
  rows <- loss$rows(design)
  observations <- row_counts(design)
  weights <- rows$weights / (loss$dispersion(design) %||% 1)
  if (!is.null(copies)) {
    observations <- observations / group_sizes(copies, design)[copies]
    weights <- weights * max(copies) / observation_count(design)
  }
  correlation <- design$correlation
  groups <- if (isTRUE(problem$criterion$given_groups)) problem$criterion$groups
  ids <- distinct_row_ids(cbind(
    design$x,
    design$offset,
    groups,
    correlation$ids,
    correlation$times
  ))
  first <- first_rows(ids)
  totals <- c(rowsum(weights, ids))
  y <- rows$response[, colSums(rows$response) > 0 | ncol(rows$response) == 1, drop = FALSE]
  means <- unname(rowsum(weights * y, ids)) / totals
  within <- c(rowsum(weights * (y - means[ids, , drop = FALSE])[, 1]^2, ids))

  cells <- design_subset(design, first)
  cells[c("y", "weights", "counts", "observed")] <- list(means, NULL, NULL, NULL)
  cells$cells <- cbind(weight = totals, within, observations = c(rowsum(observations, ids)))
  cells$correlation <- if (!is.null(correlation)) correlation_among(correlation, first)
  pooled <- list(design = cells, ids = ids, first = first, shares = weights / totals[ids])
  pooled$loss <- if (is_multinomial(family)) class_loss(ncol(y)) else loss
  trials <- if (is_multinomial(family) || is_binomial(family)) !is.null(loss$dispersion(design))
  excess <- design[["dispersion"]] %||% 1
  n_observations <- max(sum(observations), if (isTRUE(trials)) excess * sum(totals))
  pooled$trials <- if (isTRUE(trials) && is.null(copies)) round(excess * weights)
  flat <- cell_rows(pooled$loss, cells)
  c(
    pooled,
    total = sum(totals) * (pooled$loss$penalty_share %||% 1),
    precision = sum(working_problem(pooled$loss, flat, flat_fit(flat))$weights) /
      ncol(y) /
      n_observations,
    n_copies = n_observations / length(first),
    estimates_dispersion = is.null(loss$dispersion(design)) ||
      may_be_overdispersed(problem, rows, sum(observations)),
    least_dispersion = if (!is.null(loss$dispersion(design))) 1
  )
}

# The `rows` of a loss (R/loss-object.R) for some cells, with their own weights.
cell_rows <- function(loss, design) {
  design$y <- drop_column(design$y)
  replace(loss$rows(design), "weights", list(design$cells[, "weight"]))
}

drop_column <- function(values) if (ncol(values) == 1) c(values) else values

# A linear predictor that is the same in every row.
flat_fit <- function(rows) {
  level <- colSums(rows$weights * rows$start) / sum(rows$weights)
  matrix(level, nrow(rows$start), length(level), byrow = TRUE)
}

# Counts may vary more than their family allows, and a curve must not take up the excess. So the
# search estimates the dispersion, wherever the data can tell it from the model's other parts. They
# cannot with a 0/1 response, with a handful of rows, or where each row has an effect of its own.
may_be_overdispersed <- function(problem, rows, n_observations) {
  design <- problem$design
  terms <- problem$candidates[[1]]
  n_levels <- vapply(
    terms[are_random_terms(terms, design)],
    function(term) max(distinct_row_ids(design$x[, term$columns, drop = FALSE])),
    0
  )
  all(
    any(vapply(terms, term_dimension, 0, design) > 0),
    !all(rows$response %in% 0:1),
    n_observations >= least_dispersion_rows,
    n_levels <= n_observations / 2,
    is.null(design$correlation$times)
  )
}
