# Newton's method for a search whose trials have a `curvature` beside their gradient. It needs about
# ten trials for hundreds of parameters, where `minimise()` needs a hundred.

# The best trial along the `axes`, by the damped steps of Levenberg and Marquardt.
refine_by_newton <- function(search, setting, axes, steps) {
  rows <- which(axes > 0)
  axes <- axes[rows]
  lower <- search$plan$table$lower[rows]
  upper <- search$plan$table$upper[rows]
  best <- search$try(setting, TRUE)
  # At first, as much as a prior of standard deviation 1 in each logarithm.
  least <- 2 / best$rows
  damping <- least
  secants <- list()
  before <- NULL
  for (step in seq_len(steps * is.finite(best$loss))) {
    local <- along_axes(best, rows, axes)
    values <- best$setting[rows]
    if (!is.null(before)) {
      moved <- log(values / before$values)[!duplicated(axes)]
      secant <- list(move = moved, change = local$gradient - before$gradient)
      secants <- utils::tail(c(secants, list(secant)), 2)
    }
    before <- list(values = values, gradient = local$gradient)
    local$curvature <- Reduce(with_secant, secants, local$curvature)
    blocked <- ifelse(local$gradient[axes] > 0, values <= lower, values >= upper)
    free <- setdiff(axes, axes[blocked])
    for (attempt in 1:5) {
      move <- damped_move(local, free, damping)
      expected <- -sum(move * (local$gradient + local$curvature %*% move / 2))
      if (is.na(expected) || attempt == 1 && damping <= least && expected < search$precision) {
        return(without_derivatives(best))
      }
      moved <- pmin.int(pmax.int(values * exp(move[axes]), lower), upper)
      trial <- search$try(replace(best$setting, rows, moved), TRUE)
      gain <- best$loss - trial$loss
      damping <- next_damping(damping, gain / expected, least)
      if (gain > 0) break
    }
    if (gain > 0) {
      best <- trial
    }
    if (gain < search$precision) break
  }
  without_derivatives(best)
}

along_axes <- function(trial, rows, axes) {
  by_axis <- function(values) if (anyDuplicated(axes)) rowsum(values, axes) else values
  list(
    gradient = c(by_axis(trial$gradient()[rows])),
    curvature = by_axis(t.default(by_axis(trial$curvature()[rows, rows, drop = FALSE])))
  )
}

# The information is only the curvature to expect. Along a `move` that was made, the gradient's
# `change` shows the real one, which the BFGS formula puts in its place (damped as by Powell 1978).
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
