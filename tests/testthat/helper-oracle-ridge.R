# Ridge regression from its definition: the bordered system in alpha and the intercept.

# The matrix that takes y to c(intercept, alpha), with an intercept of 0 where there is none.
oracle_ridge_map <- function(gram, lambda, weights = NULL, intercept = TRUE) {
  count <- nrow(gram)
  weights <- weights %||% rep(1, count)
  system <- gram + diag(sum(weights) * lambda / weights, count)
  if (!intercept) {
    return(rbind(0, solve(system)))
  }
  solve(rbind(c(0, rep(1, count)), cbind(1, system)))[, -1]
}

oracle_ridge <- function(x, y, bandwidth, lambda, at = x, weights = NULL, intercept = TRUE) {
  map <- oracle_ridge_map(oracle_gaussian(x, x, bandwidth), lambda, weights, intercept)
  drop(cbind(1, oracle_gaussian(at, x, bandwidth)) %*% map %*% y)
}

# Each group's residuals from a refit to the others, at the same total penalty.
oracle_left_out <- function(x, y, bandwidth, lambda, weights, groups = seq_along(y), ...) {
  residuals <- y
  for (rows in split(seq_along(y), groups)) {
    own <- lambda * sum(weights) / sum(weights[-rows])
    at <- x[rows, , drop = FALSE]
    residuals[rows] <- y[rows] -
      oracle_ridge(x[-rows, ], y[-rows], bandwidth, own, at, weights[-rows], ...)
  }
  residuals
}

ridge_data <- function(n, d = 2, noise = 0.2, seed = 1) {
  withr::with_seed(seed, {
    x <- random_points(n, d)
    truth <- function(x) sin(2 * x[, 1]) + x[, min(d, 2)]^2 / 2
    list(
      x = x,
      y = truth(x) + stats::rnorm(n, sd = noise),
      w = stats::runif(n, 0.3, 3),
      new = random_points(20, d),
      truth = truth
    )
  })
}

plain_columns <- function(count) learn_recipe(as_variables(matrix(0, 1, count), "x"), "x")$columns

# `marginal_likelihood()` of an `engine` on a fit's design, with its derivatives in every parameter.
engine_likelihood <- function(engine, kernel, mu, design, dispersion = NULL) {
  roles <- kernel_parameters(kernel, design$recipe$columns)$role
  found <- engine(kernel, mu, roles, TRUE)
  if (is.null(found)) {
    return(NULL)
  }
  likelihood <- marginal_likelihood(found, mu, dispersion)
  list(
    value = likelihood$value,
    gradient = if (!is.null(found$gradient)) likelihood$gradient(),
    curvature = if (!is.null(found$information)) likelihood$curvature(seq_len(length(roles) + 1)),
    left_out = found$left_out
  )
}
