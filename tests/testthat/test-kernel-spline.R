placed_spline <- function(kernel, x) place_splines(kernel, design_of(x, response = "none"))

test_that("the kernel is the fundamental solution of its penalty", {
  withr::local_seed(1)
  lengths <- function(x) unname(as.matrix(stats::dist(x)))
  x <- random_points(20, 3)
  r <- lengths(x[, 1])
  expect_equal(gram(k_spline(1), x[, 1]), -r / 2)
  expect_equal(gram(k_spline(), x[, 1]), r^3 / 12)
  expect_equal(gram(k_spline(3), x[, 1] + 1e3), -r^5 / 240)
  r <- lengths(x[, 1:2])
  expect_equal(gram(k_spline(), x[, 1:2]), ifelse(r > 0, r^2 * log(r), 0) / (8 * pi))
  expect_equal(gram(k_spline(scale = 2), x), -lengths(x) / (16 * pi))
})

test_that("in a fit it is positive definite outright, and keeps the contract", {
  withr::local_seed(2)
  corners <- rbind(c(-1, -2, -1), c(1, 2, 3))
  anchors <- rbind(corners[1, ], t(corners[1, ] + diag(corners[2, ] - corners[1, ])))
  raw <- function(x, z) -sqrt(sum((x - z)^2)) / (8 * pi)
  value <- function(x, z) {
    less_interpolant <- function(at) c(1, -c(1, at) %*% solve(cbind(1, anchors)))
    values <- oracle_gram(raw, rbind(x, anchors), rbind(z, anchors))
    sum(less_interpolant(x) %*% values * less_interpolant(z))
  }
  kernel <- placed_spline(k_spline(scale = 1), corners)
  expect_kernel_contract(kernel, value, FALSE, TRUE)

  for (shape in list(c(1, 1), c(1, 3), c(2, 2), c(2, 3), c(4, 3))) {
    x <- random_points(40, shape[1])
    placed <- placed_spline(k_spline(shape[2], scale = 1), x)
    values <- gram(placed, x)
    expect_gt(min(eigen(values, TRUE, TRUE)$values), -1e-12 * max(values))
    polynomials <- qr(monomials(x, monomial_powers(shape[1], shape[2])))
    difference <- values - gram(k_spline(shape[2]), x)
    expect_within(qr.resid(polynomials, t(qr.resid(polynomials, difference))), 0 * values, 1e-10)

    z <- random_points(5, shape[1])
    spec <- kernel_spec(placed, design_of(x, response = "none")$recipe$columns)
    step <- 1e-6 * (col(z) == 1)
    expect_equal(
      in_job(function(job) core_gram_slopes(spec, z, x, x[, 1], job))[, 1],
      drop((gram(placed, z + step, x) - gram(placed, z - step, x)) %*% x[, 1]) / 2e-6,
      tolerance = 1e-6
    )
  }
})

test_that("only sums compose it, on enough derivatives of numbers", {
  expect_true(is_positive_definite(2 * k_on(k_spline(), 1) + k_gaussian()))
  expect_data_error(k_spline() * k_gaussian(), "only sums")
  expect_data_error((k_spline() + k_linear())^2, "only sums")
  expect_data_error(exp(k_spline()), "only sums")
  expect_data_error(k_normalize(k_spline()), "only sums")
  expect_data_error(gram(k_spline(), iris[1:4]), "`k_spline(3)`")
  expect_data_error(gram(k_spline(), iris[4:5]), "`Species` is not")
  expect_data_error(k_spline(scale = Inf), "`scale`")
})
