test_that("features' inner products estimate every stationary kernel", {
  withr::local_seed(1)
  x <- data.frame(a = 1e9 + rnorm(12), b = rnorm(12), g = rep(c("u", "v", "w"), 4))
  h <- c(1, 2, 1.5)
  kernels <- list(
    k_gaussian(h),
    k_exponential(h),
    k_exponential(h, "manhattan"),
    k_matern(h, 1.5),
    k_matern(h),
    k_cauchy(h),
    k_triangular(2 * h),
    k_sinc(h),
    k_periodic(h, 3),
    k_gaussian(c(1, Inf, 1)),
    0.3 * k_gaussian(h) + 0.7 * k_on(k_cauchy(1), "b"),
    k_gaussian(h) * k_matern(h),
    k_cauchy(h)^3,
    k_normalize(exp(k_gaussian(h)))
  )
  for (kernel in kernels) {
    features <- predict(kernel_features(kernel, x, 40000), x)
    expect_within(tcrossprod(features), gram(kernel, x), 0.03)
  }
})

test_that("a feature map is fixed, and is the cosines that it says", {
  data <- ridge_data(30)
  map <- kernel_features(k_gaussian(0.1), data$x, 7)
  origin <- rep(apply(data$x, 2, median), each = 20)
  expected <- sqrt(2 / 7) * cos(2 * pi * tcrossprod(cbind(data$new - origin, 1), map$map$centres))
  for_each_simd(function() expect_within(predict(map, data$new), expected, 1e-13))
  expect_identical(is.na(predict(map, rbind(c(1, NA), 0))[, 1]), c(TRUE, FALSE))
  expect_output(print(map), "7 random Fourier features")
})

test_that("the features solver is linear ridge on the features", {
  data <- ridge_data(200)
  kernel <- k_gaussian(1) * k_on(k_periodic(2, 5), 1)
  fit <- withr::with_seed(1, {
    kernel_ridge(
      data$x,
      data$y,
      data$w,
      kernel = kernel,
      lambda = 1e-3,
      solver = "features",
      rank = 60
    )
  })
  map <- withr::with_seed(1, kernel_features(kernel, data$x, 60))
  linear <- kernel_ridge(predict(map, data$x), data$y, data$w, kernel = k_linear(), lambda = 1e-3)
  expect_within(predict(fit, data$new), predict(linear, predict(map, data$new)), 1e-9)
  expect_equal(rkhs_norm(fit), rkhs_norm(linear))
})

test_that("kernels without features are refused", {
  expect_error(
    kernel_features(k_linear(), 1:3),
    "no random Fourier",
    class = "kernfit_error_kernel"
  )
  expect_error(kernel_features(k_box(1), 1:3), class = "kernfit_error_kernel")
  expect_error(kernel_features(k_gaussian(), 1:3), "no bandwidth", class = "kernfit_error")
  expect_error(kernel_ridge(1:9, 1:9, kernel = k_cosine(), solver = "features"), "nystrom")
})
