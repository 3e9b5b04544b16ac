# The criteria of exact least-squares ridge, with their gradients. In the notation of
# R/ridge-exact.R, dP = -P dA P, so each criterion's change is sum(M * dA) for a matrix M that
# src/ridge/gradient.h describes (Sundararajan and Keerthi 2001).

# An objective for `tune()`. `count` turns its lambda into a penalty, so that on a sample of the
# rows lambda keeps the meaning that it has on them all.
exact_objective <- function(model, design, criterion, count, job) {
  frame <- exact_frame(model, design, spec = NULL)
  y <- times_roots(frame, ridge_response(model, design))
  columns <- design$recipe$columns
  slots <- length(bandwidth_slots(model$kernel, columns)$value)
  may_be_thin <- is.null(criterion$groups) &&
    ncol(frame$x) <= 3 &&
    !any(columns$kind == "object", calls_r(model$kernel))
  latest <- NULL
  function(kernel, lambda, gradient) {
    if (!identical(kernel, latest)) {
      frame$spec <<- model_spec(model, design, kernel)
      latest <<- kernel
    }
    mu <- count * lambda
    inverse <- if (may_be_thin) thin_trial(frame, mu, y, job)
    inverse <- inverse %||% full_trial(frame, mu, y, criterion, gradient, job)
    if (is.null(inverse)) {
      return(singular_score(frame, y, mu, criterion, job))
    }
    scored <- switch(
      criterion$name,
      gcv = ,
      aicc = trace_score(criterion$name, inverse, y, mu),
      reml = reml_score(inverse, y, ncol(frame$q)),
      left_out_score(inverse, y, criterion$groups, job)
    )
    if (!gradient || !is.finite(scored$score)) {
      return(scored$score)
    }
    sensitivity <- c(scored$sensitivity(), inverse, mu = mu)
    slopes <- core_criterion_gradient(frame, sensitivity, slots, job)
    slopes[slots + 1] <- mu * slopes[slots + 1] + (sensitivity$on_mu %||% 0)
    `attr<-`(scored$score, "gradient", slopes)
  }
}

# Both give `alpha` = P y, P's `diagonal`, the `log_determinant` of src/ridge/trial.h and, for a
# gradient or for groups, `times(v)` = P v with P itself as `z` or `whole`. Or else NULL.
thin_trial <- function(frame, mu, y, job) {
  inverse <- core_thin_inverse(frame, mu, job)
  if (is.null(inverse)) {
    return(NULL)
  }
  times <- function(v) (v - inverse$z %*% crossprod(inverse$z, v)) / mu
  c(inverse, list(alpha = times(y), times = times))
}

full_trial <- function(frame, mu, y, criterion, gradient, job) {
  part <- if (criterion$name == "reml") "none" else "diagonal"
  if (gradient || !is.null(criterion$groups)) {
    require_inverse_memory(nrow(y), job)
    part <- "whole"
  }
  inverse <- core_full_inverse(frame, mu, y, part, job)
  if (!is.null(inverse)) c(inverse, times = function(v) multiply(inverse$whole, v, job))
}

# Only a lambda that the user gave can be this small. It has a score, but no gradient.
singular_score <- function(frame, y, mu, criterion, job) {
  if (mu >= 1e-9 * max(kernel_diagonal(frame, job)) || !criterion$name %in% c("loo", "folds")) {
    return(Inf)
  }
  system <- double_system(frame, mu, job)
  on.exit(system$close())
  y <- y / (frame$roots %||% 1)
  mean(times_roots(frame, system$left_out(y, criterion$groups)$residuals)^2)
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
    pull <- by_groups(errors) * (2 / length(y))
    parts <- c(symmetric_pair(inverse$times(pull), alpha), multiple = 0)
    if (is.null(groups)) {
      return(c(parts, list(squares = .rowSums(errors * pull, nrow(y), ncol(y)))))
    }
    weighted <- scale_columns(inverse$whole, rowSums(errors * pull))
    for (rows in shared_groups(groups)) {
      pair <- symmetric_pair(errors[rows, , drop = FALSE], -pull[rows, , drop = FALSE])
      weighted[, rows] <- tcrossprod(inverse$whole[, rows] %*% pair$left, pair$right)
    }
    list(
      left = cbind(parts$left, weighted),
      right = cbind(parts$right, inverse$whole),
      multiple = 0
    )
  }
  list(score = sum(errors^2) / length(errors), sensitivity = sensitivity)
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
    spare <- mu * trace
    score <- penalised_error(mu^2 * squares / length(y), count - spare, count, name)
    on <- score * (c(1, 0, 2) - c(0, 1, 1) * spare * (2 * count - 2) / (spare - 2)^2)
  }
  sensitivity <- function() {
    c(
      symmetric_pair(inverse$times(alpha) * (2 * on[1] / squares), alpha),
      list(multiple = 0, squares = rep(-on[2] / trace, count), on_mu = on[3])
    )
  }
  list(score = score, sensitivity = sensitivity)
}

# Wahba's (1985) generalised maximum likelihood, y' P y det(A)^(1 / m) / m on the m = n - ncol(Q)
# free dimensions. The restricted log likelihood is -m / 2 times its logarithm, plus a constant.
reml_score <- function(inverse, y, fixed) {
  free <- nrow(y) - fixed
  alpha <- inverse$alpha
  energy <- sum(y * alpha)
  score <- energy / ncol(y) / free * exp(inverse$log_determinant / free)
  sensitivity <- function() {
    list(left = alpha * (-score / energy), right = alpha, multiple = score / free)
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
    return(mean(weights * left_out$residuals^2))
  }
  mean_square <- mean(weights * (left_out$residuals * (1 - left_out$leverages))^2)
  penalised_error(mean_square, sum(left_out$leverages), nrow(y), criterion$name)
}

# The objective for `tune()` that suits the model.
ridge_objective <- function(model, design, criterion, count, job) {
  if (!is.null(model$family)) {
    return(likelihood_objective(model, design, criterion, count, job))
  }
  if (!is_primal(model)) {
    return(exact_objective(model, design, criterion, count, job))
  }
  y <- ridge_response(model, design)
  function(kernel, lambda, gradient) {
    with_system(trial_model(model, kernel, design), design, count * lambda, job, function(system) {
      system_score(system, y, design_weights(design), criterion)
    })
  }
}

# Features follow the bandwidths that are tried; centres stay.
trial_model <- function(model, kernel, design) {
  if (model$solver == "features" && (is.null(model$map) || !identical(kernel, model$kernel))) {
    model$map <- feature_map(kernel, design, model$rank, model$seed)
  }
  model$kernel <- kernel
  model
}

has_gradient <- function(model) is.null(model$family) && model$penalty == "rkhs"
