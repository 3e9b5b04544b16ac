# Checks of what users say about their own kernels.

check_block <- function(values, shape, leaf) {
  if (isS4(values) || is.data.frame(values)) {
    values <- as.matrix(values)
  }
  # `outer()` adds dimensions of length 1 to one-column matrices, and `sapply()` drops them.
  given <- dim(values) %||% length(values)
  numbers <- is.numeric(values) | is.logical(values)
  if (!numbers || !identical(given[given != 1], shape[shape != 1])) {
    abort(
      "kernel",
      "For ",
      shape[1],
      " and ",
      count_of(shape[2], "point"),
      ", the `f` of `k_function()` must return a numeric matrix of ",
      paste(shape, collapse = " by "),
      ", but it returned ",
      describe_class(values),
      " of size ",
      paste(given, collapse = " by "),
      ". For a function of two single points, use `outer(x, z, Vectorize(f))`."
    )
  }
  values <- as.double(values)
  if (anyNA(values) || has_infinite(values)) {
    abort("kernel", "The `f` of `k_function()` returned a value that is not finite.")
  }
  if (leaf$nonnegative && min(values, 0) < 0) {
    refuse_claim(leaf, "non-negative", "value", min(values))
  }
  dim(values) <- shape
  values
}

refuse_claim <- function(leaf, kind, what, found) {
  abort(
    "kernel",
    "`k_",
    leaf$type,
    "()` is declared ",
    kind,
    ", but on these data it has the ",
    what,
    " ",
    format_number(found),
    ". Correct the kernel or the declaration."
  )
}

# Tries each declared leaf on evenly spaced rows of `x`.
check_claims <- function(kernels, columns, x) {
  most <- if (is_precomputed(kernels)) 1000 else 128
  rows <- round(seq(1, nrow(x), length.out = min(most, nrow(x))))
  for (kernel in kernels) {
    map_leaves(kernel, columns, function(leaf, index) {
      if (is_declared(leaf) && length(rows) > 0) {
        sample <- x[rows, index, drop = FALSE]
        values <- declared_values(leaf, columns, index)(sample, sample)
        if (leaf$type == "precomputed") {
          warn_if_distances(values)
        }
        require_symmetric(
          if (leaf$type == "function") values else columns$objects[[index]]$known,
          leaf
        )
        if (leaf$positive_definite) require_no_negative_eigenvalue(values, leaf)
      }
      leaf
    })
  }
}

# Only a point and its copies are 0 apart.
warn_if_distances <- function(values) {
  if (any(diag(values) != 0) || min(values) < 0) {
    return(invisible())
  }
  distinct <- !duplicated(values)
  if (sum(distinct) > 1 && sum(values[distinct, distinct] == 0) == sum(distinct)) {
    warn(
      "distances",
      "`x` is 0 on its diagonal and nowhere else, so it looks like distances, but ",
      "`k_precomputed()` needs similarities. Convert them, as with `exp(-x^2 / (2 * h^2))`."
    )
  }
}

# What values that were stored in single precision may be off by.
claim_tolerance <- 1e-6

require_symmetric <- function(values, leaf) {
  allowed <- claim_tolerance * max(-min(values), max(values))
  for (first in seq(1, nrow(values), by = 256)) {
    strip <- first:min(first + 255, nrow(values))
    rest <- first:nrow(values)
    if (max(abs(values[rest, strip] - t(values[strip, rest]))) > allowed) {
      abort(
        "kernel",
        "`k_",
        leaf$type,
        "()` is not symmetric on these data: k(x, z) must equal k(z, x). Average the two."
      )
    }
  }
}

require_no_negative_eigenvalue <- function(values, leaf) {
  # A factorisation clears most matrices in a small part of the time.
  shift <- claim_tolerance * max(diag(values))
  if (with_job(kernel_control(1), function(job) !is.null(cholesky(values, job, shift)))) {
    return(invisible())
  }
  eigenvalues <- core_eigen(values, FALSE)$values
  if (min(eigenvalues) < -claim_tolerance * max(abs(eigenvalues))) {
    refuse_claim(leaf, "positive definite", "eigenvalue", min(eigenvalues))
  }
}

# The way out for a user who has declared nothing.
declaration_hint <- function(kernel, kind) {
  undeclared <- Filter(function(leaf) is_declared(leaf) && !leaf[[kind]], kernel_leaves(kernel))
  if (length(undeclared) > 0) {
    paste0(" If yours is, say so: `k_", undeclared[[1]]$type, "(", kind, " = TRUE)`.")
  }
}
