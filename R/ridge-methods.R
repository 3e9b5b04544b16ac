# What R/regression-generics.R asks of a ridge fit.

#' @export
estimate_at.kernel_ridge <- function(fit, x, job) {
  evaluate_solution(fit, fit$design, fit, x, job) + rep(fit$centre, each = nrow(x))
}

# Runs `work(system, y)` on the fit's linear system. For a loss that is not quadratic, that is the
# weighted least-squares problem of the fit's `working` rows, or else of the last Newton step.
# Another `model` may take the fit's place.
with_fit_system <- function(fit, job, work, model = fit) {
  design <- fit$design
  require_solver_memory(fit, nrow(design$x), job, "Factorising")
  loss <- as_loss(fit$family)
  y <- if (loss$quadratic) centred_response(fit, design)
  if (!loss$quadratic) {
    working <- fit$working %||%
      working_problem(loss, loss$rows(design), estimate_training(fit, job))
    design$weights <- working$weights[, 1]
    y <- working$response
  }
  # A preconditioner draws random numbers, which a method of a fit must not use up.
  with_preserved_seed(
    with_system(model, design, fit$n_rows * fit$lambda, job, function(system) work(system, y)),
    seed = 1
  )
}

# Each row's linear predictor `eta` without it or its group, and the `leverages`. A Newton step
# takes the loss's expected curvatures, or else those that `curvatures_of(rows, eta)` gives.
ridge_left_out <- function(fit, job, groups = NULL, curvatures_of = NULL) {
  fit <- asked_about(fit, job)
  loss <- as_loss(fit$family)
  if (loss$quadratic || !is.null(fit$working)) {
    return(with_fit_system(fit, job, function(system, y) {
      found <- system$left_out(y, groups)
      c(found, list(eta = y - found$residuals + rep(fit$centre, each = nrow(y))))
    }))
  }
  rows <- loss$rows(fit$design)
  eta <- estimate_training(fit, job)
  weights <- if (is.null(curvatures_of)) {
    working_problem(loss, rows, eta)$weights
  } else {
    curvatures_of(rows, eta)
  }
  systems <- class_systems(fit, fit$design, weights, fit$n_rows * fit$lambda, job)
  on.exit(systems$close())
  approximate_left_out(systems, loss, rows, eta, groups)
}

#' @export
estimate_left_out.kernel_ridge <- function(fit, job) {
  groups <- tuned_duplicates(fit)
  if (has_loss(fit) && is_rounded(fit$loss)) {
    with_constants(fit$loss, ridge_left_out(fit, job, groups, own_curvatures)$eta)
  } else {
    ridge_left_out(fit, job, groups)$eta
  }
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
# it is divided by the observations less those. A wild row adds nothing to it, and so does not
# count.
counted_scales <- function(scales, fit) {
  n_wild <- length(fit$noise[["wild"]])
  if (n_wild > 0) {
    scales[c("noise", "signal")] <- lapply(
      scales[c("noise", "signal")],
      `/`,
      1 - n_wild / fit$n_rows
    )
  }
  if (is.null(fit$design$counts)) {
    return(scales)
  }
  scales$interval_df <- max(total_observations(fit$design) - scales$df, 1)
  scales$noise <- scales$noise * max(fit$n_rows - scales$df, 0) / scales$interval_df
  scales$signal <- min(scales$signal, scales$noise / (fit$n_rows * fit$lambda), na.rm = TRUE)
  scales
}

# A dispersion that the loss does not fix is Pearson's. Classes cannot vary more than it allows.
newton_scales <- function(fit, system, y, job) {
  loss <- as_loss(fit$family)
  df <- fit$df
  noise <- loss$dispersion(fit$design) %||% fit$working$dispersion
  pearson <- NULL
  rows <- loss$rows(fit$design)
  if (
    is.null(loss$dispersion(fit$design)) ||
      !all(rows$response %in% 0:1) && is.null(fit$design$correlation)
  ) {
    working <- working_problem(loss, rows, estimate_training(fit, job))
    df <- df %||% system$df()
    residual_df <- max(total_observations(fit$design) - df, 1)
    pearson <- mean(working$gradient^2 / working$weights) * fit$n_rows / residual_df
  }
  scales <- replace(system$scales(y, noise %||% pearson), "df", list(df))
  if (is.null(loss$dispersion(fit$design)) && !has_loss(fit)) {
    scales$interval_df <- residual_df
  }
  c(scales, pearson = if (!is.null(loss$dispersion(fit$design))) pearson)
}

# The likelihood's evaluations are no map of the error, so the plot scores a grid of its own.
#' @export
with_errors_around.kernel_ridge <- function(fit, job) {
  is_mapped <- !is.null(fit$searched$decided) && !has_loss(fit) && is.null(fit$design$correlation)
  varied <- if (is_mapped) intersect(c("bandwidth", "lambda"), chosen_names(fit$tuning))
  if (length(varied) == 0) {
    return(fit)
  }
  design <- fit$design
  model <- replace(fit, c("map", "rank"), list(NULL))
  model <- exact_model(with_response(model, design), fit$kernel, design, fit$algorithm == "kalman")
  quadratic <- as_loss(fit$family)$quadratic
  size <- if (solver_class(model)$linear) 1e5 else most_mapped_rows / if (quadratic) 1 else 2
  if (fit$algorithm == "structural") {
    size <- structural_sizes(structural_states(fit$kernel))[1]
  }
  part <- tuning_sample(design, fit$criterion, size)
  objective <- criterion_objective(model, part$design, part$criterion, job, 1e-3)
  away <- seq(1, -1, length.out = if (length(varied) == 1) 21 else 7)
  grid <- expand.grid(
    lambda = 1000^(away * "lambda" %in% varied),
    bandwidth = 4^(away * "bandwidth" %in% varied)
  )
  grid <- unique(grid)
  columns <- design$recipe$columns
  widths <- kernel_bandwidths(fit$kernel, columns)$value
  score <- function(bandwidth, lambda) {
    c(objective(
      with_bandwidths(fit$kernel, columns, bandwidth * widths),
      fit$n_rows * fit$lambda * lambda
    ))
  }
  tuning <- data.frame(
    lambda = fit$lambda * grid$lambda,
    score = mapply(score, grid$bandwidth, grid$lambda)
  )
  names <- paste0("bandwidth", if (length(widths) > 1) seq_along(widths))[seq_along(widths)]
  tuning[names] <- lapply(widths, `*`, grid$bandwidth)
  replace(fit, c("tuning", "score"), list(tuning, tuning$score[(nrow(grid) + 1) / 2]))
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
