#' How the noise varies
#'
#' The `noise` of [kernel_ridge()] says what is assumed of the errors, which are independent.
#'
#' * `NULL`, the default, fits as if they had one variance. Where the residuals show that the
#'   variance changes with the predictors or the fitted value, standard errors and intervals follow
#'   it. The estimates stay as they are.
#' * `noise_constant()` holds the variance inversely proportional to the weights throughout.
#' * `noise_varying()` estimates a smooth log variance, and then tunes and fits again with each
#'   row's weight divided by its variance. It needs one numeric response, no `family`, and data in
#'   memory. The fit's `noise` holds the estimate, and can be passed to another fit.
#'
#' The log variance is a sum of smooth functions of each variable's ranks, and an effect for each
#' level of a factor. It is fitted to the squared leave-one-out residuals by gamma regression, and
#' stays level beyond the data. In every case, prediction intervals take their limits from the
#' quantiles of those residuals where a Shapiro-Wilk test at 1% finds that they are not normal.
#'
#' @param formula One-sided formula of the variables that the variance depends on, or `NULL` for the
#'   predictors. For prediction intervals, `newdata` must hold any that are not predictors.
#' @return An object for the `noise` argument of [kernel_ridge()].
#' @examples
#' fit <- kernel_ridge(accel ~ times, MASS::mcycle, noise = noise_varying(~times))
#' predict(fit, data.frame(times = c(5, 30)), interval = "prediction")
#' @export
noise_constant <- function() new_noise("constant")

#' @rdname noise_constant
#' @export
noise_varying <- function(formula = NULL) {
  one_sided <- inherits(formula, "formula") && length(formula) == 2 && length(all.vars(formula)) > 0
  if (!is.null(formula) && !one_sided) {
    abort("argument", "`formula` must be one-sided, such as `~ x`, or NULL for the predictors.")
  }
  new_noise("varying", formula = formula)
}

new_noise <- function(type, ...) structure(list(type = type, ...), class = "kernfit_noise")

is_varying <- function(noise) identical(noise$type, "varying")

#' @export
format.kernfit_noise <- function(x, ...) {
  if (!is_varying(x)) {
    return("constant variance")
  }
  labels <- x$labels %||% all.vars(x$formula)
  along <- if (length(labels) > 0) list_names(labels, quote = "") else "the predictors"
  paste("a variance that changes with", along)
}

#' @export
print.kernfit_noise <- function(x, ...) {
  writeLines(paste("Noise:", format(x)))
  invisible(x)
}

check_noise <- function(noise, model, design) {
  if (!is.null(noise) && !inherits(noise, "kernfit_noise")) {
    abort("argument", "`noise` must be NULL, `noise_constant()` or `noise_varying()`.")
  }
  plain <- c(is_least_squares(model), is.vector(design$y, "numeric"), is.null(design$shards))
  if (is_varying(noise) && !all(plain)) {
    abort(
      "argument",
      "`noise_varying()` needs one numeric response, no `family`, and `data` in memory. Leave out ",
      "`noise`."
    )
  }
  noise
}

# The noise with the `labels` of its variables. Those that are not all predictors need a `recipe`
# of their own.
with_noise_variables <- function(noise, design) {
  if (!is.null(noise$labels)) {
    return(noise)
  }
  predictors <- unique(design$recipe$columns$variable)
  noise$labels <- if (is.null(noise$formula) || "." %in% all.vars(noise$formula)) {
    predictors
  } else {
    vapply(as.list(attr(stats::terms(noise$formula), "variables"))[-1], deparse1, "")
  }
  if (all(noise$labels %in% predictors)) {
    return(replace(noise, "formula", list(NULL)))
  }
  frame <- evaluate_frame(noise$formula, design$source, "data")
  noise$recipe <- learn_recipe(as.list(frame), "noise")
  noise$formula <- attr(frame, "terms")
  environment(noise$formula) <- formula_environment(
    list(noise$formula),
    noise$formula,
    design$source
  )
  noise
}

# The noise's covariates `x` and their `kinds`, for design rows `x` that are `rows` of `data`.
noise_covariates <- function(noise, design, x, data, rows, name) {
  if (is.null(noise$recipe)) {
    columns <- design$recipe$columns
    index <- unlist(lapply(noise$labels, function(label) which(columns$variable == label)))
    if (!all(noise$labels %in% columns$variable)) {
      abort(
        "argument",
        "`noise` was estimated along ",
        list_names(noise$labels),
        ", which must be predictors."
      )
    }
    return(list(x = x[, index, drop = FALSE], kinds = columns$kind[index]))
  }
  variables <- as.list(evaluate_frame(noise$formula, data, name))
  values <- encode_variables(add_levels(noise$recipe, variables), variables, name)
  if (max(rows, 0) > nrow(values) || anyNA(values[rows, ])) {
    abort("data", "In `", name, "`, the variables of `noise` must have a value in every row.")
  }
  list(x = values[rows, , drop = FALSE], kinds = noise$recipe$columns$kind)
}

# The fit with what its noise needs of `newdata` beyond the predictors' `points`.
with_new_noise <- function(fit, newdata, points) {
  if (!is.null(fit[["noise"]]$recipe)) {
    fit$noise[c("newdata", "rows")] <- list(newdata, points$present)
  }
  fit
}
