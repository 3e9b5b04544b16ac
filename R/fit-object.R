#' What every fit has
#'
#' A fit is a plain list, so it can be saved with [saveRDS()] and sent to parallel workers. Later
#' versions of kernfit open it. It keeps its training data, unless they came from [kernel_shards()].
#'
#' `print()` says what was fitted, what was chosen and how, and whether the result is exact. It
#' shows only what the fit already knows. `summary()` computes more: for a regression, the effective
#' degrees of freedom, the training error and each predictor's `relevance`, which is its spread over
#' its bandwidth. A predictor's *spread* is its standard deviation without far outliers. Where the
#' bandwidths are one multiple of the spreads, they do not compare the predictors, and there is no
#' `relevance`.
#'
#' The columns of a matrix response share their tuning values. For that choice, and in `score` and
#' `cv_error`, they are scaled to one variance, the mean of theirs, so their units do not matter.
#'
#' `nobs()` counts the complete rows of positive weight. `weights()`, `formula()` and [update()]
#' work as they do for [lm()], and so do [sigma()][sigma.kernfit] and its relatives.
#'
#' @section Components:
#' Where they apply, a fit holds these, and those that its fitter's page names. Any others are
#' internal.
#'
#' * `kernel`: the chosen kernel, with its bandwidths filled in.
#' * `neighbors`: the `k` of [bw_neighbors()].
#' * `tuning`: a data frame of every setting tried, with its `score`. Where the search changed its
#'   `criterion` or its number of `rows`, columns say so, and scores compare only where both agree.
#'   [kernel_knn()] lists the values of `k` for the units that it chose.
#' * `score`: the criterion at the choice, which for ridge's `"auto"` is the cross-validated error.
#'   Lower is better.
#' * `df`, `cv_error`: the effective degrees of freedom and the cross-validated error, where tuning
#'   computed them.
#' * `call`, `format`: the call, and the number of the saved format.
#'
#' @section Duplicate rows:
#' A row that is predicted from its own copy rewards too little smoothing. Where a regression's rows
#' have more exact copies than chance and rounding explain, `criterion = "loo"` leaves the copies
#' out together, and `print()` says so. The [default's noise][noise_constant()] also pools a numeric
#' response's copies in the standard errors, under any criterion. Without it, `"gcv"`, `"aicc"` and
#' `"reml"` give a warning.
#'
#' @examples
#' fit <- kernel_smooth(mpg ~ wt + qsec, mtcars)
#' summary(fit)
#' head(fit$tuning)
#' @aliases print.kernfit summary.kernfit nobs.kernfit weights.kernfit formula.kernfit
#'   summary.kernel_smooth summary.kernel_ridge
#' @name kernfit_fits
NULL

fit_format <- 5L

# `tuned` has the `score` and the table `tuning`, or is NULL where nothing was chosen.
new_fit <- function(class, design, control, ..., tuned = NULL, criterion = NULL) {
  call <- design$call
  # `do.call()` and `update()` put the formula itself in the call, with its whole environment.
  if (inherits(call$formula, "formula")) {
    environment(call$formula) <- environment(design$terms)
  }
  structure(
    list(
      ...,
      tuning = tuned$tuning,
      score = tuned$score,
      criterion = criterion,
      design = kept_design(design),
      na.action = design$na.action,
      control = saved_control(control),
      call = call,
      format = fit_format
    ),
    class = c(class, "kernfit")
  )
}

# Runs `work(job)` for a method of a fit, which must have been through `upgrade_fit()`.
with_fit_job <- function(fit, work) {
  stopifnot(fit$format == fit_format)
  with_job(restored_control(fit$control), work)
}

# A model that is asked often may carry its `spec`.
model_spec <- function(model, design) {
  model[["spec"]] %||%
    with_origin(kernel_spec(model$kernel, design$recipe$columns), model[["origin"]])
}

fit_spec <- function(fit) model_spec(fit, fit$design)

# The rows that a fit's `coefs` belong to.
support_rows <- function(fit) {
  if (is.null(fit$support)) fit$design$x else take_rows(fit$design$x, fit$support)
}

#' @export
nobs.kernfit <- function(object, ...) {
  object <- upgrade_fit(object)
  row_count(object$design)
}

#' @export
weights.kernfit <- function(object, ...) {
  object <- upgrade_fit(object)
  if (!is.null(object$design$weights)) {
    refuse_sampled(object$design)
  }
  if (!is.null(object$design$prior_weights)) {
    stats::naresid(object$na.action, object$design$prior_weights)
  }
}

refuse_method <- function(fit, method) {
  fit <- upgrade_fit(fit)
  abort(
    "unsupported",
    "A fit from `",
    as.character(fit$call[[1]]),
    "()` has no `",
    method,
    "()`. See `fitted()` and `predict()`."
  )
}

#' @export
coef.kernfit <- function(object, ...) refuse_method(object, "coef")

#' @export
residuals.kernfit <- function(object, ...) refuse_method(object, "residuals")

#' @export
hatvalues.kernfit <- function(model, ...) refuse_method(model, "hatvalues")

#' @export
simulate.kernfit <- function(object, nsim = 1, seed = NULL, ...) refuse_method(object, "simulate")

# Whether a fit is in a polynomial kernel's own features (R/kernel-digits.R).
is_polynomial <- function(model) !is.null(model[["map"]]$loadings)

# A fit's design does not hold on to the data that it came from.
kept_design <- function(design) replace(design, c("call", "source"), NULL)
