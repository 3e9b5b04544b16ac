# From checked arguments to a fit: tune on a sample, settle lambda on all the rows, and solve.

fit_ridge <- function(design, rows, model, request, control, job) {
  count <- rows$count
  task <- list(
    model = model,
    design = design,
    rows = rows,
    count = count,
    criterion = request$criterion,
    lambda = request$lambda,
    insists = model$solver == "direct",
    job = job
  )
  task <- resolve_solver(task, request)
  task$model <- with_response(task$model, design)
  task$model$rank <- request$rank
  task$model$has_lambda <- length(request$lambda) == 1
  shape <- if (request$search == "common") "common" else "scaled"
  plans <- bandwidth_plans(request$kernels, request$bandwidth, design, shape)
  plan <- plans[[1]]
  tuned <- NULL
  if (has_choice(plans) || length(request$lambda) != 1) {
    task$criterion <- guard_against_copies(task$criterion, design)
    if (task$model$solver == "features") {
      task$model$seed <- sample.int(.Machine$integer.max, 1)
    }
    tuned <- tune_on_sample(task, plans, request$search)
  } else {
    announce_constant_columns(plan)
  }
  task$model <- with_kernel(task$model, tuned$kernel %||% planned_kernel(plan), design)
  settled <- settle(task, tuned, request$rank)
  solution <- solve_ridge(task, settled, describe = !is.null(tuned$score))
  warn_if_ridge_lost_digits(task, settled$lambda)
  new_ridge_fit(task, settled, solution, tuned, control)
}

# The fit of `kernel_ridge()` over shards or a cluster, or NULL where it is to be made in memory.
fit_spread_ridge <- function(supply, design, model, request, control, job) {
  if (!is_spread(supply)) {
    return(NULL)
  }
  if (is_sharded(supply) && any(design$recipe$columns$kind == "object")) {
    decline_supply(supply, "a kernel on strings or other objects", "Give `data` as a data frame")
  }
  if (model$solver == "auto" && is_sharded(supply)) {
    model$solver <- "nystrom"
  }
  rows <- supplied_rows(supply, design)
  solver <- if (model$solver == "auto") {
    choose_solver(model, rows$count, request$rank)
  } else {
    model$solver
  }
  if (!is.null(model$family)) {
    decline_supply(supply, "a `family`", "Use least squares")
  } else if (!is_approximate(list(solver = solver))) {
    decline_supply(supply, "an exact solver", "Use `solver = \"nystrom\"` or \"features\"")
  } else if (model$solver != "auto" || !suits_chain(design, model, request)) {
    return(fit_ridge(design, rows, model, request, control, job))
  } else {
    decline_supply(supply, "the linear-time solver", "That is faster here")
  }
  NULL
}

resolve_solver <- function(task, request) {
  model <- task$model
  if (model$solver == "auto") {
    model$solver <- if (task$rows$whole) {
      choose_solver(model, task$count, request$rank)
    } else {
      "nystrom"
    }
    # With too little memory for a triangle, iterations reach the same solution.
    lacks_room <- model$solver == "direct" && direct_bytes(model, task$count) > task$job$memory
    if (lacks_room && model$penalty == "rkhs") {
      model$solver <- "cg"
      task$job$cg_tolerance <- min(task$job$cg_tolerance, 1e-9)
    }
  }
  if (model$solver == "direct") {
    require_direct_memory(model, task$count, task$job)
  }
  task$model <- model
  task
}

tune_on_sample <- function(task, plans, search) {
  size <- min(task$count, max(tuning_sizes(task$model)))
  require_memory(
    2.5 * 8 * size^2,
    task$job,
    paste("Tuning on", count_of(size, "row")),
    "Give `bandwidth` and `lambda`"
  )
  tuned <- choose_kernel(plans, function(plan) tune_ridge(task, plan, search))
  if (!isTRUE(tuned$guessed)) {
    settles_later <- tuned$rows < task$count || is_approximate(task$model)
    if (settles_later) {
      tuned$settings$extra <- NULL
    }
    report_tuning(tuned)
  }
  tuned
}

# Lambda is settled on all the rows, unless the sample was all of them and the solver is exact.
settle <- function(task, tuned, rank) {
  lambda <- tuned$extra %||% task$lambda
  if (isTRUE(tuned$guessed) || (isTRUE(tuned$rows == task$count) && !is_approximate(task$model))) {
    task$lambda <- lambda
  }
  if (isTRUE(tuned$guessed) && is_approximate(task$model)) {
    rank <- rank %||% automatic_ranks(task$model, task$count)[1]
  }
  task$ranges <- tuned$ranges
  settled <- settle_full_size(task, lambda, rank)
  if (!is.null(settled$tuning) && !is.null(task$lambda)) {
    warn_if_outermost(cbind(task$lambda), settled$lambda, "lambda")
  }
  settled
}

# The coefficients. With `describe`, also what is cheap to know of the fit beside them.
solve_ridge <- function(task, settled, describe) {
  model <- settled$model
  design <- task$design
  job <- task$job
  mu <- task$count * settled$lambda
  describe <- describe && (is_primal(model) || (model$solver == "direct" && task$count <= 4000))
  if (!is.null(model$family)) {
    return(solve_likelihood(model, design, mu, job, describe))
  }
  solver <- settled$solver %||% ridge_solver(model, design, job, task$rows)
  on.exit(solver$close())
  system <- solver$system(mu)
  on.exit(system$close(), add = TRUE)
  job$stage("Solving")
  y <- if (!is_primal(model)) ridge_response(model, design)
  solution <- system$solve(y, settled$start, alone = !describe)
  warn_unless_converged(solution$convergence)
  warn_if_ill_conditioned(solution)
  if (describe) {
    solution$df <- system$df()
  }
  solution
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
warn_if_ridge_lost_digits <- function(task, lambda) {
  model <- task$model
  if (is_polynomial(model) || !any(leaf_types(model$kernel) %in% inner_product_types)) {
    return(invisible())
  }
  if (
    is.null(task$lambda) || task$count * lambda < hidden_share * kernel_size_on(task, model$kernel)
  ) {
    # A penalty on the coefficients squares the kernel matrix.
    tolerance <- if (model$penalty == "coef") 1e-5 else hidden_share
    warn_if_digits_lost(
      model$kernel,
      model_spec(model, task$design),
      task$design,
      task$job,
      tolerance
    )
  }
}

new_ridge_fit <- function(task, settled, solution, tuned, control) {
  model <- settled$model
  in_own_units <- function(coefs) scale_columns(coefs, model$response_scales %||% 1)
  criterion <- task$criterion
  trials <- tuned
  if (!is.null(settled$tuning)) {
    trials <- list(score = settled$score, tuning = full_size_tuning(tuned, settled))
  }
  cross_validated <- isTRUE(settled$held > 0) ||
    (criterion$name %in% c("loo", "folds") && (settled$rows %||% tuned$rows %||% 0) == task$count)
  new_fit(
    c("kernel_ridge", "kernfit_regression"),
    task$design,
    control,
    kernel = model$kernel,
    lambda = settled$lambda,
    intercept = model$intercept,
    family = model$family,
    probabilities = !is.null(model$family) && is.factor(task$design$y),
    penalty = model$penalty,
    solver = model$solver,
    rank = model$rank,
    map = model$map,
    basis = model$basis,
    centre = model$centre,
    origin = model$origin,
    alpha = in_own_units(solution$alpha),
    beta = in_own_units(solution$beta),
    convergence = solution$convergence,
    count = task$count,
    df = solution$df,
    cv_error = if (cross_validated) trials$score,
    searched = list(
      rows = tuned$rows,
      shape = tuned$shape,
      held = settled$held,
      guessed = tuned$guessed
    ),
    tuned = trials,
    criterion = if (!is.null(trials$tuning)) criterion
  )
}

# The trials on all the rows, after those on the sample.
full_size_tuning <- function(tuned, settled) {
  if (is.null(tuned$tuning)) {
    return(settled$tuning[c(setdiff(names(settled$tuning), "score"), "score")])
  }
  chosen <- tuned$tuning[which.min(abs(tuned$tuning$score - tuned$score)), ]
  fixed <- setdiff(names(chosen), c("lambda", "rows", "score"))
  settled$tuning[fixed] <- chosen[fixed]
  stack_tuning(tuned, settled)
}
