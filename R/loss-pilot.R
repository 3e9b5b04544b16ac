# The pilot fit about which R/loss-tune.R expands a loss. No scale falls below the `least`.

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
    # Among very many rows, weights would gain the pilot little.
    wants_weights <- !had_model && !is.null(pilot$model) && length(y) <= most_noise_rows
    if (mean(weights * ((drawn - current$y) / scales)^2) < 0.1 && !wants_weights) {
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
