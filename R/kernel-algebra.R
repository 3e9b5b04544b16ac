#' Combine kernels
#'
#' Kernels compose with `a * k` and `k / a` for a number `a > 0`, `k1 + k2`, `k1 * k2`, `k^p` for a
#' whole `p` from 1 to 100, and `exp(k)`. `k_normalize(k)` is `k(x, z) / sqrt(k(x, x) k(z, z))`, and
#' `k_on(k, columns)` shows `k` only some of the predictors.
#'
#' The result is non-negative or positive definite when all its parts are. Even powers and `exp()`
#' are always non-negative. A composed kernel is computed in one pass, without a matrix per part.
#' It may have 200 parts, nested 16 deep.
#'
#' [kernel_ridge()] estimates the weights in a sum, unless a part has a written factor or `lambda`
#' is given. Everywhere else, a part without a factor has weight 1.
#'
#' @param kernel,x A kernel.
#' @param columns Character or whole numbers: the names or positions of predictors.
#' @param e1,e2 Kernels, or a kernel and a number.
#' @param ... Not used.
#' @return A kernel.
#' @examples
#' trend_and_season <- k_gaussian(60) + 0.5 * k_periodic(2, period = 12)
#' trend_and_season
#'
#' additive <- k_on(k_gaussian(1), "wt") + k_on(k_linear(), "am")
#' gram(additive, mtcars[1:3, ])
#' @name kernel_algebra
NULL

compose_kernel <- function(type, parts, ..., nonnegative = FALSE) {
  if (!type %in% c("sum", "multiple", "on") && any(vapply(parts, has_spline, NA))) {
    abort(
      "kernel",
      "`k_spline()` is positive definite only given its polynomials, so only sums compose it. ",
      "For products and powers, use `k_matern()`."
    )
  }
  all_are <- function(kind) all(vapply(parts, `[[`, logical(1), kind))
  new_kernel(
    type,
    nonnegative || all_are("nonnegative"),
    all_are("positive_definite"),
    parts = parts,
    ...
  )
}

# Chains of one operation are kept flat, so that a long sum is not a deep tree.
chain_kernels <- function(type, left, right) {
  links <- function(kernel) if (kernel$type == type) kernel$parts else list(kernel)
  compose_kernel(type, c(links(left), links(right)))
}

scale_kernel <- function(kernel, multiple) {
  if (!is_number(multiple) || !is.finite(multiple) || multiple <= 0) {
    abort("argument", "A kernel can be multiplied only by a kernel or by one number above 0.")
  }
  compose_kernel("multiple", list(kernel), multiple = as.double(multiple))
}

refuse_operation <- function(operation) {
  abort(
    "argument",
    "`",
    operation,
    "` does not give a kernel here. Kernels compose with `k1 + k2`, ",
    "`k1 * k2`, `a * k`, `k^p` and `exp(k)`. For a constant term, add `k_series(a)`."
  )
}

#' @rdname kernel_algebra
#' @export
Ops.kernfit_kernel <- function(e1, e2) {
  operation <- get(".Generic")
  if (missing(e2)) {
    refuse_operation(operation)
  }
  sides <- paste(if (is_kernel(e1)) "k" else "a", operation, if (is_kernel(e2)) "k" else "a")
  switch(
    sides,
    "k + k" = chain_kernels("sum", e1, e2),
    "k * k" = chain_kernels("product", e1, e2),
    "k * a" = scale_kernel(e1, e2),
    "a * k" = scale_kernel(e2, e1),
    "k / a" = scale_kernel(e1, if (is.numeric(e2)) 1 / e2),
    "k ^ a" = {
      power <- check_whole(e2, "p", highest = highest_power)
      compose_kernel("power", list(e1), power = power, nonnegative = power %% 2 == 0)
    },
    refuse_operation(operation)
  )
}

#' @rdname kernel_algebra
#' @export
Math.kernfit_kernel <- function(x, ...) {
  operation <- get(".Generic")
  if (operation != "exp") {
    refuse_operation(operation)
  }
  compose_kernel("exp", list(x), nonnegative = TRUE)
}

#' @rdname kernel_algebra
#' @export
k_normalize <- function(kernel) {
  kernel <- as_kernel(kernel)
  if (!kernel$nonnegative && !kernel$positive_definite) {
    abort(
      "kernel",
      "`kernel` must be non-negative or positive definite, so that k(x, x) has a root."
    )
  }
  compose_kernel("normalize", list(kernel))
}

#' @rdname kernel_algebra
#' @export
k_on <- function(kernel, columns) {
  valid <- !missing(columns) &&
    length(columns) > 0 &&
    !anyNA(columns) &&
    !anyDuplicated(columns) &&
    (is.character(columns) || is.numeric(columns) && all(columns >= 1 & columns == round(columns)))
  if (!valid) {
    abort("argument", "`columns` must be distinct names or positions of predictors.")
  }
  compose_kernel("on", list(as_kernel(kernel)), columns = unname(columns))
}
