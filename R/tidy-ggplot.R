#' Draw with ggplot2
#'
#' `autoplot()` gives the picture that `plot()` draws by default, as a ggplot that takes further
#' layers, scales and themes. It works on every fit, on kernels and on learning curves.
#'
#' [kernel_smooth()] and [kernel_ridge()] are also methods for `geom_smooth()`. Each group is tuned
#' separately, the `weight` aesthetic gives the weights, and the ribbon is the fit's confidence
#' band. Further arguments go in `method.args`.
#'
#' @param object A fit, a kernel, or a result of [learning_curve()].
#' @param band Logical. Whether curves get a confidence band, where the fit has one.
#' @param n.ahead Whole number, or `NULL`: how many steps of a series to forecast, as in
#'   [plot()][plot.kernfit_regression].
#' @param levels Numeric vector between 0 and 1: the shares that a two-dimensional density's
#'   regions hold.
#' @param components Whole numbers: the one or two components to draw.
#' @param groups Vector with a value for each of the original rows, which colours them, or `NULL`.
#' @param ... Not used.
#' @return A ggplot.
#' @examplesIf requireNamespace("ggplot2", quietly = TRUE)
#' library(ggplot2)
#' autoplot(kernel_smooth(dist ~ speed, cars)) + labs(title = "Stopping distances")
#'
#' ggplot(mtcars, aes(wt, mpg, colour = factor(am))) +
#'   geom_point() +
#'   geom_smooth(method = kernel_ridge, formula = y ~ x, method.args = list(kernel = "matern"))
#' @name ggplots
NULL

# A layer whose aesthetics are the columns of the same names.
gg_layer <- function(geom, columns, ...) {
  data <- data.frame(Filter(length, columns), row.names = NULL)
  aesthetics <- lapply(stats::setNames(nm = setdiff(names(data), "panel")), as.name)
  geom(do.call(ggplot2::aes, aesthetics), data, ..., na.rm = TRUE)
}

# Points or lines in the colour `plain`, unless `columns` gives them one.
gg_coloured <- function(geom, columns, plain, ...) {
  if (is.null(columns$colour)) {
    gg_layer(geom, columns, colour = plain, ...)
  } else {
    gg_layer(geom, columns, ...)
  }
}

gg_points <- function(columns, plain = plot_colours$data, size = 1.8) {
  columns <- lapply(columns, `[`, evenly_spaced(length(columns$x)))
  crowding <- point_crowding(length(columns$x))
  gg_coloured(
    ggplot2::geom_point,
    columns,
    plain,
    shape = 16,
    alpha = 0.65 * crowding,
    size = size * crowding
  )
}

gg_curve <- function(columns, width = 0.9) {
  gg_coloured(ggplot2::geom_line, columns, plot_colours$fit, linewidth = width)
}

gg_groups <- function(groups, name) {
  if (is.factor(groups)) {
    colours <- stats::setNames(group_colours(nlevels(groups)), levels(groups))
    ggplot2::scale_colour_manual(name, values = colours, aesthetics = c("colour", "fill"))
  }
}

gg_panels <- function(scales) {
  ggplot2::facet_wrap("panel", scales = scales, strip.position = "bottom")
}

gg_figure <- function(x, y, ...) {
  look <- ggplot2::theme(
    panel.grid.minor = ggplot2::element_blank(),
    strip.placement = "outside",
    strip.text = ggplot2::element_text(size = ggplot2::rel(1))
  )
  ggplot2::ggplot() + list(...) + ggplot2::labs(x = x, y = y) + ggplot2::theme_minimal() + look
}

#' @rdname ggplots
#' @exportS3Method ggplot2::autoplot
autoplot.kernfit_kernel <- function(object, ...) {
  check_dots_empty(...)
  views <- kernel_views(object, c("profile", "transform"))
  titles <- vapply(views, function(view) paste0(view$labels$xlab, "\n", view$labels$main), "")
  layers <- Map(
    function(view, title) {
      at <- list(x = view$x, panel = factor(title, titles))
      part <- function(y, colour) {
        geom <- if (isTRUE(view$discrete)) ggplot2::geom_col else ggplot2::geom_area
        gg_layer(geom, c(at, list(y = y)), fill = colour, position = "identity")
      }
      list(
        part(pmax(view$y, 0), faded(plot_colours$fit, if (isTRUE(view$discrete)) 1 else 0.2)),
        part(pmin(view$y, 0), plot_colours$mark),
        if (!isTRUE(view$discrete)) gg_curve(c(at, list(y = view$y)))
      )
    },
    views,
    titles
  )
  gg_figure(NULL, "Kernel, and its Fourier transform", layers, gg_panels("free"))
}

#' @rdname ggplots
#' @exportS3Method ggplot2::autoplot
autoplot.kernfit_learning_curve <- function(object, ...) {
  check_dots_empty(...)
  errors <- errors_with_trend(object)
  levels(errors$fitter) <- rate_labels(object)
  at <- list(x = errors$n, colour = errors$fitter)
  gg_figure(
    learning_labels$xlab,
    learning_labels$ylab,
    gg_curve(c(at, list(y = errors$trend))),
    gg_layer(ggplot2::geom_linerange, c(at, list(ymin = errors$lower, ymax = errors$upper))),
    gg_layer(ggplot2::geom_point, c(at, list(y = errors$error))),
    gg_groups(errors$fitter, NULL),
    ggplot2::scale_x_log10(),
    ggplot2::scale_y_log10()
  )
}

# `geom_smooth()` draws the curve, so it leaves out what `predict()` adds near the rows.
#' @exportS3Method ggplot2::predictdf
predictdf.kernfit_regression <- function(model, xseq, se, level) {
  found <- predict(
    replace(model, "local_effects", list(NULL)),
    data.frame(x = xseq),
    se.fit = se,
    interval = if (se) "confidence" else "none",
    level = level
  )
  if (!se) {
    return(data.frame(x = xseq, y = as.vector(found)))
  }
  limits <- unname(found$fit)
  data.frame(x = xseq, y = limits[, 1], ymin = limits[, 2], ymax = limits[, 3], se = found$se.fit)
}
