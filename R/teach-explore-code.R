# The calls that draw one side of `kernel_explore()`. The page runs the calls that it shows, so the
# two cannot differ. It only puts its own copy of the rows in place of the user's data.

# A transformed predictor becomes a column, so that `at` can name a place on its axis.
is_transformed <- function(problem) !is.name(problem$formula[[3]])

fit_call <- function(problem, side, settings, shown = FALSE) {
  model <- if (shown && !is_transformed(problem)) {
    c(problem$formula, shown_data(problem))
  } else {
    list(as.call(c(quote(`~`), lapply(names(problem$frame), as.name))), quote(rows))
  }
  as.call(c(as.name(explored_sides[[side]]$fitter), model, settings))
}

shown_data <- function(problem) {
  if (is.language(problem$data) || is.null(problem$data)) problem$data else quote(data)
}

fit_settings <- function(side, state) {
  state[c("kernel", "bandwidth", explored_sides[[side]]$setting)]
}

scan_call <- function(problem, side, state, shown = FALSE) {
  ends <- state$ends$bandwidth
  widths <- bquote(10^seq(.(ends[1]), .(ends[2]), length.out = 36))
  if (length(state$tuned) > 0) {
    widths <- call("c", widths, state$tuned)
  }
  state$bandwidth <- call("bw_grid", widths)
  fit_call(problem, side, c(fit_settings(side, state), criterion = "loo"), shown)
}

point_call <- function(problem, at) {
  value <- decode_column(problem$recipe, 1, at)
  if (inherits(value, "Date")) {
    value <- call("as.Date", format(value))
  }
  as.call(c(quote(list), stats::setNames(list(value), names(problem$frame)[2])))
}

# Each panel's calls, which use `fit`, `at` and `scan`. Both sides keep one scale.
panel_calls <- function(problem, state) {
  limits <- grDevices::extendrange(problem$frame[[1]], f = 0.1)
  limits <- round(limits, 2 - floor(log10(max(diff(limits), 1e-300))))
  list(
    fit = c(
      if (limits[1] < limits[2]) bquote(plot(fit, ylim = .(limits))) else quote(plot(fit)),
      quote(abline(v = at[[1]], lty = 2))
    ),
    weights = c(quote(plot(fit, "weights", at = at, xlab = "", ylab = "Weight"))),
    tuning = c(
      quote(plot(scan, "tuning", ylab = "Error")),
      bquote(abline(v = .(state$bandwidth), lwd = 2))
    )
  )
}

# Extreme settings are the point of the page, so their warnings are dropped.
run_view <- function(problem, calls, ...) {
  known <- list(rows = problem$frame, abline = graphics::abline, ...)
  suppressMessages(
    suppressWarnings(eval(as.expression(calls), known, topenv()), classes = "kernfit_warning"),
    classes = "kernfit_message"
  )
}

explored_code <- function(problem, side, state, at) {
  assignment <- function(name, value) call("<-", as.name(name), value)
  panels <- panel_calls(problem, state)
  calls <- c(
    quote(library(kernfit)),
    if (is_transformed(problem)) {
      assignment("rows", as.call(c(quote(model.frame), problem$formula, shown_data(problem))))
    },
    assignment("fit", fit_call(problem, side, fit_settings(side, state), shown = TRUE)),
    assignment("scan", scan_call(problem, side, state, shown = TRUE)),
    assignment("at", point_call(problem, at)),
    panels$fit,
    panels$weights,
    panels$tuning
  )
  paste(vapply(calls, deparse1, "", collapse = "\n"), collapse = "\n")
}
