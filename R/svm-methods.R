# Where `fit$wanted` is "decision", or for more than two classes "prob", the estimates are those.
#' @export
estimate_at.kernel_svm <- function(fit, x, job) {
  y <- fit$design$y
  if (!is.factor(y) || identical(fit$wanted, "decision")) {
    return(decisions_at(fit, x, job))
  }
  if (!is.null(fit$nu)) {
    return((decisions_at(fit, x, job) + fit$tolerance) %*% rbind(c(1, -1)))
  }
  seen <- tabulate(y, nlevels(y)) > 0
  link <- if (identical(fit$wanted, "prob") && sum(seen) > 2) svm_link(fit, job)
  values <- matrix(0, nrow(x), nlevels(y))
  for (rows in row_chunks(nrow(x), max(1e7 %/% sum(seen)^2, 200))) {
    decisions <- decisions_at(fit, x[rows, , drop = FALSE], job)
    values[rows, seen] <- if (is.null(link)) {
      class_scores(decisions, sum(seen))
    } else {
      svm_chances(decisions, link)
    }
  }
  if (is.null(link)) {
    # A class with no rows has less than any other's score.
    values[, !seen] <- -1 - abs(values[, which(seen)[1]])
  }
  values
}

class_scores <- function(decisions, count) {
  if (count == 2) {
    return(cbind(-decisions, decisions))
  }
  scores <- lapply(seq_len(count), function(group) {
    margins <- margins_of(decisions, group, count)
    rowSums(margins > 0) + rowSums(margins) / (abs(rowSums(margins)) + 1) / 3
  })
  do.call(cbind, scores)
}

#' @export
calibrated_chances.kernel_svm <- function(fit, scores) {
  seen <- tabulate(fit$design$y, ncol(scores)) > 0
  if (sum(seen) == 2 && nrow(scores) > 0) {
    link <- with_fit_job(fit, function(job) svm_link(fit, job))
    scores[, seen] <- svm_chances(scores[, which(seen)[2], drop = FALSE], link)
    scores[, !seen] <- 0
  }
  scores
}

#' @export
predict.kernel_svm <- function(
  object,
  newdata = NULL,
  type = NULL,
  ...,
  na.action = stats::na.pass
) {
  object <- upgrade_fit(object)
  novelty <- !is.null(object$nu)
  types <- c("response", "class", "score", "decision", if (!novelty) c("link", "prob"))
  object$wanted <- if (!is.null(type)) check_choice(type, "type", types)
  if (!novelty && !identical(object$wanted, "decision")) {
    return(predict.kernfit_regression(object, newdata, type, ..., na.action = na.action))
  }
  check_dots_empty(...)
  with_fit_job(object, function(job) {
    job$stage("Predicting")
    points <- if (is.null(newdata)) {
      training_points(object$design)
    } else {
      design_newdata(object$design, newdata, job, na.action)
    }
    values <- as_machine_columns(
      object,
      decisions_at(with_new_objects(object, points), points$x, job)
    )
    # A row on the boundary is inside.
    flags <- !isTRUE(object$wanted %in% c("decision", "score"))
    restore_rows(if (flags) values < -object$tolerance else values, points)
  })
}

as_machine_columns <- function(fit, values) {
  if (ncol(values) == 1) {
    return(c(values))
  }
  classes <- used_levels(fit$design$y)
  pairs <- class_pairs(length(classes))
  `colnames<-`(values, paste(classes[pairs$later], classes[pairs$earlier], sep = "/"))
}

#' @export
coef.kernel_svm <- function(object, ...) {
  check_dots_empty(...)
  object <- upgrade_fit(object)
  coefs <- object$coefs
  if (ncol(coefs) > 1) {
    groups <- row_groups(object$design)[object$support]
    pairs <- class_pairs(ncol(coefs) + 1)
    coefs <- coefs[, pairs$later - 1] *
      outer(groups, pairs$earlier, `==`) +
      coefs[, pairs$earlier] * outer(groups, pairs$later, `==`)
  }
  name_rows(as_machine_columns(object, coefs), active_row_names(object$design)[object$support])
}

#' @export
slopes_at.kernel_svm <- function(fit, x, job) {
  core_gram_slopes(fit_spec(fit), x, support_rows(fit), fit$coefs[, 1], job)
}

#' @export
describe_fit.kernel_svm <- function(fit) {
  y <- fit$design$y
  task <- if (is.null(y)) {
    "novelty detection"
  } else if (is.factor(y)) {
    "classification"
  } else {
    "regression"
  }
  measure <- if (is.factor(y)) "error rate" else "mean squared error"
  machines <- length(fit$intercepts)
  number <- function(name) if (!is.null(fit[[name]])) format_number(fit[[name]])
  facts <- c(
    kernel_facts(fit),
    unlist(lapply(c(Cost = "cost", Epsilon = "epsilon", Nu = "nu"), number)),
    Support = paste0(
      count_of(length(fit$support), "vector"),
      if (machines > 1) paste(", in", format_count(machines), "machines of one class against one")
    ),
    Tuning = if (identical(fit$criterion$name, "rule")) {
      paste("bandwidth by", fit$criterion$label)
    } else {
      paste0(tuning_fact(fit), scored_rows_note(fit))
    },
    Boundary = if (!is.null(fit$kernel[["calibration"]])) "calibrated on rows held out",
    "CV error" = if (!is.null(fit$cv_error)) {
      paste0(number("cv_error"), " (", measure, "); optimistic, as the tuning saw the rows")
    },
    Solver = paste("to a duality gap of", format_number(fit$gap, 2), "of the objective")
  )
  list(title = fit_title(fit, paste("Support vector", task)), facts = facts)
}

#' @export
summarise_fit.kernel_svm <- function(fit) {
  if (is.null(fit$nu)) {
    return(summarise_without_df(fit))
  }
  flagged <- format_number(100 * mean(predict(fit), na.rm = TRUE), 3)
  list(facts = c(Flagged = paste0(flagged, "% of the training rows")))
}

# The fit as a classifier of its own rows, so that a classifier's plots serve it.
novelty_classifier <- function(fit) {
  fit <- upgrade_fit(fit)
  fit$design[c("zero_weight", "na.action", "names")] <- NULL
  margins <- predict(fit, type = "decision")
  novel <- margins < -fit$tolerance | seq_along(margins) == which.min(margins)
  fit$design[c("y", "response_name")] <- list(factor(novel, labels = c("ordinary", "novel")), "row")
  `class<-`(fit, c("kernel_svm", "kernfit_regression", "kernfit"))
}

#' @export
fitted.kernfit_novelty <- function(object, ...) fitted.kernfit_regression(object, ...)

#' @export
plot.kernfit_novelty <- function(x, ...) {
  plot(novelty_classifier(x), "fit", ...)
  invisible(x)
}

#' @exportS3Method ggplot2::autoplot
autoplot.kernfit_novelty <- function(object, ...) {
  autoplot.kernfit_regression(novelty_classifier(object), ...)
}
