#' The smoothing spline's kernel
#'
#' With this kernel, [kernel_ridge()] fits a smoothing spline in one predictor and a thin-plate
#' spline in more. The penalty is `lambda` times the integral of the squared derivatives of order
#' `order`, so polynomials of lower degree are not penalised. `order = 2` gives the natural cubic
#' spline with a knot at every value, as `smooth.spline(all.knots = TRUE)` does. In one predictor,
#' orders up to 3 are fitted exactly in time and memory proportional to the number of rows, and
#' cross-validation does not score the predictor's far outliers, where a spline would extrapolate.
#'
#' For `d` predictors, `2 * order` must exceed `d`. With `r` the length of `(x - z) / scale`, the
#' kernel is a multiple of `r^(2 order - d)`, times `log(r)` where `d` is even (Wahba, 1990,
#' section 2.4). It is positive definite only given the polynomials, so only `kernel_ridge()` takes
#' it, and it composes only in weighted sums, such as the additive model
#' `k_on(k_spline(), "a") + k_on(k_spline(), "b")`.
#'
#' A fit's kernel also holds the data's `limits`. It is the kernel above less its polynomial
#' interpolant within those limits, which is positive definite outright and gives the same fit.
#' In `coef()`, the polynomial is in `u(x)`, which runs from -1 to 1 between the limits.
#'
#' @param order Whole number from 1 to 10: the derivative that is penalised. The polynomial that
#'   goes unpenalised may have at most 500 terms.
#' @param scale Numeric, in the predictors' units: one number, or one per column. With `NULL`, a
#'   fit in several predictors takes each one's range, so that their units do not matter; otherwise
#'   it is 1. Use `scale = 1` for coordinates on a map.
#' @inherit kernels return
#' @examples
#' gram(k_spline(), 0:2)
#' @export
k_spline <- function(order = 2, scale = NULL) {
  order <- check_whole(order, "order", highest = 10)
  if (!is.null(scale) && !all(is.finite(scale <- check_bandwidth(scale, "scale")))) {
    abort("argument", "`scale` must be finite.")
  }
  new_kernel("spline", FALSE, TRUE, order = order, scale = scale, class = "kernfit_spline")
}

# Fills in each spline's `limits`, and its `scale` where it has none, from the rows of a fit.
place_splines <- function(kernel, design) {
  columns <- design$recipe$columns
  map_leaves(kernel, columns, function(leaf, index) {
    if (!is_spline(leaf)) {
      return(leaf)
    }
    check_spline_columns(leaf, index, columns)
    leaf$limits <- vapply(index, function(j) range(design$x[, j]), numeric(2))
    widths <- leaf$limits[2, ] - leaf$limits[1, ]
    if (is.null(leaf$scale) && length(index) > 1) {
      leaf$scale <- stats::setNames(replace(widths, widths == 0, 1), columns$name[index])
    }
    leaf
  })
}

most_spline_terms <- 500

check_spline_columns <- function(leaf, index, columns) {
  other <- columns$name[index][columns$kind[index] != "numeric"]
  if (length(other) > 0) {
    abort(
      "kernel",
      "`k_spline()` needs numbers, and the predictor ",
      list_names(other),
      " is not. Give it a kernel of its own, as in ",
      "`k_on(k_spline(), \"a\") + k_on(k_linear(), \"b\")`."
    )
  }
  count <- length(index)
  terms <- function(order) choose(order - 1 + count, count)
  if (2 * leaf$order <= count || terms(leaf$order) > most_spline_terms) {
    least <- count %/% 2 + 1
    abort(
      "kernel",
      "`k_spline()` in ",
      count_of(count, "predictor"),
      " needs an `order` of at least ",
      least,
      ", and a polynomial part of at most ",
      most_spline_terms,
      " terms. Use ",
      if (terms(least) <= most_spline_terms) paste0("`k_spline(", least, ")`, "),
      "a sum of splines over `k_on()`, or `k_matern()`."
    )
  }
}

# The powers of every monomial of degree below `order` in `count` variables, lowest degrees first.
monomial_powers <- function(count, order) {
  powers <- matrix(0L, 1, 0)
  for (j in seq_len(count)) {
    room <- order - rowSums(powers)
    powers <- cbind(powers[rep(seq_along(room), room), , drop = FALSE], sequence(room) - 1L)
  }
  powers[order(rowSums(powers)), , drop = FALSE]
}

monomials <- function(x, powers) {
  values <- matrix(1, nrow(x), nrow(powers))
  for (j in seq_len(ncol(x))) {
    for (term in which(powers[, j] > 0)) {
      values[, term] <- values[, term] * x[, j]^powers[term, j]
    }
  }
  values
}

# The centre and the half-widths that map a placed spline's limits onto -1 to 1.
spline_frame <- function(leaf) {
  reach <- (leaf$limits[2, ] - leaf$limits[1, ]) / 2
  list(centre = leaf$limits[1, ] + reach, reach = replace(reach, reach == 0, 1))
}

# Points from -1 to 1 at which interpolation is unique: the lattice of the monomials' own powers.
spline_anchors <- function(count, order) {
  powers <- monomial_powers(count, order)
  if (order == 1) 0 * powers else 2 * powers / (order - 1) - 1
}

# The multiple that makes the kernel's squared norm the integral of the squared derivatives
# (Wahba, 1990, section 2.4).
spline_constant <- function(order, count) {
  half <- count / 2
  shared <- 4^order * pi^half * factorial(order - 1)
  if (count %% 2 == 1) {
    gamma(half - order) / shared
  } else {
    2 * (-1)^(half + 1 + order) / (shared * factorial(order - half))
  }
}

#' @export
leaf_spec.kernfit_spline <- function(leaf, place) {
  check_spline_columns(leaf, place$index, place$columns)
  count <- length(place$index)
  scales <- 1 / per_column(leaf$scale %||% 1, place$index, place$columns, "scale")
  spec <- c(
    columns_spec("polyharmonic", place, logical(count), scales),
    list(power = 2L * leaf$order - count, multiple = spline_constant(leaf$order, count))
  )
  if (!identical(ncol(leaf$limits), count)) {
    return(spec)
  }
  powers <- monomial_powers(count, leaf$order)
  anchors <- spline_anchors(count, leaf$order)
  c(
    list(type = "anchored", parts = list(spec), columns = place$index),
    spline_frame(leaf),
    list(powers = powers + 0, anchors = anchors, lagrange = solve(monomials(anchors, powers)))
  )
}
