series_score <- function(x, y, kernel, lambda, intercept = TRUE) {
  fit <- kernel_ridge(x, y, kernel = kernel, lambda = lambda, intercept = intercept, rank = 5)
  in_job(function(job) {
    model <- exact_model(fit, fit$kernel, fit$design)
    engine <- exact_engine(model, fit$design, job, levinson = TRUE)
    found <- engine_likelihood(engine, fit$kernel, fit$n_rows * lambda, fit$design)
    if (is.null(found)) Inf else exp(found$value) * c(1, found$gradient)
  })
}

test_that("an even series has the textbook likelihood, in any order", {
  set.seed(1)
  x <- 1990 + sample(60) / 12
  y <- sin(x) + rnorm(60)
  contrasts <- qr.Q(qr(rep(1, 60)), complete = TRUE)[, -1]
  covariance <- crossprod(contrasts, exp(-outer(x, x, `-`)^2 / 2) %*% contrasts) + diag(0.6, 59)
  z <- crossprod(contrasts, y)
  expect_equal(
    series_score(x, y, k_gaussian(1), 0.01)[1],
    sum(z * solve(covariance, z)) / 59 * det(covariance)^(1 / 59)
  )
})

test_that("Levinson's recursion gives the scores and gradients of a factorisation", {
  set.seed(1)
  kernels <- list(
    k_gaussian(0.01),
    k_gaussian(30),
    k_exponential(2),
    3 * k_gaussian(20) + 0.01 * k_periodic(0.3, 1.01) * k_cauchy(9) + 1e-4 * k_matern(0.4)
  )
  for (count in c(5, 64, 601)) {
    x <- sample(count) / 12
    y <- cbind(sin(2 * pi * x) + x / 5, cos(x)) + rnorm(2 * count, sd = 0.1)
    for (kernel in kernels) {
      for (lambda in c(1e-8, 1e-2)) {
        intercept <- count != 64
        even <- series_score(x, y, kernel, lambda, intercept)
        # A second column rules the recursion out.
        dense <- series_score(cbind(x, 0), y, k_on(kernel, 1), lambda, intercept)
        expect_within(even / dense[1], dense / dense[1], 1e-5)
      }
    }
  }
})

test_that("only one evenly spaced predictor without weights is an even series", {
  is_even <- function(x, ...) {
    !is.null(even_series(kernel_ridge(x, 1:6, ..., bandwidth = 1, lambda = 1)$design))
  }
  expect_true(is_even(as.Date("2020-01-01") + 7 * c(6, 1:5)))
  expect_false(is_even(c(1:5, 6.000001)))
  expect_false(is_even(rep(1:3, 2)))
  expect_false(is_even(rep(1, 6)))
  expect_false(is_even(1:6, weights = 1:6))
  expect_false(is_even(data.frame(level = letters[1:6])))
})

test_that("a singular Toeplitz matrix has no score", {
  expect_identical(series_score(1:50, sin(1:50), k_gaussian(30), 1e-16), Inf)
})
