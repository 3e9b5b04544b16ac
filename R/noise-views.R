# Under groups or heavy tails, the rows' weights give the right estimates, but are not the
# precisions of independent normal errors. So questions about the errors go to another *view* of the
# fit, which has the same estimates.

# The fit with one row for each group (R/noise-repeats.R).
as_pooled <- function(fit) {
  if (!is.null(fit[["pooled"]])) {
    fit[names(fit$pooled)] <- fit$pooled
    fit$pooled <- NULL
    fit$noise$repeats <- NULL
  }
  structure(fit, class = setdiff(class(fit), "kernfit_restated"))
}

# The fit as least squares on independent rows of known weights. It answers for every standard error
# and test.
as_independent <- function(fit) {
  fit <- as_pooled(fit)
  rows <- fit[["straightened"]]
  if (!is.null(rows)) {
    fit$design$observed <- fit$design$y
    fit$design[c("y", "weights", "offset")] <- list(rows$response, rows$weights, NULL)
    fit$lambda <- if (!is.null(fit$lambda)) fit$lambda * rows$steeper
    fit$straightened <- NULL
  }
  fit
}

# Under Student's t a row's weight follows its residual. The `response` of a Newton step has the
# same estimates with `weights` that do not, at a penalty that is so many times `steeper`.
straightened_rows <- function(fit, job) {
  noise <- fit$noise
  multiples <- replace(noise$multiples, noise[["wild"]], 1)
  estimates <- c(quietly(estimate_training(fit, job)))
  y <- c(response_less_offset(fit$design))
  slope <- student_slope(multiples)
  weights <- design_weights(fit$design) * multiples
  list(
    response = ifelse(is.na(estimates), y, estimates + (y - estimates) / multiples / slope),
    weights = weights / mean(weights),
    steeper = 1 / slope / mean(weights)
  )
}

# The scale of Student's t on `df` degrees of freedom, where the Newton step's errors have this
# `sd`.
student_scale <- function(sd, df) sd * sqrt((df + 1) / (df + 3))

# The fit with the weights that hold for any response, without those that followed its values, and
# with any groups as correlated errors. Its likelihood, sigma and draws are of that model.
as_stated <- function(fit) {
  noise <- fit[["noise"]]
  if (!is_chosen(noise) || is.null(c(noise$multiples, noise$repeats, noise$distrust))) {
    return(fit)
  }
  design <- fit$design
  given <- active_weights(design)
  if (!is.null(noise$distrust)) {
    # A row of weight 1 keeps that weight.
    variances <- distrusted_variances(c(1, given), noise$distrust, exp(mean(log(given))))
    given <- variances[1] / variances[-1]
    design$prior_weights[design$prior_weights > 0] <- given
  }
  design["weights"] <- list(if (!is.null(given)) given / mean(given))
  if (!is.null(noise$repeats) && is_least_squares(fit)) {
    design$correlation <- group_correlation(noise$repeats$ids)
    design$correlation$rho <- noise$repeats$share %||% 0
  }
  replace(fit, "design", list(design))
}

#' @export
uncertainty_at.kernfit_restated <- function(fit, x, job) {
  found <- spread <- uncertainty_at(as_independent(fit), x, job)
  tails <- fit$noise$tails
  repeats <- fit$noise$repeats
  # A single row varies more than the mean of its group does.
  within <- (repeats$within %||% 0) * (1 - max(repeats$ids, 0) / nrow(fit$design$x))
  spread$predictive <- function(level) {
    above <- (1 + level) / 2
    reach <- if (!is.null(tails)) {
      scale <- student_scale(value_of(found$noise_sd), tails)
      doubt <- stats::qt(above, found$df) * (found$centre_se %||% found$se)
      rep(list(sqrt((stats::qt(above, tails) * scale)^2 + doubt^2)), 2)
    } else {
      prediction_reach(found, level)
    }
    lapply(reach, function(reach) sqrt(reach^2 + stats::qnorm(above)^2 * within))
  }
  spread$scale <- sqrt(found$scale^2 + within)
  if (!is.null(tails)) replace(spread, "estimates", list(NULL)) else spread
}

#' @export
covariances_of.kernfit_restated <- function(fit, functionals, job) {
  covariances_of(as_independent(fit), functionals, job)
}

#' @export
error_functions.kernfit_restated <- function(fit, sets, job, without = NULL) {
  error_functions(as_independent(fit), sets, job, without)
}

#' @export
estimate_left_out.kernfit_restated <- function(fit, job) {
  take_rows(estimate_left_out(as_pooled(fit), job), fit$noise$repeats$ids %||% TRUE)
}

#' @export
with_errors_around.kernfit_restated <- function(fit, job) with_errors_around(as_pooled(fit), job)
