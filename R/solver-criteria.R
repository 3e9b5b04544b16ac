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
    criterion$groups <- NULL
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
    `attr<-`(score, "optimism", function(...) tuning_optimism(information(), inverse, ...))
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
    aicc = trace_score(criterion$name, inverse, y, mu),
    reml = reml_score(inverse, y, ncol(projected$q)),
    left_out_score(inverse, y, criterion$groups, job)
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
  mean(times_roots(projected, system$left_out(y, criterion$groups)$residuals)^2)
}

# M = -(a b' + b a') / 2, as `left` and `right`.
symmetric_pair <- function(a, b) list(left = cbind(a, b) / -2, right = cbind(b, a))

# The mean of e^2, where e = solve(P[G, G], alpha[G]) for each group G.
left_out_score <- function(inverse, y, groups, job) {
  by_groups <- function(v) {
    if (is.null(groups)) v / inverse$diagonal else solve_by_groups(inverse$whole, v, groups, job)
  }
  alpha <- inverse$alpha
  errors <- by_groups(alpha)
  sensitivity <- function() {
    on_errors <- by_groups(errors) * (2 / length(y))
    parts <- symmetric_pair(inverse$times(on_errors), alpha)
    if (is.null(groups)) {
      return(c(parts, list(squares = .rowSums(errors * on_errors, nrow(y), ncol(y)))))
    }
    weighted <- scale_columns(inverse$whole, rowSums(errors * on_errors))
    for (rows in shared_groups(groups)) {
      pair <- symmetric_pair(errors[rows, , drop = FALSE], -on_errors[rows, , drop = FALSE])
      weighted[, rows] <- tcrossprod(inverse$whole[, rows] %*% pair$left, pair$right)
    }
    Map(cbind, parts[c("left", "right")], list(weighted, inverse$whole))
  }
  squares <- .rowSums(errors^2, nrow(y), ncol(y))
  list(score = sum(squares) / length(errors), squares = squares, sensitivity = sensitivity)
}

# GCV and the corrected AIC depend on RSS = mu^2 |alpha|^2 and n - df = mu trace(P). `on` holds
# their slopes in the logarithms of |alpha|^2, trace(P) and mu.
trace_score <- function(name, inverse, y, mu) {
  count <- nrow(y)
  alpha <- inverse$alpha
  squares <- sum(alpha^2)
  trace <- sum(inverse$diagonal)
  if (name == "gcv") {
    score <- count * squares / ncol(y) / trace^2
    on <- score * c(1, -2, 0)
  } else {
    residual_df <- mu * trace
    score <- penalised_error(mu^2 * squares / length(y), count - residual_df, count, name)
    on <- score * (c(1, 0, 2) - c(0, 1, 1) * residual_df * (2 * count - 2) / (residual_df - 2)^2)
  }
  sensitivity <- function() {
    parts <- symmetric_pair(inverse$times(alpha) * (2 * on[1] / squares), alpha)
    c(parts, list(squares = rep(-on[2] / trace, count), on_mu = on[3]))
  }
  list(score = score, sensitivity = sensitivity)
}

# Wahba's (1985) generalised maximum likelihood, y' P y det(A)^(1 / m) / m on the m = n - ncol(Q)
# free dimensions. The restricted log likelihood is -m / 2 times its logarithm, plus a constant.
reml_score <- function(inverse, y, fixed) {
  free <- nrow(y) - fixed
  alpha <- inverse$alpha
  quadratic_form <- sum(y * alpha)
  score <- quadratic_form / ncol(y) / free * exp(inverse$log_determinant / free)
  sensitivity <- function() {
    list(left = alpha * (-score / quadratic_form), right = alpha, multiple = score / free)
  }
  list(score = score, sensitivity = sensitivity)
}

# The criterion of any least-squares system, with no gradient.
system_score <- function(system, y, weights, criterion) {
  if (criterion$name == "reml" && !is.null(system$reml)) {
    return(system$reml(y))
  }
  left_out <- system$left_out(y, criterion$groups)
  if (!criterion$name %in% c("gcv", "aicc")) {
    squares <- weights * left_out$residuals^2
    return(structure(mean(squares), squares = rowSums(squares)))
  }
  mean_square <- mean(weights * (left_out$residuals * (1 - left_out$leverages))^2)
  penalised_error(mean_square, sum(left_out$leverages), nrow(y), criterion$name)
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
    system_score(system, y, design_weights(design), criterion)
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
