# Correlation that independent noise partly hides.

unit_ar1 <- function(n, rho) c(arima.sim(list(ar = rho), n)) * sqrt(1 - rho^2)

test_that("counts with a correlated rate and no trend have no curve", {
  chances <- vapply(
    1:6,
    function(seed) {
      withr::local_seed(seed)
      rows <- data.frame(t = 1:200, e = runif(200, 5, 15), b = unit_ar1(200, 0.5))
      rows$y <- rpois(200, rows$e * exp(0.4 * unit_ar1(200, 0.6)))
      fit <- kernel_ridge(y ~ b + k(t) + offset(log(e)), rows, family = poisson())
      expect_within(fit$noise$rho, 0.6, 0.3)
      anova(fit)["k(t)", "Pr(>Q)"]
    },
    0
  )
  expect_gt(min(chances), 0.01)
})

test_that("a trend is found under as much independent as correlated noise", {
  x <- 1:400 / 400
  is_found <- function(seed, fitter) {
    withr::local_seed(seed)
    fit <- fitter(x, sin(6 * x) + 0.3 * unit_ar1(400, 0.85) + rnorm(400, sd = 0.3))
    isTRUE(abs(fit$noise$rho - 0.85) < 0.15) && fit$df < 12
  }
  expect_true(all(vapply(1:3, is_found, NA, kernel_ridge)))
  # The smoother finds about half.
  expect_gte(sum(vapply(1:6, is_found, NA, kernel_smooth)), 2)
})

test_that("a smoother's ripples are no correlation", {
  for (seed in 1:5) {
    withr::local_seed(seed)
    x <- runif(400)
    expect_null(kernel_smooth(x, sin(3 * x) + 0.15 * sin(120 * x) + rnorm(400, sd = 0.3))$noise$rho)
  }
})

test_that("one noisy wave does not wander, but many do", {
  x <- 1:200 / 200
  expect_false(wanders(sin(30 * x)))
  expect_false(wanders(ifelse(x < 0.4, sin(90 * x) + sin(150 * x), 0)))
  expect_true(wanders(sin(30 * x) + 0.7 * sin(47 * x) + 0.5 * sin(66 * x)))
})

test_that("a term's test allows for the doubt about a strong correlation", {
  noise <- list(dispersion = 1, free = 100, df = 5)
  expect_within(score_chance(8, c(1, 1), noise), pf(4, 2, 5, lower.tail = FALSE), 0.002)
})

test_that("a curve that turns every few steps does not pass for strong correlation", {
  for (seed in c(54, 56, 162)) {
    rows <- withr::with_seed(seed, data.frame(x = 1:400, y = unit_ar1(400, 0.7)))
    fit <- kernel_ridge(y ~ x, rows)
    expect_within(fit$noise$rho, 0.7, 0.12)
    expect_lt(fit$df, 5)
  }
})

test_that("a panel's series have correlated errors, and the standard error of lme()", {
  skip_if_not_installed("nlme")
  withr::local_seed(1)
  rows <- expand.grid(day = 1:100, id = 1:6)
  series <- function() c(replicate(6, unit_ar1(100, 0.8)))
  rows$x <- series()
  rows$plain <- 0.5 * rows$x + rnorm(6)[rows$id] + rnorm(600)
  rows$y <- 0.5 * rows$x + rnorm(6)[rows$id] + series()
  expect_null(kernel_ridge(plain ~ x + k(day) + (1 | id), rows)$noise$rho)
  fit <- kernel_ridge(y ~ x + k(day) + (1 | id), rows)
  peer <- nlme::lme(y ~ x + day, rows, ~ 1 | id, nlme::corAR1())
  expect_within(fit$noise$rho, 0.8, 0.1)
  expect_within(coef(summary(fit))["x", 1:2], coef(summary(peer))["x", 1:2], 0.01)
  expect_equal(predict(fit, rows), fitted(fit), ignore_attr = TRUE)
  again <- update(fit, kernel = fit$kernel, lambda = fit$lambda, noise = fit$noise)
  expect_equal(fitted(again), fitted(fit), tolerance = 1e-6)
})

test_that("rare events in a panel are not correlated errors", {
  withr::local_seed(1)
  rows <- expand.grid(day = 1:100, id = factor(1:6))
  rows$y <- rbinom(600, 1, 0.05)
  expect_null(kernel_ridge(y ~ k(day) + (1 | id), rows, family = binomial())$noise$rho)
})

test_that("a panel's correlation is found where only a sample of its rows is left out", {
  withr::local_seed(1)
  rows <- expand.grid(day = 1:600, id = factor(1:20))
  rows$y <- rnorm(20)[rows$id] + c(replicate(20, unit_ar1(600, 0.8)))
  expect_within(kernel_ridge(y ~ day + (1 | id), rows)$noise$rho, 0.8, 0.03)
})
