# Fits Huber's loss or quantiles with either fitter, which gives
#   squares(design, precision)   its least-squares fit. With no `precision`, a given lambda is left
#                                open; otherwise it is divided by that;
#   solve(working, family)       the fit of the loss, at the settings of such a `working` fit;
#   is_biased                    whether the share of rows below a quantile needs correcting.
# Tuning is that of the least-squares problem that matches the loss about a pilot fit (Oh, Nychka
# and Lee 2007). A search along the left-out loss itself is noisier, and predicts no better.
#
# The fitter's smoothing is `chosen`, or else given, which leaves a quantile's loss as it is.
fit_with_loss <- function(loss, design, fitter, chosen, job) {
  plain <- design
  plain[c("y", "offset", "zero_weight")] <- list(c(response_less_offset(design)), NULL, NULL)
  least <- least_scale(plain$y)
  if (!chosen) {
    start <- replace(plain, "y", list(first_response(plain, least)))
    given <- quietly(fitter$squares(
      start,
      if (loss$type == "huber") 1 else 0.2 / robust_scale(plain, least)
    ))
    if (is.null(given$tuning)) {
      return(fit_given_settings(loss, plain, given, fitter, least, job))
    }
  }
  pilot <- pilot_fit(
    plain,
    fitter,
    chosen && loss$type == "quantile" && is.null(loss$widths),
    least,
    job
  )
  settled <- settled_loss(loss, pilot, plain, chosen, least)
  settled$rows <- row_summary(design)
  working <- working_design(settled, plain, pilot)
  tuned <- fitter$squares(working, working$precision)
  fit <- fitter$solve(tuned, loss_family(settled, working$precision))
  if (is.null(tuned$tuning)) {
    fit$searched <- tuned$searched
  } else {
    unseen <- left_out_rows_of(replace(fit, "df", list(tuned[["df"]])), job)
    fit <- with_tuning_of(fit, tuned, working$precision, unseen)
    if (isTRUE(fitter$is_biased) && !is.null(settled$widths) && is.null(settled$levels)) {
      settled$levels <- corrected_levels(settled$probs, unseen)
      fit[c("family", "loss")] <- list(loss_family(settled), settled)
    } else {
      warn_if_levels_missed(settled$probs, unseen)
    }
  }
  fit$kernel$loss <- settled
  fit
}

shares_below <- function(unseen) {
  colMeans(unseen$rows$weights * (unseen$rows$response < unseen$eta), na.rm = TRUE)
}

# With many degrees of freedom for the rows, outer quantiles close in on the middle.
warn_if_levels_missed <- function(probs, unseen) {
  shares <- shares_below(unseen)
  excess <- (shares - probs) * sign(0.5 - probs) - 3 * sqrt(probs * (1 - probs) / nrow(unseen$eta))
  worst <- which.max(excess)
  if (isTRUE(excess[worst] > 0.03 && abs(probs[worst] - 0.5) > 0.2)) {
    warn(
      "quantile",
      "About ",
      round(100 * shares[worst]),
      "% of new rows will fall below the ",
      percent_names(probs[worst]),
      " curve, because the fit follows its rows closely or they tie. For a range, use ",
      "`interval = \"prediction\"` on a fit with no `loss`."
    )
  }
}

# The probabilities to aim at, so that `probs` of the rows that are left out lie below. Ten rows
# that agree are imagined, and the step is at most a factor of 3 in the odds.
corrected_levels <- function(probs, unseen) {
  count <- nrow(unseen$eta)
  shares <- (count * shares_below(unseen) + 10 * probs) / (count + 10)
  misses <- stats::qlogis(shares) - stats::qlogis(probs)
  stats::plogis(stats::qlogis(probs) - pmin(pmax(misses, -log(3)), log(3)))
}

quietly <- function(code) {
  suppressMessages(suppressWarnings(code, classes = "kernfit_warning"), classes = "kernfit_message")
}

robust_scale <- function(design, least) {
  weights <- design_weights(design)
  residual_scale(design$y - row_quantiles(design$y, weights, 0.5), weights, least)
}

first_response <- function(design, least) {
  middle <- row_quantiles(design$y, design_weights(design), 0.5)
  drawn_in(design$y, middle, 1.5 * robust_scale(design, least))
}

# Normal errors almost never pass four standard deviations.
drawn_in <- function(y, centres, scales) pmin(pmax(y, centres - 4 * scales), centres + 4 * scales)

# A least-squares fit's `fitted` values, and those with each row `left_out`. A residual of the
# second has the noise's standard deviation times `inflation`. Many rows get the mean leverage.
checked_values <- function(fit, job) {
  y <- c(response_less_offset(fit$design))
  fitted <- c(quietly(estimate_training(fit, job)))
  ratios <- if (length(y) <= most_scored_rows(TRUE)) {
    c(y - quietly(estimate_left_out(fit, job))) / (y - fitted)
  } else {
    sqrt((fit$cv_error %||% 0) / mean(design_weights(fit$design) * (y - fitted)^2))
  }
  ratios <- pmin(pmax(ratios, 1, na.rm = TRUE), 1e6)
  list(fitted = fitted, left_out = y - ratios * (y - fitted), inflation = sqrt(ratios))
}

# Least squares on responses that are drawn in towards the last fit, until that changes little. It
# has the `fitted` values, `df`, `residuals` that are as large as the noise and, where their scale
# `varies`, its `model` and the predictors that it goes `along`.
pilot_fit <- function(design, fitter, varies, least, job) {
  y <- design$y
  weights <- design_weights(design)
  current <- replace(design, "y", list(first_response(design, least)))
  pilot <- list()
  for (round in 1:6) {
    fit <- quietly(fitter$squares(current, NULL))
    values <- checked_values(fit, job)
    pilot[c("fitted", "residuals")] <- list(values$fitted, (y - values$left_out) / values$inflation)
    had_model <- !is.null(pilot$model)
    if (varies) {
      pilot <- with_scale_model(pilot, fit, design, least, job)
    }
    scales <- loss_scales(pilot, design)
    current$weights <- if (!is.null(pilot$model)) {
      weights / scales^2 / mean(weights / scales^2)
    } else {
      design$weights
    }
    scales <- scales * residual_scale(pilot$residuals / scales, weights, least)
    drawn <- drawn_in(y, values$left_out, scales * values$inflation)
    if (
      mean(weights * ((drawn - current$y) / scales)^2) < 0.1 && had_model >= !is.null(pilot$model)
    ) {
      break
    }
    current$y <- drawn
  }
  pilot$inflation <- values$inflation
  c(pilot, df = max(fit[["df"]] %||% sum(1 - values$inflation^-2 + 0 * y), 2))
}

# The squares are capped, at first by one scale and then by the model's.
with_scale_model <- function(pilot, fit, design, least, job) {
  columns <- design$recipe$columns
  index <- Filter(function(j) columns$kind[j] != "object", relevant_columns(fit, 12))
  part <- replace(design, "y", list(pilot$residuals))
  part <- design_subset(
    part,
    ranked_rows(design)[scattered(min(nrow(design$x), most_ranked_rows), most_noise_rows)]
  )
  x <- part$x[, index, drop = FALSE]
  pilot$along <- columns$name[index]
  for (pass in seq_len(2 * (length(index) > 0))) {
    scales <- loss_scales(pilot, part)
    scales <- scales * residual_scale(part$y / scales, design_weights(part), least)
    squares <- (drawn_in(part$y, 0, scales) / mean(scales))^2 + 1e-6
    shares <- rep(1 / length(index), length(index))
    found <- fit_variance_model(squares / mean(squares), x, columns$kind[index], shares, 0, job)
    pilot$model <- found[c("terms", "coefs")]
    if (is.null(found)) {
      break
    }
    # The rows' forces keep a mean of 1, and so lambda its meaning.
    pilot$model$coefs[1] <- found$coefs[1] + 2 * log(mean(1 / loss_scales(pilot, part)))
  }
  pilot
}

settled_loss <- function(loss, pilot, design, chosen, least) {
  weights <- design_weights(design)
  if (loss$type == "huber") {
    if (is.null(loss$scale)) {
      centred <- pilot$residuals - row_quantiles(pilot$residuals, weights, 0.5)
      loss$scale <- residual_scale(centred, weights, least)
      # Schweppe's weights, or a row of high leverage would pull the fit to it from inside the band.
      loss$by_row <- rep_len(1 / pilot$inflation, length(weights))
    }
  } else if (chosen && is.null(loss$widths)) {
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
  own <- band_loss(loss)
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
    fitter$solve(given, loss_family(loss, if (loss$type == "huber") 1 else 0.2 / scale))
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

# The working fit's trials, on the scale of the loss.
with_tuning_of <- function(fit, working, precision, unseen) {
  parts <- c("tuning", "criterion", "score", "searched", "chose_kernel", "scored_rows")
  fit[parts] <- lapply(parts, function(part) working[[part]])
  fit$criterion$balanced <- NULL
  fit$df <- working[["df"]]
  fit$searched[c("optimism", "held")] <- list(NULL, if (!is.null(working$searched$held)) 0)
  fit$cv_error <- mean(as_loss(fit$family)$value(unseen$rows, unseen$eta), na.rm = TRUE)
  if (!is.null(fit$tuning$lambda)) {
    fit$tuning$lambda <- fit$tuning$lambda * precision
  }
  if (fit$criterion$name != "reml") {
    errors <- !grepl("reml|Vecchia", fit$tuning$criterion %||% "")
    fit$tuning$score[errors] <- fit$cv_error + precision * (fit$tuning$score[errors] - fit$score)
    fit$score <- fit$cv_error
  }
  fit
}

# The loss's `rows`, and their `eta` when each is left out. Many rows get the mean leverage, and
# where their estimates are slow, a sample stands for them.
left_out_rows_of <- function(fit, job) {
  loss <- as_loss(fit$family)
  design <- fit$design
  count <- nrow(design$x)
  if (count <= most_scored_rows(FALSE)) {
    return(list(rows = loss$rows(design), eta = quietly(estimate_left_out(fit, job))))
  }
  several <- inherits(fit, "kernel_smooth") && ncol(design$x) > 1
  size <- if (several) most_scored_rows(FALSE) else most_ranked_rows
  kept <- scored_rows(design$x, size)
  rows <- lapply(loss$rows(design), take_rows, kept)
  rows$weights <- rows$weights / mean(rows$weights)
  eta <- quietly(estimate_at(fit, design$x[kept, , drop = FALSE], job))
  share <- min((fit[["df"]] %||% 0) / count, 0.9)
  steps <- working_problem(loss, rows, eta)$response - eta
  list(rows = rows, eta = eta - share / (1 - share) * steps)
}
