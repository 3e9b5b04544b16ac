# The system (see R/solver-class.R) of R/solver-primal.R at one penalty. Where the normal matrix is
# estimated from a sample of rows, so are the leverages and standard errors.
primal_system <- function(state, design, moments, mu, job) {
  space <- state$space
  shifts <- primal_shifts(state, mu)
  kept <- NULL
  factor <- function() kept <<- kept %||% primal_factor(state$gram, shifts, job)
  weights <- design_weights(design)
  coefficients <- function(y, start = NULL) {
    if (state$exact) {
      return(solve_factor(factor(), moments(y), job))
    }
    solve_primal(state, state$gram, moments(y), mu, job, job$cg_tolerance, start)
  }
  df <- function() length(shifts) - sum(shifts * core_inverse_diagonal(factor(), job))
  # `work(z, rows)` for chunks of `x`, where z = Z solve(t(chol(Z' W Z + mu I))).
  over_chunks <- function(x, work) {
    chunks <- row_chunks(nrow(x), max(192, 2^22 %/% space$rank))
    parts <- lapply(chunks, function(rows) {
      job$report(rows[1] / nrow(x))
      work(space$at(x[rows, , drop = FALSE]), rows)
    })
    do.call(rbind, parts)
  }
  whitened <- function(z) core_whiten_rows(factor(), z, job)
  residuals <- function(y, solution, rows) {
    x <- design$x[rows, , drop = FALSE]
    y[rows, , drop = FALSE] - evaluate_solution(state$model, design, solution, x, job)
  }
  # For the rows combined so that their errors are independent.
  decorrelated_left_out <- function(y, groups) {
    require_memory(3 * 8 * nrow(y) * space$rank, job, "Leaving out groups", "Use a lower `rank`")
    plain <- residuals(y, space$solution(coefficients(y)), seq_len(nrow(y)))
    z <- decorrelated(design, whitened(space$at(design$x)))
    list(
      residuals = left_out_by_hat(z, decorrelated(design, plain), groups, job) / sqrt(weights),
      leverages = rowSums(z^2)
    )
  }
  weights_of <- function(v) {
    precision_times(
      design,
      evaluate_solution(state$model, design, space$solution(v), design$x, job)
    )
  }

  list(
    solve = function(y, start = NULL, alone = FALSE) {
      v <- coefficients(y, start)
      c(space$solution(v), list(convergence = attr(v, "convergence")))
    },
    df = df,
    # What R/engine-likelihood.R needs, where the features are the whole kernel.
    likelihood = function(y) {
      solution <- space$solution(coefficients(y))
      penalised <- seq_len(space$rank)
      squares <- sum(weights * residuals(y, solution, seq_len(nrow(y)))^2)
      n_free <- nrow(y) - nrow(solution$beta)
      list(
        log_determinant = 2 *
          sum(log(core_stored_diagonal(factor()))) -
          sum(log(shifts[penalised]), log(diag(state$gram)[-penalised]), -n_free * log(mu)),
        n_free = n_free,
        quadratic_form = (squares + sum(shifts[penalised] * solution$alpha^2)) / ncol(y) / mu
      )
    },
    left_out = function(y, groups = NULL) {
      plain <- residuals(y, space$solution(coefficients(y)), seq_len(nrow(y)))
      if (!is.null(design$correlation)) {
        return(correlated_left_out(design, whitened(space$at(design$x)), plain))
      }
      if (is.null(groups)) {
        leverages <- weights *
          over_chunks(design$x, function(z, rows) cbind(rowSums(whitened(z)^2)))
        leverages <- pmin(as.vector(leverages), 1 - 1e-12)
        return(list(residuals = plain / (1 - leverages), leverages = leverages))
      }
      decorrelated_left_out(y, groups)
    },
    decorrelated_left_out = decorrelated_left_out,
    weights = function(x) {
      v <- solve_primal(state, state$gram, t(space$at(x)), mu, job, job$cg_tolerance)
      t(weights_of(v))
    },
    functionals = function(loadings, with_weights) {
      z <- space$whiten(rbind(loadings$cross, loadings$basis))
      v <- solve_factor(factor(), z, job)
      top <- seq_len(space$rank)
      list(
        by_noise = function(own) {
          cross_multiply(z[, own, drop = FALSE], v[, own, drop = FALSE], job)
        },
        explained = function(own) {
          part <- z[top, own, drop = FALSE]
          cross_multiply(part, part, job)
        },
        weights = if (with_weights) weights_of(v)
      )
    },
    sums_at = space$sums_at,
    posterior = function(scales) {
      root <- solve_upper(factor(), diag(length(shifts)), job)
      if (!is.null(scales$relative)) {
        z <- weights_of(root)
        more <- core_eigen(excess_covariance(design, z, scales$relative, job), TRUE)
        root <- multiply(root, scale_columns(more$vectors, sqrt(pmax(1 + more$values, 0))), job)
      }
      space$solution(sqrt(scales$noise) * root)
    },
    # The part's kernel among the whitened functions, times each one's share of the fit.
    part_df = function(gram) {
      top <- seq_len(space$rank)
      padded <- function(v) rbind(v, matrix(0, length(shifts) - space$rank, ncol(v)))
      part <- space$whiten(padded(t(space$whiten(padded(gram))[top, , drop = FALSE])))
      sum(diag(part) - shifts[top] * diag(solve_factor(factor(), part, job)))
    },
    # The model is a fit here, and its own coefficients save a pass over the rows.
    scales = function(y, noise = NULL) {
      fit <- state$model
      fit[c("alpha", "beta")] <- lapply(fit[c("alpha", "beta")], function(v) {
        v[, ncol(v), drop = FALSE]
      })
      df <- df()
      t_df <- NULL
      if (is.null(noise)) {
        t_df <- interval_df(state$rows$n_rows - df, state$rows$n_rows, function() {
          z <- t(decorrelated(design, whitened(space$at(design$x))))
          sum((diag(ncol(z)) - cross_multiply(z, z, job))^2)
        })
        rows <- scattered(nrow(y), if (is_pivoted(fit)) Inf else 50000)
        errors <- residuals(y, fit, rows)
        squares <- if (is_pivoted(fit)) decorrelated(design, errors)^2 else weights[rows] * errors^2
        noise <- sum(squares) / sum(weights[rows]) / max(1 - df / state$rows$n_rows, 1e-8)
      }
      norm <- sum(solver_class(fit)$norms(fit, job))
      signal <- min(noise / shifts[1], if (!is_pivoted(fit)) norm / max(df - nrow(fit$beta), 1))
      list(noise = noise, signal = signal, df = df, interval_df = t_df)
    },
    variance = function(x, scales) {
      as.vector(over_chunks(x, function(z, rows) {
        missed <- unexplained_variance(state$model, design, x[rows, , drop = FALSE], z, job)
        cbind(scales$noise * rowSums(whitened(z)^2) + scales$signal * missed)
      }))
    },
    close = function() if (!is.null(kept)) core_release(kept)
  )
}

# To leave a row out is to replace it by what the others predict of it, error and all. The smoother
# matrix is z z' times the errors' precision.
correlated_left_out <- function(design, z, residuals) {
  weighted <- precision_times(design, z)
  leverages <- rowSums(z * weighted)
  surprises <- precision_times(design, residuals) /
    (precision_diagonal(design) - rowSums(weighted^2))
  list(residuals = residuals + leverages * surprises, leverages = leverages)
}

# The prior variance at `x` that Nystrom's centres cannot express, which grows away from the data.
unexplained_variance <- function(model, design, x, z, job) {
  if (is_polynomial(model)) {
    return(new_level_variance(model, design, x, job))
  }
  if (model$algorithm != "nystrom" || model$penalty == "coef") {
    return(0)
  }
  explained <- rowSums(z[, seq_len(nrow(model$map$centres)), drop = FALSE]^2)
  pmax(core_gram_diagonal(model_spec(model, design), x, job) - explained, 0)
}

# A polynomial has no features for a new level. Their variance is what it does not share with
# another new level.
new_level_variance <- function(model, design, x, job) {
  known <- apply(model$map$powers, 2, max)
  new <- t(t(x) > known & model$map$factors)
  vapply(
    seq_len(nrow(x)),
    function(i) {
      if (!any(new[i, ])) {
        return(0)
      }
      pair <- rbind(x[i, ], x[i, ] + new[i, ])
      -diff(core_gram(model_spec(model, design), pair, NULL, job)[, 1])
    },
    0
  )
}
