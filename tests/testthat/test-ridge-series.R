# Ridge's default for a time series.

rmse <- function(predicted, truth) sqrt(mean((c(predicted) - c(truth))^2))
seasons_of <- function(fit) {
  if (is_structural(fit$kernel)) vapply(kernel_seasons(fit$kernel), `[[`, "", "name")
}
months_from <- function(count, by = "month") seq(as.Date("2001-01-01"), by = by, length.out = count)

# Three years of days with a weekend, a yearly wave, a line and AR(1) swings.
daily_rows <- function(seed, rho = 0.7, count = 1100) {
  withr::local_seed(seed)
  day <- as.Date("2019-01-01") + seq_len(count)
  mean <- sinpi(seq_len(count) / 182.62) + (format(day, "%u") > "5") / 2 + seq_len(count) / 1000
  swings <- if (rho > 0) 0.2 * c(stats::arima.sim(list(ar = rho), count)) else 0
  data.frame(day, mean, swings, y = mean + swings + rnorm(count, sd = 0.15), z = rnorm(count))
}

test_that("co2 is forecast for two years from its frequency alone", {
  fit <- kernel_ridge(window(co2, end = c(1995, 12)))
  ahead <- predict(fit, n.ahead = 24, interval = "prediction")
  later <- window(co2, 1996)
  expect_equal(tsp(ahead), tsp(later))
  expect_lt(rmse(ahead[, "fit"], later), 0.5)
  expect_true(all(ahead[, "lwr"] < later & later < ahead[, "upr"]))
  expect_output(print(fit), "Seasons: +every 12 steps")
  expect_output(print(summary(fit)), "season of 12")
  expect_within(average_effects(fit)$estimate, (co2[444] - co2[12]) / 36, 0.05)
})

test_that("R's seasonal series are forecast better than by repeating the last year", {
  for (x in list(AirPassengers, nottem, austres, JohnsonJohnson)) {
    count <- length(x) - 2 * frequency(x)
    fit <- kernel_ridge(ts(x[seq_len(count)], frequency = frequency(x)))
    later <- x[-seq_len(count)]
    naive <- rep(utils::tail(x[seq_len(count)], frequency(x)), 2)
    expect_lt(rmse(predict(fit, n.ahead = length(later)), later), rmse(naive, later))
  }
})

test_that("months and quarters as dates give the forecast of the ts", {
  for (x in list(USAccDeaths, UKgas)) {
    rows <- data.frame(date = months_from(length(x), paste(12 / frequency(x), "months")), y = c(x))
    fit <- kernel_ridge(y ~ date, rows)
    expect_identical(seasons_of(fit), "yearly")
    expect_within(predict(fit, n.ahead = 8), c(predict(kernel_ridge(x), n.ahead = 8)), sd(x) / 50)
  }
})

test_that("a December peak is a season, and a typing error is a wild row", {
  withr::local_seed(1)
  truth <- 1:72 / 30 + 40 * (1:72 %% 12 == 0)
  y <- truth[1:60] + rnorm(60)
  for (fit in list(kernel_ridge(months_from(60), y), kernel_ridge(ts(y, frequency = 12)))) {
    expect_null(fit$noise$multiples)
    expect_lt(rmse(predict(fit, n.ahead = 12), truth[61:72]), 1)
  }
  fit <- kernel_ridge(months_from(60), replace(y, 30, 9999))
  expect_identical(fit$noise$wild_names, "30")
  expect_lt(rmse(predict(fit, n.ahead = 12), truth[61:72]), 1)
})

test_that("days get a week and a year, whatever their order, type or gaps", {
  rows <- daily_rows(1, rho = 0)
  rows$y[c(5, 300:360)] <- NA
  fit <- kernel_ridge(y ~ day, rows[1:1000, ])
  expect_identical(seasons_of(fit), c("weekly", "yearly"))
  expect_output(print(fit), "Seasons: +weekly and yearly")
  expect_null(fit$noise$rho)
  expect_lt(rmse(predict(fit, rows), rows$mean), 0.05)
  shuffled <- rows[withr::with_seed(1, sample(1000)), ]
  expect_within(predict(kernel_ridge(y ~ day, shuffled), rows), predict(fit, rows), 1e-6)
  stamps <- transform(rows, day = .POSIXct(86400 * as.double(day), "UTC"))
  expect_within(predict(kernel_ridge(y ~ day, stamps[1:1000, ]), stamps), predict(fit, rows), 1e-6)
})

test_that("swings are the noise: the curve is the mean, and predictions use both parts", {
  rows <- daily_rows(2)
  held <- seq(10, 1100, 10)
  fit <- kernel_ridge(y ~ day, rows[-held, ])
  expect_false("swings" %in% part_roles(fit$kernel))
  expect_within(c(fit$noise$rho, fit$noise$correlated$share), c(0.7, 0.78), 0.1)
  expect_lt(rmse(fitted(fit), rows$mean[-held]), 0.1)
  band <- predict(fit, rows, interval = "confidence")
  expect_gt(mean(band[, "lwr"] < rows$mean & rows$mean < band[, "upr"]), 0.9)
  # It is the same model as that with the swings in the kernel.
  summed <- kernel_ridge(y ~ day, rows[-held, ], noise = noise_constant())
  expect_true("swings" %in% part_roles(summed$kernel))
  new <- data.frame(day = c(rows$day[held], max(rows$day) + 1:20))
  expect_within(predict(fit, new), predict(summed, new), 1e-6)
  widths <- function(fit) predict(fit, new, interval = "prediction") %*% c(0, -1, 1)
  expect_within(widths(fit) / widths(summed), rep(1, nrow(new)), 0.05)
})

test_that("the kernel or the bandwidth, with lambda and the noise, gives the fit again", {
  rows <- transform(daily_rows(3, count = 600), w = 1 + (z > 0))
  rows$count <- withr::with_seed(1, rpois(600, exp(3 + rows$mean + rows$swings)))
  fits <- list(
    kernel_ridge(USAccDeaths),
    kernel_ridge(y ~ day, rows, weights = w),
    kernel_ridge(y + z ~ z + k(day), rows),
    kernel_ridge(count ~ day, rows, family = poisson())
  )
  for (fit in fits) {
    expect_true(is_structural(fit$kernel))
    expect_named(bandwidth(fit), setdiff(fit$design$recipe$columns$name, "z"))
    again <- update(fit, kernel = fit$kernel, lambda = fit$lambda, noise = fit$noise)
    expect_within(predict(again), predict(fit), 1e-6)
    again <- update(fit, bandwidth = bandwidth(fit), lambda = fit$lambda, noise = fit$noise)
    expect_within(predict(again), predict(fit), 1e-6)
    expect_identical(predict(unserialize(serialize(fit, NULL))), predict(fit))
  }
  expect_within(vapply(fits[-1], function(fit) fit$noise$rho, 0), rep(0.7, 3), 0.2)
  expect_error(kernel_ridge(mpg ~ wt + hp, mtcars, kernel = fits[[1]]$kernel), "one predictor")
})

test_that("a covariate beside k(date) is estimated, and the test of the term sees its season", {
  withr::local_seed(1)
  rows <- data.frame(day = as.Date("2020-01-01") + 1:200, z = rnorm(200))
  rows$y <- (1:200 %% 7 == 2) + 0.5 * rows$z + rnorm(200, sd = 0.3)
  fit <- kernel_ridge(y ~ z + k(day), rows)
  peer <- lm(y ~ z + factor(1:200 %% 7), rows)
  expect_identical(seasons_of(fit), "weekly")
  expect_within(confint(fit)["z", ], confint(peer)["z", ], 0.01)
  expect_lt(anova(fit)["k(day)", 2], 1e-10)
  expect_identical(dim(simulate(fit, 2, seed = 1, type = "function")), c(200L, 2L))
})

test_that("counts and quantiles have seasons too", {
  rows <- daily_rows(4, rho = 0)
  rows$count <- withr::with_seed(1, rpois(1100, exp(1 + rows$mean)))
  fit <- kernel_ridge(count ~ day, rows[1:1050, ], family = poisson())
  expect_identical(seasons_of(fit), c("weekly", "yearly"))
  expect_lt(rmse(log(fitted(fit)), 1 + rows$mean[1:1050]), 0.08)
  band <- log(predict(fit, n.ahead = 50, interval = "confidence")) - 1 - rows$mean[1051:1100]
  expect_true(all(band[, "lwr"] < 0 & band[, "upr"] > 0 & band[, "upr"] - band[, "lwr"] < 0.7))
  fit <- kernel_ridge(y ~ day, rows[1:1050, ], loss = loss_quantile(0.9))
  expect_lt(rmse(predict(fit, n.ahead = 50), rows$mean[1051:1100] + 0.15 * qnorm(0.9)), 0.08)
})

test_that("hours follow summer time where the response does, and the sun where it does not", {
  skip_if_not("Europe/Berlin" %in% OlsonNames())
  withr::local_seed(1)
  time <- seq(as.POSIXct("2021-03-01", tz = "Europe/Berlin"), by = "hour", length.out = 24 * 56)
  for (zone in c("Europe/Berlin", "UTC")) {
    truth <- 2 * (as.POSIXlt(time, tz = zone)$hour %in% 8:17)
    fit <- kernel_ridge(time, truth + rnorm(length(time), sd = 0.3))
    expect_identical(seasons_of(fit), "daily")
    expect_lt(rmse(fitted(fit), truth), 0.07)
  }
})

test_that("an msts has each of its periods, and uneven times their seasons", {
  withr::local_seed(1)
  truth <- sinpi(1:700 / 5) + (1:700 %% 50 < 10)
  x <- ts(truth[1:600] + rnorm(600, sd = 0.2), frequency = 50)
  fit <- kernel_ridge(structure(x, msts = c(10, 50), class = c("msts", "ts")))
  expect_identical(seasons_of(fit), c("every 10 steps", "every 50 steps"))
  expect_lt(rmse(predict(fit, n.ahead = 100), truth[601:700]), 0.12)
  days <- runif(600, 0, 1000)
  truth <- sinpi(2 * days) + cospi(days / 182.62)
  fit <- kernel_ridge(.POSIXct(86400 * days, "UTC"), truth + rnorm(600, sd = 0.3))
  expect_identical(seasons_of(fit), c("daily", "yearly"))
  expect_lt(rmse(fitted(fit), truth), 0.1)
})

test_that("dates with no season get the fit of plain numbers, unless they wander", {
  withr::local_seed(1)
  day <- as.Date("2020-01-01") + 1:300
  for (truth in list(0, sin(1:300 / 50), sin(1:300 / 3))) {
    y <- truth + rnorm(300, sd = 0.3)
    expect_equal(fitted(kernel_ridge(day, y)), fitted(kernel_ridge(as.double(day), y)))
  }
  expect_output(print(kernel_ridge(ts(rnorm(120), frequency = 12))), "Seasons: +none found")
  skip_if_not_installed("ggplot2")
  spending <- as.data.frame(ggplot2::economics)
  fit <- kernel_ridge(pce ~ date, spending[1:550, ])
  expect_identical(seasons_of(fit), character())
  later <- spending$pce[551:574]
  expect_lt(rmse(predict(fit, n.ahead = 24), later), rmse(spending$pce[550], later))
})

test_that("a long series is searched on runs of its rows, and fitted on them all", {
  withr::local_seed(1)
  hours <- 1:20048
  truth <- sinpi(hours / 12) + sinpi(hours / 84) / 2 + 2 * sinpi(hours / 4383)
  time <- .POSIXct(3600 * hours, "UTC")
  fit <- kernel_ridge(time[1:20000], truth[1:20000] + rnorm(20000, sd = 0.5))
  expect_identical(seasons_of(fit), c("daily", "weekly", "yearly"))
  expect_lt(min(fit$tuning$rows), 20000)
  expect_lt(rmse(predict(fit, n.ahead = 48), truth[-(1:20000)]), 0.08)
})

test_that("constant, exact and very short series are continued", {
  continued <- function(y, frequency) {
    c(predict(kernel_ridge(ts(y, frequency = frequency)), n.ahead = 4))
  }
  expect_within(continued(rep(5, 48), 12), rep(5, 4), 1e-9)
  expect_within(continued(1:48, 12), 49:52, 1e-2)
  expect_within(continued(rep(1:12, 5), 12), 1:4, 1e-2)
  expect_within(continued(c(1, 5, 2, 3, 2, 6, 3, 4), 4), c(3, 7, 4, 5), 0.3)
})

test_that("a series' average slope is its trend's, and its quantiles take in its swings", {
  withr::local_seed(1)
  days <- data.frame(date = as.Date("2022-01-01") + 1:400)
  week <- rep_len(c(0, 0.3, 0.3, 0.6, 1.2, -1.5, -1.8), 400)
  days$y <- 0.02 * 1:400 + 3 * week + 0.5 * c(arima.sim(list(ar = 0.6), 400))
  effect <- average_effects(kernel_ridge(y ~ date, days))
  expect_within(effect$estimate, 0.02, 0.003)
  expect_lt(effect$std.error, 0.003)
  fit <- kernel_ridge(y ~ date, days, loss = loss_quantile(c(0.1, 0.9)))
  expect_within(colMeans(days$y < fitted(fit)), c(0.1, 0.9), 0.04)
})

test_that("a yearly series that wanders is forecast from its last level", {
  sales <- window(BJsales, end = 128)
  expect_within(predict(kernel_ridge(sales), n.ahead = 22), window(BJsales, start = 129), 8)
})
