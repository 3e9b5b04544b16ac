# The two searches that every fitter shares: over real numbers, and over whole ones.

# A local minimum of `loss(point)` between `lower` and `upper`, starting from 0, where a step of 1
# is a long one. The search ends where it expects to gain less than `precision`. A loss that is not
# finite loses. With `gradient`, the loss has that attribute, which may be a function that gives it.
minimise <- function(objective, lower, upper, gradient = FALSE, precision = 1e-7, steps = 100) {
  if (length(lower) == 1) {
    return(minimise_line(function(points) vapply(points, objective, 0), lower, upper, precision))
  }
  best <- list(point = numeric(length(lower)), objective = Inf)
  last <- NULL
  evaluate <- function(point) {
    if (!identical(point, last$point)) {
      last <<- NULL
      last <<- list(point = point, objective = if (anyNA(point)) Inf else objective(point))
      if (isTRUE(last$objective < best$objective)) {
        best <<- list(point = point, objective = as.double(last$objective))
      }
    }
    last$objective
  }
  slopes <- function(point) {
    value <- evaluate(point)
    found <- if (gradient) {
      value_of(attr(value, "gradient"))
    } else {
      differences(objective, point, c(value), upper)
    }
    # Rounding can make a slope so large that its square would overflow.
    usable <- which(abs(as.double(found)) < 1e100)
    replace(numeric(length(point)), usable, found[usable])
  }
  first <- c(evaluate(best$point))
  # `nlminb()` starts from a curvature of 1, where ours is nearer 1 / 20. Its tolerance is relative,
  # so the loss is kept far from 0. On a rough loss it would go on halving a step that fails.
  control <- list(iter.max = steps, eval.max = 2 * steps, rel.tol = precision * 20 / 1000)
  callCC(function(finish) {
    scaled <- function(point) {
      value <- min(evaluate(point), Inf, na.rm = TRUE)
      if (value > best$objective && isTRUE(sum((point - best$point)^2) < precision)) {
        finish(NULL)
      }
      1000 + 20 * (value - first)
    }
    steep <- function(point) 20 * slopes(point)
    if (is.finite(first)) {
      stats::nlminb(best$point, scaled, steep, control = control, lower = lower, upper = upper)
    }
  })
  best$point
}

differences <- function(objective, point, value, upper = Inf, step = 1e-3) {
  steps <- ifelse(point + step > upper, -step, step)
  vapply(
    seq_along(point),
    function(j) objective(replace(point, j, point[j] + steps[j])) - value,
    0
  ) /
    steps
}

# In one variable: strides downhill until the least is bracketed, and then takes the vertices of
# parabolas, with `polish` a last one too. `losses(points)` may share work among the first three.
minimise_line <- function(objectives, lower, upper, precision, polish = TRUE) {
  points <- numeric()
  values <- numeric()
  new <- unique(pmin.int(pmax.int(c(-1, 0, 1), lower), upper))
  step <- NA
  while (length(new) > 0) {
    sorted <- order(c(points, new))
    values <- c(values, objectives(new))[sorted]
    values[is.na(values)] <- Inf
    points <- c(points, new)[sorted]
    best <- last_minimum(values, 0)
    if (is.null(step) || length(points) %in% c(1, 40) || !is.finite(values[best])) {
      break
    }
    curve <- parabola_at(points - points[best], values - values[best])
    step <- step_on_line(curve, precision)
    new <- points[best] + (step %||% curve$vertex[polish & curve$inside])
    new <- setdiff(pmin.int(pmax.int(new, lower), upper), points)
  }
  points[best]
}

# The parabola through the best point and the two nearest, which are `away` from it and `rise` above
# it. `gaps` are the steps to its neighbours, or 0 on a side where it has none.
parabola_at <- function(away, rise) {
  near <- order(abs(away))[2:3]
  slopes <- rise[near] / away[near]
  bend <- (slopes[2] - slopes[1]) / (away[near[2]] - away[near[1]])
  slope <- slopes[1] - bend * away[near[1]]
  best <- which(away == 0)[1]
  gaps <- c(0, away, 0)[best + c(0, 2)]
  vertex <- if (isTRUE(bend > 0)) -slope / bend / 2 else NA
  inside <- isTRUE(vertex > gaps[1] && vertex < gaps[2])
  list(slope = slope, bend = bend, vertex = vertex, gaps = gaps, inside = inside, rise = rise[near])
}

# NULL where the loss is flat, or little more is to be gained.
step_on_line <- function(curve, precision) {
  gain <- function(step) -step * (curve$slope + curve$bend * step)
  wider <- curve$gaps[which.max(abs(curve$gaps))]
  if (all(curve$rise < precision, na.rm = TRUE) || abs(wider) < 1e-5) {
    NULL
  } else if (!curve$inside && any(curve$gaps == 0)) {
    stride <- -sign(wider) * min(max(1, 1.5 * abs(wider)), 4)
    if (!isTRUE(gain(stride * min(1, abs(curve$vertex / stride), na.rm = TRUE)) < precision)) stride
  } else if (!curve$inside) {
    0.38 * wider
  } else if (gain(curve$vertex) > precision) {
    curve$vertex
  } else if (curve$rise[1] > 100 * precision) {
    # A parabola through distant points may put its vertex here by accident.
    sign(wider) * min(sqrt(10 * precision / curve$bend), abs(wider) / 2)
  }
}

# Scores the batches of `rungs` in turn, by `scores(numbers)`, until the highest is `reach` times
# the last that lowered the score by the share `gain`. Ladders of the finer `ratios` then fill in
# around the best. The result has the best `number` and `score`.
minimise_whole <- function(scores, rungs, reach = Inf, gain = 0, ratios = NULL) {
  numbers <- NULL
  values <- NULL
  add <- function(new) {
    found <- if (length(new) > 0) scores(new)
    sorted <- order(c(numbers, new))
    values <<- c(values, replace(found, is.na(found), Inf))[sorted]
    numbers <<- c(numbers, new)[sorted]
    last_minimum(values)
  }
  useful <- list(score = Inf)
  for (batch in rungs) {
    best <- add(batch)
    if (values[best] <= useful$score - gain * abs(values[best]) || !is.finite(values[best])) {
      useful <- list(number = numbers[best], score = values[best])
    }
    if (max(numbers) >= reach * useful$number) break
  }
  for (ratio in ratios) {
    ends <- numbers[pmin(pmax(best + c(-1, 1), 1), length(numbers))]
    best <- add(setdiff(whole_ladder(ends[1], ends[2], ratio), numbers))
  }
  list(number = numbers[best], score = values[best])
}

# Whole numbers from `from` to `to`, each about `ratio` times the last.
whole_ladder <- function(from, to, ratio) {
  as.integer(unique(round(log_grid(from, to, ceiling(log(to / from) / log(ratio)) + 1))))
}
