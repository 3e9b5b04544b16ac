#' Predict from a kernel regression
#'
#' Returns the shapes that [predict.lm()] does, with one element per row of `newdata`, in order,
#' and `NA` where a predictor is missing, unless the fit kept such rows by `na.action = na.pass`. A
#' level that the fit never saw counts as equally far from all the others, with a warning.
#'
#' Intervals allow for smoothing bias. They need not be symmetric about the estimate, but they
#' always contain it. Each fitter's page says how they are made. They are pointwise, but for
#' `"simultaneous"`: a band that holds the whole mean at all the rows of `newdata` at once, which
#' may be at most 5,000 distinct ones. It widens the confidence intervals by one factor, from 10,000
#' draws of normal errors with their correlations. The draws are always the same, and leave R's
#' random numbers alone. This is the one prediction that depends on the other rows.
#'
#' Where the [default's noise][noise_constant()] has found groups or correlated errors, predictions
#' include a known group's effect, and in ridge a series' short-lived swings. With `se.fit`, a
#' confidence interval, terms or slopes, the result is of the mean, which leaves those out.
#'
#' Standard errors, intervals and slopes need one numeric response or two classes. For two classes
#' they describe the probability of the second, or with `type = "score"` its score. Prediction
#' intervals need a numeric response and no `family` or `loss`. Slopes have no standard errors.
#'
#' @param object A regression fit, such as from [kernel_ridge()].
#' @param newdata Data frame or matrix with the predictors, matched by name; a vector for a single
#'   predictor; or `NULL` for the training rows.
#' @param type String. `"response"` is the default for numbers, and `"link"` is its value before a
#'   family's inverse link. For a factor the default is `"class"`; `"score"` and, for ridge or any
#'   fit that has probabilities, `"prob"` give one named column per level. For two classes,
#'   `"response"` is a probability too, where the fit has any. For a fit with
#'   [terms][kernfit_terms], `"terms"` gives one column per term, as [predict.lm()] does.
#' @param se.fit Logical. Whether to return standard errors too.
#' @param interval String: `"none"`, `"confidence"` or `"simultaneous"` for the mean, or
#'   `"prediction"` for a new response of average weight.
#' @param level Number between 0 and 1: the intervals' coverage.
#' @param deriv Number: 0 for values, or 1 for one column of slopes per numeric predictor.
#' @param ... Not used.
#' @param na.action Function for the incomplete rows of `newdata`. By default they get `NA`;
#'   [na.omit()] drops them.
#' @param n.ahead Whole number, or `NULL`: in place of `newdata`, how many steps to continue a
#'   series whose time is the fit's one predictor. The times must be evenly spaced, though some may
#'   be missing. Dates may step by months or by working days. A fit of a `ts` gives a `ts`, and any
#'   other names its forecasts by their times.
#' @return A vector, a factor or a matrix. With `interval`, a matrix with the columns `fit`, `lwr`
#'   and `upr`. With `se.fit`, a list with `fit`, `se.fit`, `df` and `residual.scale`.
#' @aliases predict.kernel_smooth predict.kernel_ridge predict.kernel_knn predict.kernel_perceptron
#' @examples
#' fit <- kernel_ridge(dist ~ speed, cars)
#' predict(fit, data.frame(speed = c(10, NA, 20)))
#' predict(kernel_ridge(USAccDeaths), n.ahead = 6, interval = "prediction")
#' @export
predict.kernfit_regression <- function(
  object,
  newdata = NULL,
  type = NULL,
  se.fit = FALSE,
  interval = "none",
  level = 0.95,
  deriv = 0,
  ...,
  na.action = stats::na.pass,
  n.ahead = NULL
) {
  object <- upgrade_fit(object)
  check_dots_empty(...)
  if (!is.null(n.ahead)) {
    ahead <- times_ahead(object$design, n.ahead, newdata)
    return(as_forecast(predict(object, ahead, type, se.fit, interval, level, deriv), object, ahead))
  }
  interval <- check_choice(
    interval,
    "interval",
    c("none", "confidence", "prediction", "simultaneous")
  )
  uncertain <- check_flag(se.fit, "se.fit") | interval != "none"
  deriv <- check_whole(deriv, "deriv", 0, 1)
  level <- check_share(level, "level")
  one_curve <- uncertain | deriv == 1 | is_terms_type(type)
  if (one_curve) {
    object <- as_two_classes(object)
  }
  type <- check_type(object, type, numeric_only = one_curve)
  if (uncertain && deriv == 1) {
    abort(
      "unsupported",
      "Slopes have no standard errors. Use `deriv` without `se.fit` and `interval`."
    )
  }
  with_fit_job(object, function(job) {
    job$stage("Predicting")
    if (is.null(newdata) && !one_curve && is.null(object[["local_effects"]])) {
      return(training_predictions(object, estimate_training(object, job), type, job))
    }
    points <- if (is.null(newdata)) {
      training_points(object$design)
    } else {
      design_newdata(object$design, newdata, job, na.action)
    }
    object <- with_new_noise(with_new_objects(object, points), newdata, points)
    predict_points(object, points, type, se.fit, interval, level, deriv, job)
  })
}

predict_points <- function(fit, points, type, with_se, interval, level, deriv, job) {
  if (type == "terms") {
    return(predict_terms(fit, points, with_se, interval, level, deriv, job))
  }
  if (deriv == 1) {
    return(restore_rows(predict_slopes(fit, points, type, job), points))
  }
  # A standard error or a confidence interval is of the mean, so the estimate beside it is too.
  is_response <- interval == "prediction" || !with_se && interval == "none"
  local <- if (is_response && !is.null(fit[["local_effects"]])) local_effects_at(fit, points$x)
  if (!with_se && interval == "none") {
    eta <- eta_at(fit, points, job) + (local$values %||% 0)
    return(restore_rows(from_eta(fit, eta, type), points))
  }
  result <- predict_uncertainty(fit, points, type, interval, level, job, local)
  result[c("fit", "se.fit")] <- lapply(result[c("fit", "se.fit")], restore_rows, points)
  if (with_se) result else result$fit
}

is_terms_type <- function(type) {
  is.character(type) && length(type) == 1 && !is.na(pmatch(tolower(type), "terms"))
}

check_type <- function(fit, type, numeric_only) {
  if (is_terms_type(type)) {
    require_terms(fit, "`type = \"terms\"`")
    return("terms")
  }
  classes <- is.factor(fit$design$y)
  type <- type %||% if (classes && !numeric_only) "class" else "response"
  type <- check_choice(type, "type", c("response", "link", "class", "prob", "score", "terms"))
  if (!classes && type %in% c("class", "prob", "score")) {
    abort("argument", "`type = \"", type, "\"` needs a factor response. Use \"response\".")
  }
  if (all(type == "prob", !isTRUE(fit$probabilities), !has_calibration(fit))) {
    abort(
      "argument",
      "This fit's scores are not probabilities. Use `type = \"score\"`, or fit a ",
      "likelihood with `family`."
    )
  }
  if (numeric_only) {
    type <- switch(type, score = "link", prob = "response", type)
    require_single_estimate(fit, type)
  }
  type
}

# One curve: a numeric response, or the second of two classes.
has_single_estimate <- function(fit) {
  y <- fit$design$y
  if (is.factor(y)) {
    nlevels(y) == 2
  } else {
    !has_quantiles(fit) && (NCOL(y) == 1 || !is_least_squares(fit))
  }
}

fits_probability <- function(fit) {
  isTRUE(fit$probabilities) ||
    has_calibrated_curve(fit) ||
    !is_least_squares(fit) && is_binomial(fit$family)
}

require_single_estimate <- function(fit, type) {
  if (!has_single_estimate(fit) || !type %in% c("response", "link")) {
    abort(
      "unsupported",
      "`se.fit`, `interval` and `deriv` need one numeric response or two classes, ",
      "and no `type = \"class\"`. Fit each column, class or quantile separately."
    )
  }
}

# All the training rows as `design_newdata()` would give them.
training_points <- function(design) {
  x <- restore_training_rows(design, design$x, design$zero_weight$x)
  offset <- if (!is.null(design$offset)) {
    restore_training_rows(design, design$offset, design$zero_weight$offset)
  }
  present <- which(!is.na(x[, 1]))
  list(
    x = x[present, , drop = FALSE],
    offset = offset[present],
    present = present,
    count = nrow(x),
    names = rownames(x)
  )
}

eta_at <- function(fit, points, job, estimates = NULL) {
  estimates <- estimates %||% estimate_at(fit, points$x, job)
  if (is.null(points$offset)) estimates else estimates + as.vector(points$offset)
}

training_predictions <- function(fit, estimates, type, job) {
  design <- fit$design
  if (!is.null(design$offset)) {
    estimates <- estimates + as.vector(design$offset)
  }
  zero_weight <- if (!is.null(design$zero_weight)) {
    from_eta(fit, eta_at(fit, design$zero_weight, job), type)
  }
  restore_training_rows(design, from_eta(fit, estimates, type), zero_weight)
}

inverse_link <- function(fit, eta) {
  if (!is_least_squares(fit) && length(eta) > 0) {
    eta[] <- as_loss(fit$family)$inverse_link(eta)
  } else if (isTRUE(fit$probabilities)) {
    # A local polynomial of 0/1 responses can overshoot.
    eta[] <- pmin(pmax(eta, 0), 1)
    if (NCOL(eta) > 1) eta <- eta / rowSums(eta)
  }
  eta
}

from_eta <- function(fit, eta, type) {
  y <- fit$design$y
  if (is.factor(y)) {
    return(classes_from_eta(fit, eta, type))
  }
  if (type != "link" && inherits(fit, "kernel_ridge") && has_pole(fit$family)) {
    require_valid_means(fit$family, eta)
  }
  values <- if (type == "link") eta else inverse_link(fit, eta)
  if (ncol(values) == 1) {
    as.vector(values)
  } else {
    structure(values, dimnames = list(NULL, estimate_names(fit)))
  }
}

# A binomial fit has one column, for the second class.
classes_from_eta <- function(fit, eta, type) {
  y <- fit$design$y
  binomial <- ncol(eta) == 1 && nlevels(y) == 2
  values <- class_values(fit, eta, type)
  if (binomial && type %in% c("response", "link")) {
    return(as.vector(values))
  }
  if (binomial) {
    values <- cbind(if (type == "score") -values else 1 - values, values)
  }
  colnames(values) <- levels(y)
  if (type != "class") {
    return(among_declared_classes(values, fit$design, if (type == "score") -Inf else 0))
  }
  seen <- which(tabulate(y, nlevels(y)) > 0)
  winner <- seen[max.col(values[, seen, drop = FALSE], ties.method = "first")]
  factor(levels(y)[winner], fit$design$classes %||% levels(y), ordered = is.ordered(y))
}

class_values <- function(fit, eta, type) {
  if (type == "prob" && has_calibration(fit) || type == "response" && has_calibrated_curve(fit)) {
    return(calibrated_chances(fit, eta))
  }
  if (type %in% c("link", "score")) eta else inverse_link(fit, eta)
}

predict_slopes <- function(fit, points, type, job) {
  columns <- fit$design$recipe$columns
  numeric <- columns$kind == "numeric"
  if (!any(numeric)) {
    abort("argument", "`deriv = 1` needs a numeric predictor, and this fit has none.")
  }
  slopes <- slopes_at(fit, points$x, job)[, numeric, drop = FALSE]
  if (type == "response" && (!is_least_squares(fit) || has_calibrated_curve(fit))) {
    slopes <- slopes * curve_slopes(fit, eta_at(fit, points, job))
  }
  structure(slopes, dimnames = list(NULL, columns$name[numeric]))
}
