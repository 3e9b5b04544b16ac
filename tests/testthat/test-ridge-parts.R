seasons <- function(count = 96, period = 12, seed = 1) {
  truth <- function(t) 0.05 * t + 2 * sin(2 * pi * t / period) + cos(4 * pi * t / period)
  t <- seq_len(count)
  list(t = t, y = truth(t) + withr::with_seed(seed, rnorm(count, sd = 0.3)), truth = truth)
}

weights_of <- function(kernel) vapply(kernel$parts, function(part) part$multiple %||% NA_real_, 0)

test_that("a sum's fit does not depend on the units, by any criterion, loss or solver", {
  skip_if_not_installed("MASS")
  births <- MASS::birthwt
  kernel <- k_on(k_linear(), "smoke") + k_on(k_spline(), "w")
  calls <- list(
    list(),
    list(criterion = "reml"),
    list(solver = "cg"),
    list(rank = 30),
    list(family = Gamma("log"))
  )
  for (arguments in calls) {
    fits <- lapply(c(1, 0.4536, 453.6), function(unit) {
      births$w <- births$lwt * unit
      call <- c(list(bwt ~ smoke + w, births, kernel = kernel), arguments)
      fitted(withr::with_seed(1, do.call(kernel_ridge, call)))
    })
    expect_within(unlist(fits), rep(fits[[1]], 3), 1e-3 * sd(births$bwt))
  }
  fit <- kernel_ridge(bwt ~ smoke + w, transform(births, w = lwt), kernel = kernel)
  effect <- diff(predict(fit, data.frame(smoke = 0:1, w = 130)))
  expect_true(effect > -270 && effect < -150)
})

test_that("so it is for additive splines, and for linear parts far from 0", {
  skip_if_not_installed("MASS")
  boston <- MASS::Boston[seq(1, 506, 3), c("medv", "lstat", "rm", "dis")]
  other <- transform(boston, lstat = lstat * 1e4, rm = rm / 1e3 + 2000, dis = dis * 7)
  for (part in list(k_spline(), k_linear())) {
    kernel <- k_on(part, "lstat") + k_on(part, "rm") + k_on(part, "dis")
    fits <- lapply(list(boston, other), function(d) kernel_ridge(medv ~ ., d, kernel = kernel))
    expect_within(fitted(fits[[1]]), fitted(fits[[2]]), 1e-3 * sd(boston$medv))
  }
})

test_that("the weights are those of a mixed model's variance components", {
  skip_if_not_installed("nlme")
  oats <- as.data.frame(nlme::Oats)
  oats[c("Block", "plot")] <- list(
    factor(oats$Block, ordered = FALSE),
    paste(oats$Block, oats$Variety)
  )
  kernel <- k_on(k_linear(), "Block") + k_on(k_linear(), "plot")
  fit <- kernel_ridge(yield ~ Block + plot, oats, kernel = kernel, criterion = "reml")
  mixed <- nlme::lme(yield ~ 1, oats, ~ 1 | Block / plot)
  ratios <- unlist(as.matrix(mixed$modelStruct$reStruct))[c("Block", "plot")]
  expect_equal(weights_of(fit$kernel) / (72 * fit$lambda), unname(ratios), tolerance = 0.01)
})

test_that("a written factor or a given lambda fixes a sum's weights", {
  data <- seasons()
  fit_with <- function(kernel, ...) kernel_ridge(data$t, data$y, kernel = kernel, ...)
  cycle <- k_periodic(2, 12)
  trend <- k_gaussian(100)
  fit <- fit_with(cycle + trend)
  expect_false(anyNA(weights_of(fit$kernel)))
  expect_output(print(fit), "weights and lambda")
  expect_identical(fitted(fit_with(fit$kernel, lambda = fit$lambda)), fitted(fit))

  expect_identical(weights_of(fit_with(1 * cycle + trend)$kernel), c(1, NA))
  expect_identical(weights_of(fit_with(cycle + trend, lambda = 1:2 / 100)$kernel), c(NA_real_, NA))
  for (written in list(2 * cycle * trend + trend, k_on(2 * cycle, 1) + trend)) {
    expect_named(fit_with(written)$tuning, c("lambda", "criterion", "score"))
  }
  nested <- fit_with(3 * (cycle + k_matern(1)) + trend)$kernel
  expect_identical(weights_of(nested), c(3, NA))
  expect_false(anyNA(weights_of(nested$parts[[1]]$parts[[1]])))
})

test_that("every solver forecasts with the estimated weights", {
  kernel <- k_periodic(period = 12) + k_gaussian()
  error_of <- function(seed, solver) {
    data <- seasons(seed = seed)
    fit <- withr::with_seed(seed, kernel_ridge(data$t, data$y, kernel = kernel, solver = solver))
    expect_false(anyNA(weights_of(fit$kernel)))
    sqrt(mean((predict(fit, 97:108) - data$truth(97:108))^2))
  }
  for (solver in c("direct", "cg", "nystrom")) {
    expect_lt(error_of(1, solver), 0.3)
  }
  # One draw of random features in four misses the trend.
  expect_lt(median(vapply(1:7, error_of, 0, "features")), 0.3)
})

test_that("on co2, trend, cycle and wiggles each get their own part", {
  air <- data.frame(year = as.vector(time(co2)), ppm = as.vector(co2))
  kernel <- k_gaussian() + k_periodic(period = 1) * k_gaussian() + k_matern()
  fit <- kernel_ridge(ppm ~ year, air[1:384, ], kernel = kernel, criterion = "reml")
  # The best of ten starts in plain R; bench/sums.R repeats that search.
  expect_lt(fit$score, 0.082028)
  expect_lt(sqrt(mean((predict(fit, air) - air$ppm)[-(1:384)]^2)), 2.4)
  withr::local_pdf(NULL)
  expect_silent(plot(fit, "tuning"))
})

test_that("a forecast is the same whether time is a number, a date or a date-time", {
  data <- seasons()
  forecast <- function(as_time, period) {
    kernel <- k_periodic(period = period) * k_gaussian() + k_linear()
    fit <- kernel_ridge(y ~ t, data.frame(t = as_time(data$t), y = data$y), kernel = kernel)
    predict(fit, data.frame(t = as_time(97:120)))
  }
  plain <- forecast(identity, 12)
  expect_lt(sqrt(mean((plain - data$truth(97:120))^2)), 0.3)
  weekly <- function(t) as.Date("2020-01-01") + 7 * t
  hourly <- function(t) as.POSIXct("2020-01-01", tz = "UTC") + 3600 * t
  expect_within(forecast(weekly, 84), plain, 1e-3)
  expect_within(forecast(hourly, 43200), plain, 1e-3)
  expect_within(forecast(weekly, as.difftime(12, units = "weeks")), plain, 1e-3)
  expect_within(forecast(hourly, as.difftime(0.5, units = "days")), plain, 1e-3)
})

test_that("an unknown period is found, at even or uneven times and beside a trend", {
  for (seed in 1:6) {
    set.seed(seed)
    period <- runif(1, 4, 25)
    t <- if (seed %% 2 == 0) 1:120 else runif(120, 0, 120)
    y <- (t / 40)^2 + exp(sin(2 * pi * t / period)) + rnorm(120, sd = 0.3)
    fit <- kernel_ridge(t, y, kernel = k_periodic() + k_gaussian())
    expect_equal(kernel_leaves(fit$kernel)[[1]]$period[[1]], period, tolerance = 0.01)
  }
  expect_output(print(fit), "period, weights and lambda", width = 200)
})

test_that("a period is told from its stronger harmonic, and from another period", {
  set.seed(1)
  t <- 1:200
  y <- sin(2 * pi * t / 20) / 2 + sin(4 * pi * t / 20) + rnorm(200, sd = 0.2)
  expect_equal(kernel_ridge(t, y, kernel = k_periodic())$kernel$period[[1]], 20, tolerance = 0.01)
  fit <- kernel_ridge(t, y + sin(2 * pi * t / 7.3), kernel = k_periodic() + k_periodic())
  periods <- vapply(kernel_leaves(fit$kernel), `[[`, 0, "period")
  expect_equal(sort(periods), c(7.3, 20), tolerance = 0.01)
  counts <- kernel_ridge(t, rpois(200, exp(1 + y)), kernel = k_periodic(), family = poisson())
  expect_equal(counts$kernel$period[[1]], 20, tolerance = 0.01)
  given <- kernel_ridge(t, y, kernel = k_periodic(3), lambda = 1e-3)
  expect_equal(given$kernel$period[[1]], 20, tolerance = 0.01)
})

test_that("only ridge estimates a period, and the others say so", {
  unknown <- k_periodic(1)
  refused <- function(code) expect_error(code, "needs its `period`", class = "kernfit_error")
  refused(kernel_smooth(dist ~ speed, cars, kernel = unknown))
  refused(kernel_pca(cars, kernel = unknown + k_linear()))
  refused(spectral_embed(cars, kernel = unknown))
  refused(kernel_features(unknown, cars))
  refused(plot(unknown))
  expect_output(print(k_periodic()), "k_periodic()", fixed = TRUE)
})

test_that("a duration is a bandwidth in its predictor's own units", {
  days <- data.frame(t = as.Date("2020-01-01") + 0:59, y = sin(0:59 / 5))
  week <- as.difftime(1, units = "weeks")
  for (fitter in list(kernel_smooth, function(...) kernel_ridge(..., lambda = 0.01))) {
    expect_identical(bandwidth(fitter(y ~ t, days, bandwidth = week)), c(t = 7))
    expect_identical(bandwidth(fitter(y ~ t, days, kernel = k_cauchy(week))), c(t = 7))
    expect_identical(
      fitter(y ~ t, days, bandwidth = bw_grid(week * 1:2))$tuning$bandwidth,
      c(7, 14)
    )
    expect_identical(bandwidth(fitter(y ~ as.POSIXct(t), days, bandwidth = week))[[1]], 604800)
    expect_error(fitter(y ~ as.double(t), days, bandwidth = week), "not hold dates")
  }
  expect_identical(bandwidth(kernel_density(~t, days, bandwidth = week)), c(t = 7))
  expect_identical(gram(k_periodic(week / 7, week), days$t), gram(k_periodic(1, 7), days$t))
  hours <- as.difftime(0:2, units = "hours")
  expect_identical(gram(k_gaussian(week), hours), gram(k_gaussian(168), 0:2))
  expect_match(format(k_gaussian(week)), "as.difftime(1, units = \"weeks\")", fixed = TRUE)
})
