# The covariance of a ridge fit's functionals, with the same noise as its intervals have.

#' @export
covariances_of.kernel_ridge <- function(fit, functionals, job) {
  refuse_slow_band(fit, job, c("direct", "cg", "vecchia"))
  sizes <- vapply(functionals, function(one) ncol(one$basis %||% one$coefs) %||% nrow(one$x), 0L)
  fit <- asked_about(solved_exactly(fit), job, sum(sizes))
  with_fit_system(fit, job, function(system, y) {
    scales <- ridge_scales(fit, job, system, y)
    df <- if (scales$noise > 0) scales$interval_df
    if (as_loss(fit$family)$quadratic) {
      noise <- known_noise(fit, system, y, job)
      first <- functionals[[1]]
      pointwise <- first$pointwise %||% is.null(first$basis %||% first$coefs)
      scales$relative <- if (pointwise) {
        row_variances(fit, noise, job)
      } else {
        row_squares(fit, noise, system, y, job)
      }
    } else {
      warn_if_overdispersed(fit, scales)
    }
    found <- functional_covariances(fit, system, y[, ncol(y)], functionals, scales, job)
    list(
      covariances = lapply(found, `[[`, "covariance"),
      shifts = unlist(lapply(found, `[[`, "shift")),
      df = min(df, fit$noise$df, Inf)
    )
  })
}

# The posterior of the coefficients of a primal model, which for any other is Nystrom's.
#' @export
error_functions.kernel_ridge <- function(fit, job) {
  design <- fit$design
  scales <- ridge_scales(asked_about(fit, job), job)
  if (as_loss(fit$family)$quadratic) {
    noise <- with_fit_system(fit, job, function(system, y) known_noise(fit, system, y, job))
    scales$relative <- row_variances(fit, noise, job)
  }
  model <- fit
  if (!is_primal(fit)) {
    pool <- design$x[scored_rows(design$x, most_pivoted_rows), , drop = FALSE]
    matrix <- list(spec = fit_spec(fit), x = pool)
    size <- max(core_gram_diagonal(matrix$spec, pool, job))
    pivots <- pivoted_cholesky(
      matrix,
      most_eigen_size,
      min(max(1e-3 * fit$lambda / size, 1e-11), 1e-4),
      job,
      FALSE
    )
    model[c("algorithm", "map")] <- list(
      "nystrom",
      list(centres = pool[pivots$rows, , drop = FALSE])
    )
  }
  if (nrow(model$map$centres %||% design$x) > most_eigen_size) {
    abort(
      "limit",
      "The fit has too many coefficients for this. Use `vcov = FALSE`, or `average_effects()`."
    )
  }
  roots <- with_fit_system(fit, job, model = model, function(system, y) system$posterior(scales))
  list(count = ncol(roots$alpha), at = function(x, job) {
    evaluate_solution(model, design, roots, x, job)
  })
}

# An average or a coefficient weighs many rows, so where the variance changes it needs no model of
# how. As in a sandwich estimate, each row has its own squared residual, raised by its leverage.
row_squares <- function(fit, noise, system, y, job) {
  if (is.null(noise$model)) {
    return(NULL)
  }
  design <- fit$design
  if (nrow(y) > most_scored_rows(TRUE)) {
    squares <- design_weights(design) *
      take_last_column(response_less_offset(design) - estimate_training(fit, job))^2
    return(squares / mean(squares))
  }
  left_out <- system$left_out(y)
  shares <- pmax(1 - left_out$leverages, 1e-9)
  squares <- design_weights(design) * take_last_column(left_out$residuals)^2 * shares
  squares / stats::weighted.mean(squares, shares) * pmin(mean(shares) / shares, 4)
}

refuse_slow_band <- function(fit, job, algorithms = c("direct", "cg")) {
  if (isTRUE(job$at_a_glance) && fit$algorithm %in% algorithms && fit$count > most_banded_rows) {
    abort("unsupported", "The band would take longer than the fit.")
  }
}

# Neighbours know nothing of distant pairs of rows, so such a fit's exact model answers for it.
solved_exactly <- function(fit) {
  if (!solver_class(fit)$local) {
    return(fit)
  }
  if (fit$count > most_iterated_rows) {
    abort(
      "unsupported",
      "Vecchia's solver has no joint errors for averages, tests, draws or simultaneous bands, and ",
      "an exact one takes at most ",
      count_of(most_iterated_rows, "row"),
      ". Refit with `solver = \"nystrom\"`, or with `k()` terms."
    )
  }
  with_coefficients(fit)
}
