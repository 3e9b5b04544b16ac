tied_data <- function(count = 40) {
  x <- round(stats::runif(count, 0, 3), 1)
  list(x = x, y = 5 + sin(2 * x) + stats::rnorm(count, sd = 0.3), weights = stats::rexp(count))
}

test_that("the linear-time solver equals the textbook system", {
  withr::local_seed(1)
  data <- tied_data()
  at <- c(4, -1, 1.234, data$x[1:3], range(data$x), 1.25)
  weights <- data$weights / mean(data$weights)
  for (kernel in chain_kernels_to_test()) {
    for (intercept in c(TRUE, if (!is_spline(kernel)) FALSE)) {
      fit <- kernel_ridge(
        data$x,
        data$y,
        weights,
        kernel = kernel,
        lambda = 0.003,
        intercept = intercept
      )
      expect_identical(fit$algorithm, "kalman")
      basis <- powers_below(if (is_spline(kernel)) kernel$order else intercept)
      oracle <- function(at) oracle_kriging(kernel, data$x, at, 0.003, basis, weights)
      hat <- oracle(data$x)$weights
      expected <- oracle(at)
      expect_within(predict(fit, at), expected$weights %*% data$y, 1e-9)
      expect_within(smoother_weights(fit, at), expected$weights, 1e-9)
      expect_within(fitted(fit), hat %*% data$y, 1e-9)
      expect_within(hatvalues(fit), diag(hat), 1e-10)
      expect_within(residuals(fit, "loo"), residuals(fit) / (1 - diag(hat)), 1e-9)
      noise <- sum(weights * residuals(fit)^2) / (40 - sum(diag(hat)))
      se <- predict(update(fit, noise = noise_constant()), at, se.fit = TRUE)$se.fit
      expect_equal(se, sqrt(noise * expected$variance / (40 * 0.003)), tolerance = 1e-8)
    }
  }
})

test_that("every method agrees with the dense solver's", {
  withr::local_seed(2)
  data <- tied_data()
  at <- c(-0.5, data$x[1], range(data$x), 1.234, 3.5)
  y <- cbind(a = data$y, b = cos(data$x))
  for (kernel in c(chain_kernels_to_test(), list(k_spline(scale = 3), k_exponential(2)))) {
    both <- function(y, ...) {
      lapply(list(kernel, densely(kernel)), function(kernel) {
        kernel_ridge(data$x, y, data$weights, kernel = kernel, noise = noise_constant(), ...)
      })
    }
    expect_same <- function(fits, method, ...) {
      expect_equal(method(fits[[1]], ...), method(fits[[2]], ...), tolerance = 1e-7)
    }
    fits <- both(y, lambda = 0.01)
    expect_false(fits[[2]]$algorithm == "kalman")
    for (method in c(coef, rkhs_norm, fitted, hatvalues)) {
      expect_same(fits, method)
    }
    fits <- both(data$y, lambda = 0.01)
    expect_same(fits, predict, at, deriv = 1)
    expect_same(fits, predict, at, interval = "prediction")
    expect_same(both(factor(data$y > 5), lambda = 0.01), predict, at, se.fit = TRUE)
    for (criterion in list("loo", "gcv", "aicc", "reml", cv_folds(4, rep(1:4, 10)))) {
      fits <- both(y, lambda = c(1e-3, 0.1), criterion = criterion)
      expect_same(fits, function(fit) fit$tuning$score)
    }
  }
})

test_that("copies of a row are left out together", {
  withr::local_seed(3)
  data <- lapply(tied_data(), function(values) c(values, values[1:25]))
  scores <- lapply(list(k_spline(), densely(k_spline())), function(kernel) {
    fit <- kernel_ridge(data$x, data$y, data$weights, kernel = kernel, lambda = c(1e-4, 0.01))
    expect_output(print(fit), "duplicate rows")
    fit$tuning$score
  })
  expect_equal(scores[[1]], scores[[2]])
})

test_that("lambda = 0 interpolates, with the mean at a repeated value", {
  x <- c(1, 2.5, 3, 3, 4, 6, 7, 9)
  y <- c(2, 0, 1, 3, 5, 4, 4, 1)
  at <- seq(-1, 11, by = 0.25)
  fit <- kernel_ridge(x, y, kernel = k_spline(), lambda = 0)
  natural <- stats::splinefun(x, y, "natural", ties = mean)
  expect_within(predict(fit, at), natural(at), 1e-11)
  expect_within(predict(fit, at, deriv = 1), natural(at, 1), 1e-11)
  expect_within(smoother_weights(fit, at) %*% y, natural(at), 1e-10)
  bending <- stats::integrate(function(t) natural(t, 2)^2, 1, 9, rel.tol = 1e-9)$value
  expect_equal(rkhs_norm(fit)^2, bending, tolerance = 1e-7)
  for (rows in list(1:8, -3)) {
    fits <- lapply(list(k_matern(1), densely(k_matern(1))), function(kernel) {
      fit <- kernel_ridge(x[rows], y[rows], kernel = kernel, lambda = 0)
      list(coef(fit), residuals(fit, "loo"), predict(fit, c(0, 3, 5), se.fit = TRUE))
    })
    expect_equal(fits[[1]], fits[[2]], tolerance = 1e-6)
  }
})

test_that("it equals smooth.spline() at equal degrees of freedom", {
  skip_if_not_installed("MASS")
  data <- MASS::mcycle
  weights <- 1 + seq_len(nrow(data)) %% 3
  fit <- kernel_ridge(accel ~ times, data, weights = weights, kernel = "spline", criterion = "gcv")
  peer <- stats::smooth.spline(
    data$times,
    data$accel,
    weights,
    df = fit$df,
    all.knots = TRUE,
    control.spar = list(tol = 1e-10, eps = 1e-12)
  )
  at <- seq(-5, 65, by = 0.5)
  # Its penalty matrix uses 0.3330 for one third.
  expect_within(predict(fit, at), stats::predict(peer, at)$y, 1e-3 * stats::sd(data$accel))
  expect_equal(fit$lambda * nrow(data) / diff(range(data$times))^3, peer$lambda, tolerance = 5e-3)
  expect_output(print(fit), "linear time; exact")
})

test_that("thin plates equal fields::Tps() at equal degrees of freedom", {
  skip_if_not_installed("fields")
  withr::local_seed(4)
  for (shape in list(c(1, 2), c(2, 2), c(2, 3), c(3, 2))) {
    x <- scale_columns(random_points(90, shape[1]), c(1, 30, 0.1)[seq_len(shape[1])])
    y <- sin(x[, 1]) + x[, shape[1]]^2 / stats::var(x[, shape[1]]) + stats::rnorm(90, sd = 0.2)
    for (scale in list(NULL, 1)) {
      fit <- kernel_ridge(x[1:80, ], y[1:80], kernel = k_spline(shape[2], scale))
      type <- if (is.null(scale)) "range" else "unscaled"
      peer <- fields::Tps(
        x[1:80, ],
        y[1:80],
        m = shape[2],
        lambda = 1,
        scale.type = type,
        give.warnings = FALSE
      )
      excess <- function(log_lambda) sum(1 / (1 + exp(log_lambda) * peer$matrices$D)) - fit$df
      lambda <- exp(stats::uniroot(excess, c(-60, 60), tol = 1e-12)$root)
      expect_within(
        predict(fit, x[81:90, ]),
        stats::predict(peer, x[81:90, ], lambda = lambda),
        1e-6
      )
    }
  }
})

test_that("sums of splines have both polynomial parts, in every solver", {
  withr::local_seed(5)
  x <- matrix(stats::runif(400), ncol = 2, dimnames = list(NULL, c("a", "b")))
  y <- sin(5 * x[, 1]) + x[, 2]^2 + stats::rnorm(200, sd = 0.1)
  kernel <- k_on(k_spline(), "a") + 0.5 * k_on(k_spline(3), "b")
  at <- x[1:9, ] + 0.05
  expected <- oracle_kriging(kernel, x, at, 1e-5, function(x) cbind(1, x, x[, 2]^2))$weights %*% y
  for (solver in c("direct", "cg", "nystrom")) {
    fit <- kernel_ridge(
      x,
      y,
      kernel = kernel,
      lambda = 1e-5,
      solver = solver,
      rank = if (solver == "nystrom") 200,
      control = kernel_control(cg_tolerance = 1e-9)
    )
    expect_within(predict(fit, at), expected, 1e-5)
  }
  expect_identical(names(coef(fit))[1:4], c("(Intercept)", "u(a)", "u(b)", "u(b)^2"))
  step <- 1e-5 * (col(at) == 2)
  differences <- (predict(fit, at + step) - predict(fit, at - step)) / 2e-5
  expect_within(predict(fit, at, deriv = 1)[, "b"], differences, 1e-5)
  expect_data_error(
    kernel_ridge(x, y, kernel = "spline", intercept = FALSE),
    "always has an intercept"
  )
})

test_that("units, origin and order change nothing", {
  withr::local_seed(6)
  x <- sample(3000, 300)
  y <- sin(x / 200) + stats::rnorm(300, sd = 0.3)
  for (kernel in list(k_spline(), k_spline(3), k_matern())) {
    fit <- kernel_ridge(x, y, kernel = kernel)
    expect_lt(sqrt(mean((fitted(fit) - sin(x / 200))^2)), 0.1)
    expect_within(fitted(kernel_ridge(1e-6 * x, y, kernel = kernel)), fitted(fit), 1e-3)
    moved <- kernel_ridge(rev(x) + 1.7e9, rev(y) + 1e6, kernel = kernel)
    expect_within(rev(fitted(moved)) - 1e6, fitted(fit), 1e-3)
    expect_equal(fitted(kernel_ridge(x, y, kernel = fit$kernel, lambda = fit$lambda)), fitted(fit))
  }
  plane <- kernel_ridge(mpg ~ wt + hp, mtcars, kernel = "spline")
  expect_equal(
    fitted(update(plane, . ~ I(1e4 * wt) + I(hp + 1e6))),
    fitted(plane),
    tolerance = 1e-5
  )
})

test_that("many close knots keep their digits", {
  withr::local_seed(7)
  x <- c(stats::runif(5e4), 0.5 + 1e-13 * (1:20))
  y <- sin(8 * x) + stats::rnorm(length(x), sd = 0.3)
  for (kernel in chain_kernels_to_test(30)) {
    lambda <- if (is_spline(kernel)) 0.03^(2 * kernel$order) else 1e-12
    fit <- kernel_ridge(x, y, kernel = kernel, lambda = lambda)
    # The process is the same backwards, but its rounding errors are not.
    mirrored <- kernel_ridge(-x, y, kernel = kernel, lambda = lambda)
    expect_within(fitted(mirrored), fitted(fit), 1e-8)
    expect_within(predict(fit, x), fitted(fit), 1e-8)
    expect_within(hatvalues(mirrored), hatvalues(fit), 1e-9)
    spread <- predict(fit, x, se.fit = TRUE)
    expect_equal((spread$se.fit / spread$residual.scale)^2, hatvalues(fit), tolerance = 1e-6)
  }
  for (lambda in c(1e12, 1e300)) {
    straight <- kernel_ridge(x, y, kernel = "spline", lambda = lambda)
    expect_within(fitted(straight), stats::fitted(stats::lm(y ~ x)), 1e-9)
    expect_equal(straight$df, 2)
  }
})

test_that("one far outlier does not choose lambda", {
  withr::local_seed(8)
  x <- stats::runif(300)
  y <- sin(10 * x) + stats::rnorm(300, sd = 0.2)
  for (kernel in list(k_spline(), k_spline(3), k_matern())) {
    for (criterion in list("loo", "gcv", cv_folds(5))) {
      fit <- kernel_ridge(c(x, -1e6), c(y, 0), kernel = kernel, criterion = criterion)
      expect_lt(sqrt(mean((predict(fit, x) - sin(10 * x))^2)), 0.06)
    }
  }
  expect_output(print(kernel_ridge(c(x, 1e6), c(y, 0), kernel = "spline")), "outliers")
})

test_that("awkward data get a fit or a reason", {
  skip_if_not_installed("MASS")
  expect_equal(unname(fitted(kernel_ridge(1:9, rep(3, 9), kernel = "spline"))), rep(3, 9))
  two <- kernel_ridge(rep(1:2, 5), 1:10, kernel = "spline", lambda = 1)
  expect_equal(predict(two, 1:3), c(5, 6, 7))
  data <- rbind(cars, data.frame(speed = c(NA, 1e9), dist = 1))
  fit <- kernel_ridge(
    dist ~ speed,
    data,
    weights = rep(1:0, c(51, 1)),
    kernel = "spline",
    na.action = na.exclude
  )
  expect_equal(
    fitted(fit)[1:51],
    c(fitted(kernel_ridge(dist ~ speed, cars, kernel = "spline")), `51` = NA)
  )
  expect_length(predict(fit, cars[0, ], se.fit = TRUE)$se.fit, 0)
  expect_data_error(
    kernel_ridge(1:9, 1:9, kernel = "spline", bandwidth = 1),
    "`bandwidth` is not used"
  )
  expect_error(
    kernel_ridge(1:1e4, 1:1e4, kernel = "spline", control = kernel_control(memory = 1e5)),
    class = "kernfit_error_memory"
  )
  withr::local_pdf(NULL)
  chosen <- kernel_ridge(accel ~ times, MASS::mcycle, kernel = list("spline", "matern"))
  expect_length(unique(chosen$tuning$kernel), 2)
  expect_silent(
    for (which in c("fit", "tuning", "weights", "spectrum")) {
      plot(fit, which)
    }
  )
})
