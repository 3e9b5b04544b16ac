# The point geometry of an sf object, as two predictors.

# A matrix of coordinates. An empty point is missing.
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
  `colnames<-`(coordinates, c(".x", ".y"))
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
