# The bandwidths' proportions to one another.
#
# With a bandwidth per predictor, cross-validation has freedom enough to fit the noise, and the
# restricted likelihood much less so. So the likelihood, under a weak prior that the multiples of
# the spreads are alike, proposes the proportions, and the user's criterion then sets their scale.

separate_bandwidths <- function(problem, found) {
  insists <- problem$search == "each"
  proxy <- likelihood_problem(problem)
  plan <- with_lambda_range(proxy, found$plan)
  rows <- searched_rows(plan)
  # A predictor that does not matter needs room to leave.
  plan$table$upper[rows] <- 100 * plan$table$upper[rows]
  sizes <- sample_sizes(proxy)
  moderate <- if (has_open_parts(plan)) found$setting else moderate_setting(plan, found$setting)
  alike <- tune(
    ridge_search(proxy, plan, sizes[["scan"]]),
    c(list(moderate), scanned_settings(plan, moderate, "lambda"))
  )
  if (sizes[["separate"]] > alike$rows) {
    alike <- tune(ridge_search(proxy, plan, sizes[["separate"]]), list(alike$setting), steps = 5)
  }
  # Long steps in lambda would take for noise what the bandwidths have yet to find.
  plan$table$step[plan$table$role == "lambda"] <- 1
  apart <- function(start, size = sizes[["separate"]], ties = "each", steps = 40) {
    search <- ridge_search(
      proxy,
      plan,
      size,
      if (size > sizes[["separate"]]) start,
      if (!off("prior")) bandwidth_prior
    )
    tune(
      search,
      if (size > sizes[["separate"]]) with_safer_start(plan, start) else list(start),
      ties,
      steps
    )
  }
  best <- recall_predictors(proxy, apart, climb_highest_peak(apart, alike, moderate, sizes))
  if (!insists && !is_likelier(best, alike, length(rows)) && !uses_patches(proxy) && !off("test")) {
    return(found)
  }
  if (!insists && !off("drop")) {
    best <- drop_irrelevant_predictors(proxy, best)
  }
  best <- separate_on_most_rows(proxy, apart, best)
  c(best, list(proposal = problem$search, rivals = if (insists) list(found$setting)))
}

# The likelihood of separate bandwidths has several peaks, so the start matters. `alike` is the best
# trial with one multiple for all, and `apart(start)` searches.
climb_highest_peak <- function(apart, alike, moderate, sizes) {
  plan <- alike$plan
  multiple <- lambda_multiple(plan, alike$setting)
  # With a tiny lambda, the predictors that do not matter would stay to fit the noise.
  start <- with_lambda(plan, pmin(alike$setting, 3 * moderate), min(max(multiple, 0.01), 3))
  best <- apart(if (off("start")) alike$setting else start)
  if (multiple < 0.1 || off("narrow rival")) {
    return(best)
  }
  # What was taken for noise may be fine detail in a few predictors.
  rows <- searched_rows(plan)
  rival <- apart(
    with_lambda(plan, setting_with(plan, 0.3 * plan$table$unit[rows], start), 0.1),
    sizes[["scan"]]
  )
  if (rival$rows < best$rows) {
    rival <- apart(rival$setting, ties = NULL)
    if (rival$loss < best$loss) rival <- apart(rival$setting)
  }
  if (is_likelier(rival, best, length(rows))) rival else best
}

# A very wide bandwidth has no gradient to bring it back, though its predictor may prove to matter
# once stronger ones are fitted. So such predictors are brought within reach, to see which stay.
recall_predictors <- function(proxy, apart, best) {
  rows <- searched_rows(best$plan)
  search <- ridge_search(proxy, best$plan, best$rows)
  for (round in seq_len(3 * (search$gradient && !off("recall")))) {
    unit <- best$plan$table$unit[rows]
    widths <- best$setting[rows]
    near <- pmin(widths, 20 * min(widths / unit) * unit)
    slopes <- if (any(widths > 2 * near)) {
      search$try(replace(best$setting, rows, near), TRUE)$gradient()
    }
    back <- which(slopes[rows] * best$rows / 2 > 2 & widths > near)
    again <- if (length(back) > 0) apart(replace(best$setting, rows[back], near[back] / exp(1)))
    if (is.null(again) || !is_likelier(again, best, length(back))) {
      break
    }
    best <- again
  }
  best
}

# The likelihood-ratio test of a trial with `count` more parameters than the `other`.
is_likelier <- function(trial, other, count) {
  isTRUE((other$loss - trial$loss) * trial$rows >= count + 3)
}

# The prior keeps a predictor that does not matter from leaving altogether, and many such add up to
# noise. So the widest bandwidths become Inf where the likelihood does not mind.
drop_irrelevant_predictors <- function(proxy, best) {
  search <- ridge_search(proxy, best$plan, best$rows)
  rows <- searched_rows(best$plan)
  multiples <- (best$setting / best$plan$table$unit)[rows]
  least <- stats::ave(multiples, best$plan$table$node[rows], FUN = min)
  dropped <- Filter(
    length,
    unique(lapply(c(100, 30, 10), function(by) rows[multiples > by * least]))
  )
  best$loss <- log(best$score)
  best_trial(c(
    list(best),
    lapply(dropped, function(rows) {
      trial <- search$try(replace(best$setting, rows, Inf))
      replace(trial, "loss", trial$loss - length(rows) / best$rows)
    })
  ))
}

# The patches follow the bandwidths, so they are cut again when those have moved far.
separate_on_most_rows <- function(proxy, apart, best) {
  rows <- searched_rows(best$plan)
  size <- sample_sizes(proxy)[["last"]]
  for (round in seq_len(
    if (uses_patches(proxy)) 3 else nrow(proxy$design$x) > size && !off("more rows")
  )) {
    before <- (best$setting / best$plan$table$unit)[rows]
    best <- apart(best$setting, size, steps = 12)
    moved <- ((best$setting / best$plan$table$unit)[rows] / before)[before < 10 * min(before)]
    if (max(moved) < 2 * min(moved)) break
  }
  best
}

# Minus the log prior, on the scale of the logarithm of `reml_score()` on `count` rows. A log
# bandwidth has a standard deviation of 1.5 about the others' in its leaf.
bandwidth_prior <- function(plan, count) {
  strength <- 1 / (count * 1.5^2)
  function(setting) {
    rows <- intersect(searched_rows(plan), which(is.finite(setting)))
    logs <- log(setting / plan$table$unit)[rows]
    deviations <- replace(
      numeric(length(setting)),
      rows,
      logs - stats::ave(logs, plan$table$node[rows])
    )
    list(value = strength * sum(deviations^2), gradient = 2 * strength * deviations)
  }
}
