# Weights are relative precisions, but part of the noise may be the same in every row, or the
# weights may say nothing of it. A fit that trusted them would then follow the heavy rows' noise. So
# a row of weight w has a variance in proportion to (1 - s) / w + s, where s is the `distrust`, and
# the weights have a geometric mean of 1.

distrusted_variances <- function(weights, distrust, typical = exp(mean(log(weights)))) {
  (1 - distrust) * typical / weights + distrust
}

with_distrust <- function(design, distrust) {
  if (!is.null(distrust)) {
    precisions <- 1 / distrusted_variances(design_weights(design), distrust)
    design$weights <- precisions / mean(precisions)
  }
  design
}

# A step of R/noise-choice.R. A kernel can mimic the part of the noise that the weights leave out.
# So the first fit only proposes a share, and the fit with that share decides.
try_distrust <- function(state, fitter, job) {
  design <- state$design
  is_weighted <- !is.null(state$rows$weights) && !is.null(design$weights)
  if (!is_weighted || !fitter$doubts_weights || !is.null(state$family)) {
    return(state)
  }
  proposed <- likeliest_distrust(state$errors, design$weights, 0)
  if (is.null(proposed)) {
    return(state)
  }
  rival <- rival_state(state, list(distrust = proposed), fitter, job)
  errors <- rival$errors
  found <- if (!is.null(errors)) {
    doubts <- errors$size^2 * (1 / errors$shares - 1) / errors$weights
    likeliest_distrust(errors, design$weights, doubts)
  }
  if (is.null(found)) {
    state
  } else if (weights_change_the_target(rival, design$weights, job)) {
    # They are still no precisions, so the tuning stays the rival's.
    state[c("fit", "said")] <- holding_conditions(fitter$refit(rival$fit, design))
    state$fit["df"] <- list(quietly(sum(leverages(state$fit, job))))
    state$noise$spread <- unmodelled_spread(nrow(design$x))
    with_errors(state, job)
  } else if (found == proposed) {
    rival
  } else {
    rival_state(state, list(distrust = found), fitter, job, warm = TRUE)
  }
}

# Sampling weights say which rows the fit is for. Where the model cannot suit them all, the rival's
# weighted residuals lean towards the same fit with those `weights`, which then stand (DuMouchel and
# Duncan 1983).
weights_change_the_target <- function(rival, weights, job) {
  weighted <- rival$fit
  weighted$design$weights <- weights
  errors <- rival$errors
  others <- quietly(unseen_errors(weighted, job))
  changes <- errors$residuals - others$residuals[match(errors$rows, others$rows)]
  leans <- stats::na.omit(weights[errors$rows] * errors$residuals * changes)
  isTRUE(sum(leans) > 2.6 * sqrt(sum((leans - mean(leans))^2)))
}

# The share under which the left-out residuals are likeliest, or NULL unless that is clearly above
# 0. `doubts` are the variances of the predictions that they are residuals from.
likeliest_distrust <- function(errors, weights, doubts) {
  squares <- errors$residuals^2
  typical <- exp(mean(log(weights)))
  fit_at <- function(distrust) {
    shape <- distrusted_variances(weights[errors$rows], distrust, typical)
    # Student's t, so that a wild row does not decide.
    cost <- function(log_size) {
      variances <- exp(log_size) * shape + doubts
      sum(log(variances) + 7 * log1p(squares / variances / 4)) / 2
    }
    stats::optimize(cost, log(mean(squares / shape)) + c(-15, 3), tol = 0.01)$objective
  }
  shares <- c(0, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 1)
  costs <- vapply(shares, fit_at, 0)
  if (costs[1] - min(costs) > noise_price) shares[max(which(costs <= min(costs) + 0.5))]
}

distrust_phrase <- function(distrust) {
  if (distrust == 1) {
    "the weights do not describe it, so the rows count alike"
  } else {
    "the weights describe only part of it, so the rows count more alike"
  }
}
