# Densities that are smoothed on another scale (Wand, Marron and Ruppert 1991). A column's *map* is
# NULL for its own scale, "log", or a *warp*: z = multiple * asinh((x - centre) / width). A warp is
# linear near its centre, logarithmic far from it, and has the slope 1 at the median. A response's
# map may be about a trend (R/density-trend.R), and if it has no `width` is only z = x - centre. A
# mixture holds its rows on the scale of its `maps`, and these functions answer in the data's units.

# Whether each column is logged, or NULL for none. One string is for all the columns, or for the
# response of a conditional density.
check_transform <- function(transform, design) {
  columns <- design$recipe$columns
  kinds <- vapply(as.list(transform), check_choice, "", "transform", c("identity", "log"))
  if (length(kinds) == 0) {
    return(NULL)
  }
  logged <- rep(FALSE, length(columns$name))
  if (!is.null(names(transform)) && all(names(transform) %in% columns$name)) {
    logged[match(names(transform), columns$name)] <- kinds == "log"
  } else if (is_conditional(design) && length(kinds) == 1 && is.null(names(transform))) {
    logged[1] <- kinds == "log"
  } else {
    logged[] <- per_column(kinds, seq_along(logged), columns, "transform") == "log"
  }
  is_positive <- function(j) is_amount(design, j) && min(design$x[, j]) > 0
  unfit <- Filter(Negate(is_positive), which(logged))
  if (length(unfit) > 0) {
    abort(
      "data",
      "`transform = \"log\"` needs numbers above 0, and ",
      list_names(columns$name[unfit]),
      " has others. With zeros, use `bounds = c(0, Inf)` instead."
    )
  }
  if (any(logged)) logged
}

# Whether a column's 0 means "none of it", which a date's does not.
is_amount <- function(design, j) {
  column_variable(design$recipe, j)$type %in% c("numeric", "duration")
}

log_maps <- function(logged) lapply(logged, function(is_logged) if (is_logged) "log")

# Each column's map. The warps of groups are applied by `group_mixtures()`.
fit_maps <- function(fit) {
  warps <- if (is.null(fit$groups)) fit$kernel$density_scale$warps
  warps %||% log_maps(fit$logged)
}

# A mixture's map of one column.
column_map <- function(mixture, column) if (length(mixture$maps) > 0) mixture$maps[[column]]

bends <- function(map) is.list(map) && !is.null(map$width)

# The log of 0 or less is -Inf.
map_values <- function(values, map) {
  if (is.null(map)) {
    values
  } else if (bends(map)) {
    map$multiple * asinh((values - map$centre) / map$width)
  } else if (is.list(map)) {
    values - map$centre
  } else {
    log(pmax(values, 0))
  }
}

unmap_values <- function(values, map) {
  if (is.null(map)) {
    values
  } else if (bends(map)) {
    map$centre + map$width * sinh(values / map$multiple)
  } else if (is.list(map)) {
    map$centre + values
  } else {
    exp(values)
  }
}

# The log of dz / dx, at the mapped values z. It is log(cosh()) that would overflow.
log_map_slope <- function(mapped, map) {
  if (!bends(map)) {
    return(if (identical(map, "log")) -mapped else numeric(length(mapped)))
  }
  u <- abs(mapped / map$multiple)
  log(2 * map$multiple / map$width) - u - log1p(exp(-2 * u))
}

map_columns <- function(x, maps) {
  if (!is.null(trend_of(maps))) {
    x[, 1] <- x[, 1] - trend_at(trend_of(maps), x)
  }
  for (j in which(lengths(maps) > 0)) {
    x[, j] <- map_values(x[, j], maps[[j]])
  }
  x
}

# For maps with no trend.
unmap_columns <- function(x, maps) {
  for (j in which(lengths(maps) > 0)) {
    x[, j] <- unmap_values(x[, j], maps[[j]])
  }
  x
}

mapped_design <- function(design, maps) {
  replace(design, c("x", "maps", "unmapped"), list(map_columns(design$x, maps), maps, design$x))
}

# About a trend, a bound has no one place.
mapped_bounds <- function(bounds, maps) {
  bounds <- if (!is.null(bounds) && is.null(trend_of(maps))) map_columns(bounds, maps)
  if (any(is.finite(bounds))) bounds
}

# The mixture on the scale of `maps`. It keeps its bounds in the data's units as `limits`.
mapped_mixture <- function(mixture, maps) {
  if (!any(lengths(maps) > 0)) {
    return(mixture)
  }
  mixture[c("x", "bounds", "limits", "maps")] <- list(
    map_columns(mixture$x, maps),
    mapped_bounds(mixture$bounds, maps),
    mixture$bounds,
    maps
  )
  mixture
}

# Rows on a mixture's scale, in the data's units. Rounding must not take them past a bound.
rows_in_units <- function(mixture, x) {
  x <- unmap_columns(x, mixture$maps)
  for (j in seq_len(length(mixture$limits) / 2)) {
    x[, j] <- pmin(pmax(x[, j], mixture$limits[1, j]), mixture$limits[2, j])
  }
  x
}

# `density_at()` for rows in the data's units.
density_in_units <- function(mixture, at, job, log = FALSE, without = NULL) {
  rows <- at
  at <- map_columns(rows, mixture$maps)
  mapped <- which(lengths(mixture$maps) > 0 & is.finite(mixture$kernel$bandwidth))
  if (length(mapped) == 0) {
    return(density_at(mixture, at, job, log, without))
  }
  slopes <- Reduce(`+`, lapply(mapped, function(j) log_map_slope(at[, j], mixture$maps[[j]])))
  inside <- which(is.finite(slopes))
  values <- rep(-Inf, nrow(at))
  # A steep map magnifies any error, so the sums must be right to their own size.
  at <- at[inside, , drop = FALSE]
  logs <- if (1 %in% mapped && !is.null(trend_of(mixture$maps)) && !is.null(mixture$limits)) {
    rows[, 1] <- mixture$limits[1, 1]
    mirrors <- map_columns(rows, mixture$maps)[inside, 1]
    log_density_about_trend(mixture, at, mirrors, job, without[inside])
  } else {
    density_at(mixture, at, job, TRUE, without[inside])
  }
  values[inside] <- logs + slopes[inside]
  if (log) values else exp(values)
}
