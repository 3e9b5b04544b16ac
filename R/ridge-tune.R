# Chooses a kernel's parameters and lambda together, in stages. Each takes the best trial so far and
# gives the next. A stage that only *proposes* a setting, by another criterion, names itself in the
# trial's `proposal`.
tuning_stages <- function(problem, plan) {
  by_likelihood <- isTRUE(problem$criterion$by_likelihood)
  all_rows <- problem$by_neighbours
  first <- if (!is.null(plan$open)) {
    list(
      propose_blend,
      if (!all_rows || is_table(plan)) finish_blend,
      if (all_rows) blend_on_all_rows,
      if (!by_likelihood) refine_blend
    )
  } else if (by_likelihood) {
    c(lapply(kernel_stages(problem, plan), on_likelihood), if (all_rows) climb_on_all_rows)
  } else {
    stages <- kernel_stages(problem, plan)
    append(stages, if (all_rows) climb_on_all_rows, length(stages) - 1)
  }
  unlist(c(first, if (by_likelihood) check_by_cross_validation))
}

on_likelihood <- function(stage) {
  force(stage)
  function(problem, found) stage(replace(likelihood_problem(problem), "proposes", FALSE), found)
}

# Another criterion or loss moves only the bandwidths' scale and lambda.
refine_blend <- function(problem, found) {
  plan <- found$plan
  kept <- plan$table$role %in% c("stretch", "steps", "broad")
  plan <- with_rows(plan, kept, searched = FALSE, value = found$setting[kept])
  refine_on_most_rows(with_solver_for(problem, found$kernel), replace(found, "plan", list(plan)))
}

# For a kernel whose form is given.
kernel_stages <- function(problem, plan) {
  count <- length(searched_rows(plan))
  # Only a leaf with several bandwidths has proportions.
  search <- if (anyDuplicated(plan$table$node[searched_rows(plan)])) problem$search else "scaled"
  parts <- has_open_parts(plan)
  by_proxy <- search %in% c("auto", "each", "metric") & !has_one_solve(problem$model)
  stages <- list(
    list(scan_settings, !parts & !by_proxy),
    list(scan_by_least_squares, !parts & by_proxy),
    list(propose_parts, parts),
    list(try_ranges, !parts & search == "auto" & count >= 10),
    list(learn_metric, search == "metric"),
    list(separate_bandwidths, search == "each" | search == "auto" & count <= most_bandwidths),
    list(refine_on_most_rows, TRUE),
    list(refine_with_features, count > 0 & problem$model$algorithm == "features")
  )
  lapply(Filter(function(stage) stage[[2]], stages), `[[`, 1)
}

tune_ridge <- function(problem, plan) {
  few <- too_few_to_tune(problem, plan)
  if (is.null(plan$open) || few) {
    plan <- with_ridge_ranges(problem, with_first_periods(problem, plan))
  }
  if (few) {
    return(guess_settings(problem, plan))
  }
  problem$by_neighbours <- uses_neighbours(problem, plan)
  found <- list(plan = plan)
  proposed <- NULL
  for (stage in tuning_stages(problem, plan)) {
    found <- stage(problem, found)
    proposed <- if (!is.null(found$proposal)) found else proposed
    if (!is.finite(found$score)) {
      abort(
        "numerical",
        "No setting has a finite `criterion`. Use another, a larger `lambda`, or more rows; if ",
        "`kernel` may not be positive definite, use `penalty = \"coef\"`."
      )
    }
  }
  found$proposed <- proposed
  found$by_neighbours <- !is.null(proposed$likelihood_rows) &&
    !solver_class(with_solver_for(problem, found$kernel)$model)$linear
  found
}

# A grid of one multiple of the typical bandwidths and lambda. Listed bandwidths need no scan.
scan_settings <- function(problem, found) {
  plan <- found$plan
  scans <- any(plan$table$searched) && is.null(plan$candidates$bandwidth)
  tune(sample_search(problem, plan, if (scans) "scan" else "last"))
}

# The same where a later stage takes its proposal from least squares anyway.
scan_by_least_squares <- function(problem, found) {
  proxy <- least_squares_problem(problem)
  found <- scan_settings(proxy, list(plan = with_lambda_range(proxy, found$plan)))
  c(found, proposal = if (isTRUE(proxy$proposes)) "scan")
}

try_ranges <- function(problem, found) {
  for (unit in range_bandwidths(found$plan, problem$design)) {
    plan <- with_ridge_ranges(problem, found$plan, unit)
    rival <- scan_by_least_squares(problem, list(plan = plan))
    if (rival$loss < found$loss - 0.01) found <- rival
  }
  found
}

# The user's criterion on all the rows that are used.
refine_on_most_rows <- function(problem, found) {
  size <- sample_sizes(problem)[["last"]]
  if (found$rows >= size && is.null(found$proposal)) {
    return(found)
  }
  plan <- found$plan
  if (!is.null(found$likelihood_rows) && !solver_class(problem$model)$linear) {
    return(refine_by_neighbours(problem, found))
  }
  starts <- with_safer_start(plan, found$setting)
  if (!is.null(found$proposal) && !has_one_solve(problem$model)) {
    # Newton's method is quickest from a smoother fit.
    plan <- with_lambda_range(problem, plan)
    starts <- rev(scanned_settings(plan, found$setting, "lambda"))
  }
  starts <- c(starts, found$rivals, if (found$rows < size) narrower_settings(plan, found$setting))
  ties <- if (problem$search == "each") "each" else "leaf"
  many <- max(search_axes(plan, ties)) > 2
  steps <- if (size > tuning_rows(TRUE)[["separate"]]) 8 + 12 * many else 100
  best <- tune(ridge_search(problem, plan, size), starts, ties, steps)
  c(best, proposed_by = found$proposal)
}

# More rows can reveal detail that fewer took for noise, which has also raised lambda. And a smooth
# trend may have drawn the bandwidths far beyond the data's spread.
narrower_settings <- function(plan, setting) {
  rows <- searched_rows(plan)
  if (length(rows) %in% 1:3 && !has_open_parts(plan)) {
    widths <- setting[rows] / max(1, min(bandwidth_multiples(plan, setting)))
    narrower <- lapply(c(3, 10, 30), function(by) widths / by)
    lambdas <- list(with_lambda(plan, setting, 0.1, 10), with_lambda(plan, setting, 0.1))
    combined_settings(lambdas[c(TRUE, lambda_multiple(plan, setting) > 0.5)], rows, narrower)
  }
}

# A wide bandwidth with a tiny lambda leans on frequencies too rare for the features to draw, so the
# bandwidths' scale is chosen again with the features themselves.
refine_with_features <- function(problem, found) {
  plan <- found$plan
  model <- with_kernel(problem$model, found$kernel, problem$design)
  model$rank <- min(model$rank %||% 500, 500)
  problem$criterion$name <- sub("reml", "loo", problem$criterion$name)
  shift <- 2 * (plan$table$role == "lambda") - 0.4 * (plan$table$role == "bandwidth")
  starts <- lapply(0:3, function(k) found$setting * exp(k * shift))
  # Nor do they draw a part of tiny weight.
  starts <- c(starts, if (has_open_parts(plan)) scattered_settings(plan, found$setting))
  search <- ridge_search(problem, plan, tuning_rows(TRUE)[["separate"]], model = model)
  c(tune(search, starts, steps = 2), proposed_by = found$proposed_by)
}

too_few_to_tune <- function(problem, plan) {
  x <- problem$design$x
  basis <- basis_recipe(plan$kernel, problem$model$intercept, problem$design)
  fixed <- ncol(unpenalised_basis(basis, x[1, , drop = FALSE]))
  too_tied <- fixed > 1 && problem$model$algorithm != "kalman" && max(distinct_row_ids(x)) <= fixed
  too_tied ||
    observation_count(problem$design) < fixed + if (problem$criterion$name == "aicc") 4 else 3
}

guess_settings <- function(problem, plan) {
  rows <- count_of(max(distinct_row_ids(problem$design$x)), "distinct row")
  warn_rule_of_thumb(rows, c("bandwidth", "lambda"))
  lambda <- problem$lambda[1] %||% (plan$scan$lambda[3] * utils::tail(plan$table$unit, 1))
  list(kernel = planned_kernel(plan), lambda = lambda, guessed = TRUE)
}
