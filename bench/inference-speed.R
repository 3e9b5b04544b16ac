# The time of additive fits, average effects and permutation tests, beside their peers.

source("bench/harness.R")

additive_case <- function() {
  set.seed(1)
  rows <- mgcv::gamSim(1, 1e5, verbose = FALSE)
  scored <- function(run, rows) {
    list(seconds = run$seconds, rmse = rmse(stats::fitted(run$value), rows$f))
  }
  peer <- function(fitter, size = 10, ...) {
    work <- function(data) {
      library(mgcv)
      formula <- stats::reformulate(sprintf("s(x%d, k = %d)", 0:3, data$size), "y")
      data$scored(
        timed(do.call(data$fitter, c(list(formula, data = data$rows), data$more))),
        data$rows
      )
    }
    in_r(
      work,
      list(rows = rows, fitter = fitter, size = size, more = list(...), scored = scored),
      np_rscript()
    )
  }
  report(
    "Four additive terms, 100,000 rows",
    kernfit = in_r(
      function(data) {
        data$scored(
          timed(kernfit::kernel_ridge(y ~ k(x0) + k(x1) + k(x2) + k(x3), data$rows), 3),
          data$rows
        )
      },
      list(rows = rows, scored = scored)
    ),
    gam = peer("gam", method = "REML"),
    bam = peer("bam"),
    `bam, discrete` = peer("bam", discrete = TRUE),
    `bam, discrete, k = 30` = peer("bam", 30, discrete = TRUE)
  )
}

krls_case <- function() {
  set.seed(1)
  x <- matrix(stats::rnorm(2e4), 2000)
  data <- list(
    x = x,
    y = sin(x[, 1]) + x[, 2] * x[, 3] / 2 + x[, 4] / 3 + stats::rnorm(2000, sd = 0.5)
  )
  peer <- in_r(
    function(data) {
      run <- timed(KRLS::krls(data$x, data$y, print.level = 0, approx = "none"))
      c(run["seconds"], run$value[c("sigma", "lambda", "avgderivatives")])
    },
    data
  )
  ours <- function(given) {
    work <- function(data) {
      run <- timed(kernfit::average_effects(do.call(kernfit::kernel_ridge, data$arguments)), 3)
      list(seconds = run$seconds, difference = max(abs(run$value$estimate - data$slopes)))
    }
    in_r(
      work,
      list(arguments = c(list(x, data$y - mean(data$y)), given), slopes = c(peer$avgderivatives))
    )
  }
  kernel <- list(bandwidth = apply(x, 2, stats::sd) * sqrt(peer$sigma / 2), intercept = FALSE)
  report(
    "Average effects, 2,000 x 10, with the fit",
    KRLS = peer[c("seconds", "peak_gib")],
    `at its settings` = ours(c(kernel, lambda = peer$lambda / 2000)),
    `lambda tuned` = ours(c(kernel, criterion = "loo")),
    default = ours(NULL)
  )
}

tests_case <- function() {
  set.seed(1)
  data <- list(x = matrix(stats::rnorm(5e4), 5000), y = matrix(stats::rnorm(5e4), 5000))
  contestant <- function(test) {
    in_r(function(data) timed(data$test(data$x, data$y)$p.value), c(data, test = test))
  }
  report(
    "Two samples, 5,000 x 10, 999 permutations",
    kernfit = contestant(function(x, y) kernfit::kernel_test(x, gl(2, 2500))),
    energy = contestant(function(x, y) energy::eqdist.etest(x, c(2500, 2500), R = 999))
  )
  report(
    "Independence, the same",
    kernfit = contestant(function(x, y) kernfit::kernel_test(x, y, "independent")),
    dHSIC = contestant(function(x, y) dHSIC::dhsic.test(x, y, method = "permutation", B = 999))
  )
}

run_cases(list(additive = additive_case, krls = krls_case, tests = tests_case))
