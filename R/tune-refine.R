# Local refinement of a point of the search. All ways return the best point that they met.

# Brent's method between the point's neighbours on the grid, walking on while the best value
# lies at an end of the bracket.
refine_line <- function(try_point, point, moving, range, precision) {
  origin <- point[moving][1]
  shifted <- function(value) point + moving * (value - origin)
  loss <- function(value) min(try_point(shifted(value)), .Machine$double.xmax)
  step <- if (length(range$grid) > 1) range$grid[2] - range$grid[1] else 1
  centre <- origin
  lowest <- loss(centre)
  repeat {
    ends <- c(max(centre - step, range$lower), min(centre + step, range$upper))
    inner <- stats::optimize(loss, ends, tol = sqrt(precision) / 30)
    if (inner$objective >= lowest) {
      break
    }
    gain <- lowest - inner$objective
    at_end <- abs(inner$minimum - centre) > 0.95 * step
    centre <- inner$minimum
    lowest <- inner$objective
    if (!at_end || gain < precision) break
  }
  shifted(centre)
}

# L-BFGS-B along the `axes`, with the objective's gradient or else forward differences.
refine_jointly <- function(try_point, point, axes, limits, settings) {
  moved <- function(shift) point + c(0, shift)[axes + 1]
  members <- lapply(seq_len(max(axes)), function(axis) which(axes == axis))
  by_axis <- function(values, join) vapply(members, function(own) join(values[own]), 0)
  best <- list(loss = Inf, point = point)
  last <- NULL
  evaluate <- function(shift) {
    if (identical(shift, last$shift)) {
      return(last)
    }
    loss <- try_point(moved(shift), settings$gradient)
    slope <- if (!is.finite(loss)) {
      numeric(length(shift))
    } else if (settings$gradient) {
      by_axis(attr(loss, "gradient"), sum)
    } else {
      forward_differences(function(nearby) try_point(moved(nearby)), shift, as.double(loss))
    }
    if (loss < best$loss) {
      best <<- list(loss = as.double(loss), point = moved(shift))
    }
    # A failed point looks like a wall, from which the line search backs away.
    last <<- list(
      shift = shift,
      loss = min(loss, best$loss + 1),
      slope = replace(slope, !is.finite(slope), 0)
    )
    last
  }
  first <- evaluate(numeric(max(axes)))
  # The method's first step is the gradient itself, so scale that to a sensible length.
  scale <- 2 * max(abs(first$slope))
  if (!is.finite(first$loss) || scale < settings$precision) {
    return(point)
  }
  stats::optim(
    first$shift,
    function(shift) evaluate(shift)$loss - first$loss,
    function(shift) evaluate(shift)$slope,
    method = "L-BFGS-B",
    lower = by_axis(limits$lower - point, max),
    upper = by_axis(limits$upper - point, min),
    control = list(
      fnscale = scale,
      factr = settings$precision / max(scale, 0.05) / .Machine$double.eps,
      maxit = settings$steps %||% 60,
      lmm = 20
    )
  )
  best$point
}

# Quasi-Newton steps in the bandwidths' common multiple and the other parameter. Their valley is
# long and narrow, and `optim()` cannot be told its `curvature`, so it is slow or stops short there.
refine_in_valley <- function(try_point, point, limits, settings) {
  last <- length(point)
  evaluate <- function(point) {
    loss <- try_point(point, TRUE)
    list(point = point, loss = as.double(loss), slope = tied_slope(attr(loss, "gradient")))
  }
  best <- evaluate(point)
  curvature <- settings$curvature
  longest <- c(0.7, 2.5)
  trust <- 1
  for (turn in seq_len(settings$steps %||% 40)) {
    if (!is.finite(best$loss) || !is_computable(best$slope)) {
      break
    }
    reach <- trust * longest
    down <- limits$lower - best$point
    up <- limits$upper - best$point
    lower <- c(max(down[-last], -reach[1]), max(down[last], -reach[2]))
    upper <- c(min(up[-last], reach[1]), min(up[last], reach[2]))
    step <- least_in_box(best$slope, curvature, lower, upper)
    if (-quadratic(step, best$slope, curvature) < settings$precision) {
      break
    }
    tried <- evaluate(best$point + rep(step, c(last - 1, 1)))
    curvature <- updated_curvature(curvature, step, tried$slope - best$slope)
    if (tried$loss < best$loss) {
      best <- tried
      trust <- min(2 * trust, 1)
    } else {
      trust <- max(abs(step) / longest) / 2
    }
  }
  best$point
}

# The slopes along the common multiple and the other parameter.
tied_slope <- function(slope) {
  if (is.null(slope)) c(NA, NA) else c(sum(slope[-length(slope)]), slope[length(slope)])
}

quadratic <- function(step, slope, curvature) sum(step * (slope + curvature %*% step / 2))

# The BFGS update. Where the score was not convex along the step, the next may be longer.
updated_curvature <- function(curvature, step, change) {
  along <- sum(change * step)
  expected <- curvature %*% step
  updated <- curvature + tcrossprod(change) / along - tcrossprod(expected) / sum(expected * step)
  if (is_computable(updated) && min(along, updated[c(1, 4)]) > 0) updated else curvature / 2
}

# Rounding can make a slope so large that its square would overflow.
is_computable <- function(values) !anyNA(values) && all(abs(values) < 1e100)

# A convex quadratic in two variables is least at its own minimum, or else on an edge of the box.
least_in_box <- function(slope, curvature, lower, upper) {
  own <- c(curvature[1], curvature[4])
  cross <- curvature[2]
  step <- (cross * slope[2:1] - own[2:1] * slope) / (own[1] * own[2] - cross^2)
  if (isTRUE(all(step >= lower & step <= upper))) {
    return(step)
  }
  on_edge <- function(axis, end) {
    other <- 3 - axis
    free <- min(max(-(slope[other] + cross * end) / own[other], lower[other]), upper[other])
    if (axis == 1) c(end, free) else c(free, end)
  }
  steps <- Map(on_edge, c(1, 2, 1, 2), c(lower, upper))
  steps[[which.min(vapply(steps, quadratic, 0, slope, curvature))]]
}

forward_differences <- function(loss, at, value, step = 1e-4) {
  vapply(seq_along(at), function(j) (loss(replace(at, j, at[j] + step)) - value) / step, numeric(1))
}
