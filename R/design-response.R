# The response and offset of a design, as estimators read them.

# The response as a matrix. A factor has one 0/1 column per level.
response_matrix <- function(y) {
  if (!is.factor(y)) {
    return(as.matrix(y))
  }
  indicators <- matrix(0, length(y), nlevels(y), dimnames = list(NULL, levels(y)))
  indicators[cbind(seq_along(y), as.integer(y))] <- 1
  indicators
}

response_less_offset <- function(design) {
  y <- response_matrix(design$y)
  if (is.null(design$offset)) y else y - as.vector(design$offset)
}

refuse_offset <- function(design) {
  if (!is.null(design$offset)) {
    abort("argument", "`", as.character(design$call[[1]]), "()` has no use for `offset()`.")
  }
}

# Classes have no scale for an offset to be on, but for a family's link.
refuse_class_offset <- function(design, family = NULL) {
  if (is.factor(design$y) && is.null(family) && !is.null(design$offset)) {
    abort(
      "argument",
      "A factor response takes an `offset()` only in `kernel_smooth()` or `kernel_ridge()` with ",
      "`family = binomial()`. Use one of those, or leave it out."
    )
  }
}
