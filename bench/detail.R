# Ridge's default where the detail is uneven. `--library=FOLDER` runs another build of kernfit, and
# `--samples=N` sets the seeds for each figure.

source("bench/harness.R")

option <- function(name, default) {
  c(sub(".*=", "", grep(paste0("^--", name, "="), commandArgs(), value = TRUE)), default)[1]
}
library(kernfit, lib.loc = option("library", "local/library"))
samples <- as.integer(option("samples", 20))
options(kernfit.threads = 1)

# The first three are Donoho and Johnstone's.
uneven_curves <- list(
  Doppler = function(x) sqrt(x * (1 - x)) * sin(2.1 * pi / (x + 0.05)),
  blocks = function(x) {
    places <- c(10, 13, 15, 23, 25, 40, 44, 65, 76, 78, 81) / 100
    c(outer(x, places, `>`) %*% c(4, -5, 3, -4, 5, -4.2, 2.1, 4.3, -3.1, 2.1, -4.2))
  },
  HeaviSine = function(x) 4 * sin(4 * pi * x) - sign(x - 0.3) - sign(0.72 - x),
  `one step` = function(x) as.double(x > 0.5),
  `narrow peak` = function(x) sin(4 * x - 2) + 2 * exp(-((x - 0.5) / 0.02)^2),
  `flat, then waves` = function(x) (x > 0.5) * sin(24 * pi * x),
  sine = function(x) sin(4 * pi * x)
)

# Errors are at 800 uniform rows, over the noise's standard deviation, which is a quarter of the
# curve's.
uneven_case <- function(fitter = kernel_ridge) {
  trial <- function(curve) {
    x <- stats::runif(800)
    sd <- stats::sd(curve(x)) / 4
    y <- curve(x) + stats::rnorm(800, sd = sd)
    seconds <- system.time(fit <- fitter(x, y), gcFirst = FALSE)[[1]]
    c(error = rmse(fitted(fit), curve(x)) / sd, seconds = seconds)
  }
  of_curve <- function(curve) {
    runs <- over_seeds(function() trial(curve), samples)
    c(colMeans(runs), worst = max(runs[, "error"]))
  }
  print(signif(t(vapply(uneven_curves, of_curve, numeric(3))), 3))
}

adaptive_case <- function() {
  uneven_case(function(x, y) mgcv::gam(y ~ s(x, bs = "ad", k = 60), method = "REML"))
}

# The percentage of 95% bands that cover, in the fifth that holds the feature and in all, on 200
# rows.
coverage_case <- function() {
  curves <- list(
    bump = function(x) sin(4 * x - 2) + 2 * exp(-((x - 0.5) / 0.06)^2),
    `narrow peak` = uneven_curves$`narrow peak`,
    corner = function(x) 6 * abs(x - 0.5),
    cusp = function(x) 3 * sqrt(abs(x - 0.5)),
    step = function(x) 2 * (x > 0.5)
  )
  grid <- seq(0.0025, 0.9975, 0.005)
  trial <- function(curve) {
    x <- stats::runif(200)
    fit <- kernel_ridge(x, curve(x) + stats::rnorm(200, sd = 0.3))
    band <- predict(fit, grid, interval = "confidence")
    covers <- band[, "lwr"] <= curve(grid) & curve(grid) <= band[, "upr"]
    100 * c(fifth = mean(covers[abs(grid - 0.5) < 0.1]), all = mean(covers))
  }
  of_curve <- function(curve) colMeans(over_seeds(function() trial(curve), 5 * samples))
  print(round(t(vapply(curves, of_curve, numeric(2))), 1))
}

# Seven centiles of the Dutch boys' body mass index, with a fifth held out.
centiles_case <- function() {
  boys <- gamlss.data::dbbmi
  levels <- c(0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97)
  trial <- function() {
    held <- sample(nrow(boys), nrow(boys) / 5)
    loss <- function(fit) {
      misses <- boys$bmi[held] - predict(fit, boys[held, ])
      mean(misses * (rep(levels, each = length(held)) - (misses < 0)))
    }
    seconds <- system.time(
      fit <- kernel_ridge(bmi ~ age, boys[-held, ], loss = loss_quantile(levels))
    )[[1]]
    peer <- suppressWarnings(quantreg::rq(bmi ~ splines::ns(age^(1 / 3), 8), levels, boys[-held, ]))
    c(kernfit = loss(fit), rq = loss(peer), seconds = seconds)
  }
  print(colMeans(over_seeds(trial, samples / 4)))
}

run_cases(list(
  uneven = uneven_case,
  adaptive = adaptive_case,
  coverage = coverage_case,
  centiles = centiles_case
))
