# Chooses a kernel's parameters and lambda together, in stages. Each takes the best trial so far and
# gives the next. A stage that only *proposes* a setting, by another criterion, names itself in the
# trial's `proposal`.
tuning_stages <- function(problem, plan) {
  rows <- searched_rows(plan)
  several <- anyDuplicated(plan$table$node[rows]) > 0
  automatic <- several && problem$search == "auto"
  parts <- has_open_parts(plan)
  proposed <- several && problem$search %in% c("auto", "each", "metric")
  c(
    if (parts) {
      propose_parts
    } else if (proposed) {
      scan_by_least_squares
    } else {
      scan_settings
    },
    if (automatic && !parts && length(rows) >= 10 && !off("ranges")) try_ranges,
    if (several && problem$search == "metric") learn_metric,
    if (
      automatic && length(rows) <= most_separate_bandwidths || several && problem$search == "each"
    ) {
      separate_bandwidths
    },
    refine_on_most_rows,
    if (length(rows) > 0 && problem$model$algorithm == "features" && !off("features")) {
      refine_with_features
    }
  )
}

tune_ridge <- function(problem, plan) {
  plan <- with_ridge_ranges(problem, with_first_periods(problem, plan))
  if (too_few_to_tune(problem, plan)) {
    return(guess_settings(problem, plan))
  }
  found <- list(plan = plan)
  for (stage in tuning_stages(problem, plan)) {
    found <- stage(problem, found)
    if (!is.finite(found$score)) {
      abort(
        "numerical",
        "No setting has a finite `criterion`. Use another, a larger `lambda`, or more rows; if ",
        "`kernel` may not be positive definite, use `penalty = \"coef\"`."
      )
    }
  }
  found
}

# A grid of one multiple of the typical bandwidths and lambda. Listed bandwidths need no scan.
scan_settings <- function(problem, found) {
  plan <- found$plan
  scans <- any(plan$table$searched) && is.null(plan$candidates$bandwidth)
  tune(ridge_search(problem, plan, sample_sizes(problem)[[if (scans) "scan" else "last"]]))
}

# The same where a later stage takes its proposal from least squares anyway.
scan_by_least_squares <- function(problem, found) {
  if (has_one_solve(problem$model)) {
    return(scan_settings(problem, found))
  }
  proxy <- least_squares_problem(problem)
  c(scan_settings(proxy, list(plan = with_lambda_range(proxy, found$plan))), proposal = "scan")
}

try_ranges <- function(problem, found) {
  for (unit in range_bandwidths(found$plan, problem$design)) {
    table <- found$plan$table
    row <- searched_rows(found$plan)[1]
    limits <- c(table$lower[row], table$upper[row]) / table$unit[row]
    plan <- with_range(
      found$plan,
      "bandwidth",
      found$plan$scan$bandwidth,
      limits[1],
      limits[2],
      unit
    )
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
  starts <- c(with_safer_start(plan, found$setting), found$rivals)
  if (!is.null(found$proposal) && !has_one_solve(problem$model)) {
    plan <- with_lambda_range(problem, plan)
    # Newton's method is quickest from a smoother fit.
    starts <- c(rev(scanned_settings(plan, found$setting, "lambda")), found$rivals)
    starts <- lapply(
      starts,
      replace,
      which(!plan$table$searched),
      plan$table$value[!plan$table$searched]
    )
  }
  if (found$rows < size && length(searched_rows(plan)) %in% 1:3 && !has_open_parts(plan)) {
    starts <- c(starts, narrower_settings(plan, found$setting))
  }
  each <- problem$search == "each"
  steps <- if (size <= tuning_rows(TRUE)[["separate"]]) {
    100
  } else if (each || has_open_parts(plan)) {
    20
  } else {
    8
  }
  search <- ridge_search(
    problem,
    plan,
    size,
    near = if (is.null(plan$candidates$bandwidth)) found$setting
  )
  c(tune(search, starts, if (each) "each" else "leaf", steps), proposed_by = found$proposal)
}

# More rows can reveal detail that fewer took for noise, which has also raised lambda. And a smooth
# trend may have drawn the bandwidths far beyond the data's spread.
narrower_settings <- function(plan, setting) {
  rows <- searched_rows(plan)
  widths <- setting[rows] / max(1, min(setting[rows] / plan$table$unit[rows]))
  setting <- with_lambda(plan, setting, min(max(lambda_multiple(plan, setting), 0.1), 10))
  lapply(c(3, 10, 30), function(by) setting_with(plan, widths / by, setting))
}

# A wide bandwidth with a tiny lambda leans on frequencies too rare for the features to draw, so the
# bandwidths' scale is chosen again with the features themselves.
refine_with_features <- function(problem, found) {
  plan <- found$plan
  model <- with_kernel(problem$model, found$kernel, problem$design)
  model$rank <- min(model$rank %||% 500, 500)
  if (problem$criterion$name == "reml") {
    problem$criterion$name <- "loo"
  }
  shift <- c(bandwidth = -0.4, lambda = 2, period = 0, weight = 0)[plan$table$role] *
    plan$table$searched
  starts <- lapply(0:3, function(k) found$setting * exp(k * unname(shift)))
  search <- ridge_search(problem, plan, tuning_rows(TRUE)[["separate"]], model = model)
  c(tune(search, starts, steps = 4), proposed_by = found$proposed_by)
}

too_few_to_tune <- function(problem, plan) {
  x <- problem$design$x
  basis <- basis_recipe(plan$kernel, problem$model$intercept, problem$design)
  fixed <- ncol(unpenalised_basis(basis, x[1, , drop = FALSE]))
  too_tied <- fixed > 1 && problem$model$algorithm != "kalman" && max(distinct_row_ids(x)) <= fixed
  too_tied || nrow(x) < fixed + if (problem$criterion$name == "aicc") 4 else 3
}

guess_settings <- function(problem, plan) {
  warn(
    "rows",
    "With ",
    count_of(max(distinct_row_ids(problem$design$x)), "distinct row"),
    " there are too few to cross-validate, so the settings are rules of thumb. Give ",
    "`bandwidth` and `lambda` to choose them yourself."
  )
  lambda <- problem$lambda[1] %||%
    (plan$scan$lambda[3] * plan$table$unit[plan$table$role == "lambda"])
  list(kernel = planned_kernel(plan), lambda = lambda, guessed = TRUE)
}
