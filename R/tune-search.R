# Searches a parameter table (R/tune-parameters.R), and logs every evaluation.

# `score_at(kernel, own, gradient)` gives a score, where `own` has the parameters that are not the
# kernel's, starting with any lambda. With `gradient`, the score has that attribute (see
# `minimise()`), in the logarithm of every row of the table.
#
# The search minimises an *objective*: the score's logarithm, which does not depend on the
# response's units, or the score itself where that is `logged` already. `prior(theta)` adds its
# `value` and `gradient`. With `newton`, the score and the prior also have `curvature(axes)`, of
# their parts of the objective. `notes` go into the `history`.
#
# An *evaluation* has the `parameters`, `theta`, `kernel`, `lambda`, `score` and `objective`, any
# `rows` that were noted, and the `observations` that those stand for. It also has the score's
# attribute "squares", with each row's error, and the fields of its attribute "notes".
new_search <- function(
  parameters,
  score_at,
  history,
  gradient = FALSE,
  precision = 1e-7,
  logged = FALSE,
  prior = NULL,
  notes = NULL,
  newton = FALSE,
  observations = notes$rows
) {
  table <- parameters$table
  own <- !table$role %in% parameter_roles
  shown <- table$searched | table$listed | table$role == "lambda"
  entry <- c(stats::setNames(vector("list", sum(shown)), parameter_names(parameters)[shown]), notes)
  places <- seq_len(sum(shown))
  latest <- NULL
  try <- function(theta, gradient = FALSE) {
    if (!identical(theta[!own], latest$theta)) {
      latest <<- list(theta = theta[!own], kernel = kernel_at(parameters, theta))
    }
    history$job$stage(paste("Tuning, setting", length(history$entries) + 1))
    scored <- score_at(latest$kernel, theta[own], gradient)
    score <- if (is.finite(scored)) as.double(scored) else Inf
    log_evaluation(history, c(replace(entry, places, theta[shown]), score = score))
    size <- if (logged) 1 else max(score, .Machine$double.xmin)
    penalty <- if (!is.null(prior)) prior(theta)
    slopes <- function() value_of(attr(scored, "gradient")) / size + (penalty$gradient %||% 0)
    objective <- sum(if (logged) score else log(size), penalty$value)
    evaluation <- list(
      parameters = parameters,
      theta = theta,
      kernel = latest$kernel,
      lambda = theta[table$role == "lambda"]
    )
    evaluation <- c(
      evaluation,
      score = score,
      objective = objective,
      rows = notes$rows,
      observations = observations,
      gradient = if (gradient) slopes,
      attr(scored, "notes")
    )
    evaluation$squares <- attr(scored, "squares")
    evaluation$curvature <- if (gradient && newton) {
      function(axes) {
        attr(scored, "curvature")(axes) + if (is.null(prior)) 0 else penalty$curvature(axes)
      }
    }
    evaluation
  }
  list(
    parameters = parameters,
    try = try,
    gradient = gradient,
    precision = precision,
    newton = newton
  )
}

# For each combination of the table's candidates, refines the best of the `starts` in rounds, one
# for each of the `ties` of `search_axes()`. The result is the best evaluation.
tune <- function(search, starts = grid_thetas(search$parameters), ties = "leaf", steps = 100) {
  table <- search$parameters$table
  starts <- lapply(starts, function(theta) {
    replace(pmin.int(pmax.int(theta, table$lower), table$upper), theta == Inf, Inf)
  })
  combinations <- list(table$value)
  for (role in names(search$parameters$candidates)) {
    rows <- which(table$listed & table$role == role)
    combinations <- combined_thetas(combinations, rows, search$parameters$candidates[[role]])
  }
  best_evaluation(lapply(combinations, function(given) {
    group <- unique(lapply(starts, replace, !table$searched, given[!table$searched]))
    evaluation <- if (length(group) > 1) best_evaluation(lapply(group, search$try))
    theta <- evaluation$theta %||% group[[1]]
    for (axes in unique(lapply(ties, search_axes, parameters = search$parameters, theta = theta))) {
      if (any(axes > 0)) {
        evaluation <- refine(search, evaluation$theta %||% theta, axes, steps, evaluation)
      }
    }
    c(evaluation %||% search$try(theta), ties = utils::tail(ties, 1))
  }))
}

best_evaluation <- function(history) {
  history[[last_minimum(vapply(history, `[[`, 0, "objective"), 0)]]
}

# The best evaluation that `minimise()` meets along the `axes`. `best` is the evaluation at `theta`,
# if any.
refine <- function(search, theta, axes, steps, best = NULL) {
  if (search$newton) {
    return(refine_by_newton(search, theta, axes, steps))
  }
  rows <- which(axes > 0)
  table <- lapply(search$parameters$table, `[`, rows)
  gradient <- search$gradient && max(axes) > 1
  moves <- axis_moves(table, axes[rows], gradient)
  down <- pmin.int(log(table$lower / theta[rows]), 0)
  up <- pmax.int(log(table$upper / theta[rows]), 0)
  known <- if (!gradient) best$objective
  first <- if (gradient && is.function(best$gradient)) best
  objective <- function(point) {
    if (!is.null(known) && all(point == 0)) {
      return(known)
    }
    wanted <- c(moves %*% point)
    change <- pmin.int(pmax.int(wanted, down), up)
    moved <- replace(theta, rows, theta[rows] * exp(change))
    evaluation <- if (identical(moved, first$theta)) first else search$try(moved, gradient)
    if (evaluation$objective <= (best$objective %||% Inf)) {
      best <<- without_derivatives(evaluation)
    }
    free <- abs(wanted - change) < 1e-9
    `attr<-`(evaluation$objective, "gradient", function() {
      c((evaluation$gradient()[rows] * free) %*% moves)
    })
  }
  limits <- function(ends, join) {
    vapply(seq_len(max(axes)), function(j) join((ends / moves[, j])[axes[rows] == j]), 0)
  }
  minimise(objective, limits(down, max), limits(up, min), gradient, search$precision, steps)
  best
}

# How far each axis, a column, moves the logarithm of each row. One bandwidth and lambda have a
# narrow valley, where a lambda 100 times smaller goes with twice the width, so an axis follows it.
axis_moves <- function(table, axes, gradient) {
  moves <- diag(max(axes))[axes, , drop = FALSE] * table$step
  widths <- table$role == "bandwidth"
  if (gradient && max(axes) == 2 && setequal(table$role, c("bandwidth", "lambda"))) {
    moves[widths, ] <- rep(c(0.5, -0.15 * moves[!widths, 2]), each = sum(widths))
  }
  moves
}

# Of equal scores the last, which is the smoothest fit.
last_minimum <- function(scores, tolerance = 1e-9) {
  least <- min(scores)
  max(which(scores <= least + if (is.finite(least)) tolerance * abs(least) else 0))
}

# The log of a fit's evaluations. Its `notes` go into every entry from now on.
new_history <- function(job) list2env(list(job = job, entries = list(), notes = NULL))

log_evaluation <- function(history, entry) {
  history$entries[[length(history$entries) + 1]] <- c(entry, history$notes)
}

# A function like `scores(numbers)` that logs its evaluations of the parameter `name`.
logging_scores <- function(scores, name, history, fixed = NULL) {
  force(scores)
  function(numbers) {
    found <- scores(numbers)
    for (j in seq_along(numbers)) {
      score <- if (is.na(found[j])) Inf else found[j]
      log_evaluation(history, c(fixed, stats::setNames(list(numbers[j], score), c(name, "score"))))
    }
    found
  }
}

# `fit$tuning`. A note that is the same for every evaluation is left out.
history_table <- function(history) {
  entries <- unique(history$entries)
  if (length(entries) == 0) {
    return(NULL)
  }
  present <- unique(unlist(lapply(entries, names)))
  last <- c("criterion", "rows", "score")
  names <- intersect(c("kernel", setdiff(present, last), last), present)
  cells <- unlist(lapply(entries, `[`, names), recursive = FALSE, use.names = FALSE)
  cells[lengths(cells) == 0] <- NA
  table <- lapply(split(cells, factor(names, names)), unlist)
  alike <- names %in% c("kernel", "criterion", "rows") & lengths(lapply(table, unique)) == 1
  list2DF(table[!alike])
}

# Puts the scores of some `entries` on the scale where `from` is `to`.
rescale_history <- function(history, entries, from, to) {
  history$entries[entries] <- lapply(history$entries[entries], function(entry) {
    replace(entry, "score", if (is.finite(from + to)) to * (entry$score / from) else Inf)
  })
}
