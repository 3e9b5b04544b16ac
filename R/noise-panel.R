# A panel has a long series for each level of a factor, such as each store's daily sales. One curve
# in time cannot absorb errors that are correlated within each series, so the residuals show them.

# A step of R/noise-choice.R.
try_panel <- function(state, fitter, job) {
  design <- state$fit$design
  columns <- if (can_correlate(state, fitter)) panel_columns(design)
  if (is.null(columns)) {
    return(state)
  }
  # On many rows `state$errors` are of a sample, which has few successive pairs.
  loss <- as_loss(state$fit$family)
  estimates <- quietly(estimate_training(state$fit, job))
  working <- working_problem(loss, loss$rows(design), estimates)
  residuals <- c(sqrt(working$weights) * (working$response - estimates))
  x <- design$x[, columns]
  sorted <- order(x[, 2], x[, 1])
  if (!follow_each_other(residuals[sorted], !starts_of_runs(x[sorted, 2]))) {
    return(state)
  }
  names <- lapply(design$recipe$columns$name[columns], as.name)
  formula <- stats::as.formula(call("~", as.call(c(as.name("|"), names))), baseenv())
  noise <- new_noise("ar1", formula = formula, share = NA_real_)
  rival_state(state, list(correlated = noise), fitter, job)
}

# The columns of the one time and the one factor that tell all the rows apart, or NULL. Short series
# could not tell a correlation from each subject's own slope.
panel_columns <- function(design) {
  columns <- design$recipe$columns
  is_complete <- !columns$variable %in% design$recipe$incomplete
  factors <- which(columns$kind == "factor" & is_complete)
  is_time <- function(j) {
    times <- sort.int(unique(design$x[, j]))
    length(times) >= least_serial_rows &&
      length(times) < 0.9 * nrow(design$x) &&
      (is_dated(design$recipe, j) || is_evenly_spaced(times))
  }
  pairs <- if (length(factors) > 0 && length(columns$kind) <= 30) {
    expand.grid(Filter(is_time, which(columns$kind == "numeric" & is_complete)), factors)
  }
  is_panel <- function(k) {
    x <- design$x[, unlist(pairs[k, ])]
    nrow(x) >= least_serial_rows * length(unique(x[, 2])) && max(distinct_row_ids(x)) == nrow(x)
  }
  found <- Filter(is_panel, seq_len(NROW(pairs)))
  if (length(found) == 1) unname(unlist(pairs[found, ]))
}

is_panel_noise <- function(noise) is_series(noise) && is_call_of(noise$correlated$formula[[2]], "|")
