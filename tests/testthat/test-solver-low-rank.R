test_that("lambda = 0 interpolates, and averages a repeated row", {
  for (solver in c("direct", "cg", "nystrom")) {
    for (intercept in c(TRUE, FALSE)) {
      fit <- kernel_ridge(
        c(0, 1, 1, 3),
        c(2, 4, 8, 5),
        bandwidth = 1,
        lambda = 0,
        intercept = intercept,
        solver = solver
      )
      expect_within(fitted(fit), c(2, 6, 6, 5), 1e-8)
    }
  }
  weighted <- kernel_ridge(c(0, 1, 1), c(2, 4, 8), c(1, 3, 1), bandwidth = 1, lambda = 0)
  expect_equal(fitted(weighted), c(2, 5, 5))
})

test_that("a few repeated rows among many are averaged too", {
  rows <- c(1:290, 1:10)
  for (seed in 1:6) {
    data <- ridge_data(300, 40, seed = seed)
    x <- data$x[rows, ] + c(numeric(295), rep(1e-12, 5))
    fit <- kernel_ridge(x, data$y, if (seed > 3) data$w, bandwidth = 6, lambda = 0)
    weights <- if (seed > 3) data$w else rep(1, 300)
    means <- rowsum(weights * data$y, rows) / rowsum(weights, rows)
    expect_within(fitted(fit), means[rows], 1e-8)
  }
})

test_that("a singular kernel matrix gives the pseudo-inverse's coefficients", {
  skip_if_not_installed("MASS")
  data <- ridge_data(30, 3)
  fit <- kernel_ridge(data$x, data$y, kernel = k_linear(), lambda = 0, intercept = FALSE)
  expect_within(coef(fit), MASS::ginv(tcrossprod(data$x)) %*% data$y, 1e-10)
})

test_that("a linear kernel with a vanishing lambda is lm(), with its diagnostics", {
  reference <- lm(mpg ~ wt + hp + factor(cyl), mtcars, weights = gear)
  for (lambda in c(0, 1e-12)) {
    fit <- kernel_ridge(
      mpg ~ wt + hp + factor(cyl),
      mtcars,
      weights = gear,
      kernel = k_linear(),
      lambda = lambda
    )
    expect_equal(fitted(fit), fitted(reference))
    expect_equal(hatvalues(fit), hatvalues(reference))
    expect_equal(residuals(fit, "loo"), residuals(reference) / (1 - hatvalues(reference)))
    expect_equal(coef(fit, "primal")[c("wt", "hp")], coef(reference)[c("wt", "hp")])
    expect_equal(
      predict(fit, mtcars[1:3, ], interval = "confidence"),
      predict(reference, mtcars[1:3, ], interval = "confidence"),
      tolerance = 1e-6
    )
  }
})

test_that("an interpolant's left-out residuals are those of refits", {
  x <- c(0, 1, 1, 2.5, 4, 6)
  y <- c(2, 4, 8, 5, 1, 3)
  refit <- function(rows) kernel_ridge(x[rows], y[rows], bandwidth = 1, lambda = 0)
  expected <- vapply(1:6, function(i) y[i] - predict(refit(-i), x[i]), numeric(1))
  expect_equal(residuals(refit(1:6), "loo"), expected)
})

test_that("a kernel matrix that rounding has spoilt gives a warning", {
  data <- ridge_data(60, 1)
  expect_warning(
    fit <- kernel_ridge(data$x, data$y, bandwidth = 3, lambda = 0),
    class = "kernfit_warning_conditioning"
  )
  expect_true(all(is.finite(fitted(fit))))
})

test_that("a kernel of rank 0 leaves the mean", {
  expect_equal(fitted(kernel_ridge(1:4, c(1, 2, 3, 6), bandwidth = Inf, lambda = 0)), rep(3, 4))
})

test_that("a kernel matrix of low rank is solved at that rank, to the textbook's digits", {
  set.seed(1)
  x <- cbind(runif(1300))
  y <- sin(6 * x[, 1]) + rnorm(1300, sd = 0.3)
  w <- runif(1300, 0.5, 2)
  at <- cbind(c(-0.5, 0, 0.3, 1, 1.2, 3))
  answers <- function(lambda) {
    memo$values <- NULL
    fit <- suppressWarnings(kernel_ridge(x, y, w, bandwidth = 0.3, lambda = lambda))
    found <- predict(fit, at, se.fit = TRUE)
    c(found, list(coef(fit), hatvalues(fit), residuals(fit, "loo"), smoother_weights(fit, at)))
  }
  lambdas <- c(1e-2, 1e-6, 1e-9)
  full <- local({
    local_constants(most_full_rank_rows = Inf)
    lapply(lambdas, answers)
  })
  local_constants(factorise_projected = function(...) stop("The whole matrix was factorised."))
  low <- lapply(lambdas, answers)
  expect_within(low[[1]]$fit, oracle_ridge(x, y, 0.3, 1e-2, at, w), 1e-10)
  expect_equal(low[1:2], full[1:2], tolerance = 1e-8)
  # Here the factorisation's own rounding is 1e-7.
  expect_equal(low[[3]], full[[3]], tolerance = 1e-5)
  expect_error(kernel_ridge(x, y, bandwidth = 0.001, lambda = 1), "whole matrix")
})
