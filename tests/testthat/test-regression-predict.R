test_that("new rows are matched by name, and missing ones stay in place", {
  fit <- kernel_smooth(mpg ~ wt + log(hp), mtcars, bandwidth = c(1, 0.5))
  new <- mtcars[1:4, rev(names(mtcars))]
  new$wt[2] <- NA
  expect_equal(predict(fit, new), replace(fitted(fit)[1:4], 2, NA))
  for (rows in list(integer(), 2, 1:4)) {
    count <- length(rows)
    expect_length(predict(fit, new[rows, ]), count)
    expect_identical(dim(predict(fit, new[rows, ], interval = "prediction")), c(count, 3L))
    expect_identical(dim(predict(fit, new[rows, ], deriv = 1)), c(count, 2L))
    expect_identical(dim(smoother_weights(fit, new[rows, ])), c(count, 32L))
  }
  expect_named(predict(fit, new, se.fit = TRUE), c("fit", "se.fit", "df", "residual.scale"))
  expect_error(predict(fit, new["wt"]), "`hp`", class = "kernfit_error_data")
})

test_that("excluded rows and rows of weight 0 line up with the data", {
  weights <- c(0, rep(1, 152))
  fit <- kernel_smooth(
    Ozone ~ Temp,
    airquality,
    weights = weights,
    na.action = na.exclude,
    bandwidth = 4
  )
  missing <- is.na(airquality$Ozone)
  for (values in list(fitted(fit), residuals(fit), residuals(fit, "loo"), coef(fit)[, 2])) {
    expect_identical(unname(is.na(values)), missing)
  }
  expect_equal(fitted(fit)[!missing], predict(fit, airquality)[!missing])
  expect_identical(unname(hatvalues(fit)[c(1, 5)]), c(0, 0))
  expect_within(smoother_weights(fit) %*% airquality$Ozone[!missing], fitted(fit)[!missing], 1e-9)
})

test_that("classes come as factors, probabilities and scores", {
  skip_if_not_installed("MASS")
  for (family in list(NULL, binomial())) {
    fit <- kernel_smooth(type ~ glu, MASS::Pima.tr, bandwidth = 30, family = family)
    expect_identical(levels(predict(fit, c(80, 190))), c("No", "Yes"))
    expect_identical(as.character(predict(fit, c(80, NA, 190))), c("No", NA, "Yes"))
    for (type in c("prob", "score")) {
      expect_identical(colnames(predict(fit, 100, type = type)), c("No", "Yes"))
      expect_identical(dim(predict(fit, numeric(), type = type)), c(0L, 2L))
    }
    expect_output(print(summary(fit)), "misclassified")
  }
})

test_that("requests that make no sense are refused", {
  fit <- kernel_smooth(dist ~ speed, cars, bandwidth = 3)
  expect_error(predict(fit, type = "prob"), "factor response", class = "kernfit_error")
  expect_error(predict(fit, level = 95), "`level`", class = "kernfit_error")
  expect_error(predict(fit, deriv = 1, se.fit = TRUE), class = "kernfit_error_unsupported")
  expect_error(predict(fit, new_data = cars), "Did you mean `newdata`")
  flowers <- kernel_smooth(Species ~ Petal.Length, iris, bandwidth = 1)
  expect_error(predict(flowers, se.fit = TRUE), class = "kernfit_error_unsupported")
})
