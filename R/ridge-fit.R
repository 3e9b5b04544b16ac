# From a problem to a fit: tune on a sample, settle lambda on all the rows, and solve.
fit_ridge <- function(problem, control) {
  tuned <- if (problem$is_open) tune_on_distinct_rows(problem)
  if (is.null(tuned$score)) {
    announce_constant_columns(problem$plans[[1]])
  }
  kernel <- tuned$kernel %||% planned_kernel(problem$plans[[1]])
  if (!is.null(tuned$plan$form)) {
    kernel <- simplest_form(kernel)
    problem$trials$notes$kernel <- problem$trials$notes$kernel %||% form_label(tuned$plan$form)
    problem <- with_solver_for(problem, kernel)
  }
  problem$model <- sized_model(problem, with_kernel(problem$model, kernel, problem$design), tuned)
  problem$model <- with_shared_products(problem$model, problem$design, problem$job)
  settled <- settle_full_size(problem, problem$model, tuned)
  settled$model <- with_excess(problem, settled$model, settled$lambda)
  if (!isTRUE(tuned$guessed)) {
    warn_if_outermost(cbind(problem$lambda), settled$lambda, "lambda")
  }
  solution <- solve_ridge(problem, settled, describe = !is.null(tuned$score))
  close_products(problem$model)
  warn_if_ridge_lost_digits(problem, settled)
  new_ridge_fit(problem, tuned, settled, solution, control)
}

close_products <- function(model) if (!is.null(model$products)) model$products$close()

# Classes or counts that repeat are tuned as their table. That sees them all at little cost, and
# gives the same fit whichever way the data came.
tune_on_distinct_rows <- function(problem) {
  alone <- is.null(c(problem$duplicates, problem$criterion$groups)) && problem$rows$whole
  table <- if (alone) tabulated_design(problem$design, problem$model$family)
  if (is.null(table)) {
    return(tune_on_sample(problem))
  }
  count <- nrow(table$x)
  changed <- list(design = table, rows = local_rows(table), count = count)
  tuned <- tune_on_sample(replace(problem, names(changed), changed))
  if (isTRUE(tuned$rows == count)) replace(tuned, "rows", problem$count) else tuned
}

tune_on_sample <- function(problem) {
  size <- sample_sizes(problem)[["last"]]
  bytes <- 2.5 * 8 * size^2 * !solver_class(problem$model)$linear
  what <- paste("Tuning on", count_of(size, "row"))
  require_memory(bytes, problem$job, what, "Give `bandwidth` and `lambda`")
  tuned <- choose_kernel(problem$plans, problem$trials, function(plan) tune_ridge(problem, plan))
  if (!isTRUE(tuned$guessed)) {
    report_tuning(tuned)
    tuned$optimism <- if (isTRUE(problem$criterion$auto)) {
      optimism_of(problem, tuned$proposed %||% tuned)
    }
  }
  tuned
}

# The coefficients. With `describe`, also what is cheap to know of the fit beside them.
solve_ridge <- function(problem, settled, describe) {
  model <- settled$model
  job <- problem$job
  mu <- problem$count * settled$lambda
  cheap <- model$algorithm == "direct" && problem$count <= most_scored_rows(TRUE)
  describe <- describe && (is_primal(model) || cheap)
  if (has_loss(model)) {
    return(solve_by_interior_point(model, problem$design, mu, job))
  }
  if (!as_loss(model$family)$quadratic) {
    if (minimises_by_sums(model, problem$rows)) {
      return(solve_by_sums(model, problem$design, problem$rows, mu, job, settled$coefficients))
    }
    return(solve_by_newton(model, problem$design, mu, job, settled$start, describe))
  }
  solver <- settled$solver %||% open_solver(model, problem$design, job, problem$rows)
  on.exit(solver$close())
  system <- solver$system(mu)
  on.exit(system$close(), add = TRUE)
  job$stage("Solving")
  y <- if (!is_primal(model)) centred_response(model, problem$design)
  # An exact score has counted the degrees of freedom already.
  counted <- if (cheap) settled[["df"]]
  solution <- system$solve(y, settled$start, alone = !describe || !is.null(counted))
  warn_unless_converged(solution$convergence)
  warn_if_ill_conditioned(solution)
  c(solution, df = if (describe) counted %||% system$df())
}

warn_if_ill_conditioned <- function(solution) {
  if (isTRUE(solution$rounding > 2e-8)) {
    warn(
      "conditioning",
      "The kernel matrix is nearly singular, so predictions may have only about ",
      count_of(max(floor(-log10(solution$rounding)), 0), "correct digit"),
      ". For more, use a larger `lambda` or a smaller `bandwidth`."
    )
  }
}

# A given lambda may be so large that it shrinks away whatever rounding hides.
warn_if_ridge_lost_digits <- function(problem, settled) {
  model <- settled$model
  if (is_polynomial(model) || !any(leaf_types(model$kernel) %in% inner_product_types)) {
    return(invisible())
  }
  # A penalty on the coefficients squares the kernel matrix.
  squared <- model$penalty == "coef"
  tolerance <- if (squared) 1e-5 else hidden_share
  size <- kernel_size_on(problem, model_spec(model, problem$design))^(1 + squared)
  searched <- is.null(problem$lambda)
  # An estimated weight shrinks a part that rounding has emptied, so each is judged alone.
  parts <- if (searched && model$kernel$type == "sum") model$kernel$parts else list(model$kernel)
  for (part in parts[searched || problem$count * settled$lambda < hidden_share * size]) {
    spec <- model_spec(replace(model, "kernel", list(part)), problem$design)
    warn_if_digits_lost(part, spec, problem$design, problem$job, tolerance)
  }
}

new_ridge_fit <- function(problem, tuned, settled, solution, control) {
  model <- settled$model
  in_own_units <- function(coefs) scale_columns(coefs, model$response_scales %||% 1)
  score <- settled$score %||% tuned$score
  saw_all <- !is.null(settled$score) || scored_all_rows(problem, tuned)
  cross_validated <- isTRUE(settled$held > 0) ||
    saw_all && isTRUE(problem$criterion$name %in% c("loo", "folds"))
  searched <- list(rows = tuned$rows, held = settled$held, guessed = tuned$guessed)
  searched$neighbours <- if (isTRUE(tuned$by_neighbours)) tuned$proposed$likelihood_rows
  searched$proposal <- tuned$proposed_by
  searched$decided <- if (!is.null(tuned$decided)) settled$decided %||% tuned$decided
  searched$optimism <- if (problem$rows$whole && problem$search != "metric") tuned$optimism
  new_fit(
    c("kernel_ridge", "kernfit_regression"),
    problem$design,
    control,
    kernel = model$kernel,
    lambda = settled$lambda,
    intercept = model$intercept,
    family = model$family,
    probabilities = !is_least_squares(model) && is.factor(problem$design$y),
    penalty = model$penalty,
    solver = solver_class(model)$name,
    algorithm = model$algorithm,
    rank = model$rank,
    map = model$map,
    pool = model$pool,
    excess = model$excess,
    basis = model$basis,
    centre = model$centre,
    origin = model$origin,
    alpha = in_own_units(solution$alpha),
    beta = in_own_units(solution$beta),
    convergence = solution$convergence,
    count = problem$count,
    df = solution$df,
    cv_error = if (cross_validated) score * (searched$optimism %||% 1),
    chose_kernel = model$chose_kernel,
    noise = model$noise,
    searched = searched,
    tuned = list(score = score, tuning = tuned[["tuning"]] %||% trial_table(problem$trials)),
    criterion = if (!is.null(score)) problem$criterion
  )
}
