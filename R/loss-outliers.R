# An outlier would also upset the check for correlated errors. A table of counts has neither.
check_default_fit <- function(fit, job) {
  design <- fit$design
  may_be_series <- identical(design$recipe$columns$kind, "numeric") && is_one_surface(design)
  if (is.null(design$counts) && !warn_if_dominated(fit, job) && may_be_series) {
    warn_if_autocorrelated(fit, job)
  }
}

# Warns a default least-squares fit where one or two rows make up most of its squared error, and
# each misses the fit by more than the other responses vary. TRUE if it did.
warn_if_dominated <- function(fit, job) {
  design <- fit$design
  n_rows <- nrow(design$x)
  if (
    !all(
      is_least_squares(fit),
      is.vector(design$y, "numeric"),
      is.null(design$shards),
      n_rows >= 12
    )
  ) {
    return(FALSE)
  }
  y <- c(response_less_offset(design))
  weights <- design_weights(design)
  others <- y[y >= sort.int(y, partial = 3)[3] & y <= -sort.int(-y, partial = 3)[3]]
  spread <- stats::sd(others)
  # The known error mostly rules it out, which saves a pass over the rows.
  total <- n_rows * fit$cv_error
  if (!isTRUE(spread > 0) || any(total < spread^2, total > 4 * max(weights) * diff(range(y))^2)) {
    return(FALSE)
  }
  values <- checked_values(fit, job)
  sizes <- sqrt(weights) * abs(y - values$left_out) / values$inflation
  worst <- utils::head(order(-sizes), 2)
  rest <- sum(sizes[-worst]^2, na.rm = TRUE)
  rows <- worst[sizes[worst] > max(2 * spread, 7 * sqrt(rest / (n_rows - 2)), sizes[worst[1]] / 3)]
  share <- sum(sizes[rows]^2) / sum(sizes^2, na.rm = TRUE)
  if (!isTRUE(share > 0.5)) {
    return(FALSE)
  }
  one <- length(rows) == 1
  warn(
    "outlier",
    if (one) "Row " else "Rows ",
    list_names(active_row_names(design)[rows], quote = ""),
    if (one) " makes up " else " make up ",
    floor(100 * share),
    "% of the squared error, and so the fit is poor for the others. Check the response there, or ",
    "use `loss = loss_huber()`."
  )
  TRUE
}

# A least-squares fit's `fitted` values, and those with each row `left_out`. A residual of the
# second has the noise's standard deviation times `inflation`. Many rows get the mean leverage.
checked_values <- function(fit, job) {
  y <- c(response_less_offset(fit$design))
  fitted <- c(quietly(estimate_training(fit, job)))
  ratios <- if (length(y) <= most_scored_rows(TRUE)) {
    c(y - quietly(estimate_left_out(fit, job))) / (y - fitted)
  } else {
    sqrt((fit$cv_error %||% 0) / mean(design_weights(fit$design) * (y - fitted)^2))
  }
  ratios <- pmin(pmax(ratios, 1, na.rm = TRUE), 1e6)
  list(fitted = fitted, left_out = y - ratios * (y - fitted), inflation = sqrt(ratios))
}
