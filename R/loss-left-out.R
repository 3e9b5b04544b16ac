# How a fit of a band loss does on rows that it has not seen.

# The loss's `rows`, and their `eta` when each is left out. Many rows get the mean leverage, and
# where their estimates are slow, a sample stands for them.
left_out_rows_of <- function(fit, job) {
  loss <- as_loss(fit$family)
  design <- fit$design
  n_rows <- nrow(design$x)
  # The mean leverage would misplace a quantile of ridge that has few rows for each parameter.
  is_flexible <- inherits(fit, "kernel_ridge") &&
    is_rounded(fit$loss) &&
    !isTRUE(fit[["df"]] < n_rows / 100)
  has_factor <- !identical(fit$algorithm, "cg") ||
    n_rows <= most_direct_rows && core_stored_bytes(n_rows, FALSE) <= job$memory
  if (is_flexible && !has_factor) {
    return(held_out_under_loss(fit, job))
  }
  if (is_flexible || n_rows <= most_scored_rows(FALSE)) {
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

# Where ridge cannot afford a factorisation, one Newton step leaves out a tenth of the rows at once.
held_out_under_loss <- function(fit, job) {
  loss <- as_loss(fit$family)
  design <- fit$design
  rows <- loss$rows(design)
  eta <- estimate_training(fit, job)
  weights <- own_curvatures(rows, eta)
  working <- eta - loss$derivatives(rows, eta)$gradient / weights
  ranked <- ranked_rows(design)
  held <- sort(ranked[scattered(length(ranked), min(length(ranked) / 10, most_held_rows(FALSE)))])
  unseen <- lapply(seq_len(ncol(eta)), function(j) {
    solver <- open_solver(fit, replace(design, "weights", list(weights[, j])), job)
    on.exit(solver$close())
    found <- solver$held_out(working[, j, drop = FALSE], fit$n_rows * fit$lambda, held)
    working[held, j] - found[[1]]$residuals
  })
  list(rows = some_rows(rows, held), eta = do.call(cbind, unseen))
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
