# Group effects are draws from a population, as in lme4.

test_that("a random intercept has lme4's coefficients and errors", {
  skip_if_not_installed("lme4")
  sleep <- lme4::sleepstudy
  peer <- stats::coef(summary(lme4::lmer(Reaction ~ Days + (1 | Subject), sleep)))
  fit <- kernel_ridge(
    Reaction ~ Days + (1 | Subject),
    sleep,
    criterion = "reml",
    noise = noise_constant()
  )
  expect_equal(coef(fit), peer[, 1], tolerance = 1e-6)
  expect_equal(sqrt(diag(vcov(fit))), peer[, 2], tolerance = 2e-3)
  by_default <- kernel_ridge(Reaction ~ Days + k(Subject), sleep)
  expect_within(sqrt(vcov(by_default)[1, 1]), 9.7, 0.1)

  uneven <- sleep[-c(1:8, 11:17, 75:80), ]
  peer <- lme4::lmer(Reaction ~ Days + (1 | Subject), uneven)
  fit <- update(fit, data = uneven)
  expect_equal(coef(fit), lme4::fixef(peer), tolerance = 1e-3)
  effects <- predict(fit, type = "terms")[, "(1 | Subject)"]
  expect_within(effects, lme4::ranef(peer)$Subject[uneven$Subject, 1], 0.2)
})

test_that("`(1 | id)` is `k(id)`, whatever the type of `id`", {
  rows <- mixed_rows()
  expected <- fitted(kernel_ridge(y ~ g + k(x) + k(id), rows))
  codes <- as.integer(rows$id)
  for (id in list(rows$id, codes, codes / 3, paste("unit", codes), ordered(codes))) {
    rows$unit <- id
    fit <- kernel_ridge(y ~ g + k(x) + (1 | unit), rows)
    expect_within(fitted(fit), expected, 1e-6)
    expect_within(predict(fit, rows[1:3, ]), expected[1:3], 1e-6)
  }
  expect_s3_class(kernel_ridge(y ~ g + (1 | id), rows), "kernfit_additive")
})

test_that("any other bar, or a bar in another fitter, is an error", {
  rows <- mixed_rows()
  refused <- function(code, words) {
    expect_error(code, words, fixed = TRUE, class = "kernfit_error_unsupported")
  }
  for (bar in c("(x | id)", "(x || id)", "(1 | g/id)", "(1 | g:id)", "(0 + x | id)", "z | id")) {
    refused(kernel_ridge(reformulate(c("x", bar), "y"), rows), "the only term with a bar")
  }
  for (fitter in c(kernel_smooth, kernel_knn, kernel_svm, kernel_perceptron, kernel_density)) {
    refused(fitter(y ~ x + (1 | id), rows), "needs `kernel_ridge()`")
  }
  refused(kernel_ridge(y ~ x + (1 | id), listed_shards(rows)), "in memory")
  expect_length(bandwidth(kernel_ridge(y ~ x + I(z > 0 | x > 0.5), rows)), 2)
})

test_that("groups are compared against the variation between them", {
  skip_if_not_installed("emmeans")
  skip_if_not_installed("nlme")
  fit <- kernel_ridge(distance ~ Sex + k(age) + k(Subject), nlme::Orthodont)
  contrast <- summary(pairs(emmeans::emmeans(fit, ~Sex)))
  expect_within(contrast$SE, 0.76, 0.01)
  expect_within(contrast$df, 25, 1)
  effect <- average_effects(fit, "Sex")
  expect_equal(c(-effect$estimate, effect$std.error), c(contrast$estimate, contrast$SE))
  expect_identical(nrow(summary(emmeans::emmeans(fit, ~Subject, groups = "Subject"))), 27L)
})

test_that("a test between groups keeps its level", {
  skip_on_cran()
  skip_if_not_installed("emmeans")
  rows <- data.frame(id = gl(24, 4), age = c(8, 10, 12, 14), arm = gl(2, 48))
  p_value <- function(seed) {
    rows$y <- withr::with_seed(seed, rows$age / 2 + 2 * rnorm(24)[rows$id] + rnorm(96))
    fit <- kernel_ridge(y ~ arm + k(age) + (1 | id), rows)
    summary(pairs(emmeans::emmeans(fit, ~arm)))$p.value
  }
  expect_gt(ks.test(vapply(1:40, p_value, 0), "punif")$p.value, 0.01)
})

test_that("with a family, random intercepts have glmer()'s errors, also one for each row", {
  skip_if_not_installed("lme4")
  skip_if_not_installed("MASS")
  herds <- transform(lme4::cbpp, row = 1:56)
  pupils <- transform(MASS::quine, row = 1:146)
  cases <- list(
    list(cbind(incidence, size - incidence) ~ period + (1 | herd), herds, family = "binomial"),
    list(
      cbind(incidence, size - incidence) ~ period + (1 | herd) + (1 | row),
      herds,
      family = "binomial"
    ),
    list(Days ~ Eth + (1 | row), pupils, family = "poisson")
  )
  for (case in cases) {
    errors <- function(fitter) unname(sqrt(diag(as.matrix(vcov(do.call(fitter, case))))))
    expect_equal(errors(kernel_ridge), errors(lme4::glmer), tolerance = 0.08)
  }
})

test_that("beside groups, a curve does not take up the excess variation of counts", {
  rows <- withr::with_seed(1, {
    rows <- data.frame(x = runif(500), g = gl(10, 50))
    means <- exp(1.5 + sin(6 * rows$x) + rnorm(10, sd = 0.5)[rows$g])
    transform(rows, y = rnbinom(500, 1, mu = means))
  })
  expect_lt(kernel_ridge(y ~ k(x) + (1 | g), rows, family = poisson())$df, 20)
})
