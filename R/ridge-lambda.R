# What must be chosen on all the rows: lambda, unless tuning saw them all exactly, and the rank.

# The `model` and `lambda` to solve for, perhaps with an open `solver` and a `start`. After any
# evaluations it also has their best `score`, and the number of rows that they `held` out.
settle_lambda <- function(problem, model, tuned) {
  lambda <- if (keeps_tuned_lambda(problem, model, tuned)) tuned$lambda else problem$lambda
  ranks <- candidate_ranks(model, problem$n_rows)
  if (isTRUE(tuned$guessed) || length(lambda) == 1 && length(ranks) == 1) {
    return(list(model = with_rank(model, problem$design, ranks[1], problem$job), lambda = lambda))
  }
  judge <- penalty_judge(problem, model, tuned)
  best <- judged_evaluation(problem, model, judge, ranks, tuned)
  if (judge$algorithm != model$algorithm && !keeps_iterating(problem, judge, best)) {
    close_solver(best)
    best[c("model", "solver")] <- list(model, NULL)
    if (judge$algorithm == "cg" && problem$n_rows <= most_scored_rows(TRUE)) {
      problem$lambda <- best$lambda
      best <- c(choose_lambda(problem, model, tuned, best$lambda, NULL), held = 0)
    }
  } else if (is_pivoted(model)) {
    # The centres that a kernel needs depend on lambda.
    close_solver(best)
    best[c("model", "solver")] <- list(
      with_spanning_centres(model, problem$design, best$lambda, problem$job),
      NULL
    )
  }
  best
}

# The likelihood's lambda stands for a model with several parts, which leave-one-out on single rows
# would judge badly. For one surface it must have seen all the rows, by a solver as good as this.
keeps_tuned_lambda <- function(problem, model, tuned) {
  by_likelihood <- is_by_likelihood(problem$criterion)
  has_parts <- !is_one_surface(problem$design) || model$algorithm == "structural"
  is_exact <- !is_approximate(model) ||
    is_pivoted(model) ||
    !is_least_squares(model) && is_accurate(model)
  isTRUE(tuned$guessed) ||
    by_likelihood && !is.null(tuned$score) && has_parts ||
    isTRUE(tuned$is_whole) && is_exact && (by_likelihood || is.null(tuned$stage))
}

# Where exact scores would cost too much, another solver stands in to choose lambda.
penalty_judge <- function(problem, model, tuned) {
  n_rows <- problem$n_rows
  if (model$solver != "auto" || !model$algorithm %in% c("direct", "cg")) {
    return(model)
  }
  if (!is_least_squares(model)) {
    by_centres <- n_rows > most_scored_rows(FALSE) && n_rows <= most_direct_rows
    return(
      if (by_centres) replace(model, c("algorithm", "products"), list("nystrom", NULL)) else model
    )
  }
  if (n_rows <= last_sample_rows) {
    return(model)
  }
  if (ncol(problem$design$x) <= most_screened_columns && isTRUE(tuned$by_neighbors)) {
    mu <- noise_ratio(problem, tuned$lambda)
    local <- fewest_neighbors(model, problem$design, mu, problem$job, limit = accurate_error_ratio)
    if (is_accurate(local)) {
      return(local)
    }
  }
  # A mere check of the likelihood's lambda is not worth an inverse for each evaluation.
  is_check <- !is.null(tuned$decided)
  if (is_check || n_rows > most_scored_rows(TRUE)) replace(model, "algorithm", "cg") else model
}

# The model with the `error_ratio` of R/solver-accuracy.R, where that is known. Users who left the
# solver to the package hear if it limits the fit.
with_error_ratio <- function(problem, model, lambda) {
  if (is_pivoted(model) && is.null(model$error_ratio)) {
    if (is.null(model$asked_rank)) {
      warn_if_too_few_centres(model$map)
    }
    return(model)
  }
  if (is.null(model$error_ratio) && model$penalty == "rkhs") {
    mu <- noise_ratio(problem, lambda)
    model$error_ratio <- switch(
      model$algorithm,
      nystrom = with_centres_error(model, problem$design, problem$n_rows, mu, problem$job),
      vecchia = with_neighbors_error(model, problem$design, mu, model$rank, problem$job)
    )$error_ratio
  }
  if (problem$chooses_solver && isTRUE(model$error_ratio >= visible_error_ratio)) {
    warn("approximation", "The solver's approximation ", limit_fact(model), ".")
  }
  model
}

# The best rank and lambda. Only centres or features that the user asks for may depend on the seed
# and the rows' order.
judged_evaluation <- function(problem, model, judge, ranks, tuned) {
  if (is_primal(model) && is_approximate(model) && !problem$chooses_solver && !is_pivoted(model)) {
    return(choose_rank(problem, model, ranks, tuned, seq_len(nrow(problem$design$x))))
  }
  if (is_approximate(judge) && !is_approximate(model)) {
    ranks <- judge$rank %||% automatic_ranks[automatic_ranks <= problem$n_rows / 4]
  }
  with_preserved_seed(choose_rank(problem, judge, ranks, tuned, ranked_rows(problem$design)), 1)
}

# The iterations that chose lambda have nearly solved the system, unless the noise is so low that
# their tolerance would show.
keeps_iterating <- function(problem, judge, best) {
  problem$chooses_solver &&
    judge$algorithm == "cg" &&
    problem$n_rows > most_exact_rows_by_choice &&
    best$score > (30 * problem$job$cg_tolerance)^2 * mean(centred_response(judge, problem$design)^2)
}

# 0 stands for an exact solver's.
candidate_ranks <- function(model, n_rows) {
  most <- if (model$algorithm == "nystrom") n_rows else Inf
  if (is_approximate(model)) model$rank %||% unique(pmin(automatic_ranks, most)) else 0
}

close_solver <- function(evaluation) if (!is.null(evaluation$solver)) evaluation$solver$close()

# Doubles the rank until the error falls by less than 1%, or fewer centres express the whole kernel.
# Centres and held-out rows are drawn from `rows`.
choose_rank <- function(problem, model, ranks, tuned, rows) {
  held <- rows_to_hold_out(problem, model, max(ranks), rows)
  pool <- if (is.unsorted(rows) && is_primal(model)) {
    design_subset(problem$design, rows)
  } else {
    problem$design
  }
  best <- list(lambda = tuned$lambda %||% problem$lambda)
  complete <- FALSE
  score <- function(rank) {
    if (!complete) {
      ranked <- with_rank(model, pool, rank, problem$job)
      complete <<- isTRUE(ranked$rank < rank)
      evaluation <- choose_lambda(problem, ranked, tuned, best$lambda, held)
      wins <- !isTRUE(evaluation$score >= best$score)
      close_solver(if (wins) best else evaluation)
      if (wins) best <<- evaluation
    }
    best$score
  }
  minimise_whole(score, ranks, reach = 1.01, gain = 0.01)
  c(best, held = length(held))
}

# NULL where the criterion itself is affordable.
rows_to_hold_out <- function(problem, model, rank, rows) {
  n_rows <- problem$n_rows
  local <- solver_class(model)$local
  cheap <- n_rows <= last_sample_rows | n_rows * rank^2 <= most_scored_work
  # Newton's steps on centres that stand in for an exact solver form the normal matrix anyway.
  stands_in <- is_approximate(model) && !is_approximate(problem$model)
  affordable <- if (is_primal(model)) {
    problem$rows$whole &
      (cheap | stands_in | is_pivoted(model) | !is.null(problem$design$correlation))
  } else {
    model$algorithm != "cg" && !(local && n_rows > most_held_rows(FALSE))
  }
  # Neighbours leave the rows out one at a time, so none is lost to the others' predictions.
  size <- min(most_held_rows(is_primal(model)), if (!local) c(n_rows / 10, length(rows) / 2))
  if (!affordable) {
    held_out_rows(rows, size, problem$criterion$groups %||% counted_cells(problem$design))
  }
}

# The best evaluation of the user's lambdas, or of a search by factors of 3 from `start`.
choose_lambda <- function(problem, model, tuned, start, held) {
  quadratic <- as_loss(model$family)$quadratic
  solver <- if (quadratic) open_solver(model, problem$design, problem$job, problem$rows)
  by_sums <- !is.null(held) & !quadratic & minimises_by_sums(model, problem$rows)
  score <- if (by_sums) {
    minimiser <- sums_minimiser(model, problem$design, problem$rows, problem$job, held)
    on.exit(minimiser$close())
    sums_scorer(minimiser)
  } else if (quadratic && !is.null(held)) {
    held_out_scorer(problem, model, solver, held)
  } else {
    criterion_scorer(problem, model, solver, held)
  }
  best <- NULL
  proposed <- NULL
  scores <- function(lambdas) {
    found <- Map(c, score(problem$n_rows * lambdas), lambda = lambdas)
    scores <- vapply(found, function(evaluation) min(evaluation$score, Inf, na.rm = TRUE), 0)
    proposed <<- proposed %||%
      Find(function(evaluation) identical(evaluation$lambda, tuned$lambda), found)
    if (!isTRUE(best$score <= min(scores))) {
      best <<- found[[which.min(scores)]]
    }
    scores
  }
  notes <- c(chosen_parameters(tuned), rank = model$rank, rows = problem$n_rows)
  notes$criterion <- if (is.null(held)) criterion_tag(problem$criterion) else "held out"
  scores <- logging_scores(scores, "lambda", problem$history, notes)
  if (is.null(problem$lambda)) {
    search_lambda(scores, start, tuned, exact = is.null(held))
  } else {
    scores(problem$lambda)
  }
  stands <- likelihood_may_stand(model, tuned) && !is_clearly_better(best, proposed)
  c(
    if (stands) proposed else best,
    list(model = model, solver = solver, decided = if (stands) "reml" else "loo")
  )
}

search_lambda <- function(scores, start, tuned, exact) {
  table <- tuned$parameters$table
  ends <- log(
    c(table$lower[table$role == "lambda"], table$upper[table$role == "lambda"]) / start,
    3
  )
  objectives <- function(powers) log(pmax(scores(start * 3^powers), .Machine$double.xmin))
  precision <- if (exact && is.null(tuned$decided)) 1e-4 else 3e-3
  minimise_line(objectives, min(ends[1], 0), max(ends[2], 0), precision, polish = FALSE)
}

# The likelihood's lambda is for the whole kernel, which an approximation may not express.
likelihood_may_stand <- function(model, tuned) {
  is_checked <- !is.null(tuned$decided) || !is_least_squares(model) && !is.null(tuned$stage)
  is_checked &&
    (!is_approximate(model) ||
      is_accurate(model) ||
      !is_primal(model) ||
      model$solver == "auto" && !is_least_squares(model))
}

chosen_parameters <- function(tuned) {
  table <- tuned$parameters$table
  shown <- (table$searched | table$listed) & table$role != "lambda"
  as.list(if (any(shown)) stats::setNames(tuned$theta, parameter_names(tuned$parameters))[shown])
}

# Each makes a function of several penalties that gives each one's `score` and perhaps a `start`.
criterion_scorer <- function(problem, model, solver, held) {
  objective <- if (is.null(solver)) {
    newton_objective(model, problem$design, problem$criterion, problem$job, 3e-3, held)
  } else if (problem$criterion$name == "reml" && !is_approximate(model)) {
    likelihood_objective(model, problem$design, problem$job)
  } else {
    solver_class(model)$objective(model, problem$design, problem$criterion, problem$job, solver)
  }
  function(mus) {
    lapply(mus, function(mu) {
      problem$job$stage(paste("Trying lambda =", format_number(mu / problem$n_rows, 2)))
      score <- objective(model$kernel, mu)
      list(
        score = as.double(score),
        start = attr(score, "start"),
        squares = attr(score, "squares"),
        df = attr(score, "df")
      )
    })
  }
}

held_out_scorer <- function(problem, model, solver, held) {
  y <- if (!is_primal(model)) centred_response(model, problem$design)
  weights <- problem$design$weights[held] %||% 1
  function(mus) {
    lapply(solver$held_out(y, mus, held), function(fit) {
      squares <- weights * rowMeans(fit$residuals^2)
      list(score = mean(squares) / mean(weights), start = fit$start, squares = squares)
    })
  }
}

sums_scorer <- function(minimiser) {
  start <- NULL
  function(mus) {
    lapply(mus, function(mu) {
      fitted <- minimiser$minimise(mu, 1e-3, start)
      if (!fitted$converged) {
        return(list(score = Inf))
      }
      start <<- fitted$start
      list(score = minimiser$held_loss(fitted), coefficients = start)
    })
  }
}
