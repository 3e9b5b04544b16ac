# Probabilities from a machine's decisions. The log odds of class i against j are
# slope * decision + offsets[i] - offsets[j], and a class's chance is in proportion to
# 1 / (1 + the sum of the odds against it) (Price and others 1995).

svm_chances <- function(decisions, link) {
  count <- length(link$offsets)
  logs <- lapply(seq_len(count), function(group) {
    -odds_against(margins_of(decisions, group, count), group, link)$log_total
  })
  softmax(do.call(cbind, logs))
}

# For rows of the `groups`: the `rivals`, each one's share of 1 plus the odds, and that sum's log.
odds_against <- function(margins, groups, link) {
  rivals <- col(margins) + (col(margins) >= groups)
  logs <- link$offsets[c(rivals)] - link$offsets[groups] - link$slope * margins
  most <- pmax(logs[cbind(seq_len(nrow(logs)), max.col(logs, "first"))], 0)
  log_total <- most + log(exp(-most) + rowSums(exp(logs - most)))
  list(rivals = rivals, shares = exp(logs - log_total), log_total = log_total)
}

svm_link <- function(fit, job) {
  design <- fit$design
  key <- list("svm", fit[c("coefs", "cost", "support")], design[c("x", "y", "weights", "counts")])
  remembered(key, {
    job$stage("Calibrating the probabilities")
    sample <- folded_sample(design, list(unit = 1, tolerance = fit$tolerance))
    solved <- fit_machines(sample$rows, fit_spec(fit), fit$cost, job, sample$folds)
    groups <- row_groups(sample$design)
    fit_odds(as_margins(solved$values, groups), groups, sample$weights / sample$unit_weight)
  })
}

# Weak normal priors keep classes that never mix from looking certain.
fit_odds <- function(margins, groups, weights) {
  as_link <- function(point) list(slope = exp(point[1]), offsets = point[-1])
  start <- c(1, numeric(max(groups)))
  loss <- function(change) {
    link <- as_link(start + change)
    odds <- odds_against(margins, groups, link)
    shares <- weights * odds$shares
    by_class <- rowsum(c(shares, -rowSums(shares)), c(odds$rivals, groups))
    by_slope <- link$slope * (link$slope / 100 - sum(shares * margins))
    value <- sum(weights * odds$log_total) + link$slope^2 / 200 + sum(link$offsets^2) / 8
    gradient <- c(by_slope, by_class + link$offsets / 4)
    structure(value / length(groups), gradient = gradient / length(groups))
  }
  as_link(start + minimise(loss, 0 * start - 10, 0 * start + 10, gradient = TRUE))
}
