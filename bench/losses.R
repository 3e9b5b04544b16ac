# Quantile curves, robust fits and support vector machines, beside qgam, quantreg and LIBSVM.
#   Rscript bench/losses.R [CASE ...] [--data=FOLDER]
# The R that KERNFIT_BENCH_NP_RSCRIPT names needs qgam, quantreg and e1071.

source("bench/harness.R")

three_levels <- function() c(0.05, 0.5, 0.95)

package_data <- function(name, package) get(utils::data(list = name, package = package))

skewed <- function(name, count) {
  x <- stats::runif(count)
  y <- switch(
    name,
    gamma = sin(6 * x) + (0.2 + x) * stats::rgamma(count, 2) / 2,
    lognormal = exp(1 + sin(4 * x) + stats::rnorm(count, sd = 0.5)),
    edge = (6 * x - 3) * (6 * x - 2) + stats::rexp(count),
    shape = stats::rgamma(count, 1 + 8 * x^2)
  )
  data.frame(x, y)
}

# Three repeats of five folds of the real data, and samples of the simulations.
quantile_splits <- function() {
  real <- list(
    GAGurine = MASS::GAGurine,
    engel = package_data("engel", "quantreg"),
    mcycle = MASS::mcycle
  )
  splits <- list()
  for (name in names(real)) {
    rows <- stats::setNames(real[[name]], c("x", "y"))
    for (seed in 11:13) {
      set.seed(seed)
      folds <- sample(rep_len(1:5, nrow(rows)))
      one <- function(k) list(name = name, train = rows[folds != k, ], test = rows[folds == k, ])
      splits <- c(splits, lapply(1:5, one))
    }
  }
  runs <- expand.grid(
    seed = 11:20,
    count = c(200, 1000),
    name = c("gamma", "lognormal", "edge", "shape")
  )
  c(
    splits,
    lapply(split(runs, seq_len(nrow(runs))), function(run) {
      set.seed(run$seed)
      name <- as.character(run$name)
      list(
        name = paste(name, run$count),
        train = skewed(name, run$count),
        test = skewed(name, 4000)
      )
    })
  )
}

quantile_curves <- function(method, train, test) {
  probs <- three_levels()
  if (startsWith(method, "kernel_")) {
    fit <- getExportedValue("kernfit", method)(y ~ x, train, loss = kernfit::loss_quantile(probs))
    return(stats::predict(fit, test))
  }
  utils::capture.output(
    fit <- suppressWarnings(qgam::mqgam(y ~ s(x), train, probs, discrete = method == "discrete"))
  )
  vapply(probs, function(prob) qgam::qdo(fit, prob, stats::predict, newdata = test), test$y)
}

quantile_scores <- function(curves, test) {
  errors <- test$y - curves
  c(loss = mean(errors * (three_levels()[col(errors)] - (errors < 0))), colMeans(errors <= 0))
}

as_method <- function(method, work, data) {
  in_r(work, list(method = method, data = data), if (!startsWith(method, "kernel_")) np_rscript())
}

quantiles <- function() {
  splits <- quantile_splits()
  names <- vapply(splits, `[[`, "", "name")
  work <- function(task) {
    score <- function(split) {
      quantile_scores(quantile_curves(task$method, split$train, split$test), split$test)
    }
    list(scores = t(vapply(task$data, score, numeric(4))))
  }
  found <- lapply(
    stats::setNames(nm = c("qgam", "kernel_ridge", "kernel_smooth")),
    function(method) {
      as_method(method, work, splits)$scores
    }
  )
  means <- lapply(found, function(scores) rowsum(scores, names) / c(table(names)))
  for (method in names(found)) {
    ratios <- means[[method]][, 1] / means$qgam[, 1]
    cat(
      "\n",
      method,
      ": geometric mean ",
      exp(mean(log(ratios))),
      ", worst split ",
      max(found[[method]][, 1] / found$qgam[, 1]),
      "\n",
      sep = ""
    )
    print(round(cbind(ratios, means[[method]][, -1]), 3))
  }
}

# Ten samples of 200 rows show a level only to about a point, so this takes more.
small_levels <- function() {
  for (method in c("kernel_ridge", "kernel_smooth")) {
    shares <- function(name) {
      found <- vapply(
        201:250,
        function(seed) {
          set.seed(seed)
          test <- skewed(name, 1000)
          quantile_scores(quantile_curves(method, skewed(name, 200), test), test)[-1]
        },
        numeric(3)
      )
      list(below = rowMeans(found))
    }
    do.call(
      report,
      c(method, lapply(stats::setNames(nm = c("gamma", "lognormal", "edge", "shape")), shares))
    )
  }
}

friedman <- function(count) {
  x <- matrix(stats::runif(5 * count), count)
  signal <- 10 * sin(pi * x[, 1] * x[, 2]) + 20 * (x[, 3] - 0.5)^2 + 10 * x[, 4] + 5 * x[, 5]
  data.frame(x, y = signal + stats::rnorm(count, sd = 0.1))
}

five_folds <- function(rows, seed) {
  set.seed(seed)
  folds <- sample(rep_len(1:5, nrow(rows)))
  lapply(1:5, function(k) list(train = rows[folds != k, ], test = rows[folds == k, ]))
}

# Where a fit nearly interpolates, its own rows say little of the share of new ones below a curve.
outer_levels <- function() {
  samples <- function(count, seeds) {
    lapply(seeds, function(seed) {
      set.seed(seed)
      list(train = friedman(count), test = friedman(500))
    })
  }
  mcycle <- stats::setNames(MASS::mcycle, c("x", "y"))
  cases <- list(
    friedman_100 = samples(100, 1:20),
    friedman_1000 = samples(1000, 1:3),
    mcycle = do.call(c, lapply(11:13, five_folds, rows = mcycle))
  )
  for (name in c("boston", "airfoil", "pendulum", "machine")) {
    split <- readRDS(data_file("tables", paste0(name, ".rds")))[[1]]
    cases[[name]] <- five_folds(rbind(split$train, split$test), 11)
  }
  loss <- kernfit::loss_quantile(c(0.05, 0.1, 0.9, 0.95))
  for (method in c("kernel_ridge", "kernel_smooth")) {
    below <- function(split) {
      fit <- getExportedValue("kernfit", method)(y ~ ., split$train, loss = loss)
      colMeans(split$test$y < stats::predict(fit, split$test))
    }
    shares <- function(splits) list(below = rowMeans(vapply(splits, below, numeric(4))))
    do.call(report, c(method, lapply(cases, shares)))
  }
}

# qgam's default is stopped after five minutes.
quantile_speed <- function() {
  work <- function(task) {
    setTimeLimit(elapsed = 300, transient = TRUE)
    run <- timed(tryCatch(
      quantile_curves(task$method, task$data$train, task$data$test),
      error = function(error) NULL
    ))
    list(
      seconds = run$seconds,
      scores = if (is.null(run$value)) "stopped" else quantile_scores(run$value, task$data$test)
    )
  }
  for (count in c(1e4, 1e5)) {
    set.seed(1)
    data <- list(train = skewed("gamma", count), test = skewed("gamma", 20000))
    methods <- stats::setNames(nm = c("kernel_ridge", "kernel_smooth", "discrete", "qgam"))
    do.call(
      report,
      c(paste("Three curves on", count, "rows"), lapply(methods, as_method, work, data))
    )
  }
}

straight_lines <- function() {
  engel <- package_data("engel", "quantreg")
  probs <- three_levels()
  loss <- kernfit::loss_quantile(probs)
  fit <- kernfit::kernel_ridge(
    foodexp ~ income,
    engel,
    kernel = "linear",
    lambda = 1e-10,
    loss = loss
  )
  peer <- quantreg::rq(foodexp ~ income, probs, engel)
  report("Beside rq()", ridge = list(difference = max(abs(coef(fit, "primal") - coef(peer)))))
}

# Errors over least squares' on clean rows, with one response in 20 moved by 10 standard deviations.
robust <- function() {
  dirty <- MASS::mcycle
  dirty$accel[60] <- 10 * dirty$accel[60]
  for (name in c("kernel_ridge", "kernel_smooth")) {
    move <- function(...) {
      curve <- function(rows) {
        stats::fitted(getExportedValue("kernfit", name)(accel ~ times, rows, ...))
      }
      max(abs(suppressWarnings(curve(dirty)) - curve(MASS::mcycle)))
    }
    report(
      name,
      mcycle = list(
        huber = move(loss = kernfit::loss_huber()),
        squares = move(noise = kernfit::noise_constant())
      )
    )
  }
  for (name in c("boston", "airfoil", "machine", "autos", "sacramento", "pendulum")) {
    split <- readRDS(data_file("tables", paste0(name, ".rds")))[[1]]
    set.seed(1)
    dirty <- split$train
    dirty$y <- dirty$y + 10 * stats::sd(dirty$y) * (stats::runif(nrow(dirty)) < 0.05)
    error <- function(rows, loss) {
      noise <- kernfit::noise_constant()
      fit <- suppressMessages(suppressWarnings(kernfit::kernel_ridge(
        y ~ .,
        rows,
        noise = noise,
        loss = loss
      )))
      rmse(suppressWarnings(stats::predict(fit, split$test)), split$test$y)
    }
    huber <- kernfit::loss_huber()
    errors <- c(
      huber = error(split$train, huber),
      dirty_huber = error(dirty, huber),
      dirty_squares = error(dirty, NULL)
    )
    report(name, ridge = as.list(errors / error(split$train, NULL)))
  }
}

letters_split <- function(train) {
  rows <- package_data("LetterRecognition", "mlbench")
  x <- as.matrix(rows[-1]) + 0
  # A fit to all the rows is judged on rows that are moved by up to a step.
  set.seed(1)
  new <- if (length(train) == nrow(x)) x + stats::runif(length(x), -1, 1) else x[-train, ]
  list(x = x[train, ], y = rows$lettr[train], new = new, truth = utils::tail(rows$lettr, nrow(new)))
}

machine_errors <- function(run, data) {
  list(seconds = run$seconds, errors = sum(stats::predict(run$value, data$new) != data$truth))
}

fixed_machines <- function(title, data) {
  ours <- function(data) {
    loadNamespace("kernfit")
    machine_errors(
      timed(
        kernfit::kernel_svm(data$x, data$y, bandwidth = data$setting[1], cost = data$setting[2]),
        3
      ),
      data
    )
  }
  peer <- function(data) {
    gamma <- 0.5 / data$setting[1]^2
    machine_errors(
      timed(e1071::svm(
        data$x,
        data$y,
        FALSE,
        gamma = gamma,
        cost = data$setting[2],
        cachesize = 2000,
        fitted = FALSE
      )),
      data
    )
  }
  report(
    title,
    kernfit = in_r(ours, data),
    e1071 = in_r(peer, data),
    sklearn = in_python("svm", "fixed", data)
  )
}

svm_letters <- function() {
  fixed_machines("20,000 letters", c(letters_split(1:20000), list(setting = c(4, 10))))
}

svm_digits <- function() {
  test <- read_mnist("t10k", 5000)
  data <- c(read_mnist("train", 10000), list(new = test$x, truth = test$y, setting = c(1275, 10)))
  fixed_machines("10,000 digits", data)
}

svm_tuned <- function() {
  data <- letters_split(1:5000)
  ours <- function(data) machine_errors(timed(kernfit::kernel_svm(data$x, data$y)), data)
  peer <- function(data) {
    set.seed(1)
    machine_errors(
      timed(e1071::tune.svm(data$x, data$y, gamma = 2^(-7:-1), cost = 4^(-1:5))$best.model),
      data
    )
  }
  report(
    "5,000 letters, tuned; errors in 15,000",
    kernfit = in_r(ours, data),
    e1071 = in_r(peer, data)
  )
}

novelties <- function() {
  normal <- function(columns) function(count) matrix(stats::rnorm(columns * count), count)
  ring <- function(count) {
    angle <- stats::runif(count, 0, 2 * pi)
    cbind(cos(angle), sin(angle)) * (1 + stats::rnorm(count, sd = 0.1))
  }
  draws <- list(line = normal(1), plane = normal(2), ten = normal(10), ring = ring)
  draws$skewed <- function(count) exp(normal(3)(count))
  draws$clusters <- function(count) normal(2)(count) + 8 * stats::rbinom(count, 1, 0.5)
  for (count in c(20, 50, 200, 1000, 5000)) {
    flagged <- function(draw) {
      shares <- vapply(
        1:20,
        function(seed) {
          set.seed(seed)
          mean(stats::predict(kernfit::kernel_svm(draw(count)), draw(5000)))
        },
        0
      )
      list(mean = mean(shares), range = range(shares))
    }
    do.call(report, c(paste("Flagged, from", count, "rows"), lapply(draws, flagged)))
  }
}

.libPaths(c("local/library", .libPaths()))
run_cases(list(
  quantiles = quantiles,
  levels = small_levels,
  outer_levels = outer_levels,
  quantile_speed = quantile_speed,
  lines = straight_lines,
  robust = robust,
  svm_letters = svm_letters,
  svm_digits = svm_digits,
  svm_tuned = svm_tuned,
  novelties = novelties
))
