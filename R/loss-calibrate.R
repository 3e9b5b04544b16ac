# Calibrates tuned quantiles on the rows that are left out, `unseen` (R/loss-left-out.R).
#
# A curve follows its own rows more closely than new ones, so outer quantiles close in on the
# middle, and a smoother's bias moves them too. The loss's `shifts` undo both. They are added to the
# response, so the calibrated curve is itself the minimum of a loss, and every method of a fit
# serves it. `fitter` is that of `fit_with_loss()`.
calibrated_loss <- function(loss, unseen, design, fitter) {
  optimism <- fitter$optimism %||% 1
  rows <- unseen$rows
  columns <- seq_along(loss$probs)
  shift_of <- function(j) {
    residuals <- rows$response[, j] - unseen$eta[, j]
    middle <- row_quantiles(residuals, rows$weights, 0.5)
    level_shift(middle + sqrt(optimism) * (residuals - middle), rows$weights, loss$probs[j])
  }
  loss$shifts <- vapply(columns, shift_of, 0)
  if (!is.null(loss$masses) && is.null(design$offset) && !isFALSE(fitter$intercept)) {
    eta <- calibrated_estimates(loss, unseen$eta)
    loss$constants <- vapply(columns, function(j) held_constant(loss, rows, eta[, j], j), 0)
  }
  loss$totals <- if (!is.null(loss$masses)) data_totals(design)
  if (length(columns) == 1 && length(constant_columns(loss)) == 1) {
    # The spread response's origin is free. This one makes the intercept the mass itself.
    mass <- gathered(loss$masses, loss$constants)
    loss$masses$spread <- loss$masses$spread + (mass - loss$constants)
    loss$constants <- mass
  }
  loss
}

# The uncalibrated fit's linear predictors `eta`, after the loss's shifts and constants.
calibrated_estimates <- function(loss, eta) {
  with_constants(loss, eta + rep(loss$shifts, each = nrow(eta)))
}

# The quantile of the left-out residuals. A new residual falls below the k-th of n with the chance
# k / (n + 1).
level_shift <- function(residuals, weights, prob) {
  weights <- weights[!is.na(residuals)]
  residuals <- residuals[!is.na(residuals)]
  n_rows <- length(residuals)
  if (n_rows == 0) {
    return(0)
  }
  weights <- weights / mean(weights)
  place <- min(max(prob * (n_rows + 1), 1), n_rows)
  shift <- row_quantiles(residuals, weights, (place - 0.5) / n_rows)
  # Chance alone misses the level by about a standard error, and following that would add noise.
  miss <- mean(weights * (residuals < 0)) - prob
  shift <- shift * max(1 - 0.5 * prob * (1 - prob) / n_rows / miss^2, 0)
  # An outer quantile may lie among wild rows. So the shift is at most 4 times the residuals' scale,
  # or 4 times the size of a residual that is a little further in.
  inner <- row_quantiles(abs(residuals), weights, max(1 - 4 * min(prob, 1 - prob), 0.5))
  most <- 4 * max(residual_scale(residuals, weights, 0), inner)
  min(max(shift, -most), most)
}

# Where one mass holds the quantile everywhere, the spread response still follows that mass's share,
# and its slopes and tests would show a trend that the quantile does not have. So the curve `eta`
# must beat the mass in a paired test at the 10% level, or else this constant takes its place.
held_constant <- function(loss, rows, eta, j) {
  prob <- loss$probs[j]
  constant <- row_quantiles(rows$response[, j], rows$weights, prob)
  mass <- gathered(loss$masses, constant)
  errors <- function(values) rows$weights * pinball_loss(rows$observed - values, prob)
  gains <- stats::na.omit(errors(mass) - errors(gathered(loss$masses, eta)))
  is_beaten <- sum(gains) > stats::qnorm(0.9) * sqrt(sum(gains^2))
  if (mass %in% mass_values(loss$masses) && !is_beaten) constant else NA_real_
}

constant_columns <- function(loss) which(!is.na(loss$constants))

with_constants <- function(loss, eta) {
  columns <- constant_columns(loss)
  eta[, columns] <- rep(as.double(loss$constants[columns]), each = nrow(eta))
  eta
}

# Whether a fit of one curve is a mass everywhere, so that no term has any effect.
is_held_by_mass <- function(fit) has_loss(fit) && length(constant_columns(fit$loss)) > 0
