# One Gaussian kernel by leave-one-out. The default call's tests are in test-ridge-default.R.
by_loo <- function(...) kernel_ridge(..., kernel = k_gaussian(), criterion = "loo")

test_that("the search finds the least leave-one-out error", {
  skip_if_not_installed("MASS")
  fit <- by_loo(accel ~ times, MASS::mcycle)
  expect_equal(fit$score, mean(residuals(fit, "loo")^2))
  expect_equal(fit$score, min(fit$tuning$score))
  grid <- kernel_ridge(
    accel ~ times,
    MASS::mcycle,
    bandwidth = bw_grid(3:12),
    lambda = 10^seq(-6, -1, 0.5)
  )
  expect_lte(fit$score, grid$score)
  expect_identical(nrow(grid$tuning), 110L)
})

test_that("the chosen kernel and lambda reproduce a fit, and what is given stays", {
  fit <- kernel_ridge(mpg ~ wt + hp + factor(am), mtcars)
  again <- update(fit, kernel = fit$kernel, lambda = fit$lambda)
  expect_identical(fitted(again), fitted(fit))
  expect_null(again$tuning)
  expect_identical(update(fit, lambda = 0.1)$lambda, 0.1)
  expect_identical(unname(bandwidth(update(fit, bandwidth = c(1, 50, 2)))), c(1, 50, 2))
})

test_that("a default fit ignores units, origins, the rows' order and the weights' scale", {
  for (count in c(80, 600)) {
    data <- ridge_data(count, 3)
    fit <- kernel_ridge(data$x, data$y, data$w)
    change <- function(x) cbind(x[, 1] * 1e-6, x[, 2] + 1e9, x[, 3] * 1e3)
    order <- withr::with_seed(1, sample(count))
    other <- kernel_ridge(change(data$x)[order, ], 50 * data$y[order], 7 * data$w[order])
    expect_within(predict(other, change(data$new)) / 50, predict(fit, data$new), 1e-3)
    expect_equal(c(bandwidth(other)), c(bandwidth(fit)) * c(1e-6, 1, 1e3), tolerance = 0.01)
  }
})

test_that("search shapes the bandwidths", {
  data <- ridge_data(150, 4)
  x <- scale_columns(data$x, c(1, 10, 100, 1))
  fit <- function(search) kernel_ridge(x, data$y, search = search)
  expect_length(unique(bandwidth(fit("common"))), 1)
  expect_equal(sd(bandwidth(fit("scaled")) / apply(x, 2, sd)), 0)
  expect_lt(fit("each")$score, 0.8 * fit("scaled")$score)
  for (search in c("each", "auto")) {
    expect_setequal(rownames(summary(fit(search))$tables$Predictors)[1:2], c("x1", "x2"))
  }
})

test_that("on small samples where all predictors matter alike, auto does as well as scaled", {
  errors <- vapply(
    1:12,
    function(seed) {
      withr::local_seed(seed)
      truth <- function(x) sin(rowSums(x) / 2)
      x <- random_points(40, 6)
      y <- truth(x) + rnorm(40, sd = 0.4)
      new <- random_points(300, 6)
      error <- function(search) {
        mean((predict(by_loo(x, y, search = search), new) - truth(new))^2)
      }
      c(error("auto"), error("scaled"), error("each"))
    },
    numeric(3)
  )
  expect_lt(mean(errors[1, ]), 1.1 * mean(errors[2, ]))
  expect_lt(mean(errors[1, ]), mean(errors[3, ]))
})

test_that("columns that are nearly always blank are scaled by their ranges", {
  withr::local_seed(1)
  ink <- matrix(runif(300 * 10), 300)
  specks <- matrix(rbinom(300 * 100, 1, 0.01), 300)
  specks[1, ] <- 1
  y <- sin(rowSums(ink[, 1:5]) * 2) + ink[, 6] + rnorm(300, sd = 0.05)
  fit <- by_loo(cbind(ink, specks), y)
  # By its spread, a speck's bandwidth would be a third of an inked pixel's.
  expect_gt(min(bandwidth(fit)[-(1:10)]), min(bandwidth(fit)[1:10]))
  expect_lt(fit$score, by_loo(cbind(ink, specks), y, search = "scaled")$score)
  wide <- cbind(ink, specks, specks[300:1, ], specks[c(151:300, 1:150), ])
  widths <- bandwidth(kernel_ridge(wide, y, kernel = k_blend(steps = 0, warp = "none")))
  expect_gt(min(widths[-(1:10)]), min(widths[1:10]))
})

test_that("a list of kernels is chosen among", {
  withr::local_seed(1)
  x <- runif(100, 0, 20)
  fit <- kernel_ridge(
    x,
    sin(2 * pi * x) + rnorm(100, sd = 0.2),
    kernel = list("linear", k_periodic(period = 1))
  )
  expect_identical(fit$kernel$type, "periodic")
  expect_length(unique(fit$tuning$kernel), 2)
})

test_that("groups keep correlated errors from passing for signal", {
  withr::local_seed(1)
  data <- data.frame(id = rep(1:30, each = 5), x = rep(runif(30), each = 5) + rnorm(150, sd = 1e-3))
  data$y <- data$x + rep(rnorm(30), each = 5) + rnorm(150, sd = 0.05)
  expect_lt(kernel_ridge(y ~ x, data, criterion = cv_folds(Inf, ~id))$df, 6)
  expect_gt(suppressWarnings(kernel_ridge(y ~ x, data))$df, 15)
})

test_that("duplicate rows, outliers and rows of weight 0 do not upset the search", {
  skip_if_not_installed("MASS")
  plain <- kernel_ridge(accel ~ times, MASS::mcycle)
  twice <- kernel_ridge(accel ~ times, rbind(MASS::mcycle, MASS::mcycle))
  expect_equal(bandwidth(twice), bandwidth(plain), tolerance = 0.02)
  expect_output(print(twice), "duplicate")
  wild <- rbind(MASS::mcycle, data.frame(times = 1e6, accel = 0))
  expect_equal(bandwidth(kernel_ridge(accel ~ times, wild)), bandwidth(plain), tolerance = 0.2)
  zero_weight <- kernel_ridge(accel ~ times, wild, weights = rep(1:0, c(133, 1)))
  expect_identical(zero_weight$kernel, plain$kernel)
})

test_that("constant columns and responses give a fit", {
  data <- data.frame(cars, same = 1, twin = cars$speed)
  expect_message(fit <- kernel_ridge(dist ~ ., data), "`same` is constant")
  expect_identical(bandwidth(fit)[["same"]], Inf)
  expect_equal(unname(fitted(kernel_ridge(same ~ speed + dist, data))), rep(1, 50))
  expect_message(fit <- kernel_ridge(dist ~ same, data), "`same` is constant")
  expect_equal(unname(fitted(fit)), rep(mean(cars$dist), 50))
})

test_that("too few rows get rules of thumb, with a warning", {
  for (solver in c("direct", "nystrom")) {
    expect_warning(
      fit <- kernel_ridge(1:2, c(1, 3), solver = solver),
      class = "kernfit_warning_rows"
    )
    expect_equal(predict(fit, 1.5), 2)
    expect_output(print(fit), "rules of thumb")
  }
  listed <- suppressWarnings(kernel_ridge(1:2, c(1, 3), kernel = list(k_cauchy(), k_gaussian())))
  expect_identical(listed$kernel$type, "cauchy")
  expect_error(kernel_ridge(1, 1), "at least 2", class = "kernfit_error")
})

test_that("learned directions beat a bandwidth per predictor on an oblique function", {
  withr::local_seed(1)
  direction <- c(1, -1, 1, 1, -1, 0) / sqrt(5)
  truth <- function(x) drop(sin(2 * x %*% direction))
  x <- random_points(300, 6)
  y <- truth(x) + rnorm(300, sd = 0.1)
  new <- random_points(300, 6)
  error <- function(fit) sqrt(mean((predict(fit, new) - truth(new))^2))
  fit <- kernel_ridge(x, y, search = "metric")
  expect_lt(error(fit), error(kernel_ridge(x, y, search = "each")) / 2)
  expect_gt(abs(sum(summary(fit)$directions[, 1] * direction)), 0.99)
  expect_equal(fitted(kernel_ridge(x, y, kernel = fit$kernel, lambda = fit$lambda)), fitted(fit))

  to_directions <- function(x) scale_columns(x, 1 / bandwidth(fit)) %*% fit$kernel$directions
  expect_within(
    gram(fit$kernel, new, x),
    oracle_gaussian(to_directions(new), to_directions(x)),
    1e-12
  )
  step <- rep(c(1e-5, 0, 0, 0, 0, 0), each = 300)
  expected <- (predict(fit, new + step) - predict(fit, new - step)) / 2e-5
  expect_within(predict(fit, new, deriv = 1)[, 1], expected, 1e-4)
})

test_that("the search on all the rows follows the valley of bandwidth and lambda to its floor", {
  for (seed in 1:3) {
    set.seed(seed)
    x <- matrix(rnorm(4200), 700)
    y <- sin(x[, 1] + x[, 2]) + x[, 3] * x[, 4] / 2 + rnorm(700, sd = 0.3)
    fit <- by_loo(x, y, search = "scaled")
    in_job(function(job) {
      objective <- exact_objective(fit, fit$design, list(name = "loo"), job)
      loss <- function(shift) {
        kernel <- k_gaussian(bandwidth(fit) * exp(shift[1]))
        log(objective(kernel, 700 * fit$lambda * exp(shift[2]), FALSE))
      }
      least <- optim(c(0, 0), loss, control = list(parscale = c(1, 5), maxit = 40))$value
      expect_lt(log(fit$score) - least, 5e-4)
    })
  }
})

test_that("one predictor among irrelevant ones is found, whether its curve is gentle or fine", {
  for (frequency in c(6, 14, 20)) {
    for (seed in 1:3) {
      set.seed(seed)
      x <- matrix(runif(3200), 400)
      truth <- sin(frequency * x[, 1])
      fit <- kernel_ridge(x, truth + rnorm(400, sd = 0.1))
      expect_lt(sqrt(mean((fitted(fit) - truth)^2)), 0.04)
    }
  }
})

test_that("a weak predictor is kept beside a strong one", {
  set.seed(1)
  x <- matrix(runif(1500), 300)
  y <- sin(8 * x[, 1]) + sin(3 * x[, 2]) / 2 + rnorm(300, sd = 0.05)
  widths <- bandwidth(kernel_ridge(x, y))
  expect_lt(widths[[2]], 3)
  expect_gt(min(widths[3:5]), 10)
})

test_that("learned directions follow their predictors by name", {
  set.seed(1)
  data <- data.frame(a = rnorm(150), b = 3 * rnorm(150), c = 5 + rnorm(150))
  data$y <- sin(data$a + data$b / 6) + rnorm(150, sd = 0.1)
  fit <- kernel_ridge(y ~ a + b + c, data, search = "metric")
  again <- kernel_ridge(y ~ c + a + b, data, kernel = fit$kernel, lambda = fit$lambda)
  expect_equal(fitted(again), fitted(fit))
  expect_equal(summary(again)$directions, summary(fit)$directions)
  expect_error(update(again, kernel = 2 * fit$kernel, solver = "features"), "no random Fourier")
  wide <- matrix(rnorm(10 * 1001), 10)
  expect_error(kernel_ridge(wide, 1:10, search = "metric"), class = "kernfit_error_limit")
})

test_that("a fit whose rank needed no choice says that nothing was tuned", {
  fit <- kernel_ridge(dist ~ speed, cars, bandwidth = 5, lambda = 0.01, solver = "nystrom")
  expect_output(print(fit), "Tuning: +none")
})

test_that("the table holds every evaluation, with the criterion and the rows that scored it", {
  data <- ridge_data(600, 3)
  scored <- 0
  plain <- search_inverse
  local_constants(search_inverse = function(...) {
    scored <<- scored + 1
    plain(...)
  })
  logged <- 0
  log <- log_evaluation
  local_constants(log_evaluation = function(...) {
    logged <<- logged + 1
    log(...)
  })
  fit <- by_loo(data$x, data$y)
  expect_identical(logged, scored)
  expect_named(fit$tuning, c(paste0("bandwidth.x", 1:3), "lambda", "criterion", "rows", "score"))
  expect_setequal(fit$tuning$criterion, c("loo", "reml"))
  last <- subset(fit$tuning, criterion == "loo" & rows == 600)
  expect_identical(
    unlist(last[which.min(last$score), 1:4], use.names = FALSE),
    unname(c(bandwidth(fit), fit$lambda))
  )
  proposal <- tail(subset(fit$tuning, criterion == "reml" & rows == 600), 1)
  again <- kernel_ridge(
    data$x,
    data$y,
    bandwidth = bw_grid(unname(as.matrix(proposal[1:3]))),
    lambda = proposal$lambda,
    criterion = "reml"
  )
  expect_equal(again$score, proposal$score)
})

test_that("a common bandwidth follows units whose squares would underflow", {
  fit <- function(by) kernel_ridge(cars$speed * by, cars$dist, search = "common")
  expect_equal(fitted(fit(1e-200)), fitted(fit(1)), tolerance = 1e-6)
})

test_that("the degrees of freedom that a score has counted are those of the fit", {
  local_constants(first_sample_rows = 60, middle_sample_rows = 60, last_sample_rows = 60)
  rows <- ordinary_rows(150)
  for (criterion in c("loo", "gcv", "reml")) {
    for (data in list(rows, rbind(rows, rows[1:40, ]))) {
      fit <- suppressWarnings(
        kernel_ridge(y ~ a + b, data, kernel = "matern", criterion = criterion),
        classes = "kernfit_warning"
      )
      expect_equal(fit$df, sum(hatvalues(fit)), tolerance = 1e-7)
    }
  }
})
