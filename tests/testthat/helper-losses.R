pinball <- function(residuals, prob) residuals * (prob - (residuals < 0))

# A quantile line passes through two rows, so trying every pair finds it.
oracle_quantile_line <- function(x, y, prob, weights = 1) {
  pairs <- utils::combn(length(x), 2)
  slopes <- diff(matrix(y[pairs], 2)) / diff(matrix(x[pairs], 2))
  lines <- rbind(y[pairs[1, ]] - slopes * x[pairs[1, ]], slopes)[, is.finite(slopes)]
  lines[, which.min(colSums(weights * pinball(y - cbind(1, x) %*% lines, prob)))]
}

skewed_rows <- function(count, seed = 1) {
  withr::with_seed(seed, {
    x <- stats::runif(count)
    data.frame(x = x, y = sin(6 * x) + (0.2 + x) * stats::rgamma(count, 2) / 2)
  })
}

skewed_quantiles <- function(x, probs) sin(6 * x) + outer(0.2 + x, stats::qgamma(probs, 2) / 2)
