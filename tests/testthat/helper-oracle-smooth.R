# Local averages by the textbook, one target at a time.

numeric_columns <- function(x) learn_recipe(as_variables(x, "x"), "x")$columns

# Data on which fast sums go wrong.
awkward_points <- function(n, d) {
  list(
    normal = random_points(n, d),
    clustered = random_points(n, d) * 0.02 + sample(c(-3, 0, 5), n, TRUE),
    heavy = matrix(stats::rt(n * d, 1.5), n),
    tied = round(random_points(n, d) * 3) / 3
  )
}

# The values at `at` and the matrix L of the local polynomial with these kernel weights.
oracle_smoother <- function(x, at, kernel_values, degree, weights = 1) {
  x <- as.matrix(x)
  at <- as.matrix(at)
  t(vapply(
    seq_len(nrow(at)),
    function(i) {
      root <- sqrt(kernel_values[i, ] * weights)
      basis <- oracle_basis(x, at[i, ], degree)
      decomposed <- qr(root * basis, LAPACK = TRUE)
      inverse <- backsolve(qr.R(decomposed), t(qr.Q(decomposed)))
      root * inverse[which(decomposed$pivot == 1), ]
    },
    numeric(nrow(x))
  ))
}

oracle_basis <- function(x, target, degree) {
  differences <- sweep(as.matrix(x), 2, target)
  powers <- expand.grid(rep(list(0:degree), ncol(differences)))
  powers <- as.matrix(powers[rowSums(powers) <= degree, , drop = FALSE])
  apply(powers, 1, function(power) Reduce(`*`, asplit(sweep(differences, 2, power, `^`), 2)))
}

# The weights of a protected local linear fit at one target, from the logs of the kernel's values.
oracle_protected <- function(x, target, logs, least, weights = 1) {
  weights <- rep_len(weights, length(logs))
  filled <- function(rows, least) if (rows >= 2 * least) rows else least + rows^2 / (4 * least)
  rows <- sum(weights * exp(logs))
  log_rows <- function(power) {
    power * max(logs) + log(sum(weights * exp(power * (logs - max(logs)))))
  }
  power <- 1
  if (filled(rows, least) > rows) {
    power <- exp(
      uniroot(function(p) log_rows(exp(p)) - log(filled(rows, least)), c(-30, 0), tol = 1e-14)$root
    )
  }
  shares <- proportions(weights * exp(power * (logs - max(logs))))
  centred <- sweep(as.matrix(x), 2, colSums(shares * as.matrix(x)))
  away <- target - colSums(shares * as.matrix(x))
  direction <- solve(crossprod(centred * sqrt(shares)), away)
  root <- sqrt(sum(away * direction) * (1 - rows / sum(weights)) / filled(rows, min(least, 1)))
  kept <- if (root > 1) (1 + (root - 1) / (1 + 4 * (root - 1))) / root else 1
  shares * (1 + kept * c(centred %*% direction))
}

allowing_wild_weights <- function(code) {
  suppressWarnings(code, classes = "kernfit_warning_extrapolation")
}
