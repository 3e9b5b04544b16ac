# The two numeric columns over which the fit is drawn as a map, or NULL if it is drawn as curves.
surface_columns <- function(fit) {
  numeric <- fit$design$recipe$columns$kind == "numeric"
  one_surface <- is.factor(fit$design$y) || has_single_estimate(fit)
  # A map takes its factors from the nearest rows, but along a date all their levels are mixed.
  has_date <- any(vapply(which(numeric), is_dated, NA, recipe = fit$design$recipe))
  if (sum(numeric) == 2 && length(numeric) <= 4 - 2 * has_date && one_surface) which(numeric)
}

surface_axis <- function(values, limits, size, margin = 0.03) {
  ends <- range(as.double(limits %||% values))
  margin <- if (ends[1] == ends[2]) 0.5 else margin * diff(ends) * is.null(limits)
  grid_axis(ends + c(-margin, margin), size)
}

grid_axis <- function(ends, size) {
  axis <- seq(ends[1], ends[2], length.out = size)
  if (anyDuplicated(axis)) {
    abort(
      "numerical",
      "A predictor varies too little beside its size to be drawn as a map. Subtract its mean, or ",
      "widen `xlim` and `ylim`."
    )
  }
  axis
}

# The grid's two `axes`, and its `values`: estimates or class numbers, and NA far from the data.
surface_grid <- function(fit, columns, job, limits = list(NULL, NULL)) {
  design <- fit$design
  size <- if (nrow(design$x) > 5000) 200 else 140
  axes <- lapply(1:2, function(j) surface_axis(design$x[, columns[j]], limits[[j]], size))
  nearest <- nearby_rows(design$x[, columns, drop = FALSE], axes)
  shown <- which(!is.na(nearest))
  grid <- design$x[nearest[shown], , drop = FALSE]
  grid[, columns] <- as.matrix(expand.grid(axes))[shown, ]
  classes <- is.factor(design$y)
  values <- matrix(NA_real_, size, size)
  values[shown] <- suppressWarnings(
    as.double(drawn_estimates(fit, grid, job, if (classes) "class" else "response")),
    classes = "kernfit_warning"
  )
  if (!classes) {
    values <- within_data_range(values, attr(nearest, "occupied"))
  }
  list(axes = axes, values = values)
}

# A few extrapolated cells must not take up the colour scale. It spans the estimates in the cells
# that hold data, and cells far beyond that are left blank. `open` says which ends were cut.
within_data_range <- function(values, occupied) {
  known <- values[occupied & is.finite(values)]
  if (length(known) < 2 || min(known) == max(known)) {
    return(values)
  }
  limits <- stats::quantile(known, c(0.002, 0.998), names = FALSE)
  wild <- !occupied & abs(values - mean(limits)) > 0.65 * diff(limits)
  values[which(wild)] <- NA
  open <- c(any(values < limits[1], na.rm = TRUE), any(values > limits[2], na.rm = TRUE))
  structure(pmin(pmax(values, limits[1]), limits[2]), open = open)
}

plot_surface <- function(fit, job, ...) {
  columns <- surface_columns(fit)
  design <- fit$design
  grid <- surface_grid(fit, columns, job, list(list(...)$xlim, list(...)$ylim))
  axes <- grid$axes
  values <- grid$values
  style <- open_map(fit, columns, axes, ...)
  if (is.factor(design$y)) {
    draw_class_map(axes, values, design$x[, columns], design$y, style)
  } else {
    draw_value_map(axes, values, design$x[, columns], response_label(fit), style)
  }
}

open_map <- function(fit, pair, axes, ...) {
  design <- fit$design
  names <- design$recipe$columns$name[pair]
  decoded <- Map(decode_column, list(design$recipe), pair, axes)
  labels <- list(xlab = names[1], ylab = names[2], xaxs = "i", yaxs = "i")
  labels$asp <- map_aspect(fit, pair)
  open_frame(decoded[[1]], decoded[[2]], labels, ...)
}

# For each cell of the grid, a row of the data that lies near it, or NA where none does. Cells
# with data spread to their neighbours, further the sparser the data are.
nearby_rows <- function(points, axes) {
  size <- length(axes[[1]])
  cell <- function(j) round((points[, j] - axes[[j]][1]) / (axes[[j]][2] - axes[[j]][1])) + 1
  cells <- cbind(cell(1), cell(2))
  inside <- which(cells[, 1] %in% seq_len(size) & cells[, 2] %in% seq_len(size))
  nearest <- matrix(NA_integer_, size, size)
  nearest[cells[inside, , drop = FALSE]] <- inside
  occupied <- !is.na(nearest)
  spacing <- size / sqrt(max(1, sum(occupied)))
  sparse <- nrow(points) <= 5000
  closing <- ceiling(min(size / 3, spacing * if (sparse) 5 else 2))
  nearest <- spread_cells(nearest, closing + if (sparse) ceiling(min(spacing, 10)) else 1)
  # Letting the blank grow back by most of that closes the gaps between islands.
  blank <- spread_cells(ifelse(is.na(nearest), TRUE, NA), closing)
  structure(replace(nearest, !is.na(blank), NA), occupied = occupied)
}

# Fills missing cells from their neighbours. Straight and diagonal steps take turns, so that what
# grows is nearly round.
spread_cells <- function(cells, steps) {
  size <- nrow(cells)
  shifts <- list(before = c(1, seq_len(size - 1)), here = seq_len(size), after = c(2:size, size))
  moves <- list(c(1, 2), c(3, 2), c(2, 1), c(2, 3), c(1, 1), c(1, 3), c(3, 1), c(3, 3))
  for (step in seq_len(steps)) {
    reached <- cells
    for (move in moves[seq_len(if (step %% 2 == 1) 4 else 8)]) {
      empty <- which(is.na(cells))
      cells[empty] <- reached[shifts[[move[1]]], shifts[[move[2]]]][empty]
    }
  }
  cells
}

draw_image <- function(axes, values, colours, limits) {
  # Unlike `useRaster`, this allows a grid that rounding has made uneven, as one of times may be.
  # A raster's cells are all one size, so it would misplace the colours on a logarithmic axis.
  before <- options(preferRaster = !graphics::par("xlog") && !graphics::par("ylog"))
  on.exit(options(before))
  graphics::image(axes[[1]], axes[[2]], values, zlim = limits, col = colours, add = TRUE)
}

draw_class_map <- function(axes, values, points, classes, style) {
  colours <- rep_len(style$col %||% group_colours(nlevels(classes)), nlevels(classes))
  draw_image(axes, values, faded(colours, 0.22), c(0.5, nlevels(classes) + 0.5))
  draw_points(points[, 1], points[, 2], colours[classes], style)
  draw_key(levels(classes), colours, pch = 16)
}

draw_value_map <- function(axes, values, points, label, style) {
  if (!any(is.finite(values))) {
    return(draw_points(points[, 1], points[, 2], style = style))
  }
  limits <- range(values, finite = TRUE)
  colours <- style$col %||% value_colours()
  draw_image(axes, values, colours, limits)
  marks <- NULL
  if (nrow(points) <= 2000) {
    marks <- Filter(function(mark) mark > limits[1] && mark < limits[2], pretty(limits, 7))
    if (length(marks) > 0) {
      # The key names the contours. Beside a label of its own, a line would read as a minus sign.
      graphics::contour(
        axes[[1]],
        axes[[2]],
        values,
        levels = marks,
        col = faded("white", 0.7),
        drawlabels = FALSE,
        add = TRUE
      )
    }
    draw_points(points[, 1], points[, 2], "black", list(pch = style$pch, cex = style$cex %||% 0.7))
  }
  draw_scale(limits, label, colours, marks, attr(values, "open") %||% c(FALSE, FALSE))
}
