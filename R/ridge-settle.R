# What must be chosen on all the rows: lambda, unless tuning saw them all exactly, and the rank.

# The model with the solver that holds its kernel, where that is left to choose, and with the number
# of Vecchia's neighbours.
sized_model <- function(problem, model, tuned) {
  if (has_loss(model)) {
    return(with_few_centres(problem, model))
  }
  mu <- function() noise_ratio(problem, tuned$lambda %||% problem$lambda[1])
  if (model$algorithm == "vecchia" && is.null(model$rank)) {
    return(fewest_neighbours(model, problem$design, mu(), problem$job))
  }
  if (!problem$chooses_solver || !model$algorithm %in% c("direct", "cg", "nystrom")) {
    return(model)
  }
  if (problem$count > most_exact_rows_by_choice) {
    holding_model(model, problem$design, mu(), problem$job)
  } else {
    model
  }
}

# Where exact scores would cost too much, another solver stands in to choose lambda.
penalty_judge <- function(problem, model, tuned) {
  judge <- choose_solver(model, "penalty", problem$count, problem$job)
  # A mere check of the likelihood's lambda is not worth an inverse for each trial.
  checks <- !is.null(tuned$decided) && problem$count > most_sampled_rows[["auto"]]
  if (checks && judge$algorithm == "direct" && problem$chooses_solver) {
    judge$algorithm <- "cg"
  }
  judge$products <- if (judge$algorithm == "cg") model$products
  screened <- ncol(problem$design$x) <= most_screened_columns && has_one_solve(model)
  if (all(screened, !is_approximate(model), problem$chooses_solver, isTRUE(tuned$by_neighbours))) {
    mu <- noise_ratio(problem, tuned$lambda)
    local <- fewest_neighbours(model, problem$design, mu, problem$job, hopeful = TRUE)
    if (holds_kernel(local)) judge <- local
  }
  judge
}

# The variance of a typical row's noise, in the kernel's units.
noise_ratio <- function(problem, lambda) {
  design <- design_subset(problem$design, scattered(nrow(problem$design$x), 5000))
  problem$count * lambda / typical_precision(problem$model$family, design)
}

# The model with the `excess` of R/solver-holding.R, where that is known. Users who left the solver
# to the package hear if it limits the fit.
with_excess <- function(problem, model, lambda) {
  if (is.null(model$excess) && model$penalty == "rkhs") {
    mu <- noise_ratio(problem, lambda)
    model$excess <- switch(
      model$algorithm,
      nystrom = with_centres_error(model, problem$design, problem$count, mu, problem$job),
      vecchia = with_neighbours_error(model, problem$design, mu, model$rank, problem$job)
    )$excess
  }
  if (problem$chooses_solver && isTRUE(model$excess >= least_visible_excess)) {
    warn("approximation", "The solver's approximation ", limit_fact(model), ".")
  }
  model
}

scored_all_rows <- function(problem, tuned) {
  isTRUE(tuned$rows == problem$count) && !isTRUE(tuned$by_neighbours)
}

# The `model` and `lambda` to solve for, perhaps with an open `solver` and a `start`. After any
# trials it also has their best `score`, and the number of rows that they `held` out.
settle_full_size <- function(problem, model, tuned) {
  guessed <- isTRUE(tuned$guessed)
  seen <- guessed | scored_all_rows(problem, tuned) & !is_approximate(model)
  lambda <- if (seen) tuned$lambda else problem$lambda
  ranks <- candidate_ranks(model, problem$count)
  if (guessed || length(lambda) == 1 && length(ranks) == 1) {
    return(list(model = with_rank(model, problem$design, ranks[1], problem$job), lambda = lambda))
  }
  judge <- penalty_judge(problem, model, tuned)
  best <- judged_trial(problem, model, judge, ranks, tuned)
  if (judge$algorithm != model$algorithm && !keeps_iterating(problem, judge, best)) {
    close_solver(best)
    best[c("model", "solver")] <- list(model, NULL)
    if (judge$algorithm == "cg" && problem$count <= most_scored_rows(TRUE)) {
      problem$lambda <- best$lambda
      best <- c(choose_lambda(problem, model, tuned, best$lambda, NULL), held = 0)
    }
  }
  best
}

# The best rank and lambda. Only centres or features that the user asks for may depend on the seed
# and the rows' order.
judged_trial <- function(problem, model, judge, ranks, tuned) {
  if (is_primal(model) && is_approximate(model) && !problem$chooses_solver) {
    return(choose_rank(problem, model, ranks, tuned, seq_len(nrow(problem$design$x))))
  }
  if (is_approximate(judge) && !is_approximate(model)) {
    ranks <- judge$rank %||% automatic_ranks[automatic_ranks <= problem$count / 4]
  }
  with_preserved_seed(choose_rank(problem, judge, ranks, tuned, ranked_rows(problem$design)), 1)
}

# The iterations that chose lambda have nearly solved the system, unless the noise is so low that
# their tolerance would show.
keeps_iterating <- function(problem, judge, best) {
  problem$chooses_solver &&
    judge$algorithm == "cg" &&
    problem$count > most_tuned_direct_rows &&
    best$score > (30 * problem$job$cg_tolerance)^2 * mean(centred_response(judge, problem$design)^2)
}

# 0 stands for an exact solver's.
candidate_ranks <- function(model, count) {
  most <- if (model$algorithm == "nystrom") count else Inf
  if (is_approximate(model)) model$rank %||% unique(pmin(automatic_ranks, most)) else 0
}

close_solver <- function(trial) if (!is.null(trial$solver)) trial$solver$close()

# Doubles the rank until the error falls by less than 1%, or fewer centres hold the whole kernel.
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
      trial <- choose_lambda(problem, ranked, tuned, best$lambda, held)
      wins <- !isTRUE(trial$score >= best$score)
      close_solver(if (wins) best else trial)
      if (wins) best <<- trial
    }
    best$score
  }
  minimise_whole(score, ranks, reach = 1.01, gain = 0.01)
  c(best, held = length(held))
}

# NULL where the criterion itself is affordable.
rows_to_hold_out <- function(problem, model, rank, rows) {
  count <- problem$count
  local <- solver_class(model)$local
  cheap <- count <= most_sampled(problem) | count * rank^2 <= most_scored_work
  # Newton's steps on centres that stand in for an exact solver form the normal matrix anyway.
  stands_in <- is_approximate(model) && !is_approximate(problem$model)
  affordable <- if (is_primal(model)) {
    problem$rows$whole & (cheap | stands_in)
  } else {
    model$algorithm != "cg" && !(local && count > most_held_rows(FALSE))
  }
  # Neighbours leave the rows out one at a time, so none is lost to the others' predictions.
  size <- min(most_held_rows(is_primal(model)), if (!local) c(count / 10, length(rows) / 2))
  if (!affordable) {
    held_out_rows(rows, size, problem$criterion$groups %||% counted_cells(problem$design))
  }
}

# The best trial of the user's lambdas, or of a search by factors of 3 from `start`.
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
    found <- Map(c, score(problem$count * lambdas), lambda = lambdas)
    scores <- vapply(found, function(trial) min(trial$score, Inf, na.rm = TRUE), 0)
    proposed <<- proposed %||% Find(function(trial) identical(trial$lambda, tuned$lambda), found)
    if (!isTRUE(best$score <= min(scores))) {
      best <<- found[[which.min(scores)]]
    }
    scores
  }
  notes <- c(chosen_parameters(tuned), rank = model$rank, rows = problem$count)
  notes$criterion <- if (is.null(held)) criterion_tag(problem$criterion) else "held out"
  scores <- logging_scores(scores, "lambda", problem$trials, notes)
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
  ends <- log(vapply(tuned$plan$table[c("lower", "upper")], utils::tail, 0, 1) / start, 3)
  losses <- function(powers) log(pmax(scores(start * 3^powers), .Machine$double.xmin))
  precision <- if (exact && is.null(tuned$decided)) 1e-4 else 3e-3
  minimise_line(losses, min(ends[1], 0), max(ends[2], 0), precision, polish = FALSE)
}

# The likelihood's lambda is for the whole kernel, which an approximation may not hold.
likelihood_may_stand <- function(model, tuned) {
  !is.null(tuned$decided) && (!is_approximate(model) || holds_kernel(model) || !is_primal(model))
}

chosen_parameters <- function(tuned) {
  table <- tuned$plan$table
  shown <- (table$searched | table$listed) & table$role != "lambda"
  as.list(if (any(shown)) stats::setNames(tuned$setting, parameter_names(tuned$plan))[shown])
}

# Each makes a function of several penalties that gives each one's `score` and perhaps a `start`.
criterion_scorer <- function(problem, model, solver, held) {
  objective <- if (is.null(solver)) {
    newton_objective(model, problem$design, problem$criterion, problem$job, 3e-3, held)
  } else {
    solver_class(model)$objective(model, problem$design, problem$criterion, problem$job, solver)
  }
  function(mus) {
    lapply(mus, function(mu) {
      problem$job$stage(paste("Trying lambda =", format_number(mu / problem$count, 2)))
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
