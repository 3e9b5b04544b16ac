draw_curve_rows <- function(n, seed, noise = function(x) x^2 * rnorm(length(x))) {
  withr::with_seed(seed, {
    x <- runif(n)
    data.frame(x, y = sin(6 * x) + noise(x))
  })
}
growing <- draw_curve_rows(300, 1)
at <- data.frame(x = c(0.1, 0.5, 0.9))

test_that("intervals hold their level in every fifth as the noise grows", {
  for (noise in list(NULL, noise_varying(~x))) {
    covered <- vapply(
      1:30,
      function(seed) {
        fit <- kernel_ridge(y ~ x, draw_curve_rows(200, seed), noise = noise)
        new <- draw_curve_rows(300, 100 + seed)
        inside <- function(values, interval) {
          limits <- predict(fit, new, interval = interval)
          tapply(limits[, "lwr"] <= values & values <= limits[, "upr"], ceiling(5 * new$x), mean)
        }
        c(inside(sin(6 * new$x), "confidence"), inside(new$y, "prediction"))
      },
      numeric(10)
    )
    expect_gt(min(rowMeans(covered)), 0.87)
    expect_within(tapply(rowMeans(covered), rep(1:2, each = 5), mean), c(0.95, 0.95), 0.025)
  }
})

test_that("by default only the intervals follow the noise, and only where it varies", {
  fit <- function(rows, ...) kernel_ridge(y ~ x, rows, ...)
  width <- function(fit) c(predict(fit, at, interval = "prediction") %*% c(0, -1, 1))
  constant <- fit(growing, noise = noise_constant())
  expect_identical(fitted(fit(growing)), fitted(constant))
  expect_gt(width(fit(growing))[3], 10 * width(fit(growing))[1])
  expect_lt(max(width(constant)), 1.1 * min(width(constant)))
  even <- draw_curve_rows(300, 2, function(x) rnorm(300, sd = 0.3))
  expect_identical(width(fit(even)), width(fit(even, noise = noise_constant())))
})

test_that("every solver passes unequal noise on by the squares of its weights", {
  relative <- 3 * growing$x^2 + 0.01
  for (solver in c("direct", "cg", "nystrom", "vecchia")) {
    fit <- withr::with_seed(
      1,
      kernel_ridge(y ~ x, growing[1:80, ], kernel = k_matern(0.4), lambda = 1e-3, solver = solver)
    )
    weights <- smoother_weights(fit, at)
    scales <- list(noise = 1, signal = 1 / 0.08, relative = 1 + relative[1:80])
    found <- in_job(function(job) {
      with_fit_system(fit, job, function(system, y) {
        constant <- system$variance(as.matrix(at), scales)
        estimate_variances(fit, constant, as.matrix(at), scales, 1, job)
      })
    })
    expect_equal(
      as.vector(found$varying - found$constant),
      c(weights^2 %*% relative[1:80]),
      tolerance = 2e-3
    )
  }
})

test_that("the variance's model is a penalised gamma regression", {
  basis <- cbind(1, growing$x, growing$x^2)
  squares <- (growing$y - sin(6 * growing$x))^2 + 0.01
  found <- in_job(function(job) gamma_regression(1e4, squares, basis, 2, job))
  peer <- glm(squares ~ basis - 1, Gamma("log"), control = list(epsilon = 1e-14, maxit = 100))
  expect_within(found$coefs, unname(coef(peer)), 1e-5)
  expect_within(found$covariance, unname(vcov(peer, dispersion = 2)), 1e-5)
})

test_that("prediction intervals follow skewed noise", {
  skewed <- function(x) 0.3 * (rexp(length(x)) - 1)
  new <- draw_curve_rows(5000, 2, skewed)
  limits <- predict(
    kernel_ridge(y ~ x, draw_curve_rows(1000, 1, skewed)),
    new,
    interval = "prediction",
    level = 0.9
  )
  expect_within(
    c(mean(new$y < limits[, "lwr"]), mean(new$y > limits[, "upr"])),
    c(0.05, 0.05),
    0.02
  )
})

test_that("noise_varying() weights the rows, and its estimate can be passed back", {
  fit <- kernel_ridge(y ~ x, growing, noise = noise_varying(~x))
  quiet <- data.frame(x = 1:20 / 100)
  error <- function(fit) mean((predict(fit, quiet) - sin(6 * quiet$x))^2)
  expect_lt(error(fit), error(kernel_ridge(y ~ x, growing)) / 2)
  expect_equal(fit$cv_error, 0.2, tolerance = 0.25)
  expect_null(weights(fit))
  expect_output(print(fit), "variance that changes with x")
  again <- kernel_ridge(y ~ x, growing, kernel = fit$kernel, lambda = fit$lambda, noise = fit$noise)
  expect_within(fitted(again), fitted(fit), 1e-8)
  expect_equal(fitted(kernel_ridge(y ~ x, growing, noise = noise_varying())), fitted(fit))
})

test_that("the variance may follow a variable that is no predictor", {
  labs <- draw_curve_rows(300, 1, function(x) rnorm(300, sd = c(0.1, 1)))
  labs$lab <- c("careful", "careless")
  fit <- kernel_ridge(y ~ x, labs, noise = noise_varying(~lab))
  new <- data.frame(x = c(NA, 0.5, 0.5), lab = c(NA, "careful", "careless"))
  limits <- predict(fit, new, interval = "prediction")
  expect_equal(unname(limits[, "upr"] - limits[, "lwr"]) / 3.92, c(NA, 0.1, 1), tolerance = 0.2)
  expect_false(anyNA(predict(fit, at, interval = "confidence")))
  expect_error(predict(fit, at, interval = "prediction"), "lab")
  expect_error(predict(fit, interval = "prediction"), "needs `newdata` with `lab`")
})

test_that("noise is checked", {
  expect_error(noise_varying(y ~ x), "one-sided")
  expect_error(kernel_ridge(y ~ x, growing, noise = "varying"), "`noise` must be")
  expect_error(kernel_ridge(Species ~ ., iris, noise = noise_varying()), "one numeric response")
  expect_error(kernel_ridge(y ~ x, growing, noise = noise_varying(~absent)), "absent")
})

test_that("counts that vary more than Poisson's get a warning under a constant noise", {
  withr::local_seed(1)
  x <- runif(300)
  counts <- rpois(300, exp(1.5 + sin(6 * x)))
  interval <- function(y, family) {
    predict(
      kernel_ridge(x, y, family = family, noise = noise_constant()),
      0.5,
      interval = "confidence"
    )
  }
  inflated <- counts * rbinom(300, 1, 0.7)
  expect_warning(interval(inflated, poisson()), "quasipoisson()", fixed = TRUE)
  expect_no_warning(interval(inflated, quasipoisson()))
  expect_no_warning(interval(counts, poisson()))
})
