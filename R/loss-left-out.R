# How a fit of a band loss does on rows that it has not seen.

# The loss's `rows`, and their `eta` when each is left out. Many rows get the mean leverage, and
# where their estimates are slow, a sample stands for them.
left_out_rows_of <- function(fit, job) {
  loss <- as_loss(fit$family)
  design <- fit$design
  n_rows <- nrow(design$x)
  if (n_rows <= most_scored_rows(FALSE)) {
    return(list(rows = loss$rows(design), eta = quietly(estimate_left_out(fit, job))))
  }
  several <- inherits(fit, "kernel_smooth") && ncol(design$x) > 1
  size <- if (several) most_scored_rows(FALSE) else most_ranked_rows
  kept <- scored_rows(design$x, size)
  rows <- lapply(loss$rows(design), take_rows, kept)
  rows$weights <- rows$weights / mean(rows$weights)
  eta <- quietly(estimate_at(fit, design$x[kept, , drop = FALSE], job))
  share <- min((fit[["df"]] %||% 0) / n_rows, 0.9)
  steps <- working_problem(loss, rows, eta)$response - eta
  list(rows = rows, eta = eta - share / (1 - share) * steps)
}

shares_below <- function(unseen) {
  colMeans(unseen$rows$weights * (unseen$rows$response < unseen$eta), na.rm = TRUE)
}

warn_if_beyond_rows <- function(probs, n_rows) {
  beyond <- probs[n_rows * pmin(probs, 1 - probs) < 1]
  if (length(beyond) > 0) {
    warn(
      "rows",
      count_of(n_rows, "row"),
      " are too few to show the ",
      percent_names(beyond[1]),
      " quantile, so its curve only follows the outermost. Use `probs` nearer 0.5."
    )
  }
}

# With many degrees of freedom for the rows, outer quantiles close in on the middle. Responses that
# tie have no exact share.
warn_if_levels_missed <- function(probs, unseen) {
  shares <- shares_below(unseen)
  excess <- (shares - probs) * sign(0.5 - probs) - 3 * sqrt(probs * (1 - probs) / nrow(unseen$eta))
  worst <- which.max(excess)
  tied <- mean(duplicated(unseen$rows$response[, 1])) > 0.5
  if (isTRUE(excess[worst] > 0.03 && abs(probs[worst] - 0.5) > 0.2) && !tied) {
    warn(
      "quantile",
      "About ",
      round(100 * shares[worst]),
      "% of new rows will fall below the ",
      percent_names(probs[worst]),
      " curve, because the fit follows its rows closely. For a range, use ",
      "`interval = \"prediction\"` on a fit with no `loss`."
    )
  }
}

# The probabilities to aim at, so that `probs` of the rows that are left out lie below. Ten rows
# that agree are imagined, and the step is at most a factor of 3 in the odds.
corrected_levels <- function(probs, unseen) {
  n_rows <- nrow(unseen$eta)
  shares <- (n_rows * shares_below(unseen) + 10 * probs) / (n_rows + 10)
  misses <- stats::qlogis(shares) - stats::qlogis(probs)
  stats::plogis(stats::qlogis(probs) - pmin(pmax(misses, -log(3)), log(3)))
}
