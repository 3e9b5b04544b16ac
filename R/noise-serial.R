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
  n_rows <- nrow(design$x)
  single <- is.vector(design$y, "numeric")
  if (
    !all(
      single,
      is_least_squares(fit),
      is.null(design$shards),
      n_rows >= least_serial_rows
    )
  ) {
    return(NULL)
  }
  size <- min(n_rows, most_serial_rows)
  places <- (n_rows - size) %/% 2 + c(1, size)
  ends <- sort.int(c(design$x), partial = places)[places]
  rows <- which(design$x >= ends[1] & design$x <= ends[2])
  design <- design_subset(design, rows[order(design$x[rows])])
  ids <- cumsum(starts_of_runs(c(design$x)))
  if (max(ids) >= 0.9 * length(ids)) pooled_design(design, ids)
}

# Under independent errors about a smooth curve, second differences over two steps are as large as
# those over one. A `rho` of 0.3 makes their squares 40% larger, all along the series. Corners and
# bursts of detail do so only in places, so this looks at the two quarters where it is least.
has_serial_excess <- function(y) {
  size <- function(y, lag) mean(diff(y, lag, 2)^2)
  quarters <- split(c(y), ceiling(4 * seq_along(y) / length(y)))
  ratios <- vapply(quarters, function(y) size(y, 2) / size(y, 1), 0)
  size(c(y), 1) > 1e-6 * stats::var(c(y)) && isTRUE(prod(sort(ratios)[1:2]) > 1.2^2)
}

# `rho`, where the likelihood ratio is significant.
likelier_correlation <- function(design, job) {
  independent <- tune_about_surface(design, NULL, job)
  design$correlation <- series_correlation(c(design$x), rep(1L, nrow(design$x)))
  correlated <- tune_about_surface(design, new_noise("ar1"), job)
  if (nrow(design$x) * (independent$objective - correlated$objective) > least_serial_ratio) {
    correlated$correlation$rho
  }
}

# Twice the log likelihood ratio, for a test at 0.5% of a parameter that cannot be negative.
least_serial_ratio <- stats::qchisq(0.99, 1)
