#' Scores and plots of kernel principal components
#'
#' `predict()` gives the scores of any rows, and `fitted()` those of the training rows. `coef()`
#' gives each direction as a combination of the training rows' features: all of them, or for the
#' Nystrom solver those in `fit$support`.
#'
#' * `"fit"` plots the rows' scores on two components. At most 10,000 rows are drawn.
#' * `"spectrum"` plots each component's share of the variance.
#' * `"map"`, for two numeric predictors, draws each component over the plane of the data.
#'
#' @param object,x A fit from [kernel_pca()].
#' @inheritParams predict.kernfit_regression
#' @param which String: the plot to draw.
#' @param components Whole numbers: the components to draw. By default, the first two.
#' @param groups Factor or vector with a value for each of the original rows, shown by colour.
#' @param ... For `plot()`, graphical arguments such as `main` and `col`. Otherwise not used.
#' @return A matrix with a column per component, and `NA` where a predictor is missing. `plot()`
#'   returns `x`, invisibly.
#' @examples
#' angle <- 2 * pi * (1:200) / 200
#' rings <- cbind(a = cos(angle), b = sin(angle)) * c(1, 3)
#' fit <- kernel_pca(rings, bandwidth = 1.5, dims = 3)
#' predict(fit, cbind(a = 0:3, b = 0))
#' plot(fit, components = c(1, 3), groups = rep(c("inner", "outer"), 100))
#' plot(fit, "map", components = 3)
#' @export
predict.kernel_pca <- function(object, newdata = NULL, ..., na.action = stats::na.pass) {
  object <- upgrade_fit(object)
  check_dots_empty(...)
  design <- object$design
  with_fit_job(object, function(job) {
    job$stage("Predicting")
    if (is.null(newdata)) {
      zero_weight <- if (!is.null(design$zero_weight)) scores_at(object, design$zero_weight$x, job)
      return(restore_training_rows(design, object$scores, zero_weight))
    }
    points <- design_newdata(design, newdata, job, na.action)
    restore_rows(scores_at(with_new_objects(object, points), points$x, job), points)
  })
}

scores_at <- function(fit, x, job) {
  spec <- if (is_polynomial(fit)) polynomial_spec(fit$map) else fit_spec(fit)
  sums <- core_gram_times(spec, x, fit[["map"]]$centres %||% support_rows(fit), fit$coefs, job)
  structure(sums - rep(fit$centre, each = nrow(x)), dimnames = list(NULL, names(fit$values)))
}

#' @rdname predict.kernel_pca
#' @export
fitted.kernel_pca <- function(object, ...) predict(object, NULL, ...)

#' @rdname predict.kernel_pca
#' @export
coef.kernel_pca <- function(object, ...) {
  check_dots_empty(...)
  object <- upgrade_fit(object)
  design <- object$design
  coefs <- if (is_polynomial(object)) {
    shares <- design_weights(design) / nrow(design$x)
    shares * scale_columns(object$scores, ifelse(object$values > 0, 1 / object$values, 0))
  } else {
    object$coefs
  }
  name_rows(coefs, active_row_names(design)[object$support %||% TRUE])
}

variance_shares <- function(fit) if (fit$total > 0) fit$values / fit$total else fit$values

percent <- function(shares) paste0(format_number(100 * shares, 3), "%")

#' @export
describe_fit.kernel_pca <- function(fit) {
  shares <- variance_shares(fit)
  each <- toString(c(percent(utils::head(shares, 5)), if (length(shares) > 5) "..."))
  facts <- c(
    kernel_facts(fit),
    Components = paste0(
      length(shares),
      ", with ",
      percent(sum(shares)),
      " of the variance",
      if (length(shares) > 1) paste0(" (", each, ")")
    ),
    Solver = if (fit$solver == "direct") {
      "direct (exact)"
    } else {
      paste0("nystrom (approximate, of rank ", format_count(fit$rank), ")")
    }
  )
  if (fit$bandwidth_rule) {
    facts["Bandwidth"] <- paste0(facts["Bandwidth"], "; from the predictors' spreads")
  }
  list(title = "Kernel principal components", facts = facts)
}

#' @export
summarise_fit.kernel_pca <- function(fit) {
  shares <- variance_shares(fit)
  importance <- data.frame(variance = fit$values, share = shares, cumulative = cumsum(shares))
  list(tables = list(Components = importance))
}
