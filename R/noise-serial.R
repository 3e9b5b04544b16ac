# Errors that are correlated along a fit's one time-like predictor. A fit absorbs them as detail, so
# its residuals need not show them. Their model is an AR(1) process, which has a `share` of the
# variance beside independent noise, and it is compared with a function by the marginal likelihood.

# A step of R/noise-choice.R.
try_serial <- function(state, fitter, job) {
  can_fit <- fitter$correlates &&
    is.null(c(state$noise$repeats, state$noise$correlated, state$design$counts))
  column <- if (can_fit) time_column(state$design)
  series <- if (!is.null(column)) series_along(state, column, job)
  if (is.null(series)) {
    return(state)
  }
  job$stage("Checking for correlated errors")
  noise <- likelier_correlation(series, job)
  if (is.null(noise)) {
    return(state)
  }
  noise$formula <- column_formula(state$design, column)
  if (anyDuplicated(state$design$x[, column]) > 0) {
    noise$share <- NA_real_
  }
  rival <- rival_state(state, list(correlated = noise), fitter, job)
  # Swings that last for much of the series are its trend, and a user's rough kernel takes the
  # others.
  links <- chain_links(rival$fit$design$correlation)
  is_trend <- !isTRUE(rival$fit[["df"]] > length(links) / 4)
  is_short <- sum((1 - links) / (1 + links)) > 2.5
  predicts <- !is.null(state$family) ||
    !isTRUE(series_error(rival$fit, state$noise, job) > 1.15 * mean_square(ordinary_errors(state)))
  if (is_trend && is_short && predicts) rival else state
}

# The one numeric column that can be a time, or NULL. It has few ties, and is a date, evenly spaced,
# or the only predictor of many rows.
time_column <- function(design) {
  columns <- design$recipe$columns
  is_time <- function(j) {
    values <- design$x[, j]
    if (length(values) > most_serial_rows) {
      values <- values[middle_rows(values)]
    }
    mean(duplicated(values)) < 0.1 &&
      (length(columns$name) == 1 &&
        length(values) >= least_uneven_rows ||
        column_variable(design$recipe, j)$type %in% c("date", "date-time") ||
        is_evenly_spaced(sort.int(values)))
  }
  numeric <- which(columns$kind == "numeric" & !columns$variable %in% design$recipe$incomplete)
  found <- if (nrow(design$x) >= least_serial_rows && length(numeric) <= 30) {
    Filter(is_time, numeric)
  }
  if (length(found) == 1) found
}

# Months differ in length, and a series may have gaps.
is_evenly_spaced <- function(sorted) {
  gaps <- diff(sorted)
  isTRUE(mean(abs(gaps / sort.int(gaps)[length(gaps) %/% 3 + 1] - 1) < 0.11) > 0.5)
}

# The rows with the middle `values`, in their order.
middle_rows <- function(values) {
  size <- min(length(values), most_serial_rows)
  places <- (length(values) - size) %/% 2 + c(1, size)
  ends <- sort.int(values, partial = places)[places]
  rows <- which(values >= ends[1] & values <= ends[2])
  utils::head(rows[order(values[rows])], 2 * size)
}

# The middle rows as a least-squares design in the time alone, or NULL where they show no sign of
# correlation. Its response has the other predictors' effects taken out.
series_along <- function(state, column, job) {
  fit <- state$fit
  rows <- middle_rows(fit$design$x[, column])
  part <- design_subset(fit$design, rows)
  loss <- as_loss(fit$family)
  at <- function(x) quietly(estimate_at(fit, x, job))
  own <- loss$rows(part)
  working <- working_problem(loss, own, if (loss$quadratic) own$start else at(part$x))
  y <- c(working$response)
  if (ncol(part$x) > 1) {
    y <- y - c(at(`[<-`(part$x, , column, part$x[length(rows) %/% 2, column])))
  }
  weights <- c(working$weights) / mean(working$weights)
  left_out <- if (loss$quadratic) state$errors$residuals[match(rows, state$errors$rows)] else NA
  has_signs <- function(y) has_serial_signs(y, weights, left_out)
  if (anyNA(y + weights) || !has_signs(y) || has_cycle(y, weights)) {
    return(NULL)
  }
  spread <- changing_variance(fit, ordinary_errors(state), job)
  if (!is.null(spread)) {
    weights <- weights / spread_at(spread, part$x, c(at(part$x)))
  }
  series <- new_design(list(time = part$x[, column]), y, weights)
  if (has_signs(y)) pooled_design(series, cumsum(starts_of_runs(c(series$x))))
}

# A season is correlated from step to step too, but it is a part of the function. Once each value is
# regressed on the last, it leaves a peak in the periodogram (Fisher 1929).
has_cycle <- function(y, weights) {
  size <- length(y) - 1
  roots <- sqrt(weights[-1])
  trend <- cos(pi * outer(seq_len(size) / size, 0:min(size %/% 10, 6)))
  errors <- stats::.lm.fit(roots * cbind(trend, y[-length(y)]), roots * y[-1])$residuals
  # The zeros make the frequencies finer.
  spectrum <- Mod(stats::fft(c(errors, numeric(size))))[seq_len(size)]^2
  isTRUE(max(spectrum[-(1:16)]) > (log(size) + 5.5) * mean(spectrum))
}

# A smooth curve has no fast waves, so there a series' spectrum is that of its errors: level if they
# are independent, and falling if they are correlated. Corners and bursts of detail make it fall
# only in places. So the half of the series where it falls least must show it. `left_out` are a
# fit's residuals.
has_serial_signs <- function(y, weights, left_out) {
  # Interpolating between neighbours has 1.5 times the error of a good fit to independent rows.
  interpolated <- mean(diff(y, differences = 2)^2) / 4
  if (interpolated < 1e-7 * stats::var(y) || isTRUE(interpolated > 1.45 * mean(left_out^2))) {
    return(FALSE)
  }
  n_parts <- if (length(y) < 200) 2 else 4
  parts <- split(seq_along(y), ceiling(n_parts * seq_along(y) / length(y)))
  falls <- vapply(parts, function(rows) spectral_fall(y[rows], weights[rows]), 0)
  isTRUE(mean(sort.int(falls, na.last = FALSE)[seq_len(n_parts / 2)]) > 0.4)
}

# Whittle's score for a `rho` above 0, in standard errors, among waves of under ten steps.
spectral_fall <- function(y, weights) {
  size <- length(y)
  powers <- outer(seq(-1, 1, length.out = size), 0:if (size > 30) 3 else 1, `^`)
  errors <- stats::.lm.fit(sqrt(weights) * powers, sqrt(weights) * y)$residuals
  fast <- seq(ceiling(size / 5), size - 1)
  spectrum <- Mod(stats::fft(c(errors, rev(errors))))[fast + 1]^2
  slopes <- cos(pi * fast / size) - mean(cos(pi * fast / size))
  sum(slopes * spectrum) / mean(spectrum) / sqrt(2 * sum(slopes^2))
}

# A `noise_ar1()`, with no formula yet, where the likelihood is for one. A rough function and
# correlated errors can be equally likely, and the account with the smoother curve is then the
# simpler. So a correlation's price falls by the logarithm of how much wider it lets the bandwidth
# be.
likelier_correlation <- function(series, job) {
  tuned <- function(noise) {
    if (!is.null(noise)) {
      series$correlation <- series_correlation(c(series$x), rep(1L, nrow(series$x)))
    }
    found <- tune_about_surface(series, noise, job, n_nodes = 50)
    c(cost = nrow(series$x) * found$objective / 2, width = unname(found$bandwidth))
  }
  plain <- tuned(NULL)
  pure <- tuned(new_noise("ar1"))
  wider <- min(max(log(pure[["width"]] / plain[["width"]]), 0), noise_price)
  if (pure[["cost"]] + 0.7 * noise_price - wider < plain[["cost"]]) {
    has_share <- tuned(new_noise("ar1", share = NA_real_))[["cost"]] + 2 < pure[["cost"]]
    new_noise("ar1", share = if (has_share) NA_real_)
  }
}
