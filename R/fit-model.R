#' A fit's terms, frame and residual scale
#'
#' These follow the methods for [lm()] and [glm()], with the effective degrees of freedom in place
#' of the number of coefficients.
#'
#' * `deviance()` is the weighted sum of squared residuals, or with a `family` the deviance.
#'   With a `loss` it is the sum of that. Correlated errors are made independent first. A
#'   family's correlated effect takes its likeliest values, and adds its penalty.
#' * `df.residual()` is the number of rows less the effective degrees of freedom. Here and in
#'   `BIC()`, a [weight that counts rows][kernfit_data] is so many rows.
#' * `sigma()` is the root of their ratio: the noise's standard deviation at a row of weight 1.
#'   Where the variance changes, it is the root of the mean variance. With [loss_huber()] it is the
#'   robust scale. With a `family` it is still that ratio's root, where recent versions of R give
#'   the root of a [glm()]'s dispersion.
#' * `logLik()` is the response's likelihood at the fit, as in mgcv, and [AIC()] and [BIC()] follow.
#'   Least squares takes the errors to be normal. Its `df` adds the noise's parameters to the
#'   effective degrees of freedom, but not the tuning values, so small differences in AIC favour the
#'   more flexible fit. A family's correlated effect is integrated out by Laplace's method.
#'   Quasi-families have no likelihood.
#' * `family()` is the fit's `family`, or `gaussian()` for least squares on numbers.
#' * `terms()` and `model.frame()` need a fit from a formula. The frame has the variables as the fit
#'   saw them, so text has become factors, and several offsets their sum.
#'
#' What a fit does not have is an error. A fit from shards has no frame or deviance, classes have a
#' deviance only with a `family`, and a fit with no response has only its terms and frame.
#'
#' @param object,x,formula A fit.
#' @param ... For `model.frame()`, arguments such as `data` build a new frame from the fit's terms.
#'   Otherwise not used.
#' @return A number, or for a matrix response one for each column; a family; a terms object; or a
#'   data frame.
#' @examples
#' fit <- kernel_ridge(dist ~ speed, cars)
#' c(sigma(fit), deviance(fit), df.residual(fit))
#' head(model.frame(fit))
#' @importFrom stats deviance df.residual family logLik model.frame sigma terms
#' @export
sigma.kernfit <- function(object, ...) {
  check_dots_empty(...)
  object <- upgrade_fit(object)
  if (has_loss(object) && !is.null(object$loss$scale)) {
    return(object$loss$scale)
  }
  object <- require_squares(object, "sigma")
  if (!is.null(object$noise[["variance"]])) {
    return(sqrt(object$noise$variance * mean_prior_weight(as_stated(object)$design)))
  }
  squares <- deviance(object) * mean(noise_multiples(object))
  df <- df.residual(object) - length(object$noise$wild_names)
  if (!isTRUE(df > 1e-10 * nobs(object))) {
    abort("unsupported", "The fit interpolates, so its residuals show no noise. Smooth more.")
  }
  sqrt(squares / df)
}

# Ridge's weights under `noise_varying()` are the given ones over these.
noise_multiples <- function(fit) {
  if (is.null(fit$noise$relative) || is.null(fit$noise$precision)) {
    1
  } else {
    fit$noise$relative * fit$noise$precision
  }
}

require_squares <- function(fit, method) {
  fit <- require_regression(fit, method)
  if (has_loss(fit)) {
    abort("unsupported", "A fit with this `loss` has no `", method, "()`. See its `cv_error`.")
  }
  fit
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
  design <- as_stated(object)$design
  refuse_sampled(design)
  if (is.factor(design$y) && is_least_squares(object)) {
    abort("unsupported", "Classes have a deviance only in a likelihood. Fit one with `family`.")
  }
  estimates <- with_fit_job(object, function(job) estimate_training(object, job))
  loss <- as_loss(object$family)
  rows <- loss$rows(design)
  wild <- wild_rows(object)
  rows$weights[wild] <- 0
  totals <- if (is.null(design$correlation) || !loss$quadratic) {
    effects <- latent_effects(object, estimates)
    colSums(as.matrix(loss$value(rows, estimates + effects$values))) + effects$penalty
  } else {
    sum(decorrelated(design, replace(rows$response - estimates, wild, 0))^2)
  }
  if (has_quantiles(object)) {
    names(totals) <- estimate_names(object)
  }
  mean_prior_weight(design) * totals * if (loss$quadratic) 1 else mean_trials(design)
}

#' @rdname sigma.kernfit
#' @export
df.residual.kernfit <- function(object, ...) {
  check_dots_empty(...)
  object <- require_regression(object, "df.residual")
  max(total_observations(object$design) - (object[["df"]] %||% sum(hatvalues(object))), 0)
}

#' @rdname sigma.kernfit
#' @export
logLik.kernfit <- function(object, ...) {
  object <- require_squares(object, "logLik")
  deviance <- deviance(object)
  design <- as_stated(object)$design
  count <- total_observations(design)
  df <- count - df.residual(object)
  if (is_least_squares(object)) {
    weights <- copy_weights(design)
    counts <- row_counts(design)
    if (inherits(object, "kernel_smooth") && !is.null(object$noise$relative)) {
      weights <- weights / object$noise$relative
      errors <- with_fit_job(object, function(job) estimate_training(object, job))
      deviance <- sum(counts * weights * (response_less_offset(design) - errors)^2)
    } else {
      deviance <- deviance / mean_prior_weight(design) * mean_count(design)
    }
    determinant <- correlation_log_determinant(design) - sum(counts * log(weights))
    value <- -sum(count * (log(2 * pi * deviance / count) + 1) + determinant) / 2
    noise <- object$noise
    df <- length(deviance) * (df + (noise$model$df %||% 1)) + (noise$estimated %||% 0)
    # Each wild row has a mean of its own.
    df <- df + length(c(noise$wild_names, noise$distrust, noise$repeats[["ratio"]]))
  } else if (is_multinomial(object$family)) {
    value <- -deviance / 2
    df <- df * (length(used_levels(design$y)) - 1)
  } else {
    scaled <- !object$family$family %in% c("binomial", "poisson")
    effects <- latent_effects(
      object,
      with_fit_job(object, function(job) estimate_training(object, job))
    )
    penalty <- mean_prior_weight(design) * mean_trials(design) * effects$penalty
    of_effects <- effects$log_determinant +
      if (scaled) -count * log1p(-penalty / deviance) else penalty
    value <- scaled - (family_aic(object, deviance - penalty, effects$values) + of_effects) / 2
    df <- df + scaled + (object$noise$estimated %||% 0) + length(object$noise$share)
  }
  structure(value, df = df, nobs = count, class = "logLik")
}

# As `glm()` has it, before the coefficients are counted. `effects` add to the linear predictor.
family_aic <- function(fit, deviance, effects) {
  family <- fit$family
  if (startsWith(family$family, "quasi")) {
    abort("unsupported", "A quasi-family has no likelihood. Compare fits with `anova()`.")
  }
  design <- as_stated(fit)$design
  trials <- if (is.matrix(design$y)) rowSums(design$y) else rep(1, nrow(design$x))
  weights <- replace(mean_prior_weight(design) * design_weights(design) * trials, wild_rows(fit), 0)
  y <- c(likelihood_response(design, family)$y)
  if (family$family == "poisson" && has_fractions(y)) {
    # Rates, whose weights are their exposures.
    saturated <- weights * y
    return(
      deviance -
        2 * sum(saturated * log(pmax(saturated, 1e-300)) - saturated - lgamma(saturated + 1))
    )
  }
  family$aic(
    y,
    trials,
    with_fit_job(fit, function(job) training_means(fit, job, effects)),
    weights,
    deviance
  )
}

# The fitted means of a single estimate, at the design's rows.
training_means <- function(fit, job, effects = 0) {
  c(inverse_link(
    fit,
    take_last_column(estimate_training(fit, job)) + c((fit$design$offset %||% 0) + effects)
  ))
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
  if (!is.null(x$design$additive)) {
    return(`environment<-`(x$design$additive$formula, environment(formula)))
  }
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

#' @rdname sigma.kernfit
#' @export
family.kernfit <- function(object, ...) {
  object <- require_regression(object, "family")
  family <- object[["family"]]
  if (inherits(family, "family")) {
    family
  } else if (is_multinomial(family)) {
    structure(family, class = "family")
  } else if (is.null(family) && is.numeric(object$design$y) && !inherits(object, "kernel_svm")) {
    stats::gaussian()
  } else {
    abort("unsupported", "This fit maximises no likelihood, so it has no `family()`.")
  }
}
