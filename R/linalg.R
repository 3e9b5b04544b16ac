# Matrix algebra at the core's speed, whatever BLAS R has.

multiply <- function(left, right, job) core_multiply(left, right, FALSE, job)

cross_multiply <- function(left, right, job) core_multiply(left, right, TRUE, job)

no_columns <- function(rows) matrix(0, rows, 0)

# The Cholesky factor of `square + diag(shift)`, held by the job; NULL where there is none.
cholesky <- function(square, job, shift = 0) {
  factor <- job$hold(core_store(square, job))
  none <- no_columns(nrow(square))
  core_stored_update(factor, none, none, rep_len(shift, nrow(square)), job)
  if (core_factorise(factor, job)) factor else core_release(factor)
}

solve_factor <- function(factor, v, job) core_substitute(factor, v, TRUE, TRUE, job)

solve_lower <- function(factor, v, job) core_substitute(factor, v, TRUE, FALSE, job)

solve_upper <- function(factor, v, job) core_substitute(factor, v, FALSE, TRUE, job)

# A kernel matrix as `tcrossprod(factor)` with at most `rank` columns, from the pivot `rows`;
# `residual` is the diagonal that is left. `matrix` is a list with the kernel's `spec` and `x`.
# Pivoting stops at `tolerance` times the largest diagonal entry. See src/kernel/pivoted.h.
pivoted_cholesky <- function(matrix, rank, tolerance, job, random = TRUE) {
  seed <- if (random) sample.int(.Machine$integer.max, 1) else -1L
  core_pivoted_cholesky(matrix, min(rank, nrow(matrix$x)), tolerance, seed, job)
}

scale_columns <- function(values, factors) values * rep(factors, each = nrow(values))

# Consecutive runs of 1:count, for work whose memory must stay bounded.
row_chunks <- function(count, size) {
  lapply(seq(1, max(count, 1), by = size), function(first) {
    seq.int(first, length.out = min(size, count - first + 1))
  })
}

# Z for which Z Z' is Nystrom's approximation to the kernel matrix of `x`, from pivots as `centres`.
nystrom_features <- function(spec, x, centres, job) {
  if (nrow(centres) == 0) {
    return(matrix(0, nrow(x)))
  }
  gram <- core_gram(spec, centres, NULL, job)
  factor <- cholesky(gram, job, 1e-12 * max(gram))
  on.exit(core_release(factor))
  core_whiten_rows(factor, core_gram(spec, x, centres, job), job)
}

# A dense matrix in the form of src/linalg/sparse.h.
as_sparse <- function(values) list(places = matrix(0L, 0, 0), values = values, size = ncol(values))
