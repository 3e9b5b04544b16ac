# The posterior covariance of linear functionals of a ridge fit, such as values, contrasts and
# averages. Beside those of R/regression-generics.R, a functional may be a sum of `pieces`, each with
# `x`, `coefs` and the `spec` of one part of the kernel, plus the columns of `basis` times beta.

# For each of the `functionals`, its covariance. `scales` are those of R/solver-class.R.
functional_covariances <- function(model, system, functionals, scales, job) {
  design <- system$design
  functionals <- lapply(functionals, in_pieces, model)
  sizes <- vapply(functionals, function(functional) ncol(functional$basis), 0L)
  varies <- !is.null(scales$relative)
  require_memory(
    6 * 8 * sum(sizes) * if (is_primal(model) && !varies) nrow(model$alpha) else nrow(design$x),
    job,
    paste("The covariance of", count_of(sum(sizes), "estimate")),
    "Ask for fewer"
  )
  over_pieces <- function(functional, work) Reduce(`+`, lapply(functional$pieces, work))
  spec <- model_spec(model, design)
  sums_at <- system$sums_at %||% function(x, coefs, own) gram_sums(spec, design$x, x, coefs, job)
  cross <- lapply(functionals, over_pieces, function(piece) sums_at(piece$x, piece$coefs, piece$spec))
  loadings <- list(cross = do.call(cbind, cross), basis = do.call(cbind, lapply(functionals, `[[`, "basis")))
  solved <- if (is_primal(model)) {
    system$functionals(loadings, varies)
  } else {
    exact_functionals(model, system, loadings, job)
  }
  # Features are the whole of their own model, but centres are only a part of the kernel's.
  has_prior <- !is_primal(model) || model$algorithm == "nystrom" && model$penalty == "rkhs"
  lapply(seq_along(functionals), function(k) {
    own <- sum(sizes[seq_len(k - 1)]) + seq_len(sizes[k])
    covariance <- scales$noise * solved$by_noise(own)
    if (has_prior) {
      prior <- over_pieces(functionals[[k]], function(piece) {
        values <- gram_sums(piece$spec %||% spec, piece$x, piece$x, piece$coefs, job)
        if (is.null(piece$coefs)) values else cross_multiply(piece$coefs, values, job)
      })
      covariance <- covariance + scales$signal * (prior - solved$explained(own))
    }
    if (varies) {
      weights <- solved$weights[, own, drop = FALSE]
      excess <- scales$noise * (scales$relative - 1) / design_weights(design)
      covariance <- covariance + cross_multiply(weights, excess * weights, job)
    }
    (covariance + t(covariance)) / 2
  })
}

in_pieces <- function(functional, model) {
  if (!is.null(functional$pieces)) {
    return(functional)
  }
  basis <- t(unname(unpenalised_basis(model$basis, functional$x)))
  list(pieces = list(functional), basis = if (is.null(functional$coefs)) basis else basis %*% functional$coefs)
}

gram_sums <- function(spec, rows, x, coefs, job) {
  if (is.null(coefs)) core_gram(spec, rows, x, job) else core_gram_times(spec, rows, x, coefs, job)
}

# This needs nothing of an exact system but P v, in the notation of R/solver-exact.R. Let u be any
# weights that give the functional of every unpenalised function, and r the covariance of the rows
# with the error of u' y. The fit's own weights are u + P r, which lower that error's variance by
# r' P r.
exact_functionals <- function(model, system, loadings, job) {
  design <- system$design
  rows <- scattered(nrow(design$x), 200)
  x <- design$x[rows, , drop = FALSE]
  basis <- svd(cbind(0, unname(unpenalised_basis(model$basis, x))))
  kept <- basis$d > 1e-10 * basis$d[1]
  u <- basis$u[, kept, drop = FALSE] %*%
    (crossprod(basis$v[-1, kept, drop = FALSE], loadings$basis) / basis$d[kept])
  r <- loadings$cross - core_gram_times(model_spec(model, design), design$x, x, u, job)
  r[rows, ] <- r[rows, ] - model$count * model$lambda / design_weights(design)[rows] * u
  solved <- system$solve(r)$alpha
  weights <- solved
  weights[rows, ] <- weights[rows, ] + u
  list(
    by_noise = function(own) 0,
    explained = function(own) {
      take <- function(values) values[, own, drop = FALSE]
      cross <- take(loadings$cross)[rows, , drop = FALSE]
      cross_multiply(take(r), take(solved), job) +
        cross_multiply(take(u), take(r)[rows, , drop = FALSE], job) +
        cross_multiply(cross, take(u), job)
    },
    weights = weights
  )
}
