rows <- mixed_rows()

test_that("more linear terms get lm()'s F test, or glm()'s score test", {
  flat <- function(formula, ...) kernel_ridge(formula, rows, ..., bandwidth = 1, lambda = 1e12)
  table <- anova(flat(y ~ z + k(x)), flat(y ~ z + w + g + k(x)))
  expect_equal(
    unname(as.matrix(table)),
    unname(as.matrix(anova(lm(y ~ z, rows), lm(y ~ z + w + g, rows))[-5])),
    tolerance = 1e-6
  )
  rows$high <- rows$y > 0.3
  table <- anova(
    flat(high ~ z + k(x), family = binomial()),
    flat(high ~ z + g + k(x), family = binomial())
  )
  peers <- lapply(c(high ~ z, high ~ z + g), glm, binomial(), rows, epsilon = 1e-14)
  expect_equal(table[2, 5], anova(peers[[1]], peers[[2]], test = "Rao")[2, 6], tolerance = 1e-4)
})

test_that("a balanced random intercept gets the F test of its factor", {
  expect_equal(
    anova(kernel_ridge(y ~ k(id), rows))[1, 2],
    anova(lm(y ~ id, rows))[1, 5],
    tolerance = 1e-6
  )
})

test_that("the saddlepoint follows exact tails, far out too", {
  for (limit in c(0.5, 3, 10, 100)) {
    exact <- pchisq(limit, 3, lower.tail = FALSE)
    expect_within(chi_square_tail(c(2, 2), 1:2, 2 * limit) / exact, 1, 0.07)
    exact <- pf(limit, 4, 20, lower.tail = FALSE)
    expect_within(chi_square_tail(c(1 / 4, -limit / 20), c(4, 20), 0) / exact, 1, 0.05)
  }
})

test_that("a term's p-value is uniform under its null, with correlated errors too", {
  withr::local_seed(1)
  chances <- replicate(60, {
    rows$y <- sin(5 * rows$x) + rnorm(16, sd = 0.3)[rows$id] + rnorm(80, sd = 0.3)
    fit <- kernel_ridge(
      y ~ k(x) + k(time),
      rows,
      bandwidth = c(x = 0.3, time = 9),
      lambda = 0.003,
      noise = noise_groups(~id, 0.5)
    )
    part_tests(fit)[, 2]
  })
  expect_lt(max(chances[1, ]), 1e-6)
  expect_lte(sum(chances[2, ] < 0.05), 7)
  expect_within(mean(chances[2, ] < 0.4), 0.4, 0.2)
})

test_that("curves and interactions are found, from joint fits too", {
  withr::local_seed(1)
  rows$y <- with(rows, 3 * (x - 0.5) * z + rnorm(80, sd = 0.3))
  joint <- kernel_ridge(y ~ x + z, rows)
  expect_lt(anova(kernel_ridge(y ~ k(x) + k(z), rows), joint)[2, 5], 1e-6)
  expect_lt(anova(kernel_ridge(y ~ x, rows), joint)[2, 5], 1e-3)
  expect_gt(anova(joint, kernel_ridge(y ~ k(x, z) + k(w), rows))[2, 5], 0.05)
})

test_that("fits that cannot be compared are refused", {
  fit <- function(formula, ...) kernel_ridge(formula, rows, ..., bandwidth = 1, lambda = 0.01)
  small <- fit(y ~ k(x))
  expect_error(anova(fit(y ~ z + k(x)), small), "smaller first")
  expect_error(anova(small, fit(y ~ k(z))), "nested")
  expect_error(anova(small, fit(w ~ z + k(x))), "same response")
  expect_error(anova(small, fit(y ~ z + k(x), noise = noise_groups(~id))), "`noise`")
  expect_error(anova(small, kernel_smooth(y ~ x + z, rows)), "kernel_ridge")
})

test_that("a level with no events is tested by the likelihood ratio", {
  rows <- withr::with_seed(1, {
    data.frame(g = gl(3, 40), a = runif(120), z = rbinom(120, 1, rep(c(0, 0.4, 0.4), each = 40)))
  })
  fit <- suppressWarnings(kernel_ridge(z ~ g + k(a), rows, family = binomial()))
  peer <- drop1(glm(z ~ g + a, binomial, rows), test = "LRT")
  expect_within(log(anova(fit)["g", "Pr(>Q)"] / peer["g", "Pr(>Chi)"]), 0, 0.5)
})
