wavy_data <- function(n, d = 1) {
  x <- matrix(runif(n * d), n)
  data.frame(x = x, y = sin(8 * x[, 1]) + rnorm(n, sd = 0.3))
}

test_that("each criterion is its formula", {
  set.seed(1)
  data <- wavy_data(60)
  weights <- rexp(60)
  values <- oracle_gaussian(data$x, bandwidth = 0.1)
  smoother <- function(values) oracle_smoother(data$x, data$x, values, 1, weights)
  error <- function(values) weighted.mean((data$y - smoother(values) %*% data$y)^2, weights)
  fit <- function(criterion) {
    kernel_smooth(data$x, data$y, weights, bandwidth = bw_grid(0.1), criterion = criterion)
  }
  df <- sum(diag(smoother(values)))
  expect_equal(fit("loo")$score, error(values * (1 - diag(60))))
  expect_equal(fit("gcv")$score, error(values) / (1 - df / 60)^2)
  expect_equal(log(fit("aicc")$score) + 1, log(error(values)) + (1 + df / 60) / (1 - (df + 2) / 60))
  expect_equal(fit("gcv")$cv_error, fit("loo")$score)
  for (criterion in list(cv_folds(5), cv_folds(Inf, groups = rep(1:20, 3)))) {
    folded <- fit(criterion)
    folds <- folded$criterion$groups
    expect_equal(folded$score, error(values * outer(folds, folds, `!=`)))
  }
})

test_that("the gradient of the criterion is right", {
  set.seed(2)
  data <- transform(wavy_data(80, 2), g = gl(2, 40))
  fit <- kernel_smooth(y ~ ., data, weights = rexp(80), bandwidth = 1)
  in_job(function(job) {
    score <- smoother_scorer(fit_data(fit, job), list(name = "loo"), NULL, job)
    for (make in list(k_gaussian, k_matern, function(widths) 2 * k_biweight(3 * widths))) {
      at <- function(logs, ...) score(list(kernel = make(exp(logs)), degree = 1), ...)
      logs <- log(c(0.2, 0.4, 0.8))
      expect_within(
        attr(at(logs, 3L), "gradient")[1:3],
        differences(at, logs, at(logs), step = 1e-6),
        1e-5
      )
    }
  })
})

test_that("the choice follows the units, and ignores the origin and the order of the rows", {
  set.seed(3)
  for (d in 1:2) {
    data <- wavy_data(150, d)
    data$y <- data$y + cos(5 * data[[d]])
    fit <- kernel_smooth(y ~ ., data)
    shuffled <- sample(150)
    moved <- data[shuffled, ]
    moved[[1]] <- moved[[1]] * 1e-6
    moved$y <- moved$y * 1e8
    other <- kernel_smooth(y ~ ., moved)
    expect_equal(bandwidth(other) * c(1e6, 1)[1:d], bandwidth(fit), tolerance = 1e-4)
    expect_equal(fitted(other) / 1e8, fitted(fit)[shuffled], tolerance = 1e-5)
    data[[1]] <- data[[1]] + 1e9
    expect_equal(fitted(kernel_smooth(y ~ ., data)), fitted(fit), tolerance = 1e-3)
  }
})

test_that("copies, ties and outliers do not spoil the bandwidth", {
  skip_if_not_installed("MASS")
  clean <- kernel_smooth(accel ~ times, MASS::mcycle)
  doubled <- kernel_smooth(accel ~ times, rbind(MASS::mcycle, MASS::mcycle))
  expect_within(bandwidth(doubled), 1.5, 0.1)
  expect_output(print(doubled), "duplicate rows")
  outlier <- kernel_smooth(accel ~ times, rbind(MASS::mcycle, c(1e5, 0)))
  expect_equal(bandwidth(outlier), bandwidth(clean), tolerance = 1e-3)
  set.seed(4)
  for (x in list(c(rep(3, 7), 8), c(rep(0, 8), 1, 2), round(rnorm(300, sd = 2)))) {
    expect_gte(bandwidth(kernel_smooth(x, x^2 + rnorm(length(x)))), 0.2)
  }
  clusters <- c(runif(100), 1e4 + runif(100))
  expect_lt(bandwidth(kernel_smooth(clusters, sin(10 * clusters) + rnorm(200, sd = 0.1))), 0.1)
})

test_that("irrelevant and constant predictors are smoothed away", {
  set.seed(5)
  fits <- replicate(7, kernel_smooth(y ~ ., transform(wavy_data(200, 2), g = gl(3, 1, 200))), FALSE)
  widths <- sapply(fits, bandwidth)
  expect_lt(max(widths["x.1", ]), 0.1)
  # By chance, cross-validation sometimes prefers a finite bandwidth.
  expect_gt(min(apply(widths[c("x.2", "g"), ], 1, median)), 1)
  fit <- fits[[which.max(widths["x.2", ])]]
  expect_match(summary(fit)$facts[["Relevance"]], "x.2.* smoothed away, but for a linear trend")
  expect_message(
    fit <- kernel_smooth(y ~ ., transform(wavy_data(50), same = 1)),
    "`same` is constant"
  )
  expect_identical(bandwidth(fit)[["same"]], Inf)
  expect_identical(min(fit$tuning$score), fit$score)
})

test_that("the search finds what a fine grid does", {
  set.seed(6)
  data <- wavy_data(200, 4)
  data$y <- data$y + 3 * (data$x.2 - 0.5)^2
  steps <- exp(seq(log(0.02), log(2), length.out = 9))
  grid <- bw_grid(expand.grid(x.1 = steps, x.2 = steps, x.3 = 100, x.4 = 100))
  expect_lte(kernel_smooth(y ~ ., data)$score, kernel_smooth(y ~ ., data, bandwidth = grid)$score)
  expect_length(unique(bandwidth(kernel_smooth(y ~ ., data, search = "common"))), 1)
  scaled <- bandwidth(kernel_smooth(y ~ ., data, search = "scaled")) / sapply(data[1:4], sd)
  expect_lt(diff(range(scaled)), 1e-10)
  kernels <- kernel_smooth(y ~ x.1, data, kernel = list("box", "epanechnikov", "gaussian"))
  expect_length(unique(kernels$tuning$kernel), 3)
  expect_identical(min(kernels$tuning$score), kernels$score)
})

test_that("a search that starts on a sample ends at the best score of all the rows", {
  set.seed(7)
  for (d in 1:2) {
    data <- wavy_data(10000, d)
    data$y <- data$y + cos(6 * data[[d]])
    fit <- kernel_smooth(y ~ ., data)
    expect_equal(fit$score, mean(residuals(fit, "loo")^2))
    expect_identical(min(fit$tuning$score), fit$score)
    for (multiple in c(0.8, 1.25)) {
      expect_gt(
        mean(residuals(update(fit, bandwidth = multiple * bandwidth(fit)), "loo")^2),
        fit$score
      )
    }
  }
  expect_output(print(fit), "within 1e-06")
})

test_that("without sums in linear time, the criterion is taken on a sample, and print() says so", {
  set.seed(8)
  fit <- kernel_smooth(y ~ ., wavy_data(6000, 4), bandwidth = bw_grid(c(0.1, 0.5)))
  expect_lt(fit$scored_rows, 6000)
  expect_output(print(fit), "scored on [0-9,]+ of the rows", width = 200)
})

test_that("the number of neighbours is chosen", {
  skip_if_not_installed("MASS")
  fit <- kernel_smooth(accel ~ times, MASS::mcycle, kernel = "tricube", bandwidth = bw_neighbors())
  expect_equal(fit$score, mean(residuals(fit, "loo")^2))
  expect_lt(fit$score, 560)
  expect_identical(fitted(update(fit, bandwidth = bw_neighbors(fit$neighbors))), fitted(fit))
  expect_warning(
    update(fit, bandwidth = bw_neighbors(c(60, 80, 100))),
    class = "kernfit_warning_limit"
  )
})

test_that("few rows, perfect fits and limits are handled", {
  expect_warning(expect_warning(two <- kernel_smooth(1:2, c(1, 3)), "degree"), "rule of thumb")
  expect_true(all(is.finite(fitted(two))))
  expect_warning(kernel_smooth(1:3, c(1, 3, 2), degree = 3, bandwidth = 1), "so it is 2")
  expect_warning(kernel_smooth(1:3, c(1, 3, 2), criterion = "aicc"), "rule of thumb")
  expect_equal(predict(kernel_smooth(1:20, 3 * 1:20), 100), 300)
  expect_equal(fitted(kernel_smooth(1:20, rep(7, 20))), rep(7, 20))
  expect_warning(
    kernel_smooth(dist ~ speed, cars, bandwidth = bw_grid(c(0.5, 0.7, 1))),
    class = "kernfit_warning_limit"
  )
})
