skip_if_not_installed("marginaleffects")
# It counts on an operator that base R has from 4.4.
if (!exists("%||%", globalenv())) {
  withr::local_environment(list(`%||%` = `%||%`), name = "operator", warn.conflicts = FALSE)
}

rows <- mixed_rows(40)
rows$high <- as.integer(rows$y > 0.3)

test_that("marginaleffects has the fits' own rows, estimates and errors", {
  fits_of <- function(d) {
    list(
      kernel_ridge(y ~ g + k(x), d, noise = noise_groups(~id, 0.3)),
      kernel_ridge(high ~ x + g, d, family = binomial(), bandwidth = 1, lambda = 0.01),
      kernel_ridge(factor(high) ~ x + g, d, bandwidth = 1, lambda = 0.01),
      kernel_smooth(y ~ x + g, d, bandwidth = c(0.3, 0.7))
    )
  }
  assign("d", rows[1:5, ], globalenv())
  withr::defer(rm("d", envir = globalenv()))
  for (fit in fits_of(rows)) {
    own <- predict(fit, rows, "response", se.fit = TRUE)
    found <- marginaleffects::predictions(fit, type = "response")
    expect_equal(found$estimate, unname(own$fit))
    expect_equal(found$std.error, unname(own$se.fit), tolerance = 1e-2)
    slopes <- marginaleffects::avg_slopes(fit, variables = c("g", "x"))
    expect_equal(slopes$estimate, average_effects(fit, c("g", "x"))$estimate, tolerance = 0.01)
  }
})

test_that("a contrast has the error of the whole surface, also between the rows", {
  cars <- transform(mtcars, am = factor(am))
  settings <- list(kernel = k_exponential(c(2, 200, 1)), lambda = 0.01, noise = noise_constant())
  fit <- do.call(kernel_ridge, c(list(mpg ~ wt + hp + am, cars), settings))
  x <- fit$design$x
  moved <- rbind(transform(cars, am = "0"), transform(cars, am = "1"))[c("wt", "hp", "am")]
  moved$am <- factor(moved$am)
  coefs <- rep(c(-1, 1), each = 32) / 32
  own <- cars[c("wt", "hp", "am")]
  oracle <- oracle_process(gram(fit$kernel, own), matrix(1, 32), cars$mpg, 32 * 0.01, diag(32))
  contrast <- oracle$posterior(
    gram(fit$kernel, own, moved) %*% coefs,
    crossprod(coefs, gram(fit$kernel, moved) %*% coefs),
    matrix(0)
  )
  found <- marginaleffects::avg_comparisons(fit, variables = "am")
  expect_equal(found$estimate, c(contrast$estimates), tolerance = 1e-6)
  expect_equal(found$std.error, sqrt(c(contrast$covariance)), tolerance = 0.02)
})

test_that("hypotheses are about the linear coefficients", {
  noise <- withr::with_seed(1, data.frame(g = gl(3, 40), x = runif(120), z = rnorm(120)))
  test_of <- function(fit) marginaleffects::hypotheses(fit, joint = 2:3)$statistic
  fit <- kernel_ridge(z ~ g + k(x), noise)
  wald <- coef(fit)[2:3] %*% solve(vcov(fit)[2:3, 2:3], coef(fit)[2:3]) / 2
  expect_equal(test_of(fit), c(wald), tolerance = 1e-6)
  expect_equal(
    test_of(kernel_ridge(z ~ g + k(x, kernel = k_linear()), noise)),
    test_of(lm(z ~ g + x, noise)),
    tolerance = 0.1
  )
  expect_error(test_of(kernel_ridge(z ~ g + x, noise)), "needs a fit with terms")
})

test_that("what a fit cannot tell is an error", {
  fit <- kernel_ridge(y ~ g + k(x) + (1 | id), rows)
  expect_error(marginaleffects::predictions(fit, re.form = NA), "no `re.form`")
  expect_error(marginaleffects::predictions(fit, vcov = "HC3"), "`vcov` must be")
})
