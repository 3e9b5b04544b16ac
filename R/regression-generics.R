# What a class that inherits from `kernfit_regression` provides. The methods that users call are
# written once, over these.
#
# `x` is an encoded matrix of complete rows. Estimates are matrices with one column per response
# column or class, on the scale of the link and without the offset. Beside what `new_fit()` adds,
# a fit holds
#   family         NULL for least squares, or an object with `family` and `linkinv`;
#   probabilities  TRUE where a factor response's estimates, through `linkinv`, are probabilities;
#   df, cv_error   the effective degrees of freedom and cross-validated mean squared error (or
#                  deviance), or NULL where fitting did not need them.

estimate_at <- function(fit, x, job) UseMethod("estimate_at")

# The estimates at the training rows.
estimate_training <- function(fit, job) UseMethod("estimate_training")

#' @export
estimate_training.kernfit_regression <- function(fit, job) estimate_at(fit, fit$design$x, job)

# The estimate at each training row from all the others.
estimate_left_out <- function(fit, job) UseMethod("estimate_left_out")

# How a single estimate errs on rows that it has not seen. For all the design's `rows`, or a sample
# of many: their `estimates` when each is left out, and the `residuals` from those, with their
# `weights` and `leverages`. With a family these are the working rows'. A row with counts is listed
# once for each of its copies.
unseen_errors <- function(fit, job) UseMethod("unseen_errors")

# The diagonal of the smoother matrix.
leverages <- function(fit, job) UseMethod("leverages")

# The derivatives of a single estimate, with one column per design column.
slopes_at <- function(fit, x, job) UseMethod("slopes_at")

# The matrix L for which the estimates are L %*% y.
weights_at <- function(fit, x, job) UseMethod("weights_at")

refuse_linear_smoother <- function(fit, what) {
  abort("unsupported", "`", class(fit)[1], "()` has no ", what, ". Use `kernel_ridge()` for those.")
}

#' @export
leverages.kernfit_regression <- function(fit, job) refuse_linear_smoother(fit, "leverages")

#' @export
weights_at.kernfit_regression <- function(fit, x, job) {
  refuse_linear_smoother(fit, "smoother weights")
}

#' @export
estimate_left_out.kernfit_regression <- function(fit, job) {
  refuse_linear_smoother(fit, "leave-one-out residuals")
}

# For a single estimate, a list with
#   se                 its standard error;
#   estimates          what `estimate_at()` gives, where that was found on the way;
#   centre, centre_se  the middle and the standard error of an interval that allows for bias, where
#                      they differ from the estimate and `se`;
#   noise_sd           the standard deviation of a new response of average weight, at each row, or
#                      a function that computes it;
#   predictive(level)  in place of that, how far a prediction interval reaches down and up;
#   local_narrowing()  optional: how far that shrinks once a series' swings are predicted too;
#   df, scale          the residual degrees of freedom and standard deviation.
# With `job$at_a_glance`, a method that would take long stops as "unsupported".
uncertainty_at <- function(fit, x, job) UseMethod("uncertainty_at")

#' @export
uncertainty_at.kernfit_regression <- function(fit, x, job) {
  abort(
    "unsupported",
    "`",
    class(fit)[1],
    "()` has no standard errors. Leave out `se.fit` and `interval`."
  )
}

# A *functional* is the sum of a single estimate at the rows `x`, with the coefficients in each
# column of `coefs`, or with no `coefs` those values themselves. An effect also names the `columns`
# that it varies. For a list of them, this gives the `covariances` of their intervals' centres, any
# `shifts` from the estimates to those centres, and the `df` of a t distribution. Values that are
# wanted `as_fitted` get the covariance of the estimates themselves, with no allowance for bias. A
# functional may be `without` some group terms, and then has a matrix in `between`, for
# `grouped_df()`.
covariances_of <- function(fit, functionals, job) UseMethod("covariances_of")

#' @export
covariances_of.kernfit_regression <- function(fit, functionals, job) {
  abort(
    "unsupported",
    "Standard errors for this need a fit from `kernel_ridge()`, or from `kernel_smooth()` with ",
    "`data` in memory."
  )
}

#' @export
slopes_at.kernfit_regression <- function(fit, x, job) {
  abort("unsupported", "`", class(fit)[1], "()` has no slopes. Leave out `deriv`.")
}

# The fit with a `tuning` table and `score` that show the cross-validated error around its choice.
with_errors_around <- function(fit, job) UseMethod("with_errors_around")

#' @export
with_errors_around.kernfit_regression <- function(fit, job) fit

# Probabilities from the `scores` of a classifier that fits no likelihood, where it has such.
calibrated_chances <- function(fit, scores) UseMethod("calibrated_chances")

has_calibration <- function(fit) {
  scores <- inherits(fit, c("kernel_ridge", "kernel_svm")) && is_least_squares(fit)
  scores && is.factor(fit$design$y) && is.null(fit[["nu"]])
}

# A `count` of functions whose sum, with independent standard normal multiples, is like the error of
# a single estimate, at least at the rows of the matrices in `sets`. `at(x, job)` gives their values
# as columns. The estimate may be `without` some group terms.
error_functions <- function(fit, sets, job, without = NULL) UseMethod("error_functions")

# Other `sets` would need at `most` so many. Where the functions express only each set's mean well,
# `suits_each_row` is FALSE.
new_error_functions <- function(count, at, most = count, suits_each_row = TRUE) {
  list(count = count, at = at, most = most, suits_each_row = suits_each_row)
}

refuse_far_points <- function() {
  refuse_errors("These points are too many, and too far from the fit's rows,")
}

refuse_errors <- function(cause) {
  abort(
    "limit",
    cause,
    " for these standard errors. Use `predict(se.fit = TRUE)` or `average_effects()`, or in ",
    "marginaleffects `vcov = FALSE`."
  )
}

# How many times the error on new rows exceeds that of the rows left out.
fit_optimism <- function(fit) fit$searched$optimism %||% 1
