# The data, as src/smooth reads them.

# The rows of a design in spatial order. Rows with the same predictors share one of the `points`,
# so ties cost nothing. `order` gives each sorted row's place in the design, and `point` its point.
# `terms` has each row's weight and weighted response, and `totals` their sums at each point.
smoother_data <- function(design, family, job, spreads = column_spreads(design)) {
  response <- smoother_response(design, family)
  offsets <- if (!is.null(family)) design$offset
  keys <- c(
    lapply(seq_along(spreads), function(j) unname(design$x[, j])),
    if (!is.null(offsets)) list(offsets)
  )
  ranking <- c(keys, if (!is.null(family)) list(response$y[, 1]))
  sorted <- do.call(order, c(ranking, method = "radix"))
  keys <- lapply(keys, `[`, sorted)
  first <- Reduce(`|`, lapply(keys, starts_of_runs))
  point <- cumsum(first)
  points <- do.call(cbind, lapply(keys, `[`, first))

  columns <- design$recipe$columns
  spatial <- columns$kind == "numeric" & spreads > 0
  if (any(spatial[-1])) {
    scales <- ifelse(spatial, 1 / spreads, 0)
    places <- core_spatial_order(points, scales, job)
    points <- points[places, , drop = FALSE]
    point <- order(places)[point]
    sorted <- sorted[order(point)]
    point <- sort(point)
  }
  data <- list(
    columns = columns,
    spreads = spreads,
    highest = highest_powers(points, spatial),
    family = family,
    centre = response$centre,
    scale = response$scale,
    points = if (is.null(offsets)) points else points[, seq_along(spreads), drop = FALSE],
    offsets = if (!is.null(offsets)) points[, ncol(points)],
    order = sorted,
    counts = design[["counts"]][sorted],
    observations = observation_count(design),
    # The weight of one observation. A grid's cell stands for `unit` of them.
    row_weight = 1 / (design[["unit"]] %||% mean_count(design)),
    point = point
  )
  with_responses(data, response$y[sorted, , drop = FALSE], response$weights[sorted])
}

starts_of_runs <- function(values) {
  starts <- values != values[c(1L, seq_len(length(values) - 1L))]
  starts[1] <- TRUE
  starts
}

# `y` and `weights` are in sorted order. `weights` may be NULL.
with_responses <- function(data, y, weights) {
  data$y <- y
  data["weights"] <- list(weights)
  data$terms <- if (is.null(weights)) {
    cbind(1, y)
  } else {
    cbind(weights, weights * y, deparse.level = 0)
  }
  data$totals <- sum_runs(data$terms, data$point)
  data
}

# Least squares runs on standardised responses, so that the tolerance is a share of their spread.
smoother_response <- function(design, family) {
  if (!is.null(family)) {
    return(c(likelihood_response(design, family), list(centre = 0, scale = 1)))
  }
  y <- unname(response_less_offset(design))
  centre <- scale <- numeric(ncol(y))
  for (j in seq_len(ncol(y))) {
    values <- y[, j]
    centre[j] <- mean(values)
    values <- values - centre[j]
    reach <- max(-min(values), max(values))
    scale[j] <- if (reach > 0) reach * sqrt(mean((values / reach)^2)) else 1
    y[, j] <- values / scale[j]
  }
  list(y = y, weights = design$weights, centre = centre, scale = scale)
}

unstandardise <- function(data, estimates) {
  if (ncol(estimates) == 1) {
    return(estimates * data$scale + data$centre)
  }
  estimates * rep(data$scale, each = nrow(estimates)) + rep(data$centre, each = nrow(estimates))
}

# Sums the rows of a matrix by `ids`, which count up from 1 and never fall.
sum_runs <- function(values, ids) {
  if (ids[length(ids)] == length(ids)) {
    return(values)
  }
  first <- starts_of_runs(ids)
  sums <- values[first, , drop = FALSE]
  later <- which(!first)
  tied <- unique(ids[later])
  sums[tied, ] <- sums[tied, ] + rowsum(values[later, , drop = FALSE], ids[later], reorder = FALSE)
  sums
}

# The weight of one copy of each sorted row, where an average observation has 1.
sorted_copy_weights <- function(data) {
  if (is.null(data$counts)) data$terms[, 1] else data$terms[, 1] / data$counts / data$row_weight
}

# `copy_rows()` of the sorted rows.
sorted_copies <- function(data) copy_rows(data, seq_along(data$point))

in_design_order <- function(data, values) unsorted(values, data$order)

# The data without some of the sorted rows.
data_without <- function(data, rows) {
  first <- starts_of_runs(data$point[-rows])
  kept <- data$point[-rows][first]
  data$points <- data$points[kept, , drop = FALSE]
  data$offsets <- data$offsets[kept]
  data$point <- cumsum(first)
  data$totals <- sum_runs(data$terms[-rows, , drop = FALSE], data$point)
  data$counts <- data$counts[-rows]
  data[c("order", "y", "weights", "terms")] <- NULL
  data
}

# The highest power of each column that the data as a whole can hold: less than its number of
# values, and 0 if it repeats other columns. Windows would find this too, but one at a time.
highest_powers <- function(points, varies) {
  some <- points[middles_of_runs(nrow(points), 500), , drop = FALSE]
  highest <- integer(length(varies))
  for (j in which(varies)) {
    count <- length(unique(some[, j]))
    highest[j] <- (if (count > 4) count else length(unique(points[, j]))) - 1L
  }
  repeated <- function(rows) {
    decomposed <- qr(scale(rows[, which(varies), drop = FALSE], scale = FALSE), tol = 1e-10)
    which(varies)[decomposed$pivot[seq_len(sum(varies)) > decomposed$rank]]
  }
  if (sum(varies) %in% 2:100 && length(repeated(some)) > 0) {
    highest[repeated(points)] <- 0L
  }
  highest
}
