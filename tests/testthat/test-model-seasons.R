# A date that is no series by itself still has its seasons.

shop_days <- function() {
  withr::local_seed(1)
  rows <- expand.grid(day = 0:153, id = factor(1:4))
  rows$date <- as.Date("2022-01-01") + rows$day
  rows$temp <- runif(nrow(rows))
  rows$weekly <- c(0, 0, 1, 1, 2, -2, -2)[rows$day %% 7 + 1]
  rows$mean <- rows$weekly + as.integer(rows$id) / 4 + sin(4 * rows$temp) + 0.003 * rows$day
  rows$y <- rows$mean + rnorm(nrow(rows), sd = 0.3)
  rows$count <- rpois(nrow(rows), exp(1 + rows$mean / 2))
  split(rows, ifelse(rows$day < 140, "past", "future"))
}

test_that("a week is forecast beside groups, curves, a by, and in a surface", {
  days <- shop_days()
  for (formula in c(
    y ~ k(date) + k(temp) + (1 | id),
    y ~ id + k(date, by = id) + k(temp),
    y ~ k(date) + k(date, by = id) + k(temp),
    y ~ k(date, temp) + id,
    y ~ date + temp + id
  )) {
    fit <- expect_silent(kernel_ridge(formula, days$past))
    expect_output(print(fit), "Seasons: +weekly")
    expect_lt(sqrt(mean((predict(fit, days$future) - days$future$mean)^2)), 0.15)
    effect <- average_effects(fit, "date")
    expect_within(c(effect$estimate, effect$std.error), c(0.003, 0.0007), 0.001)
    for (given in list(list(kernel = fit$kernel), list(bandwidth = bandwidth(fit)))) {
      again <- do.call(kernel_ridge, c(list(formula, days$past, lambda = fit$lambda), given))
      expect_equal(predict(again, days$future), predict(fit, days$future), tolerance = 1e-6)
    }
  }
})

test_that("a fit with seasons has the terms and bandwidths that were written", {
  past <- shop_days()$past
  fit <- kernel_ridge(y ~ k(date) + k(temp) + (1 | id), past)
  expect_named(bandwidth(fit), c("date", "temp"))
  expect_identical(rownames(anova(fit)), c("k(date)", "k(temp)", "(1 | id)"))
  expect_gt(cor(predict(fit, type = "terms")[, "k(date)"], past$weekly), 0.98)
  expect_named(bandwidth(kernel_ridge(y ~ date + temp, past)), c("date", "temp"))
})

test_that("seasons serve a family, a loss, correlated groups and missing times", {
  days <- shop_days()
  counts <- kernel_ridge(count ~ k(date) + k(temp) + (1 | id), days$past, family = poisson())
  expect_within(log(predict(counts, days$future)), 1 + days$future$mean / 2, 0.3)
  median <- kernel_ridge(y ~ id + k(date) + k(temp), days$past, loss = loss_quantile(0.5))
  band <- predict(median, days$future, interval = "confidence")
  expect_gt(mean(band[, "lwr"] < days$future$mean & days$future$mean < band[, "upr"]), 0.8)
  grouped <- kernel_ridge(y ~ k(date), days$past, noise = noise_groups(~id))
  days$past$date[5] <- NA
  for (fit in list(grouped, kernel_ridge(y ~ date, days$past, na.action = na.pass))) {
    expect_gt(cor(predict(fit, days$future), days$future$weekly), 0.99)
  }
})

test_that("a date gets no season that is absent, or that other terms hold", {
  past <- transform(shop_days()$past, weekday = factor(day %% 7))
  for (formula in c(
    I(y - weekly) ~ k(date) + (1 | id),
    y ~ weekday + k(date) + (1 | id),
    y ~ k(date) + k(date, kernel = k_periodic(period = 7))
  )) {
    expect_length(season_leaves(kernel_ridge(formula, past)$kernel), 0)
  }
})

test_that("a season may go by a number, or differ among levels", {
  days <- shop_days()
  truths <- list(
    function(rows) 2 * rows$weekly * rows$temp,
    function(rows) rows$weekly * c(1, -1, 1, -1)[rows$id]
  )
  formulas <- c(y ~ k(date) + k(date, by = temp), y ~ id + k(date, by = id))
  for (j in 1:2) {
    past <- transform(days$past, y = y - mean + truths[[j]](days$past))
    fit <- kernel_ridge(formulas[[j]], past)
    expect_within(predict(fit, days$future), truths[[j]](days$future), 0.3)
  }
})

test_that("a weekend is found among hours, and an idle season is dropped", {
  withr::local_seed(1)
  rows <- expand.grid(hour = 0:503, site = factor(1:2))
  rows$time <- as.POSIXct("2024-05-06", tz = "UTC") + 3600 * rows$hour
  rows$daily <- 2 * sin(2 * pi * rows$hour / 24) + rnorm(nrow(rows))
  rows$y <- rows$daily - 1.5 * (rows$hour %% 168 >= 120)
  seasons <- function(formula) seasons_fact(kernel_ridge(formula, rows)$kernel)[[1]]
  expect_identical(seasons(y ~ k(time) + (1 | site)), "daily and weekly")
  expect_identical(seasons(daily ~ site + k(time, by = site)), "daily")
})

test_that("a season is drawn at every day", {
  fit <- kernel_ridge(y ~ date + temp + id, shop_days()$past)
  curve <- partial_dependence(fit, "date")
  expect_gt(cor(curve$estimate, shop_days()$past$weekly[1:140]), 0.98)
  expect_null(surface_columns(fit))
})
