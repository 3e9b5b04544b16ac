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
  if (!isTRUE(state$knows_wild_rows)) {
    state <- try_multiples(state, beyond_the_tail, fitter, job)
  }
  # Variance components are of normal errors, as in every mixed model that users compare them with.
  has_law <- has_no_random_term(state$design) && shows_the_noise(state$errors)
  if (has_law) try_multiples(state, by_error_law, fitter, job) else state
}

# Where a fit nearly interpolates, its left-out residuals are mostly its errors in the function.
# Those have heavy tails in any table, and say little of the noise.
shows_the_noise <- function(errors) {
  stats::median(errors$shares) > 0.6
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
    is_real <- !is_first &&
      are_claims(errors$misses[found$wild], state$design$y) ||
      are_seasonal(errors$rows[found$wild], state$design)
    if (!is.null(found) && !is_real) {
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

# Whether some `rows` recur at equal steps of time, as every December does. Chance would scatter
# them.
are_seasonal <- function(rows, design) {
  column <- if (length(rows) >= 4) time_column(design)
  gaps <- if (!is.null(column)) diff(sort(rank(design$x[, column], ties.method = "min")[rows]))
  length(gaps) > 0 && stats::median(gaps) > 2 && mean(gaps == stats::median(gaps)) > 0.7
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
