# What R/regression-generics.R asks of a ridge fit.

#' @export
estimate_at.kernel_ridge <- function(fit, x, job) {
  evaluate_solution(fit, fit$design, fit, x, job) + rep(fit$centre, each = nrow(x))
}

# Runs `work(system, y)` on the fit's linear system. For a likelihood, that is the weighted
# least-squares problem of the last Newton step. `points` is the number of right-hand sides to come.
with_fit_system <- function(fit, job, work, points = Inf) {
  design <- fit$design
  count <- nrow(design$x)
  # One factorisation costs as much as iterating for about n / 600 right-hand sides.
  if (fit$solver == "cg" && 600 * points > count && direct_bytes(fit, count) <= job$memory) {
    fit$solver <- "direct"
  }
  if (fit$solver == "direct") {
    require_direct_memory(fit, count, job, "Factorising")
  }
  y <- if (is.null(fit$family)) ridge_response(fit, design)
  if (!is.null(fit$family)) {
    working <- linearise(likelihood_rows(fit, design), estimate_training(fit, job))
    design$weights <- working$weights[, 1]
    y <- working$response
  }
  # A preconditioner draws random numbers, which a method of a fit must not use up.
  with_preserved_seed(with_system(fit, design, fit$count * fit$lambda, job, function(system) {
    work(system, y)
  }))
}

#' @export
estimate_left_out.kernel_ridge <- function(fit, job) {
  if (!is.null(fit$family)) {
    return(likelihood_left_out(fit, job, copy_groups(fit))$link)
  }
  with_fit_system(fit, job, function(system, y) {
    y - system$left_out(y, copy_groups(fit))$residuals + rep(fit$centre, each = nrow(y))
  })
}

#' @export
leverages.kernel_ridge <- function(fit, job) {
  if (!is.null(fit$family)) {
    return(likelihood_left_out(fit, job)$leverages)
  }
  with_fit_system(fit, job, function(system, y) system$left_out(y[, 1, drop = FALSE])$leverages)
}

#' @export
weights_at.kernel_ridge <- function(fit, x, job) {
  if (!is.null(fit$family)) {
    abort(
      "unsupported",
      "A fit with a `family` is not linear in the response, so it has no weights."
    )
  }
  with_fit_system(fit, job, function(system, y) system$weights(x), nrow(x))
}

#' @export
uncertainty_at.kernel_ridge <- function(fit, x, job) {
  if (isTRUE(job$at_a_glance) && !is_primal(fit) && fit$count > 6000) {
    abort("unsupported", "The band would take longer than the fit.")
  }
  # The second of two classes is the curve.
  work <- function(system, y) {
    system$uncertainty(
      y[, ncol(y), drop = FALSE],
      x,
      if (!is.null(fit$family)) dispersion(fit, job)
    )
  }
  found <- with_fit_system(fit, job, work, nrow(x))
  list(
    se = sqrt(found$variance),
    noise_sd = rep(sqrt(found$noise), nrow(x)),
    df = if (found$noise > 0) found$interval_df else Inf,
    scale = sqrt(found$noise)
  )
}

#' @export
slopes_at.kernel_ridge <- function(fit, x, job) {
  alpha <- fit$alpha[, ncol(fit$alpha)]
  columns <- kernel_columns(fit, fit$design, x)
  slopes <- if (fit$solver == "features") {
    feature_slopes(fit$map, x, alpha, job)
  } else {
    core_gram_slopes(columns$spec, x, columns$centres, alpha, job)
  }
  slopes + basis_slopes(fit$basis, x, fit$beta[, ncol(fit$beta)])
}

# The fit to the two classes in the columns `pair`, where no row has another. A multinomial's log
# odds are then split evenly between two functions, which halves their penalty.
ridge_of_pair <- function(fit, pair) {
  parts <- c("alpha", "beta")
  fit[parts] <- lapply(fit[parts], function(values) values[, pair, drop = FALSE])
  if (is.null(fit$family)) {
    fit$centre <- fit$centre[pair]
    return(fit)
  }
  fit[parts] <- lapply(fit[parts], `%*%`, c(-1, 1))
  replace(fit, c("family", "lambda", "df"), list(stats::binomial(), fit$lambda / 2, NULL))
}
