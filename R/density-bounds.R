# Bounds are mirrors: the mass that crosses one is reflected, again and again until it is inside
# (Schuster 1985).

# A matrix with the lower and the upper bound of each column, or NULL where there are none.
check_bounds <- function(bounds, design) {
  if (is.null(bounds)) {
    return(NULL)
  }
  columns <- design$recipe$columns
  d <- length(columns$name)
  values <- if (is.data.frame(bounds)) data.matrix(bounds) else unclass(bounds)
  shaped <- if (is.matrix(values)) identical(dim(values), c(2L, d)) else length(values) == 2
  if (!is.numeric(values) || !shaped || anyNA(values)) {
    abort(
      "argument",
      "`bounds` must be a lower and an upper bound, or a matrix with those two rows and a column ",
      "per predictor. Use -Inf or Inf for an open side."
    )
  }
  position <- stats::setNames(seq_len(d), colnames(values))
  bounds <- matrix(as.double(values), 2, d)[,
    per_column(position, seq_len(d), columns, "bounds"),
    drop = FALSE
  ]
  dimnames(bounds) <- list(c("lower", "upper"), columns$name)
  if (any(bounds[1, ] >= bounds[2, ])) {
    abort("argument", "In `bounds`, each lower bound must be below its upper bound.")
  }
  outside <- sum(!within_bounds(design$x, bounds))
  if (outside > 0) {
    abort(
      "argument",
      "The data have ",
      count_of(outside, "row"),
      " outside `bounds`. Widen the bounds, or leave out what lies beyond them."
    )
  }
  if (any(is.finite(bounds))) bounds
}

within_bounds <- function(x, bounds) {
  inside <- rep(TRUE, nrow(x))
  for (j in seq_len(length(bounds) / 2)) {
    inside <- inside & x[, j] >= bounds[1, j] & x[, j] <= bounds[2, j]
  }
  inside
}

require_few_reflections <- function(reach, width) {
  if (reach > 2000 * width) {
    abort(
      "limit",
      "The kernel reaches too far to be reflected between two `bounds`. Use a smaller ",
      "`bandwidth`, or `k_gaussian()`."
    )
  }
}

# The rows of `x`, and then their mirror images as far as `reach` beyond the bounds. `row` says
# which row each came from.
mirror_images <- function(x, bounds, reach, job) {
  row <- seq_len(nrow(x))
  for (j in seq_len(length(bounds) / 2)) {
    require_few_reflections(reach[j], diff(bounds[, j]))
    room <- function(count) {
      bytes <- 4 * 8 * (ncol(x) + 1) * (count + nrow(x))
      require_memory(bytes, job, "Reflecting at `bounds`", "Bound fewer predictors")
    }
    images <- c(
      images_past(x[, j], bounds[1, j], -diff(bounds[, j]), reach[j], room),
      images_past(x[, j], bounds[2, j], diff(bounds[, j]), reach[j], room)
    )
    taken <- c(seq_along(row), unlist(lapply(images, `[[`, "position")))
    values <- c(x[, j], unlist(lapply(images, `[[`, "value")))
    x <- x[taken, , drop = FALSE]
    x[, j] <- values
    row <- row[taken]
  }
  list(x = x, row = row)
}

# The images in the mirrors at `bound`, `bound + step`, and so on.
images_past <- function(values, bound, step, reach, room) {
  images <- list()
  position <- seq_along(values)
  mirror <- bound
  count <- 0
  while (is.finite(mirror) && length(values) > 0) {
    values <- mirror + (mirror - values)
    near <- abs(values - bound) <= reach
    values <- values[near]
    position <- position[near]
    count <- count + length(values)
    room(2 * count)
    images[[length(images) + 1]] <- list(value = values, position = position)
    mirror <- mirror + step
  }
  images
}

# Where a value ends up after all its reflections.
fold_inside <- function(values, lower, upper) {
  width <- upper - lower
  if (is.finite(width)) {
    return(pmax(lower, upper - abs((values - lower) %% (2 * width) - width)))
  }
  values <- ifelse(values < lower, lower + (lower - values), values)
  ifelse(values > upper, upper + (upper - values), values)
}

# A point near k bounds has 2^k images. Beyond this k, the folded form is the quicker.
most_mirrored_columns <- 6

has_folded_form <- function(kernel) {
  profile_type(kernel) == "gaussian" && is.null(kernel$correlation)
}

is_worth_folding <- function(mixture) {
  bounded <- rowSums(is.finite(reflecting_bounds(mixture)))
  many <- bounded[1] > most_mirrored_columns && bounded[2] == 0
  many && has_folded_form(mixture$kernel) && is.null(mixture$multiples)
}

# For u and v in bandwidths above a lower bound, a Gaussian plus its image is the Gaussian times
# 1 + exp(-2 u v). The product over the columns needs no images.
folded_log_density <- function(mixture, at, job, without) {
  used <- is.finite(mixture$kernel$bandwidth)
  lower <- mixture$bounds[1, used]
  origin <- ifelse(is.finite(lower), lower, mixture$x[1, used])
  place <- function(x) t((t(x[, used, drop = FALSE]) - origin) / mixture$kernel$bandwidth[used])
  centres <- place(mixture$x)
  at <- place(at)
  weights <- mixture$weights %||% rep(1, nrow(centres))
  columns <- asplit(centres, 2)
  one <- function(i) {
    job$report(i / nrow(at))
    logs <- log(replace(weights, without[i], 0))
    for (j in seq_along(columns)) {
      logs <- logs - (columns[[j]] - at[i, j])^2 / 2
    }
    # Images at most double a kernel in each column, so far centres stay negligible.
    top <- max(logs, -.Machine$double.xmax)
    near <- which(logs > top - 30 - log(2) * length(columns))
    logs <- logs[near] - top
    for (j in which(is.finite(lower))) {
      logs <- logs + log1p(exp(-2 * at[i, j] * columns[[j]][near]))
    }
    largest <- max(logs, 0)
    top + largest + log(sum(exp(logs - largest)) / (sum(weights) - sum(weights[without[i]])))
  }
  vapply(seq_len(nrow(at)), one, 0) - log_kernel_integral(mixture)
}
