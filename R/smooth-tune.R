# Chooses what a smoother leaves open: its kernel, and its bandwidths or number of neighbours.

# Returns the best evaluation of the best kernel, with the number of `rows` that were scored,
# the effective degrees of freedom `df` and the cross-validated `error`.
tune_smoother <- function(data, tables, degree, criterion, history) {
  job <- history$job
  if (!is.null(criterion$correlated)) {
    criterion$correlated <- correlated_df(data, criterion$correlated, job)
  }
  first <- length(history$entries) + 1
  data$coarse <- TRUE
  affordable <- vapply(
    tables,
    function(parameters) affordable_rows(data, c(parameters, degree = degree)),
    0
  )
  rows <- rows_to_score(data, min(affordable))
  count <- if (is.null(rows)) length(data$point) else length(rows)
  scorers <- list(all = search_scorer(data, criterion, rows, job), counts = count)
  few <- scanned_rows(data, count, all(affordable == Inf))
  if (count > min(4 * few, 3 * least_scanned_rows)) {
    sample <- middles_of_runs(count, few)
    scorers$sample <- search_scorer(data, criterion, rows[sample] %||% sample, job)
    scorers$counts <- c(count, few)
  }

  tuned <- choose_kernel(tables, history, function(parameters) {
    tune_parameters(data, parameters, degree, criterion, scorers, history)
  })
  setting <- list(kernel = tuned$kernel, degree = degree, neighbors = tuned$neighbors)
  # Single precision leaves a score its digits, but a coarse grid does not.
  if (all(searches_coarsely(data, job), is.finite(tuned$score), has_linear_sums(data, setting))) {
    accurate <- smoother_scorer(data, criterion, rows, job)(setting)
    rescale_history(history, first:length(history$entries), tuned$score, accurate)
    tuned$score <- accurate
  }
  tuned$rows <- count
  fills <- has_tails_to_fill(tuned, data)
  fits <- fit_rows(data, setting, rows, search_job(data, job), if (fills) "support")
  score <- function(kernel) scorers$all(replace(setting, "kernel", list(kernel)))
  filled <- if (fills) {
    scored <- rows %||% seq_along(data$point)
    with_filled_tails(tuned, data, fits$held[match(copy_rows(data, scored), scored)], score)
  }
  if (!is.null(filled)) {
    rescale_history(history, first:length(history$entries), tuned$score, filled$score)
    tuned <- filled
    setting$kernel <- tuned$kernel
    fits <- fit_rows(data, setting, rows, job)
  }
  tuned$df <- length(data$point) * mean(fits$leverages)
  tuned$error <- if (criterion$name %in% c("loo", "folds")) {
    tuned$score
  } else if (is.null(criterion$correlated)) {
    smoother_scorer(data, list(name = "loo"), rows, job)(setting)
  }
  tuned
}

# How many of `count` rows a scan scores. With three predictors or more, each costs a pass over the
# data, unless they are so many that `linear` sums pay.
scanned_rows <- function(data, count, linear) {
  by_passes <- sum(data$columns$kind == "numeric") >= 3 && (!linear || count <= most_passed_rows)
  if (by_passes) max(250, count %/% 40) else max(least_scanned_rows, count %/% 100)
}

tune_parameters <- function(data, parameters, degree, criterion, scorers, history) {
  if (!is.null(parameters$neighbors)) {
    return(tune_neighbors(parameters, degree, scorers$all, history))
  }
  differentiable <- all(
    criterion$name == "loo",
    is_least_squares(data),
    ncol(data$y) == 1,
    length(searched_rows(parameters)) >= 2 + (length(data$point) > most_exact_rows)
  )
  searcher <- function(parameters, sampled = FALSE, precision = 1e-7, kernel = parameters$kernel) {
    score <- if (sampled) scorers$sample else scorers$all
    # A gradient costs about two scores, but has no sums in linear time.
    gradient <- differentiable &&
      (scorers$counts[1 + sampled] < least_scanned_rows ||
        !has_linear_sums(data, list(kernel = kernel)))
    objective <- function(kernel, lambda, gradient) {
      score(list(kernel = kernel, degree = degree), gradient * length(parameters$table$role))
    }
    # A local likelihood's score is rough at the level of its grid, or of its iterations.
    rough <- if (!is_least_squares(data)) 0.01 * data$row_weight / scorers$counts[1]
    new_search(parameters, objective, history, gradient, max(precision, rough))
  }
  search <- function(parameters) {
    search_bandwidths(data, parameters, searcher, scorers$counts, history)
  }
  if (!is.null(scorers$sample)) {
    return(search(parameters))
  }
  score <- function(kernel) scorers$all(list(kernel = kernel, degree = degree))
  search_protected(parameters, search, score, data$observations, history)
}

# In two dimensions or more, sums are much faster at a loose tolerance.
searches_coarsely <- function(data, job) {
  several <- sum(data$columns$kind == "numeric") > 1 && is_least_squares(data)
  several && length(data$point) > most_exact_rows && job$tolerance < 1e-3
}

search_job <- function(data, job) {
  if (searches_coarsely(data, job)) replace(job, "tolerance", 1e-3) else job
}

# Errors of a thousandth of the response's spread, at worst, average out in a criterion, unless
# the fit is nearly perfect.
search_scorer <- function(data, criterion, rows, job) {
  accurate <- smoother_scorer(data, criterion, rows, job)
  if (!searches_coarsely(data, job)) {
    return(accurate)
  }
  coarse <- smoother_scorer(data, criterion, rows, search_job(data, job))
  function(setting, n_parameters = 0L) {
    score <- coarse(setting, n_parameters)
    if (isTRUE(score < 1e-4 * mean(data$scale^2))) accurate(setting, n_parameters) else score
  }
}

# `parameters$neighbors` holds the candidates. Without `parameters$given` they are a coarse ladder,
# to be refined.
tune_neighbors <- function(parameters, degree, score, history) {
  score_count <- function(k) {
    history$job$stage(paste("Tuning, k =", k))
    score(list(kernel = parameters$scaled, degree = degree, neighbors = k))
  }
  scores <- logging_scores(function(counts) vapply(counts, score_count, 0), "k", history)
  best <- minimise_whole(
    scores,
    list(parameters$neighbors),
    ratios = if (!parameters$given) c(1.15, 1.04)
  )
  list(
    kernel = parameters$scaled,
    neighbors = best$number,
    score = best$score,
    parameters = parameters
  )
}

neighbor_parameters <- function(kernel, neighbors, design, search) {
  refuse_sphere(kernel, design, "`bw_neighbors()`")
  if (!has_shape(kernel, design$recipe$columns) || !is.null(kernel$bandwidth)) {
    abort(
      "argument",
      "`bw_neighbors()` needs one kernel of a distance that has no bandwidth yet, such as ",
      "`k_tricube()`, and `kernel` is ",
      kernel_label(kernel),
      "."
    )
  }
  count <- observation_count(design)
  require_neighbors(neighbors$k, count)
  units <- neighbor_units(design, search)
  scaled <- with_bandwidths(kernel, design$recipe$columns, units)
  most <- most_searched_neighbors(design, most_window_neighbors)
  k <- neighbors$k %||% whole_ladder(min(2, count - 1), min(count - 1, most), 1.6)
  parameters <- list(kernel = kernel, scaled = scaled, neighbors = k, given = !is.null(neighbors$k))
  c(parameters, list(constant = names(units)[is.infinite(units)], most = most))
}

report_smoother_tuning <- function(tuned, data) {
  parameters <- tuned$parameters
  if (!is.null(parameters$neighbors)) {
    announce_constant_columns(parameters)
    if (parameters$given || tuned$neighbors == parameters$most) {
      warn_if_outermost(cbind(parameters$neighbors), tuned$neighbors, "k")
    }
    return(invisible())
  }
  # Separate fits for the levels of a factor, or for heavily tied values, are no interpolation.
  rows <- searched_rows(parameters)
  points <- data$points[
    evenly_spaced(nrow(data$points)),
    parameters$table$column[rows],
    drop = FALSE
  ]
  distinct <- vapply(seq_along(rows), function(j) length(unique(points[, j])), 0)
  report_tuning(tuned, excused = rows[3 * distinct < min(data$observations, 1e4 / data$row_weight)])
}

# The normal-reference rule of Silverman (1986), for data too few to judge a criterion.
rule_of_thumb <- function(parameters, data) {
  warn_rule_of_thumb(count_of(length(data$point), "row"), "bandwidth")
  if (!is.null(parameters$neighbors)) {
    return(list(kernel = parameters$scaled, neighbors = max(parameters$neighbors)))
  }
  shrinkage <- 1.06 * length(data$point)^(-1 / (4 + length(data$spreads)))
  list(kernel = kernel_at(parameters, parameters$table$value * shrinkage^parameters$table$searched))
}
