# What a smoother gives the methods that all regressions share.

fit_setting <- function(fit) {
  kernel <- fit$kernel
  if (!is.null(fit$neighbors)) {
    kernel$bandwidth <- fit$units
  }
  list(kernel = kernel, degree = fit$degree, neighbors = fit$neighbors)
}

fit_data <- function(fit, job) {
  if (has_loss(fit)) band_data(fit, job) else smoother_data(fit$design, fit$family, job)
}

# `local_fits()` at rows in any order. Near rows share their work, so they are taken together.
local_fits_anywhere <- function(data, setting, x, job, ...) {
  if (nrow(x) < 200) {
    return(local_fits(data, setting, x, job, ...))
  }
  scales <- ifelse(data$columns$kind == "numeric" & data$spreads > 0, 1 / data$spreads, 0)
  places <- core_spatial_order(x, scales, job)
  fits <- local_fits(data, setting, x[places, , drop = FALSE], job, ...)
  lapply(fits, function(part) {
    if (is.matrix(part)) unsorted(part, places) else part
  })
}

# Marks the rows with an empty window as NA, and warns of them.
note_empty_windows <- function(values) {
  if (!anyNA(values)) {
    return(values)
  }
  empty <- rowSums(is.na(values)) > 0
  warn(
    "empty",
    count_of(sum(empty), "point has", "points have"),
    " an empty window, with no row of positive kernel weight, and so the result NA. Use a larger ",
    "`bandwidth`, `bw_neighbors()`, or a kernel with tails, such as `k_gaussian()`."
  )
  values[empty, ] <- NA_real_
  values
}

#' @export
estimate_at.kernel_smooth <- function(fit, x, job) {
  data <- fit_data(fit, job)
  setting <- fit_setting(fit)
  unguarded <- !is_protected(fit$kernel) && fit$degree > 0
  fits <- local_fits_anywhere(data, setting, x, job, if (unguarded) "support")
  if (unguarded) {
    warn_of_wild_weights(data, setting, x, fits$support, job)
  }
  note_empty_windows(unstandardise(data, fits$estimates))
}

#' @export
estimate_training.kernel_smooth <- function(fit, job) {
  if (has_loss(fit)) {
    ids <- distinct_row_ids(fit$design$x)
    return(estimate_at(fit, fit$design$x[first_rows(ids), , drop = FALSE], job)[
      ids,
      ,
      drop = FALSE
    ])
  }
  data <- fit_data(fit, job)
  estimates <- local_fits(data, fit_setting(fit), data$points, job)$estimates
  note_empty_windows(in_design_order(
    data,
    unstandardise(data, estimates)[data$point, , drop = FALSE]
  ))
}

# The standardised estimates of the sorted rows, with copies left out together as in tuning.
left_out_rows <- function(fit, data, job) {
  fits_leaving_out(
    data,
    fit_setting(fit),
    omissions_of(data, NULL, tuned_duplicates(fit)),
    job
  )$estimates
}

#' @export
estimate_left_out.kernel_smooth <- function(fit, job) {
  if (has_loss(fit)) {
    return(left_out_under_loss(fit, job))
  }
  data <- fit_data(fit, job)
  note_empty_windows(in_design_order(data, unstandardise(data, left_out_rows(fit, data, job))))
}

#' @export
unseen_errors.kernel_smooth <- function(fit, job) {
  design <- fit$design
  data <- fit_data(fit, job)
  setting <- fit_setting(fit)
  most <- min(affordable_rows(data, setting), most_noise_rows)
  sorted <- middles_of_runs(length(data$point), most)
  fits <- fit_rows(data, setting, sorted, job)
  # Among many rows each has little say in its own estimate, and a second pass would be slow.
  if (length(sorted) == length(data$point) || mean(fits$leverages, na.rm = TRUE) > 0.01) {
    omissions <- omissions_of(data, sorted, tuned_duplicates(fit))
    fits$estimates <- fits_leaving_out(data, setting, omissions, job)$estimates
  }
  eta <- unstandardise(data, fits$estimates)
  rows <- data$order[sorted]
  loss <- as_loss(fit$family)
  working <- working_problem(loss, loss_rows_at(loss, design, rows), eta)
  counts <- row_counts(design)[rows]
  errors <- list(
    rows = rows,
    residuals = c(working$response - eta),
    leverages = fits$leverages / counts,
    weights = c(working$weights) / counts * mean_count(design),
    estimates = c(eta)
  )
  lapply(errors, `[`, match(copy_rows(design, rows), rows))
}

#' @export
leverages.kernel_smooth <- function(fit, job) {
  fit <- as_linear_smoother(fit, job)
  data <- fit_data(fit, job)
  as.vector(in_design_order(data, cbind(fit_rows(data, fit_setting(fit), NULL, job)$leverages)))
}

#' @export
weights_at.kernel_smooth <- function(fit, x, job) {
  if (!is_least_squares(fit)) {
    abort(
      "unsupported",
      "With a `family` or `loss` the fit is not linear in the response, so it has no weights."
    )
  }
  data <- fit_data(fit, job)
  weights <- local_fits(data, fit_setting(fit), x, job, "weights")$weights
  point <- in_design_order(data, cbind(data$point))
  note_empty_windows(
    weights[, point, drop = FALSE] * rep(design_weights(fit$design), each = nrow(x))
  )
}

#' @export
slopes_at.kernel_smooth <- function(fit, x, job) {
  data <- fit_data(fit, job)
  setting <- fit_setting(fit)
  slopes <- matrix(0, nrow(x), ncol(x))
  if (fit$degree > 0) {
    fits <- local_fits_anywhere(data, setting, x, job, "slopes")
    slopes[, fits$axes] <- fits$slopes
  } else {
    smoother <- new_smoother(data, setting, job)
    job$tolerance <- min(job$tolerance, 1e-10)
    for (j in seq_along(smoother$axes)) {
      axis <- smoother$axes[j]
      slopes[, axis] <- central_difference(data, setting, x, axis, 1e-4 * smoother$units[j], job)
    }
  }
  note_empty_windows(slopes * data$scale[length(data$scale)])
}

central_difference <- function(data, setting, x, column, step, job) {
  step <- pmax(step, 4 * .Machine$double.eps * abs(x[, column]))
  moved <- rbind(x, x)
  moved[, column] <- moved[, column] + c(step, -step)
  estimates <- local_fits_anywhere(data, setting, moved, job)$estimates
  change <- function(values) values[seq_len(nrow(x))] - values[nrow(x) + seq_len(nrow(x))]
  change(estimates[, ncol(estimates)]) / change(moved[, column])
}

#' @export
coef.kernel_smooth <- function(object, ...) {
  object <- upgrade_fit(object)
  check_dots_empty(...)
  values <- predict(object, type = "link")
  sloped <- object$degree > 0 && any(object$design$recipe$columns$kind == "numeric")
  if (!has_single_estimate(object)) {
    return(values)
  }
  cbind(
    "(Intercept)" = take_last_column(values),
    if (sloped) predict(object, type = "link", deriv = 1)
  )
}

take_last_column <- function(values) if (is.matrix(values)) values[, ncol(values)] else values

#' @export
bandwidth.kernel_smooth <- function(object, ...) {
  object <- upgrade_fit(object)
  if (is.null(object$neighbors)) {
    return(NextMethod())
  }
  check_dots_empty(...)
  with_fit_job(object, function(job) {
    data <- fit_data(object, job)
    at <- data$points[data$point[middles_of_runs(length(data$point), 1000)], , drop = FALSE]
    object$units * stats::median(neighbor_multiples(data, fit_setting(object), at, job))
  })
}

#' @export
describe_fit.kernel_smooth <- function(fit) {
  method <- c("Nadaraya-Watson", "Local linear", "Local quadratic", "Local cubic")[fit$degree + 1]
  task <- if (is.factor(fit$design$y)) "classification" else "regression"
  list(
    title = fit_title(fit, paste(method, task)),
    facts = c(
      Data = data_fact(fit),
      loss_fact(fit),
      Kernel = kernel_label(fit$kernel, bandwidths = FALSE),
      Bandwidth = if (is.null(fit$neighbors)) {
        bandwidth_fact(fit)
      } else {
        paste("the distance to neighbour k =", format_count(fit$neighbors))
      },
      "Thin windows" = protection_fact(fit$kernel),
      Noise = if (!is.null(fit$noise)) format(fit$noise),
      Tuning = paste0(tuning_fact(fit), scored_rows_note(fit)),
      accuracy_facts(fit),
      Accuracy = smoother_accuracy_fact(fit)
    )
  )
}

smoother_accuracy_fact <- function(fit) {
  tolerance <- fit$control$tolerance
  design <- fit$design
  outline <- list(
    columns = design$recipe$columns,
    family = fit$family,
    offsets = if (!has_loss(fit)) design$offset
  )
  outline[c("points", "spreads")] <- list(design$x, rep(1, ncol(design$x)))
  if (suits_grid(outline, fit_setting(fit)) && tolerance >= finest_grid_tolerance) {
    within <- paste(", within about", format(200 * tolerance), "standard deviations of exact")
    paste0("a grid", if (has_loss(fit)) " of exact fits, joined by cubics" else within)
  } else if (nrow(fit$design$x) <= most_exact_rows || !is_least_squares(fit)) {
    "exact"
  } else {
    paste("fast sums, within", format(tolerance), "standard deviations of exact")
  }
}

#' @export
summarise_fit.kernel_smooth <- function(fit) {
  summary <- NextMethod()
  table <- summary$tables$Predictors
  # The bandwidth is then about as long as the range of the data, or longer.
  away <- rownames(table)[table$relevance < 0.3]
  if (length(away) > 0) {
    columns <- fit$design$recipe$columns
    finite <- rownames(table)[is.finite(table$bandwidth)]
    trend <- fit$degree > 0 &&
      any(away %in% intersect(finite, columns$name[columns$kind == "numeric"]))
    summary$facts["Relevance"] <- paste0(
      list_names(away, quote = ""),
      if (length(away) == 1) " was" else " were",
      " smoothed away",
      if (trend) paste(", but for a", c("linear", "quadratic", "cubic")[fit$degree], "trend")
    )
  }
  summary
}
