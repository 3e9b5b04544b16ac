# What every solver gives. A solver holds whatever does not depend on the penalty:
#   system(mu)            the linear system at one penalty;
#   held_out(y, mus, held)  optional, where it beats refitting: for each penalty, the `residuals` at
#                         the rows `held` of a fit to the others, and a `start` for the whole fit;
#   close()               frees what is stored.
#
# A system has
#   solve(y, start, alone)  `alpha` and `beta` for the columns of `y`, and what is known of their
#                         accuracy. `alone` says that nothing else will be asked of the system;
#   left_out(y, groups)   the `residuals` of rows left out singly or in groups, and the `leverages`;
#   df()                  the trace of the smoother matrix;
#   weights(x)            the matrix L with f(x) = L y;
#   uncertainty(y, x)     the `variance` of f(x), the `noise` variance and its `interval_df`. With
#                         `noise` given, it is not estimated;
#   reml(y)               optional, for a primal system that is exact: the restricted likelihood;
#   close().
ridge_solver <- function(model, design, job, rows = estimated_rows(design)) {
  if (is_primal(model)) {
    return(primal_solver(model, design, rows, job))
  }
  frame <- exact_frame(model, design)
  if (model$solver == "cg") {
    return(cg_solver(frame, job))
  }
  list(system = function(mu) direct_system(frame, mu, job), close = function() NULL)
}

# Runs `work(system)` on the system of one penalty.
with_system <- function(model, design, mu, job, work) {
  solver <- ridge_solver(model, design, job)
  on.exit(solver$close())
  system <- solver$system(mu)
  on.exit(system$close(), add = TRUE)
  work(system)
}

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
