# Newton's method for a search whose evaluations have a `curvature` beside their gradient. It needs
# about ten evaluations for hundreds of parameters, where `minimise()` needs a hundred.

# The best evaluation along the `axes`, by the damped steps of Levenberg and Marquardt.
refine_by_newton <- function(search, theta, axes, steps) {
  all_axes <- axes
  rows <- which(axes > 0)
  axes <- axes[rows]
  best <- search$try(theta, TRUE)
  damping <- first_damping(best)
  secants <- list()
  local <- NULL
  for (step in seq_len(steps * is.finite(best$objective))) {
    before <- local
    local <- local_quadratic(best, all_axes)
    if (!is.null(before)) {
      secant <- list(move = local$point - before$point, change = local$gradient - before$gradient)
      secants <- utils::tail(c(secants, list(secant)), 2)
    }
    local$curvature <- Reduce(with_secant, secants, local$curvature)
    found <- damped_step(search, best, local, rows, axes, damping)
    gain <- best$objective - found$evaluation$objective
    best <- found$evaluation
    damping <- found$damping
    if (gain < search$precision) break
  }
  without_derivatives(best)
}

# As much as a prior of standard deviation 1 in each logarithm.
first_damping <- function(evaluation) 2 / evaluation$observations

# A better `evaluation`, or the same where there is little to gain, and the `damping` to go on with.
damped_step <- function(search, evaluation, local, rows, axes, damping) {
  lower <- search$parameters$table$lower[rows]
  upper <- search$parameters$table$upper[rows]
  values <- evaluation$theta[rows]
  blocked <- ifelse(local$gradient[axes] > 0, values <= lower, values >= upper)
  for (attempt in 1:5) {
    move <- damped_move(local, setdiff(axes, axes[blocked]), damping)
    expected <- expected_gain(local, move)
    settled <- all(attempt == 1, damping <= first_damping(evaluation), expected < search$precision)
    is_hopeless <- isTRUE(evaluation$objective - 3 * expected > search$goal)
    if (is.na(expected) || settled || is_hopeless) {
      break
    }
    moved <- pmin.int(pmax.int(values * exp(move[axes]), lower), upper)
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

# The `gradient` and `curvature` of the objective along the `axes`, at the evaluation's `point`.
local_quadratic <- function(evaluation, axes) {
  list(
    point = log(evaluation$theta)[axes > 0 & !duplicated(axes)],
    gradient = c(along_axes(rbind(evaluation$gradient()), axes)),
    curvature = evaluation$curvature(axes)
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
damped_move <- function(local, free, damping) {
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
