test_that("every plot draws for every shape of fit, and leaves the settings alone", {
  skip_if_not_installed("MASS")
  withr::local_pdf(NULL)
  before <- par("mfrow", "mar")
  days <- data.frame(day = as.Date("2020-01-01") + 0:49, `100%s` = cars$dist, check.names = FALSE)
  fits <- list(
    kernel_smooth(`100%s` ~ day, days),
    kernel_smooth(dist ~ speed, cars, kernel = list("box", "gaussian")),
    kernel_smooth(len ~ dose + supp, ToothGrowth),
    kernel_smooth(weight ~ group, PlantGrowth),
    kernel_smooth(mpg ~ wt + hp, mtcars),
    kernel_smooth(mpg ~ wt + hp + qsec + factor(am), mtcars, search = "scaled"),
    kernel_smooth(cbind(mpg, qsec) ~ wt, mtcars),
    kernel_smooth(Species ~ Petal.Length, iris),
    kernel_smooth(type ~ glu, MASS::Pima.tr),
    kernel_knn(Species ~ Petal.Length + Sepal.Width, iris)
  )
  for (fit in fits) {
    for (which in c("fit", "tuning", "residuals", "weights")) {
      expect_identical(expect_silent(plot(fit, which, main = "Title")), fit)
    }
  }
  words <- kernel_smooth(data.frame(word = c("ab", "aab", "bb")), 1:3, kernel = k_spectrum(1))
  expect_silent(plot(words))
  expect_silent(plot(words, "weights", at = data.frame(word = "ba")))
  expect_error(plot(words, "tuning"), "Nothing was tuned")
  expect_identical(par("mfrow", "mar"), before)
})

test_that("the curve and band that are drawn are the predictions", {
  fit <- kernel_smooth(dist ~ speed, cars, bandwidth = 3)
  curve <- in_job(function(job) curve_panels(fit, NULL, job))$panels[[1]]$curve
  expected <- predict(fit, curve$x[, 1], interval = "confidence")
  expect_within(cbind(curve$fit, curve$lower, curve$upper), expected, 1e-10)
})

test_that("a map is blank far from the data, and extrapolation does not stretch its scale", {
  set.seed(1)
  x <- rbind(random_points(200, 2), random_points(200, 2) + 20)
  fit <- kernel_smooth(x, rnorm(400), bandwidth = 0.3)
  values <- in_job(function(job) surface_grid(fit, 1:2, job))$values
  expect_true(is.na(values[1, ncol(values)]))
  expect_lt(max(abs(values), na.rm = TRUE), 2 * max(abs(fitted(fit))))
})

test_that("a map says so when its grid is finer than the predictor's digits", {
  withr::local_pdf(NULL)
  x <- cbind(1e15 + 1:12, sin(1:12))
  fits <- list(kernel_smooth(x, 1:12, bandwidth = 2), kernel_density(x, bandwidth = c(0.5, 1)))
  for (fit in fits) {
    expect_error(plot(fit), "Subtract its mean", class = "kernfit_error_numerical")
  }
})

test_that("a map is drawn over a few seconds of timestamps", {
  withr::local_pdf(NULL)
  data <- data.frame(time = .POSIXct(1.7e9 + (1:30) / 7, "UTC"), b = sin(1:30), y = cos(1:30))
  expect_silent(plot(kernel_smooth(y ~ time + b, data, bandwidth = 1)))
  expect_within(graphics::par("usr")[1:2] - 1.7e9, c(0, 4.4), 0.1)
})

test_that("lines() draws the fitted curve", {
  fit <- kernel_smooth(dist ~ speed, cars, bandwidth = 3)
  withr::local_pdf(NULL)
  grDevices::dev.control("enable")
  plot(cars)
  lines(fit)
  drawn <- utils::tail(grDevices::recordPlot()[[1]], 1)[[1]][[2]][[2]]
  expect_equal(drawn$y, predict(fit, drawn$x), ignore_attr = TRUE)
  expect_error(lines(kernel_smooth(Volume ~ ., trees)), class = "kernfit_error_unsupported")
})

test_that("panels say what they are, and a probability's axis runs from 0 to 1", {
  rows <- transform(mtcars, class = factor(am))
  fits <- list(
    kernel_ridge(
      am ~ wt + hp + qsec,
      rows,
      bandwidth = c(1, 90, 2),
      lambda = 0.01,
      family = binomial
    ),
    kernel_smooth(class ~ wt + hp + qsec, rows, bandwidth = c(1, 90, 2))
  )
  for (fit in fits) {
    drawn <- drawn_by(plot(fit))
    expect_identical(lapply(drawn$plot_window, `[[`, 2), rep(list(c(0, 1)), 3))
    expect_identical(sum(drawn_text(drawn) == "partial dependence"), 3L)
    sliced <- drawn_by(plot(fit, at = list(wt = 2)))
    expect_identical(sum(drawn_text(sliced) == "slice: others held fixed"), 3L)
  }
  expect_false(any(grepl("slice", drawn_text(drawn_by(plot(kernel_knn(dist ~ speed, cars)))))))
})

test_that("a map's key names its contours, and says that its ends are open", {
  drawn <- drawn_by(plot(kernel_smooth(depth ~ long + lat, quakes, bandwidth = 1)))
  text <- drawn_text(drawn)
  ends <- as.double(sub(".*[<>] ", "", grep("[<>] ", text, value = TRUE)))
  contours <- drawn$contour[[1]][[4]]
  expect_length(ends, 2)
  expect_true(all(contours > ends[1] & contours < ends[2]))
  expect_true(all(as.character(contours) %in% text))
})

test_that("plots keep to the user's layout", {
  withr::local_pdf(NULL)
  fit <- kernel_ridge(dist ~ speed, cars)
  par(mfrow = c(2, 3))
  plot(fit)
  plot(fit, "spectrum")
  expect_identical(par("mfg"), c(1L, 2L, 2L, 3L))
  plot(k_gaussian())
  expect_identical(par("mfg"), c(2L, 1L, 2L, 3L))
})

test_that("a map on logarithmic axes is drawn cell by cell", {
  fit <- kernel_ridge(mpg ~ wt + hp, mtcars, bandwidth = c(1, 50), lambda = 0.01)
  expect_length(drawn_by(plot(fit))$raster, 1)
  expect_named(drawn_by(plot(fit, log = "x"))[c("image", "raster")], c("image", NA))
})

test_that("the plot of the standard error draws what predict() gives", {
  fit <- kernel_ridge(mpg ~ wt + hp, mtcars)
  image <- drawn_by(plot(fit, "se", xlim = c(1, 6), ylim = c(50, 350)))
  expect_true("Standard error" %in% trimws(sub("[0-9.]+$", "", drawn_text(image))))
  contour <- image$contour[[1]]
  grid <- expand.grid(wt = contour[[1]], hp = contour[[2]])
  expect_equal(c(contour[[3]]), unname(predict(fit, grid, se.fit = TRUE)$se.fit))
  for (fit in list(kernel_ridge(dist ~ speed, cars), kernel_smooth(dist ~ speed, cars))) {
    line <- Filter(function(call) call[[2]] == "l", drawn_by(plot(fit, "se"))$plotXY)[[1]][[1]]
    expect_equal(line$y, unname(predict(fit, line$x, se.fit = TRUE)$se.fit))
  }
  expect_length(drawn_by(plot(kernel_ridge(Sepal.Width ~ ., iris), "se"))$plot_new, 4)
  expect_error(plot(kernel_ridge(Species ~ ., iris), "se"), "two classes", class = "kernfit_error")
})
