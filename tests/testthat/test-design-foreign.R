# Columns of other packages' classes, which look like plain numbers but are not.

data <- ordinary_rows()

test_every_fitter("a fit owns its data", function(entry) {
  skip_if_not_installed("data.table")
  table <- data.table::as.data.table(transform(data, w = 1 + (1:48) / 100))
  weighted <- "weights" %in% names(formals(paste0(entry$name, ".formula")))
  fit <- if (weighted) fit_fixed(entry, table, weights = quote(w)) else fit_fixed(entry, table)
  held <- function() serialize(fit[names(fit) != "call"], NULL)
  before <- held()
  data.table::setkeyv(table, "b")
  data.table::set(table, 1L, c("a", "y", "w"), list(9, 9, 9))
  expect_identical(held(), before)
})

test_that("so does a fit of columns, with an offset, groups or times", {
  skip_if_not_installed("data.table")
  table <- data.table::data.table(data[1:3], w = 1:48 / 9, time = 1:48 + 0, site = gl(8, 6))
  fits <- list(
    kernel_ridge(table$a, table$y, weights = table$w),
    kernel_ridge(y ~ log(a) + offset(b), table, noise = noise_ar1(~time)),
    kernel_ridge(y ~ k(a) + (1 | site), table),
    kernel_ridge(y ~ a, table, noise = noise_varying(~b), criterion = cv_folds(4, ~site)),
    kernel_smooth(y ~ a, table, noise = noise_groups(~site)),
    kernel_density(table$a, weights = table$w),
    kernel_density(~a, table, counts = time)
  )
  before <- serialize(fits, NULL)
  data.table::setkeyv(table, "b")
  expect_identical(serialize(fits, NULL), before)
})

test_that("SPSS's codes for missing values are missing", {
  skip_if_not_installed("haven")
  coded <- function(values, row) haven::labelled_spss(replace(values, row, 99), na_values = 99)
  rows <- transform(data, w = 1 + a)
  spss <- rows
  spss[c("y", "w", "a")] <- Map(coded, rows[c("y", "w", "a")], 1:3)
  for (fitter in c(kernel_ridge, kernel_smooth, kernel_svm, kernel_knn)) {
    expected <- fitter(y ~ a + b, rows[-(1:3), ], weights = w)
    expect_same_fit(fitter(y ~ a + b, spss, weights = w), expected, data)
    expect_same_fit(fitter(spss[c("a", "b")], spss$y, weights = spss$w), expected, data)
  }
  from_shards <- function(rows) kernel_smooth(y ~ a, listed_shards(rows), w, bandwidth = 1)
  expect_same_fit(from_shards(spss), from_shards(rows[-(1:3), ]), data)
  expect_identical(which(is.na(unname(predict(expected, spss)))), 3L)
})

test_that("censored times are refused by every fitter", {
  skip_if_not_installed("survival")
  refused <- function(code) expect_error(code, "censored", class = "kernfit_error_unsupported")
  lung <- survival::lung
  times <- survival::Surv(lung$time, lung$status)
  fitters <- c(kernel_ridge, kernel_smooth, kernel_knn, kernel_svm, kernel_perceptron)
  for (fitter in c(fitters, kernel_density, kernel_test, label_propagate)) {
    refused(fitter(survival::Surv(time, status) ~ age, lung))
  }
  for (fitter in fitters) {
    refused(fitter(lung["age"], times))
  }
  refused(kernel_density(times))
  refused(kernel_ridge(survival::Surv(time, status) ~ k(age), lung))
  refused(kernel_ridge(survival::Surv(time, status) ~ age, listed_shards(lung)))
})

test_that("lubridate's spans of time are converted", {
  withr::local_timezone("UTC")
  skip_if_not_installed("lubridate")
  days <- data.frame(day = as.Date("2020-01-01") + 1:48, y = data$y)
  stamps <- transform(days, day = as.POSIXct(day))
  for (week in list(lubridate::weeks(1), lubridate::dweeks(1))) {
    for (fitter in c(kernel_smooth, kernel_ridge)) {
      expect_equal(c(bandwidth(fitter(y ~ day, days, bandwidth = week))), c(day = 7))
      expect_equal(c(bandwidth(fitter(y ~ day, stamps, bandwidth = week))), c(day = 604800))
    }
    expect_equal(gram(k_periodic(2, week), days$day), gram(k_periodic(2, 7), days$day))
    expect_equal(gram(k_gaussian(week), days$day), gram(k_gaussian(7), days$day))
  }
  grid <- bw_grid(lubridate::weeks(1:2))
  expect_identical(
    suppressWarnings(kernel_smooth(y ~ day, days, bandwidth = grid))$tuning[[1]],
    c(7, 14)
  )
})

test_that("a family's own functions are not replaced by the stock ones", {
  halved <- binomial()
  halved$linkinv <- function(eta) 0.5 + stats::plogis(eta) / 2
  stretched <- gaussian()
  stretched$linkfun <- function(mu) 2 * mu
  for (fitter in c(kernel_ridge, kernel_smooth)) {
    expect_error(fitter(class ~ a, data, family = halved), "its own `linkinv`")
    expect_error(fitter(y ~ a, data, family = stretched), "its own `linkfun`")
  }
})

test_that("a class for every row is refused", {
  rows <- data.frame(a = 1:3000, name = paste("person", 1:3000))
  fitters <- c(kernel_ridge, kernel_smooth, kernel_knn, kernel_svm, kernel_perceptron)
  for (fitter in c(fitters, label_propagate)) {
    expect_data_error(fitter(name ~ a, rows), "most have a single row")
  }
  expect_data_error(kernel_ridge(name ~ a, listed_shards(rows)), "most have a single row")
})
