h <- c(0.9, 1.4, 2.5)
radial <- function(profile) function(x, z) profile(sqrt(sum(((x - z) / h)^2)))
separable <- function(profile) function(x, z) prod(profile(abs(x - z) / h))

test_that("radial kernels keep the contract", {
  expect_kernel_contract(k_gaussian(h), radial(function(r) exp(-r^2 / 2)), TRUE, TRUE)
  expect_kernel_contract(k_exponential(h), radial(function(r) exp(-r)), TRUE, TRUE)
  expect_kernel_contract(k_cauchy(h), radial(function(r) 1 / (1 + r^2)), TRUE, TRUE)
  for (nu in c(0.5, 1.5, 2.5)) {
    matern <- function(r) {
      s <- sqrt(2 * nu) * r
      if (r == 0) 1 else 2^(1 - nu) / gamma(nu) * s^nu * besselK(s, nu)
    }
    expect_kernel_contract(k_matern(h, nu), radial(matern), TRUE, TRUE)
  }
})

test_that("product kernels keep the contract", {
  expect_kernel_contract(k_exponential(h, "manhattan"), separable(function(u) exp(-u)), TRUE, TRUE)
  expect_kernel_contract(k_triangular(h), separable(function(u) pmax(1 - u, 0)), TRUE, TRUE)
  expect_kernel_contract(k_box(h), separable(function(u) u <= 1), TRUE, FALSE)
  expect_kernel_contract(k_epanechnikov(h), separable(function(u) pmax(1 - u^2, 0)), TRUE, FALSE)
  expect_kernel_contract(k_biweight(h), separable(function(u) pmax(1 - u^2, 0)^2), TRUE, FALSE)
  expect_kernel_contract(k_tricube(h), separable(function(u) pmax(1 - u^3, 0)^3), TRUE, FALSE)
  sinc <- function(u) ifelse(u == 0, 1, sin(u) / u)
  expect_kernel_contract(k_sinc(h), separable(sinc), FALSE, TRUE)
})

test_that("the periodic kernel keeps the contract", {
  period <- c(2, 3, 7)
  periodic <- function(x, z) exp(-sum((period / pi * sin(pi * (x - z) / period) / h)^2) / 2)
  expect_kernel_contract(k_periodic(h, period), periodic, TRUE, TRUE)
  expect_within(gram(k_periodic(1, 12), 1.7e9 + c(0, 12, 3))[1, ], c(1, 1, exp(-36 / pi^2)), 1e-12)
})

test_that("the box includes its edge", {
  for (width in c(1, 3, 49, 0.1)) {
    expect_identical(gram(k_box(width), 0, c(-1, 1, 1.001) * width), cbind(1, 1, 0))
  }
})

test_that("extreme bandwidths and distances give the limits, never NaN", {
  makers <- list(k_gaussian, k_exponential, k_matern, k_cauchy, k_triangular, k_tricube, k_sinc)
  for (make in makers) {
    expect_within(gram(make(1e-320), 1:3), diag(3), 1e-12)
    expect_within(gram(make(1), c(-1e308, 0, 1e308)), diag(3), 1e-12)
    expect_identical(gram(make(Inf), 1:3), matrix(1, 3, 3))
  }
})

test_that("bad parameters are named", {
  for (bad in list(-1, 0, NA, "a", numeric())) {
    expect_error(k_gaussian(bad), "`bandwidth`", class = "kernfit_error_argument")
  }
  expect_error(k_matern(nu = 2), "`nu`", class = "kernfit_error")
  expect_error(gram(k_periodic(1), 1:3), "`period`", class = "kernfit_error")
  expect_error(k_periodic(1, Inf), "`period`", class = "kernfit_error")
  expect_error(k_exponential(metric = "chess"), "`metric`", class = "kernfit_error")
})
