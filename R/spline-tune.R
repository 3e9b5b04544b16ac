# Tunes the linear-time solver, always by the exact criterion on all the rows.

tune_chain <- function(rows, plans, intercept, lambda, criterion, job) {
  objective <- chain_objective(rows, intercept, criterion, job)
  tuned <- choose_kernel(plans, function(plan) {
    tune(plan, objective, chain_settings(plan$kernel, rows, lambda), job)
  })
  if (!is.finite(tuned$score)) {
    abort("numerical", "No setting has a finite `criterion`. Use another, or a larger `lambda`.")
  }
  report_tuning(tuned)
  tuned
}

chain_settings <- function(kernel, rows, lambda) {
  count <- length(rows$x)
  range <- if (is_spline(kernel)) {
    spline_lambda_range(kernel, rows$knots$at)
  } else {
    search_range(1e-5 / count, 100 / count, 4, lower = 1e-12 / count, upper = 1e4)
  }
  list(
    multiples = search_range(0.01, 3, 5, lower = min(0.01, 1 / count), upper = 1000),
    extra = list(name = "lambda", values = lambda, range = if (is.null(lambda)) range),
    # Near its least, the score of many rows moves in its last few digits.
    precision = if (is_spline(kernel)) {
      if (count > 5000) 1e-2 else 1e-7
    } else {
      min(1e-7, 0.01 / count)
    }
  )
}

# A spline smooths like a kernel of bandwidth (lambda / density)^(1 / (2 order)) (Silverman, 1984).
# The search runs from below the gaps between knots to beyond their range.
spline_lambda_range <- function(kernel, at) {
  at <- at / (kernel$scale %||% 1)
  width <- at[length(at)] - at[1]
  gap <- stats::median(diff(at))
  narrow <- gap^(2 * kernel$order - 1) / length(at)
  wide <- width^(2 * kernel$order - 1)
  if (narrow < 1e-130 || wide > 1e100) {
    abort("numerical", "The predictor's units are too extreme. Give `k_spline()` a `scale`.")
  }
  search_range(narrow / 10, wide, 16, lower = 1e-8 * narrow, upper = 1e6 * wide)
}

# The scores are those of R/ridge-score.R.
chain_objective <- function(rows, intercept, criterion, job) {
  count <- length(rows$x)
  score <- switch(
    criterion$name,
    loo = chain_loo_score(rows, criterion$groups, job),
    folds = chain_folds_score(rows, criterion$groups, job),
    reml = function(chain) chain_reml_score(rows, chain, job),
    function(chain) {
      solved <- core_solve_chain(chain, job)
      squares <- sum(rows$knots$within) + sum(rows$knots$weights * knot_residuals(chain, solved)^2)
      df <- sum(1 - knot_spares(chain, solved))
      penalised_error(squares / length(rows$y), df, count, criterion$name)
    }
  )
  function(kernel, lambda, gradient) {
    chain <- new_chain(kernel, rows$knots, intercept, count * lambda)
    tryCatch(score(chain), `kernfit::NumericalFailure` = function(error) Inf)
  }
}

# A spline extrapolates, so the error at one far outlier that is left out would outweigh all the
# others and force a polynomial. Such rows are fitted, but only those within these limits scored.
scored_limits <- function(rows, kernels, criterion) {
  extrapolates <- any(vapply(kernels, function(kernel) is_spline(kernel) && kernel$order > 1, NA))
  if (extrapolates && criterion$name %in% c("loo", "folds")) {
    usual <- without_far_outliers(rows$x)
    if (length(usual) < length(rows$x)) range(usual)
  }
}

scored_weights <- function(weights, x, limits) {
  if (is.null(limits)) weights else weights * (x >= limits[1] & x <= limits[2])
}

chain_loo_score <- function(rows, groups, job) {
  units <- chain_units(rows, groups)
  weights <- scored_weights(units$weights, rows$knots$at[units$knot], rows$limits)
  function(chain) {
    residuals <- unit_residuals(units, chain, core_solve_chain(chain, job))
    (sum(units$within) + sum(residuals^2 * weights)) / sum(weights) / ncol(residuals)
  }
}

chain_folds_score <- function(rows, groups, job) {
  folds <- split(seq_along(groups), groups[rows$sorted])
  weights <- scored_weights(rows$weights, rows$x, rows$limits)
  function(chain) {
    squares <- vapply(
      folds,
      function(held) {
        knots <- sorted_knots(rows$x[-held], rows$y[-held, , drop = FALSE], rows$weights[-held])
        chain[c("knots", "variances", "y")] <- knots[c("at", "variances", "y")]
        predicted <- core_evaluate_chain(chain, rows$x[held], job)$values
        sum(weights[held] * (rows$y[held, ] - predicted)^2)
      },
      numeric(1)
    )
    sum(squares) / sum(weights) / ncol(rows$y)
  }
}

# The differences among tied rows are pure noise, of variance mu.
chain_reml_score <- function(rows, chain, job) {
  knots <- rows$knots
  solved <- core_solve_chain(chain, job)
  tied <- length(rows$x) - length(knots$at)
  energy <- sum(solved$quadratic) + if (tied > 0) sum(knots$within) / chain$mu else 0
  log_determinant <- solved$log_determinant +
    sum(log(knots$weights)) +
    (if (tied > 0) tied * log(chain$mu) else 0) -
    log_basis_volume(chain, knots$weights, nrow(solved$beta))
  free <- length(rows$x) - nrow(solved$beta)
  energy / ncol(rows$y) / free * exp(log_determinant / free)
}

# log det(X' W X) for the first `terms` of 1, t and t^2 / 2, by Gram-Schmidt.
log_basis_volume <- function(chain, weights, terms) {
  total <- sum(weights)
  squares <- total
  if (terms > 1) {
    linear <- chain$rate * (chain$knots - sum(weights * chain$knots) / total)
    squares[2] <- sum(weights * linear^2)
  }
  if (terms > 2) {
    curved <- linear^2 - squares[2] / total - linear * sum(weights * linear^3) / squares[2]
    squares[3] <- sum(weights * curved^2) / 4
  }
  sum(log(squares[seq_len(terms)]))
}
