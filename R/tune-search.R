# Searches the settings of a plan (R/tune-plan.R), and logs every trial.

# `objective(kernel, lambda, gradient)` gives a score. When asked, that has the attribute "gradient"
# (see `minimise()`), in the logarithm of every row of the plan's table. The search minimises a
# *loss*: the score's logarithm, which does not depend on the response's units, or the score itself
# where that is `logged` already. `prior(setting)` adds its `value` and `gradient`.
# `notes` go into the log of `trials`. With `newton`, both also have the `curvature` of their part
# of the loss. A score may have the attribute "squares", with each row's error, or "signal", with
# the variance that a likelihood finds for the kernel.
#
# A *trial* has the `plan`, `setting`, `kernel`, `lambda`, `score` and `loss`, any `rows` noted, and
# the `observations` that those stand for.
new_search <- function(
  plan,
  objective,
  trials,
  gradient = FALSE,
  precision = 1e-7,
  logged = FALSE,
  prior = NULL,
  notes = NULL,
  newton = FALSE,
  observations = notes$rows
) {
  table <- plan$table
  own <- table$role == "lambda"
  shown <- table$searched | table$listed | own
  entry <- c(stats::setNames(vector("list", sum(shown)), parameter_names(plan)[shown]), notes)
  places <- seq_len(sum(shown))
  latest <- NULL
  try <- function(setting, gradient = FALSE) {
    if (!identical(setting[!own], latest$setting)) {
      latest <<- list(setting = setting[!own], kernel = planned_kernel(plan, setting))
    }
    trials$job$stage(paste("Tuning, setting", length(trials$entries) + 1))
    scored <- objective(latest$kernel, setting[own], gradient)
    score <- if (is.finite(scored)) as.double(scored) else Inf
    log_trial(trials, c(replace(entry, places, setting[shown]), score = score))
    size <- if (logged) 1 else max(score, .Machine$double.xmin)
    penalty <- if (!is.null(prior)) prior(setting)
    slopes <- function() value_of(attr(scored, "gradient")) / size + (penalty$gradient %||% 0)
    loss <- sum(if (logged) score else log(size), penalty$value)
    trial <- list(plan = plan, setting = setting, kernel = latest$kernel, lambda = setting[own])
    trial <- c(
      trial,
      score = score,
      loss = loss,
      rows = notes$rows,
      observations = observations,
      gradient = if (gradient) slopes
    )
    trial$squares <- attr(scored, "squares")
    trial$signal <- attr(scored, "signal")
    trial$curvature <- if (gradient && newton) {
      function() attr(scored, "curvature")() + penalty$curvature()
    }
    trial
  }
  list(plan = plan, try = try, gradient = gradient, precision = precision, newton = newton)
}

# For each combination of the plan's candidates, refines the best of the `starts` in rounds, one for
# each of the `ties` of `search_axes()`. The result is the best trial.
tune <- function(search, starts = scanned_settings(search$plan), ties = "leaf", steps = 100) {
  table <- search$plan$table
  starts <- lapply(starts, function(setting) {
    replace(pmin.int(pmax.int(setting, table$lower), table$upper), setting == Inf, Inf)
  })
  combinations <- list(table$value)
  for (role in names(search$plan$candidates)) {
    rows <- which(table$listed & table$role == role)
    combinations <- combined_settings(combinations, rows, search$plan$candidates[[role]])
  }
  best_trial(lapply(combinations, function(given) {
    group <- unique(lapply(starts, replace, !table$searched, given[!table$searched]))
    trial <- if (length(group) > 1) best_trial(lapply(group, search$try))
    setting <- trial$setting %||% group[[1]]
    for (axes in unique(lapply(ties, search_axes, plan = search$plan, setting = setting))) {
      if (any(axes > 0)) trial <- refine(search, trial$setting %||% setting, axes, steps, trial)
    }
    c(trial %||% search$try(setting), ties = utils::tail(ties, 1))
  }))
}

best_trial <- function(trials) trials[[last_minimum(vapply(trials, `[[`, 0, "loss"), 0)]]

# The best trial that `minimise()` meets along the `axes`. `best` is the trial at `setting`, if any.
refine <- function(search, setting, axes, steps, best = NULL) {
  if (search$newton) {
    return(refine_by_newton(search, setting, axes, steps))
  }
  rows <- which(axes > 0)
  table <- lapply(search$plan$table, `[`, rows)
  gradient <- search$gradient && max(axes) > 1
  moves <- axis_moves(table, axes[rows], gradient)
  down <- pmin.int(log(table$lower / setting[rows]), 0)
  up <- pmax.int(log(table$upper / setting[rows]), 0)
  known <- if (!gradient) best$loss
  first <- if (gradient && is.function(best$gradient)) best
  loss <- function(point) {
    if (!is.null(known) && all(point == 0)) {
      return(known)
    }
    wanted <- c(moves %*% point)
    change <- pmin.int(pmax.int(wanted, down), up)
    moved <- replace(setting, rows, setting[rows] * exp(change))
    trial <- if (identical(moved, first$setting)) first else search$try(moved, gradient)
    if (trial$loss <= (best$loss %||% Inf)) {
      best <<- without_derivatives(trial)
    }
    free <- abs(wanted - change) < 1e-9
    `attr<-`(trial$loss, "gradient", function() c((trial$gradient()[rows] * free) %*% moves))
  }
  limits <- function(ends, join) {
    vapply(seq_len(max(axes)), function(j) join((ends / moves[, j])[axes[rows] == j]), 0)
  }
  minimise(loss, limits(down, max), limits(up, min), gradient, search$precision, steps)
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
