test_that("the direct solver gives the textbook solution on every instruction set", {
  data <- ridge_data(420, 3)
  for (intercept in c(TRUE, FALSE)) {
    for (weights in list(NULL, data$w)) {
      expected <- oracle_ridge(data$x, data$y, 1:3, 1e-3, data$new, weights, intercept)
      for_each_simd(function() {
        fit <- kernel_ridge(
          data$x,
          data$y,
          weights,
          bandwidth = 1:3,
          lambda = 1e-3,
          intercept = intercept
        )
        expect_within(predict(fit, data$new), expected, 1e-10)
      })
    }
  }
})

test_that("coef() is solve(K + n lambda I, y), after the intercept", {
  data <- ridge_data(40)
  gram <- oracle_gaussian(data$x)
  fit <- kernel_ridge(data$x, data$y, bandwidth = 1, lambda = 0.01, intercept = FALSE)
  expect_equal(coef(fit), solve(gram + 0.4 * diag(40), data$y))
  fit <- kernel_ridge(data$x, data$y, bandwidth = 1, lambda = 0.01)
  expect_equal(unname(coef(fit)), drop(oracle_ridge_map(gram, 0.01) %*% data$y))
  expect_identical(names(coef(fit))[1], "(Intercept)")
})

test_that("leverages, weights and left-out residuals match their definitions", {
  data <- ridge_data(50)
  fit <- kernel_ridge(data$x, data$y, data$w, bandwidth = 0.8, lambda = 0.003)
  smoother <- oracle_ridge(data$x, diag(50), 0.8, 0.003, weights = data$w)
  expect_within(smoother_weights(fit), smoother, 1e-10)
  expect_within(hatvalues(fit), diag(smoother), 1e-10)
  expected <- oracle_left_out(data$x, data$y, 0.8, 0.003, data$w)
  expect_within(residuals(fit, type = "loo"), expected, 1e-9)
})

test_that("a float factorisation is refined to double accuracy", {
  data <- ridge_data(3100, 5)
  fit <- kernel_ridge(data$x, data$y, data$w, bandwidth = 1.5, lambda = 1e-5)
  precise <- in_job(function(job) {
    frame <- projected_system(fit, fit$design)
    y <- centred_response(fit, fit$design)
    expect_identical(solve_refined(frame, 3100 * 1e-5, y, job)$alpha, fit$alpha)
    fit[c("alpha", "beta")] <- double_system(frame, 3100 * 1e-5, job)$solve(y)[c("alpha", "beta")]
    expect_null(solve_refined(frame, 1e-7, y, job))
    predict(fit, data$new)
  })
  expect_within(predict(fit, data$new), precise, 1e-9)
})

test_that("results have the same bits for any number of threads", {
  data <- ridge_data(450)
  fits <- lapply(1:2, function(threads) {
    kernel_ridge(data$x, data$y, search = "each", control = kernel_control(threads = threads))
  })
  expect_identical(fits[[1]]$alpha, fits[[2]]$alpha)
  expect_identical(fits[[1]]$tuning, fits[[2]]$tuning)
})

test_that("a fit in a forked child finishes, with the same result", {
  skip_on_os("windows")
  data <- ridge_data(450)
  refit <- function(...) kernel_ridge(data$x, data$y, bandwidth = 1, lambda = 1e-3)$alpha
  parent <- refit()
  expect_identical(parallel::mclapply(1:2, refit, mc.cores = 2), list(parent, parent))
})

test_that("the intercept is not penalised", {
  expect_equal(fitted(kernel_ridge(0:1, c(100, 100), bandwidth = 1, lambda = 0.5)), c(100, 100))
  without <- kernel_ridge(y ~ x - 1, data.frame(x = 0:1, y = 100), bandwidth = 1, lambda = 0.5)
  expect_within(fitted(without), c(61.6348, 61.6348), 1e-4)
  data <- ridge_data(60)
  fits <- lapply(c(0, 1e9), function(shift) {
    kernel_ridge(data$x, data$y + shift, bandwidth = 1, lambda = 1e-4)
  })
  expect_within(fitted(fits[[2]]) - 1e9, fitted(fits[[1]]), 1e-6)
})

test_that("it agrees with kernlab's Gaussian process", {
  skip_if_not_installed("kernlab")
  data <- ridge_data(80)
  theirs <- kernlab::gausspr(data$x, data$y, scaled = FALSE, kpar = list(sigma = 0.3), var = 0.2)
  ours <- kernel_ridge(
    data$x,
    data$y,
    bandwidth = 1 / sqrt(0.6),
    lambda = 0.2 / 80,
    intercept = FALSE
  )
  expect_within(predict(ours, data$new), kernlab::predict(theirs, data$new), 1e-9)
})
