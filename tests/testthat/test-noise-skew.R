test_that("huge claims that are neighbours by chance make no spike", {
  for (seed in c(18, 27)) {
    withr::local_seed(seed)
    y <- (runif(1000) < 0.05) * rlnorm(1000, 0, 1.5)
    x <- runif(1000)
    fit <- kernel_ridge(y ~ x)
    expect_match(format(fit$noise), "very skewed")
    expect_lt(max(predict(fit, data.frame(x = 1:999 / 1000))), 7 * mean(y))
    expect_equal(mean(fitted(fit)), mean(y))
    expect_within(fit$cv_error / var(y), 1, 0.1)
    again <- kernel_ridge(y ~ x, kernel = fit$kernel, lambda = fit$lambda, noise = fit$noise)
    expect_equal(fitted(again), fitted(fit), tolerance = 1e-6)
  }
})

test_that("a peak of a few rows among symmetric errors stays", {
  withr::local_seed(1)
  x <- 1:300 / 300
  peak <- 20 * exp(-((x - 0.5) / 0.006)^2)
  fit <- kernel_ridge(x, peak + rnorm(300))
  expect_null(fit$noise$limits)
  expect_gt(max(fitted(fit)), 15)
})
