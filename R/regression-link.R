# From a single estimate to its fitted mean. `eta` is a matrix of the estimates on the scale of the
# link. Two classes that were fitted without a likelihood have a column each, and their mean is the
# second's probability.

has_calibrated_curve <- function(fit) has_calibration(fit) && length(used_levels(fit$design$y)) == 2

# The means, after `shift` is added to the estimates.
curve_means <- function(fit, eta, shift = 0) {
  if (has_calibrated_curve(fit)) {
    shift <- rep_len(shift, nrow(eta))
    calibrated_chances(fit, eta + cbind(-shift, shift))[, 2]
  } else {
    inverse_link(fit, take_last_column(eta) + shift)
  }
}

# How fast the means change with the estimates.
curve_slopes <- function(fit, eta) {
  if (has_calibrated_curve(fit)) {
    (curve_means(fit, eta, 1e-6) - curve_means(fit, eta, -1e-6)) / 2e-6
  } else if (is_least_squares(fit) || nrow(eta) == 0) {
    rep(1, nrow(eta))
  } else if (has_loss(fit)) {
    trend_slopes(fit$loss$masses, take_last_column(eta))
  } else {
    fit$family$mu.eta(take_last_column(eta))
  }
}

# For other packages: the same as a link like `make.link()`'s, where two classes were fitted by
# least squares. NULL for any other fit. It needs the two scores to add up to 1.
score_link <- function(fit) {
  if (!is_least_squares(fit) || !is.factor(fit$design$y)) {
    return(NULL)
  }
  if (
    isFALSE(fit$intercept) &&
      any(abs(rowSums(predict(fit, type = "score")) - 1) > 1e-6, na.rm = TRUE)
  ) {
    abort("unsupported", "For two classes, this needs an intercept or `family = binomial()`.")
  }
  of_score <- function(curve) {
    function(eta) {
      known <- eta[!is.na(eta)]
      replace(eta, !is.na(eta), curve(fit, cbind(1 - known, known)))
    }
  }
  scores <- seq(-2, 3, 0.001)
  list(
    linkfun = function(mu) stats::approx(of_score(curve_means)(scores), scores, mu, ties = mean)$y,
    linkinv = of_score(curve_means),
    mu.eta = of_score(curve_slopes),
    valideta = function(eta) TRUE,
    name = "score"
  )
}
