test_that("each row's bandwidth is its distance to the k-th other row", {
  withr::local_seed(1)
  for (d in 1:3) {
    x <- round(exp(random_points(400, d)), 1)
    w <- stats::runif(400)
    at <- exp(random_points(15, d))
    distances <- oracle_distances(x, x)
    diag(distances) <- Inf
    h <- matrix(oracle_kth_distance(distances, 6), 400, d)
    fit <- kernel_density(x, w, bandwidth = bw_neighbors(6), search = "common")
    expect_within(predict(fit, at, log = TRUE), log(oracle_density(at, x, h, w)), 1e-8)
    expect_equal(unname(bandwidth(fit)), rep(stats::median(h), d))
  }
  expect_true(is.finite(predict(fit, c(1e5, 0, 0), log = TRUE)))
  again <- kernel_density(x, w, kernel = fit$kernel, bandwidth = bw_neighbors(fit$neighbors))
  expect_equal(predict(again, at), predict(fit, at))
})

test_that("it integrates to 1 for other kernels and within bounds", {
  withr::local_seed(2)
  x <- stats::rbeta(300, 1, 4)
  for (kernel in c("gaussian", "exponential", "biweight")) {
    fit <- kernel_density(x, kernel = kernel, bandwidth = bw_neighbors(20), bounds = 0:1)
    expect_within(midpoint_integral(function(at) predict(fit, at), 0, 1, 2000), 1, 1e-4)
  }
})

test_that("k is chosen by the likelihood of rows left out", {
  withr::local_seed(3)
  x <- stats::rt(80, 4)
  fit <- kernel_density(x, bandwidth = bw_neighbors())
  h <- fit$multiples * bandwidth(fit)
  held <- function(i) oracle_density(x[i], x[-i], cbind(h[-i]))
  expect_equal(fit$score, -mean(log(vapply(1:80, held, 0))))
  expect_identical(fit$neighbors, fit$tuning$k[which.min(fit$tuning$score)])
  expect_output(print(fit), "k by leave-one-out")
  expect_gt(kernel_density(rep(x, 2), bandwidth = bw_neighbors())$neighbors, fit$neighbors)
  expect_data_error(kernel_density(x, bandwidth = bw_neighbors(80)), "at most 79")
  expect_data_error(kernel_density(x, bandwidth = bw_neighbors(), criterion = "lscv"), "likelihood")
})
