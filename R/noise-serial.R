# Warns a default fit along one predictor where AR(1) errors explain its detail better than a
# function does. The fit has absorbed such errors, so its residuals would not show them.

warn_if_autocorrelated <- function(fit, job) {
  series <- predictor_series(fit)
  if (is.null(series) || !has_serial_excess(series$y)) {
    return(invisible())
  }
  job$stage("Checking for correlated errors")
  rho <- likelier_correlation(series, job)
  if (!is.null(rho)) {
    name <- fit$design$recipe$columns$name
    warn(
      "correlation",
      "The errors look correlated along `",
      name,
      "` (rho is about ",
      format_number(rho, 2),
      "), so the fit follows them and its intervals are too narrow. For the trend, use ",
      "`noise = noise_ar1(~ ",
      name,
      ")`; to keep the detail, `noise = noise_constant()`."
    )
  }
}

# The design of the middle rows in the predictor's order, with the few that tie pooled. NULL for a
# fit that is no series.
predictor_series <- function(fit) {
  design <- fit$design
  count <- nrow(design$x)
  single <- identical(design$recipe$columns$kind, "numeric") && is.vector(design$y, "numeric")
  if (!all(single, is_least_squares(fit), is.null(design$shards), count >= least_serial_rows)) {
    return(NULL)
  }
  size <- min(count, most_serial_rows)
  places <- (count - size) %/% 2 + c(1, size)
  ends <- sort.int(c(design$x), partial = places)[places]
  rows <- which(design$x >= ends[1] & design$x <= ends[2])
  design <- design_subset(design, rows[order(design$x[rows])])
  ids <- cumsum(starts_of_runs(c(design$x)))
  if (max(ids) >= 0.9 * length(ids)) pooled_design(design, ids)
}

# A quick screen. Under independent errors about a smooth curve, second differences over two steps
# are as large as those over one, to within about 1.5 / sqrt(n) in the logarithm of their squares.
has_serial_excess <- function(y) {
  size <- function(lag) mean(diff(c(y), lag, 2)^2)
  noisy <- size(1) > 1e-6 * stats::var(c(y))
  noisy && log(size(2) / size(1)) > 1.5 / sqrt(length(y))
}

# `rho`, where the likelihood ratio is significant and the errors are correlated throughout. A curve
# that is missed at a few corners also raises the ratio, but hardly moves the residuals' ranks.
likelier_correlation <- function(design, job) {
  independent <- tune_about_surface(design, job)
  design$correlation <- series_correlation(c(design$x), rep(1L, nrow(design$x)))
  correlated <- tune_about_surface(design, job)
  count <- nrow(design$x)
  ranks <- rank(correlated$residuals())
  throughout <- stats::cor(ranks[-1], ranks[-count]) > 2.5 / sqrt(count)
  if (count * (independent$loss - correlated$loss) > least_serial_ratio && isTRUE(throughout)) {
    correlated$design$correlation$rho
  }
}

# Twice the log likelihood ratio, for a test at 0.5% of a parameter that cannot be negative.
least_serial_ratio <- stats::qchisq(0.99, 1)
