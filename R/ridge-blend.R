# The stages that tune a blend, by restricted likelihood under the prior of R/ridge-prior.R.

# On few rows, where the form is chosen too.
propose_blend <- function(problem, found) {
  proxy <- likelihood_problem(problem)
  open <- with_form_choices(found$plan$open, problem$design)
  best <- first_blend(proxy, form_plan(proxy, open, lapply(open$choices, `[`, 1)))
  plan <- best$plan
  stage <- if (is_table(plan)) "separate" else "scan"
  if (sample_sizes(proxy)[[stage]] > best$rows) {
    best <- climb_blend(proxy, plan, stage, list(best$setting), 10)
  }
  if (has_many_bandwidths(best)) {
    best <- recall_predictors(blend_search(proxy, plan, stage), best, 10)
  }
  c(better_form(proxy, open, best, stage), list(open = open))
}

# With steps, one start is enough. A single smooth kernel needs a scan, and pixels their ranges.
first_blend <- function(proxy, plan) {
  rows <- searched_rows(plan)
  if (plan$form$steps) {
    start <- with_lambda(plan, replace(plan$table$value, rows, 1.4 * plan$table$unit[rows]), 0.07)
    return(climb_blend(proxy, plan, "scan", list(start), 20))
  }
  wide <- length(rows) > most_blended && proxy$search == "auto"
  ranged <- lapply(
    if (wide) range_bandwidths(plan, proxy$design),
    with_ridge_ranges,
    problem = proxy,
    plan = plan
  )
  best_trial(lapply(c(list(plan), ranged), function(plan) {
    plan$scan[c("bandwidth", "lambda")] <- list(
      utils::head(plan$scan$bandwidth, 4),
      c(1e-3, 0.1, 3)
    )
    climb_blend(proxy, plan, "scan", scanned_settings(plan), 20)
  }))
}

has_many_bandwidths <- function(trial) trial$ties == "each" && length(searched_rows(trial$plan)) > 2

# More rows show finer detail, and tell the smoothnesses apart.
finish_blend <- function(problem, found) {
  proxy <- likelihood_problem(problem)
  best <- found
  if (sample_sizes(proxy)[["last"]] > found$rows) {
    best <- climb_on_more_rows(blend_search(proxy, best$plan, "last"), best$setting, 8)
    if (!is_table(best$plan)) best <- better_form(proxy, found$open, best, "last")
  }
  best <- tamed_form(proxy, found$open, best)
  if (has_many_bandwidths(best) && !best$plan$form$steps) {
    best <- replace(drop_irrelevant_predictors(proxy, best, "last"), "ties", "each")
  }
  whole <- with_solver_for(proxy, best$kernel)
  if (!problem$by_neighbours && sample_sizes(whole)[["last"]] > best$rows) {
    best <- climb_on_more_rows(blend_search(whole, best$plan, "last"), best$setting, 6)
  }
  c(best[names(best) != "open"], list(proposal = "blend", open = found$open))
}

# What fewer rows took for noise may be detail. Along ever narrower bandwidths, that shows as a
# second dip in the loss, which is climbed too.
climb_on_more_rows <- function(search, start, steps) {
  plan <- search$plan
  best <- climb_search(search, list(start), steps)
  rows <- searched_rows(plan)
  if (!length(rows) %in% 1:3 || has_open_parts(plan)) {
    return(best)
  }
  alike <- with_alike_bandwidths(plan, best$setting)
  multiple <- min(bandwidth_multiples(plan, alike))
  narrower <- lapply(finer_multiples(plan, search$all_rows, multiple), function(finer) {
    pmax(alike[rows] * finer / multiple, plan$table$lower[rows])
  })
  settings <- combined_settings(list(with_lambda(plan, best$setting, 0.5)), rows, narrower)
  losses <- vapply(settings, function(setting) search$try(setting)$loss, 0)
  dips <- which(losses < best$loss | c(FALSE, diff(losses) < 0))
  if (length(dips) > 0) {
    best_trial(list(best, climb_search(search, settings[dips[which.min(losses[dips])]], steps)))
  } else {
    best
  }
}

# A predictor that a trend does not need may matter in the detail. So where there are few, none is
# left more than three times as wide as another.
with_alike_bandwidths <- function(plan, setting) {
  rows <- searched_rows(plan)
  if (!length(rows) %in% 1:3 || has_open_parts(plan)) {
    return(setting)
  }
  multiples <- bandwidth_multiples(plan, setting)
  replace(setting, rows, pmin(multiples, 3 * min(multiples, 1e3)) * plan$table$unit[rows])
}

# Multiples of the bandwidths' units, from below `multiple` to about the spacing of `count` rows.
finer_multiples <- function(plan, count, multiple) {
  spacing <- 4 / count^(1 / length(searched_rows(plan)))
  finer <- min(multiple, 1) / c(outer(c(3, 10), 10^(0:5)))
  finer[finer > spacing | seq_along(finer) <= 4]
}

# The Kalman smoother is the quicker beyond the scan's rows, though it has no gradient.
blend_search <- function(proxy, plan, stage) {
  size <- sample_sizes(proxy)[[stage]]
  if (size > tuning_rows(TRUE)[["scan"]] && is.null(proxy$neighbourhoods)) {
    proxy <- with_solver_for(proxy, planned_kernel(plan))
  }
  each <- proxy$search == "each" || proxy$search == "auto" && ncol(proxy$design$x) <= most_blended
  c(
    ridge_search(proxy, plan, size, blend_prior, newton = TRUE),
    ties = if (each) "each" else "leaf"
  )
}

climb_search <- function(search, starts, steps) {
  tune(search, starts, search$ties, if (search$newton) steps else 30)
}

climb_blend <- function(proxy, plan, stage, starts, steps) {
  climb_search(blend_search(proxy, plan, stage), starts, steps)
}
