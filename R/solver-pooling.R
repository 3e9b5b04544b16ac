# Where noisy rows lie much closer together than the function varies, a few dozen neighbours reach
# too short a way to average the noise. So the rows in each square of a fine grid, in the space of
# R/solver-neighbors.R, are taken to lie at the most central of them. The squares' side is the
# model's `pool`.

# The cells of `distinct_cells()`, for the model's grid if it has one.
model_cells <- function(model, design, groups = NULL) {
  if (!is.null(model$pool)) {
    grid <- grid_of(model, design)
    design$x <- design$x[central_rows(grid, square_ids(grid, model$pool)), , drop = FALSE]
  }
  distinct_cells(design, groups)
}

# The rows' places in bandwidths, from the least. A square never mixes a factor's levels.
grid_of <- function(model, design) {
  space <- neighbor_space(model_spec(model, design), design$x)
  lowest <- apply(space$x, 2, min)
  scales <- replace(space$spec$scales, space$spec$categorical, 1e9)
  scale_columns(space$x - rep(lowest, each = nrow(space$x)), scales)
}

# The offset keeps evenly spaced rows off the squares' edges.
square_ids <- function(grid, side) distinct_row_ids(floor(grid / side + 0.2137))

# For each row, the one nearest to the mean of its square. Two rows tie, so the mean is nudged.
central_rows <- function(grid, ids) {
  means <- rowsum(grid, ids) / tabulate(ids)
  away <- grid - means[ids, , drop = FALSE]
  distances <- sqrt(rowSums(away^2)) + 1e-3 * c(away %*% sqrt(seq_len(ncol(grid))))
  sorted <- order(ids, distances)
  sorted[!duplicated(ids[sorted])][ids]
}

# The widest side at which the function's mean over a square differs from its central value by far
# less than the noise in that mean. NULL where none pools many rows.
widest_pool <- function(model, design, mu, job) {
  grid <- grid_of(model, design)
  spans <- apply(grid, 2, robust_spread)
  spans <- spans[spans > 0 & spans < 1e8]
  side <- 2 * exp(mean(log(spans))) / nrow(grid)^(1 / length(spans))
  probes <- ranked_rows(design)[scattered(min(nrow(grid), most_ranked_rows), 64)]
  spec <- model_spec(model, design)
  weights <- design_weights(design)
  widest <- NULL
  while (isTRUE(side < 1)) {
    ids <- square_ids(grid, side)
    members <- which(ids %in% ids[probes])
    error_in <- function(rows) {
      central <- rows[central_rows(grid[rows, , drop = FALSE], rep(1L, length(rows)))[1]]
      contrast <- weights[rows] / sum(weights[rows]) - (rows == central)
      x <- design$x[rows, , drop = FALSE]
      sum(contrast * core_gram_times(spec, x, NULL, cbind(contrast), job)) * sum(weights[rows])
    }
    squares <- split(members, ids[members])
    if (
      max(lengths(squares)) > 2000 || mean(vapply(squares, error_in, 0)) > most_pooling_error * mu
    ) {
      break
    }
    widest <- if (max(ids) < length(ids) / 1.5) side
    side <- side * 2^(1 / length(spans))
  }
  widest
}

# As a share of the noise's variance.
most_pooling_error <- 0.05
