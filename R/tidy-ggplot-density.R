#' A density layer for ggplot2
#'
#' Draws the [kernel_density()] of the `x` aesthetic, for each group with its own bandwidth. It
#' takes the place of `geom_density()`. The `weight` aesthetic gives sampling weights. A curve runs
#' over the range of the `x` scale, within any `bounds`. Its points are evenly spaced, unless a long
#' tail would leave too few of them for the peak.
#'
#' `after_stat()` can use `density`, which is the default `y`; `count`, which is that times the
#' group's rows `n`; and `scaled`, whose largest value is 1.
#'
#' @param mapping A result of `aes()`, or `NULL`.
#' @param data Data frame, or `NULL` for the plot's.
#' @param geom,position String or ggplot2 object, as for any layer.
#' @param ... Fixed aesthetics, such as `colour` and `alpha`, and the geom's arguments.
#' @param kernel A kernel, or its name.
#' @param bandwidth Number, an object from [bw_neighbors()] or [bw_grid()], or `NULL` to choose it.
#' @param criterion String, or `NULL` for the default of [kernel_density()].
#' @param bounds Numeric: a lower and an upper bound; or `NULL`, as in [kernel_density()].
#' @param transform String: `"identity"` or `"log"`; or `NULL` to choose the scale.
#' @param n Whole number of points on each curve.
#' @param na.rm Logical. Whether missing values are dropped without a warning.
#' @param show.legend,inherit.aes Logical, as for any layer.
#' @return A layer, to add to a ggplot.
#' @examplesIf requireNamespace("ggplot2", quietly = TRUE)
#' library(ggplot2)
#' ggplot(iris, aes(Sepal.Length, fill = Species)) +
#'   stat_kernel_density(alpha = 0.3)
#' ggplot(airquality, aes(Ozone)) +
#'   stat_kernel_density(transform = "log", na.rm = TRUE)
#' @export
stat_kernel_density <- function(
  mapping = NULL,
  data = NULL,
  geom = "density",
  position = "identity",
  ...,
  kernel = k_gaussian(),
  bandwidth = NULL,
  criterion = NULL,
  bounds = NULL,
  transform = NULL,
  n = 512,
  na.rm = FALSE, # nolint: object_name_linter. ggplot2's name.
  show.legend = NA, # nolint: object_name_linter. ggplot2's name.
  inherit.aes = TRUE # nolint: object_name_linter. ggplot2's name.
) {
  require_package("ggplot2", "stat_kernel_density()")
  lapply(as_kernel_list(kernel), density_kernel)
  settings <- list(
    kernel = kernel,
    bandwidth = bandwidth,
    criterion = criterion,
    bounds = bounds,
    transform = transform
  )
  stat <- ggplot2::ggproto(
    "StatKernelDensity",
    ggplot2::Stat,
    required_aes = "x",
    non_missing_aes = "weight",
    dropped_aes = "weight",
    default_aes = do.call(
      ggplot2::aes,
      list(y = quote(ggplot2::after_stat(density)), weight = NULL)
    ),
    setup_params = with_crowded_points,
    compute_group = density_of_group
  )
  ggplot2::layer(
    geom = geom,
    stat = stat,
    data = data,
    mapping = mapping,
    position = position,
    params = list(
      settings = Filter(length, settings),
      n = check_whole(n, "n", 2, 1e6),
      na.rm = na.rm,
      ...
    ),
    inherit.aes = inherit.aes,
    show.legend = show.legend
  )
}

# Where even points would step over the peak of long-tailed data, half of them go to its quantiles.
with_crowded_points <- function(data, params) {
  x <- as.double(data$x)[is.finite(data$x)]
  chosen <- is.null(params$settings$bandwidth) && length(x) > 0
  if (chosen && diff(range(x)) / params$n > stats::IQR(x) / 25) {
    params$crowded <- unique(stats::quantile(x, stats::ppoints(params$n %/% 2), names = FALSE))
  }
  params
}

density_of_group <- function(data, scales, settings, n, crowded = NULL) {
  x <- as.double(data$x)
  if (min(x) == max(x) && !is.numeric(settings$bandwidth)) {
    warn("rows", "A group whose values are all equal has no density. Give `bandwidth` to draw it.")
    return(data.frame())
  }
  fit_rows <- function(...) kernel_density(x, data[["weight"]], ...)
  fit <- do.call(fit_rows, settings)
  # Groups share their points, so that they can be stacked. A chosen bound may differ among them.
  bounds <- if (!is.null(settings$bounds)) fit$bounds
  ends <- pmin(pmax(scales$x$dimension(), bounds[1] %||% -Inf), bounds[2] %||% Inf)
  crowded <- crowded[crowded > ends[1] & crowded < ends[2]]
  along <- sort(c(seq(ends[1], ends[2], length.out = max(n - length(crowded), 2)), crowded))
  heights <- stats::predict(fit, along)
  data.frame(
    x = along,
    density = heights,
    count = heights * length(x),
    scaled = heights / max(heights),
    n = length(x)
  )
}

gg_conditionals <- function(fit, job) {
  recipe <- fit$design$recipe
  names <- recipe$columns$name
  if (!is.null(fit$groups)) {
    curves <- group_curves(fit, job)
    all <- function(part) unlist(lapply(curves, `[[`, part), use.names = FALSE)
    groups <- factor(rep(names(curves), lengths(lapply(curves, `[[`, "x"))), names(curves))
    curve <- list(x = decode_column(recipe, 1, all("x")), y = all("density"))
    area <- c(curve, list(ymin = 0, ymax = curve$y, fill = groups))
    return(gg_figure(
      names[1],
      "Density",
      gg_layer(ggplot2::geom_ribbon, area, alpha = 0.2),
      gg_curve(c(curve, list(colour = groups))),
      gg_groups(groups, toString(names[-1]))
    ))
  }
  columns <- condition_columns(fit)
  several <- length(columns) > 1
  slices <- lapply(columns, conditional_slice, fit = fit, job = job)
  layers <- lapply(columns, function(column) {
    slice <- slices[[match(column, columns)]]
    place <- function(x, y) {
      c(
        panel_place(recipe, column, x, if (several) columns),
        list(y = decode_column(recipe, 1, c(y)))
      )
    }
    cells <- place(
      rep(slice$along, length(slice$across)),
      rep(slice$across, each = length(slice$along))
    )
    probs <- rep(drawn_probs, each = length(slice$along))
    kinds <- factor(probs != 0.5, c(FALSE, TRUE), c("median", "10% and 90%"))
    lines <- c(
      place(rep(slice$along, length(drawn_probs)), slice$quantiles),
      list(group = probs, linetype = kinds)
    )
    list(
      gg_layer(ggplot2::geom_raster, c(cells, list(fill = c(slice$shares)))),
      gg_points(place(fit$design$x[, column], fit$design$x[, 1]), "black", size = 1),
      gg_layer(ggplot2::geom_line, lines, colour = plot_colours$mark, linewidth = 0.7)
    )
  })
  gg_figure(
    if (several) "Slices, with the other predictors at their medians" else slices[[1]]$label,
    names[1],
    layers,
    ggplot2::scale_fill_gradientn("Share of\nthe peak", colours = density_shades(), na.value = NA),
    ggplot2::labs(linetype = NULL),
    if (several) gg_panels("free_x")
  )
}
