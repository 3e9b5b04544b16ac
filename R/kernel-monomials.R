# A polynomial kernel is a finite sum of coefs[m] x^m z^m over monomials m. As a list, it has those
# `coefs` and a row of `powers` for each, in which a factor's entry is its level, or 0.

most_monomials <- 500

# NULL for any other kernel, or for more than `most_monomials`. `levels` counts each column's
# levels, and is 0 for numbers.
kernel_monomials <- function(spec, levels) {
  parts <- lapply(spec$parts, kernel_monomials, levels)
  if (any(lengths(parts) == 0)) {
    return(NULL)
  }
  times <- function(first, second) multiply_monomials(first, second, levels > 0)
  constant <- function(coef) list(powers = matrix(0, 1, length(levels)), coefs = coef)
  switch(
    spec$type,
    linear = linear_monomials(spec$columns, levels),
    sum = Reduce(add_monomials, parts),
    product = Reduce(times, parts),
    # Horner's rule.
    series = Reduce(
      function(total, coef) add_monomials(times(total, parts[[1]]), constant(coef)),
      rev(spec$coefs),
      constant(0)
    )
  )
}

linear_monomials <- function(columns, levels) {
  sizes <- pmax(levels[columns], 1)
  if (sum(sizes) <= most_monomials) {
    powers <- matrix(0, sum(sizes), length(levels))
    powers[cbind(seq_len(sum(sizes)), rep(columns, sizes))] <- sequence(sizes)
    list(powers = powers, coefs = rep(1, sum(sizes)))
  }
}

add_monomials <- function(first, second) {
  if (!is.null(first) && !is.null(second)) {
    collect_monomials(rbind(first$powers, second$powers), c(first$coefs, second$coefs))
  }
}

# An indicator is its own square, and two of one factor have the product 0.
multiply_monomials <- function(first, second, factors) {
  sizes <- c(length(first$coefs), length(second$coefs))
  if (is.null(first) || is.null(second) || prod(sizes) > 20 * most_monomials) {
    return(NULL)
  }
  left <- first$powers[rep(seq_len(sizes[1]), sizes[2]), , drop = FALSE]
  right <- second$powers[rep(seq_len(sizes[2]), each = sizes[1]), , drop = FALSE]
  powers <- left + right
  powers[, factors] <- pmax(left, right)[, factors]
  agree <- rowSums((left * right > 0 & left != right)[, factors, drop = FALSE]) == 0
  collect_monomials(powers, as.vector(outer(first$coefs, second$coefs)) * agree)
}

collect_monomials <- function(powers, coefs) {
  powers <- powers[coefs != 0, , drop = FALSE]
  coefs <- coefs[coefs != 0]
  ids <- if (length(coefs) > 0) distinct_row_ids(powers) else integer()
  if (max(0, ids) <= most_monomials) {
    list(
      powers = powers[!duplicated(ids), , drop = FALSE],
      coefs = as.vector(rowsum(coefs, ids, reorder = FALSE))
    )
  }
}

# The features sqrt(coefs) x^m in the monomials of u = (x - centre) / spread, by the binomial
# theorem: the `powers` of those, and a row of `loadings` for each feature. NULL for too many.
centre_monomials <- function(terms, centre, spread, factors) {
  entries <- lapply(seq_along(terms$coefs), function(term) {
    powers <- terms$powers[term, , drop = FALSE]
    values <- sqrt(terms$coefs[term])
    for (j in which(powers > 0 & !factors)) {
      top <- powers[1, j]
      powers <- powers[rep(seq_along(values), each = top + 1), , drop = FALSE]
      powers[, j] <- 0:top
      values <- c(outer(choose(top, 0:top) * centre[j]^(top:0) * spread[j]^(0:top), values))
    }
    list(powers = powers, values = values)
  })
  powers <- do.call(rbind, lapply(entries, `[[`, "powers"))
  ids <- distinct_row_ids(powers)
  if (max(ids) > 2 * most_monomials) {
    return(NULL)
  }
  values <- lapply(entries, `[[`, "values")
  loadings <- matrix(0, length(entries), max(ids))
  loadings[cbind(rep(seq_along(values), lengths(values)), ids)] <- unlist(values)
  list(powers = powers[first_rows(ids), , drop = FALSE], loadings = loadings)
}
