# Section C of the hard inputs: the default finds the noise, and is right under it.

both_fitters <- c(ridge = kernel_ridge, smoother = kernel_smooth)
along <- data.frame(x = seq(0.005, 0.995, 0.01))
sine <- sin(6 * along$x)

noisy_sine <- function(errors, seed = 1, n = 300) {
  withr::local_seed(seed)
  x <- runif(n)
  data.frame(x, y = sin(6 * x) + errors(n))
}

normal_errors <- function(n) rnorm(n, sd = 0.3)

sine_error <- function(fit) sqrt(mean((predict(fit, along) - sine)^2))

subject_rows <- function(seed) {
  withr::with_seed(seed, {
    x <- runif(100)
    data.frame(x, y = sin(6 * x) + rnorm(100, sd = 0.7) + rnorm(500, sd = 0.3), id = 1:100)
  })
}

serial_rows <- function(rho, seed) {
  errors <- withr::with_seed(seed, c(arima.sim(list(ar = rho), 400)) * sqrt(1 - rho^2))
  data.frame(x = 1:400 / 400, y = sin(6 * 1:400 / 400) + 0.3 * errors)
}

test_that("plain noise gives the fit of noise_constant()", {
  for (fitter in both_fitters) {
    for (seed in 2:5) {
      rows <- noisy_sine(normal_errors, seed)
      fit <- fitter(y ~ x, rows)
      expect_output(print(fit), "Noise: +plain")
      expect_identical(fitted(fit), fitted(fitter(y ~ x, rows, noise = noise_constant())))
    }
  }
})

test_that("wild responses are named, and the fit is that of the other rows", {
  rows <- noisy_sine(normal_errors, 2)
  rownames(rows) <- paste0("r", 1:300)
  for (fitter in both_fitters) {
    for (wild in list(17, which.max(rows$x), c(5, 9))) {
      typo <- within(rows, y[wild] <- c(99, -80)[seq_along(wild)])
      expect_no_warning(fit <- fitter(y ~ x, typo))
      expect_identical(fit$noise$wild_names, paste0("r", wild))
      expect_output(print(fit), paste0("r", wild[1]))
      clean <- fitter(y ~ x, rows[-wild, ])
      expect_within(predict(fit, along), predict(clean, along), 0.05)
      expect_equal(c(sigma(fit), fit$cv_error), c(sigma(clean), clean$cv_error), tolerance = 0.02)
    }
  }
})

test_that("heavy tails and gross errors cost no more than under Huber's loss", {
  kinds <- list(
    function(n) 0.3 * rt(n, 2),
    function(n) rnorm(n, sd = ifelse(runif(n) < 0.05, 5, 0.3)),
    function(n) rnorm(n, 3 * (runif(n) < 0.05), 0.3)
  )
  for (fitter in both_fitters) {
    for (errors in kinds) {
      found <- vapply(
        1:8,
        function(seed) {
          rows <- noisy_sine(errors, seed)
          c(sine_error(fitter(y ~ x, rows)), sine_error(fitter(y ~ x, rows, loss = loss_huber())))
        },
        numeric(2)
      )
      expect_lt(mean(found[1, ]), 1.25 * mean(found[2, ]))
    }
  }
})

test_that("skewed responses, claims and rare events keep their mean", {
  responses <- list(
    function(x) sin(6 * x) + rlnorm(300),
    function(x) rlnorm(300, x, 1.5),
    function(x) (runif(300) < 0.08) * rgamma(300, 2, 1e-3),
    function(x) rnorm(300, 50, 10) + (runif(300) < 0.08) * rlnorm(300, 7, 0.5),
    function(x) (runif(300) < 0.05) + 0,
    function(x) rpois(300, 0.3)
  )
  for (seed in 1:4) {
    withr::local_seed(seed)
    x <- runif(300)
    for (y in lapply(responses, function(draw) draw(x))) {
      expect_equal(mean(fitted(kernel_ridge(x, y))), mean(y), tolerance = 1e-6)
    }
  }
})

test_that("steps, peaks and noiseless curves are not taken for wild rows", {
  withr::local_seed(1)
  x <- runif(300)
  curves <- list(3 * (x > 0.5), 3 * exp(-(x - 0.4)^2 / 1e-4), abs(x - 0.3))
  for (fitter in both_fitters) {
    for (y in c(curves, lapply(curves, `+`, rnorm(300, sd = 0.03)))) {
      plain <- suppressWarnings(fitter(x, y, noise = noise_constant()))
      expect_within(fitted(fitter(x, y)), fitted(plain), 0.1)
    }
  }
})

test_that("a typing error among many rows is found, though only a sample is read", {
  rows <- noisy_sine(normal_errors, 1, 30000)
  rows$y[12345] <- 1e4
  fit <- kernel_smooth(y ~ x, rows)
  expect_identical(fit$noise$wild_names, "12345")
  expect_lt(sine_error(fit), 0.02)
})

test_that("under heavy tails, a coefficient has the error of the t likelihood", {
  withr::local_seed(1)
  rows <- data.frame(x = runif(1500), z = rnorm(1500))
  rows$y <- rows$z + sin(6 * rows$x) + rt(1500, 2)
  fit <- kernel_ridge(y ~ z + k(x), rows)
  expect_within(fit$noise$tails, 2, 0.4)
  expect_equal(sqrt(vcov(fit)[2, 2]), sqrt(5 / 3 / 1500), tolerance = 0.1)
  limits <- predict(fit, rows[1:50, ], interval = "prediction")
  expect_equal(mean(limits[, "upr"] - limits[, "lwr"]), 2 * qt(0.975, 2), tolerance = 0.15)
})

test_that("correlated errors give the trend, and predictions use both parts", {
  days <- transform(serial_rows(0.6, 1), day = as.Date("2020-01-01") + 1:400)
  days <- days[withr::with_seed(1, sample(400)), ]
  for (fitter in rev(both_fitters)) {
    expect_no_warning(fit <- fitter(y ~ day, days[-(1:40), ]))
    expect_within(fit$noise$rho, 0.6, 0.1)
    expect_output(print(fit), "AR\\(1\\) along day")
    expect_within(fitted(fit), sin(6 * days$x[-(1:40)]), 0.25)
  }
  # Kriging the errors, by the textbook.
  times <- as.double(days$day)
  correlation <- fit$noise$rho^abs(outer(times, times, `-`))
  pulls <- solve(correlation[-(1:40), -(1:40)], correlation[-(1:40), 1:40])
  trend <- kernel_ridge(
    y ~ day,
    days[-(1:40), ],
    kernel = fit$kernel,
    lambda = fit$lambda,
    noise = noise_ar1(~day, fit$noise$rho)
  )
  swings <- c(crossprod(pulls, residuals(fit)))
  expect_within(predict(fit, days[1:40, ]), predict(trend, days[1:40, ]) + swings, 1e-6)
  bands <- lapply(list(fit, trend), predict, days[1:40, ], se.fit = TRUE)
  expect_equal(bands[[1]]$fit, bands[[2]]$fit)
  expect_equal(bands[[1]]$se.fit, bands[[2]]$se.fit, tolerance = 0.2)
  skip_if_not_installed("ggplot2")
  layer <- ggplot2::geom_smooth(method = kernel_ridge, formula = y ~ x)
  drawn <- ggplot2::layer_data(ggplot2::ggplot(days, ggplot2::aes(x, y)) + layer)
  expect_within(drawn$y, sin(6 * drawn$x), 0.25)
})

test_that("Lake Huron's spells are errors, and a wandering series' swings are its trend", {
  expect_within(kernel_ridge(LakeHuron)$noise$rho, 0.8, 0.05)
  expect_null(kernel_ridge(BJsales)$noise$rho)
  expect_null(kernel_ridge(nottem)$noise$rho)
})

test_that("correlation is found beside independent noise, other terms and a family", {
  withr::local_seed(2)
  rows <- transform(serial_rows(0.85, 2), z = rnorm(400))
  rows <- transform(rows, noisy = y + z + rnorm(400, sd = 0.2), count = rpois(400, exp(4 + y)))
  fit <- kernel_ridge(noisy ~ z + k(x), rows)
  expect_within(c(fit$noise$rho, fit$noise$correlated$share), c(0.85, 0.69), 0.15)
  counts <- kernel_ridge(count ~ x, rows, family = poisson())
  expect_within(counts$noise$rho, 0.85, 0.15)
  expect_lt(max(fit$df, counts$df), 12)
})

test_that("cycles, steps and chirps with independent errors are not correlated errors", {
  withr::local_seed(1)
  x <- 1:400 / 400
  curves <- list(
    cycle = sin(105 * x),
    season = 4 * x + sin(2 * pi * 1:400 / 12),
    blocks = 3 * (cumsum(1:400 %% 37 == 0) %% 2),
    chirp = 5 * sqrt(x * (1 - x)) * sin(6.6 / (x + 0.05))
  )
  for (fitter in both_fitters) {
    for (curve in curves) {
      expect_null(fitter(x, curve + rnorm(400, sd = 0.3))$noise$rho)
    }
  }
})

test_that("repeated measures give the fit and the errors of the subjects' means", {
  rows <- subject_rows(1)
  means <- aggregate(cbind(x, y) ~ id, rows, mean)
  for (fitter in both_fitters) {
    fit <- fitter(y ~ x, rows)
    expect_lt(fit$df, 15)
    expect_within(fit$noise$repeats$share, 0.49 / 0.58, 0.06)
    expect_equal(fit$cv_error, 0.6, tolerance = 0.2)
    expect_equal(
      predict(fit, along, se.fit = TRUE)[1:2],
      predict(fitter(y ~ x, means), along, se.fit = TRUE)[1:2],
      tolerance = 1e-4
    )
    # A known subject has its own effect.
    expect_within(predict(fit, means), means$y, 0.1)
    expect_equal(fitted(fit) + residuals(fit), rows$y, ignore_attr = TRUE)
    typo <- fitter(y ~ x, within(rows, y[7] <- 99))
    expect_identical(typo$noise$wild_names, "7")
    expect_within(predict(typo, along), predict(fit, along), 0.03)
  }
  expect_equal(
    anova(kernel_ridge(y ~ k(x), rows)),
    anova(kernel_ridge(y ~ k(x), means)),
    tolerance = 1e-3
  )
})

test_that("a predictor that varies within subjects is tested within them", {
  rows <- transform(subject_rows(1), z = withr::with_seed(2, rnorm(500)))
  small <- kernel_ridge(y ~ k(x), rows)
  chance <- anova(small, kernel_ridge(y ~ z + k(x), rows))[2, "Pr(>Q)"]
  skip_if_not_installed("nlme")
  peer <- nlme::lme(y ~ poly(x, 4) + z, rows, ~ 1 | id)
  expect_within(chance, anova(peer)["z", "p-value"], 0.02)
})

test_that("copies with rounded predictors give the fit with exact copies", {
  rows <- noisy_sine(function(n) rnorm(n, sd = 0.5), 1, 400)
  for (fitter in both_fitters) {
    once <- fitter(y ~ x, rows)
    for (digits in c(Inf, 4)) {
      fit <- fitter(y ~ x, rbind(rows, transform(rows, x = round(x, digits))))
      expect_equal(fit$cv_error, once$cv_error, tolerance = 0.03)
      expect_equal(
        predict(fit, along, se.fit = TRUE)[1:2],
        predict(once, along, se.fit = TRUE)[1:2],
        tolerance = 0.05
      )
    }
  }
  expect_null(kernel_ridge(weight ~ Time, ChickWeight)$noise$repeats)
})

test_that("overdispersed counts have the errors of the quasi-family", {
  withr::local_seed(1)
  rows <- data.frame(x = runif(400), z = rnorm(400))
  rows$y <- 3 * rpois(400, exp(1 + rows$z / 3 + rows$x) / 3)
  fit <- kernel_ridge(y ~ z + k(x), rows, family = poisson())
  peer <- summary(glm(y ~ z + x, quasipoisson(), rows))
  expect_equal(fit$noise$dispersion, peer$dispersion, tolerance = 0.05)
  expect_no_warning(error <- sqrt(vcov(fit)[2, 2]))
  expect_equal(error, peer$coefficients[2, 2], tolerance = 0.05)
  draws <- as.matrix(simulate(fit, 50))
  expect_equal(mean((draws - fitted(fit))^2 / fitted(fit)), peer$dispersion, tolerance = 0.1)
  expect_equal(
    kernel_smooth(y ~ x + z, rows, family = poisson())$noise$dispersion,
    3,
    tolerance = 0.2
  )
})

test_that("weights are trusted as far as the residuals allow", {
  withr::local_seed(1)
  rows <- data.frame(
    x = runif(300),
    b = rnorm(300),
    w = rlnorm(300, 0, 1.5),
    e = rnorm(300, sd = 0.5)
  )
  fit_of <- function(errors, ...) {
    rows$y <- sin(6 * rows$x) + rows$b + errors
    kernel_ridge(y ~ k(x) + b, rows, ...)
  }
  untrue <- fit_of(rows$e, weights = rows$w)
  expect_within(fitted(untrue), fitted(fit_of(rows$e)), 0.05)
  expect_within(sigma(untrue), 0.5, 0.05)
  true <- rows$e / sqrt(rows$w)
  expect_identical(
    fitted(fit_of(true, weights = rows$w)),
    fitted(fit_of(true, weights = rows$w, noise = noise_constant()))
  )
})

test_that("an ID column, or more predictors than rows, leave the noise its size", {
  rows <- transform(
    noisy_sine(function(n) rnorm(n, sd = 0.5)),
    z = 1:300 %% 7,
    id = paste0("s", 1:300)
  )
  for (fitter in both_fitters) {
    expect_message(fit <- fitter(y ~ ., rows), "`id` only names the rows")
    expect_within(sigma(fit), 0.5, 0.05)
  }
  for (seed in 1:4) {
    withr::local_seed(seed)
    draw <- function() matrix(rnorm(100 * 200), 100)
    fit <- kernel_ridge(draw(), rnorm(100))
    expect_within(sigma(fit), 1, 0.2)
    limits <- predict(fit, draw(), interval = "prediction")
    expect_gt(mean(pnorm(limits[, "upr"]) - pnorm(limits[, "lwr"])), 0.9)
  }
})

test_that("a test holds its level where the variance changes", {
  chances <- vapply(
    1:60,
    function(seed) {
      withr::local_seed(seed)
      x <- rlnorm(120)
      y <- rnorm(120, sd = x)
      anova(kernel_ridge(y ~ k(x)))[1, 2]
    },
    0
  )
  expect_lte(mean(chances < 0.05), 0.1)
  expect_within(mean(chances), 0.5, 0.12)
})

test_that("noise_varying() keeps a skewed mean", {
  for (seed in 1:5) {
    withr::local_seed(seed)
    x <- matrix(runif(900), 300)
    y <- rlnorm(300, sin(6 * x[, 1]), 1.4)
    expect_equal(
      mean(fitted(kernel_ridge(x, y, noise = noise_varying()))),
      mean(y),
      tolerance = 0.15
    )
  }
})

test_that("the chosen noise reproduces a fit, whatever the rows' order and units", {
  cases <- list(
    noisy_sine(function(n) 0.3 * rt(n, 2)),
    within(noisy_sine(normal_errors), y[3] <- 99),
    subject_rows(1),
    serial_rows(0.6, 1)
  )
  for (rows in cases) {
    fit <- kernel_ridge(y ~ x, rows)
    expect_false(fit$noise$type == "constant")
    again <- kernel_ridge(y ~ x, rows, kernel = fit$kernel, lambda = fit$lambda, noise = fit$noise)
    expect_within(predict(again, along), predict(fit, along), 1e-8)
    smooth <- kernel_smooth(y ~ x, rows)
    again <- kernel_smooth(y ~ x, rows, kernel = smooth$kernel, noise = smooth$noise)
    expect_within(predict(again, along), predict(smooth, along), 1e-8)
    moved <- transform(rows[withr::with_seed(1, sample(nrow(rows))), ], x = 1e3 * x - 50, y = y / 7)
    expect_within(7 * fitted(kernel_ridge(y ~ x, moved))[rownames(rows)], fitted(fit), 1e-3)
    given <- kernel_ridge(y ~ x, rows, kernel = fit$kernel, lambda = fit$lambda)
    expect_null(given$noise)
  }
})

test_that("subjects are found beside a covariate or an exposure that varies within them", {
  withr::local_seed(1)
  rows <- transform(subject_rows(1), v = rnorm(500), exposure = runif(500, 1, 4))
  fit <- kernel_ridge(y ~ v + k(x), rows)
  expect_within(fit$noise$rho, 0.49 / 0.58, 0.06)
  expect_lt(fit$df, 15)
  expect_equal(fit$cv_error, 0.6, tolerance = 0.2)
  expect_within(sd(predict(fit, rows) - rows$y), 0.27, 0.03)
  rows$count <- rpois(500, rows$exposure * exp(1 + ave(rows$y, rows$id)))
  counts <- kernel_ridge(count ~ x + offset(log(exposure)), rows, family = poisson())
  expect_lt(counts$df, 15)
  # The rows' own weights give the pooled fit again.
  again <- kernel_ridge(
    count ~ x + offset(log(exposure)),
    rows,
    weights = counts$design$weights,
    family = poisson(),
    kernel = counts$kernel,
    lambda = counts$lambda
  )
  expect_equal(fitted(again), fitted(counts), tolerance = 1e-5)
})

test_that("a step among replicated doses is no effect of the groups", {
  withr::local_seed(1)
  dose <- rep(1:25, 3)
  y <- (dose > 12) + rnorm(75, sd = 0.05)
  for (fitter in both_fitters) {
    expect_within(fitted(fitter(dose, y)), dose > 12, 0.1)
  }
})

test_that("a wild count is named, and sampling weights that change the target stand", {
  withr::local_seed(1)
  rows <- data.frame(x = runif(400), z = rnorm(400), w = c(1, 10))
  rows$count <- replace(rpois(400, exp(1 + rows$z / 2)), 5, 900)
  fit <- kernel_ridge(count ~ z + k(x), rows, family = poisson())
  expect_identical(fit$noise$wild_names, "5")
  expect_within(coef(fit)[["z"]], coef(glm(count ~ z, poisson(), rows[-5, ]))[["z"]], 0.01)
  rows$y <- rows$z * (rows$w == 10) + rnorm(400, sd = 0.5)
  fit <- kernel_ridge(y ~ z + k(x), rows, weights = w)
  expect_within(coef(fit)[["z"]], coef(lm(y ~ z, rows, weights = w))[["z"]], 0.02)
  expect_lt(fit$df, 10)
  peer <- lm(y ~ z, rows, weights = w)
  sandwich <- sqrt(sum((rows$w * rows$z * residuals(peer))^2)) / sum(rows$w * rows$z^2)
  expect_equal(sqrt(vcov(fit)[2, 2]), sandwich, tolerance = 0.05)
  again <- update(fit, kernel = fit$kernel, lambda = fit$lambda, noise = fit$noise)
  expect_equal(fitted(again), fitted(fit))
  smooth <- kernel_smooth(y ~ z, rows, weights = w)
  expect_within(diff(predict(smooth, c(-1, 1))) / 2, coef(fit)[["z"]], 0.1)
})

test_that("a noise that was chosen for other predictors is chosen anew", {
  rows <- transform(subject_rows(1), v = withr::with_seed(2, runif(500)))
  grouped <- kernel_ridge(y ~ x, rows)$noise
  expect_identical(
    fitted(kernel_ridge(y ~ v, rows, noise = grouped)),
    fitted(kernel_ridge(y ~ v, rows))
  )
})

test_that("every December is a season and not wild, and a noiseless cusp is the function", {
  months <- withr::with_seed(1, data.frame(t = 1:96, noise = rnorm(96, sd = 0.2)))
  fit <- kernel_ridge(t / 50 + 3 * (t %% 12 == 0) + noise ~ t, months)
  expect_null(wild_rows(fit))
  x <- seq(0, 1, length.out = 200)
  expect_null(wild_rows(kernel_ridge(x, sqrt(abs(x - 0.4123)))))
})

test_that("correlated errors whose variance grows have a band that follows both", {
  rows <- serial_rows(0.6, 2)
  sds <- 0.1 + 0.7 * rows$x^2
  rows$y <- sin(6 * rows$x) + (rows$y - sin(6 * rows$x)) * sds / 0.3
  fit <- kernel_ridge(y ~ x, rows)
  expect_equal(fit$noise$rho, 0.6, tolerance = 0.2)
  ends <- data.frame(x = c(0.15, 0.85) + 1e-3)
  errors <- predict(fit, ends, se.fit = TRUE)$se.fit
  expect_gt(errors[2], 1.5 * errors[1])
  widths <- predict(fit, ends, interval = "prediction") %*% c(0, -1, 1)
  expect_gt(widths[2], 3 * widths[1])

  design <- fit$design
  weights <- withr::with_seed(1, matrix(rnorm(800), 400))
  correlations <- fit$noise$rho^abs(outer(1:400, 1:400, `-`))
  expect_equal(
    with_fit_job(fit, function(job) excess_covariance(design, weights, sds^2, job)),
    crossprod(weights, ((outer(sds, sds) - 1) * correlations) %*% weights)
  )
})
