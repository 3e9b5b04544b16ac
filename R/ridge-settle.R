# What must be chosen on all the rows: lambda, unless tuning saw them all exactly, and the rank.

# The `model` and `lambda` to solve for, perhaps with an open `solver` and a `start`. After any
# trials it also has their best `score`, and the number of rows that they `held` out.
settle_full_size <- function(problem, model, tuned) {
  guessed <- isTRUE(tuned$guessed)
  seen <- guessed | isTRUE(tuned$rows == problem$count) & !is_approximate(model)
  lambda <- if (seen) tuned$lambda else problem$lambda
  ranks <- candidate_ranks(model, problem$count)
  if (guessed || length(lambda) == 1 && length(ranks) == 1) {
    return(list(model = with_rank(model, problem$design, ranks[1], problem$job), lambda = lambda))
  }
  judge <- choose_solver(model, "penalty", problem$count, problem$job)
  best <- if (is_approximate(model)) {
    choose_rank(problem, model, ranks, tuned, seq_len(nrow(problem$design$x)))
  } else {
    # An exact fit must not depend on the seed or the rows' order.
    ranks <- if (is_approximate(judge)) automatic_ranks[automatic_ranks <= problem$count / 4] else 0
    with_preserved_seed(choose_rank(problem, judge, ranks, tuned, ranked_rows(problem$design)), 1)
  }
  if (judge$algorithm != model$algorithm) {
    close_solver(best)
    best[c("model", "solver")] <- list(model, NULL)
  }
  best
}

# 0 stands for an exact solver's.
candidate_ranks <- function(model, count) {
  most <- if (model$algorithm == "nystrom") count else Inf
  if (is_approximate(model)) model$rank %||% unique(pmin(automatic_ranks, most)) else 0
}

with_rank <- function(model, design, rank, job) {
  if (rank == 0) model else solver_class(model)$with_rank(model, design, rank, job)
}

close_solver <- function(trial) if (!is.null(trial$solver)) trial$solver$close()

# Doubles the rank until the error falls by less than 1%, or fewer centres hold the whole kernel.
# Centres and held-out rows are drawn from `rows`.
choose_rank <- function(problem, model, ranks, tuned, rows) {
  held <- rows_to_hold_out(problem, model, max(ranks), rows)
  pool <- if (is.unsorted(rows) && max(ranks) > 0) {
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
  cheap <- count <= most_sampled(problem) | count * rank^2 <= most_scored_work
  # Newton's steps on centres that stand in for an exact solver form the normal matrix anyway.
  stands_in <- is_approximate(model) && !is_approximate(problem$model)
  affordable <- if (is_primal(model)) {
    problem$rows$whole & (cheap | stands_in)
  } else {
    model$algorithm != "cg"
  }
  size <- min(count / 10, most_held_rows(is_approximate(model)), length(rows) / 2)
  if (!affordable) held_out_rows(rows, size, problem$criterion$groups)
}

# The best trial of the user's lambdas, or of a search by factors of 3 from `start`.
choose_lambda <- function(problem, model, tuned, start, held) {
  quadratic <- as_loss(model$family)$quadratic
  solver <- if (quadratic) open_solver(model, problem$design, problem$job, problem$rows)
  scorer <- if (quadratic && !is.null(held)) held_out_scorer else criterion_scorer
  score <- scorer(problem, model, solver, held)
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
    ends <- log(vapply(tuned$plan$table[c("lower", "upper")], utils::tail, 0, 1) / start, 3)
    losses <- function(powers) log(pmax(scores(start * 3^powers), .Machine$double.xmin))
    precision <- if (is.null(held)) 1e-4 else 3e-3
    minimise_line(losses, min(ends[1], 0), max(ends[2], 0), precision, polish = FALSE)
  } else {
    scores(problem$lambda)
  }
  # The likelihood's lambda is for the whole kernel, which an approximation may not hold.
  stands <- !is.null(tuned$decided) && !is_approximate(model) && !is_clearly_better(best, proposed)
  c(
    if (stands) proposed else best,
    list(model = model, solver = solver, decided = if (stands) "reml" else "loo")
  )
}

chosen_parameters <- function(tuned) {
  table <- tuned$plan$table
  shown <- (table$searched | table$listed) & table$role != "lambda"
  as.list(if (any(shown)) stats::setNames(tuned$setting, parameter_names(tuned$plan))[shown])
}

# Both make a function of several penalties that gives each one's `score` and perhaps a `start`.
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
      list(score = as.double(score), start = attr(score, "start"), squares = attr(score, "squares"))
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
