# Rows that share their predictors, such as one subject's, may share an effect too. A kernel would
# take that for a very fine curve. With an effect of variance t2 for each such group, and noise of
# variance s2, the groups' mean responses are independent, with the variances t2 + s2 / W for their
# total weights W. So the fit is that of one pooled row for each group.
#
# `repeats` has each row's group as `ids`, and the `ratio` t2 / s2. That is NULL for *copies*, whose
# responses are the same too. They keep their total weight, which a bootstrap relies on.

# The `repeats` of rows that are exact copies more often than chance explains, or NULL. Where a
# family fixes the variance, a copy is one more observation.
copied_rows <- function(design, family) {
  is_free <- is.null(as_loss(family)$dispersion(design))
  if (is_free && has_no_random_term(design) && !is.null(duplicate_groups(design))) {
    ids <- identical_row_ids(design)
    if (outnumber_near_misses(ids, design)) as_copies(ids)
  }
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

# A random intercept has the groups already.
has_no_random_term <- function(design) {
  is_random <- function(part) {
    all(design$recipe$columns$kind[variable_columns(design, part$variables)] != "numeric")
  }
  !any(vapply(design$additive$parts, is_random, NA))
}

# A step of R/noise-choice.R.
try_repeats <- function(state, fitter, job) {
  design <- state$rows
  if (!fitter$regroups || !has_no_random_term(design) || !has_curve_values(design)) {
    return(state)
  }
  df <- state$fit[["df"]] %||% sum(1 - state$errors$shares) / length(state$errors$z) * nrow(design$x)
  is_detailed <- df > max(nrow(state$design$x) / 20, 10)
  cells <- cbind(design$x, if (!is.null(fitter$family)) design$offset)
  copies <- if (is_detailed && is.null(fitter$family)) nearly_equal_ids(cbind(cells, design$y))
  if (!is.null(copies)) {
    state <- rival_state(state, list(repeats = as_copies(copies)), fitter, job)
    df <- state$fit[["df"]] %||% df
  }
  ids <- (if (is_detailed) nearly_equal_ids(cells)) %||% if (has_ties(design)) distinct_row_ids(cells)
  if (is.null(ids)) state else try_group_effects(state, match(ids, unique(ids)), df, fitter, job)
}

# Along a few values of a predictor, any function is a plausible curve.
has_curve_values <- function(design) {
  x <- design$x[evenly_spaced(nrow(design$x), 5000), design$recipe$columns$kind == "numeric", drop = FALSE]
  for (j in seq_len(ncol(x))) {
    if (length(unique(x[, j])) >= least_groups) return(TRUE)
  }
  FALSE
}

# The first fit has `df` degrees of freedom. It has either absorbed the groups' effects or left them
# in its residuals, and the pooled fit shows which they are.
try_group_effects <- function(state, ids, df, fitter, job) {
  design <- state$rows
  sizes <- group_sizes(ids, design)
  counted <- if (is.null(state$noise$repeats)) sum(sizes) else nrow(state$design$x)
  if (max(ids) < least_groups || counted - max(ids) < max(least_groups, 0.1 * counted)) {
    return(state)
  }
  ratio_at <- function(fit) group_variance_ratio(fit, design, fitter$family, ids, counted, job)
  ratio <- if (df > max(max(ids) / 5, 10)) 1 else ratio_at(state$fit)
  if (is.null(ratio)) {
    return(state)
  }
  rival <- rival_state(state, list(repeats = list(ids = ids, ratio = ratio)), fitter, job)
  found <- if (!is.null(rival$errors)) ratio_at(rival$fit)
  # Where the predictors are rounded, new rows take the same values, so a small effect of each value
  # is better kept as a part of the function.
  if (is.null(found) || found < 0.5 && is_lattice(design)) {
    return(state)
  }
  repeats <- list(ids = ids, ratio = found)
  new <- pooled_repeats(design, fitter$family, repeats)$design
  if (stats::sd(log(design_weights(new) / design_weights(rival$design))) > 0.1) {
    return(rival_state(state, list(repeats = repeats), fitter, job, warm = TRUE))
  }
  # The weights hardly differ, and must stay those that were fitted.
  rival$noise$repeats$effect_ratio <- found
  rival
}

is_lattice <- function(design) {
  numeric <- which(design$recipe$columns$kind == "numeric")
  is_even <- function(j) is_evenly_spaced(sort(unique(design$x[, j])))
  is.null(Find(Negate(is_even), numeric))
}

# The ratio t2 / s2 by the analysis of variance of a fit's Pearson residuals, or NULL unless the
# groups differ by more than their rows do.
group_variance_ratio <- function(fit, design, family, ids, n_independent, job) {
  parts <- group_residuals(fit, design, family, ids, job)
  n_groups <- max(ids)
  df <- c(max(n_groups - (fit[["df"]] %||% 0), 1), n_independent - n_groups)
  between <- sum(parts$weights * parts$means^2) / df[1]
  ratio <- between / (parts$within / df[2])
  if (is.finite(ratio) && ratio < 1e8 && ratio > stats::qf(0.995, df[1], df[2])) {
    (ratio - 1) / mean(group_totals(design, family, ids))
  }
}

# Each group's mean working residual in `means`, with its total `weights`, and the sum of squares
# `within` the groups.
group_residuals <- function(fit, design, family, ids, job) {
  loss <- as_loss(family)
  eta <- quietly(estimate_at(fit, design$x[first_rows(ids), , drop = FALSE], job))[ids, , drop = FALSE]
  working <- working_problem(loss, loss$rows(design), eta)
  pooled <- pool_rows(working$response - eta, c(working$weights), ids)
  list(means = c(pooled$y), weights = pooled$weights, within = pooled$within)
}

# Each group's total weight, where an average observation has 1.
group_totals <- function(design, family, ids) {
  c(rowsum(as_loss(family)$rows(design)$weights, ids)) * mean_count(design)
}

# The `design` with a row for each group, and its `family`, whose dispersion is now unknown.
pooled_repeats <- function(design, family, repeats) {
  ids <- repeats$ids
  rows <- as_loss(family)$rows(design)
  totals <- c(rowsum(rows$weights, ids))
  shares <- rows$weights / totals[ids]
  first <- first_rows(ids)
  pooled <- design_subset(design, first)
  numeric <- design$recipe$columns$kind == "numeric"
  away <- design$x[, numeric, drop = FALSE] - pooled$x[ids, numeric, drop = FALSE]
  pooled$x[, numeric] <- pooled$x[, numeric] + rowsum(shares * away, ids)
  pooled$y <- c(rowsum(shares * rows$response, ids))
  if (is.null(family)) {
    pooled$offset <- NULL
  } else {
    pooled$y <- pmin(pooled$y, if (is_binomial(family)) 1 else Inf)
    family$family <- sub("^(binomial|poisson)$", "quasi\\1", family$family)
  }
  precisions <- 1 / ((repeats[["ratio"]] %||% 0) + 1 / (totals * mean_count(design)))
  pooled$weights <- if (diff(range(precisions)) > 1e-9 * precisions[1]) precisions / mean(precisions)
  pooled[c("counts", "names", "prior_weights", "na.action", "logical_response", "classes")] <- NULL
  list(design = pooled, family = family)
}

# The fit of the pooled rows, as one of all the rows in `design`. Each row has its share of its
# group's weight and coefficient, which gives the same function. `fit$pooled` keeps what differs.
on_every_row <- function(fit, design, family, job) {
  repeats <- fit$noise$repeats
  ids <- repeats$ids
  weights <- as_loss(family)$rows(design)$weights
  shares <- weights / c(rowsum(weights, ids))[ids]
  parts <- group_residuals(fit, design, family, ids, job)
  own <- intersect(c("design", "family", "alpha", "n_rows", "criterion"), names(fit))
  fit$pooled <- fit[own]
  if (!is.null(fit$cv_error) && is.null(family)) {
    fit$cv_error <- fit$cv_error + parts$within / length(ids)
  }
  fit$noise$repeats$within <- parts$within / max(length(ids) - max(ids), 1)
  fit$design <- design[!names(design) %in% c("call", "source")]
  class(fit$design) <- class(design)
  fit$design <- with_row_multiples(fit$design, weights / shares / design_weights(fit$pooled$design)[ids])
  fit[c("family", "na.action")] <- list(family, design$na.action)
  fit$probabilities <- is.factor(design$y)
  if (identical(fit$criterion$name, "loo")) {
    fit$criterion <- with_duplicates_together(fit$criterion, ids)
  }
  if (inherits(fit, "kernel_ridge")) {
    fit$n_rows <- length(ids)
    if (!is_primal(fit) && NROW(fit$alpha) == max(ids)) {
      fit$alpha <- fit$alpha[ids, , drop = FALSE] * shares
    }
  }
  fit
}

repeats_phrase <- function(repeats) {
  groups <- format_count(max(repeats$ids))
  if (is.null(repeats[["ratio"]])) {
    return(paste("duplicate rows are pooled, which leaves", groups))
  }
  paste0(
    "an effect for each of ",
    groups,
    " groups of rows with the same predictors, which has ",
    format_number(100 * group_share(repeats), 2),
    "% of the variance"
  )
}

group_share <- function(repeats) 1 / (1 + 1 / (repeats$effect_ratio %||% repeats[["ratio"]]))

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
  distances <- as.matrix(stats::dist(sample))
  tenth <- stats::median(apply(distances[, evenly_spaced(nrow(sample), 40)], 2, sort.int, 11)[11, ])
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
