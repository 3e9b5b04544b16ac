# A kernel of an inner product sees the predictors as given. On years or time stamps, or on columns
# of very different sizes, what varies lies in the last digits of its values, and a kernel matrix
# loses it. Two remedies leave the fit as it is defined, and a warning covers the rest.

polynomial_types <- c("linear", "polynomial", "series")
inner_product_types <- c(polynomial_types, "cosine", "arccos", "ntk")

# Rounding hides what is less than this share of a kernel's largest value.
hidden_share <- 1e-9
# The least lambda that a search of a kernel matrix allows would shrink a feature of this share.
searched_share <- 1e-6

# Each numeric column's `centre` and `spread`. A factor has 0 and 1.
column_locations <- function(design) {
  numeric <- design$recipe$columns$kind == "numeric"
  x <- unname(design$x[scattered(nrow(design$x), 5000), , drop = FALSE])
  centre <- colMeans(x) * numeric
  spread <- sqrt(colMeans((x - rep(centre, each = nrow(x)))^2))
  list(centre = centre, spread = ifelse(numeric & spread > 0, spread, 1))
}

# The first remedy, for a polynomial kernel: explicit features with k(x, z) = <f(x), f(z)>, or with
# an `intercept` the same but for what that absorbs. A pivoted QR factorisation rotates them so that
# each adds one monomial of the centred predictors at its own scale. Rounding then affects each in
# proportion to its size, however far apart those are.
#
# NULL where no feature is below the `least` share of the kernel, so that its matrix serves, or
# where the features are not fewer than the rows and `most`.
polynomial_map <- function(kernel, design, intercept, most = Inf, least = searched_share) {
  if (!all(leaf_types(kernel) %in% polynomial_types)) {
    return(NULL)
  }
  columns <- design$recipe$columns
  levels <- lengths(lapply(seq_along(columns$name), function(j) {
    column_variable(design$recipe, j)$levels
  }))
  terms <- kernel_monomials(kernel_spec(kernel, columns), levels)
  count <- sum(rowSums(rbind(terms$powers, 0)) > 0)
  if (count == 0 || count > min(nrow(design$x) - 1, most)) {
    return(NULL)
  }
  location <- column_locations(design)
  centred <- centre_monomials(terms, location$centre, location$spread, levels > 0)
  size <- sum(centred$loadings^2)
  if (!is.finite(size) || size == 0) {
    return(NULL)
  }
  map <- graded_features(centred, intercept)
  if (min(map$variances) < least * size) c(map, location, list(factors = levels > 0))
}

# The features' `loadings` on the monomials, their `variances`, and the `constants` left out of
# them. Their numbers serve as `centres`.
graded_features <- function(centred, intercept) {
  kept <- rowSums(centred$powers) > 0 | !intercept
  sizes <- apply(abs(centred$loadings[, kept, drop = FALSE]), 1, max)
  rows <- order(-sizes)[seq_len(sum(sizes > 0))]
  rotation <- qr(centred$loadings[rows, kept, drop = FALSE], LAPACK = TRUE)
  triangle <- qr.R(rotation)
  features <- which(diag(triangle)^2 > 0)
  list(
    powers = centred$powers[kept, , drop = FALSE],
    loadings = t(triangle[features, order(rotation$pivot), drop = FALSE]),
    variances = diag(triangle)[features]^2,
    constants = qr.qty(rotation, rowSums(centred$loadings[rows, !kept, drop = FALSE]))[features],
    centres = cbind(as.double(seq_along(features)))
  )
}

# Between rows and the map's `centres`, this gives the features.
polynomial_spec <- function(map) {
  index <- seq_along(map$centre)
  place <- list(index = index, positions = index)
  c(
    columns_spec("monomials", place, map$factors, 1 / map$spread),
    list(origins = map$centre, powers = map$powers, loadings = map$loadings)
  )
}

polynomial_features <- function(map, x, job) core_gram(polynomial_spec(map), x, map$centres, job)

# The second remedy, for a linear kernel in a sum: measured from the data's centre, it changes only
# by functions of one argument, which an intercept absorbs.
linear_origin <- function(kernel, design) {
  if (any(leaf_types(kernel) %in% polynomial_types)) column_locations(design)$centre
}

# For each of `count` columns, its multiple in the parts that `with_origin()` moves.
linear_multiples <- function(spec, count) {
  if (spec$type == "linear") {
    tabulate(spec$columns, count)
  } else if (is_linear_in_parts(spec)) {
    (spec$coefs[2] %||% 1) * Reduce(`+`, lapply(spec$parts, linear_multiples, count))
  } else {
    numeric(count)
  }
}

# Warns where standardised predictors show more large directions than these show above `tolerance`,
# a share of the kernel's largest value.
warn_if_digits_lost <- function(kernel, spec, design, job, tolerance = hidden_share) {
  if (!has_inner_product(kernel)) {
    return(invisible())
  }
  x <- design$x[scattered(nrow(design$x), 300), , drop = FALSE]
  location <- column_locations(design)
  standardised <- t((t(x) - location$centre) / location$spread)
  on_standardised <- function(spec) {
    if (spec$type %in% c("linear", "network")) {
      spec[c("columns", "origins")] <- list(spec$columns + ncol(x), 0 * spec$scales)
    }
    replace(spec, "parts", list(lapply(spec$parts, on_standardised)))
  }
  rank <- function(spec, x, tolerance) {
    length(pivoted_cholesky(list(spec = spec, x = x), nrow(x), tolerance, job, FALSE)$rows)
  }
  seen <- rank(spec, x, tolerance)
  # Standardised values that overflow say nothing.
  needed <- tryCatch(
    rank(on_standardised(spec), cbind(x, standardised), 1e-3),
    kernfit_error_numerical = function(error) 0
  )
  if (seen < needed) {
    warn(
      "conditioning",
      "The predictors are so far from 0, or so unequal in size, that rounding hides part of ",
      "`kernel` = ",
      kernel_label(kernel, FALSE),
      ", and the fit may miss what that part would find. Centre and scale them, as with `scale()`."
    )
  }
}
