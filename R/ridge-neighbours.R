# The stages that tune on all the rows. A sample has no close pairs, so it takes fine detail for
# noise. Vecchia's likelihood (R/solver-vecchia-criteria.R) sees every scale that the rows do.

# A fit of a given rank could not hold that detail. The corrected AIC and a user's groups have no
# local form, and a criterion that is named gains more from being exact while the rows are few.
uses_neighbours <- function(problem, plan) {
  model <- problem$model
  criterion <- problem$criterion
  map <- !is.null(plan$open) && !is_table(plan)
  kind <- if (!isTRUE(criterion$by_likelihood)) {
    "named"
  } else if (map) {
    "map"
  } else {
    "auto"
  }
  all(
    nrow(problem$design$x) > most_sampled_rows[[kind]],
    !is_primal(model) || problem$chooses_solver,
    !solver_class(model)$linear,
    criterion$name != "aicc",
    !isTRUE(criterion$given_groups),
    is.null(plan$candidates$bandwidth),
    any(plan$table$searched),
    has_neighbours(plan$kernel)
  )
}

# The problem whose searches score neighbours under `kernel`: "some" at each level, or "all".
with_neighbourhoods <- function(problem, kernel, extent, pool = NULL) {
  problem$job$stage("Finding neighbours")
  model <- search_model(problem, kernel)
  model$pool <- pool
  problem$neighbourhoods <- neighbourhoods(model, problem$design, extent, problem$job)
  problem
}

# The same for all the rows, pooled as in R/solver-pooling.R. NULL where few rows would be. Pools
# hide any finer detail, so they come last.
with_pooled_neighbourhoods <- function(problem, trial) {
  pool <- if (ncol(problem$design$x) <= most_screened_columns) {
    mu <- noise_ratio(problem, trial$lambda)
    widest_pool(search_model(problem, trial$kernel), problem$design, mu, problem$job)
  }
  if (!is.null(pool)) with_neighbourhoods(problem, trial$kernel, "all", pool)
}

exploring_kernel <- function(trial) {
  planned_kernel(trial$plan, with_alike_bandwidths(trial$plan, trial$setting))
}

# Where the neighbours predict the rows to three digits, no detail is left to find. The likelihood
# would only narrow the bandwidths, to get round the floor under lambda.
is_explained <- function(scoring, plan, setting) {
  score <- ridge_search(scoring, plan, Inf)$try(setting)$score
  score < 1e-6 * mean(centred_response(scoring$model, scoring$design)^2)
}

has_more_to_score <- function(proxy, trial) {
  count <- nrow(proxy$design$x)
  sizes <- lapply(c("some", "all"), likelihood_sizes, count = count, columns = ncol(proxy$design$x))
  sizes[[1]]$neighbours < sizes[[2]]$neighbours ||
    trial$rows < count && sizes[[1]]$rows < sizes[[2]]$rows
}

# For a kernel whose form is given.
climb_on_all_rows <- function(problem, found) {
  proxy <- likelihood_problem(problem)
  plan <- with_finest_bandwidths(proxy, found$plan)
  if (!has_one_solve(problem$model)) {
    plan <- with_lambda_range(proxy, plan)
    found$setting <- with_lambda(plan, found$setting, 0.1, 10)
  }
  each <- proxy$search == "each" ||
    proxy$search == "auto" && length(searched_rows(plan)) <= most_bandwidths
  search_on <- function(scoring) {
    search <- ridge_search(scoring, plan, Inf, prior = bandwidth_prior, newton = TRUE)
    c(search, ties = if (each) "each" else "leaf")
  }
  some <- with_neighbourhoods(proxy, exploring_kernel(found), "some")
  if (has_one_solve(problem$model) && is_explained(some, plan, found$setting)) {
    return(found)
  }
  best <- climb_search(search_on(some), list(found$setting), 10)
  # Only all the rows give fine detail its due against the trend, where one kernel must fit both.
  all <- with_neighbourhoods(proxy, exploring_kernel(best), "all")
  best <- climb_on_more_rows(search_on(all), best$setting, 6)
  pooled <- with_pooled_neighbourhoods(proxy, best)
  if (!is.null(pooled)) {
    best <- climb_search(search_on(pooled), list(best$setting), 6)
  }
  proposal <- found$proposal %||% found$proposed_by
  c(best, list(proposal = proposal %||% "neighbours", likelihood_rows = best$rows))
}

# For a blend, whose form may change too.
blend_on_all_rows <- function(problem, found) {
  proxy <- likelihood_problem(problem)
  open <- replace(found$open, "fine", TRUE)
  some <- with_neighbourhoods(proxy, exploring_kernel(found), "some")
  plan <- with_finest_bandwidths(proxy, found$plan)
  if (is_explained(some, plan, found$setting)) {
    return(if (is_table(plan)) found else finish_blend(problem, found))
  }
  best <- climb_on_more_rows(blend_search(some, plan, "last"), found$setting, 6)
  if (!is_table(plan)) {
    best <- with_broad_part(some, open, best, c(0.9, 0.3))
    best <- tamed_form(some, open, better_form(some, open, best, "last"))
  }
  if (has_more_to_score(proxy, best)) {
    near <- if (is_table(plan) || best$plan$form$broad) best$kernel else exploring_kernel(best)
    all <- with_neighbourhoods(proxy, near, "all")
    best <- climb_blend(all, best$plan, "last", list(best$setting), 6)
    if (!is_table(plan)) best <- with_broad_part(all, open, best, 0.03)
  }
  exact <- with_solver_for(proxy, best$kernel)
  last <- if (solver_class(exact$model)$linear) exact else with_pooled_neighbourhoods(proxy, best)
  if (!is.null(last)) {
    best <- climb_blend(last, best$plan, "last", list(best$setting), 6)
  }
  c(best, list(proposal = "blend", likelihood_rows = best$rows))
}

# The user's criterion, after the likelihood on all the rows. Other losses have no local form, and
# their sample would lose the detail again, so it gives them only a start for lambda.
refine_by_neighbours <- function(problem, found) {
  best <- if (!has_one_solve(problem$model)) {
    plan <- with_lambda_range(problem, with_only_lambda(found))
    setting <- with_lambda(plan, found$setting, 0, Inf)
    tune(sample_search(problem, plan, "last"), rev(scanned_settings(plan, setting, "lambda")))
  } else if (problem$criterion$name == "reml") {
    found[names(found) != "proposal"]
  } else {
    search <- ridge_search(with_neighbourhoods(problem, found$kernel, "some"), found$plan, Inf)
    tune(search, list(found$setting), steps = 8)
  }
  c(best, proposed_by = found$proposal)
}

# Down to the spacing of the rows.
with_finest_bandwidths <- function(problem, plan) {
  rows <- searched_rows(plan)
  least <- plan$table$unit[rows] / nrow(problem$design$x)
  with_rows(plan, rows, lower = pmin(plan$table$lower[rows], least))
}
