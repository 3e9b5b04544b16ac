# A least-squares fit's `fitted` values, and those with each row `left_out`. A residual of the
# second has the noise's standard deviation times `inflation`. Many rows get the mean leverage.
checked_values <- function(fit, job) {
  y <- c(response_less_offset(fit$design))
  fitted <- c(quietly(estimate_training(fit, job)))
  ratios <- if (length(y) <= most_scored_rows(TRUE)) {
    c(y - quietly(estimate_left_out(fit, job))) / (y - fitted)
  } else {
    sqrt((fit$cv_error %||% 0) / mean(design_weights(fit$design) * (y - fitted)^2))
  }
  ratios <- pmin(pmax(ratios, 1, na.rm = TRUE), 1e6)
  list(fitted = fitted, left_out = y - ratios * (y - fitted), inflation = sqrt(ratios))
}
