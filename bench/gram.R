# The Gram matrix, and the design step that precedes every fit.

source("bench/harness.R")

gram_case <- function() {
  set.seed(1)
  x <- matrix(rnorm(1e5), 1e4)
  ours <- in_r(
    function(x) {
      # In turns, so that both meet the same state of the system's memory.
      seconds <- replicate(
        7,
        c(
          timed(dim(matrix(0, 1e4, 1e4)))$seconds,
          timed(dim(kernfit::gram(kernfit::k_gaussian(3), x)))$seconds
        )
      )
      medians <- apply(seconds, 1, median)
      list(seconds = medians[2], zeros_seconds = medians[1], ratio = medians[2] / medians[1])
    },
    x
  )
  kernlab <- in_r(
    function(x) {
      loadNamespace("kernlab")
      run <- timed(kernlab::kernelMatrix(kernlab::rbfdot(1 / 18), x))
      ours <- kernfit::gram(kernfit::k_gaussian(3), x, x[1:100, ])
      list(seconds = run$seconds, difference = max(abs(run$value[, 1:100] - ours)))
    },
    x
  )
  report("Gaussian gram(), 10,000 x 10", kernfit = ours, kernlab = kernlab)
}

design_case <- function() {
  work <- function(rows) {
    set.seed(1)
    data <- data.frame(y = rnorm(rows), a = rnorm(rows), b = runif(rows), c = gl(4, 1, rows))
    calls <- if (rows < 1000) 500 else 1
    design <- function(formula, data, weights, subset, na.action) {
      made <- kernfit:::formula_design(match.call(), environment(), "design")
      kernfit:::matrix_design(made, weights = NULL, kernel = kernel)
    }
    kernel <- kernfit::k_gaussian()
    before <- peak_gib()
    ours <- timed(
      for (i in seq_len(calls)) {
        design(y ~ ., data)
      },
      3
    )$seconds /
      calls
    added <- peak_gib() - before
    base <- timed(
      for (i in seq_len(calls)) {
        model.matrix(y ~ ., data)
      },
      3
    )$seconds /
      calls
    list(seconds = ours, model_matrix_seconds = base, added_gib = added)
  }
  report(
    "The design step, 3 predictors",
    `100 rows` = in_r(work, 100),
    `1e7 rows` = in_r(work, 1e7)
  )
}

run_cases(list(gram = gram_case, design = design_case))
