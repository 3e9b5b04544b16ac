# One bandwidth cannot suit both a peak and a long tail. So a column may be smoothed on the scale
# asinh((x - centre) / width) on which it looks most normal (Johnson 1949; Yang and Marron 1999).
# That warp would also blur a small, far cluster, so it must predict left-out rows better.

least_warped_rows <- 20
most_warp_rows <- 2000

# A list with each column's warp or NULL. `bounds` are in the data's units.
choose_warps <- function(design, bounds, job) {
  design <- without_negligible_rows(design)
  if (effective_rows(design) < least_warped_rows) {
    return(NULL)
  }
  job <- replace(job, c("report", "stage"), list(function(...) NULL))
  warps <- lapply(seq_len(ncol(design$x)), function(j) {
    if (design$recipe$columns$kind[j] == "numeric" && may_have_long_tail(design, j)) {
      column_warp(ranked_column(design, j), bounds[, j, drop = FALSE], job)
    }
  })
  if (is_conditional(design)) conditional_warps(design, warps, bounds, job) else warps
}

# Spares ordinary data a sort. Skewness^2 / 12 + kurtosis^2 / 48 is about what a row's log density
# could gain on a normal one (Jones and Sibson 1987). Short tails do not count.
may_have_long_tail <- function(design, j) {
  weights <- design$weights
  mean_product <- function(a, b) {
    c(crossprod(a, if (is.null(weights)) b else weights * b)) / length(a)
  }
  values <- column_of(design, j)
  values <- values - if (is.null(weights)) mean(values) else mean(weights * values)
  values <- values / max(-min(values), max(values))
  squares <- values * values
  variance <- mean_product(values, values)
  skewness <- mean_product(squares, values) / variance^1.5
  kurtosis <- mean_product(squares, squares) / variance^2 - 3
  isTRUE(skewness^2 / 12 + max(kurtosis, 0)^2 / 48 > 0.03)
}

# The design of one column, in order, at evenly spaced ranks, with the `median` and the effective
# `count` of all the rows. A point mass would mislead the rules, so it loses its surplus copies. One
# with over a tenth of the rows is kept as `mass`.
ranked_column <- function(design, j) {
  values <- design$x[, j]
  weights <- design$weights
  sorted <- if (is.null(weights)) order(values) else order(values, weights)
  ranked <- sorted[middles_of_runs(length(sorted), most_warp_rows)]
  kept <- without_point_masses(tied_cells(cbind(values[ranked]))) %||% seq_along(ranked)
  surplus <- rle(values[ranked[-kept]])
  middle <- sorted[c(ceiling(length(sorted) / 2), length(sorted) %/% 2 + 1)]
  list(
    x = cbind(values[ranked[kept]]),
    weights = if (!is.null(weights)) weights[ranked[kept]] / mean(weights[ranked[kept]]),
    recipe = list(columns = column_subset(design$recipe$columns, j)),
    median = weighted_quantile(if (is.null(weights)) values[middle] else values, weights, 0.5),
    count = effective_rows(design) * length(kept) / length(ranked),
    mass = if (any(surplus$lengths > length(ranked) / 10)) {
      surplus$values[which.max(surplus$lengths)]
    }
  )
}

# The warp of a `ranked_column()`, or NULL where its own scale predicts left-out rows as well.
column_warp <- function(column, bounds, job) {
  if (length(unique(column$x)) < least_warped_rows / 2) {
    return(NULL)
  }
  if (!is.null(column$mass)) {
    return(point_mass_warp(column, bounds, job))
  }
  warp <- most_normal_warp(column, bounds[1] %||% -Inf)
  plain_width <- plugin_width(column, NULL, bounds, job)
  # Ties from coarse rounding are part of the shape. Other copies must not predict each other.
  coarse <- plain_width < finest_step(unique(column$x[, 1]))
  scored <- if (coarse) column else with_copies_merged(column)
  scores <- function(warp, width) {
    mixture <- mapped_mixture(new_mixture(scored, k_gaussian(width), bounds), list(warp))
    logs <- density_in_units(mixture, scored$x, job, TRUE, seq_len(nrow(scored$x)))
    log_sum(logs, log_backstop(scored, 1 / effective_rows(column)))
  }
  gains <- scores(warp, plugin_width(column, warp, bounds, job)) - scores(NULL, plain_width)
  if (is_clear_gain(gains, scored)) warp
}

# The warp whose slope is 1 at the column's median.
placed_warp <- function(centre, width, column) {
  new_warp(centre, width, column$median)[c("centre", "width", "multiple")]
}

# A narrower warp would make spikes of the few nearest rows, or of rounded values.
narrowest_width <- function(values, centre) {
  distances <- sort(abs(values[values != centre] - centre))
  nearest <- distances[max(5, ceiling(0.03 * length(distances)))]
  max(nearest, 4 * finest_step(rounded_values(values)))
}

# A point mass, such as the 0 of dry days, calls for a spike, and the other rows for a smooth curve.
# The narrowest warp about it gives both, if the bandwidth is at `least` what those rows need.
point_mass_warp <- function(column, bounds, job) {
  warp <- placed_warp(column$mass, narrowest_width(column$x, column$mass), column)
  shrunk <- (effective_rows(column) / column$count)^(1 / 5)
  c(warp, least = shrunk * plugin_width(column, warp, bounds, job))
}

# The warp of the greatest normal likelihood, on a grid. One that is centred at a `lower` bound is
# judged by a normal that is reflected there, as the estimate will be.
most_normal_warp <- function(column, lower) {
  values <- column$x[, 1]
  rows <- middles_of_runs(length(values), 500)
  shares <- design_weights(column)[rows] / sum(design_weights(column)[rows])
  spread <- column_scale(values, column$weights)[[2]]
  centres <- weighted_quantile(values, column$weights, c(0, 0.1, 0.25, 0.5, 0.75, 0.9, 1))
  fits <- lapply(unique(c(lower[is.finite(lower)], centres)), function(centre) {
    least <- narrowest_width(values, centre)
    widths <- unique(pmax(spread * 2^c(seq(3, -6, -0.5), -7:-20), least))
    u <- outer(values[rows] - centre, widths, `/`)
    z <- asinh(u)
    slopes <- -log(widths) - colSums(shares * log1p(u^2)) / 2
    cbind(centre, widths, slopes + normal_log_likelihoods(z, shares, centre == lower))
  })
  fits <- do.call(rbind, fits)
  # Of the warps that fit about equally well, the widest changes the estimate least.
  good <- which(fits[, 3] >= max(fits[, 3], na.rm = TRUE) - 1 / effective_rows(column))
  best <- unname(fits[good[order(-fits[good, 2], -fits[good, 3])[1]], ])
  placed_warp(best[1], best[2], column)
}

# The mean log density of each column of `z`, less a constant, under a normal law with its moments.
# If `folded` the law is that of |N(m, s^2)|, for which m^4 = (3 E(z^2)^2 - E(z^4)) / 2.
normal_log_likelihoods <- function(z, shares, folded) {
  by_column <- function(values) rep(values, each = nrow(z))
  if (!folded) {
    return(-log(colSums(shares * (z - by_column(colSums(shares * z)))^2)) / 2 - 1 / 2)
  }
  second <- colSums(shares * z^2)
  means <- pmax((3 * second^2 - colSums(shares * z^4)) / 2, 0)^(1 / 4)
  variances <- pmax(second - means^2, 1e-12 * second)
  mirrored <- log1p(exp(-2 * z * by_column(means / variances)))
  colSums(shares * (mirrored - (z - by_column(means))^2 / by_column(2 * variances))) -
    log(variances) / 2
}

# The plug-in rule's Gaussian bandwidth on the scale of a `warp`, where the AMISE is least.
plugin_width <- function(column, warp, bounds, job) {
  design <- mapped_design(column, list(warp))
  scales <- density_scales(design)
  steps <- ripple_steps(scales)
  pairs <- pair_differences(design, TRUE, scales, mapped_bounds(bounds, list(warp)), job)
  curvature <- plugin_curvature(pairs, steps / scales$scale)
  bend <- max(curvature$shape * exp(curvature$log_size), 1e-3)
  max(scales$scale * (2 * sqrt(pi) * effective_rows(design) * bend)^(-1 / 5), steps / 2)
}

# A row far from all others has a left-out log density that falls with the square of the gap, so
# a few such rows would decide any comparison. This `share` of a Cauchy density with the first
# column's quartiles is added to every estimate, and the result is its log at each row.
log_backstop <- function(design, share) {
  values <- design$x[, 1]
  scales <- column_scale(values, design$weights)
  log(share) + stats::dcauchy(values, scales[[1]], 0.6745 * scales[[2]], log = TRUE)
}

# log(exp(a) + exp(b)), where either or both may be -Inf.
log_sum <- function(a, b) pmax(a, b) + log1p(exp(-abs(a - pmax(b, -.Machine$double.xmax))))

# Whether the rows' gains in log density add up to over 1.5, and over so many of their standard
# `errors`.
is_clear_gain <- function(gains, design, errors = 0.5) {
  weights <- design_weights(design)
  count <- effective_rows(design)
  gain <- stats::weighted.mean(gains, weights)
  error <- sqrt(stats::weighted.mean((gains - gain)^2, weights) / count)
  isTRUE(gain > max(errors * error, 1.5 / count))
}

# A response may be skewed only because its mean is, and a predictor's tail may hold detail. So each
# change in turn must help the conditional density of a sample: the response's own warp, a trend in
# its place, and the predictors' warps.
conditional_warps <- function(design, warps, bounds, job) {
  design <- with_copies_merged(design)
  # A trend would smear a point mass, and allows no upper bound.
  massed <- !is.null(warps[[1]]$least)
  about_trend <- if (!massed && !isTRUE(is.finite(bounds[2, 1]))) trend_map(design, job)
  changes <- list(warps[1], list(about_trend$map), replace(warps, 1, list(NULL)))
  changes <- Filter(function(change) any(lengths(change) > 0), changes)
  if (length(changes) == 0) {
    return(NULL)
  }
  design <- design_subset(design, scored_rows(design$x, most_warp_rows / 2))
  scores <- function(maps) {
    optimism <- if (is.null(trend_of(maps))) 0 else about_trend$optimism
    conditional_scores(design, maps, bounds, job) - optimism
  }
  kept <- vector("list", length(warps))
  best <- scores(kept)
  for (change in changes) {
    columns <- which(lengths(change) > 0)
    rival <- replace(kept, columns, change[columns])
    tried <- scores(rival)
    # A clear trend gives smoother quantiles than narrow windows do, so it need only do as well.
    is_kept <- if (!is.null(trend_of(change)) && about_trend$is_clear) {
      !is_clear_gain(best - tried, design, 1)
    } else {
      is_clear_gain(tried - best, design)
    }
    if (is_kept) {
      kept <- rival
      best <- tried
    }
  }
  kept
}

# Each row's left-out log density, with its backstop, at the best bandwidths for these `maps`.
conditional_scores <- function(design, maps, bounds, job) {
  tune <- function() {
    criterion <- resolve_criterion("loo", design)
    mapped <- mapped_design(design, maps)
    limits <- mapped_bounds(bounds, maps)
    tune_density(mapped, list(k_gaussian()), NULL, criterion, "each", limits, new_history(job))
  }
  # The final search, on all the rows, gives any message or warning again.
  kernel <- suppressMessages(suppressWarnings(tune(), classes = "kernfit_warning_limit"))$kernel
  mixture <- mapped_mixture(new_mixture(design, kernel, bounds), maps)
  logs <- log_density_ratio(mixture, design$x, job, seq_len(nrow(design$x)))
  log_sum(logs, log_backstop(design, 1 / effective_rows(design)))
}
