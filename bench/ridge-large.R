# Kernel ridge on real and large data. See docs/benchmarks.md.

source("bench/harness.R")
source("bench/ridge-data.R")

# Simulated in the contestant's own process, so that the data are held once.
fit_simulated <- function(data) {
  fit_ridge_case(c(simulate_ridge(data$rows, 8), data["arguments"]))
}

# The test set is a fifth of the rows, all complete. ranger refuses missing values, so it gets the
# complete training rows; the others drop the rest themselves.
read_houses <- function() {
  houses <- utils::read.csv(data_file("regression", "california.csv.gz"))
  set.seed(1)
  test <- sample(which(stats::complete.cases(houses)), nrow(houses) %/% 5)
  list(train = houses[-test, ], test = houses[test, ])
}

fit_houses <- function(data) {
  loadNamespace(data$fitter)
  set.seed(1)
  numbers <- setdiff(names(data$train), c("median_house_value", "ocean_proximity"))
  additive <- stats::reformulate(
    c(sprintf("s(%s)", numbers), "ocean_proximity"),
    "median_house_value"
  )
  run <- timed(switch(
    data$fitter,
    kernfit = kernfit::kernel_ridge(median_house_value ~ ., data$train),
    ranger = ranger::ranger(median_house_value ~ ., stats::na.omit(data$train)),
    mgcv = mgcv::gam(additive, data = data$train)
  ))
  predicted <- predict(run$value, data$test)
  if (data$fitter == "ranger") {
    predicted <- predicted$predictions
  }
  list(seconds = run$seconds, error = rmse(predicted, data$test$median_house_value))
}

by_default <- function(name) in_r(fit_ridge_case, read_regression(name))

nystrom_case <- function(rows) {
  in_r(fit_simulated, with_arguments(list(rows = rows), bandwidth = 3, lambda = 1e-7, rank = 2000))
}

run_cases(list(
  mnist = function() {
    data <- with_arguments(
      read_digits(60000),
      kernel = kernfit::k_cosine()^5,
      lambda = 0,
      intercept = FALSE,
      solver = "cg"
    )
    peer <- in_python("ridge", "cholesky", list(size = 10000))
    report(
      "MNIST, 60,000 rows",
      kernfit = in_r(fit_ridge_case, data),
      "OpenBLAS, 10,000 rows" = c(peer, times_216 = 216 * peer$seconds)
    )
  },
  defaults = function() {
    report(
      "Default calls",
      concrete = by_default("concrete"),
      pumadyn32nm = by_default("pumadyn32nm")
    )
  },
  kin40k = function() {
    data <- read_regression("kin40k")
    part <- replace(data, c("x", "y"), list(data$x[1:10000, ], data$y[1:10000]))
    report(
      "kin40k",
      "kernfit, default call" = in_r(fit_ridge_case, data),
      "scikit-learn, 10,000 rows" = in_python(
        "ridge",
        "fixed",
        with_sklearn_settings(part, 2, 1e-6)
      )
    )
  },
  protein = function() report("protein", kernfit = by_default("protein")),
  nystrom = function() {
    data <- with_sklearn_settings(simulate_ridge(200000, 8), 3, 1e-7)
    report(
      "Nystrom, 200,000 x 8, rank 2,000",
      kernfit = nystrom_case(200000),
      "scikit-learn" = in_python("ridge", "nystrom", data)
    )
  },
  millions = function() {
    report("Nystrom, rank 2,000", "200,000" = nystrom_case(2e5), "10,000,000" = nystrom_case(1e7))
  },
  california = function() {
    fitters <- c("kernfit", "ranger", "mgcv")
    results <- lapply(fitters, function(fitter) in_r(fit_houses, c(read_houses(), fitter = fitter)))
    do.call(report, c("California", stats::setNames(results, fitters)))
  }
))
