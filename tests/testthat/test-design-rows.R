test_that("missing values follow `na.action` as in lm()", {
  for (action in list(na.omit, na.exclude, "na.exclude")) {
    design <- design_of(Ozone ~ Solar.R, airquality, subset = Month > 5, na.action = action)
    model <- lm(Ozone ~ Solar.R, airquality, subset = Month > 5, na.action = action)
    expect_identical(design$na.action, model$na.action)
    expect_equal(restore_training_rows(design, design$y), fitted(model) + residuals(model))
  }
  for (action in list(na.fail, na.pass, NULL)) {
    expect_data_error(design_of(Ozone ~ Solar.R, airquality, na.action = action), "`Solar.R`")
  }
})

test_that("a missing weight or offset drops its row, and a partial response does not", {
  expect_identical(design_of(1:3, 4:6, weights = c(1, NA, 2))$rows, c(1L, 3L))
  expect_identical(design_of(1:3 ~ c(2, 5, 1) + offset(c(NA, 0, 1)))$rows, 2:3)
  expect_identical(design_of(c(1, 2, NaN), c("a", NA, "b"), response = "partial")$rows, 1:2)
})

test_that("rows of weight 0 are set aside and put back", {
  design <- design_of(c(1, 1e9, 3, NA, 5), 1:5, weights = c(2L, 0L, 6L, 1L, 4L))
  expect_identical(design$x, cbind(c(1, 3, 5)))
  expect_equal(design$weights, c(0.5, 1.5, 1))
  expect_identical(restore_training_rows(design, design$y, design$zero_weight$y), c(1, 2, 3, 5))
  expect_null(design_of(1:3, 1:3, weights = rep(1e308, 3))$weights)
})

test_that("subsets may be logical, negative, repeated or names", {
  rows_of <- function(subset) design_of(mpg ~ wt, mtcars[1:4, ], subset = subset)$rows
  expect_identical(rows_of(c(TRUE, NA, FALSE, TRUE)), c(1L, 4L))
  expect_identical(rows_of(-1), 2:4)
  expect_identical(rows_of(c(2, 2, 1)), c(2L, 2L, 1L))
  expect_identical(rows_of("Datsun 710"), 3L)
  expect_data_error(rows_of(9), "`subset`")
})

test_that("responses become doubles, factors or matrices", {
  expect_identical(design_of(1:2, c(TRUE, FALSE))$y, c(1, 0))
  expect_identical(design_of(1:2, c("b", "a"))$y, factor(c("b", "a")))
  expect_identical(design_of(1:2, cars[1:2, ])$y, cbind(speed = c(4, 4), dist = c(2, 10)))
  expect_identical(response_matrix(factor(c("b", "a"))), cbind(a = c(0, 1), b = c(1, 0)))
})

test_that("bad rows and weights are refused by name", {
  expect_data_error(design_of(1:3, 1:3, weights = c(1, -1, 1)), "`weights`")
  expect_data_error(design_of(1:3, 1:3, weights = numeric(3)), "`weights` are all 0")
  expect_data_error(design_of(1:3, 1:3, weights = 1:2), "`weights`")
  expect_data_error(design_of(1:3, 1:2), "`y` has 2 rows")
  expect_data_error(design_of(1:3, c(1, Inf, 2)), "`y` has infinite")
  expect_data_error(design_of(1:3), "`y` is needed")
  expect_data_error(design_of(dist ~ speed, cars[0, ]), "`data` has no rows")
  expect_data_error(design_of(c(NA, 1), c(1, NA)), "no rows left")
})
