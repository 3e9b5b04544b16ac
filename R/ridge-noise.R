# Ridge's intervals where the noise is not normal with one variance.

# What a fit's residuals show: how the variance changes, as a `spread` (R/noise-spread.R); the
# noise's `shape`; and the share of a `usual` row's predictive variance that is noise. A few noisy
# rows carry most of a variance that changes, so its estimate has only a `df_share` of the usual
# degrees of freedom (Satterthwaite 1946).
residual_noise <- function(fit, system, y, job) {
  design <- fit$design
  errors <- if (is.null(design$correlation)) {
    errors <- without_rows(system_errors(fit, system, y, job), fit$noise[["wild"]])
    standardised_errors(errors, design)
  }
  if (is.null(errors)) {
    return(list(usual = 1, spread = fit$noise$spread))
  }
  noise <- list(usual = stats::quantile(errors$shares, 0.1, names = FALSE))
  is_unknown <- is.null(fit$noise) || isTRUE(fit$noise$is_flattened)
  noise$spread <- if (is_unknown) changing_variance(fit, errors, job) else fit$noise$spread
  if (!is.null(noise$spread)) {
    relative <- spread_at(noise$spread, design$x[errors$rows, , drop = FALSE], errors$estimates)
    errors$z <- errors$z / sqrt(relative)
    noise$df_share <- mean(relative)^2 / mean(relative^2)
  }
  c(noise, list(shape = noise_shape(errors$z)))
}

known_noise <- function(fit, system, y, job) {
  remembered(c("noise", fit_key(fit, job)), residual_noise(fit, system, y, job))
}

# Each row's variance over the average one, or NULL where they are alike.
row_variances <- function(fit, noise, job) {
  if (!is.null(noise$spread)) {
    spread_at(noise$spread, fit$design$x, take_last_column(estimate_training(fit, job)))
  }
}

# What `uncertainty_at()` gives for least squares, from the `posterior` of R/ridge-posterior.R and
# the variances at `x` that are due to the `tuning`.
noisy_uncertainty <- function(fit, posterior, x, tuning, job) {
  system <- posterior$system
  scales <- posterior$scales
  noise <- posterior$noise
  df <- posterior$df
  relative <- rep(1, nrow(x))
  local_df <- df
  varies <- !is.null(noise$spread) && nrow(x) > 0
  # Among many rows, a point's neighbours have about its own variance.
  if (varies && !(solver_class(fit)$local && fit$n_rows > most_noise_rows)) {
    scales$relative <- row_variances(fit, noise, job)
  }
  constant <- system$variance(x, scales)
  estimates <- attr(constant, "values")
  estimates <- if (is.null(estimates)) {
    estimate_at(fit, x, job)
  } else {
    estimates + rep(fit$centre, each = nrow(x))
  }
  if (varies) {
    at <- spread_covariates(noise$spread, x, take_last_column(estimates))
    relative <- relative_variances(noise$spread$model, at)
    local_df <- pmin(variance_df(noise$spread$model, at), df)
  }
  variances <- estimate_variances(
    fit,
    constant,
    x,
    scales,
    if (varies) relative,
    job,
    system$design
  )
  # The noise of a single observation, where `scales` has that of an average row's mean.
  single <- scales$noise * mean_count(fit$design)
  variance <- variances$varying + tuning * variances$quiet
  predictive <- function(level) {
    # The residuals speak for a row that is placed as they are. Any further doubt is normal.
    total <- variances$constant + single * varying_noise_at(fit, x)
    usual <- pmin(total, total - variances$constant + single * (1 / noise$usual - 1))
    spread <- fit_optimism(fit) * relative * usual
    rest <- pmax(total - usual, variance - spread)
    normal <- stats::qt((1 + level) / 2, local_df)
    lapply(noise_reach(noise$shape, level, normal), function(q) {
      sqrt(q^2 * spread + normal^2 * rest)
    })
  }
  list(
    estimates = estimates,
    se = sqrt(variance),
    df = df,
    scale = sqrt(single),
    noise_sd = sqrt(single * relative),
    predictive = predictive,
    local_narrowing = if (!is.null(system$narrowing)) function() system$narrowing(x)
  )
}

# The estimate's variance at `x` where the noise is `constant`, and where it is `varying` by the
# multiples `scales$relative` at the rows, and `relative` at `x`.
estimate_variances <- function(fit, constant, x, scales, relative, job, design = fit$design) {
  if (is.null(relative)) {
    return(list(constant = c(constant), varying = c(constant), quiet = 1))
  }
  # The posterior variance's slope in a row's noise is that row's squared weight in the estimate.
  noise_part <- function(relative) {
    step <- 1e-4 / max(relative)
    design$weights <- design_weights(design) / (1 + step * relative)
    moved <- with_system(fit, design, fit$n_rows * fit$lambda, job, function(other) {
      other$variance(x, scales)
    })
    pmax(moved - constant, 0) / step
  }
  parts <- attr(constant, "noise") %||% cbind(noise_part(1), noise_part(scales$relative))
  if (is.null(scales$relative)) {
    parts[, 2] <- parts[, 1] * relative
  }
  constant <- as.vector(constant)
  # `quiet` is the local noise's variance over the average, up to 1. Where that is low, the variance
  # is nearly all the prior's allowance for bias, and intervals would cover every time. The power
  # that shrinks it was set by the coverage in bench/ridge.R.
  quiet <- pmin(parts[, 2] / parts[, 1], 1, na.rm = TRUE)
  bias <- pmax(constant - parts[, 1], 0) * quiet^0.2
  list(constant = constant, varying = parts[, 2] + bias, quiet = quiet)
}

# The variance of a new response over that of a row of average weight, under `noise_varying()`.
varying_noise_at <- function(fit, x) {
  if (is.null(fit$noise$model)) 1 else fit$noise$precision * relative_noise_at(fit, x)
}

# A family that fixes the variance gives intervals that are too narrow for counts that vary more.
warn_if_overdispersed <- function(fit, scales) {
  ratio <- scales$pearson / scales$noise
  free <- max(total_observations(fit$design) - scales$df, 1)
  if (isTRUE(ratio > max(1.3, 1 + 4 * sqrt(2 / free)))) {
    warn(
      "dispersion",
      "The response varies ",
      format_number(ratio, 2),
      " times as much as `family` allows, so these intervals and standard errors are too ",
      "narrow. Use `quasi",
      fit$family$family,
      "()`."
    )
  }
}
