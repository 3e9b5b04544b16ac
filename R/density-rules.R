# Bandwidth rules. Each estimates the density's curvature and minimises the asymptotic mean
# integrated squared error, AMISE (Wand and Jones 1995, chapters 3 and 4).

# Each column's `centre`; its `scale`, which is 0 only for a constant; the `step` to which its
# values are rounded, which is 0 without ties; and the coarser step of any `heaping`.
density_scales <- function(design) {
  measures <- vapply(
    seq_len(ncol(design$x)),
    function(j) {
      place <- column_scale(design$x[, j], design$weights)
      c(place, pmin(column_steps(design, j), place[2]))
    },
    c(centre = 0, scale = 0, step = 0, heaping = 0)
  )
  lapply(asplit(measures, 1), as.vector)
}

# The median, and the lesser of the standard deviation and its estimate from the quartiles
# (Silverman 1986, 3.30).
column_scale <- function(values, weights) {
  quartiles <- weighted_quantile(values, weights, 1:3 / 4)
  sd <- if (is.null(weights)) {
    stats::sd(values)
  } else {
    centred <- values - quartiles[2]
    sqrt(
      sum(weights * (centred - mean(weights * centred))^2) /
        (sum(weights) - sum(weights^2) / sum(weights))
    )
  }
  scale <- min(sd, (quartiles[3] - quartiles[1]) / 1.349)
  if (!isTRUE(scale > 0)) {
    scale <- robust_spread(values)
  }
  c(quartiles[2], scale)
}

# The steps of rounding and of heaps. They are even in the data's units, so on a warp's scale they
# are widest where it is steepest. A point mass counts as a heap that the warp's `least` hides.
column_steps <- function(design, j) {
  map <- column_map(design, j)
  values <- if (is.list(map)) design$unmapped[, j] else column_of(design, j)
  distinct <- rounded_values(values)
  if (!is.list(map)) {
    return(c(rounding_step(values, distinct), heaping_step(values, distinct)))
  }
  steepest <- exp(log_map_slope(min(abs(design$x[, j])), map))
  steps <- steepest * c(finest_step(distinct), heaping_step(values, distinct))
  c(steps[1], max(steps[2], 2 * map$least))
}

# Most of the gaps in a long tail are wider than the rounding, so their median would overstate it.
finest_step <- function(distinct) {
  if (length(distinct) > 1) stats::quantile(diff(distinct), 0.1, names = FALSE) else 0
}

# The step that each column's ripples call for, from rounding or from heaps.
ripple_steps <- function(scales) pmax(scales$step, scales$heaping)

# The least Gaussian bandwidth that cross-validation may take.
validation_floors <- function(scales) pmax(scales$step, scales$heaping / 2)

# The default of `quantile()` is the mean of the sorted values over a window of one row's share.
# With weights, that share is one over the effective number of rows (Akinshin 2023).
weighted_quantile <- function(values, weights, probs) {
  if (is.null(weights)) {
    return(stats::quantile(values, probs, names = FALSE))
  }
  sorted <- order(values)
  values <- values[sorted]
  edges <- c(0, cumsum(weights[sorted])) / sum(weights)
  window <- sum((weights / sum(weights))^2)
  vapply(
    probs * (1 - window),
    function(from) {
      shares <- diff(pmin(pmax(edges, from), from + window))
      # Tied values must come out exactly.
      largest <- values[which.max(shares)]
      largest + sum(shares * (values - largest)) / sum(shares)
    },
    0
  )
}

# The distinct values in order, or NULL unless they are rounded. Rounding that is coarse enough to
# matter shows as many ties in a sample.
rounded_values <- function(values) {
  if (mean(duplicated(values[evenly_spaced(length(values))])) > 0.05) sort(unique(values))
}

rounding_step <- function(values, distinct = rounded_values(values)) {
  if (length(distinct) > 1) stats::median(diff(distinct)) else 0
}

# The Gaussian bandwidth that is best for normal data, in standard deviations.
normal_reference <- function(n, d) (4 / ((d + 2) * n))^(1 / (d + 4))

# A curvature is the matrix of the integrals of f_ii f_jj for the standardised density f, as
# `shape` times exp(`log_size`), so that it cannot underflow in many dimensions.
normal_curvature <- function(d) list(shape = (1 + 2 * diag(d)) / 4, log_size = -d / 2 * log(4 * pi))

# Two stages of Gaussian pilot estimates (Sheather and Jones 1991). Each pilot bandwidth cancels
# the leading bias in the estimate of the integral of f times a power of its Laplacian, which in
# one dimension is the usual rule.
plugin_curvature <- function(pairs, steps) {
  d <- ncol(pairs$squares)
  second <- second_pilot(pairs, steps)
  bends <- second$u2 - 1
  fourth <- crossprod(bends * sqrt(second$mass)) - diag(colSums(second$mass * (4 * bends + 2)), d)
  list(
    shape = fourth / tcrossprod(second$widths^2),
    log_size = -sum(log(second$widths)) - d / 2 * log(2 * pi)
  )
}

# Its `widths`, the pairs' squared differences `u2` in them, and their `mass` times its kernel.
second_pilot <- function(pairs, steps) {
  d <- ncol(pairs$squares)
  # A pilot narrower than the rounding would take the lattice for structure.
  pilot <- function(width) {
    widths <- pmax(rep(width, d), 1.25 * steps, 2 * pairs$spacing)
    u2 <- pairs$squares * rep(1 / widths^2, each = nrow(pairs$squares))
    r2 <- rowSums(u2)
    list(widths = widths, u2 = u2, r2 = r2, mass = pairs$mass * exp(-r2 / 2))
  }
  width <- sqrt(2) * (2 / ((d + 6) * pairs$effective))^(1 / (d + 8))
  first <- pilot(width)
  r2 <- first$r2
  sixth <- sum(first$mass * (d * (d + 2) * (d + 4) - r2 * (3 * (d + 4) * (d + 2 - r2) + r2^2)))
  log_sixth <- log(max(sixth, 1e-10 * sum(first$mass))) - (1 + 6 / d) * sum(log(first$widths))
  pilot(exp((log(2 * d * (d + 2) / pairs$effective) - log_sixth) / (d + 6)))
}

# The log of R(K) / (n prod(h)) + variance(K)^2 / 4 * sum(h_i^2 h_j^2 curvature_ij), for
# standardised bandwidths `h`, with its gradient in log(h).
log_amise <- function(h, law, curvature, n) {
  pull <- h^2 * as.vector(curvature$shape %*% h^2)
  bias <- max(sum(pull), .Machine$double.xmin)
  terms <- c(
    law$log_roughness - log(n) - sum(log(h)),
    log(law$variance^2 / 4 * bias) + curvature$log_size
  )
  total <- log_sum(terms[1], terms[2])
  shares <- exp(terms - total)
  structure(total, gradient = 4 * shares[2] * pull / bias - shares[1])
}
