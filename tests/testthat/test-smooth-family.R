local_glm <- function(formula, data, family, at, bandwidth, ...) {
  data$x <- data$x - at
  near <- dnorm(data$x, sd = bandwidth)
  environment(formula) <- environment()
  suppressWarnings(coef(glm(
    formula,
    family,
    data,
    weights = near,
    epsilon = 1e-14,
    maxit = 200,
    ...
  )))
}

test_that("each family's local fit is a weighted glm()", {
  set.seed(1)
  x <- runif(150)
  counts <- rpois(150, 8 + 3 * sin(5 * x))
  coins <- rbinom(150, 1, plogis(sin(5 * x)))
  sizes <- rgamma(150, 8, 8 / (2 + x))
  cases <- list(
    list(coins, binomial(), binomial("probit"), binomial("cloglog"), binomial("cauchit")),
    list(counts, poisson(), poisson("sqrt"), quasipoisson("identity")),
    list(sizes, Gamma(), Gamma("log"), inverse.gaussian(), gaussian("log"))
  )
  for (case in cases) {
    data <- data.frame(x = x, y = case[[1]])
    for (family in case[-1]) {
      fit <- kernel_smooth(y ~ x, data, bandwidth = 0.2, family = family)
      expected <- local_glm(y ~ x, data, family, 0.4, 0.2)
      expect_within(predict(fit, 0.4, type = "link"), expected[1], 1e-6)
      expect_within(predict(fit, 0.4), family$linkinv(expected[1]), 1e-6)
      expect_within(predict(fit, 0.4, type = "link", deriv = 1), expected[2], 1e-5)
    }
  }
})

test_that("offsets, trials and factors work as in glm()", {
  skip_if_not_installed("MASS")
  set.seed(2)
  data <- data.frame(x = round(runif(80), 1), time = runif(80, 1, 50), trials = c(0, rpois(79, 5)))
  data$events <- rpois(80, data$time * exp(data$x - 2))
  data$wins <- rbinom(80, data$trials, data$x)
  rates <- kernel_smooth(events ~ x + offset(log(time)), data, bandwidth = 0.3, family = poisson)
  expected <- local_glm(events ~ x + offset(log(time)), data, poisson(), 0.5, 0.3)[[1]]
  expect_within(predict(rates, data.frame(x = 0.5, time = 10)), 10 * exp(expected), 1e-7)

  formula <- cbind(wins, trials - wins) ~ x
  shares <- kernel_smooth(formula, data, bandwidth = 0.3, family = "binomial")
  expect_within(
    predict(shares, 0.5, type = "link"),
    local_glm(formula, data, binomial(), 0.5, 0.3)[1],
    1e-7
  )

  wide <- kernel_smooth(type ~ glu, MASS::Pima.tr, bandwidth = 1e8, family = binomial())
  global <- glm(type ~ glu, binomial, MASS::Pima.tr, epsilon = 1e-14)
  expect_equal(predict(wide, type = "prob")[, "Yes"], fitted(global))
  expect_equal(hatvalues(wide), hatvalues(global), tolerance = 1e-6)
})

test_that("the score is the deviance of refits without each row", {
  set.seed(3)
  data <- data.frame(x = round(runif(40), 1), y = rpois(40, 3))
  fit <- kernel_smooth(
    y ~ x,
    data,
    bandwidth = bw_grid(0.3),
    family = poisson(),
    criterion = cv_folds(Inf)
  )
  means <- vapply(
    1:40,
    function(i) exp(local_glm(y ~ x, data[-i, ], poisson(), data$x[i], 0.3)[[1]]),
    0
  )
  expect_equal(fit$score, mean(poisson()$dev.resids(data$y, means, 1)))
  expect_within(residuals(fit, "loo"), data$y - means, 1e-7)
})

test_that("separation and runs of zeros give finite, right answers", {
  x <- 1:60
  fit <- kernel_smooth(x, x > 30, family = binomial())
  expect_true(all(is.finite(predict(fit, type = "link"))))
  expect_identical(fitted(fit) > 0.5, x > 30)
  limits <- predict(fit, c(1, 30.5, 500), interval = "confidence")
  expect_true(all(limits >= 0 & limits <= 1))
  counts <- kernel_smooth(x, c(numeric(40), 1:20), bandwidth = 2, family = poisson())
  expect_lt(max(fitted(counts)[1:20]), 1e-6)
  expect_within(fitted(counts)[50], 10, 0.5)
  expect_lt(max(fitted(kernel_smooth(x, numeric(60), bandwidth = 5, family = poisson()))), 1e-10)
  # One over the mean, as a straight line, turns negative within reach of the kernel's tail.
  steep <- kernel_smooth(x, exp(x / 6), bandwidth = 1, family = Gamma())
  expect_within(log(fitted(steep)), x / 6, 0.03)
})

test_that("a local likelihood agrees with locfit", {
  skip_if_not_installed("locfit")
  x <- 1860:1959 + 0
  y <- as.vector(discoveries)
  at <- c(1870, 1900, 1950)
  peer <- locfit::locfit.raw(x, y, alpha = c(0, 15), deg = 2, family = "poisson", ev = at)
  fit <- kernel_smooth(x, y, kernel = k_tricube(15), degree = 2, family = poisson())
  expect_within(predict(fit, at), predict(peer, where = "fitp"), 1e-5)
})

test_that("a response that does not suit the family is refused", {
  skip_if_not_installed("MASS")
  smooth <- function(y, family) kernel_smooth(1:6, y, bandwidth = 1, family = family)
  expect_error(smooth(1:6, binomial()), "between 0 and 1", class = "kernfit_error_data")
  expect_error(smooth(-1:4, poisson()), "negative", class = "kernfit_error_data")
  expect_error(smooth(0:5, Gamma()), "above 0", class = "kernfit_error_data")
  expect_error(smooth(gl(3, 2), binomial()), "3 levels", class = "kernfit_error_data")
  expect_error(smooth(1:6, "weibull"), "`family`", class = "kernfit_error_argument")
  expect_error(smooth(1:6, MASS::negative.binomial(2)), class = "kernfit_error_unsupported")
  expect_error(smoother_weights(smooth(1:6, poisson())), class = "kernfit_error_unsupported")
  expect_identical(
    fitted(smooth(c(1, 5, 2, 6, 3, 1), gaussian())),
    fitted(smooth(c(1, 5, 2, 6, 3, 1), NULL))
  )
})

test_that("a large likelihood is tuned on a grid, with all its rows", {
  set.seed(4)
  x <- runif(1500)
  y <- rbinom(1500, 1, plogis(2 * sin(7 * x)))
  fit <- kernel_smooth(x, y, family = binomial(), bandwidth = bw_grid(c(0.03, 0.07, 0.3)))
  expect_identical(fit$scored_rows, 1500L)
  expect_identical(unname(bandwidth(fit)), 0.07)
  exact <- mean(binomial()$dev.resids(y, y - residuals(fit, "loo"), 1))
  expect_equal(fit$score, exact, tolerance = 1e-3)
})
