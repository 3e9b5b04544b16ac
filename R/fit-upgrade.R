# Every method gets its fit from here, in today's format. Format 2 only added optional fields.
upgrade_fit <- function(fit) {
  check_format(fit, fit_format, "fit")
  if (fit$format < 3) {
    fit <- to_format_3(fit)
  }
  if (fit$format < 4) {
    fit <- to_format_4(fit)
  }
  if (fit$format < 5) {
    fit <- to_format_5(fit)
  }
  fit
}

renamed <- function(fields, from, to) {
  `names<-`(fields, replace(names(fields), names(fields) == from, to))
}

# It renames some of a ridge fit's fields, and holds a correlation by each row's series and time.
to_format_5 <- function(fit) {
  if (inherits(fit, "kernel_ridge")) {
    fit <- renamed(renamed(fit, "count", "n_rows"), "excess", "error_ratio")
    fit$searched <- renamed(fit$searched, "neighbours", "neighbors")
    fit$kernel_terms <- if (!is.null(fit$design$additive)) fit[["mixed"]]$parts
    fit$mixed <- NULL
  }
  correlation <- fit$design[["correlation"]]
  if (!is.null(correlation$previous)) {
    # Each row named the one before it, and the steps between them. This sums those to the start.
    first <- correlation$previous
    times <- replace(correlation$steps, correlation$steps == Inf, 0)
    while (any(first != first[first])) {
      times <- times + times[first]
      first <- first[first]
    }
    correlation[c("previous", "steps")] <- NULL
    correlation[c("ids", "times")] <- list(match(first, unique(first)), times)
  }
  if (!is.null(correlation)) {
    correlation$order <- order(correlation$ids, correlation$times %||% correlation$ids)
    fit$design$correlation <- correlation
  }
  replace(fit, "format", 5L)
}

# It adds optional fields to a design, and drops a class and a kernel's copy of the loss. A fit that
# was tuned with relative weights keeps them so.
to_format_4 <- function(fit) {
  if (!is.null(fit[["kernel"]][["loss"]])) {
    fit$kernel$loss <- NULL
  }
  class(fit) <- setdiff(class(fit), "kernfit_chain")
  replace(fit, "format", 4L)
}

# It names a ridge fit's solver class, and renames a field.
to_format_3 <- function(fit) {
  fit$design <- renamed(fit$design, "idle", "zero_weight")
  if (!is.null(fit$design$shards)) {
    fit$design$shards <- renamed(fit$design$shards, "idle", "zero_weight")
  }
  if (inherits(fit, "kernel_ridge")) {
    special <- c(
      kalman = inherits(fit, "kernfit_chain"),
      polynomial = is_polynomial(fit),
      coef = fit$solver == "direct" && fit$penalty == "coef"
    )
    fit$algorithm <- c(names(which(special)), fit$solver)[1]
  }
  replace(fit, "format", 3L)
}
