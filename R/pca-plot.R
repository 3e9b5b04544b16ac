#' @rdname predict.kernel_pca
#' @export
plot.kernel_pca <- function(x, which = "fit", ..., components = NULL, groups = NULL) {
  which <- check_choice(which, "which", c("fit", "spectrum", "map"))
  x <- upgrade_fit(x)
  switch(
    which,
    fit = plot_scores(pca_coordinates(x, components, groups), ...),
    spectrum = plot_variance_shares(x, ...),
    map = plot_component_maps(x, check_components(x, components, 12), ...)
  )
  invisible(x)
}

check_components <- function(fit, components, most) {
  dims <- length(fit$values)
  components <- components %||% seq_len(min(dims, 2))
  if (!is.numeric(components) || !length(components) %in% 1:most || !all(components %in% 1:dims)) {
    abort("argument", "`components` must be at most ", most, " whole numbers from 1 to ", dims, ".")
  }
  components
}

# The points that "fit" draws, with their axes' labels. One component is drawn against the row.
pca_coordinates <- function(fit, components = NULL, groups = NULL) {
  components <- check_components(fit, components, 2)
  design <- fit$design
  if (!is.null(groups) && (!is.atomic(groups) || length(groups) != design$source_count)) {
    abort(
      "argument",
      "`groups` needs one value for each of the ",
      count_of(design$source_count, "row"),
      "."
    )
  }
  labels <- paste0(
    "PC",
    components,
    " (",
    percent(variance_shares(fit)[components]),
    " of the variance)"
  )
  coordinates <- fit$scores[, components, drop = FALSE]
  if (length(components) == 1) {
    coordinates <- cbind(design$rows, coordinates)
    labels <- c("Row", labels)
  }
  list(coordinates = coordinates, labels = labels, groups = groups[design$rows], rows = design$rows)
}

plot_scores <- function(drawn, ...) {
  at <- drawn$coordinates
  style <- open_frame(at[, 1], at[, 2], list(xlab = drawn$labels[1], ylab = drawn$labels[2]), ...)
  groups <- drawn$groups
  if (is.null(groups) && is.factor(list(...)[["col"]])) {
    groups <- list(...)$col[drawn$rows]
    style$col <- NULL
  }
  if (is.null(groups)) {
    colours <- style$col %||% plot_colours$fit
    if (length(colours) > 1) colours <- rep_len(colours, max(drawn$rows))[drawn$rows]
  } else if (is.numeric(groups) && length(unique(groups)) > 10) {
    scale <- style$col %||% value_colours()
    colours <- scale[cut(groups, length(scale), labels = FALSE)]
    draw_scale(range(groups, na.rm = TRUE), "", scale)
  } else {
    groups <- factor(groups)
    key <- rep_len(style$col %||% group_colours(nlevels(groups)), nlevels(groups))
    colours <- key[groups]
    draw_key(levels(groups), key, pch = 16)
  }
  draw_points(at[, 1], at[, 2], colours, style)
}

plot_variance_shares <- function(fit, ...) {
  shares <- 100 * variance_shares(fit)
  along <- seq_along(shares)
  labels <- list(xlab = "Component", ylab = "Share of the variance (%)")
  style <- open_frame(if (length(along) <= 20) factor(along) else along, c(0, shares), labels, ...)
  colour <- style$col %||% plot_colours$fit
  graphics::rect(along - 0.35, 0, along + 0.35, shares, col = colour, border = NA)
}

plot_component_maps <- function(fit, components, ...) {
  design <- fit$design
  if (!identical(design$recipe$columns$kind, c("numeric", "numeric"))) {
    abort("argument", "The \"map\" needs two numeric predictors. Use `plot(fit)` for the scores.")
  }
  axes <- lapply(1:2, function(j) surface_axis(design$x[, j], NULL, 120, margin = 0.08))
  scores <- with_fit_job(fit, function(job) scores_at(fit, as.matrix(expand.grid(axes)), job))
  with_panels(
    length(components),
    for (component in components) {
      style <- open_map(fit, 1:2, axes, ...)
      draw_value_map(
        axes,
        matrix(scores[, component], 120),
        design$x,
        paste0("PC", component),
        style
      )
    }
  )
}
