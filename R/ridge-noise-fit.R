# Ridge's fit under a noise that must be estimated with it.

# The fit under the user's `noise`, which may leave it to choose (R/noise-choice.R).
# `fit_rows(design, model, request, warm)` fits.
fit_ridge_with_noise <- function(noise, fit_rows, design, model, request, job) {
  if (is_varying(noise)) {
    fit_with <- function(design, model) fit_rows(design, model, request)
    return(fit_with_varying_noise(design, model, fit_with, job))
  }
  chooses <- is.null(model$noise) &&
    has_noise_to_choose(design, model$family) &&
    (is_chosen(noise) ||
      is.null(request$lambda) ||
      is_open(ridge_problem(design, model, request, job)))
  if (!chooses) {
    return(fit_rows(design, model, request))
  }
  regroups <- request$criterion$name != "folds"
  has_table <- any(lengths(term_variables(design)$parts) > 2)
  refit <- function(fit, design, correlated = NULL) {
    model$noise <- correlated
    refit_ridge(fit, fit_rows, correlated_design(design, correlated), model, request)
  }
  fitter <- list(
    fit = function(design, family, correlated, warm) {
      model[c("family", "noise")] <- list(family, correlated)
      design <- correlated_design(design, correlated)
      if (!is.null(correlated)) {
        request$criterion <- ridge_criterion(request$asked_criterion, model, request, design)
      }
      fit_rows(design, model, request, warm)
    },
    refit = refit,
    lambda_unit = function(design) {
      pooled <- pooled_rows(ridge_problem(design, model, request, job), NULL)
      pooled$precision / pooled$total
    },
    family = model$family,
    regroups = regroups,
    correlates = regroups &&
      !is_structural(request$kernels[[1]]) &&
      is.null(first_exclusion(c("correlated", options_in_use(design, model, request, NULL)))) &&
      (!has_table || nrow(design$x) <= most_spanning_centres),
    doubts_weights = isTRUE(request$criterion$auto),
    models_variance = TRUE
  )
  fit_with_chosen_noise(design, noise, fitter, job)
}

# The fit at the kernel and `lambda` of another `fit`, with the record of that one's tuning.
refit_ridge <- function(fit, fit_rows, design, model, request) {
  request[c("kernels", "bandwidth", "lambda")] <- list(list(fit$kernel), NULL, fit$lambda)
  kept <- intersect(c("tuning", "score", "criterion", "searched", "cv_error"), names(fit))
  replace(fit_rows(design, model, replace(request, "search", "auto")), kept, fit[kept])
}

correlated_design <- function(design, noise) {
  if (is.null(noise)) design else with_correlation(design, noise)
}

# `fit_with(design, model)` fits. The variance is estimated twice, the second time from the
# residuals of a weighted fit, which errs much less where the noise is low. A `noise` with its
# `precision` has been estimated already.
fit_with_varying_noise <- function(design, model, fit_with, job) {
  noise <- with_noise_variables(model$noise, design)
  along <- noise_covariates(noise, design, design$x, design$source, design$rows, "data")
  weights <- design_weights(design)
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
    holding_conditions(fit_with(design, replace(model, "noise", list(noise))))
  }
  errors_of <- function(fit) {
    errors <- unseen_errors(fit, job)
    standardised_errors(replace(errors, "weights", list(copy_weights(design)[errors$rows])), design)
  }
  round <- 0
  next_noise <- function(last, held) {
    errors <- errors_of(held$value)
    round <<- round + 1
    if (round > 2) {
      return(if (lowers_the_mean(errors, held$value)) with_flatter_variance(last))
    }
    x <- along$x[errors$rows, , drop = FALSE]
    shares <- rep(1 / ncol(x), ncol(x))
    noise$model <- if (!is.null(errors)) {
      fit_variance_model(errors$z^2, x, along$kinds, shares, 0, job, is_judged = TRUE)
    }
    noise$df <- if (!is.null(noise$model)) 1 / mean(1 / variance_df(noise$model, x))
    noise
  }
  fit <- released(reweight(noise, weighted_fit, next_noise, if (is.null(noise$precision)) 7 else 1))
  errors <- if (!is.null(fit$cv_error) && !is.null(fit$noise$model)) errors_of(fit)
  if (!is.null(errors)) {
    # The criterion favours the quiet rows, but a new row may be any.
    fit$cv_error <- fit_optimism(fit) * stats::weighted.mean(errors$residuals^2, errors$weights)
  }
  fit
}

# Among skewed errors the large ones all have one sign. They raise the variance where they fall, so
# they lose weight, and the fit moves away from the mean. This asks whether it has moved by over
# half a standard error.
lowers_the_mean <- function(errors, fit) {
  if (is.null(errors) || is.null(fit$noise$model)) {
    return(FALSE)
  }
  skewness <- skewness_of(errors$z / sqrt(fit$noise$relative[errors$rows]))
  misses <- errors$weights * errors$residuals
  abs(skewness) > 3 * sqrt(6 / length(misses)) &&
    sign(skewness) * sum(misses) > sqrt(sum(misses^2)) / 2
}

# The noise whose weights take the root of the variance that they did. Intervals follow the rest.
with_flatter_variance <- function(noise) {
  noise$model$coefs <- noise$model$coefs / 2
  replace(noise, "is_flattened", TRUE)
}
