#' Kernels of a distance
#'
#' These kernels see `u = (x - z) / bandwidth`, and equal 1 at `u = 0`: they carry no normalising
#' constant. Below, `r` is the Euclidean length of `u`.
#'
# nolint start
#' | constructor | value | non-negative | positive definite |
#' |---|---|---|---|
#' | `k_gaussian()` | `exp(-r^2 / 2)` | yes | yes |
#' | `k_exponential()` | `exp(-r)` | yes | yes |
#' | `k_matern()` | with `s = sqrt(2 nu) r`: `exp(-s)` times 1, `1 + s` or `1 + s + s^2 / 3` | yes | yes |
#' | `k_cauchy()` | `1 / (1 + r^2)` | yes | yes |
#' | `k_periodic()` | Gaussian in the chord `(period / pi) sin(pi (x - z) / period)` | yes | yes |
#' | `k_triangular()` | product of `max(1 - abs(u_j), 0)` | yes | yes |
#' | `k_box()` | 1 where `max(abs(u)) <= 1`, else 0 | yes | no |
#' | `k_epanechnikov()` | product of `max(1 - u_j^2, 0)` | yes | no |
#' | `k_biweight()` | product of `max(1 - u_j^2, 0)^2` | yes | no |
#' | `k_tricube()` | product of `max(1 - abs(u_j)^3, 0)^3` | yes | no |
#' | `k_sinc()` | product of `sin(u_j) / u_j` | no | yes |
# nolint end
#'
#' A factor is one predictor with an ordinary bandwidth. Two different levels are 1 apart, and two
#' levels of an ordered factor are their difference in rank apart. `k_sinc()` takes the Gaussian
#' profile of that distance, to stay positive definite, and so does every kernel in a smoother.
#'
#' With `metric = "sphere"`, a kernel sees two predictors, longitude and then latitude in degrees.
#' `r` is the chord through the Earth, in kilometres, over one `bandwidth`. Every profile above is
#' then a function of `r`, and `k_triangular()` is not positive definite. Ridge, the smoother and
#' [gram()] take such a kernel; densities, graphs and searches for neighbours do not.
#'
#' A fitter's `kernel` also takes the name of any `k_<name>()` that needs no argument, such as
#' `"gaussian"`. `"cosine"` is [k_cosine()], not the window of [density()].
#'
#' @param bandwidth Numeric, in the predictors' own units: one number, or one per column, matched
#'   by name if it has names. `Inf` removes a predictor. `NULL` leaves it for a fitter to choose.
#'   Dates are in days, and date-times in seconds; for either, it may be a [difftime], or a period
#'   or duration from lubridate.
#' @param metric String: `"euclidean"` or `"sphere"`; or for `k_exponential()`, `"manhattan"`, which
#'   is the sum of the `abs(u_j)`.
#' @param nu Number: the smoothness, which is 0.5, 1.5 or 2.5.
#' @param period Numeric or [difftime], as `bandwidth`. `NULL` leaves it for [kernel_ridge()] to
#'   estimate.
#' @return A kernel, for [gram()] or a fitter's `kernel` argument.
#' @seealso [k_linear()] for kernels of an inner product, [kernel_algebra] to combine kernels, and
#'   [is_nonnegative()] for the two kinds.
#' @examples
#' k_gaussian(bandwidth = 2)
#' gram(k_matern(1, nu = 1.5), 1:3)
#' gram(k_periodic(1, period = 12), c(0, 6, 12))
#' @name kernels
NULL

check_bandwidth <- function(bandwidth, name = "bandwidth") {
  if (is_timespan(bandwidth)) {
    bandwidth <- as_difftime(bandwidth, name)
  } else if (inherits(bandwidth, "units")) {
    abort(
      "argument",
      "`",
      name,
      "` has units of its own. Convert it to the predictors' units, or to kilometres on the ",
      "sphere, and then use `as.numeric()`."
    )
  }
  if (inherits(bandwidth, "difftime")) {
    return(.difftime(check_bandwidth(c(unclass(bandwidth)), name), units(bandwidth)))
  }
  if (!is.numeric(bandwidth) || length(bandwidth) == 0 || anyNA(bandwidth) || any(bandwidth <= 0)) {
    abort(
      "argument",
      "`",
      name,
      "` must be numbers above 0, in the predictors' units: one, or one ",
      "per predictor."
    )
  }
  stats::setNames(as.double(bandwidth), names(bandwidth))
}

#' @rdname kernels
#' @export
k_gaussian <- function(bandwidth = NULL, metric = "euclidean") {
  new_distance_kernel("gaussian", bandwidth, metric = metric)
}

#' @rdname kernels
#' @export
k_exponential <- function(bandwidth = NULL, metric = "euclidean") {
  new_distance_kernel("exponential", bandwidth, metric = metric)
}

#' @rdname kernels
#' @export
k_matern <- function(bandwidth = NULL, nu = 2.5, metric = "euclidean") {
  if (!is_number(nu) || !nu %in% c(0.5, 1.5, 2.5)) {
    abort("argument", "`nu` must be 0.5, 1.5 or 2.5. For a smoother kernel use `k_gaussian()`.")
  }
  new_distance_kernel("matern", bandwidth, nu = nu, metric = metric)
}

#' @rdname kernels
#' @export
k_cauchy <- function(bandwidth = NULL, metric = "euclidean") {
  new_distance_kernel("cauchy", bandwidth, metric = metric)
}

#' @rdname kernels
#' @export
k_periodic <- function(bandwidth = NULL, period = NULL) {
  if (!is.null(period) && !all(is.finite(period <- check_bandwidth(period, "period")))) {
    abort("argument", "`period` must be finite.")
  }
  new_distance_kernel("periodic", bandwidth, period = period)
}

#' @rdname kernels
#' @export
k_triangular <- function(bandwidth = NULL, metric = "euclidean") {
  new_distance_kernel("triangular", bandwidth, metric = metric)
}

#' @rdname kernels
#' @export
k_box <- function(bandwidth = NULL, metric = "euclidean") {
  new_distance_kernel("box", bandwidth, positive_definite = FALSE, metric = metric)
}

#' @rdname kernels
#' @export
k_epanechnikov <- function(bandwidth = NULL, metric = "euclidean") {
  new_distance_kernel("epanechnikov", bandwidth, positive_definite = FALSE, metric = metric)
}

#' @rdname kernels
#' @export
k_biweight <- function(bandwidth = NULL, metric = "euclidean") {
  new_distance_kernel("biweight", bandwidth, positive_definite = FALSE, metric = metric)
}

#' @rdname kernels
#' @export
k_tricube <- function(bandwidth = NULL, metric = "euclidean") {
  new_distance_kernel("tricube", bandwidth, positive_definite = FALSE, metric = metric)
}

#' @rdname kernels
#' @export
k_sinc <- function(bandwidth = NULL, metric = "euclidean") {
  new_distance_kernel("sinc", bandwidth, nonnegative = FALSE, metric = metric)
}
