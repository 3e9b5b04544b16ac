# Tunes a ridge problem (R/model-problem.R). The result is the best evaluation (R/tune-search.R),
# with the `problem` of the candidate that it belongs to, and
#   likelihood     the evaluation at which the likelihood's search ended, if there was one;
#   by_neighbors   whether that search took Vecchia's form;
#   is_whole       whether `lambda` was chosen exactly, on all the rows;
#   decided        under "auto", whether the likelihood's lambda stood ("reml") or not ("loo");
#   optimism, uncertainty   what intervals and the printed error need to allow for the tuning.
# Where the rows are too few to tune on, it has a `kernel` and `lambda` that are `guessed`.
tune_ridge <- function(problem, start = NULL) {
  problem <- for_tuning(problem)
  candidates <- lapply(problem$candidates, function(terms) {
    list(terms = terms, kernel = sum_of_terms(lapply(terms, `[[`, "kernel")))
  })
  several <- length(candidates) > 1
  tuned <- choose_kernel(candidates, problem$history, function(candidate) {
    found <- tune_candidate(with_candidate(problem, candidate$terms), if (!several) start)
    is_likelihood <- several && !is.null(found$stage) && is.null(found$decided)
    c(found, comparable = if (is_likelihood) left_out_error(found$likelihood) else found$score)
  })
  if (isTRUE(tuned$guessed)) {
    return(tuned)
  }
  # A series' level or swings at their shortest are no interpolation.
  report_tuning(tuned, if (is_structural(tuned$kernel)) searched_rows(tuned$parameters))
  if (isTRUE(problem$criterion$auto)) {
    tuned$optimism <- tuning_optimism_of(tuned$problem, tuned$likelihood %||% tuned)
    by_features <- problem$model$algorithm == "features" && is.null(problem$lambda)
    tuned$uncertainty <- if (
      !is.null(tuned$likelihood) && (problem$criterion$by_likelihood || by_features)
    ) {
      tuning_record(tuned$likelihood)
    }
  }
  tuned
}

tune_candidate <- function(problem, start) {
  criterion <- problem$criterion
  parameters <- likelihood_parameters(problem)
  if (too_few_to_tune(problem)) {
    return(c(guess_settings(problem, parameters), list(problem = problem)))
  }
  # The plain likelihood has no prior, but for the form of a blend or a surface's proportions.
  has_form <- any(lengths(parameters$forms) > 0)
  problem$has_prior <- criterion$name != "reml" ||
    has_form ||
    anyDuplicated(parameters$table$node[searched_rows(parameters)]) > 0
  likelihood <- if (needs_likelihood(problem, parameters)) {
    maximise_likelihood(problem, parameters, start)
  }
  if (criterion$name == "reml" && problem$has_prior) {
    likelihood <- without_prior(likelihood, problem)
  }
  found <- if (!is.null(likelihood)) with_unit_amplitude(likelihood, problem)
  if (identical(likelihood$stage$engine, "vecchia")) {
    found$by_neighbors <- TRUE
  }
  by_neighbors <- isTRUE(found$by_neighbors) && !has_state_space(found$kernel, problem)
  found <- apply_criterion(problem, parameters, found)
  n_rows <- if (is.null(found$stage)) problem$n_rows else problem$pooled$n_rows
  found[c("problem", "likelihood", "by_neighbors")] <- list(problem, likelihood, by_neighbors)
  c(found, is_whole = found$rows == n_rows && !by_neighbors)
}

# A criterion that is named needs the likelihood only for what it does not search itself, or as a
# start on fewer rows.
needs_likelihood <- function(problem, parameters) {
  table <- parameters$table
  searches_kernel <- any(table$searched & table$role != "lambda") &&
    problem$model$algorithm != "kalman"
  !refines_by_criterion(problem) ||
    any(lengths(parameters$forms) > 0) ||
    searches_kernel && parameters$kernel$positive_definite
}

# The plain likelihood sets the bandwidths' scale, the weights, any period and lambda.
without_prior <- function(found, problem) {
  stage <- replace(found$stage, c("has_prior", "moves", "steps"), list(FALSE, NULL, 30))
  stage[c("problem", "keeps")] <- list(problem, NULL)
  stage$ties <- if (stage$problem$search == "each") "each" else "leaf"
  found$parameters <- with_only(found$parameters, found$theta, first_part_roles)
  plain <- with_group_variances(search_stage(stage, found))
  replace(plain, "by_neighbors", list(found$by_neighbors))
}

# The likelihoods of kernels with other unpenalised functions, or other working rows, do not
# compare. Their errors on rows that are left out do.
left_out_error <- function(found) {
  stage <- found$stage
  problem <- stage$problem
  if (stage$engine == "vecchia") {
    stage <- new_stage(problem, "exact", largest_sample(problem))
    if (!is_least_squares(problem$model)) {
      stage <- with_working_rows(stage, first_working_rows(stage, found))
    }
  }
  engines <- likelihood_of(stage, found)$found
  if (is.null(engines[[1]]$left_out)) {
    return(found$score)
  }
  residuals <- left_out_by_class(engines)$residuals
  if (is_least_squares(problem$model)) {
    return(mean(design_weights(stage$design) * residuals^2, na.rm = TRUE))
  }
  loss <- problem$pooled$loss
  rows <- cell_rows(loss, stage$design)
  eta <- stage$sites$response - residuals
  mean(
    loss$value(if (is.null(loss$given_others)) rows else loss$given_others(rows, eta), eta),
    na.rm = TRUE
  )
}

too_few_to_tune <- function(problem) {
  x <- problem$design$x
  n_fixed <- ncol(unpenalised_basis(problem$model$basis, x[1, , drop = FALSE]))
  too_tied <- n_fixed > 1 &&
    problem$model$algorithm != "kalman" &&
    max(distinct_row_ids(x)) <= n_fixed
  too_tied &&
    !has_linear_terms(problem$design) ||
    observation_count(problem$design) < n_fixed + if (problem$criterion$name == "aicc") 4 else 3
}

guess_settings <- function(problem, parameters) {
  warn_rule_of_thumb(
    count_of(max(distinct_row_ids(problem$design$x)), "distinct row"),
    c("bandwidth", "lambda")
  )
  forms <- lapply(parameters$forms, function(form) {
    if (length(form) > 0) {
      replace(form, c("nu", "steps", "trend", "warp"), list(Inf, FALSE, FALSE, "none"))
    }
  })
  parameters <- likelihood_parameters(problem, forms)
  theta <- with_signal(parameters$table$value, parameters, 1, 10)
  lambda <- problem$lambda[1] %||% theta[parameters$table$role == "lambda"]
  list(
    parameters = parameters,
    theta = theta,
    kernel = kernel_at(parameters, theta),
    lambda = lambda,
    guessed = TRUE
  )
}

# How many times the error on new rows exceeds the cross-validated one, because the tuning saw the
# rows that it scored. Each parameter adds about 2 / n, which serves where the rows are many or the
# information is not at hand.
tuning_optimism_of <- function(problem, found) {
  parameters <- found$parameters
  axes <- search_axes(parameters, found$ties %||% "leaf", found$theta)
  rough <- 1 + 2 * max(axes, any(parameters$table$listed)) / total_observations(problem$design)
  if (
    rough < 1.01 ||
      max(axes) <= 2 ||
      !is_one_surface(problem$design) ||
      !has_one_solve(problem$model)
  ) {
    return(rough)
  }
  stage <- found$stage
  if (!identical(stage$engine, "exact")) {
    stage <- new_stage(problem, "exact", largest_sample(problem))
  }
  likelihood <- likelihood_of(stage, found, TRUE)
  if (is.null(likelihood$found[[1]]$optimism)) {
    return(rough)
  }
  n_responses <- problem$pooled$n_responses
  n_values <- observation_count(stage$design) * n_responses
  prior <- ridge_prior(parameters, n_values, problem)(found$theta)
  curvature <- likelihood$curvature(axes) + prior$curvature(axes)
  on_sample <- likelihood$found[[1]]$optimism(axes, curvature, n_responses)
  1 + (on_sample - 1) * nrow(stage$design$x) / problem$pooled$total
}

# What R/ridge-posterior.R needs to know of the search: the `axes` along which each parameter of
# `fitted_kernel()` and then lambda moved, the `precision` of the prior along them, and any `local`
# doubts.
tuning_record <- function(found) {
  problem <- found$stage$problem
  parameters <- found$parameters
  table <- parameters$table
  own <- table$role %in% c(parameter_roles, "lambda")
  axes <- search_axes(parameters, found$stage$ties, found$theta) * own
  # A blend in its simplest form has no stretch or second part.
  is_simplified <- function(term, kernel) {
    blends <- vapply(kernel_leaves(kernel), function(leaf) is_blend(simplest_form(leaf)), NA)
    !is.null(term$open) && !any(blends)
  }
  kernels <- if (length(problem$terms) > 1) found$kernel$parts else list(found$kernel)
  is_plain <- mapply(is_simplified, problem$terms, kernels)
  gone <- table$role %in% c("stretch", "steps", "broad") & table$term %in% which(is_plain)
  if (any(axes > 0)) {
    list(
      axes = axes[own & !gone],
      table_axes = axes,
      local = local_doubts(parameters, problem, axes),
      precision = ridge_prior(parameters, 2, problem)(found$theta)$curvature(axes)
    )
  }
}

# Where a curve or a map is somewhat rough, or warped, the smoothing that suits it on average may be
# wrong at any one place, such as a corner. So intervals treat the logarithm of its signal-to-noise
# ratio, and of a warped term's bandwidth, as far less certain than the likelihood says. Each column
# is one such further error: its standard deviation along each of the `axes`. The sizes were set by
# the coverage in bench/detail.R.
local_doubts <- function(parameters, problem, axes) {
  table <- parameters$table
  along <- function(rows, size) size * (seq_len(max(axes)) %in% axes[rows])
  of_term <- function(term) {
    form <- parameters$forms[[term]]
    is_learned <- !is.null(form$zooms)
    # Where a family's rows say little, its posterior is wide already.
    size <- if (is_least_squares(problem$model)) {
      4 * isTRUE(form$nu %in% c(1.5, 2.5) || is_learned)
    } else {
      2 * is_learned
    }
    if (size > 0 && !is_table(problem$terms[[term]])) {
      signal <- table$role == "lambda" | table$amplitude & table$term == term
      cbind(along(signal, size), if (is_learned) along(term_rows(parameters, term), 0.5))
    }
  }
  do.call(cbind, lapply(seq_along(problem$terms), of_term))
}

# The likelihood of one smooth surface by least squares, with any correlation of the errors about
# it, which is the `noise`. The result has the settled `correlation`, the errors' `variance`, the
# first `bandwidth`, the kind of `warp`, and the `objective` of the search. A curve starts with
# `n_nodes`, if that is given.
tune_about_surface <- function(
  design,
  noise,
  job,
  kernel = k_blend(nu = 2.5, steps = 0),
  n_nodes = NULL
) {
  model <- list(intercept = TRUE, penalty = "rkhs", solver = "auto", noise = noise)
  request <- list(kernels = list(kernel), search = "auto")
  request$criterion <- list(name = "loo", by_likelihood = TRUE)
  problem <- ridge_problem(design, model, request, job)
  problem[c("pooled", "has_prior", "n_nodes")] <- list(pooled_rows(problem, NULL), TRUE, n_nodes)
  problem <- with_candidate(problem, problem$candidates[[1]])
  found <- maximise_likelihood(problem, likelihood_parameters(problem))
  list(
    correlation = settled_correlation(problem, found),
    variance = found$noise,
    bandwidth = unname(found$theta[1]),
    warp = found$parameters$forms[[1]]$warp,
    objective = found$objective
  )
}

# The correlation at an evaluation, for all the rows. `scale` is that of a family's working weights.
settled_correlation <- function(problem, found, design = problem$design, scale = 1) {
  odds <- found$theta[found$parameters$table$role %in% c("rho", "share")]
  correlation_at(design$correlation, odds, problem, 1 / scale)
}
