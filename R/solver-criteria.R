# The criteria of exact least-squares ridge, with their gradients. In the notation of
# R/solver-exact.R, dP = -P dA P, so each criterion's change is sum(M * dA) for a matrix M that
# src/ridge/gradient.h describes (Sundararajan and Keerthi 2001).

exact_objective <- function(model, design, criterion, job, solver = NULL) {
  count <- nrow(design$x)
  series <- if (may_use_toeplitz(model$kernel, criterion)) even_series(design)
  design <- series %||% design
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
  trial <- if (is.null(series)) dense_trial(model$kernel, design, criterion) else toeplitz_trial
  share <- nrow(y) / count
  within <- mean(pooled$within) / count
  matrix_of <- trial_matrices(model, design$x, columns, roles)
  function(kernel, mu, gradient = FALSE) {
    tried <- replace(projected, c("spec", "x"), matrix_of(kernel))
    inverse <- trial(tried, mu, y, gradient, job)
    scored <- exact_score(inverse, tried, y, mu, criterion, job)
    score <- `attr<-`(share * scored$score + within, "squares", scored$squares)
    # The likelihood needs no diagonal.
    counts <- !is.null(inverse) && criterion$name != "reml"
    attr(score, "df") <- if (counts) nrow(y) - mu * sum(inverse$diagonal)
    if (!gradient || is.null(inverse)) {
      return(score)
    }
    slopes <- function() {
      sensitivity <- c(scored$sensitivity(), inverse, mu = mu)
      sensitivity$multiple <- sum(sensitivity$multiple)
      slopes <- core_criterion_gradient(tried, sensitivity, length(roles), job)
      share * c(slopes[seq_along(roles)], mu * slopes[length(slopes)] + sum(sensitivity$on_mu))
    }
    information <- function() average_information(tried, inverse, y, mu, length(roles), job)
    attr(score, "gradient") <- slopes
    attr(score, "curvature") <- function() information()$curvature
    `attr<-`(score, "optimism", function(...) {
      tuning_optimism(information(), inverse, mu, row_counts(design), ...)
    })
  }
}

# A function that gives the `spec` and `x` of each kernel that a search tries. It moves no warp, so
# the rows are warped once.
trial_matrices <- function(model, x, columns, roles) {
  latest <- NULL
  matrix <- NULL
  function(kernel) {
    if (!identical(kernel, latest)) {
      spec <- with_origin(kernel_spec(kernel, columns, roles = roles), model[["origin"]])
      warped <- matrix$x %||% prewarped(list(spec = spec, x = x))$x
      matrix <<- list(spec = if (spec$type == "warped") spec$parts[[1]] else spec, x = warped)
      latest <<- kernel
    }
    matrix
  }
}

# Levinson's recursion gives no product with P, which a `dense` criterion is asked for.
may_use_toeplitz <- function(kernel, criterion) {
  criterion$name == "reml" && is.null(criterion$dense) && is_stationary(kernel)
}

# The `score`, and a function that gives its `sensitivity`.
exact_score <- function(inverse, projected, y, mu, criterion, job) {
  if (is.null(inverse)) {
    return(list(score = singular_score(projected, y, mu, criterion, job)))
  }
  switch(
    criterion$name,
    gcv = ,
    aicc = trace_score(criterion$name, inverse, y, mu, projected$counts),
    reml = reml_score(inverse, y, ncol(projected$q), mu, projected$counts),
    left_out_score(inverse, y, criterion$groups, mu, projected$counts, job)
  )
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
  count <- sum(counts %||% nrow(y))
  alpha <- inverse$alpha
  squares <- sum(alpha^2)
  trace <- sum(inverse$diagonal)
  whole_trace <- trace + if (count > nrow(y)) (count - nrow(y)) / mu else 0
  share <- trace / whole_trace
  if (name == "gcv") {
    score <- count^2 * squares / length(y) / whole_trace^2
    on <- score * c(1, -2 * share, 2 - 2 * share)
  } else {
    residual_df <- mu * whole_trace
    score <- penalised_error(mu^2 * squares / length(y), count - residual_df, count, name)
    on_df <- residual_df * (2 * count - 2) / (residual_df - 2)^2
    on <- score * (c(1, 0, 2) - c(0, share, share) * on_df)
  }
  sensitivity <- function() {
    parts <- symmetric_pair(inverse$times(alpha) * (2 * on[1] / squares), alpha)
    c(parts, list(squares = rep(-on[2] / trace, nrow(y)), on_mu = on[3]))
  }
  list(score = score, sensitivity = sensitivity)
}

# Wahba's (1985) generalised maximum likelihood, y' P y det(A)^(1 / m) / m on the m = n - ncol(Q)
# free dimensions. The restricted log likelihood is -m / 2 times its logarithm, plus a constant.
# Each further copy of a row adds a dimension in which A is mu and the response is 0.
reml_score <- function(inverse, y, fixed, mu, counts) {
  copies <- sum(counts - 1)
  free <- nrow(y) + copies - fixed
  alpha <- inverse$alpha
  quadratic_form <- sum(y * alpha)
  log_determinant <- inverse$log_determinant + if (copies > 0) copies * log(mu) else 0
  score <- mean(counts %||% 1) * quadratic_form / ncol(y) / free * exp(log_determinant / free)
  sensitivity <- function() {
    list(
      left = alpha * (-score / quadratic_form),
      right = alpha,
      multiple = score / free,
      on_mu = score * copies / free
    )
  }
  list(score = score, sensitivity = sensitivity)
}

# The criterion of any least-squares system, with no gradient.
system_score <- function(system, y, design, criterion) {
  if (criterion$name == "reml" && !is.null(system$reml)) {
    return(system$reml(y))
  }
  weights <- design_weights(design)
  left_out <- system$left_out(y, criterion$groups)
  if (!criterion$name %in% c("gcv", "aicc")) {
    squares <- weights * left_out$residuals^2
    by_row <- structure(rowSums(squares), counts = if (is.null(criterion$groups)) design$counts)
    return(structure(mean(squares), squares = by_row))
  }
  residuals <- left_out$residuals * (1 - left_out$leverages / row_counts(design))
  df <- sum(left_out$leverages)
  penalised_error(mean(weights * residuals^2), df, observation_count(design), criterion$name)
}

# An objective that solves each trial's system, by the open `solver` if the kernel is to stay.
system_objective <- function(model, design, criterion, job, solver = NULL) {
  y <- centred_response(model, design)
  function(kernel, mu, gradient = FALSE) {
    if (is.null(solver)) {
      solver <- open_solver(trial_model(model, kernel, design), design, job)
      on.exit(solver$close())
    }
    system <- solver$system(mu)
    on.exit(system$close(), add = TRUE, after = FALSE)
    system_score(system, y, design, criterion)
  }
}

# Features follow the kernels that are tried; centres stay.
trial_model <- function(model, kernel, design) {
  same <- identical(kernel, model$kernel) && !is.null(model$map)
  if (model$algorithm == "features" && !same) {
    model$map <- feature_map(kernel, design, model$rank, model$seed)
  } else if (model$algorithm == "polynomial" && !same) {
    model$map <- polynomial_map(kernel, design, model$intercept, least = Inf) %||% model$map
  }
  replace(model, "kernel", list(kernel))
}
