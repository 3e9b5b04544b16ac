# The point geometry of an sf object, as two predictors.

# A matrix of the coordinates, east and then north. An empty point is missing.
point_coordinates <- function(points, label) {
  require_package("sf", label)
  if (!all(sf::st_geometry_type(points) == "POINT")) {
    abort(
      "data",
      "The geometry `",
      label,
      "` holds shapes other than points. Take a point of each, as `sf::st_centroid()` does."
    )
  }
  first_two <- function(point) as.double(unclass(point)[1:2])
  coordinates <- matrix(vapply(points, first_two, numeric(2)), ncol = 2, byrow = TRUE)
  north_first <- sf::st_axis_order() && isTRUE(sf::st_crs(points)$yx)
  `colnames<-`(coordinates[, if (north_first) 2:1 else 1:2, drop = FALSE], c(".x", ".y"))
}

# Only two coordinates are fitted, so a third that varies would be lost in silence.
refuse_heights <- function(points, label) {
  heights <- lapply(points, function(point) {
    if (inherits(point, "POINT") && inherits(point, c("XYZ", "XYZM"))) unclass(point)[3]
  })
  if (length(unique(stats::na.omit(unlist(heights)))) > 1) {
    abort(
      "data",
      "The geometry `",
      label,
      "` has a Z coordinate. Drop it with `sf::st_zm()`. To use it, first copy it from ",
      "`sf::st_coordinates()` to a column of its own, and add that to the formula."
    )
  }
}

# The points' own reference system, unless its angles are in a unit other than degrees.
fitted_reference_system <- function(points) {
  require_package("sf", "geometry")
  crs <- sf::st_crs(points)
  other_angles <- isTRUE(sf::st_is_longlat(crs)) &&
    !isTRUE(grepl("^degree", tolower(crs$units_gdal)))
  if (other_angles) sf::st_crs("OGC:CRS84") else crs
}

# Points that name no reference system are taken to be in `crs` already.
in_reference_system <- function(points, crs) {
  known <- inherits(crs, "crs") && !is.na(crs) && !is.na(sf::st_crs(points))
  if (known && sf::st_crs(points) != crs) sf::st_transform(points, crs) else points
}

# The design columns of a geometry in longitude and latitude, or NULL.
geographic_columns <- function(design) {
  in_degrees <- function(units) inherits(units, "crs") && isTRUE(sf::st_is_longlat(units))
  variables <- design$recipe$columns$variable
  named <- intersect(names(Filter(in_degrees, design$units)), variables)
  if (length(named) > 1) {
    abort("data", "Only one geometry may be in degrees. Project ", list_names(named[-1]), ".")
  }
  if (length(named) == 1) which(variables == named)
}

# The design columns of every geometry.
geometry_columns <- function(design) {
  is_geometry <- vapply(design$units, inherits, NA, "crs")
  which(design$recipe$columns$variable %in% names(design$units)[is_geometry])
}
