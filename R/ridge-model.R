# A model is what defines a ridge fit apart from its rows; a fit has the same fields. It estimates
#   f(x) = centre + unpenalised_basis(x) beta + k(x, centres) alpha,
# where the centres are the training rows, or those of the `map` of an approximate solver. For
# random features and a polynomial's own, the map's features take the place of k(x, centres).
# Throughout, `mu` is n * lambda, the penalty beside weights that have mean 1.

most_direct_rows <- 12000
most_iterated_rows <- 75000

with_kernel <- function(model, kernel, design) {
  model$kernel <- kernel
  model$basis <- basis_recipe(kernel, model$intercept, design)
  if (model$penalty == "coef") {
    return(model)
  }
  # R/kernel-digits.R has the reasons for both.
  rounding <- is_approximate(model) && model$has_lambda
  map <- polynomial_map(kernel, design, model$intercept, model$rank %||% Inf, rounding)
  if (!is.null(map)) {
    model[c("map", "solver", "rank")] <- list(map, "direct", NULL)
  } else if (model$intercept) {
    model$origin <- linear_origin(kernel, design, is_approximate(model))
  }
  model
}

is_approximate <- function(model) model$solver %in% c("nystrom", "features")

# Whether the coefficients are those of a least-squares problem in a given set of functions.
is_primal <- function(model) {
  is_approximate(model) || is_polynomial(model) || model$penalty == "coef"
}

# A response far from 0 would lose digits to the intercept, so a typical value is taken out first.
response_centre <- function(design, intercept) {
  y <- response_less_offset(design)
  if (intercept) y[1, ] + colMeans(y - rep(y[1, ], each = nrow(y))) else numeric(ncol(y))
}

with_response <- function(model, design) {
  model$centre <- if (is.null(model$family)) response_centre(design, model$intercept) else 0
  model$response_scales <- if (is.null(model$family)) response_scales(design)
  model
}

# While a matrix response is being fitted, its columns are divided by their `response_scales`.
ridge_response <- function(model, design) {
  y <- response_less_offset(design)
  y <- unname(y - rep(model$centre, each = nrow(y)))
  if (is.null(model$response_scales)) y else scale_columns(y, 1 / model$response_scales)
}

# The columns that `alpha` multiplies, as the core reads them.
kernel_columns <- function(model, design, x = design$x) {
  if (model$solver == "features") {
    return(feature_columns(model$map, x))
  }
  spec <- if (is_polynomial(model)) polynomial_spec(model$map) else model_spec(model, design)
  list(spec = spec, x = x, centres = model$map$centres %||% design$x)
}

# f(x) less the centre, for a `solution` with `alpha` and `beta`.
evaluate_solution <- function(model, design, solution, x, job) {
  columns <- kernel_columns(model, design, x)
  core_gram_times(columns$spec, columns$x, columns$centres, solution$alpha, job) +
    unname(unpenalised_basis(model$basis, x)) %*% solution$beta
}

# The choice depends on the problem alone. Newton steps and `penalty = "coef"` cost several
# factorisations, so they turn to an approximation sooner.
choose_solver <- function(model, count, rank) {
  plain <- is.null(model$family) && model$penalty == "rkhs"
  if (!is.null(rank) || count > if (plain) most_iterated_rows else most_direct_rows / 2) {
    "nystrom"
  } else if (count > most_direct_rows) {
    "cg"
  } else {
    "direct"
  }
}

direct_bytes <- function(model, count) {
  if (is_polynomial(model)) {
    return(2 * 8 * nrow(model$map$centres)^2)
  }
  if (model$penalty == "coef") 2 * 8 * count^2 else core_stored_bytes(count, FALSE)
}

require_direct_memory <- function(model, count, job, what = "The direct solver") {
  require_memory(
    direct_bytes(model, count),
    job,
    paste(what, "on", count_of(count, "row")),
    paste0("Use `solver = ", if (model$penalty == "rkhs") "\"cg\"` or `", "\"nystrom\"`")
  )
}
