# The solver for rough functions on many rows. The unpenalised functions are fitted by generalised
# least squares under Vecchia's likelihood, and what they leave is kriged from each point's own
# neighbours (src/vecchia/kriging.h). So `alpha` holds those residuals, and no coefficients.

vecchia_class <- function() {
  new_solver_class(
    "vecchia",
    function(fit) {
      pooled <- if (!is.null(fit$pool)) ", each the mean of some close rows"
      paste0("Vecchia; approximate, from ", count_of(fit$rank, "neighbour"), pooled)
    },
    vecchia_solver,
    with_rank = function(model, design, rank, job) replace(model, "rank", rank),
    local = TRUE,
    bytes = function(model, n_rows) 8 * n_rows * (40 + 4 * length(model$centre)),
    values = vecchia_values,
    slopes = vecchia_slopes
  )
}

# `krige(mu, x, columns, ...)` applies the weights at the rows of `x` to `columns`, which have a row
# for each cell. A row with one of the cells' `groups` is predicted without that group.
local_kriging <- function(model, design, cells, job) {
  spec <- model_spec(model, design)
  matrix <- prewarped(list(spec = spec, x = cells$x))
  space <- neighbor_space(spec, cells$x)
  none <- no_columns(nrow(cells$x))
  krige <- function(mu, x, columns, squared = none, groups = NULL, weights = FALSE, rank = NULL) {
    rank <- min(rank %||% model$rank, nrow(cells$x))
    targets <- list(x = prewarped(list(spec = spec, x = x))$x, points = neighbor_space(spec, x)$x)
    targets$groups <- groups
    targets$row_groups <- cells$groups %||% seq_len(nrow(cells$x))
    noisy <- c(matrix, list(noises = mu / cells$weights))
    core_krige(noisy, space, targets, rank, far_neighbors(rank), columns, squared, weights, job)
  }
  list(matrix = matrix, space = space, krige = krige)
}

# So many from each sparser level.
far_neighbors <- function(rank) min(max(rank %/% 4, 2), 10)

vecchia_values <- function(model, design, solution, x, job) {
  cells <- model_cells(model, design)
  residuals <- cells$pooled(solution$alpha)$y
  local_kriging(model, design, cells, job)$krige(model$n_rows * model$lambda, x, residuals)$values +
    unname(unpenalised_basis(model$basis, x)) %*% solution$beta
}

# The neighbours' shares move with the point, so the slopes are central differences of the fit.
vecchia_slopes <- function(model, design, solution, x, job) {
  numeric <- which(design$recipe$columns$kind == "numeric")
  steps <- 1e-4 * column_spreads(design) / nrow(design$x)^(1 / length(numeric))
  moved <- function(j, sign) `[<-`(x, , j, x[, j] + sign * max(steps[j], 1e-13 * abs(x[, j])))
  ends <- lapply(c(1, -1), function(sign) do.call(rbind, lapply(numeric, moved, sign)))
  values <- vecchia_values(model, design, solution, do.call(rbind, ends), job)
  rises <- c(matrix(values[, ncol(values)], ncol = 2) %*% c(1, -1))
  runs <- rowSums(ends[[1]] - ends[[2]])
  `[<-`(0 * x, , numeric, ifelse(runs > 0, rises / runs, 0))
}

vecchia_solver <- function(model, design, job, rows, groups = NULL) {
  cells <- model_cells(model, design, groups)
  state <- c(local_kriging(model, design, cells, job), cell_basis(model, cells))
  neighbors <- min(model$rank, nrow(cells$x))
  state$blocks <- neighbor_blocks(state$space, neighbors, most_trend_rows, job)
  state[c("model", "design", "cells")] <- list(model, design, cells)
  list(
    system = function(mu) vecchia_system(state, mu, job),
    held_out = function(y, mus, held) {
      lapply(mus, function(mu) {
        leaving_one_copy(
          vecchia_system(state, mu, job)$left_out(y, NULL, held),
          design$counts[held]
        )
      })
    },
    close = function() NULL
  )
}

vecchia_system <- function(state, mu, job) {
  cells <- state$cells
  design <- state$design
  noisy <- c(state$matrix, list(noises = mu / cells$weights))
  whitened <- core_whiten_blocks(noisy, state$blocks, state$q, 1e-10, "product", job) %||%
    refuse_indefinite()
  root <- whitened_trend(whitened$values, ncol(state$q))$root
  # The trend's coefficients on this basis are crossprod(estimator, y), with a covariance of I.
  trend <- list(q = state$q %*% root, estimator = whitened$product %*% root)
  trend$to_basis <- state$to_basis %*% root
  krige <- function(...) krige_with_trend(state, trend, mu, ...)
  detrended <- function(y) {
    beta <- crossprod(trend$estimator, cells$pooled(y)$y)
    list(alpha = y - (trend$q %*% beta)[cells$ids, , drop = FALSE], beta = trend$to_basis %*% beta)
  }
  left_out <- function(y, groups = NULL, rows = seq_len(nrow(y))) {
    found <- vecchia_left_out(state, mu, krige, detrended(y)$alpha, rows, groups)
    if (!is.null(groups) && is.null(cells$groups)) {
      grouped <- vecchia_solver(state$model, design, job, NULL, match(groups, unique(groups)))
      found$residuals <- grouped$system(mu)$left_out(y, groups, rows)$residuals
    }
    found
  }
  sampled <- function(y) left_out(y, NULL, cells_sample(cells, most_scored_rows(TRUE)))
  list(
    solve = function(y, start = NULL, alone = FALSE) detrended(y),
    left_out = left_out,
    df = function() nrow(design$x) * mean(sampled(cbind(numeric(nrow(design$x))))$leverages),
    weights = function(x) {
      found <- krige(x, weights = TRUE)
      by_cell <- found$weights + tcrossprod(found$unexplained, trend$estimator)
      shares <- design_weights(design) / cells$weights[cells$ids]
      scale_columns(by_cell[, cells$ids, drop = FALSE], shares)
    },
    scales = function(y, noise = NULL) vecchia_scales(sampled(y), mu, nrow(y)),
    variance = function(x, scales) {
      fit <- state$model
      noises <- cells$pooled(cbind(rep(1, nrow(design$x)), scales$relative %||% 1))$y
      found <- krige(x, cells$pooled(fit$alpha)$y, noises)
      bias <- pmax(found$variances - mu * found$squares[, 1], 0)
      noise <- scales$noise * found$squares
      values <- found$values + unname(unpenalised_basis(fit$basis, x)) %*% fit$beta
      structure(scales$signal * bias + noise[, 1], noise = noise, values = values)
    },
    close = function() NULL
  )
}

# Some rows, whatever their order.
cells_sample <- function(cells, size) order(cells$ids)[scattered(length(cells$ids), size)]

# Kriging that allows for the estimate of the trend. `unexplained` is the part of its basis at `x`
# that the neighbours' weights miss. With w for a row's whole weights, `squares` is w^2 summed over
# the cells with each column of `noises` over their weights. `plain` has the variances without the
# trend's.
krige_with_trend <- function(
  state,
  trend,
  mu,
  x,
  columns = no_columns(nrow(trend$q)),
  noises = matrix(1, nrow(trend$q)),
  ...
) {
  noises <- noises / state$cells$weights
  fixed <- seq_len(ncol(trend$q))
  weighted <- lapply(seq_len(ncol(noises)), function(j) noises[, j] * trend$estimator)
  found <- state$krige(
    mu,
    x,
    do.call(cbind, c(list(trend$q), weighted, list(columns))),
    noises,
    ...
  )
  basis <- unname(unpenalised_basis(state$model$basis, x)) %*% trend$to_basis
  missed <- basis - found$values[, fixed, drop = FALSE]
  for (j in seq_along(weighted)) {
    shared <- found$values[, j * length(fixed) + fixed, drop = FALSE]
    own <- missed %*% crossprod(trend$estimator, weighted[[j]])
    found$squares[, j] <- found$squares[, j] + rowSums(missed * (2 * shared + own))
  }
  found$values <- found$values[,
    ncol(found$values) - ncol(columns) + seq_len(ncol(columns)),
    drop = FALSE
  ]
  found$plain <- pmax(found$variances, 0)
  found$variances <- found$plain + rowSums(missed^2)
  c(found, list(unexplained = missed))
}

# For some `rows` of the detrended `y`, the `residuals` when each is left out, or with `groups` its
# group. Beside the `leverages` are the diagonal of P and the squared `lengths` of its rows, in the
# notation of R/solver-exact.R.
vecchia_left_out <- function(state, mu, krige, y, rows, groups) {
  cells <- state$cells
  own <- unique(cells$ids[rows])
  means <- cells$pooled(y)$y
  found <- krige(cells$x[own, , drop = FALSE], means, groups = cells$groups[own] %||% own)
  at <- match(cells$ids[rows], own)
  y <- y[rows, , drop = FALSE]
  # The trend was fitted with the cell, which draws the prediction towards it by this share.
  spread <- pmax(found$plain + mu / cells$weights[own], 1e-14 * max(found$plain), 1e-300)
  kept <- pmax(1 - rowSums(found$unexplained^2) / spread, 1e-12)
  errors <- (means[own, , drop = FALSE] - found$values) / kept
  errors <- errors[at, , drop = FALSE]
  deviations <- y - means[own[at], , drop = FALSE]
  if (!is.null(cells$groups)) {
    return(list(residuals = deviations + errors))
  }
  weights <- design_weights(state$design)[rows]
  totals <- cells$weights[own[at]]
  diagonal <- (kept / spread)[at] / totals
  shares <- weights / totals
  rest <- 1 - shares + shares * mu * diagonal
  alone <- tabulate(cells$ids)[own[at]] == 1
  residuals <- (deviations + mu * diagonal * errors) / rest
  residuals[alone, ] <- errors[alone, ]
  list(
    residuals = residuals,
    leverages = 1 - rest,
    weights = weights,
    diagonal = ifelse(alone, diagonal, rest / max(mu, 1e-300)),
    lengths = 1 + weights * found$squares[at, 1] * alone
  )
}

# As `estimate_scales()`, from a sample of `n_rows` rows that are each `left_out`.
vecchia_scales <- function(left_out, mu, n_rows) {
  diagonal <- left_out$diagonal / max(left_out$diagonal)
  signal <- max(left_out$diagonal) *
    sum(left_out$weights * (diagonal * left_out$residuals)^2) /
    sum(diagonal)
  rest <- 1 - left_out$leverages
  squares <- function() n_rows * mean(rest^2 * left_out$lengths)
  list(
    noise = max(mu, 1e-300) * signal,
    signal = signal,
    df = n_rows * mean(left_out$leverages),
    interval_df = interval_df(n_rows * mean(rest), n_rows, squares)
  )
}
