half_width <- function(fit, at) unname(diff(predict(fit, at, interval = "prediction")[1, 2:3]) / 2)

test_that("a fit that nearly interpolates has the forecast interval of arima()", {
  lake <- data.frame(year = 1875:1972, level = c(LakeHuron))
  expected <- 1.96 * c(predict(stats::arima(LakeHuron, c(1, 0, 0)))$se)
  fit <- function(kernel, ...) {
    kernel_ridge(level ~ year, lake, kernel = kernel, criterion = "reml", ...)
  }
  withr::local_seed(1)
  fits <- list(
    fit(k_exponential()),
    fit(1 * k_exponential()),
    fit(k_exponential(), solver = "cg"),
    fit(k_exponential(), solver = "nystrom")
  )
  for (fit in fits) {
    expect_equal(half_width(fit, 1973), expected, tolerance = 0.1)
  }
  expect_lt(half_width(kernel_smooth(level ~ year, lake, bandwidth = 0.3), 1950.5), 2)
})

test_that("its degrees of freedom are Satterthwaite's, and otherwise n - df", {
  x <- withr::with_seed(1, c(sort(stats::runif(59)), 0.5, 0.5))
  y <- sin(9 * x) + cos(seq_along(x)^2) / 5
  for (lambda in c(1e-6, 1e-4, 0.1)) {
    values <- gram(k_exponential(0.3), x)
    residual <- diag(61) - cbind(1, values) %*% oracle_ridge_map(values, lambda)
    trace <- sum(diag(residual))
    expected <- if (lambda == 0.1) trace else trace^2 / sum(residual^2)
    df <- function(kernel, ...) {
      predict(kernel_ridge(x, y, kernel = kernel, lambda = lambda, ...), 0.3, se.fit = TRUE)$df
    }
    expect_equal(df(k_exponential(0.3)), expected, tolerance = 0.01)
    expect_equal(df(1 * k_exponential(0.3)), expected, tolerance = 1e-6)
    expect_equal(df(k_exponential(0.3), rank = 61), expected, tolerance = 1e-4)
  }
})

test_that("the weights of proportions and rates are trials and exposures, as in glm()", {
  rows <- withr::with_seed(1, {
    rows <- data.frame(x = 1:30 / 10, trials = c(0, rep(200, 14), rep(50, 15)))
    transform(rows, hits = stats::rbinom(30, trials, stats::plogis(x - 1.5)))
  })
  rows$share <- rows$hits / pmax(rows$trials, 1)
  errors <- function(formula, family, ...) {
    fit <- kernel_ridge(formula, rows, ..., kernel = k_linear(), lambda = 1e-9, family = family)
    suppressWarnings(
      predict(fit, rows, se.fit = TRUE),
      classes = "kernfit_warning_dispersion"
    )$se.fit
  }
  of_glm <- function(...) {
    predict(glm(..., data = rows[-1, ]), rows, "response", se.fit = TRUE)$se.fit
  }
  counted <- of_glm(cbind(hits, trials - hits) ~ x, binomial)
  expect_equal(errors(share ~ x, binomial, trials), counted, tolerance = 1e-4)
  expect_equal(errors(cbind(hits, trials - hits) ~ x, binomial), counted, tolerance = 1e-4)
  rates <- of_glm(hits ~ x + offset(log(trials)), poisson) / rows$trials
  expect_equal(errors(share ~ x, poisson, trials)[-1], rates[-1], tolerance = 1e-4)
  # With whole responses, whole weights count rows, and fractional ones are relative.
  copies <- predict(glm(hits ~ x, poisson, rows, trials), rows, "response", se.fit = TRUE)$se.fit
  expect_equal(errors(hits ~ x, poisson, trials), copies, tolerance = 1e-4)
  expect_equal(errors(hits ~ x, poisson, trials * pi), errors(hits ~ x, poisson, trials / 1000))
})
