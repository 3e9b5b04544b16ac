# Runs `tune_one(plan)` for each candidate kernel's plan and keeps the best result, with the trials
# of all in its table.
choose_kernel <- function(plans, tune_one) {
  results <- lapply(plans, tune_one)
  # With too few rows, a kernel has settings but no score.
  scored <- which(!vapply(results, function(result) is.null(result$score), NA))
  if (length(scored) <= 1) {
    return(results[[c(scored, 1)[1]]])
  }
  results <- results[scored]
  kernels <- lapply(plans[scored], `[[`, "kernel")
  names <- unique(unlist(lapply(results, function(result) setdiff(names(result$tuning), "score"))))
  labels <- make.unique(vapply(kernels, kernel_label, ""), sep = " #")
  tables <- Map(
    function(result, label) {
      result$tuning[setdiff(names, names(result$tuning))] <- NA_real_
      cbind(kernel = label, result$tuning[c(names, "score")])
    },
    results,
    labels
  )
  best <- results[[which.min(vapply(results, `[[`, numeric(1), "score"))]]
  best$tuning <- do.call(rbind, tables)
  best
}

# What a user should hear about a finished search. The widest bandwidth is no limit that matters:
# it means that the predictor is smoothed away.
report_tuning <- function(result) {
  plan <- result$plan
  announce_constant_columns(plan)
  if (length(plan$candidates) > 0) {
    warn_if_outermost(do.call(rbind, plan$candidates), result$bandwidths, "bandwidth")
  } else if (length(plan$free) > 0) {
    narrowest <- result$point[seq_along(plan$free)] < result$settings$multiples$lower + 0.02
    if (any(narrowest)) {
      warn(
        "limit",
        "The bandwidth of ",
        list_names(unique(plan$columns$name[plan$slots$column[plan$free[narrowest]]])),
        " is the smallest that is searched, so the fit nearly interpolates. If the errors are ",
        "correlated, use `cv_folds(groups = )`; to try smaller values, use `bw_grid()`."
      )
    }
  }
  extra <- result$settings$extra
  if (!is.null(extra$values)) warn_if_outermost(cbind(extra$values), result$extra, extra$name)
}

warn_if_outermost <- function(candidates, chosen, name) {
  outermost <- vapply(
    seq_along(chosen),
    function(j) {
      values <- unique(candidates[, j])
      length(values) >= 3 && chosen[j] %in% range(values) && chosen[j] > 0 && is.finite(chosen[j])
    },
    logical(1)
  )
  if (any(outermost)) {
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
