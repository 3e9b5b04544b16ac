# What must be chosen on all the rows: lambda, unless tuning saw them all exactly, and the rank.

# The `model` and `lambda` to solve for, perhaps with an open `solver` and a `start`. After any
# trials it also has their best `score`, and the number of rows that they `held` out.
settle_full_size <- function(problem, model, tuned) {
  seen <- isTRUE(tuned$guessed) || isTRUE(tuned$rows == problem$count) && !is_approximate(model)
  lambdas <- if (seen) tuned$lambda else problem$lambda
  judge <- if (length(lambdas) == 1) {
    model
  } else {
    choose_solver(model, "penalty", problem$count, problem$job)
  }
  ranks <- candidate_ranks(model, judge, problem$count)
  if (isTRUE(tuned$guessed) || length(lambdas) == 1 && length(ranks) == 1) {
    return(list(model = with_rank(model, problem$design, ranks[1], problem$job), lambda = lambdas))
  }
  best <- choose_rank(problem, judge, ranks, tuned, stands_in = judge$algorithm != model$algorithm)
  if (judge$algorithm != model$algorithm) {
    close_solver(best)
    best[c("model", "solver")] <- list(model, NULL)
  }
  best
}

# 0 stands for an exact solver's.
candidate_ranks <- function(model, judge, count) {
  if (!is_approximate(judge)) {
    0
  } else if (!is_approximate(model)) {
    automatic_ranks[automatic_ranks <= count / 4]
  } else {
    model$rank %||%
      if (model$algorithm == "features") automatic_ranks else unique(pmin(automatic_ranks, count))
  }
}

with_rank <- function(model, design, rank, job) {
  if (rank == 0) model else solver_class(model)$with_rank(model, design, rank, job)
}

close_solver <- function(trial) if (!is.null(trial$solver)) trial$solver$close()

# Doubles the rank until the error falls by less than 1%, or fewer centres hold the whole kernel.
choose_rank <- function(problem, model, ranks, tuned, stands_in) {
  design <- problem$design
  held <- if (!stands_in || !is_approximate(model)) rows_to_hold_out(problem, model, max(ranks))
  best <- list(lambda = tuned$lambda %||% problem$lambda, score = Inf)
  complete <- FALSE
  score <- function(rank) {
    if (complete) {
      return(best$score)
    }
    ranked <- if (stands_in && rank > 0) {
      # An exact fit must not depend on the seed or the rows' order.
      with_preserved_seed(
        with_rank(model, design_subset(design, ranked_rows(design)), rank, problem$job),
        1
      )
    } else {
      with_rank(model, design, rank, problem$job)
    }
    complete <<- isTRUE(ranked$rank < rank)
    trial <- choose_lambda(problem, ranked, tuned, best$lambda, held)
    wins <- trial$score < best$score || is.null(best$model)
    close_solver(if (wins) best else trial)
    if (wins) {
      best <<- trial
    }
    trial$score
  }
  minimise_whole(score, ranks, reach = 1.01, gain = 0.01)
  c(best, held = length(held))
}

# NULL where the criterion itself is affordable.
rows_to_hold_out <- function(problem, model, rank) {
  count <- problem$count
  affordable <- if (is_primal(model)) {
    problem$rows$whole && (count <= most_sampled(problem) || count * rank^2 <= most_scored_work)
  } else {
    model$algorithm != "cg"
  }
  available <- nrow(problem$design$x)
  size <- min(count / 10, most_held_rows(is_approximate(model)), available / 2)
  if (!affordable) held_out_rows(available, size, problem$criterion$groups)
}

# The best trial of the user's lambdas, or of a search by factors of 3 from `start`.
choose_lambda <- function(problem, model, tuned, start, held) {
  quadratic <- as_loss(model$family)$quadratic
  solver <- if (quadratic) open_solver(model, problem$design, problem$job, problem$rows)
  score <- if (quadratic && !is.null(held)) held_out_scorer else criterion_scorer
  score <- score(problem, model, solver, held)
  notes <- c(chosen_parameters(tuned), if (is_approximate(model)) list(rank = model$rank))
  notes$criterion <- if (is.null(held)) criterion_tag(problem$criterion) else "held out"
  notes$rows <- problem$count
  tried <- list()
  scores <- function(lambdas) {
    found <- Map(c, score(problem$count * lambdas), lambda = lambdas)
    tried <<- c(tried, found)
    vapply(found, `[[`, 0, "score")
  }
  scores <- logging_scores(scores, "lambda", problem$trials, notes)
  if (is.null(problem$lambda)) {
    limits <- vapply(tuned$plan$table[c("lower", "upper")], utils::tail, 0, 1)
    limits <- log(limits / start, 3)
    losses <- function(powers) log(pmax(scores(start * 3^powers), .Machine$double.xmin))
    minimise_line(
      losses,
      min(limits[1], 0),
      max(limits[2], 0),
      if (is.null(held)) 1e-4 else 3e-3,
      polish = FALSE
    )
  } else {
    scores(problem$lambda)
  }
  best <- tried[[which.min(vapply(tried, `[[`, 0, "score"))]]
  earlier <- if (is.null(problem$lambda) && !off("chance")) {
    Find(function(trial) trial$lambda == start, tried)
  }
  c(unless_by_chance(best, earlier), list(model = model, solver = solver))
}

chosen_parameters <- function(tuned) {
  table <- tuned$plan$table
  shown <- (table$searched | table$listed) & table$role != "lambda"
  if (any(shown)) as.list(stats::setNames(tuned$setting, parameter_names(tuned$plan))[shown])
}

# A few held-out rows are a noisier guide than the search before them, so its choice stays unless
# they favour another by two standard errors.
unless_by_chance <- function(best, earlier) {
  gains <- earlier$losses - best$losses
  by_chance <- length(gains) > 1 && mean(gains) < 2 * stats::sd(gains) / sqrt(length(gains))
  if (isTRUE(by_chance)) earlier else best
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
      list(score = if (is.finite(score)) as.double(score) else Inf, start = attr(score, "start"))
    })
  }
}

held_out_scorer <- function(problem, model, solver, held) {
  y <- if (!is_primal(model)) centred_response(model, problem$design)
  weights <- problem$design$weights[held] %||% 1
  function(mus) {
    lapply(solver$held_out(y, mus, held), function(fit) {
      losses <- rowMeans(as.matrix(weights * fit$residuals^2)) / mean(weights)
      list(
        score = if (all(is.finite(losses))) mean(losses) else Inf,
        losses = losses,
        start = fit$start
      )
    })
  }
}
