#' Plot a density
#'
#' One predictor gives a curve, with the data as a rug. Two give the highest-density regions: the
#' smallest that hold given shares of the data (Hyndman 1996). More give one panel for each of the
#' first 12, with that predictor smoothed by itself at its bandwidth. `lines()` adds the curve or
#' the regions' outlines to a plot, such as a histogram.
#'
#' A density for each group gives a curve for each of the first 24. Given a numeric predictor, the
#' density is shaded as a share of its peak at each value, under its median and its 10% and 90%
#' quantiles. Up to six predictors get a panel each, with the others at their medians or commonest
#' levels.
#'
#' @param x A fit from [kernel_density()].
#' @param which String: `"fit"`, or `"tuning"` for the criterion with the choice marked.
#' @param ... Graphical arguments, such as `main`, `xlim`, `col` and `lwd`.
#' @param levels Numeric vector between 0 and 1: the shares that the regions hold.
#' @return `x`, invisibly.
#' @examples
#' hist(faithful$eruptions, breaks = 20, freq = FALSE)
#' lines(kernel_density(faithful$eruptions))
#'
#' fit <- kernel_density(~ eruptions + waiting, faithful)
#' plot(fit, levels = c(0.5, 0.9))
#' plot(kernel_density(precip, criterion = "loo"), "tuning")
#' @export
plot.kernel_density <- function(x, which = "fit", ..., levels = c(0.25, 0.5, 0.75, 0.95)) {
  x <- upgrade_fit(x)
  which <- check_choice(which, "which", c("fit", "tuning"))
  levels <- check_levels(levels)
  with_fit_job(x, function(job) {
    job$stage("Plotting")
    columns <- density_columns(x)
    if (which == "tuning") {
      plot_tuning(x, ...)
    } else if (is_conditional(x$design)) {
      plot_conditionals(x, job, ...)
    } else if (length(columns) == 2) {
      plot_density_regions(x, levels, job, ...)
    } else {
      columns <- utils::head(columns, 12)
      with_panels(
        length(columns),
        for (j in columns) {
          plot_density_curve(x, j, job, ...)
        }
      )
    }
  })
  invisible(x)
}

#' @rdname plot.kernel_density
#' @importFrom graphics lines
#' @export
lines.kernel_density <- function(x, ..., levels = c(0.25, 0.5, 0.75, 0.95)) {
  x <- upgrade_fit(x)
  levels <- check_levels(levels)
  if (is_conditional(x$design)) {
    with_fit_job(x, function(job) add_conditional_lines(x, job, list(...)))
    return(invisible(x))
  }
  columns <- density_columns(x)
  if (length(columns) > 2) {
    abort("argument", "`lines()` needs a density of one or two predictors. Use `plot()`.")
  }
  look <- function(lwd) utils::modifyList(list(col = plot_colours$fit, lwd = lwd), list(...))
  with_fit_job(x, function(job) {
    if (length(columns) == 1) {
      curve <- density_curve(x, columns, job)
      do.call(graphics::lines, c(list(curve$x, curve$density), look(2.5)))
    } else {
      draw_outlines(density_regions(x, levels, job), look(1.5))
    }
  })
  invisible(x)
}

check_levels <- function(levels) {
  if (!is.numeric(levels) || length(levels) == 0 || !isTRUE(all(levels > 0 & levels < 1))) {
    abort("argument", "`levels` must be numbers between 0 and 1.")
  }
  sort(unique(levels), decreasing = TRUE)
}

# The predictors that the density has not removed.
density_columns <- function(fit) unname(which(is.finite(fit$kernel$bandwidth)))

# One predictor's `density` along `x`.
density_curve <- function(fit, column, job, limits = NULL) {
  mixture_curve(fit_mixture(fit), column, job, limits)
}

mixture_curve <- function(mixture, column, job, limits) {
  mixture$kernel$bandwidth[-column] <- Inf
  mixture$kernel$correlation <- NULL
  values <- mixture$x[, column]
  widths <- drawn_widths(mixture, column)
  ends <- range(as.double(limits %||% curve_ends(mixture, column)))
  along <- seq(ends[1], ends[2], length.out = 512)
  map <- column_map(mixture, column)
  if (!is.null(map)) {
    mapped <- grid_axis(range(values) + c(-4, 4) * max(widths), 512)
    near <- unmap_values(peak_points(mapped, values, widths), map)
    along <- sort(c(along, near[near > ends[1] & near < ends[2]]))
  } else {
    along <- peak_points(
      along,
      if (is_circular(mixture$kernel)) wrapped(values, circle_ends(mixture, column)) else values,
      widths
    )
  }
  at <- rows_in_units(mixture, mixture$x[rep(1, length(along)), , drop = FALSE])
  at[, column] <- along
  list(x = along, density = density_in_units(mixture, at, job))
}

# Where an even grid would step over the peaks, each stretch of data gets points of its own.
peak_points <- function(along, values, widths) {
  ends <- range(along)
  if (diff(ends) <= 100 * min(widths)) {
    return(along)
  }
  rows <- which(!duplicated(round(values / min(widths))))
  rows <- rows[order(values[rows])][evenly_spaced(length(rows), 1000)]
  near <- values[rows] + outer(rep_len(widths, length(values))[rows], seq(-4, 4, 0.25))
  near <- sort(c(along, near[near > ends[1] & near < ends[2]]))
  near[!duplicated(round(8 * near / min(widths)))]
}

# The kernel's standard deviation along a column: one, or one per row.
drawn_widths <- function(mixture, column) {
  sqrt(mixture_law(mixture)$variance) *
    mixture$kernel$bandwidth[[column]] *
    (mixture$multiples %||% 1)
}

# The stretch of a column to draw, in the data's units. The `bulk` has no far outliers.
curve_ends <- function(mixture, column, bulk = FALSE) {
  if (is_circular(mixture$kernel)) {
    return(circle_ends(mixture, column))
  }
  values <- mixture$x[, column]
  bounds <- mixture$bounds[, column] %||% c(-Inf, Inf)
  margins <- c(-3, 3) * stats::median(drawn_widths(mixture, column))
  map <- column_map(mixture, column)
  if (is.list(map)) {
    return(warped_ends(mixture, column, margins))
  }
  ends <- range(if (bulk) without_far_outliers(values) else values)
  # On the log scale, three bandwidths more could leave the data in a corner.
  ends <- ends + if (is.null(map)) margins else pmin(margins, 0.25)
  unmap_values(c(max(ends[1], bounds[1]), min(ends[2], bounds[2])), map)
}

# A long tail's farthest rows would leave the rest no room, so they are always left out.
warped_ends <- function(mixture, column, margins) {
  map <- mixture$maps[[column]]
  bulk <- range(without_far_outliers(unmap_values(mixture$x[, column], map)))
  ends <- unmap_values(map_values(bulk, map) + margins, map)
  room <- bulk + c(-0.1, 0.1) * diff(bulk)
  limits <- mixture$limits[, column] %||% c(-Inf, Inf)
  c(max(ends[1], room[1], limits[1]), min(ends[2], room[2], limits[2]))
}

# At most so many rows of some columns, on a circle within the period that is drawn.
drawn_values <- function(fit, columns, most) {
  x <- fit$design$x[evenly_spaced(nrow(fit$design$x), most), , drop = FALSE]
  for (j in if (is_circular(fit$kernel)) columns) {
    x[, j] <- wrapped(x[, j], circle_ends(fit_mixture(fit), j))
  }
  x[, columns, drop = FALSE]
}

plot_density_curve <- function(fit, j, job, ...) {
  recipe <- fit$design$recipe
  curve <- density_curve(fit, j, job, list(...)$xlim)
  labels <- list(xlab = recipe$columns$name[j], ylab = "Density")
  style <- open_frame(decode_column(recipe, j, curve$x), c(0, curve$density), labels, ...)
  colour <- style$col %||% plot_colours$fit
  draw_band(curve$x, 0 * curve$density, curve$density, colour)
  draw_curve(curve$x, curve$density, colour, style)
  rug <- drawn_values(fit, j, 1000)
  graphics::rug(rug, 0.025, col = faded(plot_colours$data, 0.5), quiet = TRUE)
}

# The density's `values` over two `axes`, and the `heights` above which lie these `levels` of mass.
density_regions <- function(fit, levels, job, limits = list(NULL, NULL)) {
  mixture <- fit_mixture(fit)
  columns <- density_columns(fit)
  axes <- Map(
    function(j, given) {
      ends <- range(as.double(given %||% curve_ends(mixture, j, bulk = TRUE)))
      map <- column_map(mixture, j)
      if (!is.null(map) && map_values(ends[1], map) > -Inf) {
        c(ends[1], unmap_values(grid_axis(map_values(ends, map), 151)[2:150], map), ends[2])
      } else {
        grid_axis(ends, 151)
      }
    },
    columns,
    limits
  )
  grid <- fit$design$x[rep(1, 151^2), , drop = FALSE]
  grid[, columns] <- as.matrix(expand.grid(axes))
  sample <- mixture_subset(mixture, evenly_spaced(nrow(mixture$x), 5000))
  values <- density_in_units(mixture, rbind(grid, rows_in_units(mixture, sample$x)), job)
  list(
    axes = axes,
    values = matrix(values[seq_len(nrow(grid))], 151),
    heights = weighted_quantile(values[-seq_len(nrow(grid))], sample$weights, 1 - levels),
    levels = levels
  )
}

# The levels that are `shown`, of those that share a height the last, and the `breaks` between them.
region_bands <- function(regions) {
  shown <- which(!duplicated(regions$heights, fromLast = TRUE))
  list(shown = shown, breaks = c(regions$heights[shown], 2 * max(regions$values, regions$heights)))
}

plot_density_regions <- function(fit, levels, job, ...) {
  columns <- density_columns(fit)
  regions <- density_regions(fit, levels, job, list(list(...)$xlim, list(...)$ylim))
  style <- open_map(fit, columns, regions$axes, ...)
  colour <- (style$col %||% plot_colours$fit)[1]
  depths <- seq(0.15, 0.75, length.out = length(levels))
  shades <- grDevices::rgb(grDevices::colorRamp(c("white", colour))(depths), maxColorValue = 255)
  bands <- region_bands(regions)
  axes <- regions$axes
  graphics::.filled.contour(axes[[1]], axes[[2]], regions$values, bands$breaks, shades[bands$shown])
  draw_outlines(regions, list(col = colour, lwd = style$lwd %||% 1, drawlabels = FALSE))
  x <- drawn_values(fit, columns, 2000)
  draw_points(x[, 1], x[, 2], "black", list(pch = style$pch, cex = style$cex %||% 0.55))
  draw_key(rev(percent_labels(levels)), rev(shades), pch = 15, pt.cex = 1.8)
}

percent_labels <- function(shares) paste0(format_number(100 * shares), "%")

draw_outlines <- function(regions, look) {
  if (diff(range(regions$values)) > 0) {
    lines <- list(levels = regions$heights, labels = percent_labels(regions$levels), add = TRUE)
    do.call(graphics::contour, c(unname(regions$axes), list(regions$values), lines, look))
  }
}
