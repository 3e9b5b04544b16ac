# Spectral clustering and label propagation, beside kernlab, scikit-learn and ridge.
# Usage: Rscript bench/graph.R [spirals] [moons] [million] [eigen] [mnist --data=FOLDER]

source("bench/harness.R")

# The noise joins the moons, so that their graph is connected and needs its eigenvectors.
two_moons <- function(n) {
  set.seed(1)
  angle <- stats::runif(n, 0, pi)
  truth <- stats::rbinom(n, 1, 0.5)
  x <- (1 - 2 * truth) * cbind(cos(angle), sin(angle)) + outer(truth, c(1, 0.5))
  list(x = x + stats::rnorm(2 * n, sd = 0.1), truth = truth)
}

accuracy <- function(cluster, truth) {
  agreement <- mean(cluster == 1 + truth)
  max(agreement, 1 - agreement)
}

by_kernfit <- function(data) {
  loadNamespace("kernfit")
  run <- timed(kernfit::spectral_cluster(data$x, k = data$k), repeats = 3)
  list(
    seconds = run$seconds,
    accuracy = accuracy(stats::fitted(run$value), data$truth),
    k = run$value$k,
    components = run$value$components
  )
}

by_kernlab <- function(data) {
  loadNamespace("kernlab")
  set.seed(1)
  run <- timed(kernlab::specc(data$x, centers = 2))
  list(seconds = run$seconds, accuracy = accuracy(run$value@.Data, data$truth))
}

# The three lowest eigenvalues of one graph, from `solver(graph, job)`.
eigen_contest <- function(solver, x) {
  in_r(
    function(task) {
      lapply(c("Matrix", "RSpectra"), loadNamespace)
      fit <- kernfit::spectral_cluster(task$x, k = 1)
      kernfit:::with_fit_job(fit, function(job) {
        graph <- kernfit:::fit_graph(fit, job)
        run <- timed(task$solver(graph, job))
        list(seconds = run$seconds, third_value = run$value[3])
      })
    },
    list(solver = solver, x = x)
  )
}

by_multigrid <- function(graph, job) kernfit:::graph_spectrum(graph, 3, job)$values

# With Matrix's sparse Cholesky factor, which is far quicker than the factor that `sigma` makes.
by_shift_and_invert <- function(graph, job) {
  weights <- Matrix::sparseMatrix(graph$targets + 1, p = graph$starts, x = graph$weights)
  scales <- Matrix::Diagonal(x = graph$factors / sqrt(kernfit:::core_degrees(graph)))
  shift <- 1e-9
  walk <- Matrix::forceSymmetric(scales %*% weights %*% scales)
  factor <- Matrix::Cholesky(-walk, Imult = 1 + shift, super = NA)
  invert <- function(x, args) as.vector(Matrix::solve(factor, x))
  found <- RSpectra::eigs_sym(invert, 3, n = nrow(walk), opts = list(tol = 1e-6))
  sort(1 / found$values - shift)
}

# Mean accuracy on the other images, over draws of 100 labelled ones.
few_labels <- function(method, digits) {
  in_r(
    function(task) {
      set.seed(1)
      draws <- replicate(5, sample(length(task$y), 100), simplify = FALSE)
      right <- function(known) mean(task$method(task$x, task$y, known) == task$y[-known])
      run <- timed(vapply(draws, right, 0))
      list(seconds_each = run$seconds / 5, accuracy = mean(run$value), draws = run$value)
    },
    c(digits, method = method)
  )
}

by_propagation <- function(x, y, known) {
  stats::fitted(kernfit::label_propagate(x, replace(y, -known, NA)))[-known]
}

by_ridge <- function(x, y, known) {
  stats::predict(suppressMessages(kernfit::kernel_ridge(x[known, ], y[known])), x[-known, ])
}

run_cases(list(
  spirals = function() {
    set.seed(1)
    spirals <- mlbench::mlbench.spirals(1000, cycles = 1, sd = 0.05)
    data <- list(x = spirals$x, truth = as.integer(spirals$classes) - 1)
    report(
      "Two spirals, 1,000 rows, default settings",
      kernfit = in_r(by_kernfit, data),
      "kernlab::specc()" = in_r(by_kernlab, data)
    )
  },
  moons = function() {
    data <- two_moons(1e5)
    report(
      "Two moons, 100,000 x 2",
      "kernfit, k = 2" = in_r(by_kernfit, c(data, k = 2)),
      "kernfit, k chosen" = in_r(by_kernfit, data),
      "scikit-learn" = in_python("graph", "cluster", data)
    )
  },
  million = function() {
    report(
      "Two moons, k = 2",
      "100,000 x 2" = in_r(by_kernfit, c(two_moons(1e5), k = 2)),
      "1,000,000 x 2" = in_r(by_kernfit, c(two_moons(1e6), k = 2))
    )
  },
  eigen = function() {
    set.seed(1)
    for (x in list(two_moons(1e5)$x, two_moons(1e6)$x, matrix(stats::rnorm(9e4), ncol = 3))) {
      report(
        paste("Three eigenvalues of one graph,", nrow(x), "x", ncol(x)),
        kernfit = eigen_contest(by_multigrid, x),
        "RSpectra, shift-invert" = eigen_contest(by_shift_and_invert, x)
      )
    }
  },
  mnist = function() {
    digits <- read_mnist("t10k", 10000)
    report(
      "MNIST test images with 100 labels",
      label_propagate = few_labels(by_propagation, digits),
      kernel_ridge = few_labels(by_ridge, digits)
    )
  }
))
