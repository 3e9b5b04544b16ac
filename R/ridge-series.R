# Ridge's default for a time series: a structural kernel (R/kernel-structural.R) in place of the
# blend, through the same search and the same choice of noise.

# Whether the call leaves a date or a `ts` to the package.
chooses_seasons <- function(design, model, request) {
  all(
    isTRUE(model$chose_kernel),
    is.null(c(request$bandwidth, request$lambda)),
    isTRUE(request$criterion$auto),
    request$search == "auto",
    !is.factor(design$y) || !is.null(model$family),
    !is_multinomial(model$family),
    is.null(design$shards)
  )
}

# `design$seasons` (R/model-seasons.R) for a call that is no series. A fit's kernel that is passed
# back brings its own.
other_seasons <- function(design, model, request) {
  is_free <- model$solver == "auto" && model$penalty == "rkhs" && is.null(model$rank)
  found <- if (is_free && chooses_seasons(design, model, request)) {
    hinted_seasons(design, model$family)
  } else if (is_free) {
    lapply(season_leaves(request$kernels[[1]]), function(leaf) list(kernel = leaf))
  }
  if (length(found) > 0) found
}

# The structural kernel, or NULL where the call is not a default fit of a series.
series_kernel <- function(design, model, request) {
  column <- if (model$intercept && chooses_seasons(design, model, request)) series_column(design)
  n_times <- if (!is.null(column)) length(unique(design$x[, column]))
  if (!isTRUE(n_times >= least_series_rows)) {
    return(NULL)
  }
  seasons <- candidate_seasons(design, column, model$family)
  swings <- n_times >= least_serial_rows && is.null(design$correlation)
  kernel <- structural_kernel(design, column, seasons, swings)
  if (has_structural_solver(kernel, list(design = design, model = model))) kernel
}

# `fit_with(request)` fits. A `ts` that states a season is a series, and so are dates that have a
# steady one. Other series may follow a smooth curve, a peak or a cycle of their own, which the
# blend fits better. So they are fitted both ways.
fit_series <- function(kernel, request, design, fit_with) {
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
