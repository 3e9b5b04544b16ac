#' @rdname ggplots
#' @exportS3Method ggplot2::autoplot
autoplot.kernfit_regression <- function(object, ..., band = TRUE, n.ahead = NULL) {
  object <- upgrade_fit(object)
  check_dots_empty(...)
  check_flag(band, "band")
  object <- as_two_classes(object)
  with_fit_job(object, function(job) {
    job$stage("Plotting")
    columns <- surface_columns(object)
    if (!is.null(n.ahead)) {
      gg_forecast(object, n.ahead, band, job)
    } else if (any(object$design$recipe$columns$kind == "object")) {
      gg_observed(object, job)
    } else if (is.null(columns)) {
      gg_curves(object, band, job)
    } else {
      gg_surface(object, columns, job)
    }
  })
}

gg_observed <- function(fit, job) {
  rows <- drawn_rows(fit, job)
  last <- ncol(rows$fitted)
  gg_figure(
    paste0("Fitted: ", response_label(fit)),
    "Observed",
    ggplot2::geom_abline(colour = plot_colours$guide),
    gg_points(list(x = rows$fitted[, last], y = rows$observed[, last]))
  )
}

# Where a grid's cells lie, in the predictors' own types.
grid_cells <- function(recipe, columns, axes) {
  cells <- Map(decode_column, list(recipe), columns, expand.grid(axes))
  stats::setNames(cells, c("x", "y"))
}

design_points <- function(design, columns) {
  points <- lapply(columns, function(j) decode_column(design$recipe, j, design$x[, j]))
  stats::setNames(points, c("x", "y")[seq_along(columns)])
}

gg_surface <- function(fit, columns, job) {
  design <- fit$design
  grid <- surface_grid(fit, columns, job)
  shown <- !is.na(grid$values)
  cells <- lapply(grid_cells(design$recipe, columns, grid$axes), `[`, shown)
  points <- design_points(design, columns)
  layers <- if (is.factor(design$y)) {
    classes <- factor(levels(design$y)[grid$values[shown]], levels(design$y))
    list(
      gg_layer(ggplot2::geom_tile, c(cells, list(fill = classes)), alpha = 0.22),
      gg_points(c(points, list(colour = design$y))),
      gg_groups(design$y, design$response_name)
    )
  } else {
    list(
      gg_layer(ggplot2::geom_tile, c(cells, list(fill = grid$values[shown]))),
      if (nrow(design$x) <= 2000) gg_points(points, "black", size = 1),
      ggplot2::scale_fill_gradientn(response_label(fit), colours = value_colours())
    )
  }
  names <- design$recipe$columns$name[columns]
  gg_figure(names[1], names[2], layers, gg_aspect(map_aspect(fit, columns)))
}

gg_forecast <- function(fit, n.ahead, band, job) {
  drawn <- forecast_panel(fit, n.ahead, band, job)
  ahead <- drawn$ahead
  list_of <- function(...) c(list(x = ahead$times), list(...))
  gg_curves(fit, band, job, drawn) +
    list(
      if (!is.null(ahead$lower)) {
        limits <- list_of(ymin = ahead$lower, ymax = ahead$upper)
        gg_layer(ggplot2::geom_ribbon, limits, fill = plot_colours$mark, alpha = 0.2)
      },
      gg_layer(
        if (length(ahead$times) > 1) ggplot2::geom_line else ggplot2::geom_point,
        list_of(y = ahead$fit),
        colour = plot_colours$mark
      )
    )
}

gg_curves <- function(fit, band, job, drawn = curve_panels(fit, band, job)) {
  recipe <- fit$design$recipe
  columns <- vapply(drawn$panels, function(panel) as.integer(panel$column), 0L)
  several <- length(columns) > 1
  groups <- function(x, values) {
    if (!is.null(drawn$by)) {
      decode_column(recipe, drawn$by, x[, drawn$by])
    } else if (NCOL(values) > 1) {
      keys <- colnames(drawn$panels[[1]]$curve$fit) %||% seq_len(ncol(values))
      factor(keys[col(values)], keys)
    }
  }
  # Values at the rows `x`, in one long column.
  long <- function(x, values, column) {
    x_place <- panel_place(recipe, column, rep(x[, column], NCOL(values)), if (several) columns)
    c(x_place, list(y = as.vector(values), colour = groups(x, values)))
  }
  layers <- lapply(drawn$panels, function(panel) {
    curve <- long(panel$curve$x, panel$curve$fit, panel$column)
    continuous <- recipe$columns$kind[panel$column] == "numeric"
    list(
      if (has_quantiles(fit) && continuous) gg_fan(curve, panel$curve$fit, fit$loss$probs),
      if (!is.null(panel$dots)) gg_points(long(drawn$rows$x, panel$dots, panel$column)),
      gg_estimate(curve, panel$curve, continuous, series_line_width(fit, panel$curve$x))
    )
  })
  first <- drawn$panels[[1]]$curve
  gg_figure(
    if (several) "Partial dependence on each predictor" else recipe$columns$name[columns],
    response_label(fit),
    layers,
    if (has_quantiles(fit)) {
      ggplot2::scale_colour_manual("Quantile", values = fan_colours(fit$loss$probs))
    } else {
      gg_groups(groups(first$x, first$fit), if (!is.null(drawn$by)) recipe$columns$name[drawn$by])
    },
    if (several) gg_panels("free_x")
  )
}

# Facets share one type of axis, so among several `columns` times become years, and levels become
# numbers that the panel's title explains.
panel_place <- function(recipe, column, values, columns = NULL) {
  decoded <- decode_column(recipe, column, values)
  if (is.null(columns)) {
    return(list(x = decoded))
  }
  if (inherits(decoded, c("Date", "POSIXct"))) {
    values <- 1970 + as.double(as.POSIXct(decoded)) / (365.2425 * 86400)
  }
  titles <- vapply(
    columns,
    function(j) {
      codes <- column_variable(recipe, j)$levels
      key <- if (length(codes) > 0) toString(paste(seq_along(codes), codes), width = 32)
      paste(c(recipe$columns$name[j], key), collapse = "\n")
    },
    ""
  )
  list(x = values, panel = factor(titles[columns == column], titles)[rep(1, length(values))])
}

gg_fan <- function(curve, estimates, probs) {
  rows <- seq_len(nrow(estimates))
  lapply(fan_pairs(probs), function(pair) {
    band <- list(x = curve$x[rows], ymin = estimates[, pair[1]], ymax = estimates[, pair[2]])
    band$panel <- curve$panel[rows]
    gg_layer(ggplot2::geom_ribbon, band, fill = plot_colours$fit, alpha = 0.15)
  })
}

gg_estimate <- function(curve, limits, continuous, lwd = NULL) {
  if (!continuous) {
    ends <- list(ymin = limits$lower %||% curve$y, ymax = limits$upper %||% curve$y)
    return(gg_coloured(ggplot2::geom_crossbar, c(curve, ends), plot_colours$fit, width = 0.5))
  }
  band <- list(x = curve$x, ymin = limits$lower, ymax = limits$upper, panel = curve$panel)
  list(
    if (is.null(limits$lower)) {
      NULL
    } else if (is.null(curve$colour)) {
      gg_layer(ggplot2::geom_ribbon, band, fill = plot_colours$fit, alpha = 0.2)
    } else {
      gg_layer(ggplot2::geom_ribbon, c(band, list(fill = curve$colour)), alpha = 0.2)
    },
    gg_curve(curve, 0.36 * (lwd %||% 2.5))
  )
}
