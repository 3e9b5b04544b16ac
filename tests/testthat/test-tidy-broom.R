skip_if_not_installed("generics")
skip_if_not_installed("tibble")

test_that("tidy() lists the tuning values, and glance() stacks across fits", {
  kernel <- k_gaussian(c(1, 50)) + k_on(k_cauchy(2), "wt")
  ridge <- kernel_ridge(mpg ~ wt + hp, mtcars, kernel = kernel, lambda = 0.1)
  expected <- tibble::tibble(
    parameter = c("bandwidth", "bandwidth", "bandwidth", "lambda"),
    term = c("wt", "hp", "wt", NA),
    part = c(1L, 1L, 2L, NA),
    estimate = c(1, 50, 2, 0.1)
  )
  expect_identical(generics::tidy(ridge), expected)
  expect_identical(generics::tidy(ridge, conf.int = FALSE, conf.level = 0.9), expected)
  expect_data_error(generics::tidy(ridge, conf.int = TRUE), "`conf.int`")
  neighbours <- kernel_knn(mpg ~ wt, mtcars, k = 3)
  expect_identical(generics::tidy(neighbours)$parameter, "k")

  smoother <- kernel_smooth(dist ~ speed, cars)
  fits <- list(ridge, neighbours, smoother, kernel_density(precip))
  stacked <- do.call(rbind, lapply(fits, generics::glance))
  expect_identical(stacked$nobs, c(32L, 32L, 50L, 70L))
  expect_identical(stacked$criterion, c(NA, NA, "loo", "plugin"))
  expect_identical(stacked$solver, c("direct", NA, NA, NA))
  expect_equal(stacked$cv_error[3], mean(residuals(smoother, "loo")^2))
})

test_that("augment() lines up with its rows, missing values and all", {
  fit <- kernel_smooth(log(Ozone) ~ Wind, airquality, weights = Day - 1, na.action = na.exclude)
  used <- !is.na(airquality$Ozone) & airquality$Day > 1
  own <- generics::augment(fit, interval = "confidence", conf.level = 0.8, se_fit = TRUE)
  added <- c(".fitted", ".lower", ".upper", ".se.fit", ".resid")
  expect_named(own, c(".rownames", "log(Ozone)", "Wind", added))
  expect_identical(own$.rownames, as.character(which(used)))
  expect_equal(own$.resid, unname(residuals(fit)[used]))
  limits <- predict(fit, airquality[used, ], interval = "confidence", level = 0.8)
  expect_equal(own$.upper, unname(limits[, "upr"]))

  given <- generics::augment(fit, airquality)
  expect_named(given, c(names(airquality), ".fitted", ".resid"))
  expect_equal(given$.resid, unname(residuals(fit)))
  expect_equal(given$.fitted, unname(fitted(fit)))
  new <- generics::augment(fit, newdata = given)
  expect_named(new, names(given))
  expect_equal(new$.fitted, unname(predict(fit, airquality)))
  expect_named(generics::augment(fit, newdata = airquality[0, 3:4]), c("Wind", "Temp", ".fitted"))
  expect_data_error(generics::augment(fit, intervall = "confidence"), "`interval`")
})

test_that("augment() names what each kind of fit predicts", {
  classes <- kernel_knn(iris[1:2], iris$Species, k = 5)
  expect_identical(generics::augment(classes)$.fitted, unname(fitted(classes)))
  both <- generics::augment(kernel_ridge(cbind(mpg, qsec) ~ wt, mtcars), mtcars)
  expect_equal(both$.fitted_qsec + both$.resid_qsec, mtcars$qsec)
  components <- kernel_pca(~., iris[1:4])
  expect_equal(generics::augment(components)$.fitted_PC2, unname(fitted(components)[, 2]))
  clusters <- withr::with_seed(1, spectral_cluster(faithful, k = 2))
  expect_identical(generics::augment(clusters)$.cluster, unname(fitted(clusters)))
  density <- kernel_density(~eruptions, faithful)
  expect_equal(generics::augment(density)$.density, unname(predict(density, faithful)))
})

test_that("a number of neighbours is not reported as a bandwidth", {
  skip_if_not_installed("generics")
  skip_if_not_installed("tibble")
  fit <- kernel_smooth(dist ~ speed, cars, bandwidth = bw_neighbors(20))
  table <- generics::tidy(fit)
  expect_identical(table$parameter, c("bandwidth", "degree", "neighbors"))
  expect_equal(table$estimate, c(bandwidth(fit)[[1]], 1, 20))
})

test_that("augment() keeps row names, and adds a classifier's probabilities or scores", {
  fit <- kernel_knn(mpg ~ wt, mtcars, k = 3)
  for (table in list(generics::augment(fit), generics::augment(fit, newdata = mtcars))) {
    expect_identical(table[[".rownames"]], rownames(mtcars))
  }
  few <- transform(iris, Species = replace(Species, -seq(5, 150, 10), NA))
  fits <- list(
    prob = kernel_knn(Species ~ ., iris, k = 9),
    prob = label_propagate(Species ~ ., few),
    prob = kernel_ridge(
      Species ~ .,
      iris[51:150, ],
      bandwidth = 1,
      lambda = 0.1,
      family = binomial
    ),
    score = kernel_ridge(Species ~ ., iris, bandwidth = 1, lambda = 0.1)
  )
  for (i in seq_along(fits)) {
    type <- names(fits)[i]
    table <- generics::augment(fits[[i]], newdata = iris)
    columns <- paste0(".", type, "_", levels(iris$Species))
    calibrated <- if (has_calibration(fits[[i]])) paste0(".prob_", levels(iris$Species))
    expect_named(table, c(names(iris), ".fitted", columns, calibrated))
    expect_within(as.matrix(table[columns]), predict(fits[[i]], iris, type = type), 0)
  }
})

test_that("augment() keeps an sf object's class, active geometry and reference system", {
  skip_if_not_installed("sf")
  places <- sf::st_as_sf(quakes[1:40, ], coords = c("long", "lat"), crs = 4326)
  fit <- kernel_ridge(depth ~ geometry, places, bandwidth = 300, lambda = 0.01)
  projected <- sf::st_transform(places, 3460)
  for (table in list(
    generics::augment(fit, projected),
    generics::augment(fit, newdata = projected)
  )) {
    expect_s3_class(table, "sf")
    expect_identical(sf::st_geometry(table), sf::st_geometry(projected))
    expect_equal(table$.fitted, unname(fitted(fit)), tolerance = 1e-5)
  }
  expect_s3_class(generics::augment(fit, newdata = places[0, ]), "sf")
  places$second <- projected$geometry
  sf::st_geometry(places) <- "second"
  table <- generics::augment(kernel_density(~mag, places), places)
  expect_identical(sf::st_geometry(table), places$second)
})

test_that("augment() takes sf objects and a response with units", {
  skip_if_not_installed("sf")
  skip_if_not_installed("units")
  rows <- transform(cars, dist = units::as_units(dist, "ft"), u = 1, v = 2)
  rows <- sf::st_as_sf(rows, coords = c("u", "v"))
  fit <- kernel_smooth(dist ~ ., rows, bandwidth = 3)
  table <- generics::augment(fit, rows)
  expect_identical(table$geometry, rows$geometry)
  expect_equal(table$.resid, unname(residuals(fit)))
  units(rows$dist) <- "m"
  expect_equal(generics::augment(fit, newdata = rows)$.resid, table$.resid)
})

test_that("quantiles and support vector machines are tidied", {
  fan <- kernel_smooth(dist ~ speed, cars, loss = loss_quantile(c(0.25, 0.75)))
  added <- generics::augment(fan)
  expect_equal(as.matrix(added[3:6]), cbind(fitted(fan), residuals(fan)), ignore_attr = TRUE)
  expect_equal(generics::glance(fan)$cv_error, fan$cv_error)
  classes <- kernel_svm(Species ~ ., iris, bandwidth = 1, cost = 2)
  expect_identical(utils::tail(generics::tidy(classes)$estimate, 1), 2)
  expect_identical(generics::augment(classes)$.fitted, unname(fitted(classes)))
  novelties <- kernel_svm(~., faithful)
  expect_identical(generics::augment(novelties)$.fitted, unname(fitted(novelties)))
})
