# A search (R/tune-search.R) of a ridge problem's criterion on at most `size` rows, or on its
# `neighbourhoods` if it has such.
ridge_search <- function(problem, plan, size, prior = NULL, model = NULL, newton = FALSE) {
  problem$criterion$dense <- if (newton) TRUE
  model <- model %||% search_model(problem, planned_kernel(plan))
  plan <- with_noise_floor(plan, problem$least_noise)
  scored <- if (is.null(problem$neighbourhoods)) {
    sample_objective(problem, model, size, any(plan$table$searched))
  } else {
    neighbours_objective(problem, model)
  }
  criterion <- paste0(scored$criterion, problem$stand_in)
  gradient <- scored$gradient && plan$has_gradient
  newton <- all(newton, gradient, problem$criterion$name == "reml")
  notes <- list(criterion = criterion, rows = scored$rows)
  values <- scored$observations
  if (!is.null(plan$form)) {
    notes$kernel <- form_label(plan$form)
    values <- values * problem$responses
  }
  search <- new_search(
    plan,
    # On a sample of the rows, lambda keeps the meaning that it has on them all.
    function(kernel, lambda, gradient) scored$objective(kernel, problem$count * lambda, gradient),
    problem$trials,
    gradient = gradient,
    precision = if (newton) {
      newton_precision(plan, scored$rows, scored$observations)
    } else {
      search_precision(problem, scored$rows, scored$observations)
    },
    prior = if (!is.null(prior)) prior(plan, values),
    notes = notes,
    newton = newton,
    observations = scored$observations
  )
  c(search, all_rows = if (is.null(problem$neighbourhoods)) scored$rows else nrow(problem$design$x))
}

# Both give an `objective`, whether it has a `gradient`, its `criterion`, and the `rows` and
# `observations` that it scores.
sample_objective <- function(problem, model, size, searched) {
  part <- tuning_sample(problem$design, problem$criterion, size)
  class <- solver_class(model)
  quadratic <- as_loss(model$family)$quadratic
  objective <- if (quadratic) {
    class$objective(model, part$design, part$criterion, problem$job)
  } else {
    # Each fit starts from the last, and must leave no trace of that in a score or a difference.
    newton_objective(model, part$design, part$criterion, problem$job, if (searched) 1e-7 else 1e-9)
  }
  list(
    objective = objective,
    gradient = quadratic && class$gradient,
    criterion = criterion_tag(problem$criterion),
    rows = nrow(part$design$x),
    observations = observation_count(part$design)
  )
}

neighbours_objective <- function(problem, model) {
  criterion <- problem$criterion
  list(
    objective = vecchia_objective(model, problem$neighbourhoods, criterion, problem$job),
    gradient = criterion$name == "reml",
    criterion = paste0(sub("folds", "loo", criterion$name), by_neighbours),
    rows = problem$neighbourhoods$count,
    observations = problem$neighbourhoods$observations
  )
}

by_neighbours <- ", by neighbours"

with_noise_floor <- function(plan, least) {
  row <- searched_rows(plan, "lambda")
  with_rows(plan, row, lower = pmax((least %||% 0) * plan$table$unit[row], plan$table$lower[row]))
}

# Losses compare only on the same sample, which is named by its stage.
sample_search <- function(problem, plan, stage = "separate", prior = NULL) {
  ridge_search(problem, plan, sample_sizes(problem)[[stage]], prior = prior)
}

# The share of a score that is worth further trials. They cost more on more rows, and neither a
# proposal nor a Newton step's estimate of leave-one-out needs its last digits.
search_precision <- function(problem, rows, observations) {
  if (solver_class(problem$model)$linear) {
    return(min(1e-7, 0.01 / observations))
  }
  by_row <- max(
    2e-4 * min(rows / tuning_rows(TRUE)[["last"]], 1)^2,
    if (isTRUE(problem$proposes)) 1e-4,
    if (!is_least_squares(problem$model)) 0.3 / rows
  )
  # Counts make a small share of the score significant, and make no trial slower.
  by_row * rows / observations
}

# The last small gains of many parameters only fit the noise.
newton_precision <- function(plan, rows, observations) {
  (if (is_table(plan)) max(1, 7e-4 * rows) else max(0.2, 1e-4 * rows)) / observations
}

search_model <- function(problem, kernel) {
  model <- choose_solver(problem$model, "search", problem$count, problem$job)
  design <- problem$design
  # A linear kernel needs its own features for unequal sizes, but not for a distant origin.
  if (model$intercept && all(leaf_types(kernel) == "linear") && model$penalty == "rkhs") {
    origin <- linear_origin(kernel, design)
    design$x <- design$x - rep(origin, each = nrow(design$x))
    centred <- with_kernel(model, kernel, design)
    if (!is_polynomial(centred)) return(replace(centred, "origin", list(origin)))
  }
  with_kernel(model, kernel, problem$design)
}

sample_sizes <- function(problem) {
  sizes <- tuning_rows(has_one_solve(problem$model))
  count <- nrow(problem$design$x)
  replace(sizes, sizes > count | solver_class(problem$model)$linear, count)
}
