# The statistics of `kernel_test()`. Each gives its `values`, first for the data and then for every
# permutation, and the `rounding` within which two are the same.

# `work(orders)` for batches of permutations as columns, of which the very first changes nothing.
over_permutations <- function(count, permutations, size, job, work) {
  values <- lapply(row_chunks(permutations + 1, max(size, 1)), function(batch) {
    job$report(batch[1] / (permutations + 1))
    work(vapply(
      batch,
      function(k) if (k == 1) seq_len(count) else sample.int(count),
      integer(count)
    ))
  })
  unlist(values)
}

# With u the centred indicator of a group of m rows, the sum of u' K u / m over the groups is the
# spread of their mean embeddings. Of two groups, the second has the first's u' K u.
discrepancy_test <- function(side, groups, permutations, job) {
  count <- length(groups)
  sizes <- tabulate(groups)
  if (length(sizes) < 2 || length(sizes) > 100) {
    abort(
      "data",
      "The test needs 2 to 100 groups, not ",
      length(sizes),
      ". For more, use `null = \"independent\"`."
    )
  }
  features <- if (count > most_tested_rows[["same"]]) centred_features(side, 500, job)
  used <- if (length(sizes) == 2) 1 else seq_along(sizes)
  shares <- (if (length(sizes) == 2) sum(1 / sizes) else 1 / sizes) *
    2 *
    count /
    (count^2 - sum(sizes^2))
  values <- over_permutations(
    count,
    permutations,
    2^23 %/% (count * length(used)),
    job,
    function(orders) {
      labels <- matrix(groups[orders], count)
      u <- do.call(cbind, lapply(used, function(group) (labels == group) - sizes[group] / count))
      squares <- if (is.null(features)) {
        colSums(u * core_gram_times(side$spec, side$x, NULL, u, job))
      } else {
        colSums(cross_multiply(features, u, job)^2)
      }
      matrix(squares, ncol(orders)) %*% shares
    }
  )
  size <- mean(core_gram_diagonal(side$spec, side$x, job))
  list(
    name = "MMD^2",
    method = "Kernel test of equal distributions (MMD)",
    alternative = "the distributions differ",
    values = values,
    rounding = 1e-10 * max(values) + 1e-14 * size,
    rank = ncol(features),
    bandwidth = side$bandwidth
  )
}

independence_test <- function(first, second, permutations, job) {
  count <- nrow(first$x)
  sides <- list(x = first, y = second)
  features <- if (count > most_tested_rows[["independent"]]) {
    lapply(sides, centred_features, 50, job)
  }
  if (is.null(features)) {
    require_memory(
      2 * count^2 + 2^27,
      job,
      paste("The test on", count_of(count, "row")),
      "Use fewer rows"
    )
  }
  products <- function(orders) {
    if (is.null(features)) {
      return(core_permuted_products(first$spec, first$x, second$spec, second$x, orders, job))
    }
    ranked <- features[order(vapply(features, ncol, 0L))]
    apply(orders, 2, function(order) {
      sum(cross_multiply(ranked[[1]][order, , drop = FALSE], ranked[[2]], job)^2)
    })
  }
  values <- over_permutations(count, permutations, 2^23 %/% count, job, products) / count^2
  size <- prod(vapply(sides, function(side) mean(core_gram_diagonal(side$spec, side$x, job)), 0))
  list(
    name = "HSIC",
    method = "Kernel test of independence (HSIC)",
    alternative = "the variables are dependent",
    values = values,
    rounding = 1e-5 * stats::median(values) + 1e-14 * size,
    rank = if (!is.null(features)) max(vapply(features, ncol, 0L)),
    bandwidth = lapply(sides, `[[`, "bandwidth")
  )
}

# Nystrom's features, less their means. Pivots that are drawn at random follow the bulk of the rows.
centred_features <- function(side, rank, job) {
  count <- nrow(side$x)
  require_memory(
    3 * 8 * count * rank,
    job,
    paste("The test on", count_of(count, "row")),
    "Use fewer rows"
  )
  pool <- side$x[scored_rows(side$x, most_pivoted_rows), , drop = FALSE]
  pivots <- pivoted_cholesky(list(spec = side$spec, x = pool), rank, 1e-5, job)$rows
  features <- nystrom_features(side$spec, side$x, pool[pivots, , drop = FALSE], job)
  features - rep(colMeans(features), each = count)
}
