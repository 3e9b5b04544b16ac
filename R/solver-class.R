# What every solver gives. A model's `algorithm` names its class.
solver_class <- function(model) {
  if (length(solver_classes) == 0) {
    classes <- list(
      direct = direct_class(),
      cg = cg_class(),
      kalman = kalman_class(),
      nystrom = nystrom_class(),
      features = features_class(),
      polynomial = polynomial_class(),
      coef = coef_class()
    )
    list2env(classes, solver_classes)
  }
  solver_classes[[model$algorithm]]
}

solver_classes <- new.env(parent = emptyenv())

# A class has the `name` by which users ask for it, and
#   label(fit)                       what `print()` says of it;
#   open(model, design, job, rows)   a solver, below;
#   objective(model, design, criterion, job)  a least-squares criterion, as a function of a kernel,
#                                    mu and whether a gradient is wanted, if it has a `gradient`;
#   bytes(model, count)              the memory that a system cannot do without;
#   with_rank(model, design, rank, job)  for an approximate class, the model with its `map`;
#   columns(model, design, x)        the columns that `alpha` multiplies, as the core reads them;
#   values, slopes(model, design, solution, x, job)  f(x) less the centre; its last column's slopes;
#   norms(fit, job)                  the squared norm of each column's penalised part.
# It is `primal` where the coefficients solve a least-squares problem in given functions, and
# `linear` where the time is proportional to the rows, so that tuning needs no sample.
#
# A solver holds whatever does not depend on the penalty:
#   system(mu)              the linear system at one penalty;
#   held_out(y, mus, held)  optional, where it beats refitting: for each penalty, the `residuals` at
#                           the rows `held` of a fit to the others, and a `start` for the whole fit;
#   close()                 frees what is stored.
#
# A system has
#   solve(y, start, alone)  `alpha` and `beta` for the columns of `y`, and what is known of their
#                           accuracy. `alone` says that nothing else will be asked of the system;
#   left_out(y, groups)     the `residuals` of rows left out singly or in groups, and the `leverages`;
#   df()                    the trace of the smoother matrix;
#   weights(x)              the matrix L with f(x) = L y;
#   scales(y, noise)        the variances of the `signal` and, unless it is given, of the `noise`,
#                           with the fit's `df` and the noise's `interval_df`;
#   variance(x, scales)     the variance of f(x);
#   reml(y)                 optional, for a primal system that is exact: the restricted likelihood;
#   close().
new_solver_class <- function(name, label, open, ...) {
  class <- list(
    name = name,
    label = label,
    open = open,
    objective = system_objective,
    gradient = FALSE,
    primal = FALSE,
    linear = FALSE,
    bytes = function(model, count) 0,
    columns = kernel_columns,
    values = expansion_values,
    slopes = expansion_slopes,
    norms = expansion_norms
  )
  own <- list(...)
  replace(class, names(own), own)
}

open_solver <- function(model, design, job, rows = estimated_rows(design)) {
  solver_class(model)$open(model, design, job, rows)
}

# Runs `work(system)` on the system of one penalty.
with_system <- function(model, design, mu, job, work) {
  solver <- open_solver(model, design, job)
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
