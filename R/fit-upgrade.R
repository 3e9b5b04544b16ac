# Every method gets its fit from here, in today's format. Format 2 only added optional fields.
upgrade_fit <- function(fit) {
  check_format(fit, fit_format, "fit")
  if (fit$format < 3) {
    fit <- to_format_3(fit)
  }
  if (fit$format < 4) {
    fit <- to_format_4(fit)
  }
  fit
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

# It names a ridge fit's solver class, and renames two fields.
to_format_3 <- function(fit) {
  rename <- function(fields, from, to) {
    `names<-`(fields, replace(names(fields), names(fields) == from, to))
  }
  fit$design <- rename(fit$design, "idle", "zero_weight")
  if (!is.null(fit$design$shards)) {
    fit$design$shards <- rename(fit$design$shards, "idle", "zero_weight")
  }
  if (inherits(fit, "kernel_ridge")) {
    fit$searched <- rename(fit$searched, "shape", "proposal")
    special <- c(
      kalman = inherits(fit, "kernfit_chain"),
      polynomial = is_polynomial(fit),
      coef = fit$solver == "direct" && fit$penalty == "coef"
    )
    fit$algorithm <- c(names(which(special)), fit$solver)[1]
  }
  replace(fit, "format", 3L)
}
