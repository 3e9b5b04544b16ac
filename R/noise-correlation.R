# Correlated errors. Their covariance is a multiple of W^(-1/2) R W^(-1/2), where W has the weights.
# `design$correlation` describes R by `rho`, and by either
#   ids                each row's group, within which all pairs have that correlation; or
#   previous, steps    the row before each in its series, or itself for the first, and how many
#                      median steps away that is. Correlations multiply along a series.

is_correlated <- function(noise) is.list(noise) && isTRUE(noise$type %in% c("ar1", "groups"))

# The design with the `correlation` that `noise` describes, whose `rho` may be NULL.
with_correlation <- function(design, noise) {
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
    series_correlation(values(code), rep(1L, nrow(design$x)), noise$step)
  }
  design$correlation$rho <- noise$rho
  design
}

# A variable at the design's rows. It may be a predictor that was not given in a table.
noise_variable <- function(code, formula, design) {
  label <- deparse1(code)
  columns <- design$recipe$columns
  if (label %in% columns$name && is.null(design$recipe$fills)) {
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
  list(ids = ids)
}

series_correlation <- function(times, ids, step = NULL) {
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
  previous <- unsorted(sorted[seq_along(sorted) - !opens], sorted)
  gaps <- replace(times - times[previous], sorted[opens], Inf)
  if (any(gaps == 0) || all(opens)) {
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
  step <- step %||% stats::median(gaps[is.finite(gaps)])
  list(previous = previous, steps = gaps / step, step = step)
}

# Each row's correlation with the one before it, and the standard deviation of the rest.
series_links <- function(correlation) {
  logs <- log(correlation$rho) * correlation$steps
  list(shares = exp(logs), rests = sqrt(-expm1(2 * logs)))
}

# How many times its own variance a group's sum has, over that of independent rows.
design_effects <- function(correlation) 1 + (tabulate(correlation$ids) - 1) * correlation$rho

# R to some power, for groups. It has one eigenvalue along each group's mean, and another elsewhere.
group_power <- function(correlation, v, power) {
  ids <- correlation$ids
  within <- (1 - correlation$rho)^power
  means <- unname(rowsum(v, ids)) * ((design_effects(correlation)^power - within) / tabulate(ids))
  within * v + means[ids, , drop = FALSE]
}

# The rows of the matrix `v`, combined so that their errors are independent and alike.
decorrelated <- function(design, v) {
  correlation <- design$correlation
  v <- if (is.null(design$weights)) v else sqrt(design$weights) * v
  if (is.null(correlation)) {
    v
  } else if (!is.null(correlation$ids)) {
    group_power(correlation, v, -0.5)
  } else {
    links <- series_links(correlation)
    (v - links$shares * v[correlation$previous, , drop = FALSE]) / links$rests
  }
}

# The inverse of the errors' covariance, times `v`.
precision_times <- function(design, v) {
  correlation <- design$correlation
  if (is.null(correlation)) {
    return(design_weights(design) * v)
  }
  v <- decorrelated(design, v)
  v <- if (!is.null(correlation$ids)) {
    group_power(correlation, v, -0.5)
  } else {
    links <- series_links(correlation)
    after <- reversed_series(correlation)
    v <- v / links$rests
    v - series_links(after)$shares * v[after$previous, , drop = FALSE]
  }
  sqrt(design_weights(design)) * v
}

precision_diagonal <- function(design) {
  correlation <- design$correlation
  design_weights(design) *
    if (!is.null(correlation$ids)) {
      (1 - correlation$rho / design_effects(correlation)[correlation$ids]) / (1 - correlation$rho)
    } else {
      series_links(correlation)$rests^-2 + series_links(reversed_series(correlation))$rests^-2 - 1
    }
}

reversed_series <- function(correlation) {
  later <- which(is.finite(correlation$steps))
  earlier <- correlation$previous[later]
  count <- length(correlation$steps)
  list(
    previous = replace(seq_len(count), earlier, later),
    steps = replace(rep(Inf, count), earlier, correlation$steps[later]),
    rho = correlation$rho
  )
}

correlation_log_determinant <- function(correlation) {
  if (is.null(correlation)) {
    0
  } else if (!is.null(correlation$ids)) {
    effects <- design_effects(correlation)
    sum(log(effects)) + (length(correlation$ids) - length(effects)) * log(1 - correlation$rho)
  } else {
    2 * sum(log(series_links(correlation)$rests))
  }
}

# Runs u[i] = v[i] + share[i] u[previous[i]] along every series, by reaching twice as far back in
# each pass.
autoregressed <- function(correlation, v) {
  shares <- series_links(correlation)$shares
  previous <- correlation$previous
  while (max(shares) > 1e-16) {
    v <- v + shares * v[previous, , drop = FALSE]
    shares <- shares * shares[previous]
    previous <- previous[previous]
  }
  v
}

# R v
correlation_times <- function(correlation, v) {
  if (is.null(correlation)) {
    v
  } else if (!is.null(correlation$ids)) {
    group_power(correlation, v, 1)
  } else {
    autoregressed(correlation, v) + autoregressed(reversed_series(correlation), v) - v
  }
}

# Columns with the correlation R, from independent normal ones.
correlated_draws <- function(correlation, z) {
  if (is.null(correlation)) {
    z
  } else if (!is.null(correlation$ids)) {
    group_power(correlation, z, 0.5)
  } else {
    autoregressed(correlation, series_links(correlation)$rests * z)
  }
}

# How many independent values an estimate of the variance of a long average is worth.
correlation_df <- function(correlation) {
  if (!is.null(correlation$ids)) {
    return(max(correlation$ids) - 1)
  }
  shares <- series_links(correlation)$shares
  max(sum((1 - shares) / (1 + shares)) / 2, 3)
}

# `fit$noise`, for a design whose correlation is settled. `estimated` counts its free parameters.
settled_noise <- function(noise, design) {
  correlation <- design$correlation
  noise$estimated <- as.integer(is.null(noise$rho))
  noise$df <- if (is.null(noise$rho)) correlation_df(correlation) else noise$df
  noise[c("rho", "variance")] <- list(correlation$rho, NULL)
  noise$step <- correlation[["step"]]
  environment(noise$formula) <- formula_environment(
    list(noise$formula),
    noise$formula,
    design$source
  )
  noise
}
