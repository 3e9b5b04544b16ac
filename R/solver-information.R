# How much the rows say about a kernel's parameters, in the notation of R/solver-exact.R.
#
# Let column j of V be dA alpha for the logarithm of parameter j. Then V' P V is the average of the
# restricted likelihood's observed and expected information, as in AI-REML, and costs
# little more than its gradient.

# The `curvature` of the logarithm of `reml_score()`, and `changes` = P V, for the one combination
# `alpha` of the response's columns that stands for them all.
average_information <- function(projected, inverse, y, mu, parameters, job) {
  signs <- column_signs(y, inverse$alpha)
  alpha <- c(inverse$alpha %*% signs)
  v <- core_gram_changes(
    projected$spec,
    projected$x,
    NULL,
    times_roots(projected, alpha),
    parameters,
    job
  )
  v <- cbind(times_roots(projected, v), mu * alpha)
  changes <- inverse$times(v)
  quadratic_form <- sum(alpha * (y %*% signs))
  # The variance of the signal is estimated too, which takes up the change along y.
  curvature <- cross_multiply(v, changes, job) - tcrossprod(crossprod(v, alpha)) / quadratic_form
  list(
    curvature = curvature / quadratic_form,
    changes = changes,
    alpha = alpha,
    size = quadratic_form
  )
}

# Alternating signs, in an order that does not depend on that of the columns.
column_signs <- function(y, alpha) {
  if (ncol(y) == 1) 1 else (-1)^rank(signif(colSums(y * alpha), 9), ties.method = "first")
}

# How many times larger the leave-one-out squared error would be, had each row been left out of the
# tuning too. Without row i, one Newton step moves the parameters, and with them its residual, by
# the share `leverages[i]` (the infinitesimal jackknife). `prior` is the curvature that is added to
# the likelihood's, `axes` says which parameters moved together, and `responses` counts the columns
# that are independent.
tuning_optimism <- function(information, inverse, mu, counts, axes, prior, responses) {
  moved <- which(axes > 0)
  by_axis <- function(values) rowsum(values[moved, , drop = FALSE], axes[moved])
  curvature <- by_axis(t(by_axis(information$curvature + prior)))
  diagonal <- copy_diagonal(inverse, mu, counts)
  errors <- information$alpha / diagonal
  changes <- t(by_axis(t(information$changes)))
  # A change in proportion to alpha moves a row's predicted variance, and not its prediction.
  changes <- changes -
    outer(information$alpha, colSums(changes * errors) / sum(information$alpha * errors))
  spread <- tryCatch(rowSums((changes %*% solve(curvature)) * changes), error = function(error) NaN)
  leverages <- 2 * spread / counts / (responses * information$size * diagonal)
  squares <- rowSums(inverse$alpha^2) / diagonal^2
  optimism <- sum(squares * (1 + pmin(pmax(leverages, 0), 1))^2) / sum(squares)
  if (is.finite(optimism)) optimism else 1
}
