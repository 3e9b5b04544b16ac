# What must hold of every fitter, on seeded random data.

at <- ordinary_rows(9, seed = 99)

# These draw rows at random, so the order of the rows changes what they draw.
sampling <- c("nystrom", "nystrom_pca", "features", "perceptron")

test_every_fitter("the order of the rows does not matter", but = sampling, function(entry) {
  for (seed in 1:2) {
    data <- ordinary_rows(seed = seed)
    shuffled <- data[withr::with_seed(seed, sample(nrow(data))), ]
    expect_same_fit(fit_tuned(entry, data), fit_tuned(entry, shuffled), at, tolerance = 1e-4)
  }
})

test_every_fitter("a predictor's units and origin do not matter", function(entry) {
  # Sixteenths stay exact beside 1e9.
  data <- transform(ordinary_rows(seed = 3), b = round(16 * b) / 16)
  at$b <- round(16 * at$b) / 16
  if (entry$id == "density") {
    # A column that is never negative has a bound at 0, which no origin can move.
    data$b <- data$b - 1
    at$b <- at$b - 1
  }
  moved <- function(rows) transform(rows, a = a * 1e-6, b = b + 1e9)
  plain <- fit_tuned(entry, data)
  fit <- fit_tuned(entry, moved(data))
  times <- if (entry$id == "density") 1e-6 else 1
  expect_same_fit(plain, fit, at, moved(at), tolerance = 1e-4, times = times)
})

# A machine's weights multiply its cost.
test_every_fitter(
  "the scale of the weights does not matter",
  but = c("svm", "svr"),
  function(entry) {
    data <- ordinary_rows(seed = 4)
    weights <- withr::with_seed(4, stats::rexp(nrow(data)))
    weighted <- function(by) fit_fixed(entry, data, weights = by * weights)
    expect_same_fit(weighted(1), weighted(1e-7), at)
  }
)

by_rows <- c(
  "local_neighbors",
  "knn",
  "coef",
  "nystrom",
  "nystrom_pca",
  "perceptron",
  "cluster",
  "embed",
  "labels"
)

test_every_fitter("whole weights are copies of rows", but = by_rows, function(entry) {
  data <- ordinary_rows(seed = 5)
  times <- withr::with_seed(5, sample(0:3, nrow(data), replace = TRUE))
  copied <- fit_fixed(entry, data[rep(seq_along(times), times), ])
  expect_same_fit(copied, fit_fixed(entry, data, weights = times), at)
})

test_every_fitter("threads and other rows do not move a prediction", function(entry) {
  data <- ordinary_rows(1500, seed = 6)
  fit_with <- function(threads) {
    fit_fixed(entry, data, control = kernel_control(threads = threads))
  }
  fit <- fit_with(1)
  batch <- numbers_at(fit, data)
  expect_identical(numbers_at(fit_with(2), data), batch)
  for (row in c(1, 700, 1500)) {
    expect_lt(max(abs(numbers_at(fit, data[row, ]) - batch[row, ])), 2e-6)
  }
})

test_every_fitter("vector paths agree with the baseline", function(entry) {
  data <- ordinary_rows(300, seed = 7)
  numbers <- function() numbers_at(fit_fixed(entry, data), at)
  baseline <- withr::with_envvar(c(KERNFIT_SIMD = "baseline"), numbers())
  for_each_simd(function() expect_equal(numbers(), baseline, tolerance = 1e-6))
})

test_every_fitter("a fit leaves its function's other variables behind", function(entry) {
  make <- function(data) {
    unrelated <- numeric(1e6)
    shift <- 1
    formula <- stats::as.formula(paste(entry$response, "~ log(a + shift) + b"))
    do.call(entry$name, c(list(formula, quote(data)), entry$fixed, entry$always))
  }
  environment(make) <- list2env(list(entry = entry), parent = asNamespace("kernfit"))
  fit <- make(ordinary_rows())
  saved <- serialize(fit, NULL)
  expect_lt(length(saved), 1e5)
  expect_identical(predict(unserialize(saved), at), predict(fit, at))
})

test_that("a family leaves its function's other variables behind", {
  make <- function(fitter, data) {
    unrelated <- numeric(1e6)
    list(
      fitter(class ~ a, data, bandwidth = 1, family = stats::binomial("probit")),
      fitter(b ~ a, data, bandwidth = 1, family = stats::quasi("log", "mu"))
    )
  }
  for (fitter in c(kernel_smooth, kernel_ridge)) {
    expect_lt(length(serialize(make(fitter, ordinary_rows()), NULL)), 3e5)
  }
})

test_every_fitter("a fit keeps no machine's defaults", function(entry) {
  fit <- withr::with_options(list(kernfit.threads = 1, kernfit.memory = 1e9), fit_fixed(entry, at))
  expect_named(fit$control, c("tolerance", "cg_tolerance"))
})

test_that("a fit keeps the memory that it was given, until an option overrules it", {
  fit <- kernel_smooth(
    y ~ a,
    ordinary_rows(200),
    bandwidth = 1,
    control = kernel_control(memory = 2e5)
  )
  expect_error(smoother_weights(fit), class = "kernfit_error_memory")
  withr::local_options(kernfit.memory = 1e9)
  expect_equal(dim(smoother_weights(fit)), c(200, 200))
})

test_that("`bandwidth` goes to the kernels that have room for it, in any order", {
  data <- ordinary_rows()
  kernels <- list(k_matern(1), k_exponential())
  for (entry in every_fitter[c("smooth", "density", "ridge", "perceptron")]) {
    for (terms in c("a", "a + b")) {
      for (kernel in list(kernels, rev(kernels))) {
        fit <- fit_tuned(entry, data, kernel = kernel, bandwidth = 0.3, terms = terms)
        expect_true(all(bandwidth(fit) == if (fit$kernel$type == "matern") 1 else 0.3))
      }
    }
  }
})
