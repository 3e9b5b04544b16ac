# Inputs on which the fit once depended on the path that the call took.

over_seeds <- function(seeds, work) sapply(seeds, function(seed) withr::with_seed(seed, work()))
root_mean_square <- function(values) sqrt(mean(values^2))

test_that("trials and exposures count as observations", {
  rows <- data.frame(g = gl(4, 1), x = 1:4, y = c(100, 300, 200, 500), n = 1000)
  rates <- list(
    fitted(kernel_ridge(cbind(y, n - y) ~ g, rows, family = binomial())),
    fitted(kernel_ridge(y / n ~ x, rows, n, family = binomial())),
    fitted(kernel_ridge(y / n ~ g, rows, n, family = poisson())),
    fitted(kernel_ridge(y ~ g + offset(log(n)), rows, family = poisson())) / 1000
  )
  expect_within(unlist(rates), rep(rows$y / 1000, 4), 0.003)
  skip_if_not_installed("MASS")
  girls <- MASS::menarche
  fit <- kernel_ridge(cbind(Menarche, Total - Menarche) ~ Age, girls, family = binomial())
  expect_lt(predict(fit, girls[1, ], interval = "confidence")[, "upr"], 0.01)
})

test_that("a Poisson term does not interpolate a bootstrap sample", {
  days <- na.omit(airquality)
  errors <- over_seeds(1:6, function() {
    sample <- days[sample(111, replace = TRUE), ]
    sqrt(vcov(kernel_ridge(Ozone ~ Wind + k(Solar.R) + k(Temp), sample, family = quasipoisson()))[
      2,
      2
    ])
  })
  expect_true(all(errors > 0.009 & errors < 0.03))
})

test_that("a curve follows neither a few large counts, nor negative binomial noise", {
  medians <- over_seeds(1:6, function() {
    rows <- data.frame(x = runif(300), y = sample(c(1, 2, 8, numeric(297))))
    median(fitted(kernel_ridge(y ~ k(x), rows, family = poisson())))
  })
  expect_within(medians, rep(0.037, 6), 0.015)
  df <- over_seeds(c(1:4, 22), function() {
    rows <- data.frame(a = runif(500), c = runif(500), b = rnorm(500))
    rows$y <- with(rows, rnbinom(500, 1, mu = exp(1 + sin(6 * a) + c^2 + b / 2)))
    kernel_ridge(y ~ b + k(a) + k(c), rows, family = quasipoisson())$df
  })
  expect_lt(max(df), 15)
})

test_that("binary pairs give their slope", {
  skip_on_cran()
  found <- over_seeds(1:10, function() {
    rows <- data.frame(id = gl(300, 2), x = rnorm(600))
    rows$z <- rbinom(600, 1, plogis(rows$x + 2 * rnorm(300)[rows$id]))
    fit <- kernel_ridge(z ~ x + k(id), rows, family = binomial())
    c(coef(fit)[["x"]], prod(confint(fit, "x") - 1) < 0)
  })
  expect_within(mean(found[1, ]), 1, 0.07)
  expect_gte(mean(found[2, ]), 0.9)
})

test_that("under the inverse link, means are positive, or the error names the link", {
  outcomes <- over_seeds(1:12, function() {
    rows <- data.frame(a = runif(150), b = rnorm(150))
    rows$y <- rlnorm(150, 2 * sin(6 * rows$a) + rows$b)
    new <- data.frame(a = runif(500), b = 2 * rnorm(500))
    tryCatch(
      all(predict(kernel_ridge(y ~ a + b, rows, family = Gamma()), new) > 0),
      kernfit_error = function(error) grepl("inverse link.*log", conditionMessage(error))
    )
  })
  expect_true(all(outcomes))
  x <- 1:100 / 100
  y <- withr::with_seed(1, rlnorm(100, 2 * sin(6 * x)))
  expect_gt(min(fitted(kernel_ridge(x, y, family = Gamma()))), 0)
})

test_that("a varying coefficient does not depend on its multiplier's origin", {
  withr::local_seed(1)
  rows <- data.frame(x = runif(400), year = sample(2000:2020, 400, TRUE))
  truth <- (rows$x - 0.5) * (rows$year - 2010)
  rows$y <- truth + rnorm(400, sd = 0.3)
  fit <- kernel_ridge(y ~ year + k(x) + k(x, by = year), rows)
  expect_lt(root_mean_square(fitted(fit) - truth), 0.07)
  expect_within(fitted(update(fit, data = transform(rows, year = year - 2010))), fitted(fit), 1e-4)
  expect_equal(fitted(update(fit, kernel = fit$kernel, lambda = fit$lambda)), fitted(fit))
  # The term's plot shows the coefficient itself.
  view <- in_job(function(job) term_view(fit, 3, fit$kernel_terms[[2]], 1:400, NA, job))
  slopes <- in_job(function(job) estimate_at(view, cbind(c(0.2, 0.8)), job))
  expect_within(diff(slopes), 0.6, 0.05)
})

test_that("codes far beyond the other values leave a term's curve", {
  withr::local_seed(1)
  rows <- data.frame(x = runif(200, 0, 30), w = runif(200))
  rows$y <- sin(rows$x / 4) + rnorm(200, sd = 0.2)
  rows$x[1:4] <- 99999
  for (formula in c(y ~ k(x), y ~ w + k(x), y ~ k(x) + k(w))) {
    expect_lt(
      root_mean_square((fitted(kernel_ridge(formula, rows)) - sin(rows$x / 4))[-(1:4)]),
      0.06
    )
  }
})

test_that("a linear term that a curve confounds is not biased by that curve's penalty", {
  skip_on_cran()
  for (sign in c(1, -1)) {
    found <- over_seeds(1:20, function() {
      rows <- data.frame(a = runif(300))
      rows$x <- sin(6 * rows$a) + rnorm(300, sd = 0.2)
      rows$y <- rows$x + sign * sin(6 * rows$a) + rnorm(300)
      fit <- kernel_ridge(y ~ x + k(a), rows)
      effects <- rbind(
        average_effects(fit, "x"),
        average_effects(kernel_ridge(y ~ x + a, rows), "x")
      )
      # Least squares with the true curve has the same noise, and no bias.
      ideal <- coef(lm(y ~ x + sin(6 * a), rows))[["x"]]
      c(
        coef(fit)[["x"]] - ideal,
        prod(confint(fit, "x") - 1) < 0,
        effects$conf.low < 1 & effects$conf.high > 1
      )
    })
    expect_lt(abs(mean(found[1, ])), 0.1)
    expect_gte(min(rowMeans(found[-1, ])), 0.9)
  }
})

test_that("two predictors are found among more than have a bandwidth each", {
  skip_on_cran()
  withr::local_seed(2)
  x <- matrix(rnorm(700 * 251), 700)
  y <- 2 * sin(2 * x[, 1]) + 2 * x[, 251] + rnorm(700)
  fit <- kernel_ridge(x[1:200, ], y[1:200])
  expect_lt(mean((predict(fit, x[-(1:200), ]) - y[-(1:200)])^2), 1.4)
})

test_that("a term that does little is not fitted to the noise", {
  df <- over_seeds(c(5, 6, 11, 13), function() {
    rows <- data.frame(a = runif(60), b = runif(60), c = runif(60), e = runif(60))
    rows$y <- with(rows, sin(6 * a) + b^2 + 0.3 * c) + rnorm(60, sd = 0.4)
    kernel_ridge(y ~ k(a) + k(b) + k(c) + k(e), rows)$df
  })
  expect_lt(max(df), 12)
})

test_that("groups of proportions keep their variance beside a curve", {
  skip_if_not_installed("mgcv")
  for (family in list(binomial(), quasibinomial())) {
    df <- over_seeds(1:8, function() {
      rows <- data.frame(herd = gl(15, 4), period = 1:4, size = sample(5:25, 60, TRUE))
      chances <- plogis(-1 - rows$period / 2 + rnorm(15, sd = 0.65)[rows$herd])
      rows$y <- rbinom(60, rows$size, chances) / rows$size
      fit <- kernel_ridge(y ~ k(period) + (1 | herd), rows, size, family = family)
      formula <- y ~ s(period, k = 4) + s(herd, bs = "re")
      c(fit$df, sum(mgcv::gam(formula, family, rows, size, method = "REML")$edf))
    })
    expect_within(df[1, ], df[2, ], 3)
  }
})

test_that("an estimated dispersion gives t intervals, and few rows are not interpolated", {
  few <- mtcars[1:14 * 2, ]
  fit <- kernel_ridge(mpg ~ am + k(wt), few, family = Gamma("log"))
  expect_lt(fit$df, 6)
  expect_equal(
    diff(c(confint(fit, "am"))) / 2,
    qt(0.975, 14 - fit$df) * sqrt(vcov(fit)["am", "am"])
  )
})
