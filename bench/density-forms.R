# Conditional densities beside np, and full bandwidth matrices beside ks.
#   Rscript bench/density-forms.R [case ...]

source("bench/harness.R")

# The mean and the spread both change, and the upper half has two modes.
conditional_rows <- function(n, seed) {
  set.seed(seed)
  x <- runif(n)
  split <- sample(c(-1, 1), n, TRUE) * 2 * pmax(x - 0.5, 0)
  data.frame(x = x, y = sin(5 * x) + split + rnorm(n, sd = 0.15 + 0.2 * x))
}

conditional <- function() {
  for (seed in 1:3) {
    data <- list(train = conditional_rows(2000, seed), test = conditional_rows(20000, 100 + seed))
    np <- in_r(
      function(data) {
        options(np.messages = FALSE)
        loadNamespace("np")
        train <- data$train
        run <- timed(np::npcdensbw(xdat = train["x"], ydat = train["y"]))
        fit <- np::npcdens(
          bws = run$value,
          txdat = train["x"],
          tydat = train["y"],
          exdat = data$test["x"],
          eydat = data$test["y"]
        )
        list(
          seconds = run$seconds,
          bandwidth = c(run$value$ybw, run$value$xbw),
          held_out = sprintf("%.5f", mean(log(fit$condens)))
        )
      },
      data,
      np_rscript()
    )
    kernfit <- in_r(
      function(data) {
        loadNamespace("kernfit")
        run <- timed(kernfit::kernel_density(y ~ x, data$train), 3)
        held_out <- mean(predict(run$value, data$test, log = TRUE))
        list(
          seconds = run$seconds,
          bandwidth = unname(kernfit::bandwidth(run$value)),
          held_out = sprintf("%.5f", held_out)
        )
      },
      data
    )
    report(
      paste("Conditional density, 2,000 rows, seed", seed),
      kernfit = kernfit,
      np = np,
      "times faster" = list(ratio = np$seconds / kernfit$seconds)
    )
  }
}

# Each contestant gives the square root of its matrix, and one formula scores them all.
metric_root <- function(name, x) {
  if (name == "kernfit") {
    fit <- kernfit::kernel_density(x, search = "metric", bounds = c(-Inf, Inf))
    return(kernfit::bandwidth(fit))
  }
  parts <- eigen(ks::Hpi(x), symmetric = TRUE)
  root <- parts$vectors %*% (sqrt(parts$values) * t(parts$vectors))
  (root + t(root)) / 2
}

held_out_by <- function(task) {
  loadNamespace(task$name)
  one <- function(split) {
    run <- timed(metric_root(task$name, split$train))
    fit <- kernfit::kernel_density(split$train, bandwidth = run$value)
    c(run$seconds, mean(predict(fit, split$test, log = TRUE)))
  }
  results <- vapply(task$splits, one, numeric(2))
  list(seconds = stats::median(results[1, ]), held_out = sprintf("%.5f", mean(results[2, ])))
}

beside_ks <- function(title, splits) {
  contestant <- function(name) in_r(held_out_by, list(name = name, splits = splits))
  report(title, kernfit = contestant("kernfit"), ks = contestant("ks"))
}

mammals <- function() {
  x <- unname(as.matrix(log(MASS::mammals)))
  without <- function(rows) list(train = x[-rows, ], test = x[rows, , drop = FALSE])
  beside_ks("log(mammals), each row held out of the tuning too", lapply(seq_len(nrow(x)), without))
  set.seed(1)
  beside_ks(
    "log(mammals), 50 random thirds held out",
    replicate(50, without(sample(62, 21)), FALSE)
  )
}

correlated <- function() {
  tilt <- chol(matrix(c(1, 0.9, 0.9, 1), 2))
  shapes <- list(
    normal = function(n) matrix(rnorm(2 * n), n) %*% tilt,
    `two clusters` = function(n) matrix(rnorm(2 * n), n) %*% tilt + outer(runif(n) < 0.4, c(3, 1)),
    `t on 5 df` = function(n) matrix(rnorm(2 * n), n) %*% tilt / sqrt(rchisq(n, 5) / 5)
  )
  for (name in names(shapes)) {
    set.seed(1)
    splits <- replicate(3, list(train = shapes[[name]](1e5), test = shapes[[name]](2e4)), FALSE)
    beside_ks(paste("100,000 x 2, correlation 0.9,", name), splits)
  }
}

run_cases(list(conditional = conditional, mammals = mammals, correlated = correlated))
