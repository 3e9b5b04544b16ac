# Expectation propagation (Minka 2001) lets the Gaussian likelihood stand for any other.
#
# Each row gets a *site*: a working response, with a weight. The row's *cavity* is the normal
# distribution that the other rows' sites give its linear predictor, which is its leave-one-out
# prediction. The site is chosen so that cavity times site has the same mean and variance as cavity
# times the row's true likelihood, exp(-deviance / (2 dispersion)). That takes one integral in one
# variable, so a family needs only its loss (R/loss-object.R).
#
# Once the sites have settled, the working rows' marginal likelihood has the gradient of the whole
# approximation (Seeger 2005). So the search treats them as it treats least squares.

# The `response` and `weights` of the sites, and the `means` of the posterior. `cavity` has `means`
# and `variances`, with the shape of the response.
matched_sites <- function(loss, rows, cavity, dispersion) {
  if (!is.null(loss$given_others)) {
    rows <- loss$given_others(rows, cavity$means)
  }
  means <- c(cavity$means)
  variances <- c(cavity$variances)
  cost <- function(eta) (loss$value(rows, eta) / dispersion + (eta - means)^2 / variances) / 2
  peak <- tilted_peak(loss, rows, cost, means, variances, dispersion)

  # Gauss-Hermite quadrature about the peak, in its own standard deviations. Where a row adds little
  # to what its cavity knows, the integrand is nearly normal, and a few nodes serve.
  rule <- hermite_rules[[if (mean(peak$precisions * variances) < 0.01) "few" else "many"]]
  mass_at <- function(z) exp(peak$cost - cost(peak$eta + z * peak$sd) + z^2 / 2)
  moments <- matrix(vapply(rule$nodes, mass_at, means), length(means)) %*%
    (rule$weights * outer(rule$nodes, 0:2, `^`))
  shift <- moments[, 2] / moments[, 1]
  tilted_means <- peak$eta + peak$sd * shift
  tilted_variances <- peak$sd^2 * pmax(moments[, 3] / moments[, 1] - shift^2, 0.01)

  # A likelihood that is not log-concave may add no precision, but a site needs some.
  precisions <- pmax(1 / tilted_variances - 1 / variances, 0.05 * peak$precisions)
  precisions <- pmax(precisions, 1e-7 * mean(precisions), 1e-100)
  response <- tilted_means + (tilted_means - means) / (variances * precisions)
  sites <- list(response = response, weights = dispersion * precisions, means = tilted_means)
  lapply(sites, matrix, nrow(cavity$means))
}

# Where each row's `cost` is least, by Fisher scoring: `eta`, its `cost`, the likelihood's expected
# `precisions` there, and the `sd` of a normal distribution with that curvature.
tilted_peak <- function(loss, rows, cost, means, variances, dispersion) {
  costs <- cbind(cost(means), cost(c(rows$start)))
  eta <- ifelse(costs[, 1] <= costs[, 2], means, rows$start)
  least <- pmin(costs[, 1], costs[, 2])
  shares <- 1
  for (iteration in 1:40) {
    slopes <- loss$derivatives(rows, eta)
    precisions <- c(slopes$weights) / dispersion
    sd <- 1 / sqrt(precisions + 1 / variances)
    step <- -shares * sd^2 * (c(slopes$gradient) / dispersion + (eta - means) / variances)
    if (max(abs(step) / sd) < 0.2) {
      break
    }
    tried <- cost(eta + step)
    better <- tried <= least
    eta[better] <- (eta + step)[better]
    least <- pmin(tried, least)
    shares <- ifelse(better, pmin(2 * shares, 1), shares / 3)
  }
  list(eta = eta, cost = least, precisions = precisions, sd = sd)
}

# For the standard normal density, from the eigenvalues of Jacobi's matrix (Golub and Welsch 1969).
hermite_rules <- lapply(c(few = 5, many = 15), function(n_nodes) {
  jacobi <- diag(0, n_nodes)
  jacobi[row(jacobi) == col(jacobi) + 1] <- sqrt(seq_len(n_nodes - 1))
  found <- eigen(jacobi, symmetric = TRUE)
  list(nodes = found$values, weights = found$vectors[1, ]^2)
})

# The cavities, from the `residuals` and `leverages` of the `sites` when each is `left_out`.
site_cavities <- function(sites, left_out) {
  # A row that alone decides a coefficient has a flat cavity, for which a very wide one stands.
  leverages <- pmin(pmax(left_out$leverages, 1e-10), 1 - 1e-4)
  residuals <- ifelse(
    left_out$leverages < 1 - 1e-4,
    left_out$residuals,
    sites$response - sites$means
  )
  list(
    means = sites$response - residuals,
    variances = sites$dispersion / sites$weights * leverages / (1 - leverages)
  )
}

# All the sites move at once, so each goes only a `share` of the way, lest they overshoot together.
damped_sites <- function(old, new, share) {
  weights <- (1 - share) * old$weights + share * new$weights
  totals <- (1 - share) * old$weights * old$response + share * new$weights * new$response
  replace(new, c("response", "weights"), list(totals / weights, weights))
}

# Pearson's estimate of the `dispersion`, from each cell's residual at its `cavity`. A fit that
# followed the noise would shrink its own residuals, but not these. Each is multiplied by 1 - h,
# where h is its leverage, which for least squares gives RSS / (n - df). `cells` are as in
# R/model-cells.R, and `last` has the dispersion so far.
#
# With `trend`, each cell also has its `relative` dispersion. Negative binomial counts vary most
# where their mean is high, and one dispersion for all would let a curve follow them there.
cavity_dispersion <- function(loss, rows, cells, cavity, last, trend) {
  eta <- ifelse(is.finite(loss$value(rows, cavity$means)), cavity$means, rows$start)
  slopes <- loss$derivatives(rows, eta)
  shares <- 1 / (1 + slopes$weights * cavity$variances / last$dispersion / (last$relative %||% 1))
  # The gradient is linear in the response, so this puts a cell's own spread on Pearson's scale.
  rows$response <- rows$response + sqrt(cells[, "within"] / rows$weights)
  within <- loss$derivatives(rows, eta)$gradient - slopes$gradient
  squares <- c(((shares * slopes$gradient)^2 + within^2) / slopes$weights)
  df <- c(shares) + pmax(cells[, "observations"] - 1, 0)
  relative <- if (trend) dispersion_trend(squares, df, eta + (rows$offset %||% 0))
  list(dispersion = sum(squares / (relative %||% 1)) / sum(df), relative = relative)
}

# Multiples of mean 1 whose logarithm is linear in `eta`, from sums of `squares` on `df` degrees of
# freedom. The slope is shrunk to 0 where it is within two standard errors of that.
dispersion_trend <- function(squares, df, eta) {
  z <- eta - sum(df * eta) / sum(df)
  # The slope of a gamma regression solves this equation.
  score <- function(slope) z * squares * exp(-slope * z)
  reach <- 5 / max(abs(z))
  if (!is.finite(reach) || !isTRUE(sum(score(-reach)) > 0 && sum(score(reach)) < 0)) {
    return(NULL)
  }
  slope <- stats::uniroot(
    function(slope) sum(score(slope)),
    c(-reach, reach),
    tol = 1e-9 * reach
  )$root
  errors <- score(slope) - z * df * sum(squares * exp(-slope * z)) / sum(df)
  variance <- sum(errors^2) / sum(z * score(slope))^2
  relative <- exp(slope * max(1 - 4 * variance / slope^2, 0, na.rm = TRUE) * z)
  relative * sum(df) / sum(df * relative)
}

# The one outer loop, for families, losses and a varying noise. Each is fitted as a sequence of
# weighted least-squares problems. `fit(working, last)` fits the `working` rows, starting from the
# `last` fit, and `update(working, fitted)` gives the next working rows, or NULL once they have
# settled. The result is the last fit.
reweight <- function(working, fit, update, most_rounds, fitted = NULL) {
  for (round in seq_len(most_rounds)) {
    fitted <- fit(working, fitted)
    working <- if (round < most_rounds) update(working, fitted)
    if (is.null(working)) {
      break
    }
  }
  fitted
}
