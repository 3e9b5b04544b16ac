# The inverse P (R/solver-exact.R) for one trial of a search, in the cheapest form that is exact.
# A trial gives `alpha` = P y and the `log_determinant` of src/ridge/trial.h, or NULL if singular.

# These also give P's `diagonal` and, for a gradient or for groups, `times(v)` = P v.
dense_trial <- function(kernel, design, criterion) {
  # A kernel with a kink in some derivative has no low rank.
  is_rough <- function(leaf) {
    leaf$type %in% c("exponential", "triangular") || isTRUE(leaf$nu < Inf) || has_second_part(leaf)
  }
  rough <- vapply(kernel_leaves(kernel), is_rough, NA)
  opaque <- any(design$recipe$columns$kind == "object", calls_r(kernel))
  may_be_low <- is.null(criterion$groups) && ncol(design$x) <= 3 && !any(rough, opaque)
  function(projected, mu, y, gradient, job) {
    inverse <- if (may_be_low) core_low_rank_inverse(projected, mu, job)
    if (!is.null(inverse)) {
      times <- function(v) (v - inverse$z %*% crossprod(inverse$z, v)) / mu
      return(c(inverse, list(alpha = times(y), times = times)))
    }
    part <- if (criterion$name == "reml") "none" else "diagonal"
    if (gradient || !is.null(criterion$groups)) {
      require_inverse_memory(nrow(y), job)
      part <- "whole"
    }
    inverse <- core_full_inverse(projected, mu, y, part, job)
    if (!is.null(inverse)) c(inverse, times = function(v) multiply(inverse$whole, v, job))
  }
}

# For the likelihood of a stationary kernel on an `even_series()`.
toeplitz_trial <- function(projected, mu, y, gradient, job) {
  core_toeplitz_inverse(projected, mu, y, job)
}

# The design in order and from 0, if it has one evenly spaced predictor and no weights.
even_series <- function(design) {
  if (identical(unname(design$recipe$columns$kind), "numeric") && is.null(design$weights)) {
    design <- design_subset(design, order(design$x))
    away <- design$x - design$x[1]
    design$x[] <- seq(0, max(away), length.out = length(away))
    if (all(abs(away - design$x) < 1e-9 * design$x[2], length(away) > 2)) design
  }
}
