# The functions that the penalty leaves alone: the intercept, a spline's other polynomials, and
# a formula's linear terms (R/solver-linear.R).

# A spline's are monomials, with a row of `powers` each, in the design's `columns` mapped onto
# -1 to 1.
basis_recipe <- function(kernel, intercept, design) {
  if (!has_spline(kernel)) {
    return(list(intercept = intercept))
  }
  if (!intercept) {
    refuse_spline_without_constant()
  }
  columns <- design$recipe$columns
  powers <- matrix(0L, 0, length(columns$name))
  limits <- matrix(NA_real_, 2, length(columns$name))
  map_leaves(kernel, columns, function(leaf, index) {
    if (is_spline(leaf)) {
      own <- monomial_powers(length(index), leaf$order)
      placed <- matrix(0L, nrow(own), ncol(powers))
      placed[, index] <- own
      powers <<- rbind(powers, placed)
      limits[, index] <<- leaf$limits
    }
    leaf
  })
  used <- which(colSums(powers) > 0)
  powers <- unique(powers)[, used, drop = FALSE]
  rownames(powers) <- monomial_names(powers, columns$name[used])
  c(
    list(intercept = TRUE, columns = used, powers = powers),
    spline_frame(list(limits = limits[, used, drop = FALSE]))
  )
}

refuse_spline_without_constant <- function() {
  abort("argument", "`k_spline()` always has an intercept. Leave out `intercept = FALSE` or `- 1`.")
}

monomial_names <- function(powers, names) {
  vapply(
    seq_len(nrow(powers)),
    function(term) {
      power <- powers[term, ]
      factors <- paste0("u(", names, ")", ifelse(power > 1, paste0("^", power), ""))[power > 0]
      if (length(factors) == 0) "(Intercept)" else paste(factors, collapse = ":")
    },
    ""
  )
}

basis_coordinates <- function(recipe, x) {
  t((t(x[, recipe$columns, drop = FALSE]) - recipe$centre) / recipe$reach)
}

# One row per row of `x`, and one named column per function.
unpenalised_basis <- function(recipe, x) {
  if (!is.null(recipe$linear)) {
    return(linear_columns(recipe, x) %*% recipe$to_orthonormal)
  }
  if (is.null(recipe$powers)) {
    names <- if (recipe$intercept) "(Intercept)"
    return(matrix(1, nrow(x), length(names), dimnames = list(NULL, names)))
  }
  values <- monomials(basis_coordinates(recipe, x), recipe$powers)
  structure(values, dimnames = list(NULL, rownames(recipe$powers)))
}

# The slopes of `unpenalised_basis(recipe, x) %*% beta`, with one column per column of `x`.
basis_slopes <- function(recipe, x, beta) {
  if (!is.null(recipe$linear)) {
    return(linear_slopes(recipe, x, beta))
  }
  slopes <- matrix(0, nrow(x), ncol(x))
  for (j in seq_along(recipe$columns)) {
    lowered <- recipe$powers
    lowered[, j] <- pmax(lowered[, j] - 1L, 0L)
    slopes[, recipe$columns[j]] <- monomials(basis_coordinates(recipe, x), lowered) %*%
      (beta * recipe$powers[, j] / recipe$reach[j])
  }
  slopes
}
