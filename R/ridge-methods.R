# What R/regression-generics.R asks of a ridge fit.

#' @export
estimate_at.kernel_ridge <- function(fit, x, job) {
  evaluate_solution(fit, fit$design, fit, x, job) + rep(fit$centre, each = nrow(x))
}

# Runs `work(system, y)` on the fit's linear system. For a loss that is not quadratic, that is the
# weighted least-squares problem of the last Newton step. Another `model` may take the fit's place.
with_fit_system <- function(fit, job, work, model = fit) {
  design <- fit$design
  require_solver_memory(fit, nrow(design$x), job, "Factorising")
  loss <- as_loss(fit$family)
  y <- if (loss$quadratic) centred_response(fit, design)
  if (!loss$quadratic) {
    working <- working_problem(loss, loss$rows(design), estimate_training(fit, job))
    design$weights <- working$weights[, 1]
    y <- working$response
  }
  # A preconditioner draws random numbers, which a method of a fit must not use up.
  with_preserved_seed(
    with_system(model, design, fit$count * fit$lambda, job, function(system) work(system, y)),
    seed = 1
  )
}

# The fit with the solver for a question about so many `points`.
asked_about <- function(fit, job, points = Inf) choose_solver(fit, "method", fit$count, job, points)

# Each row's linear predictor `eta` without it or its group, and the `leverages`.
ridge_left_out <- function(fit, job, groups = NULL) {
  fit <- asked_about(fit, job)
  loss <- as_loss(fit$family)
  if (loss$quadratic) {
    return(with_fit_system(fit, job, function(system, y) {
      found <- system$left_out(y, groups)
      c(found, list(eta = y - found$residuals + rep(fit$centre, each = nrow(y))))
    }))
  }
  rows <- loss$rows(fit$design)
  eta <- estimate_training(fit, job)
  weights <- working_problem(loss, rows, eta)$weights
  systems <- class_systems(fit, fit$design, weights, fit$count * fit$lambda, job)
  on.exit(systems$close())
  approximate_left_out(systems, loss, rows, eta, groups)
}

#' @export
estimate_left_out.kernel_ridge <- function(fit, job) {
  ridge_left_out(fit, job, tuned_duplicates(fit))$eta
}

#' @export
leverages.kernel_ridge <- function(fit, job) ridge_left_out(fit, job)$leverages

#' @export
weights_at.kernel_ridge <- function(fit, x, job) {
  if (!as_loss(fit$family)$quadratic) {
    abort(
      "unsupported",
      "A fit with a `family` or `loss` is not linear in the response, so it has no weights."
    )
  }
  with_fit_system(asked_about(fit, job, nrow(x)), job, function(system, y) system$weights(x))
}

# The `scales` of R/solver-class.R, which cost about as much as the fit and so are found once. Of
# two classes, the second is the curve. `system` and `y` save opening them again.
ridge_scales <- function(fit, job, system = NULL, y = NULL) {
  key <- fit_key(fit, job)
  estimate <- function(system, y) {
    y <- y[, ncol(y), drop = FALSE]
    if (as_loss(fit$family)$quadratic) {
      counted_scales(system$scales(y), fit)
    } else {
      newton_scales(fit, system, y, job)
    }
  }
  remembered(key, if (is.null(system)) with_fit_system(fit, job, estimate) else estimate(system, y))
}

# A system divides the residual sum of squares by the rows less the degrees of freedom. With counts
# it is divided by the observations less those.
counted_scales <- function(scales, fit) {
  if (is.null(fit$design$counts)) {
    return(scales)
  }
  scales$interval_df <- max(total_observations(fit$design) - scales$df, 1)
  scales$noise <- scales$noise * max(fit$count - scales$df, 0) / scales$interval_df
  scales$signal <- min(scales$signal, scales$noise / (fit$count * fit$lambda), na.rm = TRUE)
  scales
}

# A dispersion that the loss does not fix is Pearson's. Classes cannot vary more than it allows.
newton_scales <- function(fit, system, y, job) {
  loss <- as_loss(fit$family)
  df <- fit$df
  noise <- loss$dispersion(fit$design)
  pearson <- NULL
  rows <- loss$rows(fit$design)
  if (is.null(noise) || !all(rows$response %in% 0:1)) {
    working <- working_problem(loss, rows, estimate_training(fit, job))
    df <- df %||% system$df()
    residual_df <- max(total_observations(fit$design) - df, 1)
    pearson <- mean(working$gradient^2 / working$weights) * fit$count / residual_df
  }
  c(replace(system$scales(y, noise %||% pearson), "df", list(df)), pearson = pearson)
}

#' @export
uncertainty_at.kernel_ridge <- function(fit, x, job) {
  refuse_slow_band(fit, job)
  fit <- asked_about(fit, job, nrow(x))
  with_fit_system(fit, job, function(system, y) {
    scales <- ridge_scales(fit, job, system, y)
    if (as_loss(fit$family)$quadratic) {
      return(noisy_uncertainty(fit, system, y, x, scales, job))
    }
    warn_if_overdispersed(fit, scales)
    scale <- sqrt(scales$noise * mean_count(fit$design))
    list(
      se = sqrt(system$variance(x, scales)),
      noise_sd = rep(scale, nrow(x)),
      df = if (scales$noise > 0) scales$interval_df %||% Inf else Inf,
      scale = scale
    )
  })
}

#' @export
slopes_at.kernel_ridge <- function(fit, x, job) {
  solver_class(fit)$slopes(fit, fit$design, fit, x, job)
}

# A multinomial's log odds are split evenly between two functions, which halves their penalty.
#' @export
fit_of_pair.kernel_ridge <- function(fit, pair) {
  parts <- c("alpha", "beta")
  fit[parts] <- lapply(fit[parts], function(values) values[, pair, drop = FALSE])
  if (is_least_squares(fit)) {
    fit$centre <- fit$centre[pair]
    return(fit)
  }
  fit[parts] <- lapply(fit[parts], `%*%`, c(-1, 1))
  replace(fit, c("family", "lambda", "df"), list(stats::binomial(), fit$lambda / 2, NULL))
}
