gappy <- mixed_table(120)
gappy$y[1:20] <- gappy$y[1:20] + 3
gappy$u[1:20] <- NA
gappy$group[c(5, 30, 31)] <- NA
fixed <- function(rows, ...) kernel_ridge(y ~ ., rows, bandwidth = 1, lambda = 0.01, ...)

test_that("na.pass fills each gap and marks it", {
  by_hand <- transform(gappy, u_gone = is.na(u), group_gone = is.na(group))
  by_hand$u[1:20] <- median(gappy$u, na.rm = TRUE)
  by_hand$group[c(5, 30, 31)] <- names(which.max(table(gappy$group)))
  fit <- fixed(gappy, na.action = na.pass)
  expect_equal(fitted(fit), fitted(fixed(by_hand)))
  expect_equal(predict(fit, gappy), fitted(fit))
  expect_named(bandwidth(fit), c(names(gappy)[1:4], "is.na(u)", "is.na(group)"))
  expect_equal(model.frame(fit)[names(gappy)], gappy, ignore_attr = TRUE)
  expect_equal(fitted(fixed(gappy, na.action = NULL)), fitted(fit))
})

test_that("being missing is information in the default fit", {
  fit <- kernel_ridge(y ~ ., gappy, na.action = na.pass)
  new <- mixed_table(200, seed = 2)
  expect_equal(mean(predict(fit, transform(new, u = NA)) - new$y), 3, tolerance = 0.2)
  expect_false(anyNA(predict(fit, transform(new, size = NA), interval = "prediction")))
  expect_length(predict(fit, gappy, na.action = na.omit), 98)
  expect_gt(length(drawn_by(plot(fit))$plotXY), 0)
})

test_that("a missing response is left out in its place, and other fits keep R's default", {
  gappy$y[40] <- NA
  expect_identical(unname(which(is.na(fitted(fixed(gappy, na.action = na.pass))))), 40L)
  expect_identical(nobs(fixed(gappy)), 97L)
  expect_identical(sum(is.na(predict(fixed(gappy), gappy))), 22L)
  expect_error(kernel_smooth(y ~ u, gappy, na.action = na.pass), "does not drop them")
  expect_error(fixed(gappy, na.action = na.fail), "does not drop them")
  expect_equal(
    fitted(fixed(cbind(gappy, empty = NA), na.action = na.pass)),
    fitted(fixed(gappy, na.action = na.pass))
  )
})

test_that("under na.pass an effect is still that of the variable behind the terms", {
  withr::local_seed(1)
  rows <- data.frame(x = runif(300, 1, 3), z = rnorm(300))
  rows$y <- 2 * rows$x + rows$z + rnorm(300)
  rows$x[1:30] <- NA
  for (formula in c(y ~ log(x) + k(z), y ~ x + I(x^2) + k(z))) {
    effects <- lapply(c(na.pass, na.omit), function(action) {
      average_effects(kernel_ridge(formula, rows, na.action = action), "x")
    })
    expect_within(unlist(effects[[1]][3:4]), unlist(effects[[2]][3:4]), 0.02)
  }
})
