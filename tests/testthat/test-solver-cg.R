test_that("conjugate gradients reach the direct solution, stored or recomputed", {
  data <- ridge_data(900, 6)
  y <- cbind(data$y, data$x[, 3], 0)
  fit <- function(...) kernel_ridge(data$x, y, data$w, bandwidth = 1.5, lambda = 1e-4, ...)
  expected <- oracle_ridge(data$x, y, 1.5, 1e-4, data$new, data$w)
  for (memory in c(1e9, 2e6)) {
    tight <- fit(solver = "cg", control = kernel_control(cg_tolerance = 1e-10, memory = memory))
    expect_within(predict(tight, data$new), expected, 1e-8)
    expect_gt(tight$convergence$iterations, 3)
  }
  small <- fit(control = kernel_control(memory = 2e6))
  expect_identical(small$solver, "cg")
  expect_within(predict(small, data$new), expected, 1e-7)
})

test_that("a budget too small for a factor still gives the intervals", {
  data <- ridge_data(900, 6)
  limits <- function(...) {
    fit <- kernel_ridge(data$x, data$y, bandwidth = 1.5, lambda = 1e-4, ...)
    predict(fit, data$new, interval = "confidence")
  }
  expect_equal(limits(control = kernel_control(memory = 2e6)), limits(), tolerance = 0.01)
})

test_that("the residual is within cg_tolerance in double, whatever was stored", {
  data <- ridge_data(900, 6)
  for (lambda in c(1e-3, 1e-9, 0)) {
    fit <- kernel_ridge(
      data$x,
      data$y,
      bandwidth = 1,
      lambda = lambda,
      intercept = FALSE,
      solver = "cg"
    )
    residual <- data$y - (oracle_gaussian(data$x) + diag(900 * lambda, 900)) %*% coef(fit)
    expect_lt(sqrt(sum(residual^2) / sum(data$y^2)), 1e-3)
  }
})

test_that("many columns, repeated rows and lambda = 0 converge to the least-norm solution", {
  data <- ridge_data(500, 70)
  rows <- c(1:490, 1:10)
  fit <- function(...) kernel_ridge(data$x[rows, ], data$y, bandwidth = 8, lambda = 0, ...)
  expect_within(
    predict(fit(solver = "cg"), data$new),
    predict(fit(solver = "direct"), data$new),
    0.01
  )
})

test_that("a kernel whose rank runs out is solved as the direct solver does, on any seed", {
  set.seed(1)
  x <- matrix(runif(30000), 6000)
  y <- sin(3 * x[, 1] * x[, 2]) + rnorm(6000, sd = 0.3)
  predicted <- function(solver) {
    bandwidth <- 1.3 * c(1.34, 1.35, 2.2, 14, 23)
    predict(kernel_ridge(x, y, bandwidth = bandwidth, lambda = 2e-8, solver = solver), x[1:100, ])
  }
  expected <- predicted("direct")
  for (seed in 1:2) {
    expect_within(predicted("cg"), expected, 2e-6)
  }
})

test_that("a solve that does not converge warns with its residual", {
  data <- ridge_data(400, 6)
  control <- kernel_control(cg_tolerance = 1e-300)
  expect_warning(
    fit <- kernel_ridge(
      data$x,
      data$y,
      bandwidth = 1,
      lambda = 1e-3,
      solver = "cg",
      control = control
    ),
    "relative residual of",
    class = "kernfit_warning_convergence"
  )
  expect_output(print(fit), "not converged")
})

test_that("held-out residuals are those of a refit to the other rows", {
  data <- ridge_data(700, 5)
  held <- seq(1, 700, 10)
  weights <- data$w / mean(data$w)
  for (solver in c("cg", "nystrom")) {
    fit <- kernel_ridge(
      data$x,
      data$y,
      weights,
      bandwidth = 1.2,
      lambda = 1e-3,
      solver = solver,
      rank = if (solver != "cg") 700
    )
    found <- in_job(function(job) {
      open_solver(fit, fit$design, job)$held_out(centred_response(fit, fit$design), c(0.1, 2), held)
    })
    for (k in 1:2) {
      lambda <- c(0.1, 2)[k] / sum(weights[-held])
      refit <- oracle_ridge(
        data$x[-held, ],
        data$y[-held],
        1.2,
        lambda,
        data$x[held, ],
        weights[-held]
      )
      expect_within(found[[k]]$residuals, data$y[held] - refit, if (solver == "cg") 0.02 else 1e-6)
    }
  }
})

test_that("an iterated system has the direct one's standard errors, and about its df", {
  data <- ridge_data(900, 5)
  # `predict()` would pick a solver for itself, by the number of rows that it is asked for.
  uncertainty <- function(solver) {
    fit <- kernel_ridge(data$x, data$y, bandwidth = 1.5, lambda = 1e-4, solver = solver)
    in_job(function(job) {
      with_system(fit, fit$design, 900 * 1e-4, job, function(system) {
        y <- centred_response(fit, fit$design)
        scales <- system$scales(y)
        list(
          interval_df = scales$interval_df,
          variance = system$variance(data$new[1:3, ], scales),
          iterations = system$solve(y)$convergence$iterations
        )
      })
    })
  }
  direct <- uncertainty("direct")
  iterated <- uncertainty("cg")
  expect_null(direct$iterations)
  expect_gt(iterated$iterations, 1)
  expect_equal(sqrt(iterated$variance), sqrt(direct$variance), tolerance = 0.02)
  expect_equal(iterated$interval_df, direct$interval_df, tolerance = 0.03)
})

test_that("on many rows, lambda is chosen at full size and print() says how", {
  withr::local_seed(1)
  data <- ridge_data(5100, 2)
  fit <- kernel_ridge(data$x, data$y, bandwidth = 1, solver = "cg")
  expect_output(print(fit), "held-out")
  expect_equal(fit$cv_error, 0.04, tolerance = 0.2)
  expect_lt(mean((fitted(fit) - data$truth(data$x))^2), 0.002)
})
