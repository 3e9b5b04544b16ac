# A term's function is known by its values at a few hundred *nodes*, and interpolated from them to
# the rows. R/engine-nodes.R has the likelihood.

# The nodes of all the `terms` (R/model-terms.R), where a curve has at most `most`. The result has
#   terms    each one's own, from `term_nodes()`;
#   sparse   the interpolation from the nodes to the rows, as src/linalg/sparse.h has it;
#   dense    further columns of it, for surfaces;
#   blocks   each term's places among those columns;
#   basis    the unpenalised columns, and their decomposition `basis_qr`;
#   roots    where R/engine-nodes.R keeps each term's latest factor.
place_nodes <- function(terms, model, design, most, job) {
  own <- Map(term_nodes, terms, list(design), most, list(job))
  sizes <- vapply(own, function(nodes) nrow(nodes$x), 0L)
  is_dense <- vapply(own, function(nodes) !is.null(nodes$dense), NA)
  placed <- order(is_dense)
  before <- unsorted(cumsum(sizes[placed]) - sizes[placed], placed)
  bind <- function(parts, empty) do.call(cbind, c(list(matrix(empty, nrow(design$x), 0)), parts))
  places <- Map(function(nodes, before) nodes$places + before, own[!is_dense], before[!is_dense])
  basis <- projected_system(model, replace(design, "weights", list(NULL)), spec = NULL)$q
  list(
    terms = lapply(own, `[`, c("x", "exact")),
    sparse = list(
      places = bind(places, 0L),
      values = bind(lapply(own[!is_dense], `[[`, "values"), 0),
      size = sum(sizes[!is_dense])
    ),
    dense = bind(lapply(own[is_dense], `[[`, "dense"), 0),
    blocks = Map(function(before, size) before + seq_len(size), before, sizes),
    basis = basis,
    basis_qr = qr(basis),
    roots = new.env(parent = emptyenv())
  )
}

# A term's nodes `x`, and how to interpolate: by the `values` at some `places` for each row, or by a
# `dense` matrix. They are `exact` where every distinct row is a node, and that is NA for a surface
# whose nodes cannot be made more.
term_nodes <- function(term, design, most, job) {
  numeric <- design$recipe$columns$kind == "numeric"
  multipliers <- term$by[numeric[term$by]]
  columns <- setdiff(c(term$columns, term$by), multipliers)
  along <- columns[numeric[columns]]
  x <- design$x
  period <- single_period(term$kernel)
  if (length(along) == 1 && !is.null(period)) {
    x[, along] <- period * round((x[, along] / period) %% 1, 9)
  }
  if (length(along) > 1) {
    most <- middle_sample_rows
  } else if (is.null(period) && "periodic" %in% leaf_types(term$kernel)) {
    most <- most_curve_nodes
  }
  cells <- distinct_row_ids(x[, columns, drop = FALSE])
  nodes <- if (length(along) == 0 || max(cells) <= most) {
    list(rows = first_rows(cells), places = cbind(cells), values = matrix(1, nrow(x)), exact = TRUE)
  } else if (length(along) == 1) {
    warp <- term$warps[term$columns == along] %||% list(list())
    values <- c(core_warp(list(columns = along, warps = warp), x, FALSE))
    curve_nodes(values, distinct_row_ids(x[, setdiff(columns, along), drop = FALSE]), most)
  } else {
    surface_nodes(design, columns, cells, job)
  }
  nodes$x <- x[nodes$rows, , drop = FALSE]
  if (length(multipliers) == 1) {
    name <- if (is.null(nodes$dense)) "values" else "dense"
    origin <- multiplier_origin(term$kernel)
    nodes[[name]] <- nodes[[name]] * (x[, multipliers] - origin)
    nodes$x[, multipliers] <- origin + 1
  }
  nodes
}

# The period of a kernel that is nothing but periodic, where that is one given number.
single_period <- function(kernel) {
  leaves <- Filter(function(leaf) leaf$type != "linear", kernel_leaves(kernel))
  period <- if (length(leaves) == 1 && !has_sum(kernel)) leaves[[1]]$period
  if (is.numeric(period) && length(period) == 1) unname(period)
}

has_sum <- function(kernel) kernel$type == "sum" || any(vapply(kernel$parts, has_sum, NA))

# Along one number, for each of the `levels` of the other columns: cubics through four nodes. Those
# are values of the data, half spaced evenly and half by their ranks.
curve_nodes <- function(values, levels, most) {
  nodes <- list(places = matrix(1L, length(values), 4), values = matrix(0, length(values), 4))
  nodes$exact <- FALSE
  size <- max(most %/% max(levels), 12)
  for (rows in split(seq_along(values), levels)) {
    own <- values[rows]
    sorted <- sort(unique(own))
    n_values <- length(sorted)
    place <- (sorted - sorted[1]) / max(sorted[n_values] - sorted[1], .Machine$double.xmin)
    steps <- floor((size - 2) * (place + (seq_len(n_values) - 1) / n_values) / 2)
    knots <- if (n_values <= size) {
      sorted
    } else {
      unique(c(sorted[starts_of_runs(steps)], sorted[n_values]))
    }
    width <- min(length(knots), 4L)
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
  list(rows = rows, dense = dense, exact = NA)
}

# For each term, whether the `values` at its nodes change so much from one to the next that the
# interpolation's error matters beside the `noise`'s variance.
outgrow_nodes <- function(nodes, values, noise) {
  is_coarse <- function(own, block) {
    # A cubic errs by about a fortieth of the fourth difference.
    isFALSE(own$exact) &&
      isTRUE(mean(diff(values[block, 1], differences = 4)^2) / 1600 > 1e-3 * noise)
  }
  unlist(Map(is_coarse, nodes$terms, nodes$blocks))
}

# C' V C, where V is the errors' precision, and C has the nodes' columns, the basis and `y`.
node_sums <- function(nodes, y, design, job) {
  dense <- cbind(nodes$dense, nodes$basis, y)
  weighted <- precision_times(design, dense)
  between <- core_sparse_cross(nodes$sparse, as_sparse(weighted), job)
  among <- sparse_precision_sums(design, nodes$sparse, job)
  rbind(cbind(among, between), cbind(t(between), cross_multiply(dense, weighted, job)))
}

# The rows' values, from `coefs` for the nodes and the basis.
node_values <- function(nodes, coefs, job) {
  sparse <- seq_len(nrow(coefs)) <= nodes$sparse$size
  core_sparse_times(nodes$sparse, coefs[sparse, , drop = FALSE], job) +
    multiply(cbind(nodes$dense, nodes$basis), coefs[!sparse, , drop = FALSE], job)
}

# The variances of those values, where the coefficients have this `covariance`.
node_variances <- function(nodes, covariance, job) {
  sparse <- seq_len(nrow(covariance)) <= nodes$sparse$size
  shared <- node_values(nodes, (1 + sparse) * covariance[, !sparse, drop = FALSE], job)
  core_sparse_forms(nodes$sparse, covariance[sparse, sparse, drop = FALSE], job) +
    rowSums(shared * cbind(nodes$dense, nodes$basis))
}
