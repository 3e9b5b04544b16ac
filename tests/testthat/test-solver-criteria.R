score_of <- function(data, criterion, kernel, lambda, gradient = FALSE, intercept = TRUE) {
  fit <- kernel_ridge(
    data$x,
    data$y,
    data$w,
    kernel = kernel,
    lambda = lambda,
    intercept = intercept
  )
  in_job(function(job) {
    if (criterion$name == "reml") {
      engine <- dense_engine(fit, fit$design, job)
      found <- engine_likelihood(engine, fit$kernel, fit$n_rows * lambda, fit$design)
      return(structure(
        exp(found$value),
        gradient = if (gradient) exp(found$value) * found$gradient
      ))
    }
    objective <- exact_objective(fit, fit$design, criterion, job)
    score <- objective(fit$kernel, fit$n_rows * lambda, gradient)
    `attr<-`(c(score), "gradient", value_of(attr(score, "gradient")))
  })
}

test_that("each criterion has its textbook value", {
  data <- ridge_data(40)
  weights <- data$w / mean(data$w)
  smoother <- oracle_ridge(data$x, diag(40), 1, 0.01, weights = weights)
  df <- sum(diag(smoother))
  error <- mean(weights * (data$y - smoother %*% data$y)^2)
  score <- function(...) score_of(data, list(...), k_gaussian(1), 0.01)
  left_out <- function(...) mean(weights * oracle_left_out(data$x, data$y, 1, 0.01, weights, ...)^2)

  expect_equal(score(name = "loo"), left_out())
  groups <- c(rep(1:3, 12), 4:7)
  expect_equal(score(name = "folds", groups = groups), left_out(groups))
  expect_equal(score(name = "gcv"), error / (1 - df / 40)^2)
  expect_equal(log(score(name = "aicc")) + 1, log(error) + (1 + df / 40) / (1 - (df + 2) / 40))

  roots <- sqrt(weights)
  contrasts <- qr.Q(qr(roots), complete = TRUE)[, -1]
  covariance <- crossprod(contrasts, outer(roots, roots) * oracle_gaussian(data$x)) %*%
    contrasts +
    diag(0.4, 39)
  z <- crossprod(contrasts, roots * data$y)
  expect_equal(score(name = "reml"), sum(z * solve(covariance, z)) / 39 * det(covariance)^(1 / 39))
})

test_that("analytic gradients match differences", {
  data <- ridge_data(230)
  data$y <- cbind(data$y, data$x[, 2] - data$y)
  criteria <- c(
    lapply(c("loo", "gcv", "aicc", "reml"), function(name) list(name = name)),
    list(list(name = "folds", groups = c(rep(1:3, 70), 4, 4, 5:22)))
  )
  point <- log(c(0.8, 1.5, 2, 3, 0.002))
  for (criterion in criteria) {
    score <- function(point, ...) {
      values <- exp(point)
      score_of(data, criterion, k_gaussian(values[1:2]) + k_matern(values[3:4]), values[5], ...)
    }
    differences <- vapply(
      1:5,
      function(j) {
        step <- replace(numeric(5), j, 1e-5)
        (score(point + step) - score(point - step)) / 2e-5
      },
      numeric(1)
    )
    expect_equal(attr(score(point, TRUE), "gradient"), differences, tolerance = 1e-5)
  }
})

test_that("a kernel matrix of low rank gives the scores and gradients of the full one", {
  set.seed(1)
  for (columns in 1:2) {
    x <- matrix(runif(420 * columns), 420)
    data <- list(x = x, y = cbind(sin(6 * x[, 1]), x[, 1]) + rnorm(840), w = runif(420, 0.5, 2))
    # Constant columns change no kernel value, but more than three rule out the low-rank inverse.
    padded <- replace(data, "x", list(cbind(x, 0, 0, 0)))
    fit <- kernel_ridge(x, data$y, bandwidth = 0.6, lambda = 1e-8)
    low_rank <- in_job(function(job) {
      core_low_rank_inverse(projected_system(fit, fit$design), 420e-8, job)
    })
    expect_lt(ncol(low_rank$z), 140)
    cases <- expand.grid(
      name = c("loo", "gcv", "aicc", "reml"),
      lambda = c(1e-8, 1e-3),
      intercept = c(TRUE, FALSE),
      stringsAsFactors = FALSE
    )
    for (case in split(cases, seq_len(nrow(cases)))) {
      scores <- lapply(list(data, padded), function(data) {
        score_of(data, case["name"], k_gaussian(0.6), case$lambda, TRUE, case$intercept)
      })
      expect_equal(c(scores[[1]]), c(scores[[2]]), tolerance = 1e-8)
      slopes <- lapply(scores, attr, "gradient")
      expect_within(slopes[[1]], slopes[[2]][-(columns + 1:3)], 1e-6)
    }
  }
})

test_that("the low-rank inverse is refused for a rough kernel or a tiny penalty", {
  x <- seq(0, 1, length.out = 300)
  low_rank <- function(kernel, mu) {
    fit <- kernel_ridge(x, sin(x), kernel = kernel, lambda = 1, solver = "direct")
    in_job(function(job) core_low_rank_inverse(projected_system(fit, fit$design), mu, job))
  }
  expect_null(low_rank(k_exponential(1), 1))
  expect_null(low_rank(k_gaussian(1), 1e-9))
  expect_equal(ncol(low_rank(k_linear(), 1)$z), 2)
})

test_that("gradients in weights and periods match differences, however the kernel is composed", {
  data <- ridge_data(230)
  data$x[, 1] <- data$x[, 1] + 1000
  kernels <- list(
    function(v) {
      v[4] * k_on(k_periodic(v[1], v[3]), 1) * k_on(k_matern(v[2]), 2) + v[5] * k_linear()
    },
    function(v) v[5] * k_periodic(v[1:2], v[3:4]) + k_cosine(),
    function(v) v[3] * k_normalize(v[4] * k_gaussian(v[1:2]) + v[5] * k_on(k_linear(), 2))^2,
    function(v) {
      v[2] *
        (v[3] * k_on(k_spline(), 1) + v[4] * k_on(k_spline(), 2)) +
        v[5] * k_on(k_cauchy(v[1]), 2)
    }
  )
  point <- log(c(0.8, 1.5, 2, 3, 0.5, 0.002))
  for (kernel in kernels) {
    for (name in c("loo", "reml")) {
      score <- function(point, ...) {
        score_of(data, list(name = name), kernel(exp(point)), exp(point[6]), ...)
      }
      central <- function(j) {
        step <- replace(numeric(6), j, 1e-5)
        (score(point + step) - score(point - step)) / 2e-5
      }
      expect_equal(attr(score(point, TRUE), "gradient"), vapply(1:6, central, 0), tolerance = 1e-5)
    }
  }
})

test_that("duplicates that are pooled have the score and gradient of groups that are left out", {
  data <- ridge_data(60)
  rows <- c(1:60, 1:20, 5:9)
  data <- list(x = data$x[rows, ], y = cbind(data$y[rows], sin(1:85)), w = 1 + 1:85 %% 3)
  scores <- lapply(c("loo", "folds"), function(name) {
    score_of(data, list(name = name, groups = rows), k_gaussian(c(1, 2)), 0.01, TRUE)
  })
  expect_equal(scores[[1]], scores[[2]])
})
