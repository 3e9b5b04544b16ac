# Where ridge's parameters are searched. Every unit follows the data's, so that no choice depends on
# how a predictor is measured.

with_ridge_ranges <- function(problem, plan, unit = typical_bandwidths(plan)) {
  rows <- searched_rows(plan)
  if (any(plan$table$role == "period")) {
    unit <- pmin(unit, circle_radii(plan)[rows])
  }
  plan <- if (problem$model$algorithm == "kalman") {
    with_range(plan, "bandwidth", log_grid(0.01, 3, 5), min(0.01, 1 / problem$count), 1000, unit)
  } else {
    # In many columns, the rows are all about equally far apart.
    few <- all(tabulate(plan$table$node[rows]) < 3)
    scan <- if (few) log_grid(0.03, 3, 5) else log_grid(0.1, 3, 4)
    with_range(plan, "bandwidth", scan, min(0.01, 1 / most_sampled(problem)), 30, unit)
  }
  with_lambda_range(problem, with_weight_range(problem, plan))
}

most_sampled <- function(problem) min(problem$count, tuning_rows(TRUE)[["last"]])

# The least lambda keeps the rounding error of a prediction below 1e-8 of the noise.
with_lambda_range <- function(problem, plan) {
  plan <- with_parameter(plan, "lambda", problem$lambda, step = 4)
  model <- search_model(problem, planned_kernel(plan))
  copies <- mean_count(problem$design)
  count <- problem$count * copies
  size <- kernel_size_on(problem, model_spec(model, problem$design))
  unit <- (if (model$penalty == "coef") 10 * size^2 * copies else size) / count
  # Too small a lambda leaves the matrix singular, and these kernels have kinks in the bandwidth.
  kinks <- leaf_types(plan$kernel) %in% c("triangular", "sinc")
  plan$has_gradient <- all(problem$lambda > 1e-9 * unit, !kinks)
  if (model$algorithm == "polynomial") {
    # Each feature leaves the fit as lambda passes its variance, so the scan visits every decade.
    ends <- range(model$map$variances) * c(1e-4, 100)
    scan <- log_grid(ends[1], ends[2], ceiling(diff(log10(ends))))
    with_range(plan, "lambda", scan, 1e-8 * ends[1], 1e4 * ends[2], 1)
  } else if (model$algorithm != "kalman") {
    least <- 2e-8 * copies * sqrt(min(count, tuning_rows(TRUE)[["last"]]))
    least <- least / if (has_spline(plan$kernel)) 100 else 1
    with_range(plan, "lambda", log_grid(1e-5, 10, 4), least, 1e4 * count, unit)
  } else if (is_spline(plan$kernel)) {
    with_spline_range(plan, sort(unique(as.vector(problem$design$x))))
  } else {
    with_range(plan, "lambda", log_grid(1e-5, 100, 4), 1e-12, 1e4 * count, unit)
  }
}

# A spline smooths like a kernel of bandwidth (lambda / density)^(1 / (2 order)) (Silverman, 1984).
# The search runs from below the gaps between `knots` to beyond their range.
with_spline_range <- function(plan, knots) {
  knots <- knots / (plan$kernel$scale %||% 1)
  power <- 2 * plan$kernel$order - 1
  narrow <- stats::median(diff(knots))^power / length(knots)
  wide <- (knots[length(knots)] - knots[1])^power
  if (narrow < 1e-130 || wide > 1e100) {
    abort("numerical", "The predictor's units are too extreme. Give `k_spline()` a `scale`.")
  }
  with_range(plan, "lambda", log_grid(narrow / 10, wide, 16), 1e-8 * narrow, 1e6 * wide, 1)
}

# A fit that found no signal has no gradient to follow, so a search must not start from it.
moderate_setting <- function(plan, setting) {
  rows <- c(searched_rows(plan), searched_rows(plan, "lambda"))
  replace(setting, rows, pmin(setting, plan$table$unit)[rows])
}

# Further rows may contradict a sample that a tiny lambda suited.
with_safer_start <- function(plan, setting) {
  tiny <- lambda_multiple(plan, setting) < 1e-3
  c(list(setting), if (tiny) list(with_lambda(plan, setting, 0.01)))
}

# The setting with lambda between two multiples of its unit.
with_lambda <- function(plan, setting, lower, upper = lower) {
  rows <- searched_rows(plan, "lambda")
  multiple <- min(max(lambda_multiple(plan, setting), lower), upper)
  replace(setting, rows, multiple * plan$table$unit[rows])
}

lambda_multiple <- function(plan, setting) (setting / plan$table$unit)[plan$table$role == "lambda"]

bandwidth_multiples <- function(plan, setting) (setting / plan$table$unit)[searched_rows(plan)]
