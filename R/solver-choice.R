# Which solver runs. The choice depends on the model's structure and size, and on `memory` only
# among exact solvers. A model's `solver` is what the user asked for, and its `algorithm` is what
# runs.

# The model with the algorithm that can be known before tuning. That settles where the rows are
# held, and lets work past the memory budget be refused at once.
planned_solver <- function(model, problem, is_sharded) {
  if (is_sharded && model$solver == "auto") {
    model$solver <- "nystrom"
  }
  problem$model <- model
  is_markov <- function(terms) {
    is.null(terms[[1]]$open) && has_state_space(terms[[1]]$kernel, problem)
  }
  terms <- do.call(c, problem$candidates)
  model$algorithm <- if (all(vapply(problem$candidates, is_markov, NA))) {
    "kalman"
  } else if (length(terms) == 1 && has_structural_solver(terms[[1]]$kernel, problem)) {
    model$kernel <- terms[[1]]$kernel
    "structural"
  } else if (takes_pivots(model, problem$design)) {
    "nystrom"
  } else {
    sized_algorithm(model, problem$n_rows, problem$job)
  }
  model
}

# Several terms, or curves beside linear terms, have a kernel matrix of low rank, for which pivoting
# finds the centres (R/solver-centres.R). Only such centres, or features, take correlated errors.
takes_pivots <- function(model, design) {
  !is_one_surface(design) && model$solver %in% c("auto", "direct", "nystrom")
}

sized_algorithm <- function(model, n_rows, job) {
  most_direct <- if (has_one_solve(model)) most_direct_rows else most_refactorised_rows
  # A multinomial iterates on all its classes within each iteration.
  most_exact <- if (is_multinomial(model$family)) most_direct_rows else most_iterated_rows
  is_coef <- model$penalty == "coef"
  algorithm <- if (model$solver != "auto") {
    model$solver
  } else if (!is.null(model$rank) || n_rows > if (is_coef) most_direct else most_exact) {
    "nystrom"
  } else if (!is_coef && (n_rows > most_direct || core_stored_bytes(n_rows, FALSE) > job$memory)) {
    "cg"
  } else {
    "direct"
  }
  if (is_coef && algorithm == "direct") "coef" else algorithm
}

# Whether the Kalman smoother can solve a `problem` that has this `kernel`.
has_state_space <- function(kernel, problem) {
  model <- problem$model
  design <- problem$design
  identical(design$recipe$columns$kind, "numeric") &&
    markov_order(kernel) > 0 &&
    all(
      has_one_solve(model),
      is.null(model$rank),
      model$solver %in% c("auto", "direct"),
      is_one_surface(design)
    ) &&
    !isTRUE(problem$rows$spread) &&
    nrow(design$x) >= least_kalman_rows &&
    length(unique(as.vector(design$x))) > markov_order(kernel)
}

# The one choice of solver: the model with its `kernel`, and the algorithm for that and `lambda`.
choose_solver <- function(problem, kernel, lambda) {
  design <- problem$design
  job <- problem$job
  model <- with_kernel(problem$model, kernel, design)
  mu <- function() noise_ratio(problem, lambda)
  if (model$algorithm == "structural") {
    model
  } else if (has_state_space(kernel, problem)) {
    replace(model, "algorithm", "kalman")
  } else if (takes_pivots(model, design)) {
    with_spanning_centres(model, design, lambda, job)
  } else if (has_loss(model)) {
    with_few_centres(model, design, lambda, mu, job)
  } else if (model$algorithm == "vecchia" && is.null(model$rank)) {
    fewest_neighbors(model, design, mu(), job)
  } else if (
    problem$chooses_solver && !is_polynomial(model) && problem$n_rows > most_exact_rows_by_choice
  ) {
    quickest_accurate_model(model, design, mu(), job)
  } else {
    model
  }
}

# The variance of a typical row's noise, in the kernel's units.
noise_ratio <- function(problem, lambda) {
  design <- design_subset(problem$design, scattered(nrow(problem$design$x), 5000))
  problem$n_rows * lambda / typical_precision(problem$model$family, design)
}

# The model as a search solves it on a sample: by a factorisation, or `by_kalman`.
exact_model <- function(model, kernel, design, by_kalman = FALSE) {
  model$algorithm <- if (by_kalman) {
    "kalman"
  } else if (identical(model$algorithm, "structural")) {
    "structural"
  } else if (model$penalty == "coef") {
    "coef"
  } else {
    "direct"
  }
  # A linear kernel needs its own features for unequal sizes, but not for a distant origin.
  if (model$intercept && all(leaf_types(kernel) == "linear") && model$penalty == "rkhs") {
    origin <- linear_origin(kernel, design)
    centred <- replace(design, "x", list(design$x - rep(origin, each = nrow(design$x))))
    centred <- with_kernel(model, kernel, centred)
    if (!is_polynomial(centred)) return(replace(centred, "origin", list(origin)))
  }
  with_kernel(model, kernel, design)
}

# The fit with the solver for a question about so many `points`. One factorisation beats iterating
# for many of them.
asked_about <- function(fit, job, points = Inf) {
  is_sooner <- rows_per_right_side * points > fit$n_rows &&
    core_stored_bytes(fit$n_rows, FALSE) <= job$memory
  if (fit$algorithm == "cg" && is_sooner) replace(fit, "algorithm", "direct") else fit
}

has_one_solve <- function(model) as_loss(model$family)$quadratic && model$penalty == "rkhs"

# The model with its kernel. One of an inner product may need its own features or another origin,
# for the reasons in R/kernel-digits.R. A term's values need the kernel itself.
with_kernel <- function(model, kernel, design) {
  model$kernel <- kernel
  if (model$penalty == "coef" || !has_inner_product(kernel)) {
    return(model)
  }
  has_features <- is.null(design$additive) && is.null(design$correlation)
  map <- if (has_features) polynomial_map(kernel, design, model$intercept, model$rank %||% Inf)
  if (!is.null(map)) {
    model[c("map", "algorithm", "rank")] <- list(map, "polynomial", NULL)
  } else if (model$intercept) {
    model$origin <- linear_origin(kernel, design)
  }
  model
}

# An approximate solver checks its rank when that is chosen.
require_solver_memory <- function(model, n_rows, job, what = "The direct solver") {
  exact <- if (model$algorithm == "direct") "\"cg\"` or `"
  way_out <- paste0("Use `solver = ", exact, "\"nystrom\"`")
  what <- if (solver_class(model)$linear) "The linear-time solver" else what
  bytes <- solver_class(model)$bytes(model, n_rows) * !is_approximate(model)
  require_memory(bytes, job, paste(what, "on", count_of(n_rows, "row")), way_out)
}
