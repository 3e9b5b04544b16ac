# What a smoother assumes of its errors. Its local fits stay as they are, so a `noise` changes only
# the criterion, and the covariance of the rows' scores.

check_smoother_noise <- function(noise, family, design) {
  noise <- check_noise(noise)
  n_models <- is_varying(noise) + is_correlated(noise)
  if (n_models > 1 || n_models == 1 && !is.null(family)) {
    abort(
      "argument",
      "The smoother's `noise` can be only one model of the errors, and only with no `family`. ",
      "`kernel_ridge()` takes more, and groups as `k(id)`."
    )
  }
  check_noise_response(noise, family, design)
  noise
}

# The fit under the request's noise, or else under one that is `chosen` already or left to choose
# (R/noise-choice.R). Standard errors follow a variance that changes without a model of it.
fit_smoother_with_noise <- function(chosen, design, request, control, job) {
  chooses <- is.null(request$noise) &&
    has_noise_to_choose(design, request$family) &&
    (!is.null(chosen) ||
      is_open_smoother(smoother_parameters(design, request, rep(1, ncol(design$x)))))
  if (!chooses) {
    return(fit_smoother(design, request, control, job))
  }
  regroups <- request$criterion$name != "folds"
  fitter <- list(
    fit = function(design, family, correlated, warm) {
      request[c("family", "noise")] <- list(family, correlated)
      fit_smoother(design, request, control, job)
    },
    refit = function(fit, design) {
      fit$design[c("y", "weights")] <- list(design$y, design$weights)
      fit
    },
    family = request$family,
    regroups = regroups,
    correlates = regroups && is.null(request$family),
    doubts_weights = request$is_default,
    models_variance = FALSE
  )
  fit_with_chosen_noise(design, chosen, fitter, job)
}

# The `correlation`, and the `noise` with its `variance`, by restricted likelihood.
settle_correlation <- function(design, noise, job) {
  require_rows(design, 4)
  design <- with_correlation(design, noise)
  best <- tune_about_surface(design, noise, job)
  design$correlation <- best$correlation
  noise <- settled_noise(noise, design)
  noise$variance <- best$variance
  list(correlation = best$correlation, noise = noise)
}

# A row's neighbours know its error, so leave-one-out gives way to GCV. Folds are the user's own.
with_correlated_criterion <- function(criterion, design) {
  if (criterion$name == "folds") {
    return(criterion)
  }
  name <- sub("loo", "gcv", criterion$name)
  label <- paste0(criterion_labels[[name]], ", allowing for the correlation")
  list(name = name, label = label, correlated = design$correlation)
}

# A function of a setting that gives the trace of S R, where S is the smoother matrix: the degrees
# of freedom that the fit spends on the errors. It takes a sample of the rows.
correlated_df <- function(data, correlation, job) {
  count <- length(data$point)
  rows <- middles_of_runs(count, max(3e5 %/% count, 20))
  require_memory(
    6 * 8 * count * length(rows),
    job,
    "Tuning with correlated noise",
    "Give `bandwidth`"
  )
  roots <- sqrt(data$terms[, 1])
  units <- matrix(0, count, length(rows))
  units[cbind(data$order[rows], seq_along(rows))] <- roots[rows]
  shared <- t(sum_runs(
    roots * correlation_times(correlation, units)[data$order, , drop = FALSE],
    data$point
  ))
  at <- data$points[data$point[rows], , drop = FALSE]
  function(setting) {
    spent <- rowSums(exact_fits(data, setting, at, job, "weights", NULL)$weights * shared)
    min(count * mean(spent, na.rm = TRUE), count)
  }
}

# `noise_varying()` with its `model`, unless it has one, and the rows' `relative` variances.
smoother_variance <- function(fit, design, job) {
  noise <- with_noise_variables(fit$noise, design)
  along <- noise_covariates(noise, design, design$x, design$source, design$rows, "data")
  data <- fit_data(fit, job)
  squares <- c(in_design_order(
    data,
    left_out_residuals(data, left_out_rows(fit, data, job))$squares
  ))
  if (is.null(noise$relative) && length(squares) >= 10 && mean(squares) > 0) {
    rows <- copy_rows(design, data$order[middles_of_runs(length(squares), most_noise_rows)])
    x <- along$x[rows, , drop = FALSE]
    shares <- rep(1 / ncol(x), ncol(x))
    noise$model <- fit_variance_model(
      squares[rows] / mean(squares[rows]),
      x,
      along$kinds,
      shares,
      0,
      job,
      is_judged = TRUE
    )
    noise$df <- if (!is.null(noise$model)) 1 / mean(1 / variance_df(noise$model, x))
  }
  noise$precision <- NULL
  noise$relative <- if (is.null(noise$model)) 1 else relative_variances(noise$model, along$x)
  noise
}

# For the sorted rows, on the standardised scale: the standard deviation of each weighted score, as
# `sizes`; the `fitted` values; and either the `squares` and `information` of
# `left_out_residuals()`, or the `variance` that a noise gives an observation of average weight.
# Also the residual `df` and `scale`.
smoother_errors <- function(fit, data, job) {
  count <- data$observations
  counts <- data$counts %||% 1
  training <- fit_rows(data, fit_setting(fit), NULL, job)
  df <- max(count - sum(training$leverages, na.rm = TRUE), 1)
  errors <- list(fitted = training$estimates)
  errors$scale <- sqrt(loss_function(data, NULL)(training$estimates) * count / df)
  # Left-out residuals do not vanish as a fit nears interpolation. They become differences of
  # neighbours, worth half as many independent values on a grid, and fewer on uneven rows.
  errors$df <- min(max(df, count / 4), fit$noise$df)
  if (is_correlated(fit$noise)) {
    errors$scale <- sqrt(fit$noise$variance)
    errors$variance <- fit$noise$variance / data$scale^2
    return(c(errors, list(sizes = score_sizes(data, errors$variance))))
  }
  residuals <- left_out_residuals(data, left_out_rows(fit, data, job))
  if (is.null(fit$noise) || is_chosen(fit$noise) || !is_least_squares(fit)) {
    return(c(errors, residuals, list(sizes = score_sizes(data, c(residuals$squares)))))
  }
  relative <- rep_len(fit$noise$relative %||% 1, length(data$point))[data$order]
  shares <- pmax(1 - training$leverages / counts, 1e-8, na.rm = TRUE)
  errors$variance <- sum(counts * shares^2 * residuals$squares / relative) / sum(counts * shares)
  c(errors, list(sizes = score_sizes(data, relative * errors$variance)))
}

# The standard deviation of each sorted row's weighted score, where an observation of average weight
# has these `variances`.
score_sizes <- function(data, variances) sqrt(data$terms[, 1] * data$row_weight * variances)

# The covariance of the points' total scores, times `v`.
score_covariance_times <- function(fit, data, sizes, v) {
  rows <- in_design_order(data, sizes * v[data$point, , drop = FALSE])
  spread <- correlation_times(fit$design$correlation, rows)[data$order, , drop = FALSE]
  sum_runs(sizes * spread, data$point)
}

# `work(weights, rows)` for chunks of `x`, with the "estimates" as an attribute.
over_weights <- function(data, setting, x, job, work) {
  estimates <- numeric(nrow(x))
  found <- lapply(row_chunks(nrow(x), max(16, 2^22 %/% length(data$point))), function(rows) {
    fits <- exact_fits(data, setting, x[rows, , drop = FALSE], job, "weights", NULL)
    estimates[rows] <<- fits$estimates
    work(fits$weights, rows)
  })
  structure(found, estimates = estimates)
}
