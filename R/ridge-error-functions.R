# A ridge fit's error as a sum of a few functions, for packages that need a finite basis. Take some
# rows as centres C. The error is that of the coefficients at C, plus an independent *remainder*,
# which the centres cannot express. Its covariance is k(x, z) - k(x, C) solve(K(C, C)) k(C, z),
# times the signal's variance. The remainder is about 0 at the rows, but between them it can be most
# of the error, so further functions express it at the points that are asked about.

#' @export
error_functions.kernel_ridge <- function(fit, sets, job, without = NULL) {
  design <- fit$design
  known <- with_posterior(asked_about(fit, job), job, function(posterior) {
    # This prepares the tuning's errors while the system is open.
    n_errors <- ncol(posterior$tuning_errors(list(x = design$x[1, , drop = FALSE])))
    c(posterior[c("scales", "noise", "tuning_errors", "edge_errors")], n_errors = n_errors)
  })
  scales <- c(known$scales, list(relative = row_variances(fit, known$noise, job)))
  model <- with_own_centres(fit, job, most_eigen_size)
  if (nrow(model$map$centres %||% design$x) > most_eigen_size) {
    refuse_errors("The fit has too many coefficients")
  }
  roots <- with_fit_system(fit, job, model = model, function(system, y) system$posterior(scales))
  asked <- without_terms(model, without)
  edges_at <- function(x) known$edge_errors(list(x = x, spec = asked[["spec"]])) + 0 * x
  edged <- which(Reduce(`+`, lapply(sets, function(x) colSums(edges_at(x)^2)), 0) > 0)
  of_centres <- function(x) {
    cbind(
      if (length(edged) > 0) edges_at(x)[, edged, drop = FALSE],
      evaluate_solution(asked, design, roots, x, job),
      known$tuning_errors(list(x = x, spec = asked[["spec"]]))
    )
  }
  n_functions <- length(edged) + ncol(roots$alpha) + known$n_errors
  if (model$algorithm != "nystrom" || model$penalty != "rkhs") {
    return(new_error_functions(n_functions, function(x, job) of_centres(x)))
  }
  # A kernel that needs few centres leaves a remainder that needs few functions.
  most <- min(max(n_functions, 30), most_remainder_functions)
  if (length(sets) == 0) {
    return(new_error_functions(n_functions, function(x, job) of_centres(x), n_functions + most))
  }
  remainder <- remainder_of(model, model_spec(asked, design), scales$signal, job)
  further <- remainder_functions(remainder, of_centres, sets, most)
  at <- function(x, job) {
    more <- further$at(x)
    values <- cbind(of_centres(x), more)
    some <- averaged_points(x)
    variance_of_mean <- function(values) sum(colMeans(values[some, , drop = FALSE])^2)
    missed <- mean(remainder(x[some, , drop = FALSE], x[some, , drop = FALSE])) -
      variance_of_mean(more)
    if (isTRUE(missed > 0.2 * variance_of_mean(values))) {
      refuse_far_points()
    }
    values
  }
  new_error_functions(
    n_functions + further$n_functions,
    at,
    n_functions + most,
    further$suits_each_row
  )
}

# So many of a set's rows stand for its mean.
averaged_points <- function(x) scattered(nrow(x), 500)

# A function that gives the remainder's covariance between the rows `x`, and the rows `z` or their
# sums with `coefs`. `spec` is the kernel of the terms that are asked about.
remainder_of <- function(model, spec, signal, job) {
  centres <- model$map$centres
  function(x, z, coefs = NULL) {
    whitener <- map_whitener(model, model$design, job)
    on.exit(core_release(whitener))
    whitened <- function(x, coefs) {
      solve_lower(whitener, gram_sums(spec, centres, x, coefs, job), job)
    }
    expressed <- cross_multiply(whitened(x, NULL), whitened(z, coefs), job)
    signal * (gram_sums(spec, x, z, coefs, job) - expressed)
  }
}

# `n_functions` functions, with their values `at(x)`, that express the remainder of each set's mean,
# and then that of single points. They are the steps of a pivoted Cholesky factorisation, which
# stops at the `most`, or when nothing lacks over 2% of its variance.
remainder_functions <- function(remainder, of_centres, sets, most) {
  sets <- lapply(unique(sets), function(x) x[averaged_points(x), , drop = FALSE])
  sizes <- vapply(sets, nrow, 0L)
  rows <- do.call(rbind, sets)
  means <- scale_columns(outer(rep(seq_along(sets), sizes), seq_along(sets), `==`), 1 / sizes)
  points <- rows[scored_rows(rows, most_eigen_size), , drop = FALSE]
  with_candidates <- function(x) cbind(remainder(x, rows, means), remainder(x, points))
  of_points <- with_candidates(points)
  of_means <- crossprod(means, remainder(rows, rows, means))
  covariance <- rbind(cbind(of_means, t(of_points[, seq_along(sets), drop = FALSE])), of_points)
  left <- diag(covariance)
  variances <- left + rowSums(rbind(crossprod(means, of_centres(rows)), of_centres(points))^2)
  factor <- no_columns(length(left))
  pivots <- integer()
  while (length(pivots) < most && any(left > 0.02 * variances)) {
    lacking <- which(left > 0.02 * variances)
    pivot <- if (lacking[1] <= length(sets)) lacking[1] else which.max(left / variances)
    column <- c(covariance[, pivot] - factor %*% factor[pivot, ]) / sqrt(left[pivot])
    factor <- cbind(factor, column, deparse.level = 0)
    left <- left - column^2
    pivots <- c(pivots, pivot)
  }
  at <- function(x) {
    if (length(pivots) == 0) {
      return(no_columns(nrow(x)))
    }
    t(forwardsolve(factor[pivots, , drop = FALSE], t(with_candidates(x)[, pivots, drop = FALSE])))
  }
  list(n_functions = length(pivots), at = at, suits_each_row = all(left <= 0.2 * variances))
}
