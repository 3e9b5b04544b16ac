# Newton's method for a search whose trials have a `curvature` beside their gradient. It needs about
# ten trials for hundreds of parameters, where `minimise()` needs a hundred.

# The best trial along the `axes`, by the damped steps of Levenberg and Marquardt.
refine_by_newton <- function(search, setting, axes, steps) {
  rows <- which(axes > 0)
  axes <- axes[rows]
  best <- search$try(setting, TRUE)
  damping <- first_damping(best)
  secants <- list()
  local <- NULL
  for (step in seq_len(steps * is.finite(best$loss))) {
    before <- local
    local <- along_axes(best, rows, axes)
    if (!is.null(before)) {
      secant <- list(move = local$point - before$point, change = local$gradient - before$gradient)
      secants <- utils::tail(c(secants, list(secant)), 2)
    }
    local$curvature <- Reduce(with_secant, secants, local$curvature)
    found <- damped_step(search, best, local, rows, axes, damping)
    gain <- best$loss - found$trial$loss
    best <- found$trial
    damping <- found$damping
    if (gain < search$precision) break
  }
  without_derivatives(best)
}

# As much as a prior of standard deviation 1 in each logarithm.
first_damping <- function(trial) 2 / trial$observations

# A better `trial`, or the same where there is little to gain, and the `damping` to go on with.
damped_step <- function(search, trial, local, rows, axes, damping) {
  lower <- search$plan$table$lower[rows]
  upper <- search$plan$table$upper[rows]
  values <- trial$setting[rows]
  blocked <- ifelse(local$gradient[axes] > 0, values <= lower, values >= upper)
  for (attempt in 1:5) {
    move <- damped_move(local, setdiff(axes, axes[blocked]), damping)
    expected <- -sum(move * (local$gradient + local$curvature %*% move / 2))
    settled <- all(attempt == 1, damping <= first_damping(trial), expected < search$precision)
    if (is.na(expected) || settled) {
      break
    }
    moved <- pmin.int(pmax.int(values * exp(move[axes]), lower), upper)
    other <- search$try(replace(trial$setting, rows, moved), TRUE)
    damping <- next_damping(damping, (trial$loss - other$loss) / expected, first_damping(trial))
    if (other$loss < trial$loss) {
      return(list(trial = other, damping = damping))
    }
    # On many rows the damping is far below the curvature, and must reach it to shorten the step.
    damping <- max(damping, sum(move * local$curvature %*% move) / sum(move^2))
  }
  list(trial = trial, damping = damping)
}

along_axes <- function(trial, rows, axes) {
  by_axis <- function(values) if (anyDuplicated(axes)) rowsum(values, axes) else values
  list(
    point = log(trial$setting[rows])[!duplicated(axes)],
    gradient = c(by_axis(trial$gradient()[rows])),
    curvature = by_axis(t.default(by_axis(trial$curvature()[rows, rows, drop = FALSE])))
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
  pmin.int(pmax.int(move, -1.5), 1.5)
}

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
without_derivatives <- function(trial) trial[!names(trial) %in% c("gradient", "curvature")]
