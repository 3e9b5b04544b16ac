# Ridge regression in one predictor as a state-space model on its knots, which src/spline solves in
# linear time. Rows that tie share a knot, with their total weight and their weighted mean response.
# `mu` is n * lambda, as in R/solver-class.R.

# The number of states that a kernel's process needs, or 0 where it has none.
markov_order <- function(kernel) {
  switch(
    kernel$type,
    spline = if (kernel$order <= 3) kernel$order else 0L,
    exponential = 1L,
    matern = as.integer(kernel$nu + 0.5),
    blend = if (is_markov_blend(kernel)) as.integer(kernel$nu + 0.5) else 0L,
    0L
  )
}

is_markov_blend <- function(kernel) {
  !any(has_second_part(kernel), has_trend(kernel), is.null(kernel$warp)) &&
    is.null(kernel$zooming) &&
    isTRUE(kernel$nu < Inf)
}

# The knots of rows in rising order of `x`. `ids` gives each row's knot.
sorted_knots <- function(x, y, weights) {
  n_rows <- length(x)
  opens <- c(TRUE, x[-1] != x[-n_rows])
  ids <- cumsum(opens)
  pooled <- pool_rows(y, weights, ids, opens)
  c(pooled, list(at = x[opens], ids = ids, variances = 1 / pooled$weights))
}

# Where the process of a `kernel` sees the rows `x`, or the `slopes` of that.
markov_coordinates <- function(kernel, x, slopes = FALSE) {
  if (is_warped(kernel)) {
    core_warp(list(columns = 1, warps = kernel$maps$warps), as.matrix(x), slopes)
  } else if (slopes) {
    1
  } else {
    x
  }
}

# A design's rows in rising order, with the response `y` and their `knots`. `sorted` has their
# positions.
sorted_rows <- function(kernel, design, y) {
  x <- markov_coordinates(kernel, design$x)
  sorted <- order(x, method = "radix")
  rows <- list(
    sorted = sorted,
    x = x[sorted],
    y = y[sorted, , drop = FALSE],
    weights = design$weights[sorted] %||% rep(1, length(sorted)),
    counts = design[["counts"]][sorted]
  )
  c(rows, list(knots = sorted_knots(rows$x, rows$y, rows$weights)))
}

# The fields of a StateSpace in src/spline/smoother.h.
state_space_model <- function(kernel, knots, intercept, mu) {
  order <- markov_order(kernel)
  rate <- if (is_spline(kernel)) {
    1 / (kernel$scale %||% 1)
  } else {
    sqrt(2 * order - 1) / kernel$bandwidth
  }
  size <- if (is_spline(kernel)) {
    (rate * (knots$at[length(knots$at)] - knots$at[1]))^(2 * order - 1)
  } else {
    1
  }
  list(
    order = order,
    decays = !is_spline(kernel),
    intercept = intercept,
    rate = min(rate, .Machine$double.xmax),
    knots = knots$at,
    variances = knots$variances,
    # Beyond this the fit is its unpenalised part to the last bit, and the recursions underflow.
    mu = min(mu, 1e30 * size),
    y = knots$y
  )
}

kalman_predict <- function(space, x, job) {
  sorted <- order(x, method = "radix")
  lapply(core_kalman_predict(space, x[sorted], job), unsorted, sorted)
}

# One less each knot's leverage.
knot_residual_shares <- function(space, solved) {
  pmin(space$mu * space$variances * solved$diagonal, 1)
}

knot_residuals <- function(space, solved) space$mu * space$variances * solved$alpha

# The units that are left out in turn: single rows, or `groups` of duplicates. A unit lies within
# one knot, and is `partial` where it leaves other rows there.
left_out_units <- function(rows, groups = NULL) {
  knots <- rows$knots
  if (is.null(groups)) {
    units <- list(y = rows$y, weights = rows$weights, within = 0, knot = knots$ids)
  } else {
    ids <- match(groups[rows$sorted], unique(groups[rows$sorted]))
    units <- c(pool_rows(rows$y, rows$weights, ids), list(knot = knots$ids[!duplicated(ids)]))
    units$ids <- ids
  }
  units$partial <- which(tabulate(units$knot)[units$knot] > 1)
  knot <- units$knot[units$partial]
  units$shares <- units$weights[units$partial] * knots$variances[knot]
  units$deviations <- units$y[units$partial, , drop = FALSE] - knots$y[knot, , drop = FALSE]
  units
}

# Each unit's residual when it is left out: its own over one less its leverage.
unit_residuals <- function(units, space, solved) {
  residuals <- solved$alpha / solved$diagonal
  if (length(units$knot) > nrow(residuals)) {
    residuals <- residuals[units$knot, , drop = FALSE]
    knot <- units$knot[units$partial]
    noise <- space$mu * space$variances[knot]
    residual_shares <- 1 - units$shares + units$shares * noise * solved$diagonal[knot]
    residuals[units$partial, ] <- (units$deviations + noise * solved$alpha[knot, ]) /
      residual_shares
  }
  residuals
}
