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

# A model that knows its `excess` has its rank already.
with_rank <- function(model, design, rank, job) {
  if (rank == 0 || !is.null(model$excess)) {
    model
  } else {
    solver_class(model)$with_rank(model, design, rank, job)
  }
}

# A model with terms or correlated errors, which R/ridge-mixed.R fits.
is_mixed <- function(model) !is.null(model[["mixed"]])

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
