fitters <- list(ridge = kernel_ridge, smoother = kernel_smooth)
at <- data.frame(x = seq(0.05, 0.95, 0.05))

rows_of <- function(response, seed = 1) {
  withr::local_seed(seed)
  x <- stats::runif(300)
  data.frame(x = x, y = response(x))
}
some_zeros <- function(x) (stats::runif(300) > 0.4 + 0.5 * x) * stats::rexp(300)

held <- list(
  bottom = list(rows = rows_of(some_zeros), prob = 0.2, mass = 0),
  top = list(rows = rows_of(function(x) 100 - some_zeros(x)), prob = 0.8, mass = 100),
  inside = list(
    rows = rows_of(function(x) 7 + (stats::runif(300) > 0.6) * stats::rnorm(300, 2 * x - 1)),
    prob = 0.5,
    mass = 7
  ),
  counts = list(rows = rows_of(function(x) stats::rpois(300, 0.1 + x)), prob = 0.2, mass = 0)
)

for (name in names(fitters)) {
  fitter <- fitters[[name]]

  test_that(paste(name, "gives the mass that holds a quantile everywhere, with no effect"), {
    for (case in held) {
      fit <- fitter(y ~ x, case$rows, loss = loss_quantile(case$prob))
      band <- predict(fit, at, interval = "confidence")
      expect_true(all(band[, "fit"] == case$mass))
      expect_true(all(band[, "lwr"] <= case$mass & band[, "upr"] >= case$mass))
      effect <- average_effects(fit)
      expect_equal(c(effect$estimate, effect$p.value), c(0, 1))
      expect_equal(unname(residuals(fit, type = "loo")), case$rows$y - case$mass)
    }
  })

  test_that(paste(name, "leaves a mass where the quantile does, and is fitted again alike"), {
    rows <- rows_of(function(x) pmax(10 * x - 5 + stats::rnorm(300, sd = 0.3), 0))
    probs <- c(0.2, 0.9)
    fit <- fitter(y ~ x, rows, loss = loss_quantile(probs))
    values <- predict(fit, at)
    expect_true(all(values[at$x < 0.42, ] == 0))
    expect_within(values, pmax(outer(10 * at$x - 5, 0.3 * stats::qnorm(probs), `+`), 0), 0.3)
    left_out <- residuals(fit, type = "loo")
    expect_equal(fit$cv_error, mean(pinball(left_out, probs[col(left_out)])), tolerance = 1e-4)
    settings <- c(list(y ~ x, rows, kernel = fit$kernel), fit["lambda"][name == "ridge"])
    expect_within(predict(do.call(fitter, c(settings, list(loss = fit$loss))), at), values, 1e-4)
    moved <- fitter(I(5 + 1000 * y) ~ x, rows[300:1, ], loss = loss_quantile(probs))
    expect_within((predict(moved, at) - 5) / 1000, values, 1e-3)
  })

  test_that(paste(name, "steps through the quantiles of counts, in a band that holds them"), {
    rows <- rows_of(function(x) stats::rpois(300, 1 + 5 * x))
    fit <- fitter(y ~ x, rows, loss = loss_quantile())
    band <- predict(fit, at, interval = "confidence")
    truth <- stats::qpois(0.5, 1 + 5 * at$x)
    expect_gt(mean(band[, "fit"] == truth), 0.6)
    expect_gt(mean(band[, "lwr"] <= truth & truth <= band[, "upr"]), 0.89)
    expect_within(average_effects(fit)$estimate, 5, 1.5)
  })

  test_that(paste(name, "finds a mass in the response, beside an offset"), {
    rows <- held$bottom$rows
    fit <- fitter(y ~ x + offset(x / 10), rows, loss = loss_quantile(0.2))
    expect_true(all(predict(fit, at) == 0))
  })
}

test_that("tests reject only where the quantile leaves its mass", {
  for (case in held) {
    rows <- transform(case$rows, z = x + sin(1:300))
    loss <- loss_quantile(case$prob)
    big <- kernel_ridge(y ~ z + k(x), rows, loss = loss)
    expect_equal(anova(big)[["Pr(>Q)"]], c(1, 1))
    expect_equal(unname(coef(big)), c(case$mass, 0))
    small <- kernel_ridge(y ~ k(z), rows, loss = loss)
    expect_equal(anova(small, update(small, . ~ . + k(x)))[2, "Pr(>Q)"], 1)
  }
  rows <- rows_of(function(x) (stats::runif(300) > 0.9 - 0.85 * x) * stats::rexp(300))
  rows$z <- sin(1:300)
  tests <- anova(kernel_ridge(y ~ k(x) + k(z), rows, loss = loss_quantile()))
  expect_identical(tests[["Pr(>Q)"]] < 0.05, c(TRUE, FALSE))
})

test_that("a constant curve is kept for its own rows, and not for others", {
  fit <- kernel_ridge(y ~ x, held$bottom$rows, loss = loss_quantile(c(0.2, 0.9)))
  refit <- function(rows) {
    kernel_ridge(y ~ x, rows, kernel = fit$kernel, lambda = fit$lambda, loss = fit$loss)
  }
  expect_within(predict(refit(held$bottom$rows), at, "link"), predict(fit, at, "link"), 1e-5)
  expect_gt(min(predict(refit(transform(held$bottom$rows, y = y + 1)), at)), 0.5)
})

test_that("the map back from the spread response undoes it", {
  for (case in held) {
    masses <- point_masses(case$rows$y, rep(1, 300))
    spread <- spread_response(masses, list(x = cbind(case$rows$x), y = case$rows$y))
    expect_equal(gathered(masses, spread), case$rows$y)
  }
  expect_null(point_masses(faithful$waiting, rep(1, 272)))
})

# The median is 0 but for the last few rows, too few to show it.
nearly_held <- withr::with_seed(7, {
  x <- stats::runif(150)
  data.frame(x = x, y = ifelse(stats::runif(150) < 0.75 - 0.5 * x^3, 0, stats::rlnorm(150)))
})

test_that("a fit's loss keeps its constant in any order of the rows, and no mass on other data", {
  fit <- kernel_ridge(y ~ x, nearly_held, loss = loss_quantile())
  again <- function(rows) {
    predict(kernel_ridge(y ~ x, rows, loss = fit$loss, kernel = fit$kernel, lambda = fit$lambda))
  }
  expect_true(all(again(nearly_held[150:1, ]) == 0))
  negative <- transform(nearly_held, y = -5 + sin(1:150))
  expect_within(again(negative), rep(-5, 150), 0.5)
})

test_that("a model with no intercept is not taken for a constant", {
  rows <- transform(nearly_held, g = gl(2, 1, 150))
  fit <- kernel_ridge(y ~ 0 + g + k(x), rows, loss = loss_quantile())
  expect_gt(max(fitted(fit)), 0)
  expect_gt(max(rows$y - residuals(fit, type = "loo")), 0)
})
