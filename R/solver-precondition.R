# Two approximate inverses of K + mu I. Each has `apply(v, columns)` for `conjugate_gradients()`, on
# the vectors that are 0 at the rows `held` and orthogonal to `q`.

# For a smooth kernel: F F' + shift I, where F is a randomly pivoted Cholesky factor of K (Diaz,
# Epperly, Frangella, Tropp and Webber 2023). Column j has the penalty mus[j].
low_rank_preconditioner <- function(state, mus, held, q, job) {
  dropped <- rbind(state$factor[held, , drop = FALSE], cross_multiply(q, state$factor, job))
  inner <- state$inner - cross_multiply(dropped, dropped, job)
  distinct <- unique(mus)
  shifts <- pmax(distinct + state$remainder, 1e-12 * max(diag(inner), 0))
  factors <- lapply(shifts, function(shift) cholesky(inner, job, shift))
  apply <- function(v, columns) {
    loadings <- cross_multiply(state$factor, v, job)
    setting <- match(mus[columns], distinct)
    for (k in unique(setting)) {
      own <- setting == k
      loadings[, own] <- solve_factor(factors[[k]], loadings[, own, drop = FALSE], job)
    }
    scale_columns(v - multiply(state$factor, loadings, job), 1 / shifts[setting])
  }
  list(apply = apply, close = function() lapply(factors, core_release))
}

# For a kernel with too many large eigenvalues for that: Vecchia's (1988) approximation, in which
# each block of rows is predicted from its nearest earlier rows instead of from all of them. That
# makes the inverse a sum of U U' over the blocks.
neighbor_inverse <- function(projected, mu, neighbors, job) {
  n_rows <- nrow(projected$x)
  size <- max(16, 0.3 * neighbors)
  blocks <- close_groups(seq_len(n_rows), size, projected, job)
  blocks <- blocks[sample.int(length(blocks))]
  earlier <- nearest_earlier(blocks, neighbors, projected, job)
  shift <- max(mu, 1e-7 * projected$size)
  parts <- lapply(seq_along(blocks), function(b) {
    job$report(b / length(blocks))
    rows <- c(earlier[[b]], blocks[[b]])
    local <- list(
      spec = projected$spec,
      x = projected$x[rows, , drop = FALSE],
      roots = projected$roots[rows]
    )
    factor <- job$hold(core_store_kernel(local, FALSE, job))
    on.exit(core_release(factor))
    none <- no_columns(length(rows))
    core_stored_update(factor, none, none, rep(shift, length(rows)), job)
    if (!core_factorise(factor, job)) {
      refuse_indefinite()
    }
    own <- rbind(matrix(0, length(earlier[[b]]), length(blocks[[b]])), diag(length(blocks[[b]])))
    list(rows = rows, u = solve_upper(factor, own, job))
  })
  list2env(list(parts = parts, mu = mu))
}

neighbor_preconditioner <- function(inverse, held, q, job) {
  whole <- function(v) core_sum_of_squares_times(inverse$parts, v, job)
  plain <- whole
  if (length(held) > 0) {
    # The inverse of a part of a matrix is a Schur complement of the whole one's inverse.
    inverse$among_held <- inverse$among_held %||% held_factor(inverse$parts, held, job)
    plain <- function(v) {
      v[held, ] <- 0
      v[held, ] <- -solve_factor(inverse$among_held, whole(v)[held, , drop = FALSE], job)
      whole(v)
    }
  }
  if (ncol(q) == 0) {
    return(list(apply = function(v, columns) plain(v), close = function() NULL))
  }
  along_q <- plain(q)
  correction <- along_q %*% solve(crossprod(q, along_q))
  list(
    apply = function(v, columns) plain(v) - correction %*% crossprod(along_q, v),
    close = function() NULL
  )
}

held_factor <- function(parts, held, job) {
  block <- matrix(0, length(held), length(held))
  for (part in parts) {
    places <- match(part$rows, held)
    u <- t(part$u[!is.na(places), , drop = FALSE])
    places <- places[!is.na(places)]
    block[places, places] <- block[places, places] + cross_multiply(u, u, job)
  }
  primal_factor(block, 1e-12 * diag(block), job)
}
