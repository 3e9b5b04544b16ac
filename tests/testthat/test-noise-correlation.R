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
  expect_error(
    kernel_smooth(y > 0 ~ x, rows, family = binomial(), noise = noise_groups(~id)),
    "k\\(id\\)"
  )
  expect_error(kernel_smooth(y ~ x, rows, noise = noise_varying() + noise_groups(~id)), "only one")
  expect_error(noise_ar1(~time) + noise_groups(~id), "plus one correlated")
  expect_error(noise_ar1(~time, 1), "`rho`")
  expect_error(noise_ar1(), "one-sided")
  expect_error(noise_groups(~ a | b), "one-sided")
})

test_that("a named criterion sets lambda, on rows whose errors are made independent", {
  fit <- kernel_ridge(y ~ x, rows, noise = noise_groups(~id), criterion = "gcv")
  r <- oracle_groups(fit$noise$rho, rows$id)
  k <- gram(fit$kernel, rows["x"])
  gcv <- function(by) {
    oracle <- oracle_process(k, matrix(1, count), rows$y, by * count * fit$lambda, r)
    oracle$noise / (1 - oracle$df / count)
  }
  expect_equal(fit$score, gcv(1), tolerance = 1e-5)
  expect_lt(gcv(1), min(gcv(0.5), gcv(2)))
})

test_that("a variance that changes and a correlation are found together", {
  withr::local_seed(1)
  days <- data.frame(x = 1:500 / 500)
  days$y <- sin(6 * days$x) + (0.05 + 0.5 * days$x) * c(arima.sim(list(ar = 0.6), 500)) * 0.8
  fit <- kernel_ridge(y ~ x, days, noise = noise_ar1(~x) + noise_varying())
  expect_within(fit$noise$rho, 0.6, 0.1)
  ends <- data.frame(x = c(0.15, 0.85))
  widths <- predict(fit, ends, interval = "prediction") %*% c(0, -1, 1)
  expect_within(widths / 3.92 / (0.05 + 0.5 * ends$x), c(1, 1), 0.3)
  expect_output(print(fit), "changes with x; AR")
  again <- update(fit, kernel = fit$kernel, lambda = fit$lambda, noise = fit$noise)
  expect_equal(fitted(again), fitted(fit))
  expect_equal(fitted(update(fit, noise = list(noise_varying(), noise_ar1(~x)))), fitted(fit))
})

test_that("a family's draws share their group's effect, as numbers or as classes", {
  withr::local_seed(1)
  data <- data.frame(x = runif(600), id = gl(60, 10))
  data$event <- rbinom(600, 1, plogis(data$x + 2 * rnorm(60)[data$id]))
  spread <- function(events) sd(tapply(events == 1, data$id, mean))
  for (formula in c(event ~ x, factor(event) ~ x)) {
    fit <- kernel_ridge(formula, data, family = binomial(), noise = noise_groups(~id))
    expect_within(mean(vapply(simulate(fit, 20), spread, 0)), spread(data$event), 0.04)
  }
})

test_that("a family's likelihood integrates the groups' effects out", {
  withr::local_seed(1)
  data <- data.frame(x = runif(300), id = gl(50, 6))
  data$y <- rpois(300, exp(1 + sin(6 * data$x) + 0.7 * rnorm(50)[data$id]))
  fit <- kernel_ridge(y ~ x, data, family = poisson(), noise = noise_groups(~id))
  spread <- sqrt(fit$design$correlation$ratio * fit$working$dispersion)
  expect_within(spread, 0.7, 0.15)
  effects <- qnorm(ppoints(2000), sd = spread)
  of_group <- function(rows) {
    logs <- dpois(data$y[rows], outer(fitted(fit)[rows], exp(effects)), log = TRUE)
    log(mean(exp(colSums(logs))))
  }
  expect_within(c(logLik(fit)), sum(tapply(1:300, data$id, of_group)), 1)
  expect_equal(attr(logLik(fit), "df"), fit$df + 1)
})

test_that("print() says what a named criterion chose, and that no weights were given", {
  fit <- kernel_ridge(y ~ x, rows, noise = noise_varying() + noise_groups(~id), criterion = "gcv")
  expect_output(print(fit), "rho by restricted likelihood; lambda by generalised", width = 200)
  expect_output(print(fit), paste(count, "rows"))
})
