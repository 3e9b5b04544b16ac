# Standard errors and intervals, from what `uncertainty_at()` gives on the scale of the link.
# Any `local` effects (R/noise-effects.R) move a prediction interval, and narrow it.
predict_uncertainty <- function(fit, points, type, interval, level, job, local = NULL) {
  least_squares <- is_least_squares(fit) ||
    identical(c(fit$family$family, fit$family$link), c("gaussian", "identity"))
  if (interval == "prediction" && (!least_squares || is.factor(fit$design$y))) {
    abort(
      "unsupported",
      "Prediction intervals need a numeric response and no `family` or `loss`. Use ",
      "`interval = \"confidence\"` for the mean."
    )
  }
  job$stage("Computing standard errors")
  spread <- uncertainty_at(fit, points$x, job)
  eta <- eta_at(fit, points, job, spread$estimates)
  bias <- if (!is.null(spread$centre)) {
    eta[, ncol(eta)] - as.vector(points$offset %||% 0) - spread$centre
  }
  if (!is.null(local)) {
    eta <- eta + local$values
    left <- (1 - local$explained) * spread$scale^2 + (1 - local$pulls)^2 * spread$se^2
    spread$narrowing <- if (!is.null(spread$local_narrowing) && is_series(fit$noise)) {
      spread$local_narrowing()
    } else {
      sqrt(left / (spread$scale^2 + spread$se^2))
    }
    bias <- (1 - local$pulls) * (bias %||% 0)
  }
  to_scale <- function(shift) {
    if (type == "link") eta[, ncol(eta)] + shift else curve_means(fit, eta, shift)
  }
  if (interval == "simultaneous") {
    spread$reach <- simultaneous_reach(fit, points$x, level, spread, job)
  }
  estimate <- if (interval == "none") {
    to_scale(0)
  } else {
    interval_limits(spread, bias %||% 0, to_scale, interval, level)
  }
  stretch <- if (type == "link") 1 else abs(curve_slopes(fit, eta))
  list(fit = estimate, se.fit = spread$se * stretch, df = spread$df, residual.scale = spread$scale)
}

# `to_scale(shift)` gives the estimates, moved by so much on the scale of the link.
interval_limits <- function(spread, bias, to_scale, interval, level) {
  reach <- if (interval == "prediction") {
    prediction_reach(spread, level)
  } else if (interval == "simultaneous") {
    rep(list(spread$reach), 2)
  } else {
    rep(list(stats::qt((1 + level) / 2, spread$df) * (spread$centre_se %||% spread$se)), 2)
  }
  reach <- lapply(reach, `*`, spread$narrowing %||% 1)
  # An inverse link may fall as well as rise, and the interval must hold the estimate.
  ends <- list(to_scale(0), to_scale(-bias - reach[[1]]), to_scale(reach[[2]] - bias))
  cbind(fit = ends[[1]], lwr = do.call(pmin, ends), upr = do.call(pmax, ends))
}

# How far a prediction interval reaches down and up.
prediction_reach <- function(spread, level) {
  if (!is.null(spread$predictive)) {
    return(spread$predictive(level))
  }
  variance <- (spread$centre_se %||% spread$se)^2 + value_of(spread$noise_sd)^2
  rep(list(stats::qt((1 + level) / 2, spread$df) * sqrt(variance)), 2)
}

# The degrees of freedom of the noise's estimate RSS / `residual_df`, for `count` rows. As a fit
# nears interpolation, the residuals and their degrees of freedom vanish together, but the estimate
# still rests on many rows. Satterthwaite's (1946) trace(R)^2 / trace(R^2) counts them, where R
# takes the response to the residuals and `squares()` gives the second trace. That is costly, and
# changes little unless the residual degrees of freedom are few.
interval_df <- function(residual_df, count, squares) {
  if (residual_df >= min(count / 2, 100)) {
    return(max(residual_df, 1))
  }
  min(max(residual_df^2 / squares(), residual_df, 1, na.rm = TRUE), count - 1)
}
