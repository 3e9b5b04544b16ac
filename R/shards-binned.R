# Smoothers and densities over shards or a cluster. The fit is made from the design as usual, and
# then gains the `cells` of all the rows (R/shards-cells.R), from which it predicts.

# `kernels` and `bandwidth` are the fitter's arguments.
with_cells <- function(fit, data_source, kernels, bandwidth, job) {
  if (!is_spread(data_source)) {
    return(fit)
  }
  obstacle <- binning_obstacle(fit, bandwidth)
  if (!is.null(obstacle)) {
    decline_source(data_source, obstacle, "Leave it out, or fit a data frame in one process")
    return(fit)
  }
  rows <- source_rows(data_source, fit$design)
  if (!rows$whole) {
    fit[c("df", "cv_error")] <- list(NULL)
    fit <- if (is.null(bandwidth)) carry_bandwidths(fit, kernels) else fit
  }
  job$stage("Summing over the grid")
  fit$cells <- tryCatch(sum_over_cells(rows, fit, job), kernfit_error_grid = function(error) {
    decline_source(
      data_source,
      paste("a grid of more than", count_of(most_cells, "cell")),
      "Use a larger `bandwidth` or fewer predictors, or `kernel_ridge()`"
    )
    NULL
  })
  structure(fit, class = c(if (!is.null(fit$cells)) "kernfit_binned", class(fit)))
}

binning_obstacle <- function(fit, bandwidth) {
  if (is_neighbor_bandwidth(bandwidth)) {
    "`bw_neighbors()`"
  } else if (any(fit$logged, is_conditional(fit$design), !is.null(fit$kernel$correlation))) {
    "a density with a `transform`, a response or a full bandwidth matrix"
  } else if (!all(vapply(kernel_leaves(fit$kernel), has_bandwidth, NA))) {
    "a kernel that has no bandwidth"
  } else if (is_on_sphere(fit$kernel, fit$design$recipe$columns)) {
    "a kernel on the sphere"
  } else if (!is_least_squares(fit) && !is.null(fit$design$offset)) {
    "an `offset()` with a `family`"
  }
}

# With a bias of order h^q in d dimensions, the best bandwidth falls as n^(-1 / (2 q + d)) (Fan and
# Gijbels 1996), and the best weight of a factor's other levels as h^q (Racine and Li 2004).
carry_bandwidths <- function(fit, kernels) {
  design <- fit$design
  columns <- design$recipe$columns
  table <- kernel_bandwidths(fit$kernel, columns)
  widths <- table$value
  free <- is.na(given_bandwidths(fit, kernels, widths)) & is.finite(widths)
  if (!any(free)) {
    return(fit)
  }
  numeric <- columns$kind[table$column] == "numeric"
  order <- 2 * ((fit$degree %||% 0) %/% 2 + 1)
  dimension <- length(unique(table$column[numeric & is.finite(widths)]))
  share <- if (is.null(design$y)) effective_share(design) else nrow(design$x) / row_count(design)
  fit$shrunk <- share^(1 / (2 * order + dimension))
  # More rows do not fill the gaps between rounded values.
  compact <- any(leaf_types(fit$kernel) %in% compact_profiles)
  least <- apply(design$x, 2, rounding_step)[table$column] * if (compact) 1.1 else 0.5
  carried <- ifelse(
    numeric,
    pmax(widths * fit$shrunk, pmin(widths, least)),
    1 / sqrt(1 / widths^2 - 2 * order * log(fit$shrunk))
  )
  fit$kernel <- with_bandwidths(fit$kernel, columns, ifelse(free, carried, widths))
  fit
}

# A density's weights are sampling weights, so its rows count by their effective number. The sample
# is drawn without regard to them, and may miss the few that matter.
effective_share <- function(design) {
  sampled <- effective_rows(design)
  whole <- design$shards$effective_rows
  if (
    abs(log(sampled / whole * row_count(design) / nrow(design$x))) > log(4) ||
      sampled < min(50, whole / 2)
  ) {
    warn(
      "rows",
      "A few rows hold most of the weight, and the sample of the shards has too few of them to ",
      "choose a bandwidth well. Drop the negligible rows with `subset`, or give `bandwidth`."
    )
  }
  min(sampled / whole, 1)
}

# The bandwidths that came with the kernel that was chosen, and NA for the others.
given_bandwidths <- function(fit, kernels, widths) {
  for (kernel in kernels) {
    given <- kernel_bandwidths(kernel, fit$design$recipe$columns)$value
    alike <- kernel_label(kernel, FALSE) == kernel_label(fit$kernel, FALSE)
    if (alike && length(given) == length(widths) && all(given == widths, na.rm = TRUE)) {
      return(given)
    }
  }
  widths
}

# The design that has the cells as its rows. Any offset has been taken from their responses.
cell_design <- function(fit) {
  if (is.null(fit$cells)) {
    return(fit$design)
  }
  design <- c(fit$cells, fit$design["recipe"])
  design$unit <- if (!is.null(design[["unit"]])) design$unit * mean_count(fit$design)
  design
}

on_cells <- function(fit) replace(fit, "design", list(cell_design(fit)))

#' @export
estimate_at.kernfit_binned <- function(fit, x, job) estimate_at.kernel_smooth(on_cells(fit), x, job)

#' @export
estimate_training.kernfit_binned <- function(fit, job) estimate_at(fit, fit$design$x, job)

#' @export
slopes_at.kernfit_binned <- function(fit, x, job) slopes_at.kernel_smooth(on_cells(fit), x, job)

# As in R/smooth-uncertainty.R, but rows are so many that plain residuals serve for left-out ones.
#' @export
uncertainty_at.kernfit_binned <- function(fit, x, job) {
  if (is.null(fit$design$shards)) {
    return(NextMethod())
  }
  if (!is_least_squares(fit)) {
    abort(
      "unsupported",
      "A fit from shards with a `family` has no standard errors. Leave out `se.fit` and `interval`."
    )
  }
  data <- last_response(fit_data(on_cells(fit), job))
  setting <- fit_setting(fit)
  if (isTRUE(job$at_a_glance) && length(data$point) > 1e5) {
    abort("unsupported", "A band needs every cell's residual, which would take long.")
  }
  fitted <- local_fits(data, setting, data$points, job)$estimates
  squares <- cell_squares(fit$cells, data, fitted)
  squares$residuals <- squares$residuals * mean_count(fit$design)
  noise <- as.vector(sum_runs(cbind(squares$scores), data$point))
  local_uncertainty(
    data,
    setting,
    x,
    noise,
    fitted,
    job,
    noise_sd = function() {
      means <- with_responses(data, cbind(squares$residuals / squares$count), squares$count)
      variances <- local_fits_anywhere(means, replace(setting, "degree", 0), x, job)$estimates
      data$scale * sqrt(pmax(nan_as_na(variances), 0))
    },
    df = Inf,
    scale = data$scale * sqrt(sum(squares$residuals) / sum(squares$count))
  )
}

# For each sorted cell, on the standardised scale, its rows' `count` and their sums of w e^2 and of
# (w e)^2, where e is the residual. The second is in the units of the cells' weights.
cell_squares <- function(cells, data, estimates) {
  spread <- cells$spread[data$order, , drop = FALSE]
  gap <- as.vector(data$y - estimates[data$point, ]) * data$scale
  scores <- spread[, "wwrr"] + 2 * gap * spread[, "wwr"] + gap^2 * spread[, "ww"]
  list(
    count = spread[, "count"],
    residuals = pmax(spread[, "wrr"] + gap^2 * cells$unit * data$weights, 0) / data$scale^2,
    scores = pmax(scores, 0) / (cells$unit * data$scale)^2
  )
}

#' @export
describe_fit.kernfit_binned <- function(fit) {
  described <- NextMethod()
  facts <- described$facts[!names(described$facts) %in% c("Accuracy", "Sums")]
  if (!is.null(fit$tuning) && row_count(fit$design) > nrow(fit$design$x)) {
    facts[["Tuning"]] <- paste0(
      facts[["Tuning"]],
      "; chosen for a sample of ",
      count_of(nrow(fit$design$x), "row"),
      if (!is.null(fit$shrunk)) {
        paste(", then multiplied by", format_number(fit$shrunk, 2), "to suit them all")
      }
    )
  }
  facts[["Accuracy"]] <- paste0(
    "approximate: holds the means of ",
    count_of(nrow(fit$cells$x), "grid cell"),
    ", at most 1/",
    format_count(1 / fit$cells$share),
    " of a bandwidth wide, and interpolates them with the kernel"
  )
  replace(described, "facts", list(facts))
}
