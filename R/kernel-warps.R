# The maps through which a blend sees its predictors, as src/kernel/warp.h reads them.

# Each is placed by these quantiles of its column, and its spread.
summarise_columns <- function(design, index) {
  rows <- scattered_copies(design, most_ranked_rows)
  numeric <- design$recipe$columns$kind[index] != "factor"
  summaries <- Map(
    function(j, numeric) {
      if (numeric) summarise_column(sort.int(design$x[rows, j], method = "quick"))
    },
    index,
    numeric
  )
  stats::setNames(summaries, design$recipe$columns$name[index])
}

summarise_column <- function(sorted) {
  count <- length(sorted)
  if (sorted[1] == sorted[count]) {
    return(NULL)
  }
  at <- function(shares) sorted[pmax.int(ceiling(shares * count - 1e-9), 1)]
  # The mean of the two conventions treats a predictor and its negative alike.
  both_ways <- function(shares) {
    at(shares) / 2 + sorted[pmin.int(floor(shares * count + 1e-9) + 1, count)] / 2
  }
  knots <- unique(both_ways(0:32 / 32))
  below <- findInterval(knots, sorted) + findInterval(knots, sorted, left.open = TRUE)
  list(
    knots = knots,
    ranks = below / (2 * count),
    points = both_ways(c(0, 0.02, 0.05, 0.25, 0.5, 0.75, 0.95, 0.98, 1)),
    sd = robust_spread(sorted)
  )
}

new_warp <- function(centre, width, median, low = -Inf, high = Inf) {
  multiple <- width * sqrt(1 + ((median - centre) / width)^2)
  list(centre = centre, width = width, multiple = multiple, low = low, high = high)
}

# Ties can leave the quartiles no distance apart, so the width is at least the sd. A fence lies
# beyond the 2% point by one and a half times that point's distance from the quartile.
tails_warp <- function(summary) {
  points <- summary$points
  width <- max(2 * (points[6] - points[4]) / 1.349, summary$sd)
  softened <- asinh((points - points[5]) / width)
  tails <- softened[c(2, 8)] - softened[c(4, 6)]
  clip_limits <- points[5] + width * sinh(softened[c(2, 8)] + 1.5 * tails)
  clip_limits[tails == 0] <- points[c(1, 9)][tails == 0]
  new_warp(points[5], width, points[5], clip_limits[1], clip_limits[2])
}

# The same fences alone, moved out to hold every row.
fences_warp <- function(summary) {
  ends <- range(tails_warp(summary)[c("low", "high")], summary$points)
  list(centre = 0, width = Inf, multiple = 1, low = ends[1], high = ends[2])
}

# log(x - centre) spaces three points evenly where the middle one's distance from the centre is the
# geometric mean of the others'. A predictor whose one tail is not twice the other stays as it is.
skew_warp <- function(summary) {
  points <- summary$points
  tails <- abs(points[c(3, 7)] - points[5])
  if (max(tails) <= 2 * min(tails) || min(tails) == 0) {
    return(list())
  }
  side <- if (tails[2] > tails[1]) -1 else 1
  distance <- min(tails) / (1 - min(tails) / max(tails))
  new_warp(points[5] + side * distance, (distance - min(tails)) / 2, points[5])
}

column_warps <- function(summaries, warp) {
  place <- switch(warp, tails = tails_warp, fences = fences_warp, skew = skew_warp)
  lapply(summaries, function(summary) {
    if (is.null(summary) || is.null(place)) list() else place(summary)
  })
}

warp_slopes <- function(warp, values) {
  c(core_warp(list(columns = 1, warps = list(warp)), cbind(values), TRUE))
}

without_fences <- function(warp) {
  if (length(warp) > 0) replace(warp, c("low", "high"), c(-Inf, Inf)) else list()
}

# The spreads of the columns `index` once they are warped.
warped_spreads <- function(design, index, warps) {
  if (any(lengths(warps) > 0)) {
    design <- design_subset(design, scattered(nrow(design$x), most_ranked_rows))
    design$x[, index] <- core_warp(list(columns = index, warps = warps), design$x, FALSE)
  }
  column_spreads(design)
}

# The blend with its maps of the columns `index`, whose `spreads` are then those of the warps.
# A search's `form` may have learned its `warps`, and the `slopes` of its trend.
place_blend <- function(
  leaf,
  design,
  index,
  summaries = summarise_columns(design, index),
  form = NULL
) {
  warps <- column_warps(summaries, leaf$warp %||% "none")
  warps[seq_along(form$warps)] <- form$warps
  if (is.null(form$warps)) {
    warps[index %in% geometry_columns(design)] <- list(list())
  }
  sphere <- if (may_be_on_sphere(leaf, design$recipe$columns)) {
    sphere_places(leaf, index, design$recipe$columns)
  }
  warps[sphere] <- list(list())
  spreads <- warped_spreads(design, index, warps)
  if (length(sphere) > 0) {
    spreads <- kernel_spreads(k_on(leaf, index), design, spreads)
  }
  # Ranks from 0 to 1 have a standard deviation of 1 / sqrt(12).
  rank_map <- function(summary, spread) {
    if (is.null(summary)) {
      list()
    } else {
      list(knots = summary$knots, values = sqrt(12) * spread * summary$ranks)
    }
  }
  leaf$maps <- list(warps = warps, ranks = Map(rank_map, summaries, spreads[index]))
  leaf$maps$edges <- fenced_edges(warps, summaries)
  if (has_trend(leaf)) {
    x <- design$x[scattered_copies(design, most_noise_rows), index, drop = FALSE]
    leaf$maps$trends <- trend_maps(summaries, form$slopes %||% (1 / spreads[index]), x)
  }
  structure(leaf, spreads = spreads)
}

# Places every blend that has no maps yet and nothing left to choose of its form.
place_blends <- function(kernel, design) {
  map_leaves(kernel, design$recipe$columns, function(leaf, index) {
    if (is_blend(leaf) && is.null(leaf$maps)) {
      require_settled(leaf)
      leaf <- `attr<-`(place_blend(leaf, design, index), "spreads", NULL)
    }
    leaf
  })
}

# The `columns` and `warps` of a warped kernel whose leaf stands at `place`. `of(spec)` moves a
# leaf's spec onto the warped design, which has a third column for a sphere.
warped_view <- function(place, warps = rep(list(list()), length(place$index))) {
  sphere <- place$sphere
  source <- c(seq_along(place$index), sphere[1])
  if (length(sphere) > 0) {
    source[sphere[2]] <- sphere[1]
    axes <- lapply(1:3, function(axis) list(axis = axis, latitude = place$index[sphere[2]]))
    warps[c(sphere, length(source))] <- axes
  }
  of <- function(spec) {
    if (length(sphere) > 0 && diff(range(log(spec$scales[sphere] + 1e-300))) > 1e-9) {
      abort(
        "argument",
        "On the sphere, longitude and latitude share one `bandwidth`, in kilometres."
      )
    }
    by_column <- names(spec) != "type"
    spec[by_column] <- lapply(spec[by_column], `[`, source)
    spec$of_length <- if (length(sphere) > 0) TRUE
    replace(spec, "columns", list(seq_along(source)))
  }
  list(columns = place$index[source], warps = warps, of = of)
}
