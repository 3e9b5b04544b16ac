# Work at the machine's limits, for tools/harden. The argument names the case.

library(kernfit)
set.seed(1)

# More than 2^31 elements: in a Gram matrix, and in a stored triangle's products.
large <- function() {
  count <- 46400
  x <- seq_len(count) / count
  values <- gram(k_gaussian(0.5), x, control = kernel_control(memory = 1.8e10))
  stopifnot(length(values) > 2^31)
  for (column in c(1, count %/% 2, count)) {
    stopifnot(max(abs(values[, column] - exp(-2 * (x - x[column])^2))) < 1e-12)
  }
  rm(values)
  gc()
  x <- matrix(stats::runif(2 * 66000), ncol = 2)
  y <- sin(4 * x[, 1]) * x[, 2]
  fit <- kernel_ridge(x, y, bandwidth = 0.3, lambda = 1e-6, solver = "cg")
  stopifnot(max(abs(predict(fit, utils::tail(x, 500)) - utils::tail(y, 500))) < 0.02)
}

# Under `ulimit -v`, with a budget that claims more than there is, and no room for a thread's stack.
starved <- function() {
  fails <- function(code, class) {
    error <- tryCatch(code, error = identity)
    cat(class(error)[1], "-", conditionMessage(error), "\n")
    stopifnot(inherits(error, class))
    stopifnot(abs(gram(k_gaussian(1), 0:1)[2] - exp(-0.5)) < 1e-12)
  }
  x <- matrix(stats::runif(80000), ncol = 2)
  roomy <- kernel_control(memory = 1e12, threads = 1)
  ridge <- function(...) {
    kernel_ridge(x, x[, 1], bandwidth = 1, lambda = 1e-3, solver = "direct", ...)
  }
  fails(ridge(), "kernfit_error_memory")
  fails(ridge(control = roomy), "kernfit_error_memory")
  fails(gram(k_gaussian(1), x, control = roomy), "error")
  pair <- kernel_control(threads = 2)
  fails(gram(k_gaussian(1), x[1:1000, ], control = pair), "kernfit_error_threads")
}

# Every threaded loop, on enough rows to be cut into tasks.
threaded <- function() {
  options(kernfit.threads = 4)
  x <- matrix(stats::runif(3 * 3200), ncol = 3)
  y <- sin(4 * x[, 1]) + x[, 2] + stats::rnorm(3200, sd = 0.1)
  sides <- factor(y > 1)
  few <- 1:700
  wide <- matrix(stats::rnorm(1500 * 40), 1500)
  line <- stats::runif(50000)
  ridge <- function(...) kernel_ridge(x, y, bandwidth = 0.5, lambda = 1e-4, ...)
  regressions <- list(
    ridge(),
    ridge(solver = "cg"),
    ridge(solver = "cg", control = kernel_control(memory = 2e7)),
    ridge(solver = "cg", kernel = "exponential"),
    ridge(rank = 200),
    ridge(solver = "vecchia"),
    ridge(solver = "features", rank = 200),
    kernel_ridge(x[few, ], y[few], search = "each"),
    kernel_smooth(x, y, bandwidth = 0.1),
    kernel_smooth(x, y, kernel = k_tricube(0.3)),
    kernel_smooth(x, y, bandwidth = bw_neighbors(30))
  )
  for (fit in regressions) {
    predict(fit, x[few, ], se.fit = TRUE)
    predict(fit, x[few, ], deriv = 1)
  }
  others <- list(
    kernel_ridge(x[few, ], sides[few], bandwidth = 0.5, lambda = 1e-4, family = "binomial"),
    kernel_smooth(x[few, ], sides[few], bandwidth = 0.3, family = "binomial"),
    kernel_knn(x, y),
    kernel_perceptron(x, sides, bandwidth = 0.5, epochs = 2),
    kernel_svm(x[few, ], sides[few], bandwidth = 0.5, cost = 1),
    kernel_pca(x),
    kernel_density(x),
    kernel_density(x, bandwidth = bw_neighbors(20)),
    spectral_cluster(x, k = 3),
    label_propagate(x, replace(sides, -(1:50), NA))
  )
  lapply(others, predict, x[few, ])
  for (kernel in c("gaussian", "exponential", "epanechnikov")) {
    fitted(kernel_smooth(line, sin(9 * line), kernel = kernel, bandwidth = 0.01))
  }
  fitted(kernel_ridge(line, sin(9 * line), kernel = k_spline(), lambda = 1e-8))
  kernel_ridge(x[1:1500, 1:2], y[1:1500])
  rows <- data.frame(x, y, time = seq_along(y))
  anova(kernel_ridge(y ~ X3 + k(X1) + k(X2), rows, noise = noise_ar1(~time)))
  average_effects(regressions[[1]])
  partial_dependence(regressions[[9]])
  kernel_ridge(y ~ X1, rows[few, ], loss = loss_quantile(0.9))
  fitted(kernel_smooth(y ~ X1, rows[few, ], loss = loss_quantile(c(0.1, 0.9))))
  fitted(kernel_density(y ~ X1, rows))
  kernel_svm(x, bandwidth = 0.5)
  kernel_test(x, sides, permutations = 99)
  spectral_embed(wide)
  spectral_embed(cbind(line, sample(line)))
  gram(exp(k_cosine()) * k_cauchy(5) + k_ntk(), wide)
  gram(k_spectrum(2), as.character(line[1:1000]))
}

# Each engine must be back within a second of Ctrl-C.
interrupted <- function() {
  x <- matrix(stats::runif(6 * 200000), ncol = 6)
  y <- sin(4 * x[, 1]) + x[, 2]
  few <- seq_len(12000)
  ridge <- function(rows, ...) kernel_ridge(x[rows, ], y[rows], bandwidth = 1, lambda = 1e-7, ...)
  rows <- data.frame(x, y, noisy = y + stats::rnorm(length(y)), time = seq_along(y))
  held <- ridge(few, solver = "direct")
  calls <- list(
    direct = function() ridge(few),
    cg = function() ridge(seq_len(60000)),
    nystrom = function() ridge(TRUE, rank = 3000),
    vecchia = function() fitted(ridge(TRUE, solver = "vecchia", rank = 256)),
    map = function() kernel_ridge(x[, 1:2], y + x[, 3]),
    tuning = function() kernel_ridge(x[few, ], y[few]),
    logistic = function() kernel_ridge(x[few, ], y[few] > 1, family = "binomial"),
    smooth = function() kernel_smooth(x, y),
    density = function() predict(kernel_density(x, bandwidth = 0.2), x),
    knn = function() kernel_knn(x, y, search = "each"),
    perceptron = function() kernel_perceptron(x, y, bandwidth = 1, loss = "squared", epochs = 9),
    svm = function() kernel_svm(x, rows$noisy, bandwidth = 1, cost = 100),
    classes = function() kernel_svm(x, cut(y, 26), bandwidth = 1, cost = 1e4),
    terms = function() {
      kernel_ridge(noisy ~ k(X1, X2) + k(X3, X4) + k(X5), rows, noise = noise_ar1(~time))
    },
    quantiles = function() kernel_ridge(noisy ~ X1 + X2, rows, loss = loss_quantile(1:9 / 10)),
    medians = function() kernel_smooth(noisy ~ X1 + X2, rows, loss = loss_quantile()),
    effects = function() replicate(20, partial_dependence(held)),
    conditional = function() kernel_density(noisy ~ X1 + X2 + X3 + X4, rows),
    test = function() kernel_test(x[few, ], y[few], "independent", permutations = 1e5),
    pca = function() kernel_pca(x[1:20000, ], dims = 300),
    graph = function() spectral_embed(x[few, ], dims = 200)
  )
  for (name in names(calls)) {
    late <- vapply(c(0.5, 2), lateness, 0, calls[[name]])
    cat(format(name, width = 12), "came back", format(max(late), digits = 2), "s late\n")
    stopifnot(late < 1)
  }
}

lateness <- function(delay, call) {
  start <- proc.time()[["elapsed"]]
  system(paste0("(sleep ", delay, "; kill -INT ", Sys.getpid(), ")"), wait = FALSE)
  stopifnot(inherits(tryCatch(call(), interrupt = identity), "interrupt"))
  proc.time()[["elapsed"]] - start - delay
}

case <- match.arg(commandArgs(TRUE), c("large", "starved", "threaded", "interrupted"))
invisible(get(case)())
cat("The case", case, "passed.\n")
