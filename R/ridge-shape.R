# The bandwidths' proportions to one another.
#
# With a bandwidth per predictor, cross-validation has freedom enough to fit the noise, and the
# restricted likelihood much less so. So the likelihood, under a weak prior that the multiples of
# the spreads are alike, proposes the proportions, and the user's criterion then sets their scale.

# The prior standard deviation of a bandwidth's logarithm about the others'.
shape_prior_sd <- 1.5
most_shaped_columns <- 100

# From the result of a search over one multiple of the spreads, a result at least as promising.
shape_bandwidths <- function(task, found, search) {
  if (search == "metric") {
    return(learn_metric(task, found))
  }
  if (search == "auto") {
    found <- try_ranges(task, found)
    if (length(found$plan$free) > most_shaped_columns) {
      return(found)
    }
  }
  # A predictor that does not matter needs room to leave.
  task$ranges$multiples$upper <- task$ranges$multiples$upper + log(100)
  shaped <- likeliest_shape(task, found, insist = search == "each")
  if (is.null(shaped)) {
    return(found)
  }
  plan <- found$plan
  plan$unit <- shaped$plan$unit
  if (search == "each") {
    plan$ties <- list(seq_along(plan$free))
  }
  # The point stays in multiples of the spreads, and a round that ties them moves them together.
  plan$ties <- plan$ties[length(plan$ties)]
  own_lambda <- if (has_gradient(task$model)) shaped$point else found$point
  start <- replace(shaped$point, length(own_lambda), own_lambda[length(own_lambda)])
  if (has_gradient(task$model) && nrow(task$design$x) > tuning_sizes(task$model)[["shape"]]) {
    found[c("plan", "point", "shape", "ranges")] <- list(plan, start, search, task$ranges)
    return(found)
  }
  size <- min(tuning_sizes(task$model)[c("shape", "last")])
  refined <- search_on(
    task,
    plan,
    size,
    start = if (search == "each") list(start, found$point) else start
  )
  refined$tuning <- stack_tuning(found, refined)
  refined$shape <- search
  refined
}

# Pixels that are nearly always blank have a tiny spread, which would make each of them count as
# much as one that carries the picture. Their ranges treat them alike.
try_ranges <- function(task, found) {
  plan <- found$plan
  design <- task$design
  columns <- plan$slots$column[plan$free]
  ranges <- vapply(columns, function(j) diff(range(design$x[, j])), numeric(1))
  ranges[design$recipe$columns$kind[columns] == "factor"] <- 1
  ratios <- ranges / plan$unit
  if (length(columns) < 10 || max(ratios) < 3 * min(ratios)) {
    return(found)
  }
  plan$unit <- ranges * sqrt(mean(1 / ratios^2))
  rival <- search_on(task, plan, found$rows)
  table <- stack_tuning(found, rival)
  best <- if (rival$loss < found$loss - 0.01) rival else found
  best$tuning <- table
  best
}

# NULL where separate bandwidths gain no more likelihood than chance would give them.
likeliest_shape <- function(task, found, insist) {
  task <- likelihood_task(task, found$plan)
  sizes <- tuning_sizes(task$model)
  plan <- found$plan
  slots <- length(plan$free)
  rows <- min(nrow(task$design$x), sizes[["shape"]])
  start <- moderate_start(task, found)
  alike <- search_on(task, plan, min(rows, sizes[["scan"]]), start = start)
  plan$ties <- list(seq_len(slots))
  apart <- function(size, start, steps) {
    search_on(task, plan, size, start, steps, shape_prior(plan, min(nrow(task$design$x), size)))
  }
  if (rows > alike$rows) {
    alike <- search_on(task, found$plan, rows, start = alike$point, steps = 5)
  }
  shaped <- recall_predictors(task, apart, pull_apart(task, apart, rows, alike$point, start))
  if (!insist && !beyond_chance(shaped, alike, slots) && !uses_patches(task)) {
    return(NULL)
  }
  if (!insist) {
    shaped <- drop_idle_predictors(task, shaped)
    plan <- shaped$plan
  }
  # The patches follow the bandwidths, so they are cut again when those have moved far.
  for (round in seq_len(if (uses_patches(task)) 3 else nrow(task$design$x) > sizes[["last"]])) {
    before <- shaped$point
    shaped <- apart(sizes[["last"]], before, 12)
    multiples <- before[seq_len(slots)]
    moved <- (shaped$point[seq_len(slots)] - multiples)[multiples < min(multiples) + log(10)]
    if (diff(range(moved)) < 0.7) break
  }
  shaped
}

# The likelihood of separate bandwidths has several peaks, so the start matters. `alike` is the best
# point with one multiple for all, and `apart(size, start, steps)` searches.
pull_apart <- function(task, apart, rows, alike, moderate) {
  last <- length(alike)
  lambda <- task$ranges$lambda$grid[3]
  first <- pmin(alike, moderate + log(3))
  # With a tiny lambda, the predictors that do not matter would stay to fit the noise.
  first[last] <- max(first[last], lambda - log(10))
  shaped <- apart(rows, first, 40)
  if (alike[last] < lambda) {
    return(shaped)
  }
  # What was taken for noise may be fine detail in a few predictors.
  narrow <- c(rep(max(task$ranges$multiples$grid) - log(10), last - 1), lambda)
  rival <- apart(min(rows, tuning_sizes(task$model)[["scan"]]), narrow, 40)
  if (rival$rows < rows) {
    rival <- apart(rows, rival$point, 0)
    if (rival$loss < shaped$loss) rival <- apart(rows, rival$point, 40)
  }
  if (beyond_chance(rival, shaped, last - 1)) rival else shaped
}

# A very wide bandwidth has no slope to bring it back, though its predictor may prove to matter
# once stronger ones are fitted. So such predictors are brought within reach, to see which pull in.
recall_predictors <- function(task, apart, shaped) {
  plan <- shaped$plan
  slots <- seq_along(plan$free)
  objective <- sample_objective(task, shaped$rows)$objective
  for (round in seq_len(if (shaped$settings$gradient) 3 else 0)) {
    multiples <- shaped$point[slots]
    near <- pmin(multiples, min(multiples) + log(20))
    if (all(multiples < near + log(2))) {
      break
    }
    score <- objective(planned_kernel(plan, plan$unit * exp(near)), shaped$extra, TRUE)
    pulls <- log_slopes(score, plan)[slots] * shaped$rows / 2
    back <- which(pulls > 2 & multiples > near)
    if (length(back) == 0) {
      break
    }
    again <- apart(shaped$rows, replace(shaped$point, back, near[back] - 1), 40)
    if (!beyond_chance(again, shaped, length(back))) {
      break
    }
    shaped <- again
  }
  shaped
}

# Whether one search's log likelihood exceeds another's by more than these free `slots` would give.
beyond_chance <- function(found, other, slots) {
  (other$loss - found$loss) * found$rows / 2 >= slots / 2 + 1.5
}

# The prior keeps a predictor that does not matter from leaving altogether, and many such add up to
# noise. So the widest bandwidths become Inf where the likelihood does not mind.
drop_idle_predictors <- function(task, shaped) {
  plan <- shaped$plan
  part <- tuning_sample(task, shaped$rows)
  objective <- exact_objective(task$model, part$design, part$criterion, task$count, task$job)
  multiples <- shaped$point[seq_along(plan$free)]
  bandwidths <- plan$unit * exp(multiples)
  lowest <- log(shaped$score)
  for (idle in unique(lapply(c(100, 30, 10), function(by) {
    which(multiples > min(multiples) + log(by))
  }))) {
    if (length(idle) == 0) {
      next
    }
    kernel <- planned_kernel(plan, replace(bandwidths, idle, Inf))
    loss <- log(objective(kernel, shaped$extra, FALSE)) - length(idle) / shaped$rows
    if (isTRUE(loss < lowest)) {
      lowest <- loss
      shaped$plan$unit[idle] <- Inf
      shaped$point[idle] <- mean(multiples[-idle])
    }
  }
  shaped
}

# A fit that found no signal has no gradient to follow, so a search must not start from it.
moderate_start <- function(task, found) {
  last <- length(found$point)
  lambda <- if (found$settings$gradient && is.null(found$settings$extra$values)) {
    found$point[last]
  } else {
    Inf
  }
  c(
    pmin(found$point[-last], max(task$ranges$multiples$grid) - log(3)),
    min(lambda, task$ranges$lambda$grid[3] + log(10))
  )
}

# The log prior, on the scale of the logarithm of `reml_score()`.
shape_prior <- function(plan, rows) {
  kept <- is.finite(plan$unit)
  leaf <- plan$slots$leaf[plan$free]
  strength <- 1 / (rows * shape_prior_sd^2)
  function(multiples) {
    deviations <- kept * (multiples - stats::ave(multiples, leaf, kept))
    structure(strength * sum(deviations^2), gradient = 2 * strength * deviations)
  }
}

# The least-squares task whose likelihood stands for this one's. Copies of a row would pass for
# data without noise, so one of each stays; groups that the user gave keep the user's criterion.
likelihood_task <- function(task, plan) {
  groups <- task$criterion$groups
  if (!has_gradient(task$model)) {
    task <- least_squares_task(task)
    task$ranges[c("lambda", "smooth")] <- ridge_ranges(task, plan)[c("lambda", "smooth")]
  }
  if (isTRUE(task$criterion$given_groups)) {
    return(task)
  }
  if (task$criterion$name == "loo" && !is.null(groups)) {
    task$design <- design_subset(task$design, which(!duplicated(groups)))
  }
  task$criterion <- list(name = "reml")
  task
}

least_squares_task <- function(task) {
  if (!is.null(task$model$family)) {
    task$design <- working_design(task$model, task$design)
  }
  task$model[c("family", "penalty")] <- list(NULL, "rkhs")
  task$model <- with_response(task$model, task$design)
  task$lambda <- NULL
  task
}
