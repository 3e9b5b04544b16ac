# A search (R/tune-search.R) of a ridge problem's criterion on at most `size` rows. With a setting
# that it is to stay `near`, it may score patches instead.
ridge_search <- function(
  problem,
  plan,
  size,
  near = NULL,
  prior = NULL,
  model = NULL,
  newton = FALSE
) {
  problem$criterion$dense <- if (newton) TRUE
  model <- model %||% search_model(problem, plan)
  plan <- with_noise_floor(plan, problem$least_noise)
  class <- solver_class(model)
  quadratic <- as_loss(model$family)$quadratic
  objective_on <- function(part) {
    if (quadratic) {
      return(class$objective(model, part$design, part$criterion, problem$job))
    }
    # Each fit starts from the last, and must leave no trace of that in a score or a difference.
    tolerance <- if (any(plan$table$searched)) 1e-7 else 1e-9
    newton_objective(model, part$design, part$criterion, problem$job, tolerance)
  }
  scored <- if (!is.null(near) && class$gradient && uses_patches(problem)) {
    # Newton's method takes fewer trials, so it can afford more patches.
    patch_objective(problem, planned_kernel(plan, near), objective_on, 7 * (1 + newton))
  } else {
    part <- tuning_sample(problem$design, problem$criterion, size)
    list(objective = objective_on(part), rows = nrow(part$design$x))
  }
  criterion <- paste0(criterion_tag(problem$criterion), problem$stand_in)
  gradient <- all(quadratic, class$gradient, plan$has_gradient)
  newton <- all(newton, gradient, problem$criterion$name == "reml")
  notes <- list(criterion = criterion, rows = scored$rows)
  values <- scored$rows
  if (!is.null(plan$form)) {
    notes$kernel <- form_label(plan$form)
    values <- values * problem$responses
  }
  new_search(
    plan,
    # On a sample of the rows, lambda keeps the meaning that it has on them all.
    function(kernel, lambda, gradient) scored$objective(kernel, problem$count * lambda, gradient),
    problem$trials,
    gradient = gradient,
    precision = if (newton) {
      newton_precision(plan, scored$rows)
    } else {
      search_precision(problem, scored$rows)
    },
    prior = if (!is.null(prior)) prior(plan, values),
    notes = notes,
    newton = newton
  )
}

with_noise_floor <- function(plan, least) {
  row <- searched_rows(plan, "lambda")
  if (is.null(least)) plan else with_rows(plan, row, lower = least * plan$table$unit[row])
}

# Losses compare only on the same sample, which is named by its stage.
sample_search <- function(problem, plan, stage = "separate", prior = NULL) {
  ridge_search(problem, plan, sample_sizes(problem)[[stage]], prior = prior)
}

# The share of a score that is worth further trials. They cost more on more rows, and neither a
# proposal nor a Newton step's estimate of leave-one-out needs its last digits.
search_precision <- function(problem, rows) {
  if (solver_class(problem$model)$linear) {
    return(min(1e-7, 0.01 / rows))
  }
  max(
    2e-4 * min(rows / tuning_rows(TRUE)[["last"]], 1)^2,
    if (isTRUE(problem$proposes)) 1e-4,
    if (!is_least_squares(problem$model)) 0.3 / rows
  )
}

# The last small gains of many parameters only fit the noise.
newton_precision <- function(plan, rows) {
  if (is_table(plan)) max(1 / rows, 7e-4) else max(0.2 / rows, 1e-4)
}

search_model <- function(problem, plan) {
  model <- choose_solver(problem$model, "search", problem$count, problem$job)
  model$has_lambda <- FALSE
  design <- problem$design
  # A linear kernel needs its own features for unequal sizes, but not for a distant origin.
  if (model$intercept && all(leaf_types(plan$kernel) == "linear") && model$penalty == "rkhs") {
    origin <- linear_origin(plan$kernel, design, FALSE)
    design$x <- design$x - rep(origin, each = nrow(design$x))
    centred <- with_kernel(model, planned_kernel(plan), design)
    if (!is_polynomial(centred)) return(replace(centred, "origin", list(origin)))
  }
  with_kernel(model, planned_kernel(plan), problem$design)
}

sample_sizes <- function(problem) {
  sizes <- tuning_rows(has_one_solve(problem$model))
  count <- nrow(problem$design$x)
  replace(sizes, sizes > count | solver_class(problem$model)$linear, count)
}

# A sparse sample has no close pairs, so it takes fine detail for noise. An exact fit to all the
# rows could use that detail, and a few patches of neighbouring rows, at full density, show it.
uses_patches <- function(problem) {
  exact <- has_one_solve(problem$model) && solver_class(problem$model)$gradient
  local <- problem$criterion$name != "aicc" && !isTRUE(problem$criterion$given_groups)
  exact && local && nrow(problem$design$x) > least_patched_rows
}

# An `objective` on a sample and `count` patches that are compact under `kernel`, with its `rows`.
patch_objective <- function(problem, kernel, objective_on, count) {
  design <- problem$design
  matrix <- list(spec = kernel_spec(kernel, design$recipe$columns), x = design$x)
  patches <- with_preserved_seed(close_groups(seq_len(nrow(design$x)), 700, matrix, problem$job), 1)
  patches <- patches[lengths(patches) >= 100]
  patches <- patches[scattered(length(patches), count)]
  parts <- lapply(patches, tuning_part, design = design, criterion = problem$criterion)
  objectives <- lapply(c(list(tuning_sample(design, problem$criterion, 1000)), parts), objective_on)
  shares <- c(1e-6, lengths(patches) / sum(lengths(patches)))
  objective <- function(kernel, mu, gradient) {
    found <- lapply(objectives, function(score) score(kernel, mu, gradient))
    scores <- vapply(found, as.double, numeric(1))
    # The sample's error is far the larger, so the two are averaged on the log scale.
    score <- scores[1]^0.2 * sum(shares * scores)^0.8
    on_scores <- score *
      (0.8 * shares / sum(shares * scores) + 0.2 * (seq_along(scores) == 1) / scores[1])
    slopes <- function(part, multiple) multiple * value_of(attr(part, "gradient"))
    curvature <- function(part, share) share * attr(part, "curvature")()
    structure(
      score,
      gradient = function() Reduce(`+`, Map(slopes, found, on_scores)),
      curvature = function() Reduce(`+`, Map(curvature, found, on_scores * scores / score))
    )
  }
  list(objective = objective, rows = min(1000 + sum(lengths(patches)), problem$count - 1))
}
