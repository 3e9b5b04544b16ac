# What must be chosen on all the rows, with the solver that will run: lambda and the rank.

most_automatic_rank <- 4000

# The settled `model`, its open `solver`, perhaps a `start` for it, and the trials.
settle_full_size <- function(task, lambda, rank) {
  model <- task$model
  ranks <- if (is_approximate(model)) rank %||% automatic_ranks(model, task$count)
  if (length(task$lambda) == 1 && length(ranks) <= 1) {
    model <- if (is.null(ranks)) model else with_map(model, task$design, ranks, task$job)
    return(list(model = model, lambda = lambda))
  }
  held <- held_out_rows(task, max(ranks, 0))
  best <- NULL
  tables <- list()
  for (rank in ranks %||% list(NULL)) {
    if (!is.null(rank)) {
      model <- with_map(model, task$design, rank, task$job)
    }
    trial <- choose_lambda(task, model, best$lambda %||% lambda, held)
    trial$tuning$rank <- model$rank
    tables <- c(tables, list(trial$tuning))
    gain <- (best$loss %||% Inf) - trial$loss
    loser <- if (gain > 0) best else trial
    if (!is.null(loser$solver)) {
      loser$solver$close()
    }
    best <- if (gain > 0) trial else best
    if (gain < 0.01 || isTRUE(model$rank < rank)) break
  }
  best$tuning <- do.call(rbind, tables)
  c(best, list(held = length(held), rows = task$count))
}

automatic_ranks <- function(model, count) {
  ranks <- most_automatic_rank / 2^(4:0)
  if (model$solver == "features") ranks else unique(pmin(ranks, count))
}

# The rows whose error stands for leave-one-out where that would cost too much; NULL where it does
# not. Groups are held out whole.
held_out_rows <- function(task, rank) {
  count <- task$count
  affordable <- if (is_approximate(task$model) || is_polynomial(task$model)) {
    task$rows$whole && (count <= 2500 || count * rank^2 <= 1e10)
  } else {
    task$model$solver == "direct" && (task$insists || count <= 4000 || !has_gradient(task$model))
  }
  if (affordable) {
    return(NULL)
  }
  available <- nrow(task$design$x)
  size <- min(count / 10, if (is_approximate(task$model)) 20000 else 3000, available / 2)
  groups <- task$criterion$groups
  if (is.null(groups)) {
    return(sort(sample.int(available, ceiling(size))))
  }
  drawn <- sample.int(max(groups))
  needed <- sum(cumsum(tabulate(groups)[drawn]) < size) + 1
  which(groups %in% drawn[seq_len(min(needed, length(drawn) - 1))])
}

choose_lambda <- function(task, model, lambda, held) {
  iterates <- !is.null(held) && model$solver == "direct" && !is_primal(model)
  working <- if (iterates) replace(model, "solver", "cg") else model
  solver <- if (is.null(model$family)) ridge_solver(working, task$design, task$job, task$rows)
  score <- lambda_scorer(task, working, solver, held)
  trials <- if (is.null(task$lambda)) {
    walk_lambda(score, lambda, exp(unlist(task$ranges$lambda[c("lower", "upper")])), is.null(held))
  } else {
    score(task$lambda)
  }
  scores <- vapply(trials, `[[`, numeric(1), "score")
  best <- trials[[which.min(scores)]]
  if (is.null(task$lambda)) {
    best <- unless_by_chance(best, Find(function(trial) trial$lambda == lambda, trials))
  }
  if (iterates) {
    solver$close()
  }
  c(
    best,
    list(
      model = model,
      solver = if (!iterates) solver,
      loss = log(max(best$score, .Machine$double.xmin)),
      tuning = data.frame(lambda = vapply(trials, `[[`, numeric(1), "lambda"), score = scores)
    )
  )
}

# A few held-out rows are a noisier guide than the search before them, so its choice stays unless
# they favour another by two standard errors.
unless_by_chance <- function(best, earlier) {
  gains <- earlier$losses - best$losses
  by_chance <- length(gains) > 1 && mean(gains) < 2 * stats::sd(gains) / sqrt(length(gains))
  if (isTRUE(by_chance)) earlier else best
}

# A function of several lambdas that gives each one's `score`.
lambda_scorer <- function(task, model, solver, held) {
  design <- task$design
  job <- task$job
  one_by_one <- function(score) {
    function(lambdas) {
      lapply(lambdas, function(lambda) {
        job$stage(paste("Trying lambda =", format_number(lambda, 2)))
        value <- score(lambda)
        list(lambda = lambda, score = if (is.finite(value)) as.double(value) else Inf)
      })
    }
  }
  if (!is.null(model$family)) {
    objective <- likelihood_objective(model, design, task$criterion, task$count, job, held)
    return(one_by_one(function(lambda) objective(model$kernel, lambda, FALSE)))
  }
  if (is.null(held) && !is_primal(model)) {
    objective <- exact_objective(model, design, task$criterion, task$count, job)
    return(one_by_one(function(lambda) objective(model$kernel, lambda, FALSE)))
  }
  y <- if (!is_primal(model) || is.null(held)) ridge_response(model, design)
  if (is.null(held)) {
    return(one_by_one(function(lambda) {
      system <- solver$system(task$count * lambda)
      on.exit(system$close())
      system_score(system, y, design_weights(design), task$criterion)
    }))
  }
  weights <- design$weights[held] %||% 1
  function(lambdas) {
    Map(
      function(fit, lambda) {
        losses <- rowMeans(as.matrix(weights * fit$residuals^2)) / mean(weights)
        score <- if (all(is.finite(losses))) mean(losses) else Inf
        list(lambda = lambda, score = score, losses = losses, start = fit$start)
      },
      solver$held_out(y, task$count * lambdas, held),
      lambdas
    )
  }
}

# Steps by a factor of 3 or more from `start`, while a parabola through the best three scores
# promises a gain. With `refine`, it ends at that parabola's vertex.
walk_lambda <- function(score, start, limits, refine) {
  within <- function(lambdas) unique(pmin(pmax(lambdas, limits[1]), limits[2]))
  trials <- score(within(start * 3^(-1:1)))
  for (stride in c(1, 1, 1.5, 2, 2, 3, 3, 4, 4)) {
    trials <- trials[order(vapply(trials, `[[`, numeric(1), "lambda"))]
    at <- log(vapply(trials, `[[`, numeric(1), "lambda"))
    scores <- vapply(trials, `[[`, numeric(1), "score")
    best <- which.min(scores)
    curve <- parabola_around(at, scores, best)
    side <- (best == length(scores)) - (best == 1)
    further <- within(exp(at[best]) * 3^(side * stride))
    promised <- scores[best] - curve$value(log(further))
    if (
      side == 0 ||
        abs(log(further) - at[best]) < 0.01 ||
        isTRUE(promised < 0.003 * abs(scores[best]))
    ) {
      break
    }
    trials <- c(trials, score(further))
  }
  if (
    refine && isTRUE(abs(curve$vertex - at[best]) > 0.1 && abs(curve$vertex - at[best]) < log(3))
  ) {
    trials <- c(trials, score(within(exp(curve$vertex))))
  }
  trials
}

# NA where there are not three finite scores; the `vertex` also where the curve has no minimum.
parabola_around <- function(at, scores, best) {
  around <- max(1, min(best - 1, length(at) - 2)) + 0:2
  at <- at[around]
  scores <- scores[around]
  slopes <- diff(scores) / diff(at)
  bend <- diff(slopes) / (at[3] - at[1])
  list(
    value = function(x) scores[1] + (x - at[1]) * (slopes[1] + bend * (x - at[2])),
    vertex = if (isTRUE(bend > 0)) (at[1] + at[2] - slopes[1] / bend) / 2 else NA
  )
}
