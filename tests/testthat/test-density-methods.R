test_that("the distribution function integrates the density, and quantiles invert it", {
  withr::local_seed(1)
  x <- stats::rbeta(25, 1, 2)
  w <- stats::runif(25)
  probs <- c(0.001, 0.3, 0.5, 0.99)
  for (bounds in list(NULL, 0:1, c(0, Inf), c(-Inf, 1))) {
    for (kernel in c("gaussian", "matern", "epanechnikov")) {
      for (h in list(0.6, bw_neighbors(5))) {
        fit <- kernel_density(x, w, kernel = kernel, bandwidth = h, bounds = bounds)
        mass <- midpoint_integral(function(at) predict(fit, at), 0.1, 0.7, 1000)
        expect_within(diff(predict(fit, c(0.1, 0.7), type = "cdf")), mass, 1e-5)
        expect_within(predict(fit, c(-99, 99), type = "cdf"), 0:1, 1e-9)
        expect_within(predict(fit, quantile(fit, probs), type = "cdf"), probs, 1e-8)
      }
    }
  }
})

test_that("many values of the distribution function keep the tolerance", {
  withr::local_seed(2)
  x <- round(stats::rexp(3000), 1)
  at <- stats::runif(5000, -1, 4)
  exact <- vapply(at[1:300], function(value) mean(stats::pnorm(value, x, 0.05)), 0)
  expect_within(predict(kernel_density(x, bandwidth = 0.05), at, "cdf")[1:300], exact, 1e-6)
})

test_that("the ends and odd requests have answers", {
  fit <- kernel_density(1:3, bandwidth = 1)
  expect_equal(quantile(fit, c(0, 0.5, 1)), c("0%" = -Inf, "50%" = 2, "100%" = Inf))
  expect_identical(quantile(fit, NA_real_, names = FALSE), NA_real_)
  box <- kernel_density(1:3, kernel = k_box(2), bounds = c(0, 9))
  expect_identical(quantile(box, 0:1, names = FALSE), c(0, 5))
  expect_equal(predict(fit, c(2, NA), type = "cdf", log = TRUE), c(log(0.5), NA))
  expect_length(predict(box, numeric(), type = "cdf"), 0)
  expect_equal(quantile(kernel_density(0, kernel = k_cauchy(1)), 0.75, names = FALSE), 1)
  expect_data_error(quantile(fit, 2), "`probs`")
  expect_data_error(quantile(kernel_density(faithful)), "one predictor")
  expect_data_error(predict(kernel_density(faithful), type = "cdf"), "one predictor")
})

test_that("draws follow the estimate, and a seed leaves the stream alone", {
  withr::local_seed(3)
  for (bounds in list(NULL, 0:1, c(0, Inf))) {
    for (h in list(0.7, bw_neighbors(1))) {
      fit <- kernel_density(c(0.1, 0.2, 0.9), c(1, 5, 2), bandwidth = h, bounds = bounds)
      uniform <- predict(fit, simulate(fit, 2000), type = "cdf")
      expect_gt(stats::ks.test(uniform, "punif")$p.value, 0.001)
    }
  }
  fit <- kernel_density(faithful, bandwidth = c(2, 30))
  before <- .Random.seed
  draws <- simulate(fit, 5000, seed = 1)
  expect_identical(.Random.seed, before)
  expect_identical(simulate(fit, 5000, seed = 1), draws)
  expect_within(diag(stats::var(draws)) / (diag(stats::var(faithful)) + c(4, 900)), c(1, 1), 0.06)
  expect_identical(dim(simulate(fit, 0)), c(0L, 2L))
})

test_that("a density beyond the range of numbers is refused, and has a logarithm", {
  fit <- kernel_density(cbind(0:1, 0:1), bandwidth = 1e-200)
  expect_error(fitted(fit), "log = TRUE", class = "kernfit_error_numerical")
  expect_equal(predict(fit, log = TRUE), rep(400 * log(10) - log(4 * pi), 2), ignore_attr = TRUE)
})

test_that("the scale of a transformed predictor is never mistaken", {
  fit <- kernel_density(~ log(r), data.frame(r = rivers))
  middle <- quantile(fit, 0.5, names = FALSE)
  expect_data_error(predict(fit, middle, type = "cdf"), "on the scale of `r`")
  for (at in list(list("log(r)" = middle), data.frame(r = exp(middle)), exp(middle))) {
    expect_within(predict(fit, at, type = "cdf"), 0.5, 1e-8)
  }
  draws <- simulate(fit, 3, seed = 1)
  expect_equal(predict(fit, draws), predict(fit, data.frame(r = exp(draws[[1]]))))
})
