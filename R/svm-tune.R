# Chooses a support vector machine's kernel and `cost`. One call to the core scores every cost on
# every fold, so the search is along the bandwidths' scale alone.

tune_svm <- function(design, tables, method, job) {
  if (is.null(design$y)) {
    tables <- lapply(tables, with_constants_kept, design)
  }
  announce_constant_columns(tables[[1]])
  given <- list(kernel = kernel_at(tables[[1]]), cost = method$cost[1])
  if (!has_choice(tables) && length(method$cost) == 1) {
    return(given)
  }
  if (is.null(design$y)) {
    return(novelty_rule(design, tables, method, job))
  }
  sample <- folded_sample(design, method)
  if (sample$count < 5 || max(sample$folds) < 3) {
    warn_rule_of_thumb(count_of(max(sample$folds), "distinct row"), c("bandwidth", "cost"))
    return(replace(given, "cost", given$cost %||% cost_unit(sample, given$kernel, method, job)))
  }
  history <- new_history(job)
  best <- choose_kernel(tables, history, function(parameters) {
    search_scale(parameters, design, function(...) {
      score_costs(sample, parameters, method, history, ...)
    })
  })
  if (!is.finite(best$score)) {
    abort("numerical", "The solver converged at no setting. Use a lower `cost`, or scale `x`.")
  }
  report_tuning(best)
  warn_if_outermost(cbind(method$cost), best$cost, "cost")
  label <- paste0(max(sample$folds), "-fold cross-validation")
  criterion <- list(name = "folds", label = label)
  c(best, list(tuning = history_table(history), criterion = criterion, rows = sample$count))
}

# Some rows, in an order that depends on the data alone. `by_copies`, rows repeat as they are
# counted.
svm_sample <- function(design, by_copies = FALSE) {
  ranked <- ranked_rows(design)
  ends <- cumsum(if (by_copies) design$counts[ranked] else rep(1, length(ranked)))
  # A rare class must not vanish.
  firsts <- c(0, ends)[which(!duplicated(row_groups(design)[ranked]))] + 1
  places <- sort(union(scattered(ends[length(ends)], most_svm_tuning_rows), firsts))
  ranked[findInterval(places - 1, ends) + 1]
}

# The sample's `design`, `weights`, `rows` for the core and `folds`. Each class is shared evenly
# among the folds, and duplicates stay together. The copies that a count stands for are dealt one by
# one, and those of a row that land in one fold become one row again.
folded_sample <- function(design, method) {
  counted <- !is.null(design$counts) && is.null(duplicate_groups(design))
  rows <- svm_sample(design, counted)
  weights <- if (counted) rep(1, length(rows)) else given_weights(design)[rows]
  part <- design_subset(design, rows)
  part$counts <- NULL
  part$y <- winsorised(part$y, method$limits)
  units <- (if (!counted) duplicate_groups(part)) %||% seq_along(rows)
  first <- which(!duplicated(units))
  dealt <- first[order(row_groups(part)[first], (seq_along(first)^2 * 0.6180339887498949) %% 1)]
  folds <- rep_len(seq_len(if (length(rows) < 500) 10 else 5), length(dealt))
  folds <- folds[match(units, units[dealt])]
  pieces <- distinct_row_ids(cbind(match(rows, rows), folds))
  weights <- c(rowsum(weights, pieces))
  part <- design_subset(part, first_rows(pieces))
  part["weights"] <- list(if (counted || !is.null(part$weights)) weights / mean(weights))
  list(
    design = part,
    weights = weights,
    count = length(rows),
    unit_weight = if (counted) 1 else mean(weights),
    rows = machine_rows(part, method, weights),
    folds = folds[first_rows(pieces)]
  )
}

# A response beyond the tube pulls equally hard however far away it is, so clipping it changes no
# machine. But its error would drown the others' in a score.
winsorised <- function(y, limits) if (is.null(limits)) y else pmin(pmax(y, limits[1]), limits[2])

sample_spec <- function(sample, kernel) {
  origin <- linear_origin(kernel, sample$design)
  model_spec(list(kernel = kernel, origin = origin), sample$design)
}

# The cost at which one row can move the function by about the response's spread.
cost_unit <- function(sample, kernel, method, job) {
  spread <- if (is.null(method$epsilon)) 1 else 10 * method$unit
  size <- kernel_size_on(list(design = sample$design, job = job), sample_spec(sample, kernel))
  spread / size / sample$unit_weight
}

# The best evaluation of `score(setting, power, best_cost)`, among the parameter table's candidates,
# or its typical bandwidths times a `power` of 2.
search_scale <- function(parameters, design, score) {
  best <- list(score = Inf)
  try <- function(values, rows, power = 0) {
    evaluation <- score(replace(parameters$table$value, rows, values * 2^power), power, best$cost)
    if (evaluation$score < best$score || is.null(best$kernel)) {
      best <<- evaluation
    }
    evaluation$score
  }
  rows <- searched_rows(parameters)
  if (length(rows) == 0) {
    lapply(
      parameters$candidates$bandwidth %||% list(numeric()),
      try,
      which(parameters$table$listed)
    )
    return(best)
  }
  units <- list(typical_bandwidths(parameters))
  units <- c(units, if (parameters$search == "auto") range_bandwidths(parameters, design))
  middles <- vapply(units, function(unit) try(unit, rows, -0.5), 0)
  scores <- c("-0.5" = min(middles))
  score_at <- function(power) {
    # On a grid, the solver's rounding does not move the choice.
    power <- round(4 * power) / 4
    name <- as.character(power)
    if (is.na(scores[name])) {
      scores[name] <<- try(units[[which.min(middles)]], rows, power)
    }
    scores[[name]]
  }
  # In few predictors, detail that a wide bandwidth takes for noise shows as a second dip.
  lapply(-0.5 - 1.5 * seq_len(c(4, 2, 1, 0)[min(length(rows), 4)]), score_at)
  start <- as.double(names(which.min(scores)))
  loss <- function(step) log(max(score_at(start + step), .Machine$double.xmin))
  minimise(loss, -10 - start, 4 - start, precision = 0.01)
  best
}

# The evaluation of the best cost at one setting. Of costs that tie, the lowest wins. A narrow
# bandwidth makes islands of the classes, so it must win by more than a row or two. A regression
# passes over the costs at which it overshoots.
score_costs <- function(sample, parameters, method, history, theta, power, best_cost) {
  job <- history$job
  job$stage(paste("Tuning, setting", length(history$entries) + 1))
  kernel <- kernel_at(parameters, theta)
  costs <- cost_unit(sample, kernel, method, job) * 10^seq(-1.5, 3, 0.5)
  # The highest costs take nearly all the time.
  costs <- method$cost %||% costs[costs < 40 * max(best_cost %||% Inf, costs[3])]
  spec <- sample_spec(sample, kernel)
  solved <- fit_machines(sample$rows, spec, costs, job, sample$folds, roughly = TRUE)
  rivals <- ncol(solved$values) / length(costs)
  shown <- parameters$table$searched | parameters$table$listed
  entry <- as.list(stats::setNames(theta, parameter_names(parameters))[shown])
  found <- lapply(which(colSums(solved$gaps == 1) == 0), function(k) {
    errors <- held_out_errors(
      sample,
      solved$values[, (k - 1) * rivals + 1:rivals, drop = FALSE],
      method
    )
    errors$score <- errors$score +
      is.null(method$epsilon) * min(power, 0)^2 / 2 / sample$count
    log_evaluation(history, c(entry, cost = costs[k], score = errors$score))
    c(errors, cost = costs[k])
  })
  found <- found[order(signif(vapply(found, `[[`, 0, "score"), 9))]
  tame <- function(evaluation) !overshoots(sample, spec, evaluation$cost, job)
  checks <- !is.null(method$epsilon) && is.null(method$cost)
  best <- (if (checks) Find(tame, found)) %||% c(found, list(list(score = Inf)))[[1]]
  c(best, list(kernel = kernel, parameters = parameters, theta = theta))
}

overshoots <- function(sample, spec, cost, job) {
  rows <- sample$rows
  rows$plan$tolerance <- search_tolerance
  solved <- fit_machines(rows, spec, cost, job)
  values <- core_gram_times(spec, points_between(sample$design), rows$x, solved$values, job)
  share_beyond(values + c(solved$intercepts), rows$plan$targets) >= most_overshoot
}

# A regression is scored by its absolute errors, as it is fitted, so a few rows do not decide.
held_out_errors <- function(sample, decisions, method) {
  average <- function(values) sum(sample$weights * values) / sum(sample$weights)
  if (!is.null(method$epsilon)) {
    residuals <- method$unit * (sample$rows$plan$targets - decisions)
    return(list(score = average(abs(residuals)), error = average(residuals^2)))
  }
  margins <- as_margins(decisions, row_groups(sample$design))
  least <- margins[cbind(seq_len(nrow(margins)), max.col(-margins, "first"))]
  width <- max(sqrt(average(least^2)) / 4, .Machine$double.xmin)
  list(score = average(stats::pnorm(-least / width)), error = average(least <= 0))
}
