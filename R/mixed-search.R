# Tunes a mixed model (R/mixed-nodes.R). Its `problem` has
#   design, basis    the rows, with any correlation, and their unpenalised columns;
#   parts            for each, its `columns`, any `by`, its `kernel` and the `forms` to try;
#   model            its `intercept` and `family`;
#   bandwidth, lambda, prior   what the user gave, and whether a prior steadies the search;
#   job, trials.
# Where `lambda` is NULL, it stays at one over the observations and every part's weight is searched.

# The best trial, with the `design` and its settled correlation.
tune_mixed <- function(problem) {
  most <- curve_node_count(length(problem$parts))
  repeat {
    problem <- with_nodes(problem, most)
    plan <- mixed_plan(problem)
    best <- if (!is_least_squares(problem$model)) {
      tune_by_reweighting(problem, plan)
    } else if (has_open_correlation(problem$design)) {
      tune_with_correlation(problem, plan)
    } else {
      tune_parts(mixed_searcher(problem), plan)
    }
    if (!is.finite(best$score)) {
      abort(
        "numerical",
        "No setting has a finite likelihood. Use fewer terms, or a larger `lambda`."
      )
    }
    if (most >= most_curve_nodes || !outgrows_nodes(problem, best)) {
      return(best)
    }
    most <- min(4 * most, most_curve_nodes)
  }
}

has_open_correlation <- function(design) {
  !is.null(design$correlation) && is.null(design$correlation$rho)
}

with_nodes <- function(problem, most) {
  design <- problem$design
  problem$nodes <- lapply(problem$parts, function(part) {
    cycles <- "periodic" %in% leaf_types(part$kernel) && is.null(single_period(part$kernel, design))
    part_nodes(design, part, part$kernel, if (cycles) most_curve_nodes else most, problem$job)
  })
  count <- sum(vapply(problem$nodes, function(part) length(part$rows), 0L))
  if (count > most_nodes) {
    abort(
      "limit",
      "The terms have ",
      format_count(count),
      " levels and nodes in all, and the limit is ",
      format_count(most_nodes),
      ". For a factor of many levels, use `noise = noise_groups()` in place of its `k()`."
    )
  }
  require_memory(8 * 8 * count^2, problem$job, "Tuning these terms", "Use fewer terms or levels")
  replace(problem, "columns", list(node_columns(problem$nodes, nrow(design$x))))
}

# Whether some curve changes much between one node and the next.
outgrows_nodes <- function(problem, best) {
  coefs <- best$state$coefficients()
  is_coarse <- function(nodes, block) {
    values <- coefs[block]
    bends <- mean(diff(values, differences = 4)^2) / 1600
    is.null(nodes$exact) && is.null(nodes$dense) && isTRUE(bends > 1e-3 * best$state$dispersion)
  }
  any(unlist(Map(is_coarse, problem$nodes, problem$columns$blocks)))
}

# The plan of the sum. Its table also has each row's `part`, and marks the parts' `own` weights.
mixed_plan <- function(problem) {
  design <- problem$design
  columns <- design$recipe$columns
  open <- is.null(problem$lambda)
  kernels <- lapply(problem$parts, function(part) {
    kernel <- scale_kernel(if (open) with_open_weights(part$kernel) else part$kernel, 1)
    replace(kernel, "multiple", if (open) NA_real_ else 1)
  })
  plan <- parameter_plan(compose_kernel("sum", kernels), problem$bandwidth, design, "scaled")
  roles <- lapply(kernels, function(kernel) kernel_parameters(kernel, columns)$role)
  owners <- rep(seq_along(roles), lengths(roles))[order(match(unlist(roles), parameter_roles))]
  plan <- with_parameter(
    plan,
    "lambda",
    problem$lambda %||% (1 / observation_count(design)),
    step = 4
  )
  plan$table$part <- c(owners, 0L)
  is_weight <- plan$table$role == "weight"
  plan$table$own <- is_weight & !duplicated(plan$table$part * is_weight)
  plan$parts <- problem$parts
  plan <- with_periodogram_peaks(problem, plan)
  rows <- searched_rows(plan)
  unit <- typical_bandwidths(plan)
  if (any(plan$table$role == "period")) {
    unit <- pmin(unit, circle_radii(plan)[rows])
  }
  plan <- with_range(plan, "bandwidth", 1, 1e-4, 100, 3 * unit)
  plan <- with_range(with_range(plan, "stretch", 1, 1e-3, 1e3), "steps", 1, 1e-6, 1e3)
  with_range(with_weight_range(problem, plan), "weight", 1, 1e-7, 1e7)
}

with_periodogram_peaks <- function(problem, plan) {
  design <- problem$design
  for (row in searched_rows(plan, "period")) {
    y <- as_loss(problem$model$family)$rows(design)$start
    plan <- with_peaks(plan, row, design, qr.resid(qr(problem$basis), y))
  }
  plan
}

# A normal prior on the logarithms of a curve's bandwidth and weight. It keeps a search off the
# ridge along which both grow, and a weight off 0, where the curve's band would vanish.
mixed_prior <- function(plan, count, wanted) {
  table <- plan$table
  curved <- table$part %in% table$part[table$role == "bandwidth"]
  spreads <- c(bandwidth = 1, weight = 3)[table$role]
  rows <- which(wanted & table$searched & curved & !is.na(spreads))
  precisions <- replace(numeric(length(spreads)), rows, spreads[rows]^-2) / count
  function(setting) {
    logs <- replace(0 * precisions, rows, log(setting / table$unit)[rows])
    list(
      value = sum(precisions * logs^2),
      gradient = 2 * precisions * logs,
      curvature = function() diag(2 * precisions, length(precisions))
    )
  }
}

# A function that gives the search of a plan, for the response `y` with the weights and correlation
# of `design`. Its trials have that `design`, the `state` of R/mixed-likelihood.R, and `fitted()`.
mixed_searcher <- function(problem, design = problem$design, y = NULL, dispersion = NULL) {
  y <- y %||% problem$response
  count <- observation_count(design)
  objective <- NULL
  function(plan) {
    model <- c(problem[c("nodes", "columns", "basis")], list(roles = plan$table$role))
    model[c("origin", "dispersion")] <- list(problem$origin, dispersion)
    objective <<- objective %||% mixed_objective(model, design, y, problem$job)
    latest <- NULL
    search <- new_search(
      plan,
      function(...) latest <<- objective(...),
      problem$trials,
      gradient = TRUE,
      precision = (if (problem$prior) 0.03 else 1e-4) / count,
      logged = TRUE,
      prior = mixed_prior(plan, count, problem$prior),
      notes = c(list(rows = nrow(y)), rho = design$correlation$rho),
      newton = TRUE,
      observations = count
    )
    try <- search$try
    search$try <- function(...) {
      trial <- try(...)
      state <- attr(latest, "state")[c("coefficients", "dispersion")]
      fitted <- function() node_values(model$columns, model$basis, state$coefficients())
      c(trial, list(design = design, state = state, fitted = fitted))
    }
    search
  }
}

climb_parts <- function(searcher, plan, setting = plan$table$value) {
  tune(searcher(plan), list(setting), "each", 30)
}

# Climbs from a smooth start, and then gives each part in turn its other choices.
tune_parts <- function(searcher, plan, best = climb_parts(searcher, plan)) {
  for (part in seq_along(plan$parts)[is.finite(best$loss)]) {
    best <- with_other_periods(searcher, best, part)
    best <- with_finer_detail(searcher, best, part)
    best <- with_other_forms(searcher, best, part)
  }
  best
}

part_rows <- function(plan, part, role) {
  intersect(searched_rows(plan, role), which(plan$table$part == part))
}

# The setting in which a part starts afresh, with bandwidths of this `multiple` of their units.
restarted <- function(trial, part, multiple) {
  table <- trial$plan$table
  rows <- part_rows(trial$plan, part, "bandwidth")
  weights <- part_rows(trial$plan, part, "weight")
  sizes <- pmin(pmax(trial$setting / table$unit, 0.3), 10)[weights]
  replace(
    trial$setting,
    c(rows, weights),
    table$unit[c(rows, weights)] * c(multiple + 0 * rows, sizes)
  )
}

with_other_periods <- function(searcher, best, part) {
  for (row in part_rows(best$plan, part, "period")) {
    rivals <- lapply(best$plan$peaks[[row]][-1], function(period) {
      plan <- with_period(best$plan, row, period)
      searcher(plan)$try(replace(restarted(best, part, 1), row, period))
    })
    if (length(rivals) > 0) {
      rival <- best_trial(rivals)
      best <- best_trial(list(best, climb_parts(searcher, rival$plan, rival$setting)))
    }
  }
  best
}

# Detail that a wide bandwidth took for noise shows as a second dip along narrower ones.
with_finer_detail <- function(searcher, best, part) {
  plan <- best$plan
  rows <- part_rows(plan, part, "bandwidth")
  if (!length(rows) %in% 1:3) {
    return(best)
  }
  multiples <- min(best$setting[rows] / plan$table$unit[rows], 1) / 3.2^(1:5)
  multiples <- multiples[multiples > 1 / min(best$observations, 500)^(1 / length(rows))]
  settings <- lapply(multiples, restarted, trial = best, part = part)
  search <- searcher(plan)
  losses <- vapply(settings, function(setting) search$try(setting)$loss, 0)
  dips <- which(losses < best$loss + 2 / best$observations | c(FALSE, diff(losses) < 0))
  if (length(dips) == 0) {
    return(best)
  }
  preferred(best, climb_parts(searcher, plan, settings[[dips[which.min(losses[dips])]]]))
}

# A rival must gain half a unit of log likelihood, so that a near tie keeps the simpler fit.
preferred <- function(best, rival) {
  if (rival$loss < best$loss - 1 / best$observations) rival else best
}

# A part's `forms` are changes to its leaf, each tried once.
with_other_forms <- function(searcher, best, part) {
  for (form in best$plan$parts[[part]]$forms) {
    plan <- best$plan
    plan$kernel$parts[[part]] <- map_leaves(
      plan$kernel$parts[[part]],
      plan$columns,
      function(leaf, index) {
        if (is_blend(leaf)) replace(leaf, names(form), form) else leaf
      }
    )
    # A smoother kernel needs a narrower bandwidth for the same curve.
    rows <- part_rows(plan, part, "bandwidth")
    start <- replace(best$setting, rows, best$setting[rows] * if (is.null(form$nu)) 1 else 0.6)
    best <- preferred(best, climb_parts(searcher, plan, start))
  }
  best
}

# The correlation is profiled, from a low start and a high one. A wiggly curve with independent
# errors and a smooth one with correlated errors are often both local optima.
tune_with_correlation <- function(problem, plan) {
  searcher_at <- function(logit) {
    design <- problem$design
    design$correlation$rho <- stats::plogis(logit)
    mixed_searcher(problem, design)
  }
  profile <- function(start, best) {
    loss <- function(step) {
      if (step == 0) {
        return(first)
      }
      trial <- climb_parts(searcher_at(start + step), best$plan, best$setting)
      best <<- best_trial(list(best, trial))
      trial$loss
    }
    first <- best$loss
    minimise(
      loss,
      -7 - start,
      7 - start,
      precision = (if (problem$prior) 0.02 else 1e-4) / best$observations
    )
    best
  }
  starts <- if (is.null(problem$design$correlation$ids)) c(-2, 1) else 0
  best_trial(lapply(starts, function(start) profile(start, tune_parts(searcher_at(start), plan))))
}

# Another loss is tuned on the weighted least-squares problem of each Newton step, as in Breslow and
# Clayton's (1993) penalised quasi-likelihood. The best trial has its linear predictor `eta`.
tune_by_reweighting <- function(problem, plan) {
  design <- problem$design
  loss <- as_loss(problem$model$family)
  rows <- loss$rows(design)
  eta <- rows$start
  weights <- searched_rows(plan, "weight")
  own <- weights[plan$table$own[weights]]
  precision <- mean(working_problem(loss, rows, eta)$weights)
  units <- plan$table$unit[own] / precision
  plan <- with_rows(
    plan,
    own,
    unit = units,
    value = units,
    lower = 1e-7 * units,
    upper = 1e7 * units
  )
  best <- list(plan = plan, setting = plan$table$value)
  dispersion <- tuning_dispersion(loss, rows, problem)
  explored <- FALSE
  for (round in seq_len(30)) {
    working <- working_problem(loss, rows, eta)
    design$weights <- working$weights[, 1]
    searcher <- mixed_searcher(problem, design, working$response, dispersion)
    best <- climb_parts(searcher, best$plan, best$setting)
    if (!is.finite(best$loss)) {
      break
    }
    # In standard errors of the whole fit.
    length_of <- function(step) sqrt(sum(working$weights * step^2) / best$state$dispersion)
    if (!explored && (length_of(best$fitted() - eta) < 1 || round == 15)) {
      best <- tune_parts(searcher, best$plan, best)
      explored <- TRUE
    }
    step <- best$fitted() - eta
    share <- Find(function(share) is.finite(sum(loss$value(rows, eta + share * step))), 2^-(0:20))
    eta <- eta + (share %||% 0) * step
    if (explored && length_of(step) < 0.1) break
  }
  best <- with_own_variances(best, problem, loss$dispersion(problem$design))
  replace(best, c("design", "eta", "precision"), list(problem$design, eta, precision))
}

# The dispersion to tune with, or NULL to estimate it. Counts may vary more than their family
# allows, and a curve must not take up the excess, so it is usually estimated. It is the family's
# own in two cases. A 0/1 response can have no excess. And where most rows have a random intercept
# to themselves, that is the excess, and the data cannot tell the two apart.
tuning_dispersion <- function(loss, rows, problem) {
  levels <- vapply(problem$nodes[random_parts(problem)], function(nodes) length(nodes$rows), 0L)
  for_each_row <- any(levels > observation_count(problem$design) / 2)
  if (for_each_row || all(rows$response %in% 0:1)) loss$dispersion(problem$design)
}

random_parts <- function(problem) {
  is_random <- function(part) is_random_intercept(part, part$kernel, problem$design)
  which(vapply(problem$parts, is_random, NA))
}

# A part's variance is its weight times the dispersion. Where the fit will have the family's
# `stated` dispersion in place of the tuned one, random intercepts keep the variance that was
# estimated.
with_own_variances <- function(trial, problem, stated) {
  table <- trial$plan$table
  rows <- which(table$own & table$searched & table$part %in% random_parts(problem))
  if (!is.null(stated) && is.finite(trial$loss)) {
    trial$setting[rows] <- trial$setting[rows] * trial$state$dispersion / stated
  }
  trial
}
