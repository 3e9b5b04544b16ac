rows <- mixed_rows()
count <- nrow(rows)
at <- data.frame(x = c(0.2, 0.25, 0.9))
scaled <- function(r) r / sqrt(outer(rows$weight, rows$weight)) * mean(rows$weight)
cases <- list(
  list(noise_ar1(~time, 0.6), oracle_series(0.6, rows$time)),
  list(noise_ar1(~ time | g, 0.8), oracle_series(0.8, rows$time, as.integer(rows$g))),
  list(noise_groups(~id, 0.4), oracle_groups(0.4, rows$id)),
  list(noise_groups(~ id + g, 0.7), oracle_groups(0.7, paste(rows$id, rows$g))),
  list(noise_ar1(~time, 0), diag(count))
)

test_that("ridge with correlated errors is generalised least squares", {
  k <- gaussian_matrix(rows$x, rows$x, 0.3)
  for (case in cases) {
    r <- scaled(case[[2]])
    fit <- kernel_ridge(y ~ x, rows, weight, bandwidth = 0.3, lambda = 0.01, noise = case[[1]])
    oracle <- oracle_process(k, matrix(1, count), rows$y, count * 0.01, r)
    expect_within(smoother_weights(fit), oracle$smoother, 1e-6)
    expect_within(hatvalues(fit), diag(oracle$smoother), 1e-6)
    new <- oracle$posterior(
      gaussian_matrix(rows$x, at$x, 0.3),
      gaussian_matrix(at$x, at$x, 0.3),
      matrix(1, 1, 3)
    )
    found <- predict(fit, at, se.fit = TRUE)
    expect_within(c(found$fit, found$se.fit), c(new$estimates, sqrt(diag(new$covariance))), 1e-6)
    without <- oracle_process(k[-1, -1], matrix(1, count - 1), rows$y[-1], count * 0.01, r[-1, -1])
    left_out <- without$posterior(k[-1, 1, drop = FALSE], 1, cbind(1))$estimates
    expect_within(residuals(fit, "loo")[1], rows$y[1] - left_out, 1e-6)
    squares <- oracle$noise * (count - oracle$df)
    likelihood <- -(count * log(2 * pi * squares / count) + count + c(determinant(r)$modulus)) / 2
    expect_equal(c(logLik(fit)), likelihood, tolerance = 1e-6)
    expect_equal(sigma(fit), sqrt(oracle$noise * mean(rows$weight)), tolerance = 1e-6)
  }
})

test_that("a smoother's standard error and criterion count the correlation", {
  for (case in cases[2:3]) {
    r <- scaled(case[[2]])
    fit <- kernel_smooth(y ~ x, rows, weight, bandwidth = bw_grid(c(0.1, 0.2)), noise = case[[1]])
    weights <- smoother_weights(fit, at)
    variances <- sigma(fit)^2 / mean(rows$weight) * rowSums(weights * (weights %*% r))
    expect_equal(predict(fit, at, se.fit = TRUE)$se.fit, sqrt(variances), tolerance = 1e-6)
    shares <- rows$weight / mean(rows$weight)
    spent <- sum(shares * diag(smoother_weights(fit) %*% r))
    expect_equal(
      fit$score,
      mean(shares * residuals(fit)^2) / (1 - spent / count)^2,
      tolerance = 1e-6
    )
  }
})

test_that("rho maximises the restricted likelihood, and passes back", {
  k <- gaussian_matrix(rows$x, rows$x, 0.3)
  correlations <- list(
    function(rho) oracle_series(rho, rows$time),
    function(rho) oracle_groups(rho, rows$id)
  )
  noises <- list(noise_ar1(~time), noise_groups(~id))
  for (j in 1:2) {
    fit_with <- function(noise) {
      kernel_ridge(
        y ~ z + g + k(x),
        rows,
        weight,
        bandwidth = 0.3,
        lambda = 0.01,
        criterion = "reml",
        noise = noise
      )
    }
    fit <- fit_with(noises[[j]])
    deviance <- function(rho) {
      oracle_process(
        k,
        model.matrix(~ z + g, rows),
        rows$y,
        count * 0.01,
        scaled(correlations[[j]](rho))
      )$deviance
    }
    expect_within(fit$noise$rho, optimize(deviance, 0:1)$minimum, 0.005)
    expect_equal(attr(logLik(fit), "df"), fit$df + 2)
    expect_equal(
      predict(fit_with(fit$noise), rows, se.fit = TRUE),
      predict(fit, rows, se.fit = TRUE)
    )
  }
})

test_that("simulated responses have the errors' covariance", {
  for (case in cases[2:3]) {
    fit <- kernel_ridge(y ~ x, rows, weight, bandwidth = 0.3, lambda = 0.01, noise = case[[1]])
    errors <- (as.matrix(simulate(fit, 4000, seed = 1)) - fitted(fit)) *
      sqrt(rows$weight) /
      sigma(fit)
    expect_within(tcrossprod(errors) / 4000, case[[2]], 0.1)
  }
})

test_that("a default fit warns of AR(1) errors, and with noise_ar1() finds the trend", {
  withr::local_seed(1)
  days <- data.frame(day = as.Date("2020-01-01") + 1:400, trend = sin(6 * 1:400 / 400))
  days$y <- days$trend + 0.3 * c(arima.sim(list(ar = 0.6), 400))
  days <- days[sample(400), ]
  for (fitter in c(kernel_ridge, kernel_smooth)) {
    expect_warning(
      fit <- fitter(y ~ day, days),
      "noise_ar1\\(~ day\\)",
      class = "kernfit_warning_correlation"
    )
    expect_gt(fit$df, 50)
    fit <- fitter(y ~ day, days, noise = noise_ar1(~day))
    expect_within(fit$noise$rho, 0.6, 0.1)
    expect_lt(fit$df, 12)
    expect_within(fitted(fit), days$trend, 0.35)
  }
  expect_no_warning(kernel_smooth(y ~ day, days, noise = noise_constant()))
  # The errors follow the rows, and not the predictor.
  days$x <- runif(400)
  expect_no_warning(kernel_smooth(y ~ x, days[order(days$day), ]))
})

test_that("cycles, steps and chirps with independent errors give no warning", {
  withr::local_seed(1)
  x <- 1:400 / 400
  for (curve in list(
    sin(2 * pi * 400 * x / 24),
    3 * (x > 0.5),
    5 * sqrt(x * (1 - x)) * sin(6.6 / (x + 0.05))
  )) {
    expect_no_warning(kernel_smooth(x, curve + rnorm(400, sd = 0.3)))
  }
  expect_no_warning(kernel_smooth(x, sin(20 * x) + rnorm(400, sd = 0.01)))
})

test_that("a smoother takes a constant or a changing variance", {
  withr::local_seed(1)
  wide <- data.frame(x = runif(600))
  wide$y <- wide$x + rnorm(600, sd = 0.05 + wide$x)
  ends <- data.frame(x = c(0.15, 0.85))
  fit <- kernel_smooth(y ~ x, wide, bandwidth = 0.1, noise = noise_constant())
  weights <- smoother_weights(fit, ends)
  expect_equal(
    predict(fit, ends, se.fit = TRUE)$se.fit,
    sigma(fit) * sqrt(rowSums(weights^2)),
    tolerance = 1e-6
  )
  varying <- kernel_smooth(y ~ x, wide, bandwidth = 0.1, noise = noise_varying())
  expect_equal(fitted(varying), fitted(fit))
  limits <- predict(varying, ends, interval = "prediction")
  expect_within((limits[, "upr"] - limits[, "lwr"]) / 3.92 / (0.05 + ends$x), c(1, 1), 0.2)
  expect_gt(logLik(varying), logLik(fit) + 50)
  expect_within(
    sigma(kernel_ridge(y ~ k(x), wide, noise = noise_varying())),
    sqrt(mean((0.05 + wide$x)^2)),
    0.05
  )
})

test_that("a noise that does not suit the data is refused by name", {
  refuses <- function(noise, pattern, ...) {
    for (fitter in c(kernel_ridge, kernel_smooth)) {
      expect_error(fitter(y ~ x, rows, noise = noise, ...), pattern, class = "kernfit_error")
    }
  }
  refuses(noise_ar1(~ round(time)), "tied")
  refuses(noise_ar1(~g), "numbers or dates")
  refuses(noise_ar1(~ replace(time, 1, NA)), "every row")
  refuses(noise_groups(~time), "several rows")
  refuses(noise_groups(~id), "k\\(id\\)", family = gaussian("log"), subset = rows$y > 0)
  expect_error(
    kernel_ridge(y ~ x, rows, noise = noise_ar1(~time), criterion = "loo"),
    "`criterion`"
  )
  expect_error(noise_ar1(~time, 1), "`rho`")
  expect_error(noise_ar1(), "one-sided")
  expect_error(noise_groups(~ a | b), "one-sided")
})
