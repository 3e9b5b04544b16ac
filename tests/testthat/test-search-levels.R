root_mean_square <- function(values) sqrt(mean(values^2))

rippled_map <- function(count, waves, noise = 0.3, seed = 1) {
  truth <- function(x) sin(waves * x[, 1]) * sin(waves * x[, 2]) + 2 * sin(3 * x[, 1])
  withr::with_seed(seed, {
    x <- matrix(runif(2 * count), ncol = 2)
    new <- matrix(runif(1000, 0.1, 0.9), ncol = 2)
    list(x = x, y = truth(x) + rnorm(count, sd = noise), new = new, truth = truth(new))
  })
}

test_that("tuning on all the rows finds detail that a sample takes for noise", {
  skip_on_cran()
  map <- rippled_map(7000, 130)
  fits <- list(
    kernel_ridge(map$x, map$y),
    kernel_ridge(map$x, map$y, kernel = k_matern(), search = "scaled"),
    kernel_ridge(map$x, map$y, kernel = k_gaussian(), criterion = "loo")
  )
  for (fit in fits) {
    # The ripples alone have a standard deviation of 0.5.
    expect_lt(root_mean_square(predict(fit, map$new) - map$truth), 0.35)
    expect_match(describe_fit(fit)$facts[["Tuning"]], "Vecchia's form on all the rows")
  }
  expect_identical(fits[[1]]$solver, "vecchia")
  expect_gt(fits[[1]]$kernel$broad, 0)
  noisy <- map$truth + withr::with_seed(2, rnorm(500, sd = 0.3))
  limits <- predict(fits[[1]], map$new, interval = "prediction")
  expect_within(mean(noisy > limits[, "lwr"] & noisy < limits[, "upr"]), 0.95, 0.035)
  expect_equal(fits[[1]]$cv_error, mean((noisy - limits[, "fit"])^2), tolerance = 0.2)
})

test_that("a long hourly series keeps its daily cycle", {
  skip_on_cran()
  withr::local_seed(1)
  hours <- 1:30000
  truth <- 10 * sin(2 * pi * hours / 8760) + 2 * sin(2 * pi * hours / 24)
  fit <- kernel_ridge(hours, truth + rnorm(30000, sd = 2))
  some <- seq(1, 30000, 13)
  expect_lt(root_mean_square(predict(fit, some) - truth[some]), 0.8)
})

test_that("many rows without noise are fitted to many digits", {
  skip_on_cran()
  map <- rippled_map(20000, 3, noise = 0)
  fit <- kernel_ridge(map$x, map$y)
  expect_lt(root_mean_square(predict(fit, map$new) - map$truth), 1e-5)
})

test_that("a large tuned fit keeps iterating only where the tolerance cannot show", {
  local_constants(most_exact_rows_by_choice = 500)
  fit_with_noise <- function(noise) {
    data <- ridge_data(800, 4, noise = noise)
    kernel_ridge(data$x, data$y, kernel = k_gaussian(), search = "scaled")
  }
  local_constants(first_sample_rows = 300, middle_sample_rows = 300, last_sample_rows = 300)
  expect_identical(fit_with_noise(0.3)$solver, "cg")
  expect_identical(fit_with_noise(0)$solver, "direct")
})

test_that("a default fit of a few thousand rows states the exact leave-one-out error", {
  skip_on_cran()
  data <- ridge_data(2600, 5, noise = 0.3)
  fit <- kernel_ridge(data$x, data$y, kernel = k_gaussian(), search = "scaled")
  given <- kernel_ridge(data$x, data$y, kernel = fit$kernel, lambda = fit$lambda)
  expect_equal(fit$score, mean((residuals(given) / (1 - hatvalues(given)))^2))
})

test_that("a large default fit follows neither units, order nor the seed", {
  skip_on_cran()
  map <- rippled_map(5200, 90)
  set.seed(1)
  fit <- kernel_ridge(map$x, map$y)
  moved <- function(x) cbind(1e4 * x[, 1] + 5e5, x[, 2] / 300)
  seed <- .Random.seed
  other <- kernel_ridge(moved(map$x)[5200:1, ], map$y[5200:1])
  expect_identical(.Random.seed, seed)
  expect_equal(predict(other, moved(map$new)), predict(fit, map$new), tolerance = 1e-5)
})

test_that("a broad part passes back with the bandwidths", {
  map <- rippled_map(1300, 60)
  fit <- kernel_ridge(map$x, map$y)
  expect_gt(fit$kernel$broad, 0)
  expect_identical(fit$solver, "direct")
  again <- kernel_ridge(map$x, map$y, bandwidth = bandwidth(fit), lambda = fit$lambda)
  expect_equal(predict(again, map$new), predict(fit, map$new))
  apart <- function(widths) as.matrix(dist(t(t(map$new[1:20, ]) / widths)))
  kernel <- k_blend(c(0.1, 0.2), Inf, stretch = 7, broad = 3)
  expected <- (exp(-apart(c(0.1, 0.2))^2 / 2) + 3 * exp(-apart(c(0.7, 1.4)))) / 4
  expect_within(gram(kernel, map$new[1:20, ]), unname(expected), 1e-12)
  smooth <- (exp(-apart(c(0.1, 0.2))^2 / 2) + 3 * exp(-apart(c(0.7, 1.4))^2 / 2)) / 4
  kernel <- k_blend(c(0.1, 0.2), Inf, stretch = 7, broad = 3, nu_broad = Inf)
  expect_within(gram(kernel, map$new[1:20, ]), unname(smooth), 1e-12)
  expect_error(k_blend(steps = 1, broad = 1), "`steps` must be 0", class = "kernfit_error")
})

test_that("the solver is the quickest that holds the kernel", {
  local_constants(most_direct_rows = 2000)
  chosen <- function(columns, kernel, mu, count = 6000) {
    x <- withr::with_seed(1, matrix(runif(count * columns), count))
    fit <- kernel_ridge(x[1:9, ], 1:9, kernel = kernel, lambda = 1)
    design <- matrix_design(x, x[, 1], NULL, quote(fit()), "kernel_ridge")
    in_job(function(job) {
      quickest_accurate_model(replace(fit, "algorithm", "cg"), design, mu, job)$algorithm
    })
  }
  expect_identical(chosen(2, k_gaussian(0.3), 0.1), "nystrom")
  expect_identical(chosen(2, k_exponential(0.1), 0.01), "vecchia")
  expect_identical(chosen(8, k_gaussian(0.7), 1e-4), "cg")
})

test_that("the expected loss to a low rank is about the real one", {
  withr::local_seed(1)
  x <- matrix(runif(2 * 2400), ncol = 2)
  kernel <- k_matern(0.15, 1.5)
  truth <- c(crossprod(chol(gram(kernel, x) + diag(1e-9, 2400)), rnorm(2400)))
  y <- truth[1:2000] + rnorm(2000, sd = 0.3)
  fit_by <- function(...) kernel_ridge(x[1:2000, ], y, kernel = kernel, lambda = 0.09 / 2000, ...)
  error <- function(fit) mean((predict(fit, x[-(1:2000), ]) - truth[-(1:2000)])^2)
  exact <- error(fit_by())
  few <- fit_by(rank = 60)
  expect_within(log(few$error_ratio), log(error(few) / exact), log(2))
  expect_output(print(few), "the approximation limits the fit")
  expect_lt(fit_by(rank = 1000)$error_ratio, 1.1)
})

test_that("a default fit warns where every solver that it could take limits it", {
  local_constants(
    most_iterated_rows = 500,
    most_exact_rows_by_choice = 500,
    automatic_ranks = 20L,
    automatic_neighbors = 4L
  )
  data <- ridge_data(700, 5, noise = 0.01)
  expect_warning(
    kernel_ridge(data$x, data$y, kernel = k_gaussian(), search = "scaled"),
    "approximation limits the fit",
    class = "kernfit_warning_approximation"
  )
})
