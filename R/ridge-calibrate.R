# Probabilities from least-squares scores. Each class's chance is in proportion to a power of the
# softplus of its score. That rises with the score, so the likeliest class is the predicted one. At
# one extreme it clips the scores at 0, which suits those that are nearly probabilities, and at the
# other it is a softmax. Its softness and power maximise the likelihood of rows that are left out.

#' @export
calibrated_chances.kernel_ridge <- function(fit, scores) {
  y <- fit$design$y
  seen <- tabulate(y, nlevels(y)) > 0
  if (sum(seen) > 1 && nrow(scores) > 0) {
    link <- with_fit_job(fit, function(job) {
      remembered(c("link", fit_key(fit, job)), fit_calibration(fit, seen, job))
    })
    scores[, seen] <- exp(log_chances(scores[, seen, drop = FALSE], link))
  } else {
    scores[, seen] <- 1
  }
  scores[, !seen] <- 0
  scores
}

# `link` has the logarithms of the softness and the power.
log_chances <- function(scores, link) {
  u <- scores / exp(link[1])
  logs <- exp(link[2]) * ifelse(u < -30, u, log(-stats::plogis(-u, log.p = TRUE)))
  logs <- logs - logs[cbind(seq_len(nrow(logs)), max.col(logs, "first"))]
  logs - log(rowSums(exp(logs)))
}

fit_calibration <- function(fit, seen, job) {
  job$stage("Calibrating the probabilities")
  unseen <- with_fit_system(fit, job, function(system, y) unseen_residuals(fit, system, y, job))
  usable <- is.finite(rowSums(unseen$residuals))
  rows <- unseen$rows[usable]
  observed <- response_matrix(fit$design$y[rows])[, seen, drop = FALSE]
  scores <- observed - sqrt(fit_optimism(fit)) * unseen$residuals[usable, seen, drop = FALSE]
  # One imagined row of unknown class keeps classes that never mix from looking certain.
  n_rows <- length(rows)
  targets <- copy_weights(fit$design)[rows] * (n_rows * observed + 1 / sum(seen)) / (n_rows + 1)
  start <- c(log(0.1), 0.3)
  loss <- function(change) {
    (sum(change^2) / 8 - sum(targets * log_chances(scores, start + change))) / (n_rows + 1)
  }
  start + stats::nlminb(c(0, 0), loss, lower = -5, upper = 5)$par
}
