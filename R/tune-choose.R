# Runs `tune_one(plan)` for each candidate kernel's plan, and keeps the best result.
choose_kernel <- function(plans, trials, tune_one) {
  if (length(plans) == 1) {
    return(tune_one(plans[[1]]))
  }
  labels <- make.unique(vapply(plans, function(plan) kernel_label(plan$kernel), ""), sep = " #")
  results <- lapply(seq_along(plans), function(k) {
    trials$notes$kernel <- labels[k]
    tune_one(plans[[k]])
  })
  # With too few rows, a kernel has settings but no score.
  best <- c(which.min(vapply(results, function(result) result$score %||% NA_real_, 0)), 1)[1]
  trials$notes$kernel <- labels[best]
  results[[best]]
}

# What a user should hear about the chosen trial's bandwidths, but for the rows that are `excused`.
# The widest is no limit that matters: it means that the predictor is smoothed away.
report_tuning <- function(trial, excused = NULL) {
  plan <- trial$plan
  table <- plan$table
  announce_constant_columns(plan)
  if (!is.null(plan$candidates$bandwidth)) {
    chosen <- trial$setting[table$listed & table$role == "bandwidth"]
    warn_if_outermost(do.call(rbind, plan$candidates$bandwidth), chosen, "bandwidth")
  }
  rows <- setdiff(searched_rows(plan), excused)
  narrowest <- rows[trial$setting[rows] < 1.02 * table$lower[rows]]
  if (length(narrowest) > 0) {
    warn(
      "limit",
      "The bandwidth of ",
      list_names(unique(plan$columns$name[table$column[narrowest]])),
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
