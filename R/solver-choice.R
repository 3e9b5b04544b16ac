# Which solver runs. The choice depends on the problem, and on `memory` only among exact solvers.

# The model with the `algorithm` that suits a `purpose`, for `count` rows:
#   "fit"      to solve it, where `model$solver` is what the user asked for;
#   "search"   to score trials on a sample of the rows;
#   "penalty"  to choose lambda on all of them;
#   "method"   to answer a question about `points` rows, for a fit.
choose_solver <- function(model, purpose, count, job, points = Inf) {
  algorithm <- switch(
    purpose,
    fit = fitting_algorithm(model, count, job),
    search = if (model$algorithm != "kalman") "direct",
    penalty = if (model$solver == "auto") penalty_algorithm(model, count),
    method = if (model$algorithm == "cg" && factorises_sooner(model, count, points, job)) "direct"
  )
  algorithm <- algorithm %||% model$algorithm
  model$algorithm <- if (algorithm == "direct" && model$penalty == "coef") "coef" else algorithm
  model
}

fitting_algorithm <- function(model, count, job) {
  most_exact <- most_exact_ridge_rows(model)
  most_direct <- if (has_one_solve(model)) most_direct_rows else most_refactorised_rows
  lacks_room <- model$penalty == "rkhs" && core_stored_bytes(count, FALSE) > job$memory
  if (all(model$is_markov, is.null(model$rank), model$solver %in% c("auto", "direct"))) {
    "kalman"
  } else if (model$solver != "auto") {
    model$solver
  } else if (!is.null(model$rank) || count > most_exact) {
    "nystrom"
  } else if (count > most_direct || lacks_room) {
    "cg"
  } else {
    "direct"
  }
}

# A multinomial iterates on all its classes within each iteration.
most_exact_ridge_rows <- function(model) {
  if (model$penalty == "coef") {
    most_refactorised_rows
  } else if (is_multinomial(model$family)) {
    most_direct_rows
  } else {
    most_iterated_rows
  }
}

# Where exact scores cost too much, iterations or centres stand in for the factorisation.
penalty_algorithm <- function(model, count) {
  if (is_least_squares(model)) {
    if (model$algorithm == "direct" && count > most_scored_rows(TRUE)) "cg"
  } else if (model$algorithm %in% c("direct", "cg") && count > most_scored_rows(FALSE)) {
    if (count <= most_direct_rows) "nystrom"
  }
}

factorises_sooner <- function(model, count, points, job) {
  rows_per_right_side * points > count && core_stored_bytes(count, FALSE) <= job$memory
}

has_one_solve <- function(model) as_loss(model$family)$quadratic && model$penalty == "rkhs"

# The model with its kernel. One of an inner product may need its own features or another origin,
# for the reasons in R/kernel-digits.R.
with_kernel <- function(model, kernel, design) {
  model$kernel <- kernel
  model$basis <- basis_recipe(kernel, model$intercept, design)
  if (model$penalty == "coef") {
    return(model)
  }
  map <- polynomial_map(kernel, design, model$intercept, model$rank %||% Inf)
  if (!is.null(map)) {
    model[c("map", "algorithm", "rank")] <- list(map, "polynomial", NULL)
  } else if (model$intercept) {
    model$origin <- linear_origin(kernel, design)
  }
  model
}

# An approximate solver checks its rank when that is chosen.
require_solver_memory <- function(model, count, job, what = "The direct solver") {
  exact <- if (model$algorithm == "direct") "\"cg\"` or `"
  way_out <- paste0("Use `solver = ", exact, "\"nystrom\"`")
  what <- if (model$algorithm == "kalman") "The linear-time solver" else what
  bytes <- solver_class(model)$bytes(model, count) * !is_approximate(model)
  require_memory(bytes, job, paste(what, "on", count_of(count, "row")), way_out)
}
