fitters <- list(ridge = kernel_ridge, smoother = kernel_smooth)
outer_probs <- c(0.05, 0.1, 0.9, 0.95)

# Friedman's function, with so little noise that ridge nearly interpolates.
quiet_rows <- function(count, seed) {
  withr::with_seed(seed, {
    x <- matrix(stats::runif(5 * count), count)
    signal <- 10 * sin(pi * x[, 1] * x[, 2]) + 20 * (x[, 3] - 0.5)^2 + 10 * x[, 4] + 5 * x[, 5]
    data.frame(x, y = signal + stats::rnorm(count, sd = 0.1))
  })
}

for (name in names(fitters)) {
  fitter <- fitters[[name]]

  test_that(paste(name, "reaches outer levels on new rows of a table with little noise"), {
    new <- quiet_rows(400, 0)
    for (copies in 1:2) {
      shares <- vapply(
        1:8,
        function(seed) {
          rows <- quiet_rows(120, seed)[rep(1:120, copies), ]
          colMeans(new$y < predict(fitter(y ~ ., rows, loss = loss_quantile(outer_probs)), new))
        },
        outer_probs
      )
      expect_within(rowMeans(shares), outer_probs, 0.03)
    }
  })

  test_that(paste(name, "reaches outer levels on held-out rows of mcycle"), {
    skip_if_not_installed("MASS")
    rows <- MASS::mcycle
    folds <- rep_len(1:10, nrow(rows))
    below <- lapply(1:10, function(fold) {
      fit <- fitter(accel ~ times, rows[folds != fold, ], loss = loss_quantile(c(0.05, 0.95)))
      rows$accel[folds == fold] < predict(fit, rows[folds == fold, ])
    })
    expect_within(colMeans(do.call(rbind, below)), c(0.05, 0.95), 0.03)
  })

  test_that(paste(name, "has one calibrated curve, in every method and when it is fitted again"), {
    rows <- quiet_rows(120, 1)
    new <- quiet_rows(20, 0)
    fit <- expect_no_warning(fitter(y ~ ., rows, loss = loss_quantile(0.1)))
    expect_lt(fit$loss$shifts, 0)
    left_out <- residuals(fit, type = "loo")
    expect_within(mean(left_out < 0), 0.1, 0.03)
    expect_equal(fit$cv_error, mean(pinball(left_out, 0.1)), tolerance = 1e-4)
    expect_equal(deviance(fit), sum(pinball(residuals(fit), 0.1)))
    expect_equal(predict(fit, new, interval = "confidence")[, "fit"], predict(fit, new))
    expect_output(print(fit), "calibrated")
    settings <- c(list(y ~ ., rows, kernel = fit$kernel), fit["lambda"][name == "ridge"])
    again <- do.call(fitter, c(settings, list(loss = fit$loss)))
    expect_within(predict(again, new), predict(fit, new), 1e-4)
    expect_null(do.call(fitter, c(settings, list(loss = loss_quantile(0.1))))$loss$shifts)
  })
}

test_that("ridge calibrates without an intercept, and by held-out rows without a factorisation", {
  rows <- quiet_rows(300, 1)
  new <- quiet_rows(2000, 0)
  fit <- kernel_ridge(y ~ ., rows, intercept = FALSE, loss = loss_quantile(0.1))
  expect_within(mean(new$y < predict(fit, new)), 0.1, 0.03)
  fit <- kernel_ridge(y ~ ., rows, solver = "cg", loss = loss_quantile(0.1))
  held <- with_fit_job(fit, function(job) held_out_under_loss(fit, job))
  places <- match(held$rows$observed, rows$y)
  expect_gt(stats::cor(c(held$rows$observed - held$eta), residuals(fit, type = "loo")[places]), 0.9)
})
