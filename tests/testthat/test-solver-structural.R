# The linear-time algebra of a structural kernel, against its whole matrix in plain R.

# Uneven and unsorted days with a gap, some ties, weights and a covariate.
uneven_days <- function() {
  withr::local_seed(1)
  day <- sample(c(sample(500, 100), 640:800, 700:704))
  z <- rnorm(length(day))
  swings <- c(stats::arima.sim(list(ar = 0.8), 800))[day]
  data.frame(
    day = as.Date("2020-01-01") + day,
    z = z,
    w = runif(length(day), 0.5, 2),
    y = 3 * sinpi(day / 182.6) + 2 * (day %% 7 == 3) + z + swings / 2 + rnorm(length(day), sd = 0.3)
  )
}

rows <- uneven_days()
fit <- kernel_ridge(y ~ z + k(day), rows, weights = w, noise = noise_constant())
ahead <- data.frame(day = as.Date("2020-01-01") + c(900, -20, 702, 570, 570), z = -2:2)

textbook_kernel <- function(kernel, s, t) {
  s <- as.double(s)
  t <- as.double(t)
  d <- abs(outer(s, t, `-`))
  of_part <- function(part) {
    leaves <- kernel_leaves(part)
    first <- leaves[[1]]
    h <- unname(leaves[[length(leaves)]]$bandwidth)
    switch(
      part$role,
      trend = (1 + sqrt(3) * d / h) * exp(-sqrt(3) * d / h),
      line = outer(s - first$centre, t - first$centre) / first$reach^2,
      season = {
        angles <- 2 * pi * first$cycle$harmonics / first$cycle$period
        shares <- proportions((1 + (angles * first$bandwidth)^2 / 3)^-2)
        Reduce(`+`, Map(function(q, angle) q * cos(angle * d), shares, angles)) * exp(-d / h)
      },
      exp(-d / h)
    )
  }
  Reduce(`+`, lapply(kernel$parts, function(part) part$multiple * of_part(part)))
}

# Universal kriging, where the errors have the covariance `noise`.
textbook_kriging <- function(kernel, noise, new = ahead) {
  x <- cbind(1, rows$z)
  inverse <- solve(textbook_kernel(kernel, rows$day, rows$day) + noise)
  to_beta <- solve(t(x) %*% inverse %*% x, t(x) %*% inverse)
  p <- inverse - inverse %*% x %*% to_beta
  cross <- textbook_kernel(kernel, new$day, rows$day)
  missed <- cbind(1, new$z) - cross %*% inverse %*% x
  list(
    p = p,
    weights = cross %*% p + cbind(1, new$z) %*% to_beta,
    covariance = textbook_kernel(kernel, new$day, new$day) -
      cross %*% inverse %*% t(cross) +
      missed %*% solve(t(x) %*% inverse %*% x, t(missed)),
    of_beta = solve(t(x) %*% inverse %*% x),
    signal = sum((p %*% rows$y) * (noise %*% p %*% rows$y)) / sum(p * noise)
  )
}

noise_of <- function(fit) diag(nrow(rows) * fit$lambda * mean(rows$w) / rows$w)
as_given <- function(..., lambda = fit$lambda) {
  kernel_ridge(y ~ z + k(day), rows, weights = rows$w, kernel = fit$kernel, lambda = lambda, ...)
}

test_that("the fit, its weights and its left-out residuals are those of the whole matrix", {
  expect_identical(
    part_roles(fit$kernel),
    c("trend", "line", "level", "swings", "season", "season")
  )
  expect_identical(fit$algorithm, "structural")
  expect_within(
    gram(fit$kernel, ahead[2:1], rows[2:1]),
    textbook_kernel(fit$kernel, ahead$day, rows$day),
    1e-10
  )
  oracle <- textbook_kriging(fit$kernel, noise_of(fit))
  expect_within(predict(fit, ahead), c(oracle$weights %*% rows$y), 1e-8)
  expect_within(smoother_weights(fit, ahead), oracle$weights, 1e-8)
  expect_within(residuals(fit, "loo"), c(oracle$p %*% rows$y) / diag(oracle$p), 1e-8)
  expect_within(hatvalues(fit), 1 - diag(oracle$p %*% noise_of(fit)), 1e-8)
  expect_within(fit$df, nrow(rows) - sum(oracle$p * noise_of(fit)), 1e-7)
  moved <- function(by) {
    c(
      textbook_kriging(fit$kernel, noise_of(fit), transform(ahead, day = day + by))$weights %*%
        rows$y
    )
  }
  expect_within(predict(fit, ahead, deriv = 1)[, "day"], (moved(1e-4) - moved(-1e-4)) / 2e-4, 1e-4)
})

test_that("standard errors are kriging's, with independent or AR(1) errors", {
  apart <- abs(outer(as.double(rows$day), as.double(rows$day), `-`))
  serial <- new_noise("ar1", formula = ~day, rho = 0.6, share = 0.7, step = 1)
  correlations <- list(diag(nrow(rows)), 0.7 * 0.6^apart + diag(0.3, nrow(rows)))
  for (k in 1:2) {
    given <- as_given(noise = list(noise_constant(), serial)[[k]])
    roots <- sqrt(noise_of(given))
    oracle <- textbook_kriging(fit$kernel, roots %*% correlations[[k]] %*% roots)
    found <- predict(given, ahead, se.fit = TRUE)
    expect_within(found$fit, c(oracle$weights %*% rows$y), 1e-8)
    expect_within(found$se.fit, sqrt(oracle$signal * diag(oracle$covariance)), 1e-7)
    expect_equal(vcov(given)["z", "z"], oracle$signal * oracle$of_beta[2, 2], tolerance = 1e-7)
    joint <- with_fit_job(given, function(job) {
      covariances_of(given, list(list(x = design_newdata(given$design, ahead)$x)), job)
    })
    expect_within(joint$covariances[[1]], oracle$signal * oracle$covariance, 1e-7)
  }
})

test_that("the likelihood, its gradient and its information are those of the whole matrix", {
  columns <- fit$design$recipe$columns
  table <- kernel_parameters(fit$kernel, columns)
  theta <- c(table$value, nrow(rows) * fit$lambda)
  on_mu <- length(theta)
  kernel_of <- function(theta) with_parameters(fit$kernel, columns, theta[-on_mu], table$role)
  weights <- rows$w / mean(rows$w)
  x <- cbind(1, rows$z)
  matrix_at <- function(theta) {
    textbook_kernel(kernel_of(theta), rows$day, rows$day) + diag(theta[on_mu] / weights)
  }
  a <- matrix_at(theta)
  p <- textbook_kriging(fit$kernel, noise_of(fit))$p
  alpha <- p %*% rows$y
  changes <- lapply(seq_along(theta), function(j) {
    at <- function(step) matrix_at(replace(theta, j, theta[j] * exp(step)))
    (at(1e-5) - at(-1e-5)) / 2e-5
  })
  log_det <- function(square) c(determinant(square)$modulus)
  with_fit_job(fit, function(job) {
    found <- structural_engine(fit, fit$design, job)(fit$kernel, theta[on_mu], table$role, TRUE)
    expect_within(found$quadratic_form, sum(alpha * rows$y), 1e-6)
    expect_within(
      found$log_determinant,
      log_det(a) +
        sum(log(weights)) +
        log_det(t(x) %*% solve(a, x)) -
        log_det(t(x) %*% (weights * x)),
      1e-7
    )
    slopes <- vapply(changes, function(change) sum((p - tcrossprod(alpha) / 2) * change), 0)
    expect_within(found$gradient(2), slopes, 1e-5)
    v <- cbind(vapply(changes, function(change) c(change %*% alpha), rows$y), rows$y)
    expect_equal(found$information(2, seq_along(theta)), t(v) %*% p %*% v / 2, tolerance = 1e-6)
  })
})

test_that("groups that are left out get the residuals of a fit without them", {
  rows$z[duplicated(rows$day)] <- rows$z[match(rows$day, rows$day)][duplicated(rows$day)]
  given <- kernel_ridge(y ~ z + k(day), rows, weights = w, kernel = fit$kernel, lambda = fit$lambda)
  a <- solve(textbook_kernel(fit$kernel, rows$day, rows$day) + noise_of(fit))
  x <- cbind(1, rows$z)
  p <- a - a %*% x %*% solve(t(x) %*% a %*% x, t(x) %*% a)
  for (groups in list(match(rows$day, unique(rows$day)), seq_len(nrow(rows)) %% 3)) {
    expected <- c(p %*% rows$y)
    for (held in split(seq_along(groups), groups)) {
      expected[held] <- solve(p[held, held], expected[held])
    }
    eta <- with_fit_job(given, function(job) ridge_left_out(given, job, groups)$eta)
    expect_within(rows$y - c(eta), expected, 1e-7)
  }
})

test_that("another solver gives the same fit, for least squares and for counts", {
  iterated <- as_given(solver = "cg", control = kernel_control(cg_tolerance = 1e-10))
  expect_within(predict(iterated, ahead), predict(fit, ahead), 1e-6)
  vans <- Seatbelts[, "VanKilled"]
  counts <- kernel_ridge(vans, family = poisson(), noise = noise_constant())
  # A multiple of the kernel is no longer marked as structural, so its matrix is factorised.
  whole <- update(counts, kernel = 1 * counts$kernel, lambda = counts$lambda)
  expect_identical(c(counts$algorithm, whole$algorithm), c("structural", "direct"))
  expect_within(predict(counts, n.ahead = 12), predict(whole, n.ahead = 12), 1e-8)
})

test_that("the prior's gradient is that of its value", {
  problem <- with_fit_job(fit, function(job) {
    kernel <- structural_kernel(fit$design, 2, kernel_seasons(fit$kernel), TRUE)
    request <- list(kernels = list(kernel), search = "auto", criterion = fit$criterion)
    model <- list(intercept = TRUE, penalty = "rkhs", solver = "auto")
    problem <- for_tuning(ridge_problem(fit$design, model, request, job))
    with_candidate(problem, problem$candidates[[1]])
  })
  parameters <- likelihood_parameters(problem)
  prior <- structural_prior(parameters, 1)
  theta <- parameters$table$value * exp(2 * sin(seq_along(parameters$table$value)))
  slopes <- vapply(
    seq_along(theta),
    function(j) {
      at <- function(step) prior(replace(theta, j, theta[j] * exp(step)))$value
      (at(1e-5) - at(-1e-5)) / 2e-5
    },
    0
  )
  expect_within(prior(theta)$gradient, slopes, 1e-6)
})
