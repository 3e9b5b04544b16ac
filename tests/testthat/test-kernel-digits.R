years <- data.frame(x = 1950:2020, y = (-35:35)^2 / 100)
years$noisy <- years$y + withr::with_seed(1, stats::rnorm(71, sd = 0.5))
years$time <- .POSIXct(1.7e9 + 3600 * 0:70, "UTC")
quadratic_kernel <- k_polynomial(2, 1)

test_that("a parabola in years or time stamps is found, by every solver and in shards", {
  shards <- split_shards(years, 1:71 %% 3)
  for (formula in c(y ~ x, y ~ time)) {
    fits <- expect_silent(list(
      kernel_ridge(formula, years, kernel = quadratic_kernel),
      kernel_ridge(formula, years, kernel = quadratic_kernel, lambda = 0),
      kernel_ridge(formula, years, kernel = quadratic_kernel, solver = "cg"),
      kernel_ridge(formula, years, kernel = quadratic_kernel, rank = 10),
      kernel_ridge(formula, years, kernel = list(k_linear(), k_series(c(0, 1, 1)))),
      kernel_ridge(formula, shards, kernel = quadratic_kernel)
    ))
    for (fit in fits) {
      expect_within(predict(fit, years), years$y, 1e-8)
    }
  }
  expect_output(print(fits[[1]]), "in the kernel's 2 features; exact")
})

test_that("with noise, it has the fit, errors and slopes of lm() and glm()", {
  line <- lm(noisy ~ poly(x, 2), years)
  for (criterion in c("loo", "gcv", "reml")) {
    fit <- kernel_ridge(noisy ~ x, years, kernel = quadratic_kernel, criterion = criterion)
    expect_within(fitted(fit), fitted(line), 0.01)
  }
  fit <- kernel_ridge(noisy ~ time, years, kernel = quadratic_kernel, lambda = 1e-20)
  expect_equal(predict(fit, years, se.fit = TRUE), predict(line, years, se.fit = TRUE))
  expect_equal(hatvalues(fit), hatvalues(line))
  slopes <- predict(kernel_ridge(y ~ x, years, kernel = quadratic_kernel), years, deriv = 1)
  expect_within(slopes, (years$x - 1985) / 50, 1e-8)
  counts <- kernel_ridge(
    round(y) ~ x,
    years,
    kernel = quadratic_kernel,
    lambda = 1e-14,
    family = poisson
  )
  expect_within(fitted(counts), fitted(glm(round(y) ~ poly(x, 2), poisson, years)), 1e-4)
})

test_that("features give the textbook fit of any polynomial kernel, with factors and weights", {
  kernels <- list(
    k_linear() * 3,
    k_polynomial(2),
    k_on(k_linear(), "g") * k_on(k_series(c(1, 0, 2)), c("a", "b")) + k_on(k_linear(), "a")
  )
  for (seed in 1:3) {
    rows <- transform(ordinary_rows(60, seed), a = a + 10, b = b / 100, g = gl(3, 20))
    weights <- withr::with_seed(seed, stats::runif(60, 0.5, 2))
    at <- data.frame(a = c(9, 12, 11), b = c(0, 0.01, 0.03), g = c("1", "3", "new"))
    x <- rows[c("a", "b", "g")]
    for (kernel in kernels) {
      intercept <- seed > 1
      fit <- kernel_ridge(x, rows$y, weights, kernel = kernel, lambda = 1e-3, intercept = intercept)
      expect_true(is_polynomial(fit))
      values <- gram(kernel, x)
      coefs <- drop(oracle_ridge_map(values, 1e-3, weights, intercept) %*% rows$y)
      expect_equal(
        coef(fit),
        coefs[c(intercept, !logical(60))],
        tolerance = 1e-5,
        ignore_attr = TRUE
      )
      expect_warning(found <- predict(fit, at, se.fit = TRUE), class = "kernfit_warning_levels")
      expect_within(found$fit, cbind(1, t(gram(kernel, x, at))) %*% coefs, 1e-5)
      norm <- sqrt(sum(coefs[-1] * values %*% coefs[-1]))
      expect_equal(rkhs_norm(fit), norm, tolerance = 1e-3)

      in_job(function(job) {
        plain <- replace(fit, c("map", "algorithm"), list(NULL, "direct"))
        scores <- lapply(list(fit, plain), function(model) {
          solver_class(model)$objective(model, fit$design, list(name = "reml"), job)(kernel, 6)
        })
        expect_equal(c(scores[[1]]), c(scores[[2]]), tolerance = 1e-6)
      })
    }
  }
})

test_that("a linear kernel on columns of very unequal size is least squares", {
  states <- data.frame(state.x77, when = 1.7e9 + 1:50, region = state.region)
  line <- lm(Life.Exp ~ ., transform(states, when = when - 1.7e9))
  fit <- kernel_ridge(Life.Exp ~ ., states, kernel = k_linear(), lambda = 1e-12)
  expect_within(fitted(fit), fitted(line), 1e-8)
  slopes <- coef(fit, "primal")
  expect_equal(slopes[2:9], coef(line)[2:9], tolerance = 1e-7)
  x <- cbind(1, as.matrix(states[c(1:3, 5:9)]), stats::model.matrix(~ region - 1, states))
  expect_within(x %*% slopes, fitted(line), 1e-6)
  new <- transform(states[1, ], region = "Atlantis")
  fit <- update(fit, lambda = 1e-4)
  unseen <- suppressWarnings(predict(fit, new, se.fit = TRUE))$se.fit
  expect_gt(unseen, 5 * predict(fit, states[1, ], se.fit = TRUE)$se.fit)
})

test_that("a linear kernel in a sum does not depend on the origin", {
  rows <- transform(ordinary_rows(), a = round(64 * a) / 64)
  late <- transform(rows, a = a + 1.7e9)
  kernel <- 2 * k_linear() + k_gaussian(1)
  tight <- kernel_control(cg_tolerance = 1e-10)
  for (solver in c("direct", "cg", "nystrom")) {
    fit <- function(rows) {
      withr::local_seed(1)
      kernel_ridge(
        y ~ a + b,
        rows,
        kernel = kernel,
        lambda = 1e-3,
        solver = solver,
        control = tight
      )
    }
    expect_within(fitted(expect_silent(fit(late))), fitted(fit(rows)), 1e-5)
  }
  tuned <- function(rows) fitted(kernel_ridge(y ~ a + b, rows, kernel = k_linear() + k_gaussian()))
  expect_within(tuned(late), tuned(rows), 1e-4)
  for (rank in list(NULL, 48)) {
    scores <- function(rows) fitted(kernel_pca(~ a + b, rows, kernel = kernel, rank = rank))
    expect_within(scores(late), scores(rows), 1e-5)
  }
})

test_that("components of time stamps are those of prcomp()", {
  x <- cbind(time = 1.7e9 + 86400 * 0:70, size = years$noisy)
  expected <- stats::prcomp(x)
  for (rank in list(NULL, 5)) {
    fit <- expect_silent(kernel_pca(x, kernel = k_linear(), rank = rank))
    expect_within(fit$values / (expected$sdev^2 * 70 / 71), c(1, 1), 1e-9)
    expect_within(abs(predict(fit, x)), abs(expected$x), 1e-6)
  }
  expect_warning(kernel_pca(x[, c(1, 1)], kernel = k_linear()), class = "kernfit_warning_rank")
})

test_that("where digits are really lost there is a warning, and not otherwise", {
  lost <- function(fit) expect_warning(fit, "Centre and scale", class = "kernfit_warning")
  lost(kernel_ridge(noisy ~ x, years, kernel = quadratic_kernel + k_gaussian(5)))
  lost(kernel_ridge(noisy ~ x, years, kernel = quadratic_kernel, penalty = "coef"))
  lost(kernel_ridge(noisy ~ time, years, kernel = k_ntk()))
  lost(kernel_perceptron(y > 4 ~ x, years, kernel = quadratic_kernel, epochs = 2))
  expect_silent(kernel_ridge(noisy ~ scale(x), years, kernel = quadratic_kernel + k_gaussian(1)))
  expect_silent(kernel_ridge(noisy ~ time, years, kernel = k_ntk(), lambda = 1e15))
  expect_silent(kernel_ridge(mpg ~ ., mtcars, kernel = k_ntk()))
})

test_that("a `rank` that can hold every feature gives the exact fit", {
  x <- withr::with_seed(1, cbind(stats::rnorm(60, sd = 1e4), stats::rnorm(60)))
  y <- x[, 1] / 1e4 + x[, 2]
  linear <- function(...) kernel_ridge(x, y, kernel = k_linear(), lambda = 0.01, ...)
  expect_within(fitted(withr::with_seed(1, linear(rank = 10))), fitted(linear()), 1e-8)
  components <- function(...) predict(kernel_pca(x, kernel = k_linear(), ...))
  expect_equal(withr::with_seed(1, components(rank = 10)), components(), tolerance = 1e-8)
})
