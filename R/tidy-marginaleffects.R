# marginaleffects takes its standard errors from a model's parameters. To test hypotheses, those are
# the linear coefficients. For predictions they must also express the error of the smooth parts, so
# there they are the sizes of some functions that are added to the fit, and that make up its error.
#
# For that use, a copy of the fit gains `asked`, an environment that lives for one question. It has
# the `count` of parameters, which marginaleffects asks for first. Then it gathers the `sets` of
# points that are predicted, and last it keeps the `errors` that suit them, with `known` values.

register_with_marginaleffects <- function() {
  known <- getOption("marginaleffects_model_classes")
  options(marginaleffects_model_classes = union(known, c("kernel_ridge", "kernel_smooth")))
}

#' @exportS3Method insight::get_data
get_data.kernfit_regression <- function(x, ...) own_rows(upgrade_fit(x), "marginaleffects")

# The variables alone, because insight would misread the arguments of a `k()`.
#' @exportS3Method insight::find_formula
find_formula.kernfit_regression <- function(x, ...) {
  structure(list(conditional = stats::formula(terms(x))), class = c("insight_formula", "list"))
}

# For `type = "invlink(link)"`, whose intervals stay within the range of the mean.
#' @exportS3Method insight::link_inverse
link_inverse.kernfit_regression <- function(x, ...) {
  fit <- questioned_fit(x, "marginaleffects")
  (score_link(fit) %||% mass_link(fit) %||% fit$family)$linkinv %||% identity
}

# marginaleffects calls this first, and goes on with the result.
#' @exportS3Method marginaleffects::sanitize_model_specific
sanitize_model_specific.kernfit_regression <- function(
  model,
  calling_function = NULL,
  by = FALSE,
  ...
) {
  model <- upgrade_fit(model)
  fit <- questioned_fit(model, "marginaleffects")
  if (identical(calling_function, "hypotheses")) {
    require_terms(fit, "`hypotheses()` of a fit")
    return(model)
  }
  if ("re.form" %in% ...names()) {
    abort(
      "unsupported",
      "There is no `re.form`. For the population, use `average_effects()` or emmeans."
    )
  }
  if (is.null(attr(model, "marginaleffects_modeldata"))) {
    # marginaleffects would hide this error, and go on without rows.
    own_rows(fit, "marginaleffects")
  }
  asked <- list(averaged = !isFALSE(by), predictions = identical(calling_function, "predictions"))
  replace(model, "asked", list(list2env(asked, parent = emptyenv())))
}

# The most functions that any points may need.
parameter_count <- function(model) {
  asked <- model$asked
  if (is.null(asked$count)) {
    fit <- questioned_fit(model, "marginaleffects")
    asked$count <- with_fit_job(fit, function(job) error_functions(fit, list(), job))$most
  }
  asked$count
}

errors_of <- function(fit, job) {
  asked <- fit$asked
  if (is.null(asked$errors)) {
    asked$errors <- error_functions(fit, asked$sets, job)
    if (!asked$averaged && !asked$predictions && !asked$errors$suits_each_row) {
      refuse_far_points()
    }
  }
  asked$errors
}

error_names <- function(count) paste0("error", seq_len(count))

#' @exportS3Method marginaleffects::get_coef
get_coef.kernfit_regression <- function(model, ...) {
  model <- upgrade_fit(model)
  if (is.null(model[["asked"]])) {
    return(linear_inference(model, "`get_coef()`")$estimates)
  }
  # Before any prediction, marginaleffects only looks for a missing coefficient.
  if (is.null(model$asked$sets) && is.null(model$asked$count)) {
    return(numeric())
  }
  # Differences are taken in proportion to a parameter's size, so they start from 1.
  count <- parameter_count(model)
  stats::setNames(rep(1, count), error_names(count))
}

#' @exportS3Method marginaleffects::set_coef
set_coef.kernfit_regression <- function(model, coefs, ...) {
  model <- upgrade_fit(model)
  if (is.null(model[["asked"]])) {
    # Linear coefficients alone make no fit, so the result has `coef()` and cannot predict.
    return(structure(list(coefficients = coefs), class = "kernfit_coefficients"))
  }
  replace(model, "error_sizes", list((unname(coefs) - 1) / error_unit))
}

# The standard deviation of each parameter. A step of 1e-4 then stays clear of rounding.
error_unit <- 1e-2

#' @exportS3Method marginaleffects::get_vcov
get_vcov.kernfit_regression <- function(model, vcov = NULL, ...) {
  model <- upgrade_fit(model)
  if (isFALSE(vcov)) {
    return(NULL)
  }
  if (!is.null(vcov) && !isTRUE(vcov)) {
    abort("argument", "`vcov` must be TRUE or FALSE. For other errors, give the fit a `noise`.")
  }
  if (is.null(model[["asked"]])) {
    return(stats::vcov(model))
  }
  count <- parameter_count(model)
  structure(diag(error_unit^2, count), dimnames = rep(list(error_names(count)), 2))
}

#' @exportS3Method marginaleffects::get_predict
get_predict.kernfit_regression <- function(model, newdata = NULL, type = "response", ...) {
  fit <- questioned_fit(model, "marginaleffects")
  type <- check_choice(type %||% "response", "type", c("response", "link", "prob", "score"))
  type <- check_type(fit, type, numeric_only = TRUE)
  estimates <- with_fit_job(fit, function(job) {
    points <- design_newdata(fit$design, as.data.frame(newdata), job)
    moved <- if (any(model[["error_sizes"]] != 0)) {
      moved_estimates(fit, errors_of(fit, job), points, job)
    } else {
      asked <- model[["asked"]]
      if (is.environment(asked) && is.null(asked$errors)) {
        # The rows of every variable's contrasts come stacked, and each has its own mean.
        contrasts <- paste(newdata[["term"]], newdata[["contrast"]], character(nrow(newdata)))
        sets <- split.data.frame(points$x, contrasts[points$present])
        asked$sets <- c(asked$sets, unname(sets))
      }
      list(eta = eta_at(fit, points, job), shift = 0)
    }
    values <- if (type == "link") {
      take_last_column(moved$eta) + moved$shift
    } else {
      curve_means(fit, moved$eta, moved$shift)
    }
    unname(restore_rows(values, points))
  })
  data.frame(rowid = newdata$rowid %||% seq_along(estimates), estimate = estimates)
}

# The estimates `eta`, and the `shift` that the errors add. The same few sets of points come back
# for every parameter.
moved_estimates <- function(fit, errors, points, job) {
  asked <- fit$asked
  known <- Find(function(known) identical(known$points, points), asked$known)
  if (is.null(known)) {
    require_memory(
      3 * 8 * nrow(points$x) * errors$count,
      job,
      "These standard errors",
      "Use `vcov = FALSE`"
    )
    known <- list(points = points, eta = eta_at(fit, points, job))
    known$errors <- errors$at(points$x, job)
    if (asked$predictions && !asked$averaged) {
      # `predict()` also allows for the tuning, and for gaps in the data.
      sizes <- pmax(sqrt(rowSums(known$errors^2)), .Machine$double.xmin)
      known$errors <- known$errors / sizes * uncertainty_at(fit, points$x, job)$se
    }
    asked$known <- utils::tail(c(asked$known, list(known)), 3)
  }
  list(eta = known$eta, shift = c(known$errors %*% fit$error_sizes[seq_len(errors$count)]))
}
