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
    Family = if (!is.null(fit$family)) paste0(fit$family$family, ", ", fit$family$link, " link"),
    Tuning = ridge_tuning_fact(fit),
    accuracy_facts(fit),
    Solver = solver_fact(fit)
  )
  if (isTRUE(fit$searched$held > 0)) {
    facts[["CV error"]] <- paste(facts[["CV error"]], "estimated from the held-out rows")
  }
  list(title = fit_title(fit, what), facts = facts)
}

ridge_tuning_fact <- function(fit) {
  searched <- fit$searched
  if (isTRUE(searched$guessed)) {
    return("rules of thumb, for want of rows")
  }
  if (is.null(fit$tuning)) {
    return(tuning_fact(fit))
  }
  sampled <- isTRUE(searched$rows < fit$count)
  first <- fit
  first$tuning <- fit$tuning[(fit$tuning$rows %||% 0) <= (searched$rows %||% 0), , drop = FALSE]
  first$tuning[c("rows", "rank")] <- NULL
  if (!is.null(fit$family)) {
    first$criterion$label <- paste("approximate", fit$criterion$label)
  }
  parts <- c(
    if (!is.null(searched$rows)) {
      paste0(tuning_fact(first), if (sampled) paste(", on", count_of(searched$rows, "row")))
    },
    shape_fact(fit),
    full_size_fact(fit, first$criterion$label)
  )
  if (length(parts) > 0) paste(parts, collapse = "; ") else tuning_fact(list())
}

shape_fact <- function(fit) {
  by_likelihood <- !isTRUE(fit$criterion$given_groups) && fit$criterion$name != "reml"
  switch(
    fit$searched$shape %||% "none",
    auto = if (by_likelihood) "the bandwidths' proportions by restricted likelihood",
    metric = "directions from the fit's gradients"
  )
}

full_size_fact <- function(fit, label) {
  held <- fit$searched$held
  if (is.null(held)) {
    return(NULL)
  }
  last <- fit$tuning[(fit$tuning$rows %||% fit$count) == fit$count, , drop = FALSE]
  varies <- function(name) length(unique(stats::na.omit(last[[name]]))) > 1
  chosen <- Filter(varies, c("lambda", "rank"))
  if (length(chosen) == 0) {
    return(NULL)
  }
  if (held == 0 && is_approximate(fit) && fit$criterion$name == "reml") {
    label <- criterion_labels[["loo"]]
  }
  paste(
    paste(chosen, collapse = " and "),
    "at full size, by",
    if (held > 0) paste("the error on", count_of(held, "held-out row")) else label
  )
}

solver_fact <- function(fit) {
  steps <- fit$convergence
  paste0(
    switch(
      fit$solver,
      direct = if (is_polynomial(fit)) {
        paste0("direct, in the kernel's ", count_of(nrow(fit$alpha), "feature"), "; exact")
      } else {
        "direct; exact"
      },
      cg = "conjugate gradients; exact",
      nystrom = paste("Nystrom; approximate, of rank", format_count(fit$rank)),
      features = paste("random Fourier features; approximate, of rank", format_count(fit$rank))
    ),
    if (!is.null(steps)) {
      paste0(
        if (fit$solver == "cg") " to" else ", solved to",
        " a residual of ",
        format_number(steps$residual, 2),
        " in ",
        count_of(steps$iterations, "iteration"),
        if (!steps$converged) " (not converged)"
      )
    }
  )
}

#' @export
summarise_fit.kernel_ridge <- function(fit) {
  estimated <- is.null(fit$df) && fit$solver == "cg" && fit$count > most_direct_rows
  if (is.null(fit$df) && is.null(fit$family)) {
    fit$df <- with_fit_job(fit, function(job) {
      with_fit_system(fit, job, function(system, y) system$df(), points = if (estimated) 8 else Inf)
    })
  }
  summary <- summarise_fit.kernfit_regression(fit)
  if (estimated) {
    summary$facts[["Effective df"]] <- paste("about", summary$facts[["Effective df"]])
  }
  summary$tables$Directions <- direction_table(fit$kernel)
  summary$directions <- summary$tables$Directions
  if (!is.null(summary$directions)) {
    summary$tables$Predictors <- NULL
  }
  summary$facts <- summary$facts[names(summary$facts) != "CV error"]
  summary
}
