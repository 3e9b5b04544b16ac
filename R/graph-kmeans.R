# Weighted k-means on the rows of an embedding, scaled to length 1 (Ng, Jordan and Weiss 2002).
# `stats::kmeans()` takes no weights. The starts are not random, so neither is the result.
cluster_embedding <- function(embedding, mass, k, job) {
  points <- embedding / sqrt(rowSums(embedding^2))
  rows <- evenly_spaced(nrow(points), max(2000, 20 * k))
  # A small cluster that the sample misses has long rows, which the pivots find.
  rows <- union(pivot_rows(embedding, k), rows)
  sample <- points[rows, , drop = FALSE]
  shares <- mass[rows] * replace(rep(nrow(points) / length(rows), length(rows)), seq_len(k), 1)
  seeds <- lapply(evenly_spaced(length(rows), 5), farthest_rows, points = sample, k = k)
  runs <- lapply(c(list(seq_len(k)), seeds), function(start) {
    lloyd(sample, shares, sample[start, , drop = FALSE], job)
  })
  best <- runs[[which.min(signif(vapply(runs, `[[`, 0, "loss"), 8))]]
  lloyd(points, mass, best$centres, job)$cluster
}

# Rows that are long and nearly orthogonal (Damle, Minden and Ying 2019).
pivot_rows <- function(embedding, k) qr(t(embedding), LAPACK = TRUE)$pivot[seq_len(k)]

farthest_rows <- function(first, points, k) {
  rows <- first
  closeness <- rep(-Inf, nrow(points))
  while (length(rows) < k) {
    closeness <- pmax(closeness, points %*% points[rows[length(rows)], ])
    rows <- c(rows, which.min(closeness))
  }
  rows
}

# Lloyd's (1982) iteration. It stops before a step that would empty a cluster.
lloyd <- function(points, mass, centres, job) {
  k <- nrow(centres)
  padded <- cbind(points, 1)
  weighted <- mass * padded
  cluster <- NULL
  for (step in seq_len(100)) {
    closeness <- multiply(padded, rbind(t(centres), -rowSums(centres^2) / 2), job)
    nearest <- max.col(closeness, ties.method = "first")
    if (step > 1 && (identical(nearest, cluster) || any(tabulate(nearest, k) == 0))) {
      break
    }
    cluster <- nearest
    sums <- group_sums(weighted, cluster)
    centres <- sums[, -ncol(sums), drop = FALSE] / sums[, ncol(sums)]
  }
  loss <- sum(mass) - sum(sums[, ncol(sums)] * centres^2)
  list(cluster = cluster, centres = centres, loss = if (nrow(centres) == k) loss else Inf)
}
