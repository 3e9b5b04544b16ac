# Three ways to the components. `rows` has the kernel's `spec`, the rows `x` and their `shares` of
# the weight.

exact_components <- function(rows, dims, scale, job) {
  count <- nrow(rows$x)
  require_memory(
    core_components_bytes(count, dims),
    job,
    paste("Finding", count_of(dims, "component"), "of", count_of(count, "row")),
    "Lower `dims`, use `solver = \"nystrom\"`"
  )
  found <- core_components(rows$spec, rows$x, rows$shares, dims, scale, job)
  if (!found$converged) {
    warn(
      "convergence",
      "The leading variances are so nearly equal that their components are not settled. Try a ",
      "wider `bandwidth`."
    )
  }
  roots <- sqrt(rows$shares)
  deviations <- sqrt(pmax(found$values, .Machine$double.xmin))
  coefs <- scale_columns(roots * found$vectors, 1 / deviations)
  coefs <- coefs - outer(rows$shares, colSums(coefs))
  found$centre <- colSums(found$row_means * coefs)
  # Dividing an eigenvector by a tiny weight's root would magnify its error.
  found$scores <- if (min(rows$shares) > 1e-4 / count) {
    scale_columns(found$vectors / roots, deviations)
  } else {
    sweep(core_gram_times(rows$spec, rows$x, NULL, coefs, job), 2, found$centre)
  }
  c(found, list(coefs = coefs, squared_mean = sum(rows$shares * found$row_means)))
}

# Ordinary components of the features solve(L, k(centres, x)), where L L' is the centres' matrix.
nystrom_components <- function(rows, dims, rank, job) {
  count <- nrow(rows$x)
  pool <- sample.int(count, min(count, 10 * rank))
  require_memory(
    8 * (rank * (length(pool) + 6 * rank) + 4 * count * dims),
    job,
    paste("The Nystrom solver of rank", format_count(rank)),
    "Lower `rank`"
  )
  pivots <- pivoted_cholesky(list(spec = rows$spec, x = take_rows(rows$x, pool)), rank, 1e-11, job)
  if (length(pivots$rows) == 0) {
    abort("kernel", "`kernel` is 0 on these data, so there are no components.")
  }
  support <- pool[pivots$rows]
  centres <- take_rows(rows$x, support)
  whitener <- job$hold(core_store(take_rows(pivots$factor, pivots$rows), job))
  regressors <- list(centres = centres, further = matrix(1, count), weights = rows$shares)
  moments <- core_normal_matrix(c(rows, regressors), whitener, job)
  features <- seq_along(support)
  means <- moments[features, length(support) + 1]
  found <- core_leading_eigen(
    moments[features, features, drop = FALSE] - outer(means, means),
    min(dims, length(support)),
    1e-14 * sum(diag(moments)[features]),
    job
  )
  missing <- dims - length(found$values)
  vectors <- cbind(found$vectors, matrix(0, length(support), missing))
  coefs <- solve_upper(whitener, vectors, job)
  centre <- colSums(means * vectors)
  list(
    values = c(found$values, numeric(missing)),
    scores = sweep(core_gram_times(rows$spec, rows$x, centres, coefs, job), 2, centre),
    support = support,
    coefs = coefs,
    centre = centre,
    squared_mean = sum(means^2),
    lowest = min(pivots$residual)
  )
}

# Ordinary components of a polynomial's features (R/kernel-digits.R), which differ too much in size
# for an eigensolver. The singular values of their covariance's Cholesky factor keep the small ones.
# `scales` are the sizes of what each component adds up, and so of its rounding errors.
polynomial_components <- function(rows, map, dims, job) {
  rows$spec <- polynomial_spec(map)
  features <- seq_along(map$variances)
  regressors <- list(
    centres = map$centres,
    further = matrix(1, nrow(rows$x)),
    weights = rows$shares
  )
  moments <- core_normal_matrix(c(rows, regressors), NULL, job)
  means <- moments[features, -features]
  squares <- pmax(diag(moments)[features], map$variances)
  covariance <- moments[features, features, drop = FALSE] - outer(means, means)
  found <- svd(chol(covariance + diag(2e-14 * squares, length(features))), 0)
  kept <- seq_len(min(dims, length(features)))
  coefs <- cbind(found$v[, kept, drop = FALSE], matrix(0, length(features), dims - length(kept)))
  centre <- colSums(means * coefs)
  list(
    values = c(found$d[kept]^2, numeric(dims - length(kept))),
    scores = sweep(core_gram_times(rows$spec, rows$x, map$centres, coefs, job), 2, centre),
    coefs = coefs,
    centre = centre,
    total = sum(diag(covariance)),
    scales = colSums(squares * coefs^2),
    lowest = 0
  )
}
