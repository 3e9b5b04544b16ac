# What a blend does beyond its rows. Its *trend* is a linear kernel, so that a slope which the data
# show goes on. Its *edges* let an interval widen where a map has stopped moving.

# A value this many ranges beyond the rows is more likely an error than a measurement. So a trend
# goes on for so far, and over as far again it returns to its value at the last row.
trend_reach <- 2.5

# For each of the `columns` of a `design`, the size of its slope in a linear model where that is
# clear, and otherwise 0.
clear_slopes <- function(design, columns) {
  is_usable <- design$recipe$columns$kind[columns] == "numeric"
  sizes <- numeric(length(columns))
  rows <- scattered(nrow(design$x), most_noise_rows)
  if (!sum(is_usable) %in% seq_len(length(rows) / 4)) {
    return(sizes)
  }
  roots <- sqrt(design_weights(design)[rows])
  x <- design$x[rows, columns[is_usable], drop = FALSE]
  x <- scale(x, scale = pmax(apply(abs(scale(x, scale = FALSE)), 2, max), 1e-300))
  y <- centred_response(list(centre = 0), design)[rows, , drop = FALSE]
  fit <- stats::.lm.fit(roots * cbind(1, x), roots * y)
  kept <- seq_len(fit$rank)
  variances <- diag(chol2inv(fit$qr, fit$rank)) * mean(fit$residuals^2)
  squares <- rowMeans(cbind(fit$coefficients)[kept, , drop = FALSE]^2)
  clear <- sqrt(squares * (squares > 9 * variances))[-1]
  at <- fit$pivot[kept][-1] - 1
  replace(sizes, which(is_usable)[at], clear / attr(x, "scaled:scale")[at])
}

# For each column with a summary and a slope in `sizes`, the map that its trend is linear in. The
# maps' squares add up to about 1.
trend_maps <- function(summaries, sizes, x) {
  sizes <- sizes * (lengths(summaries) > 0)
  middles <- vapply(summaries, function(summary) summary$points[5] %||% 0, 0)
  away <- scale_columns(x - rep(middles, each = nrow(x)), sizes)[, sizes > 0, drop = FALSE]
  sizes <- sizes / norm(away, "F") * sqrt(nrow(x))
  Map(
    function(summary, size) {
      if (!isTRUE(size > 0)) {
        return(list())
      }
      points <- summary$points
      bulk <- if (points[8] > points[2]) points[c(2, 8)] else points[c(1, 9)]
      reach <- c(-1, 1) * trend_reach * diff(bulk)
      turns <- range(bulk + reach, points)
      knots <- c(turns[1] + reach[1], turns, turns[2] + reach[2])
      list(knots = knots, values = size * (c(bulk[1], turns, bulk[2]) - points[5]))
    },
    summaries,
    sizes
  )
}

# The `view` of a `leaf` with its trend's columns, and the spec of its `part` with the trend.
with_trend <- function(view, part, leaf, maps, place) {
  if (is.null(maps$trends)) {
    abort("kernel", "Only `kernel_ridge()` places a `trend`. Pass the `kernel` of such a fit.")
  }
  own <- lengths(maps$trends) > 0 & leaf_scales(leaf, place) > 0
  index <- length(view$warps) + seq_len(sum(own))
  linear <- columns_spec("linear", list(index = index, positions = index), logical(sum(own)))
  list(
    columns = c(view$columns, place$index[own]),
    warps = c(view$warps, maps$trends[own]),
    part = blended_spec(part, linear, leaf$trend, place$trend_position)
  )
}

# For each of the `warps` that has fences, the `ends` of the rows and its `slopes` there.
fenced_edges <- function(warps, summaries) {
  Map(
    function(warp, summary) {
      if (isTRUE(is.finite(warp$low + warp$high))) {
        ends <- range(summary$points, warp[c("low", "high")])
        list(ends = ends, slopes = warp_slopes(without_fences(warp), ends))
      }
    },
    warps,
    summaries
  )
}

# The errors that a kernel's `spec` leaves out at the rows `x`, in units of the signal's standard
# deviation, with a column for each of the design's. They are 0 within the range of the data.
# Beyond a fence the function still changes as the kernel says, and a trend may not turn back.
edge_errors <- function(spec, x, job) {
  if (spec$type == "warped") {
    return(blend_edge_errors(spec$edges, x))
  }
  parts <- lapply(spec$parts, edge_errors, x, job)
  if (spec$type == "product") {
    sizes <- lapply(spec$parts, function(part) function() core_gram_diagonal(part, x, job))
    others <- function(j) sqrt(Reduce(`*`, lapply(sizes[-j], value_of)))
    parts <- Map(
      function(part, j) if (any(part != 0)) part * others(j) else 0,
      parts,
      seq_along(parts)
    )
  } else if (!is_linear_in_parts(spec)) {
    return(0)
  }
  Reduce(`+`, parts) * sqrt(spec$coefs[2] %||% 1)
}

blend_edge_errors <- function(edges, x) {
  errors <- 0 * x
  for (j in which(lengths(edges$fences) > 0)) {
    fence <- edges$fences[[j]]
    values <- x[, edges$columns[j]]
    beyond <- pmin(values - fence$ends[1], 0) *
      fence$slopes[1] +
      pmax(values - fence$ends[2], 0) * fence$slopes[2]
    # The standard deviation of a smooth function's change over so many bandwidths.
    errors[, edges$columns[j]] <- sign(beyond) *
      sqrt(-2 * expm1(-(beyond * edges$scales[j])^2 / 2) * (1 - edges$share))
  }
  for (j in which(lengths(edges$trends) > 0 & edges$scales > 0)) {
    map <- edges$trends[[j]]
    values <- x[, edges$columns[j]]
    beyond <- pmin(values - map$knots[2], 0) + pmax(values - map$knots[3], 0)
    slope <- diff(map$values[2:3]) / diff(map$knots[2:3])
    errors[, edges$columns[j]] <- errors[, edges$columns[j]] +
      2 * sqrt(edges$share) * pmin(pmax(beyond * slope, -1e100), 1e100)
  }
  if (isTRUE(any(errors != 0))) errors else 0
}

# For each of a kernel's bandwidths, how many of them its column's spread is. A learned warp changes
# that spread, and a trend adds what it accounts for.
bandwidth_relevances <- function(kernel, design, spreads) {
  columns <- design$recipe$columns
  x <- design$x[evenly_spaced(nrow(design$x), 5000), , drop = FALSE]
  relevances <- numeric()
  map_leaves(kernel, columns, function(leaf, index) {
    if (has_bandwidth(leaf)) {
      own <- spreads[length(relevances) + seq_along(index)]
      maps <- placed_maps(leaf, list(index = index, columns = columns))
      spreads_of <- function(maps) {
        apply(core_warp(list(columns = index, warps = maps), x, FALSE), 2, robust_spread)
      }
      widths <- per_column(leaf$bandwidth, index, columns)
      own <- (if (has_learned_warp(leaf)) spreads_of(maps$warps) else own) / widths
      if (has_trend(leaf)) {
        trends <- ifelse(lengths(maps$trends) > 0 & widths < Inf, spreads_of(maps$trends), 0)
        own <- sqrt(own^2 + leaf$trend * trends^2)
      }
      relevances <<- c(relevances, unname(own))
    }
    leaf
  })
  relevances
}
