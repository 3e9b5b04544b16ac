plain_density <- function(...) kernel_density(..., bounds = c(-Inf, Inf))

# The share of the true mass that the estimate misses, from new draws and their true density.
missed_mass <- function(fit, draws, truth) mean(pmax(1 - predict(fit, draws) / truth, 0))

# An integral on the scale of asinh(x / 0.001), where an even grid finds both peak and tails.
mass_between <- function(density, from, to) {
  stretched <- function(u) density(0.001 * sinh(u)) * 0.001 * cosh(u)
  midpoint_integral(stretched, asinh(from / 0.001), asinh(to / 0.001), 4000)
}

long_tailed_rows <- function(count, seed) {
  withr::with_seed(seed, {
    x <- stats::runif(count)
    data.frame(
      x = x,
      g = gl(2, 1, count),
      t = sin(6 * x) + 0.3 * stats::rt(count, 1.5),
      skewed = exp(x + stats::rnorm(count)),
      sloped = abs(1 + 8 * x + 0.3 * stats::rt(count, 1.5)),
      rain = stats::rgamma(count, 0.8) * (stats::runif(count) < 0.4)
    )
  })
}

test_that("Boston's crime rates have no mass below 0, and keep their peak and tail", {
  skip_if_not_installed("MASS")
  crim <- MASS::Boston$crim
  fit <- expect_no_warning(kernel_density(crim))
  expect_identical(predict(fit, c(-1, -1e-9)), c(0, 0))
  expect_identical(predict(fit, 0, "cdf"), 0)
  expect_equal(mass_between(function(at) predict(fit, at), 0, 1e5), 1, tolerance = 1e-5)
  at <- c(0.03, 0.1, 1, 10, 50)
  expect_within(predict(fit, at, "cdf"), stats::ecdf(crim)(at), 0.03)
  expect_equal(quantile(fit, predict(fit, at, "cdf"), names = FALSE), at, tolerance = 1e-6)
  expect_gte(min(quantile(fit, 0), simulate(fit, 1e4, 1)$x), 0)
  expect_output(print(fit), "no mass below 0 for x; wider smoothing in the long tail of x")

  for (plain in list(plain_density(crim), kernel_density(crim, bandwidth = c(bandwidth(fit))))) {
    exact <- oracle_density(c(-0.1, at), crim, bandwidth(plain))
    expect_within(predict(plain, c(-0.1, at)), exact, 1e-8)
  }
  expect_within(predict(plain_density(crim), 0, "cdf"), 0.16, 0.01)
  expect_equal(fitted(kernel_density(crim, bounds = c(0, Inf))), fitted(fit))
  reflected <- kernel_density(crim, transform = "identity")
  expect_equal(
    fitted(reflected),
    fitted(kernel_density(crim, bounds = c(0, Inf), bandwidth = c(bandwidth(reflected))))
  )
})

test_that("ordinary data, far clusters, dates and circles are left alone", {
  withr::local_seed(1)
  far_cluster <- c(stats::rnorm(450), stats::rnorm(50, 8, 0.3))
  dates <- as.Date("1970-01-01") + 0:99
  for (x in list(faithful$waiting, faithful$eruptions, stats::rnorm(500), far_cluster, dates)) {
    expect_identical(kernel_density(x)$kernel, plain_density(x)$kernel)
    expect_null(kernel_density(x)$bounds)
  }
  expect_equal(fitted(kernel_density(faithful)), fitted(plain_density(faithful)))
  expect_null(kernel_density(stats::rexp(50) %% 24, kernel = k_periodic(period = 24))$bounds)
})

test_that("long tails cost little accuracy, in one dimension and in two", {
  laws <- list(
    list(stats::rlnorm, stats::dlnorm),
    list(stats::rcauchy, stats::dcauchy),
    list(function(count) stats::runif(count)^(-1 / 1.5), function(x) 1.5 * x^-2.5)
  )
  for (seed in 1:3) {
    withr::local_seed(seed)
    for (law in laws) {
      x <- matrix(law[[1]](2000), ncol = 2)
      draws <- matrix(law[[1]](2000), ncol = 2)
      truth <- law[[2]](draws)
      expect_lt(missed_mass(kernel_density(x[, 1]), draws[, 1], truth[, 1]), 0.06)
      expect_lt(missed_mass(kernel_density(x), draws, truth[, 1] * truth[, 2]), 0.12)
    }
  }
})

test_that("exact zeros get a spike, and the other rows a smooth curve", {
  rows <- long_tailed_rows(1000, 1)
  fit <- kernel_density(~rain, rows)
  expect_within(predict(fit, 0.02, "cdf"), mean(rows$rain <= 0.02), 0.02)
  at <- seq(0.2, 2, 0.05)
  expect_within(log(predict(fit, at)), log(0.4 * stats::dgamma(at, 0.8)), 0.35)
  given <- quantile(kernel_density(rain ~ x, rows), c(0.3, 0.9), newdata = data.frame(x = 0.5))
  expect_within(given[1], 0, 0.02)
  expect_within(given[2], stats::qgamma(0.75, 0.8), 0.2)

  counts <- withr::with_seed(2, stats::rnbinom(2000, mu = 8, size = 0.7))
  expect_true(all(diff(predict(kernel_density(counts), seq(0, 4, 0.1))) < 0))
})

test_that("a conditional density has the quantiles of skewed and of long-tailed errors", {
  at <- data.frame(x = 1:9 / 10)
  for (seed in 1:3) {
    rows <- long_tailed_rows(1000, seed)
    quartiles <- quantile(kernel_density(t ~ x, rows), c(0.25, 0.75), newdata = at)
    errors <- rows$t - sin(6 * rows$x)
    expect_within(mean(quartiles[, 2] - quartiles[, 1]) / stats::IQR(errors), 1, 0.15)
    lowest <- quantile(kernel_density(skewed ~ x, rows), 0.1, newdata = at)
    expect_within(mean(lowest / stats::qlnorm(0.1, at$x)), 1, 0.15)
  }
})

test_that("copies of the rows do not hide a long tail", {
  rows <- long_tailed_rows(300, 1)
  expect_output(print(kernel_density(~skewed, rbind(rows, rows, rows))), "long tail")
  expect_output(print(kernel_density(t ~ x, rows, counts = rep(1:2, 150))), "long tail")
})

test_that("stray responses do not widen the bandwidths of a plain conditional density", {
  fit <- plain_density(t ~ x, long_tailed_rows(500, 1))
  expect_lt(bandwidth(fit)[["t"]], 0.3)
  expect_output(print(fit), "stray responses")
})

test_that("a conditional density's values, probabilities and draws agree, above 0", {
  rows <- long_tailed_rows(300, 4)
  at <- data.frame(x = 0.02, g = factor(1))
  for (formula in c(skewed ~ x, sloped ~ x, sloped ~ x + g, skewed ~ g)) {
    fit <- kernel_density(formula, rows)
    value <- function(y, ...) unname(predict(fit, data.frame(skewed = y, sloped = y, at), ...))
    expect_identical(c(value(-0.01), value(0, "cdf")), c(0, 0))
    expect_equal(mass_between(value, 0, 1.2), value(1.2, "cdf"), tolerance = 1e-4)
    expect_equal(c(quantile(fit, value(1.2, "cdf"), newdata = at)), 1.2, tolerance = 1e-6)
    draws <- simulate(fit, 4000, 1, newdata = at)[[1]]
    expect_gte(min(draws), 0)
    expect_within(mean(draws < 1.2), value(1.2, "cdf"), 0.03)
  }
  expect_output(print(kernel_density(sloped ~ x, rows)), "trend")
})

test_that("the choices travel with the kernel and the bandwidth, and follow the units", {
  rows <- long_tailed_rows(200, 5)
  moved <- rows[200:1, ]
  moved[c("x", "t", "skewed", "sloped")] <- moved[c("x", "t", "skewed", "sloped")] * 1000
  for (formula in c(~skewed, ~ skewed + t, skewed ~ g, sloped ~ x, t ~ x)) {
    fit <- kernel_density(formula, rows)
    expect_named(bandwidth(fit))
    expect_equal(fitted(kernel_density(formula, rows, bandwidth = bandwidth(fit))), fitted(fit))
    expect_equal(fitted(kernel_density(formula, rows, kernel = fit$kernel)), fitted(fit))
    ratios <- fitted(fit) / rev(fitted(kernel_density(formula, moved)))
    dimensions <- if (length(formula) == 2) ncol(fit$design$x) else 1
    expect_within(ratios / 1000^dimensions, rep(1, 200), 1e-3)
  }
  full <- kernel_density(~ skewed + t, rows, search = "metric")
  expect_equal(fitted(update(full, bandwidth = bandwidth(full))), fitted(full))
  fit <- kernel_density(rows$skewed)
  expect_null(kernel_density(rows$skewed - 1, bandwidth = bandwidth(fit))$bounds)
  expect_equal(
    fitted(kernel_density(rows$skewed, counts = rep(1:2, 100)))[1:5],
    fitted(kernel_density(c(rows$skewed, rows$skewed[1:100 * 2])))[1:5]
  )
})

test_that("a carried trend follows its predictors' names, and says when it cannot serve", {
  rows <- transform(long_tailed_rows(200, 5), other = sin(1:200))
  fit <- kernel_density(sloped ~ x + other, rows)
  expect_output(print(fit), "trend")
  swapped <- kernel_density(sloped ~ other + x, rows, bandwidth = bandwidth(fit))
  expect_equal(fitted(swapped), fitted(fit))
  expect_warning(update(fit, bandwidth = bandwidth(fit), bounds = c(0, 1e4)), "upper bound")
  expect_warning(
    kernel_density(~ sloped + x + other, rows, bandwidth = bandwidth(fit)),
    "other variables"
  )
})

test_that("many bounded columns need no mirror images", {
  withr::local_seed(6)
  x <- matrix(stats::rexp(30 * 40), 30)
  fit <- kernel_density(x, transform = "identity")
  expect_true(all(fit$bounds[1, ] == 0))
  left_out <- function(i) {
    kernels <- stats::dnorm(x[i, ], t(x[-i, ]), bandwidth(fit)) +
      stats::dnorm(-x[i, ], t(x[-i, ]), bandwidth(fit))
    log(mean(exp(colSums(log(kernels)))))
  }
  expect_within(fitted(fit, type = "loo", log = TRUE), vapply(1:30, left_out, 0), 1e-8)
  expect_identical(predict(fit, -x[1:2, ]), c(0, 0))
})

test_that("shards get the bound and the warp, and one negative row lifts the bound", {
  withr::local_seed(7)
  rows <- data.frame(x = stats::rlnorm(6e4, 0, 1.5))
  from_shards <- function(rows) kernel_density(~x, kernel_shards(split(rows, 1:3), identity))
  fit <- from_shards(rows)
  at <- c(0.1, 1, 10, 100)
  expect_within(predict(fit, at) / stats::dlnorm(at, 0, 1.5), rep(1, 4), 0.15)
  expect_equal(unname(predict(fit, 0, "cdf")), 0)
  rows$x[12345] <- -0.01
  expect_null(from_shards(rows)$bounds)
})

test_that("plots and layers show the peak", {
  rows <- long_tailed_rows(300, 8)
  rows$skewed <- rows$skewed^2
  fit <- kernel_density(~skewed, rows)
  peak <- max(predict(fit, seq(0, 3, 0.001)))
  curve <- in_job(function(job) density_curve(fit, 1, job))
  expect_equal(max(curve$density), peak, tolerance = 0.01)
  skip_if_not_installed("ggplot2")
  layer <- ggplot2::layer_data(ggplot2::ggplot(rows, ggplot2::aes(skewed)) + stat_kernel_density())
  expect_equal(max(layer$density), peak, tolerance = 0.01)
  for (formula in c(~ skewed + t, sloped ~ x, skewed ~ g)) {
    expect_no_warning(ggplot2::ggplot_build(ggplot2::autoplot(kernel_density(formula, rows))))
  }
})
