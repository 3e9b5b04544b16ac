# The exact solution where K = F F' has lower rank than rows: with repeated rows, a linear kernel,
# or a bandwidth so wide that K is singular to working precision. At mu = 0 it is the solution of
# least norm.

rank_tolerance <- function(frame) 1e-13 * frame$size / max(frame$largest, .Machine$double.xmin)

singular_system <- function(frame, mu, job) {
  count <- nrow(frame$x)
  require_memory(
    3 * 8 * count^2,
    job,
    paste("A singular kernel matrix of", count_of(count, "row")),
    "Use a larger `lambda` or `solver = \"cg\"`"
  )
  job$stage("Factorising a singular matrix")
  tolerance <- max(10, sqrt(count)) * rank_tolerance(frame)
  pivoted <- pivoted_cholesky(frame, count, tolerance, job, random = FALSE)
  require_semidefinite(pivoted, frame$size)
  exact_system(frame, mu, low_rank_inverse(frame, pivoted$factor, mu, job), job)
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
# which predictions do not see; it is left out where rounding would let them.
low_rank_inverse <- function(frame, factor, mu, job) {
  q <- frame$q
  factor <- without_basis(factor, q)
  inner <- cross_multiply(factor, factor, job)
  plain <- cholesky(inner, job, 1e-15 * diag(inner))
  shifted <- cholesky(inner, job, mu + 1e-15 * diag(inner))
  if (is.null(plain) || is.null(shifted)) {
    abort("numerical", "The kernel matrix is too near singular. Use a larger `lambda`.")
  }
  loadings <- function(v) solve_factor(shifted, cross_multiply(factor, v, job), job)
  residuals <- function(v) without_basis(v, q) - multiply(factor, loadings(v), job)
  whole <- mu > 1e-5 * frame$size
  times <- function(v, start = NULL) {
    v <- without_basis(v, q)
    if (whole) residuals(v) / mu else multiply(factor, solve_factor(plain, loadings(v), job), job)
  }
  df <- function() {
    ncol(q) + ncol(factor) - if (mu > 0) mu * sum(core_inverse_diagonal(shifted, job)) else 0
  }
  list(
    times = times,
    df = df,
    squares = function() {
      nrow(q) -
        ncol(q) -
        ncol(factor) +
        sum((mu * solve_factor(shifted, diag(ncol(factor)), job))^2)
    },
    scales = function(y, noise) {
      df <- df()
      spare <- nrow(y) - df
      noise <- noise %||% if (spare > 1e-6) sum(residuals(y)^2) / spare else 0
      signal <- if (whole) noise / mu else sum(loadings(y)^2) / max(df - ncol(q), 1)
      list(noise = noise, signal = signal, df = df)
    },
    left_out = function(y, groups) {
      z <- cbind(core_whiten_rows(shifted, factor, job), q)
      leverages <- pmin(rowSums(z^2), 1)
      left_out <- left_out_by_hat(z, residuals(y), groups, job)
      # A row that the fit interpolates has no residual to scale up, but has alpha / diag(P).
      alone <- which(leverages > 1 - 1e-7)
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
