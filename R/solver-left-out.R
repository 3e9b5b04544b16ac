# The residuals of rows left out, from the `residuals` of a fit whose smoother matrix is
# `tcrossprod(z)`. Both are scaled by the weights' roots.
left_out_by_hat <- function(z, residuals, groups, job) {
  left_out <- residuals / (1 - rowSums(z^2))
  for (rows in shared_groups(groups)) {
    part <- t(z[rows, , drop = FALSE])
    own <- residuals[rows, , drop = FALSE]
    # Woodbury's identity gives the smaller of two systems.
    left_out[rows, ] <- if (length(rows) <= nrow(part)) {
      solve_definite(diag(length(rows)) - cross_multiply(part, part, job), own, job)
    } else {
      flipped <- t(part)
      inner <- diag(nrow(part)) - cross_multiply(flipped, flipped, job)
      own + flipped %*% solve_definite(inner, part %*% own, job)
    }
  }
  left_out
}

# The rows of each group that has several.
shared_groups <- function(groups) {
  if (!is.null(groups)) Filter(function(rows) length(rows) > 1, split(seq_along(groups), groups))
}

# NA where the matrix is not positive definite.
solve_definite <- function(square, v, job) {
  if (nrow(square) <= 32) {
    return(tryCatch(solve(square, v), error = function(error) v * NA))
  }
  factor <- cholesky(square, job)
  if (is.null(factor)) {
    return(v * NA)
  }
  on.exit(core_release(factor))
  solve_factor(factor, v, job)
}

# The residuals of a group that is left out are solve(P[G, G], alpha[G]).
solve_by_groups <- function(inverse, v, groups, job) {
  solved <- v / diag(inverse)
  for (rows in shared_groups(groups)) {
    solved[rows, ] <- solve_definite(inverse[rows, rows], v[rows, , drop = FALSE], job)
  }
  solved
}
