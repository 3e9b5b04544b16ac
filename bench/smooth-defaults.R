# The default smoother on awkward data, and its time beside that of like problems.
#   Rscript bench/smooth-defaults.R [case ...] [--data=FOLDER]
# `five` needs KERNFIT_BENCH_FIRST_LIBRARY, a library in which commit 03cb425 is installed.

source("bench/harness.R")
source("bench/yardstick-problems.R")

quiet_smooth <- function(...) suppressWarnings(kernfit::kernel_smooth(...))

# How far the values leave the response's range, in widths of it.
overshoot <- function(values, y) max(0, values - max(y), min(y) - values) / diff(range(y))

curves <- function() {
  for (name in c("gappy", "skewed", "tied")) {
    problem <- simulated_problems()[[name]]
    one <- function(seed, rows) {
      set.seed(seed)
      x <- problem$draw(rows)
      data <- data.frame(x = x[, 1], y = problem$truth(x) + rnorm(rows, sd = problem$sd))
      new <- problem$draw(1000)
      new <- new[new >= min(x) & new <= max(x), , drop = FALSE]
      error <- function(fit) rmse(predict(fit, data.frame(x = new[, 1])), problem$truth(new))
      fit <- quiet_smooth(y ~ x, data)
      along <- predict(fit, seq(min(x), max(x), length.out = 2000))
      c(error(fit), error(suppressWarnings(loess(y ~ x, data))), overshoot(along, data$y))
    }
    for (rows in problem$rows) {
      runs <- vapply(1:30, one, numeric(3), rows)
      report(
        paste(name, rows),
        kernfit = list(mean = mean(runs[1, ]), worst = max(runs[1, ]), overshoot = max(runs[3, ])),
        loess = list(mean = mean(runs[2, ]), worst = max(runs[2, ]))
      )
    }
  }
}

diamonds <- function() {
  table <- ggplot2::diamonds
  one <- function(seed) {
    set.seed(seed)
    rows <- sample(nrow(table), 5000)
    error <- function(fit) rmse(predict(fit, table[-rows, ]), table$price[-rows])
    fit <- quiet_smooth(price ~ carat, table[rows, ])
    along <- predict(fit, seq(0.2, 5.01, 0.005))
    c(error(fit), error(lm(price ~ carat, table[rows, ])), overshoot(along, table$price))
  }
  runs <- vapply(1:20, one, numeric(3))
  report(
    "20 samples of 5,000 diamonds",
    kernfit = list(mean = mean(runs[1, ]), worst = max(runs[1, ]), overshoot = max(runs[3, ])),
    lm = list(mean = mean(runs[2, ]), best = min(runs[2, ]), beaten = sum(runs[1, ] < runs[2, ]))
  )
}

satellite <- function() {
  work <- function(file) {
    rows <- split(utils::read.csv(file), ~test)
    fit <- timed(quiet_smooth(temp ~ lon + lat, rows[[1]]))
    found <- timed(predict(fit$value, rows[[2]]))
    list(fit = fit$seconds, prediction = found$seconds, error = rmse(found$value, rows[[2]]$temp))
  }
  report("Satellite temperatures", kernfit = in_r(work, data_file("spatial", "satellite.csv.gz")))
}

surface_rows <- function(name, columns, seed = 1) {
  set.seed(seed)
  x <- matrix(runif(1e4 * columns), 1e4)
  truth <- switch(
    name,
    Friedman = simulated_problems()[["5 of 10 predictors"]]$truth(x),
    `two matter` = sin(6 * x[, 1]) + 4 * (x[, 2] - 0.5)^2,
    `all bend` = sin(2 * rowSums(x))
  )
  list(x = x, y = truth + rnorm(1e4, sd = 0.3))
}

five <- function() {
  work <- function(task) {
    loadNamespace("kernfit", task$library)
    run <- timed(kernfit::kernel_smooth(task$x, task$y), task$repeats)
    list(seconds = run$seconds, score = run$value$score)
  }
  first <- list(library = Sys.getenv("KERNFIT_BENCH_FIRST_LIBRARY"), repeats = 1)
  for (name in c("Friedman", "two matter", "all bend")) {
    data <- surface_rows(name, 5)
    now <- in_r(work, c(data, repeats = 3))
    then <- in_r(work, c(data, first))
    report(
      paste("10,000 x 5,", name),
      kernfit = now,
      `03cb425` = then,
      ratios = list(faster = then$seconds / now$seconds, score = now$score / then$score)
    )
  }
}

binary_rows <- function(count, logit = function(x) 2 * sin(6 * x)) {
  set.seed(count)
  x <- runif(count)
  data.frame(x = x, y = rbinom(count, 1, plogis(logit(x))))
}

likelihood <- function() {
  work <- function(family) {
    data <- binary_rows(1e5)
    grDevices::png(tempfile())
    list(seconds = timed(plot(kernfit::kernel_smooth(y ~ x, data, family = family)), 3)$seconds)
  }
  report("100,000 x 1, with its plot", binomial = in_r(work, "binomial"), squares = in_r(work))
}

alike <- function() {
  work <- function(none) {
    control <- kernfit::kernel_control(threads = 1)
    seconds <- function(code) eval.parent(call("timed", substitute(code), 5))$seconds
    logistic <- function(data) quiet_smooth(y ~ x, data, family = "binomial", control = control)
    lines <- lapply(c(1000, 1100), binary_rows, function(x) 4 * x - 2)
    curve <- binary_rows(1e4)
    fit <- logistic(curve)
    grDevices::png(tempfile())
    three <- surface_rows("two matter", 3)
    list(
      line_1000 = seconds(logistic(lines[[1]])),
      line_1100 = seconds(logistic(lines[[2]])),
      curve = seconds(logistic(curve)),
      its_plot = seconds(plot(fit)),
      its_interval = seconds(predict(fit, 0.5, interval = "confidence")),
      with_idle = seconds(quiet_smooth(three$x, three$y, control = control)),
      without = seconds(quiet_smooth(three$x[, 1:2], three$y, control = control))
    )
  }
  report("Like problems, on one thread", kernfit = in_r(work))
}

# Four classes with shares of 60, 25, 10 and 5% in 30 dimensions, and 40 labels among 2,000 rows.
labels <- function() {
  one <- function(seed, apart) {
    set.seed(seed)
    classes <- factor(c(1:4, sample(4, 1996, TRUE, c(0.6, 0.25, 0.1, 0.05))))
    x <- matrix(rnorm(120, sd = apart), 4)[classes, ] + rnorm(6e4)
    spread <- fitted(kernfit::label_propagate(x, replace(classes, -(1:40), NA)))
    nearest <- predict(kernfit::kernel_knn(x[1:40, ], classes[1:40], k = 1, search = "common"), x)
    right <- cbind(spread == classes, nearest == classes)[-(1:40), ]
    c(colMeans(right[classes[-(1:40)] %in% 3:4, ]), colMeans(right))
  }
  for (apart in c(0.3, 0.45, 0.6, 0.9)) {
    means <- rowMeans(vapply(1:20, one, numeric(4), apart))
    report(
      paste("Centres with sd", apart),
      propagation = list(rare = means[1], all = means[3]),
      nearest = list(rare = means[2], all = means[4])
    )
  }
}

run_cases(list(
  curves = curves,
  diamonds = diamonds,
  satellite = satellite,
  five = five,
  likelihood = likelihood,
  alike = alike,
  labels = labels
))
