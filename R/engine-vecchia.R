# The likelihood at a cost proportional to the rows. Vecchia's (1988) approximation predicts each
# block of rows from its nearest earlier ones, in place of all; see src/vecchia/likelihood.h. With K
# among the cells of R/solver-neighbors.R, A = K + mu / weights.

# What a search scores, for kernels whose proportions are like those of `model`'s. The `extent` is
# that of `likelihood_sizes()`. Only the cells that the blocks use are kept. They stand for `n_rows`
# rows and so many `observations`, of which `n_tied` repeat another's `x`.
neighborhoods <- function(model, design, extent, job) {
  cells <- model_cells(model, design)
  sizes <- likelihood_sizes(nrow(cells$x), ncol(cells$x), extent)
  pooled <- cells$pooled(centred_response(model, design))
  space <- neighbor_space(model_spec(model, design), cells$x)
  blocks <- neighbor_blocks(space, sizes$neighbors, sizes$rows, job)
  tied <- sum(group_sizes(cells$ids, design)[blocks$own] - 1)
  # In the order of their first use, cells that are used together lie together.
  used <- unique(blocks$rows)
  places <- replace(integer(nrow(cells$x)), used, seq_along(used))
  blocks[c("rows", "own")] <- list(places[blocks$rows], places[blocks$own])
  list(
    x = cells$x[used, , drop = FALSE],
    y = pooled$y[used, , drop = FALSE],
    weights = cells$weights[used],
    columns = design$recipe$columns,
    blocks = blocks,
    n_rows = sum(tabulate(cells$ids)[blocks$own]),
    observations = length(blocks$own) + tied,
    n_tied = tied,
    within = sum(pooled$within) * tied / max(observation_count(design) - nrow(cells$x), 1)
  )
}

# A function of a kernel and mu that whitens the response and the unpenalised functions `q`, and
# fits their `trend`. NULL where a block is singular.
block_whitener <- function(model, scored, job) {
  q <- cell_basis(model, scored)$q
  matrix_of <- kernel_matrices(model, scored$x, scored$columns)
  function(kernel, mu, roles, also) {
    matrix <- c(matrix_of(kernel, roles), list(noises = mu / scored$weights))
    whitened <- core_whiten_blocks(matrix, scored$blocks, cbind(scored$y, q), 0, also, job)
    if (!is.null(whitened)) {
      c(whitened, list(matrix = matrix, q = q, trend = whitened_trend(whitened$values, ncol(q))))
    }
  }
}

# An engine of R/engine-likelihood.R, for the `scored` neighborhoods.
vecchia_engine <- function(model, scored, job) {
  whiten <- block_whitener(model, scored, job)
  n_columns <- ncol(scored$y)
  function(kernel, mu, roles, derivatives) {
    whitened <- whiten(kernel, mu, roles, "none")
    if (is.null(whitened)) {
      return(NULL)
    }
    trend <- whitened$trend
    quadratic_form <- sum(trend$residuals^2) / n_columns
    known <- NULL
    # One pass gives both derivatives.
    differentiate <- function(signal) {
      residuals <- scored$y - whitened$q %*% trend$beta
      signs <- column_signs(trend$residuals, trend$residuals)
      standard <- sqrt(quadratic_form / signal / sum((trend$residuals %*% signs)^2))
      core_differentiate_blocks(
        whitened$matrix,
        scored$blocks,
        cbind(residuals / sqrt(signal * n_columns), whitened$q %*% trend$root),
        residuals %*% signs * standard,
        length(roles),
        job
      )
    }
    derivatives_at <- function(signal) known <<- known %||% differentiate(signal)
    list(
      log_determinant = whitened$log_determinant +
        sum(log(scored$weights[scored$blocks$own]), -2 * log(abs(diag(trend$root)))),
      n_free = length(scored$blocks$own) - ncol(trend$root),
      quadratic_form = quadratic_form,
      n_tied = scored$n_tied,
      within = scored$within / n_columns,
      gradient = function(signal) rowSums(derivatives_at(signal)$gradients),
      information = function(signal, axes) {
        changes <- along_axes(derivatives_at(signal)$changes, c(axes, max(axes) + 1))
        2 * cross_multiply(changes, changes, job)
      }
    )
  }
}

# Leave-one-out or GCV as a function of a kernel and mu, where each cell is predicted from the rest
# of its block.
vecchia_objective <- function(model, scored, criterion, job) {
  whiten <- block_whitener(model, scored, job)
  weights <- scored$weights[scored$blocks$own]
  function(kernel, mu, gradient = FALSE) {
    whitened <- whiten(kernel, mu, NULL, "solved")
    if (is.null(whitened)) {
      return(Inf)
    }
    alpha <- whitened$solved %*% rbind(diag(ncol(scored$y)), -whitened$trend$beta)
    diagonal <- whitened$diagonal / weights
    squares <- rowSums(alpha^2) /
      weights /
      (if (criterion$name == "gcv") mean(diagonal) else diagonal)^2
    structure((sum(squares) + scored$within) / scored$n_rows / ncol(alpha), squares = squares)
  }
}
