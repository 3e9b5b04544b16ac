# The search for one kernel's bandwidths. `searcher(parameters, sampled, precision)` makes a search
# that scores all the rows, or a sample of them, which `counts` gives. Where there is a sample, it
# finds the neighbourhood of the best bandwidths, and all the rows refine them.
search_bandwidths <- function(data, parameters, searcher, counts, history) {
  has_sample <- length(counts) > 1
  rows <- searched_rows(parameters)
  if (length(rows) == 0) {
    return(tune(searcher(parameters)))
  }
  compact <- any(vapply(distance_leaves(parameters$kernel), profile_type, "") %in% compact_profiles)
  each <- parameters$search == "each" && length(rows) > 1
  parameters <- with_smoother_range(parameters, data, compact, each, rough = compact & !has_sample)
  explore <- function(sampled) {
    if (each) {
      search_each(
        searcher(parameters, sampled, if (sampled) 1 / counts[2] else 1e-6),
        compact,
        sampled
      )
    } else {
      search <- searcher(parameters, sampled)
      or_widest(search, tune(search, ties = if (!sampled) "leaf"))
    }
  }
  if (!has_sample) {
    return(explore(FALSE))
  }
  first <- length(history$entries) + 1
  sampled <- explore(TRUE)
  # A gain of less than one part in the number of rows is noise. Where not all of the data's rows
  # are scored, each bandwidth can gain that much on those alone.
  noise <- 0.5 / counts[1] * if (each && 2 * counts[1] < length(data$point)) length(rows) else 1
  best <- refine_on_all_rows(parameters, sampled, searcher, counts, noise, each, first, history)
  # Where a few rows outside the sample dominate the criterion, the sample was no guide.
  misled <- best$score > (1.2 + 3 / sqrt(counts[2])) * sampled$score
  if (misled) best_evaluation(list(best, explore(FALSE))) else best
}

# From the evaluation that was best when `sampled`, whose search began at the entry `first`.
refine_on_all_rows <- function(parameters, sampled, searcher, counts, noise, each, first, history) {
  doubtful <- if (each && may_drop(parameters)) {
    doubtful_bandwidths(searcher(parameters, TRUE), sampled, counts[2])
  }
  scanned <- first:length(history$entries)
  search <- searcher(parameters, FALSE, noise)
  start <- search$try(sampled$theta, search$gradient && length(doubtful) == 0)
  rescale_history(history, scanned, sampled$score, start$score)
  if (length(doubtful) > 0) {
    start <- Reduce(function(best, rows) review_doubtful(search, best, rows), doubtful, start)
    search <- searcher(parameters, FALSE, search$precision, start$kernel)
  }
  # A factor's bandwidth has no slope once the levels are apart.
  lifted <- pmax(start$theta, if (each) narrowest_starts(parameters) else 0)
  known <- if (identical(lifted, start$theta)) start
  refined <- refine_from(search, lifted, if (each) "each" else "leaf", known)
  best_evaluation(list(start, refined))
}

# Beyond the scan the criterion may be flat, and then the polynomial is best made global.
or_widest <- function(search, best) {
  table <- search$parameters$table
  rows <- searched_rows(search$parameters)
  if (!all(best$theta[rows] > 1.0025 * max(search$parameters$scan$bandwidth) * table$unit[rows])) {
    return(best)
  }
  best_evaluation(list(best, search$try(replace(best$theta, rows, table$upper[rows]))))
}

# `known` is the evaluation at the `theta`, if there is one.
refine_from <- function(search, theta, ties, known) {
  axes <- search_axes(search$parameters, ties, theta)
  if (any(axes > 0)) refine(search, theta, axes, 60, known) else known %||% search$try(theta)
}

# Each further predictor makes the sums dearer, so from three on, one may get the bandwidth Inf.
may_drop <- function(parameters) {
  sum(parameters$columns$kind[parameters$table$column[searched_rows(parameters)]] == "numeric") >= 3
}

# The rows of the parameter table whose bandwidths move together, in a list.
moving_together <- function(parameters) {
  rows <- searched_rows(parameters)
  unname(split(rows, search_axes(parameters, "each")[rows]))
}

# Those that are wide, or might as well be for all that a sample of `count` rows can tell.
doubtful_bandwidths <- function(search, best, count) {
  is_doubtful <- function(rows) {
    best$theta[rows[1]] > 3 * search$parameters$table$unit[rows[1]] ||
      search$try(replace(best$theta, rows, search$parameters$table$upper[rows]))$objective <
        best$objective + 10 / count
  }
  Filter(is_doubtful, moving_together(search$parameters))
}

# A sample cannot tell a weak effect from none, and the criterion is flat at a wide bandwidth. So
# all the rows decide whether a predictor bends, is linear or is dropped.
review_doubtful <- function(search, best, rows) {
  table <- search$parameters$table
  wide <- best$theta[rows[1]] > 3 * table$unit[rows[1]]
  other <- search$try(replace(best$theta, rows, table[[if (wide) "unit" else "upper"]][rows]))
  best <- best_evaluation(list(other, best))
  dropped <- search$try(replace(best$theta, rows, Inf))
  if (dropped$objective <= best$objective + search$precision) dropped else best
}

# A compact kernel's criterion is `rough`, until the rows are many.
with_smoother_range <- function(parameters, data, compact, each, rough) {
  ratio <- if (rough) 1.25 else 1.9
  rows <- searched_rows(parameters)
  floors <- bandwidth_floors(data, parameters$table$column[rows], compact)
  tied <- parameters$table$tied[rows]
  floors[tied] <- min(floors[tied], Inf) * kilometres_per_degree
  lowest <- min(floors / parameters$table$unit[rows])
  # A box's criterion is flat between steps, so no refinement would lead below the scan.
  steps <- rough && !each && "box" %in% leaf_types(parameters$kernel)
  from <- min(max(if (!steps) finest_multiple(data) * (1 + 1.5 * compact), lowest), 0.5)
  scan <- log_grid(from, 4, ceiling(log(4 / from) / log(ratio)) + 1)
  parameters <- with_range(parameters, "bandwidth", scan, min(lowest, from), 1e3)
  if (each) {
    with_rows(parameters, rows, lower = floors)
  } else {
    with_rows(parameters, rows, step = log(ratio))
  }
}

# Below a quarter of the usual gap between a column's values, a bandwidth changes little more.
bandwidth_floors <- function(data, columns, compact) {
  floor_of <- function(j) {
    values <- data$points[, j]
    if (is.unsorted(values, strictly = TRUE)) {
      values <- sort(unique(values))
    }
    at <- evenly_spaced(length(values) - 1, 1000)
    gap <- min(stats::median(values[at + 1] - values[at]), 2 * data$spreads[j])
    gap * if (compact) 0.9 else 0.25
  }
  vapply(columns, function(j) if (data$columns$kind[j] == "numeric") floor_of(j) else 0.15, 0)
}

# Where the scan starts, in spreads: a fraction of the distance between points that lie n^0.4
# apart in the spatial order. It follows the data, so that tight clusters are resolved.
finest_multiple <- function(data) {
  count <- nrow(data$points)
  numeric <- which(data$columns$kind == "numeric" & data$spreads > 0)
  if (length(numeric) == 0) {
    return(0.3)
  }
  apart <- min(ceiling(count^0.4), count - 1)
  from <- evenly_spaced(count - apart, 500)
  steps <- data$points[from + apart, numeric, drop = FALSE] -
    data$points[from, numeric, drop = FALSE]
  stats::median(sqrt(colMeans((t(steps) / data$spreads[numeric])^2))) / 7
}

# Scans one multiple of the spreads, and refines all the bandwidths from the best. The criterion is
# flat where a bandwidth is very large or small, so each is then tried far from where it ended.
search_each <- function(search, compact, sampled) {
  table <- search$parameters$table
  narrowest <- narrowest_starts(search$parameters)
  start <- scan_inwards(search, lapply(grid_thetas(search$parameters), pmax, narrowest))
  ratios <- c(1 / 3, if (!sampled || !search$gradient) 3, if (compact) c(0.8, 1.25))
  # After a sample, `review_doubtful()` tries the widest.
  widest <- if (!may_drop(search$parameters)) {
    1
  } else if (!sampled) {
    c(1, Inf)
  }
  for (round in seq_len(if (compact) 8 else 3)) {
    best <- refine_from(search, start$theta, "each", start)
    distant <- lapply(moving_together(search$parameters), function(together) {
      j <- together[1]
      near <- min(best$theta[j], 3 * table$unit[j]) * ratios
      values <- setdiff(c(near, table$upper[j] * widest), best$theta[j])
      combined_thetas(list(best$theta), together, values)
    })
    start <- tune(search, do.call(c, distant), NULL)
    if (!(start$objective < best$objective - search$precision)) break
  }
  best_evaluation(list(best, start))
}

narrowest_starts <- function(parameters) {
  rows <- searched_rows(parameters)
  factors <- parameters$columns$kind[parameters$table$column[rows]] != "numeric"
  replace(parameters$table$lower, rows, ifelse(factors, 0.5, 2 * parameters$table$lower[rows]))
}

# Tries the rising `thetas` from the last. With many predictors, windows that are nearly empty
# cost the most, and once the score has risen by a tenth it does not fall again.
scan_inwards <- function(search, thetas) {
  if (!may_drop(search$parameters)) {
    return(tune(search, thetas, NULL))
  }
  best <- NULL
  for (theta in rev(unique(thetas))) {
    evaluation <- tune(search, list(theta), NULL)
    best <- best_evaluation(c(list(evaluation), if (!is.null(best)) list(best)))
    if (evaluation$objective > best$objective + 0.1) break
  }
  best
}
