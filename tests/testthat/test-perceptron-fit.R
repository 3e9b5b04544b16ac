# One row at a time. `targets` has a row per row, and `descent(scores, target)` gives the step.
oracle_descent <- function(values, targets, order, epochs, descent, steps, from_epoch = 1) {
  coefs <- total <- 0 * targets
  for (epoch in seq_len(epochs)) {
    for (i in order) {
      coefs[i, ] <- coefs[i, ] + steps[i] * descent(drop(values[, i] %*% coefs), targets[i, ])
      if (epoch >= from_epoch) total <- total + coefs
    }
  }
  list(last = coefs, averaged = total / (length(order) * (epochs - from_epoch + 1)))
}

oracle_steps <- list(
  perceptron = function(scores, target) margin_step(scores, target, function(margin) margin <= 0),
  hinge = function(scores, target) margin_step(scores, target, function(margin) margin < 1),
  logistic = function(scores, target) {
    if (length(scores) == 1) {
      (target + 1) / 2 - stats::plogis(scores)
    } else {
      target - exp(scores) / sum(exp(scores))
    }
  },
  squared = function(scores, target) target - scores
)

margin_step <- function(scores, target, acts) {
  if (length(scores) > 1) {
    target[which.max(ifelse(target == 1, -Inf, scores))] <- -1
  }
  target * acts(sum(target * scores))
}

all_coefs <- function(fit) {
  coefs <- matrix(0, nobs(fit), NCOL(coef(fit)))
  coefs[fit$support, ] <- coef(fit)
  coefs
}

test_that("the tiled steps are those of the row-by-row method", {
  withr::local_seed(1)
  x <- random_points(600, 2)
  weights <- stats::runif(600, 0.2, 2)
  weights <- weights / mean(weights)
  values <- oracle_gaussian(x, x, 0.7)
  for (classes in 2:3) {
    y <- cut(x[, 1] * x[, 2] + stats::rnorm(600, sd = 0.2), c(-Inf, 0, if (classes > 2) 0.5, Inf))
    targets <- if (classes == 2) cbind(2 * as.integer(y) - 3) else unname(response_matrix(y))
    for (loss in descent_losses) {
      plain <- loss == "perceptron"
      order <- withr::with_seed(2, sample.int(600))
      steps <- if (plain) weights else pmin(weights, 1)
      expected <- oracle_descent(
        values,
        targets,
        order,
        3,
        oracle_steps[[loss]],
        steps,
        if (plain) 1 else 3
      )
      fit <- function(...) {
        withr::with_seed(
          2,
          kernel_perceptron(x, y, weights, bandwidth = 0.7, loss = loss, epochs = 3, ...)
        )
      }
      averaged <- fit(control = kernel_control(threads = 1))
      expect_within(all_coefs(averaged), expected$averaged, 1e-10)
      expect_within(all_coefs(fit(average = FALSE)), expected$last, 1e-10)
      expect_identical(coef(fit(control = kernel_control(threads = 2))), coef(averaged))
      scores <- predict(averaged, x[1:5, ], type = "score")[, if (classes == 2) 2 else 1:3]
      expect_within(scores, values[1:5, ] %*% expected$averaged, 1e-9)
    }
  }
})

test_that("separable rows are separated within Novikoff's bound, by few of them", {
  withr::local_seed(1)
  x <- matrix(stats::runif(2000, -1, 1), ncol = 2)
  x <- x[abs(x[, 1]) > 0.1, ]
  fit <- kernel_perceptron(x, sign(x[, 1]), kernel = "linear", average = FALSE)
  expect_identical(as.character(fitted(fit)), as.character(sign(x[, 1])))
  expect_identical(fit$history$mistakes[fit$epochs], 0)
  expect_lte(sum(fit$history$mistakes), 2 / 0.1^2)
  expect_identical(sum(abs(coef(fit))), sum(fit$history$mistakes))
  expect_true(all(coef(fit) != 0))

  corners <- expand.grid(a = c(-1, 1), b = c(-1, 1))
  xor <- kernel_perceptron(corners, corners$a == corners$b, kernel = k_polynomial(2, 1))
  expect_identical(as.character(unname(fitted(xor))), c("1", "0", "0", "1"))
})

test_that("rows that cannot be separated stop the epochs too", {
  withr::local_seed(1)
  fit <- kernel_perceptron(stats::rnorm(200), gl(2, 100), kernel = "linear")
  expect_gt(sum(fit$history$mistakes), 1000)
  expect_lte(sum(fit$history$mistakes[-fit$epochs]), 1000)
})

test_that("squared-loss descent from zero tends to the least-norm interpolant", {
  withr::local_seed(1)
  x <- random_points(15, 40)
  y <- cbind(a = stats::rnorm(15), b = stats::rnorm(15))
  fit <- kernel_perceptron(x, y, kernel = "linear", loss = "squared", epochs = 300)
  expect_within(predict(fit, diag(40)), t(x) %*% solve(tcrossprod(x), y), 1e-10)

  at <- seq(-2, 12, by = 0.3)
  interpolant <- oracle_gaussian(at, 1:10, 0.8) %*%
    solve(oracle_gaussian(1:10, 1:10, 0.8), sin(1:10))
  errors <- vapply(
    c(5, 50, 1000),
    function(epochs) {
      fit <- kernel_perceptron(1:10, sin(1:10), bandwidth = 0.8, loss = "squared", epochs = epochs)
      max(abs(predict(fit, at) - interpolant))
    },
    0
  )
  expect_true(all(diff(errors) < 0))
  expect_lt(errors[3], 1e-10)
})

test_that("default fits predict well, and say what they chose", {
  withr::local_seed(1)
  x <- random_points(1200, 2)
  y <- factor(rowSums(x^2) + stats::rnorm(1200, sd = 0.2) > 1.4)
  for (loss in descent_losses) {
    fit <- kernel_perceptron(x[1:600, ], y[1:600], loss = loss)
    expect_lt(mean(predict(fit, x[601:1200, ]) != y[601:1200]), 0.09)
    expect_output(print(fit), "bandwidth by a held-out fifth")
  }
  flowers <- kernel_perceptron(Species ~ ., iris, loss = "logistic", kernel = list("matern", "ntk"))
  chances <- predict(flowers, iris[c(1, 60, 120), ], type = "prob")
  expect_equal(unname(rowSums(chances)), rep(1, 3))
  expect_true(all(diag(chances) > 0.5))
  expect_output(print(summary(flowers)), "5-fold.*misclassified")

  curve <- kernel_perceptron(x[, 1], sin(2 * x[, 1]), bandwidth = 0.5, loss = "squared")
  expect_identical(names(curve$tuning), c("epochs", "score"))
  expect_within(predict(curve, 0.2, deriv = 1), 2 * cos(0.4), 0.01)
})

test_that("units and rows of weight 0 change nothing", {
  fit <- function(...) withr::with_seed(1, kernel_perceptron(Species ~ ., ...))
  plain <- fit(iris)
  moved <- transform(iris, Sepal.Length = 1e-6 * Sepal.Length, Petal.Width = Petal.Width + 1e6)
  expect_equal(
    predict(fit(moved), type = "score"),
    predict(plain, type = "score"),
    tolerance = 1e-6
  )
  wild <- rbind(iris, transform(iris[1:2, ], Petal.Width = 1e9))
  zero_weight <- withr::with_seed(
    1,
    kernel_perceptron(wild[1:4], wild$Species, rep(1:0, c(150, 2)))
  )
  expect_equal(coef(zero_weight), coef(plain))
})

test_that("strings, functions and precomputed matrices give one fit", {
  withr::local_seed(1)
  text <- c(random_strings(150, c("a", "a", "c", "g")), random_strings(150, c("a", "g", "g", "t")))
  y <- gl(2, 150)
  new <- c("aacaac", "ggtggt", NA)
  fit <- function(x, kernel) {
    withr::with_seed(1, kernel_perceptron(x, y, kernel = kernel, epochs = 3))
  }
  expected <- predict(fit(text, k_spectrum(2)), new, type = "score")
  expect_identical(sign(expected[, 2]), c(-1, 1, NA))
  own <- k_function(function(x, z) gram(k_spectrum(2), x, z), TRUE, TRUE)
  expect_equal(predict(fit(text, own), new, type = "score"), expected)
  given <- fit(gram(k_spectrum(2), text), k_precomputed(TRUE, TRUE))
  expect_equal(predict(given, gram(k_spectrum(2), new[1:2], text), type = "score"), expected[1:2, ])
})

test_that("wrong requests are explained, and the plots draw", {
  expect_data_error(kernel_perceptron(mpg ~ wt, mtcars), "needs classes")
  expect_data_error(kernel_perceptron(Species ~ ., iris[1:9, ]), "only the class \"setosa\"")
  expect_data_error(kernel_perceptron(Species ~ ., iris, kernel = "box"), "not positive definite")
  expect_data_error(kernel_perceptron(Species ~ ., iris, epochs = 0), "`epochs`")
  expect_data_error(kernel_perceptron(Species ~ ., iris, loss = "huber"), "`loss`")
  expect_data_error(kernel_perceptron(1e200 * (1:4), gl(2, 2), kernel = "linear"), "overflow")
  expect_warning(
    few <- kernel_perceptron(1:3, c("a", "b", "b")),
    class = "kernfit_warning_rows"
  )
  expect_equal(bandwidth(few), c(x = 1))
  withr::local_seed(1)
  fit <- kernel_perceptron(Species ~ Petal.Length + Petal.Width, iris)
  expect_data_error(hatvalues(fit), "no leverages")
  expect_data_error(predict(fit, type = "prob"), "not probabilities")
  withr::local_pdf(NULL)
  expect_silent(
    for (which in c("fit", "mistakes", "tuning", "residuals")) {
      plot(fit, which)
    }
  )
})
