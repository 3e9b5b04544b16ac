# Newton's method for a search whose evaluations have a `curvature` beside their gradient. It needs
# about ten evaluations for hundreds of parameters, where `minimise()` needs a hundred.

# The best evaluation along the `axes`, by the damped steps of Levenberg and Marquardt. A search
# with a `goal` gives up once that objective is out of reach.
refine_by_newton <- function(search, theta, axes, steps) {
  best <- search$try(theta, TRUE)
  damping <- first_damping(best)
  secants <- list()
  local <- NULL
  for (step in seq_len(steps * is.finite(best$objective))) {
    before <- local
    local <- local_slope(best, axes, search$parameters$table)
    if (!is.null(before)) {
      secant <- list(move = local$point - before$point, change = local$gradient - before$gradient)
      secants <- utils::tail(c(secants, list(secant)), 2)
      # A new curvature costs as much as an evaluation, so it is not worked out where a step would
      # gain little even at half the last one.
      local$curvature <- with_secant(before$curvature, secant) / 2
      if (has_little_to_gain(search, best, local, damping)) break
    }
    local$curvature <- Reduce(with_secant, secants, best$curvature(axes))
    if (has_little_to_gain(search, best, local, damping)) {
      break
    }
    found <- damped_step(search, best, local, axes, damping)
    gain <- best$objective - found$evaluation$objective
    best <- found$evaluation
    damping <- found$damping
    if (gain < search$precision) break
  }
  without_derivatives(best)
}

# As much as a prior of standard deviation 1 in each logarithm.
first_damping <- function(evaluation) 2 / evaluation$observations

# Later steps may add to the next one's gain, but seldom twice as much again.
has_little_to_gain <- function(search, evaluation, local, damping) {
  gain <- expected_gain(local, damped_move(local, min(damping, first_damping(evaluation))))
  !isTRUE(gain >= search$precision) || isTRUE(evaluation$objective - 3 * gain > search$goal)
}

# A better `evaluation`, or the same where none is found, and the `damping` to go on with.
damped_step <- function(search, evaluation, local, axes, damping) {
  rows <- which(axes > 0)
  table <- search$parameters$table
  for (attempt in 1:5) {
    move <- damped_move(local, damping)
    expected <- expected_gain(local, move)
    moved <- evaluation$theta[rows] * exp(move[axes])
    moved <- pmin.int(pmax.int(moved, table$lower[rows]), table$upper[rows])
    other <- search$try(replace(evaluation$theta, rows, moved), TRUE)
    damping <- next_damping(
      damping,
      (evaluation$objective - other$objective) / expected,
      first_damping(evaluation)
    )
    if (other$objective < evaluation$objective) {
      return(list(evaluation = other, damping = damping))
    }
    # On many rows the damping is far below the curvature, and must reach it to shorten the step.
    damping <- max(damping, sum(move * local$curvature %*% move) / sum(move^2))
  }
  list(evaluation = evaluation, damping = damping)
}

# The objective's `gradient` along the `axes`, at the evaluation's `point`. The axes that it does
# not push against a bound of the `table` are `free`.
local_slope <- function(evaluation, axes, table) {
  gradient <- c(along_axes(rbind(evaluation$gradient()), axes))
  theta <- evaluation$theta
  blocked <- ifelse(c(0, gradient)[axes + 1] > 0, theta <= table$lower, theta >= table$upper)
  list(
    point = log(theta)[axes > 0 & !duplicated(axes)],
    gradient = gradient,
    free = setdiff(axes, c(0, axes[blocked]))
  )
}

# The information is only the curvature to expect. Along a `move` that was made, the gradient's
# `change` shows the real one, which the BFGS formula puts in its place, damped to stay positive.
with_secant <- function(curvature, secant) {
  expected <- c(curvature %*% secant$move)
  modelled <- sum(secant$move * expected)
  seen <- sum(secant$move * secant$change)
  if (!isTRUE(modelled > 0 && is.finite(seen))) {
    return(curvature)
  }
  share <- if (seen < 0.2 * modelled) 0.8 * modelled / (modelled - seen) else 1
  change <- share * secant$change + (1 - share) * expected
  curvature - tcrossprod(expected) / modelled + tcrossprod(change) / sum(secant$move * change)
}

# On a log scale the curvature has a further term of the gradient's size, which the information
# lacks. No parameter moves by more than a factor of e^1.5. Rounding may leave no step to take.
damped_move <- function(local, damping) {
  free <- local$free
  move <- numeric(length(local$gradient))
  square <- local$curvature[free, free, drop = FALSE] +
    diag(damping + abs(local$gradient[free]) / 4, length(free))
  move[free] <- tryCatch(solve(square, -local$gradient[free]), error = function(error) 0)
  move[!is.finite(move)] <- 0
  # Clipping only the long moves usually gains the most, but along a narrow valley it leads uphill.
  clipped <- pmin.int(pmax.int(move, -1.5), 1.5)
  shortened <- move / max(abs(move) / 1.5, 1)
  is_uphill <- expected_gain(local, clipped) < expected_gain(local, shortened) / 2
  if (isTRUE(is_uphill)) shortened else clipped
}

expected_gain <- function(local, move) -sum(move * (local$gradient + local$curvature %*% move / 2))

# `share` is how much of the expected gain the last step made.
next_damping <- function(damping, share, least) {
  if (!isTRUE(share > 0)) {
    6 * damping + least / 2
  } else if (share < 0.25) {
    3 * damping + least / 3
  } else {
    damping / if (share > 0.6) 3 else 1
  }
}

# They keep an inverse matrix alive.
without_derivatives <- function(evaluation) {
  evaluation[!names(evaluation) %in% c("gradient", "curvature")]
}
