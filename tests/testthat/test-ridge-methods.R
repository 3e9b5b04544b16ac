test_that("standard errors are the Gaussian process's, with a flat prior on the intercept", {
  data <- ridge_data(60)
  weights <- data$w / mean(data$w)
  fit <- kernel_ridge(data$x, data$y, weights, bandwidth = 1, lambda = 0.002)
  noise <- sum(weights * residuals(fit)^2) / (60 - sum(hatvalues(fit)))
  bordered <- rbind(c(0, rep(1, 60)), cbind(1, oracle_gaussian(data$x) + diag(0.12 / weights)))
  similarity <- rbind(1, oracle_gaussian(data$x, data$new))
  expected <- sqrt(noise / 0.12 * (1 - colSums(similarity * solve(bordered, similarity))))
  found <- predict(fit, data$new, se.fit = TRUE, interval = "prediction")
  expect_equal(found$se.fit, expected)
  expect_equal(found$residual.scale, sqrt(noise))
  reach <- qt(0.975, found$df) * sqrt(expected^2 + noise)
  expect_equal(found$fit[, "upr"] - found$fit[, "fit"], reach)
})

test_that("intervals cover about as often as they say, with every solver", {
  for (solver in c("direct", "cg", "nystrom", "features")) {
    covered <- vapply(
      1:12,
      function(seed) {
        withr::local_seed(seed)
        x <- runif(150, 0, 6)
        fit <- kernel_ridge(
          x,
          sin(2 * x) + rnorm(150, sd = 0.3),
          solver = solver,
          rank = if (solver %in% c("nystrom", "features")) 60
        )
        new <- runif(100, 0, 6)
        inside <- function(values, interval) {
          limits <- predict(fit, new, interval = interval)
          mean(limits[, "lwr"] < values & values < limits[, "upr"])
        }
        c(
          inside(sin(2 * new), "confidence"),
          inside(sin(2 * new) + rnorm(100, sd = 0.3), "prediction")
        )
      },
      numeric(2)
    )
    expect_within(rowMeans(covered), c(0.95, 0.95), 0.04)
  }
})

test_that("slopes match differences with every solver", {
  data <- ridge_data(100)
  for (solver in c("direct", "nystrom", "features")) {
    kernel <- k_gaussian(1) + k_on(k_periodic(1, 4), 2)
    fit <- kernel_ridge(data$x, data$y, kernel = kernel, lambda = 1e-3, solver = solver)
    for (j in 1:2) {
      step <- rep(1e-5 * (1:2 == j), each = 20)
      expected <- (predict(fit, data$new + step) - predict(fit, data$new - step)) / 2e-5
      expect_within(predict(fit, data$new, deriv = 1)[, j], expected, 1e-6)
    }
  }
})

test_that("a matrix response fits its columns together, and a factor is coded 0/1", {
  fit <- function(y) kernel_ridge(iris[1:4], y, bandwidth = 1, lambda = 1e-3)
  scores <- predict(fit(iris$Species), iris, type = "score")
  expect_identical(colnames(scores), levels(iris$Species))
  expect_equal(scores[, 2], predict(fit(as.double(iris$Species == "versicolor")), iris))
  expect_equal(predict(fit(response_matrix(iris$Species)), iris), scores)
  expect_identical(dim(coef(fit(iris$Species))), c(151L, 3L))
  expect_identical(max.col(predict(fit(iris$Species), iris, type = "prob")), max.col(scores))
})

test_that("whole-number weights are copies, and offsets are added back", {
  data <- ridge_data(30)
  copies <- rep(1:30, rep(0:2, 10))
  fit <- function(...) kernel_ridge(..., bandwidth = 1, lambda = 0.01)
  weighted <- fit(data$x, data$y, rep(0:2, 10))
  expect_equal(
    predict(weighted, data$new),
    predict(fit(data$x[copies, ], data$y[copies]), data$new)
  )
  expect_identical(c(nobs(weighted), length(fitted(weighted))), c(20L, 30L))
  expect_equal(
    predict(fit(mpg ~ wt + offset(qsec), mtcars), mtcars),
    predict(fit(I(mpg - qsec) ~ wt, mtcars), mtcars) + mtcars$qsec
  )
})

test_that("a factor's levels are 1 apart, whatever their order", {
  fit <- function(data) kernel_ridge(len ~ supp + dose, data)
  relevelled <- transform(ToothGrowth, supp = relevel(supp, "VC"))
  expect_equal(fitted(fit(relevelled)), fitted(fit(ToothGrowth)))
  expect_warning(predict(fit(ToothGrowth), data.frame(supp = "new", dose = 1)), "never saw")
})

test_that("for the exponential kernel in one dimension, the norm is Sobolev's", {
  fit <- kernel_ridge(
    c(0, 1, 2.5),
    c(1, -1, 2),
    kernel = k_exponential(2),
    lambda = 0.01,
    intercept = FALSE
  )
  integrand <- function(x) predict(fit, x)^2 / 2 + 2 * drop(predict(fit, x, deriv = 1))^2
  ends <- c(-60, 0, 1, 2.5, 60)
  pieces <- vapply(
    1:4,
    function(i) integrate(integrand, ends[i], ends[i + 1], rel.tol = 1e-9)$value,
    0
  )
  expect_equal(rkhs_norm(fit), sqrt(sum(pieces) / 2))
})

test_that("primal coefficients are ridge regression's slopes", {
  x <- scale(as.matrix(mtcars[c("wt", "hp")]), scale = FALSE)
  slopes <- solve(crossprod(x) + diag(32 * 0.5, 2), crossprod(x, mtcars$mpg))[, 1]
  fit <- kernel_ridge(x, mtcars$mpg, kernel = 2 * k_linear(), lambda = 1)
  expect_equal(coef(fit, "primal"), c("(Intercept)" = mean(mtcars$mpg), slopes))
  expect_error(coef(kernel_ridge(dist ~ speed, cars), "primal"), "k_linear")
})

test_that("the spectrum's shares sum to the degrees of freedom, and every plot draws", {
  skip_if_not_installed("MASS")
  withr::local_pdf(NULL)
  fit <- kernel_ridge(accel ~ times, MASS::mcycle)
  expect_equal(sum(in_job(function(job) spectrum_of(fit, job))$kept) + 1, fit$df)
  before <- par("mfrow", "mar")
  for (which in c("fit", "tuning", "residuals", "weights", "spectrum")) {
    expect_identical(plot(fit, which), fit)
  }
  expect_identical(par("mfrow", "mar"), before)
})

test_that("a fit is a plain list that survives saving, and its methods leave the seed alone", {
  fit <- kernel_ridge(dist ~ speed, cars, solver = "cg")
  expect_identical(predict(unserialize(serialize(fit, NULL)), cars), predict(fit, cars))
  withr::local_seed(1)
  before <- .Random.seed
  predict(fit, cars[1, ], se.fit = TRUE)
  expect_identical(.Random.seed, before)
})

test_that("one multiple of the spreads gives no relevance", {
  columns <- function(fit) names(summary(fit)$tables$Predictors)
  rows <- transform(mtcars, same = 1)
  for (fitter in c(kernel_ridge, kernel_smooth)) {
    fit <- function(...) suppressMessages(fitter(mpg ~ wt + hp + factor(am) + same, rows, ...))
    expect_identical(columns(fit(search = "scaled")), c("bandwidth", "spread"))
    expect_identical(columns(fit(search = "each")), c("bandwidth", "spread", "relevance"))
  }
})
