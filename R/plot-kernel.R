#' Plot a kernel beside its Fourier transform
#'
#' A kernel is non-negative when the left panel has no negative part, and positive definite only
#' when the right panel has none (Bochner's theorem). Negative parts are filled in orange.
#'
#' A kernel of a distance is drawn against `x - z` for one predictor. Each part takes its first
#' bandwidth, or 1 if it has none. The transform is computed numerically under a wide Gaussian
#' window, which cannot make it negative, and which turns a periodic kernel's lines into narrow
#' peaks.
#'
#' A kernel of an inner product is drawn against the angle between two points on the unit circle,
#' beside the coefficients of its Fourier series in that angle. Kernels that mix the two sorts, and
#' kernels on other objects, have no single profile and are refused.
#'
#' @param x A kernel.
#' @param which Character: `"profile"`, `"transform"`, or both.
#' @param ... Graphical arguments, such as `main`, `col` and `lwd`, for each panel.
#' @return `x`, invisibly.
#' @examples
#' plot(k_gaussian())
#' plot(k_box())
#' plot(k_sinc())
#' plot(k_polynomial(3, offset = 1))
#' @export
plot.kernfit_kernel <- function(x, which = c("profile", "transform"), ...) {
  views <- kernel_views(x, which)
  with_panels(
    length(views),
    for (view in views) {
      draw_kernel_view(view, ...)
    }
  )
  invisible(x)
}

# Each view has the points `x` and `y`, whether they are `discrete`, and its `labels`.
kernel_views <- function(kernel, which) {
  which <- vapply(as.list(which %||% NA), check_choice, "", "which", c("profile", "transform"))
  leaves <- kernel_leaves(as_kernel(kernel, "x"))
  require_settled(as_kernel(kernel))
  constant <- vapply(leaves, function(leaf) length(leaf$coefs) == 1, TRUE)
  views <- if (all(leaf_types(kernel) %in% inner_product_types)) {
    circle_views(on_one_predictor(kernel))
  } else if (all(vapply(leaves, has_bandwidth, TRUE) | constant)) {
    line_views(on_one_predictor(kernel))
  } else {
    abort(
      "unsupported",
      "`x` = ",
      kernel_label(kernel),
      " is a function of neither a distance nor an inner product alone, so it has no profile. ",
      "Plot its parts one at a time, or look at `image(gram(x, points))`."
    )
  }
  views$profile$labels$main <- if (kernel$nonnegative) {
    "Non-negative"
  } else {
    paste0("Can be negative", if (min(views$profile$y) >= 0) " elsewhere")
  }
  views$transform$labels$main <- paste(
    if (kernel$positive_definite) "Positive" else "Not positive",
    "definite"
  )
  lapply(views[unname(which)], function(view) {
    view$y[abs(view$y) < 1e-12 * max(abs(view$y))] <- 0
    view
  })
}

on_one_predictor <- function(kernel) {
  if (kernel$type == "on") {
    return(on_one_predictor(kernel$parts[[1]]))
  }
  if (has_bandwidth(kernel)) {
    in_days <- function(x) if (inherits(x, "difftime")) as.double(x, units = "days") else x
    kernel$bandwidth <- c(in_days(kernel$bandwidth[is.finite(kernel$bandwidth)]), 1)[[1]]
    kernel$period <- in_days(kernel$period)[[1]]
    if (is_blend(kernel)) {
      kernel <- k_blend(
        kernel$bandwidth,
        kernel$nu,
        kernel$steps,
        kernel$stretch[[1]],
        broad = kernel$broad,
        nu_broad = kernel$nu_broad
      )
    }
    kernel$metric <- if (!is.null(kernel$metric)) "euclidean"
  } else if (!is.null(kernel$parts)) {
    kernel$parts <- lapply(kernel$parts, on_one_predictor)
  }
  kernel
}

line_views <- function(kernel) {
  leaves <- distance_leaves(kernel)
  widths <- vapply(leaves, `[[`, 0, "bandwidth")
  periods <- unlist(lapply(leaves, `[[`, "period"))
  types <- vapply(leaves, `[[`, "", "type")
  compact <- types %in% compact_profiles
  reach <- max(widths * ifelse(compact, 2, ifelse(types == "sinc", 16, 4)), 1.5 * periods)
  profile <- function(lags) as.vector(gram(kernel, lags, 0))

  # The window and the sampling both keep a positive-definite kernel's transform non-negative.
  window <- if (is.null(periods)) 200 * max(widths) else 2 * reach
  count <- 2^18
  step <- max(16 * window / count, min(widths, periods) / 50)
  lags <- step * c(0:(count / 2), (1 - count / 2):-1)
  transform <- step * Re(stats::fft(profile(lags) * exp(-(lags / window)^2 / 2)))[1:(count / 2)]
  frequencies <- 2 * pi * (seq_along(transform) - 1) / (count * step)
  visible <- max(frequencies[abs(transform) >= 0.01 * max(abs(transform))])
  top <- min(max(1.5 * visible, 16 * any(compact) / min(widths)), 16 / min(widths, periods / 2))
  shown <- which(frequencies <= top)
  shown <- shown[evenly_spaced(length(shown), 2000)]

  lags <- seq(-reach, reach, length.out = 1001)
  list(
    profile = list(x = lags, y = profile(lags), labels = list(xlab = "x - z", ylab = "Kernel")),
    transform = list(
      x = c(-rev(frequencies[shown]), frequencies[shown]),
      y = c(rev(transform[shown]), transform[shown]),
      labels = list(xlab = "Angular frequency", ylab = "Fourier transform")
    )
  )
}

circle_views <- function(kernel) {
  degrees <- seq(-180, 180, by = 0.25)
  points <- cbind(cospi(degrees / 180), sinpi(degrees / 180))
  profile <- as.vector(gram(kernel, points, cbind(1, 0)))
  orders <- 0:100
  coefs <- as.vector(profile[-1] %*% cospi(outer(degrees[-1] / 180, orders))) / length(degrees[-1])
  coefs <- coefs * ifelse(orders == 0, 1, 2)
  shown <- orders <= max(8, orders[abs(coefs) > 0.002 * max(abs(coefs))])
  list(
    profile = list(
      x = degrees,
      y = profile,
      labels = list(xlab = "Angle between x and z, in degrees", ylab = "Kernel")
    ),
    transform = list(
      x = orders[shown],
      y = coefs[shown],
      discrete = TRUE,
      labels = list(xlab = "Frequency", ylab = "Fourier coefficient")
    )
  )
}

draw_kernel_view <- function(view, ...) {
  style <- open_frame(view$x, c(0, view$y), view$labels, ...)
  colour <- style$col %||% plot_colours$fit
  graphics::abline(h = 0, col = plot_colours$guide)
  if (isTRUE(view$discrete)) {
    colours <- ifelse(view$y < 0, plot_colours$mark, colour)
    graphics::segments(view$x, 0, y1 = view$y, col = colours, lwd = style$lwd %||% 2.5)
    return(graphics::points(view$x, view$y, col = colours, pch = style$pch %||% 16))
  }
  draw_band(view$x, 0 * view$y, pmax(view$y, 0), colour)
  edge <- c(view$x[1], view$x, view$x[length(view$x)])
  graphics::polygon(edge, c(0, pmin(view$y, 0), 0), col = plot_colours$mark, border = NA)
  draw_curve(view$x, view$y, colour, style)
  draw_curve(view$x, replace(view$y, view$y >= 0, NA), plot_colours$mark, style)
}
