#' @rdname ggplots
#' @exportS3Method ggplot2::autoplot
autoplot.kernel_density <- function(object, ..., levels = c(0.25, 0.5, 0.75, 0.95)) {
  object <- upgrade_fit(object)
  check_dots_empty(...)
  levels <- check_levels(levels)
  with_fit_job(object, function(job) {
    job$stage("Plotting")
    columns <- density_columns(object)
    if (is_conditional(object$design)) {
      gg_conditionals(object, job)
    } else if (length(columns) == 2) {
      gg_regions(object, columns, levels, job)
    } else {
      gg_margins(object, utils::head(columns, 12), job)
    }
  })
}

gg_margins <- function(fit, columns, job) {
  recipe <- fit$design$recipe
  several <- length(columns) > 1
  layers <- lapply(columns, function(column) {
    place <- function(values) panel_place(recipe, column, values, if (several) columns)
    curve <- density_curve(fit, column, job)
    curve <- c(place(curve$x), list(y = curve$density))
    rug <- place(c(drawn_values(fit, column, 1000)))
    list(
      gg_layer(
        ggplot2::geom_ribbon,
        c(curve, list(ymin = 0, ymax = curve$y)),
        fill = plot_colours$fit,
        alpha = 0.2
      ),
      gg_curve(curve),
      gg_layer(ggplot2::geom_rug, rug, colour = plot_colours$data, alpha = 0.5)
    )
  })
  gg_figure(
    if (!several) recipe$columns$name[columns],
    "Density",
    layers,
    if (several) gg_panels("free")
  )
}

gg_regions <- function(fit, columns, levels, job) {
  design <- fit$design
  regions <- density_regions(fit, levels, job)
  cells <- grid_cells(design$recipe, columns, regions$axes)
  cells$z <- as.vector(regions$values)
  bands <- region_bands(regions)
  shades <- grDevices::colorRampPalette(c("white", plot_colours$fit))(length(levels) + 2)
  names <- design$recipe$columns$name[columns]
  gg_figure(
    names[1],
    names[2],
    gg_layer(ggplot2::geom_contour_filled, cells, breaks = bands$breaks),
    gg_points(
      design_points(
        replace(design, "x", list(drawn_values(fit, seq_len(ncol(design$x)), 1e5))),
        columns
      ),
      "black",
      size = 1
    ),
    ggplot2::scale_fill_manual(
      "Share",
      values = shades[1 + bands$shown],
      labels = percent_labels(levels)[bands$shown],
      drop = FALSE
    ),
    gg_aspect(map_aspect(fit, columns))
  )
}

#' @rdname ggplots
#' @exportS3Method ggplot2::autoplot
autoplot.kernel_pca <- function(object, ..., components = NULL, groups = NULL) {
  check_dots_empty(...)
  object <- upgrade_fit(object)
  drawn <- pca_coordinates(object, components, groups)
  axes <- stats::setNames(asplit(drawn$coordinates, 2), drawn$labels)
  gg_scatter(lapply(axes, as.vector), drawn$groups)
}

#' @rdname ggplots
#' @exportS3Method ggplot2::autoplot
autoplot.kernfit_graph <- function(object, ...) {
  object <- upgrade_fit(object)
  check_dots_empty(...)
  scatter <- with_fit_job(object, function(job) graph_scatter(object, job))
  name <- object$design$response_name %||% "Cluster"
  figure <- gg_scatter(scatter$axes, scatter$result, name) + gg_aspect(scatter$aspect)
  if (!any(scatter$given)) {
    return(figure)
  }
  given <- stats::setNames(lapply(scatter$axes, `[`, scatter$given), c("x", "y"))
  figure + gg_layer(ggplot2::geom_point, given, shape = 1, size = 3.5, stroke = 1)
}

# Points on two named `axes`, coloured by `groups`.
gg_scatter <- function(axes, groups, name = NULL) {
  graded <- is.numeric(groups) && length(unique(groups)) > 10
  if (!is.null(groups) && !graded) {
    groups <- factor(groups)
  }
  gg_figure(
    names(axes)[1],
    names(axes)[2],
    gg_points(list(x = axes[[1]], y = axes[[2]], colour = groups), plot_colours$fit),
    gg_groups(groups, name),
    if (graded) ggplot2::scale_colour_gradientn(name, colours = value_colours())
  )
}
