# The smoother's side of R/loss-tune.R. Each window minimises the loss (src/smooth/band_fit.h), and
# its errors are those of the least-squares smoother that matches the loss at the fit.

# `squares(design)` is the fitter.
fit_smoother_with_loss <- function(loss, design, request, squares, job) {
  solve <- function(working, family) {
    replace(working, c("design", "family", "loss"), list(kept_design(design), family, family$loss))
  }
  fitter <- list(
    squares = function(design, precision) squares(design),
    solve = solve,
    left_out = left_out_rows_of,
    # The search minimises the left-out rows' error, and each bandwidth lowers it by about 2 / n.
    optimism = min(1 + 2 * ncol(design$x) / nrow(design$x), 2)
  )
  open <- is_open_smoother(smoother_parameters(design, request))
  if (!open) {
    # For its warnings, which pilot fits keep to themselves.
    choose_smoother(design, request, job)
  }
  fit_with_loss(loss, design, fitter, open, job)
}

# As `smoother_data()`, with a point for every row, because tied rows do not add up under this loss.
band_data <- function(fit, job) {
  design <- fit$design
  rows <- as_loss(fit$family)$rows(design)
  y <- rows$response
  data <- smoother_data(design, NULL, job)
  data$points <- data$points[data$point, , drop = FALSE]
  data$point <- seq_len(nrow(y))
  data$centre <- rep(stats::median(y), ncol(y))
  data$scale <- rep(residual_scale(y[, 1] - data$centre[1], 1, least_scale(y)), ncol(y))
  in_order <- function(values) values[data$order, , drop = FALSE] / data$scale[1]
  data$family <- fit$family
  data$band <- list(widths = in_order(rows$widths), asymmetries = rows$asymmetries[1, ])
  # A window's median of one value is that value.
  data$band$asymmetries[constant_columns(fit$loss)] <- 0
  with_responses(
    data,
    in_order(with_constants(fit$loss, y) - data$centre[1]),
    rows$slope_weights[data$order] / mean(rows$slope_weights)
  )
}

# The least-squares `fit` of the working response, and the estimates `eta` that it is about.
working_smoother <- function(fit, job) {
  design <- fit$design
  several <- sum(design$recipe$columns$kind == "numeric") > 1
  if (isTRUE(job$at_a_glance) && several && nrow(design$x) > most_scored_rows(FALSE)) {
    abort("unsupported", "A band needs every row's residual, which would take long.")
  }
  loss <- as_loss(fit$family)
  rows <- loss$rows(design)
  eta <- estimate_training(fit, job)
  fit$design[c("y", "offset")] <- list(drop(working_problem(loss, rows, eta)$response), NULL)
  fit$design$weights <- rows$slope_weights / mean(rows$slope_weights)
  list(fit = replace(fit, c("family", "loss"), list(NULL)), eta = eta)
}

# By refitting each window, or else by one Newton step from the fit with all the rows.
left_out_under_loss <- function(fit, job) {
  if (refits_windows(fit)) {
    return(note_empty_windows(refitted_windows(fit, seq_len(nrow(fit$design$x)), job)))
  }
  working <- working_smoother(fit, job)
  steps <- estimate_left_out(working$fit, job) - estimate_training(working$fit, job)
  with_constants(fit$loss, working$eta + steps)
}

# A Newton step is too short for a quantile in a window of few rows. A refit costs no more than the
# estimate at that row, unless a grid or ties let many rows share one estimate.
refits_windows <- function(fit) {
  x <- fit$design$x
  several <- sum(fit$design$recipe$columns$kind == "numeric") > 1
  is_rounded(fit$loss) &&
    (nrow(x) <= most_exact_rows || several && max(distinct_row_ids(x)) > nrow(x) / 4)
}

# The estimates at these `rows` of the design, each from the other rows.
refitted_windows <- function(fit, rows, job) {
  data <- band_data(fit, job)
  places <- match(rows, data$order)
  groups <- tuned_duplicates(fit)
  if (!is.null(groups)) {
    # A refit leaves out one point, so the first of a row's copies takes the weight of them all.
    # The interior-point method divides by the weights, so the others keep a trace.
    copies <- distinct_row_ids(cbind(groups, fit$design$y))[data$order]
    weights <- rowsum(data$weights, copies)[copies] * ifelse(duplicated(copies), 1e-12, 1)
    data <- with_responses(data, data$y, weights)
    places <- match(copies[places], copies)
  }
  omissions <- omissions_of(data, places)
  unstandardise(data, refits_leaving_out(data, fit_setting(fit), omissions, job, 0L)$estimates)
}

# The least-squares fit that answers for this one's errors.
as_linear_smoother <- function(fit, job) if (has_loss(fit)) working_smoother(fit, job)$fit else fit
