# The exact solution where K = F F' has lower rank than rows: with repeated rows, a linear kernel,
# or a bandwidth so wide that K is singular to working precision. At mu = 0 it is the solution of
# least norm.

rank_tolerance <- function(projected) {
  1e-13 * projected$size / max(projected$largest, .Machine$double.xmin)
}

# The system at the rank that K has to within rounding, or NULL where that is not low. A sample of
# the rows rules out most kernels cheaply.
low_rank_system <- function(projected, mu, job) {
  n_rows <- nrow(projected$x)
  diagonal <- kernel_diagonal(projected, job)
  most <- n_rows %/% rows_per_low_rank
  factor_of <- function(rows) {
    part <- list(spec = projected$spec, x = take_rows(projected$x, rows))
    part$roots <- projected$roots[rows]
    found <- pivoted_cholesky(part, most, 1e-13, job, random = FALSE)
    if (ncol(found$factor) < most && min(found$residual) > -1e-11 * max(diagonal)) found$factor
  }
  # What the pivots leave out must be far below the penalty.
  resolved <- isTRUE(mu > 1e-9 * sqrt(n_rows) * max(diagonal))
  if (!resolved || is.null(factor_of(scattered(n_rows, 1.5 * most)))) {
    return(NULL)
  }
  factor <- factor_of(seq_len(n_rows))
  if (length(factor) > 0) {
    projected <- project_basis_away(projected, basis_products(projected, job), diagonal)
    exact_system(projected, mu, low_rank_inverse(projected, factor, mu, job, TRUE), job)
  }
}

singular_system <- function(projected, mu, job) {
  n_rows <- nrow(projected$x)
  require_memory(
    3 * 8 * n_rows^2,
    job,
    paste("A singular kernel matrix of", count_of(n_rows, "row")),
    "Use a larger `lambda` or `solver = \"cg\"`"
  )
  job$stage("Factorising a singular matrix")
  tolerance <- max(10, sqrt(n_rows)) * rank_tolerance(projected)
  pivoted <- pivoted_cholesky(projected, n_rows, tolerance, job, random = FALSE)
  require_semidefinite(pivoted, projected$size)
  exact_system(projected, mu, low_rank_inverse(projected, pivoted$factor, mu, job), job)
}

require_semidefinite <- function(pivoted, size) {
  if (min(pivoted$residual) < -1e-5 * size) refuse_indefinite()
}

refuse_indefinite <- function() {
  abort(
    "kernel",
    "`kernel` is declared positive definite, but its matrix on these data has a negative ",
    "eigenvalue. Correct the kernel, or use `penalty = \"coef\"`, which takes any symmetric one."
  )
}

# With C = F'F, P = F solve(C) solve(C + mu I) F' on the range of F. Off that range P is 1 / mu,
# which predictions do not see; unless P is `whole`, that is left out because rounding would let
# them. Dividing residuals by mu loses digits, which a step of refinement restores.
low_rank_inverse <- function(projected, factor, mu, job, whole = mu > 1e-5 * projected$size) {
  q <- projected$q
  factor <- without_basis(factor, q)
  inner <- cross_multiply(factor, factor, job)
  shifted <- primal_factor(inner, mu + 1e-15 * diag(inner), job)
  plain <- if (whole) shifted else primal_factor(inner, 1e-15 * diag(inner), job)
  loadings <- function(v) solve_factor(shifted, cross_multiply(factor, v, job), job)
  residuals <- function(v) without_basis(v, q) - multiply(factor, loadings(v), job)
  refined_by <- function(product) {
    function(v, start = NULL) {
      v <- without_basis(v, q)
      if (!whole) {
        return(multiply(factor, solve_factor(plain, loadings(v), job), job))
      }
      rough <- without_basis(residuals(v), q) / mu
      rough + residuals(v - product(rough) - mu * rough) / mu
    }
  }
  times <- refined_by(function(v) core_kernel_times(unprojected(projected), v, FALSE, job))
  df <- function() {
    ncol(q) + ncol(factor) - if (mu > 0) mu * sum(core_inverse_diagonal(shifted, job)) else 0
  }
  list(
    times = times,
    closely = refined_by(function(v) multiply(factor, cross_multiply(factor, v, job), job)),
    df = df,
    squares = function() {
      shrunk <- mu * solve_factor(shifted, diag(ncol(factor)), job)
      nrow(q) - ncol(q) - ncol(factor) + sum(shrunk^2)
    },
    scales = function(y, noise) {
      df <- df()
      residual_df <- nrow(y) - df
      noise <- noise %||% if (residual_df > 1e-6) sum(residuals(y)^2) / residual_df else 0
      signal <- if (whole) noise / mu else sum(loadings(y)^2) / max(df - ncol(q), 1)
      list(noise = noise, signal = signal, df = df)
    },
    left_out = function(y, groups) {
      z <- cbind(core_whiten_rows(shifted, factor, job), q)
      leverages <- pmin(rowSums(z^2), 1)
      left_out <- left_out_by_hat(z, residuals(y), groups, job)
      # A row that the fit interpolates has no residual to scale up, but has alpha / diag(P).
      alone <- which(leverages > 1 - 1e-7 & !whole)
      if (length(alone) > 0) {
        rows <- t(factor[alone, , drop = FALSE])
        diagonal <- colSums(solve_factor(plain, rows, job) * solve_factor(shifted, rows, job))
        left_out[alone, ] <- times(y)[alone, ] / diagonal
      }
      list(residuals = left_out, leverages = leverages)
    },
    close = function() lapply(list(plain, shifted), core_release)
  )
}
