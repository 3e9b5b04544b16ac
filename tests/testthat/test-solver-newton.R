test_that("a linear kernel with a vanishing lambda is glm()", {
  skip_if_not_installed("MASS")
  cases <- list(
    list(formula = low ~ age + lwt + smoke, data = MASS::birthwt, family = binomial()),
    list(
      formula = cbind(ncases, ncontrols) ~ as.integer(agegp) + tobgp,
      data = esoph,
      family = binomial("probit")
    ),
    list(
      formula = Claims ~ District + Age + offset(log(Holders)),
      data = MASS::Insurance,
      family = poisson()
    ),
    list(formula = mpg ~ wt + drat, data = mtcars, family = Gamma("log"))
  )
  for (case in cases) {
    reference <- glm(case$formula, case$family, case$data, control = list(epsilon = 1e-12))
    expected <- predict(reference, case$data, type = "response", se.fit = TRUE)
    for (solver in c("direct", "nystrom")) {
      fit <- kernel_ridge(
        case$formula,
        case$data,
        kernel = k_linear(),
        lambda = 1e-11,
        family = case$family,
        solver = solver
      )
      expect_equal(fitted(fit), fitted(reference), tolerance = 1e-5)
      expect_equal(hatvalues(fit), hatvalues(reference), tolerance = 1e-4)
      found <- suppressWarnings(
        predict(fit, case$data, se.fit = TRUE),
        classes = "kernfit_warning_dispersion"
      )
      expect_equal(found$se.fit, expected$se.fit, tolerance = 1e-4)
    }
  }
})

test_that("the solution makes the penalised deviance stationary", {
  data <- ridge_data(450, 4)
  classes <- cut(data$y, quantile(data$y, 0:3 / 3), include.lowest = TRUE)
  weights <- data$w / sum(data$w)
  for (solver in c("direct", "cg")) {
    fit <- function(y, family) {
      control <- kernel_control(cg_tolerance = 1e-8)
      kernel_ridge(
        data$x,
        y,
        data$w,
        bandwidth = 1.5,
        lambda = 1e-4,
        family = family,
        solver = solver,
        control = control
      )
    }
    counts <- round(exp(pmin(data$y, 3)))
    poisson <- fit(counts, "poisson")
    expect_within(weights * (counts - fitted(poisson)), 1e-4 * coef(poisson)[-1], 1e-8)
    several <- fit(classes, "multinomial")
    chances <- predict(several, type = "prob")
    expect_equal(rowSums(chances), rep(1, 450))
    expect_within(weights * (response_matrix(classes) - chances), 1e-4 * coef(several)[-1, ], 1e-8)
  }
})

test_that("a multinomial with a linear kernel is nnet's", {
  skip_if_not_installed("nnet")
  data <- data.frame(wt = mtcars$wt, qsec = mtcars$qsec, carb = cut(mtcars$carb, c(0, 1, 3, 8)))
  reference <- nnet::multinom(carb ~ wt, data, trace = FALSE, reltol = 1e-14)
  fit <- kernel_ridge(carb ~ wt, data, kernel = k_linear(), lambda = 1e-9, family = "multinomial")
  expect_within(predict(fit, data, type = "prob"), fitted(reference), 1e-5)
})

test_that("approximate leave-one-out is close to refitting", {
  data <- ridge_data(90)
  for (levels in 2:3) {
    y <- withr::with_seed(1, cut(rank(data$y + rnorm(90, sd = 0.5)), levels))
    fit <- function(rows) {
      kernel_ridge(
        data$x[rows, ],
        y[rows],
        bandwidth = 1,
        lambda = 0.3 / length(rows),
        family = "multinomial"
      )
    }
    exact <- vapply(
      1:90,
      function(i) {
        predict(fit((1:90)[-i]), data$x[i, , drop = FALSE], type = "prob")[y[i]]
      },
      numeric(1)
    )
    missed <- residuals(fit(1:90), "loo")
    approximate <- 1 - if (levels == 2) abs(missed) else rowSums(missed * response_matrix(y))
    expect_equal(mean(log(approximate)), mean(log(exact)), tolerance = 0.03)
  }
})

test_that("a setting's score does not depend on the one tried before it", {
  data <- ordinary_rows(seed = 1)
  # The classes are all but separated, and the two lambdas as close as a difference's.
  lambdas <- 6.7e-7 * c(1, 1.0001)
  scores <- function(lambda) {
    fit <- kernel_ridge(
      grade ~ a + b,
      data,
      family = "multinomial",
      bandwidth = c(a = 0.24, b = 0.24),
      lambda = lambda
    )
    fit$tuning$score[match(lambdas, fit$tuning$lambda)]
  }
  expect_equal(scores(lambdas), scores(c(1e-3, lambdas[2], 1e-8, lambdas[1])), tolerance = 1e-7)
})

test_that("tuned classifiers give calibrated probabilities", {
  withr::local_seed(1)
  x <- random_points(300, 2)
  chance <- function(x) plogis(3 * sin(2 * x[, 1]))
  y <- factor(rbinom(300, 1, chance(x)), labels = c("no", "yes"))
  new <- random_points(500, 2)
  for (rank in list(NULL, 40)) {
    fit <- kernel_ridge(x, y, family = binomial(), rank = rank)
    chances <- predict(fit, new, type = "prob")
    expect_identical(colnames(chances), c("no", "yes"))
    expect_lt(mean(abs(chances[, "yes"] - chance(new))), 0.07)
    expect_output(print(fit), "marginal\\s+likelihood")
  }
})

test_that("separated classes and unused levels give finite probabilities", {
  fit <- kernel_ridge(1:20, rep(0:1, each = 10), family = binomial())
  expect_identical(round(fitted(fit)), rep(c(0, 1), each = 10))
  two <- kernel_ridge(
    Species ~ Sepal.Width,
    iris[1:100, ],
    family = "multinomial",
    bandwidth = 1,
    lambda = 0.01
  )
  expect_lt(max(predict(two, type = "prob")[, "virginica"]), 1e-6)
})

test_that("a response that does not suit the family is refused", {
  expect_error(
    kernel_ridge(Species ~ ., iris, family = binomial()),
    "multinomial",
    class = "kernfit_error"
  )
  expect_error(kernel_ridge(1:5, -2:2, family = poisson()), "negative", class = "kernfit_error")
  expect_error(kernel_ridge(1:5, 1:5, family = "multinomial"), "factor", class = "kernfit_error")
})

test_that("lambda is chosen by Nystrom's method on many rows, whatever their order and the seed", {
  local_constants(
    first_sample_rows = 100,
    middle_sample_rows = 100,
    last_sample_rows = 100,
    most_scored_rows = function(quadratic) 200
  )
  data <- ridge_data(1000)
  y <- withr::with_seed(1, rbinom(1000, 1, plogis(2 * data$truth(data$x) - 1)))
  fit_in <- function(order, ...) {
    kernel_ridge(
      data$x[order, ],
      y[order],
      bandwidth = 1,
      family = binomial(),
      criterion = "loo",
      ...
    )
  }
  fit <- withr::with_seed(1, fit_in(1:1000))
  expect_identical(fit$solver, "direct")
  expect_gt(max(fit$tuning$rank, na.rm = TRUE), 0)
  expect_equal(withr::with_seed(2, fit_in(1000:1))$lambda, fit$lambda, tolerance = 1e-4)
  expect_within(
    predict(fit, data$new),
    predict(fit_in(1:1000, lambda = fit$lambda), data$new),
    1e-6
  )
  exact <- fit_in(1:1000, solver = "direct")
  expect_equal(c(fit$score, fit$lambda), c(exact$score, exact$lambda), tolerance = 1e-3)
})
