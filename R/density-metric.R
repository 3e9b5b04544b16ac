# A full bandwidth matrix. The kernel holds it as one `bandwidth` per column and their
# `correlation`, which is free of the columns' units. H is the covariance that these make.

most_metric_columns <- 6

matrix_power <- function(matrix, power) {
  parts <- eigen(matrix, symmetric = TRUE)
  parts$vectors %*% (parts$values^power * t(parts$vectors))
}

with_metric <- function(kernel, covariance, scales, names) {
  kernel$bandwidth <- stats::setNames(scales * sqrt(diag(covariance)), names)
  kernel$correlation <- `dimnames<-`(stats::cov2cor(covariance), list(names, names))
  kernel
}

# The symmetric square root of H, by the polar decomposition of a factor. With the widest column
# first, the narrow ones keep their digits.
metric_root <- function(kernel) {
  sorted <- order(-kernel$bandwidth)
  factor <- t(chol(kernel$correlation[sorted, sorted])) * kernel$bandwidth[sorted]
  parts <- svd(factor)
  root <- factor %*% tcrossprod(parts$v, parts$u)
  root[upper.tri(root)] <- t(root)[upper.tri(root)]
  `dimnames<-`(root[order(sorted), order(sorted)], dimnames(kernel$correlation))
}

is_metric_root <- function(bandwidth) is.matrix(bandwidth) && min(dim(bandwidth)) > 1

# The kernel whose `metric_root()` is the user's `bandwidth`.
given_metric <- function(kernel, root, columns) {
  d <- length(columns$name)
  usable <- is.numeric(root) && all(dim(root) == d, is.finite(root), diag(root) > 0)
  if (usable && !is.null(colnames(root))) {
    places <- per_column(stats::setNames(seq_len(d), colnames(root)), seq_len(d), columns)
    root <- root[places, places]
  }
  if (!usable || !isSymmetric(unname(root)) || !is_definite(stats::cov2cor(root))) {
    abort(
      "argument",
      "A matrix `bandwidth` must be symmetric and positive definite, with a row and a column per ",
      "predictor. It is the square root of the kernel's covariance."
    )
  }
  scales <- apply(abs(root), 1, max)
  with_metric(kernel, tcrossprod(root / scales), scales, columns$name)
}

is_definite <- function(correlation) {
  all(is.finite(correlation)) && min(eigen(correlation, TRUE, only.values = TRUE)$values) > 1e-12
}

# The rows in coordinates where the kernel has the bandwidth 1 and no correlation.
whitened <- function(x, kernel, origin) {
  crossprod((t(x) - origin) / kernel$bandwidth, matrix_power(kernel$correlation, -1 / 2))
}

# As the other ways of `tune_density()`. The search is over the Cholesky factor of H, relative to a
# start, on standardised rows. The rule's choice is the start for cross-validation.
tune_metric <- function(task, criterion, job) {
  design <- task$design
  scales <- task$scales
  d <- ncol(design$x)
  if (!all(task$used) || d > most_metric_columns) {
    abort(
      "limit",
      "`search = \"metric\"` takes at most ",
      most_metric_columns,
      " predictors, none of them constant. Leave some out, or use `search = \"each\"`."
    )
  }
  sphered <- sphered_design(design, scales)
  by_rule <- criterion$name %in% c("plugin", "normal")
  n <- effective_rows(design)
  curvature <- if (criterion$name == "normal") {
    normal_metric_curvature(d)
  } else {
    plugin_metric_curvature(sphered, job)
  }
  rows <- if (!by_rule) validation_rows(design, criterion, most_metric_rows)
  tuned <- choose_kernel(task$tables, task$history, function(parameters) {
    law <- kernel_law(parameters$kernel, d)
    ratio <- 1 / gaussian_equivalent(law, d)
    least <- if (by_rule) ripple_steps(scales) / 2 else validation_floors(scales)
    least <- ratio * least / scales$scale
    search <- metric_search(
      parameters$kernel,
      design$recipe$columns$name,
      scales$scale,
      least,
      task$history
    )
    rule <- function(kernel, covariance) {
      within <- crossprod(sphered$map, covariance %*% sphered$map)
      log_metric_amise(within, law, curvature, n) + sphered$log_volume
    }
    start <- t(solve(sphered$map)) * ratio * normal_reference(n, d)
    best <- search(rule, start, by_rule, 1e-10)
    if (by_rule) {
      return(best)
    }
    score <- validation_score(task, criterion, rows, job)
    search(function(kernel, covariance) score(kernel), best$factor, TRUE, 0.01 / length(rows))
  })
  c(
    tuned,
    list(
      criterion = criterion,
      rows = if (by_rule) curvature$rows else min(nrow(design$x), most_metric_rows)
    )
  )
}

# The squared error heeds the peaks, and leaves the tails too rough for new rows' log density. This
# much more width mends some of that, for 1% more error (docs/benchmarks.md).
widened_for_tails <- function(tuned) {
  tuned$kernel$bandwidth <- 1.05 * tuned$kernel$bandwidth
  tuned$criterion$label <- paste0(tuned$criterion$label, ", widened by 5% for the tails")
  tuned
}

# A function that minimises `score(kernel, covariance)` from a `start`, which is a factor of the
# standardised covariance. `least` is added to the bandwidths, to hide the rounding of the data.
metric_search <- function(kernel, names, scales, least, history) {
  d <- length(names)
  lower <- which(lower.tri(diag(d), diag = TRUE))
  pairs <- which(lower.tri(diag(d)), arr.ind = TRUE)
  labels <- c(
    paste0("bandwidth.", names),
    paste("correlation", names[pairs[, 2]], names[pairs[, 1]], sep = ".")
  )
  function(score, start, logs, precision) {
    evaluate_at <- function(point) {
      change <- replace(diag(d), lower, point / 2)
      diag(change) <- exp(diag(change))
      factor <- start %*% change
      covariance <- tcrossprod(factor) + diag(least^2, d)
      kernel <- with_metric(kernel, covariance, scales, names)
      value <- if (is_definite(kernel$correlation)) score(kernel, covariance) else Inf
      if (logs) {
        theta <- stats::setNames(c(kernel$bandwidth, kernel$correlation[pairs]), labels)
        log_evaluation(history, c(as.list(theta), score = value))
      }
      list(kernel = kernel, factor = factor, score = value)
    }
    ends <- rep(12, length(lower))
    evaluate_at(minimise(
      function(point) evaluate_at(point)$score,
      -ends,
      ends,
      precision = precision
    ))
  }
}

# The `design` of the rows times `map`, once standardised, which have no correlation and the scale
# 1; their `scales`; and the log of the volume that this took away.
sphered_design <- function(design, scales) {
  x <- t((t(design$x) - scales$centre) / scales$scale)
  bulk <- validation_rows(design, list(name = "loo"), 1e4)
  covariance <- stats::cov.wt(x[bulk, , drop = FALSE], design_weights(design)[bulk])$cov
  if (!is_definite(covariance / tcrossprod(sqrt(diag(covariance))))) {
    abort(
      "data",
      "The rows lie in fewer dimensions than there are predictors, so `search = \"metric\"` has ",
      "no density to find. Leave out a predictor that repeats the others."
    )
  }
  map <- matrix_power(stats::cov2cor(covariance), -1 / 2) / sqrt(diag(covariance))
  design$x <- x %*% map
  steps <- sqrt(colSums((ripple_steps(scales) / scales$scale * map)^2))
  volume <- c(determinant(map)$modulus) - sum(log(scales$scale))
  unit <- list(centre = numeric(ncol(x)), scale = rep(1, ncol(x)), step = steps)
  list(design = design, map = map, scales = unit, log_volume = volume)
}

# A curvature's `shape` is now the matrix of the integrals of f_ij f_kl, over the pairs ij and kl.
normal_metric_curvature <- function(d) {
  list(shape = hermite_four(0 * diag(d^2), 0 * diag(d), 1 / 4), log_size = -d / 2 * log(4 * pi))
}

# The mean of the fourth Hermite tensor, from the moments of u u u u, u u and 1. It is good only
# between two symmetric matrices, which is how it is used.
hermite_four <- function(fourth, second, total) {
  unit <- diag(nrow(second))
  fourth -
    (tcrossprod(c(second), c(unit)) + tcrossprod(c(unit), c(second))) -
    4 * kronecker(second, unit) +
    total * (tcrossprod(c(unit)) + 2 * diag(length(unit)))
}

# The pilots of `plugin_curvature()`, on sphered rows (Duong and Hazelton 2003).
plugin_metric_curvature <- function(sphered, job) {
  d <- ncol(sphered$map)
  pairs <- pair_differences(sphered$design, rep(TRUE, d), sphered$scales, NULL, job, signed = TRUE)
  pairs$spacing <- max(pairs$spacing)
  pilot <- second_pilot(pairs, max(sphered$scales$step))
  near <- which(pilot$mass > 1e-14 * max(pilot$mass))
  u <- pairs$differences[near, , drop = FALSE] / pilot$widths[1]
  mass <- pilot$mass[near]
  products <- u[, rep(seq_len(d), d)] * u[, rep(seq_len(d), each = d)]
  fourth <- multiply(t(products * mass), products, job)
  list(
    shape = hermite_four(fourth, crossprod(u * sqrt(mass)), sum(mass)),
    log_size = -(d + 4) * log(pilot$widths[1]) - d / 2 * log(2 * pi),
    rows = pairs$rows
  )
}

# As `log_amise()`, for the covariance H.
log_metric_amise <- function(covariance, law, curvature, n) {
  bias <- max(sum(c(covariance) * (curvature$shape %*% c(covariance))), .Machine$double.xmin)
  variance <- law$log_roughness - log(n) - c(determinant(covariance)$modulus) / 2
  log(exp(variance) + law$variance^2 / 4 * bias * exp(curvature$log_size))
}
