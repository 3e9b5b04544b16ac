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
      scales$relative <- row_variances(fit, known_noise(fit, system, y, job), job)
    } else {
      warn_if_overdispersed(fit, scales)
    }
    covariances <- functional_covariances(fit, system, functionals, scales, job)
    list(covariances = covariances, df = min(df, fit$noise$df, Inf))
  })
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
