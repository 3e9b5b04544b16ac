# Minimises deviance + mu ||f||^2 by Newton's method, where each step is a weighted ridge
# regression by whichever solver the model has.
#
# A function is a list of its `link` at the rows, its `alpha` and `beta`, and its `pull`: the
# penalty's gradient as a vector over the rows, so that mu ||f||^2 = sum(pull * link).

newton <- function(model, design, rows, mu, job, start = rows$start, tolerance = 1e-4) {
  current <- constant_function(model, design, rows)
  cost <- function(f) sum(row_deviances(rows, f$link)) + sum(f$pull * f$link)
  lowest <- cost(current)
  at <- start
  size <- Inf
  systems <- NULL
  on.exit(if (!is.null(systems)) systems$close())
  for (iteration in seq_len(most_newton_steps)) {
    working <- linearise(rows, at)
    if (!is.null(systems)) {
      systems$close()
    }
    systems <- class_systems(model, design, working$weights, mu, job)
    rhs <- working$score + working$curvature(at - current$link) - current$pull
    step <- newton_step(systems, working, rhs, current, job)
    before <- size
    size <- sqrt(sum(working$weights * (current$link + step$link - at)^2) / nrow(at))
    # A step that lowers nothing is halved; from a start that is no fit, it is given up.
    trial <- halved_step(current, step, cost, lowest, halvings = 20 * (iteration > 1))
    improves <- !is.null(trial)
    current <- trial %||% current
    lowest <- cost(current)
    at <- current$link
    # Steps this small shrink quickly, until rounding is all that they hold.
    at_rounding <- size < 1e-6 && size > before / 2
    converged <- size < tolerance || at_rounding || (!improves && iteration > 1)
    if (converged || !is.finite(lowest)) break
  }
  kept <- systems
  systems <- NULL
  c(current, list(systems = kept, converged = converged && is.finite(lowest) && size < 0.03))
}

# NULL where no share of the step keeps the cost at or below `lowest`.
halved_step <- function(current, step, cost, lowest, halvings) {
  for (share in 2^-(0:halvings)) {
    trial <- Map(function(now, change) now + share * change, current, step)
    if (isTRUE(cost(trial) <= lowest + 1e-9 * abs(lowest))) {
      return(trial)
    }
  }
  NULL
}

most_newton_steps <- 60

constant_function <- function(model, design, rows) {
  classes <- ncol(rows$response)
  level <- if (model$intercept) colSums(rows$weights * rows$start) / sum(rows$weights) else 0
  basis <- ncol(unpenalised_basis(model$basis, design$x[1, , drop = FALSE]))
  beta <- matrix(0, basis, classes)
  beta[seq_len(model$intercept), ] <- level
  list(
    link = matrix(level, nrow(design$x), classes, byrow = TRUE),
    pull = 0 * rows$response,
    alpha = matrix(0, nrow(model$map$centres %||% design$x), classes),
    beta = beta
  )
}

# One weighted system per column of `weights`. `smooth(rhs)` gives the function that minimises
# sum(weights * link^2) - 2 sum(rhs * link) + mu ||f||^2 in each.
class_systems <- function(model, design, weights, mu, job) {
  classes <- ncol(weights)
  bytes <- if (model$solver == "direct") {
    direct_bytes(model, nrow(weights))
  } else {
    8 * 2 * max(model$rank, 0)^2
  }
  require_memory(
    classes * bytes,
    job,
    paste("A likelihood with", count_of(classes, "class", "classes")),
    "Use `solver = \"nystrom\"` with a lower `rank`"
  )
  job$memory <- job$memory / classes
  solvers <- lapply(seq_len(classes), function(class) {
    design$weights <- weights[, class]
    ridge_solver(model, design, job)
  })
  systems <- lapply(solvers, function(solver) solver$system(mu))
  by_class <- function(names, work) {
    results <- lapply(seq_len(classes), work)
    lapply(stats::setNames(nm = names), function(name) do.call(cbind, lapply(results, `[[`, name)))
  }
  list(
    weights = weights,
    smooth = function(rhs) {
      solution <- by_class(c("alpha", "beta"), function(class) {
        systems[[class]]$solve(rhs[, class, drop = FALSE] / weights[, class], alone = classes == 1)
      })
      link <- evaluate_solution(model, design, solution, design$x, job)
      c(list(link = link, pull = rhs - weights * link), solution)
    },
    left_out = function(response, groups) {
      by_class(c("residuals", "leverages"), function(class) {
        systems[[class]]$left_out(response[, class, drop = FALSE], groups)
      })
    },
    close = function() lapply(c(systems, solvers), function(part) part$close())
  )
}

# For a multinomial, the classes' own systems precondition conjugate gradients on the coupled one,
# among functions that sum to 0 over the classes. A function is stacked into one vector, in which a
# gradient fills the place of the link alone.
newton_step <- function(systems, working, rhs, shape, job) {
  if (ncol(rhs) == 1) {
    return(systems$smooth(rhs))
  }
  ends <- cumsum(lengths(shape))
  unstack <- function(v) {
    Map(function(part, end) array(v[end - length(part) + seq_along(part)], dim(part)), shape, ends)
  }
  as_gradient <- function(values) cbind(c(values, numeric(max(ends) - length(values))))
  solved <- conjugate_gradients(
    function(v, columns) {
      f <- unstack(v)
      as_gradient(f$pull + working$curvature(f$link))
    },
    function(v, columns) {
      f <- systems$smooth(unstack(v)$link)
      cbind(unlist(lapply(f, function(part) part - rowMeans(part)), use.names = FALSE))
    },
    as_gradient(rhs),
    tolerance = 3e-3,
    job = job,
    most = 50,
    natural = TRUE
  )
  unstack(solved)
}

# One Newton step away from the fit without each row or group (Rad and Maleki 2020).
approximate_left_out <- function(systems, rows, link, groups = NULL) {
  working <- linearise(rows, link)
  working$response <- link + working$score / systems$weights
  left_out <- systems$left_out(working$response, groups)
  list(link = working$response - left_out$residuals, leverages = rowMeans(left_out$leverages))
}

likelihood_left_out <- function(fit, job, groups = NULL) {
  rows <- likelihood_rows(fit, fit$design)
  link <- estimate_training(fit, job)
  if (fit$solver == "cg") {
    fit$solver <- "direct"
  }
  weights <- linearise(rows, link)$weights
  systems <- class_systems(fit, fit$design, weights, fit$count * fit$lambda, job)
  on.exit(systems$close())
  approximate_left_out(systems, rows, link, groups)
}

# An objective for `tune()`: the mean deviance of rows left out. Each fit starts from the last.
likelihood_objective <- function(model, design, criterion, count, job, held = NULL) {
  all_rows <- likelihood_rows(model, design)
  rows <- all_rows
  rows$weights[held] <- 0
  start <- rows$start
  # A search takes differences of scores, which magnify whatever a start leaves behind.
  tolerance <- if (nrow(design$x) <= 1500) 1e-9 else 3e-3
  function(kernel, lambda, gradient) {
    fitted <- newton(
      trial_model(model, kernel, design),
      design,
      rows,
      count * lambda,
      job,
      start,
      tolerance
    )
    on.exit(fitted$systems$close())
    if (!fitted$converged) {
      return(Inf)
    }
    start <<- fitted$link
    if (!is.null(held)) {
      return(sum(row_deviances(all_rows, fitted$link)[held]) / sum(all_rows$weights[held]))
    }
    left_out <- approximate_left_out(fitted$systems, rows, fitted$link, criterion$groups)
    if (!criterion$name %in% c("gcv", "aicc")) {
      return(mean(row_deviances(rows, left_out$link)))
    }
    deviance <- mean(row_deviances(rows, fitted$link))
    penalised_error(deviance, sum(left_out$leverages), nrow(design$x), criterion$name)
  }
}

solve_likelihood <- function(model, design, mu, job, describe) {
  rows <- likelihood_rows(model, design)
  fitted <- newton(model, design, rows, mu, job)
  on.exit(fitted$systems$close())
  if (!fitted$converged) {
    warn(
      "convergence",
      "Newton's method did not converge, as happens when the classes are separated or the link ",
      "leaves its range. Use a larger `lambda`, or a log link."
    )
  }
  left_out <- if (describe) approximate_left_out(fitted$systems, rows, fitted$link)
  list(alpha = fitted$alpha, beta = fitted$beta, df = if (describe) sum(left_out$leverages))
}
