# Minimises a loss + mu ||f||^2 by Newton's method, where each step is a weighted ridge regression
# by whichever solver the model has.
#
# A function is a list of its linear predictor `eta` at the rows, its `alpha` and `beta`, and half
# the `penalty_gradient` over the rows, so that mu ||f||^2 = sum(penalty_gradient * eta).

newton <- function(model, design, rows, mu, job, start = rows$start, tolerance = 1e-4, least = 0) {
  loss <- as_loss(model$family)
  model$spec <- model_spec(model, design)
  if (model$algorithm == "cg") {
    # Each step corrects the last, so none needs to be solved closely.
    job$cg_tolerance <- if (ncol(rows$response) > 1) 1e-3 else 0.02
  }
  current <- constant_function(model, design, rows)
  cost <- function(f) sum(loss$value(rows, f$eta)) + sum(f$penalty_gradient * f$eta)
  lowest <- cost(current)
  at <- start
  size <- Inf
  systems <- list(close = function() NULL)
  on.exit(if (!is.null(systems)) systems$close())
  for (iteration in seq_len(most_newton_steps)) {
    working <- working_problem(loss, rows, at)
    systems$close()
    systems <- class_systems(model, design, working$weights, mu, job)
    rhs <- working$curvature(at - current$eta) - working$gradient - current$penalty_gradient
    step <- newton_step(systems, working, rhs, current, least, job)
    before <- size
    size <- sqrt(sum(working$weights * (current$eta + step$eta - at)^2) / nrow(at))
    # A step that lowers nothing is halved; from a start that is no fit, it is given up.
    trial <- halved_step(current, step, cost, lowest, halvings = 20 * (iteration > 1))
    current <- trial %||% current
    lowest <- cost(current)
    at <- current$eta
    # Steps this small shrink quickly, until rounding is all that they hold.
    at_rounding <- size < 1e-6 & size > before / 2
    converged <- any(size < tolerance, at_rounding, is.null(trial) & iteration > 1, na.rm = TRUE)
    if (converged || !is.finite(lowest)) break
  }
  kept <- systems
  systems <- NULL
  converged <- all(converged, is.finite(lowest), isTRUE(size < 0.03))
  c(current, list(systems = kept, converged = converged))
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
    eta = matrix(level, nrow(design$x), classes, byrow = TRUE),
    penalty_gradient = 0 * rows$response,
    alpha = matrix(0, nrow(model$map$centres %||% design$x), classes),
    beta = beta
  )
}

# One weighted system per column of `weights`. `smooth(rhs)` gives the function that minimises
# sum(weights * eta^2) - 2 sum(rhs * eta) + mu ||f||^2 in each.
class_systems <- function(model, design, weights, mu, job) {
  classes <- ncol(weights)
  require_memory(
    classes * solver_class(model)$bytes(model, nrow(weights)),
    job,
    paste("A likelihood with", count_of(classes, "class", "classes")),
    "Use `solver = \"nystrom\"` with a lower `rank`"
  )
  job$memory <- job$memory / classes
  solvers <- lapply(seq_len(classes), function(class) {
    design$weights <- weights[, class]
    open_solver(model, design, job)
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
      eta <- if (is.null(model$products)) {
        evaluate_solution(model, design, solution, design$x, job)
      } else {
        model$products$times(solution$alpha) +
          unname(unpenalised_basis(model$basis, design$x)) %*% solution$beta
      }
      # Iterations leave a residual, which is no part of the penalty.
      penalty_gradient <- if (model$algorithm == "cg" || has_loss(model) && !is_primal(model)) {
        mu * solution$alpha
      } else {
        rhs - weights * eta
      }
      c(list(eta = eta, penalty_gradient = penalty_gradient), solution)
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
# gradient fills the place of `eta` alone. A step need not be closer than `least`.
newton_step <- function(systems, working, rhs, template, least, job) {
  if (ncol(rhs) == 1) {
    return(systems$smooth(rhs))
  }
  parts <- factor(rep(names(template), lengths(template)), names(template))
  places <- split(seq_along(parts), parts)
  unstack <- function(v) lapply(places, function(place) matrix(v[place], ncol = ncol(rhs)))
  as_gradient <- function(values) cbind(c(values, numeric(length(parts) - length(values))))
  product <- function(v, columns) {
    f <- unstack(v)
    as_gradient(f$penalty_gradient + working$curvature(f$eta))
  }
  centred <- function(part) part - .rowMeans(part, nrow(part), ncol(part))
  precondition <- function(v, columns) {
    f <- systems$smooth(matrix(v[seq_along(rhs)], nrow(rhs)))
    cbind(unlist(lapply(f, centred), use.names = FALSE))
  }
  least <- least * sqrt(nrow(rhs))
  right <- as_gradient(rhs)
  unstack(conjugate_gradients(product, precondition, right, 0.02, job, NULL, 50, TRUE, least))
}

# One Newton step away from the fit without each row or group (Rad and Maleki 2020).
approximate_left_out <- function(systems, loss, rows, eta, groups = NULL) {
  response <- eta - loss$derivatives(rows, eta)$gradient / systems$weights
  left_out <- systems$left_out(response, groups)
  list(eta = response - left_out$residuals, leverages = rowMeans(left_out$leverages))
}

# The mean loss of rows left out, or of the rows `held`, as a class's objective gives it. Each fit
# starts from the last, which is the score's attribute "start".
newton_objective <- function(model, design, criterion, job, tolerance, held = NULL) {
  loss <- as_loss(model$family)
  all_rows <- loss$rows(design)
  rows <- all_rows
  rows$weights[held] <- 0
  start <- rows$start
  function(kernel, mu, gradient = FALSE) {
    tried <- model_with_kernel(model, kernel, design)
    fitted <- newton(tried, design, rows, mu, job, start, tolerance, least = tolerance / 3)
    on.exit(fitted$systems$close())
    if (!fitted$converged) {
      return(Inf)
    }
    start <<- fitted$eta
    if (!is.null(held)) {
      errors <- loss$value(all_rows, start)[held]
      return(structure(sum(errors) / sum(all_rows$weights[held]), squares = errors))
    }
    left_out <- approximate_left_out(fitted$systems, loss, rows, start, criterion$groups)
    scored <- if (criterion$name %in% c("gcv", "aicc")) start else left_out$eta
    errors <- loss$value(rows, scored)
    score <- penalised_error(
      mean(errors),
      sum(left_out$leverages),
      observation_count(design),
      criterion$name
    )
    structure(score, start = start, squares = errors)
  }
}

# With `describe`, the solution also has its `df`, and the mean `error` of rows left out.
solve_by_newton <- function(model, design, mu, job, start, describe, groups = NULL) {
  loss <- as_loss(model$family)
  rows <- loss$rows(design)
  fitted <- newton(model, design, rows, mu, job, start %||% rows$start)
  on.exit(fitted$systems$close())
  warn_unless_minimised(fitted)
  solution <- fitted[c("alpha", "beta")]
  if (describe) {
    left_out <- approximate_left_out(fitted$systems, loss, rows, fitted$eta, groups)
    solution[c("df", "error")] <- list(
      sum(left_out$leverages),
      mean(loss$value(rows, left_out$eta))
    )
  }
  solution
}

warn_unless_minimised <- function(fitted) {
  if (!fitted$converged) {
    warn(
      "convergence",
      "Newton's method did not converge, as happens when the classes are separated or the link ",
      "leaves its range. Use a larger `lambda`, or a log link."
    )
  }
}
