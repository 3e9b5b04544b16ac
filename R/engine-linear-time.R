# Two engines (R/engine-likelihood.R) that are exact in time proportional to the rows. They have few
# parameters, and give no derivatives.

# For one predictor and a kernel with a state-space model (R/solver-state-space.R).
kalman_engine <- function(model, design, job) {
  rows <- NULL
  maps <- NULL
  function(kernel, mu, roles, derivatives) {
    # The knots lie where the kernel's warp puts them.
    if (is.null(rows) || !identical(kernel$maps, maps)) {
      rows <<- sorted_rows(kernel, design, centred_response(model, design))
      maps <<- kernel$maps
    }
    knots <- rows$knots
    space <- state_space_model(kernel, knots, model$intercept, mu)
    solved <- tryCatch(core_kalman_smooth(space, job), `kernfit::NumericalFailure` = function(e) {
      NULL
    })
    if (!is.null(solved)) {
      n_fixed <- nrow(solved$beta)
      list(
        log_determinant = solved$log_determinant +
          sum(log(knots$weights)) -
          log_basis_volume(space, knots$weights, n_fixed),
        n_free = length(knots$at) - n_fixed,
        quadratic_form = mean(solved$quadratic),
        n_tied = observation_count(design) - length(knots$at),
        within = mean(knots$within)
      )
    }
  }
}

# log det(X' W X) for the first `n_fixed` of 1, t and t^2 / 2, by Gram-Schmidt.
log_basis_volume <- function(space, weights, n_fixed) {
  total <- sum(weights)
  squares <- total
  if (n_fixed > 1) {
    linear <- space$rate * (space$knots - sum(weights * space$knots) / total)
    squares[2] <- sum(weights * linear^2)
  }
  if (n_fixed > 2) {
    curved <- linear^2 - squares[2] / total - linear * sum(weights * linear^3) / squares[2]
    squares[3] <- sum(weights * curved^2) / 4
  }
  sum(log(squares[seq_len(n_fixed)]))
}

# For a polynomial kernel in its own features (R/kernel-digits.R).
polynomial_engine <- function(model, design, job) {
  y <- centred_response(model, design)
  function(kernel, mu, roles, derivatives) {
    ask <- function(work) {
      with_system(model_with_kernel(model, kernel, design), design, mu, job, work)
    }
    c(
      ask(function(system) system$likelihood(y)),
      list(n_tied = observation_count(design) - nrow(y), within = 0),
      left_out = function() ask(function(system) system$left_out(y))
    )
  }
}
