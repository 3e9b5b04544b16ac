# Densities on a circle. `k_periodic()` is a Gaussian of the chord, which normalised is von Mises's
# law with the concentration (radius / bandwidth)^2.

is_circular <- function(kernel) kernel$type == "periodic"

mixture_periods <- function(mixture) {
  columns <- mixture$columns
  unname(per_column(mixture$kernel$period, seq_along(columns$name), columns, "period"))
}

# The log of the kernel's integral over a period, in bandwidths.
log_circle_integral <- function(period, bandwidth) {
  kappa <- (period / (2 * pi * bandwidth))^2
  # `besselI()` gives up on large arguments, where its series in 1 / kappa is exact enough.
  far <- pmax(kappa, 1e4)
  ifelse(
    kappa > 1e4,
    log(2 * pi) / 2 + log1p(1 / (8 * far) + 9 / (128 * far^2)),
    log(period / bandwidth * besselI(pmin(kappa, 1e4), 0, expon.scaled = TRUE))
  )
}

# Points in the plane, in bandwidths, whose distances are the chords.
on_circles <- function(x, periods, bandwidths) {
  turns <- 2 * (t(x) %% periods) / periods
  radii <- periods / (2 * pi * bandwidths)
  t(rbind(radii * cospi(turns), radii * sinpi(turns)))
}

# The design with each column cut open opposite its mean direction, so that spreads make sense.
unrolled_design <- function(design, kernel) {
  periods <- mixture_periods(list(kernel = kernel, columns = design$recipe$columns))
  for (j in seq_along(periods)) {
    within <- design$x[, j] %% periods[j]
    pull <- sum(design_weights(design) * exp(2i * pi * within / periods[j]))
    cut <- (Arg(pull) / (2 * pi) + 0.5) * periods[j]
    design$x[, j] <- within - periods[j] * (within >= cut)
  }
  design
}

# The period that is drawn, and in which the distribution function, quantiles and draws lie: that
# around 0 if the data do, and else the one with their median.
circle_ends <- function(mixture, column) {
  period <- mixture_periods(mixture)[column]
  ends <- mixture$extent[, column]
  centred <- ends[1] < 0 && max(abs(ends)) <= period / 2
  period * ((if (centred) -0.5 else floor(ends[2] / period)) + 0:1)
}

# Values moved by whole periods to lie between the `ends`.
wrapped <- function(values, ends) {
  outside <- which(values < ends[1] | values > ends[2])
  replace(values, outside, ends[1] + (values[outside] - ends[1]) %% diff(ends))
}

# The mass from the period's start, by Simpson's rule between knots and Hermite's cubics within.
circle_cdf <- function(mixture, job) {
  ends <- circle_ends(mixture, 1)
  steps <- max(64, ceiling(16 * diff(ends) / mixture$kernel$bandwidth))
  if (steps > 2e6) {
    abort("limit", "The `bandwidth` is too small a part of the period to integrate the density.")
  }
  along <- seq(ends[1], ends[2], length.out = 2 * steps + 1)
  heights <- density_at(mixture, cbind(along), job)
  knots <- seq(1, length(along), 2)
  from <- knots[-length(knots)]
  mass <- cumsum(c(0, heights[from] + 4 * heights[from + 1] + heights[from + 2]))
  cubics <- stats::splinefunH(along[knots], mass / mass[length(mass)], heights[knots])
  function(values) pmin(pmax(cubics(wrapped(values, ends)), 0), 1)
}

circle_quantiles <- function(mixture, probs, job) {
  cdf <- circle_cdf(mixture, job)
  ends <- circle_ends(mixture, 1)
  one <- function(prob) {
    if (is.na(prob) || prob %in% 0:1) {
      return(ends[prob + 1])
    }
    excess <- function(value) cdf(value) - prob
    stats::uniroot(excess, ends, f.lower = -prob, f.upper = 1 - prob, tol = 1e-11 * diff(ends))$root
  }
  vapply(probs, one, 0)
}

# By rejection from the normal law that the chord's bound (2 / pi) |angle| gives, or the uniform.
von_mises_draws <- function(count, kappa) {
  angles <- numeric()
  while (length(angles) < count) {
    size <- 2 * (count - length(angles)) + 10
    tried <- if (kappa > 1) {
      stats::rnorm(size, sd = pi / 2 / sqrt(kappa))
    } else {
      stats::runif(size, -pi, pi)
    }
    log_ratio <- 2 * kappa * ((kappa > 1) * (tried / pi)^2 - sin(tried / 2)^2)
    angles <- c(angles, tried[abs(tried) <= pi & log(stats::runif(size)) < log_ratio])
  }
  angles[seq_len(count)]
}

circle_draws <- function(mixture, centres) {
  radii <- mixture_periods(mixture) / (2 * pi)
  widths <- mixture$kernel$bandwidth
  for (j in which(is.finite(widths))) {
    noise <- radii[j] * von_mises_draws(nrow(centres), (radii[j] / widths[[j]])^2)
    centres[, j] <- wrapped(centres[, j] + noise, circle_ends(mixture, j))
  }
  centres
}
