# A conditional density may be smoothed about a *trend* m(x): the response's map is of y - m(x)
# (Hyndman, Bashtannyk and Grunwald 1996; Hansen 2004). Without one, the predictors' bandwidths must
# be narrow enough for the steepest part of m. Where rows are sparse, a window then holds one or two
# of them, and the quantiles follow each. With one, the predictors' kernel has only to follow the
# spread, the shape and whatever the trend misses. Errors with long tails get a warp too.
#
# A trend is a sum of natural cubic splines. Each has its `column`, its `values` at some `knots`,
# and the `ends` beyond which it is level.

trend_at <- function(trend, x) {
  Reduce(`+`, lapply(trend, function(curve) spline_at(curve, curve$values, x)))
}

spline_at <- function(curve, values, x) {
  along <- pmin(pmax(x[, curve$column], curve$ends[1]), curve$ends[2])
  stats::splinefun(curve$knots, values, method = "natural")(along)
}

# The response's `map` about a trend, or NULL where there is none. The trend has seen the rows that
# will judge it, which raises their mean log density by about its `optimism` (Akaike 1974). It
# `is_clear` if it explains a fifth of the variance.
trend_map <- function(design, job) {
  design <- design_subset(design, scored_rows(design$x, 5000))
  numeric <- which(design$recipe$columns$kind == "numeric")[-1]
  varied <- Filter(function(j) min(design$x[, j]) < max(design$x[, j]), numeric)
  sizes <- c(2, 3, 4, 6, 9, 13)
  sizes <- sizes[10 * (sizes - 1) * length(varied) <= min(effective_rows(design), 1000)]
  # A trend would move a response of a few values off them.
  is_coarse <- length(unique(design$x[, 1])) < least_warped_rows / 2
  if (length(varied) == 0 || length(sizes) == 0 || is_coarse) {
    return(NULL)
  }
  errors <- function(fit) replace(design, "x", list(cbind(fit$residuals)))
  long_tailed <- may_have_long_tail(errors(fit_trend(design, varied, max(sizes), 0)), 1)
  fits <- lapply(sizes, function(size) fit_trend(design, varied, size, 20 * long_tailed))
  best <- fits[[which.min(vapply(fits, `[[`, 0, "bic"))]]
  # The errors of an exact relation are rounding, and have no shape.
  if (best$variance <= 1e-10) {
    return(NULL)
  }
  warp <- if (long_tailed) column_warp(ranked_column(errors(best), 1), NULL, job)
  list(
    map = c(warp %||% list(centre = 0), list(trend = best$trend)),
    optimism = (best$rank - 1) / effective_rows(design),
    is_clear = stats::var(best$residuals) < 0.8 * stats::var(design$x[, 1])
  )
}

# With `size` knots in each of the `columns`. Least squares if there are no `steps`, and otherwise
# the EM algorithm for t errors on 2 degrees of freedom, from the median. Their `variance` is
# relative to the square of the response's scale.
fit_trend <- function(design, columns, size, steps) {
  curves <- lapply(columns, function(column) {
    values <- design$x[, column]
    knots <- unique(weighted_quantile(values, design$weights, seq(0.01, 0.99, length.out = size)))
    ends <- range(values)
    list(column = column, knots = if (length(knots) > 1) knots else ends, ends = ends)
  })
  basis <- do.call(
    cbind,
    lapply(curves, function(curve) {
      apply(diag(length(curve$knots)), 2, spline_at, curve = curve, x = design$x)
    })
  )
  weights <- design_weights(design)
  start <- column_scale(design$x[, 1], design$weights)
  y <- (design$x[, 1] - start[[1]]) / start[[2]]
  variance <- 1
  trust <- function(residuals) weights * 3 / (2 + residuals^2 / variance)
  fit <- stats::lm.wfit(basis, y, if (steps > 0) trust(y) else weights)
  for (step in seq_len(steps)) {
    trusted <- trust(fit$residuals)
    variance <- max(stats::weighted.mean(fit$residuals^2, trusted), 1e-12)
    fit <- stats::lm.wfit(basis, y, trusted)
  }
  owner <- rep(seq_along(curves), lengths(lapply(curves, `[[`, "knots")))
  coefs <- start[[2]] * unname(fit$coefficients)
  values <- replace(coefs, is.na(coefs), 0) + start[[1]] * (owner == 1)
  if (steps == 0) {
    variance <- max(mean(weights * fit$residuals^2), 1e-12)
  }
  tails <- if (steps > 0) 3 * mean(weights * log1p(fit$residuals^2 / (2 * variance))) else 0
  count <- effective_rows(design)
  list(
    trend = Map(function(curve, own) c(curve, list(values = own)), curves, split(values, owner)),
    residuals = start[[2]] * fit$residuals,
    variance = variance,
    rank = fit$rank,
    bic = count * (log(variance) + tails) + log(count) * fit$rank
  )
}

# The trend of a list of maps, or NULL.
trend_of <- function(maps) if (length(maps) > 0 && is.list(maps[[1]])) maps[[1]]$trend

# The response's mixture where the trend is `level`. A centre that this moves past the bound is
# reflected, as its mass would be.
mixture_at_level <- function(mixture, level) {
  mixture$maps[[1]]$centre <- mixture$maps[[1]]$centre + level
  mixture$maps[[1]]$trend <- NULL
  mixture["bounds"] <- list(mapped_bounds(mixture$limits, mixture$maps))
  if (!is.null(mixture$bounds)) {
    mixture$x[] <- fold_inside(mixture$x, mixture$bounds[1], Inf)
  }
  mixture
}

# The joint log density at the rows `at`, on the mixture's scale. The response's lower bound lies at
# another place on that scale for each row, which is in `mirrors`.
log_density_about_trend <- function(mixture, at, mirrors, job, without) {
  images <- at
  images[, 1] <- 2 * mirrors - at[, 1]
  logs <- matrix(density_at(mixture, rbind(at, images), job, TRUE, c(without, without)), ncol = 2)
  ifelse(at[, 1] < mirrors, -Inf, log_sum(logs[, 1], logs[, 2]))
}
