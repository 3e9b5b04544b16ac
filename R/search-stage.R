# A *stage* is the likelihood at one fidelity (R/search-levels.R). It has its `problem`, and
#   engine       "exact", "nodes" or "vecchia". The second needs `nodes`, and the third the `extent`
#                of its neighborhoods and the `metric` kernel that finds them;
#   design       the rows that it scores;
#   systems      weighted least-squares problems on those rows, each a `design` with weights of mean
#                1 and the `precision` that they had. A multinomial has one for each class;
#   model        their model, and `dispersion`, their errors' variance if that is known;
#   moves, steps, ties, has_prior   how it is searched;
#   keeps        optional: a function of a parameter table that marks the rows which must not move.
new_stage <- function(problem, engine, size = Inf, ...) {
  pooled <- problem$pooled
  part <- tuning_sample(pooled$design, list(name = "folds", groups = pooled$groups), size)
  model <- replace(problem$model, "penalty", "rkhs")
  if (!is_least_squares(model)) {
    model[c("family", "centre", "response_scales")] <- list(NULL, 0, NULL)
  }
  stage <- list(problem = problem, engine = engine, design = part$design, model = model, steps = 8)
  stage$ties <- if (problem$search %in% c("auto", "each")) "each" else "leaf"
  stage$has_prior <- problem$has_prior
  # The likelihood would take the effects of the user's groups for signal, so their folds serve.
  stage$folds <- if (engine == "exact" && !is.null(pooled$groups)) part$criterion
  given <- list(...)
  with_systems(replace(stage, names(given), given), list(list(design = part$design, precision = 1)))
}

# The penalty beside the weights of one of the stage's systems, which have mean 1.
stage_mu <- function(stage, lambda, system = stage$systems[[1]]) {
  stage$problem$pooled$total * lambda / system$precision
}

# An engine is made when it is first needed, and serves for as long as the systems stay.
with_systems <- function(stage, systems, dispersion = NULL) {
  replace(stage, c("systems", "dispersion", "engines"), list(systems, dispersion, new.env()))
}

# The stage for some working rows: a `response` with its `weights`, and any `dispersion`. Columns of
# the response that share one column of weights make one system.
with_working_rows <- function(stage, working) {
  systems <- lapply(seq_len(ncol(working$weights)), function(column) {
    design <- stage$design
    weights <- working$weights[, column]
    design$y <- if (ncol(working$weights) > 1) {
      working$response[, column]
    } else {
      drop_column(working$response)
    }
    design[c("weights", "offset")] <- list(weights / mean(weights), NULL)
    list(design = design, precision = mean(weights))
  })
  replace(with_systems(stage, systems, working$dispersion), "sites", list(working))
}

# The correlation of a system's errors, where `odds` has the parameters of `theta` after lambda.
correlation_at <- function(correlation, odds, problem, precision) {
  if (length(odds) > 0) {
    correlation$rho <- odds[1] / (1 + odds[1])
    correlation$share <- if (length(odds) > 1) odds[2] / (1 + odds[2])
  }
  if (length(odds) > 0 && !is_least_squares(problem$model)) {
    correlation$ratio <- odds[length(odds)] * precision / problem$pooled$precision
  }
  correlation
}

# A function of the correlation's `odds` that gives an engine for each of the stage's systems.
stage_engines <- function(stage, parameters) {
  problem <- stage$problem
  job <- problem$job
  kernel <- kernel_at(parameters)
  # The Kalman smoother is the quicker beyond the first sample, though it has no derivatives.
  by_kalman <- stage$engine == "exact" &&
    has_state_space(kernel, problem) &&
    (problem$model$algorithm == "kalman" || nrow(stage$design$x) > first_sample_rows)
  levinson <- length(parameters$forms) == 1 &&
    has_open_parts(parameters, 1) &&
    is_stationary(kernel)
  make <- function(system, odds) {
    design <- system$design
    design$correlation <- correlation_at(design$correlation, odds, problem, system$precision)
    model <- exact_model(stage$model, kernel, problem$design, by_kalman)
    switch(
      stage$engine,
      exact = exact_engine(model, design, job, levinson),
      nodes = nodes_engine(model, design, job, stage$nodes),
      vecchia = vecchia_engine(model, stage_neighborhoods(stage), job)
    )
  }
  function(odds) {
    key <- list(by_kalman, odds)
    if (!identical(stage$engines$key, key)) {
      list2env(list(engines = lapply(stage$systems, make, odds), key = key), stage$engines)
    }
    stage$engines$engines
  }
}

# Pooling hides any finer detail, so only the last stage has a `pool` (R/solver-pooling.R).
stage_neighborhoods <- function(stage) {
  known <- stage$engines
  if (is.null(known$neighborhoods)) {
    problem <- stage$problem
    problem$job$stage("Finding neighbours")
    model <- c(exact_model(stage$model, stage$metric, problem$design), pool = stage$pool)
    design <- stage$systems[[1]]$design
    known$neighborhoods <- neighborhoods(model, design, stage$extent, problem$job)
  }
  known$neighborhoods
}

# A function of a kernel, and of lambda and any odds of the correlation as `own`. It gives the mean
# `marginal_likelihood()` of the stage's systems, with what each engine `found`.
stage_likelihood <- function(stage, parameters) {
  engines_at <- stage_engines(stage, parameters)
  roles <- intersect_roles(parameters$table$role)
  function(kernel, own, derivatives = FALSE) {
    parts <- Map(
      function(engine, system) {
        mu <- stage_mu(stage, own[1], system)
        found <- engine(kernel, mu, roles, derivatives)
        dispersion <- if (!is.null(stage$dispersion)) stage$dispersion / system$precision
        if (!is.null(found)) {
          c(marginal_likelihood(found, mu, dispersion), list(found = found, mu = mu))
        }
      },
      engines_at(own[-1]),
      stage$systems
    )
    if (all(lengths(parts) > 0)) {
      mean_of <- function(work) Reduce(`+`, lapply(parts, work)) / length(parts)
      list(
        value = mean_of(function(part) part$value),
        gradient = function() mean_of(function(part) part$gradient()),
        curvature = function(axes) mean_of(function(part) part$curvature(axes)),
        found = lapply(parts, `[[`, "found"),
        signal = parts[[1]]$signal,
        noise = parts[[1]]$signal * parts[[1]]$mu
      )
    }
  }
}

intersect_roles <- function(roles) roles[roles %in% parameter_roles]

# The likelihood as a `score_at` of `new_search()`. With an unknown dispersion the score is Wahba's
# (1985) generalised maximum likelihood, and otherwise that score's logarithm.
stage_score <- function(stage, parameters) {
  likelihood_at <- stage_likelihood(stage, parameters)
  table <- parameters$table
  n_own <- sum(table$role %in% c(parameter_roles, "lambda"))
  searched <- table$searched[-seq_len(n_own)]
  function(kernel, own, derivatives) {
    likelihood <- likelihood_at(kernel, own, derivatives)
    stage$engines$latest <- list(
      at = list(kernel, own),
      derivatives = derivatives,
      likelihood = likelihood
    )
    if (is.null(likelihood)) {
      return(Inf)
    }
    profiled <- is.null(stage$dispersion)
    score <- if (profiled) mean_count(stage$design) * exp(likelihood$value) else likelihood$value
    # The correlation changes the engine's sums, so its derivatives are central differences.
    known <- NULL
    by_odds <- function(j) {
      moved <- function(step) {
        likelihood_at(kernel, replace(own, j + 1, own[j + 1] * exp(step)))$value %||% NA
      }
      ends <- if (searched[j]) c(moved(-0.05), moved(0.05)) - likelihood$value else c(0, 0)
      c(diff(ends) / 0.1, max(sum(ends), 0) / 0.05^2)
    }
    odds <- function() known <<- known %||% vapply(seq_along(searched), by_odds, numeric(2))
    curvature <- function(axes) {
      inner <- likelihood$curvature(axes[seq_len(n_own)])
      whole <- diag(c(numeric(nrow(inner)), odds()[2, searched]), max(axes))
      `[<-`(whole, seq_len(nrow(inner)), seq_len(nrow(inner)), inner)
    }
    structure(
      score,
      gradient = function() c(likelihood$gradient(), odds()[1, ]) * if (profiled) score else 1,
      curvature = curvature,
      notes = list(noise = likelihood$noise, unexplained = if (profiled) score / likelihood$signal)
    )
  }
}

# The likelihood at an `evaluation`, which is usually the one that was worked out last.
likelihood_of <- function(stage, evaluation, derivatives = FALSE) {
  own <- evaluation$theta[!evaluation$parameters$table$role %in% parameter_roles]
  latest <- stage$engines$latest
  if (identical(latest$at, list(evaluation$kernel, own)) && latest$derivatives >= derivatives) {
    return(latest$likelihood)
  }
  stage_likelihood(stage, evaluation$parameters)(evaluation$kernel, own, derivatives)
}

# A search (R/tune-search.R) of the stage's likelihood and the prior.
stage_search <- function(stage, parameters) {
  problem <- stage$problem
  pooled <- problem$pooled
  if (pooled$is_binary && stage$has_prior) {
    parameters <- with_class_limit(parameters, if (is.null(stage$dispersion)) 10 else 100)
  }
  scored <- if (stage$engine == "vecchia") {
    stage_neighborhoods(stage)
  } else {
    list(n_rows = nrow(stage$design$x), observations = observation_count(stage$design))
  }
  derivatives <- stage_derivatives(stage, parameters)
  notes <- list(criterion = "reml", rows = scored$n_rows)
  notes$kernel <- if (is.null(problem$history$notes$kernel)) form_label(parameters$forms)
  if (stage$engine == "vecchia") {
    notes$criterion <- "reml, by neighbours"
  }
  score_at <- if (is.null(stage$folds)) {
    stage_score(stage, parameters)
  } else {
    notes$criterion <- "folds"
    folds_score(stage, parameters)
  }
  n_values <- scored$observations * pooled$n_responses
  new_search(
    parameters,
    score_at,
    problem$history,
    gradient = derivatives > 0,
    precision = stage_precision(stage, derivatives, scored$n_rows) / scored$observations,
    logged = !is.null(stage$dispersion) && is.null(stage$folds),
    prior = if (stage$has_prior) ridge_prior(parameters, n_values, problem, stage$looseness %||% 1),
    notes = notes,
    newton = derivatives > 1,
    observations = scored$observations
  )
}

folds_score <- function(stage, parameters) {
  model <- exact_model(stage$model, kernel_at(parameters), stage$problem$design)
  objective <- criterion_objective(model, stage$systems[[1]]$design, stage$folds, stage$problem$job)
  function(kernel, lambda, gradient) objective(kernel, stage_mu(stage, lambda), gradient)
}

# How many derivatives the stage's engine gives for these `parameters`: 0, 1 or 2.
stage_derivatives <- function(stage, parameters) {
  if (!has_smooth_score(parameters)) {
    return(0)
  }
  if (stage$engine != "exact") {
    return(2)
  }
  engine <- stage_engines(stage, parameters)(NULL)[[1]]
  min(attr(engine, "derivatives") %||% 0, if (!is.null(stage$folds)) 1)
}

# These kernels have kinks in the bandwidth, and with a tiny lambda the matrix is singular.
has_smooth_score <- function(parameters) {
  table <- parameters$table
  given <- if (!table$searched[table$role == "lambda"]) {
    unlist(parameters$candidates$lambda) %||% table$value[table$role == "lambda"]
  }
  !any(leaf_types(parameters$kernel) %in% c("triangular", "sinc"), given <= parameters$least_lambda)
}

# The fall in the deviance that is worth another step. The last small gains of many parameters only
# fit the noise, whereas variances that users read off should be exact.
stage_precision <- function(stage, derivatives, n_rows) {
  problem <- stage$problem
  precision <- if (!stage$has_prior || derivatives < 2) {
    if (is.null(stage$folds)) 1e-4 else 1e-4 * n_rows
  } else if (any(vapply(problem$terms, is_table, NA))) {
    max(1, 7e-4 * n_rows)
  } else if (is_one_surface(problem$design)) {
    max(0.03, 1e-4 * n_rows)
  } else {
    0.03
  }
  precision * (stage$tightness %||% 1)
}

# The best evaluation that at most so many Newton `steps` reach from the best of the `starts`.
maximise <- function(stage, parameters, starts, steps = stage$steps, ties = stage$ties) {
  kept <- if (!is.null(stage$keeps)) stage$keeps(parameters$table)
  held <- with_rows(parameters, which(kept %||% FALSE), searched = FALSE, value = starts[[1]][kept])
  search <- c(stage_search(stage, held), goal = stage$goal)
  best <- tune(search, starts, ties, if (search$newton) steps else max(30, 3 * steps))
  replace(best, "parameters", list(parameters))
}

# The best evaluation of a stage, from the one that an earlier stage `found`, or else from the table
# of `parameters`. It has its `stage`.
search_stage <- function(stage, found, parameters = found$parameters) {
  if (!is_least_squares(stage$problem$model) && !isTRUE(stage$has_working_rows)) {
    return(search_working_rows(stage, found, parameters))
  }
  best <- if (is.null(found)) {
    first_maximum(stage, parameters)
  } else {
    maximise(stage, parameters, list(found$theta))
  }
  with_moves(stage, best)
}

with_moves <- function(stage, best) {
  for (move in stage$moves[is.finite(best$objective)]) {
    for (term in seq_along(stage$problem$terms)) {
      best <- move(stage, best, term)
      stage <- best$moved_stage %||% stage
      best$moved_stage <- NULL
    }
  }
  replace(best, "stage", list(stage))
}

# Runs `search()`, which starts from the evaluation `last` under new working rows. Those add a
# constant to the log likelihood, so the log's earlier scores on these rows are moved to match.
continuing_log <- function(history, last, is_logged, search) {
  before <- length(history$entries)
  force(last)
  force(is_logged)
  found <- search()
  first <- history$entries[before + 1][[1]]
  is_alike <- identical(first$rows, last$rows) && (is_logged || isTRUE(last$score > 0))
  if (is_alike && isTRUE(is.finite(first$score - last$score))) {
    history$entries[seq_len(before)] <- lapply(history$entries[seq_len(before)], function(entry) {
      moved <- if (is_logged) {
        entry$score + first$score - last$score
      } else {
        entry$score * first$score / last$score
      }
      if (identical(entry$rows, first$rows)) replace(entry, "score", moved) else entry
    })
  }
  found
}
