# Huber's loss and the pinball loss are parabolas for residuals r up to a threshold, the `width`,
# and straight lines beyond. The derivative of half of either is
#   slope_weight times (asymmetry + r / width clipped to -1 and 1),
# where a width of 0 gives the pinball's corner, and the asymmetry of the quantile p is 2 p - 1. The
# loss's `rows` have `slope_weights`, `widths` and `asymmetries`, with a column for each quantile,
# and the residuals' relative `scales`. A tuned quantile's `response` is the `observed` one with its
# masses spread (R/loss-masses.R) and its shift added (R/loss-calibrate.R).
#
# The curvature is 0 for most rows, so `derivatives()` gives its expectation. That serves tuning,
# standard errors and rows left out. R/solver-interior.R and src/smooth/band_fit.h minimise the
# loss.
band_loss <- function(loss) {
  huber <- loss$type == "huber"
  list(
    measure = if (huber) "mean Huber loss" else "mean pinball loss",
    quadratic = FALSE,
    rows = function(design) band_rows(loss, design),
    value = function(rows, eta) {
      r <- rows$observed - gathered(loss$masses, eta + rows$offset)
      inside <- pmin(abs(r), rows$widths)
      rows$weights *
        if (huber) inside * (2 * abs(r) - inside) else pinball_loss(r, loss$probs[col(r)])
    },
    derivatives = function(rows, eta) {
      r <- rows$response - eta
      clipped <- sign(r) * pmin(abs(r) / pmax(rows$widths, .Machine$double.xmin), 1)
      diagonal_derivatives(
        -rows$slope_weights * (clipped + rows$asymmetries),
        band_curvatures(loss, rows, r)
      )
    },
    inverse_link = function(eta) {
      gathered(loss$masses, if (NCOL(eta) > 1) rearranged(eta, loss$probs) else eta)
    },
    dispersion = function(design) NULL
  )
}

pinball_loss <- function(residuals, prob) residuals * (prob - (residuals < 0))

# Whether the loss is a quantile's as tuning leaves it, and not the textbook's.
is_rounded <- function(loss) !is.null(loss$widths)

band_rows <- function(loss, design) {
  n_rows <- nrow(design$x)
  columns <- max(length(loss$probs), 1)
  by_column <- function(values) matrix(values, n_rows, columns, byrow = TRUE)
  scales <- loss_scales(loss, design)
  huber <- loss$type == "huber"
  widths <- if (huber) loss$k * loss$scale else loss$widths %||% 0
  response <- spread_response(loss$masses, design) + by_column(loss$shifts %||% 0)
  list(
    response = response,
    observed = design$y,
    offset = rep_len(design$offset %||% 0, n_rows),
    weights = design_weights(design),
    start = response,
    scales = scales,
    slope_weights = design_weights(design) * if (huber) widths * scales else 1 / (4 * scales),
    widths = scales * by_column(widths),
    # A saved smoother may aim at `levels` beside its `probs`.
    asymmetries = by_column(2 * (loss$levels %||% loss$probs %||% 0.5) - 1)
  )
}

loss_scales <- function(loss, design) {
  if (is.null(loss$model)) {
    return(rep_len(loss$by_row %||% 1, nrow(design$x)))
  }
  x <- design$x[, match(loss$along, design$recipe$columns$name), drop = FALSE]
  sqrt(relative_variances(loss$model, x))
}

# The share of the rows within the threshold, over that threshold. A corner is given one for this
# purpose, as in Powell's (1991) estimate of the residuals' density.
band_curvatures <- function(loss, rows, residuals) {
  n_rows <- nrow(residuals)
  rates <- vapply(
    seq_len(ncol(residuals)),
    function(j) {
      r <- residuals[, j] / rows$scales
      width <- rows$widths[1, j] / rows$scales[1]
      if (width == 0) {
        width <- quantile_width(r, rows$weights, loss$probs[j], 5, least_scale(rows$response))
      }
      max(mean(rows$weights * (abs(r) <= width)), 1 / n_rows) / width
    },
    0
  )
  outer(rows$slope_weights / rows$scales, rates)
}

# Half the distance between the quantiles on either side of `prob`, at Hall and Sheather's (1988)
# spacing for the rows that each of `df` parameters has. Ties at the quantile widen it.
quantile_width <- function(residuals, weights, prob, df, least) {
  z <- stats::qnorm(prob)
  spacing <- (1.5 * df / length(residuals) * stats::dnorm(z)^2 / (2 * z^2 + 1))^(1 / 3)
  ends <- prob + c(-1, 1) * min(spacing, 0.9 * prob, 0.9 * (1 - prob))
  sides <- diff(row_quantiles(residuals, weights, c(ends[1], prob, ends[2])))
  # The outer side may end among wild rows. An exponential tail's is under 4 times the inner.
  if (min(sides) > least) {
    sides <- pmin(sides, 5 * min(sides))
  }
  max(mean(sides), residual_scale(residuals, weights, least) / 100)
}

# The minimum of the pinball loss, or its middle. So whole weights are copies of rows.
row_quantiles <- function(values, weights, probs) {
  if (all(weights == 1)) {
    return(stats::quantile(values, probs, names = FALSE, type = 2, na.rm = TRUE))
  }
  sorted <- order(values, na.last = NA)
  shares <- cumsum(weights[sorted]) / sum(weights[sorted])
  at <- function(probs) values[sorted[pmin(findInterval(probs, shares) + 1, length(sorted))]]
  (at(probs - 1e-12) + at(probs + 1e-12)) / 2
}

# The standard deviation of normal residuals, from their median size. Where most are about 0, their
# mean size stands in.
residual_scale <- function(residuals, weights, least) {
  scale <- row_quantiles(abs(residuals), weights, 0.5) / stats::qnorm(0.75)
  max(if (scale > least) scale else mean(weights * abs(residuals)), least)
}

# Residuals below this are rounding.
least_scale <- function(y) {
  middle <- stats::median(y)
  max(1e-8 * residual_scale(c(y) - middle, 1, 0), 1e-13 * abs(middle), 1e-100)
}

rearranged <- function(eta, probs) {
  sorted <- matrix(eta[order(row(eta), eta)], nrow(eta), byrow = TRUE)
  sorted[, rank(probs), drop = FALSE]
}
