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

# What gives the columns of a matrix response one variance, the mean of theirs, so that each has the
# same say in tuning whatever its units. NULL for any other response.
response_scales <- function(design) {
  if (!is.matrix(design$y)) {
    return(NULL)
  }
  shares <- design_weights(design) / sum(design_weights(design))
  spreads <- apply(response_less_offset(design), 2, function(y) {
    y <- y - y[1]
    norm(cbind(sqrt(shares) * (y - sum(shares * y))), "F")
  })
  relative <- spreads / max(spreads)
  unname(ifelse(spreads > 0, relative / sqrt(mean(relative^2)), 1))
}

with_balanced_responses <- function(design) {
  scales <- response_scales(design)
  if (!is.null(scales)) {
    design$y <- scale_columns(response_less_offset(design), 1 / scales)
    design$offset <- NULL
  }
  design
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

# A response far from 0 would lose digits to the intercept, so a typical value is taken out first.
response_centre <- function(design, intercept) {
  y <- response_less_offset(design)
  if (intercept) y[1, ] + colMeans(y - rep(y[1, ], each = nrow(y))) else numeric(ncol(y))
}

# While a matrix response is being fitted, its columns are divided by their `response_scales`.
centred_response <- function(model, design) {
  y <- response_less_offset(design)
  y <- unname(y - rep(model$centre, each = nrow(y)))
  if (is.null(model$response_scales)) y else scale_columns(y, 1 / model$response_scales)
}
