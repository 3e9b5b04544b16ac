# A *learned* warp makes the bandwidth vary along a predictor. Its slope is a product of *zooms*,
# each of which magnifies or shrinks some of the predictor's ranks, and the warp is the broken line
# with that slope on a fine grid. R/search-warp.R finds the zooms.
#
# A table of zooms has each one's `column` among its blend's, its `shape`, its `centre` and `width`
# in the ranks, and its `value`, which is the multiple of the slope where the shape is 1.

new_zooms <- function(column = integer(), shape = character(), centre = 0, width = 1) {
  list2DF(lapply(
    list(column = column, shape = shape, centre = centre, width = width, value = 1),
    rep_len,
    if (length(column) > 0) max(length(shape), length(centre)) else 0
  ))
}

# The `knots` of a warp, evenly spaced in the ranks of the `values`, with the `ranks` of the pieces
# between them, the piece in the `middle`, and the `slopes` there of the `base` warp.
warp_grid <- function(values, n_pieces, base) {
  sorted <- sort.int(values, method = "quick")
  last <- which(c(diff(sorted) > 0, TRUE))
  ranks <- last + c(0, last[-length(last)])
  ranks <- (ranks - ranks[1]) / (ranks[length(ranks)] - ranks[1])
  places <- 0:n_pieces / n_pieces
  knots <- stats::approx(ranks, sorted[last], places, ties = "ordered")$y
  kept <- c(TRUE, diff(cummax(knots)) > 0)
  knots <- knots[kept]
  list(
    knots = knots,
    base = base,
    slopes = warp_slopes(base, knots[-1] - diff(knots) / 2),
    ranks = places[kept][-1] - diff(places[kept]) / 2,
    middle = findInterval(stats::median(sorted), knots, all.inside = TRUE)
  )
}

# A column for each of the `zooms`, at the `ranks`. A "skew" zoom can take the logarithm of a
# log-normal predictor, and a "tails" zoom draws both tails in.
zoom_shapes <- function(zooms, ranks) {
  scores <- stats::qnorm(0.001 + 0.998 * ranks) / 2
  shape_at <- function(shape, centre, width) {
    away <- pmin.int(pmax.int((ranks - centre) / width, -1), 1)
    switch(
      shape,
      bump = 1 - away^2 * (3 - 2 * abs(away)),
      ramp = away * (3 - away^2) / 4,
      skew = scores,
      tails = scores^2
    )
  }
  shapes <- Map(shape_at, zooms$shape, zooms$centre, zooms$width, USE.NAMES = FALSE)
  matrix(as.double(unlist(shapes)), length(ranks))
}

# Sums the `rises` of a grid's pieces outwards from its `middle`, lest one huge value cost the
# others their digits.
heights_from <- function(rises, middle) {
  below <- seq_len(middle - 1)
  c(-rev(cumsum(rev(rises[below]))), 0, cumsum(rises[middle:length(rises)]))
}

zoomed_slopes <- function(shapes, values) exp(c(shapes %*% log(values)))

# The broken line through some of a `grid`'s knots, within any fences of its base.
line_warp <- function(grid, rises, kept = TRUE) {
  values <- heights_from(rises, grid$middle)
  fences <- list(low = grid$base$low %||% -Inf, high = grid$base$high %||% Inf)
  c(list(knots = grid$knots[kept], values = values[kept]), fences)
}

# The warp of a `grid` with these `slopes`, without the knots at which they do not change.
sloped_warp <- function(grid, slopes) {
  line_warp(grid, slopes * diff(grid$knots), c(TRUE, diff(slopes) != 0, TRUE))
}

# The `warps` of a leaf whose zooms are being searched, with their derivatives. Such a leaf has the
# values as `zoom`, and as `zooming` each column's `grid`, the numbers of its `own` zooms, their
# `shapes`, and the multiple of its slope that is their `level`.
zooming_warps <- function(leaf, place, scales) {
  Map(
    function(column, scale) {
      if (length(column$own) == 0) {
        return(as.list(column$grid$base))
      }
      grid <- column$grid
      zooms <- zoomed_slopes(column$shapes, leaf$zoom[column$own])
      rises <- column$level * zooms * grid$slopes * diff(grid$knots)
      warp <- line_warp(grid, rises)
      if (!is.null(place$zoom_positions)) {
        warp$changes <- t(apply(rises * column$shapes, 2, heights_from, grid$middle))
        warp[c("positions", "nudge")] <- list(place$zoom_positions[column$own], 1e-5 / scale)
      }
      warp
    },
    leaf$zooming,
    scales
  )
}
