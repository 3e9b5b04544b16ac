# The last step of the search, in which a criterion has its say.
#
# Under "auto" the likelihood chooses, because it varies less from sample to sample than
# cross-validation does, and does not reward following the noise on close rows. But it trusts its
# model, so for one surface by least squares, leave-one-out overrules a lambda that is clearly
# worse.
#
# With many parameters, cross-validation has freedom enough to fit the noise. So where the user
# names a criterion, the likelihood still finds the kernel's form and proportions, and the criterion
# sets the bandwidths' scale and lambda.

# "auto" is leave-one-out, marked `by_likelihood` where the likelihood chooses. For one surface, a
# given lambda need not be the ratio of noise to signal that the likelihood would take it for.
ridge_criterion <- function(criterion, model, request, design) {
  criterion <- resolve_criterion(criterion, design, c("auto", "loo", "gcv", "aicc", "reml"))
  if (criterion$name != "auto") {
    return(criterion)
  }
  criterion <- resolve_criterion("loo", design)
  criterion$auto <- TRUE
  criterion$by_likelihood <- !is_one_surface(design) ||
    all(
      model$penalty == "rkhs",
      is.null(request$lambda),
      !inherits(request$bandwidth, "kernfit_grid"),
      request$search != "metric",
      model$solver != "features"
    )
  criterion
}

is_by_likelihood <- function(criterion) isTRUE(criterion$by_likelihood) || criterion$name == "reml"

# For several terms, or correlated errors, a criterion sets only lambda (R/ridge-lambda.R).
refines_by_criterion <- function(problem) {
  !is_by_likelihood(problem$criterion) &&
    length(problem$terms) == 1 &&
    is.null(problem$design$correlation)
}

# The evaluation once the criterion has had its say on the one that the likelihood `found`, if any.
apply_criterion <- function(problem, parameters, found) {
  is_surface <- is_one_surface(problem$design)
  if (refines_by_criterion(problem)) {
    require_finite(refine_by_criterion(problem, parameters, found))
  } else if (is_surface && problem$model$algorithm == "features") {
    refine_with_features(problem, found)
  } else if (is_surface && isTRUE(problem$criterion$auto) && is_least_squares(problem$model)) {
    check_by_cross_validation(problem, found)
  } else {
    found
  }
}

# A search (R/tune-search.R) of the user's criterion: exact on the last sample's rows, or
# `by_neighbors` under that kernel. `model` replaces the exact one.
criterion_search <- function(problem, parameters, by_neighbors = NULL, model = NULL) {
  job <- problem$job
  criterion <- problem$criterion
  kernel <- kernel_at(parameters)
  size <- if (is.null(model)) largest_sample(problem) else middle_sample_rows
  model <- model %||%
    exact_model(problem$model, kernel, problem$design, has_state_space(kernel, problem))
  is_linear <- solver_class(model)$linear
  quadratic <- as_loss(model$family)$quadratic
  if (!is.null(by_neighbors) && !is_linear) {
    model$kernel <- by_neighbors
    scored <- neighborhoods(model, problem$design, "some", job)
    objective <- vecchia_objective(model, scored, criterion, job)
    tag <- paste0(sub("folds", "loo", criterion$name), ", by neighbours")
    gradient <- FALSE
  } else {
    part <- tuning_sample(problem$design, criterion, if (is_linear) Inf else size)
    # Each of a family's fits starts from the last, and must leave no trace of that in a score.
    tolerance <- if (any(parameters$table$searched)) 1e-7 else 1e-9
    objective <- criterion_objective(model, part$design, part$criterion, job, tolerance)
    scored <- list(n_rows = nrow(part$design$x), observations = observation_count(part$design))
    tag <- criterion_tag(criterion)
    gradient <- quadratic && solver_class(model)$gradient && has_smooth_score(parameters)
  }
  notes <- list(criterion = tag, rows = scored$n_rows)
  notes$kernel <- if (is.null(problem$history$notes$kernel)) form_label(parameters$forms)
  # Evaluations cost more on more rows, and a Newton step's estimate of leave-one-out has few
  # digits.
  by_row <- max(
    2e-4 * min(scored$n_rows / last_sample_rows, 1)^2,
    if (!quadratic) 0.3 / scored$n_rows
  )
  new_search(
    parameters,
    # On a sample of the rows, lambda keeps the meaning that it has on them all.
    function(kernel, lambda, gradient) objective(kernel, problem$n_rows * lambda, gradient),
    problem$history,
    gradient = gradient,
    precision = if (is_linear) {
      min(1e-7, 0.01 / scored$observations)
    } else {
      by_row * scored$n_rows / scored$observations
    },
    notes = notes,
    observations = scored$observations
  )
}

# The criterion as a function of a kernel, mu and whether a gradient is wanted. A loss that is not
# quadratic is minimised to within `tolerance`.
criterion_objective <- function(model, design, criterion, job, tolerance) {
  if (as_loss(model$family)$quadratic) {
    solver_class(model)$objective(model, design, criterion, job)
  } else {
    newton_objective(model, design, criterion, job, tolerance)
  }
}

# The best evaluation of the user's criterion, from the one that the likelihood `found`, if any.
refine_by_criterion <- function(problem, parameters, found) {
  by_neighbors <- if (isTRUE(found$by_neighbors)) found$kernel
  quadratic <- as_loss(problem$model$family)$quadratic
  parameters <- criterion_parameters(problem, found$parameters %||% parameters, found$theta)
  if (!is.null(by_neighbors) && !quadratic) {
    # A family has no local criterion, and a sample would lose the detail again.
    parameters <- with_only(parameters, found$theta, "lambda")
    by_neighbors <- NULL
  }
  search <- criterion_search(problem, parameters, by_neighbors)
  starts <- criterion_starts(problem, parameters, found)
  ties <- if (problem$search == "each") "each" else "leaf"
  if (!quadratic) {
    return(refine_by_lines(search, tune(search, starts, NULL)))
  }
  many <- max(search_axes(parameters, ties)) > 2
  is_costly <- min(nrow(problem$design$x), largest_sample(problem)) > middle_sample_rows &&
    problem$model$algorithm != "kalman"
  best <- tune(search, starts, ties, if (is_costly) 8 + 12 * many else 100)
  if (problem$model$algorithm == "features") refine_with_features(problem, best) else best
}

# The table with the user's `lambda`, on the scale of the model's own penalty. A blend's second part
# stays as the likelihood left it in `theta`.
criterion_parameters <- function(problem, parameters, theta) {
  parameters <- with_only(parameters, theta, first_part_roles)
  parameters <- with_model_parameter(parameters, "lambda", problem$lambda)
  with_lambda_range(parameters, problem, problem$model$penalty)
}

# Every role but those of a blend's second part.
first_part_roles <- c("bandwidth", "period", "weight", "lambda", "rho", "share")

# The table in which only these `roles` are still searched. The others keep their values in `theta`.
with_only <- function(parameters, theta, roles) {
  table <- parameters$table
  fixed <- !table$role %in% roles & (table$searched | table$listed) & !is.null(theta)
  parameters$candidates[setdiff(table$role[fixed], roles)] <- NULL
  with_rows(parameters, fixed, searched = FALSE, listed = TRUE, value = theta[fixed])
}

# Newton's method for a family is quickest from a smoother fit, so a grid starts from its widest.
criterion_starts <- function(problem, parameters, found) {
  if (is.null(found)) {
    return(
      if (is_least_squares(problem$model)) grid_thetas(parameters) else rev(grid_thetas(parameters))
    )
  }
  theta <- found$theta
  if (is.null(problem$lambda) && problem$model$penalty == "rkhs") {
    # Further rows may contradict a sample that a tiny lambda suited.
    return(list(theta, with_signal(theta, parameters, 1, 0, 100)))
  }
  # The likelihood had another lambda, so its bandwidths say only what their proportions are.
  rows <- searched_rows(parameters)
  scaled <- combined_thetas(list(theta), rows, lapply(c(3, 1, 0.3, 0.1), `*`, theta[rows]))
  do.call(c, lapply(scaled, grid_thetas, parameters = parameters, roles = "lambda"))
}

# A family's criterion has no gradient, so lambda and the bandwidths' scale are searched in turn.
refine_by_lines <- function(search, best) {
  table <- search$parameters$table
  for (role in c("lambda", "bandwidth", "lambda")) {
    axes <- as.integer(table$searched & table$role == role & is.finite(best$theta))
    if (any(axes > 0)) best <- refine(search, best$theta, axes, 100, best)
  }
  c(best[names(best) != "ties"], ties = "leaf")
}

# A wide bandwidth with a tiny lambda leans on frequencies too rare for the features to draw, so the
# bandwidths' scale is chosen again with the features themselves.
refine_with_features <- function(problem, found) {
  parameters <- found$parameters
  if (length(searched_rows(parameters)) == 0) {
    return(found)
  }
  model <- with_kernel(problem$model, found$kernel, problem$design)
  model$rank <- min(model$rank %||% 500, 500)
  problem$criterion$name <- sub("reml", "loo", problem$criterion$name)
  shift <- 2 * (parameters$table$role == "lambda") - 0.4 * (parameters$table$role == "bandwidth")
  starts <- lapply(0:3, function(k) found$theta * exp(k * shift))
  # Nor do they draw a part of tiny weight.
  starts <- c(starts, if (has_open_parts(parameters, 1)) scattered_thetas(parameters, found$theta))
  tune(criterion_search(problem, parameters, model = model), starts, steps = 2)
}

# The evaluation by leave-one-out at the likelihood's choice, or at a lambda that is clearly better.
# It says what `decided`.
check_by_cross_validation <- function(problem, found) {
  parameters <- with_only(found$parameters, found$theta, "lambda")
  by_neighbors <- if (isTRUE(found$by_neighbors)) found$kernel
  search <- criterion_search(problem, parameters, by_neighbors)
  chosen <- search$try(found$theta)
  best <- chosen
  # Otherwise lambda is checked at full size anyway. A series' lambda must suit its forecasts, of
  # which leave-one-out says little.
  if (
    chosen$rows == problem$n_rows &&
      problem$model$algorithm != "structural" &&
      (is.null(by_neighbors) || has_state_space(found$kernel, problem))
  ) {
    search$precision <- 3e-3
    others <- lapply(c(1 / 5, 5), function(by) {
      found$theta * ifelse(parameters$table$searched, by, 1)
    })
    best <- tune(search, others, ties = NULL)
    if (best$objective < chosen$objective - 0.005) {
      best <- refine(search, best$theta, search_axes(parameters), 10, best)
    }
  }
  overruled <- is_clearly_better(best, chosen)
  best <- replace(if (overruled) best else chosen, "parameters", list(found$parameters))
  c(best, decided = if (overruled) "loo" else "reml")
}

# A paired test of the rows' errors.
is_clearly_better <- function(evaluation, other) {
  if (!isTRUE(other$score < Inf)) {
    return(TRUE)
  }
  gains <- c(other$squares - evaluation$squares)
  # A row's square is the total over its copies.
  counts <- attr(evaluation$squares, "counts") %||% rep(1, length(gains))
  spread <- sqrt(sum(counts * (gains / counts - sum(gains) / sum(counts))^2))
  isTRUE(evaluation$score < 0.99 * other$score && sum(gains) > 2.5 * spread)
}
