# The marginal likelihood of every ridge model, written once.
#
# Multiply each row by the root of its weight. The response then has the covariance s2 A, with
# A = K + mu R, where R is the errors' correlation and s2 mu is their variance. With P as in
# R/solver-exact.R, minus twice the restricted log likelihood is, but for a constant,
#   log det(A) + y' P y / s2 + n_free log(s2),
# on the n_free dimensions that the unpenalised functions leave (Harville 1977).
#
# An *engine* does the algebra: R/engine-dense.R, R/engine-nodes.R, R/engine-vecchia.R,
# R/engine-structural.R and R/engine-linear-time.R. It is a function of a `kernel`, `mu`, the
# `roles` of the kernel's parameters, and whether `derivatives` are wanted. It gives NULL where A is
# singular, or else
#   log_determinant, n_free    as above, for one column of the response;
#   quadratic_form             y' P y, as the mean over those columns;
#   n_tied, within             optional: how many observations repeat a row that the engine pooled,
#                              and their mean sum of squares about it. They are pure noise;
#   gradient(s2)               optional: that of the first two terms, in the logarithm of each of
#                              the kernel's parameters and then of mu;
#   information(s2, axes)      optional: the curvature to expect of the same along the `axes` of
#                              `search_axes()`, with a last row and column for log(s2);
#   left_out()                 optional: each row's `residuals` when it is left out, and its
#                              `leverages`.

# From what an engine `found`: minus twice the log likelihood per free dimension, as `value`, with
# the `signal` variance s2, and functions for the `gradient` and `curvature`. The errors' variance
# is `dispersion`, or if that is NULL, s2 takes its likeliest value.
marginal_likelihood <- function(found, mu, dispersion = NULL) {
  n_tied <- found$n_tied %||% 0
  within <- if (n_tied > 0) found$within / mu else 0
  n_free <- max(found$n_free + n_tied, 1)
  squares <- max(found$quadratic_form + within, 1e-300)
  signal <- if (is.null(dispersion)) squares / n_free else dispersion / mu
  log_determinant <- found$log_determinant + if (n_tied > 0) n_tied * log(mu) else 0

  gradient <- function() {
    slopes <- found$gradient(signal)
    on_mu <- length(slopes)
    # At a known dispersion s2 falls as mu rises. At the likeliest s2 that term is 0.
    slopes[on_mu] <- slopes[on_mu] + n_tied - within / signal - (n_free - squares / signal)
    slopes / n_free
  }
  curvature <- function(axes) {
    information <- found$information(signal, axes)
    on_mu <- axes[length(axes)]
    on_signal <- nrow(information)
    noise <- c(on_mu, on_signal)
    information[noise, noise] <- information[noise, noise] + within / signal
    if (is.null(dispersion)) {
      shared <- information[, on_signal]
      information <- information - tcrossprod(shared) / shared[on_signal]
    } else if (on_mu > 0) {
      information[on_mu, ] <- information[on_mu, ] - information[on_signal, ]
      information[, on_mu] <- information[, on_mu] - information[, on_signal]
    }
    information[-on_signal, -on_signal, drop = FALSE] / n_free
  }
  list(
    value = (log_determinant + squares / signal) / n_free + log(signal) - 1,
    signal = signal,
    gradient = gradient,
    curvature = curvature
  )
}

# The engine that is exact for a `model` from `exact_model()`. Levinson's recursion is much the
# quickest on an even series, but gives no information, so it serves only with `levinson`.
exact_engine <- function(model, design, job, levinson = FALSE) {
  series <- if (levinson) even_series(design)
  switch(
    model$algorithm,
    kalman = kalman_engine(model, design, job),
    structural = structural_engine(model, design, job),
    polynomial = polynomial_engine(model, design, job),
    dense_engine(model, series %||% design, job, toeplitz = !is.null(series))
  )
}

# The likelihood as a criterion for `lambda`, like a solver class's `objective`. The score is
# Wahba's (1985) generalised maximum likelihood.
likelihood_objective <- function(model, design, job) {
  engine <- exact_engine(model, design, job)
  function(kernel, mu) {
    found <- engine(kernel, mu, NULL, FALSE)
    if (is.null(found)) Inf else mean_count(design) * exp(marginal_likelihood(found, mu)$value)
  }
}

# One combination of a response's columns stands for them all in the information. Its signs
# alternate, in an order that does not depend on that of the columns.
column_signs <- function(y, alpha) {
  if (ncol(y) == 1) 1 else (-1)^rank(signif(colSums(y * alpha), 9), ties.method = "first")
}
