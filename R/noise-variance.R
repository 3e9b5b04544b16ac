# A smooth model of how the noise's variance changes: its logarithm is a sum of functions of single
# covariates, fitted to squared residuals by penalised gamma regression.

# `squares` have mean 1, and `x` has a column of one of the `kinds` for each covariate. `shares` say
# how much of the variation each is expected to carry. The result is NULL unless the log evidence
# for a variance that changes exceeds `least_evidence`, and a model that `is_judged` also holds on
# rows left out.
fit_variance_model <- function(squares, x, kinds, shares, least_evidence, job, is_judged = FALSE) {
  terms <- lapply(seq_along(kinds), function(j) variance_term(x[, j], kinds[j], shares[j]))
  basis <- variance_basis(terms, x)
  if (ncol(basis) == 1 || rough_evidence(squares, basis) < least_evidence - 2.5) {
    return(NULL)
  }
  # The dispersion is 2 for normal noise. Heavy tails raise it, and must not pass for a trend.
  loose <- gamma_regression(1, squares, basis, 2, job)
  ratios <- squares / exp(c(basis %*% loose$coefs))
  dispersion <- max(mean((ratios - 1)^2) / max(1 - loose$df / length(squares), 0.25), 1)
  fits <- lapply(
    c(0.15, 0.4, 1, 2.5),
    gamma_regression,
    squares = squares,
    basis = basis,
    dispersion = dispersion,
    job = job
  )
  best <- fits[[which.max(vapply(fits, `[[`, 0, "evidence"))]]
  constant <- -length(squares) * (1 + log(mean(squares))) / dispersion
  is_clear <- isTRUE(best$evidence - constant > least_evidence)
  if (is_clear && (!is_judged || holds_when_left_out(best$size, squares, basis, dispersion, job))) {
    c(list(terms = terms), best[c("coefs", "covariance", "df")])
  }
}

# The evidence trusts the model, and a few large squares can sway it. So five folds must also find
# the left-out residuals likelier than under a constant variance, by Student's t.
holds_when_left_out <- function(size, squares, basis, dispersion, job) {
  folds <- distinct_row_ids(cbind(basis, squares)) %% 5
  unseen <- usual <- numeric(length(squares))
  for (rows in split(seq_along(squares), folds)) {
    rest <- gamma_regression(size, squares[-rows], basis[-rows, , drop = FALSE], dispersion, job)
    unseen[rows] <- basis[rows, , drop = FALSE] %*% rest$coefs
    usual[rows] <- log(mean(squares[-rows]))
  }
  cost <- function(logs) sum(logs + 5 * log1p(squares * exp(-logs) / 2))
  isTRUE(cost(unseen) < cost(usual))
}

# The standard deviation at each of the `residuals`, which a few far ones do not raise. `size_of()`
# is a robust scale, and `variances_of(clipped)` gives relative variances, or NULL if they are
# alike.
robust_sds <- function(residuals, size_of, variances_of) {
  sds <- rep(size_of(residuals), length(residuals))
  for (pass in 1:2) {
    relative <- variances_of(winsorised_about(residuals, 0, 0.75 * sds))
    if (is.null(relative)) {
      break
    }
    sds <- sqrt(relative) * size_of(residuals / sqrt(relative))
  }
  sds
}

# The log evidence by least squares on the squares' softened logarithms, which costs far less.
rough_evidence <- function(squares, basis) {
  y <- log(squares + 0.5 * stats::median(squares) + 1e-300)
  y <- (y - mean(y)) / stats::sd(y)
  basis <- basis[, -1, drop = FALSE]
  basis <- basis - rep(colMeans(basis), each = nrow(basis))
  information <- crossprod(basis)
  slopes <- crossprod(basis, y)
  evidence <- function(size) {
    factor <- chol(diag(ncol(basis)) + size^2 * information)
    size^2 * sum(backsolve(factor, slopes, transpose = TRUE)^2) / 2 - sum(log(diag(factor)))
  }
  if (all(is.finite(y))) max(evidence(0.1), evidence(0.4)) else -Inf
}

# A factor's commonest levels, or a number's ranks.
variance_term <- function(values, kind, share) {
  if (kind == "factor") {
    counts <- tabulate(values)
    return(list(
      levels = which(counts > 0 & rank(-counts, ties.method = "max") <= 30),
      size = sqrt(share)
    ))
  }
  summary <- summarise_column(sort(values))
  waves <- min(if (share > 0.2) 12 else 3, length(summary$knots) - 1)
  if (waves > 0) c(summary[c("knots", "ranks")], waves = waves, size = sqrt(share))
}

# The constant, and for each term functions whose coefficients are alike in size: the normal score,
# and cosines in the rank that fade with their frequency. Beyond the data they stay level.
variance_basis <- function(terms, x) {
  columns <- lapply(which(lengths(terms) > 0), function(j) {
    term <- terms[[j]]
    if (is.null(term$knots)) {
      return(term$size * outer(x[, j], term$levels, `==`))
    }
    ranks <- stats::approx(term$knots, term$ranks, x[, j], rule = 2)$y
    waves <- seq_len(term$waves)
    term$size *
      cbind(
        stats::qnorm(0.005 + 0.99 * ranks),
        scale_columns(cos(pi * outer(ranks, waves)), waves^-1.5)
      )
  })
  do.call(cbind, c(list(rep(1, nrow(x))), columns))
}

# Newton's method under a normal prior of standard deviation `size` on all but the constant, with
# Laplace's approximation of the log `evidence`.
gamma_regression <- function(size, squares, basis, dispersion, job) {
  prior <- c(0, rep(dispersion / size^2, ncol(basis) - 1))
  cost <- function(coefs) {
    eta <- c(basis %*% coefs)
    sum(squares * exp(-eta) + eta) + sum(prior * coefs^2) / 2
  }
  coefs <- c(log(mean(squares)), numeric(ncol(basis) - 1))
  for (iteration in 1:60) {
    ratios <- squares * exp(-c(basis %*% coefs))
    curvature <- cross_multiply(basis, ratios * basis, job) + diag(prior)
    step <- c(solve(curvature, crossprod(basis, ratios - 1) - prior * coefs))
    share <- Find(function(share) isTRUE(cost(coefs + share * step) <= cost(coefs)), 2^-(0:20))
    coefs <- coefs + (share %||% 0) * step
    if (is.null(share) || max(abs(step)) < 1e-5) break
  }
  information <- cross_multiply(basis, basis, job)
  factor <- chol(information + diag(prior))
  covariance <- chol2inv(factor)
  volume <- sum(log(diag(factor)[-1])) - sum(log(prior[-1])) / 2
  list(
    size = size,
    coefs = coefs,
    covariance = dispersion * covariance,
    df = sum(covariance * information),
    evidence = -cost(coefs) / dispersion - volume
  )
}

# The variance at the rows `x`, as a multiple of the average one.
relative_variances <- function(model, x) {
  unlist(lapply(row_chunks(nrow(x), 50000), function(rows) {
    exp(c(variance_basis(model$terms, x[rows, , drop = FALSE]) %*% model$coefs))
  }))
}

# The degrees of freedom of a chi-squared estimate that is as uncertain as those are.
variance_df <- function(model, x) {
  unlist(lapply(row_chunks(nrow(x), 50000), function(rows) {
    basis <- variance_basis(model$terms, x[rows, , drop = FALSE])
    pmax(2 / rowSums((basis %*% model$covariance) * basis), least_variance_df)
  }))
}

# With fewer, Student's t has no variance, and an interval would be absurdly wide.
least_variance_df <- 3

# The sorted `residuals`, which have variance 1, or NULL where they may well be normal.
noise_shape <- function(residuals) {
  residuals <- sort(residuals)
  tested <- residuals[middles_of_runs(length(residuals), 5000)]
  enough <- length(tested) >= 20 && tested[1] < tested[length(tested)] - 1e-6
  if (enough && stats::shapiro.test(tested)$p.value < 0.01) tested
}

# How many standard deviations a new response falls below and above its mean, at this `level`.
# `normal` is the answer for normal noise, which also serves beyond what the residuals can show.
noise_reach <- function(shape, level, normal) {
  if (is.null(shape)) {
    return(list(normal, normal))
  }
  tail <- (1 - level) / 2
  least <- 1 / (length(shape) + 1)
  ends <- pmax(c(-1, 1) * stats::quantile(shape, c(tail, 1 - tail), names = FALSE, type = 6), 0)
  as.list(ends * max(1, stats::qnorm(tail) / stats::qnorm(least)))
}
