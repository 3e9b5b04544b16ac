# Chooses what a smoother leaves open: its kernel, and its bandwidths or number of neighbours.

# Returns the result of `tune()` for the best kernel, with the number of `rows` that were scored,
# the effective degrees of freedom `df` and the cross-validated `error`.
tune_smoother <- function(data, plans, degree, criterion, job) {
  rough <- lapply(plans, function(plan) {
    list(kernel = plan$kernel, degree = degree, neighbors = plan$neighbors)
  })
  affordable <- vapply(rough, function(setting) affordable_rows(data, setting), numeric(1))
  rows <- rows_to_score(data, min(affordable))
  count <- if (is.null(rows)) length(data$point) else length(rows)
  scorers <- list(all = search_scorer(data, criterion, rows, job))
  few <- max(3000, count %/% 100)
  if (count > 3 * few && is.null(data$family)) {
    sample <- middles_of_runs(count, few)
    scorers$sample <- search_scorer(
      data,
      criterion,
      if (is.null(rows)) sample else rows[sample],
      job
    )
  }

  tuned <- choose_kernel(plans, function(plan) {
    tune_plan(data, plan, degree, criterion, scorers, job)
  })
  setting <- list(kernel = tuned$kernel, degree = degree, neighbors = tuned$neighbors)
  if (searches_coarsely(data, job) && is.finite(tuned$score)) {
    tuned <- with_best_score(tuned, smoother_scorer(data, criterion, rows, job)(setting))
  }
  tuned$rows <- count
  tuned$df <- length(data$point) * mean(fit_rows(data, setting, rows, job)$leverages)
  tuned$error <- if (criterion$name %in% c("loo", "folds")) {
    tuned$score
  } else {
    smoother_scorer(data, list(name = "loo"), rows, job)(setting)
  }
  tuned
}

# A local likelihood costs a pass over the distinct rows for each estimate, so a single numeric
# predictor is rounded for the search. NULL where that does not apply, or would be too coarse.
tune_on_rounded <- function(design, data, plans, degree, criterion, job) {
  column <- which(data$columns$kind == "numeric")
  plain <- vapply(plans, function(plan) has_shape(plan$kernel) && is.null(plan$neighbors), TRUE)
  many <- nrow(data$points) > most_exact_rows && is.null(data$offsets)
  copies <- criterion$name == "loo" && !is.null(criterion$groups)
  if (is.null(data$family) || length(column) != 1 || !all(plain, many, !copies)) {
    return(NULL)
  }
  values <- design$x[, column]
  for (step in data$spreads[column] / c(100, 1000)) {
    design$x[, column] <- min(values) + step * round((values - min(values)) / step)
    rounded <- smoother_data(design, data$family, job, data$spreads)
    tuned <- tune_smoother(rounded, plans, degree, criterion, job)
    if (isTRUE(tuned$kernel$bandwidth[column] >= 8 * step)) {
      return(tuned)
    }
  }
  NULL
}

tune_plan <- function(data, plan, degree, criterion, scorers, job) {
  if (!is.null(plan$neighbors)) {
    return(tune_neighbors(plan, degree, scorers$all, job))
  }
  objectives <- lapply(scorers, function(score) {
    function(kernel, extra, gradient) {
      score(list(kernel = kernel, degree = degree), gradient * length(plan$slots$value))
    }
  })
  # A gradient costs as much as about four scores, and has no sums in linear time.
  gradient <- criterion$name == "loo" &&
    is.null(data$family) &&
    ncol(data$y) == 1 &&
    length(plan$free) > 3 &&
    (length(data$point) <= 1000 || !has_linear_sums(data, plan))
  search_bandwidths(data, plan, objectives, gradient, job)
}

# Only the grid in two or three dimensions is much faster at a loose tolerance.
searches_coarsely <- function(data, job) {
  sum(data$columns$kind == "numeric") %in%
    2:3 &&
    length(data$point) > most_exact_rows &&
    is.null(data$family) &&
    job$tolerance < 1e-3
}

# Errors of a thousandth of the response's spread, at worst, average out in a criterion, unless
# the fit is nearly perfect.
search_scorer <- function(data, criterion, rows, job) {
  accurate <- smoother_scorer(data, criterion, rows, job)
  if (!searches_coarsely(data, job)) {
    return(accurate)
  }
  coarse <- smoother_scorer(data, criterion, rows, replace(job, "tolerance", 1e-3))
  function(setting, slots = 0L) {
    score <- coarse(setting, slots)
    if (isTRUE(score < 1e-4 * mean(data$scale^2))) accurate(setting, slots) else score
  }
}

# The table keeps its order when its best score is replaced by a more accurate one.
with_best_score <- function(tuned, score) {
  tuned$tuning$score <- score * (tuned$tuning$score / tuned$score)
  tuned$score <- score
  tuned
}

# `plan$neighbors` holds the candidates. Without `plan$given` they are a coarse ladder, to be
# refined.
tune_neighbors <- function(plan, degree, score, job) {
  try_counts <- function(counts) {
    scores <- vapply(
      counts,
      function(k) {
        job$stage(paste("Tuning, k =", k))
        score(list(kernel = plan$scaled, degree = degree, neighbors = k))
      },
      numeric(1)
    )
    data.frame(k = counts, score = replace(scores, is.na(scores), Inf))
  }
  best_row <- function(tuning) max(which(tuning$score == min(tuning$score)))
  tuning <- try_counts(plan$neighbors)
  for (ratio in if (!plan$given) c(1.15, 1.04)) {
    ends <- tuning$k[pmin(pmax(best_row(tuning) + c(-1, 1), 1), nrow(tuning))]
    tuning <- rbind(tuning, try_counts(setdiff(neighbor_ladder(ends[1], ends[2], ratio), tuning$k)))
    tuning <- tuning[order(tuning$k), ]
  }
  rownames(tuning) <- NULL
  best <- best_row(tuning)
  list(
    kernel = plan$scaled,
    neighbors = tuning$k[best],
    score = tuning$score[best],
    tuning = tuning,
    plan = plan
  )
}

neighbor_plan <- function(kernel, neighbors, design, search) {
  if (!has_shape(kernel) || !is.null(kernel$bandwidth)) {
    abort(
      "argument",
      "`bw_neighbors()` needs one kernel of a distance that has no bandwidth yet, such as ",
      "`k_tricube()`, and `kernel` is ",
      kernel_label(kernel),
      "."
    )
  }
  count <- nrow(design$x)
  require_neighbors(neighbors$k, count)
  units <- neighbor_units(design, search)
  scaled <- with_bandwidths(kernel, design$recipe$columns, units)
  k <- neighbors$k %||% neighbor_ladder(min(2, count - 1), min(count - 1, 5000), 1.6)
  constant <- names(units)[is.infinite(units)]
  list(
    kernel = kernel,
    scaled = scaled,
    neighbors = k,
    given = !is.null(neighbors$k),
    constant = constant
  )
}

report_smoother_tuning <- function(tuned, data) {
  plan <- tuned$plan
  if (!is.null(plan$neighbors)) {
    announce_constant_columns(plan)
    if (plan$given || tuned$neighbors == 5000) {
      warn_if_outermost(cbind(plan$neighbors), tuned$neighbors, "k")
    }
    return(invisible())
  }
  # Separate fits for the levels of a factor, or for heavily tied values, are no interpolation.
  repeated <- vapply(
    plan$slots$column[plan$free],
    function(j) {
      length(unique(data$points[evenly_spaced(nrow(data$points)), j])) * 3 <
        min(length(data$point), 1e4)
    },
    logical(1)
  )
  tuned$point[which(repeated)] <- Inf
  report_tuning(tuned)
}

# The normal-reference rule of Silverman (1986), for data too few to judge a criterion.
rule_of_thumb <- function(plan, data, criterion) {
  warn(
    "rows",
    "There are too few rows to choose the bandwidth by ",
    criterion$label,
    ", so it comes from a rule of thumb. Give `bandwidth` to set it yourself."
  )
  if (!is.null(plan$neighbors)) {
    return(list(kernel = plan$scaled, neighbors = max(plan$neighbors)))
  }
  shrinkage <- 1.06 * length(data$point)^(-1 / (4 + length(data$spreads)))
  list(kernel = planned_kernel(plan, plan$candidates[[1]] %||% (shrinkage * plan$unit)))
}
