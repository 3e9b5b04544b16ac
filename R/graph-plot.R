#' Plot a fit on a graph
#'
#' * `"fit"` shows the rows, coloured by their cluster, class or value, with the labelled ones
#'   ringed. More than two numeric predictors are shown by their first two principal components.
#'   For an embedding it shows the first two coordinates; `col` may give each row a colour.
#' * `"spectrum"` shows the lowest eigenvalues of the normalised Laplacian, with those in use
#'   filled. Their square roots are drawn, which are the frequencies of the graph's vibrations.
#'
#' At most 10,000 of the rows are drawn, besides labelled ones.
#'
#' @param x A fit from [spectral_cluster()], [spectral_embed()] or [label_propagate()].
#' @param which String: `"fit"` or `"spectrum"`.
#' @param ... Graphical arguments, such as `main`, `xlim`, `col` and `cex`.
#' @return `x`, invisibly.
#' @examples
#' fit <- spectral_cluster(iris[1:4], k = 3)
#' plot(fit)
#' plot(fit, "spectrum")
#' plot(spectral_embed(iris[51:150, 1:4]), col = iris$Species[51:150])
#' @export
plot.kernfit_graph <- function(x, which = "fit", ...) {
  x <- upgrade_fit(x)
  which <- check_choice(which, "which", c("fit", "spectrum"))
  with_fit_job(x, function(job) {
    job$stage("Plotting")
    if (which == "fit") plot_graph_rows(x, job, ...) else plot_graph_values(x, job, ...)
  })
  invisible(x)
}

# The `rows` that are drawn, their two named `axes`, each one's `result` if it has one, and whether
# it was `given`. A map has an `aspect`.
graph_scatter <- function(fit, job) {
  design <- fit$design
  labelled <- if (!is.null(design$y)) which(labelled_rows(design))
  rows <- union(evenly_spaced(nrow(design$x)), labelled[evenly_spaced(length(labelled), 1000)])
  result <- if (!is.null(fit$cluster)) {
    factor(fit$cluster)[rows]
  } else if (is.factor(design$y)) {
    from_eta(fit["design"], fit$values[rows, , drop = FALSE], "class")
  } else {
    fit$values[rows, 1]
  }
  axes <- if (is.null(fit$coordinates)) {
    predictor_axes(fit, rows, job)
  } else {
    shown <- seq_len(min(2, ncol(fit$coordinates)))
    stats::setNames(lapply(shown, function(j) fit$coordinates[rows, j]), paste("Coordinate", shown))
  }
  if (length(axes) < 2) {
    axes <- c(list(Row = design$rows[rows]), axes)
  }
  if (length(axes) < 2) {
    axes[[design$response_name %||% "Cluster"]] <- as.double(result)
  }
  numeric <- which(design$recipe$columns$kind == "numeric")
  aspect <- if (is.null(fit$coordinates)) map_aspect(fit, numeric)
  list(rows = rows, axes = axes, result = result, given = rows %in% labelled, aspect = aspect)
}

predictor_axes <- function(fit, rows, job) {
  recipe <- fit$design$recipe
  shown <- which(recipe$columns$kind == "numeric")
  if (length(shown) <= 2) {
    axes <- lapply(shown, function(j) decode_column(recipe, j, fit$design$x[rows, j]))
    return(stats::setNames(axes, recipe$columns$name[shown]))
  }
  shown <- shown[evenly_spaced(length(shown), most_eigen_size)]
  x <- scale(fit$design$x[rows, shown], scale = fit$kernel$bandwidth[shown] %||% FALSE)
  directions <- core_eigen(cross_multiply(x, x, job), TRUE)$vectors[, 1:2]
  scores <- with_positive_peaks(multiply(x, directions, job))
  list("Principal component 1" = scores[, 1], "Principal component 2" = scores[, 2])
}

plot_graph_rows <- function(fit, job, ...) {
  scatter <- graph_scatter(fit, job)
  axes <- scatter$axes
  labels <- list(xlab = names(axes)[1], ylab = names(axes)[2])
  labels$asp <- scatter$aspect
  style <- open_frame(axes[[1]], axes[[2]], labels, ...)
  colours <- result_colours(
    fit,
    scatter,
    if (is.null(scatter$result)) list(...)[["col"]] else style$col
  )
  colours[is.na(colours)] <- plot_colours$guide
  crowding <- min(1, (500 / length(colours))^0.25)
  graphics::points(
    axes[[1]],
    axes[[2]],
    col = faded(colours, 0.75),
    pch = style$pch %||% 16,
    cex = style$cex %||% (0.9 * crowding)
  )
  given <- scatter$given
  size <- if (sum(given) <= 30) 1.9 else 1.1
  graphics::points(axes[[1]][given], axes[[2]][given], pch = 21, bg = colours[given], cex = size)
}

# Each drawn row's colour. It also draws their key.
result_colours <- function(fit, scatter, given) {
  result <- scatter$result
  if (is.null(result)) {
    design <- fit$design
    if (length(given) == design$source_count) {
      given <- given[design$rows[scatter$rows]]
    }
    if (is.factor(given)) {
      return(result_colours(fit, list(result = droplevels(given)), NULL))
    }
    return(rep_len(given %||% plot_colours$fit, length(scatter$rows)))
  }
  if (is.factor(result)) {
    colours <- rep_len(given %||% group_colours(nlevels(result)), nlevels(result))
    if (nlevels(result) <= 20) {
      draw_key(levels(result), colours, pch = 16)
    }
    return(colours[result])
  }
  colours <- given %||% value_colours()
  limits <- range(result, na.rm = TRUE)
  draw_scale(limits, fit$design$response_name, colours)
  colours[findInterval(result, seq(limits[1], limits[2], length.out = length(colours)))]
}

# The lowest eigenvalues, and how many of them the fit `used`.
graph_values <- function(fit, job) {
  values <- fit$eigenvalues
  if (length(values) < 11) {
    values <- graph_spectrum(fit_graph(fit, job), 11, job)$values
  }
  used <- if (is.null(fit$coordinates)) fit[["k"]] else ncol(fit$coordinates) + 1
  list(values = values, used = used)
}

plot_graph_values <- function(fit, job, ...) {
  spectrum <- graph_values(fit, job)
  heights <- sqrt(spectrum$values)
  place <- seq_along(heights)
  style <- open_frame(place, heights, list(xlab = "Rank", ylab = "Square root of eigenvalue"), ...)
  colour <- (style$col %||% plot_colours$fit)[1]
  graphics::segments(place, 0, place, heights, col = faded(colour, 0.4), lwd = style$lwd %||% 2)
  if (!is.null(spectrum$used)) {
    graphics::abline(v = spectrum$used + 0.5, col = plot_colours$mark, lty = 2)
  }
  filled <- ifelse(place <= (spectrum$used %||% Inf), colour, "white")
  graphics::points(place, heights, pch = 21, col = colour, bg = filled, cex = style$cex %||% 1.4)
}
