# The fast algorithms against each target's own window, and the windows against the textbook.

fast_and_direct <- function(fit, at) {
  y <- fit$design$y
  list(fast = unname(predict(fit, at)), direct = as.vector(smoother_weights(fit, at) %*% y))
}

expect_fast_sums <- function(fit, at, tolerance = 1e-6) {
  both <- suppressWarnings(
    fast_and_direct(fit, at),
    classes = paste0("kernfit_warning_", c("empty", "extrapolation"))
  )
  expect_identical(is.na(both$fast), is.na(both$direct))
  # A wild extrapolation is right to its own size.
  scale <- pmax(sd(fit$design$y), abs(both$direct) / 100)
  expect_lte(max(0, abs(both$fast - both$direct) / scale, na.rm = TRUE), tolerance)
}

test_that("sweeps and the grid keep the tolerance in one dimension", {
  set.seed(1)
  makers <- list(
    k_gaussian,
    k_gaussian,
    k_exponential,
    k_matern,
    k_box,
    k_triangular,
    k_epanechnikov,
    k_biweight,
    k_tricube
  )
  for (x in awkward_points(1500, 1)) {
    y <- sin(2 * x[, 1]) + rt(1500, 3)
    at <- c(sample(x, 200), rnorm(100, sd = 3))
    for (make in makers) {
      for (bandwidth in c(sample(c(1e-4, 0.01), 1), 0.3, sample(c(5, 1e6), 1))) {
        fit <- kernel_smooth(
          x,
          y,
          weights = rexp(1500),
          kernel = make(bandwidth),
          degree = sample(0:3, 1)
        )
        expect_fast_sums(fit, at)
      }
    }
  }
})

test_that("the grid and the tree keep the tolerance in more dimensions", {
  set.seed(2)
  for (d in 2:4) {
    lapply(awkward_points(4000, d), function(x) {
      y <- sin(rowSums(x)) + rnorm(4000)
      at <- rbind(x[1:150, ], 2 * random_points(50, d))
      for (kernel in list(
        k_gaussian(0.05),
        k_gaussian(runif(d, 1, 4)),
        k_gaussian(1e4),
        k_exponential(0.1),
        k_tricube(1)
      )) {
        fit <- kernel_smooth(x, y, kernel = kernel, degree = sample(0:2, 1))
        expect_fast_sums(fit, at)
        if (d < 4 && kernel$type == "gaussian") {
          expect_within(fitted(fit)[1:150], predict(fit, at[1:150, ]), 1e-6 * sd(y))
        }
      }
    })
  }
})

test_that("a looser or tighter tolerance is kept too, on every instruction set", {
  set.seed(3)
  x <- matrix(runif(12000), ncol = 2)
  y <- cos(5 * x[, 1]) * x[, 2] + rnorm(6000)
  exact <- smoother_weights(kernel_smooth(x, y, bandwidth = 0.15), x[1:100, ]) %*% y
  for_each_simd(function() {
    for (tolerance in c(1e-2, 1e-6, 1e-10)) {
      fit <- kernel_smooth(x, y, bandwidth = 0.15, control = kernel_control(tolerance = tolerance))
      expect_within(fitted(fit)[1:100], exact, tolerance * sd(y))
    }
  })
})

test_that("fast sums serve factors, timestamps, leaving out, slopes and standard errors", {
  set.seed(4)
  data <- data.frame(x = 1.7e9 + 60 * runif(1500), g = factor(sample(3, 1500, TRUE)))
  data$y <- sin(data$x / 5) + as.integer(data$g) + rnorm(1500)
  for (kernel in list(k_gaussian(c(2, 0.6)), k_matern(c(2, 0.6), 1.5), k_tricube(c(5, 0.6)))) {
    fit <- kernel_smooth(y ~ x + g, data, kernel = kernel)
    # A multiple of a kernel is the same smoother, but has no shape for the fast sums to use.
    plain <- update(fit, kernel = 2 * kernel)
    expect_within(fitted(fit), fitted(plain), 1e-6)
    expect_within(residuals(fit, "loo"), residuals(plain, "loo"), 1e-6)
    expect_within(hatvalues(fit), hatvalues(plain), 1e-7)
    expect_within(predict(fit, deriv = 1), predict(plain, deriv = 1), 1e-6)
    expect_within(
      predict(fit, interval = "confidence"),
      predict(plain, interval = "confidence"),
      1e-5
    )
  }
})

test_that("fits have the same bits for any number of threads", {
  set.seed(5)
  for (d in 1:2) {
    x <- random_points(40000, d)
    y <- rnorm(40000)
    values <- lapply(1:2, function(threads) {
      fitted(kernel_smooth(x, y, bandwidth = 0.3, control = kernel_control(threads = threads)))
    })
    expect_identical(values[[1]], values[[2]])
  }
})

test_that("the basis has every term once, in rising degree", {
  powers <- basis_powers(c(9, 0, 9, 9), 3)
  expect_identical(ncol(unique(powers, MARGIN = 2)), 20L)
  expect_identical(dim(powers), c(4L, 20L))
  expect_false(is.unsorted(colSums(powers)))
  expect_true(all(powers[2, ] == 0))
  expect_identical(basis_powers(c(9, 9), 2, 1), cbind(0L, diag(1L, 2), diag(2L, 2)))
})

test_that("a column gets only the powers that the data can hold", {
  x <- cbind(1:900, rep(0:1, 450), 2 * (1:900) + 1, c(5, numeric(899)), 7)
  highest <- highest_powers(x, c(TRUE, TRUE, TRUE, TRUE, FALSE))
  expect_identical(pmin(highest, 4L), c(4L, 1L, 0L, 1L, 0L))
  expect_identical(ncol(basis_powers(highest[1:2], 2)), 5L)
})
