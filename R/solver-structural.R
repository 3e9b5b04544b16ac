# The solver for a structural kernel (R/kernel-structural.R), which is exact in linear time.
#
# Let S be the errors' covariance over mu, which is 1 / weights unless they are correlated, and let
# A = K + mu S. src/structural/ gives solve(A, v) and the diagonal of A's inverse. With X for the
# unpenalised columns, and U = solve(A, X) scaled so that U' A U = I, the P of R/solver-exact.R is
# solve(A) - U U'. AR(1) errors along the same time are one more state.

structural_class <- function() {
  new_solver_class(
    "direct",
    function(fit) "direct, by a Kalman smoother in linear time; exact",
    function(model, design, job, rows) {
      rows <- ordered_series(model, design)
      list(system = function(mu) structural_system(model, rows, mu, job), close = function() NULL)
    },
    linear = TRUE,
    bytes = function(model, n_rows) 8 * n_rows * (structural_states(model$kernel) + 30),
    values = structural_values,
    slopes = structural_slopes,
    norms = function(fit, job) {
      x <- fit$design$x
      pmax(colSums(fit$alpha * structural_times(fit$kernel, fit$design, x, x, fit$alpha, job)), 0)
    }
  )
}

# Whether this solver can take a `problem` that has this `kernel`.
has_structural_solver <- function(kernel, problem) {
  model <- problem$model
  design <- problem$design
  column <- if (is_structural(kernel)) structural_column(kernel, design) else NA
  !is.na(column) &&
    all(
      design$recipe$columns$kind[column] == "numeric",
      model$penalty == "rkhs",
      is.null(model$rank),
      model$solver %in% c("auto", "direct"),
      problem$lambda > 0,
      is.null(design$shards),
      !isTRUE(problem$rows$spread),
      is.null(design$correlation) || is_correlated_along(design, column)
    )
}

# The design's rows in the order of their times, with the unpenalised columns as a `basis` that is
# orthonormal under the weights. `sorted` has their positions.
ordered_series <- function(model, design) {
  column <- structural_column(model$kernel, design)
  sorted <- order(design$x[, column], method = "radix")
  to_basis <- projected_system(model, design, spec = NULL)$to_basis
  basis <- unname(unpenalised_basis(model$basis, design$x)) %*% to_basis
  list(
    design = design,
    column = column,
    sorted = sorted,
    times = design$x[sorted, column],
    weights = design_weights(design)[sorted],
    basis = basis[sorted, , drop = FALSE],
    to_basis = to_basis
  )
}

# mu S for the ordered `rows`: each one's independent `noises`, and any `state` that they share.
error_state <- function(rows, mu) {
  correlation <- rows$design$correlation
  if (is.null(correlation)) {
    return(list(noises = mu / rows$weights))
  }
  chain <- as_chain(correlation, rows$design$weights)
  loadings <- unsorted(chain$loadings, correlation$order)[rows$sorted] / sqrt(rows$weights)
  rate <- -log(correlation$rho) / correlation$step
  list(
    noises = mu * chain$white / rows$weights,
    state = list(variance = mu, rate = rate, loadings = loadings)
  )
}

# S v, for the design's rows in their own order.
error_covariance_times <- function(design, v) {
  roots <- sqrt(design_weights(design))
  chain_times(design, chain_times(design, v / roots, FALSE, TRUE), FALSE) / roots
}

# P for the ordered `rows`, or NULL where A is singular. It has `times(v)`, the `diagonal()` of P,
# and `inverse(ranges)` as src/structural/filter.h gives it.
structural_inverse <- function(kernel, rows, mu, job, places = NULL) {
  errors <- error_state(rows, mu)
  places <- places %||% structural_places(kernel, rows$times)
  process <- structural_process(kernel, places, errors$state)
  filtered <- core_structural_filter(process, errors$noises, job)
  if (!filtered$definite) {
    return(NULL)
  }
  solved <- core_structural_solve(process, filtered, rows$basis, job)
  root <- diag(0)
  if (ncol(solved) > 0) {
    root <- tryCatch(chol(crossprod(rows$basis, solved)), error = function(error) NULL)
    if (is.null(root)) {
      return(NULL)
    }
  }
  to_beta <- if (ncol(solved) > 0) backsolve(root, diag(ncol(root))) else root
  u <- solved %*% to_beta
  known <- NULL
  inverse <- function(ranges = FALSE) {
    if (is.null(known) || ranges) {
      known <<- core_structural_invert(process, filtered, ranges, job)
    }
    known
  }
  list(
    process = process,
    errors = errors,
    u = u,
    to_beta = to_beta,
    log_determinant = 2 * sum(log(diag(root))) - sum(log(filtered$precisions / rows$weights)),
    times = function(v) core_structural_solve(process, filtered, v, job) - u %*% crossprod(u, v),
    inverse = inverse,
    diagonal = function() {
      filtered$precisions * (1 + filtered$precisions * inverse()$explained) - rowSums(u^2)
    }
  )
}

# The trace of P mu S, which is the rows less the fit's degrees of freedom.
structural_residual_df <- function(inverse, rows, job) {
  noises <- inverse$errors$noises
  total <- sum(ifelse(noises < Inf, noises * inverse$diagonal(), 1))
  if (is.null(inverse$errors$state)) {
    return(total)
  }
  own <- inverse$process$weight == max(inverse$process$weight)
  process <- inverse$process
  process$variances <- process$variances * own
  total +
    inverse$inverse()$by_variance[own] -
    sum(inverse$u * core_structural_times(process, inverse$u, job))
}

# A row's residual when it is left out is alpha / diag(P). Correlated errors are predicted too.
structural_left_out <- function(inverse, rows, alpha, mu) {
  diagonal <- inverse$diagonal()
  precisions <- if (is.null(rows$design$correlation)) {
    rows$weights
  } else {
    precision_diagonal(rows$design)[rows$sorted]
  }
  list(
    residuals = unsorted(alpha / diagonal, rows$sorted),
    leverages = unsorted(ifelse(precisions > 0, 1 - mu * diagonal / precisions, 0), rows$sorted)
  )
}

# A system of R/solver-class.R. It also has `narrowing(x)`: the factor by which prediction intervals
# narrow once correlated errors are predicted too.
structural_system <- function(model, rows, mu, job) {
  design <- rows$design
  n_rows <- length(rows$sorted)
  known <- NULL
  inverse <- function() {
    known <<- known %||% structural_inverse(model$kernel, rows, mu, job)
    known %||%
      abort("numerical", "The series' kernel matrix is singular. Use a larger `lambda`.")
  }
  ordered <- function(y) y[rows$sorted, , drop = FALSE]
  projected <- function(y) unsorted(inverse()$times(ordered(y)), rows$sorted)
  df <- function() n_rows - structural_residual_df(inverse(), rows, job)
  left_out <- function(y, groups = NULL) {
    found <- structural_left_out(inverse(), rows, inverse()$times(ordered(y)), mu)
    if (anyDuplicated(groups) > 0) {
      found$residuals <- residuals_without_groups(model, rows, mu, y, groups, found, job)
    }
    found
  }
  list(
    solve = function(y, start = NULL, alone = FALSE) {
      beta <- rows$to_basis %*% inverse()$to_beta %*% crossprod(inverse()$u, ordered(y))
      list(alpha = projected(y), beta = beta)
    },
    df = df,
    left_out = left_out,
    decorrelated_left_out = left_out,
    weights = function(x) {
      cross <- structural_times(model$kernel, design, design$x, x, diag(nrow(x)), job)
      free <- inverse()$u %*% t(free_columns(model, rows, inverse(), x))
      t(projected(cross) + unsorted(free, rows$sorted))
    },
    # As in R/solver-exact.R, noise = RSS / (n - df).
    scales = function(y, noise = NULL) {
      if (!is.null(noise)) {
        return(list(noise = noise, signal = noise / mu))
      }
      alpha <- projected(y)
      residual_df <- n_rows - df()
      signal <- mu * sum(alpha * error_covariance_times(design, alpha)) / residual_df
      # The errors of forecasts one step ahead are independent, and all of them show the variance.
      free <- max(n_rows - ncol(rows$basis), 1)
      list(noise = mu * signal, signal = signal, df = n_rows - residual_df, interval_df = free)
    },
    variance = function(x, scales) {
      scales$signal * structural_variances(model, rows, inverse(), x, job)
    },
    narrowing = function(x) {
      left <- function(errors) structural_variances(model, rows, inverse(), x, job, errors)
      sqrt((left(TRUE) + mu * (1 - (design$correlation$share %||% 1))) / (left(FALSE) + mu))
    },
    close = function() NULL
  )
}

# The unpenalised columns at `x`, in the coordinates of U.
free_columns <- function(model, rows, inverse, x) {
  unname(unpenalised_basis(model$basis, x)) %*% rows$to_basis %*% inverse$to_beta
}

# The posterior variance of f at `x` over the signal's, or that of f plus the `errors` that a row of
# average weight shares with its neighbours. The points join the rows, with no observation.
structural_variances <- function(model, rows, inverse, x, job, errors = FALSE) {
  times <- c(rows$times, x[, rows$column])
  merged <- order(times, method = "radix")
  is_new <- merged > length(rows$times)
  state <- inverse$errors$state
  if (!is.null(state)) {
    shared <- errors * sqrt(rows$design$correlation$share %||% 1)
    state$loadings <- c(state$loadings, rep(shared, nrow(x)))[merged]
  }
  process <- structural_process(model$kernel, structural_places(model$kernel, times[merged]), state)
  filtered <- core_structural_filter(
    process,
    c(inverse$errors$noises, rep(Inf, nrow(x)))[merged],
    job
  )
  left <- filtered$variances
  # A forecast has no later rows to learn from.
  if (is.unsorted(is_new)) {
    left <- left - core_structural_invert(process, filtered, FALSE, job)$explained
  }
  u <- rbind(inverse$u, matrix(0, nrow(x), ncol(inverse$u)))[merged, , drop = FALSE]
  places <- which(is_new)[order(merged[is_new])]
  missed <- free_columns(model, rows, inverse, x) -
    core_structural_times(process, u, job)[places, , drop = FALSE]
  pmax(left[places], 0) + rowSums(missed^2)
}

# Rows with the same predictors are left out together by their total leverage. Any other group
# needs a fit of its own, in which its rows have no weight.
residuals_without_groups <- function(model, rows, mu, y, groups, alone, job) {
  design <- rows$design
  ids <- match(groups, unique(groups))
  is_one_place <- max(distinct_row_ids(cbind(ids, design$x))) == max(ids)
  if (is_one_place && is.null(design$correlation)) {
    residuals <- alone$residuals * (1 - alone$leverages)
    pulls <- rowsum(alone$leverages * residuals, ids) / (1 - c(rowsum(alone$leverages, ids)))
    return(residuals + unname(pulls[ids, , drop = FALSE]))
  }
  design$correlation <- NULL
  for (held in split(seq_along(ids), ids)) {
    rest <- replace(design, "weights", list(replace(design_weights(design), held, 0)))
    solution <- structural_system(model, ordered_series(model, rest), mu, job)$solve(y)
    at <- design$x[held, , drop = FALSE]
    alone$residuals[held, ] <- y[held, ] - structural_values(model, design, solution, at, job)
  }
  alone$residuals
}

structural_values <- function(model, design, solution, x, job) {
  structural_times(model$kernel, design, x, design$x, solution$alpha, job) +
    unname(unpenalised_basis(model$basis, x)) %*% solution$beta
}

# Central differences, which at a row's own time are the mean of the slopes on either side.
structural_slopes <- function(model, design, solution, x, job) {
  column <- structural_column(model$kernel, design)
  last <- ncol(solution$alpha)
  step <- 1e-3 * stats::median(diff(sort(unique(design$x[, column]))))
  moved <- rbind(x, x)
  moved[, column] <- moved[, column] + rep(c(-step, step), each = nrow(x))
  values <- structural_times(model$kernel, design, moved, design$x, solution$alpha[, last], job)
  change <- function(ends) c(matrix(ends, ncol = 2) %*% c(-1, 1))
  slopes <- basis_slopes(model$basis, x, solution$beta[, last])
  slopes[, column] <- slopes[, column] + change(values) / change(moved[, column])
  slopes
}

# `core_gram_times()` and `core_gram_changes()` for a model's own kernel, by the quickest way.
gram_routines <- function(model, design) {
  if (model$algorithm != "structural") {
    return(list(times = core_gram_times, changes = core_gram_changes, sums = gram_sums))
  }
  times <- function(spec, x, z, coefs, job) {
    structural_times(model$kernel, design, x, z, coefs %||% diag(nrow(z)), job)
  }
  changes <- function(spec, x, z, alpha, n_parameters, job) {
    across_times(model$kernel, design, x, z, alpha, function(process, v) {
      core_structural_changes(process, c(v), n_parameters, job)
    })
  }
  list(times = times, changes = changes, sums = times)
}
