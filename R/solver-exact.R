# The algebra that the exact solvers share.
#
# Multiply each row by the root of its weight, let Q be an orthonormal basis of the unpenalised
# functions, and let A = K + mu I. Then the coefficients are alpha = P y, where P is the inverse of
# A on the vectors that are orthogonal to Q, and the residuals are mu alpha (Wahba 1990, section
# 1.3). With no weights and no intercept, that is alpha = solve(K + n lambda I, y).

projected_system <- function(model, design, spec = model_spec(model, design)) {
  roots <- if (!is.null(design$weights)) sqrt(design$weights)
  basis <- unname(unpenalised_basis(model$basis, design$x)) * (roots %||% 1)
  decomposition <- qr(basis, tol = 1e-10)
  kept <- seq_len(decomposition$rank)
  to_basis <- matrix(0, ncol(basis), length(kept))
  if (length(kept) > 0) {
    to_basis[decomposition$pivot[kept], ] <- backsolve(
      decomposition$qr[kept, kept, drop = FALSE],
      diag(length(kept))
    )
  }
  list(
    spec = spec,
    x = design$x,
    roots = roots,
    counts = design[["counts"]],
    basis = model$basis,
    q = basis %*% to_basis,
    to_basis = to_basis
  )
}

without_basis <- function(v, q) if (ncol(q) == 0) v else v - q %*% crossprod(q, v)

times_roots <- function(projected, v) if (is.null(projected$roots)) v else v * projected$roots

# Adds what projects Q away from K: from `kq` = K Q and K's `diagonal`, the `left` and `right` of
# src/ridge/adjusted.h. `size` is the scale of K's rounding errors.
project_basis_away <- function(projected, kq, diagonal) {
  if (!all(is.finite(diagonal))) {
    abort(
      "numerical",
      "The values of `kernel` overflow on these data. Scale the predictors down, or lower the ",
      "kernel's degree."
    )
  }
  projected$kq <- kq
  projected$left <- projected$q
  # Rounding leaves a little along Q, which adds up on the last row of a pivoted factorisation and
  # would pass for a pivot. So slightly too much is taken away.
  margin <- diag(1e-14 * (norm(kq, "F") + max(abs(diagonal))), ncol(kq))
  projected$right <- kq - projected$q %*% (crossprod(projected$q, kq) - margin) / 2
  left_over <- diagonal - 2 * rowSums(projected$left * projected$right)
  projected$typical <- max(mean(left_over), 0)
  projected$largest <- max(left_over)
  projected$size <- max(abs(diagonal), left_over)
  projected
}

unprojected <- function(projected) projected[c("spec", "x", "roots")]

# K Q, without storing K.
basis_products <- function(projected, job) {
  if (ncol(projected$q) == 0) {
    projected$q
  } else {
    core_kernel_times(unprojected(projected), projected$q, FALSE, job)
  }
}

kernel_diagonal <- function(projected, job) {
  core_gram_diagonal(projected$spec, projected$x, job) * (projected$roots %||% 1)^2
}

# A system (see R/solver-class.R) from an `inverse`, which has
#   times(v, start)       P v, perhaps with the attribute "convergence";
#   closely(v)            the same, where `times()` is too rough or too slow for a variance;
#   left_out(y, groups)   as the system's, but scaled by the roots;
#   trace()               the trace of P; or for a singular K, `df()` and `scales(y, noise)`;
#   squares()             the trace of (mu P)^2.
exact_system <- function(projected, mu, inverse, job) {
  n_rows <- nrow(projected$x)
  list(
    solve = function(y, start = NULL, alone = FALSE) {
      y <- times_roots(projected, y)
      alpha <- inverse$times(y, start)
      convergence <- attr(alpha, "convergence")
      attr(alpha, "convergence") <- NULL
      list(
        alpha = times_roots(projected, alpha),
        beta = projected$to_basis %*% (crossprod(projected$q, y) - crossprod(projected$kq, alpha)),
        convergence = convergence,
        rounding = rounding_share(projected, alpha, y)
      )
    },
    left_out = function(y, groups = NULL) {
      left_out <- inverse$left_out(times_roots(projected, y), groups)
      left_out$residuals <- left_out$residuals / (projected$roots %||% 1)
      left_out
    },
    df = inverse$df %||% function() n_rows - mu * inverse$trace(),
    weights = function(x) {
      t(times_roots(projected, kriging(projected, mu, inverse, x, job, bias = FALSE)$weights))
    },
    scales = function(y, noise = NULL) {
      scales <- estimate_scales(times_roots(projected, y), mu, inverse, noise)
      c(
        scales,
        interval_df = if (is.null(noise)) interval_df(n_rows - scales$df, n_rows, inverse$squares)
      )
    },
    variance = function(x, scales) {
      found <- lapply(row_chunks(nrow(x), 768), function(rows) {
        parts <- kriging(projected, mu, inverse, x[rows, , drop = FALSE], job)
        noises <- scales$noise * cbind(rep(1, n_rows), scales$relative)
        cbind(scales$signal * parts$bias, crossprod(parts$weights^2, noises))
      })
      found <- do.call(rbind, found)
      `attr<-`(found[, 1] + found[, 2], "noise", if (ncol(found) == 3) found[, 2:3, drop = FALSE])
    },
    close = inverse$close
  )
}

# The rounding error of a prediction, as a share of the response's spread.
rounding_share <- function(projected, alpha, y) {
  spread <- sqrt(sum(y^2) / nrow(y))
  if (spread > 0) .Machine$double.eps / 2 * projected$size * sqrt(sum(alpha^2)) / spread else 0
}

# noise = RSS / (n - df). The signal's variance, noise / mu, has a limit where mu is 0.
estimate_scales <- function(y, mu, inverse, noise) {
  if (!is.null(inverse$scales)) {
    return(inverse$scales(y, noise))
  }
  if (!is.null(noise) && mu > 0) {
    return(list(noise = noise, signal = noise / mu))
  }
  trace <- inverse$trace()
  signal <- if (trace > 0) sum(inverse$times(y, NULL)^2) / trace else 0
  list(noise = noise %||% (mu * signal), signal = signal, df = nrow(y) - mu * trace)
}

# The smoother's weights at each row of `x`, as columns, and the squared bias of f(x) that a
# Gaussian process with this kernel expects: its posterior variance (Rasmussen and Williams 2006,
# equation 2.42) less the share of noise of variance `mu`.
kriging <- function(projected, mu, inverse, x, job, bias = TRUE) {
  similarity <- times_roots(projected, core_gram(projected$spec, projected$x, x, job))
  along_basis <- t(unname(unpenalised_basis(projected$basis, x)) %*% projected$to_basis)
  rest <- similarity - projected$kq %*% along_basis
  solved <- (inverse$closely %||% inverse$times)(rest, NULL)
  weights <- projected$q %*% along_basis + as.vector(solved)
  if (!bias) {
    return(list(weights = weights))
  }
  basis_block <- crossprod(projected$q, projected$kq) + diag(mu, ncol(projected$q))
  variance <- core_gram_diagonal(projected$spec, x, job) -
    colSums(rest * solved) +
    colSums(along_basis * (basis_block %*% along_basis - 2 * crossprod(projected$q, similarity)))
  squares <- colSums(weights^2)
  rest <- variance - mu * squares
  list(weights = weights, bias = ifelse(rest > 1e-13 * projected$size * (1 + squares), rest, 0))
}
