# Minimises a band loss (R/loss-band.R) + mu ||f||^2 by Mehrotra's (1992) interior-point method, as
# Portnoy and Koenker (1997) do for lines. Each step is a weighted ridge regression by whichever
# solver the model has. Newton's method would stall at the loss's corners.
#
# A row has a `pull` between -1 and 1, and its residual is width * pull + `above` - `below`. At the
# minimum the pulls balance the penalty's gradient, and a row is above or below its band only if its
# pull has no room left on that side. Each step shrinks the products of those with their `room`.
solve_by_interior_point <- function(model, design, mu, job) {
  rows <- as_loss(model$family)$rows(design)
  model$spec <- model_spec(model, design)
  job$cg_tolerance <- min(job$cg_tolerance, 1e-8)
  solved <- lapply(seq_len(ncol(rows$response)), function(j) {
    own <- lapply(rows[c("response", "widths", "tilts")], function(values) values[, j])
    interior_point(model, design, c(own, rows["forces"]), mu, job)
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
  level <- stats::quantile(y, (1 + rows$tilts[1]) / 2, names = FALSE)
  flat <- list(response = cbind(y), weights = 1, start = cbind(level))
  f <- constant_function(model, design, flat)
  size <- residual_scale(y - f$eta, 1, least_scale(y))
  shares <- rows$forces / mean(rows$forces)
  excess <- y - c(f$eta) + rows$widths * rows$tilts
  state <- list(room = cbind(1 + rows$tilts, 1 - rows$tilts))
  state$beyond <- pmax(cbind(excess, -excess), 0) + size / shares / state$room
  # A row at an edge of its band errs by the root of the gap.
  wanted <- max(1e-11 * size, 1e-9 * min(rows$widths))
  gap_of <- function(state) mean(shares * state$room * state$beyond)
  for (iteration in 1:100) {
    job$report(iteration / 100)
    gap <- gap_of(state)
    if (!isTRUE(gap > wanted)) {
      break
    }
    softness <- rows$widths + rowSums(state$beyond / state$room)
    systems <- class_systems(model, design, cbind(rows$forces / softness), mu, job)
    direction <- function(targets) interior_step(systems, rows, f, state, softness, targets)
    moved <- function(step, share) {
      Map(function(now, change) now + share * change, state, step[names(state)])
    }
    affine <- direction(0 * state$room)
    centring <- (gap_of(moved(affine, min(affine$reach, 1))) / gap)^3 * gap
    step <- direction(centring / shares - affine$room * affine$beyond)
    systems$close()
    share <- min(0.995 * step$reach, 1)
    state <- moved(step, share)
    f <- Map(function(now, change) now + share * change, f, step$f[names(f)])
  }
  c(f, converged = isTRUE(gap < 1e3 * wanted))
}

# Newton's step towards products of `targets`, and how far it can `reach` inside the bounds.
interior_step <- function(systems, rows, f, state, softness, targets) {
  pull <- 1 - state$room[, 1]
  aims <- targets / state$room
  errors <- rows$response - f$eta - rows$widths * pull - aims[, 1] + aims[, 2]
  change <- systems$smooth(
    rows$forces * (pull + rows$tilts + errors / softness) - f$penalty_gradient
  )
  turn <- c(errors - change$eta) / softness
  room <- cbind(-turn, turn)
  beyond <- aims - state$beyond * (1 + room / state$room)
  reach <- 1 / max(-min(room / state$room), -min(beyond / state$beyond), 1e-300)
  list(f = change, room = room, beyond = beyond, reach = reach)
}
