# Minimises a loss + mu |v|^2 over the whitened coefficients v of R/solver-primal.R, asking only for
# sums over the rows, so that they may be many, in shards or on a cluster.
#
# Each pass gives the loss and its gradient. The Hessian comes from a sample of the rows, and
# limited-memory BFGS (Nocedal 1980) corrects what that sample gets wrong.

# Forming the normal equations at every step would cost more, or need the rows at hand.
minimises_by_sums <- function(model, rows) {
  is_approximate(model) && (isTRUE(rows$spread) || rows$n_rows * model$rank^2 > most_scored_work)
}

# `minimise(mu, tolerance, start)` gives `alpha`, `beta`, a `start` for the next and whether it
# `converged`, for the rows that are not `held`. `held_loss(solution)` scores each of those.
sums_minimiser <- function(model, design, rows, job, held = NULL) {
  space <- whitened_space(model, design, job)
  model$mean_trials <- if (is.matrix(design$y)) rows$sum(sum_trials, job) / rows$n_rows else 1
  part <- if (!is.null(held)) design_rows(design, held)
  hessian <- sampled_hessian(model, design, rows$n_rows, space, job)
  cost_at <- function(v, mu) {
    solution <- space$solution(v)
    sums <- rows$sum(sum_loss, job, model, solution)
    if (!is.null(part) && is.finite(sums[1])) {
      sums <- sums - sum_loss(part, job, model, solution)
    }
    penalty <- mu * v * (row(v) <= space$rank)
    gradient <- space$whiten(matrix(sums[-1], nrow(v))) + penalty
    list(v = v, cost = sums[1] + sum(penalty * v), gradient = gradient)
  }
  minimise <- function(mu, tolerance, start = NULL) {
    start <- start %||%
      constant_function(model, design, loss_rows_of(model, design))[c("alpha", "beta")]
    found <- quasi_newton(
      function(v) cost_at(v, mu),
      if (is.list(start)) do.call(rbind, start) else start,
      function(v) hessian$inverse(v, mu),
      hessian$size,
      tolerance,
      job
    )
    c(space$solution(found$v), list(start = found$v, converged = found$converged))
  }
  list(
    minimise = minimise,
    held_loss = function(solution) {
      own <- loss_rows_of(model, part)
      eta <- evaluate_solution(model, part, solution, part$x, job)
      sum(as_loss(model$family)$value(own, eta)) / sum(own$weights)
    },
    close = function() {
      hessian$close()
      if (!is.null(space$whitener)) core_release(space$whitener)
    }
  )
}

# A loss's `rows` for some of the data, with binomial trials on the scale of them all.
loss_rows_of <- function(model, design) {
  rows <- as_loss(model$family)$rows(design)
  replace(rows, "weights", list(rows$weights * mean_trials(design) / model$mean_trials))
}

sum_trials <- function(design, job) mean_trials(design) * nrow(design$x)

# The loss, and then B' times the gradient of half of it.
sum_loss <- function(design, job, model, solution) {
  loss <- as_loss(model$family)
  rows <- loss_rows_of(model, design)
  eta <- evaluate_solution(model, design, solution, design$x, job)
  total <- sum(loss$value(rows, eta))
  if (!is.finite(total)) {
    return(c(Inf, numeric(length(solution$alpha) + length(solution$beta))))
  }
  gradient <- as.matrix(loss$derivatives(rows, eta)$gradient)
  c(total, sum_normal_response(replace(design, "weights", list(NULL)), job, model, gradient))
}

# `inverse(v, mu)` multiplies by the inverse Hessian near `v`, class by class. It is the same
# function for as long as it serves. `size(step)` is about how far a step moves the linear
# predictor.
sampled_hessian <- function(model, design, n_rows, space, job) {
  loss <- as_loss(model$family)
  size <- max(sample_rows_per_function * space$rank, 10000)
  sample <- design_subset(design, scattered(nrow(design$x), size))
  rows <- loss_rows_of(model, sample)
  probes <- scattered(nrow(sample$x), 1000)
  eta_at <- function(v, at = TRUE) {
    evaluate_solution(model, sample, space$solution(v), sample$x[at, , drop = FALSE], job)
  }
  known <- list()
  close <- function() lapply(known$factors, core_release)
  inverse <- function(v, mu) {
    weights <- working_problem(loss, lapply(rows, rows_of, probes), eta_at(v, probes))$weights
    # Weights within a factor of 2 or so of the true ones serve as well.
    stale <- is.null(known$weights) || sum(abs(weights - known$weights)) > 0.35 * sum(weights)
    if (stale) {
      job$stage("Forming the normal equations")
      all <- working_problem(loss, rows, eta_at(v))$weights * (n_rows / nrow(sample$x))
      known$weights <<- weights
      known$grams <<- lapply(seq_len(ncol(all)), function(class) {
        sum_normal_matrix(
          replace(sample, "weights", list(all[, class])),
          job,
          model,
          space$whitener
        )
      })
    }
    if (stale || mu != known$mu) {
      close()
      factors <- lapply(known$grams, function(gram) {
        primal_factor(gram, primal_shifts(list(model = model, space = space, gram = gram), mu), job)
      })
      known[c("mu", "factors", "times")] <<- list(mu, factors, class_solver(factors, job))
    }
    known$times
  }
  moved <- function(step) sqrt(sum(known$weights * eta_at(step, probes)^2) / length(probes))
  list(inverse = inverse, size = moved, close = close)
}

# An offset may be one number for all the rows.
rows_of <- function(values, rows) if (length(values) == 1) values else take_rows(values, rows)

# A multinomial's functions sum to 0 over the classes.
class_solver <- function(factors, job) {
  force(factors)
  function(g) {
    solved <- vapply(
      seq_along(factors),
      function(k) solve_factor(factors[[k]], g[, k, drop = FALSE], job),
      g[, 1]
    )
    if (ncol(g) > 1) solved - rowMeans(solved) else solved
  }
}

# `cost_at(v)` gives `v`, its `cost`, and the `gradient` of half that. It ends when the next step's
# `size()` is below `tolerance`.
quasi_newton <- function(cost_at, start, inverse_at, size, tolerance, job) {
  current <- cost_at(start)
  pairs <- list()
  inverse <- NULL
  moved <- Inf
  for (pass in seq_len(most_quasi_newton_steps * is.finite(current$cost))) {
    before <- inverse
    inverse <- inverse_at(current$v)
    pairs <- if (identical(inverse, before)) utils::tail(pairs, 20)
    step <- -corrected_inverse(inverse, pairs, current$gradient)
    moved <- size(step)
    if (moved < tolerance) {
      break
    }
    job$stage(paste0("Pass ", pass, ", step ", format_number(moved, 2)))
    trial <- backtrack(cost_at, current, step)
    if (is.null(trial)) {
      break
    }
    pair <- list(move = trial$v - current$v, change = trial$gradient - current$gradient)
    if (sum(pair$move * pair$change) > 0) {
      pairs <- c(pairs, list(pair))
    }
    current <- trial
  }
  list(v = current$v, converged = moved < max(tolerance, 0.003))
}

most_quasi_newton_steps <- 200

# The two loops of limited-memory BFGS.
corrected_inverse <- function(inverse, pairs, gradient) {
  shares <- numeric(length(pairs))
  along <- function(pair, v, side) sum(pair[[side]] * v) / sum(pair$move * pair$change)
  for (k in rev(seq_along(pairs))) {
    shares[k] <- along(pairs[[k]], gradient, "move")
    gradient <- gradient - shares[k] * pairs[[k]]$change
  }
  step <- inverse(gradient)
  for (k in seq_along(pairs)) {
    step <- step + (shares[k] - along(pairs[[k]], step, "change")) * pairs[[k]]$move
  }
  step
}

# NULL where no share of the step lowers the cost.
backtrack <- function(cost_at, current, step) {
  for (share in 3^-(0:12)) {
    trial <- cost_at(current$v + share * step)
    if (isTRUE(trial$cost <= current$cost)) {
      return(trial)
    }
  }
  NULL
}

solve_by_sums <- function(model, design, rows, mu, job, start) {
  minimiser <- sums_minimiser(model, design, rows, job)
  on.exit(minimiser$close())
  fitted <- minimiser$minimise(mu, 3e-5, start)
  warn_unless_minimised(fitted)
  fitted[c("alpha", "beta")]
}
