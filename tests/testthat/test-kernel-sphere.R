places <- function(count, seed = 1) {
  withr::with_seed(seed, {
    rows <- data.frame(lon = runif(count, -180, 180), lat = asin(runif(count, -1, 1)) * 180 / pi)
    rows$height <- runif(count)
    rows$y <- sinpi(rows$lon / 60) * cospi(rows$lat / 180)^2 + rnorm(count, sd = 0.1)
    rows
  })
}

# By the haversine formula.
chords <- function(x, z = x) {
  haversine <- function(column) sinpi(outer(x[[column]], z[[column]], `-`) / 360)^2
  2 *
    6371 *
    sqrt(haversine("lat") + outer(cospi(x$lat / 180), cospi(z$lat / 180)) * haversine("lon"))
}

test_that("on the sphere, every distance kernel is its profile of the chord in kilometres", {
  x <- rbind(places(30)[1:2], c(179.9, 0), c(-179.9, 0), c(10, 90), c(370, 89))
  constructors <- list(
    k_gaussian,
    k_exponential,
    k_matern,
    k_cauchy,
    k_triangular,
    k_box,
    k_epanechnikov,
    k_biweight,
    k_tricube,
    k_sinc
  )
  for (constructor in constructors) {
    expected <- matrix(gram(constructor(6000), c(chords(x)), 0), nrow(x))
    expect_within(unname(gram(constructor(6000, metric = "sphere"), x)), expected, 1e-9)
  }
  expect_false(is_positive_definite(k_triangular(metric = "sphere")))
  expect_identical(k_gaussian(1, "sphere")$format, newest_kernel_format)
  expect_identical(
    format(k_matern(5, metric = "sphere")),
    "k_matern(bandwidth = 5, nu = 2.5, metric = \"sphere\")"
  )
})

test_that("a fit on the sphere has one bandwidth, and no seam or special longitude", {
  rows <- places(150)
  turned <- transform(rows, lon = (lon + 280) %% 360)
  new <- data.frame(lon = c(-180, 180, 30, -70), lat = c(10, 10, 90, 90))
  fitters <- list(
    function(rows) kernel_ridge(y ~ lon + lat, rows, kernel = k_blend(metric = "sphere")),
    function(rows) {
      kernel_ridge(
        y ~ lon + lat,
        rows,
        kernel = k_matern(metric = "sphere"),
        solver = "vecchia",
        rank = 20
      )
    },
    function(rows) {
      kernel_smooth(y ~ lon + lat, rows, kernel = k_gaussian(metric = "sphere"), degree = 0)
    }
  )
  for (fitter in fitters) {
    fit <- fitter(rows)
    expect_identical(bandwidth(fit)[["lon"]], bandwidth(fit)[["lat"]])
    expect_output(print(fit), "[0-9] km")
    found <- unname(predict(fit, new))
    expect_equal(found[c(1, 3)], found[c(2, 4)])
    expect_lt(sd(residuals(fit, "loo")), 0.3)
    expect_equal(bandwidth(fitter(turned))[[1]], bandwidth(fit)[[1]], tolerance = 0.02)
  }
})

test_that("slopes on the sphere are per degree", {
  rows <- places(80)
  new <- places(5, 2)[1:2]
  fits <- list(
    kernel_ridge(y ~ lon + lat, rows, kernel = k_matern(4000, metric = "sphere"), lambda = 1e-3),
    kernel_ridge(
      y ~ lon + lat,
      rows,
      kernel = k_biweight(9000, "sphere"),
      lambda = 1e-3,
      penalty = "coef"
    )
  )
  for (fit in fits) {
    differences <- vapply(
      1:2,
      function(j) {
        step <- 1e-4 * (col(new) == j)
        (predict(fit, new + step) - predict(fit, new - step)) / 2e-4
      },
      numeric(5)
    )
    expect_within(unname(predict(fit, new, deriv = 1)), unname(differences), 1e-7)
  }
})

test_that("a formula may name a geometry of points", {
  skip_if_not_installed("sf")
  rows <- places(80)
  points <- sf::st_as_sf(rows, coords = c("lon", "lat"), crs = 4326)
  fit <- kernel_ridge(y ~ geometry, points, kernel = k_matern())
  plain <- kernel_ridge(y ~ lon + lat, rows, kernel = k_matern(metric = "sphere"))
  expect_equal(predict(fit, points), predict(plain, rows))
  projected <- sf::st_transform(points, 3857)
  expect_equal(predict(fit, projected), predict(plain, rows))
  expect_equal(unname(predict(fit, sf::st_geometry(points))), unname(fitted(plain)))

  flat <- kernel_ridge(y ~ geometry, projected, bandwidth = 4e6, lambda = 0.01)
  expected <- oracle_ridge(sf::st_coordinates(projected), rows$y, 4e6, 0.01)
  expect_within(unname(predict(flat, points)), unname(expected), 1e-7)

  mixed <- kernel_ridge(y ~ height + geometry, points, bandwidth = c(2, 3000, 3000), lambda = 0.01)
  expected <- exp(-(chords(rows)^2 / 3000^2 + outer(rows$height, rows$height, `-`)^2 / 4) / 2)
  expect_within(
    unname(fitted(mixed)),
    c(cbind(1, expected) %*% oracle_ridge_map(expected, 0.01) %*% rows$y),
    1e-8
  )
  tuned <- bandwidth(kernel_ridge(y ~ height + geometry, points))
  expect_identical(tuned[["geometry.x"]], tuned[["geometry.y"]])

  points$geometry[2] <- sf::st_point()
  expect_identical(unname(is.na(predict(fit, points[1:3, ]))), c(FALSE, TRUE, FALSE))
  expect_equal(nobs(kernel_ridge(y ~ geometry, points)), 79)
  expect_error(
    kernel_ridge(y ~ geometry, sf::st_buffer(projected, 1)),
    "st_centroid",
    class = "kernfit_error"
  )
  expect_error(kernel_knn(y ~ geometry, points), "st_transform", class = "kernfit_error")
})

test_that("what is not a place on the sphere, or cannot be measured there, is refused", {
  rows <- places(30)
  globe <- k_gaussian(metric = "sphere")
  refused <- function(code, pattern) expect_error(code, pattern, class = "kernfit_error")
  refused(kernel_ridge(y ~ lat + lon, rows, kernel = globe), "`lon` is the latitude")
  refused(gram(k_gaussian(1, "sphere"), cbind(0, 91)), "longitude first")
  refused(kernel_ridge(y ~ ., rows, kernel = globe), "k_on")
  refused(
    kernel_ridge(y ~ lon + lat, rows, kernel = globe, bandwidth = 1:2),
    "share one `bandwidth`"
  )
  refused(kernel_ridge(y ~ lon + lat, rows, kernel = globe, solver = "features"), "Project")
  refused(kernel_density(~ lon + lat, rows, kernel = globe), "Project")
  refused(spectral_cluster(~ lon + lat, rows, k = 2, kernel = globe), "Project")
  refused(k_gaussian(metric = "manhattan"), "`metric`")
})

test_that("a geometry in degrees stands beside other predictors, in terms too", {
  skip_if_not_installed("sf")
  rows <- datasets::quakes[1:400, ]
  points <- sf::st_as_sf(rows, coords = c("long", "lat"), crs = 4326)
  fit <- kernel_ridge(depth ~ k(geometry) + k(mag), points)
  expect_gt(cor(fitted(fit), rows$depth), 0.9)
  for (fitter in c(kernel_ridge, kernel_svm, kernel_perceptron)) {
    widths <- bandwidth(fitter(depth > 300 ~ geometry + stations, points[1:150, ]))
    expect_identical(widths[[1]], widths[[2]])
  }
})

test_that("rows that lack a coordinate are kept on the sphere", {
  rows <- within(datasets::quakes[1:150, ], long[1:5] <- NA)
  for (fitter in c(kernel_ridge, kernel_svm)) {
    fit <- fitter(
      depth ~ long + lat,
      rows,
      na.action = na.pass,
      kernel = k_matern(metric = "sphere")
    )
    expect_false(anyNA(predict(fit, rows)))
    expect_gt(cor(fitted(fit), rows$depth), 0.8)
  }
})

test_that("a geometry's own unit and order of axes are respected, and a height is refused", {
  skip_if_not_installed("sf")
  rows <- transform(datasets::quakes[1:60, ], long = long - 100)
  as_points <- function(...) sf::st_as_sf(rows, coords = c(...), crs = 4326)
  fit_of <- function(points) kernel_ridge(mag ~ geometry, points, bandwidth = 300, lambda = 0.01)
  fit <- fit_of(as_points("long", "lat"))
  in_grads <- sf::st_transform(as_points("long", "lat"), 4807)
  expect_within(fitted(fit_of(in_grads)), fitted(fit), 1e-4)
  expect_within(predict(fit, in_grads), fitted(fit), 1e-4)
  expect_data_error(fit_of(as_points("long", "lat", "depth")), "has a Z coordinate")

  before <- sf::st_axis_order(TRUE)
  withr::defer(sf::st_axis_order(before))
  expect_within(fitted(fit_of(as_points("lat", "long"))), fitted(fit), 1e-8)
  expect_within(predict(fit, as_points("lat", "long")), fitted(fit), 1e-8)
})
