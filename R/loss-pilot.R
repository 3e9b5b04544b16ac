# The pilot fit about which R/loss-tune.R expands a loss. No scale falls below the `least`.

robust_scale <- function(design, least) {
  weights <- design_weights(design)
  residual_scale(design$y - row_quantiles(design$y, weights, 0.5), weights, least)
}

first_response <- function(design, least) {
  middle <- row_quantiles(design$y, design_weights(design), 0.5)
  winsorised_about(design$y, middle, 1.5 * robust_scale(design, least))
}

# Normal errors almost never pass four standard deviations.
winsorised_about <- function(y, centres, scales) {
  pmin(pmax(y, centres - 4 * scales), centres + 4 * scales)
}

# Least squares on responses that are winsorised about the last fit, until that changes little. It
# has the `fitted` values, `df`, `residuals` that are as large as the noise and, where their scale
# `varies`, its `model` and the predictors that it goes `along`.
pilot_fit <- function(design, fitter, varies, least, job) {
  y <- design$y
  weights <- design_weights(design)
  fit <- function(current, last) {
    squares <- quietly(fitter$squares(current, NULL))
    values <- checked_values(squares, job)
    pilot <- c(values, list(model = last$model, along = last$along))
    pilot$residuals <- (y - values$left_out) / values$inflation
    pilot$df <- max(squares[["df"]] %||% sum(1 - values$inflation^-2 + 0 * y), 2)
    if (varies) with_scale_model(pilot, squares, design, least, job) else pilot
  }
  update <- function(current, pilot) {
    relative <- loss_scales(pilot, design)
    scales <- relative * residual_scale(pilot$residuals / relative, weights, least)
    clipped <- winsorised_about(y, pilot$left_out, scales * pilot$inflation)
    # Among very many rows, weights would gain the pilot little.
    wants_weights <- !is.null(pilot$model) &&
      !isTRUE(current$is_weighted) &&
      length(y) <= most_noise_rows
    if (mean(weights * ((clipped - current$y) / scales)^2) >= 0.1 || wants_weights) {
      current[c("y", "is_weighted")] <- list(clipped, !is.null(pilot$model))
      own <- if (is.null(pilot$model)) {
        design$weights
      } else {
        weights / relative^2 / mean(weights / relative^2)
      }
      replace(current, "weights", list(own))
    }
  }
  reweight(replace(design, "y", list(first_response(design, least))), fit, update, 6)
}

# The squares are capped, at first by one scale and then by the model's.
with_scale_model <- function(pilot, fit, design, least, job) {
  columns <- design$recipe$columns
  index <- Filter(function(j) columns$kind[j] != "object", relevant_columns(fit, 12))
  part <- replace(design, "y", list(pilot$residuals))
  part <- design_subset(part, ranked_sample(design, most_noise_rows))
  x <- part$x[, index, drop = FALSE]
  pilot$along <- columns$name[index]
  for (pass in seq_len(2 * (length(index) > 0))) {
    scales <- loss_scales(pilot, part)
    scales <- scales * residual_scale(part$y / scales, design_weights(part), least)
    squares <- (winsorised_about(part$y, 0, scales) / mean(scales))^2 + 1e-6
    shares <- rep(1 / length(index), length(index))
    found <- fit_variance_model(squares / mean(squares), x, columns$kind[index], shares, 0, job)
    pilot$model <- found[c("terms", "coefs")]
    if (is.null(found)) {
      break
    }
    # The rows' slope weights keep a mean of 1, so that lambda keeps its meaning.
    pilot$model$coefs[1] <- found$coefs[1] + 2 * log(mean(1 / loss_scales(pilot, part)))
  }
  pilot
}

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
