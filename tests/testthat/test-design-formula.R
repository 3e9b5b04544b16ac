test_that("a formula may be first, named, or follow a piped data frame", {
  plain <- design_of(dist ~ speed, cars)
  expect_equal(plain$x, cbind(cars$speed))
  expect_equal(plain$y, cars$dist)
  for (design in list(
    design_of(data = cars, formula = dist ~ speed),
    design_of(data = cars, dist ~ speed),
    cars |> design_of(dist ~ speed),
    cars |> design_of(formula = dist ~ speed)
  )) {
    expect_identical(design$x, plain$x)
    expect_identical(design$call$formula, quote(dist ~ speed))
    expect_identical(design$call$data, quote(cars))
  }
})

test_that("interactions mean sums, and `.` and `-` work as in lm()", {
  names_in <- function(formula) design_of(formula, mtcars[1:4])$recipe$columns$name
  expect_identical(names_in(mpg ~ cyl * hp), c("cyl", "hp"))
  expect_identical(names_in(mpg ~ cyl:hp), c("cyl", "hp"))
  expect_identical(names_in(mpg ~ .), c("cyl", "disp", "hp"))
  expect_identical(names_in(log(mpg) ~ . - disp), c("cyl", "hp"))
})

test_that("transformations, offsets and subsets equal lm()'s, on new rows too", {
  formula <- mpg ~ log(hp) + poly(wt, 2) + scale(disp) + offset(qsec / 10)
  design <- design_of(formula, mtcars, subset = cyl > 4, weights = gear)
  model <- lm(formula, mtcars, subset = cyl > 4, weights = gear)
  expect_within(design$x, model.matrix(model)[, -1], 1e-14)
  expect_equal(design$offset, model$offset)
  expect_equal(design$weights, model$weights / mean(model$weights))
  points <- design_newdata(design, mtcars[3:4, ])
  expect_equal(
    drop(cbind(1, points$x) %*% coef(model)) + points$offset,
    unname(predict(model, mtcars[3:4, ]))
  )
  expect_identical(nrow(design_newdata(design, mtcars[3, ])$x), 1L)
})

test_that("odd names stay as they are", {
  data <- data.frame(1:3, c(2, 5, 3), c(1, 0, 4))
  names(data) <- c("my y", "{stop(\"x\")}", "100%s")
  design <- design_of(`my y` ~ ., data)
  expect_identical(design$recipe$columns$name, names(data)[2:3])
  expect_identical(design_newdata(design, data)$x, design$x)
  expect_data_error(design_newdata(design, data[3]), "`{stop(\"x\")}`")
})

test_that("tibbles, lists, matrices and free variables give the same design", {
  skip_if_not_installed("tibble")
  expected <- design_of(dist ~ speed, cars)$x
  speed <- cars$speed
  dist <- cars$dist
  for (data in list(tibble::as_tibble(cars), as.list(cars), as.matrix(cars), NULL)) {
    design <- design_of(dist ~ speed, data)
    expect_identical(design$x, expected)
    expect_identical(design_newdata(design, tibble::tibble(speed = 3))$x, cbind(3))
  }
})

test_that("a fit made in a function keeps what its formula uses, and nothing else", {
  make <- function(degree) {
    ballast <- numeric(1e6)
    data <- cars
    design <- design_of(dist ~ poly(speed, degree), data)
    design[names(design) != "source"]
  }
  environment(make) <- list2env(list(design_of = design_of), parent = environment(design_of))
  design <- make(2)
  expect_false(exists("ballast", environment(design$terms)))
  expect_within(design_newdata(design, cars)$x, design$x, 1e-12)
})

test_that("a wrapper may pass on weights and a subset that the formula cannot see", {
  formula <- dist ~ speed
  wrapper <- function(formula, weights, kept) {
    design_of(formula, cars, weights = weights, subset = kept)
  }
  expect_equal(wrapper(formula, 1:50, 1:3)$weights, 1:3 / 2)
  dotted <- function(...) design_of(...)
  expect_equal(dotted(formula, cars, weights = speed)$weights, cars$speed / mean(cars$speed))
})

test_that("groups are found when there is no data frame", {
  x <- 1:6
  id <- c(1, 1, 2, 2, 3, 3)
  expect_equal(group_ids(~id, design_of(sqrt(x) ~ x)), id)
  expect_equal(group_ids(~id, design_of(x, sqrt(x))), id)
})

test_that("a wrong formula is explained", {
  expect_data_error(design_of(~speed, cars), "needs a response")
  expect_data_error(design_of(dist ~ 1, cars), "no predictors")
  expect_data_error(design_of(dist ~ sped, cars), "sped")
  expect_data_error(design_of(dist ~ speed, cars, weights = absent), "`weights`")
  expect_data_error(design_of(), "Give a formula")
})

test_that("`offset` is the same as a term, in newdata, update() and shards too", {
  rows <- ordinary_rows()
  at <- ordinary_rows(5, seed = 2)
  fitters <- list(
    function(...) kernel_smooth(..., bandwidth = 1),
    function(...) kernel_ridge(..., bandwidth = 1, lambda = 0.1),
    function(...) kernel_knn(..., k = 3),
    function(...) kernel_perceptron(..., bandwidth = 1, loss = "squared", epochs = 2)
  )
  for (fitter in fitters) {
    predicted <- function(...) withr::with_seed(1, predict(fitter(...), at))
    expect_equal(predicted(y ~ a, rows, offset = log(b)), predicted(y ~ a + offset(log(b)), rows))
    expect_equal(
      predicted(y ~ a + offset(b), rows, offset = b),
      predicted(y ~ a + offset(2 * b), rows)
    )
    expect_equal(predicted(y ~ a, rows, offset = NULL), predicted(y ~ a, rows))
  }
  fit <- kernel_smooth(y ~ a, rows, offset = b, bandwidth = 1)
  expect_identical(deparse(formula(fit)), "y ~ a")
  expect_equal(fitted(update(fit, . ~ .)), fitted(fit))
  expect_equal(model.frame(fit)[["(offset)"]], rows$b)
  expect_within(predict(update(fit, data = listed_shards(rows)), at), predict(fit, at), 1e-4)
})

test_that("a string is a formula also after a pipe, and a wrong one is refused", {
  expected <- fitted(kernel_knn(dist ~ speed, cars))
  expect_identical(fitted(cars |> kernel_knn("dist ~ speed")), expected)
  expect_data_error(kernel_knn("dist ~ ) speed", cars), "`formula`")
})
