# Ridge's default for a time series: a structural kernel (R/kernel-structural.R) in place of the
# blend, through the same search and the same choice of noise.

# That kernel, or NULL where the call is not a default fit of a series.
series_kernel <- function(design, model, request) {
  is_default <- all(
    isTRUE(model$chose_kernel),
    is.null(c(request$bandwidth, request$lambda)),
    isTRUE(request$criterion$auto),
    request$search == "auto",
    model$intercept,
    !is.factor(design$y) || !is.null(model$family),
    !is_multinomial(model$family),
    is.null(design$shards)
  )
  column <- if (is_default) series_column(design)
  if (is_default && is.null(column)) {
    announce_unfitted_seasons(design, model$family)
  }
  n_times <- if (!is.null(column)) length(unique(design$x[, column]))
  if (!isTRUE(n_times >= least_series_rows)) {
    return(NULL)
  }
  seasons <- candidate_seasons(design, column, model$family)
  swings <- n_times >= least_serial_rows && is.null(design$correlation)
  kernel <- structural_kernel(design, column, seasons, swings)
  if (has_structural_solver(kernel, list(design = design, model = model))) kernel
}

# A curve or a surface in a date has no seasons, so its forecast would be level where they are plain
# to see.
announce_unfitted_seasons <- function(design, family) {
  curved <- variable_columns(design, unlist(term_variables(design)$parts))
  is_named <- any(lengths(lapply(design$additive$parts, `[[`, "kernel")) > 0)
  for (column in Filter(function(j) !is_named && is_dated(design$recipe, j), curved)) {
    if (length(unique(design$x[, column])) < least_serial_rows) {
      next
    }
    series <- series_changes(design, column, family)
    is_plain <- function(season) {
      max(harmonic_powers(season, utils::head(season$harmonics, 2), series)$ratio) > 30
    }
    seasons <- Filter(is_plain, candidate_seasons(design, column, family))
    name <- design$recipe$columns$name[column]
    if (length(seasons) > 0) {
      inform(
        "seasons",
        "`",
        name,
        "` has a ",
        seasons[[1]]$label,
        ", which this model cannot forecast. For that, `k(",
        name,
        ")` must be the only `k()` or `(1 | id)` term, with no `by` and no missing times."
      )
    }
  }
}

# `fit_with(request)` fits. A `ts` that states a season is a series, and so are dates that have a
# steady one. Other series may follow a smooth curve, a peak or a cycle of their own, which the
# blend fits better. So they are fitted both ways.
fit_series <- function(kernel, request, design, fit_with) {
  if (is.null(kernel)) {
    return(fit_with(request))
  }
  series <- holding_conditions(fit_with(replace(request, "kernels", list(list(kernel)))))
  if (length(design$periods) > 0 || has_steady_season(series$value$kernel)) {
    return(released(series))
  }
  plain <- holding_conditions(fit_with(request))
  released(if (is_better_as_series(series$value, plain$value)) series else plain)
}

# A season that drifts quickly can imitate any wave.
has_steady_season <- function(kernel) {
  cycles <- function(part) {
    leaves <- kernel_leaves(part)
    leaves[[2]]$bandwidth / leaves[[1]]$cycle$period
  }
  any(vapply(kernel$parts[part_roles(kernel) == "season"], cycles, 0) >= least_steady_cycles)
}

least_steady_cycles <- 15

# A drifting season must predict the rows that are left out better than the `plain` fit does. With
# no season the series must wander, and the structural kernel then forecasts better. The plain fit
# shows that by errors that hardly fade, by a rough kernel, or by following the rows closely while
# it predicts them hardly better.
is_better_as_series <- function(series, plain) {
  left_out <- function(fit) (fit$cv_error %||% NA) / fit_optimism(fit)
  if (length(kernel_seasons(series$kernel)) > 0) {
    return(!isTRUE(left_out(series) > left_out(plain)))
  }
  if (is_correlated(plain$noise)) {
    return(plain$noise$rho > 0.9)
  }
  is_rough <- isTRUE(plain$kernel$nu < 2)
  is_close <- isTRUE(series$df > 0.3 * series$n_rows)
  is_rough &&
    !has_learned_warp(plain$kernel) ||
    is_close && (is_rough || isTRUE(left_out(series) < 1.05 * left_out(plain)))
}

# For `summary()`: each part's variance over the noise's, and how long it lasts.
structural_table <- function(fit) {
  kernel <- fit$kernel
  if (!is_structural(kernel)) {
    return(NULL)
  }
  noise <- noise_ratio(list(design = fit$design, n_rows = fit$n_rows, model = fit), fit$lambda)
  lasts <- function(part) utils::tail(c(Inf, unlist(bandwidth(part))), 1)
  data.frame(
    signal_to_noise = vapply(kernel$parts, `[[`, 0, "multiple") /
      noise,
    range = vapply(kernel$parts, lasts, 0),
    row.names = strsplit(structural_label(kernel), " + ", fixed = TRUE)[[1]]
  )
}
