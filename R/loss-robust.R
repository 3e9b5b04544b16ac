#' Quantile curves and robust fits
#'
#' The `loss` of [kernel_ridge()] and [kernel_smooth()]. It takes the place of the squared error of
#' a residual `r`, for one numeric response.
#'
#' * `loss_quantile()` is the pinball loss `(prob - (r < 0)) * r`, whose minimum is that quantile of
#'   the response. Several `probs` share their tuning, and give one column each. Their values at a
#'   point are sorted, so the curves never cross (Chernozhukov and others 2010); `type = "link"` in
#'   [predict()][predict.kernfit_regression] gives them unsorted. `plot()` draws the fan.
#' * `loss_huber()` is `r^2` up to `k * scale`, and a straight line beyond, so a wild response has
#'   no more influence than a mild one. It is no guard against wild predictors.
#'
#' @section Tuning:
#' Pilot fits clip the wild responses and find the residuals' scale. The loss is then expanded to
#' second order about them, and the fitter tunes on that least-squares problem, by its usual search
#' and `criterion`. `cv_error` is the mean loss of the rows when each is left out, which mostly
#' takes one Newton step.
#'
#' Where ridge chooses `lambda`, or the smoother its bandwidth, a quantile's loss is made steadier
#' in two ways. Each row is divided by a smooth estimate of the residuals' scale there, and the
#' corner is rounded over a width that shrinks as the rows grow many. Each curve is then
#' *calibrated*: it is moved up or down until its share of the left-out rows lies below it, but for
#' a miss that chance explains. So the level holds for new rows, on average over the predictors.
#' Where a fit follows its rows closely, fewer of those rows lie beyond an outer curve. `fit$loss`
#' has what was estimated. To reproduce a fit, pass that back as `loss`, with the fit's `kernel` and
#' any `lambda`. On other data, its point masses are found anew.
#'
#' At settings that you give, the losses are the textbook ones. With [k_linear()] and a tiny
#' `lambda`, they give `quantreg::rq()` and `MASS::rlm()`.
#'
#' @section Zeros, bounds and counts:
#' A tuned quantile is exactly 0, or any other value that many responses share, wherever that *mass*
#' holds it. The rows of each mass are spread over an interval, the quantile of this continuous
#' response is fitted, and the interval is mapped back to the mass (Machado and Santos Silva 2005).
#' A mass has at least five rows and 2% of them. Unless it is the least or greatest response, some
#' value must also have 10% of the rows. No curve passes a mass at either end.
#'
#' Predictions, intervals and effects are on the response's scale. `type = "link"`, coefficients and
#' terms are those of the spread response. The quantile of a small count is a staircase, and its
#' slopes are those of the line through the middles of the steps. A curve that predicts left-out
#' rows no better than one mass is that constant, and its terms have p-values of 1. That needs an
#' intercept and no offset.
#'
#' @section Intervals and limits:
#' Standard errors, intervals, slopes, effects and tests need one curve, so fit one of the `probs`
#' for those. They come from the same expansion, and are too narrow for a quantile with only a few
#' rows beyond it in each window. There are no prediction intervals, likelihood or draws of
#' responses.
#'
#' The smoother's curves are jagged where a window holds few rows, so prefer ridge for a few hundred
#' rows.
#'
#' A `loss` excludes a `family`, a varying or correlated `noise`, shards and `solver = "vecchia"`.
#' Ridge's `"auto"` solver is Nystrom's where few centres are accurate, and exact up to 600 rows.
#' From 1,000 rows, a smoother of one numeric predictor is fitted on a grid. With more predictors,
#' each of its estimates takes a dozen passes over its window.
#'
#' @param probs Numeric vector of distinct probabilities between 0 and 1.
#' @param k Number above 0. The default loses 5% of least squares' efficiency on normal errors.
#' @param scale Number above 0, in the response's units, or `NULL` for the median absolute residual
#'   over 0.6745. A tuned fit takes that from its pilot, and multiplies each row's threshold by
#'   `sqrt(1 - h)`, where `h` is its leverage.
#' @return An object for a fitter's `loss` argument.
#' @references
#' Chernozhukov, V., Fernández-Val, I. and Galichon, A. (2010). Quantile and probability curves
#' without crossing. *Econometrica* 78, 1093-1125.
#'
#' Machado, J. A. F. and Santos Silva, J. M. C. (2005). Quantiles for counts. *Journal of the
#' American Statistical Association* 100, 1226-1237.
#' @examples
#' fan <- kernel_ridge(Ozone ~ Temp, airquality, loss = loss_quantile(c(0.1, 0.5, 0.9)))
#' plot(fan)
#' predict(fan, data.frame(Temp = c(70, 90)))
#'
#' typo <- transform(cars, dist = replace(dist, 20, 900))
#' plot(kernel_smooth(dist ~ speed, typo, loss = loss_huber()), ylim = c(0, 120))
#' @name kernfit_losses
NULL

#' @rdname kernfit_losses
#' @export
loss_quantile <- function(probs = 0.5) {
  inside <- is.numeric(probs) && length(probs) > 0 && isTRUE(all(probs > 0 & probs < 1))
  if (!inside || anyDuplicated(probs)) {
    abort("argument", "`probs` must be distinct numbers between 0 and 1, such as `c(0.1, 0.9)`.")
  }
  structure(list(type = "quantile", probs = as.double(probs)), class = "kernfit_loss")
}

#' @rdname kernfit_losses
#' @export
loss_huber <- function(k = 1.345, scale = NULL) {
  loss <- list(type = "huber", k = check_positive(k, "k"))
  loss$scale <- if (!is.null(scale)) check_positive(scale, "scale")
  structure(loss, class = "kernfit_loss")
}

#' @export
format.kernfit_loss <- function(x, ...) {
  if (x$type == "huber") {
    scale <- if (!is.null(x$scale)) paste(" and scale", format_number(x$scale))
    return(paste0("Huber's, with k = ", format_number(x$k), scale))
  }
  paste0(
    "pinball, at ",
    list_names(percent_names(x$probs), quote = "", most = 9),
    if (is_rounded(x)) ", rounded",
    if (!is.null(x$shifts)) " and calibrated on rows left out",
    if (!is.null(x$model)) {
      paste(", over a scale that changes with", list_names(x$along, quote = ""))
    },
    if (!is.null(x$masses)) {
      values <- format_number(mass_values(x$masses))
      paste("; many responses are exactly", list_names(values, quote = ""))
    }
  )
}

#' @export
print.kernfit_loss <- function(x, ...) {
  writeLines(paste("Loss:", format(x)))
  invisible(x)
}

percent_names <- function(probs) paste0(format_number(100 * probs, 7), "%")

has_quantiles <- function(fit) length(fit[["family"]][["loss"]]$probs) > 1

# The names of the columns of a numeric response's estimates.
estimate_names <- function(fit) {
  if (has_quantiles(fit)) percent_names(fit$loss$probs) else colnames(fit$design$y)
}

# The loss to fit. `others` are any arguments that it excludes.
check_loss <- function(loss, design, data_source, others = NULL) {
  if (!inherits(loss, "kernfit_loss")) {
    abort("argument", "`loss` must be NULL, `loss_huber()` or `loss_quantile()`.")
  }
  clashes <- names(Filter(Negate(is.null), others))
  if (length(clashes) > 0) {
    abort("argument", "A `loss` excludes `", clashes[1], "`. Leave out one of them.")
  }
  if (!is.vector(design$y, "numeric")) {
    abort(
      "data",
      "A `loss` needs one numeric response. For classes, use `family` or `kernel_svm()`."
    )
  }
  if (!all(loss$along %in% design$recipe$columns$name)) {
    abort(
      "argument",
      "`loss` was estimated along ",
      list_names(loss$along),
      ", which must be predictors."
    )
  }
  if (is_spread(data_source)) {
    decline_source(data_source, "a `loss`", "Fit a data frame in one process")
  }
  loss_for_rows(loss, design)
}

# An earlier fit's loss, less what suits only that fit's data. Huber's thresholds belong to the rows
# in their order. A quantile's masses and constants belong to the rows in any order.
loss_for_rows <- function(loss, design) {
  if (!isTRUE(all.equal(loss[["rows"]], row_summary(design)))) {
    loss$by_row <- NULL
  }
  if (!is.null(loss$masses) && !isTRUE(all.equal(loss$totals, data_totals(design)))) {
    loss[c("constants", "totals")] <- NULL
    loss$masses <- point_masses(design$y, design_weights(design))
  }
  loss
}

row_summary <- function(design) {
  list(length(design$y), sum(design$y * seq_along(design$y)), sum(abs(design$x)))
}

data_totals <- function(design) {
  sizes <- design_weights(design) * abs(design$y)
  list(length(sizes), sum(sizes), sum(design$y), sum(crossprod(sizes, abs(design$x))))
}

# A fit names its loss by a family. `precision` is the typical curvature of half the loss.
loss_family <- function(loss, precision = NULL) {
  link <- stats::make.link("identity")[c("linkinv", "mu.eta")]
  c(list(family = loss$type, link = "identity", loss = loss, precision = precision), link)
}
