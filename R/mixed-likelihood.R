# The restricted likelihood of a mixed model (R/mixed-nodes.R), from sums alone.
#
# Let G = C' V C, where C has the nodes' columns, the unpenalised ones and the response. Factorise
# each part's kernel among its nodes as L L', and let F be the block-diagonal matrix of the Ls and
# an identity for the unpenalised columns. With A = F' G F + mu I, where only the Ls are penalised,
#   S = G - G F solve(A) F' G
# is C' P C for the P of R/solver-exact.R, times mu. So it holds the quadratic form, and all that
# the gradient needs. Minus twice the log likelihood is
#   log det(A / mu) + log det(R) + S[y, y] / dispersion,
# where an unknown dispersion is profiled out (Harville 1977).

# An objective for `new_search()`, per observation. `model` has the `nodes`, their `columns`,
# the unpenalised `basis`, any `origin` and known `dispersion`, and the `roles` of the parameters.
mixed_objective <- function(model, design, y, job) {
  count <- observation_count(design)
  sums <- node_sums(model$columns, cbind(model$basis, y), design, job)
  blocks <- model$columns$blocks
  responses <- nrow(sums) - ncol(y) + seq_len(ncol(y))
  fixed <- responses[1] - rev(seq_len(ncol(model$basis)))
  free <- ncol(y) * (count - length(fixed))
  noise_determinant <- correlation_log_determinant(design$correlation)
  strips <- lapply(blocks, function(block) sums[, block, drop = FALSE])
  known <- vector("list", length(blocks))
  factor_of <- function(j, spec, mu) {
    if (!identical(known[[j]]$key, list(spec, mu))) {
      matrix <- list(spec = spec, x = model$nodes[[j]]$x)
      root <- node_factor(matrix, 1e-3 * mu / sum(design_weights(design)), job)
      known[[j]] <<- list(key = list(spec, mu), matrix = matrix, root = root)
      known[[j]]$product <<- multiply(strips[[j]], root, job)
    }
    known[[j]]
  }

  function(kernel, lambda, gradient = FALSE) {
    mu <- nrow(y) * lambda
    spec <- kernel_spec(kernel, design$recipe$columns, roles = model$roles)
    parts <- Map(factor_of, seq_along(blocks), with_origin(spec, model$origin)$parts, mu)
    product <- do.call(cbind, c(lapply(parts, `[[`, "product"), list(sums[, fixed, drop = FALSE])))
    strip <- function(part, block) cross_multiply(part$root, product[block, , drop = FALSE], job)
    square <- do.call(rbind, c(Map(strip, parts, blocks), list(product[fixed, , drop = FALSE])))
    rank <- ncol(square) - length(fixed)
    factor <- cholesky(square, job, rep(c(mu, 0), c(rank, length(fixed))))
    if (is.null(factor)) {
      return(Inf)
    }
    on.exit(core_release(factor))
    solved <- solve_factor(factor, t(product[responses, , drop = FALSE]), job)
    residuals <- sums[, responses, drop = FALSE] - product %*% solved
    squares <- max(sum(diag(residuals[responses, , drop = FALSE])), 1e-13 * sum(y^2), 1e-300)
    dispersion <- model$dispersion %||% (squares / free)
    determinant <- 2 * sum(log(core_stored_diagonal(factor))) - rank * log(mu) + noise_determinant
    score <- (ncol(y) * determinant + squares / dispersion + free * log(dispersion)) / count
    state <- list(parts = parts, blocks = blocks, sums = sums, mu = mu, dispersion = dispersion)
    state$coefficients <- function() node_coefficients(parts, blocks, fixed, solved[, 1])
    if (!gradient) {
      return(structure(score, state = state))
    }
    state[c("residuals", "whitened")] <- list(residuals, core_whiten_rows(factor, product, job))
    parameters <- length(model$roles)
    profiled <- if (is.null(model$dispersion)) free else Inf
    structure(
      score,
      state = state,
      gradient = function() mixed_gradient(state, parameters, job) / count,
      curvature = function() mixed_information(state, parameters, profiled, job) / count
    )
  }
}

# L, with at least one column. No row is left with more than the variance `least`.
node_factor <- function(matrix, least, job) {
  size <- max(core_gram_diagonal(matrix$spec, matrix$x, job))
  tolerance <- min(max(least / size, 1e-12), 1e-4)
  root <- pivoted_cholesky(matrix, nrow(matrix$x), tolerance, job, random = FALSE)$factor
  if (ncol(root) > 0) root else matrix(0, nrow(root), 1)
}

# The fitted values at the nodes, and then the unpenalised coefficients.
node_coefficients <- function(parts, blocks, fixed, solved) {
  coefs <- numeric(sum(lengths(blocks), length(fixed)))
  used <- 0
  for (j in seq_along(parts)) {
    root <- parts[[j]]$root
    coefs[blocks[[j]]] <- root %*% solved[used + seq_len(ncol(root))]
    used <- used + ncol(root)
  }
  replace(coefs, fixed, solved[used + seq_along(fixed)])
}

# The change is the sum of (S[nodes, nodes] - a a' / dispersion) dK / mu, where a = S[nodes, y].
mixed_gradient <- function(state, parameters, job) {
  slopes <- Map(
    function(part, block) {
      a <- state$residuals[block, , drop = FALSE]
      h <- state$whitened[block, , drop = FALSE]
      sensitivity <- list(
        whole = state$sums[block, block, drop = FALSE],
        multiple = ncol(a),
        mu = 1,
        left = cbind(-ncol(a) * h, a / -state$dispersion),
        right = cbind(h, a)
      )
      core_criterion_gradient(part$matrix, sensitivity, parameters, job)[seq_len(parameters)]
    },
    state$parts,
    state$blocks
  )
  Reduce(`+`, slopes) / state$mu
}

# The average information, as in R/solver-information.R.
mixed_information <- function(state, parameters, profiled, job) {
  total <- 0
  along <- 0
  for (column in seq_len(ncol(state$residuals))) {
    a <- state$residuals[, column]
    v <- matrix(0, length(a), parameters)
    for (j in seq_along(state$parts)) {
      matrix <- state$parts[[j]]$matrix
      block <- state$blocks[[j]]
      v[block, ] <- core_gram_changes(matrix$spec, matrix$x, NULL, a[block], parameters, job)
    }
    v <- v / state$mu
    explained <- cross_multiply(state$whitened, v, job)
    total <- total + crossprod(v, multiply(state$sums, v, job)) - crossprod(explained)
    along <- along + crossprod(v, a)
  }
  total / state$dispersion - tcrossprod(along / state$dispersion) / profiled
}
