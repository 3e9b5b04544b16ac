# Longitude and latitude, in degrees, as places on the Earth. A distance kernel sees them as three
# coordinates in kilometres (src/kernel/warp.h), so its distance is the chord.

# Where longitude and latitude stand among a leaf's design columns `index`, or NULL.
sphere_places <- function(leaf, index, columns) {
  if (!has_bandwidth(leaf) || leaf$type == "periodic" || identical(leaf$metric, "manhattan")) {
    return(NULL)
  }
  places <- match(columns$sphere, index)
  if (length(places) == 2 && !anyNA(places)) {
    return(places)
  }
  if (!identical(leaf$metric, "sphere")) {
    return(NULL)
  }
  # `na.pass` adds a column that marks each variable's gaps.
  places <- which(!columns$variable[index] %in% mark_names(columns$variable[index]))
  if (!identical(columns$kind[index[places]], c("numeric", "numeric"))) {
    abort(
      "kernel",
      "`metric = \"sphere\"` needs two numeric predictors, longitude and then latitude, but it ",
      "sees ",
      list_names(columns$name[index[places]]),
      ". Choose the two with `k_on()`."
    )
  }
  places
}

# The design columns of each leaf's longitude and latitude, or NULL, for the leaves with bandwidths.
sphere_columns <- function(kernel, columns) {
  found <- list()
  map_leaves(kernel, columns, function(leaf, index) {
    if (has_bandwidth(leaf)) {
      found <<- c(found, list(index[sphere_places(leaf, index, columns)]))
    }
    leaf
  })
  found
}

is_on_sphere <- function(kernel, columns) {
  may_be_on_sphere(kernel, columns) && any(lengths(sphere_columns(kernel, columns)) > 0)
}

on_sphere_spec <- function(spec, place) {
  if (length(place$sphere) == 0) {
    return(spec)
  }
  view <- warped_view(place)
  list(type = "warped", parts = list(view$of(spec)), columns = view$columns, warps = view$warps)
}

# The columns' `spreads`, in kilometres along the ground for those that `kernel` sees on the sphere.
kernel_spreads <- function(kernel, design, spreads = column_spreads(design)) {
  for (pair in unique(Filter(length, sphere_columns(kernel, design$recipe$columns)))) {
    x <- design$x[scattered_copies(design, most_ranked_rows), , drop = FALSE]
    axes <- core_warp(warped_view(list(index = pair, sphere = 1:2)), x, FALSE)
    spreads[pair] <- sqrt(sum(apply(axes, 2, robust_spread)^2) / 2)
  }
  spreads
}

kilometres_per_degree <- 6371 * pi / 180

require_latitudes <- function(kernel, columns, x) {
  for (pair in Filter(length, sphere_columns(kernel, columns))) {
    if (any(abs(x[, pair[2]]) > 90)) {
      abort(
        "data",
        "On the sphere, `",
        columns$name[pair[2]],
        "` is the latitude, from -90 to 90 degrees. Give the longitude first, or leave out ",
        "`metric` for projected coordinates."
      )
    }
  }
}

# For methods that measure distances in the predictors as they are.
refuse_sphere <- function(kernel, design, what) {
  if (is_on_sphere(kernel, design$recipe$columns)) {
    abort(
      "kernel",
      what,
      " cannot measure distances on the sphere. Project the points, as `sf::st_transform()` does, ",
      "and leave out `metric`."
    )
  }
}
