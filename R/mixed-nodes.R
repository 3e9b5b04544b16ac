# A *mixed model* is unpenalised columns, plus a Gaussian process for each part of a sum, plus noise
# that may be correlated. For tuning, each process is known by its values at a few hundred *nodes*,
# and interpolated from them to the rows. One pass then gives all the sums that the likelihood
# needs, whatever the kernel's parameters, so that a trial costs nothing more on more rows.

# A part's nodes `x`, the design `rows` that they came from, and how to interpolate: by the `values`
# at some `places` for each row, or by a `dense` matrix. They are `exact` where every distinct row
# is a node. `part` has its `columns` and perhaps those of its `by`.
part_nodes <- function(design, part, kernel, most, job) {
  numeric <- design$recipe$columns$kind == "numeric"
  multipliers <- part$by[numeric[part$by]]
  columns <- setdiff(c(part$columns, part$by), multipliers)
  along <- columns[numeric[columns]]
  x <- design$x
  period <- single_period(kernel, design)
  if (length(along) == 1 && !is.null(period)) {
    x[, along] <- period * round((x[, along] / period) %% 1, 9)
  }
  most <- if (length(along) > 1) most_surface_nodes else most
  cells <- distinct_row_ids(x[, columns, drop = FALSE])
  nodes <- if (length(along) == 0 || max(cells) <= most) {
    list(rows = first_rows(cells), places = cbind(cells), values = matrix(1, nrow(x)), exact = TRUE)
  } else if (length(along) == 1) {
    curve_nodes(x[, along], distinct_row_ids(x[, setdiff(columns, along), drop = FALSE]), most)
  } else {
    surface_nodes(design, columns, cells, job)
  }
  nodes$x <- x[nodes$rows, , drop = FALSE]
  if (length(multipliers) == 1) {
    name <- if (is.null(nodes$dense)) "values" else "dense"
    nodes[[name]] <- nodes[[name]] * x[, multipliers]
    nodes$x[, multipliers] <- 1
  }
  nodes
}

# The period of a kernel that is nothing but periodic, where that is one given number.
single_period <- function(kernel, design) {
  leaves <- Filter(function(leaf) leaf$type != "linear", kernel_leaves(kernel))
  period <- if (length(leaves) == 1 && !has_sum(kernel)) leaves[[1]]$period
  if (is.numeric(period) && length(period) == 1) unname(period)
}

has_sum <- function(kernel) kernel$type == "sum" || any(vapply(kernel$parts, has_sum, NA))

# Along one number, for each of the `levels` of the other columns: cubics through four nodes. Those
# are values of the data, half spaced evenly and half by their ranks.
curve_nodes <- function(values, levels, most) {
  nodes <- list(places = matrix(1L, length(values), 4), values = matrix(0, length(values), 4))
  size <- max(most %/% max(levels), 12)
  for (rows in split(seq_along(values), levels)) {
    own <- values[rows]
    sorted <- sort(unique(own))
    count <- length(sorted)
    place <- (sorted - sorted[1]) / max(sorted[count] - sorted[1], .Machine$double.xmin)
    steps <- floor((size - 2) * (place + (seq_len(count) - 1) / count) / 2)
    knots <- if (count <= size) sorted else unique(c(sorted[starts_of_runs(steps)], sorted[count]))
    width <- min(length(knots), 4)
    first <- pmin(pmax(findInterval(own, knots) - 1L, 1L), length(knots) - width + 1L)
    near <- lapply(seq_len(width) - 1L, function(k) knots[first + k])
    for (k in seq_len(width)) {
      lagrange <- lapply(near[-k], function(other) (own - other) / (near[[k]] - other))
      nodes$values[rows, k] <- Reduce(`*`, lagrange, 1)
      nodes$places[rows, k] <- length(nodes$rows) + first + k - 1L
    }
    nodes$rows <- c(nodes$rows, rows[match(knots, own)])
  }
  nodes
}

# In several numbers: kriging with a fixed kernel, from the rows that pivoting takes first.
surface_nodes <- function(design, columns, cells, job) {
  require_memory(
    4 * 8 * length(cells) * most_surface_nodes,
    job,
    paste("Tuning a surface on", count_of(length(cells), "row")),
    "Give its bandwidths and `lambda`"
  )
  spreads <- kernel_spreads(k_on(k_matern(), columns), design)[columns] * sqrt(length(columns))
  pilot <- k_on(k_matern(replace(spreads, spreads == 0, Inf), 1.5), columns)
  spec <- kernel_spec(pilot, design$recipe$columns)
  pool <- first_rows(cells)[scattered(max(cells), most_pivoted_rows)]
  matrix <- list(spec = spec, x = design$x[pool, , drop = FALSE])
  rows <- pool[pivoted_cholesky(matrix, most_surface_nodes, 1e-9, job, random = FALSE)$rows]
  x <- design$x[rows, , drop = FALSE]
  factor <- cholesky(core_gram(spec, x, NULL, job), job, 1e-12)
  on.exit(core_release(factor))
  # One solve for all the rows could not be interrupted.
  dense <- matrix(0, nrow(design$x), length(rows))
  for (chunk in row_chunks(nrow(dense), 2000)) {
    across <- core_gram(spec, x, design$x[chunk, , drop = FALSE], job)
    dense[chunk, ] <- t(solve_factor(factor, across, job))
  }
  list(rows = rows, dense = dense)
}

# The interpolation from all the parts' nodes, as a `sparse` matrix (src/linalg/sparse.h) and then a
# `dense` one. `blocks` has each part's columns.
node_columns <- function(nodes, count) {
  sizes <- vapply(nodes, function(part) length(part$rows), 0L)
  is_dense <- vapply(nodes, function(part) !is.null(part$dense), NA)
  placed <- order(is_dense)
  before <- unsorted(cumsum(sizes[placed]) - sizes[placed], placed)
  bind <- function(parts, empty) do.call(cbind, c(list(matrix(empty, count, 0)), parts))
  places <- Map(function(part, before) part$places + before, nodes[!is_dense], before[!is_dense])
  list(
    sparse = list(
      places = bind(places, 0L),
      values = bind(lapply(nodes[!is_dense], `[[`, "values"), 0),
      size = sum(sizes[!is_dense])
    ),
    dense = bind(lapply(nodes[is_dense], `[[`, "dense"), 0),
    blocks = Map(function(before, size) before + seq_len(size), before, sizes)
  )
}

# C' V C, where C has the nodes' `columns` and then `further` ones, and V is the errors' precision.
node_sums <- function(columns, further, design, job) {
  correlation <- design$correlation
  sparse <- columns$sparse
  sparse$values <- sparse$values * sqrt(design_weights(design))
  dense <- cbind(columns$dense, further)
  if (!is.null(correlation$previous)) {
    links <- series_links(correlation)
    earlier <- lapply(sparse[c("places", "values")], take_rows, correlation$previous)
    sparse$places <- cbind(sparse$places, earlier$places)
    sparse$values <- cbind(sparse$values, -links$shares * earlier$values) / links$rests
  }
  among <- core_sparse_cross(sparse, sparse, job)
  if (!is.null(correlation$ids)) {
    ids <- correlation$ids
    shares <- sqrt(correlation$rho / design_effects(correlation))[ids]
    groups <- list(places = cbind(ids), values = cbind(shares), size = max(ids))
    totals <- core_sparse_cross(groups, sparse, job)
    among <- (among - cross_multiply(totals, totals, job)) / (1 - correlation$rho)
  }
  weighted <- list(places = matrix(0L, 0, 0), values = precision_times(design, dense))
  between <- core_sparse_cross(columns$sparse, c(weighted, size = ncol(dense)), job)
  rbind(cbind(among, between), cbind(t(between), cross_multiply(dense, weighted$values, job)))
}

# The same columns, times `coefs`.
node_values <- function(columns, further, coefs) {
  sparse <- columns$sparse
  rest <- sparse$size + seq_len(length(coefs) - sparse$size)
  rowSums(sparse$values * coefs[c(sparse$places)]) + cbind(columns$dense, further) %*% coefs[rest]
}
