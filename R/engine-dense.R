# The likelihood from the whole kernel matrix, in the notation of R/solver-exact.R.
#
# Since dP = -P dA P, the gradient is sum((P - alpha alpha' / s2) * dA). Let column j of V be
# dA alpha for the logarithm of parameter j. Then V' P V / s2 is the average of the observed and the
# expected information (Gilmour, Thompson and Cullis 1995), and costs little more than the gradient.

# An engine of R/engine-likelihood.R. With `toeplitz`, the design must be an `even_series()`.
dense_engine <- function(model, design, job, toeplitz = FALSE) {
  projected <- projected_system(model, design, spec = NULL)
  y <- times_roots(projected, centred_response(model, design))
  matrix_of <- kernel_matrices(model, design$x, design$recipe$columns)
  engine <- function(kernel, mu, roles, derivatives) {
    system <- c(matrix_of(kernel, roles), projected[c("roots", "q")])
    inverse <- if (toeplitz) {
      core_toeplitz_inverse(system, mu, y, job)
    } else {
      search_inverse(system, mu, y, if (derivatives) "whole" else "none", job)
    }
    if (is.null(inverse)) {
      return(NULL)
    }
    alpha <- inverse$alpha
    quadratic_form <- sum(y * alpha) / ncol(y)
    gradient <- function(signal) {
      sensitivity <- list(left = alpha / (-signal * ncol(y)), right = alpha, multiple = 1, mu = mu)
      slopes <- core_criterion_gradient(system, c(sensitivity, inverse), length(roles), job)
      slopes * c(rep(1, length(roles)), mu)
    }
    # V, with y as a last column for s2, and P V.
    changes <- function(axes) {
      signs <- column_signs(y, alpha)
      one <- c(alpha %*% signs)
      weighted <- times_roots(system, one)
      v <- core_gram_changes(system$spec, system$x, NULL, weighted, length(roles), job)
      v <- cbind(along_axes(cbind(times_roots(system, v), mu * one), axes), y %*% signs)
      list(v = v, solved = inverse$times(v), alpha = one, size = sum(one * v[, ncol(v)]))
    }
    information <- function(signal, axes) {
      found <- changes(axes)
      cross_multiply(found$v, found$solved, job) * (quadratic_form / found$size / signal)
    }
    left_out <- function() {
      known <- if (derivatives) inverse else search_inverse(system, mu, y, "diagonal", job)
      list(
        residuals = alpha / known$diagonal / (system$roots %||% 1),
        leverages = 1 - mu * known$diagonal
      )
    }
    list(
      log_determinant = inverse$log_determinant,
      n_free = nrow(y) - ncol(system$q),
      quadratic_form = quadratic_form,
      n_tied = observation_count(design) - nrow(y),
      within = 0,
      gradient = gradient,
      information = if (!toeplitz) information,
      left_out = left_out,
      optimism = if (!toeplitz) {
        function(axes, ...) tuning_optimism(changes(axes), inverse, mu, row_counts(design), ...)
      }
    )
  }
  structure(engine, derivatives = if (toeplitz) 1 else 2)
}

# The design in order and from 0, if it has one evenly spaced predictor and no weights.
even_series <- function(design) {
  if (identical(unname(design$recipe$columns$kind), "numeric") && is.null(design$weights)) {
    design <- design_subset(design, order(design$x))
    away <- design$x - design$x[1]
    design$x[] <- seq(0, max(away), length.out = length(away))
    if (all(abs(away - design$x) < 1e-9 * design$x[2], length(away) > 2)) design
  }
}

# How many times larger the leave-one-out squared error would be, had each row been left out of the
# tuning too. Without row i, one Newton step moves the parameters, and with them the row's residual,
# by the share `leverages[i]` (the infinitesimal jackknife). `curvature` is that of the search's
# objective, and `n_responses` counts the response's independent columns.
tuning_optimism <- function(changes, inverse, mu, counts, curvature, n_responses) {
  diagonal <- copy_diagonal(inverse, mu, counts)
  errors <- changes$alpha / diagonal
  moves <- changes$solved[, seq_len(nrow(curvature)), drop = FALSE]
  # A change in proportion to alpha moves a row's predicted variance, and not its prediction.
  moves <- moves - outer(changes$alpha, colSums(moves * errors) / sum(changes$alpha * errors))
  spread <- tryCatch(rowSums((moves %*% solve(curvature)) * moves), error = function(error) NaN)
  leverages <- 2 * spread / counts / (n_responses * changes$size * diagonal)
  squares <- rowSums(inverse$alpha^2) / diagonal^2
  optimism <- sum(squares * (1 + pmin(pmax(leverages, 0), 1))^2) / sum(squares)
  if (is.finite(optimism)) optimism else 1
}
