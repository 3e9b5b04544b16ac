# Errors that are so skewed that a few responses hold most of the variance, as insurance claims do.
# Two of those may be neighbours by chance, and least squares would take them for a spike in the
# function. So the tuning may see the response clipped to two `limits`. The fit is still of the
# whole response, and so of its mean.

# A step of R/noise-choice.R.
try_clipped_tuning <- function(state, fitter, job) {
  y <- state$design$y
  may_be_spiky <- is.null(c(state$family, state$noise$multiples)) && isTRUE(state_df(state) > 5)
  limits <- if (may_be_spiky) dominated_limits(y)
  if (is.null(limits)) {
    return(state)
  }
  # Beside rows that the fit predicts, or that have symmetric errors, large values are a real peak.
  extreme <- which(y != clipped_to(y, limits))
  is_noise <- abs(skewness_of(y[-extreme])) > 1.5 &&
    mean_square(without_rows(state$errors, extreme)) > 0.5 * stats::var(y[-extreme])
  rival <- if (isTRUE(is_noise)) rival_state(state, list(limits = limits), fitter, job)
  if (!is.null(rival) && isTRUE(state_df(rival) < 0.7 * state_df(state))) rival else state
}

# `tuned(design)` fits with a search, and `refit(fit, design)` without one.
tuned_within <- function(limits, design, tuned, refit) {
  if (is.null(limits)) {
    return(tuned(design))
  }
  clipped <- tuned(replace(design, "y", list(clipped_to(design$y, limits))))
  replace(refit(clipped, design), "df", list(clipped[["df"]]))
}

# The 2% and 98% quantiles of a numeric response, where clipping to those halves its variance.
dominated_limits <- function(y) {
  limits <- stats::quantile(y, c(0.02, 0.98), names = FALSE)
  if (limits[1] < limits[2] && stats::var(clipped_to(y, limits)) < 0.5 * stats::var(y)) limits
}

clipped_to <- function(y, limits) pmin(pmax(y, limits[1]), limits[2])

skewness_of <- function(values) {
  values <- values - mean(values)
  mean(values^3) / mean(values^2)^1.5
}
