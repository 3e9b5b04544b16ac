# Standard errors and intervals of a smoother. An estimate is a weighted sum of the rows' scores,
# so its variance is the sum of their squared weights times their squared leave-one-out values.

#' @export
uncertainty_at.kernel_smooth <- function(fit, x, job) {
  if (has_loss(fit)) {
    return(replace(uncertainty_at(as_linear_smoother(fit, job), x, job), "estimates", list(NULL)))
  }
  data <- last_response(fit_data(fit, job))
  setting <- fit_setting(fit)
  count <- length(data$point)
  if (isTRUE(job$at_a_glance) && count > 1e4 && count > 20 * affordable_rows(data, setting)) {
    abort("unsupported", "A band needs every row's residual, which would take long.")
  }
  errors <- smoother_errors(fit, data, job)
  noise <- if (is.null(fit$design$correlation)) {
    as.vector(sum_runs(cbind(errors$sizes^2), data$point))
  } else {
    function(weights) colSums(weights * score_covariance_times(fit, data, errors$sizes, weights))
  }
  local_uncertainty(
    data,
    setting,
    x,
    noise,
    errors$fitted,
    job,
    noise_sd = function() {
      data$scale *
        sqrt(
          if (is.null(errors$variance)) {
            local_variance(data, setting, errors$squares, x, job)
          } else {
            errors$variance * rep_len(relative_noise_at(fit, x), nrow(x))
          }
        )
    },
    df = errors$df,
    scale = errors$scale
  )
}

# The standard errors at `x`, from the `fitted` values and the `noise`: each point's sum of squared
# scores, or a function that gives the variances of columns of weights. It adds the fields in `...`.
local_uncertainty <- function(data, setting, x, noise, fitted, job, ...) {
  signal <- if (is_protected(setting$kernel)) {
    fitted <- fitted[if (is.null(data$counts)) TRUE else sorted_copies(data)]
    mean((fitted - mean(fitted))^2)
  }
  fit_with <- function(setting) {
    wanted <- if (!is.null(signal)) "support"
    fits <- local_fits_anywhere(data, setting, x, job, wanted, if (!is.function(noise)) noise)
    if (is.function(noise)) {
      fits$variances <- unlist(over_weights(data, setting, x, job, function(weights, rows) {
        noise(t(weights))
      }))
    }
    gaps <- if (is.null(signal)) 0 else variance_of_gaps(fits$support, signal)
    list(estimates = fits$estimates, se = nan_as_na(data$scale * sqrt(fits$variances + gaps)))
  }
  corrected <- fit_with(bias_corrected(data, setting))
  plain <- fit_with(setting)
  list(
    se = plain$se,
    # Other fits have more to say of their estimates: empty windows, wild weights or classes.
    estimates = if (!is.null(signal) && !isTRUE(data$partial) && !anyNA(plain$estimates)) {
      unstandardise(data, plain$estimates)
    },
    centre = nan_as_na(unstandardise(data, corrected$estimates)),
    centre_se = corrected$se,
    ...
  )
}

nan_as_na <- function(values) as.vector(replace(values, is.na(values), NA_real_))

# Of two classes, the second.
last_response <- function(data) {
  last <- ncol(data$y)
  if (last == 1) {
    return(data)
  }
  data[c("centre", "scale", "partial")] <- list(data$centre[last], data$scale[last], TRUE)
  with_responses(data, data$y[, last, drop = FALSE], data$weights)
}

# The `squares` of each row's score, times one copy's weight. A family's score is
# (y - mean) mean'(link) / variance(mean), and the family expects its square to be the
# `information`. A row that has no neighbours stands in with the average, or with the response's own
# variance.
left_out_residuals <- function(data, estimates) {
  family <- data$family
  scores <- data$y - estimates
  information <- rep(1, nrow(scores))
  if (!is.null(family) && !all(is.na(estimates))) {
    link <- estimates + (data$offsets[data$point] %||% 0)
    known <- !is.na(link)
    mean <- valid_mean(family, link[known])
    slopes <- family$mu.eta(link[known])
    scores[known] <- (data$y[known] - mean) * slopes / family$variance(mean)
    information[known] <- slopes^2 / family$variance(mean)
  }
  squares <- sorted_copy_weights(data) * scores^2
  lonely <- is.na(scores)
  squares[lonely] <- if (all(lonely)) 1 else mean(squares[!lonely])
  list(squares = squares, information = information)
}

# Correcting the bias with a pilot fit at the same bandwidth, and allowing for the pilot's variance,
# is the same as fitting at a higher degree (Calonico, Cattaneo and Farrell 2018). The leading bias
# is of even order. With many predictors it is left to the pure powers, which carry it away from
# the edges.
bias_corrected <- function(data, setting) {
  axes <- sum(data$columns$kind == "numeric")
  degree <- 2 * (setting$degree %/% 2 + 1)
  setting$mixed_degree <- if (choose(axes + degree, degree) > 36) max(setting$degree, 1) else degree
  setting$degree <- degree
  setting
}

# The variance of a response of average weight, as a local average of squared residuals. The mean's
# bandwidths need not suit it, so their multiple is chosen by leave-one-out normal likelihood.
local_variance <- function(data, setting, squares, x, job) {
  typical <- mean(squares)
  if (typical == 0) {
    return(numeric(nrow(x)))
  }
  # The squares are averaged by least squares, whatever the fit's own family.
  data[c("family", "offsets")] <- list(NULL)
  counts <- data$counts %||% rep(1, length(data$point))
  data <- with_responses(
    data,
    squares / typical,
    if (!is.null(data$counts)) counts * data$row_weight
  )
  candidates <- variance_settings(data, setting)
  rows <- rows_to_score(data, min(affordable_rows(data, candidates[[1]]), 1e4)) %||%
    seq_along(data$point)
  omissions <- omissions_of(data, rows)
  losses <- vapply(
    candidates,
    function(candidate) {
      variances <- pmax(fits_leaving_out(data, candidate, omissions, job)$estimates, 1e-8)
      stats::weighted.mean(log(variances) + data$y[rows] / variances, counts[rows], na.rm = TRUE)
    },
    numeric(1)
  )
  variances <- local_fits_anywhere(data, candidates[[order(losses)[1]]], x, job)
  typical * pmax(as.vector(variances$estimates), 0)
}

variance_settings <- function(data, setting) {
  if (any(data$columns$kind == "object")) {
    return(list(list(kernel = setting$kernel, degree = 0)))
  }
  widths <- data$spreads
  if (is.null(setting$neighbors)) {
    widths <- pmin(widths, 1 / composed_reach(setting$kernel, data$columns)$scales)
  }
  widths[widths == 0] <- Inf
  lapply(c(1e3, 2^(3:-3)), function(multiple) {
    list(kernel = k_gaussian(multiple * widths), degree = 0)
  })
}
