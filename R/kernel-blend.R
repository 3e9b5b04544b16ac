#' The kernel that ridge regression chooses
#'
#' [kernel_ridge()] chooses within this family when it is given no `kernel`, `bandwidth` or
#' `lambda`. It blends a smooth kernel with one that can take steps:
#' \deqn{k(x, z) = \frac{m_\nu(r) + s \exp(-d)}{1 + s}, \qquad
#' r^2 = \sum_j \left(\frac{g_j(x_j) - g_j(z_j)}{h_j}\right)^2, \qquad
#' d = \sum_j \frac{|R_j(x_j) - R_j(z_j)|}{t_j h_j}.}{
#' k(x, z) = (m(r) + s exp(-d)) / (1 + s), where r^2 = sum(((g(x) - g(z)) / h)^2) and
#' d = sum(|R(x) - R(z)| / (t h)).}
#' Here `h` is `bandwidth`, `s` is `steps`, `t` is `stretch`, and `m` is the profile of
#' [k_matern()], or at `nu = Inf` of [k_gaussian()].
#'
#' The second part behaves like a forest of trees. It sees only ranks, so skew and outliers do not
#' trouble it; it follows steps; and as it widens it tends to an additive model. `R` rises with the
#' predictor's rank among the training rows, by straight lines between 33 quantiles, and is scaled
#' to about the spread of `g`. Two levels of a factor are 1 apart in both parts.
#'
#' A long series or a map may have a *broad* second part in place of steps: `m` at the smoothness
#' `nu_broad`, `t` times as wide, with the weight `broad`. The first part then follows fine
#' detail, while the second carries the fit across gaps.
#'
#' A *trend* lets a slope go on beyond the data. With it the kernel is
#' `(k + trend * sum(l(x) * l(z))) / (1 + trend)`, where `l` is linear in each predictor that has a
#' clear slope. A value that lies over 2.5 ranges beyond the rows is more likely an error than a
#' measurement, so from there `l` turns back, while intervals go on widening.
#'
#' The *warp* `g` has slope 1 at the predictor's median, so a bandwidth is the width there, in the
#' predictor's own units. Elsewhere the width is that over the slope, which
#' `plot(fit, "bandwidth")` draws.
#' * `"learned"` finds the slope by the marginal likelihood, so that the kernel is narrow at a peak
#'   or a step, and wide where the function is calm. Each bump in the slope must earn its place, and
#'   where none does, the fit has one of the other warps.
#' * `"none"` leaves the predictors as they are.
#' * `"skew"` is `a * asinh((x - centre) / width)`, which is straight near its centre and a
#'   logarithm far from it. The centre lies just beyond the short tail of a skewed predictor, so
#'   that its 5%, 50% and 95% points become about evenly spaced.
#' * `"tails"` puts that centre at the median, with a width of two standard deviations as the
#'   quartiles suggest them. A value far beyond the 2% or 98% point counts as lying at a fence.
#'   Beyond the rows, intervals widen as they would with no fence.
#' * `"fences"` has only those fences, moved out to hold every training row.
#'
#' `kernel_ridge()` takes the ranks and warps from its rows, and chooses whatever is `NULL`. The
#' result is `fit$kernel`, with those maps in `fit$kernel$maps`. Where it has one part and no warp
#' or trend, it is a plain `k_gaussian()` or `k_matern()`. Elsewhere, and inside a composed kernel,
#' `nu` and `steps` must be given, and a blend that no fit has placed sees the predictors as they
#' are. Densities and graphs need a function of a distance, so they take the profile `m` alone.
#' Smoothers leave out the trend.
#'
#' @param bandwidth Numeric, in the predictors' own units, as for [k_gaussian()]. `Inf` removes a
#'   predictor from both parts.
#' @param nu Number: the smoothness, which is 0.5, 1.5, 2.5 or `Inf`.
#' @param steps Number, 0 or more: the weight of the part that takes steps.
#' @param stretch Numeric: the second part's bandwidths as multiples of `bandwidth`, one or one per
#'   predictor. Where it is not chosen, `NULL` means 1.
#' @param warp String: `"none"`, `"learned"`, `"skew"`, `"tails"` or `"fences"`.
#' @param broad Number, 0 or more: the weight of the broad part. Where it is not chosen, `NULL`
#'   means 0.
#' @param nu_broad Number: that part's smoothness, as `nu`. Where it is not chosen, `NULL` means
#'   0.5.
#' @param metric String: `"euclidean"` or `"sphere"`, as for [k_gaussian()].
#' @param trend Number, 0 or more: the weight of the trend. Where it is not chosen, `NULL` means 0.
#' @return A kernel, which is positive definite, and but for a trend non-negative.
#' @examples
#' fit <- kernel_ridge(Ozone ~ ., airquality)
#' fit$kernel
#' kernel_ridge(Ozone ~ ., airquality, kernel = k_blend(steps = 0, warp = "none"))$kernel
#'
#' x <- 1:200
#' peak <- kernel_ridge(x, 3 * exp(-(x - 120)^2 / 20) + rnorm(200, sd = 0.3))
#' plot(peak, "bandwidth")
#'
#' gram(k_blend(1, nu = 2.5, steps = 0.5), 1:3)
#' @export
k_blend <- function(
  bandwidth = NULL,
  nu = NULL,
  steps = NULL,
  stretch = NULL,
  warp = NULL,
  broad = NULL,
  nu_broad = NULL,
  metric = "euclidean",
  trend = NULL
) {
  require_valid <- function(value, valid, rule) {
    if (!is.null(value) && !(is.numeric(value) && isTRUE(valid))) {
      abort("argument", rule, ", or NULL to choose it.")
    }
  }
  require_valid(nu, nu %in% smoothnesses, "`nu` must be 0.5, 1.5, 2.5 or Inf")
  require_valid(nu_broad, nu_broad %in% smoothnesses, "`nu_broad` must be 0.5, 1.5, 2.5 or Inf")
  require_valid(steps, steps >= 0 & steps < Inf, "`steps` must be one finite number, 0 or above")
  require_valid(broad, broad >= 0 & broad < Inf, "`broad` must be one finite number, 0 or above")
  require_valid(trend, trend >= 0 & trend < Inf, "`trend` must be one finite number, 0 or above")
  if (isTRUE(broad > 0)) {
    require_valid(steps, steps == 0, "With a `broad` part, `steps` must be 0")
    steps <- 0
  }
  require_valid(stretch, all(stretch > 0, length(stretch) > 0), "`stretch` must be numbers above 0")
  warp <- if (!is.null(warp)) check_choice(warp, "warp", blend_warps)
  kernel <- new_distance_kernel(
    "blend",
    bandwidth,
    nu = nu,
    steps = steps,
    stretch = stretch,
    metric = metric
  )
  kernel$broad <- broad
  kernel$nu_broad <- nu_broad
  kernel$trend <- trend
  kernel[c("warp", "format")] <- list(warp, newest_kernel_format)
  `class<-`(kernel, c("kernfit_blend", class(kernel)))
}

blend_warps <- c("none", "learned", "skew", "tails", "fences")

smoothnesses <- c(Inf, 2.5, 1.5, 0.5)

is_blend <- function(kernel) inherits(kernel, "kernfit_blend")

# A blend with part of its form left to choose.
is_open_blend <- function(kernel) {
  is_unlearned <- identical(kernel$warp, "learned") && is.null(kernel$maps)
  is_blend(kernel) &&
    any(is.null(kernel$nu), is.null(kernel$steps), is.null(kernel$warp), is_unlearned)
}

has_steps <- function(kernel) is_blend(kernel) && !isTRUE(kernel$steps == 0)

has_broad_part <- function(kernel) is_blend(kernel) && !isTRUE((kernel$broad %||% 0) == 0)

has_second_part <- function(kernel) has_steps(kernel) || has_broad_part(kernel)

# The name of the weight of a blend's second part.
second_role <- function(kernel) if (has_broad_part(kernel)) "broad" else "steps"

has_trend <- function(kernel) is_blend(kernel) && !isTRUE((kernel[["trend"]] %||% 0) == 0)

is_warped <- function(kernel) {
  is_blend(kernel) && (any(lengths(kernel$maps$warps) > 0) || !is.null(kernel$zooming))
}

has_learned_warp <- function(kernel) is_warped(kernel) && identical(kernel$warp, "learned")

# Whether a blend is more than its smooth profile.
is_compound <- function(kernel) has_second_part(kernel) || has_trend(kernel) || is_warped(kernel)

# A blend's smooth part without its warps. Any other kernel stays as it is.
smooth_profile <- function(kernel) {
  if (!is_blend(kernel)) {
    return(kernel)
  }
  require_settled(kernel)
  metric <- kernel$metric %||% "euclidean"
  plain <- if (kernel$nu == Inf) k_gaussian(NULL, metric) else k_matern(NULL, kernel$nu, metric)
  replace(plain, "bandwidth", list(kernel$bandwidth))
}

simplest_form <- function(kernel) {
  if (is_compound(kernel)) kernel else smooth_profile(kernel)
}

#' @export
leaf_spec.kernfit_blend <- function(leaf, place) {
  if (is.null(leaf$nu) || is.null(leaf$steps)) {
    require_settled(leaf)
  }
  scales <- leaf_scales(leaf, place)
  profile <- function(nu) c("gaussian", "matern52", "matern32", "exponential")[smoothnesses == nu]
  categorical <- place$columns$kind[place$index] == "factor"
  smooth <- columns_spec(profile(leaf$nu), place, categorical, scales)
  if (!is_compound(leaf)) {
    return(on_sphere_spec(smooth, place))
  }
  maps <- placed_maps(leaf, place)
  view <- warped_view(
    place,
    if (is.null(leaf$zooming)) maps$warps else zooming_warps(leaf, place, scales)
  )
  part <- view$of(smooth)
  if (has_second_part(leaf)) {
    stretch <- per_column(leaf$stretch %||% 1, place$index, place$columns, "stretch")
    second <- replace(smooth, "scales", list(pmin(scales / stretch, max(scales, 1e300))))
    second$stretch_positions <- place$stretch_positions
    if (has_steps(leaf)) {
      second[c("type", "columns")] <- list("manhattan", length(view$warps) + seq_along(scales))
      view[c("columns", "warps")] <- list(c(view$columns, place$index), c(view$warps, maps$ranks))
    } else {
      second <- view$of(replace(second, "type", profile(leaf$nu_broad %||% 0.5)))
    }
    part <- blended_spec(part, second, leaf[[second_role(leaf)]], place$second_position)
  }
  edges <- list(columns = place$index, fences = maps$edges, scales = scales, share = 0)
  # A smoother's weights cannot be negative.
  if (has_trend(leaf) && !place$local) {
    view <- with_trend(view, part, leaf, maps, place)
    part <- view$part
    edges[c("trends", "share")] <- list(maps$trends, leaf$trend / (1 + leaf$trend))
  }
  c(list(type = "warped", parts = list(part)), view[c("columns", "warps")], list(edges = edges))
}

# The mean of two parts, in which the second counts `weight` times as much.
blended_spec <- function(first, second, weight, position) {
  weighted <- function(part, share, rate) {
    c(series_spec(part, c(0, share)), weight_position = position, weight_rate = rate)
  }
  shares <- c(1, weight) / (1 + weight)
  parts <- list(weighted(first, shares[1], -shares[2]), weighted(second, shares[2], shares[1]))
  list(type = "sum", parts = parts)
}

# The leaf's maps in the order of its columns. An empty one leaves its column as it is.
placed_maps <- function(leaf, place) {
  if (is.null(leaf$maps)) {
    if (!identical(leaf$warp %||% "none", "none")) {
      abort("kernel", "Only `kernel_ridge()` places a `warp`. Pass the `kernel` of such a fit.")
    }
    none <- rep(list(list()), length(place$index))
    return(list(warps = none, ranks = none))
  }
  numbers <- stats::setNames(seq_along(leaf$maps$warps), names(leaf$maps$warps))
  lapply(leaf$maps, `[`, per_column(numbers, place$index, place$columns, "kernel"))
}

# A `matrix` (a list with `spec` and `x`) whose rows are warped once and for all.
prewarped <- function(matrix) {
  spec <- matrix$spec
  if (spec$type == "warped") {
    matrix[c("spec", "x")] <- list(spec$parts[[1]], core_warp(spec, matrix$x, FALSE))
  }
  matrix
}

#' @export
leaf_formula.kernfit_blend <- function(leaf) {
  if (has_broad_part(leaf)) {
    return("(m(r) + broad b(|u / stretch|)) / (1 + broad), with the smoothnesses nu and nu_broad")
  }
  paste(
    "(m(r) + steps exp(-sum(abs(v) / stretch))) / (1 + steps), where m has smoothness nu,",
    "v is u of the ranks, and x and z are warped"
  )
}
