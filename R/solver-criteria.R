# Cross-validation and its relatives for exact least-squares ridge, with their gradients. In the
# notation of R/solver-exact.R, dP = -P dA P, so each criterion's change is sum(M * dA) for a matrix
# M that src/ridge/gradient.h describes (Sundararajan and Keerthi 2001).

exact_objective <- function(model, design, criterion, job, solver = NULL) {
  n_rows <- nrow(design$x)
  y <- centred_response(model, design)
  pooled <- list(within = 0)
  if (criterion$name == "loo" && !is.null(criterion$groups)) {
    # To leave duplicates out together is to leave out one row that has their total weight.
    ids <- match(criterion$groups, unique(criterion$groups))
    pooled <- pool_rows(y, design_weights(design), ids)
    design[c("x", "weights")] <- list(design$x[!duplicated(ids), , drop = FALSE], pooled$weights)
    y <- pooled$y
    criterion$groups <- design$counts <- NULL
  }
  projected <- projected_system(model, design, spec = NULL)
  y <- times_roots(projected, y)
  columns <- design$recipe$columns
  roles <- kernel_parameters(model$kernel, columns)$role
  share <- nrow(y) / n_rows
  within <- mean(pooled$within) / n_rows
  matrix_of <- kernel_matrices(model, design$x, columns)
  function(kernel, mu, gradient = FALSE) {
    matrix <- matrix_of(kernel, roles)
    system <- replace(projected, names(matrix), matrix)
    system$may_be_low <- system$may_be_low && is.null(criterion$groups)
    part <- if (gradient || !is.null(criterion$groups)) "whole" else "diagonal"
    inverse <- search_inverse(system, mu, y, part, job)
    if (is.null(inverse)) {
      return(share * singular_score(system, y, mu, criterion, job) + within)
    }
    scored <- if (criterion$name %in% c("gcv", "aicc")) {
      trace_score(criterion$name, inverse, y, mu, system$counts)
    } else {
      left_out_score(inverse, y, criterion$groups, mu, system$counts, job)
    }
    slopes <- function() {
      sensitivity <- c(scored$sensitivity(), inverse, mu = mu, multiple = 0)
      slopes <- core_criterion_gradient(system, sensitivity, length(roles), job)
      share * c(slopes[seq_along(roles)], mu * slopes[length(slopes)] + sum(sensitivity$on_mu))
    }
    structure(
      share * scored$score + within,
      squares = scored$squares,
      df = nrow(y) - mu * sum(inverse$diagonal),
      gradient = if (gradient) slopes
    )
  }
}

# A function that gives the `spec` and `x` of each kernel that a search tries, and whether its
# matrix `may_be_low` in rank. The rows are warped again only where the warps change.
kernel_matrices <- function(model, x, columns) {
  latest <- NULL
  matrix <- NULL
  warps <- NULL
  # A kernel with a kink in some derivative has no low rank.
  is_rough <- function(leaf) {
    leaf$type %in% c("exponential", "triangular") || isTRUE(leaf$nu < Inf) || has_second_part(leaf)
  }
  few_columns <- ncol(x) <= 3 && !any(columns$kind == "object")
  function(kernel, roles) {
    if (!identical(list(kernel, roles), latest)) {
      spec <- with_origin(kernel_spec(kernel, columns, roles = roles), model[["origin"]])
      # A warp that is being learned has derivatives of its own.
      is_warped <- spec$type == "warped" && !"zoom" %in% roles
      if (is_warped && !identical(spec[c("columns", "warps")], warps[c("columns", "warps")])) {
        warps <<- c(spec[c("columns", "warps")], list(x = core_warp(spec, x, FALSE)))
      }
      matrix <<- if (is_warped) {
        list(spec = spec$parts[[1]], x = warps$x)
      } else {
        list(spec = spec, x = x)
      }
      matrix$may_be_low <<- few_columns &&
        !any(vapply(kernel_leaves(kernel), is_rough, NA), calls_r(kernel))
      latest <<- list(kernel, roles)
    }
    matrix
  }
}

# P for one evaluation in a search, in the cheapest form that is exact; NULL if A is singular. It
# has `alpha` = P y and the `log_determinant` of src/ridge/trial.h. The `part` "diagonal" adds P's,
# and "whole" also adds `times(v)` = P v.
search_inverse <- function(system, mu, y, part, job) {
  inverse <- if (system$may_be_low) core_low_rank_inverse(system, mu, job)
  if (!is.null(inverse)) {
    times <- function(v) (v - inverse$z %*% crossprod(inverse$z, v)) / mu
    return(c(inverse, list(alpha = times(y), times = times)))
  }
  if (part == "whole") {
    require_inverse_memory(nrow(y), job)
  }
  inverse <- core_full_inverse(system, mu, y, part, job)
  if (!is.null(inverse)) c(inverse, times = function(v) multiply(inverse$whole, v, job))
}

# Only a lambda that the user gave can be this small. It has a score, but no gradient.
singular_score <- function(projected, y, mu, criterion, job) {
  if (mu >= 1e-9 * max(kernel_diagonal(projected, job)) || !criterion$name %in% c("loo", "folds")) {
    return(Inf)
  }
  system <- double_system(projected, mu, job)
  on.exit(system$close())
  y <- y / (projected$roots %||% 1)
  left_out <- by_copies(system, projected$counts)$left_out(y, criterion$groups)
  mean(times_roots(projected, left_out$residuals)^2)
}

# M = -(a b' + b a') / 2, as `left` and `right`.
symmetric_pair <- function(a, b) list(left = cbind(a, b) / -2, right = cbind(b, a))

# The diagonal of P at one of each row's copies, had the rows been repeated. Along the differences
# among copies, P is 1 / mu.
copy_diagonal <- function(inverse, mu, counts) {
  if (all(counts == 1)) inverse$diagonal else inverse$diagonal / counts + (1 - 1 / counts) / mu
}

# The mean of e^2, where e = solve(P[G, G], alpha[G]) for each group G.
left_out_score <- function(inverse, y, groups, mu, counts, job) {
  diagonal <- copy_diagonal(inverse, mu, counts)
  by_groups <- function(v) {
    if (is.null(groups)) v / diagonal else solve_by_groups(inverse$whole, v, groups, job)
  }
  alpha <- inverse$alpha
  errors <- by_groups(alpha)
  sensitivity <- function() {
    on_errors <- by_groups(errors) * (2 / length(y))
    parts <- symmetric_pair(inverse$times(on_errors), alpha)
    if (is.null(groups)) {
      on_diagonal <- .rowSums(errors * on_errors, nrow(y), ncol(y))
      on_mu <- if (!is.null(counts)) sum(on_diagonal * (1 - 1 / counts)) / mu
      return(c(parts, list(squares = on_diagonal / (counts %||% 1), on_mu = on_mu)))
    }
    weighted <- scale_columns(inverse$whole, rowSums(errors * on_errors))
    for (rows in shared_groups(groups)) {
      pair <- symmetric_pair(errors[rows, , drop = FALSE], -on_errors[rows, , drop = FALSE])
      weighted[, rows] <- tcrossprod(inverse$whole[, rows] %*% pair$left, pair$right)
    }
    Map(cbind, parts[c("left", "right")], list(weighted, inverse$whole))
  }
  squares <- structure(.rowSums(errors^2, nrow(y), ncol(y)), counts = if (is.null(groups)) counts)
  list(score = sum(squares) / length(errors), squares = squares, sensitivity = sensitivity)
}

# GCV and the corrected AIC depend on RSS = mu^2 |alpha|^2 and n - df = mu trace(P), to which each
# further copy of a row adds 1. `on` holds their slopes in the logarithms of |alpha|^2, trace(P) and
# mu.
trace_score <- function(name, inverse, y, mu, counts) {
  n_rows <- sum(counts %||% nrow(y))
  alpha <- inverse$alpha
  squares <- sum(alpha^2)
  trace <- sum(inverse$diagonal)
  whole_trace <- trace + if (n_rows > nrow(y)) (n_rows - nrow(y)) / mu else 0
  share <- trace / whole_trace
  if (name == "gcv") {
    score <- n_rows^2 * squares / length(y) / whole_trace^2
    on <- score * c(1, -2 * share, 2 - 2 * share)
  } else {
    residual_df <- mu * whole_trace
    score <- penalised_error(mu^2 * squares / length(y), n_rows - residual_df, n_rows, name)
    on_df <- residual_df * (2 * n_rows - 2) / (residual_df - 2)^2
    on <- score * (c(1, 0, 2) - c(0, share, share) * on_df)
  }
  sensitivity <- function() {
    parts <- symmetric_pair(inverse$times(alpha) * (2 * on[1] / squares), alpha)
    c(parts, list(squares = rep(-on[2] / trace, nrow(y)), on_mu = on[3]))
  }
  list(score = score, sensitivity = sensitivity)
}

# The criterion of any least-squares system, with no gradient. Correlated errors are made
# independent first, or a row's neighbours would know its error.
system_score <- function(system, y, design, criterion) {
  weights <- design_weights(design)
  left_out <- if (is.null(design$correlation)) {
    system$left_out(y, criterion$groups)
  } else {
    system$decorrelated_left_out(y, criterion$groups)
  }
  if (!criterion$name %in% c("gcv", "aicc")) {
    squares <- weights * left_out$residuals^2
    by_row <- structure(rowSums(squares), counts = if (is.null(criterion$groups)) design$counts)
    return(structure(mean(squares), squares = by_row))
  }
  residuals <- left_out$residuals * (1 - left_out$leverages / row_counts(design))
  df <- sum(left_out$leverages)
  penalised_error(mean(weights * residuals^2), df, observation_count(design), criterion$name)
}

# An objective that solves each evaluation's system, by the open `solver` if the kernel is to stay.
system_objective <- function(model, design, criterion, job, solver = NULL) {
  y <- centred_response(model, design)
  function(kernel, mu, gradient = FALSE) {
    if (is.null(solver)) {
      solver <- open_solver(model_with_kernel(model, kernel, design), design, job)
      on.exit(solver$close())
    }
    system <- solver$system(mu)
    on.exit(system$close(), add = TRUE, after = FALSE)
    system_score(system, y, design, criterion)
  }
}

# Features follow the kernels that are tried; centres stay.
model_with_kernel <- function(model, kernel, design) {
  same <- identical(kernel, model$kernel) && !is.null(model$map)
  if (model$algorithm == "features" && !same) {
    model$map <- feature_map(kernel, design, model$rank, model$seed)
  } else if (model$algorithm == "polynomial" && !same) {
    model$map <- polynomial_map(kernel, design, model$intercept, least = Inf) %||% model$map
  }
  replace(model, "kernel", list(kernel))
}
