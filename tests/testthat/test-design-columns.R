data <- ordinary_rows()
at <- ordinary_rows(7, seed = 2)

test_every_fitter("units are converted, or refused by name", function(entry) {
  skip_if_not_installed("units")
  measured <- function(rows, by, unit) transform(rows, a = units::as_units(a * by, unit))
  plain <- fit_fixed(entry, data)
  for (terms in c("a + b", "as.numeric(a) + b")) {
    fit <- fit_fixed(entry, measured(data, 1, "m"), terms = terms)
    expect_same_fit(plain, fit, at, measured(at, 1e-3, "km"))
    expect_same_fit(plain, fit, at)
    expect_data_error(predict(fit, measured(at, 1, "kg")), "`a` is in kg")
  }
})

test_every_fitter("other classes of numbers are their numbers", function(entry) {
  skip_if_not_installed("zoo")
  skip_if_not_installed("bit64")
  whole <- function(rows, as = identity) transform(rows, a = as(round(a)))
  plain <- fit_fixed(entry, whole(data))
  for (as in list(zoo::as.yearmon, zoo::as.yearqtr, bit64::as.integer64)) {
    expect_same_fit(plain, fit_fixed(entry, whole(data, as)), whole(at), whole(at, as))
  }
})

test_that("units are converted without a formula, and durations inside a term", {
  skip_if_not_installed("units")
  fit <- kernel_smooth(units::as_units(data$a, "m"), data$y, bandwidth = 1)
  expect_equal(predict(fit, units::as_units(0.002, "km")), predict(fit, 2))
  hours <- transform(data, a = as.difftime(a, units = "hours"))
  fit <- kernel_smooth(y ~ log(as.numeric(a)), hours, bandwidth = 1)
  at <- function(count, units) data.frame(a = as.difftime(count, units = units))
  expect_equal(predict(fit, at(120, "mins")), predict(fit, at(2, "hours")))
})

test_that("shards may differ in units and in the width of their integers", {
  skip_if_not_installed("units")
  skip_if_not_installed("bit64")
  rows <- transform(wavy_rows(900), k = as.integer(100 * a))
  local_small_sample(300)
  halves <- function(first, second) listed_shards(first(rows[1:450, ]), second(rows[451:900, ]))
  set <- function(name, as) function(part) replace(part, name, list(as(part[[name]])))
  duration <- function(by, units) set("y", function(y) as.difftime(y * by, units = units))
  length <- function(by, unit) set("k", function(k) units::as_units(k * by, unit))
  durations <- halves(duration(1, "hours"), duration(60, "mins"))
  mixed <- list(
    halves(identity, set("k", bit64::as.integer64)),
    halves(set("k", bit64::as.integer64), identity),
    halves(length(1, "m"), length(100, "cm"))
  )
  fitters <- list(
    function(shards) kernel_smooth(y ~ k, shards, bandwidth = 9),
    function(shards) kernel_ridge(y ~ k, shards, bandwidth = 20, lambda = 1e-3, rank = 30),
    function(shards) kernel_density(~ k + y, shards, bandwidth = c(9, 0.5))
  )
  for (fitter in fitters) {
    predicted <- function(shards, as = identity) {
      withr::with_seed(1, predict(fitter(shards), as(rows[1:9 * 99, ])))
    }
    expected <- predicted(halves(identity, identity))
    expect_within(predicted(durations, duration(3600, "secs")), expected, 1e-4)
    for (shards in mixed) {
      expect_within(predicted(shards), expected, 1e-4)
    }
  }
  expect_data_error(fitters[[1]](halves(length(1, "m"), length(1, "s"))), "`k` is in s")
  expect_data_error(fitters[[1]](halves(length(1, "m"), identity)), "`k` is numeric with units")
})

test_that("a Matrix is fitted as the dense one, or refused by its size", {
  skip_if_not_installed("Matrix")
  x <- as.matrix(data[c("a", "b")])
  y <- data$y
  expected <- unname(fitted(kernel_ridge(x, y, bandwidth = 1, lambda = 0.01)))
  for (sparse in c(TRUE, FALSE)) {
    stored <- Matrix::Matrix(x, sparse = sparse)
    fit <- kernel_ridge(stored, Matrix::Matrix(y), bandwidth = 1, lambda = 0.01)
    expect_within(predict(fit, stored), expected, 1e-12)
    fit <- kernel_ridge(y ~ stored, bandwidth = 1, lambda = 0.01)
    expect_within(predict(fit, list(stored = stored)), expected, 1e-12)
    expect_identical(gram(k_gaussian(1), stored, stored), gram(k_gaussian(1), x, x))
    for (fitter in c(kernel_pca, kernel_density, spectral_embed)) {
      expect_equal(fitted(fitter(stored, bandwidth = 1)), fitted(fitter(x, bandwidth = 1)))
    }
  }
  huge <- Matrix::sparseMatrix(1, 1, x = 1, dims = c(1e7, 1e6))
  expect_error(kernel_pca(huge), "10,000,000 by 1,000,000", class = "kernfit_error_memory")
  expect_error(predict(fit, huge), class = "kernfit_error_memory")
  small <- kernel_control(memory = 100)
  expect_data_error(kernel_knn(stored, y, control = small), "`x` as a dense matrix")
  expect_data_error(kernel_knn(y ~ stored, control = small), "`stored` as a dense matrix")
})

test_that("a time series by itself is fitted against its time", {
  flows <- data.frame(time = 1871:1970, flow = c(Nile))
  for (fitter in c(kernel_smooth, kernel_ridge, kernel_knn)) {
    expect_equal(predict(fitter(Nile), flows), predict(fitter(flow ~ time, flows), flows))
  }
  expect_identical(
    colnames(fitted(kernel_smooth(cbind(mdeaths, fdeaths), bandwidth = 0.1))),
    c("mdeaths", "fdeaths")
  )
  expect_equal(bandwidth(kernel_density(Nile)), bandwidth(kernel_density(c(Nile))))
  skip_if_not_installed("zoo")
  days <- as.Date("2020-01-01") + 0:99
  fit <- kernel_smooth(zoo::zoo(c(Nile), days), bandwidth = 5)
  expect_equal(predict(fit, days), predict(kernel_smooth(days, c(Nile), bandwidth = 5), days))
})

test_every_fitter("`.` leaves out an sf object's geometry", function(entry) {
  skip_if_not_installed("sf")
  mapped <- function(rows) {
    sf::st_as_sf(cbind(rows[c("a", "b", entry$response)], u = 1, v = 2), coords = c("u", "v"))
  }
  fit <- fit_fixed(entry, mapped(data), terms = ".")
  expect_same_fit(fit_fixed(entry, data), fit, at, mapped(at))
})

test_that("the geometry is left out of `x` and of shards, and a formula may compute with it", {
  skip_if_not_installed("sf")
  mapped <- sf::st_as_sf(data[c("y", "a", "b")], coords = c("a", "b"), remove = FALSE)
  expected <- predict(kernel_smooth(y ~ a + b, data, bandwidth = 1), data)
  expect_within(fitted(kernel_smooth(mapped[c("a", "b")], data$y, bandwidth = 1)), expected, 1e-10)
  fit <- kernel_smooth(y ~ sf::st_coordinates(geometry), mapped, bandwidth = 1)
  expect_within(predict(fit, mapped), expected, 1e-10)
  expect_within(
    predict(kernel_smooth(y ~ ., listed_shards(mapped), bandwidth = 1), data),
    expected,
    1e-4
  )
})

test_that("distances are not taken for rows or similarities", {
  distances <- stats::dist(iris[31:150, 1:4])
  for (fitter in c(spectral_cluster, spectral_embed, kernel_pca)) {
    expect_data_error(fitter(distances), "distances among 120 points")
    expect_data_error(fitter(~distances), "distances among 120 points")
    expect_data_error(fitter(distances, kernel = k_precomputed(TRUE, TRUE)), "similarities")
  }
  expect_data_error(label_propagate(distances, iris$Species[31:150]), "distances among")
  expect_data_error(gram(k_gaussian(1), distances), "distances among")
  expect_identical(nobs(kernel_density(distances)), 7140L)
  expect_identical(nobs(kernel_smooth(distances, distances^2, bandwidth = 1)), 7140L)
  expect_identical(nobs(kernel_smooth(distances^2 ~ distances, bandwidth = 1)), 7140L)
  expect_identical(nobs(kernel_pca(~ cmdscale(distances))), 120L)

  square <- as.matrix(distances)
  cluster <- function(values) spectral_cluster(values, k = 2, kernel = k_precomputed(TRUE))
  expect_warning(cluster(square), "looks like distances", class = "kernfit_warning_distances")
  expect_silent(cluster((square < 2) - diag(120)))
})
