# Minimises Huber's or the pinball loss (R/loss-band.R) + mu ||f||^2 by Mehrotra's (1992)
# interior-point method, as Portnoy and Koenker (1997) do for lines. Each step is a weighted ridge
# regression by whichever solver the model has. Newton's method would stall at the loss's corners.
#
# Each row has a dual variable d between -1 and 1, and its residual is width * d + above - below.
# At the minimum the dual variables balance the penalty's gradient. A residual passes its threshold
# only where d is at that bound, so the `multipliers` above and below, times the `slack` 1 - d and
# 1 + d, are 0. Each step shrinks those products.
solve_by_interior_point <- function(model, design, mu, job) {
  loss <- model$family$loss
  rows <- band_rows(loss, design)
  model$spec <- model_spec(model, design)
  job$cg_tolerance <- min(job$cg_tolerance, 1e-8)
  solved <- lapply(seq_len(ncol(rows$response)), function(j) {
    if (model$intercept && j %in% constant_columns(loss)) {
      flat <- list(response = rows$response[, j, drop = FALSE], weights = 1)
      flat$start <- cbind(loss$constants[j])
      return(c(constant_function(model, design, flat), converged = TRUE))
    }
    own <- lapply(rows[c("response", "widths", "asymmetries")], function(values) values[, j])
    interior_point(model, design, c(own, rows["slope_weights"]), mu, job)
  })
  joined <- function(name) do.call(cbind, lapply(solved, `[[`, name))
  if (!all(joined("converged"))) {
    warn(
      "convergence",
      "The `loss` was not minimised closely. Use a larger `lambda`, or leave out `solver`."
    )
  }
  list(alpha = joined("alpha"), beta = joined("beta"))
}

interior_point <- function(model, design, rows, mu, job) {
  y <- rows$response
  level <- stats::quantile(y, (1 + rows$asymmetries[1]) / 2, names = FALSE)
  flat <- list(response = cbind(y), weights = 1, start = cbind(level))
  f <- constant_function(model, design, flat)
  size <- residual_scale(y - f$eta, 1, least_scale(y))
  shares <- rows$slope_weights / mean(rows$slope_weights)
  outside <- y - c(f$eta) + rows$widths * rows$asymmetries
  state <- list(slack = cbind(1 + rows$asymmetries, 1 - rows$asymmetries))
  state$multipliers <- pmax(cbind(outside, -outside), 0) + size / shares / state$slack
  # A row at its threshold errs by the root of the gap.
  wanted <- max(1e-11 * size, 1e-9 * min(rows$widths))
  gap_of <- function(state) mean(shares * state$slack * state$multipliers)
  for (iteration in 1:100) {
    job$report(iteration / 100)
    gap <- gap_of(state)
    if (!isTRUE(gap > wanted)) {
      break
    }
    softness <- rows$widths + rowSums(state$multipliers / state$slack)
    systems <- class_systems(model, design, cbind(rows$slope_weights / softness), mu, job)
    direction <- function(targets) interior_step(systems, rows, f, state, softness, targets)
    moved <- function(step, share) {
      Map(function(now, change) now + share * change, state, step[names(state)])
    }
    affine <- direction(0 * state$slack)
    centring <- (gap_of(moved(affine, min(affine$reach, 1))) / gap)^3 * gap
    step <- direction(centring / shares - affine$slack * affine$multipliers)
    systems$close()
    share <- min(0.995 * step$reach, 1)
    state <- moved(step, share)
    f <- Map(function(now, change) now + share * change, f, step$f[names(f)])
  }
  c(f, converged = isTRUE(gap < 1e3 * wanted))
}

# Newton's step towards products of `targets`, and how far it can `reach` inside the bounds.
interior_step <- function(systems, rows, f, state, softness, targets) {
  dual <- 1 - state$slack[, 1]
  aims <- targets / state$slack
  errors <- rows$response - f$eta - rows$widths * dual - aims[, 1] + aims[, 2]
  change <- systems$smooth(
    rows$slope_weights * (dual + rows$asymmetries + errors / softness) - f$penalty_gradient
  )
  turn <- c(errors - change$eta) / softness
  slack <- cbind(-turn, turn)
  multipliers <- aims - state$multipliers * (1 + slack / state$slack)
  reach <- 1 / max(-min(slack / state$slack), -min(multipliers / state$multipliers), 1e-300)
  list(f = change, slack = slack, multipliers = multipliers, reach = reach)
}
