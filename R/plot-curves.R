# The fit along one predictor at a time: a list of `panels`, the `rows` that are drawn, and the
# column `by` whose levels share a panel, where there is one numeric predictor and one small factor.
# With more predictors the panels show partial dependence, or slices through the row `at`, and
# `note` says which. Rows whose first predictor lies before `since` are not drawn.
curve_panels <- function(fit, band, job, xlim = NULL, at = NULL, since = -Inf) {
  design <- fit$design
  kinds <- design$recipe$columns$kind
  grouped <- has_curve_per_group(fit) & is.null(at)
  columns <- if (grouped) which(kinds == "numeric") else relevant_columns(fit, 12)
  by <- if (grouped) which(kinds != "numeric")
  partial <- length(kinds) > 1 & !grouped
  averaged <- partial & is.null(at)
  typical <- at %||% typical_row(design)
  size <- if (length(columns) == 1) {
    300
  } else if (averaged) {
    24
  } else {
    60
  }
  grids <- lapply(columns, function(column) {
    grid <- curve_grid(design, typical, column, by, size, xlim)
    if (length(kinds) == 1) with_seasons_shown(grid[grid >= since], fit, xlim) else grid
  })
  # One call for all the panels, because a band may need a factorisation.
  curves <- if (averaged) {
    averaged_estimates(fit, columns, grids, band, job)
  } else {
    curve_estimates(fit, do.call(rbind, grids), band, job)
  }
  panel <- rep(seq_along(grids), vapply(grids, nrow, 0L))
  # A probability plus a residual is no probability, so there the outcomes are drawn as they are.
  residuals <- partial & !fits_probability(fit)
  hidden <- rows_off_the_scale(fit)
  most <- if (partial) 2000 else 10000
  rows <- drawn_rows(fit, job, most, residuals, hidden, which(design$x[, 1] >= since))

  panels <- lapply(seq_along(columns), function(i) {
    curve <- lapply(curves, take_rows, panel == i)
    curve$x <- grids[[i]]
    dots <- if (residuals) {
      partial_residuals(rows, curve, columns[i])
    } else {
      rows$observed[, ncol(rows$observed)]
    }
    if (ncol(curve$fit) > 1) {
      dots <- if (!partial && !is.factor(design$y)) drop(rows$observed)
    }
    list(column = columns[i], curve = curve, dots = dots)
  })
  note <- if (averaged) {
    "partial dependence"
  } else if (partial) {
    "slice: others held fixed"
  }
  if (length(hidden) > 0) {
    off <- paste(count_of(length(hidden), "wild row is", "wild rows are"), "off the scale")
    note <- paste(c(note, off), collapse = "; ")
  }
  list(panels = panels, rows = rows, by = by, note = note)
}

# The wild rows that would flatten the curve if they were drawn.
rows_off_the_scale <- function(fit) {
  wild <- wild_rows(fit)
  if (length(wild) > 0) {
    ends <- range(fit$design$y[-wild])
    wild[abs(fit$design$y[wild] - mean(ends)) > 3 * diff(ends)]
  }
}

plot_curves <- function(fit, band, job, at, ...) {
  drawn <- curve_panels(fit, band, job, list(...)$xlim, at)
  panels <- drawn$panels
  heights <- unlist(lapply(panels, function(panel) c(panel$curve$fit, panel$dots)))
  heights <- heights[is.finite(heights)]
  if (length(heights) > 0) {
    # A band that flares where there are no data must not flatten the curve, but its usual width
    # must show.
    lower <- unlist(lapply(panels, function(panel) panel$curve$lower))
    upper <- unlist(lapply(panels, function(panel) panel$curve$upper))
    has_dots <- any(is.finite(unlist(lapply(panels, `[[`, "dots"))))
    usual <- if (!has_dots) stats::median(upper - lower, na.rm = TRUE) * 0.75
    reach <- range(heights) + c(-1, 1) * max(0.15 * diff(range(heights)), usual, na.rm = TRUE)
    if (all(fit$design$recipe$columns$kind == "factor")) {
      reach <- c(-Inf, Inf)
    }
    heights <- c(heights, pmin(pmax(c(lower, upper), reach[1]), reach[2]))
  }
  with_panels(
    length(panels),
    for (panel in panels) {
      draw_panel(fit, panel, drawn, heights, ...)
    }
  )
}

curve_grid <- function(design, typical, column, by, size, limits) {
  along <- function(values) {
    if (design$recipe$columns$kind[column] != "numeric") {
      return(sort(unique(values)))
    }
    # An axis reaches 4% beyond its limits.
    ends <- if (is.null(limits)) {
      range(values)
    } else {
      grDevices::extendrange(as.double(limits), f = 0.04)
    }
    if (has_added_season(design, column)) {
      return(seasonal_grid(values, ends))
    }
    # Points at the data's own quantiles keep the detail when an outlier stretches the axis.
    dense <- stats::quantile(
      values[evenly_spaced(length(values))],
      stats::ppoints(size / 3),
      names = FALSE
    )
    sort(unique(c(seq(ends[1], ends[2], length.out = size), dense)))
  }
  levels <- if (is.null(by)) list(NULL) else sort(unique(design$x[, by]))
  do.call(
    rbind,
    lapply(levels, function(level) {
      values <- along(
        if (is.null(by)) design$x[, column] else design$x[design$x[, by] == level, column]
      )
      grid <- matrix(typical, length(values), length(typical), byrow = TRUE)
      grid[, column] <- values
      if (!is.null(by)) {
        grid[, by] <- level
      }
      grid
    })
  )
}

curve_estimates <- function(fit, x, band, job) {
  points <- drawn_points(fit, x)
  # A gap in the curve says as much as the warning would.
  link <- suppressWarnings(eta_at(fit, points, job), classes = "kernfit_warning")
  estimates <- as.matrix(from_eta(fit, link, "response"))
  if (!has_single_estimate(fit)) {
    return(list(fit = estimates))
  }
  limits <- optional_band(band, job, function(job) {
    predict_uncertainty(fit, points, "response", "confidence", 0.95, job)$fit
  })
  list(
    fit = estimates[, ncol(estimates), drop = FALSE],
    lower = limits[, "lwr"],
    upper = limits[, "upr"]
  )
}

averaged_estimates <- function(fit, columns, grids, band, job) {
  variables <- lapply(columns, column_effect_variable, fit$design)
  grids <- Map(function(grid, column) grid[, column], grids, columns)
  curves <- function(level, job) dependence_curves(fit, variables, grids, 100, level, job)
  banded <- if (has_single_estimate(fit)) optional_band(band, job, function(job) curves(0.95, job))
  if (!is.null(banded)) {
    return(list(fit = cbind(banded$estimate), lower = banded$conf.low, upper = banded$conf.high))
  }
  estimates <- suppressWarnings(curves(NULL, job)$estimate, classes = "kernfit_warning")
  list(fit = if (has_single_estimate(fit)) cbind(take_last_column(estimates)) else estimates)
}

# `work(job)`, or NULL where the band is not wanted, or the fit has none or only a slow one.
optional_band <- function(band, job, work) {
  no_band <- function(error) NULL
  job$at_a_glance <- is.null(band)
  if (!isFALSE(band)) {
    tryCatch(
      suppressWarnings(work(job), classes = "kernfit_warning"),
      kernfit_error_unsupported = no_band,
      kernfit_error_memory = no_band
    )
  }
}

partial_residuals <- function(rows, curve, column) {
  known <- is.finite(curve$fit[, 1])
  if (!any(known)) {
    return(NULL)
  }
  along <- curve$x[known, column]
  height <- if (sum(known) == 1) {
    curve$fit[known, 1]
  } else {
    stats::approx(along, curve$fit[known, 1], rows$x[, column])$y
  }
  height + (rows$observed - rows$fitted)[, ncol(rows$fitted)]
}

draw_panel <- function(fit, panel, drawn, heights, ...) {
  x <- drawn$rows$x
  by <- drawn$by
  recipe <- fit$design$recipe
  decode <- function(rows, column = panel$column) decode_column(recipe, column, rows[, column])
  curve <- panel$curve
  along <- decode(curve$x)
  labels <- list(xlab = recipe$columns$name[panel$column], ylab = response_label(fit))
  style <- open_frame(along, heights, labels, ...)
  style$lwd <- style$lwd %||% series_line_width(fit, curve$x)

  groups <- if (!is.null(by)) decode(curve$x, by) else factor(rep(1, length(along)))
  keys <- if (!is.null(by)) levels(groups) else colnames(curve$fit) %||% seq_len(ncol(curve$fit))
  colours <- rep_len(style$col %||% group_colours(length(keys)), length(keys))
  if (is.matrix(panel$dots)) {
    draw_points(rep(decode(x), ncol(panel$dots)), panel$dots, colours[col(panel$dots)], style)
  } else if (!is.null(panel$dots)) {
    draw_points(
      decode(x),
      panel$dots,
      if (is.null(by)) plot_colours$data else colours[decode(x, by)],
      style,
      drawn$rows$counts
    )
  }
  if (has_quantiles(fit)) {
    colours <- draw_fan(along, curve$fit, fit$loss$probs, style)
  }
  for (key in seq_along(keys)) {
    rows <- if (is.null(by)) seq_along(along) else which(as.integer(groups) == key)
    estimate <- curve$fit[rows, if (is.null(by)) key else 1]
    draw_estimate(along[rows], estimate, curve$lower[rows], curve$upper[rows], colours[key], style)
  }
  if (length(keys) > 1) {
    draw_key(keys, colours, lwd = 2.5, seg.len = 1)
  }
  note <- drawn$note
  if (!is.null(note)) {
    size <- graphics::par("cex") *
      min(0.8, graphics::par("pin")[1] / graphics::strwidth(note, "inches"))
    graphics::mtext(
      note,
      line = if (length(keys) > 1) 1.1 else 0.1,
      cex = size,
      col = plot_colours$data
    )
  }
}

# Shades between the quantiles, from the outermost pair inwards, and gives the curves' colours.
draw_fan <- function(along, estimates, probs, style) {
  colour <- (style$col %||% plot_colours$fit)[1]
  for (pair in fan_pairs(probs)[!is.factor(along)]) {
    draw_band(as.double(along), estimates[, pair[1]], estimates[, pair[2]], colour)
  }
  rep_len(style$col %||% fan_colours(probs), length(probs))
}

fan_pairs <- function(probs) {
  lapply(seq_len(length(probs) %/% 2), function(k) order(probs)[c(k, length(probs) + 1 - k)])
}

# From light at the lowest quantile to dark at the highest.
fan_colours <- function(probs) {
  grDevices::colorRampPalette(c("#56B4E9", plot_colours$fit, "#002B45"))(length(probs))[rank(probs)]
}

draw_estimate <- function(along, estimate, lower, upper, colour, style) {
  at <- as.double(along)
  if (!is.factor(along)) {
    if (!is.null(lower)) {
      draw_band(at, lower, upper, colour)
    }
    return(draw_curve(at, estimate, colour, style))
  }
  if (!is.null(lower)) {
    graphics::rect(at - 0.25, lower, at + 0.25, upper, col = faded(colour, 0.2), border = NA)
  }
  graphics::segments(at - 0.25, estimate, at + 0.25, col = colour, lwd = style$lwd %||% 2.5)
}

# One curve in a numeric predictor for each of a factor's few levels.
has_curve_per_group <- function(fit) {
  kinds <- fit$design$recipe$columns$kind
  length(kinds) == 2 &&
    sum(kinds == "numeric") == 1 &&
    has_single_estimate(fit) &&
    length(unique(fit$design$x[, kinds != "numeric"])) <= 8
}
