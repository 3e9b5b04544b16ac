# The criteria of the Kalman smoother, which are exact on all the rows.

# The scores are those of R/solver-criteria.R.
kalman_objective <- function(model, design, criterion, job, solver = NULL) {
  rows <- c(
    sorted_rows(model$kernel, design, centred_response(model, design)),
    list(limits = criterion$limits)
  )
  n_rows <- observation_count(design)
  score <- switch(
    criterion$name,
    loo = kalman_loo_score(rows, criterion$groups, job),
    folds = kalman_folds_score(rows, criterion$groups, job),
    function(space) {
      solved <- core_kalman_smooth(space, job)
      squares <- sum(rows$knots$within) + sum(rows$knots$weights * knot_residuals(space, solved)^2)
      df <- sum(1 - knot_residual_shares(space, solved))
      penalised_error(squares / length(rows$y), df, n_rows, criterion$name)
    }
  )
  function(kernel, mu, gradient = FALSE) {
    space <- state_space_model(kernel, rows$knots, model$intercept, mu)
    tryCatch(score(space), `kernfit::NumericalFailure` = function(error) Inf)
  }
}

# A spline extrapolates, so the error at one far outlier that is left out would outweigh all the
# others and force a polynomial. Such rows are fitted, but only those within `limits` scored.
without_scored_outliers <- function(criterion, design, kernels) {
  extrapolates <- any(vapply(kernels, function(kernel) is_spline(kernel) && kernel$order > 1, NA))
  usual <- if (extrapolates && criterion$name %in% c("loo", "folds")) without_far_outliers(design$x)
  if (length(usual) %in% c(0, nrow(design$x))) {
    return(criterion)
  }
  criterion$label <- paste0(criterion$label, ", not scoring the predictor's far outliers")
  c(criterion, list(limits = range(usual)))
}

scored_weights <- function(weights, x, limits) {
  if (is.null(limits)) weights else weights * (x >= limits[1] & x <= limits[2])
}

kalman_loo_score <- function(rows, groups, job) {
  units <- left_out_units(rows, groups)
  weights <- scored_weights(units$weights, rows$knots$at[units$knot], rows$limits)
  counts <- if (is.null(groups)) rows$counts
  function(space) {
    solved <- core_kalman_smooth(space, job)
    residuals <- unit_residuals(units, space, solved)
    if (!is.null(counts)) {
      whole_rows <- list(residuals = residuals, leverages = sorted_leverages(rows, space, solved))
      residuals <- leaving_one_copy(whole_rows, counts)$residuals
    }
    squares <- .rowSums(residuals^2, nrow(residuals), ncol(residuals)) * weights
    `attr<-`(
      (sum(units$within) + sum(squares)) / sum(weights) / ncol(residuals),
      "squares",
      structure(squares, counts = counts)
    )
  }
}

kalman_folds_score <- function(rows, groups, job) {
  folds <- split(seq_along(groups), groups[rows$sorted])
  weights <- scored_weights(rows$weights, rows$x, rows$limits)
  squares <- function(held, space) {
    knots <- sorted_knots(rows$x[-held], rows$y[-held, , drop = FALSE], rows$weights[-held])
    space[c("knots", "variances", "y")] <- knots[c("at", "variances", "y")]
    sum(weights[held] * (rows$y[held, ] - core_kalman_predict(space, rows$x[held], job)$values)^2)
  }
  function(space) sum(vapply(folds, squares, 0, space)) / sum(weights) / ncol(rows$y)
}
