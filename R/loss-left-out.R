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
  if (several && refits_windows(fit)) {
    return(list(rows = rows, eta = refitted_windows(fit, kept, job)))
  }
  eta <- quietly(estimate_at(fit, design$x[kept, , drop = FALSE], job))
  share <- min((fit[["df"]] %||% 0) / n_rows, 0.9)
  steps <- working_problem(loss, rows, eta)$response - eta
  list(rows = rows, eta = eta - share / (1 - share) * steps)
}

# A rounded quantile's curvatures, for ridge's Newton step to the fit without a row. The fit rests
# on the few rows within the threshold, so the expected curvature would make the step too short. The
# other rows have none, but a long step brings some of them within the threshold. So they keep a
# twentieth of their secant's slope (docs/benchmarks.md).
own_curvatures <- function(rows, eta) {
  sizes <- abs(rows$response - eta) / rows$widths
  rows$slope_weights / rows$widths * ifelse(sizes <= 1, 1, pmax(0.05 / sizes, 1e-8))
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
