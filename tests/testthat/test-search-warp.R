# Section D of the hard inputs: a bandwidth that varies, and the edge of the data.

uniform_rows <- function(truth, n, sd, seed = 1) {
  withr::local_seed(seed)
  x <- runif(n)
  data.frame(x, b = runif(n), y = truth(x) + rnorm(n, sd = sd))
}

step <- function(x) 2 * (x > 0.4)
peak <- function(x) 2 * exp(-((x - 0.5) / 0.03)^2)
unwarped <- k_blend(warp = "none")

error_of <- function(fit, truth, rows) sqrt(mean((predict(fit, rows) - truth)^2))

is_learned <- function(fit) any(vapply(kernel_leaves(fit$kernel), has_learned_warp, NA))

test_that("the tile's derivatives in a warp's zooms are those of its values", {
  withr::local_seed(1)
  x <- cbind(a = rexp(40), b = runif(40))
  columns <- new_design(as.data.frame(x), runif(40), NULL)$recipe$columns
  zooms <- new_zooms(1L, c("bump", "ramp", "skew"), c(0.3, 0.6, 0), c(0.1, 0.2, 1))
  grid <- warp_grid(x[, 1], 64, list())
  alpha <- rnorm(40)
  for (nu in c(1.5, Inf)) {
    kernel <- k_blend(c(0.7, 0.4), nu, 0, 3, "none", broad = 0.5)
    own <- list(grid = grid, own = 1:3, shapes = zoom_shapes(zooms, grid$ranks), level = 1.3)
    kernel[c("zoom", "zooming")] <- list(c(5, 0.5, 2), list(own, list()))
    table <- kernel_parameters(kernel, columns)
    with_job(kernel_control(), function(job) {
      spec_at <- function(values) {
        kernel_spec(
          with_parameters(kernel, columns, values, table$role),
          columns,
          roles = table$role
        )
      }
      changes <- core_gram_changes(spec_at(table$value), x, NULL, alpha, length(table$role), job)
      for (row in seq_along(table$role)) {
        at <- function(step) {
          values <- replace(table$value, row, table$value[row] * exp(step))
          core_gram(spec_at(values), x, NULL, job) %*% alpha
        }
        expect_equal(changes[, row], c(at(1e-5) - at(-1e-5)) / 2e-5, tolerance = 1e-6)
      }
    })
  }
})

test_that("a learned warp is the textbook kernel of the warped predictor", {
  rows <- uniform_rows(peak, 200, 0.2)
  fit <- kernel_ridge(y ~ x, rows, kernel = k_blend(nu = Inf, trend = 0))
  warp <- fit$kernel$maps$warps$x
  warped <- approx(warp$knots, warp$values, rows$x)$y
  expect_true(all(diff(warp$values) > 0))
  expect_equal(
    diff(approx(warp$knots, warp$values, median(rows$x) + c(0, 1e-9))$y),
    1e-9,
    tolerance = 1e-4
  )
  textbook <- exp(-outer(warped, warped, `-`)^2 / 2 / c(bandwidth(fit))^2)
  expect_equal(unname(gram(fit$kernel, rows["x"])), textbook, tolerance = 1e-9)
})

test_that("peaks, steps and chirps are sharp while the rest is smooth", {
  doppler <- function(x) 4 * sqrt(x * (1 - x)) * sin(2.1 * pi / (x + 0.05))
  for (truth in c(step, peak, doppler)) {
    rows <- uniform_rows(truth, 400, 0.25)
    errors <- vapply(
      list(NULL, unwarped),
      function(kernel) error_of(kernel_ridge(y ~ x, rows, kernel = kernel), truth(rows$x), rows),
      0
    )
    expect_lt(errors[1], 0.75 * errors[2])
  }
})

test_that("terms, surfaces, families and quantiles learn a warp", {
  rows <- uniform_rows(step, 400, 0.3)
  truth <- step(rows$x) + sin(5 * rows$b)
  rows$z <- rows$y + sin(5 * rows$b)
  rows$count <- withr::with_seed(1, rpois(400, exp(1 + truth)))
  expect_gain <- function(truth, ...) {
    fit <- kernel_ridge(..., data = rows)
    expect_true(is_learned(fit))
    plain <- kernel_ridge(..., data = rows, kernel = unwarped)
    expect_lt(error_of(fit, truth, rows), 0.8 * error_of(plain, truth, rows))
  }
  expect_gain(truth, z ~ k(x) + k(b))
  expect_gain(truth, z ~ x + b)
  expect_gain(exp(1 + truth), count ~ k(x) + k(b), family = poisson())
  expect_gain(step(rows$x), y ~ x, loss = loss_quantile(0.5))
})

test_that("a warp follows no even curve, changing variance, skewed noise or wild response", {
  noises <- list(
    function(x) rnorm(300, sd = 0.3),
    function(x) rnorm(300, sd = 0.1 + 0.7 * (x > 0.6)),
    function(x) rlnorm(300) / 2,
    function(x) c(8, rnorm(299, sd = 0.3))
  )
  for (noise in noises) {
    for (size in 0:1) {
      rows <- uniform_rows(function(x) size * sin(6 * x) + noise(x), 300, 0)
      expect_false(is_learned(kernel_ridge(y ~ x, rows, noise = noise_constant())))
    }
  }
})

test_that("a learned fit is reproduced, whatever the units and the rows' order", {
  rows <- uniform_rows(peak, 200, 0.2)
  fit <- kernel_ridge(y ~ x, rows)
  expect_true(is_learned(fit))
  expect_equal(fitted(update(fit, kernel = fit$kernel, lambda = fit$lambda)), fitted(fit))
  expect_equal(fitted(update(fit, bandwidth = bandwidth(fit), lambda = fit$lambda)), fitted(fit))
  moved <- kernel_ridge(y ~ I(1e3 * x + 1e4), rows[200:1, ])
  expect_equal(predict(moved, rows), predict(fit, rows), tolerance = 1e-3)
  expect_equal(c(bandwidth(moved)), 1e3 * c(bandwidth(fit)), tolerance = 0.01, ignore_attr = TRUE)
  expect_true(all(is.finite(predict(
    fit,
    data.frame(x = c(-1e300, 1e20)),
    interval = "confidence"
  ))))
})

test_that("the plot shows a bandwidth that is narrow at the peak", {
  withr::local_pdf(NULL)
  fit <- kernel_ridge(y ~ x, uniform_rows(peak, 200, 0.2))
  expect_output(print(fit), "at the median")
  plot(fit, "bandwidth")
  expect_gt(diff(par("usr")[3:4]), 1)
  panel <- bandwidth_panels(fit)[[1]]
  slopes <- diff(panel$warp$values) / diff(panel$warp$knots)
  expect_lt(abs(panel$warp$knots[which.max(slopes)] - 0.5), 0.05)
  expect_error(plot(kernel_ridge(len ~ supp, ToothGrowth), "bandwidth"), "numeric predictor")
})

test_that("a trend goes on beyond the rows, in an interval that widens and covers", {
  withr::local_seed(1)
  rows <- data.frame(a = runif(400), b = runif(400), c = runif(400), d = runif(400))
  rows$y <- with(rows, 3 * a + 2 * b + sin(5 * c)) + rnorm(400, sd = 0.2)
  fit <- kernel_ridge(y ~ ., rows)
  band <- predict(
    fit,
    data.frame(a = c(1.5, 2, 3, 20), b = 0.5, c = 0, d = 0.5),
    interval = "confidence"
  )
  truth <- c(5.5, 7, 10, 61)
  expect_lt(max(abs(band[1:3, "fit"] - truth[1:3])), 0.5)
  expect_true(all(band[, "lwr"] < truth & truth < band[, "upr"]))
  expect_true(all(diff(band[, "upr"] - band[, "lwr"]) > 0))
  expect_lt(band[4, "fit"], max(rows$y))
  expect_equal(fitted(update(fit, kernel = fit$kernel, lambda = fit$lambda)), fitted(fit))

  curve <- uniform_rows(function(x) 20 * x + sin(20 * x), 200, 0.5)
  for (formula in c(y ~ x, y ~ k(x) + k(b))) {
    ahead <- predict(kernel_ridge(formula, curve), data.frame(x = 1.2, b = 0.5))
    expect_true(ahead > 21 && ahead < 27)
  }
})

test_that("a blend with a trend is the textbook sum", {
  rows <- uniform_rows(function(x) 3 * x, 30, 0.3)
  fit <- kernel_ridge(
    y ~ x,
    rows,
    kernel = k_blend(0.3, Inf, 0, warp = "none", trend = 2),
    lambda = 0.1
  )
  away <- rows$x - median(rows$x)
  textbook <- (exp(-outer(away, away, `-`)^2 / 0.18) + 2 * outer(away, away) / mean(away^2)) / 3
  expect_equal(unname(gram(fit$kernel, rows["x"])), textbook)
  expect_error(kernel_features(fit$kernel, rows["x"]), "trend = 0")
  expect_error(k_blend(trend = -1), "`trend`")
  expect_error(gram(k_blend(1, Inf, 0, trend = 1), 1:3), "places a `trend`")
})

test_that("beyond a fence an interval widens, for every kind of question", {
  withr::local_seed(1)
  rows <- data.frame(a = runif(200), b = runif(200), c = runif(200))
  rows$y <- with(rows, cos(6 * a) * cos(6 * b)) + rnorm(200, sd = 0.1)
  fit <- kernel_ridge(y ~ ., rows, kernel = k_blend(trend = 0))
  far <- data.frame(a = c(1.5, 1.7, 2.5), b = 0.5, c = 0.5)
  errors <- predict(fit, far, se.fit = TRUE)$se.fit
  expect_true(all(diff(errors) > 0))
  skip_if_not_installed("emmeans")
  means <- summary(suppressMessages(emmeans::emmeans(fit, ~a, at = lapply(far, unique))))
  expect_equal(means$SE, unname(errors), tolerance = 1e-4)
})

test_that("a geometry has one bandwidth, unless the evidence for stripes is strong", {
  skip_if_not_installed("sf")
  withr::local_seed(1)
  rows <- data.frame(
    east = runif(200, 0, 1000),
    north = runif(200, 0, 3000),
    noise = rnorm(200, sd = 0.3)
  )
  rows$round <- with(rows, sin(east / 300) * cos(north / 400) + noise)
  rows$stripes <- with(rows, sin(east / 60) + noise)
  points <- sf::st_as_sf(rows, coords = c("east", "north"), crs = 32629)
  ratio <- function(...) unname(exp(diff(log(c(bandwidth(kernel_ridge(..., data = points)))))))
  expect_equal(ratio(round ~ geometry), 1)
  expect_equal(ratio(round ~ geometry, kernel = k_matern()), 1)
  expect_gt(ratio(stripes ~ geometry), 10)
})

test_that("a step's average slope is its rise, and a term's test sees fine waves", {
  rows <- data.frame(x = 1:300 / 300)
  rows$noise <- withr::with_seed(1, rnorm(300, sd = 0.3))
  effect <- average_effects(kernel_ridge(2 * (x > 0.501) + noise ~ x, rows))
  expect_true(effect$conf.low < 2 && 2 < effect$conf.high && effect$std.error < 0.3)
  expect_lt(anova(kernel_ridge(sin(30 * pi * x) + noise ~ k(x), rows))[1, 2], 1e-10)
})

test_that("a step's average slope allows for the rows that happen to lie near it", {
  effects <- do.call(
    rbind,
    lapply(1:8, function(seed) {
      withr::local_seed(seed)
      x <- runif(300)
      y <- 2 * (x > 0.5) + rnorm(300, sd = 0.3)
      # Missing values take the median, which is at the step.
      x[1:40] <- NA
      average_effects(kernel_ridge(y ~ k(x), na.action = na.pass), "x")
    })
  )
  expect_within(mean(effects$estimate), 2, 0.3)
  expect_within(sd(effects$estimate) / mean(effects$std.error), 1, 0.5)
  expect_lt(max(effects$std.error), 0.45)
})

test_that("a step among ten values has its rise over their number as its slope", {
  rows <- data.frame(x = rep(1:10, 30))
  rows$y <- 3 * (rows$x > 5) + withr::with_seed(1, rnorm(300, sd = 0.3))
  expect_within(average_effects(kernel_ridge(y ~ x, rows))$estimate, 0.3, 0.03)
})
