# Kernels of several parts, and inputs whose time must stay in proportion.
source("bench/harness.R")

co2_rows <- function() {
  air <- data.frame(year = as.vector(time(co2)), ppm = as.vector(co2))
  split(air, ifelse(air$year < 1991, "train", "test"))
}

# The covariance at the logarithms of four bandwidths and of three weights over the noise's.
co2_covariance <- function(logs, x, z = x) {
  v <- exp(logs)
  d <- outer(x, z, `-`)
  s <- sqrt(5) * abs(d) / v[4]
  v[5] *
    exp(-(d / v[1])^2 / 2) +
    v[6] * exp(-(sin(pi * d) / pi / v[2])^2 / 2 - (d / v[3])^2 / 2) +
    v[7] * (1 + s + s^2 / 3) * exp(-s)
}

# The restricted log likelihood, with the mean integrated out and the noise's variance profiled.
co2_likelihood <- function(logs, rows) {
  root <- chol(co2_covariance(logs, rows$year) + diag(nrow(rows)))
  white <- backsolve(root, cbind(1, rows$ppm - mean(rows$ppm)), transpose = TRUE)
  free <- nrow(rows) - 1
  squares <- sum(lm.fit(white[, 1, drop = FALSE], white[, 2])$residuals^2)
  log_determinant <- 2 * sum(log(diag(root))) + log(mean(white[, 1]^2))
  -(free * (log(2 * pi * squares / free) + 1) + log_determinant) / 2
}

co2_results <- function(logs, rows) {
  train <- rows$train
  covariance <- co2_covariance(logs, train$year) + diag(nrow(train))
  coefs <- solve(rbind(c(0, rep(1, nrow(train))), cbind(1, covariance)), c(0, train$ppm), tol = 0)
  predicted <- cbind(1, co2_covariance(logs, rows$test$year, train$year)) %*% coefs
  likelihood <- format(co2_likelihood(logs, train), digits = 7)
  list(likelihood = likelihood, rmse = rmse(predicted, rows$test$ppm))
}

case_co2 <- function() {
  rows <- co2_rows()
  ours <- in_r(
    function(train) {
      library(kernfit)
      kernel <- k_gaussian() + k_periodic(period = 1) * k_gaussian() + k_matern()
      run <- timed(kernel_ridge(ppm ~ year, train, kernel = kernel, criterion = "reml"), 5)
      fit <- run$value
      weights <- vapply(fit$kernel$parts, `[[`, 0, "multiple") / (nrow(train) * fit$lambda)
      list(seconds = run$seconds, logs = log(unname(c(unlist(bandwidth(fit)), weights))))
    },
    rows$train
  )
  set.seed(1)
  starts <- replicate(10, log(c(30, 0.3, 30, 1, 1e4, 100, 1)) + rnorm(7), FALSE)
  loss <- function(logs) tryCatch(-co2_likelihood(logs, rows$train), error = function(error) 1e6)
  plain <- timed(lapply(starts, nlminb, loss))
  best <- plain$value[[which.min(vapply(plain$value, `[[`, 0, "objective"))]]
  peer <- function(start, restarts) {
    found <- in_python("ridge", "co2", c(rows$train, list(start = start, restarts = restarts)))
    logs <- unlist(found[paste0("log", 1:7)])
    c(found[c("seconds", "peak_gib")], co2_results(logs, rows))
  }
  ones <- c(1, 1 / (2 * pi), rep(1, 5))
  report(
    "co2 before 1991: trend, yearly cycle and short-term part",
    kernfit = c(ours[c("seconds", "peak_gib")], co2_results(ours$logs, rows)),
    `plain R, ten starts` = c(seconds = plain$seconds, co2_results(best$par, rows)),
    `scikit-learn, defaults` = peer(ones, 0),
    `with 3 restarts` = peer(ones, 3),
    `with 9 restarts` = peer(ones, 9),
    `from an informed start` = peer(c(50, 0.2, 100, 1, 2500, 4, 0.25), 0)
  )
}

# CPU seconds on one thread, for inputs that are alike.
time_pairs <- function(data) {
  library(kernfit)
  options(kernfit.threads = 1)
  seconds <- function(code) sum(system.time(code)[1:2])
  repeated <- function(fit) median(replicate(5, seconds(fit())))
  surface <- function(n, family = NULL) {
    set.seed(1)
    x <- matrix(runif(5 * n), n)
    f <- 2 * sin(pi * x[, 1] * x[, 2]) + 4 * (x[, 3] - 0.5)^2 + 2 * x[, 4] + x[, 5]
    y <- if (is.null(family)) f + rnorm(n, sd = 0.3) else rbinom(n, 1, plogis(f - 3))
    seconds(kernel_ridge(x, y, family = family))
  }
  set.seed(1)
  stones <- ggplot2::diamonds[1:2500, ]
  x <- runif(10000)
  y <- sin(6 * x) + rnorm(10000, sd = 0.3)
  fitting <- seconds(fit <- kernel_ridge(x, y))
  interval <- function() seconds(predict(fit, 0.5, interval = "confidence"))
  list(
    `iris: multinomial, least squares` = c(
      repeated(function() kernel_ridge(Species ~ ., iris, family = "multinomial")),
      repeated(function() kernel_ridge(Species ~ ., iris))
    ),
    `diamonds: duplicates, jittered` = c(
      seconds(kernel_ridge(price ~ carat, stones)),
      seconds(kernel_ridge(price ~ jitter(carat), stones))
    ),
    `interval, next, summary, fit` = c(interval(), interval(), seconds(summary(fit)), fitting),
    `4,990 and 5,010 rows` = c(surface(4990), surface(5010)),
    `binomial, 4,990 and 5,010` = c(surface(4990, "binomial"), surface(5010, "binomial"))
  )
}

run_cases(list(
  co2 = case_co2,
  proportion = function() {
    do.call(report, c("Time in proportion", lapply(in_r(time_pairs), function(s) list(value = s))))
  }
))
