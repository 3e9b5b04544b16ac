# Every fitter and solver, behind one way to call it, for the tests that they must all pass.

# `fixed` are the arguments that leave nothing to tune. `...` go to every call.
fitter_entry <- function(name, response, fixed, needs, ...) {
  list(name = name, response = response, fixed = fixed, needs = needs, always = list(...))
}

ridge_entry <- function(response, ...) {
  fitter_entry("kernel_ridge", response, list(bandwidth = 1, lambda = 1e-3), "definite", ...)
}

every_fitter <- list(
  smooth = fitter_entry("kernel_smooth", "y", list(bandwidth = 1), "nonnegative"),
  local_logistic = fitter_entry(
    "kernel_smooth",
    "class",
    list(bandwidth = 1),
    "nonnegative",
    family = "binomial"
  ),
  local_neighbors = fitter_entry(
    "kernel_smooth",
    "y",
    list(),
    "nonnegative",
    bandwidth = bw_neighbors()
  ),
  knn = fitter_entry("kernel_knn", "y", list(k = 2), "nothing"),
  density = fitter_entry("kernel_density", NULL, list(bandwidth = 1), "nonnegative"),
  ridge = ridge_entry("y"),
  cg = ridge_entry("y", solver = "cg", control = kernel_control(cg_tolerance = 1e-9)),
  nystrom = ridge_entry("y", solver = "nystrom", rank = 20),
  features = ridge_entry("y", solver = "features", rank = 40),
  vecchia = ridge_entry("y", solver = "vecchia", rank = 20),
  logistic = ridge_entry("class", family = "binomial"),
  multinomial = ridge_entry("grade", family = "multinomial"),
  coef = fitter_entry(
    "kernel_ridge",
    "y",
    list(bandwidth = 1, lambda = 1e-3),
    "nothing",
    penalty = "coef"
  ),
  # With one predictor, this is the linear-time solver.
  matern = ridge_entry("y", kernel = k_matern()),
  perceptron = fitter_entry(
    "kernel_perceptron",
    "class",
    list(bandwidth = 1, epochs = 5),
    "definite"
  ),
  svm = fitter_entry(
    "kernel_svm",
    "grade",
    list(bandwidth = 1, cost = 3),
    "definite",
    tolerance = 1e-9
  ),
  svr = fitter_entry(
    "kernel_svm",
    "y",
    list(bandwidth = 1, cost = 3, epsilon = 0.1),
    "definite",
    tolerance = 1e-9
  ),
  huber = ridge_entry("y", loss = loss_huber()),
  quantiles = ridge_entry("y", loss = loss_quantile(c(0.3, 0.7))),
  local_median = fitter_entry(
    "kernel_smooth",
    "y",
    list(bandwidth = 1),
    "nonnegative",
    loss = loss_quantile()
  ),
  pca = fitter_entry("kernel_pca", NULL, list(bandwidth = 1), "definite"),
  nystrom_pca = fitter_entry("kernel_pca", NULL, list(bandwidth = 1), "definite", rank = 20),
  cluster = fitter_entry("spectral_cluster", NULL, list(bandwidth = 1), "nonnegative", k = 2),
  embed = fitter_entry("spectral_embed", NULL, list(bandwidth = 1), "nonnegative"),
  labels = fitter_entry("label_propagate", "label", list(bandwidth = 1), "nonnegative")
)

# Runs `check(entry)` as a test of each fitter, but for those named in `but`.
test_every_fitter <- function(description, check, but = NULL) {
  stopifnot(but %in% names(every_fitter))
  for (id in setdiff(names(every_fitter), but)) {
    test_that(paste0(id, ": ", description), {
      check(c(every_fitter[[id]], id = id))
    })
  }
}

# Two groups of rows that touch, with a response for every fitter.
ordinary_rows <- function(count = 48, seed = 1) {
  withr::with_seed(seed, {
    side <- rep_len(0:1, count)
    data <- data.frame(a = 2.5 * side + stats::runif(count, 0, 2.3), b = stats::runif(count, 0, 2))
    data$y <- sin(1.5 * data$a) + data$b^2 / 2 + stats::rnorm(count, sd = 0.2)
    data$class <- factor(data$y + stats::rnorm(count, sd = 0.5) > 0.7, labels = c("low", "high"))
    data$grade <- cut(rank(data$y, ties.method = "first"), 3, c("poor", "fair", "good"))
    data$label <- replace(data$class, seq_len(count) %% 3 == 0, NA)
    data
  })
}

fit_tuned <- function(entry, data, ..., terms = "a + b") {
  formula <- stats::as.formula(paste(entry$response, "~", terms), globalenv())
  arguments <- entry$always
  arguments[...names()] <- list(...)
  withr::with_seed(1, do.call(entry$name, c(list(formula, data), arguments)))
}

fit_fixed <- function(entry, data, ...) {
  entry$always <- c(entry$always, entry$fixed)
  fit_tuned(entry, data, ...)
}

# Predictions as a plain matrix, with scores or probabilities in place of classes.
numbers_at <- function(fit, at) {
  values <- predict(fit, at)
  if (is.factor(values)) {
    scored <- inherits(fit, c("kernel_perceptron", "kernel_svm"))
    values <- predict(fit, at, type = if (scored) "score" else "prob")
  }
  matrix(as.double(values), NROW(values))
}

# Clusters are the same if they put the same rows together.
expect_same_fit <- function(first, second, at, second_at = at, tolerance = 1e-6, times = 1) {
  values <- list(numbers_at(first, at), numbers_at(second, second_at) * times)
  if (inherits(first, "spectral_cluster")) {
    values <- lapply(values, function(clusters) match(clusters, unique(clusters)))
  }
  expect_equal(values[[2]], values[[1]], tolerance = tolerance)
}

# On awkward input `work()` may warn, but only in kernfit's own words. NA needs a warning.
expect_sound <- function(work) {
  warned <- FALSE
  note <- function(warning) {
    warned <<- TRUE
    invokeRestart("muffleWarning")
  }
  values <- suppressMessages(withCallingHandlers(work(), kernfit_warning = note), "kernfit_message")
  expect_true(all(is.finite(values) | (warned & is.na(values) & !is.nan(values))))
}
