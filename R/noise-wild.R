# Wild responses. A row's noise is normal with a variance of its own, which is a *multiple* of an
# ordinary row's, and the fit divides its weight by that. Two kinds of evidence raise a multiple:
# that the row lies beyond the tail of all the others, or that the errors follow Student's t. Skewed
# errors are left alone, because their large values are part of the mean.

# A step of R/noise-choice.R.
try_wild_rows <- function(state, fitter, job) {
  if (!is.null(state$family)) {
    # A family states the shape of its errors. A proportion cannot be far from its mean.
    is_whole <- is.null(state$design$counts) && length(state$errors$rows) == nrow(state$design$x)
    may_be_wild <- is_whole && !is_binomial(state$family)
    return(if (may_be_wild) try_multiples(state, beyond_the_tail, fitter, job) else state)
  }
  state <- try_multiples(state, beyond_the_tail, fitter, job)
  # Variance components are of normal errors, as in every mixed model that users compare them with.
  if (has_no_random_term(state$design)) try_multiples(state, by_error_law, fitter, job) else state
}

# `find(errors, is_first)` reads `comparable_errors()`. Its multiples and the fit are found in turn.
# A first fit hides wild rows, so there a hint will do, but the next fit must confirm it.
try_multiples <- function(state, find, fitter, job) {
  changes <- proposed_multiples(state, state, find, job)
  if (!is.null(changes$tails)) {
    # This shows without a search where heavy tails would harm, as on many real tables.
    reweighted <- at_same_tuning(state, changes, job)
    changes <- if (predicts_as_well(reweighted, state)) {
      proposed_multiples(reweighted, state, find, job)
    }
  }
  best <- state
  is_near <- FALSE
  for (round in seq_len(4 * !is.null(changes))) {
    rival <- rival_state(state, changes, fitter, job, warm = is_near)
    new <- if (!is.null(rival$errors)) proposed_multiples(rival, state, find, job)
    is_good <- !is.null(new) && predicts_as_well(rival, state)
    if (is_good) {
      best <- rival
    }
    change <- mean((1 / new$multiples - 1 / changes$multiples)^2)
    # A wild row that is still hidden can spoil the fit.
    goes_on <- if (is_good) {
      change > 0.0005 || !setequal(new$wild, changes$wild)
    } else {
      !all(new$wild %in% changes$wild)
    }
    if (!goes_on) {
      break
    }
    is_near <- change < 0.03 && setequal(new$wild, changes$wild)
    changes <- new
  }
  best
}

# The changes to the noise of a `state` that the errors of the `current` one call for, or NULL.
proposed_multiples <- function(current, state, find, job) {
  is_first <- identical(current$noise, state$noise)
  changes_for <- function(errors) {
    errors <- comparable_errors(current, without_rows(errors, state$noise[["wild"]]), job)
    found <- if (!is.null(errors)) find(errors, is_first)
    if (!is.null(found) && (is_first || !are_claims(errors$misses[found$wild], state$design$y))) {
      as_noise_changes(found, errors, state)
    }
  }
  changes <- changes_for(with_extreme_rows(current, job))
  is_sample <- length(current$errors$rows) < 0.9 * nrow(current$design$x)
  if (is_sample && !is.null(changes)) changes_for(errors_of_all_rows(current, job)) else changes
}

# Whether the `misses` of some rows are amounts that come on top of a response `y`, as claims do on
# a base cost. They are many, all above, and as unequal as amounts are.
are_claims <- function(misses, y) {
  length(misses) >= 5 &&
    all(misses > 0) &&
    min(y) >= 0 &&
    stats::mad(misses) > 0.25 * stats::median(misses)
}

# The responses of some `errors`' rows, less their left-out predictions.
left_out_misses <- function(state, errors) {
  offsets <- state$design$offset[errors$rows] %||% 0
  state$design$y[errors$rows] - inverse_link(state$fit, errors$estimates + offsets)
}

# A fit misses a step or a sharp peak by far, as it does a wild response. But such rows help to
# predict their neighbours and each other. So once they count less, the other rows' left-out
# residuals must not grow, nor their own by much. Variances are compared, because wild responses on
# one side shift all the residuals.
predicts_as_well <- function(rival, state) {
  shared <- intersect(rival$errors$rows, state$errors$rows)
  growth <- function(rows) {
    variances <- vapply(list(rival, state), left_out_variance, 0, rows)
    log(variances[1] / variances[2]) - 2 * noise_price / length(rows)
  }
  # A few rows that neither fit can predict would drown the others.
  misses <- do.call(
    pmin,
    lapply(list(rival, state), function(one) {
      abs(left_out_misses(one, one$errors)[match(shared, one$errors$rows)])
    })
  )
  others <- setdiff(shared[rank(-misses) > 0.02 * length(shared)], rival$noise[["wild"]])
  if (length(others) < 10) {
    return(!is.null(rival$errors))
  }
  isTRUE(growth(others) < 0 && growth(setdiff(shared, state$noise[["wild"]])) < log(1.5))
}

left_out_variance <- function(state, rows) {
  misses <- left_out_misses(state, state$errors)[match(rows, state$errors$rows)]
  weights <- design_weights(state$design)[rows]
  centred <- misses - stats::weighted.mean(misses, weights)
  fit_optimism(state$fit) * stats::weighted.mean(centred^2, weights)
}

# The state with other multiples and no new search, which shows at little cost that they would harm.
at_same_tuning <- function(state, changes, job) {
  state$fit$design$weights <- with_row_multiples(state$design, changes$multiples)$weights
  state$noise$multiples <- changes$multiples
  with_errors(state, job)
}

# Of many rows only a sample has errors, and a typing error need not be in it.
with_extreme_rows <- function(state, job) {
  errors <- state$errors
  y <- c(response_less_offset(state$design))
  reach <- range(errors$estimates) + c(-8, 8) * errors$size
  if (length(errors$rows) >= length(y) || min(y) > reach[1] && max(y) < reach[2]) {
    return(errors)
  }
  rows <- setdiff(c(which.min(y), which.max(y)), errors$rows)
  if (length(rows) == 0) {
    return(errors)
  }
  estimates <- c(quietly(estimate_at(state$fit, state$design$x[rows, , drop = FALSE], job)))
  more <- list(rows = rows, estimates = estimates, shares = 1 + 0 * rows)
  more$z <- (y[rows] - estimates) * sqrt(design_weights(state$design)[rows]) / errors$size
  Map(c, errors[names(more)], lapply(more, `[`, is.finite(more$z)))
}

# The errors of all of many rows, from their residuals and the sample's typical leverage.
errors_of_all_rows <- function(state, job) {
  fit <- state$fit
  y <- c(response_less_offset(state$design))
  residuals <- y - c(quietly(estimate_training(fit, job)))
  sample <- state$errors
  kept <- stats::median(abs(residuals[sample$rows])) / stats::median(abs(sample$residuals))
  odds <- max(1 / kept - 1, 0, na.rm = TRUE) * design_weights(fit$design)
  errors <- list(rows = seq_along(y), residuals = residuals * (1 + odds))
  errors$leverages <- odds / (1 + odds)
  errors[c("weights", "estimates")] <- list(design_weights(fit$design), y - errors$residuals)
  standardised_errors(errors, fit$design, state$noise$multiples)
}

# The `errors` that show the noise's shape, centred and over their robust scale at each row. NULL
# where they look normal. Rows at a *point mass* are left out, such as the zeros among insurance
# claims, beside which every other row would look wild. `alone` has the errors of a constant fit,
# and `is_missed` marks the rows that this one predicts hardly better.
comparable_errors <- function(state, errors, job) {
  if (length(errors$z) == 0 || looks_normal(errors$z)) {
    return(NULL)
  }
  y <- as_loss(state$family)$rows(state$design)$response[errors$rows]
  values <- sort(unique(y))
  counts <- tabulate(match(y, values))
  has_mass <- max(counts) > 0.2 * length(y)
  kept <- !(has_mass & y == values[which.max(counts)])
  if (sum(kept) < least_noise_rows || length(values) < 3) {
    return(NULL)
  }
  errors <- lapply(errors[c("rows", "z", "shares", "estimates")], `[`, kept)
  errors$misses <- left_out_misses(state, errors)
  # A rounded response could be anywhere within its step, so a step is no gap.
  step <- min(diff(values)) / state$errors$size
  if (!is.null(state$family)) {
    step <- step / sqrt(state$family$variance(y[kept] - errors$misses))
  }
  places <- rank(errors$z, ties.method = "first") * 0.6180339887498949
  z <- errors$z + step * sqrt(errors$shares) * (places %% 1 - 0.5)
  z <- z - stats::median(z)
  errors$z <- z / robust_scales(state$fit, replace(errors, "z", list(z)), job)
  away <- y[kept] - stats::median(y[kept])
  errors$alone <- away / residual_scale(away, 1, min(diff(values)))
  errors$is_missed <- abs(errors$misses) > abs(away) / 2
  if (all(is.finite(errors$z))) c(errors, has_mass = has_mass)
}

# The kurtosis is within three standard errors of a normal distribution's.
looks_normal <- function(z) {
  z <- z - mean(z)
  !isTRUE(mean(z^4) / mean(z^2)^2 > 3 + 3 * sqrt(24 / (length(z) + 15)))
}

# Errors whose variance changes have heavy tails too, but no row among them is wild.
robust_scales <- function(fit, errors, job) {
  scales <- residual_scale(errors$z, 1, 0)
  sample <- scattered(length(errors$z), most_noise_rows)
  part <- lapply(errors, `[`, sample)
  spread <- NULL
  for (pass in 1:2) {
    clipped <- winsorised_about(errors$z, 0, 0.75 * scales)[sample]
    spread <- changing_variance(fit, replace(part, "z", list(clipped)), job, spread)
    if (is.null(spread)) {
      break
    }
    scales <- sqrt(spread_at(spread, fit$design$x[errors$rows, , drop = FALSE], errors$estimates))
    scales <- scales * residual_scale(errors$z / scales, 1, 0)
  }
  scales
}

# What `find()` gave for some `errors`, as the changes to a state's noise. It may have `wild` rows,
# and `multiples` for the whole variance of each residual, of which only the noise's share can grow.
as_noise_changes <- function(found, errors, state) {
  n_rows <- nrow(state$design$x)
  whole <- rep_len(found$multiples %||% 1, length(errors$z))
  whole[found$wild] <- pmax(errors$z[found$wild]^2, 25)^2
  multiples <- state$noise$multiples %||% rep(1, n_rows)
  multiples[errors$rows] <- pmin(1 + (whole - 1) / errors$shares, 1e12)
  wild <- sort(c(state$noise[["wild"]], errors$rows[found$wild]))
  list(multiples = multiples, wild = wild, tails = found$tails)
}

# A first fit may pass through a wild response, and so miss its neighbours by as much.
beyond_the_tail <- function(errors, is_first) {
  both_sides <- function(z, is_hint) {
    c(beyond_upper_tail(z, is_hint), beyond_upper_tail(-z, is_hint))
  }
  wild <- both_sides(errors$z, is_first)
  extreme <- if (is_first) both_sides(errors$alone, TRUE)
  if (isTRUE(mean(errors$is_missed[extreme]) >= 0.5)) {
    wild <- union(wild, extreme)
  }
  if (length(wild) > 0) list(wild = wild)
}

# In a tail as heavy as Pareto's, k log(z_k / z_k+1) is exponential for the k-th largest value, with
# one mean for all k (Renyi 1953). In a lighter tail the first are the smallest. So a gap that is
# far wider than the next ones parts the rows above it from any such tail.
beyond_upper_tail <- function(z, is_hint) {
  n_rows <- length(z)
  most <- max(ceiling(most_wild_share * n_rows), 2)
  n_next <- min(max(n_rows %/% 8, 3), 40)
  top <- utils::head(order(-z), most + n_next + 1)
  ratios <- -diff(log(pmax(z[top], 0.1)))
  gaps <- seq_along(ratios) * ratios
  k <- seq_len(most)
  following <- cumsum(gaps)[k + n_next] - cumsum(gaps)[k]
  chances <- (1 + gaps[k] / following)^-n_next
  is_wide <- if (is_hint) {
    chances < 0.01 / k & ratios[k] > log(1.3) & z[top[k]] > 4
  } else {
    chances < 0.02 / k / (k + 1) & ratios[k] > log(1.5) & z[top[k]] > 5
  }
  top[seq_len(max(which(is_wide), 0))]
}

# More rows than this are a part of the population.
most_wild_share <- 0.12

# The likeliest of the laws in R/noise-laws.R, unless that is skewed or least squares serves it.
by_error_law <- function(errors, is_first) {
  z <- errors$z
  if (errors$has_mass || looks_normal(z)) {
    return(NULL)
  }
  law <- likeliest_law(sort(z)[middles_of_runs(length(z), 2000)])
  found <- if (!is.null(law$weigh)) law$weigh(z)
  is_far <- is.null(found$wild) || isTRUE(stats::median(abs(z[found$wild])) > 6 - 2 * is_first)
  if (is_far && isTRUE(stats::var(z) > (1.1 + 0.15 * is_first) * found$variance)) found
}

# The design's rows that are wild, or in a group that is.
wild_rows <- function(fit) {
  noise <- fit[["noise"]]
  repeats <- noise$repeats
  if (is.null(repeats)) {
    noise[["wild"]]
  } else {
    sort(union(repeats$wild, which(repeats$ids %in% noise[["wild"]])))
  }
}

wild_phrase <- function(names) {
  one <- length(names) == 1
  paste(
    if (one) "row" else "rows",
    list_names(names, quote = ""),
    if (one) "is wild, and counts less" else "are wild, and count less"
  )
}
