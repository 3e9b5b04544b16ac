# Ridge regression on explicit columns, with a quadratic penalty on their coefficients.
oracle_primal <- function(columns, penalty, y, weights, lambda, new) {
  design <- cbind(1, columns)
  penalty <- rbind(0, cbind(0, penalty)) * lambda * sum(weights)
  cbind(1, new) %*% solve(crossprod(design, weights * design) + penalty, t(weights * design)) %*% y
}

test_that("Nystrom solves the penalised problem on its centres", {
  data <- ridge_data(400, 3)
  for_each_simd(function() {
    fit <- kernel_ridge(data$x, data$y, data$w, bandwidth = 1, lambda = 1e-3, rank = 40)
    centres <- fit$map$centres
    oracle <- function(y, at) {
      columns <- oracle_gaussian(data$x, centres)
      oracle_primal(
        columns,
        oracle_gaussian(centres),
        y,
        data$w,
        1e-3,
        oracle_gaussian(at, centres)
      )
    }
    expect_identical(c(fit$solver, fit$rank), c("nystrom", "40"))
    expect_within(predict(fit, data$new), oracle(data$y, data$new), 1e-8)
    expect_within(smoother_weights(fit, data$new), oracle(diag(400), data$new), 1e-8)
    expect_within(hatvalues(fit), diag(oracle(diag(400), data$x)), 1e-8)
  })
})

test_that("with every row a centre, Nystrom is exact, standard errors too", {
  data <- ridge_data(150, 3)
  fit <- function(...) {
    kernel_ridge(
      data$x,
      data$y,
      data$w,
      bandwidth = 1,
      lambda = 1e-3,
      noise = noise_constant(),
      ...
    )
  }
  expect_within(predict(fit(rank = 1000), data$new), predict(fit(), data$new), 1e-8)
  expect_within(residuals(fit(rank = 150), "loo"), residuals(fit(), "loo"), 1e-7)
  se <- function(fit) predict(fit, data$x, se.fit = TRUE)$se.fit
  expect_within(se(fit(rank = 150)), se(fit()), 1e-6)
})

test_that("iterations with a sampled preconditioner reach the solution of the normal equations", {
  withr::local_seed(1)
  data <- ridge_data(7000, 5)
  control <- kernel_control(cg_tolerance = 1e-8)
  fit <- kernel_ridge(
    data$x,
    data$y,
    data$w,
    bandwidth = 2,
    lambda = 1e-5,
    rank = 610,
    control = control
  )
  expect_gt(fit$convergence$iterations, 2)
  columns <- cbind(1, gram(fit$kernel, data$x, fit$map$centres))
  gradient <- crossprod(columns, data$w * residuals(fit)) /
    sum(data$w) -
    1e-5 * c(0, gram(fit$kernel, fit$map$centres) %*% fit$alpha)
  expect_lt(max(abs(gradient)), 1e-8)
})

test_that("set.seed() reproduces an approximate fit, and every solver classifies", {
  for (solver in c("cg", "nystrom", "features")) {
    fit <- function() withr::with_seed(1, kernel_ridge(Species ~ ., iris, solver = solver))
    expect_identical(fit()$alpha, fit()$alpha)
    expect_gt(mean(fitted(fit()) == iris$Species), 0.95)
    expect_output(print(fit()), if (solver == "cg") "exact" else "approximate, of rank")
  }
})

test_that("the rank grows until the error levels off", {
  withr::local_seed(1)
  data <- ridge_data(1200, 3)
  fit <- kernel_ridge(data$x, data$y, bandwidth = 0.6, lambda = 1e-4, solver = "nystrom")
  expect_gte(nrow(fit$tuning), 2)
  expect_identical(fit$tuning$rank[1:2], c(250L, 500L))
  exact <- kernel_ridge(data$x, data$y, bandwidth = 0.6, lambda = 1e-4)
  expect_lt(fit$cv_error, 1.01 * mean(residuals(exact, "loo")^2))
})

test_that("the coefficient penalty takes a kernel that is not positive definite", {
  skip_if_not_installed("MASS")
  data <- ridge_data(80)
  fit <- kernel_ridge(data$x, data$y, data$w, kernel = k_box(1), lambda = 0.02, penalty = "coef")
  columns <- function(at) gram(k_box(1), at, data$x)
  expected <- oracle_primal(columns(data$x), diag(80), data$y, data$w, 0.02, columns(data$new))
  expect_within(predict(fit, data$new), expected, 1e-9)
  tuned <- kernel_ridge(accel ~ times, MASS::mcycle, kernel = k_epanechnikov(), penalty = "coef")
  expect_equal(tuned$score, mean(residuals(tuned, "loo")^2))
  expect_lt(tuned$score, 560)
})

test_that("groups are left out of a primal fit as refits would", {
  data <- ridge_data(90)
  weights <- data$w / mean(data$w)
  fit <- kernel_ridge(data$x, data$y, weights, bandwidth = 1, lambda = 1e-3, rank = 12)
  columns <- oracle_gaussian(data$x, fit$map$centres)
  groups <- rep(1:4, c(40, 44, 5, 1))
  expected <- data$y
  for (rows in split(1:90, groups)) {
    others <- replace(weights, rows, 0)
    lambda <- 0.09 / sum(others)
    refit <- oracle_primal(
      columns,
      oracle_gaussian(fit$map$centres),
      data$y,
      others,
      lambda,
      columns
    )
    expected[rows] <- (data$y - refit)[rows]
  }
  found <- in_job(function(job) {
    with_fit_system(fit, job, function(system, y) system$left_out(y, groups)$residuals)
  })
  expect_within(found, expected, 1e-8)
})
