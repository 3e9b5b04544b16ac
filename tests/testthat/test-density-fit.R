test_that("the estimate follows its formula in one to four dimensions, with weights", {
  withr::local_seed(1)
  for (d in 1:4) {
    x <- random_points(60, d)
    at <- 2 * random_points(20, d)
    w <- stats::runif(60)
    h <- stats::runif(d, 0.2, 1)
    fit <- kernel_density(x, w, bandwidth = h)
    expect_within(predict(fit, at), oracle_density(at, x, h, w), 1e-9)
    expect_within(predict(fit, at, log = TRUE), log(oracle_density(at, x, h, w)), 1e-8)
    expect_within(fitted(fit), oracle_density(x, x, h, w), 1e-9)
  }
})

test_that("large, skewed and tied data stay within the tolerance of the peak", {
  withr::local_seed(2)
  for (x in list(stats::rlnorm(2e4), stats::rcauchy(2e4), round(3 * stats::rnorm(2e4)))) {
    fit <- kernel_density(x, bounds = c(-Inf, Inf))
    at <- seq(-3, 6, 0.25)
    exact <- vapply(at, function(point) mean(stats::dnorm(point, x, bandwidth(fit))), 0)
    expect_within(predict(fit, at), exact, 1e-6 * max(exact))
  }
})

test_that("values match ks and KernSmooth", {
  skip_if_not_installed("ks")
  skip_if_not_installed("KernSmooth")
  x <- as.matrix(faithful)
  theirs <- ks::kde(x, H = diag(c(0.3, 4)^2), eval.points = x[1:30, ], binned = FALSE)$estimate
  expect_within(predict(kernel_density(x, bandwidth = c(0.3, 4)), x[1:30, ]), theirs, 1e-10)
  for (pair in list(c("gaussian", "normal"), c("epanechnikov", "epanech"), rep("biweight", 2))) {
    binned <- KernSmooth::bkde(x[, 1], pair[2], bandwidth = 0.4, gridsize = 8001)
    fit <- kernel_density(x[, 1], kernel = pair[1], bandwidth = 0.4)
    expect_within(predict(fit, binned$x), binned$y, 1e-4)
  }
})

test_that("hard inputs have their known values", {
  at <- function(x, point, ..., log = FALSE) predict(kernel_density(x, ...), point, log = log)
  expect_within(at(rep(0:1, 50), 100, bandwidth = 1, log = TRUE), -4902.1121, 1e-4)
  expect_within(at(c(0, 0.01), -2:2, bandwidth = 0.01)[3], 32.04565, 1e-5)
  expect_within(at(rep(5, 4), 5, bandwidth = 1), 0.3989423, 1e-7)
  expect_within(at(5, 5, bandwidth = 1), 0.3989423, 1e-7)
  expect_within(at(cbind(0:2, 0:2), c(0, 0), bandwidth = 1), 0.0735399, 1e-7)
  weights <- c(3L, 1L)
  expect_within(at(0:1, 0, weights = weights, bandwidth = 1), 0.359699, 1e-6)
  expect_identical(weights, c(3L, 1L))
  expect_identical(at(0:1, 9, kernel = k_box(1), log = TRUE), -Inf)

  far <- kernel_density(c(0, 1, 2, 1e4), bandwidth = 0.5)
  mass <- function(from, to) midpoint_integral(function(x) predict(far, x), from, to)
  expect_equal(mass(-10, 10) + mass(9990, 10010), 1)
})

test_that("weights are copies, and rows of weight 0 are absent", {
  x <- c(1, 2, 4, 8)
  expect_equal(
    predict(kernel_density(x, weights = c(3, 1, 2, 1) / 7, bandwidth = 1), 0:9),
    predict(kernel_density(rep(x, c(3, 1, 2, 1)), bandwidth = 1), 0:9)
  )
  for (criterion in c("plugin", "normal", "loo", "lscv")) {
    zero_weight <- kernel_density(c(precip, 1e9), rep(1:0, c(70, 1)), criterion = criterion)
    expect_identical(
      bandwidth(zero_weight),
      bandwidth(kernel_density(precip, criterion = criterion))
    )
  }
  expect_length(fitted(zero_weight), 71)
})

test_that("formulas, missing values and dates work as elsewhere", {
  fit <- kernel_density(~ log(Ozone) + Wind, airquality, na.action = na.exclude)
  expect_identical(unname(is.na(fitted(fit))), is.na(airquality$Ozone))
  expect_equal(predict(fit, airquality), fitted(fit))
  expect_length(predict(fit, airquality[0, ]), 0)
  expect_identical(bandwidth(update(fit, bandwidth = 2)), c("log(Ozone)" = 2, Wind = 2))
  again <- kernel_density(~ log(Ozone) + Wind, airquality, kernel = fit$kernel)
  expect_identical(predict(again, airquality), predict(fit, airquality))

  days <- as.Date("2020-01-01") + faithful$waiting
  dated <- kernel_density(days, bounds = range(days))
  plain <- kernel_density(faithful$waiting, bounds = range(faithful$waiting))
  expect_equal(fitted(dated), fitted(plain), tolerance = 1e-5)
  expect_s3_class(quantile(dated, 0.5), "Date")
  expect_s3_class(simulate(dated, 2)$x, "Date")
  expect_output(print(dated), "from 2020-02-13 to 2020-04-06")
})

test_that("a constant column leaves the density of the others", {
  expect_message(fit <- kernel_density(cbind(a = precip, b = 1)), "`b` is constant")
  expect_equal(fitted(fit), fitted(kernel_density(precip)))
  expect_true(all(is.finite(bandwidth(kernel_density(cbind(precip, precip))))))
})

test_that("print and summary say what was chosen and how", {
  expect_output(print(kernel_density(precip)), "bandwidth by the plug-in rule")
  expect_output(print(kernel_density(precip, bandwidth = 3)), "every setting was given")
  expect_output(print(summary(kernel_density(precip))), "Quantiles")
  expect_output(print(summary(kernel_density(faithful))), "waiting")
})

test_that("wrong requests name their cause", {
  refused <- function(words, ...) expect_data_error(kernel_density(...), words)
  refused("all the values are equal", rep(5, 4))
  refused("all the values are equal", 5)
  refused("all the values are equal", rep(5, 4), bandwidth = bw_neighbors(2))
  refused("can be negative", 1:5, kernel = k_sinc())
  refused("can be negative", 1:5, kernel = k_linear())
  refused("finite integral", 1:5, kernel = k_linear()^2)
  refused("`period`", 1:5, kernel = k_periodic(1))
  refused("finite integral", faithful, kernel = k_cauchy())
  refused("finite integral", faithful, kernel = k_cauchy(1))
  refused("composed", 1:5, kernel = k_box(1) + k_gaussian(1))
  refused("`Species`", iris)
  refused("`bandwidth`", 1:5, bandwidth = -1)
  refused("Inf for every", 1:5, bandwidth = Inf)
  refused("finite ones", 1:5, bandwidth = bw_grid(c(1, Inf)))
  refused("Did you mean `bandwidth`", 1:5, bandwith = 2)
  refused("offset", ~ speed + offset(dist), cars)
  refused("infinite", c(1, Inf))
  refused("`criterion`", 1:5, criterion = "gcv")
})
