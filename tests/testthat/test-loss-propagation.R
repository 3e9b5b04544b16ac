test_that("a site gives its row the mean and variance that its own likelihood does", {
  cases <- list(
    list(binomial(), y = c(1, 0, 0.3), weights = c(1, 1, 40), dispersion = 1),
    list(poisson(), y = c(0, 3, 500), weights = c(1, 1, 1), dispersion = 2),
    list(Gamma("log"), y = c(0.1, 3, 20), weights = c(1, 2, 1), dispersion = 0.5)
  )
  cavity <- list(means = cbind(c(-1, 0.5, 2)), variances = cbind(c(4, 0.3, 2)))
  for (case in cases) {
    family <- case[[1]]
    loss <- as_loss(family)
    rows <- replace(loss$rows(list(y = case$y)), "weights", list(case$weights))
    sites <- matched_sites(loss, rows, cavity, case$dispersion)
    precisions <- 1 / cavity$variances + sites$weights / case$dispersion
    means <- (cavity$means / cavity$variances + sites$weights / case$dispersion * sites$response) /
      precisions
    for (i in 1:3) {
      eta <- seq(-15, 15, 0.001)
      deviances <- family$dev.resids(case$y[i] + 0 * eta, family$linkinv(eta), case$weights[i])
      mass <- dnorm(eta, cavity$means[i], sqrt(cavity$variances[i])) *
        exp(-deviances / 2 / case$dispersion)
      variance <- weighted.mean(eta^2, mass) - weighted.mean(eta, mass)^2
      expect_within(means[i], weighted.mean(eta, mass), 0.005 * sqrt(variance))
      expect_equal(1 / precisions[i], variance, tolerance = 0.01)
    }
  }
})

test_that("two classes of a multinomial have the binomial's sites", {
  y <- c(1, 0, 0.4)
  cavity <- list(means = cbind(c(-1, 0.5, 2)), variances = cbind(c(4, 0.3, 2)))
  binomial <- as_loss(binomial())
  expected <- matched_sites(binomial, binomial$rows(list(y = y)), cavity, 1)
  classes <- class_loss(2)
  rows <- c(classes$rows(list(y = cbind(y, 1 - y))), weights = 1)
  both <- list(means = cavity$means %*% t(c(1, -1)), variances = cavity$variances %*% t(c(1, 1)))
  found <- matched_sites(classes, rows, both, 1)
  expect_within(found$response, expected$response %*% t(c(1, -1)), 0.02)
  expect_within(found$weights, expected$weights %*% t(c(1, 1)), 0.002)
})

test_that("a fit with group effects is their posterior mean, and passes back", {
  rows <- withr::with_seed(1, {
    rows <- data.frame(id = gl(150, 2), x = rnorm(300))
    transform(rows, z = rbinom(300, 1, plogis(x + 2 * rnorm(150)[id])))
  })
  fit <- kernel_ridge(z ~ x + (1 | id), rows, family = binomial())
  expect_equal(fitted(update(fit, kernel = fit$kernel, lambda = fit$lambda)), fitted(fit))
  # A lambda by itself gives the penalised optimum, whose gradient is 0.
  optimum <- update(fit, lambda = fit$lambda)
  effects <- predict(optimum, type = "terms")[!duplicated(rows$id), "(1 | id)"]
  expect_within(rowsum(rows$z - fitted(optimum), rows$id), 300 * fit$lambda * effects, 1e-4)
  skip_if_not_installed("lme4")
  peer <- lme4::glmer(z ~ x + (1 | id), rows, binomial(), nAGQ = 15)
  expect_equal(coef(fit), lme4::fixef(peer), tolerance = 0.03)
  expect_equal(sqrt(diag(vcov(fit))), coef(summary(peer))[, 2], tolerance = 0.08)
  expect_equal((300 * fit$lambda)^-0.5, unname(lme4::getME(peer, "theta")), tolerance = 0.07)
  expect_lt(coef(optimum)[["x"]], 0.9 * coef(fit)[["x"]])
})

test_that("with a family, noise_groups() is a random intercept that predictions leave out", {
  rows <- withr::with_seed(1, {
    rows <- data.frame(id = gl(40, 5), x = runif(200))
    rows$z <- rnorm(40)[rows$id]
    transform(rows, y = rbinom(200, 1, plogis(z + 2 * sin(5 * x) + rnorm(40)[id])))
  })
  fit <- kernel_ridge(y ~ z + k(x), rows, family = binomial(), noise = noise_groups(~id))
  term <- kernel_ridge(y ~ z + k(x) + (1 | id), rows, family = binomial())
  expect_equal(coef(fit), coef(term), tolerance = 0.05)
  expect_equal(vcov(fit), vcov(term), tolerance = 0.15)
  again <- update(fit, kernel = fit$kernel, lambda = fit$lambda, noise = fit$noise)
  expect_equal(fitted(again), fitted(fit), tolerance = 1e-6)
})

test_that("counts with a serial effect get the trend, and errors that allow for the effect", {
  withr::local_seed(1)
  rows <- data.frame(day = 1:400)
  trend <- 2 + sin(rows$day / 70)
  rows$y <- rpois(400, exp(trend + 0.3 * c(arima.sim(list(ar = 0.7), 400))))
  fit <- kernel_ridge(y ~ day, rows, family = poisson(), noise = noise_ar1(~day))
  expect_within(fit$noise$rho, 0.7, 0.15)
  expect_lt(fit$df, 10)
  band <- predict(fit, type = "link", interval = "confidence")
  expect_gt(mean(band[, "lwr"] < trend & trend < band[, "upr"]), 0.85)
  spread <- function(y) sd(log(y + 1) - trend)
  expect_equal(
    mean(vapply(simulate(fit, 10, seed = 1), spread, 0)),
    spread(rows$y),
    tolerance = 0.2
  )
  again <- update(fit, kernel = fit$kernel, lambda = fit$lambda, noise = fit$noise)
  expect_equal(fitted(again), fitted(fit), tolerance = 1e-6)
})

test_that("a new likelihood needs only its loss, as docs/architecture.md shows", {
  log_cosh_loss <- utils::modifyList(
    squared_loss(),
    list(
      measure = "mean log cosh",
      quadratic = FALSE,
      value = function(rows, eta) 2 * rows$weights * log(cosh(eta - rows$response)),
      derivatives = function(rows, eta) {
        diagonal_derivatives(rows$weights * tanh(eta - rows$response), rows$weights / 2 + 0 * eta)
      },
      dispersion = function(design) 1
    )
  )
  local_constants(deviance_loss = function(family) log_cosh_loss)
  withr::local_seed(1)
  rows <- data.frame(x = runif(400), z = rnorm(400), id = gl(40, 10))
  truth <- 20 + 3 * sin(6 * rows$x) + rows$z + rnorm(40)[rows$id]
  # These errors have the density 1 / (pi cosh(e)), and the information 1 / 2.
  rows$y <- truth + log(tan(pi / 2 * runif(400)))
  fit <- kernel_ridge(y ~ z + k(x) + (1 | id), rows, family = Gamma("identity"))
  expect_lt(sqrt(mean((fitted(fit) - truth)^2)), 0.6)
  expect_within(coef(fit)[["z"]], 1, 0.2)
  expect_equal(sqrt(vcov(fit)["z", "z"]), sqrt(2 / 360), tolerance = 0.15)
})
