#' @export
describe_fit.kernel_ridge <- function(fit) {
  what <- if (is.factor(fit$design$y)) "Kernel ridge classification" else "Kernel ridge regression"
  facts <- c(
    kernel_facts(fit),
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

limit_fact <- function(fit) {
  paste0(
    "limits the fit: its error in the function may be ",
    format_number(sqrt(fit$error_ratio), 2),
    " times an exact solver's, or more. Use a larger `rank`, or `solver = \"",
    if (fit$algorithm == "vecchia") "nystrom" else "vecchia",
    "\"` or \"cg\""
  )
}

ridge_tuning_fact <- function(fit) {
  searched <- fit$searched
  if (isTRUE(searched$guessed)) {
    return("rules of thumb, for want of rows")
  }
  if (is.null(fit$tuning)) {
    return(tuning_fact(fit))
  }
  sampled <- isTRUE(searched$rows < fit$n_rows)
  first <- fit
  on_sample <- (fit$tuning$rows %||% 0) <= (searched$rows %||% 0)
  first$tuning <- fit$tuning[on_sample, names(fit$tuning) != "rank", drop = FALSE]
  if (!is.null(searched$decided)) {
    return(likelihood_fact(fit))
  }
  if (!is.null(searched$neighbors)) {
    return(neighbors_tuning_fact(fit))
  }
  if (sets_only_lambda(fit)) {
    chosen <- setdiff(chosen_names(fit$tuning), c("lambda", "rank"))
    return(paste0(
      list_names(chosen, quote = ""),
      by_likelihood(fit),
      "; lambda by ",
      fit$criterion$label
    ))
  }
  if (identical(searched$proposal, "blend")) {
    first$tuning <- first$tuning[!grepl("^(kernel|stretch|steps|broad)", names(first$tuning))]
  }
  if (!is_least_squares(fit)) {
    is_marginal <- fit$criterion$name == "reml" && !has_loss(fit)
    first$criterion$label <- if (is_marginal) {
      "marginal likelihood"
    } else {
      paste("approximate", fit$criterion$label)
    }
  }
  parts <- c(
    if (!is.null(searched$rows)) {
      paste0(tuning_fact(first), if (sampled) paste(", on", count_of(searched$rows, "row")))
    },
    proposal_fact(fit),
    full_size_fact(fit, first$criterion$label)
  )
  if (length(parts) > 0) paste(parts, collapse = "; ") else tuning_fact(list())
}

by_likelihood <- function(fit) {
  if (is_least_squares(fit) || has_loss(fit)) {
    " by restricted likelihood"
  } else {
    " by marginal likelihood"
  }
}

# Whether a named criterion chose lambda alone, as it does for several terms or correlated errors.
sets_only_lambda <- function(fit) {
  has_parts <- length(fit$kernel_terms) > 1 || !is.null(fit$design$correlation)
  by <- fit$tuning$criterion
  has_parts && "reml" %in% by && by[length(by)] != "reml" && !is.null(fit$searched$held)
}

# For the criterion "auto", which says what decided.
likelihood_fact <- function(fit) {
  searched <- fit$searched
  check <- if (isTRUE(searched$held > 0)) {
    paste("the error on", count_of(searched$held, "held-out row"))
  } else {
    fit$criterion$label
  }
  chosen <- setdiff(
    chosen_names(fit$tuning),
    if (length(unique(stats::na.omit(fit$tuning$rank))) < 2) "rank"
  )
  overruled <- intersect(chosen, if (searched$decided == "loo") c("lambda", "rank"))
  kept <- setdiff(chosen, overruled)
  parts <- c(
    if (length(kept) > 0) {
      paste0(
        list_names(kept, quote = ""),
        by_likelihood(fit),
        if (!is.null(searched$neighbors)) {
          neighbors_fact(fit)
        } else if (searched$rows < fit$n_rows) {
          " on a sample of the rows"
        }
      )
    },
    if (length(overruled) > 0) {
      paste(list_names(overruled, quote = ""), "by", check)
    } else if (!isFALSE(searched$is_checked)) {
      paste("checked by", check)
    },
    count_of(nrow(fit$tuning), "setting")
  )
  paste(parts, collapse = "; ")
}

# For any other criterion, which follows the likelihood.
neighbors_tuning_fact <- function(fit) {
  label <- fit$criterion$label
  local <- has_one_solve(fit) && fit$criterion$name != "reml"
  parts <- c(
    paste0(
      "the kernel by restricted likelihood",
      neighbors_fact(fit)
    ),
    if (local) {
      paste(
        "its scale by",
        if (fit$criterion$name == "gcv") label else "leave-one-out",
        "among neighbours"
      )
    },
    full_size_fact(fit, if (is_least_squares(fit)) label else paste("approximate", label))
  )
  paste(parts, collapse = "; ")
}

neighbors_fact <- function(fit) {
  rows <- fit$searched$neighbors
  paste0(
    ", in Vecchia's form on ",
    if (rows >= 0.9 * fit$n_rows) {
      "all the rows"
    } else {
      paste(count_of(rows, "row"), "and their neighbours")
    }
  )
}

proposal_fact <- function(fit) {
  follows <- !isTRUE(fit$criterion$given_groups) && fit$criterion$name != "reml"
  switch(
    fit$searched$proposal %||% "none",
    auto = if (follows) "the bandwidths' proportions by restricted likelihood",
    blend = if (follows) "the kernel's form by restricted likelihood",
    metric = "directions from the fit's gradients"
  )
}

full_size_fact <- function(fit, label) {
  held <- fit$searched$held
  if (is.null(held)) {
    return(NULL)
  }
  last <- fit$tuning[(fit$tuning$rows %||% fit$n_rows) == fit$n_rows, , drop = FALSE]
  if (!is.null(last$criterion)) {
    last <- last[last$criterion == last$criterion[nrow(last)], , drop = FALSE]
  }
  varies <- function(name) length(unique(stats::na.omit(last[[name]]))) > 1
  chosen <- Filter(varies, c("lambda", if (is_approximate(fit)) "rank"))
  if (length(chosen) == 0) {
    return(NULL)
  }
  if (all(held == 0, is_approximate(fit), fit$criterion$name == "reml")) {
    label <- criterion_labels[["loo"]]
  }
  words <- c(
    paste(chosen, collapse = " and "),
    "at full size, by",
    if (held > 0) paste("the error on", count_of(held, "held-out row")) else label,
    if (!is_approximate(fit) && !is_least_squares(fit) && !is.null(last$rank)) {
      "with Nystrom's method"
    }
  )
  paste(words, collapse = " ")
}

#' @export
summarise_fit.kernel_ridge <- function(fit) {
  scales <- if (has_variogram(fit) || is.null(fit$df) && as_loss(fit$family)$quadratic) {
    with_fit_job(fit, function(job) {
      asked <- asked_about(fit, job, points = if (fit$n_rows > most_direct_rows) 8 else Inf)
      scales <- ridge_scales(asked, job)
      scales$variogram <- if (has_variogram(fit)) ridge_variogram(fit, scales, job)
      sampled <- solver_class(fit)$local && fit$n_rows > most_scored_rows(TRUE)
      c(scales, estimated = is.null(fit$df) && (asked$algorithm == "cg" || sampled))
    })
  }
  fit$df <- fit$df %||% scales$df
  summary <- summarise_fit.kernfit_regression(fit)
  if (isTRUE(scales$estimated)) {
    summary$facts[["Effective df"]] <- paste("about", summary$facts[["Effective df"]])
  }
  if (!is.null(scales$variogram)) {
    summary$variogram <- scales$variogram
    summary$facts <- c(summary$facts, variogram_facts(fit, scales$variogram))
  }
  summary$tables$Directions <- direction_table(fit$kernel)
  summary$directions <- summary$tables$Directions
  if (!is.null(summary$directions)) {
    summary$tables$Predictors <- NULL
  }
  summary$facts <- summary$facts[names(summary$facts) != "CV error"]
  summary
}
