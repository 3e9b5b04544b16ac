test_that("wrong requests name the argument and the way out", {
  refused <- function(pattern, ...) {
    expect_error(kernel_ridge(dist ~ speed, cars, ...), pattern, class = "kernfit_error")
  }
  refused("not positive definite.*penalty = \"coef\"", kernel = k_box())
  refused("Did you mean `bandwidth`", bandwith = 2)
  refused("`lambda`", lambda = -1)
  refused("`lambda`", lambda = NA_real_)
  refused("`bandwidth`", bandwidth = -1)
  refused("`bandwidth` is not used", kernel = k_linear(), bandwidth = 1)
  refused("`rank` with an exact", solver = "direct", rank = 5)
  refused("`solver`", solver = "fast")
  refused("`solver = \"cg\"`", solver = "cg", penalty = "coef")
  refused("reml", criterion = "reml", penalty = "coef")
  refused("metric", search = "metric", kernel = k_linear())
  refused("overflow", kernel = exp(100 * k_linear()), lambda = 1)
})

test_that("work past the memory budget is refused at once, with its size", {
  x <- seq_len(1e6)
  expect_error(
    kernel_ridge(cbind(x, -x), x, solver = "direct"),
    "needs 3.6 TiB.*nystrom",
    class = "kernfit_error_memory"
  )
  expect_error(
    kernel_ridge(1:9, 1:9, solver = "features", rank = 1e6),
    class = "kernfit_error_memory"
  )
})

test_that("the automatic solver depends on the problem alone", {
  chosen <- function(n_rows, memory = Inf, ...) {
    model <- utils::modifyList(list(penalty = "rkhs", solver = "auto"), list(...))
    sized_algorithm(model, n_rows, list(memory = memory))
  }
  expect_identical(
    vapply(c(12000, 12001, 75000, 75001), chosen, ""),
    c("direct", "cg", "cg", "nystrom")
  )
  expect_identical(vapply(5000:5001, chosen, "", family = poisson()), c("direct", "cg"))
  expect_identical(chosen(100, penalty = "coef"), "coef")
  expect_identical(chosen(5000, memory = 1e6), "cg")
  algorithm <- function(formula, ...) {
    kernel_ridge(formula, cars, kernel = k_matern(5), lambda = 1, ...)$algorithm
  }
  expect_identical(c(algorithm(dist ~ speed), algorithm(dist ~ k(speed))), c("kalman", "kalman"))
  expect_identical(
    c(algorithm(dist ~ speed, rank = 10), algorithm(dist ~ speed + k(speed))),
    c("nystrom", "nystrom")
  )
})

test_that("names are shown as they are", {
  data <- stats::setNames(cars, c("{stop(\"x\")}", "100%s"))
  expect_output(print(summary(kernel_ridge(`100%s` ~ ., data))), "{stop(\"x\")}", fixed = TRUE)
})

test_that("a long fit can be interrupted, and the next one works", {
  data <- ridge_data(6000, 5)
  setTimeLimit(elapsed = 0.1, transient = TRUE)
  withr::defer(setTimeLimit())
  expect_error(kernel_ridge(data$x, data$y, bandwidth = 1, lambda = 0), "time limit")
  setTimeLimit()
  expect_s3_class(kernel_ridge(dist ~ speed, cars), "kernel_ridge")
})
