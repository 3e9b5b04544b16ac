rows <- transform(mtcars, gears = factor(gear), manual = am == 1, w = replace(carb, 3, 0))
rows$wt[5] <- NA
as_line <- function(formula, ...) {
  kernel_ridge(formula, rows, weights = rows$w, kernel = k_linear(), lambda = 2e-7, ...)
}
scales_of <- function(fit) list(sigma(fit), deviance(fit), df.residual(fit))

test_that("sigma(), deviance() and df.residual() are those of lm() and glm()", {
  formula <- mpg ~ wt + gears + offset(qsec)
  of_lm <- function(formula) scales_of(lm(formula, rows, weights = w))
  expect_equal(scales_of(as_line(formula)), of_lm(formula), tolerance = 1e-6)
  both <- c(mpg = of_lm(mpg ~ wt)[[1]], qsec = of_lm(qsec ~ wt)[[1]])
  expect_equal(sigma(as_line(cbind(mpg, qsec) ~ wt)), both, tolerance = 1e-6)
  smoother <- kernel_smooth(mpg ~ wt, rows, weights = w, bandwidth = 1e6)
  expect_equal(scales_of(smoother), scales_of(lm(mpg ~ wt, rows, weights = w)), tolerance = 1e-6)
  formulas <- c(poisson = carb ~ wt, binomial = cbind(carb, gear) ~ wt, Gamma = mpg ~ wt)
  for (family in names(formulas)) {
    peer <- if (family == "Gamma") {
      glm(formulas[[family]], family, rows, weights = w)
    } else {
      glm(formulas[[family]], family, rows[rep(1:32, rows$w), ])
    }
    # What sigma() gives for a glm depends on R's version.
    expected <- list(sqrt(deviance(peer) / df.residual(peer)), deviance(peer), df.residual(peer))
    expect_equal(
      scales_of(as_line(formulas[[family]], family = family)),
      expected,
      tolerance = 1e-5
    )
  }
  expect_data_error(sigma(kernel_ridge(1:5, sin(1:5), bandwidth = 1, lambda = 0)), "interpolates")
})

test_that("terms() and model.frame() are those of lm()", {
  formula <- log(mpg) ~ wt + gears + manual + poly(hp, 2) + offset(qsec / 20)
  line <- lm(formula, rows, weights = w, subset = cyl > 4, na.action = na.exclude)
  fit <- kernel_knn(formula, rows, weights = w, subset = cyl > 4, na.action = na.exclude, k = 3)
  expect_identical(attr(terms(fit), "term.labels"), attr(terms(line), "term.labels"))
  frame <- model.frame(fit)
  expect_identical(dimnames(frame), dimnames(model.frame(line)))
  expect_equal(lapply(frame, as.vector), lapply(model.frame(line), as.vector))
  expect_equal(stats::model.matrix(terms(fit), frame), stats::model.matrix(line))
  expect_equal(stats::model.offset(frame), line$offset)
  expect_identical(nrow(model.frame(fit, data = rows[1:3, ])), 3L)
  typed <- mixed_data()
  frame <- model.frame(kernel_knn(y ~ ., typed, k = 2))
  expect_equal(frame, transform(typed, kind = factor(kind)), ignore_attr = "terms")
})

test_every_fitter("R's model generics give a value or an error, never nothing", function(entry) {
  fit <- fit_fixed(entry, ordinary_rows())
  for (method in c(sigma, deviance, df.residual)) {
    value <- tryCatch(method(fit), kernfit_error_unsupported = function(error) 1)
    expect_true(is.numeric(value) && length(value) > 0 && all(value > 0))
  }
  expect_s3_class(terms(fit), "terms")
  expect_identical(dim(model.frame(fit)), c(48L, 2L + length(entry$response)))
})

test_that("a fit from shards or from `x` says what it lacks", {
  fit <- kernel_smooth(dist ~ speed, listed_shards(cars), bandwidth = 3)
  for (method in c(sigma, deviance, df.residual, model.frame)) {
    expect_data_error(method(fit), "shards")
  }
  for (method in c(terms, model.frame)) {
    expect_data_error(method(kernel_knn(cars$speed, cars$dist)), "no formula")
  }
})

test_that("family() is that of the fit", {
  named <- function(fit) unlist(family(fit)[c("family", "link")], use.names = FALSE)
  expect_identical(named(as_line(mpg ~ wt)), c("gaussian", "identity"))
  expect_identical(
    named(as_line(manual ~ wt, family = binomial("probit"))),
    c("binomial", "probit")
  )
  expect_identical(named(kernel_smooth(carb ~ wt, rows, family = "poisson")), c("poisson", "log"))
  expect_error(family(kernel_svm(mpg ~ wt, rows)), class = "kernfit_error_unsupported")
})
