# The part of a chosen noise that near rows share: a group's effect, or a series' short-lived swing.
# It is no part of the fitted mean, but it helps to predict a response, so `predict()` adds it.

# `fit$local_effects`, or NULL. It has the effects' likeliest `values`; the `pulls`, which are the
# shares of an error in the fitted mean that they make up for; and the `share` of the noise's
# variance that is theirs. They go by the design's `columns`: at a series' sorted `times`, or else
# for the groups in `ids`.
local_effects <- function(fit, job) {
  noise <- fit$noise
  if (is_series(noise)) {
    if (inherits(fit, "kernel_ridge") && !is_panel_noise(noise)) series_effects(fit, job)
  } else if (!is_least_squares(fit)) {
    NULL
  } else if (is_correlated(noise)) {
    columns <- match(all.vars(noise$correlated$formula), fit$design$recipe$columns$name)
    group_effects(fit, fit$design$correlation$ids, noise$rho, columns, job)
  } else if (!is.null(noise$repeats$share)) {
    group_effects(fit, noise$repeats$ids, noise$repeats$share, seq_len(ncol(fit$design$x)), job)
  }
}

is_series <- function(noise) identical(noise$correlated$type, "ar1")

group_effects <- function(fit, ids, share, columns, job) {
  design <- as_stated(fit)$design
  residuals <- c(response_less_offset(design)) - estimates_by_row(fit, design$x, job)
  weights <- replace(design_weights(design), c(wild_rows(fit), which(is.na(residuals))), 0)
  sums <- unname(rowsum(cbind(weights, weights * residuals), ids, na.rm = TRUE))
  precisions <- sums[, 1] + (1 - share) / share
  list(
    columns = columns,
    ids = ids,
    values = sums[, 2] / precisions,
    pulls = sums[, 1] / precisions,
    share = share
  )
}

series_effects <- function(fit, job) {
  design <- fit$design
  correlation <- design$correlation
  estimates <- estimate_training(fit, job)
  share <- correlation$share %||% 1
  weights <- design_weights(design)
  values <- if (is_least_squares(fit)) {
    residuals <- response_less_offset(design) - estimates
    shared <- residuals - (1 - share) * precision_times(design, residuals) / weights
    shared / sqrt(fit$noise$multiples %||% 1)
  } else {
    latent_effects(fit, estimates)$values
  }
  pulls <- 1 - (1 - share) * precision_diagonal(design) / weights
  column <- match(all.vars(fit$noise$correlated$formula), design$recipe$columns$name)
  sorted <- correlation$order[starts_of_runs(correlation$times[correlation$order])]
  list(
    columns = column,
    times = design$x[sorted, column],
    values = c(values)[sorted],
    pulls = pulls[sorted],
    share = share
  )
}

# The mean squared error of predicting each row of a series from the trend and the other rows'
# errors.
series_error <- function(fit, noise, job) {
  design <- fit$design
  residuals <- response_less_offset(design) - quietly(estimate_training(fit, job))
  surprises <- precision_times(design, residuals) / precision_diagonal(design)
  weights <- replace(design_weights(design) * (noise$multiples %||% 1), noise[["wild"]], 0)
  stats::weighted.mean(surprises^2, weights)
}

# At the rows `x`: the effects' `values` and `pulls`, and the share of the noise's variance that is
# `explained`.
local_effects_at <- function(fit, x) {
  effects <- fit$local_effects
  if (is.null(effects$times)) {
    keys <- lapply(list(x, fit$design$x), function(x) x[, effects$columns, drop = FALSE])
    groups <- effects$ids[match_rows(keys[[1]], keys[[2]])]
    known <- lapply(effects[c("values", "pulls")], function(v) replace(v[groups], is.na(groups), 0))
    return(c(known, list(explained = effects$share * known$pulls)))
  }
  # The process is Markov, so only the times on either side matter.
  times <- x[, effects$columns]
  before <- findInterval(times, effects$times) + 1
  ends <- c(-Inf, effects$times, Inf)
  rho <- fit$noise$rho
  link <- function(gaps) rho^(gaps / fit$noise$correlated$step)
  back <- link(times - ends[before])
  forth <- link(ends[before + 1] - times)
  left <- back * (1 - forth^2) / (1 - (back * forth)^2)
  right <- forth * (1 - back^2) / (1 - (back * forth)^2)
  between <- function(values) left * c(0, values)[before] + right * c(values, 0)[before]
  doubts <- (1 - effects$share) * between(effects$pulls) * (left + right)
  list(
    values = between(effects$values),
    pulls = between(effects$pulls),
    # A new response is not the very one that was seen, so none is surer than half a step away.
    explained = pmax(
      effects$share * pmin(left * back + right * forth, 2 * rho / (1 + rho)) - doubts,
      0
    )
  )
}

# The same for the curve alone, at a new group or a distant time. This is Mallows's estimate, in
# which the errors count as so many independent ones.
error_on_new_groups <- function(fit, job) {
  design <- fit$design
  residuals <- c(response_less_offset(design) - quietly(estimate_training(fit, job)))
  weights <- replace(design_weights(as_stated(fit)$design), fit$noise[["wild"]], 0)
  spent <- min((fit[["df"]] %||% 0) / correlation_df(design$correlation), 0.5)
  stats::weighted.mean(residuals^2, weights, na.rm = TRUE) * (1 + 2 * fit$noise$rho * spent)
}
