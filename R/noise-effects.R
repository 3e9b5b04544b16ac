# The part of a chosen noise that near rows share: a group's effect, or a series' short-lived swing.
# It is no part of the fitted mean, but it helps to predict a response, so `predict()` adds it.

# `fit$local_effects`, or NULL. It has the effects' likeliest `values`; the `pulls`, which are the
# shares of an error in the fitted mean that they make up for; and the `share` of the noise's
# variance that is theirs. A series' values are at its sorted `times`, and it has the mean
# squared `error` of predicting each row from the others.
local_effects <- function(fit, job) {
  repeats <- fit$noise$repeats
  if (!is.null(repeats[["ratio"]]) && is_least_squares(fit)) {
    pooled <- as_pooled(fit)
    share <- repeats$share
    pulls <- 1 / (1 + (1 - share) / share / tabulate(repeats$ids))
    residuals <- pooled$design$y - c(quietly(estimate_training(pooled, job)))
    values <- replace(pulls * residuals, c(fit$noise[["wild"]], which(is.na(residuals))), 0)
    list(values = values, pulls = pulls, share = share)
  } else if (is_correlated(fit$noise) && inherits(fit, "kernel_ridge")) {
    series_effects(fit, job)
  }
}

series_effects <- function(fit, job) {
  design <- fit$design
  correlation <- design$correlation
  estimates <- estimate_training(fit, job)
  share <- correlation$share %||% 1
  weights <- design_weights(design)
  multiples <- fit$noise$multiples %||% 1
  precisions <- precision_diagonal(design)
  error <- NULL
  if (is_least_squares(fit)) {
    residuals <- response_less_offset(design) - estimates
    solved <- precision_times(design, residuals)
    values <- (residuals - (1 - share) * solved / weights) / sqrt(multiples)
    ordinary <- !seq_along(weights) %in% fit$noise[["wild"]]
    error <- stats::weighted.mean((solved / precisions)^2, weights * multiples * ordinary)
  } else {
    values <- latent_effects(fit, estimates)$values
  }
  pulls <- 1 - (1 - share) * precisions / weights
  column <- match(all.vars(fit$noise$correlated$formula), design$recipe$columns$name)
  sorted <- correlation$order[starts_of_runs(correlation$times[correlation$order])]
  list(
    column = column,
    times = design$x[sorted, column],
    values = c(values)[sorted],
    pulls = pulls[sorted],
    share = share,
    error = error
  )
}

# At the rows `x`: the effects' `values` and `pulls`, and the share of the noise's variance that is
# `explained`.
local_effects_at <- function(fit, x) {
  effects <- fit$local_effects
  if (is.null(effects$times)) {
    groups <- fit$noise$repeats$ids[match_rows(x, fit$design$x)]
    known <- lapply(effects[c("values", "pulls")], function(v) replace(v[groups], is.na(groups), 0))
    return(c(known, list(explained = effects$share * known$pulls)))
  }
  # The process is Markov, so only the times on either side matter.
  times <- x[, effects$column]
  before <- findInterval(times, effects$times) + 1
  ends <- c(-Inf, effects$times, Inf)
  link <- function(gaps) fit$noise$rho^(gaps / fit$noise$correlated$step)
  back <- link(times - ends[before])
  forth <- link(ends[before + 1] - times)
  left <- back * (1 - forth^2) / (1 - (back * forth)^2)
  right <- forth * (1 - back^2) / (1 - (back * forth)^2)
  between <- function(values) left * c(0, values)[before] + right * c(values, 0)[before]
  doubts <- (1 - effects$share) * between(effects$pulls) * (left + right)
  list(
    values = between(effects$values),
    pulls = between(effects$pulls),
    explained = pmax(effects$share * (left * back + right * forth) - doubts, 0)
  )
}
