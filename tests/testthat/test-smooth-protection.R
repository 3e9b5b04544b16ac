gappy_rows <- function(seed) {
  withr::with_seed(seed, {
    x <- c(runif(60, 0, 2), runif(60, 8, 10))
    data.frame(x = x, y = sin(3 * x) + rnorm(120, sd = 0.3))
  })
}

protected <- function(bandwidth, least = exp(-8)) with_protection(k_gaussian(bandwidth), least)

test_that("a protected fit is its formula, between the rows and beyond them", {
  withr::local_seed(1)
  for (shape in list(c(60, 1), c(400, 1), c(150, 2))) {
    x <- matrix(rlnorm(prod(shape)), shape[1])
    y <- sin(x[, 1]) + rnorm(shape[1])
    weights <- rep(c(0.5, 1.5), length.out = shape[1])
    at <- rbind(x[1:10, , drop = FALSE], matrix(runif(30 * shape[2], -1, 4), 30))
    for (least in c(exp(-8), 0.6, 4)) {
      fit <- kernel_smooth(x, y, weights, kernel = protected(0.4, least))
      row_at <- function(target) {
        oracle_protected(x, target, -colSums((t(x) - target)^2) / 0.32, least, weights)
      }
      rows <- t(apply(at, 1, row_at))
      expect_within(smoother_weights(fit, at), rows, 1e-7)
      expect_within(predict(fit, at), rows %*% y, 1e-7)
      expect_equal(unname(hatvalues(fit)[1:10]), diag(rows[1:10, ]), tolerance = 1e-7)
    }
  }
})

test_that("left-out values are those of refits, with ties and for every degree", {
  withr::local_seed(2)
  x <- c(rlnorm(40), rep(c(1, 9), each = 4))
  y <- log(x) + rnorm(48, sd = 0.3)
  for (degree in 0:2) {
    for (least in c(exp(-8), 3)) {
      kernel <- protected(0.3, least)
      refit <- function(i) {
        predict(kernel_smooth(x[-i], y[-i], kernel = kernel, degree = degree), x[i])
      }
      fit <- kernel_smooth(x, y, kernel = kernel, degree = degree)
      expect_within(y - residuals(fit, "loo"), vapply(seq_along(x), refit, 0), 1e-6)
    }
  }
})

test_that("the gradient of a protected criterion is right, in either precision", {
  withr::local_seed(3)
  data <- data.frame(a = rlnorm(1100), b = rnorm(1100), g = gl(3, 1, 1100), w = runif(1100))
  data$y <- sin(data$a) + data$b + rnorm(1100, sd = 0.3)
  fit <- kernel_smooth(y ~ a + b + g, data, w, bandwidth = 1)
  cases <- list(
    list(make = k_gaussian, degree = 1, least = exp(-8), tolerance = 1e-9),
    list(make = k_gaussian, degree = 1, least = exp(-8), tolerance = 1e-3),
    list(make = k_gaussian, degree = 0, least = 2, tolerance = 1e-9),
    list(make = k_gaussian, degree = 2, least = exp(-8), tolerance = 1e-9),
    list(make = k_matern, degree = 1, least = 2, tolerance = 1e-9)
  )
  for (case in cases) {
    in_job(function(job) {
      data <- fit_data(fit, job)
      at <- function(logs, parameters = 0L, tolerance = 1e-9) {
        score <- smoother_scorer(
          data,
          list(name = "loo"),
          seq(1, 1100, 4),
          replace(job, "tolerance", tolerance)
        )
        kernel <- with_protection(case$make(exp(logs)), case$least)
        score(list(kernel = kernel, degree = case$degree), parameters)
      }
      logs <- log(c(0.2, 0.15, 0.5))
      slope <- function(j) (at(logs + 1e-5 * (1:3 == j)) - at(logs - 1e-5 * (1:3 == j))) / 2e-5
      expect_equal(
        attr(at(logs, 3L, case$tolerance), "gradient"),
        sapply(1:3, slope),
        tolerance = 1e-3
      )
    })
  }
})

test_that("the default stays near the data across a gap, without a jump, and its band widens", {
  along <- data.frame(x = seq(0, 10, 0.02))
  for (seed in 1:30) {
    band <- predict(kernel_smooth(y ~ x, gappy_rows(seed)), along, interval = "confidence")
    width <- band[, "upr"] - band[, "lwr"]
    expect_lt(max(abs(band[, "fit"])), 2)
    expect_lt(max(abs(diff(band[150:350, "fit"]))), 0.15)
    expect_gt(min(width[150:350]), 3 * median(width[10:90]))
  }
})

test_that("a sparse tail is smoothed, and stays within half the response's range of it", {
  skip_if_not_installed("ggplot2")
  carats <- seq(0.2, 5.01, 0.01)
  withr::local_seed(1)
  for (rows in list(TRUE, sample(53940, 5000), sample(53940, 5000))) {
    fit <- kernel_smooth(price ~ carat, ggplot2::diamonds[rows, ])
    expect_within(range(predict(fit, carats)), c(326, 18823), 18497 / 2)
    expect_equal(mean(residuals(fit, "loo")[fit$design$x < 4]^2), fit$score, tolerance = 0.02)
  }
  expect_output(print(kernel_smooth(price ~ carat, ggplot2::diamonds)), "widened to hold 8 rows")
})

test_that("well-filled windows give the textbook fit", {
  withr::local_seed(4)
  x <- runif(500)
  y <- sin(6 * x) + rnorm(500, sd = 0.3)
  fit <- kernel_smooth(x, y)
  textbook <- kernel_smooth(x, y, bandwidth = c(bandwidth(fit)))
  at <- seq(0, 1, 0.01)
  expect_equal(predict(fit, at, interval = "conf"), predict(textbook, at, interval = "conf"))
})

test_that("the kernel and the bandwidth carry the protection, and plain numbers warn", {
  data <- gappy_rows(1)
  along <- data.frame(x = seq(0, 10, 0.1))
  for (kernel in list("gaussian", 2 * k_gaussian(), k_on(k_gaussian(), "x"), "matern")) {
    fit <- kernel_smooth(y ~ x, data, kernel = kernel)
    expected <- expect_no_warning(predict(fit, along))
    expect_identical(predict(kernel_smooth(y ~ x, data, kernel = fit$kernel), along), expected)
    expect_identical(
      predict(kernel_smooth(y ~ x, data, bandwidth = bandwidth(fit)), along),
      expected
    )
  }
  plain <- kernel_smooth(y ~ x, data, bandwidth = 0.15)
  expect_warning(wild <- predict(plain, along), class = "kernfit_warning_extrapolation")
  expect_gt(max(abs(wild)), 10)
  expect_no_warning(predict(plain, data))
  # Between tied values the window is faint, but the weights are those of interpolation.
  expect_no_warning(predict(kernel_smooth(rep(1:5, 4), 1:20, bandwidth = 0.1), 2.4))
  ridge <- function(bandwidth) fitted(kernel_ridge(y ~ x, data, bandwidth = bandwidth, lambda = 1))
  expect_identical(ridge(bandwidth(fit)), ridge(c(bandwidth(fit))))
})

test_that("a multiple of the kernel, a family and neighbours are protected alike", {
  data <- gappy_rows(2)
  along <- data.frame(x = seq(0, 10, 0.1))
  smooth <- function(kernel) {
    predict(kernel_smooth(y ~ x, data, kernel = with_protection(kernel)), along)
  }
  expect_equal(smooth(50 * k_gaussian(0.2)), smooth(k_gaussian(0.2)))
  data$count <- withr::with_seed(1, rpois(120, exp(2 + sin(3 * data$x))))
  expect_lt(
    max(predict(kernel_smooth(count ~ x, data, family = poisson()), along)),
    1.5 * max(data$count)
  )
  expect_lt(max(abs(predict(kernel_smooth(y ~ x, data, bandwidth = bw_neighbors()), along))), 3)
})

test_that("a box finds the least of its steps", {
  skip_if_not_installed("ggplot2")
  fit <- suppressWarnings(kernel_smooth(
    unemploy ~ date,
    ggplot2::economics,
    kernel = k_box(),
    noise = noise_constant()
  ))
  expect_equal(fit$score, 18935.5, tolerance = 1e-5)
})

test_that("of three predictors or more, one without effect is dropped, and a linear one kept", {
  withr::local_seed(5)
  x <- matrix(runif(12000), 3000)
  fit <- kernel_smooth(x, sin(6 * x[, 1]) + 4 * (x[, 2] - 0.5)^2 + x[, 3] + rnorm(3000, sd = 0.3))
  expect_identical(unname(is.finite(bandwidth(fit))), c(TRUE, TRUE, TRUE, FALSE))
  expect_equal(fit$score, mean(residuals(fit, "loo")^2), tolerance = 1e-4)
  nearby <- outer(c(0.8, 1, 1.25), c(bandwidth(fit))[1:3])
  scan <- suppressWarnings(kernel_smooth(x[, 1:3], fit$design$y, bandwidth = bw_grid(nearby)))
  expect_lt(fit$score, 1.001 * scan$score)
})

test_that("a local likelihood's grid keeps its stated error, with a factor and in thin tails", {
  withr::local_seed(6)
  data <- data.frame(x = rlnorm(1500, sd = 0.7), g = gl(2, 1, 1500), w = runif(1500))
  link <- sin(2 * data$x) + (data$g == 1)
  responses <- list(
    binomial = rbinom(1500, 1, plogis(link)),
    poisson = rpois(1500, exp(link)),
    Gamma = rgamma(1500, 4) * exp(link)
  )
  at <- data.frame(x = seq(0, 8, length.out = 60), g = gl(2, 1, 60))
  for (family in list(binomial(), poisson(), Gamma("log"))) {
    data$y <- responses[[family$family]]
    fit <- kernel_smooth(y ~ x + g, data, w, family = family, kernel = protected(c(0.25, 0.6)))
    exact <- update(fit, control = kernel_control(tolerance = 1e-10))
    expect_output(print(fit), "a grid, within about 2e-04")
    expect_output(print(exact), "Accuracy: +exact")
    expect_within(predict(fit, at), predict(exact, at), 2e-4 * sd(data$y))
    expect_identical(predict(fit, at[7, ]), predict(fit, at)[7])
    expect_within(predict(fit, at, deriv = 1), predict(exact, at, deriv = 1), 5e-3 * sd(data$y))
  }
  expect_equal(predict(fit, at, se.fit = TRUE), predict(exact, at, se.fit = TRUE), tolerance = 0.01)
  expect_equal(residuals(fit, "loo"), residuals(exact, "loo"), tolerance = 1e-3)
})

test_that("sums in single precision keep a loose tolerance, far from the origin too", {
  withr::local_seed(7)
  for (x in awkward_points(1200, 4)) {
    y <- sin(x[, 1]) + rnorm(1200)
    fit <- function(tolerance) {
      fitted(kernel_smooth(
        x + 1e6,
        y,
        bandwidth = 0.7,
        control = kernel_control(tolerance = tolerance)
      ))
    }
    expect_within(fit(1e-3), fit(1e-10), 1e-3 * sd(y))
  }
})
