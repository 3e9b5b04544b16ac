# The bandwidths' proportions to one another.
#
# With a bandwidth per predictor, cross-validation has freedom enough to fit the noise, and the
# restricted likelihood much less so. So the likelihood, under a weak prior that the multiples of
# the spreads are alike, proposes the proportions, and the user's criterion then sets their scale.

separate_bandwidths <- function(problem, found) {
  proxy <- likelihood_problem(problem)
  plan <- with_lambda_range(proxy, found$plan)
  rows <- searched_rows(plan)
  # A predictor that does not matter needs room to leave.
  plan <- with_rows(plan, rows, upper = 100 * plan$table$upper[rows])
  moderate <- if (has_open_parts(plan)) found$setting else moderate_setting(plan, found$setting)
  starts <- c(list(moderate), scanned_settings(plan, moderate, "lambda"))
  alike <- tune(sample_search(proxy, plan, "scan"), starts)
  if (sample_sizes(proxy)[["separate"]] > alike$rows) {
    alike <- tune(sample_search(proxy, plan), list(alike$setting), steps = 5)
  }
  best <- climb_highest_peak(proxy, alike, moderate)
  best <- recall_predictors(sample_search(proxy, best$plan, prior = bandwidth_prior), best)
  if (problem$search == "each") {
    best <- separate_on_most_rows(proxy, best)
    return(c(best, list(proposal = "each", rivals = list(found$setting))))
  }
  if (!is_likelier(best, alike, length(rows)) && !problem$by_neighbours) {
    return(found)
  }
  c(separate_on_most_rows(proxy, drop_irrelevant_predictors(proxy, best)), proposal = "auto")
}

# The likelihood of separate bandwidths has several peaks, so the start matters. `alike` is the best
# trial with one multiple for all.
climb_highest_peak <- function(proxy, alike, moderate) {
  # Long steps in lambda would take for noise what the bandwidths have yet to find.
  plan <- with_rows(alike$plan, alike$plan$table$role == "lambda", step = 1)
  climb <- function(start, stage = "separate", ties = "each") {
    tune(sample_search(proxy, plan, stage, bandwidth_prior), list(start), ties, 40)
  }
  # With a tiny lambda, the predictors that do not matter would stay to fit the noise.
  start <- with_lambda(plan, pmin(alike$setting, 3 * moderate), 0.01, 3)
  best <- climb(start)
  if (lambda_multiple(plan, alike$setting) < 0.1) {
    return(best)
  }
  # What was taken for noise may be fine detail in a few predictors.
  rows <- searched_rows(plan)
  start <- with_lambda(plan, replace(start, rows, 0.3 * plan$table$unit[rows]), 0.1)
  rival <- climb(start, "scan")
  if (rival$rows < best$rows) {
    rival <- climb(rival$setting, ties = NULL)
    if (rival$loss < best$loss) rival <- climb(rival$setting)
  }
  if (is_likelier(rival, best, length(rows))) rival else best
}

# A very wide bandwidth has no gradient to bring it back, though its predictor may prove to matter
# once stronger ones are fitted. So such predictors are brought within reach, to see which stay.
recall_predictors <- function(search, best, steps = 40) {
  rows <- searched_rows(best$plan)
  near <- 20 * min(bandwidth_multiples(best$plan, best$setting)) * best$plan$table$unit[rows]
  far <- best$setting[rows] > 2 * near
  if (search$gradient && any(far)) {
    within <- replace(best$setting, rows[far], near[far])
    back <- which(far & search$try(within, TRUE)$gradient()[rows] * best$observations > 4)
    start <- replace(best$setting, rows[back], near[back] / 3)
    again <- if (length(back) > 0) tune(search, list(start), "each", steps)
    if (is_likelier(again, best, length(back))) best <- recall_predictors(search, again, steps)
  }
  best
}

# The likelihood-ratio test of a trial with `count` more parameters than the `other`.
is_likelier <- function(trial, other, count) {
  isTRUE((other$loss - trial$loss) * trial$observations >= count + 3)
}

# The prior keeps a predictor that does not matter from leaving altogether, and many such add up to
# noise. So the widest bandwidths become Inf where the likelihood does not mind.
drop_irrelevant_predictors <- function(proxy, best, stage = "separate") {
  search <- sample_search(proxy, best$plan, stage)
  rows <- searched_rows(best$plan)
  multiples <- bandwidth_multiples(best$plan, best$setting)
  least <- stats::ave(multiples, best$plan$table$node[rows], FUN = min)
  widest <- unique(lapply(c(100, 30, 10), function(by) rows[multiples > by * least]))
  without <- lapply(Filter(length, widest), function(rows) {
    trial <- search$try(replace(best$setting, rows, Inf))
    replace(trial, "loss", trial$loss - length(rows) / best$observations)
  })
  best_trial(c(list(replace(best, "loss", log(best$score))), without))
}

separate_on_most_rows <- function(proxy, best) {
  if (nrow(proxy$design$x) <= sample_sizes(proxy)[["last"]] || proxy$by_neighbours) {
    return(best)
  }
  search <- sample_search(proxy, best$plan, "last", bandwidth_prior)
  tune(search, with_safer_start(best$plan, best$setting), "each", 12)
}

# Minus the log prior, on the scale of the logarithm of `reml_score()` on `count` rows. A log
# bandwidth has a standard deviation of 1.5 about the others' in its leaf.
bandwidth_prior <- function(plan, count) {
  strength <- 1 / (count * 1.5^2)
  function(setting) {
    rows <- intersect(searched_rows(plan), which(is.finite(setting)))
    logs <- log(setting / plan$table$unit)[rows]
    deviations <- numeric(length(setting))
    deviations[rows] <- logs - stats::ave(logs, plan$table$node[rows])
    curvature <- function() {
      alike <- outer(plan$table$node[rows], plan$table$node[rows], `==`)
      all <- matrix(0, length(setting), length(setting))
      `[<-`(all, rows, rows, 2 * strength * (diag(length(rows)) - alike / rowSums(alike)))
    }
    list(
      value = strength * sum(deviations^2),
      gradient = 2 * strength * deviations,
      curvature = curvature
    )
  }
}
