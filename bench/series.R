# The default's forecasts of time series, beside the forecast package's.

source("bench/harness.R")

by_kernfit <- function(train, horizon) {
  predict(kernfit::kernel_ridge(train), n.ahead = horizon, interval = "prediction")
}

by_ets <- function(train, horizon) {
  found <- forecast::forecast(forecast::ets(train), h = horizon, level = 95)
  cbind(c(found$mean), c(found$lower), c(found$upper))
}

# MASE is the mean absolute error over that of the seasonal naive rule on the training part.
scored_forecasts <- function(task) {
  options(kernfit.threads = 1)
  suppressMessages(loadNamespace(task$package))
  run <- timed(lapply(task$series, function(one) task$forecaster(one$train, length(one$test))))
  scores <- mapply(
    function(one, found) {
      found <- matrix(found, ncol = 3)
      naive <- mean(abs(diff(one$train, stats::frequency(one$train))))
      test <- c(one$test)
      c(mean(abs(found[, 1] - test)) / naive, mean(found[, 2] <= test & test <= found[, 3]))
    },
    task$series,
    run$value
  )
  list(seconds = run$seconds, mase = mean(scores[1, ]), coverage = mean(scores[2, ]))
}

against_ets <- function(title, series) {
  task <- function(package, forecaster) {
    list(series = series, package = package, forecaster = forecaster)
  }
  report(
    title,
    kernfit = in_r(scored_forecasts, task("kernfit", by_kernfit)),
    `forecast::ets()` = in_r(scored_forecasts, task("forecast", by_ets))
  )
}

split_series <- function(x, count, horizon) {
  train <- stats::ts(x[seq_len(count)], start = stats::start(x), frequency = stats::frequency(x))
  list(train = train, test = x[count + seq_len(horizon)])
}

case_m3 <- function() {
  against_ets("150 series of the M3 competition", readRDS(data_file("series", "m3.rds")))
}

case_classics <- function() {
  seatbelts <- c("front", "rear", "kms", "PetrolPrice", "VanKilled")
  classics <- c(
    list(AirPassengers, UKgas, nottem, USAccDeaths, co2, ldeaths, fdeaths, JohnsonJohnson),
    list(UKDriverDeaths, austres, freeny.y, forecast::wineind, forecast::woolyrnq, forecast::gas),
    lapply(seatbelts, function(name) Seatbelts[, name])
  )
  splits <- lapply(classics, function(x) {
    horizon <- if (stats::frequency(x) == 12) 18 else 8
    counts <- round(length(x) * c(1, 0.8, 0.6)) - horizon
    lapply(counts[counts >= 2 * stats::frequency(x) + 4], split_series, x = x, horizon = horizon)
  })
  against_ets("R's monthly and quarterly series, from up to three origins each", do.call(c, splits))
}

case_co2 <- function() {
  one <- split_series(co2, length(co2) - 24, 24)
  error <- function(forecaster) list(rmse = rmse(c(forecaster(one$train, 24)[, 1]), one$test))
  report("co2's last two years", kernfit = error(by_kernfit), `forecast::ets()` = error(by_ets))
}

# Ten years of hours: a day, a weekend, a year and a line, with AR(1) swings and independent noise.
hourly_rows <- function() {
  set.seed(1)
  hour <- seq_len(87600 + 336)
  mean <- sinpi(hour / 12) +
    0.4 * cospi(hour / 6) +
    0.5 * (hour %/% 24 %% 7 >= 5) +
    2 * sinpi(hour / 4383) +
    hour / 5e4
  data.frame(
    hour,
    time = as.POSIXct("2010-01-01", tz = "UTC") + 3600 * hour,
    y = mean + 0.5 * ar1(length(hour), 0.8) + stats::rnorm(length(hour), sd = 0.3)
  )
}

case_hours <- function() {
  by_ridge <- function(predictor) {
    options(kernfit.threads = 1)
    rows <- hourly_rows()
    run <- timed(kernfit::kernel_ridge(stats::reformulate(predictor, "y"), rows[1:87600, ]))
    list(seconds = run$seconds, rmse = rmse(predict(run$value, n.ahead = 336), rows$y[-(1:87600)]))
  }
  by_stlf <- function(nothing) {
    y <- hourly_rows()$y
    train <- suppressMessages(forecast::msts(y[1:87600], c(24, 168, 8766)))
    run <- timed(forecast::stlf(train, h = 336))
    list(seconds = run$seconds, rmse = rmse(c(run$value$mean), y[-(1:87600)]))
  }
  report(
    "87,600 hours, forecast for two weeks",
    kernfit = in_r(by_ridge, "time"),
    `kernfit, hours as numbers` = in_r(by_ridge, "hour"),
    `forecast::stlf()` = in_r(by_stlf)
  )
}

case_demand <- function() {
  errors <- function(forecaster) {
    origins <- 336 * 6:11
    squares <- lapply(origins, function(count) {
      train <- forecast::msts(forecast::taylor[seq_len(count)], c(48, 336))
      (c(forecaster(train)) - forecast::taylor[count + 1:336])^2
    })
    list(rmse = sqrt(mean(unlist(squares))))
  }
  report(
    "Half-hourly demand for electricity, forecast for a week from six origins",
    kernfit = errors(function(train) predict(kernfit::kernel_ridge(train), n.ahead = 336)),
    `forecast::stlf()` = errors(function(train) forecast::stlf(train, h = 336)$mean)
  )
}

run_cases(list(
  co2 = case_co2,
  m3 = case_m3,
  classics = case_classics,
  hours = case_hours,
  demand = case_demand
))
