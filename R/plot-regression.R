#' Plot a kernel regression
#'
#' * `"fit"` draws the data with the fitted curve and its 95% confidence band. Two numeric
#'   predictors give a surface, left blank far from the data; factors beside them take the level of
#'   the nearest rows. More, or a date beside a number and a factor, give
#'   the [partial_dependence()] on each of the 12 most relevant
#'   predictors, averaged over 100 rows, with the residuals added to the curve unless it is a
#'   probability. With `at`, the panels are instead slices through that row: a predictor can look
#'   flat in its slice and matter greatly elsewhere. A fit with [terms][kernfit_terms] has a
#'   panel for each term but the linear interactions, on the link's scale. Several quantiles give a
#'   fan, with no band.
#' * `"se"` shows the fit's standard error, as a curve, a map or slices. Its map is not left blank,
#'   so that it shows what is known across a gap.
#' * `"tuning"` shows the criterion at every setting tried, with the choice marked. Where a ridge
#'   fit's `"auto"` went by the likelihood, it shows the leave-one-out error around the choice, from
#'   at most 800 rows.
#' * `"residuals"` shows the residuals against the fitted values.
#' * `"weights"` shows how much each row counts in one prediction.
#' * `"spectrum"`, for [kernel_ridge()], shows the Gram matrix's eigenvalues and how much of each
#'   direction `lambda` lets through, from at most 1,000 rows. Within `par(mfrow)` it takes one
#'   place, and shows the eigenvalues.
#' * `"bandwidth"`, for [kernel_ridge()], shows how the bandwidth varies along each numeric
#'   predictor. It is narrow where the fit has found detail.
#' * `"mistakes"`, for [kernel_perceptron()], shows each epoch's mistakes, or for a numeric response
#'   its mean loss.
#'
#' A map has one scale in both directions, which for degrees holds at its middle latitude. Two
#' predictors are a map if they are an sf geometry, lie on a kernel's sphere, or have names such as
#' `long` and `lat`, or `east` and `north`. So are `x` and `y`, if their extents are within a factor
#' of 5. `asp = 1` asks for one scale, and `asp = NA` fills the frame.
#'
#' Within `par(mfrow)`, panels take the next places. At most 10,000 of the rows are drawn. `lines()`
#' adds the curve of a fit with one numeric predictor to a plot.
#'
#' @param x A regression fit, such as from [kernel_ridge()].
#' @param which String: the plot to draw.
#' @param ... Graphical arguments, such as `main`, `xlab`, `ylim`, `col` and `lwd`.
#' @param band Logical. Whether curves get a confidence band, where the fit has one. `NULL` draws it
#'   unless it would take long.
#' @param at One row like `newdata` in [predict()]: the prediction whose weights are shown,
#'   by default in the middle of the data; or the row to slice through, in which a predictor that is
#'   left out is at its median or commonest level.
#' @param n.ahead Whole number, or `NULL`: how many steps of an evenly spaced series to forecast, as
#'   in [predict()]. The forecast has its 95% prediction interval, or with a `family` or `loss` the
#'   confidence interval of its mean. Unless you give `xlim`, a long series is drawn from its
#'   last 500 steps, or 8 times `n.ahead`.
#' @return `x`, invisibly.
#' @aliases plot.kernel_smooth plot.kernel_ridge plot.kernel_knn
#' @examples
#' fit <- kernel_ridge(dist ~ speed, cars)
#' plot(fit)
#' lines(kernel_smooth(dist ~ speed, cars), col = "#D55E00")
#' plot(kernel_ridge(USAccDeaths), n.ahead = 24)
#' plot(fit, "tuning")
#' plot(fit, "weights", at = data.frame(speed = 10))
#' @export
plot.kernfit_regression <- function(x, which = "fit", ..., band = NULL, at = NULL, n.ahead = NULL) {
  x <- upgrade_fit(x)
  choices <- c("fit", "tuning", "residuals", "weights")
  choices <- c(choices, if (inherits(x, "kernel_ridge")) c("spectrum", "bandwidth"))
  which <- check_choice(which, "which", c(choices, "se"))
  if (!is.null(band)) {
    check_flag(band, "band")
  }
  if (!is.null(n.ahead)) {
    if (which != "fit" || !is.null(at)) {
      abort("argument", "`n.ahead` continues the plot of the fit. Leave out `which` and `at`.")
    }
    which <- "forecast"
  }
  with_fit_job(x, function(job) {
    job$stage("Plotting")
    switch(
      which,
      fit = plot_fit(as_two_classes(x), band, at, job, ...),
      forecast = plot_forecast(as_two_classes(x), n.ahead, band, job, ...),
      se = plot_standard_error(as_two_classes(x), job, ...),
      tuning = plot_tuning(with_errors_around(x, job), ...),
      residuals = plot_residuals(as_two_classes(x), job, ...),
      weights = plot_weights(x, at, job, ...),
      spectrum = plot_spectrum(x, job, ...),
      bandwidth = plot_bandwidths(x, ...)
    )
  })
  invisible(x)
}

#' @rdname plot.kernfit_regression
#' @export
lines.kernfit_regression <- function(x, ...) {
  x <- upgrade_fit(x)
  fit <- as_two_classes(x)
  one_response <- has_single_estimate(fit) || has_quantiles(fit)
  if (!identical(x$design$recipe$columns$kind, "numeric") || !one_response) {
    abort("unsupported", "`lines()` needs one numeric predictor and one response. Use `plot()`.")
  }
  curve <- with_fit_job(x, function(job) curve_panels(fit, FALSE, job)$panels[[1]]$curve)
  style <- utils::modifyList(list(col = plot_colours$fit, lwd = 2.5), list(...))
  for (j in seq_len(ncol(curve$fit))) {
    do.call(graphics::lines, c(list(curve$x[, 1], curve$fit[, j]), style))
  }
  invisible(x)
}

plot_fit <- function(fit, band, at, job, ...) {
  if (any(fit$design$recipe$columns$kind == "object")) {
    plot_observed(fit, job, ...)
  } else if (is.null(at) && inherits(fit, "kernfit_additive") && has_single_estimate(fit)) {
    plot_terms(fit, band, job, ...)
  } else if (!is.null(at) || is.null(surface_columns(fit))) {
    plot_curves(fit, band, job, if (!is.null(at)) held_row(fit$design, at), ...)
  } else {
    plot_surface(fit, job, ...)
  }
}

# Strings and other objects lie along no axis.
plot_observed <- function(fit, job, ...) {
  rows <- drawn_rows(fit, job)
  labels <- list(xlab = paste0("Fitted: ", response_label(fit)), ylab = "Observed")
  style <- open_frame(rows$fitted, rows$observed, labels, ...)
  graphics::abline(0, 1, col = plot_colours$guide)
  draw_points(rows$fitted, rows$observed, style$col %||% plot_colours$fit, style)
}

# The median or the commonest level of each column.
typical_row <- function(design) {
  rows <- evenly_spaced(nrow(design$x), 1e5)
  kinds <- design$recipe$columns$kind
  vapply(seq_along(kinds), function(j) typical_value(design$x[rows, j], kinds[j]), 0)
}

# `at` as a row of the design. A predictor that a table leaves out is at its typical value.
held_row <- function(design, at) {
  labels <- given_labels(design$recipe)
  if (is.list(at) && all(names(at) %in% c(design$required, labels))) {
    for (label in setdiff(intersect(labels, design$required %||% labels), names(at))) {
      at[[label]] <- decode_variable(label, design$recipe, rbind(typical_row(design)))
    }
  }
  x <- design_newdata(design, at)$x
  if (nrow(x) != 1) {
    abort("argument", "`at` must be one row with no missing predictor.")
  }
  c(x)
}

# Estimates on the scale of the response, at the median offset.
drawn_estimates <- function(fit, x, job, type = "response") {
  from_eta(fit, eta_at(fit, drawn_points(fit, x), job), type)
}

drawn_points <- function(fit, x) {
  list(x = x, offset = if (!is.null(fit$design$offset)) stats::median(fit$design$offset))
}

# The rows that are drawn, with their fitted and observed responses as matrices.
drawn_rows <- function(fit, job, most = 10000, estimated = TRUE, hidden = NULL, among = NULL) {
  among <- among %||% seq_len(nrow(fit$design$x))
  design <- design_subset(fit$design, setdiff(among[evenly_spaced(length(among), most)], hidden))
  if (!estimated) {
    observed <- observed_response(design$y, !has_single_estimate(fit))
    return(list(x = design$x, counts = design$counts, observed = as.matrix(observed)))
  }
  whole <- nrow(design$x) == nrow(fit$design$x)
  link <- if (whole) estimate_training(fit, job) else estimate_at(fit, design$x, job)
  fitted <- as.matrix(from_eta(fit, link + as.vector(design$offset %||% 0), "response"))
  list(
    x = design$x,
    counts = design$counts,
    link = link + as.vector(design$offset %||% 0),
    fitted = fitted,
    observed = matrix(observed_response(design$y, ncol(fitted) > 1), nrow(fitted), ncol(fitted))
  )
}

response_label <- function(fit) {
  name <- fit$design$response_name
  y <- fit$design$y
  if (!is.factor(y)) {
    return(name)
  }
  what <- if (fits_probability(fit)) "Probability of" else "Score for"
  paste(what, name, if (nlevels(y) == 2) paste("=", levels(y)[2]))
}

plot_residuals <- function(fit, job, ...) {
  rows <- drawn_rows(fit, job)
  residuals <- rows$observed - rows$fitted
  labels <- list(xlab = paste0("Fitted: ", response_label(fit)), ylab = "Residual")
  style <- open_frame(rows$fitted, residuals, labels, ...)
  graphics::abline(h = 0, col = plot_colours$guide)
  several <- ncol(residuals) > 1
  colours <- if (several) group_colours(ncol(residuals)) else style$col %||% plot_colours$data
  draw_points(rows$fitted, residuals, colours[col(residuals)], style)
  known <- is.finite(residuals)
  if (several) {
    draw_key(colnames(residuals) %||% seq_along(colours), colours, pch = 16)
  } else if (sum(known) > 10) {
    trend <- stats::lowess(rows$fitted[known], residuals[known], iter = 0)
    draw_curve(trend$x, trend$y, plot_colours$mark, style)
  }
}

plot_weights <- function(fit, at, job, ...) {
  design <- fit$design
  refuse_sampled(design)
  points <- if (is.null(at)) list(x = rbind(typical_row(design))) else design_newdata(design, at)
  fit <- with_new_objects(fit, points)
  target <- points$x
  if (nrow(target) != 1) {
    abort("argument", "`at` must be one row with no missing predictor.")
  }
  weights <- as.vector(suppressWarnings(
    weights_at(fit, target, job),
    classes = "kernfit_warning_empty"
  ))
  if (anyNA(weights)) {
    abort("argument", "No row has any weight at `at`. Choose a point nearer the data.")
  }
  # The rows that count most are always drawn.
  rows <- union(evenly_spaced(length(weights), 3000), utils::head(order(-abs(weights)), 2000))
  weights <- weights[rows]
  column <- relevant_columns(fit, 1)
  placed <- design$recipe$columns$kind[column] != "object"
  along <- if (placed) decode_column(design$recipe, column, design$x[rows, column]) else rows
  labels <- list(
    xlab = if (placed) design$recipe$columns$name[column] else "Row",
    ylab = "Weight in the prediction"
  )
  style <- open_frame(along, c(0, weights), labels, ...)
  graphics::abline(h = 0, col = plot_colours$guide)
  if (placed) {
    graphics::abline(v = as.double(decode_column(design$recipe, column, target[column])), lty = 2)
  }
  negative <- weights < -1e-3 * max(abs(weights))
  colours <- ifelse(negative, plot_colours$mark, style$col %||% plot_colours$fit)
  if (!is.factor(along)) {
    graphics::segments(as.double(along), 0, y1 = weights, col = faded(colours, 0.3))
  }
  draw_points(along, weights, colours, style)
  keys <- c(TRUE, any(negative), placed)
  draw_key(
    c("positive", "negative", "predicted here")[keys],
    c(style$col %||% plot_colours$fit, plot_colours$mark, "black")[keys],
    pch = c(16, 16, NA)[keys],
    lty = c(0, 0, 2)[keys]
  )
}
