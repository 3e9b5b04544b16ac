# Correlated errors. Their covariance is a multiple of W^(-1/2) R W^(-1/2), where W has the weights.
# `design$correlation` has `rho`, each row's group or series as `ids`, and the rows' `order` by
# those. A series also has `times`, in units of its median `step`.
#
# In a group, all pairs of rows have the correlation rho. In a series, rows that are t steps apart
# have rho^t, or that times the `share` of the variance that is not independent noise.
#
# With a family, the correlated part is an effect in the linear predictor, and the errors are those
# of the working response (R/loss-propagation.R). Their covariance is then W^(-1) + `ratio` R, where
# a group's rows share all of its effect.

# The design with the `correlation` that `noise` describes, whose `rho` may be NULL.
with_correlation <- function(design, noise) {
  noise <- correlated_part(noise)
  code <- noise$formula[[2]]
  values <- function(code) noise_variable(code, noise$formula, design)
  ids_of <- function(code) {
    terms <- stats::terms(stats::as.formula(call("~", code)))
    codes <- lapply(as.list(attr(terms, "variables"))[-1], function(code) {
      xtfrm(factor(values(code)))
    })
    distinct_row_ids(do.call(cbind, codes))
  }
  design$correlation <- if (noise$type == "groups") {
    group_correlation(ids_of(code))
  } else if (is_call_of(code, "|")) {
    series_correlation(values(code[[2]]), ids_of(code[[3]]), noise$step)
  } else {
    series_correlation(values(code), rep(1L, nrow(design$x)), noise$step, !is.null(noise$share))
  }
  design$correlation$rho <- noise$rho
  design
}

# A variable at the design's rows. It may be a predictor that was not given in a table.
noise_variable <- function(code, formula, design) {
  label <- deparse1(code)
  columns <- design$recipe$columns
  if (label %in% columns$name && !any(all.vars(code) %in% design$recipe$incomplete)) {
    column <- match(label, columns$name)
    values <- design$x[, column]
    return(if (columns$kind[column] == "factor") factor(values) else values)
  }
  values <- evaluate_in_data(eval(code, design$source, environment(formula)), "`noise`", "data")
  if (length(values) != design$source_count || anyNA(values[design$rows])) {
    abort("data", "`noise` needs a value of `", label, "` in every row. Leave out those with none.")
  }
  plain_column(values, label)[design$rows]
}

group_correlation <- function(ids) {
  if (max(ids) %in% c(1, length(ids))) {
    abort("data", "`noise_groups()` needs several groups, and one with several rows.")
  }
  list(ids = ids, order = order(ids))
}

series_correlation <- function(times, ids, step = NULL, may_tie = FALSE) {
  if (
    variable_type(times) %in%
      c("factor", "logical", "list", "other") ||
      has_infinite(unclass(times))
  ) {
    abort(
      "data",
      "The times of `noise_ar1()` must be finite numbers or dates, as in `~ time | id`."
    )
  }
  times <- as.double(times)
  sorted <- order(ids, times)
  opens <- starts_of_runs(ids[sorted])
  gaps <- diff(times[sorted])[!opens[-1]]
  if (any(gaps == 0) && !may_tie || all(gaps == 0)) {
    abort(
      "data",
      "`noise_ar1()` needs series of several rows at distinct times, but ",
      if (all(opens)) {
        "each has one row"
      } else {
        count_of(sum(gaps == 0), "time is tied", "times are tied")
      },
      ". Name the series, as in `~ time | id`, or use `noise_groups()`."
    )
  }
  step <- step %||% stats::median(gaps[gaps > 0])
  list(ids = ids, order = sorted, times = (times - min(times)) / step, step = step)
}

# Whether the errors are one series, whose time is this `column`.
is_correlated_along <- function(design, column) {
  correlation <- design$correlation
  times <- design$x[, column] - min(design$x[, column])
  !is.null(correlation$times) &&
    max(correlation$ids) == 1 &&
    !isTRUE(correlation$rho < 0) &&
    isTRUE(all.equal(times, correlation$times * correlation$step, check.attributes = FALSE))
}

# The correlation among some `rows`.
correlation_among <- function(correlation, rows) {
  correlation$order <- order(order(correlation$order)[rows])
  correlation$ids <- match(correlation$ids[rows], unique(correlation$ids[rows]))
  correlation$times <- correlation$times[rows]
  correlation
}

# Each ordered row's correlation with the one before, in the part of the error that they share.
chain_links <- function(correlation) {
  sorted <- correlation$order
  links <- if (is.null(correlation$times)) {
    1
  } else {
    correlation$rho^c(1, diff(correlation$times[sorted]))
  }
  replace(rep_len(links, length(sorted)), starts_of_runs(correlation$ids[sorted]), 0)
}

# R as src/linalg/chain.h describes it, for the ordered rows.
as_chain <- function(correlation, weights = NULL) {
  links <- chain_links(correlation)
  if (!is.null(correlation$ratio)) {
    loadings <- sqrt(correlation$ratio * (weights[correlation$order] %||% 1))
    return(list(links = links, loadings = rep_len(loadings, length(links)), white = 1))
  }
  shared <- if (is.null(correlation$times)) correlation$rho else correlation$share %||% 1
  list(links = links, loadings = rep(sqrt(shared), length(links)), white = 1 - shared)
}

# The matrix `v` times L, where R = L L', or times its inverse or transpose.
chain_times <- function(design, v, inverse, transposed = FALSE) {
  correlation <- design$correlation
  if (is.null(correlation)) {
    return(v)
  }
  chain <- as_chain(correlation, design$weights)
  sorted <- correlation$order
  unsorted(
    core_chain_times(chain, as.matrix(v)[sorted, , drop = FALSE], inverse, transposed),
    sorted
  )
}

# The rows of the matrix `v`, combined so that their errors are independent and alike.
decorrelated <- function(design, v) {
  chain_times(design, if (is.null(design$weights)) v else sqrt(design$weights) * v, TRUE)
}

# The inverse of the errors' covariance, times `v`.
precision_times <- function(design, v) {
  if (is.null(design$correlation)) {
    return(design_weights(design) * v)
  }
  sqrt(design_weights(design)) * chain_times(design, decorrelated(design, v), TRUE, TRUE)
}

precision_diagonal <- function(design) {
  diagonals <- core_chain_diagonals(as_chain(design$correlation, design$weights))
  design_weights(design) * unsorted(diagonals$precisions, design$correlation$order)
}

correlation_log_determinant <- function(design) {
  if (is.null(design$correlation)) {
    return(0)
  }
  2 * sum(log(core_chain_diagonals(as_chain(design$correlation, design$weights))$sds))
}

# What the covariance of the errors' sums with these `weights` gains, where each row's variance is
# multiplied by its `relative` one.
excess_covariance <- function(design, weights, relative, job) {
  if (is.null(design$correlation)) {
    return(cross_multiply(weights, (relative - 1) / design_weights(design) * weights, job))
  }
  covariance <- function(relative) {
    roots <- chain_times(design, sqrt(relative / design_weights(design)) * weights, FALSE, TRUE)
    cross_multiply(roots, roots, job)
  }
  covariance(relative) - covariance(1)
}

# R v
correlation_times <- function(correlation, v) {
  design <- list(correlation = correlation)
  chain_times(design, chain_times(design, v, FALSE, TRUE), FALSE)
}

# Columns with the correlation R, from independent normal ones.
correlated_draws <- function(correlation, z) chain_times(list(correlation = correlation), z, FALSE)

# C' V C, where V is the errors' precision, and C is `sparse` (src/linalg/sparse.h).
sparse_precision_sums <- function(design, sparse, job) {
  correlation <- design$correlation
  scaled <- replace(sparse, "values", list(sparse$values * sqrt(design_weights(design))))
  if (is.null(correlation)) {
    return(core_sparse_cross(scaled, scaled, job))
  }
  chain <- as_chain(correlation, design$weights)
  sorted <- correlation$order
  if (is.null(correlation$times)) {
    # A group's covariance is white I + g g', which Woodbury's identity inverts.
    ids <- correlation$ids
    g <- unsorted(chain$loadings, sorted)
    shares <- g / sqrt(chain$white + c(rowsum(g^2, ids)))[ids]
    groups <- list(places = cbind(ids), values = cbind(shares), size = max(ids))
    totals <- core_sparse_cross(groups, scaled, job)
    (core_sparse_cross(scaled, scaled, job) - cross_multiply(totals, totals, job)) / chain$white
  } else if (chain$white == 0) {
    # A series' precision is tridiagonal, and half of it gives the sums or their transpose.
    own <- 1 / ((1 - chain$links) * (1 + chain$links))
    diagonal <- unsorted(own + c(own[-1] - 1, 0), sorted)
    below <- unsorted(-chain$links * own, sorted)
    earlier <- unsorted(c(sorted[1], sorted[-length(sorted)]), sorted)
    half <- list(
      places = cbind(scaled$places, scaled$places[earlier, , drop = FALSE]),
      values = cbind(diagonal / 2 * scaled$values, below * scaled$values[earlier, , drop = FALSE]),
      size = scaled$size
    )
    half <- core_sparse_cross(scaled, half, job)
    half + t(half)
  } else {
    chunks <- row_chunks(sparse$size, max(2^22 %/% length(sorted), 1))
    do.call(
      cbind,
      lapply(chunks, function(columns) {
        dense <- core_sparse_times(sparse, outer(seq_len(sparse$size), columns, `==`) + 0, job)
        core_sparse_cross(sparse, as_sparse(precision_times(design, dense)), job)
      })
    )
  }
}

# The effect that correlated noise adds to a family's linear predictor, given the fit's `estimates`
# at its rows. Laplace's method integrates it out: minus twice the log likelihood is that at its
# likeliest `values`, plus their `penalty`, on the deviance's scale, and a `log_determinant`.
latent_effects <- function(fit, estimates) {
  design <- fit$design
  if (is.null(design$correlation$ratio)) {
    return(list(values = 0, penalty = 0, log_determinant = 0))
  }
  design$weights <- fit$working$weights[, 1]
  residuals <- fit$working$response - estimates
  solved <- precision_times(design, residuals)
  values <- residuals - solved / design$weights
  list(
    values = values,
    penalty = sum(values * solved),
    log_determinant = correlation_log_determinant(design)
  )
}

# How many independent values an estimate of the variance of a long average is worth.
correlation_df <- function(correlation) {
  if (is.null(correlation$times)) {
    return(max(correlation$ids) - 1)
  }
  links <- chain_links(correlation)
  max(sum((1 - links) / (1 + links)) / 2, 3)
}

# `fit$noise`, for a design whose correlation is settled. `estimated` counts its free parameters.
settled_noise <- function(noise, design) {
  correlation <- design$correlation
  noise$estimated <- as.integer(is.null(noise$rho))
  noise$df <- if (is.null(noise$rho)) correlation_df(correlation) else noise$df
  noise[c("rho", "variance")] <- list(correlation$rho, NULL)
  noise$share <- correlation$share
  noise$step <- correlation[["step"]]
  environment(noise$formula) <- formula_environment(
    list(noise$formula),
    noise$formula,
    design$source
  )
  noise
}

# A ridge fit's `noise`, with what it estimated of any correlation.
fitted_noise <- function(noise, design) {
  if (is_varying(noise)) {
    correlated <- settled_noise(noise$correlated, design)
    noise$df <- if (!is.null(c(noise$df, correlated$df))) min(noise$df, correlated$df)
    replace(
      noise,
      c("correlated", "rho", "estimated"),
      list(correlated, correlated$rho, correlated$estimated)
    )
  } else {
    settled_noise(noise, design)
  }
}
