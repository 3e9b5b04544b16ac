# Small problems: beside `lm()`, and beside KRLS, FastKRR and np on those that their help pages use.

source("bench/harness.R")

# Each problem has `draw(n)` for the predictors, the `truth`, `noise(n)` and its number of `rows`.
problem <- function(rows, draw, truth, noise) {
  list(rows = rows, draw = draw, truth = truth, noise = noise)
}

normal <- function(sd) function(n) stats::rnorm(n, sd = sd)
mixed <- function(n) cbind(stats::rnorm(n), stats::rbinom(n, 1, 0.2))
evenly <- function(n) matrix(seq(-3, 3, length.out = n))
lattice <- function(n) matrix(sample(seq(0, 2 * pi, 0.2), 2 * n, replace = TRUE), n)
cube <- function(n) matrix(stats::runif(3 * n), n)

krls_problems <- list(
  linear = problem(200, mixed, function(x) x[, 1] + x[, 2] / 2, normal(0.15)),
  cubic = problem(200, mixed, function(x) x[, 1]^3 + x[, 2] / 2, normal(0.15)),
  sine = problem(61, evenly, function(x) sin(x[, 1]), normal(0.3)),
  surface = problem(
    200,
    lattice,
    function(x) sin(x[, 1]) * cos(x[, 2]) + 0.5,
    function(n) stats::runif(n) - 0.5
  )
)

wave <- function(rows) problem(rows, cube, function(x) sin(2 * pi * rowMeans(x)^3), normal(0.1))

ours <- function(...) function(x, y) kernfit::kernel_ridge(x, y, ...)
fastkrr <- function(...) function(x, y) FastKRR::fastkrr(x, y, ..., n_threads = 2, verbose = FALSE)

# A contestant's name starts with its package.
self_tuned <- list(kernfit = ours(), "kernfit, reml" = ours(criterion = "reml"))

# The median time, and the error against the truth.
on_samples <- function(task) {
  loadNamespace(sub(",.*", "", task$name))
  runs <- vapply(
    seq_len(task$samples),
    function(seed) {
      set.seed(seed)
      x <- task$draw(task$rows)
      y <- task$truth(x) + task$noise(task$rows)
      new <- task$draw(1000)
      run <- timed(task$fitter(x, y))
      predicted <- predict(run$value, new)
      c(run$seconds, rmse(if (is.list(predicted)) predicted$fit else predicted, task$truth(new)))
    },
    numeric(2)
  )
  list(
    seconds = stats::median(runs[1, ]),
    median_error = stats::median(runs[2, ]),
    mean_error = mean(runs[2, ]),
    its_se = stats::sd(runs[2, ]) / sqrt(task$samples)
  )
}

beside <- function(title, problem, fitters, samples = 100) {
  results <- lapply(stats::setNames(nm = names(fitters)), function(name) {
    in_r(on_samples, c(problem, name = name, fitter = fitters[[name]], samples = samples))
  })
  do.call(report, c(paste0(title, ", ", problem$rows, " rows"), results))
}

# Both minimise the leave-one-out error of a local linear fit.
beside_np <- function(name, formula) {
  np <- in_r(
    function(task) {
      options(np.messages = FALSE)
      loadNamespace("np")
      data <- get(utils::data(list = task$name, package = "np"))
      frame <- stats::model.frame(task$formula, data)
      run <- timed(np::npregbw(xdat = frame[-1], ydat = frame[[1]], regtype = "ll"))
      version <- format(utils::packageVersion("np"))
      list(seconds = run$seconds, score = run$value$fval, version = version, data = data)
    },
    list(name = name, formula = formula),
    np_rscript()
  )
  kernfit <- in_r(
    function(task) {
      run <- timed(kernfit::kernel_smooth(task$formula, task$data), 5)
      list(seconds = run$seconds, score = run$value$score)
    },
    list(formula = formula, data = np$data)
  )
  report(paste("np:", name), kernfit = kernfit, np = np[names(np) != "data"])
}

# The fitters take turns on each sample, so that a change in the machine's pace falls on all alike.
beside_lm <- function(samples) {
  fitters <- list(smooth = kernfit::kernel_smooth, ridge = kernfit::kernel_ridge, lm = stats::lm)
  calls <- c(25, 25, 400)
  seconds <- sapply(seq_len(samples), function(seed) {
    set.seed(seed)
    rows <- data.frame(x = stats::runif(100))
    rows$y <- sin(6 * rows$x) + stats::rnorm(100, sd = 0.3)
    each <- function(fitter, count) {
      timed(
        for (run in seq_len(count)) {
          fitter(y ~ x, rows)
        }
      )$seconds
    }
    mapply(each, fitters, calls) / calls
  })
  times_lm <- function(name) stats::quantile(seconds[name, ] / seconds["lm", ], 1:3 / 4)
  list(
    seconds = apply(seconds, 1, stats::median),
    smooth_times_lm = times_lm("smooth"),
    ridge_times_lm = times_lm("ridge")
  )
}

run_cases(list(
  lm = function() report("Default fits of 100 rows", "smooth, ridge, lm" = in_r(beside_lm, 30)),
  krls = function() {
    krls <- function(x, y) KRLS::krls(x, y, derivative = FALSE, vcov = FALSE, print.level = 0)
    Map(beside, names(krls_problems), krls_problems, list(c(self_tuned, KRLS = krls)))
  },
  # FastKRR's rho of 1 is a Gaussian bandwidth of sqrt(0.5), and a Laplace one of 1.
  fastkrr = function() {
    fixed <- lapply(
      c("FastKRR, pivoted" = "pivoted", "FastKRR, nystrom" = "nystrom", "FastKRR, rff" = "rff"),
      function(way) fastkrr(opt = way, lambda = 1e-4)
    )
    fixed$kernfit <- ours(bandwidth = sqrt(0.5), lambda = 1e-4, intercept = FALSE)
    beside("wave, fixed tuning", wave(50), fixed)
    laplace <- list(
      kernfit = ours(kernel = kernfit::k_exponential(1, metric = "manhattan")),
      FastKRR = fastkrr(kernel = "laplace", opt = "nystrom")
    )
    beside("wave, Laplace kernel, lambda chosen", wave(50), laplace)
    given <- list("kernfit, its bandwidth" = ours(bandwidth = sqrt(0.5)))
    beside("wave", wave(50), c(self_tuned, given, FastKRR = fastkrr()))
  },
  fastkrr_large = function() beside("wave", wave(1000), c(self_tuned, FastKRR = fastkrr()), 3),
  np = function() {
    beside_np("cps71", logwage ~ age)
    beside_np("wage1", lwage ~ female + married + educ + exper + tenure)
  }
))
