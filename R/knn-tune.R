# Chooses k and the predictors' units. One search for the largest k scores every smaller one.

tune_knn <- function(design, k, units, criterion, search, job) {
  rows <- scored_rows(design$x, 10000)
  try_units <- function(units) scan_neighbor_counts(design, k, units, criterion, rows, job)
  best <- try_units(units)
  varied <- which(is.finite(units))
  if (search == "auto" && length(varied) > 1) {
    best <- lower_score(best, try_units(neighbor_units(design, "range")))
  } else if (search == "each" && length(varied) > 1) {
    best <- stretch_units(best, try_units, varied)
  }
  if (!is.finite(best$score)) {
    warn("rows", "There are too few rows for ", criterion$label, ", so `k` is ", best$k, ".")
  } else if (!is.null(k)) {
    warn_if_outermost(cbind(k), if (best$k > 1) best$k else 0, "k")
  }
  c(best, list(rows = length(rows)))
}

# The criterion is a step function of the units, so they are searched one at a time.
stretch_units <- function(best, try_units, varied) {
  for (step in c(4, 2, 2, 1.4)) {
    for (j in varied) {
      units <- best$units
      multiples <- c(1 / step, step, Inf[step < 4])[is.finite(units[j])]
      tried <- lapply(multiples, function(by) try_units(replace(units, j, units[j] * by)))
      best <- Reduce(lower_score, tried, best)
    }
  }
  best
}

scan_neighbor_counts <- function(design, k, units, criterion, rows, job) {
  history <- new_history(job)
  scores <- logging_scores(knn_scorer(design, units, criterion, rows, job), "k", history)
  largest <- min(observation_count(design) - 1, most_searched_neighbors(design, most_neighbors))
  ladder <- unique(c(seq_len(min(largest, 50)), whole_ladder(min(largest, 50), largest, 1.05)))
  rungs <- if (is.null(k)) split(ladder, findInterval(ladder, 50 * 4^(0:12) + 1)) else list(k)
  best <- minimise_whole(scores, rungs, reach = 2.5)
  list(k = best$number, units = units, score = best$score, tuning = history_table(history))
}

# A function from values of k to their scores on the `rows`.
knn_scorer <- function(design, units, criterion, rows, job) {
  observed <- response_less_offset(design)[rows, , drop = FALSE]
  weights <- design_weights(design)[rows]
  shares <- weights / sum(weights)
  index <- if (criterion$name != "folds") knn_index(design, units)
  function(k) {
    job$stage(paste("Trying up to", count_of(max(k), "neighbour")))
    sums <- switch(
      criterion$name,
      loo = knn_sums_left_out(index, rows, k, job, criterion$groups),
      folds = knn_sums_by_fold(design, units, criterion$groups, rows, k, job),
      knn_sums(index, design$x[rows, , drop = FALSE], k, job)
    )
    score <- function(j) {
      error <- sum(shares * (observed - knn_means(sums, j))^2) / ncol(observed)
      df <- nrow(design$x) * mean(weights / sums[, 1, j])
      penalised_error(error, df, observation_count(design), criterion$name)
    }
    vapply(seq_along(k), score, numeric(1))
  }
}

knn_sums_by_fold <- function(design, units, folds, rows, k, job) {
  sums <- array(0, c(length(rows), 1 + ncol(response_less_offset(design)), length(k)))
  for (held in split(seq_along(rows), folds[rows])) {
    rest <- folds != folds[rows[held[1]]]
    index <- knn_index(design_subset(design, rest), units)
    sums[held, , ] <- knn_sums(index, design$x[rows[held], , drop = FALSE], k, job)
  }
  sums
}
