# Fits Huber's loss or quantiles with either fitter, which gives
#   squares(design, precision)   its least-squares fit. With no `precision`, a given lambda is left
#                                open; otherwise it is divided by that;
#   solve(working, family)       the fit of the loss, at the settings of such a `working` fit;
#   left_out(fit, job)           how that fit does on rows left out (R/loss-left-out.R);
#   move(fit, loss)              optionally, a quicker way to the fit of the calibrated loss;
#   optimism                     optionally, new rows' squared error over that of the rows left out;
#   intercept                    FALSE if its model cannot be a constant.
# Tuning is that of the least-squares problem that matches the loss about a pilot fit (Oh, Nychka
# and Lee 2007). A search along the left-out loss itself is noisier, and predicts no better.
#
# The fitter's smoothing is `chosen`, or else given, which leaves a quantile's loss as it is.
fit_with_loss <- function(loss, design, fitter, chosen, job) {
  calibrates <- chosen && loss$type == "quantile"
  if (calibrates) {
    loss[c("shifts", "constants", "totals", "levels")] <- NULL
    loss$masses <- point_masses(design$y, design_weights(design))
  }
  plain <- design
  plain$observed <- c(response_less_offset(design))
  plain[c("y", "offset", "zero_weight")] <- list(spread_response(loss$masses, design), NULL, NULL)
  least <- least_scale(plain$y)
  if (!chosen) {
    start <- replace(plain, "y", list(first_response(plain, least)))
    given <- quietly(fitter$squares(start, rough_precision(loss, robust_scale(plain, least))))
    if (is.null(given$tuning)) {
      return(fit_given_settings(loss, plain, given, fitter, least, job))
    }
  }
  pilot <- pilot_fit(plain, fitter, calibrates && !is_rounded(loss), least, job)
  settled <- settled_loss(loss, pilot, plain, chosen, least)
  if (!is.null(settled$by_row)) {
    settled$rows <- row_summary(design)
  }
  working <- working_design(settled, plain, pilot)
  tuned <- fitter$squares(working, working$precision)
  solve <- function(loss) fitter$solve(tuned, loss_family(loss, working$precision))
  fit <- solve(settled)
  if (is.null(tuned$tuning)) {
    return(replace(fit, "searched", list(tuned$searched)))
  }
  warn_if_beyond_rows(settled$probs, nrow(design$x))
  fit[c("df", "criterion")] <- list(tuned[["df"]], tuned$criterion)
  unseen <- fitter$left_out(fit, job)
  if (calibrates) {
    settled <- calibrated_loss(settled, unseen, design, fitter)
    unseen$eta <- calibrated_estimates(settled, unseen$eta)
    fit <- if (is.null(fitter$move)) solve(settled) else fitter$move(fit, settled)
  }
  with_tuning_of(fit, tuned, working$precision, unseen)
}

# The loss's expected curvature, for normal errors of this `scale`. For the median it is half their
# density at 0, which is 0.2 / scale.
rough_precision <- function(loss, scale) if (loss$type == "huber") 1 else 0.2 / scale

settled_loss <- function(loss, pilot, design, chosen, least) {
  weights <- design_weights(design)
  if (loss$type == "huber") {
    if (is.null(loss$scale)) {
      centred <- pilot$residuals - row_quantiles(pilot$residuals, weights, 0.5)
      loss$scale <- residual_scale(centred, weights, least)
      # Schweppe's weights: each row's threshold is multiplied by sqrt(1 - h), where h is its
      # leverage. Otherwise a wild row of high leverage would have a small residual, and count
      # fully.
      loss$by_row <- 1 / pilot$inflation
    }
  } else if (chosen && !is_rounded(loss)) {
    loss$model <- pilot$model
    loss$along <- if (!is.null(pilot$model)) pilot$along
    residuals <- pilot$residuals / loss_scales(loss, design)
    width_at <- function(prob) quantile_width(residuals, weights, prob, pilot$df, least)
    loss$widths <- vapply(loss$probs, width_at, 0)
  }
  loss
}

# The least-squares problem about the pilot, which is first moved to each quantile. Its rows have
# about this `precision`.
working_design <- function(loss, design, pilot) {
  # This design's masses are spread already.
  own <- band_loss(replace(loss, c("masses", "shifts"), list(NULL)))
  rows <- own$rows(design)
  shifts <- row_quantiles(pilot$residuals / rows$scales, rows$weights, loss$probs %||% 0.5)
  shifts <- outer(rows$scales, shifts)
  working <- working_problem(own, rows, pilot$fitted + shifts)
  precisions <- colMeans(working$weights)
  design$y <- drop(working$response)
  if (!is.null(loss$model)) {
    design$weights <- working$weights[, 1] / precisions[1]
  }
  replace(design, "precision", exp(mean(log(precisions))))
}

# Huber's scale is that of the fit's own residuals, and secant steps find it.
fit_given_settings <- function(loss, design, given, fitter, least, job) {
  weights <- design_weights(design)
  scale_of <- function(fit) {
    residual_scale(design$y - quietly(estimate_training(fit, job))[, 1], weights, least)
  }
  needs_scale <- loss$type == "huber" && is.null(loss$scale)
  scale <- if (needs_scale || inherits(given, "kernel_ridge")) scale_of(given)
  solve <- function() {
    fitter$solve(given, loss_family(loss, rough_precision(loss, scale)))
  }
  last <- NULL
  for (round in seq_len(30 * needs_scale)) {
    loss$scale <- scale
    change <- log(scale_of(quietly(with_preserved_seed(solve()))) / scale)
    if (abs(change) < max(1e-6, 1e-8 * length(weights))) {
      break
    }
    slope <- (change - last$change) / log(scale / last$scale)
    last <- list(scale = scale, change = change)
    scale <- max(
      scale * exp(change / min(max(-slope, 0.2), if (length(slope) == 0) 1 else 2)),
      least
    )
  }
  solve()
}

# The working fit's evaluations, on the scale of the loss.
with_tuning_of <- function(fit, working, precision, unseen) {
  parts <- c("tuning", "criterion", "score", "searched", "chose_kernel", "scored_rows")
  fit[parts] <- lapply(parts, function(part) working[[part]])
  fit$criterion$balanced <- NULL
  fit$df <- working[["df"]]
  fit$searched[c("optimism", "held")] <- list(NULL, if (!is.null(working$searched$held)) 0)
  eta <- if (has_quantiles(fit)) rearranged(unseen$eta, fit$loss$probs) else unseen$eta
  fit$cv_error <- mean(as_loss(fit$family)$value(unseen$rows, eta), na.rm = TRUE)
  if (!is.null(fit$tuning$lambda)) {
    fit$tuning$lambda <- fit$tuning$lambda * precision
  }
  if (fit$criterion$name != "reml") {
    errors <- !grepl("reml", fit$tuning$criterion %||% "")
    fit$tuning$score[errors] <- fit$cv_error + precision * (fit$tuning$score[errors] - fit$score)
    fit$score <- fit$cv_error
  }
  fit
}
