# Reads a fit's errors for rows beyond their tail, and for heavy tails (R/noise-wild.R).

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
  sample <- scattered(length(errors$z), most_noise_rows)
  part <- lapply(errors, `[`, sample)
  spread <- NULL
  robust_sds(errors$z, function(z) residual_scale(z, 1, 0), function(clipped) {
    spread <<- changing_variance(fit, replace(part, "z", list(clipped[sample])), job, spread)
    if (!is.null(spread)) {
      spread_at(spread, fit$design$x[errors$rows, , drop = FALSE], errors$estimates)
    }
  })
}

# A first fit may pass through a wild response, and so miss its neighbours by as much.
beyond_the_tail <- function(errors, is_first) {
  both_sides <- function(z, is_hint) {
    c(beyond_upper_tail(z, is_hint), beyond_upper_tail(-z, is_hint))
  }
  wild <- both_sides(errors$z, is_first && shows_the_noise(errors))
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
