# Densities with their bandwidths, beside density() and ks.
# Usage: Rscript bench/density.R [line] [plane]

source("bench/harness.R")

two_modes <- function(n, d) {
  set.seed(1)
  matrix(stats::rnorm(n * d), n, d) + 3 * stats::rbinom(n, 1, 0.3)
}

# The largest error at some of the points, as a share of the peak, against the estimate's own
# formula with the covariance matrix that was chosen.
formula_error <- function(x, at, values, covariance) {
  whiten <- solve(chol(covariance))
  x <- t(x %*% whiten)
  rows <- unique(c(which.max(values), round(seq(1, nrow(at), length.out = 60))))
  exact <- apply(at[rows, , drop = FALSE] %*% whiten, 1, function(point) {
    mean(exp(-colSums((x - point)^2) / 2)) * det(whiten) / (2 * pi)^(length(point) / 2)
  })
  max(abs(values[rows] - exact)) / max(exact)
}

# `estimate(x)` returns the points `at`, the `values` there, and the kernel's `covariance`.
contest <- function(estimate, shape) {
  in_r(
    function(task) {
      x <- two_modes(task$shape[1], task$shape[2])
      run <- timed(task$estimate(x), repeats = 7)
      found <- run$value
      peak <- peak_gib()
      list(
        seconds = run$seconds,
        bandwidth = sqrt(diag(found$covariance)),
        error = formula_error(x, found$at, found$values, found$covariance),
        peak_before_check = peak
      )
    },
    list(estimate = estimate, shape = shape)
  )
}

by_kernfit <- function(x) {
  fit <- kernfit::kernel_density(x)
  h <- kernfit::bandwidth(fit)
  size <- if (ncol(x) == 1) 512 else 151
  axis <- function(j) seq(min(x[, j]) - 3 * h[j], max(x[, j]) + 3 * h[j], length.out = size)
  at <- unname(as.matrix(expand.grid(lapply(seq_along(h), axis))))
  list(at = at, values = stats::predict(fit, at), covariance = diag(h^2, length(h)))
}

by_density <- function(x) {
  found <- stats::density(x, bw = "SJ")
  list(at = cbind(found$x), values = found$y, covariance = cbind(found$bw^2))
}

by_ks <- function(x) {
  found <- ks::kde(x, H = ks::Hpi.diag(x))
  at <- as.matrix(expand.grid(found$eval.points))
  list(at = at, values = as.vector(found$estimate), covariance = found$H)
}

run_cases(list(
  line = function() {
    report(
      "1,000,000 x 1, bandwidth and 512 values",
      kernfit = contest(by_kernfit, c(1e6, 1)),
      "density(bw = \"SJ\")" = contest(by_density, c(1e6, 1))
    )
  },
  plane = function() {
    report(
      "100,000 x 2, bandwidths and 151 x 151 values",
      kernfit = contest(by_kernfit, c(1e5, 2)),
      "ks Hpi.diag() + kde()" = contest(by_ks, c(1e5, 2))
    )
  }
))
