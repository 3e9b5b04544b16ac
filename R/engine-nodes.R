# The likelihood from the values at the nodes (R/engine-interpolation.R). One pass over the rows
# gives all the sums that it needs, so an evaluation costs no more on more rows.
#
# Let G = C' V C, where V is the errors' precision, and C has the nodes' columns, the unpenalised
# ones and the response. Factorise each term's kernel among its nodes as L L', and let F be the
# block-diagonal matrix of the Ls and an identity for the unpenalised columns. With
# B = F' G F + mu I, where only the Ls are penalised,
#   S = G - G F solve(B) F' G
# is mu C' P C. So S holds the quadratic form, and all that the derivatives need.

# An engine of R/engine-likelihood.R. `nodes` come from `place_nodes()`.
nodes_engine <- function(model, design, job, nodes) {
  # Taking the unpenalised columns out of the response changes no likelihood, and saves digits.
  y <- qr.resid(nodes$basis_qr, centred_response(model, design))
  sums <- node_sums(nodes, y, design, job)
  responses <- nrow(sums) - ncol(y) + seq_len(ncol(y))
  fixed <- responses[1] - rev(seq_len(ncol(nodes$basis)))
  n_free <- nrow(y) - length(fixed)
  weights <- design_weights(design)
  constant <- correlation_log_determinant(design) -
    c(determinant(crossprod(nodes$basis, weights * nodes$basis))$modulus)
  known <- vector("list", length(nodes$blocks))
  # Term j's `root` L, and the `product` G L. A search often moves only one term.
  factor_of <- function(j, spec, mu) {
    if (!identical(known[[j]]$key, list(spec, mu))) {
      block <- nodes$blocks[[j]]
      matrix <- list(spec = spec, x = nodes$terms[[j]]$x)
      # Engines for other correlations of the errors share the nodes, and so the root.
      key <- list(spec, 1e-3 * mu / sum(weights))
      latest <- nodes$roots[[as.character(j)]]
      root <- if (identical(latest$key, key)) latest$root else node_factor(matrix, key[[2]], job)
      nodes$roots[[as.character(j)]] <- list(key = key, root = root)
      product <- multiply(sums[, block, drop = FALSE], root, job)
      known[[j]] <<- c(matrix, list(key = list(spec, mu), block = block, root = root))
      known[[j]]$product <<- product
    }
    known[[j]]
  }

  function(kernel, mu, roles, derivatives) {
    spec <- with_origin(
      kernel_spec(kernel, design$recipe$columns, roles = roles),
      model[["origin"]]
    )
    terms <- Map(factor_of, seq_along(known), if (length(known) > 1) spec$parts else list(spec), mu)
    product <- do.call(cbind, c(lapply(terms, `[[`, "product"), list(sums[, fixed, drop = FALSE])))
    strip <- function(term) cross_multiply(term$root, product[term$block, , drop = FALSE], job)
    square <- do.call(rbind, c(lapply(terms, strip), list(product[fixed, , drop = FALSE])))
    rank <- ncol(square) - length(fixed)
    factorise <- function() cholesky(square, job, rep(c(mu, 0), c(rank, length(fixed))))
    factor <- factorise()
    if (is.null(factor)) {
      return(NULL)
    }
    on.exit(core_release(factor))
    solved <- solve_factor(factor, t(product[responses, , drop = FALSE]), job)
    state <- list(terms = terms, sums = sums, mu = mu, n_parameters = length(roles))
    state$residuals <- sums[, responses, drop = FALSE] - product %*% solved
    state$coefs <- to_nodes(terms, length(fixed), solved, job)
    squares <- sum(diag(state$residuals[responses, , drop = FALSE]))
    squares <- max(squares, 1e-13 * sum(weights * y^2)) / ncol(y)
    if (derivatives) {
      state$whitened <- core_whiten_rows(factor, product, job)
      penalised <- seq_len(rank)
      state$residual_df <- n_free - rank + mu * sum(core_inverse_diagonal(factor, job)[penalised])
      state$residual_squares <- squares - mu * sum(solved[penalised, ]^2) / ncol(y)
    }
    left_out <- function() {
      factor <- factorise()
      on.exit(core_release(factor))
      root <- core_whiten_rows(factor, to_nodes(terms, length(fixed), diag(ncol(square)), job), job)
      nodes_left_out(nodes, design, y - node_values(nodes, state$coefs, job), root, job)
    }
    list(
      log_determinant = 2 *
        sum(log(core_stored_diagonal(factor))) +
        (n_free - rank) * log(mu) +
        constant,
      n_free = n_free,
      quadratic_form = squares / mu,
      n_tied = observation_count(design) - nrow(y),
      within = 0,
      gradient = function(signal) nodes_gradient(state, signal, job),
      information = function(signal, axes) nodes_information(state, axes, job) / signal,
      left_out = left_out,
      node_values = state$coefs
    )
  }
}

# L, with at least one column. No node is left with more than the variance `least`.
node_factor <- function(matrix, least, job) {
  size <- max(core_gram_diagonal(matrix$spec, matrix$x, job))
  tolerance <- min(max(least / size, 1e-12), 1e-4)
  root <- pivoted_cholesky(matrix, nrow(matrix$x), tolerance, job, random = FALSE)$factor
  if (ncol(root) > 0) root else matrix(0, nrow(root), 1)
}

# F v: the values at the nodes, and then the `n_fixed` unpenalised coefficients.
to_nodes <- function(terms, n_fixed, v, job) {
  n_nodes <- sum(lengths(lapply(terms, `[[`, "block")))
  values <- matrix(0, n_nodes + n_fixed, ncol(v))
  used <- 0
  for (term in terms) {
    values[term$block, ] <- multiply(
      term$root,
      v[used + seq_len(ncol(term$root)), , drop = FALSE],
      job
    )
    used <- used + ncol(term$root)
  }
  values[n_nodes + seq_len(n_fixed), ] <- v[used + seq_len(n_fixed), ]
  values
}

# For a term, the change is the sum of (S[nodes, nodes] - a a' / (mu s2)) dK / mu, where
# a = S[nodes, y].
nodes_gradient <- function(state, signal, job) {
  slopes <- lapply(state$terms, function(term) {
    a <- state$residuals[term$block, , drop = FALSE]
    h <- state$whitened[term$block, , drop = FALSE]
    sensitivity <- list(
      whole = state$sums[term$block, term$block, drop = FALSE],
      multiple = 1,
      mu = 1,
      left = cbind(-h, a / (-state$mu * signal * ncol(a))),
      right = cbind(h, a)
    )
    core_criterion_gradient(term, sensitivity, state$n_parameters, job)[seq_len(state$n_parameters)]
  })
  on_mu <- state$residual_df - state$residual_squares / (state$mu * signal)
  c(Reduce(`+`, slopes) / state$mu, on_mu)
}

# V' P V of R/engine-dense.R, where V = C v, as the mean over the response's columns. The columns of
# V for mu and s2 are the residuals and the response.
nodes_information <- function(state, axes, job) {
  n_columns <- ncol(state$residuals)
  total <- 0
  for (column in seq_len(n_columns)) {
    alpha <- state$residuals[, column] / state$mu
    v <- matrix(0, length(alpha), state$n_parameters)
    for (term in state$terms) {
      v[term$block, ] <- core_gram_changes(term$spec, term$x, NULL, alpha[term$block], ncol(v), job)
    }
    response <- replace(numeric(length(alpha)), nrow(state$coefs) + column, 1)
    residuals <- response - c(state$coefs[, column], numeric(n_columns))
    v <- cbind(along_axes(cbind(v, residuals), axes), response)
    explained <- cross_multiply(state$whitened, v, job)
    total <- total + crossprod(v, multiply(state$sums, v, job)) - crossprod(explained)
  }
  unname(total) / (n_columns * state$mu)
}

# `tcrossprod(root)` is the covariance of the nodes' values. Where the errors are correlated, a row
# is predicted with its error, so its residual is alpha / diag(P) as it is elsewhere.
nodes_left_out <- function(nodes, design, residuals, root, job) {
  weights <- design_weights(design)
  if (is.null(design$correlation)) {
    leverages <- weights * node_variances(nodes, cross_multiply(t(root), t(root), job), job)
    return(list(residuals = residuals / (1 - leverages), leverages = leverages))
  }
  explained <- rowSums(precision_times(design, node_values(nodes, root, job))^2)
  diagonal <- precision_diagonal(design) - explained
  list(
    residuals = precision_times(design, residuals) / diagonal,
    leverages = 1 - diagonal / weights
  )
}
