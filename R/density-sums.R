# The estimate f(x) = sum_i w_i K((x - x_i) / h_i) / prod(h_i) / sum_i w_i, where K integrates to 1.
#
# A mixture holds what that needs: the `kernel` with its bandwidths, the `columns`, the centres `x`
# with their `weights` (or NULL), the `bounds` (or NULL), and each centre's `multiples` of the
# bandwidths (or NULL). A fit's also has any `maps` (R/density-transform.R), and on a circle the
# data's `extent`: each column's least, median and greatest value.
new_mixture <- function(design, kernel, bounds, multiples = NULL) {
  list(
    kernel = kernel,
    columns = design$recipe$columns,
    x = design$x,
    weights = design$weights,
    bounds = bounds,
    multiples = multiples
  )
}

fit_mixture <- function(fit) {
  design <- cell_design(fit)
  mixture <- new_mixture(design, fit$kernel, fit$bounds, fit$multiples)
  extent <- if (is_circular(fit$kernel)) apply(design$x, 2, stats::quantile, 0:2 / 2, names = FALSE)
  c(mapped_mixture(mixture, fit_maps(fit)), list(extent = extent))
}

mixture_subset <- function(mixture, rows) {
  parts <- c("x", "weights", "multiples")
  mixture[parts] <- lapply(mixture[parts], take_rows, rows)
  mixture
}

mixture_law <- function(mixture) {
  kernel_law(mixture$kernel, sum(is.finite(mixture$kernel$bandwidth)))
}

# The density, or its log, at each row of `at`. Row j may leave out the centre `without[j]`.
density_at <- function(mixture, at, job, log = FALSE, without = NULL) {
  values <- rep(if (log) -Inf else 0, nrow(at))
  inside <- which(within_bounds(at, mixture$bounds))
  if (length(inside) == 0) {
    return(values)
  }
  if (is.null(mixture$bounds)) {
    return(open_density(mixture, at, job, log, without))
  }
  mixture <- with_flat_limit(mixture)
  if (is_worth_folding(mixture)) {
    logs <- folded_log_density(mixture, at[inside, , drop = FALSE], job, without[inside])
    return(replace(values, inside, if (log) logs else exp(logs)))
  }
  upright <- is.null(mixture$kernel$correlation)
  if (is.null(without) && upright && nrow(mixture$x) <= length(inside)) {
    values[inside] <- mirrored_density(mixture, at[inside, , drop = FALSE], job, log)
    return(values)
  }
  # The centres' images seen from a point add up to the centres seen from the point's images.
  images <- mirror_images(
    at[inside, , drop = FALSE],
    reflecting_bounds(mixture),
    mixture_reach(mixture, job),
    job
  )
  parts <- open_density(mixture, images$x, job, log, without[inside][images$row])
  if (log) {
    # No image is nearer to a centre than the point itself.
    own <- pmax(parts[seq_along(inside)], -.Machine$double.xmax)
    values[inside] <- own + log(rowsum(exp(parts - own[images$row]), images$row))
  } else {
    values[inside] <- rowsum(parts, images$row)
  }
  values
}

# From the centres' images, which is cheaper unless the points are the fewer.
mirrored_density <- function(mixture, at, job, log) {
  job$tolerance <- sum_tolerance(job, nrow(mixture$x))
  images <- mirror_images(mixture$x, reflecting_bounds(mixture), mixture_reach(mixture, job), job)
  weights <- mixture$weights %||% rep(1, nrow(mixture$x))
  copies <- sum(weights[images$row]) / sum(weights)
  mixture <- mixture_subset(mixture, images$row)
  mixture$x <- images$x
  values <- open_density(mixture, at, job, log, NULL)
  if (log) values + log(copies) else values * copies
}

open_density <- function(mixture, at, job, log, without) {
  kernel <- mixture$kernel
  weights <- mixture$weights
  total <- if (is.null(weights)) nrow(mixture$x) else sum(weights)
  if (!is.null(without)) {
    total <- total - if (is.null(weights)) 1 else weights[without]
  }
  log_scale <- -log(total) - log_kernel_integral(mixture)
  if (!is.null(mixture$multiples)) {
    logs <- adaptive_log_sums(mixture, at, job, without) + log_scale
    return(if (log) logs else exp(logs))
  }
  sums <- if (is_circular(kernel) || !is.null(kernel$correlation)) {
    plain_sums(mixture, at, job, log, without)
  } else {
    kernel_sums(kernel, mixture$columns, mixture$x, at, job, weights, log, without)
  }
  if (log) sums + log_scale else exp(log(pmax(sums, 0)) + log_scale)
}

log_kernel_integral <- function(mixture) {
  kernel <- mixture$kernel
  used <- is.finite(kernel$bandwidth)
  widths <- kernel$bandwidth[used]
  of_unit <- if (is_circular(kernel)) {
    sum(log_circle_integral(mixture_periods(mixture)[used], widths))
  } else if (any(used)) {
    mixture_law(mixture)$log_integral
  }
  tilt <- if (!is.null(kernel$correlation)) c(determinant(kernel$correlation)$modulus) / 2
  sum(log(widths), of_unit, tilt)
}

# A circle or a full matrix is a plain kernel in other coordinates, where the fast sums serve it.
plain_sums <- function(mixture, at, job, log, without) {
  kernel <- mixture$kernel
  used <- is.finite(kernel$bandwidth)
  place <- function(x) {
    if (is_circular(kernel)) {
      on_circles(x[, used, drop = FALSE], mixture_periods(mixture)[used], kernel$bandwidth[used])
    } else {
      whitened(x, kernel, mixture$x[ceiling(nrow(mixture$x) / 2), ])
    }
  }
  x <- place(mixture$x)
  columns <- list(
    name = paste0("x", seq_len(ncol(x))),
    kind = rep("numeric", ncol(x)),
    named = FALSE
  )
  plain <- if (is_circular(kernel)) k_gaussian(1) else replace(kernel, "bandwidth", 1)
  kernel_sums(plain, columns, x, place(at), job, mixture$weights, log, without)
}

adaptive_log_sums <- function(mixture, at, job, without) {
  local <- local_kernel(mixture$kernel, mixture$columns)
  order <- core_spatial_order(mixture$x, local$scales, job)
  sorted <- mixture_subset(mixture, order)
  heights <- log(sorted$weights %||% 1) - sum(local$scales > 0) * log(sorted$multiples)
  job$tolerance <- sum_tolerance(job, length(order))
  without <- match(without, order)
  as.vector(core_adaptive_sums(local, sorted$x, sorted$multiples, heights, at, without, job))
}

# How far from its centre, in each column, a kernel still counts.
mixture_reach <- function(mixture, job) {
  small <- sum_tolerance(job, nrow(mixture$x)) / 10
  mixture_law(mixture)$reach(small) * mixture$kernel$bandwidth * max(mixture$multiples %||% 1)
}

# A predictor that is removed has nothing to reflect.
reflecting_bounds <- function(mixture) {
  bounds <- mixture$bounds
  bounds[, is.infinite(mixture$kernel$bandwidth)] <- c(-Inf, Inf)
  bounds
}

# A reflected Gaussian three times as wide as its bounds is already flat, to the last digit.
with_flat_limit <- function(mixture) {
  if (mixture$kernel$type == "gaussian" && is.null(mixture$multiples) && !is.null(mixture$bounds)) {
    widths <- as.vector(diff(reflecting_bounds(mixture)))
    mixture$kernel$bandwidth <- pmin(mixture$kernel$bandwidth, 3 * widths)
  }
  mixture
}
