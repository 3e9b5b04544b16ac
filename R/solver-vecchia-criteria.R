# Least-squares criteria at a cost proportional to the rows. Vecchia's (1988) likelihood predicts
# each block of rows from its nearest earlier ones, in place of all; see src/vecchia/likelihood.h.
# With K among the cells of R/solver-neighbours.R, A = K + mu / weights.

# What a search scores, for kernels whose proportions are like those of `model`'s. It keeps only the
# cells that the blocks use. They stand for `count` rows and so many `observations`, of which
# `tied` repeat another's `x`.
neighbourhoods <- function(model, design, extent, job) {
  cells <- model_cells(model, design)
  sizes <- likelihood_sizes(nrow(cells$x), ncol(cells$x), extent)
  pooled <- cells$pooled(centred_response(model, design))
  space <- neighbour_space(model_spec(model, design), cells$x)
  blocks <- neighbour_blocks(space, sizes$neighbours, sizes$rows, job)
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
    count = sum(tabulate(cells$ids)[blocks$own]),
    observations = length(blocks$own) + tied,
    mean_count = mean_count(design),
    tied = tied,
    within = sum(pooled$within) * tied / max(observation_count(design) - nrow(cells$x), 1)
  )
}

# As `exact_objective()`. Only the likelihood has a gradient.
vecchia_objective <- function(model, scored, criterion, job) {
  q <- cell_basis(model, scored)$q
  roles <- kernel_parameters(model$kernel, scored$columns)$role
  matrix_of <- trial_matrices(model, scored$x, scored$columns, roles)
  also <- if (criterion$name == "reml") "none" else "solved"
  function(kernel, mu, gradient = FALSE) {
    matrix <- c(matrix_of(kernel), list(noises = mu / scored$weights))
    whitened <- core_whiten_blocks(matrix, scored$blocks, cbind(scored$y, q), 0, also, job)
    if (is.null(whitened)) {
      return(Inf)
    }
    trend <- whitened_trend(whitened$values, ncol(q))
    if (also == "solved") {
      return(block_error(scored, whitened, trend, criterion))
    }
    likelihood <- vecchia_reml(scored, whitened$log_determinant, trend, mu)
    if (!gradient) {
      return(likelihood$score)
    }
    found <- NULL
    derivatives <- function() {
      found <<- found %||%
        vecchia_derivatives(matrix, scored, q, trend, likelihood, length(roles), criterion, job)
    }
    structure(
      likelihood$score,
      signal = likelihood$quadratic_form / ncol(scored$y) / likelihood$free,
      gradient = function() likelihood$score * derivatives()$gradient,
      curvature = function() derivatives()$curvature
    )
  }
}

# The `score` of `reml_score()`. Differences among a cell's rows are pure noise, and make up the
# share `within` of the quadratic form.
vecchia_reml <- function(scored, log_determinant, trend, mu) {
  free <- scored$observations - ncol(trend$root)
  within <- if (scored$tied > 0) scored$within / mu else 0
  quadratic_form <- sum(trend$residuals^2) + within
  log_determinant <- log_determinant +
    sum(log(scored$weights[scored$blocks$own]), -2 * log(abs(diag(trend$root)))) +
    if (scored$tied > 0) scored$tied * log(mu) else 0
  list(
    score = scored$mean_count *
      quadratic_form /
      ncol(scored$y) /
      free *
      exp(log_determinant / free),
    free = free,
    quadratic_form = quadratic_form,
    within = within / quadratic_form
  )
}

# The `gradient` of that score's logarithm, and for a `dense` criterion its expected `curvature`.
vecchia_derivatives <- function(matrix, scored, q, trend, likelihood, parameters, criterion, job) {
  free <- likelihood$free
  residuals <- scored$y - q %*% trend$beta
  signs <- column_signs(trend$residuals, trend$residuals)
  standard <- sqrt(free * (1 - likelihood$within) / sum((trend$residuals %*% signs)^2))
  found <- core_differentiate_blocks(
    matrix,
    scored$blocks,
    cbind(residuals * sqrt(free / likelihood$quadratic_form), q %*% trend$root),
    if (is.null(criterion$dense)) no_columns(nrow(q)) else residuals %*% signs * standard,
    parameters,
    job
  )
  noise <- parameters + 1
  scale <- parameters + 2
  gradient <- rowSums(found$gradients)
  gradient[noise] <- gradient[noise] + scored$tied - free * likelihood$within
  information <- cross_multiply(found$changes, found$changes, job)
  information[noise:scale, noise:scale] <- information[noise:scale, noise:scale] +
    free * likelihood$within / 2
  # The signal's variance is estimated too.
  profiled <- information - tcrossprod(information[, scale]) / information[scale, scale]
  list(gradient = gradient / free, curvature = 2 / free * profiled[-scale, -scale, drop = FALSE])
}

# Leave-one-out or GCV, where each cell is predicted from the rest of its block.
block_error <- function(scored, whitened, trend, criterion) {
  alpha <- whitened$solved %*% rbind(diag(ncol(scored$y)), -trend$beta)
  weights <- scored$weights[scored$blocks$own]
  diagonal <- whitened$diagonal / weights
  squares <- rowSums(alpha^2) /
    weights /
    (if (criterion$name == "gcv") mean(diagonal) else diagonal)^2
  structure((sum(squares) + scored$within) / scored$count / ncol(alpha), squares = squares)
}
