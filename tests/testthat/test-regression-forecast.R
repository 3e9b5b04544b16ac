# The names of three forecasts from these times.
continued <- function(times) {
  fit <- kernel_smooth(times, sin(seq_along(times)), bandwidth = 1e9, degree = 0)
  names(predict(fit, n.ahead = 3))
}

test_that("a forecast of a ts is a ts that starts where it ends", {
  x <- replace(USAccDeaths, 71:72, NA)
  times <- 1979 + 0:5 / 12
  for (fit in list(kernel_ridge(x), kernel_smooth(x))) {
    expect_equal(predict(fit, n.ahead = 6), ts(predict(fit, times), 1979, frequency = 12))
    limits <- predict(fit, n.ahead = 6, interval = "prediction", level = 0.8)
    expect_equal(tsp(limits), c(1979, times[6], 12))
    expect_identical(colnames(limits), c("fit", "lwr", "upr"))
    expect_equal(c(limits), c(predict(fit, times, interval = "prediction", level = 0.8)))
    expect_equal(tsp(predict(fit, n.ahead = 6, se.fit = TRUE)$se.fit), tsp(limits))
  }
  both <- predict(kernel_ridge(cbind(mdeaths, fdeaths)), n.ahead = 2)
  expect_identical(colnames(both), c("mdeaths", "fdeaths"))
})

test_that("numbers, days, working days, months and month ends are continued", {
  expect_identical(continued(c(2, 10, 4, 6, 12)), c("14", "16", "18"))
  days <- as.Date("2021-01-04") + 0:25
  expect_identical(continued(days), c("2021-01-30", "2021-01-31", "2021-02-01"))
  working <- days[format(days, "%u") < "6"][-7]
  expect_identical(continued(working), c("2021-02-01", "2021-02-02", "2021-02-03"))
  firsts <- seq(as.Date("2023-03-01"), by = "month", length.out = 11)
  expect_identical(continued(firsts[-4]), c("2024-02-01", "2024-03-01", "2024-04-01"))
  expect_identical(continued(firsts - 1), c("2024-01-31", "2024-02-29", "2024-03-31"))
  expect_identical(
    continued(firsts[c(1, 4, 7, 10)] + 14),
    c("2024-03-15", "2024-06-15", "2024-09-15")
  )
})

test_that("days keep their hour across summer time, and hours their length", {
  skip_if_not("Europe/Berlin" %in% OlsonNames())
  at <- function(text) as.POSIXct(text, tz = "Europe/Berlin")
  noons <- seq(at("2021-03-20 12:00"), by = "DSTday", length.out = 7)
  expect_identical(continued(noons), paste0("2021-03-", 27:29, " 12:00:00"))
  hours <- at("2021-03-28 00:00") - 3600 * 5:0
  expect_identical(continued(hours), paste0("2021-03-28 0", c(1, 3, 4), ":00:00"))
})

test_that("n.ahead says what it needs", {
  fit <- kernel_ridge(Nile)
  refused <- function(code, message) expect_error(code, message, class = "kernfit_error_argument")
  for (bad in list(0, 1.5, NA, "3", 1:2)) {
    refused(predict(fit, n.ahead = bad), "`n.ahead` must be one whole number")
  }
  refused(predict(fit, 1980, n.ahead = 2), "not both")
  refused(predict(kernel_ridge(mpg ~ wt, mtcars), n.ahead = 2), "evenly spaced.*`wt`.*`newdata`")
  refused(predict(kernel_ridge(mpg ~ wt + hp, mtcars), n.ahead = 2), "only predictor.*`newdata`")
  refused(plot(fit, "tuning", n.ahead = 2), "Leave out `which`")
})

test_that("a plot shows the recent past at its own times, and then the forecast", {
  withr::local_pdf(NULL)
  fit <- kernel_ridge(sunspot.month)
  drawn <- with_fit_job(fit, function(job) forecast_panel(fit, 24, NULL, job))
  recent <- utils::tail(c(time(sunspot.month)), 500)
  expect_equal(c(drawn$panels[[1]]$curve$x), recent)
  expect_equal(c(drawn$rows$x), recent)
  limits <- predict(fit, n.ahead = 24, interval = "prediction")
  expect_equal(unlist(drawn$ahead[-1], use.names = FALSE), c(limits))
  plot(fit, n.ahead = 24, main = "Sunspots")
  expect_gt(graphics::par("usr")[2], max(time(limits)))
  expect_no_error(plot(kernel_smooth(Nile), n.ahead = 1, band = FALSE))
  expect_no_error(plot(kernel_ridge(Seatbelts[, "VanKilled"], family = poisson()), n.ahead = 6))
  skip_if_not_installed("ggplot2")
  figure <- ggplot2::autoplot(fit, n.ahead = 24)
  expect_equal(ggplot2::layer_data(figure, length(figure$layers))$y, c(limits[, "fit"]))
})
