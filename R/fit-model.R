#' A fit's terms, frame and residual scale
#'
#' These follow the methods for [lm()] and [glm()], with the effective degrees of freedom in place
#' of the number of coefficients.
#'
#' * `deviance()` is the weighted sum of squared residuals, or with a `family` the deviance.
#' * `df.residual()` is the number of rows less the effective degrees of freedom.
#' * `sigma()` is the root of their ratio: the noise's standard deviation at a row of weight 1.
#' * `terms()` and `model.frame()` need a fit from a formula. The frame has the variables as the fit
#'   saw them, so text has become factors, and several offsets their sum.
#'
#' What a fit does not have is an error. A fit from shards has no frame or deviance, classes have a
#' deviance only with a `family`, and a fit with no response has only its terms and frame.
#'
#' @param object,x,formula A fit.
#' @param ... For `model.frame()`, arguments such as `data` build a new frame from the fit's terms.
#'   Otherwise not used.
#' @return A number, or for a matrix response one for each column; a terms object; or a data frame.
#' @examples
#' fit <- kernel_ridge(dist ~ speed, cars)
#' c(sigma(fit), deviance(fit), df.residual(fit))
#' head(model.frame(fit))
#' @importFrom stats deviance df.residual model.frame sigma terms
#' @export
sigma.kernfit <- function(object, ...) {
  check_dots_empty(...)
  object <- require_regression(object, "sigma")
  squares <- deviance(object)
  df <- df.residual(object)
  if (!isTRUE(df > 1e-10 * nobs(object))) {
    abort("unsupported", "The fit interpolates, so its residuals show no noise. Smooth more.")
  }
  sqrt(squares / df)
}

require_regression <- function(fit, method) {
  fit <- upgrade_fit(fit)
  if (!inherits(fit, "kernfit_regression")) {
    refuse_method(fit, method)
  }
  fit
}

#' @rdname sigma.kernfit
#' @export
deviance.kernfit <- function(object, ...) {
  check_dots_empty(...)
  object <- require_regression(object, "deviance")
  design <- object$design
  refuse_sampled(design)
  if (is.factor(design$y) && is_least_squares(object)) {
    abort("unsupported", "Classes have a deviance only in a likelihood. Fit one with `family`.")
  }
  estimates <- with_fit_job(object, function(job) estimate_training(object, job))
  loss <- as_loss(object$family)
  totals <- colSums(as.matrix(loss$value(loss$rows(design), estimates)))
  mean_prior_weight(design) * totals * if (loss$quadratic) 1 else mean_trials(design)
}

#' @rdname sigma.kernfit
#' @export
df.residual.kernfit <- function(object, ...) {
  check_dots_empty(...)
  object <- require_regression(object, "df.residual")
  max(nobs(object) - (object[["df"]] %||% sum(hatvalues(object))), 0)
}

#' @rdname sigma.kernfit
#' @export
terms.kernfit <- function(x, ...) {
  x <- upgrade_fit(x)
  x$design$terms %||%
    abort("argument", "This fit was made from `x`, so it has no formula. Refit it with one.")
}

#' @export
formula.kernfit <- function(x, ...) {
  formula <- stats::formula(terms(x))
  # `update()` passes the argument again.
  if (is.null(x$call[["offset"]])) formula else without_offset_argument(formula)
}

#' @rdname sigma.kernfit
#' @export
model.frame.kernfit <- function(formula, ...) {
  terms <- terms(formula)
  if (...length() > 0) {
    return(stats::model.frame(terms, ...))
  }
  design <- formula$design
  design$na.action <- NULL
  all_rows <- function(part) {
    name_rows(restore_training_rows(design, design[[part]], design$zero_weight[[part]]), NULL)
  }
  x <- all_rows("x")
  labels <- given_labels(design$recipe)
  x <- with_gaps(x, design$recipe)
  columns <- lapply(stats::setNames(nm = labels), decode_variable, design$recipe, x)
  if (!is.null(design$y)) {
    y <- all_rows("y")
    y <- if (is.factor(y)) among_declared_classes(y, design) else y
    columns <- c(stats::setNames(list(y), design$response_name), columns)
  }
  offsets <- as.list(attr(terms, "variables"))[1 + attr(terms, "offset")]
  if (length(offsets) > 0) {
    named <- length(offsets) == 1 && is.null(formula$call[["offset"]])
    columns[[if (named) deparse1(offsets[[1]]) else "(offset)"]] <- all_rows("offset")
    # `model.offset()` finds a term's column by its position.
    attr(terms, "offset") <- if (named) length(columns)
  }
  columns[["(weights)"]] <- design$prior_weights
  structure(
    columns,
    class = "data.frame",
    row.names = design$names,
    terms = terms,
    na.action = formula$na.action
  )
}
