# Ridge's intervals and weights where the noise is not normal with one variance.

# Each of the `unseen` residuals over the standard deviation that the model expects of it, with the
# `rows` that have one. NULL where the fit leaves none.
standardised_residuals <- function(unseen, weights) {
  shares <- pmax(1 - unseen$leverages, 0)
  z <- unseen$residuals[, ncol(unseen$residuals)] * sqrt(weights[unseen$rows] * shares)
  kept <- is.finite(z) & shares > 1e-9
  size <- sqrt(sum((shares * z^2)[kept]) / sum(shares[kept]))
  if (sum(kept) >= 10 && size > 0) {
    list(z = z[kept] / size, rows = unseen$rows[kept], shares = shares[kept])
  }
}

# What a fit's residuals show: a `model` of the variance in the design's `columns` and the fitted
# value, the noise's `shape`, and the share of a `usual` row's predictive variance that is noise.
# A few noisy rows carry most of a variance that changes, so its estimate has only a `df_share` of
# the usual degrees of freedom (Satterthwaite 1946).
residual_noise <- function(fit, system, y, job) {
  design <- fit$design
  found <- if (is.null(design$correlation)) {
    standardised_residuals(unseen_residuals(fit, system, y, job), copy_weights(design))
  }
  if (is.null(found)) {
    return(list(usual = 1))
  }
  noise <- list(usual = stats::quantile(found$shares, 0.1, names = FALSE))
  if (is.null(fit$noise)) {
    kinds <- design$recipe$columns$kind
    noise$columns <- intersect(relevant_columns(fit, 20), which(kinds != "object"))
    x <- variance_covariates(fit, noise$columns, design$x[found$rows, , drop = FALSE], job)
    n_columns <- length(noise$columns)
    shares <- if (ncol(x) == n_columns) 1 else c(rep(0.5 / n_columns, n_columns), 0.5)
    kinds <- c(kinds[noise$columns], "numeric")[seq_len(ncol(x))]
    noise$model <- fit_variance_model(found$z^2, x, kinds, shares, 1.5, job)
  }
  if (!is.null(noise$model)) {
    relative <- relative_variances(noise$model, x)
    found$z <- found$z / sqrt(relative)
    noise$df_share <- mean(relative)^2 / mean(relative^2)
  }
  c(noise, list(shape = noise_shape(found$z)))
}

known_noise <- function(fit, system, y, job) {
  remembered(c("noise", fit$noise$type, fit_key(fit, job)), residual_noise(fit, system, y, job))
}

# Each row's variance over the average one, or NULL where they are alike.
row_variances <- function(fit, noise, job) {
  if (!is.null(noise$model)) {
    relative_variances(noise$model, variance_covariates(fit, noise$columns, fit$design$x, job))
  }
}

# Along one predictor, the fitted value would add nothing.
variance_covariates <- function(fit, columns, x, job, estimates = estimate_at(fit, x, job)) {
  alone <- ncol(x) == 1 && length(columns) == 1
  cbind(x[, columns, drop = FALSE], if (!alone) estimates[, ncol(estimates)])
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
  varies <- !is.null(noise$model) && nrow(x) > 0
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
    at <- variance_covariates(fit, noise$columns, x, job, estimates)
    relative <- relative_variances(noise$model, at)
    local_df <- pmin(variance_df(noise$model, at), df)
  }
  variances <- estimate_variances(fit, constant, x, scales, if (varies) relative, job)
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
    predictive = predictive
  )
}

# The estimate's variance at `x` where the noise is `constant`, and where it is `varying` by the
# multiples `scales$relative` at the rows, and `relative` at `x`.
estimate_variances <- function(fit, constant, x, scales, relative, job) {
  if (is.null(relative)) {
    return(list(constant = c(constant), varying = c(constant), quiet = 1))
  }
  # The posterior variance's slope in a row's noise is that row's squared weight in the estimate.
  noise_part <- function(relative) {
    step <- 1e-4 / max(relative)
    design <- fit$design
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

# `fit_with(design, model)` fits. The variance is estimated twice, the second time from the
# residuals of a weighted fit, which errs much less where the noise is low.
fit_with_varying_noise <- function(design, model, fit_with, job) {
  noise <- with_noise_variables(model$noise, design)
  along <- noise_covariates(noise, design, design$x, design$source, design$rows, "data")
  weights <- design_weights(design)
  n_rounds <- if (is.null(noise$precision)) 3 else 1
  round <- 0
  weighted_fit <- function(noise, last) {
    relative <- if (is.null(noise$model)) {
      1 + 0 * weights
    } else {
      relative_variances(noise$model, along$x)
    }
    noise[c("precision", "relative")] <- list(mean(weights / relative), relative)
    if (!is.null(noise$model)) {
      design$weights <- weights / relative / noise$precision
    }
    round <<- round + 1
    (if (round < n_rounds) quietly else identity)(fit_with(
      design,
      replace(model, "noise", list(noise))
    ))
  }
  unseen_by <- function(fit) {
    with_fit_system(fit, job, function(system, y) unseen_residuals(fit, system, y, job))
  }
  next_noise <- function(last, fit) {
    found <- standardised_residuals(unseen_by(fit), copy_weights(design))
    x <- along$x[found$rows, , drop = FALSE]
    shares <- rep(1 / ncol(x), ncol(x))
    noise$model <- if (!is.null(found)) {
      fit_variance_model(found$z^2, x, along$kinds, shares, 0, job)
    }
    noise$df <- if (!is.null(noise$model)) 1 / mean(1 / variance_df(noise$model, x))
    noise
  }
  fit <- reweight(noise, weighted_fit, next_noise, n_rounds)
  if (!is.null(fit$cv_error) && !is.null(fit$noise$model)) {
    # The criterion favours the quiet rows, but a new row may be any.
    unseen <- unseen_by(fit)
    fit$cv_error <- fit_optimism(fit) *
      stats::weighted.mean(unseen$residuals^2, copy_weights(design)[unseen$rows])
  }
  fit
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
