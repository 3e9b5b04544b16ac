skip_if_not_installed("emmeans")

visits <- withr::with_seed(1, {
  rows <- data.frame(g = gl(2, 100), x = runif(200), t = runif(200, 50, 150))
  rows$day <- as.Date("2020-01-01") + 1:200
  rows$y <- rpois(200, rows$t * exp(rows$x - 2))
  rows$z <- rnorm(200) + rows$x
  rows$hit <- rbinom(200, 1, rows$x)
  rows
})
means_of <- function(...) suppressMessages(summary(emmeans::emmeans(...)))

test_that("a fit hands over its own rows", {
  fit_inside <- function(d, fitter) fitter(z ~ g + log(x), d)
  for (fitter in c(kernel_ridge, kernel_smooth)) {
    fit <- fit_inside(visits, fitter)
    assign("d", transform(visits, x = x / 10), globalenv())
    found <- means_of(fit, ~g)
    rm("d", envir = globalenv())
    own <- predict(fit, data.frame(g = gl(2, 1), x = mean(visits$x)), se.fit = TRUE)
    expect_equal(found$emmean, unname(own$fit))
    expect_equal(found$SE, unname(own$se.fit), tolerance = 1e-6)
  }
})

test_that("an offset counts once, as an argument or a term, with predict()'s errors", {
  at <- data.frame(g = gl(2, 1), x = mean(visits$x), t = mean(visits$t))
  fits <- list(
    kernel_ridge(y ~ g + k(x), visits, offset = log(t), family = poisson()),
    kernel_ridge(y ~ g + k(x) + offset(log(t)), visits, family = poisson()),
    kernel_smooth(y ~ g + x, visits, offset = log(t), family = poisson())
  )
  for (fit in fits) {
    found <- means_of(fit, ~g, type = "response", offset = log(at$t[1]))
    own <- predict(fit, at, se.fit = TRUE)
    expect_equal(found$rate, unname(own$fit))
    expect_equal(found$SE, unname(own$se.fit), tolerance = 0.02)
    # Versions of emmeans differ on whether to average `t` or its logarithm.
    expect_equal(means_of(fit, ~g, type = "response")$rate, found$rate, tolerance = 0.06)
  }
})

test_that("dates, `vcov.` and `counterfactuals` work as for lm() and glm()", {
  fit <- kernel_ridge(z ~ g + k(day), visits)
  own <- predict(fit, data.frame(g = gl(2, 1), day = mean(visits$day)))
  expect_equal(means_of(fit, ~g)$emmean, unname(own))
  contrast_error <- function(...) summary(pairs(emmeans::emmeans(fit, ~g, ...)))$SE
  expect_equal(contrast_error(), sqrt(vcov(fit)[2, 2]), tolerance = 1e-6)
  expect_equal(contrast_error(vcov. = 4 * vcov(fit)), 2 * contrast_error(), tolerance = 1e-6)

  fit <- kernel_ridge(hit ~ g + k(x), visits, family = binomial())
  found <- means_of(fit, "g", counterfactuals = "g")
  peer <- means_of(glm(hit ~ g + x, binomial, visits), "g", counterfactuals = "g")
  expect_equal(found[[2]][1], mean(predict(fit, transform(visits, g = "1"))), tolerance = 1e-6)
  expect_equal(found$SE, peer$SE, tolerance = 0.1)
})

test_that("two classes give probabilities", {
  fit <- kernel_ridge(factor(hit) ~ g + x, visits)
  found <- means_of(fit, ~g, type = "response", at = list(x = 0.99))
  own <- predict(fit, data.frame(g = gl(2, 1), x = 0.99), interval = "confidence")
  expect_within(as.matrix(as.data.frame(found)[c(2, 5, 6)]), own, 1e-3)
})

test_that("what a fit cannot tell is an error, or has no estimate", {
  fit <- kernel_ridge(z ~ g + x, visits)
  expect_error(emmeans::emmeans(fit, ~g, vcov. = diag(2)), "needs a fit with terms")
  fit <- kernel_ridge(z ~ g + k(x), visits)
  expect_error(emmeans::emmeans(fit, ~x, nuisance = "g"), "takes no `nuisance`")
  cars <- kernel_ridge(mpg ~ factor(cyl) * factor(gear) + k(wt), mtcars)
  cells <- means_of(cars, ~ cyl * gear)
  expect_identical(is.na(cells$emmean), cells$cyl == 8 & cells$gear == 4)
})

test_that("joint tests know that terms do not interact", {
  fit <- kernel_ridge(len ~ supp + k(dose), ToothGrowth)
  tests <- expect_silent(emmeans::joint_tests(fit))
  expect_identical(as.character(tests[["model term"]]), c("supp", "dose"))
  expect_equal(tests$F.ratio[1], unname(coef(fit)[2]^2 / vcov(fit)[2, 2]), tolerance = 1e-3)
})
