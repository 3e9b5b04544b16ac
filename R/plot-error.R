# The standard error of a regression, as a map or along each predictor.
plot_standard_error <- function(fit, job, ...) {
  if (!has_single_estimate(fit) || any(fit$design$recipe$columns$kind == "object")) {
    abort(
      "unsupported",
      "`which = \"se\"` needs predictors that lie along axes, and one numeric response or two ",
      "classes. Use `predict(se.fit = TRUE)`, or fit each column or class separately."
    )
  }
  errors_at <- function(x) {
    found <- suppressWarnings(
      predict_uncertainty(fit, drawn_points(fit, x), "response", "none", 0.95, job),
      classes = "kernfit_warning_empty"
    )
    found$se.fit
  }
  columns <- surface_columns(fit)
  if (is.null(columns)) {
    plot_error_curves(fit, errors_at, ...)
  } else {
    plot_error_map(fit, columns, errors_at, ...)
  }
}

# The gaps are what this map is for, so none is left blank.
plot_error_map <- function(fit, pair, errors_at, ...) {
  design <- fit$design
  limits <- list(list(...)$xlim, list(...)$ylim)
  axes <- lapply(1:2, function(j) surface_axis(design$x[, pair[j]], limits[[j]], 100))
  grid <- matrix(typical_row(design), 100^2, ncol(design$x), byrow = TRUE)
  grid[, pair] <- as.matrix(expand.grid(axes))
  errors <- matrix(errors_at(grid), 100)
  style <- open_map(fit, pair, axes, ...)
  style$col <- style$col %||% grDevices::hcl.colors(64, "YlOrBr", rev = TRUE)
  draw_value_map(axes, errors, design$x[, pair], "Standard error", style)
}

plot_error_curves <- function(fit, errors_at, ...) {
  design <- fit$design
  columns <- relevant_columns(fit, 12)
  typical <- typical_row(design)
  size <- if (length(columns) == 1) 300 else 60
  grids <- lapply(
    columns,
    curve_grid,
    design = design,
    typical = typical,
    by = NULL,
    size = size,
    limits = list(...)$xlim
  )
  errors <- split(errors_at(do.call(rbind, grids)), rep(seq_along(grids), vapply(grids, nrow, 0L)))
  heights <- c(0, Filter(is.finite, unlist(errors)))
  slice <- if (ncol(design$x) > 1) ", with the others held fixed"
  draw <- function(column, grid, errors) {
    along <- decode_column(design$recipe, column, grid[, column])
    labels <- list(
      xlab = design$recipe$columns$name[column],
      ylab = paste0("Standard error", slice)
    )
    style <- open_frame(along, heights, labels, ...)
    colour <- style$col %||% plot_colours$fit
    if (design$recipe$columns$kind[column] != "numeric") {
      return(draw_points(along, errors, colour, style))
    }
    draw_curve(as.double(along), errors, colour, style)
    rows <- decode_column(
      design$recipe,
      column,
      design$x[evenly_spaced(nrow(design$x), 1000), column]
    )
    graphics::rug(as.double(rows), col = plot_colours$data, quiet = TRUE)
  }
  with_panels(length(columns), Map(draw, columns, grids, errors))
}
