# Plots of conditional densities: a curve for each group, or shading along each numeric predictor.

drawn_probs <- c(0.1, 0.5, 0.9)
most_drawn_groups <- 24

# Each group's curve, all over the same stretch.
group_curves <- function(fit, job, limits = NULL) {
  points <- group_points(fit)
  shown <- seq_len(min(points$count, most_drawn_groups))
  mixtures <- group_mixtures(fit)(points$x[shown, , drop = FALSE])
  limits <- limits %||% range(vapply(mixtures, curve_ends, numeric(2), column = 1))
  stats::setNames(lapply(mixtures, mixture_curve, 1, job, limits), points$names[shown])
}

draw_group_curves <- function(curves, style) {
  colours <- rep_len(style$col %||% group_colours(length(curves)), length(curves))
  Map(function(curve, colour) draw_curve(curve$x, curve$density, colour, style), curves, colours)
  colours
}

plot_groups <- function(fit, job, ...) {
  recipe <- fit$design$recipe
  curves <- group_curves(fit, job, list(...)$xlim)
  all <- function(part) unlist(lapply(curves, `[[`, part))
  labels <- list(xlab = recipe$columns$name[1], ylab = "Density")
  style <- open_frame(decode_column(recipe, 1, all("x")), c(0, all("density")), labels, ...)
  colours <- draw_group_curves(curves, style)
  Map(
    function(curve, colour) draw_band(curve$x, 0 * curve$x, curve$density, colour),
    curves,
    colours
  )
  draw_key(names(curves), colours, lwd = 2.5)
}

# The numeric predictors that get a panel.
condition_columns <- function(fit) {
  utils::head(which(fit$design$recipe$columns$kind == "numeric")[-1], 6)
}

# Along one predictor, with the others at their medians or commonest levels: the `quantiles`, and if
# `shaded`, the density `across` the response as `shares` of its peak at each value of the
# predictor.
conditional_slice <- function(fit, column, job, limits = list(NULL, NULL), shaded = TRUE) {
  design <- fit$design
  sample <- design$x[scored_rows(design$x, 1e4), , drop = FALSE]
  along <- grid_axis(range(as.double(limits[[1]] %||% without_far_outliers(sample[, column]))), 101)
  x <- matrix(typical_row(replace(design, "x", list(sample))), 101, ncol(sample), byrow = TRUE)
  x[, column] <- along
  quietly <- function(code) suppressWarnings(code, classes = "kernfit_warning_empty")
  held <- vapply(
    setdiff(seq_len(ncol(x)), c(1, column)),
    function(j) {
      value <- decode_column(design$recipe, j, x[1, j])
      paste(
        design$recipe$columns$name[j],
        "=",
        if (is.numeric(value)) format_number(value) else format(value)
      )
    },
    ""
  )
  label <- paste(
    c(design$recipe$columns$name[column], toString(held, width = 40)[length(held) > 0]),
    collapse = ", at "
  )
  slice <- list(
    label = label,
    along = along,
    quantiles = conditional_quantiles(fit, x, drawn_probs, job, TRUE)
  )
  if (shaded) {
    unwarped <- fit
    unwarped$kernel$density_scale <- NULL
    ends <- limits[[2]] %||% curve_ends(fit_mixture(unwarped), 1, bulk = TRUE)
    slice$across <- grid_axis(range(as.double(ends)), 201)
    grid <- x[rep(1:101, 201), , drop = FALSE]
    grid[, 1] <- rep(slice$across, each = 101)
    logs <- matrix(quietly(conditional_log_density(fit, grid, job)), 101)
    slice$shares <- exp(logs - apply(logs, 1, max))
  }
  slice
}

draw_quantiles <- function(slice, style) {
  for (j in seq_along(drawn_probs)) {
    outer <- drawn_probs[j] != 0.5
    look <- list(lwd = (style$lwd %||% 2.5) / (1 + outer), lty = style$lty %||% (1 + outer))
    draw_curve(slice$along, slice$quantiles[, j], (style$col %||% plot_colours$mark)[1], look)
  }
}

density_shades <- function() grDevices::colorRampPalette(c("white", plot_colours$fit))(80)[1:64]

plot_conditional <- function(fit, column, job, ...) {
  recipe <- fit$design$recipe
  slice <- conditional_slice(fit, column, job, list(list(...)$xlim, list(...)$ylim))
  names <- recipe$columns$name
  style <- open_frame(
    decode_column(recipe, column, slice$along),
    decode_column(recipe, 1, slice$across),
    list(xlab = slice$label, ylab = names[1], xaxs = "i", yaxs = "i"),
    ...
  )
  shares <- replace(slice$shares, is.na(slice$shares), 0)
  graphics::.filled.contour(
    slice$along,
    slice$across,
    shares,
    seq(0, 1.001, length.out = 65),
    density_shades()
  )
  x <- fit$design$x[evenly_spaced(nrow(fit$design$x), 2000), c(column, 1), drop = FALSE]
  draw_points(x[, 1], x[, 2], "black", list(pch = style$pch, cex = style$cex %||% 0.55))
  draw_quantiles(slice, style)
  graphics::box(bty = "l")
  colour <- (style$col %||% plot_colours$mark)[1]
  draw_key(c("median", "10% and 90%"), colour, lty = 1:2, lwd = c(2.5, 1.25), seg.len = 1.6)
}

plot_conditionals <- function(fit, job, ...) {
  if (!is.null(fit$groups)) {
    return(plot_groups(fit, job, ...))
  }
  columns <- condition_columns(fit)
  with_panels(
    length(columns),
    for (j in columns) {
      plot_conditional(fit, j, job, ...)
    }
  )
}

add_conditional_lines <- function(fit, job, style) {
  if (!is.null(fit$groups)) {
    return(draw_group_curves(group_curves(fit, job), style))
  }
  if (length(condition_columns(fit)) > 1) {
    abort("argument", "`lines()` needs a density given one numeric predictor. Use `plot()`.")
  }
  draw_quantiles(conditional_slice(fit, condition_columns(fit), job, shaded = FALSE), style)
}
