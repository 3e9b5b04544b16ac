# The estimate from the weights that the rows have at one row of predictors.
oracle_conditional <- function(y, weights, at, width) {
  sum(weights * dnorm(at, y, width)) / sum(weights)
}

test_that("a conditional density is the ratio of sums, with weights and a factor", {
  withr::local_seed(1)
  for (n in c(50, 1500)) {
    data <- data.frame(x = rnorm(n), g = gl(3, 1, n), w = runif(n))
    data$y <- data$x + as.integer(data$g) + rnorm(n)
    fit <- kernel_density(y ~ x + g, data, w, bandwidth = c(y = 0.4, x = 0.3, g = 0.7))
    near <- function(i) data$w * dnorm(data$x, data$x[i], 0.3) * exp(-(data$g != data$g[i]) / 0.98)
    value <- function(i, rows = TRUE) {
      oracle_conditional(data$y[rows], near(i)[rows], data$y[i], 0.4)
    }
    expect_equal(unname(predict(fit, data[1:20, ])), sapply(1:20, value), tolerance = 1e-5)
    expect_equal(
      unname(fitted(fit, type = "loo")[1:20]),
      mapply(value, 1:20, -(1:20)),
      tolerance = 1e-5
    )
    below <- function(i) weighted.mean(pnorm(data$y[i], data$y, 0.4), near(i))
    expect_equal(unname(predict(fit, data[1:20, ], "cdf")), sapply(1:20, below), tolerance = 1e-5)
  }
})

test_that("its bandwidths maximise the likelihood, whatever the units and order", {
  data <- withr::with_seed(
    2,
    transform(data.frame(x = runif(200)), y = sin(5 * x) + rnorm(200, sd = 0.2))
  )
  fit <- kernel_density(y ~ x, data)
  score <- function(widths) {
    -mean(fitted(kernel_density(y ~ x, data, bandwidth = widths), type = "loo", log = TRUE))
  }
  expect_equal(score(bandwidth(fit)), fit$score)
  expect_lt(fit$score, optim(log(bandwidth(fit)), function(logs) score(exp(logs)))$value + 1e-5)
  moved <- kernel_density(y / 1000 ~ I(x + 1e6), data[200:1, ])
  expect_equal(
    as.vector(bandwidth(moved) * c(1000, 1)),
    as.vector(bandwidth(fit)),
    tolerance = 1e-2
  )
  expect_identical(fitted(kernel_density(y ~ x, data, kernel = fit$kernel)), fitted(fit))
  twice <- kernel_density(y ~ x, rbind(data, data))
  expect_equal(bandwidth(twice), bandwidth(fit), tolerance = 0.02)
  data$z <- withr::with_seed(3, runif(200))
  wider <- kernel_density(y ~ ., data, transform = "identity")
  expect_gt(bandwidth(wider)[["z"]], 5 * bandwidth(wider)[["x"]])
  expect_lt(wider$score, update(fit, transform = "identity")$score + 1 / nrow(data))
})

test_that("a steep part does not make the quantiles follow single rows elsewhere", {
  withr::local_seed(1)
  middle <- function(age) 15 + 3 * age * exp(1 - age) + 0.015 * age^2
  rows <- data.frame(age = 20 * rbeta(1000, 0.6, 1))
  rows$size <- middle(rows$age) + rnorm(1000, sd = 1 + rows$age / 20)
  fit <- kernel_density(size ~ age, rows)
  expect_output(print(fit), "centred on a fitted trend")
  expect_false(any(grepl("long tail|at the median", capture.output(print(fit)))))
  at <- data.frame(age = seq(8, 19, 0.1))
  probs <- c(0.03, 0.5, 0.97)
  curves <- quantile(fit, probs, newdata = at)
  expect_within(curves, middle(at$age) + outer(1 + at$age / 20, qnorm(probs)), 0.7)
  # The true curves rise throughout.
  expect_true(all(diff(curves[at$age > 10, ]) > 0))

  value <- function(size, ...) unname(predict(fit, data.frame(size = size, age = 10), ...))
  ends <- quantile(fit, c(0.1, 0.9), newdata = data.frame(age = 10))
  expect_equal(integrate(value, ends[1], ends[2])$value, 0.8, tolerance = 1e-5)
  draws <- simulate(fit, 4000, 1, newdata = data.frame(age = 10))[[1]]
  expect_within(mean(draws < ends[2]), 0.9, 0.02)
  expect_equal(fitted(update(fit, bandwidth = bandwidth(fit))), fitted(fit))
})

test_that("noise and a jump get no trend", {
  withr::local_seed(1)
  rows <- data.frame(x = runif(200), noise = rnorm(200))
  for (formula in c(noise ~ x, noise + 6 * (x > 0.5) ~ x)) {
    expect_false(any(grepl("trend", capture.output(print(kernel_density(formula, rows))))))
  }
})

test_that("each form integrates to 1, and its quantiles and draws follow its distribution", {
  air <- na.omit(airquality)
  air$Month <- factor(air$Month)
  at <- data.frame(Temp = 80, Month = factor(7))
  fits <- list(
    kernel_density(Ozone ~ Temp, air, transform = "log"),
    kernel_density(Ozone ~ Temp + Month, air, bounds = c(0, Inf)),
    kernel_density(Ozone ~ Temp, air, kernel = "biweight", bandwidth = c(20, 5)),
    kernel_density(Ozone ~ Month, air, transform = "log"),
    kernel_density(Ozone ~ Month, air, bounds = c(0, 200), bandwidth = bw_neighbors(4)),
    kernel_density(Ozone ~ Month, air, kernel = k_periodic(period = 200))
  )
  for (fit in fits) {
    value <- function(y, ...) unname(predict(fit, data.frame(Ozone = y, at), ...))
    quartiles <- c(quantile(fit, 1:3 / 4, newdata = at))
    expect_equal(value(quartiles, "cdf"), 1:3 / 4, tolerance = 1e-6)
    expect_equal(integrate(value, quartiles[1], quartiles[3])$value, 0.5, tolerance = 1e-3)
    draws <- simulate(fit, 4000, seed = 1, newdata = at)
    expect_named(draws, fit$design$recipe$columns$name)
    expect_within(ecdf(draws$Ozone)(quartiles), 1:3 / 4, 0.03)
    expect_identical(dim(simulate(fit, 5, seed = 1)), c(5L, ncol(draws)))
    expect_output(print(summary(fit)), "Kernel density estimate of Ozone")
    text <- drawn_text(drawn_by(plot(fit)))
    expect_true("Ozone" %in% text)
    expect_gt(
      length(
        drawn_by({
          plot(1:200)
          lines(fit)
        })$plotXY
      ),
      3
    )
  }
})

test_that("groups get the densities that they would alone", {
  fit <- kernel_density(Petal.Length ~ Species, iris)
  for (species in levels(iris$Species)) {
    rows <- iris$Species == species
    alone <- kernel_density(~Petal.Length, iris[rows, ])
    expect_equal(bandwidth(fit)[[species]], bandwidth(alone)[[1]])
    expect_equal(predict(fit, iris)[rows], fitted(alone))
    expect_equal(fitted(fit, type = "loo")[rows], fitted(alone, type = "loo"))
    expect_equal(quantile(fit, 1:2 / 3)[species, ], quantile(alone, 1:2 / 3))
  }
  expect_identical(fitted(update(fit, bandwidth = rev(bandwidth(fit)))), fitted(fit))
  expect_identical(fitted(update(fit, kernel = fit$kernel)), fitted(fit))
  two <- kernel_density(mpg ~ factor(am) + I(wt > 3), mtcars, bandwidth = 2)
  expect_named(bandwidth(two), c("0, FALSE", "0, TRUE", "1, FALSE", "1, TRUE"))
  expect_warning(
    small <- kernel_density(Petal.Length ~ Species, iris[1:101, ]),
    "\"virginica\" are all equal"
  )
  expect_equal(bandwidth(small)[[3]], mean(bandwidth(small)[1:2]))
})

test_that("rows that are missing, new or empty get NA, and dates stay dates", {
  fit <- kernel_density(dist ~ speed, cars, kernel = k_box(c(10, 2)))
  at <- data.frame(speed = c(10, NA, 100), dist = 20)
  expect_warning(values <- predict(fit, at), class = "kernfit_warning_empty")
  expect_identical(unname(is.na(values) & !is.nan(values)), c(FALSE, TRUE, TRUE))
  expect_warning(medians <- quantile(fit, 0.5, newdata = at[1]), "1 row")
  expect_identical(unname(is.na(medians[, "50%"])), c(FALSE, TRUE, TRUE))
  expect_identical(dim(quantile(fit, 1:2 / 3, newdata = at[0, ])), c(0L, 2L))
  groups <- kernel_density(Sepal.Width ~ Species, iris)
  new <- data.frame(Sepal.Width = 3, Species = c("setosa", "other"))
  expect_identical(unname(is.na(suppressWarnings(predict(groups, new)))), c(FALSE, TRUE))
  days <- data.frame(day = as.Date("2020-01-01") + cars$dist, speed = cars$speed)
  dated <- kernel_density(day ~ speed, days)
  expect_s3_class(quantile(dated, 1:2 / 3, newdata = at[1, ])[[2]], "Date")
  expect_s3_class(simulate(dated, 2)$day, "Date")
})

test_that("wrong conditional requests name their cause", {
  refused <- function(words, ...) expect_data_error(kernel_density(...), words)
  refused("`Species`", Species ~ Sepal.Width, iris)
  refused("one response", cbind(mpg, hp) ~ wt, mtcars)
  refused("product", dist ~ speed, cars, kernel = "matern")
  refused("`criterion`", dist ~ speed, cars, criterion = "plugin")
  refused("full bandwidth matrix", dist ~ speed, cars, search = "metric")
  refused("`bw_neighbors()`", dist ~ speed, cars, bandwidth = bw_neighbors())
  refused("Inf for every", dist ~ speed, cars, bandwidth = c(Inf, 1))
  refused("each of the groups", Sepal.Width ~ Species, iris, bandwidth = 1:2)
  refused("`kernel_shards()`", dist ~ speed, kernel_shards(list(cars), identity))
  expect_data_error(predict(kernel_density(dist ~ speed, cars, bandwidth = 5), cars[1]), "`dist`")
  expect_data_error(quantile(kernel_density(precip), 0.5, newdata = cars), "conditional")
})
