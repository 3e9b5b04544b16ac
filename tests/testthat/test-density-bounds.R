test_that("mass is reflected until all of it is inside", {
  withr::local_seed(1)
  x <- stats::rbeta(30, 1, 3)
  w <- stats::runif(30)
  at <- seq(0, 1, 0.1)
  many <- seq(0, 1, 0.025)
  for (h in c(0.05, 0.4, 2, 4)) {
    fit <- kernel_density(x, w, bandwidth = h, bounds = 0:1)
    expect_within(predict(fit, many, log = TRUE), log(oracle_reflected(many, x, h, w)), 1e-8)
    expect_within(predict(fit, at), oracle_reflected(at, x, h, w), 1e-8)
    expect_within(predict(fit, at, log = TRUE), log(oracle_reflected(at, x, h, w)), 1e-8)
  }
  expect_within(predict(kernel_density(x, bandwidth = 1e8, bounds = 0:1), at), rep(1, 11), 1e-8)
  one_side <- 2 * oracle_density(at, c(x, -x), 0.3)
  expect_within(predict(kernel_density(x, bandwidth = 0.3, bounds = c(0, Inf)), at), one_side, 1e-8)
  mirrored <- kernel_density(-x, bandwidth = 0.3, bounds = c(-Inf, 0))
  expect_within(predict(mirrored, -at), one_side, 1e-8)
})

test_that("every kernel integrates to 1 inside the bounds, and is 0 outside", {
  for (kernel in density_kernels()) {
    for (h in c(0.1, 1.3)) {
      fit <- kernel_density(c(0, 0.5, 1), kernel = kernel, bandwidth = h, bounds = 0:1)
      expect_within(midpoint_integral(function(x) predict(fit, x), 0, 1, 2000), 1, 1e-5)
    }
    expect_identical(predict(fit, c(-1e-9, 2)), c(0, 0))
  }
  flat <- kernel_density((1:100 - 0.5) / 100, bandwidth = 0.1, bounds = 0:1)
  expect_within(predict(flat, 0), 1, 1e-8)
  expect_identical(predict(flat, -1, log = TRUE), -Inf)
})

test_that("corners reflect in both predictors, matched by name", {
  x <- cbind(a = c(0.1, 0.3), b = c(5.2, 5.1))
  fit <- kernel_density(x, bandwidth = 0.3, bounds = cbind(b = c(5, Inf), a = c(0, Inf)))
  images <- rbind(
    x,
    cbind(-x[, 1], x[, 2]),
    cbind(x[, 1], 10 - x[, 2]),
    cbind(-x[, 1], 10 - x[, 2])
  )
  expect_within(predict(fit, x), 4 * oracle_density(x, images, 0.3), 1e-9)
})

test_that("the plug-in rule does not take a bound for a feature", {
  x <- stats::ppoints(2000)
  expect_gt(bandwidth(kernel_density(x, bounds = 0:1)), 1.3 * bandwidth(kernel_density(x)))
  withr::local_seed(2)
  for (shape in list(c(100, 2), c(2000, 2), c(200, 3))) {
    x <- matrix(stats::runif(prod(shape)), shape[1])
    expect_gt(
      prod(bandwidth(kernel_density(x, bounds = 0:1))),
      prod(bandwidth(kernel_density(x - 1)))
    )
  }
})

test_that("wrong bounds name their fault", {
  expect_data_error(kernel_density(1:5, bounds = c(2, 9)), "1 row outside `bounds`")
  expect_data_error(kernel_density(1:5, bounds = c(9, 0)), "below its upper")
  for (bounds in list(0, c(0, NA), c("a", "b"), matrix(0, 2, 2))) {
    expect_data_error(kernel_density(1:5, bounds = bounds), "`bounds` must be")
  }
  expect_data_error(kernel_density(1:5, kernel = k_cauchy(1), bounds = c(0, 6)), "too far")
})
