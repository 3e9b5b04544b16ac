#' @export
estimate_at.kernel_perceptron <- function(fit, x, job) {
  scores <- core_gram_times(fit_spec(fit), x, support_rows(fit), fit$coefs, job)
  # Without a link, each of two classes needs a score of its own.
  if (nlevels(fit$design$y) == 2 && is_least_squares(fit)) cbind(-scores, scores) else scores
}

#' @export
slopes_at.kernel_perceptron <- function(fit, x, job) {
  core_gram_slopes(fit_spec(fit), x, support_rows(fit), fit$coefs[, 1], job)
}

#' @export
coef.kernel_perceptron <- function(object, ...) {
  check_dots_empty(...)
  object <- upgrade_fit(object)
  design <- object$design
  coefs <- object$coefs
  colnames(coefs) <- if (ncol(coefs) > 1) levels(design$y) %||% colnames(design$y)
  name_rows(if (ncol(coefs) == 1) coefs[, 1] else coefs, active_row_names(design)[object$support])
}

#' @export
describe_fit.kernel_perceptron <- function(fit) {
  title <- if (fit$loss == "perceptron") {
    "Kernel perceptron"
  } else {
    paste("Kernel gradient descent on the", fit$loss, "loss")
  }
  history <- fit$history
  last <- if (is.factor(fit$design$y)) {
    paste0(
      count_of(history$mistakes[fit$epochs], "mistake"),
      " in the last, ",
      format_count(sum(history$mistakes)),
      " in all"
    )
  } else {
    paste("mean squared error", format_number(history$loss[fit$epochs]), "in the last")
  }
  measure <- if (fit$loss == "perceptron") "error rate" else paste("mean", fit$loss, "loss")
  list(
    title = fit_title(fit, title),
    facts = c(
      kernel_facts(fit),
      Epochs = paste0(format_count(fit$epochs), if (fit$average) ", averaged", "; ", last),
      Support = paste(count_of(length(fit$support), "row"), "with a non-zero coefficient"),
      Tuning = tuning_fact(replace(fit, "tuning", list(before_epochs(fit$tuning)))),
      "CV error" = if (!is.null(fit$score)) paste0(format_number(fit$score), " (", measure, ")")
    )
  )
}

#' @export
summarise_fit.kernel_perceptron <- function(fit) summarise_without_df(fit)

#' @rdname plot.kernfit_regression
#' @export
plot.kernel_perceptron <- function(x, which = "fit", ...) {
  which <- check_choice(which, "which", c("fit", "mistakes", "tuning", "residuals"))
  if (which != "mistakes") {
    return(plot.kernfit_regression(x, which, ...))
  }
  x <- upgrade_fit(x)
  classes <- is.factor(x$design$y)
  heights <- x$history[[if (classes) "mistakes" else "loss"]]
  labels <- list(xlab = "Epoch", ylab = if (classes) "Mistakes" else "Mean squared error")
  if (x$epochs <= 5) {
    labels$xlim <- c(1, max(2, x$epochs))
    labels$xaxp <- c(labels$xlim, diff(labels$xlim))
  }
  style <- open_frame(x$history$epoch, c(0, heights), labels, ...)
  colour <- style$col %||% plot_colours$fit
  draw_curve(x$history$epoch, heights, colour, style)
  if (x$epochs <= 60) {
    graphics::points(x$history$epoch, heights, col = colour, pch = style$pch %||% 16)
  }
  invisible(x)
}
