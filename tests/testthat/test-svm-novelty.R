normal_rows <- function(count, columns) matrix(stats::rnorm(count * columns), count)

test_that("few rows flag `nu` of new ordinary ones, and still find novelties", {
  cases <- list(
    list(count = 20, columns = 2, nu = 0.05, shape = identity),
    list(count = 20, columns = 20, nu = 0.05, shape = identity),
    list(count = 20, columns = 5, nu = 0.01, shape = identity),
    list(count = 50, columns = 20, nu = 0.1, shape = exp),
    list(count = 100, columns = 1, nu = 0.2, shape = identity),
    list(count = 200, columns = 20, nu = 0.05, shape = identity)
  )
  for (case in cases) {
    flagged <- function(seed) {
      withr::local_seed(seed)
      fit <- kernel_svm(case$shape(normal_rows(case$count, case$columns)), nu = case$nu)
      new <- normal_rows(500, case$columns)
      c(mean(predict(fit, case$shape(new))), mean(predict(fit, case$shape(new + 5))))
    }
    shares <- rowMeans(vapply(1:20, flagged, numeric(2)))
    expect_within(shares[1], case$nu, 0.03)
    expect_gt(shares[2], 0.95)
  }
})

test_that("a fit's kernel and bandwidths carry its calibration, and plain numbers do not", {
  x <- withr::with_seed(1, normal_rows(40, 6))
  new <- withr::with_seed(2, normal_rows(500, 6))
  scores <- function(...) predict(kernel_svm(...), new, "score")
  fit <- expect_no_warning(kernel_svm(x))
  expected <- predict(fit, new, "score")
  expect_equal(scores(x, kernel = fit$kernel), expected)
  expect_equal(scores(x, bandwidth = bandwidth(fit)), expected)
  expect_within(scores(x[40:1, ]), expected, 1e-3)
  expect_output(print(fit), "calibrated")
  plain <- kernel_svm(x, bandwidth = c(bandwidth(fit)))
  expect_equal(coef(plain), coef(fit))
  expect_lt(plain$intercepts, fit$intercepts)
  expect_within(min(abs(predict(plain, type = "score"))), 0, plain$tolerance)
})

test_that("a calibrated boundary keeps far rows and new constants novel, beside a wild row", {
  rows <- data.frame(a = c(stats::qnorm(stats::ppoints(14)), 1e4), zero = 0)
  fit <- kernel_svm(~ a + zero, rows, nu = 0.01)
  new <- data.frame(a = c(0, 0, -100), zero = c(0, 1e-3, 0))
  expect_identical(unname(predict(fit, new)), c(FALSE, TRUE, TRUE))
})

test_that("a table of counts is calibrated as its rows are", {
  cells <- data.frame(a = c("u", "u", "v"), b = c("u", "v", "u"), count = c(40, 30, 30))
  new <- data.frame(a = c("u", "u", "v", "v"), b = c("u", "v", "u", "v"))
  written <- kernel_svm(~ a + b, cells[rep(1:3, cells$count), ])
  for (fit in list(written, kernel_svm(~ a + b, cells, weights = count))) {
    expect_identical(unname(predict(fit, new)), c(FALSE, FALSE, FALSE, TRUE))
  }
})

test_that("copies of measured rows do not vouch for each other", {
  flagged <- function(seed) {
    withr::local_seed(seed)
    x <- normal_rows(60, 5)
    fits <- list(kernel_svm(rbind(x, x)), kernel_svm(x, weights = rep(3, 60)))
    vapply(fits, function(fit) mean(predict(fit, normal_rows(500, 5))), 0)
  }
  expect_within(rowMeans(vapply(1:10, flagged, numeric(2))), c(0.05, 0.05), 0.03)
})
