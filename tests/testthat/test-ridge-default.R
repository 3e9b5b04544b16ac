rows <- mixed_table(200)
new <- mixed_table(1000, seed = 2)
default <- kernel_ridge(y ~ ., rows)
test_error <- function(fit) mean((predict(fit, new) - new$y)^2)

test_that("a table gets steps, and a far lower error than one Gaussian kernel has", {
  expect_gt(default$kernel$steps, 0)
  former <- kernel_ridge(y ~ ., rows, kernel = k_gaussian(), criterion = "loo")
  expect_lt(test_error(default), 0.6 * test_error(former))
  expect_output(print(default), "by restricted likelihood;\\s+checked\\s+by")
  expect_output(print(default), "allowing for the tuning")
  expect_output(print(former), "optimistic")
})

test_that("the bandwidths or the kernel, with lambda, give the fit again", {
  widths <- bandwidth(default)
  expect_type(widths, "double")
  expect_identical(capture.output(widths), capture.output(c(widths)))
  expect_named(widths, names(rows)[1:4])
  for (fit in list(default, kernel_ridge(y ~ size, rows), kernel_ridge(y ~ u, rows))) {
    again <- function(...) {
      predict(kernel_ridge(formula(fit), rows, lambda = fit$lambda, noise = fit$noise, ...), new)
    }
    expect_within(again(bandwidth = bandwidth(fit)), predict(fit, new), 1e-8)
    expect_within(again(kernel = fit$kernel), predict(fit, new), 1e-8)
  }
  expect_identical(kernel_ridge(y ~ ., rows, bandwidth = c(widths))$kernel$type, "gaussian")
  expect_identical(kernel_ridge(y ~ ., rows, lambda = 0.01)$kernel$type, "gaussian")
})

test_that("the default does not depend on units, origins, or the order of rows and levels", {
  change <- function(rows) {
    transform(rows, size = 1e6 - 1e-3 * size, u = 1e5 * u, group = relevel(group, "c"))
  }
  shuffled <- change(rows)[withr::with_seed(1, sample(200)), ]
  for (formula in c(y ~ ., y ~ size)) {
    expect_within(
      predict(kernel_ridge(formula, shuffled), change(new)),
      predict(kernel_ridge(formula, rows), new),
      1e-4
    )
  }
})

test_that("a criterion that is named is minimised in the chosen form", {
  fit <- kernel_ridge(y ~ ., rows, criterion = "loo", noise = noise_constant())
  error <- function(widths, lambda) {
    given <- kernel_ridge(
      y ~ .,
      rows,
      bandwidth = widths * bandwidth(fit),
      lambda = lambda * fit$lambda
    )
    mean(residuals(given, type = "loo")^2)
  }
  expect_equal(fit$cv_error, error(1, 1))
  expect_gt(
    min(error(1.5, 1), error(1 / 1.5, 1), error(1, 2), error(1, 1 / 2)),
    0.9999 * fit$cv_error
  )
})

test_that("a curve is as smooth as its truth", {
  withr::local_seed(1)
  x <- runif(400)
  # The default's noise could as well call a random walk a trend with correlated errors.
  smoothness <- function(y) {
    kernel_ridge(x, y + rnorm(400, sd = 0.1), noise = noise_constant())$kernel$nu %||% Inf
  }
  expect_gte(smoothness(sin(6 * x)), 2.5)
  expect_lte(smoothness(cumsum(rnorm(400, sd = 0.1))[rank(x)]), 1.5)
  skewed <- rlnorm(100)
  fit <- kernel_ridge(skewed, sin(2 * log(skewed)) + rnorm(100, sd = 0.3))
  at <- rlnorm(1000)
  expect_lt(mean((predict(fit, at) - sin(2 * log(at)))^2), 0.03)
})

test_that("leave-one-out overrules the likelihood of a kernel that is far too wide", {
  decided <- vapply(
    1:20,
    function(seed) {
      withr::local_seed(seed)
      x <- runif(200)
      fit <- kernel_ridge(x, sin(30 * x) + rnorm(200, sd = 0.1), kernel = k_gaussian(0.3))
      likeliest <- fit$tuning[fit$tuning$criterion == "loo", ][1, ]
      overruled <- grepl("lambda by leave-one-out", paste(capture.output(fit), collapse = " "))
      expect_identical(fit$lambda != likeliest$lambda, overruled)
      expect_lte(fit$score, likeliest$score)
      overruled
    },
    NA
  )
  expect_true(any(decided) && !all(decided))
})

test_that("a daily cycle is found in more rows than the first sample has", {
  withr::local_seed(1)
  hours <- 1:1200
  truth <- 10 * sin(2 * pi * hours / 8760) + 2 * sin(2 * pi * hours / 24)
  expect_lt(sqrt(mean((fitted(kernel_ridge(hours, truth + rnorm(1200, sd = 2))) - truth)^2)), 0.75)
})

test_that("the printed error allows for the tuning", {
  ratios <- vapply(
    1:12,
    function(seed) {
      withr::local_seed(seed)
      x <- matrix(runif(12 * 1060), ncol = 12)
      y <- sin(4 * x[, 1]) + x[, 2] * x[, 3] + rnorm(1060, sd = 0.3)
      fit <- kernel_ridge(x[1:60, ], y[1:60])
      c(fit$cv_error, fit$score) / mean((predict(fit, x[-(1:60), ]) - y[-(1:60)])^2)
    },
    numeric(2)
  )
  expect_lt(abs(mean(ratios[1, ]) - 1), 0.12)
  expect_lt(mean(ratios[2, ]), mean(ratios[1, ]) - 0.08)
})

test_that("the tuning plot shows the leave-one-out error around the choice", {
  fit <- kernel_ridge(y ~ u, rows)
  around <- in_job(function(job) with_errors_around(fit, job))
  expect_equal(around$score, mean(residuals(fit, type = "loo")^2))
  corner <- around$tuning[1, ]
  given <- kernel_ridge(
    y ~ u,
    rows,
    kernel = replace(fit$kernel, "bandwidth", corner$bandwidth),
    lambda = corner$lambda
  )
  expect_equal(corner$score, mean(residuals(given, type = "loo")^2), tolerance = 1e-6)
  for (fit in list(fit, default, kernel_ridge(y ~ u, rows, kernel = k_spline()))) {
    expect_gte(max(lengths(lapply(drawn_points_of(drawn_by(plot(fit, "tuning"))), `[[`, "x"))), 21)
  }
})

test_that("each solver and loss takes the default, or narrows it", {
  withr::local_seed(1)
  expect_lt(test_error(kernel_ridge(y ~ ., rows, solver = "cg")), 1.02 * test_error(default))
  expect_lt(test_error(kernel_ridge(y ~ ., rows, solver = "nystrom")), 1.2 * test_error(default))
  expect_false(has_steps(kernel_ridge(y ~ ., rows, rank = 40)$kernel))
  expect_identical(
    kernel_ridge(y ~ ., rows, solver = "features", rank = 50)$kernel$type,
    "gaussian"
  )
  odds <- kernel_ridge(factor(y > 1) ~ ., rows, family = binomial())
  expect_gt(mean(predict(odds, new) == (new$y > 1)), 0.88)
})

test_that("between the rows of an awkward design, the fit stays near the response's range", {
  designs <- list(
    gappy = function(n) runif(n) + 8 * (runif(n) < 0.5),
    skewed = function(n) rlnorm(n, 0, 1.5),
    tied = function(n) round(2 * rexp(n)),
    clustered = function(n) rnorm(4, 0, 5)[sample(4, n, TRUE)] + rnorm(n, sd = 0.05)
  )
  truths <- list(function(x) sin(3 * x), function(x) x > median(x), function(x) log1p(abs(x)))
  for (seed in 1:72) {
    withr::local_seed(seed)
    count <- sample(c(15, 40, 120), 1)
    x <- replicate(sample(3, 1), designs[[seed %% 4 + 1]](count))
    y <- truths[[seed %% 3 + 1]](x[, 1]) + rnorm(count, sd = sample(c(0.003, 0.05, 0.3), 1))
    fit <- suppressWarnings(kernel_ridge(x, y), classes = "kernfit_warning_limit")
    at <- apply(x, 2, function(column) runif(500, min(column), max(column)))
    expect_lt(
      max(abs(predict(fit, at) - mean(range(y)))),
      diff(range(y)),
      label = paste("seed", seed)
    )
  }
})

test_that("the fit across a gap stays within 3, and its band widens", {
  for (seed in 1:30) {
    withr::local_seed(seed)
    x <- c(runif(60, 0, 2), runif(60, 8, 10))
    fit <- kernel_ridge(x, sin(3 * x) + rnorm(120, sd = 0.3))
    found <- predict(fit, seq(0, 10, 0.1), se.fit = TRUE)
    expect_lt(max(abs(found$fit)), 3)
    expect_gt(found$se.fit[51], 3 * found$se.fit[11])
  }
})

test_that("ties and a far outlier in real data give fits that could be published", {
  skip_if_not_installed("MASS")
  fit <- kernel_ridge(GAG ~ Age, MASS::GAGurine)
  expect_true(fit$df > 5 && fit$df < 12)
  # It falls steadily through childhood, and predicts as well as a spline in the logarithm of age.
  expect_true(all(diff(predict(fit, data.frame(Age = seq(0, 17, 0.1)))) < 0))
  spline <- lm(GAG ~ splines::ns(log(Age + 0.5), 4), MASS::GAGurine)
  expect_lt(fit$score, 1.01 * mean((residuals(spline) / (1 - hatvalues(spline)))^2))
  skip_if_not_installed("ggplot2")
  diamonds <- as.data.frame(ggplot2::diamonds)
  for (seed in 1:5) {
    fit <- kernel_ridge(price ~ x + y + z, diamonds[withr::with_seed(seed, sample(53940, 500)), ])
    prices <- range(diamonds$price)
    expect_lt(abs(predict(fit, diamonds[diamonds$y == 58.9, ]) - mean(prices)), diff(prices))
  }
})

test_that("one huge value leaves the other rows' fit", {
  expected <- predict(default, rows[-1, ])
  for (huge in c(1e20, -1e300)) {
    fit <- expect_silent(kernel_ridge(y ~ ., within(rows, u[1] <- huge)))
    expect_lt(sd(predict(fit, rows[-1, ]) - expected), 0.1 * sd(expected))
  }
})
