draw_classes <- function(n, seed, intercept) {
  withr::with_seed(seed, {
    rows <- data.frame(a = rnorm(n), b = rnorm(n), c = rnorm(n))
    chance <- plogis(intercept + 2.5 * rows$a - rows$b^2)
    cbind(rows, chance, y = factor(runif(n) < chance))
  })
}

test_that("least-squares probabilities are calibrated, for rare classes too", {
  for (intercept in c(1, -3)) {
    fit <- kernel_ridge(y ~ a + b + c, draw_classes(900, 1, intercept))
    new <- draw_classes(4000, 2, intercept)
    chances <- predict(fit, new, type = "prob")
    expect_within(rowSums(chances), rep(1, 4000), 1e-12)
    expect_identical(levels(new$y)[max.col(chances)], as.character(predict(fit, new)))
    bins <- cut(chances[, 2], c(0, 0.02, 0.1, 0.3, 0.6, 1))
    expect_lt(max(abs(tapply(chances[, 2] - new$chance, bins, mean))), 0.08)
    clipped <- pmin(pmax(predict(fit, new, type = "score")[, 2], 0), 1)
    expect_lt(mean((chances[, 2] - new$chance)^2), mean((clipped - new$chance)^2))
  }
})

test_that("the link maximises the likelihood of rows that are left out", {
  rows <- draw_classes(150, 1, 1)
  fit <- kernel_ridge(y ~ a + b, rows, bandwidth = 1.5, lambda = 0.003)
  scores <- response_matrix(rows$y) - residuals(fit, type = "loo")
  link <- in_job(function(job) fit_calibration(fit, c(TRUE, TRUE), job))
  chances <- function(scores, link) proportions(log1p(exp(scores / exp(link[1])))^exp(link[2]), 1)
  expect_within(predict(fit, type = "prob"), chances(predict(fit, type = "score"), link), 1e-10)
  likelihood <- function(link) sum(log(chances(scores, link)[cbind(1:150, rows$y)]))
  expect_gt(likelihood(link), -optim(link, function(link) -likelihood(link))$value - 0.5)
})

test_that("classes that never mix are not certain, and one with no rows has no chance", {
  fit <- kernel_ridge(Species ~ ., iris[1:100, ])
  chances <- predict(fit, rbind(iris[c(1, 51), ], NA), type = "prob")
  expect_equal(unname(chances[, "virginica"]), c(0, 0, NA))
  expect_true(all(diag(chances[1:2, ]) > 0.95 & diag(chances[1:2, ]) < 1 - 1e-6))
  expect_identical(dim(predict(fit, iris[0, ], type = "prob")), c(0L, 3L))
})

test_that("every solver gives much the same probabilities", {
  rows <- draw_classes(4100, 1, 1)
  chances <- lapply(c("direct", "cg", "nystrom"), function(solver) {
    fit <- withr::with_seed(
      1,
      kernel_ridge(y ~ a + b, rows, bandwidth = 1, lambda = 1e-3, solver = solver)
    )
    predict(fit, rows[1:200, ], type = "prob")
  })
  expect_within(chances[[2]], chances[[1]], 0.05)
  expect_within(chances[[3]], chances[[1]], 0.005)
})
