# The default call of ridge on maps, long series and many rows. See docs/benchmarks.md.

source("bench/harness.R")
source("bench/ridge-data.R")

read_satellite <- function() {
  table <- utils::read.csv(data_file("spatial", "satellite.csv.gz"))
  list(train = table[table$test == 0, ], test = table[table$test == 1, ])
}

satellite_by_kernfit <- function(data) {
  loadNamespace("kernfit")
  fit <- timed(kernfit::kernel_ridge(temp ~ lon + lat, data$train))
  found <- timed(predict(fit$value, data$test, interval = "prediction"))
  truth <- data$test$temp
  list(
    fit_seconds = fit$seconds,
    prediction_seconds = found$seconds,
    error = rmse(found$value[, "fit"], truth),
    coverage = mean(truth >= found$value[, "lwr"] & truth <= found$value[, "upr"])
  )
}

satellite_by_gpgp <- function(data) {
  loadNamespace("GpGp")
  set.seed(1)
  places <- lapply(data, function(rows) as.matrix(rows[c("lon", "lat")]))
  trends <- lapply(places, function(place) cbind(1, place))
  fit <- timed(
    GpGp::fit_model(
      data$train$temp,
      places$train,
      trends$train,
      "exponential_isotropic",
      silent = TRUE
    )
  )
  found <- timed(GpGp::predictions(fit$value, places$test, trends$test))
  list(
    fit_seconds = fit$seconds,
    prediction_seconds = found$seconds,
    error = rmse(found$value, data$test$temp)
  )
}

# Waves whose amplitudes fall as a Brownian surface's do, from one cycle across the cube to 1,000.
rough_function <- function(x) {
  set.seed(100)
  cycles <- 1000^seq(0, 1, length.out = 200)
  total <- 0
  for (count in cycles) {
    direction <- stats::rnorm(ncol(x))
    angles <- x %*% (2 * pi * count * direction / sqrt(sum(direction^2)))
    total <- total + sin(c(angles) + stats::runif(1, 0, 2 * pi)) / sqrt(count)
  }
  total / 4
}

# Functions on the unit cube, each with its number of predictors and its noise's standard deviation.
field <- function(name) {
  smooth <- function(x) sin(5 * x[, 1] * x[, 2]) + cos(3 * rowSums(x) / sqrt(ncol(x)))
  switch(
    name,
    smooth2 = list(2, 0.3, smooth),
    rough2 = list(2, 0.1, rough_function),
    smooth8 = list(8, 0.3, smooth),
    rough8 = list(8, 0.1, rough_function),
    daily = list(1, 2, function(x) 10 * sin(2 * pi * x * 2400 / 8760) + 2 * sin(200 * pi * x)),
    ripples1 = list(1, 0.5, function(x) sin(3 * x) + 0.3 * sin(300 * x)),
    ripples2 = list(2, 0.5, function(x) sin(3 * x[, 1]) + sin(60 * x[, 1]) * sin(60 * x[, 2]) / 2)
  ) |>
    stats::setNames(c("columns", "noise", "truth"))
}

# The error against the truth at 2,000 new points. The daily cycle's rows are the hours.
fit_field <- function(data) {
  field <- field(data$name)
  fitter <- getExportedValue("kernfit", data$fitter %||% "kernel_ridge")
  set.seed(data$seed)
  x <- matrix(stats::runif(data$rows * field$columns), data$rows)
  if (data$name == "daily") {
    x[] <- seq_len(data$rows) / data$rows
  }
  new <- matrix(stats::runif(2000 * field$columns), 2000)
  noise <- stats::rnorm(data$rows, sd = field$noise)
  y <- c(field$truth(x)) + noise
  run <- timed(fitter(x, y))
  list(
    seconds = run$seconds,
    error = rmse(predict(run$value, new), c(field$truth(new))),
    solver = paste(c(run$value$solver, run$value$rank), collapse = " ")
  )
}

`%||%` <- function(value, otherwise) if (is.null(value)) otherwise else value

over_seeds <- function(seeds, ...) {
  runs <- lapply(seeds, function(seed) in_r(fit_field, list(..., seed = seed)))
  figure <- function(name) sapply(runs, `[[`, name)
  list(
    seconds = stats::median(figure("seconds")),
    error = mean(figure("error")),
    worst = max(figure("error")),
    solver = unique(figure("solver")),
    peak_gib = max(figure("peak_gib"))
  )
}

report_sizes <- function(name, sizes, seeds) {
  results <- lapply(sizes, function(rows) over_seeds(seeds(rows), name = name, rows = rows))
  do.call(report, c(name, stats::setNames(results, format(sizes, big.mark = ",", scientific = 9))))
}

doubling_case <- function(name) {
  seeds <- function(rows) seq_len(c(4, 2, 1)[findInterval(rows, c(0, 10000, 40000))])
  function() report_sizes(name, c(1000 * 2^(0:7), 300000), seeds)
}

# Either side of each size at which the tuning or the solver changes.
switch_case <- function(name, sizes) {
  function() report_sizes(name, c(rbind(sizes, sizes + 10)), function(rows) 1)
}

fit_logistic <- function(data) {
  loadNamespace("kernfit")
  simulated <- simulate_ridge(50000, 10)
  classes <- lapply(simulated[c("y", "truth")], function(y) {
    as.double(y + stats::rlogis(y) / 2 > 0.6)
  })
  run <- timed(kernfit::kernel_ridge(simulated$x, classes$y, family = data$family))
  list(
    seconds = run$seconds,
    brier = mean((predict(run$value, simulated$new, type = "response") - classes$truth)^2),
    solver = run$value$solver
  )
}

run_cases(list(
  satellite = function() {
    data <- read_satellite()
    report(
      "Satellite temperatures",
      kernfit = in_r(satellite_by_kernfit, data),
      GpGp = in_r(satellite_by_gpgp, data)
    )
  },
  million = function() report_sizes("rough2", c(1e5, 1e6), function(rows) 1),
  detail = function() {
    for (name in c("daily", "ripples1", "ripples2")) {
      rows <- if (name == "daily") 2400 else 76000
      report(
        name,
        ridge = over_seeds(1:10, name = name, rows = rows),
        smoother = over_seeds(1:10, name = name, rows = rows, fitter = "kernel_smooth")
      )
    }
  },
  smooth2 = doubling_case("smooth2"),
  rough2 = doubling_case("rough2"),
  smooth8 = doubling_case("smooth8"),
  rough8 = doubling_case("rough8"),
  switches = function() {
    for (name in c("smooth2", "rough2", "smooth8", "rough8")) {
      switch_case(name, c(500, 1200, 2500, 5000, 75000))()
    }
  },
  logistic = function() {
    report(
      "Two classes, 50,000 x 10",
      "least squares" = in_r(fit_logistic, list()),
      logistic = in_r(fit_logistic, list(family = "binomial"))
    )
  }
))
