# Kernel ridge up to 10,000 rows, beside scikit-learn and kernlab. See docs/benchmarks.md.

source("bench/harness.R")
source("bench/ridge-data.R")

fit_gausspr <- function(data) {
  loadNamespace("kernlab")
  run <- timed(kernlab::gausspr(data$x, data$y, scaled = FALSE, kpar = list(sigma = 1 / 18)))
  chances <- kernlab::predict(run$value, data$new, type = "probabilities")
  list(seconds = run$seconds, log_loss = log_loss(chances, data$truth))
}

# Its prior has variance 1, which is n * lambda = 1.
fit_logistic <- function(data) {
  loadNamespace("kernfit")
  lambda <- 1 / nrow(data$x)
  run <- timed(kernfit::kernel_ridge(
    data$x,
    data$y,
    bandwidth = 3,
    lambda = lambda,
    family = "binomial"
  ))
  chances <- predict(run$value, data$new, type = "prob")
  list(seconds = run$seconds, log_loss = log_loss(chances, data$truth))
}

log_loss <- function(chances, truth) -mean(log(chances[cbind(seq_along(truth), as.integer(truth))]))

oblique_data <- function() {
  set.seed(1)
  directions <- qr.Q(qr(matrix(stats::rnorm(40), 20)))
  truth <- function(x) {
    u <- x %*% directions
    sin(2 * u[, 1]) + u[, 1] * u[, 2] / 2 + cos(2 * u[, 2])
  }
  x <- matrix(stats::rnorm(4000 * 20), 4000)
  new <- matrix(stats::rnorm(4000 * 20), 4000)
  list(x = x, y = truth(x) + stats::rnorm(4000, sd = 0.3), new = new, truth = truth(new))
}

# The share of true values, and of new responses, inside 95% intervals.
coverage <- function(data) {
  curves <- list(
    function(x) sin(6 * x[, 1]),
    function(x) exp(-60 * (x[, 1] - 0.5)^2) + x[, 1],
    function(x) sin(4 * x[, 1]) * cos(3 * x[, 2])
  )
  shares <- vapply(
    seq_len(150),
    function(run) {
      set.seed(run)
      truth <- curves[[run %% 3 + 1]]
      x <- matrix(stats::runif(400 * (1 + (run %% 3 == 2))), 400)
      y <- truth(x) + stats::rnorm(400, sd = 0.3)
      fit <- kernfit::kernel_ridge(x[1:200, ], y[1:200], solver = data$solver, rank = data$rank)
      inside <- function(values, interval) {
        limits <- predict(fit, x[201:400, ], interval = interval)
        mean(limits[, "lwr"] <= values[201:400] & values[201:400] <= limits[, "upr"])
      }
      c(inside(truth(x), "confidence"), inside(y, "prediction"))
    },
    numeric(2)
  )
  list(confidence = mean(shares[1, ]), prediction = mean(shares[2, ]))
}

# The same by fifths of one predictor, under each kind of noise.
coverage_by_fifth <- function(data) {
  draw <- list(
    constant = function(x) stats::rnorm(length(x), sd = 0.3),
    growing = function(x) stats::rnorm(length(x), sd = x^2),
    skewed = function(x) 0.3 * (stats::rexp(length(x)) - 1)
  )[[data$errors]]
  new <- data.frame(x = (1:200 - 0.5) / 200)
  shares <- rowMeans(sapply(1:300, function(seed) {
    set.seed(seed)
    rows <- data.frame(x = stats::runif(200))
    rows$y <- sin(6 * rows$x) + draw(rows$x)
    fit <- kernfit::kernel_ridge(y ~ x, rows, noise = if (data$weighted) kernfit::noise_varying())
    inside <- function(values, interval) {
      limits <- predict(fit, new, interval = interval)
      colMeans(matrix(limits[, "lwr"] <= values & values <= limits[, "upr"], ncol = 5))
    }
    c(inside(sin(6 * new$x), "confidence"), inside(sin(6 * new$x) + draw(new$x), "prediction"))
  }))
  overall_and_range <- function(shares) round(100 * c(mean(shares), range(shares)), 1)
  list(confidence = overall_and_range(shares[1:5]), prediction = overall_and_range(shares[6:10]))
}

run_cases(list(
  fixed = function() {
    data <- simulate_ridge(10000, 10)
    report(
      "Ridge at fixed tuning, 10,000 x 10",
      kernfit = in_r(
        fit_ridge_case,
        with_arguments(data, bandwidth = 3, lambda = 1e-5, solver = "direct")
      ),
      "scikit-learn" = in_python("ridge", "fixed", with_sklearn_settings(data, 3, 1e-5))
    )
  },
  tuned = function() {
    data <- simulate_ridge(2000, 10)
    report(
      "Ridge tuned, 2,000 x 10",
      "kernfit, default" = in_r(fit_ridge_case, data),
      "kernfit, scaled" = in_r(fit_ridge_case, with_arguments(data, search = "scaled")),
      "scikit-learn" = in_python("ridge", "tuned", data)
    )
  },
  digits = function() {
    data <- with_arguments(
      read_digits(10000),
      kernel = kernfit::k_cosine()^5,
      lambda = 0,
      intercept = FALSE
    )
    report("MNIST, first 10,000 rows", kernfit = in_r(fit_ridge_case, data))
  },
  logistic = function() {
    data <- simulate_ridge(5000, 10)
    data[c("y", "truth")] <- lapply(data[c("y", "truth")], function(y) factor(y > 0.6))
    report(
      "Logistic, 5,000 x 10",
      kernfit = in_r(fit_logistic, data),
      kernlab = in_r(fit_gausspr, data)
    )
  },
  metric = function() {
    report(
      "Two oblique directions of 20, 4,000 rows",
      metric = in_r(fit_ridge_case, with_arguments(oblique_data(), search = "metric")),
      each = in_r(fit_ridge_case, with_arguments(oblique_data(), search = "each"))
    )
  },
  fifths = function() {
    by <- function(errors, weighted = FALSE) {
      in_r(coverage_by_fifth, list(errors = errors, weighted = weighted))
    }
    report(
      "Coverage of 95% intervals: overall, and in the worst and best fifth",
      constant = by("constant"),
      growing = by("growing"),
      "growing, weighted" = by("growing", TRUE),
      skewed = by("skewed")
    )
  },
  coverage = function() {
    report(
      "Coverage of 95% intervals, 200 rows",
      direct = in_r(coverage, list(solver = "direct")),
      cg = in_r(coverage, list(solver = "cg")),
      nystrom = in_r(coverage, list(solver = "nystrom", rank = 50)),
      features = in_r(coverage, list(solver = "features", rank = 100))
    )
  }
))
