# The solver for one predictor and a kernel with a state-space model (R/solver-state-space.R). Each
# question solves again, which costs less than a fit would gain by storing the states.

kalman_class <- function() {
  new_solver_class(
    "direct",
    function(fit) "direct, by a Kalman smoother in linear time; exact",
    function(model, design, job, rows) {
      list(system = function(mu) kalman_system(model, design, mu, job), close = function() NULL)
    },
    objective = kalman_objective,
    linear = TRUE,
    bytes = function(model, n_rows) 8 * n_rows * (32 + 10 * length(model$centre)),
    values = function(fit, design, solution, x, job) {
      kalman_predict(fit_state_space(fit), markov_coordinates(fit$kernel, x), job)$values
    },
    slopes = kalman_slopes,
    # alpha' K alpha = alpha' y - alpha' residuals
    norms = function(fit, job) {
      space <- fit_state_space(fit)
      solved <- core_kalman_smooth(space, job)
      pmax(solved$quadratic - colSums(solved$alpha * knot_residuals(space, solved)), 0)
    }
  )
}

fit_state_space <- function(fit) {
  knots <- sorted_rows(fit$kernel, fit$design, centred_response(fit, fit$design))$knots
  state_space_model(fit$kernel, knots, fit$intercept, fit$n_rows * fit$lambda)
}

kalman_system <- function(model, design, mu, job) {
  # `work(rows, space, solved)` for the response `y`.
  smoothing <- function(work, y = 0 * design$x) {
    rows <- sorted_rows(model$kernel, design, y)
    space <- state_space_model(model$kernel, rows$knots, model$intercept, mu)
    work(rows, space, core_kalman_smooth(space, job))
  }
  weights <- function(x) {
    x <- markov_coordinates(model$kernel, x)
    smoothing(function(rows, space, solved) kalman_weights(rows, space, x, job))
  }
  list(
    solve = function(y, start = NULL, alone = FALSE) {
      smoothing(function(...) kalman_coefficients(model, ..., job), y)
    },
    df = function() {
      smoothing(function(rows, space, solved) sum(1 - knot_residual_shares(space, solved)))
    },
    left_out = function(y, groups = NULL) smoothing(function(...) kalman_left_out(..., groups), y),
    weights = weights,
    scales = function(y, noise = NULL) smoothing(function(...) kalman_scales(..., job), y),
    variance = function(x, scales) {
      at <- markov_coordinates(model$kernel, x)
      variances <- smoothing(function(rows, space, solved) kalman_predict(space, at, job)$variances)
      # An interpolant passes the noise of tied rows' means on, by its squared weights.
      passed <- if (mu == 0 && scales$noise > 0) {
        lapply(row_chunks(nrow(x), max(1, 1e7 %/% nrow(design$x))), function(rows) {
          weights(x[rows, , drop = FALSE])^2 %*% (1 / design_weights(design))
        })
      }
      scales$signal * variances + scales$noise * (unlist(passed) %||% 0)
    },
    close = function() NULL
  )
}

kalman_coefficients <- function(model, rows, space, solved, job) {
  knots <- rows$knots
  alpha <- solved$alpha[knots$ids, , drop = FALSE] * (rows$weights * knots$variances[knots$ids])
  if (space$mu > 0) {
    alpha <- alpha + rows$weights * (rows$y - knots$y[knots$ids, , drop = FALSE]) / space$mu
  }
  beta <- solved$beta
  if (is_spline(model$kernel)) {
    # A placed spline's kernel is 0 at its anchors, where the polynomial is therefore the whole fit.
    frame <- spline_frame(model$kernel)
    anchors <- frame$centre + frame$reach * spline_anchors(1, model$kernel$order)
    values <- kalman_predict(space, anchors, job)$values
    beta <- solve(unpenalised_basis(model$basis, anchors), values)
  }
  df <- sum(1 - knot_residual_shares(space, solved))
  list(alpha = unsorted(alpha, rows$sorted), beta = unname(beta), df = df)
}

kalman_left_out <- function(rows, space, solved, groups) {
  units <- left_out_units(rows, groups)
  estimates <- take_rows(units$y - unit_residuals(units, space, solved), units$ids %||% TRUE)
  list(
    residuals = unsorted(rows$y - estimates, rows$sorted),
    leverages = unsorted(sorted_leverages(rows, space, solved), rows$sorted)
  )
}

sorted_leverages <- function(rows, space, solved) {
  per_weight <- (1 - knot_residual_shares(space, solved)) / rows$knots$weights
  rows$weights * per_weight[rows$knots$ids]
}

kalman_slopes <- function(fit, design, solution, x, job) {
  space <- fit_state_space(fit)
  space$y <- space$y[, ncol(space$y), drop = FALSE]
  stretches <- markov_coordinates(fit$kernel, x, slopes = TRUE)
  x <- markov_coordinates(fit$kernel, x)
  slopes <- kalman_predict(space, x, job)$slopes
  # With one state there is a kink at each knot, where the slope is the mean of both sides'.
  knot <- if (space$order == 1) match(x, space$knots)
  kinks <- which(!is.na(knot))
  if (length(kinks) > 0) {
    jumps <- core_kalman_smooth(space, job)$alpha[knot[kinks]] * space$rate * (1 + space$decays)
    slopes[kinks] <- slopes[kinks] + jumps / 2
  }
  matrix(slopes * stretches)
}

# Add the point as a knot whose response is 1, the others' being 0. Its leave-one-out prediction is
# the fit there, so its weights are -alpha over its own alpha.
kalman_weights <- function(rows, space, x, job) {
  noises <- space$mu * space$variances
  own_noise <- max(kalman_predict(space, x, job)$variances, space$mu, 1e-100)
  shares <- rows$weights * space$variances[rows$knots$ids]
  weights_of <- function(point) {
    before <- findInterval(point, space$knots)
    space$knots <- append(space$knots, point, before)
    space[c("mu", "variances")] <- list(1, append(noises, own_noise, before))
    space$y <- matrix(append(0 * noises, 1, before))
    alpha <- core_kalman_smooth(space, job)$alpha
    unsorted(-alpha[-(before + 1)][rows$knots$ids] / alpha[before + 1] * shares, rows$sorted)
  }
  t(vapply(x, weights_of, shares))
}

# As in R/solver-exact.R: noise = RSS / (n - df), and the signal's variance is noise / mu, or where
# mu is 0 what the interpolant implies.
kalman_scales <- function(rows, space, solved, job) {
  n_rows <- length(rows$x)
  squares <- sum(space$variances * solved$alpha^2)
  trace <- sum(space$variances * solved$diagonal)
  tied <- n_rows - length(space$knots)
  residual_df <- tied + space$mu * trace
  noise <- if (residual_df > 0) (rows$knots$within + space$mu^2 * squares) / residual_df else 0
  signal <- if (space$mu > 0) {
    noise / space$mu
  } else if (tied > 0) {
    solved$quadratic / (length(space$knots) - nrow(solved$beta))
  } else {
    squares / trace
  }
  # The trace of P^2 is the rate at which that of P falls with mu.
  residual_squares <- function() {
    step <- 0.01 / trace
    later <- core_kalman_smooth(replace(space, "mu", space$mu + step), job)$diagonal
    tied + space$mu^2 * (trace - sum(space$variances * later)) / step
  }
  t_df <- interval_df(residual_df, n_rows, residual_squares)
  list(noise = noise, signal = signal, df = n_rows - residual_df, interval_df = t_df)
}
