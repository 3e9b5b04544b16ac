# The distribution function of a density in one dimension, and its inverse.

require_one_dimension <- function(fit, what) {
  if (ncol(fit$design$x) != 1 && !is_conditional(fit$design)) {
    abort("argument", what, " needs a density of one predictor. Fit each one separately.")
  }
}

cdf_in_units <- function(mixture, values, job) {
  if (is_circular(mixture$kernel)) {
    return(circle_cdf(mixture, job)(values))
  }
  values <- as.vector(map_values(values, column_map(mixture, 1)))
  inside <- values > -Inf
  replace(numeric(length(values)), inside, mixture_cdf(mixture, job)(values[inside]))
}

quantiles_in_units <- function(mixture, probs, job) {
  find <- if (is_circular(mixture$kernel)) circle_quantiles else mixture_quantiles
  as.vector(rows_in_units(mixture, cbind(find(mixture, probs, job))))
}

# A function from values to the mass below them.
mixture_cdf <- function(mixture, job) {
  mixture <- with_flat_limit(mixture_subset(mixture, order(mixture$x)))
  reach <- mixture_reach(mixture, job)
  open_cdf <- open_mixture_cdf(mixture, reach, job)
  if (is.null(mixture$bounds)) {
    return(open_cdf)
  }
  lower <- mixture$bounds[1]
  upper <- mixture$bounds[2]
  # The stretch below a value has images that run in turn backwards and forwards.
  from <- c(lower, upper)[is.finite(c(lower, upper))][1]
  function(values) {
    values <- pmin(pmax(values, lower), upper)
    width <- upper - lower
    require_few_reflections(reach, width)
    turns <- if (is.finite(width)) ceiling(reach / (2 * width)) + 1
    centres <- from + if (is.finite(width)) 2 * width * (-turns:turns) else 0
    half <- abs(values - from)
    between <- open_cdf(c(outer(half, centres, `+`))) - open_cdf(c(outer(-half, centres, `+`)))
    mass <- pmin(pmax(rowSums(matrix(between, length(values))), 0), 1)
    mass[half == width] <- 1
    if (from == lower) mass else 1 - mass
  }
}

# Without the bounds. The centres must be sorted.
open_mixture_cdf <- function(mixture, reach, job) {
  mixture["bounds"] <- list(NULL)
  x <- mixture$x[, 1]
  shares <- mixture$weights %||% rep(1, length(x))
  shares <- shares / sum(shares)
  below <- c(0, cumsum(shares))
  widths <- rep_len(mixture$kernel$bandwidth * (mixture$multiples %||% 1), length(x))
  tail <- mixture_law(mixture)$tail
  direct <- function(values) {
    first <- findInterval(values - reach, x, left.open = TRUE)
    last <- findInterval(values + reach, x)
    one <- function(j) {
      if (j %% 64 == 0) {
        job$report(j / length(values))
      }
      near <- first[j] + seq_len(last[j] - first[j])
      u <- (values[j] - x[near]) / widths[near]
      below[first[j] + 1] + sum(shares[near] * abs((u > 0) - tail(abs(u))))
    }
    pmin(vapply(seq_along(values), one, numeric(1)), 1)
  }
  if (mixture$kernel$type != "gaussian") {
    return(direct)
  }
  # Many values share a few knots. The error of Hermite's cubic is below step^4 / 696.
  step <- min(widths) * (100 * sum_tolerance(job, length(x)))^0.25
  function(values) {
    cells <- unique(floor((values - x[1]) / step))
    if (4 * length(cells) >= length(values) || max(abs(c(values, x[1]))) > 1e12 * step) {
      return(direct(values))
    }
    knots <- x[1] + step * sort(unique(c(cells, cells + 1)))
    slopes <- density_at(mixture, cbind(knots), job)
    pmin(pmax(stats::splinefunH(knots, direct(knots), slopes)(values), 0), 1)
  }
}

mixture_quantiles <- function(mixture, probs, job) {
  cdf <- mixture_cdf(mixture, job)
  widths <- unname(mixture$kernel$bandwidth) * (mixture$multiples %||% 1)
  bounds <- mixture$bounds %||% c(-Inf, Inf)
  reach <- mixture_law(mixture)$reach(0) * widths
  support <- c(max(min(mixture$x - reach), bounds[1]), min(max(mixture$x + reach), bounds[2]))
  one <- function(prob, start) {
    if (is.na(prob) || prob %in% 0:1) {
      return(support[prob + 1])
    }
    span <- min(widths, diff(support))
    excess <- function(spans) cdf(start + span * spans) - prob
    start + span * stats::uniroot(excess, c(-1, 1), extendInt = "upX", tol = 1e-10)$root
  }
  starts <- weighted_quantile(mixture$x[, 1], mixture$weights, replace(probs, is.na(probs), 0))
  vapply(seq_along(probs), function(j) one(probs[j], starts[j]), numeric(1))
}
