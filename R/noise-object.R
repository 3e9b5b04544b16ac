#' What is assumed of the errors
#'
#' The `noise` of [kernel_ridge()] and [kernel_smooth()] enters the tuning, the standard errors and
#' the intervals. The fit's `noise` holds what was estimated, and can be passed to another fit.
#'
#' * `NULL`, the default, chooses the noise from the data; see the next section.
#' * `noise_constant()` takes the errors to be independent, with a variance that is inversely
#'   proportional to the weights. That is plain least squares, or the `family` as it stands.
#' * `noise_varying()` estimates a smooth log variance. Ridge then tunes and fits again with each
#'   row's weight divided by its variance.
#' * `noise_ar1()` gives two rows of a series the correlation `rho` if they are the median step
#'   apart, and its powers at other distances. Tied times are an error.
#' * `noise_groups()` gives any two rows of a group the correlation `rho`.
#'
#' The last three need data in memory, and one numeric response. In ridge, a variance that changes
#' can be added to a correlation, as in `noise_varying() + noise_ar1(~ time)`, and a correlation can
#' go with a `family`.
#'
#' @section The default's noise:
#' A first fit takes the errors to be independent and normal. The package then reads the errors of
#' rows that are left out, and fits again where they clearly show one of these. `print()` says what
#' it found.
#'
#' | found | the default then | in `fit$noise` |
#' |---|---|---|
#' | a few rows far beyond the others' tail | gives them almost no weight | `wild_names` |
#' | heavy tails on both sides | takes the errors to follow Student's t | `tails`, its df |
#' | a few huge values among very skewed errors | clips them while it tunes | `limits` |
#' | more variation than `poisson()` or `binomial()` allows | allows for it | `dispersion` |
#' | rows with the same predictors that resemble each other | gives each group an effect | |
#' | errors that are correlated in time | fits AR(1) errors about a trend | `rho` |
#' | weights that overstate how the rows differ | makes them more alike | |
#' | a variance that changes | lets intervals and tests follow it | |
#'
#' The fit is still of the mean, so skewed errors are left alone, and so are the large values among
#' responses that are mostly 0, and many unequal amounts on top of a positive response. Wild rows
#' are at most 12% of all. They have no part in `sigma()`, `deviance()`, `cv_error` or prediction
#' intervals. With a `family` or random intercepts, only rows beyond a clear gap count less.
#' Sampling weights stand where they change what is estimated.
#'
#' Predictors may be the same but for rounding. Groups need a predictor with 20 values or more, and
#' no random intercept. Where every term has one or two predictors, a group's rows need only share
#' one that is not on an even grid. Standard errors, tests and `cv_error` then count the groups and
#' not the rows, and exact copies count once. The time is a fit's only date or evenly spaced
#' predictor, with 30 rows or more, or else its only predictor, with 150. It has few ties and no
#' missing value. Where each level of one factor has a series of 30 rows or more, the errors may be
#' correlated within each, and `predict()` then gives the curve alone. Seasons and jumps stay in the
#' curve. A curve that turns at random every few steps is the same thing as correlated errors beside
#' independent ones, and is taken for those.
#'
#' A group's effect and a series' short-lived swings are errors, so plots, `fitted()`,
#' `residuals()`, effects and tests describe the curve without them. But they help to predict a
#' response, so `predict()` includes them at a known group and near a known time, unless you ask it
#' for the mean's `se.fit` or confidence interval. The smoother fits a series' trend alone, and only
#' with no `family`.
#'
#' The choice needs 12 rows in memory, and one numeric response or a `family`. Under [cv_folds()]
#' it has no groups or correlation, nor has it a correlation under a `solver` that excludes one.
#' Under any `criterion` that you name the weights stand. Where every setting is given, nothing is
#' chosen and the estimates are the textbook ones; ridge's intervals then follow a variance that
#' changes, unless you give `noise_constant()`. To reproduce a fit, pass `noise = fit$noise` with
#' its `kernel` and any `lambda`. On other rows that chooses anew.
#'
#' @section A variance that changes:
#' Its logarithm is a sum of smooth functions of each variable's ranks, and an effect for each
#' level of a factor. It is fitted to the squared leave-one-out residuals by gamma regression, must
#' also suit rows that it has not seen, and stays level beyond the data. Weights that follow skewed
#' errors would bias the mean, so `noise_varying()` flattens them until they do not. With
#' independent errors, ridge's prediction intervals take their limits from the quantiles of those
#' residuals where a Shapiro-Wilk test at 1% finds that they are not normal.
#'
#' @section Correlated errors:
#' They are normal, with a variance inversely proportional to the weights. `rho` maximises the
#' restricted likelihood about a smooth function. Ridge is then generalised least squares, tuned as
#' [kernfit_terms] describes. The smoother keeps its local fits, and is tuned by GCV in which the
#' degrees of freedom count the correlation (Francisco-Fernandez and Opsomer 2005). With a `noise`
#' that you give, a prediction is of the function alone, as for a new group or a distant time.
#'
#' With a `family`, the correlated part is a normal effect in the linear predictor, which is
#' integrated out. Predictions are for an effect of 0. For groups, `rho` is that effect's share of a
#' typical row's variance on the link's scale. For a series, `rho` is the effect's own correlation,
#' and the fit's `noise$share` is its share. A `rho` of exactly 0 leaves the effect out.
#'
#' @param formula One-sided formula. For `noise_varying()`, the variables that the variance depends
#'   on, or `NULL` for the predictors; for prediction intervals, `newdata` must hold them. For
#'   `noise_ar1()`, the time, as in `~ time`, or with several series `~ time | id`. For
#'   `noise_groups()`, the variables whose combinations are the groups.
#' @param rho Number from 0 to below 1, or `NULL` to estimate it.
#' @return An object for a fitter's `noise` argument.
#' @references
#' Francisco-Fernandez, M. and Opsomer, J. D. (2005). Smoothing parameter selection methods for
#' nonparametric regression with spatially correlated errors. *Canadian Journal of Statistics* 33,
#' 279-295.
#' @examples
#' typo <- transform(cars, dist = replace(dist, 20, 900))
#' kernel_ridge(dist ~ speed, typo)$noise
#'
#' fit <- kernel_ridge(dist ~ speed, cars, noise = noise_varying(~speed))
#' predict(fit, data.frame(speed = c(5, 25)), interval = "prediction")
#'
#' lake <- data.frame(year = 1875:1972, level = c(LakeHuron))
#' kernel_ridge(level ~ year, lake, noise = noise_ar1(~year))$noise
#' kernel_smooth(weight ~ Time, ChickWeight, noise = noise_groups(~Chick))$noise
#' @export
noise_constant <- function() new_noise("constant")

#' @rdname noise_constant
#' @export
noise_varying <- function(formula = NULL) {
  if (!is.null(formula) && !is_one_sided(formula)) {
    abort("argument", "`formula` must be one-sided, such as `~ x`, or NULL for the predictors.")
  }
  new_noise("varying", formula = formula)
}

#' @rdname noise_constant
#' @export
noise_ar1 <- function(formula, rho = NULL) {
  correlated_noise("ar1", if (!missing(formula)) formula, rho, "`~ time` or `~ time | id`")
}

#' @rdname noise_constant
#' @export
noise_groups <- function(formula, rho = NULL) {
  correlated_noise("groups", if (!missing(formula)) formula, rho, "`~ id`")
}

correlated_noise <- function(type, formula, rho, example) {
  right <- if (is_one_sided(formula)) formula[[2]]
  time <- if (is_call_of(right, "|")) right[[2]] else right
  misread <- if (type == "ar1") is_call_of(time, "+") else is_call_of(right, "|")
  if (any(is.null(right), misread, "." %in% all.vars(right))) {
    abort("argument", "`formula` must be one-sided, such as ", example, ".")
  }
  if (!is.null(rho) && !(is_number(rho) && floor(rho) == 0)) {
    abort("argument", "`rho` must be one number from 0 to below 1, or NULL to estimate it.")
  }
  new_noise(type, formula = formula, rho = rho)
}

is_one_sided <- function(formula) {
  inherits(formula, "formula") && length(formula) == 2 && length(all.vars(formula)) > 0
}

new_noise <- function(type, ...) structure(list(type = type, ...), class = "kernfit_noise")

is_varying <- function(noise) identical(noise$type, "varying")

#' @export
format.kernfit_noise <- function(x, ...) {
  if (is_chosen(x)) {
    return(format_chosen_noise(x))
  }
  if (is_correlated(x) && !is_varying(x)) {
    kind <- if (x$type == "ar1") "AR(1) along " else "equally correlated within "
    rho <- if (!is.null(x$rho)) paste(", with rho =", format_number(x$rho, 3))
    share <- if (!is.null(x$share)) {
      paste0(", in an effect that has ", format_number(100 * x$share, 2), "% of the variance")
    }
    return(paste0(kind, deparse1(x$formula[[2]]), rho, share))
  }
  if (!is_varying(x)) {
    return("constant variance")
  }
  labels <- x$labels %||% all.vars(x$formula)
  along <- if (length(labels) > 0) list_names(labels, quote = "") else "the predictors"
  paste(
    c(paste("a variance that changes with", along), if (is_correlated(x)) format(x$correlated)),
    collapse = "; "
  )
}

#' @export
print.kernfit_noise <- function(x, ...) {
  writeLines(paste("Noise:", format(x)))
  invisible(x)
}

#' @rdname noise_constant
#' @param e1,e2 A `noise_varying()`, and a `noise_ar1()` or `noise_groups()`, in either order.
#' @export
`+.kernfit_noise` <- function(e1, e2) check_noise(list(e1, e2))

# One noise. A variance that changes may have a `correlated` noise within it.
check_noise <- function(noise) {
  if (is.null(noise) || inherits(noise, "kernfit_noise")) {
    return(noise)
  }
  types <- if (is.list(noise)) {
    vapply(noise, function(one) if (inherits(one, "kernfit_noise")) one$type else "", "")
  }
  if (length(types) != 2 || sum(types == "varying") != 1 || !any(types %in% c("ar1", "groups"))) {
    abort(
      "argument",
      "`noise` must be NULL, come from a function such as `noise_ar1()`, or be a ",
      "`noise_varying()` plus one correlated noise."
    )
  }
  replace(noise[[which(types == "varying")]], "correlated", noise[types != "varying"])
}

check_noise_response <- function(noise, family, design) {
  is_single <- is.vector(design$y, "numeric") || !is.null(family)
  if ((is_varying(noise) || is_correlated(noise)) && !all(is_single, is.null(design$shards))) {
    abort(
      "argument",
      "`noise_",
      noise$type,
      "()` needs one numeric response or a `family`, and `data` in memory. Leave out `noise`."
    )
  }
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
    index <- variable_columns(design, noise$labels)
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

# The variance at the rows `x` under `noise_varying()`, as a multiple of the average one.
relative_noise_at <- function(fit, x) {
  noise <- fit$noise
  if (is.null(noise$model) || nrow(x) == 0) {
    return(1)
  }
  if (!is.null(noise$recipe) && is.null(noise$newdata)) {
    abort("argument", "A prediction interval needs `newdata` with ", list_names(noise$labels), ".")
  }
  at <- noise_covariates(noise, fit$design, x, noise$newdata, noise$rows, "newdata")
  relative_variances(noise$model, at$x)
}

is_correlated <- function(noise) !is.null(correlated_part(noise))

# The `noise_ar1()` or `noise_groups()` in a noise, or NULL.
correlated_part <- function(noise) {
  if (is.list(noise)) {
    if (isTRUE(noise$type %in% c("ar1", "groups"))) noise else noise$correlated
  }
}
