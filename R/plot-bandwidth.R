# How a ridge fit's bandwidth varies along each numeric predictor: it is the bandwidth at the median
# over the slope of the warp.
plot_bandwidths <- function(fit, ...) {
  design <- fit$design
  panels <- bandwidth_panels(fit)
  if (length(panels) == 0) {
    abort("unsupported", "`which = \"bandwidth\"` needs a numeric predictor with a bandwidth.")
  }
  draw <- function(panel) {
    name <- design$recipe$columns$name[panel$column]
    decoded <- function(values) decode_column(design$recipe, panel$column, values)
    rows <- sort(design$x[evenly_spaced(nrow(design$x), 1000), panel$column])
    ends <- list(...)$xlim %||% range(design$x[, panel$column])
    knots <- panel$warp$knots
    # A step's zoom may be far narrower than any even grid shows.
    x <- c(
      seq(as.double(ends[1]), as.double(ends[2]), length.out = 300),
      knots[-1] - diff(knots) / 2
    )
    x <- sort(x[x >= min(ends) & x <= max(ends)])
    widths <- panel$bandwidth / warp_slopes(without_fences(panel$warp), x)
    labels <- list(xlab = name, ylab = paste("Bandwidth in", name), log = "y")
    style <- open_frame(decoded(x), c(widths / 1.2, widths * 1.2), labels, ...)
    draw_curve(x, widths, style$col %||% plot_colours$fit, style)
    graphics::rug(rows, col = plot_colours$data, quiet = TRUE)
  }
  with_panels(length(panels), lapply(panels, draw))
}

# The `column`, `bandwidth` and `warp` of each, for the most relevant predictors.
bandwidth_panels <- function(fit) {
  columns <- fit$design$recipe$columns
  shown <- intersect(relevant_columns(fit, 12), which(columns$kind == "numeric"))
  panels <- list()
  map_leaves(fit$kernel, columns, function(leaf, index) {
    if (has_bandwidth(leaf)) {
      widths <- per_column(leaf$bandwidth, index, columns)
      warps <- placed_maps(leaf, list(index = index, columns = columns))$warps
      own <- Map(list, column = index, bandwidth = widths, warp = warps)
      panels <<- c(panels, own[index %in% shown & is.finite(widths)])
    }
    leaf
  })
  utils::head(panels, 12)
}
