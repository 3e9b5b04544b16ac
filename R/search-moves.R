# Newton's method finds the nearest peak of the likelihood. A *move* looks for a higher one: it
# takes a stage (R/search-stage.R), the `best` evaluation so far and the number of a `term`, and
# returns the best evaluation afterwards. R/search-forms.R has the moves that change a blend's form.

# The one rule by which a `rival` replaces the `best`: it must gain more than its `price` in log
# posterior density.
is_better <- function(rival, best, stage, price = 0.5) {
  isTRUE(rival$objective < objective_to_beat(best, stage, price))
}

log_density_gain <- function(rival, best, stage) {
  (best$objective - rival$objective) * best$observations * stage$problem$pooled$n_responses / 2
}

objective_to_beat <- function(best, stage, price) {
  best$objective - 2 * price / (best$observations * stage$problem$pooled$n_responses)
}

# Whether a term has several parts or an unknown period. Its likelihood then has a peak for each way
# to share the signal among the parts.
has_open_parts <- function(parameters, term) {
  table <- parameters$table
  own <- table$searched & table$term == term
  is_term_weight <- table$amplitude & length(parameters$forms) > 1
  any(own & (table$role == "period" | table$role == "weight" & !is_term_weight)) ||
    length(unique(table$node[term_rows(parameters, term)])) > 1
}

has_steps_in <- function(parameters, term) isTRUE(parameters$forms[[term]]$steps)

# The first peak, from starts that suit the kernel.
first_maximum <- function(stage, parameters) {
  has_several <- length(parameters$forms) > 1
  rows <- searched_rows(parameters)
  start <- replace(parameters$table$value, rows, 1.4 * parameters$table$unit[rows])
  if (has_several || has_steps_in(parameters, 1)) {
    # Steps leave one peak, and the moves give each of several terms its other starts.
    start <- with_signal(start, parameters, 1, if (has_several) 1 else 1 / 0.07)
    return(maximise(stage, with_freest_bandwidths(stage, parameters, start), list(start), 20))
  }
  if (has_open_parts(parameters, 1)) {
    return(maximise(stage, parameters, grid_thetas(parameters, roles = "lambda"), 30))
  }
  # Pixels are better measured by their ranges than by their spreads.
  by_ranges <- length(rows) >= 10 && stage$problem$search == "auto"
  units <- if (by_ranges) range_bandwidths(parameters, stage$design)
  tables <- c(
    list(parameters),
    lapply(units, with_ranges, parameters = parameters, problem = stage$problem)
  )
  ties <- if (length(rows) > 2) "leaf" else stage$ties
  best <- best_evaluation(lapply(tables, function(parameters) {
    maximise(stage, parameters, grid_thetas(with_first_scan(parameters, stage)), 20, ties)
  }))
  if (ties == stage$ties) {
    return(best)
  }
  # With a tiny lambda, the predictors that do not matter would stay to fit the noise.
  start <- replace(best$theta, rows, pmin(best$theta, 3 * best$parameters$table$unit)[rows])
  start <- with_signal(start, best$parameters, 1, 1 / 3, 100)
  maximise(stage, with_freest_bandwidths(stage, best$parameters, start), list(start), 20)
}

# Newton's steps reach further than a search without derivatives does, so they need fewer starts.
with_first_scan <- function(parameters, stage) {
  if (stage$problem$model$algorithm != "kalman" && length(parameters$scan$lambda) == 4) {
    parameters$scan$bandwidth <- utils::head(parameters$scan$bandwidth, 4)
    parameters$scan$lambda <- c(1e-3, 0.1, 3)
  }
  parameters
}

# A Newton step costs the cube of the parameters. Beyond `most_blended` bandwidths, those that the
# likelihood at `theta` is least eager to narrow move together, as the prior would keep them.
with_freest_bandwidths <- function(stage, parameters, theta) {
  rows <- searched_rows(parameters)
  search <- if (length(rows) > most_blended) stage_search(stage, parameters)
  if (!isTRUE(search$gradient)) {
    return(parameters)
  }
  slopes <- search$try(theta, TRUE)$gradient()[rows]
  table <- parameters$table
  others <- table$column[rows[rank(-slopes, ties.method = "max") > most_blended]]
  with_rows(
    parameters,
    table$role %in% c("bandwidth", "stretch") & table$column %in% others,
    tied = TRUE
  )
}

# A move. A family's first working rows have too large a dispersion, which can take a random
# intercept's variance so near 0 that it has no gradient to bring it back.
revive_groups <- function(stage, best, term) {
  problem <- stage$problem
  start <- with_signal(best$theta, best$parameters, term, 0.03, Inf)
  is_lost <- !is.null(stage$dispersion) &&
    are_random_terms(problem$terms[term], problem$design) &&
    any(abs(log(start / best$theta)) > 2, na.rm = TRUE)
  rival <- if (is_lost) maximise(stage, best$parameters, list(start))
  if (is_better(rival, best, stage, 0)) rival else best
}

# A move. A season that the package added (R/model-seasons.R) must gain its price, or its weight is
# fixed at nearly 0.
try_without_season <- function(stage, best, term) {
  table <- best$parameters$table
  weight <- which(table$term == term & table$amplitude & table$searched)
  if (!are_season_terms(stage$problem$terms[term]) || length(weight) == 0) {
    return(best)
  }
  theta <- replace(best$theta, weight, table$lower[weight])
  rows <- c(weight, term_rows(best$parameters, term))
  parameters <- with_rows(best$parameters, rows, searched = FALSE, value = theta[rows])
  goal <- objective_to_beat(best, stage, -noise_price)
  rival <- maximise(c(stage, goal = goal), parameters, list(theta))
  if (is_better(rival, best, stage, -noise_price)) rival else best
}

# A move. Each unknown period takes the peak of the periodogram at which a short search does best.
try_periods <- function(stage, best, term) {
  for (row in term_rows(best$parameters, term, "period")) {
    table <- best$parameters$table
    own <- table$term == term
    fresh <- replace(best$theta, own, table$value[own])
    for (period in best$parameters$peaks[[row]][-1]) {
      parameters <- with_period(best$parameters, row, period)
      radii <- circle_radii(parameters)
      rows <- intersect(term_rows(parameters, term), which(is.finite(radii)))
      parameters <- with_rows(
        parameters,
        rows,
        unit = radii[rows],
        value = radii[rows],
        upper = 30 * radii[rows]
      )
      start <- with_signal(
        replace(fresh, c(row, rows), c(period, radii[rows])),
        parameters,
        term,
        1,
        100
      )
      rival <- maximise(stage, parameters, list(start), if (stage$engine == "nodes") 1 else 6)
      # A multiple of the true period fits about as well, so a mere tie must not do.
      if (is_better(rival, best, stage, 3)) best <- maximise(stage, parameters, list(rival$theta))
    }
  }
  best
}

# A move for a term with open parts. It takes a few steps from each of the best of many scattered
# starts, and finishes the best end.
try_scattered <- function(stage, best, term) {
  parameters <- best$parameters
  if (
    !has_open_parts(parameters, term) ||
      length(term_rows(parameters, term, "weight")) + length(term_rows(parameters, term)) <= 2
  ) {
    return(best)
  }
  search <- stage_search(stage, parameters)
  thetas <- scattered_thetas(parameters, best$theta, term)
  objectives <- vapply(thetas, function(theta) search$try(theta)$objective, 0)
  starts <- thetas[utils::head(order(objectives), 5)]
  ends <- lapply(starts, function(start) tune(search, list(start), steps = 10)$theta)
  best_evaluation(list(
    maximise(stage, parameters, ends, 30),
    maximise(stage, parameters, list(best$theta), 30)
  ))
}

# Values for a `term` that fill the usual ranges evenly, by an additive sequence that generalises
# the golden ratio's.
scattered_thetas <- function(parameters, theta, term = 1) {
  table <- parameters$table
  ends <- rbind(
    bandwidth = c(0.03, 3),
    weight = c(1e-3, 1),
    lambda = c(1e-4, 1),
    amplitude = c(0.1, 1e4)
  )
  kinds <- match(ifelse(table$amplitude, "amplitude", table$role), rownames(ends))
  axes <- search_axes(parameters) * (!is.na(kinds) & table$term %in% c(0, term))
  axes <- match(axes, unique(axes[axes > 0]), 0)
  n_axes <- max(axes, 1)
  root <- stats::uniroot(function(x) x^(n_axes + 1) - x - 1, c(1, 2), tol = 1e-10)$root
  lapply(0:min(5 * max(axes), 60), function(k) {
    share <- c(0, (0.5 + k / root^seq_len(n_axes)) %% 1)[axes + 1]
    unname(ifelse(axes > 0, table$unit * ends[kinds, 1]^(1 - share) * ends[kinds, 2]^share, theta))
  })
}

# A move. What a wide bandwidth or a small sample took for noise may be detail. Along ever narrower
# bandwidths that shows as a second dip in the objective, and Newton's method then starts from
# there.
try_narrower <- function(stage, best, term) {
  parameters <- best$parameters
  table <- parameters$table
  rows <- term_rows(parameters, term)
  if (
    length(rows) == 0 ||
      has_open_parts(parameters, term) ||
      length(rows) > 3 && has_steps_in(parameters, term)
  ) {
    return(best)
  }
  base <- with_signal(best$theta, parameters, term, 2)
  # What passed for errors that are correlated in time may be detail too.
  if (!is.null(stage$design$correlation$times) && is.null(stage$keeps)) {
    base[searched_rows(parameters, "rho")] <- exp(-2)
  }
  if (length(rows) > 3) {
    return(try_narrow_start(stage, best, term, base))
  }
  multiples <- alike_multiples(best, rows)
  finer <- finer_multiples(length(rows), nrow(stage$design$x), min(multiples))
  widths <- lapply(finer, function(to) {
    pmax(to / min(multiples) * multiples * table$unit[rows], table$lower[rows])
  })
  thetas <- combined_thetas(list(base), rows, widths)
  search <- stage_search(stage, parameters)
  objectives <- vapply(thetas, function(theta) search$try(theta)$objective, 0)
  dips <- which(
    objectives < best$objective + 2 / best$observations | c(FALSE, diff(objectives) < 0)
  )
  rival <- if (length(dips) > 0) {
    maximise(stage, parameters, thetas[dips[which.min(objectives[dips])]])
  }
  if (is_better(rival, best, stage)) rival else best
}

# A move, the opposite of `try_narrower()`. A curve that turns every few steps may be following
# errors that are correlated in time. The rival starts from a trend, with strongly correlated
# errors.
try_wider <- function(stage, best, term) {
  parameters <- best$parameters
  rows <- term_rows(parameters, term)
  is_narrow <- length(rows) == 1 &&
    is_correlated_along(stage$design, parameters$table$column[rows]) &&
    is.null(stage$keeps) &&
    length(searched_rows(parameters, "rho")) > 0 &&
    multiples_of(best)[rows] < 0.3
  if (!is_narrow) {
    return(best)
  }
  start <- with_signal(replace(best$theta, rows, parameters$table$unit[rows]), parameters, term, 1)
  start[searched_rows(parameters, "rho")] <- 4
  start[searched_rows(parameters, "share")] <- 1
  rival <- maximise(stage, parameters, list(start))
  price <- function(found) fine_curve_price(found$theta[rows] / stage$design$correlation$step)
  if (is_better(rival, best, stage, price(rival) - price(best))) rival else best
}

# The log likelihood that a curve must gain if its bandwidth is only a few `steps` of time, because
# correlated errors can be just as likely. Without this price, such a curve is chosen for one in
# twenty samples of AR(1) errors of 0.7.
fine_curve_price <- function(steps) 4 * max(log(10 / steps), 0)

# In many predictors the detail lies in a few of them, which no one narrower multiple shows. So
# where much of the variance was taken for noise, each predictor is tried narrow with the others
# wide.
try_narrow_start <- function(stage, best, term, base) {
  parameters <- best$parameters
  table <- parameters$table
  rows <- term_rows(parameters, term)
  is_noisy <- identical(with_signal(best$theta, parameters, term, 0, 10), best$theta)
  if (!is_noisy || stage$ties != "each" || nrow(stage$design$x) > first_sample_rows) {
    return(best)
  }
  wide <- replace(base, rows, 3 * table$unit[rows])
  free <- utils::head(rows[order(multiples_of(best)[rows])], 20)
  starts <- lapply(free, function(row) replace(wide, row, 0.4 * table$spread[row]))
  rival <- maximise(stage, parameters, starts, 20)
  if (is_better(rival, best, stage, 1.5)) rival else best
}

# A move. Among many predictors the rows are all about equally far apart, so a part of the kernel is
# white, and the likelihood cannot tell it from the noise. The noise is then the simpler account, so
# it stands unless the signal is clearly the better.
try_noisier <- function(stage, best, term) {
  is_unclear <- is.null(stage$dispersion) &&
    is.null(stage$folds) &&
    length(term_rows(best$parameters, term)) > 2 &&
    isTRUE(best$noise < 0.6 * best$score) &&
    best$score > 0.5 * mean(centred_response(stage$model, stage$systems[[1]]$design)^2)
  start <- with_signal(best$theta, best$parameters, term, 0, 0.1)
  rival <- if (is_unclear) maximise(stage, best$parameters, list(start))
  if (is_better(rival, best, stage, -noise_price)) rival else best
}

# The multiples of the bandwidths in `rows`. A predictor that a trend does not need may matter in
# the detail, so none is left more than three times as wide as another.
alike_multiples <- function(evaluation, rows) {
  multiples <- multiples_of(evaluation)[rows]
  pmin(multiples, 3 * min(multiples, 1e3))
}

# Multiples of a bandwidth's unit, from below `multiple` to about the spacing of the rows.
finer_multiples <- function(n_columns, n_rows, multiple) {
  finer <- min(multiple, 1) / c(outer(c(3, 10), 10^(0:5)))
  finer[finer > 4 / n_rows^(1 / n_columns) | seq_along(finer) <= 4]
}

# A move. A very wide bandwidth has no gradient to bring it back, though its predictor may prove to
# matter once stronger ones are fitted. So such predictors are brought within reach, to see which
# of them the likelihood would narrow further.
recall_predictors <- function(stage, best, term) {
  parameters <- best$parameters
  rows <- term_rows(parameters, term)
  near <- 20 * min(multiples_of(best)[rows], Inf) * parameters$table$unit[rows]
  far <- best$theta[rows] > 2 * near
  search <- if (length(rows) > 2 && stage$ties == "each" && any(far)) {
    stage_search(stage, parameters)
  }
  if (!isTRUE(search$gradient)) {
    return(best)
  }
  slopes <- search$try(replace(best$theta, rows[far], near[far]), TRUE)$gradient()[rows]
  back <- which(far & slopes * best$observations > 4)
  start <- replace(best$theta, rows[back], near[back] / 3)
  rival <- if (length(back) > 0) maximise(stage, parameters, list(start), 10)
  if (is_better(rival, best, stage, (length(back) + 3) / 2)) {
    recall_predictors(stage, rival, term)
  } else {
    best
  }
}

# A move. The prior keeps a predictor that does not matter from leaving altogether, and many such
# add up to noise. So the widest bandwidths become Inf where the likelihood alone does not mind.
drop_predictors <- function(stage, best, term) {
  parameters <- best$parameters
  rows <- term_rows(parameters, term)
  if (length(rows) <= 2 || stage$ties != "each" || has_steps_in(parameters, term)) {
    return(best)
  }
  plain <- stage_search(replace(stage, "has_prior", FALSE), parameters)
  without_widest <- function(found) {
    multiples <- multiples_of(found)[rows]
    least <- stats::ave(multiples, parameters$table$node[rows], FUN = min)
    widest <- unique(lapply(c(Inf, 100, 30, 10), function(by) rows[multiples > by * least]))
    best_evaluation(lapply(widest, function(rows) {
      rival <- plain$try(replace(found$theta, rows, Inf))
      replace(rival, "objective", rival$objective - length(rows) / found$observations)
    }))
  }
  is_named <- is.null(stage$problem$terms[[term]]$open)
  is_few <- is_named && nrow(stage$design$x) <= first_sample_rows
  if (!is_few && max(multiples_of(best)[rows]) <= 10 * min(multiples_of(best)[rows])) {
    return(best)
  }
  chosen <- without_widest(best)
  # A named kernel can follow a straight effect only by a very wide bandwidth, which the prior
  # resists. So a looser one proposes which to drop on few rows, and fits those that stay.
  loose <- replace(stage, "looseness", 3)
  if (is_few) {
    rival <- without_widest(maximise(loose, parameters, list(best$theta), 20))
    if (is_better(rival, chosen, stage, 0.75 * length(rows))) chosen <- rival
  }
  if (identical(chosen$theta, best$theta)) {
    return(best)
  }
  if (is_named) {
    chosen <- maximise(c(loose, tightness = 0.2), parameters, list(chosen$theta))
  }
  stage_search(stage, parameters)$try(chosen$theta)
}
