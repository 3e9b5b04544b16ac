# The search of one stage (R/search-stage.R). A family's likelihood is searched through its working
# rows (R/loss-propagation.R), which are brought up to date between Newton's steps.

# `search_stage()` for a family.
search_working_rows <- function(stage, found, parameters) {
  problem <- stage$problem
  working <- with_working_rows(stage, first_working_rows(stage, found))
  # Neighbours give no cavities for the rows that they only condition on.
  if (shares_weights(stage) || stage$engine == "vecchia") {
    return(search_stage(replace(working, "has_working_rows", TRUE), found, parameters))
  }
  best <- found %||% first_maximum(working, parameters)
  if (length(stage$moves) > 0) {
    best <- propagate(working, best, 1)
    best <- with_moves(best$stage, best)
    working <- best$stage
  }
  # A variance that users read off needs the small steps too, because they add up.
  is_tight <- any(
    are_random_terms(problem$terms, problem$design),
    !is.null(problem$design$correlation),
    !stage$has_prior
  )
  working$tightness <- if (is_tight) 0.1 else 1
  propagate(working, best, if (is_tight) 0.03 else 0.5)
}

# A multinomial's sites cost a factorisation for each class. So until its last stage, the search
# takes Newton's first step from equal chances, in which all the classes have one weight.
shares_weights <- function(stage) {
  is_multinomial(stage$problem$model$family) && !isTRUE(stage$by_class)
}

# Before any fit, a row's cavity is a wide one about a constant. Afterwards it is what the last
# stage predicts there.
first_working_rows <- function(stage, found) {
  pooled <- stage$problem$pooled
  rows <- cell_rows(pooled$loss, stage$design)
  last <- found$stage
  if (shares_weights(stage)) {
    working <- working_problem(pooled$loss, rows, 0 * rows$start)
    weights <- matrix(working$weights, nrow(rows$start))
    return(list(
      response = matrix(working$response, nrow(weights)),
      weights = weights[, 1, drop = FALSE]
    ))
  }
  if (!is.null(last$sites$dispersion) && identical(last$design$x, stage$design$x)) {
    return(last$sites)
  }
  cavity <- list(means = flat_fit(rows), variances = 0)
  dispersion <- last$sites$dispersion %||%
    next_dispersion(stage, rows, cavity, list(dispersion = 1), FALSE)$dispersion
  if (is.null(last$sites$dispersion)) {
    spread <- sum(rows$weights * (rows$start - cavity$means)^2) /
      sum(rows$weights) /
      ncol(rows$start)
    cavity$variances <- 0 * cavity$means + max(spread, 1e-6 * dispersion / pooled$precision)
  } else {
    cavity <- predicted_cavities(last, found, stage$design$x)
  }
  next_sites(stage, rows, cavity, list(dispersion = dispersion))
}

# The fit of the `last` stage at the rows `x`, with the variance that its own cavities typically
# had.
predicted_cavities <- function(last, found, x) {
  problem <- last$problem
  design <- tuning_sample(last$systems[[1]]$design, NULL, last_sample_rows)$design
  design$correlation <- NULL
  model <- exact_model(last$model, found$kernel, problem$design)
  mu <- stage_mu(last, found$lambda)
  solution <- with_system(model, design, mu, problem$job, function(system) {
    system$solve(cbind(design$y))
  })
  means <- evaluate_solution(model, design, solution, x, problem$job)
  list(means = means, variances = 0 * means + last$sites$cavity_variance)
}

# The `dispersion` and any `relative` ones, after the `last`.
next_dispersion <- function(stage, rows, cavity, last, trend = is.null(stage$is_settled)) {
  pooled <- stage$problem$pooled
  # A family that fixes its dispersion has that in the fit, whatever the search allowed for.
  if (
    !pooled$estimates_dispersion || !is.null(pooled$least_dispersion) && isTRUE(stage$is_settled)
  ) {
    return(list(dispersion = 1))
  }
  found <- cavity_dispersion(pooled$loss, rows, stage$design$cells, cavity, last, trend)
  least <- pooled$least_dispersion %||% 1e-100
  if (isTRUE(found$dispersion > least)) found else list(dispersion = least)
}

# The sites for these cavities, with their `dispersion`.
next_sites <- function(stage, rows, cavity, dispersion) {
  rows$weights <- rows$weights / (dispersion$relative %||% 1)
  sites <- matched_sites(stage$problem$pooled$loss, rows, cavity, dispersion$dispersion)
  c(sites, dispersion, cavity_variance = stats::median(cavity$variances))
}

# Alternates a Newton step of the parameters with an update of the sites, from the evaluation
# `start`, until the sites move the fit by less than `tolerance` and the parameters stay. A stage
# that `is_settled` keeps its parameters.
propagate <- function(stage, start, tolerance) {
  rows <- cell_rows(stage$problem$pooled$loss, stage$design)
  fit <- function(sites, last) {
    working <- with_working_rows(stage, sites)
    # Sites that are still far from settled would mislead the parameters.
    moves <- is.null(stage$is_settled) && isTRUE(sites$change < 30 + nrow(sites$means) / 10)
    best <- continuing_log(stage$problem$history, last, TRUE, function() {
      maximise(working, last$parameters, list(last$theta), 1, if (moves) stage$ties)
    })
    step <- replace(log(best$theta / last$theta), best$theta == last$theta, 0)
    # The sites follow the parameters, so the steps shrink only by a steady ratio. Their sum is
    # taken at once (Aitken's extrapolation).
    ratio <- sum(step * last$step) / sum(last$step^2)
    if (isTRUE(ratio > 0.3 && ratio^2 * sum(last$step^2) > 0.8 * sum(step^2))) {
      leap <- min(ratio / max(1 - ratio, 0.25), 1 / max(abs(step)))
      best <- maximise(working, last$parameters, list(best$theta * exp(leap * step)), ties = NULL)
      step <- NA
    }
    has_stayed <- isTRUE(stage$is_settled) || moves && isTRUE(all(step == 0))
    c(best, list(stage = working, has_stayed = has_stayed, step = step))
  }
  share <- 0.9
  update <- function(sites, best) {
    found <- if (is.finite(best$objective)) likelihood_of(best$stage, best)$found
    if (is.null(found) || best$has_stayed && isTRUE(sites$change < tolerance)) {
      return(NULL)
    }
    cavity <- site_cavities(sites, left_out_by_class(found))
    new <- next_sites(stage, rows, cavity, next_dispersion(stage, rows, cavity, sites))
    new$moves <- sqrt(new$weights / new$dispersion) * (new$means - sites$means)
    # In squared standard errors of the whole fit, and of the dispersion.
    new$change <- sum(new$moves^2) + nrow(new$means) * log(new$dispersion / sites$dispersion)^2 / 2
    if (isTRUE(sum(new$moves * sites$moves) < -0.5 * sum(sites$moves^2))) {
      share <<- max(0.6 * share, 0.2)
    }
    damped_sites(sites, new, share)
  }
  best <- reweight(stage$sites, fit, update, 60, start)
  best[!names(best) %in% c("has_stayed", "step")]
}

# The `residuals` and `leverages` of what some engines `found`, with a column for each.
left_out_by_class <- function(found) {
  left_out <- lapply(found, function(one) one$left_out())
  lapply(c(residuals = "residuals", leverages = "leverages"), function(name) {
    do.call(cbind, lapply(left_out, `[[`, name))
  })
}

# Sites for all the rows of `design`, where the kernel and `lambda` that were `found` are settled.
# In the units of R/solver-class.R, they are a working `response` with its `weights` and
# `dispersion`, and those units are `scale` times the search's. Any record of the tuning is brought
# up to date.
settled_sites <- function(problem, found, design) {
  # Tuning may have seen a table of the rows, and each of these needs its cell.
  if (nrow(problem$design$x) < nrow(design$x)) {
    problem[c("design", "n_rows")] <- list(design, nrow(design$x))
    problem$pooled <- pooled_rows(problem, NULL)
  }
  pooled <- problem$pooled
  problem[c("history", "has_prior")] <- list(new_history(problem$job), FALSE)
  stage <- if (problem$model$algorithm == "structural") {
    new_stage(problem, "exact")
  } else {
    nodes_stage(problem, curve_node_count(length(problem$terms)), forms = found$parameters$forms)
  }
  stage$is_settled <- TRUE
  settled <- propagate(with_working_rows(stage, first_working_rows(stage, NULL)), found, 1e-6)
  sites <- settled$stage$sites
  # The rows of a cell share its site, and differ from it as their responses do.
  ids <- pooled$ids
  means <- sites$means[ids, , drop = FALSE]
  own <- working_problem(pooled$loss, pooled$loss$rows(design), means)$response
  scale <- nrow(own) / pooled$total
  list(
    response = unname(sites$response[ids, ] + own - rowsum(pooled$shares * own, ids)[ids, ]),
    weights = cbind(scale * pooled$shares * sites$weights[ids, ]),
    dispersion = scale * sites$dispersion,
    scale = scale,
    uncertainty = if (nrow(own) <= most_exact_rows_by_choice) {
      with_moving_sites(found$uncertainty, settled)
    }
  )
}

# The `record` of `tuning_record()` takes the sites as fixed. But they move with a random
# intercept's variance, which makes that less certain, and the coefficients more dependent on it. So
# the sites are settled again at a larger variance. The record gains the change in the working
# response that moves the fit as much, as `responses`, and its `precision` is corrected.
with_moving_sites <- function(record, settled) {
  stage <- settled$stage
  problem <- stage$problem
  table <- settled$parameters$table
  random <- are_random_terms(problem$terms, problem$design)
  rows <- which(
    if (length(random) > 1) table$term %in% which(random) else random & table$role == "lambda"
  )
  rows <- rows[record$table_axes[rows] > 0]
  if (length(rows) == 0) {
    return(record)
  }
  at <- likelihood_of(stage, settled, TRUE)
  slopes <- at$gradient()
  axes <- record$table_axes[rows]
  fixed <- at$curvature(match(seq_along(slopes), rows, 0))
  moving <- 0 * fixed
  sites <- stage$sites[names(stage$sites) != "change"]
  record$responses <- matrix(0, length(problem$pooled$ids), max(record$axes))
  step <- 0.2
  for (k in seq_along(rows)) {
    start <- settled
    start$theta[rows[k]] <- start$theta[rows[k]] * exp(step)
    moved <- propagate(with_working_rows(stage, sites), start, 1e-3)
    new <- moved$stage$sites
    reweighted <- new$weights / sites$weights * (new$response - new$means)
    change <- reweighted - (sites$response - new$means)
    record$responses[, axes[k]] <- change[problem$pooled$ids] / step
    moving[, k] <- (likelihood_of(moved$stage, moved, TRUE)$gradient() - slopes)[rows] / step
  }
  # The likelihood is minus twice its logarithm for each free dimension.
  size <- at$found[[1]]$n_free / 2
  record$precision[axes, axes] <- record$precision[axes, axes] + size * (moving - fixed)
  record
}
