# Local likelihoods of one numeric predictor, in linear time. Each row is shared between the two
# nearest bins (Fan and Marron 1994), the bins are fitted at nodes, and cubics join the nodes. A
# target whose nodes have thin windows is fitted from the rows themselves.

# Below this the bins would be too many to save anything.
finest_grid_tolerance <- 1e-9

# The `column`, its `origin`, and the steps of the `bins` and `nodes`; or NULL for no grid. With
# `data$coarse` it is good only for scores, which average its errors.
likelihood_grid <- function(data, setting, job) {
  if (!suits_grid(data, setting) || job$tolerance < finest_grid_tolerance) {
    return(NULL)
  }
  column <- which(data$columns$kind == "numeric")
  width <- min(
    1 / composed_reach(setting$kernel, data$columns)$scales[column],
    data$spreads[column]
  )
  shares <- if (has_loss(data)) {
    c(NA, if (profile_type(setting$kernel) == "gaussian") 1 / 3 else 1 / 16)
  } else if (!isTRUE(data$coarse)) {
    min(16 * sqrt(job$tolerance), 1 / 16) * c(1, 8)
  } else if (profile_type(setting$kernel) == "gaussian") {
    c(1 / 8, 1 / 2)
  } else {
    c(1 / 32, 1 / 16)
  }
  origin <- data$points[ceiling(nrow(data$points) / 2), column]
  list(column = column, origin = origin, bins = shares[1] * width, nodes = shares[2] * width)
}

suits_grid <- function(data, setting) {
  if (is_least_squares(data)) {
    return(FALSE)
  }
  kernel <- setting$kernel
  numeric <- data$columns$kind == "numeric"
  plain <- is.null(c(data$offsets[1], setting$neighbors, kernel$period)) && sum(numeric) == 1
  if (!plain || !has_shape(kernel, data$columns)) {
    return(FALSE)
  }
  coarse <- isTRUE(data$coarse)
  many <- nrow(data$points) > if (coarse) most_ungridded_rows else most_exact_rows
  many &&
    data$spreads[numeric] > 0 &&
    any(coarse, has_loss(data), profile_type(kernel) == "gaussian")
}

# The distinct `cells` of the rows of `x`, whose column is in whole steps; each row's `id` among
# them; and the `share` of a step by which it lies beyond.
grid_places <- function(x, grid, step) {
  places <- (x[, grid$column] - grid$origin) / step
  x[, grid$column] <- floor(places)
  id <- distinct_row_ids(x)
  list(
    cells = x[first_rows(id), , drop = FALSE],
    id = id,
    share = places - floor(places)
  )
}

# The distinct `points` that lie these `offsets` from the cells, and their `ids`: a row per cell.
grid_points <- function(cells, grid, step, offsets) {
  points <- cells[rep(seq_len(nrow(cells)), length(offsets)), , drop = FALSE]
  points[, grid$column] <- points[, grid$column] + rep(offsets, each = nrow(cells))
  ids <- distinct_row_ids(points)
  points <- points[first_rows(ids), , drop = FALSE]
  points[, grid$column] <- grid$origin + step * points[, grid$column]
  list(points = points, ids = matrix(ids, nrow(cells)))
}

# The `data` with bins for points, and their `noise`. Rows do not add up under a band loss.
binned_data <- function(data, noise, grid) {
  if (has_loss(data)) {
    return(list(data = data))
  }
  places <- grid_places(data$points, grid, grid$bins)
  bins <- grid_points(places$cells, grid, grid$bins, 0:1)
  values <- cbind(data$totals, noise, deparse.level = 0)
  shared <- rowsum(cbind(values * (1 - places$share), values * places$share), places$id)
  lower <- seq_len(ncol(values))
  sums <- unname(rowsum(
    rbind(shared[, lower, drop = FALSE], shared[, -lower, drop = FALSE]),
    c(bins$ids)
  ))
  kept <- sums[, 1] > 0
  data$points <- bins$points[kept, , drop = FALSE]
  data$totals <- sums[kept, 1:2, drop = FALSE]
  list(data = data, noise = if (!is.null(noise)) sums[kept, 3])
}

# As `local_fits()`, with the targets that are still `open`.
fits_on_grid <- function(data, setting, at, job, wanted, noise, grid) {
  places <- grid_places(at, grid, grid$nodes)
  nodes <- grid_points(places$cells, grid, grid$nodes, -1:2)
  if (isTRUE(data$coarse) && nrow(nodes$points) > 2 * nrow(at)) {
    return(NULL)
  }
  binned <- binned_data(data, noise, grid)
  fits <- exact_fits(binned$data, setting, nodes$points, job, c(wanted, "support"), binned$noise)
  filled <- fits$support[, 1] >= least_gridded_window & fits$support[, 2] < 0.1
  filled <- rowSums(matrix(!filled[nodes$ids], nrow(nodes$ids))) == 0
  # Lagrange's weights for the nodes at -1, 0, 1 and 2.
  u <- places$share
  outer <- u * (u - 1) / 6
  inner <- (u + 1) * (u - 2) / 2
  weights <- list(-outer * (u - 2), inner * (u - 1), -inner * u, outer * (u + 1))
  join <- function(values) {
    term <- function(k) {
      weights[[k]] * values[nodes$ids[, k], , drop = FALSE][places$id, , drop = FALSE]
    }
    term(1) + term(2) + term(3) + term(4)
  }
  parts <- setdiff(names(fits), c("axes", setdiff("support", wanted)))
  joined <- lapply(fits[parts], join)
  # A cubic may overshoot where a separated fit meets its limit.
  for (part in intersect(parts, c("variances", "influences"))) {
    joined[[part]] <- abs(joined[[part]])
  }
  c(joined, list(axes = fits$axes, open = which(!filled[places$id] | is.na(u))))
}

# One Newton step away from the fit with all the rows (Loader 1999). An omission is
# still `open` where that step is long.
leave_out_on_grid <- function(data, setting, omissions, job, grid) {
  at <- data$points[omissions$point, , drop = FALSE]
  fits <- fits_on_grid(data, setting, at, job, "influences", NULL, grid)
  if (is.null(fits)) {
    return(NULL)
  }
  family <- data$family
  link <- as.vector(fits$estimates)
  link[fits$open] <- family$linkfun(valid_mean(stats::gaussian(), mean(data$y)))
  mean <- valid_mean(family, link)
  slope <- family$mu.eta(link)
  pull <- as.vector(fits$influences) * slope / family$variance(mean)
  leverage <- pull * slope * omissions$totals[, 1]
  step <- pull * (omissions$totals[, 2] - mean * omissions$totals[, 1]) / (1 - leverage)
  size <- if (family$link %in% c("identity", "inverse", "sqrt", "1/mu^2")) abs(link) else 1
  short <- leverage < 0.2 & abs(step) < 0.2 * size
  list(estimates = cbind(link - step), open = sort(union(fits$open, which(!short | is.na(short)))))
}
