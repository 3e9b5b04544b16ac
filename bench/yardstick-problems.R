# The yardstick's simulated curves and surfaces. Each has a `truth`, a `draw` of predictors, the
# noise's `sd`, the numbers of `rows` to try, and a `basis` size that is large enough for mgcv.
simulated_problems <- function() {
  uniform <- function(columns) function(n) matrix(runif(n * columns), n)
  problem <- function(truth, rows, draw = uniform(1), sd = 0.3, basis = 20) {
    list(truth = truth, rows = rows, draw = draw, sd = sd, basis = basis)
  }
  friedman <- function(x) {
    2 * sin(pi * x[, 1] * x[, 2]) + 4 * (x[, 3] - 0.5)^2 + 2 * x[, 4] + x[, 5]
  }
  list(
    smooth = problem(function(x) sin(6 * x[, 1]), c(50, 400, 5000)),
    rough = problem(function(x) 2 * abs(x[, 1] - 0.3) + (x[, 1] > 0.7), c(50, 400), basis = 40),
    wiggly = problem(function(x) sin(40 * x[, 1]), c(100, 1000), basis = 45),
    ripples = problem(
      function(x) sin(3 * x[, 1]) + 0.15 * sin(120 * x[, 1]),
      c(400, 2000),
      basis = 120
    ),
    gappy = problem(
      function(x) sin(3 * x[, 1]),
      c(120, 1000),
      function(n) cbind(runif(n, 0, 2) + 8 * (runif(n) < 0.5)),
      basis = 40
    ),
    skewed = problem(function(x) sin(2 * log(x[, 1])), c(100, 400), function(n) cbind(rlnorm(n))),
    tied = problem(
      function(x) sin(x[, 1] / 3),
      c(50, 1000),
      function(n) cbind(sample(20, n, TRUE)),
      basis = 10
    ),
    noise = problem(function(x) 0 * x[, 1], c(50, 400)),
    `smooth surface` = problem(
      function(x) sin(5 * x[, 1]) * cos(3 * x[, 2]),
      c(50, 300, 1500),
      uniform(2)
    ),
    `rough surface` = problem(
      function(x) (x[, 1] + x[, 2] > 1) + abs(x[, 1] - x[, 2]),
      c(100, 600),
      uniform(2)
    ),
    `5 of 10 predictors` = problem(friedman, c(100, 600), uniform(10)),
    `1 of 8 predictors` = problem(function(x) sin(14 * x[, 1]), c(100, 400), uniform(8)),
    `6 alike` = problem(function(x) sin(rowSums(x)), c(50, 300), uniform(6)),
    `noise in 5` = problem(function(x) 0 * x[, 1], c(50, 300), uniform(5))
  )
}

# One seed's `error` against the truth at new rows, as a share of the noise's sd; the `printed`
# error over the true error of a new response; and the CPU `seconds`. Errors are root mean squares.
simulated_trial <- function(fitter, problem, rows, seed) {
  set.seed(seed)
  x <- problem$draw(rows)
  y <- problem$truth(x) + rnorm(rows, sd = problem$sd)
  new <- problem$draw(1000)
  seconds <- cpu_seconds(fit <- suppressWarnings(fitter(x, y, problem)))
  squares <- mean((fit$predict(new) - problem$truth(new))^2, na.rm = TRUE)
  c(
    error = sqrt(squares) / problem$sd,
    printed = sqrt((fit$printed %||% NA) / (squares + problem$sd^2)),
    seconds = seconds
  )
}

# The same for one split of a table, where the error is the test RMSE or the Brier score's root.
# The time includes the predictions, which calibrate the probabilities.
table_trial <- function(split) {
  set.seed(1)
  quiet <- function(code) suppressMessages(suppressWarnings(code))
  test <- with_known_levels(split$test, split$train)
  start <- proc.time()
  fit <- quiet(kernfit::kernel_ridge(y ~ ., split$train))
  if (is.factor(test$y)) {
    scores <- predict(fit, test, type = "score")
    observed <- outer(test$y, colnames(scores), `==`)
    chances <- pmax(scores, 1e-12) / rowSums(pmax(scores, 1e-12))
    # The first release has no probabilities by least squares.
    chances <- tryCatch(predict(fit, test, type = "prob"), kernfit_error = function(error) chances)
    error <- sqrt(mean(rowSums((chances - observed)^2)))
    squares <- mean((scores - observed)^2)
  } else {
    squares <- mean((predict(fit, test) - test$y)^2)
    error <- sqrt(squares)
  }
  seconds <- sum((proc.time() - start)[1:2])
  c(error = error, printed = sqrt((fit$cv_error %||% NA) / squares), seconds = seconds)
}

# The first release refuses new levels, so they become the commonest one for every contestant.
with_known_levels <- function(test, train) {
  for (name in setdiff(names(Filter(Negate(is.numeric), train)), "y")) {
    test[[name]][!test[[name]] %in% train[[name]]] <- names(which.max(table(train[[name]])))
  }
  test
}

cpu_seconds <- function(code) sum(system.time(code, gcFirst = FALSE)[1:2])

`%||%` <- function(x, y) if (is.null(x)) y else x

# NULL where a fitter does not suit so many predictors.
default_fitter <- function(name, columns) {
  if (name == "mgcv") {
    return(if (columns == 1) fit_by_mgcv)
  }
  if (name == "smooth" && columns > 2) {
    return(NULL)
  }
  function(x, y, problem) {
    fit <- getExportedValue("kernfit", paste0("kernel_", name))(x, y)
    list(predict = function(new) predict(fit, new), printed = fit$cv_error)
  }
}

fit_by_mgcv <- function(x, y, problem) {
  fit <- mgcv::gam(y ~ s(x, k = problem$basis), data = list(x = x[, 1], y = y), method = "REML")
  list(predict = function(new) predict(fit, data.frame(x = new[, 1])))
}

# A row for each problem, size and seed.
simulated_results <- function(name, problems = simulated_problems(), seeds = 1:20) {
  results <- Map(
    function(problem, label) {
      fitter <- default_fitter(name, ncol(problem$draw(2)))
      if (is.null(fitter) || length(problem$rows) == 0) {
        return(NULL)
      }
      runs <- expand.grid(seed = seeds, rows = problem$rows)
      trial <- function(rows, seed) simulated_trial(fitter, problem, rows, seed)
      data.frame(problem = label, runs, t(mapply(trial, runs$rows, runs$seed)))
    },
    problems,
    names(problems)
  )
  do.call(rbind, unname(results))
}

# A row for each table, with its splits pooled.
table_results <- function(files, trial = table_trial) {
  results <- lapply(files, function(file) {
    splits <- readRDS(file)
    trials <- vapply(splits, trial, numeric(3))
    data.frame(
      problem = sub("[.]rds$", "", basename(file)),
      rows = nrow(splits[[1]]$train),
      error = sqrt(mean(trials["error", ]^2)),
      printed = mean(trials["printed", ]),
      seconds = sum(trials["seconds", ])
    )
  })
  do.call(rbind, results)
}

# The same by CatBoost's defaults, with unordered factors as its categorical features.
catboost_trial <- function(split) {
  train <- split$train
  both <- data.matrix(rbind(train, with_known_levels(split$test, train)))
  fitted <- seq_len(nrow(train))
  columns <- names(train) != "y"
  data <- list(x = both[fitted, columns], y = both[fitted, "y"], classes = nlevels(train$y))
  data[c("new", "truth")] <- list(both[-fitted, columns], both[-fitted, "y"])
  data$is_factor <- !vapply(train[columns], function(v) is.numeric(v) || is.ordered(v), NA)
  found <- in_python("boosting", "default_fit", data)
  c(error = found$error, printed = NA, seconds = found$seconds)
}
