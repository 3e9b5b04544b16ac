# What every solver gives. A model's `algorithm` names its class.
solver_class <- function(model) {
  solver_classes[[model$algorithm]] <- solver_classes[[model$algorithm]] %||%
    switch(
      model$algorithm,
      direct = direct_class(),
      cg = cg_class(),
      kalman = kalman_class(),
      structural = structural_class(),
      vecchia = vecchia_class(),
      nystrom = nystrom_class(),
      features = features_class(),
      polynomial = polynomial_class(),
      coef = coef_class()
    )
}

solver_classes <- new.env(parent = emptyenv())

# A class has the `name` by which users ask for it, and
#   label(fit)                       what `print()` says of it;
#   open(model, design, job, rows)   a solver, below;
#   objective(model, design, criterion, job)  a least-squares criterion, as a function of a kernel,
#                                    mu and whether a gradient is wanted, if it has a `gradient`;
#   bytes(model, n_rows)             the memory that a system cannot do without;
#   with_rank(model, design, rank, job)  for an approximate class, the model with its `map`;
#   columns(model, design, x)        the columns that `alpha` multiplies, as the core reads them;
#   values, slopes(model, design, solution, x, job)  f(x) less the centre; its last column's slopes;
#   norms(fit, job)                  the squared norm of each column's penalised part.
# It is `primal` where the coefficients solve a least-squares problem in given functions, `local`
# where each point is predicted from its neighbours, and `linear` where an exact criterion takes
# time proportional to the rows, so that tuning needs no sample.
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
#   left_out(y, groups)     the `residuals` of rows or groups left out, and the `leverages`;
#   df()                    the trace of the smoother matrix;
#   weights(x)              the matrix L with f(x) = L y;
#   scales(y, noise)        the variances of the `signal` and, unless it is given, of the `noise`,
#                           with the fit's `df` and the noise's `interval_df`;
#   variance(x, scales)     the variance of f(x). Its optional attribute "noise" has the part that
#                           is due to the noise, and that part if the rows' variances are multiplied
#                           by `scales$relative`. A local system is a fit's, and adds its "values";
#   functionals, sums_at    for a primal system; see R/solver-functionals.R;
#   posterior(scales)       for a primal system, columns of coefficients whose squares sum to their
#                           covariance;
#   part_df(gram)           for Nystrom's, the share in `df()` of a term whose matrix among the
#                           centres is `gram`;
#   close().
new_solver_class <- function(name, label, open, ...) {
  class <- list(name = name, label = label, open = open, objective = system_objective)
  class[c("gradient", "primal", "local", "linear")] <- FALSE
  class$bytes <- function(...) 0
  class[c("columns", "values")] <- list(kernel_columns, expansion_values)
  class[c("slopes", "norms")] <- list(expansion_slopes, expansion_norms)
  own <- list(...)
  replace(class, names(own), own)
}

open_solver <- function(model, design, job, rows = estimated_rows(design)) {
  solver <- solver_class(model)$open(model, design, job, rows)
  replace(solver, "system", list(function(mu) by_copies(solver$system(mu), design[["counts"]])))
}

# The system that leaves out one copy of a row at a time, where rows have `counts`.
by_copies <- function(system, counts) {
  whole_rows <- system$left_out
  system$left_out <- function(y, groups = NULL, ...) {
    found <- whole_rows(y, groups, ...)
    if (is.null(groups)) {
      leaving_one_copy(found, if (...length() > 0) counts[..1] else counts)
    } else {
      found
    }
  }
  system
}

# Runs `work(system)` on the system of one penalty, which also has its `design`.
with_system <- function(model, design, mu, job, work) {
  solver <- open_solver(model, design, job)
  on.exit(solver$close())
  system <- solver$system(mu)
  on.exit(system$close(), add = TRUE)
  work(c(system, list(design = design)))
}

warn_unless_converged <- function(convergence) {
  if (isFALSE(convergence$converged)) {
    warn(
      "convergence",
      "The solver stopped after ",
      count_of(convergence$iterations, "iteration"),
      " with a relative residual of ",
      format_number(convergence$residual, 2),
      ", above `cg_tolerance`. Use a larger `lambda` or `cg_tolerance`, or `solver = \"direct\"`."
    )
  }
}

# A model is what defines a ridge fit apart from its rows; a fit has the same fields. It estimates
#   f(x) = centre + unpenalised_basis(x) beta + k(x, centres) alpha,
# where the centres are the training rows, or those of the `map` of an approximate solver. For
# random features and a polynomial's own, the map's features take the place of k(x, centres).
# Throughout, `mu` is n * lambda, the penalty beside weights that have mean 1.

with_response <- function(model, design) {
  quadratic <- as_loss(model$family)$quadratic
  model$centre <- if (quadratic) response_centre(design, model$intercept) else 0
  model$response_scales <- if (quadratic) response_scales(design)
  model
}

is_approximate <- function(model) !is.null(solver_class(model)$with_rank)

# A model that knows its `error_ratio` has its rank already.
with_rank <- function(model, design, rank, job) {
  if (rank == 0 || !is.null(model$error_ratio) || is_pivoted(model)) {
    model
  } else {
    solver_class(model)$with_rank(model, design, rank, job)
  }
}

is_primal <- function(model) solver_class(model)$primal

kernel_columns <- function(model, design, x) {
  list(spec = model_spec(model, design), x = x, centres = model$map$centres %||% design$x)
}

evaluate_solution <- function(model, design, solution, x, job) {
  solver_class(model)$values(model, design, solution, x, job)
}

expansion_values <- function(model, design, solution, x, job) {
  columns <- solver_class(model)$columns(model, design, x)
  core_gram_times(columns$spec, columns$x, columns$centres, solution$alpha, job) +
    unname(unpenalised_basis(model$basis, x)) %*% solution$beta
}

expansion_slopes <- function(model, design, solution, x, job) {
  columns <- solver_class(model)$columns(model, design, x)
  last <- ncol(solution$alpha)
  core_gram_slopes(columns$spec, x, columns$centres, solution$alpha[, last], job) +
    basis_slopes(model$basis, x, solution$beta[, last])
}

# alpha' K alpha
expansion_norms <- function(fit, job) {
  centres <- fit$map$centres %||% fit$design$x
  pmax(colSums(fit$alpha * core_gram_times(fit_spec(fit), centres, NULL, fit$alpha, job)), 0)
}

feature_norms <- function(fit, job) colSums(fit$alpha^2)

is_pivoted <- function(model) !is.null(model[["map"]][["left"]])

# All that the approximate solvers ask of the rows are sums over them, so the rows may be in memory,
# on a cluster's workers or in shards. With B the model's columns and W the weights, or the
# inverse covariance of correlated errors, `rows` has
#   n_rows             the number of rows;
#   sum(task, ...)     the total of `task(design, job, ...)` over blocks of rows, for a task below;
#   whole              whether the design that comes with them holds all the rows, or a sample.
local_rows <- function(design) {
  list(
    n_rows = nrow(design$x),
    whole = TRUE,
    sum = function(task, job, ...) task(design, job, ...)
  )
}
