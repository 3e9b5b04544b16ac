fitters <- list(ridge = kernel_ridge, smoother = kernel_smooth)
probs <- c(0.05, 0.5, 0.95)
at <- data.frame(x = seq(0.05, 0.95, 0.05))

for (name in names(fitters)) {
  fitter <- fitters[[name]]

  test_that(paste(name, "finds skewed quantiles, and knows its error"), {
    rows <- skewed_rows(800)
    new <- skewed_rows(20000, seed = 2)
    fit <- fitter(y ~ x, rows, loss = loss_quantile(probs))
    values <- predict(fit, new[1:3000, ])
    expect_within(colMeans(new$y[1:3000] < values), probs, 0.03)
    loss_of <- function(values) mean(pinball(new$y[1:3000] - values, probs[col(values)]))
    expect_lt(loss_of(values), 1.03 * loss_of(skewed_quantiles(new$x[1:3000], probs)))
    expect_equal(fit$cv_error, loss_of(values), tolerance = 0.1)
    expect_output(print(summary(fit)), "changes\\s+with x.*pinball loss.*Below")
  })

  test_that(paste(name, "is reproduced by its kernel and loss"), {
    rows <- skewed_rows(120)
    for (loss in list(loss_quantile(probs), loss_huber())) {
      fit <- fitter(y ~ x, rows, loss = loss)
      refit <- function(rows, ...) {
        do.call(fitter, c(list(y ~ x, rows, ...), fit["lambda"][name == "ridge"]))
      }
      expected <- predict(fit, at)
      expect_within(predict(refit(rows, kernel = fit$kernel, loss = fit$loss), at), expected, 1e-5)
      expect_within(
        predict(refit(rows, bandwidth = bandwidth(fit), loss = fit$loss), at),
        expected,
        1e-5
      )
      scales <- function(fit) unlist(fit$loss[c("scale", "widths")])
      expect_identical(scales(refit(rows[-1, ], kernel = fit$kernel, loss = fit$loss)), scales(fit))
      expect_false(identical(
        scales(refit(rows[-1, ], kernel = fit$kernel, loss = loss)),
        scales(fit)
      ))
      moved <- fitter(I(5 + 1000 * y) ~ x, rows[120:1, ], loss = loss)
      expect_within((predict(moved, at) - 5) / 1000, expected, 1e-3)
    }
  })

  test_that(paste(name, "under Huber's loss ignores a slipped decimal point"), {
    skip_if_not_installed("MASS")
    clean <- MASS::mcycle
    for (factor in c(10, 1e9)) {
      dirty <- within(clean, accel[60] <- factor * accel[60])
      robust <- lapply(list(clean, dirty), function(rows) {
        fitter(accel ~ times, rows, loss = loss_huber())
      })
      expect_within(fitted(robust[[2]]), fitted(robust[[1]]), 3)
    }
  })

  test_that(paste(name, "keeps an outer quantile clear of wild rows beyond it"), {
    set.seed(1)
    x <- stats::runif(200)
    y <- replace(sin(6 * x) + stats::rnorm(200, sd = 0.3), 1:3, 99)
    at <- 1:9 / 10
    fit <- fitter(x, y, loss = loss_quantile(c(0.05, 0.5, 0.95)))
    expect_lt(stats::median(predict(fit, at)[, 3] - sin(6 * at)), 1)
  })

  test_that(paste(name, "tunes through a tenth of wild rows, and has a band"), {
    rows <- withr::with_seed(
      3,
      within(data.frame(x = stats::runif(300)), {
        y <- 5 *
          sin(9 * x) +
          stats::rnorm(300, sd = 0.2) +
          c(stats::rnorm(30, sd = 30), numeric(270))
      })
    )
    fit <- fitter(y ~ x, rows, loss = loss_huber())
    band <- predict(fit, at, interval = "confidence")
    truth <- 5 * sin(9 * at$x)
    expect_lt(sqrt(mean((band[, "fit"] - truth)^2)), 0.12)
    expect_gt(mean(band[, "lwr"] < truth & truth < band[, "upr"]), 0.8)
    expect_lt(mean(band[, "upr"] - band[, "lwr"]), 0.6)
    expect_equal(sigma(fit), 0.23, tolerance = 0.25)
  })

  test_that(paste(name, "takes responses that are mostly one value, or counts"), {
    x <- seq(0, 1, length.out = 150)
    y <- withr::with_seed(2, (stats::runif(150) < 0.3) * stats::rexp(150))
    values <- fitted(fitter(x, y, loss = loss_quantile(c(0.3, 0.9))))
    expect_lt(max(abs(values[, 1])), 0.1)
    expect_within(mean(y > values[, 2]), 0.1, 0.05)
    expect_within(fitted(fitter(x, 0 * x + 3, loss = loss_huber())), 0 * x + 3, 1e-8)
    counts <- withr::with_seed(1, stats::rpois(150, 1 + 5 * x))
    expect_within(
      fitted(fitter(x, counts, loss = loss_quantile())),
      stats::qpois(0.5, 1 + 5 * x),
      1.2
    )
  })

  test_that(paste(name, "draws the fan"), {
    fit <- fitter(y ~ x, skewed_rows(80), loss = loss_quantile(c(0.1, 0.25, 0.5, 0.75, 0.9)))
    drawn <- drawn_by(plot(fit))
    heights <- vapply(drawn$polygon, function(band) diff(range(band[[2]])), 0)
    expect_length(heights, 2)
    expect_gt(heights[1], heights[2])
    expect_true(all(c("10%", "50%", "90%") %in% drawn_text(drawn)))
    withr::local_pdf(NULL)
    expect_no_error(plot(fit, "tuning"))
    expect_no_error(plot(fit, "residuals"))
  })
}

test_that("tied predictors do not pass for copies, and a quantile beyond the rows warns", {
  rows <- transform(skewed_rows(300), x = round(x, 1))
  for (fitter in fitters) {
    expect_null(fitter(y ~ x, rows, loss = loss_quantile(0.9))$criterion$groups)
    expect_length(fitter(y ~ x, rows[c(1:80, 1:80), ], loss = loss_huber())$criterion$groups, 160)
    expect_warning(fitter(dist ~ speed, cars, loss = loss_quantile(0.999)), "too few .* 99.9%")
  }
})

test_that("candidates and a given lambda are on the loss's scale", {
  rows <- skewed_rows(150)
  lambdas <- 10^(-8:-1)
  fit <- kernel_ridge(y ~ x, rows, bandwidth = 0.2, lambda = lambdas, loss = loss_quantile())
  expect_true(fit$lambda %in% lambdas)
  expect_equal(fit$tuning$lambda[which.min(fit$tuning$score)], fit$lambda)
  expect_equal(min(fit$tuning$score), fit$cv_error)
  open <- kernel_ridge(y ~ x, rows, lambda = 1e-4, loss = loss_quantile())
  expect_identical(open$lambda, 1e-4)
  expect_null(open$loss$widths)
  expect_within(predict(open, at), skewed_quantiles(at$x, 0.5), 0.35)
})

test_that("terms have robust coefficients, standard errors and tests", {
  rows <- withr::with_seed(
    2,
    within(data.frame(x = stats::runif(400), z = stats::rnorm(400), u = stats::runif(400)), {
      y <- 2 * z + sin(6 * x) + stats::rt(400, 1.5) / 2
    })
  )
  for (loss in list(loss_huber(), loss_quantile())) {
    found <- summary(kernel_ridge(y ~ z + k(x) + k(u), rows, loss = loss))
    expect_within(found$coefficients["z", 1], 2, 0.1)
    # For the median it is 1 / (2 f(0) sqrt(n)).
    expect_equal(found$coefficients["z", 2] / (0.25 / stats::dt(0, 1.5) / 20), 1, tolerance = 0.25)
    expect_identical(unname(found$terms[, "p-value"] < 0.01), c(TRUE, FALSE))
  }
  fan <- kernel_ridge(y ~ z + k(x), rows, loss = loss_quantile(c(0.25, 0.75)))
  expect_within(coef(fan)["z", ], c(2, 2), 0.15)
  expect_identical(colnames(coef(fan)), c("25%", "75%"))
})

test_that("a fit that nearly interpolates resists wild rows", {
  rows <- withr::with_seed(1, as.data.frame(matrix(stats::rnorm(2500), 500)))
  rows$y <- sin(2 * rows$V1) * rows$V2 + cos(rows$V3 * rows$V4) + rows$V5
  train <- rows[1:300, ]
  error <- function(fit) sqrt(mean((predict(fit, rows[301:500, ]) - rows$y[301:500])^2))
  dirty <- within(train, y[1:12] <- y[1:12] + 30)
  robust <- kernel_ridge(y ~ ., dirty, loss = loss_huber())
  expect_lt(error(robust), 1.5 * error(kernel_ridge(y ~ ., train)))
})
