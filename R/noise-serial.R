# Errors that are correlated along a fit's one time-like predictor. A fit absorbs them as detail, so
# its residuals need not show them. Their model is an AR(1) process, which has a `share` of the
# variance beside independent noise, and it is compared with a function by the marginal likelihood.

# A step of R/noise-choice.R.
try_serial <- function(state, fitter, job) {
  column <- if (can_correlate(state, fitter)) time_column(state$design)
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
  # Errors that only the closest few pairs share are no series.
  is_serial <- rival$fit$noise$rho > 0.1
  predicts <- !is.null(state$family) ||
    !isTRUE(series_error(rival$fit, state$noise, job) > 1.15 * mean_square(ordinary_errors(state)))
  if (is_trend && is_short && is_serial && predicts) rival else state
}

can_correlate <- function(state, fitter) {
  noise <- state$noise
  fitter$correlates &&
    is.null(c(noise$repeats, noise$correlated, noise$limits, state$design$counts))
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
  others <- if (ncol(part$x) > 1) at(`[<-`(part$x, , column, part$x[length(rows) %/% 2, column]))
  y <- c(working$response) - c(others %||% 0)
  if (loss$quadratic && isTRUE(abs(skewness_of(y)) > 3)) {
    # Two large values that are neighbours by chance would pass for a correlation. Ranks do not.
    y <- stats::qnorm(rank(y) / (length(y) + 1))
  }
  # A family's correlation is in its linear predictor, which the working weights do not scale.
  weights <- if (loss$quadratic) c(working$weights) / mean(working$weights) else rep(1, length(y))
  errors <- lapply(state$errors[c("residuals", "z")], `[`, match(rows, state$errors$rows))
  left_out <- if (loss$quadratic) errors$residuals else NA
  has_signs <- function() {
    !is_interpolated_well(y, left_out) &&
      (has_falling_spectrum(y, weights) || shows_in_fit(fit, part$x, column, y, errors, job))
  }
  if (anyNA(y + weights) || !has_signs() || has_cycle(y, weights)) {
    return(NULL)
  }
  spread <- changing_variance(fit, ordinary_errors(state), job)
  if (!is.null(spread)) {
    weights <- weights / spread_at(spread, part$x, c(at(part$x)))
    if (!has_signs()) {
      return(NULL)
    }
  }
  series <- new_design(list(time = part$x[, column]), y, weights)
  pooled_design(series, cumsum(starts_of_runs(c(series$x))))
}

# Whether the `errors` or the curve of a `fit` show a correlation among the rows `x`. A smoother has
# one bandwidth. So where detail is uneven, its residuals are correlated at the detail and its curve
# wanders elsewhere.
shows_in_fit <- function(fit, x, column, y, errors, job) {
  is_ridge <- inherits(fit, "kernel_ridge")
  even <- x[rep(1, nrow(x)), , drop = FALSE]
  even[, column] <- seq(x[1, column], x[nrow(x), column], length.out = nrow(x))
  is_ridge &&
    follow_each_other(stats::na.omit(errors$z)) ||
    (is_ridge || beats_cubics(y, errors$residuals)) &&
      wanders(c(quietly(estimate_at(fit, even, job))))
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

# Interpolating between neighbours has 1.5 times the error of a good fit to independent rows, and
# none without noise. `left_out` are a fit's residuals.
is_interpolated_well <- function(y, left_out) {
  interpolated <- mean(diff(y, differences = 2)^2) / 4
  interpolated < 1e-7 * stats::var(y) || isTRUE(interpolated > 1.45 * mean(left_out^2))
}

# The mean of a `statistic` of some rows, over the half of a series where it is least. Correlated
# errors show everywhere, but corners and bursts of detail only in places.
in_calmer_half <- function(n_rows, statistic) {
  n_parts <- if (n_rows < 200) 2 else 4
  parts <- split(seq_len(n_rows), ceiling(n_parts * seq_len(n_rows) / n_rows))
  mean(sort.int(vapply(parts, statistic, 0), na.last = FALSE)[seq_len(n_parts / 2)])
}

# A smooth curve has no fast waves, so there a series' spectrum is that of its errors: level if they
# are independent, and falling if they are correlated.
has_falling_spectrum <- function(y, weights) {
  isTRUE(in_calmer_half(length(y), function(rows) spectral_fall(y[rows], weights[rows])) > 0.4)
}

# Whether successive `residuals` are correlated, where the later one `continues` a series. Two large
# neighbours can do that for their values, and tied responses for their ranks, so both must show it.
follow_each_other <- function(residuals, continues = seq_along(residuals) > 1) {
  later <- which(continues)
  least <- max(0.1, 3.5 / sqrt(length(later)))
  follows <- function(values) suppressWarnings(stats::cor(values[later], values[later - 1])) > least
  least < 1 && isTRUE(follows(residuals) && follows(rank(residuals)))
}

# Whether a fitted `curve`, at even steps, looks as if it had followed the slow swings of correlated
# errors: it turns again and again, and no one wave has half the power of its slope. This shows a
# correlation where independent noise keeps the spectrum from falling.
wanders <- function(curve) {
  slopes <- diff(curve) - mean(diff(curve))
  turns <- function(rows) sum(diff(slopes[rows] > 0) != 0) * length(slopes) / length(rows)
  wave <- 2 * max(Mod(stats::fft(c(slopes, 0 * slopes))))^2 / length(slopes)
  isTRUE(in_calmer_half(length(slopes), turns) >= 7 && wave < 0.5 * sum(slopes^2))
}

# Whether a fit's `left_out` residuals are everywhere smaller than those about a cubic.
beats_cubics <- function(y, left_out) {
  gain <- function(rows) {
    errors <- stats::.lm.fit(cubic_basis(length(rows)), y[rows])$residuals
    mean(errors^2) / mean(left_out[rows]^2, na.rm = TRUE)
  }
  isTRUE(in_calmer_half(length(y), gain) > 1)
}

# On so many even steps. Few rows have only a line.
cubic_basis <- function(size) outer(seq(-1, 1, length.out = size), 0:if (size > 30) 3 else 1, `^`)

# Whittle's score for a `rho` above 0, in standard errors, among waves of under ten steps.
spectral_fall <- function(y, weights) {
  size <- length(y)
  errors <- stats::.lm.fit(sqrt(weights) * cubic_basis(size), sqrt(weights) * y)$residuals
  fast <- seq(ceiling(size / 5), size - 1)
  spectrum <- Mod(stats::fft(c(errors, rev(errors))))[fast + 1]^2
  slopes <- cos(pi * fast / size) - mean(cos(pi * fast / size))
  sum(slopes * spectrum) / mean(spectrum) / sqrt(2 * sum(slopes^2))
}

# A `noise_ar1()`, with no formula yet, where the likelihood is for one.
likelier_correlation <- function(series, job) {
  times <- c(series$x)
  tuned <- function(noise, warp = NULL) {
    if (!is.null(noise)) {
      series$correlation <- series_correlation(times, rep(1L, length(times)))
    }
    kernel <- k_blend(nu = 2.5, steps = 0, warp = warp)
    found <- tune_about_surface(series, noise, job, kernel, n_nodes = 50)
    steps <- found$bandwidth * length(times) / diff(range(times))
    c(found, cost = length(times) * found$objective / 2 + fine_curve_price(steps))
  }
  plain <- tuned(NULL)
  cost <- function(share) tuned(new_noise("ar1", share = share), plain$warp)$cost
  # To learn a warp beside two parameters of the noise would take many seconds.
  share <- if (plain$warp != "learned") NA_real_
  least <- cost(share)
  if (least + noise_price / 2 < plain$cost) {
    new_noise("ar1", share = if (!is.null(share) && least + 0.5 < cost(NULL)) share)
  }
}
