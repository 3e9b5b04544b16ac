# From a problem (R/model-problem.R) to a fit: tune, choose the solver, settle lambda, and solve.
# `start` is the likelihood's answer for an earlier fit of rows like these. The fit has its own as
# the attribute "start", which the caller must remove.
fit_ridge <- function(problem, control, start = NULL) {
  design <- problem$design
  tuned <- if (is_open(problem)) tune_ridge(problem, start) else given_settings(problem)
  problem[c("model", "terms", "criterion")] <- tuned$problem[c("model", "terms", "criterion")]
  if (nrow(tuned$problem$design$x) < nrow(design$x)) {
    # Tuning saw a table of the rows, whose unpenalised columns are scaled for that table.
    problem$model$basis <- model_basis(tuned$kernel, problem$model$intercept, design)
  }
  if (is.null(tuned$score)) {
    announce_constant_columns(tuned$parameters)
  }
  problem$history$notes$kernel <- problem$history$notes$kernel %||%
    form_label(tuned$parameters$forms)
  kernel <- fitted_kernel(tuned$kernel, problem$terms, design)
  problem$terms <- problem$terms[!are_season_terms(problem$terms)]
  if (integrates_groups(problem, tuned)) {
    kernel$integrates_groups <- if (!is.null(design$additive)) TRUE
    tuned$problem <- if (is.null(tuned$problem$pooled)) for_tuning(tuned$problem) else tuned$problem
    problem$working <- settled_sites(tuned$problem, tuned, design)
    tuned$uncertainty <- problem$working$uncertainty
  }
  if (!is.null(design$correlation)) {
    problem$design$correlation <- settled_correlation(
      tuned$problem,
      tuned,
      design,
      problem$working$scale %||% 1
    )
    problem$rows <- local_rows(problem$design)
  }

  model <- choose_solver(problem, kernel, tuned$lambda)
  iterates_steps <- model$algorithm == "cg" && !as_loss(model$family)$quadratic
  problem$model <- if (iterates_steps) with_shared_products(model, design, problem$job) else model
  settled <- settle_lambda(problem, problem$model, tuned)
  settled$model <- with_error_ratio(problem, settled$model, settled$lambda)
  if (!isTRUE(tuned$guessed)) {
    warn_if_outermost(cbind(problem$lambda), settled$lambda, "lambda")
  }
  settled$start <- settled$start %||% searched_means(problem, tuned)
  describe <- !is.null(tuned$score) || is_pivoted(model) || model$algorithm == "structural"
  solution <- solve_ridge(problem, settled, describe)
  if (!is.null(problem$model$products)) {
    problem$model$products$close()
  }
  warn_if_ridge_lost_digits(problem, settled)
  fit <- new_ridge_fit(problem, tuned, settled, solution, control)
  check_fitted_means(fit, problem$job)
  structure(fit, start = tuned$likelihood[c("parameters", "theta", "kernel", "lambda", "rows")])
}

# Whether anything is left to choose.
is_open <- function(problem) {
  terms <- problem$candidates[[1]]
  has_form <- any(lengths(lapply(terms, `[[`, "open")) > 0)
  if (length(problem$candidates) > 1 || length(problem$lambda) != 1 || has_form) {
    return(TRUE)
  }
  has_choice(list(ridge_parameters(replace(problem, "terms", list(terms)))))
}

given_settings <- function(problem) {
  problem <- with_candidate(problem, problem$candidates[[1]])
  parameters <- ridge_parameters(problem)
  found <- list(
    parameters = parameters,
    theta = parameters$table$value,
    kernel = kernel_at(parameters)
  )
  c(found, list(lambda = problem$lambda, problem = problem))
}

# With a family, the joint mode of many group effects and the coefficients shrinks the coefficients,
# by a third for pairs of 0/1 responses. So such a fit is the posterior mean, which integrates the
# effects out. A kernel that the user gives has the penalised optimum, unless it is such a fit's.
integrates_groups <- function(problem, tuned) {
  model <- problem$model
  is_family <- !is_least_squares(model) && !has_loss(model) && !is_multinomial(model$family)
  has_groups <- is_family && any(are_random_terms(problem$terms, problem$design))
  is_family &&
    !is.null(problem$design$correlation) ||
    has_groups &&
      (is.null(problem$lambda) &&
        !is.null(tuned$stage) &&
        is_by_likelihood(problem$criterion) ||
        isTRUE(model$integrates_groups))
}

# Where the search left a family's linear predictor, if it saw every row. Newton's method needs few
# steps from there.
searched_means <- function(problem, tuned) {
  means <- tuned$likelihood$stage$sites$means
  ids <- tuned$problem$pooled$ids
  if (NCOL(means) == 1 && length(ids) == problem$n_rows && NROW(means) == max(ids)) {
    means[ids, , drop = FALSE]
  }
}

# The coefficients. With `describe`, also what is cheap to know of the fit beside them.
solve_ridge <- function(problem, settled, describe) {
  model <- settled$model
  job <- problem$job
  mu <- problem$n_rows * settled$lambda
  cheap <- model$algorithm == "structural" ||
    model$algorithm == "direct" && problem$n_rows <= most_scored_rows(TRUE)
  describe <- describe && (is_primal(model) || cheap)
  if (has_loss(model)) {
    return(solve_by_interior_point(model, problem$design, mu, job))
  }
  if (!is.null(problem$working)) {
    problem$design$weights <- problem$working$weights[, 1]
    return(with_system(model, problem$design, mu, job, function(system) {
      c(system$solve(problem$working$response), df = system$df())
    }))
  }
  if (!as_loss(model$family)$quadratic) {
    if (minimises_by_sums(model, problem$rows)) {
      return(solve_by_sums(model, problem$design, problem$rows, mu, job, settled$coefficients))
    }
    return(solve_by_newton(
      model,
      problem$design,
      mu,
      job,
      settled$start,
      describe,
      tuned_duplicates(problem)
    ))
  }
  solver <- settled$solver %||% open_solver(model, problem$design, job, problem$rows)
  on.exit(solver$close())
  system <- solver$system(mu)
  on.exit(system$close(), add = TRUE)
  job$stage("Solving")
  y <- if (!is_primal(model)) centred_response(model, problem$design)
  # An exact score has counted the degrees of freedom already.
  counted <- if (cheap) settled[["df"]]
  solution <- system$solve(y, settled$start, alone = !describe || !is.null(counted))
  warn_unless_converged(solution$convergence)
  warn_if_ill_conditioned(solution)
  c(solution, df = if (describe) counted %||% system$df())
}

warn_if_ill_conditioned <- function(solution) {
  if (isTRUE(solution$rounding > 2e-8)) {
    warn(
      "conditioning",
      "The kernel matrix is nearly singular, so predictions may have only about ",
      count_of(max(floor(-log10(solution$rounding)), 0), "correct digit"),
      ". For more, use a larger `lambda` or a smaller `bandwidth`."
    )
  }
}

# A given lambda may be so large that it shrinks away whatever rounding hides.
warn_if_ridge_lost_digits <- function(problem, settled) {
  model <- settled$model
  if (is_polynomial(model) || !has_inner_product(model$kernel)) {
    return(invisible())
  }
  # A penalty on the coefficients squares the kernel matrix.
  squared <- model$penalty == "coef"
  tolerance <- if (squared) 1e-5 else hidden_share
  size <- kernel_size_on(problem, model_spec(model, problem$design))^(1 + squared)
  searched <- is.null(problem$lambda)
  # An estimated weight shrinks a part that rounding has emptied, so each is judged alone.
  parts <- if (searched && model$kernel$type == "sum") model$kernel$parts else list(model$kernel)
  for (part in parts[searched || problem$n_rows * settled$lambda < hidden_share * size]) {
    spec <- model_spec(replace(model, "kernel", list(part)), problem$design)
    warn_if_digits_lost(part, spec, problem$design, problem$job, tolerance)
  }
}

# A link such as the inverse can give a mean that the family cannot have, between the rows. No
# penalty holds back a linear term that predicts some rows perfectly.
check_fitted_means <- function(fit, job) {
  family <- fit$family
  if (!inherits(family, "family")) {
    return(invisible())
  }
  if (has_pole(family)) {
    between <- rbind(
      points_between(fit$design),
      fit$design$x[scattered(nrow(fit$design$x), 5000), , drop = FALSE]
    )
    require_valid_means(family, estimate_at(fit, between, job) + max(fit$design$offset %||% 0))
  }
  counted <- family$family %in% c("binomial", "quasibinomial", "poisson", "quasipoisson")
  if (
    counted && has_linear_terms(fit$design) && min(family$variance(training_means(fit, job))) < 1e-8
  ) {
    warn(
      "separation",
      "Some fitted means are at the end of their range. If a linear term predicts those rows ",
      "perfectly, its coefficient and standard error mean nothing. Merge its levels, or put it in ",
      "a `k()`."
    )
  }
}

new_ridge_fit <- function(problem, tuned, settled, solution, control) {
  model <- settled$model
  design <- problem$design
  in_own_units <- function(coefs) scale_columns(coefs, model$response_scales %||% 1)
  criterion <- problem$criterion
  score <- settled$score %||% if (!is.null(tuned$stage) && isTRUE(criterion$auto)) solution$error
  if (is.null(score) && !is.null(tuned$stage)) {
    criterion <- resolve_criterion("reml", design, "reml")
  }
  saw_all <- !is.null(score) || isTRUE(tuned$is_whole)
  cross_validated <- isTRUE(settled$held > 0) ||
    saw_all && criterion$name %in% c("loo", "folds") && is.null(design$correlation)
  score <- score %||% tuned$score
  searched <- search_record(problem, tuned, settled, criterion)
  tuning <- history_table(problem$history)
  odds <- intersect(c("rho", "share"), names(tuning))
  tuning[odds] <- lapply(tuning[odds], function(values) values / (1 + values))
  new_fit(
    c(if (!is.null(design$additive)) "kernfit_additive", "kernel_ridge", "kernfit_regression"),
    design,
    control,
    kernel = model$kernel,
    lambda = settled$lambda,
    intercept = model$intercept,
    family = model$family,
    probabilities = !is_least_squares(model) && is.factor(problem$design$y),
    penalty = model$penalty,
    solver = solver_class(model)$name,
    algorithm = model$algorithm,
    rank = model$rank,
    map = model$map,
    pool = model$pool,
    error_ratio = model$error_ratio,
    basis = model$basis,
    centre = model$centre,
    origin = model$origin,
    alpha = in_own_units(solution$alpha),
    beta = in_own_units(solution$beta),
    convergence = solution$convergence,
    n_rows = problem$n_rows,
    df = solution$df,
    cv_error = if (cross_validated) score * (searched$optimism %||% 1),
    chose_kernel = model$chose_kernel,
    noise = if (is.null(design$correlation)) model$noise else fitted_noise(model$noise, design),
    kernel_terms = if (!is.null(design$additive)) {
      lapply(problem$terms, function(term) term[names(term) %in% c("label", "columns", "by")])
    },
    working = problem$working[c("response", "weights", "dispersion")],
    searched = searched,
    tuned = list(score = score, tuning = if (!is.null(score)) tuning),
    criterion = if (!is.null(score)) criterion
  )
}

# `fit$searched`: what `print()` and the posterior need to know of the search.
search_record <- function(problem, tuned, settled, criterion) {
  searched <- list(
    held = settled$held,
    guessed = tuned$guessed,
    uncertainty = tuned$uncertainty[names(tuned$uncertainty) != "table_axes"]
  )
  searched$rows <- if (isTRUE(tuned$is_whole)) problem$n_rows else tuned$rows
  searched$idle_seasons <- idle_seasons(tuned)
  searched$neighbors <- if (isTRUE(tuned$by_neighbors)) tuned$likelihood$rows
  searched$decided <- if (isTRUE(criterion$by_likelihood)) {
    settled$decided %||% tuned$decided %||% "reml"
  }
  searched$optimism <- if (problem$rows$whole && problem$search != "metric") tuned$optimism
  searched
}
