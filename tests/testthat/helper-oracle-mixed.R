# Generalised least squares with a Gaussian process, on whole matrices.

mixed_rows <- function(count = 80, seed = 1) {
  withr::local_seed(seed)
  rows <- data.frame(
    x = runif(count),
    z = rnorm(count),
    w = rexp(count),
    time = cumsum(runif(count))
  )
  rows$g <- factor(sample(c("a", "b", "c"), count, TRUE))
  rows$id <- gl(count / 5, 5)
  rows$weight <- runif(count, 0.5, 2)
  errors <- rnorm(count / 5, sd = 0.4)[rows$id] + rnorm(count, sd = 0.3)
  rows$y <- sin(5 * rows$x) + rows$z / 2 + (rows$g == "b") + errors
  rows[sample(count), ]
}

# `K` is among the rows, `X` has the unpenalised columns, and `R` is the errors' covariance over
# their variance. The noise is RSS / (n - df).
oracle_process <- function(k, x, y, mu, r = diag(length(y))) {
  inverse <- solve(k + mu * r)
  information <- crossprod(x, inverse %*% x)
  trend <- solve(information, crossprod(x, inverse))
  p <- inverse - inverse %*% x %*% trend
  smoother <- diag(length(y)) - mu * r %*% p
  residuals <- y - c(smoother %*% y)
  df <- sum(diag(smoother))
  noise <- sum(residuals * solve(r, residuals)) / (length(y) - df)
  free <- length(y) - ncol(x)
  log_det <- function(square) c(determinant(square)$modulus)
  list(
    p = p,
    smoother = smoother,
    df = df,
    noise = noise,
    deviance = free * log(sum(y * p %*% y)) - log_det(inverse) + log_det(information),
    # Functionals by their covariance `cross` with the rows, their `prior` and their `basis`.
    posterior = function(cross, prior, basis) {
      weights <- p %*% cross + crossprod(trend, basis)
      errors <- prior -
        crossprod(weights, cross) -
        crossprod(cross, weights) +
        crossprod(weights, (k + mu * r) %*% weights)
      list(estimates = c(crossprod(weights, y)), covariance = unname(noise / mu * errors))
    }
  )
}

oracle_series <- function(rho, times, ids = 0 * times) {
  step <- median(unlist(lapply(split(times, ids), function(own) diff(sort(own)))))
  rho^(abs(outer(times, times, `-`)) / step) * outer(ids, ids, `==`)
}

oracle_groups <- function(rho, ids) rho * outer(ids, ids, `==`) + diag(1 - rho, length(ids))

gaussian_matrix <- function(x, z, bandwidth) exp(-outer(x, z, `-`)^2 / (2 * bandwidth^2))
