test_that("errors are the sandwich, and intervals that of the next even degree", {
  set.seed(1)
  x <- round(runif(120), 2)
  y <- sin(6 * x) + rnorm(120, sd = x)
  weights <- rexp(120)
  at <- c(0.05, 0.3, 0.8)
  for (degree in 0:3) {
    fit <- kernel_smooth(x, y, weights, bandwidth = 0.15, degree = degree)
    smoother <- function(degree) {
      oracle_smoother(x, at, oracle_gaussian(at, x, 0.15), degree, weights)
    }
    error <- function(degree) sqrt(drop(smoother(degree)^2 %*% residuals(fit, "loo")^2))
    result <- predict(fit, at, se.fit = TRUE, interval = "confidence", level = 0.9)
    expect_within(result$se.fit, error(degree), 1e-8)
    expect_equal(result$df, 120 - sum(hatvalues(fit)))
    higher <- c(2, 2, 4, 4)[degree + 1]
    upper <- smoother(higher) %*% y + qt(0.95, result$df) * error(higher)
    expect_within(result$fit[, "upr"], pmax(upper, predict(fit, at)), 1e-7)
    expect_identical(result$fit[, "fit"], predict(fit, at))
  }
})

test_that("intervals cover the curve and new responses under unequal variance", {
  set.seed(2)
  curve <- function(x) sin(2 * pi * x)
  noise <- function(x) 0.1 + 0.5 * x
  at <- seq(0.05, 0.95, by = 0.05)
  covered <- replicate(60, {
    x <- runif(400)
    fit <- kernel_smooth(x, curve(x) + rnorm(400, sd = noise(x)))
    mean <- predict(fit, at, interval = "confidence")
    new <- predict(fit, at, interval = "prediction")
    share <- pnorm(new[, "upr"], curve(at), noise(at)) - pnorm(new[, "lwr"], curve(at), noise(at))
    c(
      mean(mean[, "lwr"] <= curve(at) & curve(at) <= mean[, "upr"]),
      mean(share[1:5]),
      mean(share[15:19])
    )
  })
  expect_within(rowMeans(covered), rep(0.95, 3), 0.03)
})

test_that("a family's errors are those of the sandwich, on either scale", {
  set.seed(3)
  x <- runif(200)
  y <- rpois(200, exp(1 + x))
  fit <- kernel_smooth(x, y, bandwidth = 1e6, family = poisson())
  global <- glm(y ~ x, family = poisson)
  bread <- vcov(global)
  sandwich <- bread %*% crossprod(cbind(1, x) * residuals(fit, "loo")) %*% bread
  link <- predict(fit, 0, type = "link", se.fit = TRUE)
  expect_equal(link$se.fit, sqrt(sandwich[1, 1]), tolerance = 1e-4)
  expect_equal(predict(fit, 0, se.fit = TRUE)$se.fit, link$se.fit * exp(link$fit))
  expect_error(predict(fit, 0, interval = "prediction"), class = "kernfit_error_unsupported")
})

test_that("intervals hold the estimate for classes, neighbours, gaps and many predictors", {
  skip_if_not_installed("MASS")
  fits <- list(
    kernel_smooth(type ~ glu, MASS::Pima.tr),
    kernel_smooth(dist ~ speed, cars, bandwidth = bw_neighbors(15)),
    kernel_smooth(dist ~ speed, cars, kernel = k_box(0.5)),
    kernel_smooth(mpg ~ ., mtcars, bandwidth = 3 * sapply(mtcars[-1], sd))
  )
  for (fit in fits) {
    limits <- predict(fit, interval = if (fit$probabilities) "confidence" else "prediction")
    expect_true(all(
      is.finite(limits) & limits[, "lwr"] <= limits[, "fit"] & limits[, "fit"] <= limits[, "upr"]
    ))
  }
  expect_true(all(abs(predict(fits[[1]], interval = "confidence") - 0.5) <= 0.5))
  expect_warning(empty <- predict(fits[[3]], c(10, 100), interval = "confidence"), "1 point has")
  expect_identical(rowSums(is.na(empty)), c("1" = 0, "2" = 3))
})
