# A ridge fit with `k()` terms or correlated errors. It is tuned as a mixed model
# (R/mixed-search.R), and then solved on all the rows by Nystrom's method, at the rank that its
# kernel needs.

# As `joint_fitter()`.
mixed_fitter <- function(data_source, design, model, request, control) {
  kernel <- request[["kernel"]]
  request <- check_mixed_request(model, request, kernel)
  refuse_class_offset(design, model$family)
  if (is_spread(data_source)) {
    decline_source(data_source, "`k()` terms or correlated `noise`", "They are fitted here")
  }
  kernel <- if (!is.null(kernel)) as_kernel_list(kernel)[[1]]
  widths <- if (!is.null(kernel[["terms"]])) kernel_bandwidths(kernel, design$recipe$columns)$value
  if (is.numeric(request$bandwidth) && length(widths) == length(request$bandwidth)) {
    # One variable may be in several terms, so these go by their order.
    kernel <- with_bandwidths(kernel, design$recipe$columns, check_bandwidth(request$bandwidth))
    request$bandwidth <- NULL
  } else if (!is.null(c(request$bandwidth, request$lambda))) {
    kernel <- kernel %||% k_gaussian()
  }
  function(design, job) {
    fit <- fit_mixed(design, model, request, kernel, job, control)
    if (is.null(c(kernel, model$noise)) && request$by_likelihood && request$prior) {
      warn_if_dominated(fit, job)
    }
    fit
  }
}

fit_mixed <- function(design, model, request, kernel, job, control) {
  noise <- model$noise
  if (is_correlated(noise)) {
    design <- with_correlation(design, noise)
  }
  parts <- mixed_parts(design, kernel)
  model <- with_response(c(model, mixed = TRUE, algorithm = "nystrom"), design)
  model$basis <- mixed_basis(compose_kernel("sum", lapply(parts, `[[`, "kernel")), model, design)
  require_rows(design, ncol(unpenalised_basis(model$basis, design$x[1, , drop = FALSE])) + 3)
  tuned <- tune_ridge_as_mixed(design, parts, model, request, job)
  design$correlation <- tuned$correlation
  model[c("kernel", "origin")] <- list(tuned$kernel, tuned$origin)
  count <- nrow(design$x)
  model$map <- spanning_centres(model, design, tuned$lambda, request$rank, job)
  if (is.null(request$lambda) && !request$by_likelihood) {
    tuned <- with_scored_lambda(model, design, tuned, request$criterion, job)
    model$map <- spanning_centres(model, design, tuned$lambda, request$rank, job)
  }
  if (is.null(request$rank)) {
    warn_if_too_few_centres(model$map)
  }
  model$rank <- nrow(model$map$centres)
  model$noise <- if (is_correlated(noise)) settled_noise(noise, design) else noise
  problem <- list(design = design, rows = local_rows(design), count = count, job = job)
  settled <- list(model = model, lambda = tuned$lambda, start = tuned$eta)
  solution <- solve_ridge(problem, settled, describe = TRUE)
  problem[c("criterion", "search")] <- list(tuned$criterion, request$search)
  fit <- new_ridge_fit(problem, c(tuned, rows = count), settled, solution, control)
  fit$mixed <- list(
    parts = lapply(parts, function(part) part[!names(part) %in% c("kernel", "forms")])
  )
  warn_if_separated(fit, job)
  `class<-`(fit, c(if (!is.null(design$additive)) "kernfit_additive", class(fit)))
}

# No penalty holds back a linear term that predicts some rows perfectly.
warn_if_separated <- function(fit, job) {
  counted <- isTRUE(
    fit$family$family %in% c("binomial", "quasibinomial", "poisson", "quasipoisson")
  )
  if (counted && nrow(fit$beta) > 1 && min(fit$family$variance(training_means(fit, job))) < 1e-8) {
    warn(
      "separation",
      "Some fitted means are at the end of their range. If a linear term predicts those rows ",
      "perfectly, its coefficient and standard error mean nothing. Merge its levels, or put it in ",
      "a `k()`."
    )
  }
}

check_mixed_request <- function(model, request, kernel) {
  refuse_if <- function(wrong, ...) {
    if (wrong) abort("argument", "With `k()` terms or correlated `noise`, ", ...)
  }
  refuse_if(!model$solver %in% c("auto", "direct", "nystrom"), "leave out `solver`.")
  refuse_if(model$penalty != "rkhs", "leave out `penalty`.")
  refuse_if(!request$search %in% c("auto", "each"), "leave out `search`.")
  refuse_if(any(request$lambda == 0), "`lambda` must be above 0.")
  refuse_if(!is.null(kernel) && length(as_kernel_list(kernel)) > 1, "`kernel` must be one kernel.")
  criterion <- request$criterion
  named <- !isTRUE(criterion$auto) && criterion$name != "reml"
  refuse_if(named && is_correlated(model$noise), "the likelihood tunes. Leave out `criterion`.")
  request$prior <- criterion$name != "reml"
  c(request, by_likelihood = !named && !is_multinomial(model$family))
}

mixed_basis <- function(kernel, model, design) {
  if (is.null(design$additive)) {
    return(basis_recipe(kernel, model$intercept, design))
  }
  linear_recipe(design, model$intercept, basis_recipe(kernel, TRUE, design))
}

# The `kernel`, `lambda` and `correlation`, and what tuning found.
tune_ridge_as_mixed <- function(design, parts, model, request, job) {
  if (is_multinomial(model$family)) {
    design$y <- as_loss(model$family)$rows(design)$start
    model$family <- NULL
  }
  duplicates <- if (is.null(design$correlation) && request$prior) duplicate_groups(design)
  kept <- NULL
  if (!is.null(duplicates) && is_least_squares(model)) {
    design <- pooled_design(design, duplicates)
  } else if (!is.null(duplicates)) {
    # A family cannot average its responses, so only rows that agree in everything are merged.
    kept <- identical_row_ids(design)
    design <- merged_copies(design, kept)
  }
  basis <- unpenalised_basis(model$basis, design$x)
  problem <- mixed_problem(design, parts, basis, model, request, job)
  plan <- mixed_plan(problem)
  announce_constant_columns(plan)
  found <- list(origin = problem$origin, correlation = design$correlation)
  if (!has_choice(list(plan)) && !has_open_correlation(design)) {
    return(c(found, list(kernel = mixed_kernel(problem, plan), lambda = request$lambda)))
  }
  best <- tune_mixed(problem)
  found$correlation <- best$design$correlation
  found[c("score", "eta")] <- list(
    best$score,
    if (is.null(kept)) best$eta else take_rows(best$eta, kept)
  )
  found$criterion <- list(name = "reml", label = criterion_labels[["reml"]])
  c(found, mixed_settings(problem, best))
}

# The likelihood proposes the kernel, and a criterion that is named sets lambda.
with_scored_lambda <- function(model, design, tuned, criterion, job) {
  criterion <- guard_against_duplicates(criterion, design)
  objective <- if (as_loss(model$family)$quadratic) {
    solver <- open_solver(model, design, job)
    on.exit(solver$close())
    system_objective(model, design, criterion, job, solver)
  } else {
    newton_objective(model, design, criterion, job, 1e-7)
  }
  trials <- new_trials(job)
  loss <- function(step) {
    lambda <- tuned$lambda * exp(step)
    score <- c(objective(model$kernel, nrow(design$x) * lambda))
    log_trial(trials, list(lambda = lambda, score = score))
    log(score)
  }
  minimise(loss, -12, 12, precision = 1e-6)
  tuning <- trial_table(trials)
  best <- last_minimum(tuning$score)
  tuned[c("lambda", "score")] <- tuning[best, c("lambda", "score")]
  replace(tuned, c("tuning", "criterion"), list(tuning, criterion))
}
