test_that("what an interval or a summary found about the noise is not computed again", {
  data <- ridge_data(80)
  fit <- kernel_ridge(data$x, data$y, bandwidth = 1, lambda = 0.0123)
  other <- update(fit, lambda = 0.0124)
  calls <- 0
  plain <- estimate_scales
  local_constants(estimate_scales = function(...) {
    calls <<- calls + 1
    plain(...)
  })
  before <- serialize(fit, NULL)
  first <- predict(fit, data$new, interval = "prediction")
  expect_identical(predict(fit, data$new, interval = "prediction"), first)
  expect_equal(summary(fit)$df, sum(hatvalues(fit)))
  expect_identical(calls, 1)
  expect_identical(serialize(fit, NULL), before)

  expect_lt(summary(other)$df, summary(fit)$df)
  expect_false(identical(predict(other, data$new, interval = "prediction"), first))
  expect_identical(calls, 2)
})

test_that("only the latest values are kept", {
  for (key in seq_len(most_remembered + 5)) {
    remembered(key, key)
  }
  expect_length(memo$values, most_remembered)
  expect_identical(remembered(100L, stop()), 100L)
})
