both_designs <- function(data = mixed_data()) {
  list(design_of(y ~ ., data), design_of(data[-1], data$y))
}

test_that("columns are matched by name, with any number of rows", {
  data <- mixed_data()
  shuffled <- cbind(extra = "?", rev(data[-1]))
  for (design in both_designs()) {
    for (rows in list(1:6, 4, integer())) {
      expect_identical(design_newdata(design, shuffled[rows, ])$x, design$x[rows, , drop = FALSE])
    }
  }
})

test_that("a missing predictor gives NA in its place", {
  data <- mixed_data()
  data$size[2] <- NA
  data$kind[5] <- NA
  for (design in both_designs()) {
    points <- design_newdata(design, data)
    expect_identical(points$x, design$x[-c(2, 5), ])
    expect_identical(restore_rows(1:4, points), setNames(c(1L, NA, 2L, 3L, NA, 4L), 1:6))
    for (name in names(data)[-1]) {
      points <- design_newdata(design, replace(data[1, ], name, NA))
      expect_identical(restore_rows(numeric(), points), c("1" = NA_real_))
    }
  }
})

test_that("a new level is as far from the known ones as they are from each other", {
  rows <- transform(ordinary_rows(), g = c("u", "v", "w"))
  at <- data.frame(a = c(1, 3), g = "new")
  values <- function(x, z) exp(-(outer(x$a, z$a, `-`)^2 + outer(x$g, z$g, `!=`) / 0.64) / 2)
  predicted <- function(fit) suppressWarnings(predict(fit, at), classes = "kernfit_warning_levels")
  expected <- cbind(1, values(at, rows)) %*% oracle_ridge_map(values(rows, rows), 0.1) %*% rows$y
  ridge <- function(data, ...) kernel_ridge(y ~ a + g, data, lambda = 0.1, ...)
  withr::local_seed(1)
  gaussian <- k_gaussian(c(1, 0.8))
  expect_within(predicted(ridge(rows, kernel = gaussian)), expected, 1e-10)
  expect_within(predicted(ridge(listed_shards(rows), kernel = gaussian, rank = 48)), expected, 1e-6)
  own <- k_on(k_function(values, TRUE, TRUE), c("a", "g")) * k_gaussian(Inf)
  expect_within(predicted(ridge(rows, kernel = own)), expected, 1e-10)
  features <- suppressWarnings(predict(
    kernel_features(gaussian, rows[c("a", "g")], 1e5),
    rbind(at, rows[1:3, c("a", "g")])
  ))
  expect_within(tcrossprod(features[1:2, ], features[3:5, ]), values(at, rows[1:3, ]), 0.01)
  smoother <- kernel_smooth(y ~ a + g, rows, kernel = gaussian, degree = 0)
  expect_within(predicted(smoother), values(at, rows) %*% rows$y / rowSums(values(at, rows)), 1e-8)
})

test_that("an ordered level needs a declared place, and an absent or mistyped column is named", {
  data <- mixed_data()
  size <- data$size
  for (design in both_designs()) {
    expect_warning(points <- design_newdata(design, replace(data, "grade", "middle")), "\"middle\"")
    expect_identical(points$x[, 5], rep(2, 6))
    expect_data_error(design_newdata(design, replace(data, "grade", "top")), "\"top\"")
    expect_data_error(design_newdata(design, data[-2]), "lacks the predictor `size`")
    expect_data_error(design_newdata(design, replace(data, "size", "1")), "`size` must be numeric")
    expect_data_error(design_newdata(design, replace(data, "day", 1)), "`day` must be date")
    expect_data_error(design_newdata(design, replace(data, "size", Inf)), "`size` has infinite")
  }
})

test_that("a column that the formula removes is not needed", {
  design <- design_of(mpg ~ . - disp, mtcars[1:4])
  expect_identical(design_newdata(design, mtcars[c("hp", "cyl")])$x, design$x)
  gappy <- replace(mtcars[1:4], "disp", NA)
  expect_identical(design_of(mpg ~ . - disp, gappy)$x, design$x)
})

test_that("a matrix takes a matrix, a data frame or one row as a vector", {
  x <- as.matrix(mtcars[1:4, c("wt", "hp")])
  design <- design_of(x, 1:4)
  expect_within(design_newdata(design, x[, 2:1])$x, x, 0)
  expect_within(design_newdata(design, unname(x))$x, x, 0)
  expect_within(design_newdata(design, mtcars[1:4, ])$x, x, 0)
  expect_within(design_newdata(design, x[2, 2:1])$x, x[2, ], 0)
  expect_identical(dim(design_newdata(design, x[0, ])$x), c(0L, 2L))
  expect_data_error(design_newdata(design, matrix(0, 2, 3)), "has 3 columns")
})

test_that("a matrix inside a formula or a data frame is matched whole", {
  x <- matrix(as.double(1:12), 4)
  y <- 1:4
  design <- design_of(y ~ x)
  expect_within(design_newdata(design, list(x = x[1:2, ]))$x, x[1:2, ], 0)
  expect_within(design_newdata(design, x[1:2, ])$x, x[1:2, ], 0)
  framed <- design_of(data.frame(x = I(x)), y)
  expect_within(design_newdata(framed, data.frame(x = I(x)))$x, x, 0)
  expect_within(design_newdata(framed, list(x = x))$x, x, 0)
})

test_that("one predictor takes a plain vector", {
  for (design in list(design_of(dist ~ speed, cars), design_of(cars$speed, cars$dist))) {
    expect_identical(design_newdata(design, c(3L, 9L))$x, cbind(c(3, 9)))
    expect_identical(design_newdata(design, data.frame(speed = 3))$x, cbind(3))
    expect_identical(design_newdata(design, numeric())$count, 0L)
  }
})
