# A problem is all that stays the same while a ridge fit is made: the `design`, the `rows` to sum
# over (R/solver-rows.R) and their `count`, the `model` with its solver but no kernel, the `plans`
# for the kernels, the user's `lambda`, `criterion` and `search`, the `job` and the log of `trials`.
ridge_problem <- function(data_source, design, model, request, job) {
  count <- row_count(design)
  model <- with_response(model, design)
  model$rank <- request$rank
  model$is_markov <- has_one_solve(model) && is_markov_problem(request$kernels, design)
  if (is_sharded(data_source) && model$solver == "auto") {
    model$solver <- "nystrom"
  }
  model <- choose_solver(model, "fit", count, job)
  rows <- ridge_rows(data_source, design, model)
  require_solver_memory(model, count, job)
  # Iterations that stand in for a factorisation must reach the same solution.
  if (all(model$solver == "auto", model$algorithm == "cg", count <= most_direct_rows)) {
    job$cg_tolerance <- min(job$cg_tolerance, 1e-9)
  }
  plans <- ridge_plans(request, design)
  problem <- list(design = design, rows = rows, count = count, model = model, plans = plans)
  problem <- c(problem, request[c("lambda", "criterion", "search")])
  problem <- c(problem, list(job = job, trials = new_trials(job)))
  problem$is_open <- !is.null(plans[[1]]$open) || has_choice(plans) || length(request$lambda) != 1
  problem$chooses_solver <- all(
    model$solver == "auto",
    is.null(model$rank),
    model$penalty == "rkhs",
    !isTRUE(rows$spread)
  )
  problem$is_binary <- is.factor(design$y) ||
    is.vector(design$y) &&
      all(design$y == design$y[1] | design$y == design$y[which.max(design$y != design$y[1])])
  # The indicators of the classes add up to 1.
  problem$responses <- if (is.factor(design$y)) {
    max(length(used_levels(design$y)) - 1, 1)
  } else {
    NCOL(design$y)
  }
  if (problem$is_open) with_tuning_rules(problem, request$kernels) else problem
}

# An open blend has the plan of a Gaussian kernel, and says what is `open`.
ridge_plans <- function(request, design) {
  search <- if (request$search == "common") "common" else "scaled"
  kernels <- lapply(request$kernels, function(kernel) {
    if (is_open_blend(kernel)) {
      return(replace(
        k_gaussian(NULL, kernel$metric %||% "euclidean"),
        "bandwidth",
        list(kernel$bandwidth)
      ))
    }
    kernel <- place_blends(kernel, design)
    if (is.null(request$lambda)) with_open_weights(kernel) else kernel
  })
  plans <- parameter_plans(kernels, request$bandwidth, design, search)
  for (k in which(vapply(request$kernels, is_open_blend, NA))) {
    bandwidth <- if (is.null(kernels[[k]]$bandwidth)) request$bandwidth
    plans[[k]]$open <- list(kernel = request$kernels[[k]], bandwidth = bandwidth, search = search)
  }
  plans
}

# The problem with the Kalman smoother, if the kernel that was chosen allows it.
with_solver_for <- function(problem, kernel) {
  model <- problem$model
  if (
    has_one_solve(model) && problem$rows$whole && is_markov_problem(list(kernel), problem$design)
  ) {
    problem$model <- choose_solver(
      replace(model, "is_markov", TRUE),
      "fit",
      problem$count,
      problem$job
    )
  }
  problem
}

with_tuning_rules <- function(problem, kernels) {
  problem$criterion <- guard_against_duplicates(problem$criterion, problem$design)
  if (isTRUE(problem$criterion$auto)) {
    problem$duplicates <- problem$criterion$groups %||% rare_duplicates(problem$design)
  } else if (problem$criterion$name == "loo") {
    problem$duplicates <- problem$criterion$groups
  }
  if (problem$model$algorithm == "kalman") {
    problem$criterion <- without_scored_outliers(problem$criterion, problem$design, kernels)
  } else if (problem$model$algorithm == "features") {
    problem$model$seed <- sample.int(.Machine$integer.max, 1)
  }
  problem
}

# The rows where they are, or in memory for a fit that cannot be spread.
ridge_rows <- function(data_source, design, model) {
  if (!is_spread(data_source)) {
    return(local_rows(design))
  }
  decline <- function(...) decline_source(data_source, ...)
  if (is_sharded(data_source) && any(design$recipe$columns$kind == "object")) {
    decline("a kernel on strings or other objects", "Give `data` as a data frame")
  } else if (model$algorithm == "vecchia") {
    decline("Vecchia's solver", "Use `solver = \"nystrom\"`")
  } else if (is_approximate(model)) {
    return(c(source_rows(data_source, design), spread = TRUE))
  } else if (model$algorithm == "kalman" && !is_sharded(data_source)) {
    decline("the linear-time solver", "That is faster here")
  } else {
    decline("an exact solver", "Use `solver = \"nystrom\"` or \"features\"")
  }
  local_rows(design)
}

# The least-squares problem that stands for this one where gradients are needed.
least_squares_problem <- function(problem) {
  if (has_one_solve(problem$model)) {
    return(problem)
  }
  if (!is_least_squares(problem$model)) {
    problem$design$y <- as_loss(problem$model$family)$rows(problem$design)$start
    problem$design$offset <- NULL
  }
  problem$model[c("family", "penalty")] <- list(NULL, "rkhs")
  problem$model <- with_response(problem$model, problem$design)
  replace(problem, c("lambda", "proposes", "stand_in"), list(NULL, TRUE, ", least squares"))
}

# The same by restricted likelihood. Duplicates of a row would pass for data without noise, so they
# become one row of their total weight; groups that the user gave keep the user's criterion.
likelihood_problem <- function(problem) {
  problem <- least_squares_problem(problem)
  problem$proposes <- TRUE
  criterion <- problem$criterion
  if (isTRUE(criterion$given_groups)) {
    return(problem)
  }
  problem$least_noise <- if (has_noise_floor(problem)) least_class_noise
  if (!is.null(problem$duplicates)) {
    problem$design <- pooled_design(problem$design, problem$duplicates)
    problem$count <- problem$count * nrow(problem$design$x) / length(problem$duplicates)
    problem$duplicates <- NULL
  }
  replace(problem, "criterion", list(list(name = "reml")))
}

# Where a class has a region to itself, its indicator there is exactly 0 or 1, which a normal
# likelihood takes for data without noise. So the noise keeps this share of the signal's variance.
least_class_noise <- 0.1

has_noise_floor <- function(problem) isTRUE(problem$criterion$auto) && problem$is_binary
