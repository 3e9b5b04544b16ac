rows <- mixed_rows()
count <- nrow(rows)

mean_change <- function(fit, from, to, by = rep(1, count)) {
  moved <- function(values) predict(fit, replace(rows, names(values), values), type = "response")
  c(tapply(moved(to) - moved(from), by, mean), use.names = FALSE)
}

test_that("effects are mean slopes and contrasts of the predictions, in the data's own variables", {
  rows$high <- rows$y > 0.3
  fits <- list(
    kernel_ridge(y ~ x + log(w) + g, rows, bandwidth = 1, lambda = 0.01),
    kernel_ridge(y ~ poly(w, 2) * g + k(x), rows),
    kernel_ridge(high ~ w + I((w - mean(w))^0) + g + k(x) + offset(z), rows, family = binomial()),
    kernel_smooth(y ~ x + log(w) + g, rows, bandwidth = c(0.3, 2, 0.7))
  )
  for (fit in fits) {
    effects <- average_effects(fit, c("w", "g"))
    expect_identical(effects$contrast, c("slope", "b - a", "c - a"))
    slope <- mean_change(fit, list(w = rows$w - 1e-6), list(w = rows$w + 1e-6)) / 2e-6
    expect_equal(
      effects$estimate[1],
      slope,
      tolerance = if (inherits(fit, "kernel_ridge")) 1e-6 else 0.01
    )
    expect_equal(effects$estimate[3], mean_change(fit, list(g = "a"), list(g = "c")))
    by_group <- average_effects(fit, ~g, by = "g")
    expect_equal(by_group$estimate[1:3], mean_change(fit, list(g = "a"), list(g = "b"), rows$g))
    dependence <- partial_dependence(fit, c("g", "w"))
    expect_equal(dependence$estimate[9], mean(predict(fit, replace(rows, "w", dependence$w[9]))))
    expect_true(all(
      dependence$conf.low < dependence$estimate & dependence$estimate < dependence$conf.high
    ))
  }
})

test_that("slopes are those of KRLS", {
  skip_if_not_installed("KRLS")
  x <- as.matrix(rows[c("x", "z", "w")])
  peer <- KRLS::krls(x, rows$y, lambda = 0.5, print.level = 0)
  widths <- apply(x, 2, sd) * sqrt(peer$sigma / 2)
  fit <- kernel_ridge(
    x,
    rows$y - mean(rows$y),
    bandwidth = widths,
    lambda = 0.5 / count,
    intercept = FALSE
  )
  expect_within(average_effects(fit)$estimate, peer$avgderivatives, 1e-6)
})

test_that("every solver gives the posterior covariance of values and of averages", {
  withr::local_seed(1)
  x <- cbind(c(0.1, 0.3, 0.31, 0.8))
  coefs <- cbind(c(1, -1, 0, 0), 1 / 4)
  for (solver in c("kalman", "direct", "cg", "nystrom", "vecchia")) {
    kernel <- if (solver == "kalman") k_matern(0.3) else 1 * k_matern(0.3)
    fit <- kernel_ridge(
      y ~ x,
      rows,
      weight,
      kernel = if (solver == "vecchia") k_matern(0.3) else kernel,
      lambda = 0.01,
      solver = sub("kalman", "auto", solver),
      rank = if (solver %in% c("nystrom", "vecchia")) count,
      noise = noise_constant()
    )
    expect_identical(fit$algorithm, solver)
    oracle <- oracle_process(
      gram(kernel, rows$x),
      matrix(1, count),
      rows$y,
      count * 0.01,
      diag(mean(rows$weight) / rows$weight)
    )
    expected <- oracle$posterior(
      gram(kernel, rows$x, x),
      gram(kernel, x),
      matrix(1, 1, 4)
    )$covariance
    found <- with_fit_job(fit, function(job) {
      covariances_of(fit, list(list(x = x), list(x = x, coefs = coefs)), job)
    })
    expect_equal(
      found$covariances,
      list(expected, crossprod(coefs, expected %*% coefs)),
      tolerance = 1e-4
    )
  }
})

test_that("an effect's interval is that of the fit with a free trend", {
  fit <- kernel_ridge(y ~ z + g, rows, bandwidth = c(1, 3), lambda = 0.1, noise = noise_constant())
  effect <- average_effects(fit, "g")[1, ]
  moved <- rbind(transform(rows, g = "a"), transform(rows, g = "b"))
  moved$g <- factor(moved$g, levels(rows$g))
  kernel <- function(a, b) gaussian_matrix(a$z, b$z, 1) * exp(-outer(a$g, b$g, `!=`) / 18)
  coefs <- cbind(rep(c(-1, 1) / count, each = count))
  process <- function(formula) {
    oracle_process(kernel(rows, rows), model.matrix(formula, rows), rows$y, count * 0.1)
  }
  free <- process(~ z + g)
  expected <- free$posterior(
    kernel(rows, moved) %*% coefs,
    crossprod(coefs, kernel(moved, moved) %*% coefs),
    cbind(c(0, 0, 1, 0))
  )
  expect_equal(effect$debiased, expected$estimates)
  expect_equal(effect$std.error^2, c(expected$covariance) * process(~1)$noise / free$noise)
  expect_equal(effect$statistic, effect$debiased / effect$std.error)
})

test_that("a predictor that was smoothed away still has an uncertain effect", {
  expected <- coef(summary(lm(y ~ x + z, rows)))["z", ]
  fits <- list(
    kernel_ridge(y ~ x + z, rows, bandwidth = c(0.3, Inf), lambda = 0.01),
    kernel_smooth(y ~ x + z, rows, bandwidth = c(0.3, Inf))
  )
  for (fit in fits) {
    effect <- average_effects(fit, "z")
    expect_within(effect$estimate, 0, 1e-8)
    expect_within(effect$debiased, expected[1], 2 * expected[2])
    expect_within(log(effect$std.error / expected[2]), 0, 0.6)
  }
})

test_that("a linear term's effect is its coefficient, with a sandwich error if the noise varies", {
  withr::local_seed(1)
  wide <- data.frame(x = runif(400), z = rnorm(400))
  wide$y <- wide$z + rnorm(400, sd = 0.1 + wide$z^2)
  fit <- kernel_ridge(y ~ z + k(x), wide, bandwidth = 1, lambda = 1e10)
  peer <- lm(y ~ z, wide)
  weights <- solve(crossprod(model.matrix(peer)), t(model.matrix(peer)))[2, ]
  sandwich <- sqrt(sum((weights * residuals(peer) / (1 - hatvalues(peer)))^2))
  expect_equal(sqrt(vcov(fit)[2, 2]), sandwich, tolerance = 0.01)
  effect <- average_effects(fit, "z")
  expect_equal(c(effect$conf.low, effect$conf.high), c(confint(fit, "z")), tolerance = 1e-6)
})

test_that("questions that have no answer are refused by name", {
  fit <- kernel_ridge(y ~ x + sqrt(floor(w)), rows, bandwidth = 1, lambda = 0.01)
  expect_error(average_effects(fit, "z"), "`variables` must name")
  expect_error(average_effects(fit, level = 95), "`level`")
  expect_error(average_effects(kernel_knn(y ~ x, rows)), "`fit` must come")
  expect_error(partial_dependence(kernel_ridge(g ~ x, rows)), "two classes")
  local_constants(most_iterated_rows = 50)
  near <- kernel_ridge(y ~ x + z, rows, bandwidth = 1, lambda = 0.01, solver = "vecchia", rank = 10)
  expect_error(average_effects(near), "nystrom", class = "kernfit_error_unsupported")
})

test_that("a slope that is infinite at some row points to the term", {
  rows$w[1] <- 0
  fit <- kernel_ridge(y ~ sqrt(w) + k(x), rows)
  expect_error(average_effects(fit, "w"), "Name `sqrt\\(w\\)`")
  expect_equal(average_effects(fit)$estimate[1], coef(fit)[[2]])
})

test_that("emmeans has the linear terms' contrasts", {
  skip_if_not_installed("emmeans")
  rows$count <- round(exp(rows$y))
  for (family in list(NULL, quasipoisson())) {
    fit <- kernel_ridge(
      count ~ g + k(x) + offset(z / 2),
      rows,
      family = family,
      noise = noise_constant()
    )
    means <- emmeans::emmeans(fit, "g", data = rows)
    typical <- data.frame(g = levels(rows$g), x = mean(rows$x), z = mean(rows$z))
    expect_equal(summary(means)$emmean, unname(predict(fit, typical, type = "link")))
    pairs <- summary(emmeans::contrast(means, "trt.vs.ctrl"))
    expect_equal(
      cbind(pairs$estimate, pairs$SE),
      unname(summary(fit)$coefficients[-1, 1:2]),
      tolerance = 1e-6
    )
  }
})
