# Rows that share their predictors, such as one subject's, may share an effect too. A kernel would
# take that for a very fine curve. With an effect of variance t2 for each such group, and noise of
# variance s2, the groups' mean responses are independent, with the variances t2 + s2 / W for their
# total weights W. So the fit is that of one pooled row for each group.
#
# `repeats` has each row's group as `ids`; the `ratio` t2 / s2 that the rows were pooled at; the
# effects' `share` of the variance; and any `wild` rows, with `multiples` as in R/noise-wild.R.
# *Copies* have the same response too. They have only `ids`, and keep their total weight, which a
# bootstrap relies on.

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
  # A search for nearly equal rows is spared unless the fit follows them, or their responses show.
  is_detailed <- state_df(state) > max(nrow(state$design$x) / 20, 10)
  cells <- cbind(design$x, if (!is.null(fitter$family)) design$offset)
  copies <- if (is.null(fitter$family) && (is_detailed || has_close_values(design$y))) {
    nearly_equal_ids(cbind(cells, design$y))
  }
  if (!is.null(copies)) {
    state <- rival_state(state, list(repeats = as_copies(copies)), fitter, job)
  }
  ids <- (if (is_detailed) nearly_equal_ids(cells)) %||% if (has_many_ties(design)) distinct_row_ids(cells)
  if (is.null(ids) || is.null(state$errors)) {
    return(state)
  }
  try_group_effects(state, match(ids, unique(ids)), fitter, job)
}

state_df <- function(state) state$fit[["df"]] %||% (mean(state$errors$leverages) * nrow(state$design$x))

# Along a few values of a predictor, any function is a plausible curve.
has_curve_values <- function(design) {
  x <- design$x[evenly_spaced(nrow(design$x), 5000), design$recipe$columns$kind == "numeric", drop = FALSE]
  for (j in seq_len(ncol(x))) {
    if (length(unique(x[, j])) >= least_groups) return(TRUE)
  }
  FALSE
}

# The first fit has either absorbed the groups' effects or left them in its residuals, and the
# pooled fit shows which they are.
try_group_effects <- function(state, ids, fitter, job) {
  counted <- observation_count(state$design)
  if (max(ids) < least_groups || counted - max(ids) < max(least_groups, 0.1 * counted)) {
    return(state)
  }
  # A wild row would hide how alike the others are, and pass for a wild group.
  first <- if (is.null(state$family)) try_multiples(state, beyond_the_tail, fitter, job) else state
  copies <- first$noise$repeats$ids %||% seq_along(ids)
  repeats <- list(ids = ids, multiples = first$noise$multiples[copies])
  repeats$wild <- which(copies %in% first$noise[["wild"]])
  design <- with_row_multiples(state$rows, repeats$multiples)
  ratio_at <- function(fit) group_variance_ratio(fit, design, fitter$family, ids, counted, job)
  pooled_state <- function(ratio, warm = FALSE) {
    rival_state(state, list(repeats = c(repeats, ratio = ratio)), fitter, job, warm)
  }
  ratio <- if (state_df(first) > max(max(ids) / 5, 10)) 1 else ratio_at(first$fit)
  rival <- if (!is.null(ratio)) pooled_state(ratio)
  found <- if (!is.null(rival$errors)) ratio_at(rival$fit)
  # Where the predictors are rounded, new rows take the same values, so a small effect of each value
  # is better kept as a part of the function.
  if (is.null(found) || found < 0.5 && is_lattice(design)) {
    return(state)
  }
  new <- pooled_repeats(state$rows, fitter$family, c(repeats, ratio = found))$design
  if (stats::sd(log(design_weights(new) / design_weights(rival$design))) > 0.1) {
    rival <- pooled_state(found, warm = TRUE)
  }
  rival$noise$repeats$share <- found / (1 + found)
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
  rows <- as_loss(family)$rows(with_row_multiples(design, repeats$multiples))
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
  design <- with_row_multiples(design, repeats$multiples)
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
    format_number(100 * repeats$share, 2),
    "% of the variance"
  )
}
