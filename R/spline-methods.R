# What R/regression-generics.R asks of a fit by the linear-time solver. Each method solves again,
# which costs less than a fit would gain by storing the states.

fit_chain_parts <- function(fit) {
  rows <- chain_rows(fit, fit$design)
  list(
    rows = rows,
    chain = new_chain(fit$kernel, rows$knots, fit$intercept, fit$count * fit$lambda)
  )
}

plus_centre <- function(values, fit) values + rep(fit$centre, each = nrow(values))

#' @export
estimate_at.kernfit_chain <- function(fit, x, job) {
  plus_centre(evaluate_chain(fit_chain_parts(fit)$chain, x, job)$values, fit)
}

#' @export
estimate_training.kernfit_chain <- function(fit, job) {
  parts <- fit_chain_parts(fit)
  values <- parts$chain$y - knot_residuals(parts$chain, core_solve_chain(parts$chain, job))
  plus_centre(unsorted(values[parts$rows$knots$ids, , drop = FALSE], parts$rows$sorted), fit)
}

#' @export
estimate_left_out.kernfit_chain <- function(fit, job) {
  parts <- fit_chain_parts(fit)
  solved <- core_solve_chain(parts$chain, job)
  units <- chain_units(parts$rows, copy_groups(fit))
  estimates <- units$y - unit_residuals(units, parts$chain, solved)
  plus_centre(unsorted(take_rows(estimates, units$ids %||% TRUE), parts$rows$sorted), fit)
}

#' @export
leverages.kernfit_chain <- function(fit, job) {
  parts <- fit_chain_parts(fit)
  rows <- parts$rows
  per_weight <- (1 - knot_spares(parts$chain, core_solve_chain(parts$chain, job))) /
    rows$knots$weights
  unsorted(rows$weights * per_weight[rows$knots$ids], rows$sorted)
}

#' @export
slopes_at.kernfit_chain <- function(fit, x, job) {
  chain <- fit_chain_parts(fit)$chain
  chain$y <- chain$y[, ncol(chain$y), drop = FALSE]
  slopes <- evaluate_chain(chain, x, job)$slopes
  # A chain of one state has a kink at each knot, where the slope is the mean of both sides'.
  knot <- if (chain$order == 1) match(x, chain$knots)
  kinks <- which(!is.na(knot))
  if (length(kinks) > 0) {
    jumps <- core_solve_chain(chain, job)$alpha[knot[kinks]] * chain$rate * (1 + chain$decays)
    slopes[kinks] <- slopes[kinks] + jumps / 2
  }
  matrix(slopes)
}

# Add the point as a knot whose response is 1, the others' being 0. Its leave-one-out prediction is
# the fit there, so its weights are -alpha over its own alpha.
#' @export
weights_at.kernfit_chain <- function(fit, x, job) {
  parts <- fit_chain_parts(fit)
  rows <- parts$rows
  chain <- parts$chain
  noises <- chain$mu * chain$variances
  own_noise <- max(evaluate_chain(chain, x, job)$variances, chain$mu, 1e-100)
  shares <- rows$weights * chain$variances[rows$knots$ids]
  weights <- vapply(
    x,
    function(point) {
      before <- findInterval(point, parts$chain$knots)
      chain$knots <- append(chain$knots, point, before)
      chain[c("mu", "variances")] <- list(1, append(noises, own_noise, before))
      chain$y <- matrix(append(0 * noises, 1, before))
      alpha <- core_solve_chain(chain, job)$alpha
      unsorted(-alpha[-(before + 1)][rows$knots$ids] / alpha[before + 1] * shares, rows$sorted)
    },
    shares
  )
  t(weights)
}

# As in R/ridge-exact.R: noise = RSS / (n - df), and the signal's variance is noise / mu,
# or where mu is 0 what the interpolant implies.
#' @export
uncertainty_at.kernfit_chain <- function(fit, x, job) {
  parts <- fit_chain_parts(fit)
  chain <- parts$chain
  knots <- parts$rows$knots
  chain$y <- chain$y[, ncol(chain$y), drop = FALSE]
  solved <- core_solve_chain(chain, job)
  squares <- sum(chain$variances * solved$alpha^2)
  trace <- sum(chain$variances * solved$diagonal)
  tied <- fit$count - length(knots$at)
  spare <- tied + chain$mu * trace
  within <- knots$within[length(knots$within)]
  noise <- if (spare > 0) (within + chain$mu^2 * squares) / spare else 0
  variances <- evaluate_chain(chain, x, job)$variances
  signal <- if (chain$mu > 0) {
    noise / chain$mu
  } else if (tied > 0) {
    solved$quadratic / (length(knots$at) - nrow(solved$beta))
  } else {
    squares / trace
  }
  variances <- signal * variances
  if (chain$mu == 0 && noise > 0) {
    variances <- variances + noise * interpolation_noise(fit, x, job)
  }
  # The trace of P^2 is the rate at which that of P falls with mu.
  residual_squares <- function() {
    step <- 0.01 / trace
    later <- core_solve_chain(replace(chain, "mu", chain$mu + step), job)$diagonal
    tied + chain$mu^2 * (trace - sum(chain$variances * later)) / step
  }
  list(
    se = sqrt(variances),
    noise_sd = rep(sqrt(noise), nrow(x)),
    df = if (noise > 0) interval_df(spare, fit$count, residual_squares) else Inf,
    scale = sqrt(noise)
  )
}

# An interpolant passes the noise of tied rows' means on, in proportion to its squared weights.
interpolation_noise <- function(fit, x, job) {
  chunks <- row_chunks(nrow(x), max(1, 1e7 %/% fit$count))
  unlist(lapply(chunks, function(rows) {
    weights_at(fit, x[rows, , drop = FALSE], job)^2 %*% (1 / design_weights(fit$design))
  }))
}

# alpha' K alpha = alpha' y - alpha' residuals
#' @export
squared_norms.kernfit_chain <- function(fit, job) {
  chain <- fit_chain_parts(fit)$chain
  solved <- core_solve_chain(chain, job)
  pmax(solved$quadratic - colSums(solved$alpha * knot_residuals(chain, solved)), 0)
}

#' @export
describe_fit.kernfit_chain <- function(fit) {
  described <- NextMethod()
  described$facts[["Solver"]] <- "direct, by a Kalman smoother in linear time; exact"
  described
}
