# A structural kernel's search has already weighed its short-lived swings, as a part of the sum. A
# part w exp(-d / h) beside independent noise is the same model as AR(1) errors with
# rho = exp(-step / h). So the default moves it from the kernel to the noise, with no new search.
# The curve, its band and the tests then describe the trend and the seasons, and `predict()` adds
# the swings back (R/noise-effects.R).

# A step of R/noise-choice.R.
try_swings <- function(state, fitter, job) {
  fit <- state$fit
  part <- swings_part(fit)
  is_pooled <- !is.null(c(state$noise$repeats, state$design$counts))
  if (is.na(part) || is_pooled) {
    return(state)
  }
  column <- structural_column(fit$kernel, fit$design)
  swings <- fit$kernel$parts[[part]]
  step <- stats::median(diff(sort(unique(fit$design$x[, column]))))
  weighted <- with_row_multiples(state$design, state$noise$multiples)
  weighted$dispersion <- state$noise$dispersion
  # The swings' variance over that of a typical row's independent noise.
  odds <- swings$multiple * fitter$lambda_unit(weighted) / fit$lambda
  noise <- new_noise(
    "ar1",
    formula = column_formula(state$design, column),
    rho = exp(-step / unname(bandwidth(swings))),
    share = odds / (1 + odds)
  )
  fit <- without_swings(fit, if (is.null(state$family)) odds else 0)
  rival <- state
  rival$fit <- quietly(fitter$refit(fit, weighted, noise))
  rival$fit$noise[c("estimated", "df")] <- list(1L, correlation_df(rival$fit$design$correlation))
  rival$noise$correlated <- noise
  if (!is.null(state$family) || is.null(weighted$weights)) {
    return(rival)
  }
  # Weights scale correlated errors but not a kernel, so here the two models differ.
  rival <- with_errors(rival, job)
  errors <- lapply(list(rival, state), function(one) mean_square(ordinary_errors(one)))
  if (isTRUE(errors[[1]] < 1.15 * errors[[2]])) rival else state
}

# The number of that part in a kernel which the `fit` chose, or NA.
swings_part <- function(fit) {
  is_chosen_series <- is_structural(fit$kernel) && isTRUE(fit$chose_kernel)
  if (is_chosen_series) match("swings", part_roles(fit$kernel)) else NA
}

# The settings of a `fit` once its swings, which have these `odds` against the noise, are noise too.
without_swings <- function(fit, odds) {
  part <- swings_part(fit)
  gone <- which(structural_rows(fit$kernel)$part == part)
  fit$kernel$parts[[part]] <- NULL
  fit$searched$uncertainty <- without_axes(fit$searched$uncertainty, gone)
  replace(fit, "lambda", fit$lambda * (1 + odds))
}

# The record of `tuning_record()` where the parameters in some `rows` are taken as known.
without_axes <- function(record, rows) {
  if (!is.null(record)) {
    kept <- setdiff(seq_len(max(record$axes)), record$axes[rows])
    list(axes = match(record$axes[-rows], kept, 0), precision = record$precision[kept, kept])
  }
}
