# The joint errors of a smoother's estimates, from their weights.

#' @export
covariances_of.kernel_smooth <- function(fit, functionals, job) {
  if (inherits(fit, "kernfit_binned")) {
    return(NextMethod())
  }
  fit <- as_linear_smoother(fit, job)
  data <- last_response(fit_data(fit, job))
  setting <- fit_setting(fit)
  points <- sum(vapply(functionals, function(one) nrow(one$x), 0))
  terms <- ncol(new_smoother(data, bias_corrected(data, setting), job)$powers)
  if (isTRUE(job$at_a_glance) && points * nrow(data$points) * (40 + terms^2) > 1e10) {
    abort("unsupported", "The band would take long.")
  }
  errors <- smoother_errors(fit, data, job)
  as_fitted <- isTRUE(functionals[[1]]$as_fitted)
  # The few residuals in one window are too noisy for the worst of many windows.
  if (all(is.null(functionals[[1]]$coefs), !is.null(errors$squares), !as_fitted)) {
    ratios <- local_variance(data, setting, errors$squares / errors$information, data$points, job)
    errors$sizes <- score_sizes(data, errors$information * ratios[data$point])
  }
  found <- lapply(functionals, function(functional) {
    coefs <- functional$coefs
    require_memory(
      4 * 8 * length(data$point) * (ncol(coefs) %||% nrow(functional$x)),
      job,
      "The covariance of these estimates",
      "Ask for fewer"
    )
    corrected <- if (as_fitted) {
      setting
    } else {
      bias_corrected(data, unshrunk(data, setting, functional$columns))
    }
    found <- over_weights(data, corrected, functional$x, job, function(weights, rows) {
      if (is.null(coefs)) t(weights) else cross_multiply(weights, coefs[rows, , drop = FALSE], job)
    })
    weights <- if (is.null(coefs)) do.call(cbind, found) else Reduce(`+`, found)
    spread <- score_covariance_times(fit, data, errors$sizes, weights)
    shift <- attr(found, "estimates") -
      local_fits_anywhere(data, setting, functional$x, job)$estimates
    list(
      covariance = data$scale^2 * cross_multiply(weights, spread, job),
      shift = data$scale * c(if (is.null(coefs)) shift else crossprod(coefs, shift))
    )
  })
  list(
    covariances = lapply(found, `[[`, "covariance"),
    shifts = unlist(lapply(found, `[[`, "shift")),
    df = errors$df
  )
}

# The setting for an effect of these `columns`, which smoothing must not draw towards 0. Levels do
# not borrow from each other, and a number that was dropped gets a global polynomial.
unshrunk <- function(data, setting, columns) {
  widths <- kernel_bandwidths(setting$kernel, data$columns)
  own <- widths$column %in% columns
  if (!any(own) || !is.null(setting$neighbors)) {
    return(setting)
  }
  spreads <- data$spreads[widths$column]
  limits <- ifelse(data$columns$kind[widths$column] == "numeric", 1e3 * spreads, 0.25)
  values <- ifelse(own & spreads > 0, pmin(widths$value, limits), widths$value)
  replace(setting, "kernel", list(with_bandwidths(setting$kernel, data$columns, values)))
}

#' @export
error_functions.kernel_smooth <- function(fit, sets, job, without = NULL) {
  fit <- as_linear_smoother(fit, job)
  data <- last_response(fit_data(fit, job))
  count <- nrow(data$points)
  if (count > most_eigen_size || inherits(fit, "kernfit_binned")) {
    refuse_errors("The smoother has too many rows")
  }
  covariance <- score_covariance_times(
    fit,
    data,
    smoother_errors(fit, data, job)$sizes,
    diag(count)
  )
  found <- core_eigen(covariance, TRUE)
  root <- data$scale * scale_columns(found$vectors, sqrt(pmax(found$values, 0)))
  at <- function(x, job) {
    multiply(exact_fits(data, fit_setting(fit), x, job, "weights", NULL)$weights, root, job)
  }
  new_error_functions(count, at)
}
