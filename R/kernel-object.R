# A kernel is a plain tree. A node has a `type`, its kind, and either `parts` or parameters of
# its own. The leaves of class `kernfit_distance` have a bandwidth, which is NULL until chosen.

# A kernel states the oldest format that can hold it. Format 2 adds the blend and the sphere.
newest_kernel_format <- 3L
most_kernel_nodes <- 200L
most_kernel_depth <- 16L

new_kernel <- function(type, nonnegative, positive_definite, ..., class = NULL) {
  kernel <- structure(
    list(
      type = type,
      nonnegative = nonnegative,
      positive_definite = positive_definite,
      ...,
      format = 1L
    ),
    class = c(class, "kernfit_kernel")
  )
  if (kernel_size(kernel) > most_kernel_nodes || kernel_depth(kernel) > most_kernel_depth) {
    abort(
      "limit",
      "A kernel may have ",
      most_kernel_nodes,
      " parts, nested ",
      most_kernel_depth,
      " deep. Build it from fewer, or use `k_series()` for a long polynomial."
    )
  }
  kernel
}

kernel_size <- function(kernel) 1 + sum(vapply(kernel$parts, kernel_size, numeric(1)))

kernel_depth <- function(kernel) 1 + max(0, vapply(kernel$parts, kernel_depth, numeric(1)))

is_kernel <- function(x) inherits(x, "kernfit_kernel")

has_bandwidth <- function(kernel) inherits(kernel, "kernfit_distance")

kernel_leaves <- function(kernel) {
  if (is.null(kernel$parts)) list(kernel) else do.call(c, lapply(kernel$parts, kernel_leaves))
}

leaf_types <- function(kernel) vapply(kernel_leaves(kernel), `[[`, "", "type")

is_stationary <- function(kernel) {
  of_difference <- function(leaf) {
    has_bandwidth(leaf) && !any(has_steps(leaf), has_trend(leaf), is_warped(leaf))
  }
  all(vapply(kernel_leaves(kernel), of_difference, NA))
}

distance_leaves <- function(kernel) Filter(has_bandwidth, kernel_leaves(kernel))

check_format <- function(object, newest, what) {
  if (isTRUE(object$format > newest)) {
    abort("format", "This ", what, " was saved by a newer kernfit. Update the package to use it.")
  }
}

# A kernel, or the name of one.
as_kernel <- function(kernel, name = "kernel") {
  if (is_kernel(kernel)) {
    check_format(kernel, newest_kernel_format, "kernel")
    return(kernel)
  }
  names <- c(
    "gaussian",
    "blend",
    "exponential",
    "matern",
    "cauchy",
    "triangular",
    "box",
    "epanechnikov",
    "biweight",
    "tricube",
    "sinc",
    "linear",
    "cosine",
    "arccos",
    "ntk",
    "spline",
    "spectrum"
  )
  if (!is.character(kernel)) {
    abort("argument", "`", name, "` must be a kernel, such as `k_gaussian()`, or a kernel's name.")
  }
  get(paste0("k_", check_choice(kernel, name, names)), mode = "function")()
}

# The kernels that a fitter is to choose among.
as_kernel_list <- function(kernel) {
  several <- !is_kernel(kernel) && (is.list(kernel) || is.character(kernel)) && length(kernel) > 0
  if (several) unname(lapply(kernel, as_kernel)) else list(as_kernel(kernel))
}

#' The two kinds of kernel
#'
#' A kernel is *non-negative* when `k(x, z) >= 0` everywhere, which local averages need. It is
#' *positive definite* when every Gram matrix is positive semi-definite, which ridge regression
#' needs. The kind of a composed kernel follows from its parts, so `FALSE` means that the property
#' does not follow from them. [k_spline()] counts as positive definite, though it is so only given
#' its polynomials.
#'
#' @param kernel A kernel, or a string that names one.
#' @return `TRUE` or `FALSE`.
#' @examples
#' is_nonnegative(k_box())
#' is_positive_definite(k_box())
#' is_nonnegative(k_linear()^2)
#' @export
is_nonnegative <- function(kernel) as_kernel(kernel)$nonnegative

#' @rdname is_nonnegative
#' @export
is_positive_definite <- function(kernel) as_kernel(kernel)$positive_definite

require_nonnegative <- function(kernel, fitter) {
  require_settled(kernel)
  if (!kernel$nonnegative) {
    abort(
      "kernel",
      "`",
      fitter,
      "()` uses the kernel's values as weights, and `kernel` = ",
      kernel_label(kernel),
      " can be negative. Use a non-negative kernel, such as `k_gaussian()` ",
      "or `k_epanechnikov()`",
      if (kernel$positive_definite) ", or fit this one with `kernel_ridge()`",
      ".",
      declaration_hint(kernel, "nonnegative")
    )
  }
}

require_positive_definite <- function(kernel, fitter, way_out = NULL) {
  if (!kernel$positive_definite) {
    abort(
      "kernel",
      "`",
      fitter,
      "()` uses the kernel as an inner product, and `kernel` = ",
      kernel_label(kernel),
      " is not positive definite. Use one that is, such as `k_gaussian()` ",
      "or `k_matern()`",
      way_out,
      if (kernel$nonnegative) ", or fit this one with `kernel_smooth()`",
      ".",
      declaration_hint(kernel, "positive_definite")
    )
  }
  if (fitter != "kernel_ridge") {
    require_settled(kernel)
  }
  if (fitter != "kernel_ridge" && has_spline(kernel)) {
    abort(
      "kernel",
      "`k_spline()` is positive definite only given its unpenalised polynomials, which `",
      fitter,
      "()` does not fit. Use `k_matern()`, or fit the spline with `kernel_ridge()`."
    )
  }
}

reads_objects <- function(kernel) inherits(kernel, "kernfit_object_kernel")

all_leaves <- function(kernels) do.call(c, lapply(kernels, kernel_leaves))

is_precomputed <- function(kernels) "precomputed" %in% vapply(all_leaves(kernels), `[[`, "", "type")

is_spline <- function(kernel) inherits(kernel, "kernfit_spline")

has_spline <- function(kernel) any(vapply(kernel_leaves(kernel), is_spline, NA))

has_neighbors <- function(kernel) length(distance_leaves(kernel)) > 0 || has_spline(kernel)

new_distance_kernel <- function(
  type,
  bandwidth,
  nonnegative = TRUE,
  positive_definite = TRUE,
  ...,
  metric = "euclidean"
) {
  metric <- check_choice(
    metric,
    "metric",
    c("euclidean", if (type == "exponential") "manhattan", "sphere")
  )
  kernel <- new_kernel(
    type,
    nonnegative,
    positive_definite,
    bandwidth = if (!is.null(bandwidth)) check_bandwidth(bandwidth),
    ...,
    class = "kernfit_distance"
  )
  # Format 1 has a metric only for the exponential kernel, and no sphere.
  if (metric == "sphere" || type == "exponential") {
    kernel <- `class<-`(append(kernel, list(metric = metric), length(kernel) - 1), class(kernel))
  }
  if (metric == "sphere") {
    kernel$format <- newest_kernel_format
    # A cone is positive definite only on a line.
    kernel$positive_definite <- positive_definite && type != "triangular"
  }
  kernel
}

has_inner_product <- function(kernel) any(leaf_types(kernel) %in% inner_product_types)

# Whether R/kernel-sphere.R has anything to say of a kernel on these design `columns`.
may_be_on_sphere <- function(kernel, columns) {
  asks <- function(leaf) identical(leaf$metric, "sphere")
  !is.null(columns$sphere) || any(vapply(kernel_leaves(kernel), asks, NA))
}
