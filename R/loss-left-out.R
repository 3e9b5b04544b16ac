# How a fit of a band loss does on rows that it has not seen.

# The loss's `rows`, and their `eta` when each is left out. Over `most_rows` they get the mean
# leverage, and where their estimates are slow, a sample stands for them.
left_out_rows_of <- function(fit, job, most_rows = most_scored_rows(FALSE)) {
  loss <- as_loss(fit$family)
  design <- fit$design
  n_rows <- nrow(design$x)
  if (n_rows <= most_rows) {
    return(list(rows = loss$rows(design), eta = quietly(estimate_left_out(fit, job))))
  }
  several <- inherits(fit, "kernel_smooth") && ncol(design$x) > 1
  size <- if (several) most_scored_rows(FALSE) else most_ranked_rows
  kept <- scored_rows(design$x, size)
  rows <- some_rows(loss$rows(design), kept)
  if (several && refits_windows(fit)) {
    return(list(rows = rows, eta = refitted_windows(fit, kept, job)))
  }
  eta <- quietly(estimate_at(fit, design$x[kept, , drop = FALSE], job))
  share <- min((fit[["df"]] %||% 0) / n_rows, 0.9)
  steps <- working_problem(loss, rows, eta)$response - eta
  list(rows = rows, eta = eta - share / (1 - share) * steps)
}

some_rows <- function(rows, kept) {
  rows <- lapply(rows, take_rows, kept)
  replace(rows, "weights", list(rows$weights / mean(rows$weights)))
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
