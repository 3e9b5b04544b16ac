test_that("tuning for a matrix response does not depend on a column's units", {
  rows <- withr::with_seed(1, {
    rows <- data.frame(a = stats::runif(200), b = stats::runif(200))
    transform(rows, wavy = sin(12 * a) + stats::rnorm(200, sd = 0.2), flat = stats::rnorm(200))
  })
  both <- cbind(wavy, flat) ~ a
  fitters <- list(
    function(data) kernel_smooth(both, data),
    function(data) kernel_smooth(both, listed_shards(data)),
    function(data) kernel_knn(both, data),
    function(data) kernel_perceptron(both, data, loss = "squared"),
    function(data) kernel_ridge(both, data),
    function(data) kernel_ridge(update(both, . ~ a + b), data, criterion = "reml"),
    function(data) kernel_ridge(both, data, kernel = k_spline()),
    function(data) kernel_ridge(both, data, penalty = "coef"),
    function(data) kernel_ridge(both, listed_shards(data), rank = 40)
  )
  for (fitter in fitters) {
    predicted <- function(by) {
      fit <- withr::with_seed(1, fitter(transform(rows, flat = by * flat)))
      predict(fit, rows) / rep(c(1, by), each = 200)
    }
    expect_within(predicted(1e4), predicted(1), 1e-3)
    expect_lt(sqrt(mean((predicted(1e4)[, 1] - sin(12 * rows$a))^2)), 0.2)
  }
})

test_that("the error of a matrix response is that of its columns at their mean variance", {
  y <- as.matrix(mtcars[c("mpg", "disp")])
  variances <- apply(y, 2, stats::var)
  for (fitter in c(kernel_smooth, kernel_ridge, kernel_knn)) {
    fit <- fitter(mtcars["wt"], y, criterion = "loo")
    errors <- colMeans(residuals(fit, "loo")^2)
    expect_equal(fit$cv_error, mean(errors / variances) * mean(variances))
    expect_output(print(fit), "scaled to one")
  }
})
