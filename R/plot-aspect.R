# A map draws a distance equally long in either direction.

# Where two design columns are a place's coordinates, the length of a unit of the second over that
# of the first, as `asp` in `plot()`. Otherwise NULL.
map_aspect <- function(fit, pair) {
  if (inherits(fit, "kernfit_term")) {
    return(map_aspect(fit$whole, fit$columns[pair]))
  }
  design <- fit$design
  if (length(pair) != 2) {
    return(NULL)
  }
  ends <- cbind(range(design$x[, pair[1]]), range(design$x[, pair[2]]))
  latitude <- latitude_place(fit, pair, ends)
  if (!is.null(latitude)) {
    # A degree of longitude is cos(latitude) times as long as one of latitude.
    shrinkage <- cospi(min(abs(mean(ends[, latitude])), 85) / 180)
    if (latitude == 2) 1 / shrinkage else shrinkage
  } else if (is_geometry(design, pair) || is_named_plane(design$recipe$columns$name[pair], ends)) {
    1
  }
}

is_geometry <- function(design, pair) {
  variable <- unique(design$recipe$columns$variable[pair])
  length(variable) == 1 && inherits(design$units[[variable]], "crs")
}

# Which of the `pair` is a latitude, if the other is a longitude. `ends` has their ranges.
latitude_place <- function(fit, pair, ends) {
  columns <- fit$design$recipe$columns
  spheres <- c(
    list(columns$sphere),
    if (!is.null(fit[["kernel"]]) && may_be_on_sphere(fit$kernel, columns)) {
      sphere_columns(fit$kernel, columns)
    }
  )
  sphere <- Find(function(sphere) setequal(sphere, pair), spheres)
  if (!is.null(sphere)) {
    return(match(sphere[2], pair))
  }
  places <- named_places(columns$name[pair], "lon|long|lng|longitude", "lat|latitude")
  if (!is.null(places) && all(abs(ends[, places]) <= c(360, 360, 90, 90))) places[2]
}

# Other quantities are called x and y too, so those must also have extents of a like size.
is_named_plane <- function(names, ends) {
  extents <- ends[2, ] - ends[1, ]
  !is.null(named_places(names, "east|easting", "north|northing")) ||
    !is.null(named_places(names, "x", "y")) && max(extents) < 5 * min(extents)
}

# The places of the two `names` that match `first` and `second` in any case, or NULL.
named_places <- function(names, first, second) {
  place <- function(pattern) grep(paste0("^(", pattern, ")$"), names, ignore.case = TRUE)[1]
  places <- c(place(first), place(second))
  if (!anyNA(places)) places
}

# The same for ggplot2.
gg_aspect <- function(aspect) if (!is.null(aspect)) ggplot2::coord_fixed(aspect)
