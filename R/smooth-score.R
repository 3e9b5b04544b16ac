# The criteria of a smoother.

# Whether src/spatial has an algorithm in linear time for this kind of fit.
has_linear_sums <- function(data, setting) {
  kernel <- setting$kernel
  plain <- c(is_least_squares(data), is.null(setting$neighbors), is.null(kernel$period))
  if (!all(plain) || !has_shape(kernel, data$columns)) {
    return(FALSE)
  }
  numeric <- data$columns$kind == "numeric"
  profile <- profile_type(kernel)
  most <- if (profile == "gaussian") {
    3
  } else if (profile %in% swept_profiles) {
    1
  } else {
    0
  }
  dropped <- if (length(kernel$bandwidth) == length(numeric)) kernel$bandwidth == Inf else FALSE
  sum(numeric & data$spreads > 0 & !dropped) <= most &&
    (all(numeric) || max(distinct_row_ids(data$points[, !numeric, drop = FALSE])) <= 20)
}

# How many rows can be estimated in a fraction of a second, where each costs a pass over the data.
affordable_rows <- function(data, setting) {
  if (length(data$point) <= 1000 || has_linear_sums(data, setting) || suits_grid(data, setting)) {
    return(Inf)
  }
  terms <- choose(sum(data$columns$kind == "numeric") + setting$degree, setting$degree)
  by_windows <- if (!is_least_squares(data)) {
    8
  } else if (!is.null(setting$neighbors)) {
    3
  } else {
    1
  }
  most <- max(1000, floor(5e8 / (nrow(data$points) * by_windows * (16 + terms^2 / 2))))
  # Rows with the same point, weight and response share a fit.
  if (!is_least_squares(data)) {
    differs <- starts_of_runs(data$point) | starts_of_runs(data$terms[, 1]) | starts_of_runs(data$y)
    if (sum(differs) <= 2 * most) most <- Inf
  }
  most
}

# The sorted rows that a criterion averages over, `most` at most, or NULL for all. A far outlier
# among the predictors is left out, because its error of extrapolation would decide the bandwidth.
rows_to_score <- function(data, most) {
  usual <- TRUE
  for (j in which(data$columns$kind == "numeric")) {
    values <- data$points[, j]
    # Most columns are plainly too narrow to hold one.
    if (max(values) - min(values) > 10 * data$spreads[j]) {
      limits <- range(without_far_outliers(values[data$point[sorted_copies(data)]]))
      usual <- usual & values >= limits[1] & values <= limits[2]
    }
  }
  if (all(usual) && most >= length(data$point)) {
    return(NULL)
  }
  rows <- if (all(usual) || !any(usual)) seq_along(data$point) else which(usual[data$point])
  rows[middles_of_runs(length(rows), most)]
}

# A function of standardised estimates for the `rows`: their mean squared error, or deviance. A row
# with an empty window counts twice the error of the overall mean, as a guess at random would.
loss_function <- function(data, rows) {
  take <- function(values) if (is.null(rows)) values else take_rows(values, rows)
  y <- take(data$y)
  weights <- take(data$weights)
  offsets <- if (!is.null(data$offsets)) data$offsets[take(data$point)] else 0
  total <- if (is.null(weights)) nrow(y) else sum(weights)
  family <- data$family
  units <- data$scale^2 / (ncol(y) * total)
  losses <- function(estimates) {
    if (is.null(family)) {
      return(if (is.null(weights)) (y - estimates)^2 else weights * (y - estimates)^2)
    }
    matrix(family$dev.resids(y, valid_mean(family, estimates + offsets), weights %||% 1))
  }
  overall <- if (is.null(family)) {
    0
  } else {
    family$linkfun(valid_mean(stats::gaussian(), mean(y))) - mean(offsets)
  }
  add_up <- function(values) sum(units * if (ncol(y) == 1) sum(values) else colSums(values))
  loss <- function(estimates) {
    if (!anyNA(estimates)) {
      return(add_up(losses(estimates)))
    }
    empty <- is.na(estimates[, 1])
    estimates[empty, ] <- overall
    add_up(losses(estimates) * (1 + empty))
  }
  structure(loss, unit = units[1])
}

# The leverage of each of the sorted `rows`, from the local fits at their points.
row_leverages <- function(data, fits, rows, at) {
  leverages <- fits$influences[at] * data$terms[rows, 1]
  family <- data$family
  if (is.null(family)) {
    return(leverages)
  }
  link <- fits$estimates[at] + (data$offsets[data$point[rows]] %||% 0)
  pmin(leverages * family$mu.eta(link)^2 / family$variance(valid_mean(family, link)), 1)
}

# The estimates and leverages of the sorted `rows`, with all the data. If the "support" is `wanted`,
# also the rows `held` by their windows.
fit_rows <- function(data, setting, rows, job, wanted = NULL) {
  if (is.null(rows)) {
    rows <- seq_along(data$point)
    at <- data$point
    points <- data$points
  } else {
    first <- starts_of_runs(data$point[rows])
    at <- cumsum(first)
    points <- data$points[data$point[rows[first]], , drop = FALSE]
  }
  fits <- local_fits(data, setting, points, job, c("influences", wanted))
  list(
    estimates = fits$estimates[at, , drop = FALSE],
    leverages = row_leverages(data, fits, rows, at),
    held = fits$support[at, 1]
  )
}

# A function of a setting that gives its score, as a search wants it.
smoother_scorer <- function(data, criterion, rows, job) {
  loss <- loss_function(data, rows)
  count <- length(data$point)
  score <- switch(
    criterion$name,
    loo = loo_scorer(data, criterion$groups, rows, loss, job),
    folds = fold_scorer(data, criterion$groups, rows, loss, job),
    function(setting, n_parameters) {
      fits <- fit_rows(data, setting, rows, job)
      df <- if (is.null(criterion$correlated)) {
        count * mean(fits$leverages)
      } else {
        criterion$correlated(setting)
      }
      penalised_error(loss(fits$estimates), df, data$observations, criterion$name)
    }
  )
  # Scores that differ only by rounding must tie, so that the smoothest of those fits wins.
  least <- (mean(data$scale) * max(sum_tolerance(job, count), 1e-9) / 10)^2
  function(setting, n_parameters = 0L) {
    value <- score(setting, n_parameters)
    value[] <- max(signif(value, 13), least)
    value
  }
}

loo_scorer <- function(data, groups, rows, loss, job) {
  omissions <- omissions_of(data, rows, groups)
  function(setting, n_parameters) {
    fits <- fits_leaving_out(data, setting, omissions, job, n_parameters)
    score <- loss(fits$estimates)
    if (n_parameters > 0) {
      attr(score, "gradient") <- rowSums(fits$gradients) * attr(loss, "unit")
    }
    score
  }
}

fold_scorer <- function(data, folds, rows, loss, job) {
  folds <- folds[data$order]
  rows <- rows %||% seq_along(folds)
  scored <- split(seq_along(rows), folds[rows])
  members <- split(seq_along(folds), folds)[names(scored)]
  few <- length(scored) * length(folds) < 5e6
  training <- if (few) lapply(members, data_without, data = data)
  function(setting, n_parameters) {
    estimates <- matrix(0, length(rows), ncol(data$y))
    for (fold in seq_along(scored)) {
      rest <- if (few) training[[fold]] else data_without(data, members[[fold]])
      at <- data$points[data$point[rows[scored[[fold]]]], , drop = FALSE]
      estimates[scored[[fold]], ] <- local_fits(rest, setting, at, job)$estimates
    }
    loss(estimates)
  }
}
