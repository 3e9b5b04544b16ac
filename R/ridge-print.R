#' @export
describe_fit.kernel_ridge <- function(fit) {
  what <- if (is.factor(fit$design$y)) "Kernel ridge classification" else "Kernel ridge regression"
  facts <- c(
    kernel_facts(
      fit,
      sprintf("%s%s", bandwidth_fact(fit), varying_bandwidth_note(fit$kernel) %||% "")
    ),
    seasons_fact(fit$kernel),
    Lambda = paste0(
      format_number(fit$lambda),
      if (fit$penalty == "coef") ", on the squared coefficients",
      if (!fit$intercept) ", with no intercept"
    ),
    loss_fact(fit),
    Noise = if (!is.null(fit$noise)) format(fit$noise),
    Tuning = ridge_tuning_fact(fit),
    accuracy_facts(fit),
    Solver = solver_class(fit)$label(fit),
    Caution = if (isTRUE(fit$error_ratio >= visible_error_ratio)) {
      paste("the approximation", limit_fact(fit))
    }
  )
  if (!is.null(fit$cv_error)) {
    facts[["CV error"]] <- paste0(
      facts[["CV error"]],
      if (isTRUE(fit$searched$held > 0)) " estimated from the held-out rows",
      if (is.null(fit$searched$optimism)) {
        "; optimistic, as the tuning saw the rows"
      } else {
        ", allowing for the tuning"
      }
    )
  }
  list(title = fit_title(fit, what), facts = facts)
}

varying_bandwidth_note <- function(kernel) {
  if (any(vapply(kernel_leaves(kernel), has_learned_warp, NA))) {
    " at the median; plot(fit, \"bandwidth\") shows how it varies"
  }
}

limit_fact <- function(fit) {
  paste0(
    "limits the fit: its error in the function may be ",
    format_number(sqrt(fit$error_ratio), 2),
    " times an exact solver's, or more. Use a larger `rank`, or `solver = \"",
    if (fit$algorithm == "vecchia") "nystrom" else "vecchia",
    "\"` or \"cg\""
  )
}

# What the log of evaluations shows: the likelihood's search, a criterion's on the same rows, and
# the choice of lambda on all the rows. Under "auto" the last two may only have checked the first.
ridge_tuning_fact <- function(fit) {
  searched <- fit$searched
  log <- fit$tuning
  if (isTRUE(searched$guessed)) {
    return("rules of thumb, for want of rows")
  }
  if (is.null(log)) {
    return(tuning_fact(fit))
  }
  only_tag <- if (identical(searched$decided, "reml")) "reml" else fit$criterion$name
  tags <- rep_len(log$criterion %||% only_tag, nrow(log))
  is_full <- (log$rows %||% fit$n_rows) == fit$n_rows & !grepl("neighbours", tags)
  steps <- ifelse(grepl("reml", tags), 1, 2 + (is_full & !is.null(searched$held)))
  # Where the search records what decided, only its first and last steps are worth a phrase.
  shown <- sort(unique(steps))
  if (!is.null(searched$decided)) {
    shown <- intersect(shown, c(1, max(steps)))
  }
  parts <- c(
    vapply(shown, step_fact, "", fit = fit, steps = steps),
    if (fit$kernel$type == "directed") "directions from the fit's gradients",
    count_of(nrow(log), "setting")
  )
  paste(parts, collapse = "; ")
}

# What one step chose, by which criterion and on which rows. `steps` numbers each line of the log.
step_fact <- function(step, fit, steps) {
  log <- fit$tuning
  chosen_in <- function(step) {
    columns <- if (step == 3) intersect(c("lambda", "rank"), names(log)) else TRUE
    chosen_names(log[steps == step, columns, drop = FALSE])
  }
  by <- paste("by", step_label(fit, step))
  likelihood_decided <- identical(fit$searched$decided, "reml")
  if (step > 1 && likelihood_decided) {
    return(paste("checked", by))
  }
  is_start <- step == 1 && max(steps) > 1 && !likelihood_decided
  chosen <- setdiff(chosen_in(step), if (is_start) c("lambda", chosen_in(2)))
  what <- if (length(chosen) > 0) {
    list_names(chosen, quote = "")
  } else if (is_start) {
    "a start"
  }
  rows <- if (step < 3) step_rows(fit, step, max(steps[steps < 3]))
  paste0(paste(c(what, by), collapse = " "), rows)
}

step_label <- function(fit, step) {
  is_family <- !is_least_squares(fit) && !has_loss(fit)
  if (step == 1) {
    if (is_family) "marginal likelihood" else "restricted likelihood"
  } else if (step == 3 && fit$searched$held > 0) {
    paste("the error on", count_of(fit$searched$held, "held-out row"))
  } else {
    label <- if (fit$criterion$name == "reml") criterion_labels[["loo"]] else fit$criterion$label
    paste0(if (!is_least_squares(fit)) "approximate ", label)
  }
}

# Which rows a step scored, unless that was all of them, exactly. The `last` step before the full
# size saw `searched$rows`, and so did the likelihood if it decided.
step_rows <- function(fit, step, last) {
  searched <- fit$searched
  if (!is.null(searched$neighbors)) {
    some <- paste(count_of(searched$neighbors, "row"), "and their neighbours")
    rows <- if (searched$neighbors >= 0.9 * fit$n_rows) "all the rows" else some
    if (step == 1) paste(", in Vecchia's form on", rows) else " among neighbours"
  } else if (isTRUE(searched$rows < fit$n_rows) && (step == last || !is.null(searched$decided))) {
    " on a sample of the rows"
  }
}

#' @export
summarise_fit.kernel_ridge <- function(fit) {
  needs_df <- is.null(fit$df) && as_loss(fit$family)$quadratic
  scales <- if (needs_df || !is.null(variogram_term(fit))) summary_scales(fit)
  fit$df <- fit$df %||% scales$df
  summary <- summarise_fit.kernfit_regression(fit)
  if (isTRUE(scales$estimated)) {
    summary$facts[["Effective df"]] <- paste("about", summary$facts[["Effective df"]])
  }
  summary <- with_variogram(summary, fit, scales)
  summary$tables$Directions <- direction_table(fit$kernel)
  summary$directions <- summary$tables$Directions
  summary$tables$Parts <- structural_table(fit)
  if (!is.null(summary$directions) || is_structural(fit$kernel)) {
    summary$tables$Predictors <- NULL
  }
  summary$facts <- summary$facts[names(summary$facts) != "CV error"]
  summary
}

# The scales of R/solver-class.R, and whether their `df` is only `estimated`.
summary_scales <- function(fit) {
  with_fit_job(fit, function(job) {
    asked <- asked_about(
      as_independent(fit),
      job,
      points = if (fit$n_rows > most_direct_rows) 8 else Inf
    )
    sampled <- solver_class(fit)$local && fit$n_rows > most_scored_rows(TRUE)
    c(ridge_scales(asked, job), estimated = is.null(fit$df) && (asked$algorithm == "cg" || sampled))
  })
}
