# Runs `tune_one()` on the parameter table of each candidate kernel, and keeps the result of least
# `score`. A result whose score would not compare with the others' has a `comparable` one.
choose_kernel <- function(tables, history, tune_one) {
  if (length(tables) == 1) {
    return(tune_one(tables[[1]]))
  }
  labels <- make.unique(
    vapply(tables, function(parameters) kernel_label(parameters$kernel), ""),
    sep = " #"
  )
  results <- lapply(seq_along(tables), function(k) {
    history$notes$kernel <- labels[k]
    tune_one(tables[[k]])
  })
  # With too few rows, a kernel has settings but no score.
  best <- c(
    which.min(vapply(
      results,
      function(result) result$comparable %||% result$score %||% NA_real_,
      0
    )),
    1
  )[1]
  history$notes$kernel <- labels[best]
  results[[best]]
}

# What a user should hear about the chosen evaluation's bandwidths, but for the rows that are
# `excused`. The widest is no limit that matters: it means that the predictor is smoothed away.
report_tuning <- function(evaluation, excused = NULL) {
  parameters <- evaluation$parameters
  table <- parameters$table
  announce_constant_columns(parameters)
  if (!is.null(parameters$candidates$bandwidth)) {
    chosen <- evaluation$theta[table$listed & table$role == "bandwidth"]
    warn_if_outermost(do.call(rbind, parameters$candidates$bandwidth), chosen, "bandwidth")
  }
  rows <- setdiff(searched_rows(parameters), excused)
  narrowest <- rows[evaluation$theta[rows] < 1.02 * table$lower[rows]]
  if (length(narrowest) > 0) {
    warn(
      c("narrowest", "limit"),
      "The bandwidth of ",
      list_names(unique(parameters$columns$name[table$column[narrowest]])),
      " is the smallest that is searched, so the fit nearly interpolates. If the errors are ",
      "correlated, say so in `noise`; to try smaller values, use `bw_grid()`."
    )
  }
}

warn_rule_of_thumb <- function(rows, open) {
  cause <- paste("With", rows, "there are too few to tune on, so a rule of thumb is used.")
  warn("rows", cause, " Give ", list_names(open), " to choose for yourself.")
}

warn_if_outermost <- function(candidates, chosen, name) {
  is_outermost <- function(j) {
    values <- unique(candidates[, j])
    length(values) >= 3 && chosen[j] %in% range(values) && chosen[j] > 0 && is.finite(chosen[j])
  }
  if (any(vapply(seq_along(chosen), is_outermost, NA))) {
    warn(
      "limit",
      "The best `",
      name,
      "` is at an end of the candidates. Widen them: a better one may lie beyond."
    )
  }
}

# A gain that is only rounding must not change the choice.
lower_score <- function(best, other) if (other$score < best$score * (1 - 1e-9)) other else best
