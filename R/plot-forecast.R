# Plots of a time series: its curve, finely enough to show its seasons, and its forecast.

# Whether a fit has a structural kernel, or is the view of a term that has.
draws_series <- function(fit) is_structural((fit[["whole"]] %||% fit)$kernel)

# The points of a curve, as a column. A series' curve is drawn at its own times, because an even
# `grid` would turn a short season into a slow wave. The grid fills the gaps.
with_seasons_shown <- function(grid, fit, xlim) {
  if (!draws_series(fit)) {
    return(cbind(grid, deparse.level = 0))
  }
  if (!is.null(xlim)) {
    shown <- grDevices::extendrange(as.double(xlim), f = 0.04)
    grid <- grid[grid >= shown[1] & grid <= shown[2]]
  }
  whole <- fit[["whole"]] %||% fit
  times <- sort(unique(whole$design$x[, structural_column(whole$kernel, whole$design)]))
  step <- stats::median(diff(times))
  ends <- c(-Inf, times, Inf)
  before <- findInterval(grid, ends)
  is_in_gap <- pmin(grid - ends[before], ends[before + 1] - grid) > step
  times <- times[times > min(grid) - step / 2 & times < max(grid) + step / 2]
  # Each point of a term's band costs a pass over the rows.
  most <- if (is.null(fit[["whole"]])) 4000 else min(max(3e6 %/% whole$n_rows, 300), 4000)
  cbind(sort(c(times[scattered(length(times), most)], grid[is_in_gap])))
}

# A thick line would blot out a season.
series_line_width <- function(fit, grid) {
  if (draws_series(fit)) {
    if (nrow(grid) > 300) 1 else 1.5
  }
}

# `curve_panels()` of the recent past, with the forecast as `ahead`: its `times`, `fit`, and any
# `lower` and `upper` limits.
forecast_panel <- function(fit, n.ahead, band, job, xlim = NULL) {
  design <- fit$design
  times <- times_ahead(design, n.ahead)
  require_one_curve(fit, "A plot with `n.ahead`")
  points <- design_newdata(design, times, job)
  fit <- with_new_noise(fit, times, points)
  has_noise <- is_least_squares(fit) && !is.factor(design$y)
  limits <- optional_band(band, job, function(job) {
    interval <- if (has_noise) "prediction" else "confidence"
    predict_points(fit, points, "response", FALSE, interval, 0.95, 0, job)
  })
  values <- limits[, "fit"] %||%
    predict_points(fit, points, "response", FALSE, "none", 0.95, 0, job)
  seen <- sort(unique(c(design$x)))
  recent <- if (is.null(xlim)) {
    utils::tail(seen, max(8 * nrow(times), 500))
  } else {
    c(seen[seen >= min(as.double(xlim))], utils::tail(seen, 2))
  }
  # The curve's grid reaches 4% beyond its limits, and must end where the data do.
  window <- range(recent)
  drawn <- curve_panels(fit, band, job, window + c(1, -1) * diff(window) / 27, since = window[1])
  drawn$ahead <- list(
    times = times[[1]],
    fit = unname(values),
    lower = unname(limits[, "lwr"]),
    upper = unname(limits[, "upr"])
  )
  drawn
}

plot_forecast <- function(fit, n.ahead, band, job, ...) {
  given <- list(...)
  drawn <- forecast_panel(fit, n.ahead, band, job, given$xlim)
  panel <- drawn$panels[[1]]
  ahead <- drawn$ahead
  at <- as.double(ahead$times)
  given$xlim <- given$xlim %||% c(min(panel$curve$x), max(at))
  heights <- c(panel$curve$fit, panel$dots, ahead$fit, ahead$lower, ahead$upper)
  do.call(draw_panel, c(list(fit, panel, drawn, heights), given), quote = TRUE)
  if (length(at) == 1) {
    ends <- range(ahead$lower, ahead$fit, ahead$upper)
    graphics::segments(at, ends[1], y1 = ends[2], col = plot_colours$mark)
    return(graphics::points(at, ahead$fit, pch = 16, col = plot_colours$mark))
  }
  style <- list(lwd = given$lwd %||% series_line_width(fit, panel$curve$x))
  draw_estimate(at, ahead$fit, ahead$lower, ahead$upper, plot_colours$mark, style)
}
