# Chooses a novelty detector's bandwidths and boundary, so that it flags `nu` of new ordinary rows.

# A column that never varied tells nothing apart, so other fits drop it. But any other value there
# is a novelty, so its bandwidth is only as wide as rounding.
with_constants_kept <- function(parameters, design) {
  table <- parameters$table
  rows <- which(
    table$role == "bandwidth" & parameters$columns$name[table$column] %in% parameters$constant
  )
  sizes <- abs(design$x[1, table$column[rows]])
  parameters$constant <- NULL
  with_rows(parameters, rows, value = 1e-12 * ifelse(sizes > 0, sizes, 1))
}

# A row that is left out falls outside just where it is a support vector (Vapnik 1998). So their
# share is about that of new rows which are flagged. Where no bandwidth brings it near `nu`, or the
# rows are too few to tell, the kernel asks for a `calibration` of the boundary. So that request
# travels with `fit$kernel` and `bandwidth(fit)`, and plain numbers give the textbook's machine.
novelty_rule <- function(design, tables, method, job) {
  parameters <- tables[[1]]
  if (length(tables) > 1 || !is.null(parameters$candidates)) {
    abort("argument", "Novelties have no error to choose by. Give one `kernel` and `bandwidth`.")
  }
  sample <- design_subset(design, svm_sample(design))
  rows <- machine_rows(sample, method, design_weights(sample))
  nu <- method$nu
  most <- nu + min(0.4 * nu, 1.5 * sqrt(nu * (1 - nu) / nrow(rows$x)))
  best <- list(share = Inf)
  for (multiple in 2^seq(2, -6, by = -0.25)) {
    theta <- replace(
      parameters$table$value,
      searched_rows(parameters),
      multiple * typical_bandwidths(parameters)
    )
    kernel <- kernel_at(parameters, theta)
    share <- flagged_share(rows, kernel_spec(kernel, parameters$columns), job)
    if (share > 1.5 * max(most, best$share)) {
      break
    }
    if (share <= max(most, best$share)) best <- list(kernel = kernel, cost = 1, share = share)
  }
  if (best$share > most || nrow(rows$x) < least_uncalibrated_rows) {
    best$kernel$calibration <- if (parameters$search == "common") "common" else "scaled"
  }
  c(best, list(criterion = list(name = "rule", label = "the rule for novelties")))
}

# The support vectors' share of the rows. In one predictor the function can be so flat that rows
# which it should flag lie on the boundary. If only nu - d are outside, the result is at least
# nu + d, so the rule avoids that bandwidth too.
flagged_share <- function(rows, spec, job) {
  solved <- fit_machines(rows, spec, 1, job)
  support <- which(solved$values != 0)
  x <- rows$x[support, , drop = FALSE]
  decisions <- core_gram_times(spec, x, NULL, cbind(solved$values[support]), job)
  shares <- rows$plan$weights[support] / nrow(rows$x)
  outside <- decisions + c(solved$intercepts) < -rows$plan$tolerance
  max(sum(shares), 2 * rows$plan$nu - sum(shares[outside]))
}

# A row is novel where the machine's sum of kernels falls below a threshold. The machine's `own` is
# replaced by the threshold that a share `nu` of the held-out rows fall below.
calibrated_threshold <- function(design, kernel, method, own, job) {
  held <- held_out_decisions(design, kernel, method, job)
  # Machines of fewer rows enclose less. In simulations that lowers the share by about this much.
  shortfall <- 2 * method$nu * (1 - method$nu) / length(held$weights)
  threshold <- own + lower_quantile(held$decisions, held$weights, method$nu + shortfall)
  # The sum is 0 far from every row, and at a new value of a constant column. Those stay novel.
  if (own > 0) max(threshold, own / 100, min(2 * method$tolerance, own)) else threshold
}

# Each row's decision by a machine that has not seen it, and its weight. Whole weights are copies of
# a row. The bandwidths follow the spreads of the other rows, because a new row lies further out in
# a column whose spread came out too small.
held_out_decisions <- function(design, kernel, method, job) {
  rows <- ranked_rows(design)
  weights <- given_weights(design)[rows]
  total <- sum(given_weights(design))
  copies <- whole_weights(design)[rows]
  if (length(copies) > 0 && sum(copies) <= most_svm_tuning_rows) {
    rows <- rep(rows, copies)
    weights <- rep(1, length(rows))
  }
  columns <- design$recipe$columns
  widths <- kernel_bandwidths(kernel, columns)
  spreads_of <- function(rows) kernel_spreads(kernel, design_subset(design, rows))[widths$column]
  spreads <- spreads_of(rows)
  folds <- novelty_folds(design$x[rows, , drop = FALSE])
  decisions <- lapply(split(seq_along(rows), folds), function(held) {
    ratios <- if (kernel$calibration == "scaled") spreads_of(rows[-held]) / spreads else 1
    ratios[!is.finite(ratios) | ratios == 0] <- 1
    spec <- kernel_spec(with_bandwidths(kernel, columns, widths$value * ratios), columns)
    others <- machine_rows(design_subset(design, rows[-held]), method, weights[-held])
    solved <- fit_machines(others, spec, 1, job)
    support <- which(solved$values != 0)
    centres <- others$x[support, , drop = FALSE]
    coefs <- solved$values[support, , drop = FALSE]
    sums <- core_gram_times(spec, design$x[rows[held], , drop = FALSE], centres, coefs, job)
    # The coefficients add up to `nu` times the rows' weight.
    (c(sums) + c(solved$intercepts)) * total / sum(weights[-held])
  })
  list(decisions = unsplit(decisions, folds), weights = weights / mean(weights))
}

# The fold of each of the sorted rows `x`. A new row may well repeat a cell of a table, so such
# copies are held out one by one. It will not repeat two fine measurements at once, so those copies
# share a fold, or else each would vouch for the other.
novelty_folds <- function(x) {
  cells <- distinct_row_ids(x)
  is_fine <- function(j) length(unique(x[, j])) > max(max(cells) / 2, 10)
  together <- max(cells) < nrow(x) && sum(vapply(seq_len(ncol(x)), is_fine, NA)) > 1
  units <- if (together) match(cells, unique(cells)) else seq_len(nrow(x))
  (units - 1) %% min(max(20000 %/% nrow(x), 5), 30) + 1
}

# The value that a new one falls below with the chance `prob`. For the k-th of n that chance is
# k / (n + 1). Below the least, the tail is taken to be exponential.
lower_quantile <- function(values, weights, prob) {
  sorted <- order(values)
  values <- values[sorted]
  chances <- (cumsum(weights[sorted]) - weights[sorted] / 2 + 0.5) / (length(values) + 1)
  if (prob >= chances[1]) {
    return(stats::approx(chances, values, prob, rule = 2, ties = "ordered")$y)
  }
  lowest <- utils::head(values, 5)
  values[1] - mean(max(lowest) - lowest) * log(chances[1] / prob)
}
