# A kernel of bandwidth 1, normalised, is a probability law in `d` dimensions. Each law has
#   log_integral   the log of the kernel's integral;
#   variance       of one coordinate;
#   log_roughness  the log of the integral of the squared density;
#   reach(small)   a distance past which the density and the mass are below `small`;
#   tail(u)        in one dimension, the mass above u >= 0;
#   draw(count)    a matrix of random rows.
kernel_law <- function(kernel, d) {
  switch(
    profile_type(kernel),
    gaussian = gaussian_law(d),
    exponential = gamma_law(d, 1, 1),
    matern32 = gamma_law(d, sqrt(3), c(1, 1)),
    matern52 = gamma_law(d, sqrt(5), c(1, 1, 1 / 3)),
    manhattan = product_law(gamma_law(1, 1, 1), d),
    cauchy = cauchy_law(),
    box = product_law(beta_law(1, 0), d),
    triangular = product_law(beta_law(1, 1), d),
    epanechnikov = product_law(beta_law(2, 1), d),
    biweight = product_law(beta_law(2, 2), d),
    tricube = product_law(beta_law(3, 3), d)
  )
}

gaussian_law <- function(d) {
  list(
    log_integral = d / 2 * log(2 * pi),
    variance = 1,
    log_roughness = -d / 2 * log(4 * pi),
    reach = function(small) sqrt(-2 * log(small)),
    tail = function(u) stats::pnorm(-u),
    draw = function(count) matrix(stats::rnorm(count * d), count, d)
  )
}

# The profile is a polynomial in s = rate * r, times exp(-s), so s is a mixture of gamma variables.
gamma_law <- function(d, rate, coefs) {
  shapes <- d + seq_along(coefs) - 1
  masses <- coefs * exp(lgamma(shapes) - lgamma(d))
  shares <- masses / sum(masses)
  log_base <- log(2) + d / 2 * log(pi) - lgamma(d / 2) + lgamma(d) - d * log(rate)
  log_integral <- log_base + log(sum(masses))
  powers <- outer(shapes, shapes, `+`) - 2 * d
  squared <- sum(outer(coefs, coefs) * exp(lgamma(d + powers) - lgamma(d)) / 2^powers)
  list(
    log_integral = log_integral,
    variance = sum(shares * shapes * (shapes + 1)) / (rate^2 * d),
    log_roughness = log_base + log(squared) - d * log(2) - 2 * log_integral,
    reach = function(small) stats::qgamma(small, max(shapes), rate, lower.tail = FALSE),
    tail = function(u) {
      part <- function(share, shape) share * stats::pgamma(u, shape, rate, lower.tail = FALSE)
      Reduce(`+`, Map(part, shares, shapes)) / 2
    },
    draw = function(count) {
      shape <- shapes[sample.int(length(shapes), count, TRUE, shares)]
      direction <- gaussian_law(d)$draw(count)
      direction * stats::rgamma(count, shape, rate) / sqrt(rowSums(direction^2))
    }
  )
}

# The profile is (1 - |u|^p)^q, so |u|^p is a beta variable.
beta_law <- function(p, q) {
  integral <- function(power) 2 * beta(1 / p, power + 1) / p
  list(
    log_integral = log(integral(q)),
    variance = beta(3 / p, q + 1) / beta(1 / p, q + 1),
    log_roughness = log(integral(2 * q) / integral(q)^2),
    reach = function(small) 1,
    tail = function(u) stats::pbeta(u^p, 1 / p, q + 1, lower.tail = FALSE) / 2,
    draw = function(count) sample(c(-1, 1), count, TRUE) * stats::rbeta(count, 1 / p, q + 1)^(1 / p)
  )
}

# It has no variance, so the bandwidth rules see the Gaussian with the same quartiles.
cauchy_law <- function() {
  sd <- 1 / stats::qnorm(0.75)
  list(
    log_integral = log(pi),
    variance = sd^2,
    log_roughness = gaussian_law(1)$log_roughness - log(sd),
    reach = function(small) Inf,
    tail = function(u) stats::pcauchy(-u),
    draw = function(count) matrix(stats::rcauchy(count))
  )
}

product_law <- function(law, d) {
  draw <- law$draw
  law$log_integral <- d * law$log_integral
  law$log_roughness <- d * law$log_roughness
  law$draw <- function(count) matrix(draw(count * d), count, d)
  law
}

# The Gaussian bandwidth that smooths as much as this law does (Marron and Nolan 1988).
gaussian_equivalent <- function(law, d) {
  exp((gaussian_law(d)$log_roughness - law$log_roughness + 2 * log(law$variance)) / (d + 4))
}

# The kernel as one profile. A constant multiple is dropped, since normalising cancels it.
density_kernel <- function(kernel) {
  require_nonnegative(kernel, "kernel_density")
  while (kernel$type == "multiple") {
    kernel <- kernel$parts[[1]]
  }
  kernel <- smooth_profile(kernel)
  if (is_circular(kernel)) {
    if (is.null(kernel$period)) {
      abort(
        "argument",
        "A density on a circle needs its `period`, as in `k_periodic(period = 24)`."
      )
    }
    return(kernel)
  }
  leaves <- kernel_leaves(kernel)
  if (!any(vapply(leaves, function(leaf) has_bandwidth(leaf) && leaf$type != "periodic", TRUE))) {
    refuse_density_kernel(kernel, "has no finite integral that is known")
  }
  if (!has_bandwidth(kernel)) {
    refuse_density_kernel(kernel, "is composed, so whether it has a finite integral is not known")
  }
  kernel
}

refuse_density_kernel <- function(kernel, fault) {
  abort(
    "kernel",
    "A density divides the kernel by its integral, and `kernel` = ",
    kernel_label(kernel),
    " ",
    fault,
    ". Use one such as `k_gaussian()`, `k_exponential()` or `k_epanechnikov()`."
  )
}

require_integrable <- function(kernel, d) {
  if (kernel$type == "cauchy" && d > 1) {
    refuse_density_kernel(kernel, "has no finite integral in more than one dimension")
  }
}
