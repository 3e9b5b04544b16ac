# With `at = NULL`, the sum at each row of `x` without that row.
sums_of <- function(kernel, x, at, ..., tolerance = 1e-6, threads = 2, without = NULL) {
  without <- if (is.null(at)) seq_len(nrow(x)) else without
  in_job(
    function(job) {
      kernel_sums(kernel, numeric_columns(x), x, at %||% x, job, ..., without = without)
    },
    tolerance = tolerance,
    threads = threads
  )
}

test_that("sums agree with the Gram matrix on awkward data, at any bandwidth", {
  set.seed(1)
  makers <- list(k_gaussian, k_exponential, k_matern, k_cauchy, k_box, k_epanechnikov, k_tricube)
  for (d in 1:3) {
    for (x in awkward_points(1100, d)) {
      weights <- rexp(nrow(x))
      at <- 1.5 * random_points(200, d)
      for (make in c(k_gaussian, sample(makers, 2))) {
        kernel <- make(sample(c(0.003, 0.1, 0.5, 2, 1e5), 1))
        values <- gram(kernel, x)
        peak <- max(values %*% weights)
        expected <- gram(kernel, at, x) %*% weights
        expect_within(sums_of(kernel, x, at, weights) / peak, expected / peak, 1e-6)
        diag(values) <- 0
        expected <- drop(values %*% weights)
        seen <- expected > 1e-250
        actual <- sums_of(kernel, x, NULL, weights)
        expect_within(c(0, actual[seen] / expected[seen] - 1), numeric(sum(seen) + 1), 1e-6)
        expect_true(all(actual[!seen] < 1e-249))
      }
    }
  }
})

test_that("logarithms stay finite far from the data", {
  x <- cbind(rep(0:1, 600) + 0)
  at <- cbind(c(100, -1e4))
  expect_equal(sums_of(k_gaussian(1), x, at, log = TRUE), log(600) - c(99, 1e4)^2 / 2)
  expect_identical(sums_of(k_box(1), x, at, log = TRUE), c(-Inf, -Inf))
  expect_equal(sums_of(k_gaussian(1), cbind(c(0, 50)), NULL, log = TRUE), c(-1250, -1250))
})

test_that("composed kernels, no targets and removed columns work", {
  set.seed(2)
  x <- random_points(300, 2)
  kernel <- k_gaussian(0.3) + 2 * k_box(1)
  expect_within(sums_of(kernel, x, NULL), rowSums(gram(kernel, x)) - 3, 1e-9)
  expect_identical(sums_of(k_gaussian(1), x, x[0, ]), numeric())
  expect_within(sums_of(k_tricube(Inf), x, x), rep(300, 300), 1e-9)
})

test_that("sums have the same bits for any number of threads, and agree across instruction sets", {
  set.seed(3)
  for (d in 1:2) {
    x <- random_points(5000, d)
    for (kernel in list(k_gaussian(0.5), k_biweight(0.5))) {
      one <- sums_of(kernel, x, NULL, log = TRUE, threads = 1)
      expect_identical(sums_of(kernel, x, NULL, log = TRUE, threads = 2), one)
      for_each_simd(function() expect_equal(sums_of(kernel, x, NULL, log = TRUE), one))
    }
  }
})

test_that("a target anywhere can leave out one row", {
  set.seed(4)
  x <- cbind(rexp(1200))
  rows <- sample(1200, 300)
  at <- -x[rows, , drop = FALSE]
  values <- gram(k_gaussian(0.3), at, x)
  values[cbind(1:300, rows)] <- 0
  actual <- sums_of(k_gaussian(0.3), x, at, without = rows, log = TRUE)
  expect_within(actual, log(rowSums(values)), 1e-6)
})
