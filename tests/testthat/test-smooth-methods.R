test_that("leverages and leave-one-out residuals are what refitting gives", {
  set.seed(1)
  x <- rbind(random_points(40, 2), c(4, 4), 0, 0)
  y <- rnorm(43)
  weights <- c(rexp(41), 1e5, 1)
  for (degree in 0:2) {
    fit <- kernel_smooth(x, y, weights, bandwidth = 0.9, degree = degree)
    values <- oracle_gaussian(x, bandwidth = 0.9)
    expect_within(hatvalues(fit), diag(oracle_smoother(x, x, values, degree, weights)), 1e-8)
    diag(values) <- 0
    expect_equal(
      residuals(fit, "loo"),
      drop(y - oracle_smoother(x, x, values, degree, weights) %*% y),
      tolerance = 1e-7
    )
  }
  lonely <- kernel_smooth(c(0, 1, 100), c(1, 5, 9), bandwidth = 0.1, degree = 0)
  expect_equal(residuals(lonely, "loo"), c(-4, 4, 4))
})

test_that("slopes are the local polynomial's, or at degree 0 the curve's", {
  fit <- kernel_smooth(mpg ~ wt + factor(am) + hp, mtcars, bandwidth = c(1, Inf, 60), degree = 2)
  x <- as.matrix(mtcars[c("wt", "hp")])
  near <- drop(oracle_gaussian(x, x[5, , drop = FALSE], c(1, 60)))
  local <- lm.wfit(oracle_basis(x, x[5, ], 2), mtcars$mpg, near)$coefficients
  expect_within(predict(fit, mtcars[5, ], deriv = 1), local[c(2, 4)], 1e-9)
  expect_within(coef(fit)[5, ], local[c(1, 2, 4)], 1e-9)
  expect_identical(colnames(coef(fit)), c("(Intercept)", "wt", "hp"))

  average <- kernel_smooth(dist ~ speed, cars, bandwidth = 2, degree = 0)
  near <- dnorm(cars$speed, 12, 2)
  exact <- sum(near * (cars$speed - 12) / 4 * (cars$dist - weighted.mean(cars$dist, near))) /
    sum(near)
  expect_within(predict(average, 12, deriv = 1), exact, 1e-6)
})

test_that("neighbour bandwidths are loess's", {
  set.seed(2)
  data <- data.frame(x = rexp(200), y = rnorm(200))
  at <- data.frame(x = c(0.1, 1, 3))
  for (degree in 1:2) {
    fit <- kernel_smooth(
      y ~ x,
      data,
      kernel = "tricube",
      bandwidth = bw_neighbors(50),
      degree = degree
    )
    peer <- loess(y ~ x, data, span = 0.25, degree = degree, surface = "direct")
    expect_equal(predict(fit, at), predict(peer, at))
  }
  expect_equal(
    residuals(fit, "loo")[[7]],
    data$y[7] - predict(update(fit, data = data[-7, ]), data[7, ])[[1]]
  )
  expect_identical(fit$neighbors, 50L)
  reaches <- apply(as.matrix(dist(data$x)), 1, function(gaps) sort(gaps)[50])
  expect_equal(bandwidth(fit), c(x = median(reaches)))
  flat <- kernel_smooth(y ~ x, data, kernel = "box", bandwidth = bw_neighbors(9), degree = 0)
  expect_equal(fitted(flat), fitted(kernel_knn(y ~ x, data, k = 9)))
})

test_that("values agree with ksmooth(), KernSmooth, sm and locfit", {
  skip_if_not_installed("MASS")
  x <- MASS::mcycle$times
  y <- MASS::mcycle$accel
  at <- seq(5, 55, by = 5)
  ours <- function(degree, ...) {
    as.vector(predict(kernel_smooth(x, y, bandwidth = 2, degree = degree), at, ...))
  }
  # ksmooth() cuts the kernel off at four standard deviations.
  expect_within(ours(0), ksmooth(x, y, "normal", 2 / 0.3706506, x.points = at)$y, 0.02)

  skip_if_not_installed("KernSmooth")
  for (derivative in 0:1) {
    binned <- KernSmooth::locpoly(
      x,
      y,
      derivative,
      1,
      bandwidth = 2,
      gridsize = 6001,
      range.x = c(0, 60)
    )
    expect_within(ours(1, deriv = derivative), binned$y[100 * at + 1], 0.1)
  }
  skip_if_not_installed("sm")
  expect_within(
    ours(1),
    sm::sm.regression(x, y, h = 2, eval.points = at, display = "none")$estimate,
    1e-8
  )
  skip_if_not_installed("locfit")
  for (degree in 1:3) {
    peer <- locfit::locfit.raw(x, y, alpha = c(0, 5), deg = degree, kern = "gauss", ev = at)
    expect_within(ours(degree), predict(peer, where = "fitp"), 1e-6)
  }
})
