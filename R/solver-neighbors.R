# The rows as Vecchia's method sees them: pooled where they coincide, and placed in a space where
# the nearest are those that the kernel finds most alike.

# The points `x` of that space, with the `spec` of a leaf that measures it. NULL for a kernel that
# has no distance. The parts of a sum or a product stand side by side, each at its weight.
neighbor_space <- function(spec, x) {
  leaves <- distance_parts(spec, x, 1)
  if (length(leaves) == 0) {
    return(NULL)
  }
  joined <- function(name) unlist(lapply(leaves, `[[`, name), use.names = FALSE)
  metric <- lapply(stats::setNames(nm = c("scales", "periods", "categorical")), joined)
  metric$columns <- metric$positions <- seq_along(metric$scales)
  list(spec = metric, x = do.call(cbind, lapply(leaves, `[[`, "x")))
}

distance_parts <- function(spec, x, weight) {
  if (spec$type == "warped") {
    # A blend's parts have much the same proportions, so the first speaks for both.
    return(utils::head(distance_parts(spec$parts[[1]], core_warp(spec, x, FALSE), weight), 1))
  }
  if (spec$type == "directed") {
    x <- (x - rep(spec$origin, each = nrow(x))) %*% spec$directions
  } else if (spec$type == "series" && length(spec$coefs) == 2) {
    weight <- weight * spec$coefs[2]
  }
  if (!is.null(spec$parts)) {
    return(do.call(c, lapply(spec$parts, distance_parts, x, weight)))
  }
  if (!is.null(spec$scales) && !spec$type %in% c("linear", "network")) {
    spec$scales <- pmin(spec$scales * sqrt(weight), 1e150)
    list(c(spec, list(x = x[, spec$columns, drop = FALSE])))
  }
}

# A *cell* holds the rows that have one `x`, and one of the `groups`. Cells are in the order of
# their values, so nothing depends on that of the rows. `ids` has each row's cell, and `mean(v)`
# pools the columns of `v`.
distinct_cells <- function(design, groups = NULL) {
  ids <- distinct_row_ids(cbind(design$x, groups))
  sorted <- order(ids)
  opens <- c(TRUE, diff(ids[sorted]) > 0)
  weights <- design_weights(design)[sorted]
  pooled <- function(v) pool_rows(v[sorted, , drop = FALSE], weights, ids[sorted], opens)
  list(
    ids = ids,
    x = design$x[sorted[opens], , drop = FALSE],
    groups = groups[sorted[opens]],
    weights = pooled(cbind(weights))$weights,
    pooled = pooled
  )
}

# The blocks of src/vecchia/blocks.h, with the cells that are their `own`.
neighbor_blocks <- function(space, neighbors, most_per_level, job) {
  own <- max(neighbors %/% 2, 8)
  blocks <- core_neighbor_blocks(space, neighbors, own, min(most_per_level, nrow(space$x)), job)
  sizes <- diff(blocks$own_starts)
  c(blocks, list(own = blocks$rows[sequence(sizes, blocks$starts[-1] - sizes)]))
}

# Generalised least squares for the last `fixed` of some whitened `values`, which are the
# unpenalised functions: their coefficients `beta`, the `residuals` of the other columns, and the
# `root` R for which the coefficients' covariance is R R'.
whitened_trend <- function(values, fixed) {
  basis <- ncol(values) - fixed + seq_len(fixed)
  y <- values[, setdiff(seq_len(ncol(values)), basis), drop = FALSE]
  q <- values[, basis, drop = FALSE]
  root <- if (fixed > 0) backsolve(qr.R(qr(q, tol = 0)), diag(fixed)) else diag(0)
  beta <- root %*% crossprod(q %*% root, y)
  list(beta = beta, residuals = y - q %*% beta, root = root)
}

# The unpenalised functions at the `cells`, as a basis `q` with no redundant column, and the matrix
# that gives it from `unpenalised_basis()`.
cell_basis <- function(model, cells) {
  projected <- projected_system(model, cells, spec = NULL)
  list(q = projected$q / projected$roots, to_basis = projected$to_basis)
}
