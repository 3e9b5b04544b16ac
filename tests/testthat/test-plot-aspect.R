# Twice as wide as high, about the latitude 60, where a degree of longitude is half as long.
places <- withr::with_seed(1, {
  data.frame(a = c(0, 8, runif(58, 0, 8)), b = c(58, 62, runif(58, 58, 62)), z = rnorm(60))
})

named <- function(...) stats::setNames(places, c(..., "z"))

# The drawn length of a unit upwards over that of a unit across.
drawn_aspect <- function(fit, ...) {
  withr::local_pdf(NULL, width = 9, height = 5)
  plot(fit, ...)
  inches <- graphics::par("pin") / diff(graphics::par("usr"))[c(1, 3)]
  inches[2] / inches[1]
}

ridge <- function(formula, rows, kernel = k_gaussian(2)) {
  kernel_ridge(formula, rows, kernel = kernel, lambda = 0.01)
}

test_that("coordinates are drawn to one scale, and other predictors fill the frame", {
  expect_equal(drawn_aspect(ridge(z ~ ., named("x", "y"))), 1)
  expect_equal(drawn_aspect(ridge(z ~ ., named("Easting", "Northing")), "se"), 1)
  expect_equal(drawn_aspect(ridge(z ~ k(x, y), named("x", "y"))), 1)
  expect_equal(drawn_aspect(ridge(z ~ ., named("long", "lat"))), 2)
  expect_equal(drawn_aspect(ridge(z ~ lat + long, named("long", "lat"))), 1 / 2)
  expect_equal(drawn_aspect(ridge(z ~ ., places, k_gaussian(200, metric = "sphere"))), 2)
  expect_equal(drawn_aspect(kernel_density(~ lon + lat, named("lon", "lat"))), 2)
  expect_equal(drawn_aspect(spectral_cluster(named("lon", "lat")[1:2], k = 2)), 2)

  filled <- drawn_aspect(ridge(z ~ ., places))
  expect_equal(drawn_aspect(ridge(z ~ ., named("x", "y")), asp = NA), filled)
  expect_equal(drawn_aspect(ridge(z ~ ., transform(named("x", "y"), x = 10 * x))), 10 * filled)
  expect_equal(drawn_aspect(ridge(z ~ ., transform(named("lon", "lat"), lat = lat + 100))), filled)
})

test_that("a geometry is drawn to one scale, in any reference system", {
  skip_if_not_installed("sf")
  as_points <- function(crs) sf::st_as_sf(places, coords = c("a", "b"), crs = crs)
  expect_equal(drawn_aspect(ridge(z ~ geometry, as_points(NA))), 1)
  expect_equal(drawn_aspect(ridge(z ~ geometry, as_points(28992))), 1)
  expect_equal(drawn_aspect(ridge(z ~ k(geometry), as_points(4326), k_gaussian(200))), 2)
})

test_that("ggplot2 draws maps to the same scale", {
  skip_if_not_installed("ggplot2", "3.4.0")
  ratio <- function(fit) ggplot2::autoplot(fit)$coordinates$ratio
  degrees <- named("lon", "lat")
  expect_equal(ratio(ridge(z ~ ., degrees)), 2)
  expect_equal(ratio(kernel_density(~ lon + lat, degrees)), 2)
  expect_equal(ratio(spectral_cluster(named("x", "y")[1:2], k = 2)), 1)
  expect_null(ratio(ridge(z ~ ., places)))
})
