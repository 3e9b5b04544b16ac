# The centred part of each column of `targets` that is a smooth function of the design's columns in
# the `sets`. Each set has cosines in its ranks, up to the frequency that BIC chooses, which may be
# none. A set of two numbers has their products too.
smooth_parts <- function(targets, design, sets) {
  numeric <- design$recipe$columns$kind == "numeric"
  sets <- lapply(sets, function(columns) columns[numeric[columns]])
  sets <- unique(c(as.list(unlist(sets[lengths(sets) != 2])), sets[lengths(sets) == 2]))
  targets <- scale(targets, scale = FALSE)
  smooth <- 0 * targets
  rows <- scored_rows(design$x, most_noise_rows / 5)
  n_rows <- length(rows)
  least <- n_rows * log(colSums(targets[rows, , drop = FALSE]^2))
  ranks <- lapply(seq_along(numeric), function(j) {
    if (j %in% unlist(sets)) (rank(design$x[, j]) - 0.5) / nrow(targets)
  })
  for (most in c(2, 4, 8, 16)[length(sets) > 0 && ncol(targets) > 0]) {
    frequencies <- lapply(sets, function(columns) {
      all <- as.matrix(expand.grid(rep(list(0:most), length(columns))))
      all[rowSums(all) %in% seq_len(most), , drop = FALSE]
    })
    if (sum(vapply(frequencies, nrow, 0L)) > min(n_rows / 5, 160)) {
      break
    }
    cosines <- function(rows) {
      of_set <- function(columns, waves) {
        Reduce(
          `*`,
          lapply(seq_along(columns), function(k) {
            cos(pi * outer(ranks[[columns[k]]][rows], waves[, k]))
          })
        )
      }
      do.call(cbind, c(1, Map(of_set, sets, frequencies)))
    }
    fitted <- stats::lm.fit(cosines(rows), targets[rows, , drop = FALSE])
    scores <- n_rows * log(colSums(cbind(fitted$residuals)^2)) + log(n_rows) * (fitted$rank - 1)
    better <- which(scores < least)
    if (length(better) > 0) {
      coefs <- cbind(replace(fitted$coefficients, is.na(fitted$coefficients), 0))[,
        better,
        drop = FALSE
      ]
      smooth[, better] <- do.call(
        rbind,
        lapply(row_chunks(nrow(targets), 20000), function(rows) cosines(rows) %*% coefs)
      )
      least[better] <- scores[better]
    }
  }
  scale(smooth, scale = FALSE)
}
