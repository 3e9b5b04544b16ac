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
    # As in `lme4::glmer()`, a known dispersion gives normal intervals.
    grouped <- isTRUE(df < Inf) &&
      any(unlist(lapply(functionals, `[[`, "without")) %in% random_terms(fit))
    functionals <- lapply(functionals, function(one) {
      replace(one, "spec", list(without_terms(fit, one$without)[["spec"]]))
    })
    found <- functional_covariances(fit, system, y[, ncol(y)], functionals, scales, job, grouped)
    list(
      covariances = lapply(found, `[[`, "covariance"),
      shifts = unlist(lapply(found, `[[`, "shift")),
      df = min(df, fit$noise$df, Inf),
      between = if (grouped) between_groups(fit, functionals, found, scales$signal, job)
    )
  })
}

# For each functional, the matrix that `grouped_df()` needs. The estimates are sums of the responses
# with the `weights` that were `found`, so they hold each group's effect times its rows' weights.
between_groups <- function(fit, functionals, found, signal, job) {
  x <- fit$design$x
  dfs <- pmax(part_dfs(fit, job), 1e-8)
  of_term <- function(j, weights) {
    part <- fit$mixed$parts[[j]]
    factors <- Filter(
      function(k) fit$design$recipe$columns$kind[k] != "numeric",
      c(part$columns, part$by)
    )
    sizes <- sqrt(core_gram_diagonal(part_spec(fit, j), x, job))
    if (!all(part$by %in% factors)) {
      sizes <- sizes * sign(x[, part$by])
    }
    totals <- rowsum(sizes * weights, distinct_row_ids(x[, factors, drop = FALSE]))
    signal * cross_multiply(totals, totals, job) / dfs[j]
  }
  Map(
    function(functional, found) {
      terms <- intersect(functional$without, random_terms(fit))
      Reduce(`+`, lapply(terms, of_term, found$weights), 0 * found$covariance)
    },
    functionals,
    found
  )
}

# An average or a coefficient weighs many rows, so where the variance changes it needs no model of
# how. As in a sandwich estimate, each row has its own squared residual, raised by its leverage.
row_squares <- function(fit, noise, system, y, job) {
  if (is.null(noise$model)) {
    return(NULL)
  }
  design <- fit$design
  counts <- row_counts(design)
  if (nrow(y) > most_scored_rows(TRUE)) {
    squares <- copy_weights(design) *
      take_last_column(response_less_offset(design) - estimate_training(fit, job))^2
    return(squares / stats::weighted.mean(squares, counts))
  }
  left_out <- system$left_out(y)
  shares <- pmax(1 - left_out$leverages / counts, 1e-9)
  squares <- copy_weights(design) * take_last_column(left_out$residuals)^2 * shares
  raised <- pmin(stats::weighted.mean(shares, counts) / shares, 4)
  squares / stats::weighted.mean(squares, counts * shares) * raised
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
