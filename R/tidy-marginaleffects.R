# marginaleffects takes its standard errors from a model's parameters. Here those are the sizes of
# some functions that are added to the fit, and that make up its error.

register_with_marginaleffects <- function() {
  known <- getOption("marginaleffects_model_classes")
  options(marginaleffects_model_classes = union(known, c("kernel_ridge", "kernel_smooth")))
}

# The errors of the fit that was last asked about, which is asked again for each parameter.
asked_errors <- new.env(parent = emptyenv())

errors_of <- function(model) {
  model <- replace(upgrade_fit(model), "error_sizes", NULL)
  if (!identical(asked_errors$model, model)) {
    fit <- questioned_fit(model, "marginaleffects")
    asked_errors$errors <- with_fit_job(fit, function(job) error_functions(fit, job))
    asked_errors[["known"]] <- NULL
    asked_errors$model <- model
  }
  asked_errors$errors
}

error_names <- function(count) paste0("error", seq_len(count))

# Differences are taken in proportion to a parameter's size, so they start from 1.
#' @exportS3Method marginaleffects::get_coef
get_coef.kernfit_regression <- function(model, ...) {
  count <- tryCatch(errors_of(model)$count, kernfit_error_limit = function(error) 1)
  stats::setNames(rep(1, count), error_names(count))
}

#' @exportS3Method marginaleffects::set_coef
set_coef.kernfit_regression <- function(model, coefs, ...) {
  model <- upgrade_fit(model)
  replace(model, "error_sizes", list((unname(coefs) - 1) / error_unit))
}

# The standard deviation of each parameter. A step of 1e-4 then stays clear of rounding.
error_unit <- 1e-2

#' @exportS3Method marginaleffects::get_vcov
get_vcov.kernfit_regression <- function(model, vcov = NULL, ...) {
  if (isFALSE(vcov)) {
    return(NULL)
  }
  if (!is.null(vcov) && !isTRUE(vcov)) {
    abort("argument", "`vcov` must be TRUE or FALSE. For other errors, give the fit a `noise`.")
  }
  count <- errors_of(model)$count
  structure(diag(error_unit^2, count), dimnames = rep(list(error_names(count)), 2))
}

#' @exportS3Method marginaleffects::get_predict
get_predict.kernfit_regression <- function(model, newdata = NULL, type = "response", ...) {
  fit <- questioned_fit(model, "marginaleffects")
  type <- check_choice(type %||% "response", "type", c("response", "link"))
  estimates <- with_fit_job(fit, function(job) {
    points <- design_newdata(fit$design, as.data.frame(newdata), job)
    eta <- if (is.null(model[["error_sizes"]])) {
      take_last_column(eta_at(fit, points, job))
    } else {
      moved_estimates(fit, errors_of(model), points, job)
    }
    unname(restore_rows(if (type == "link") eta else inverse_link(fit, eta), points))
  })
  data.frame(rowid = newdata$rowid %||% seq_along(estimates), estimate = estimates)
}

# The same few sets of points come back for every parameter.
moved_estimates <- function(fit, errors, points, job) {
  known <- Find(function(known) identical(known$points, points), asked_errors$known)
  if (is.null(known)) {
    require_memory(
      3 * 8 * nrow(points$x) * errors$count,
      job,
      "These standard errors",
      "Use `vcov = FALSE`"
    )
    known <- list(points = points, eta = take_last_column(eta_at(fit, points, job)))
    known$errors <- errors$at(points$x, job)
    asked_errors$known <- utils::tail(c(asked_errors$known, list(known)), 3)
  }
  known$eta + c(known$errors %*% fit$error_sizes)
}
