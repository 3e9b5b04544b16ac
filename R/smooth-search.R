# The search for one kernel's bandwidths. `searcher(plan, sampled, precision)` makes a search that
# scores all the rows, or a sample of them. Where there is one to be had, the sample finds the
# neighbourhood of the best bandwidths, and all the rows refine them.
search_bandwidths <- function(data, plan, searcher, has_sample, trials) {
  rows <- searched_rows(plan)
  if (length(rows) == 0) {
    return(tune(searcher(plan)))
  }
  compact <- any(vapply(distance_leaves(plan$kernel), profile_type, "") %in% compact_profiles)
  each <- plan$search == "each" && length(rows) > 1
  # A compact kernel's criterion is rough, until the rows are many.
  plan <- with_smoother_range(plan, data, compact, each, if (compact && !has_sample) 1.25 else 1.9)
  explore <- function(sampled) {
    if (each) {
      search_each(searcher(plan, sampled, if (sampled) 1e-4 else 1e-6), compact)
    } else {
      tune(searcher(plan, sampled), ties = if (!sampled) "leaf")
    }
  }
  if (!has_sample) {
    return(explore(FALSE))
  }
  first <- length(trials$entries) + 1
  sampled <- explore(TRUE)
  scanned <- first:length(trials$entries)
  # A gain of less than one part in the number of rows is noise.
  search <- searcher(plan, FALSE, 0.5 / length(data$point))
  start <- search$try(sampled$setting)
  rescale_trials(trials, scanned, sampled$score, start$score)
  axes <- search_axes(plan, if (each) "each" else "leaf")
  refined <- refine(search, start$setting, axes, 60, start)
  # Where a few rows outside the sample dominate the criterion, the sample was no guide.
  best_trial(c(list(refined), if (refined$score > 1.2 * sampled$score) list(explore(FALSE))))
}

with_smoother_range <- function(plan, data, compact, each, ratio) {
  rows <- searched_rows(plan)
  floors <- bandwidth_floors(data, plan$table$column[rows], compact)
  tied <- plan$table$tied[rows]
  floors[tied] <- min(floors[tied], Inf) * kilometres_per_degree
  lowest <- min(floors / plan$table$unit[rows])
  # A box's criterion is flat between steps, so no refinement would lead below the scan.
  steps <- ratio < 1.5 && !each && "box" %in% leaf_types(plan$kernel)
  from <- min(max(if (!steps) finest_multiple(data) * (1 + 1.5 * compact), lowest), 0.5)
  scan <- log_grid(from, 4, ceiling(log(4 / from) / log(ratio)) + 1)
  plan <- with_range(plan, "bandwidth", scan, min(lowest, from), 1e3)
  if (each) with_rows(plan, rows, lower = floors) else with_rows(plan, rows, step = log(ratio))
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
search_each <- function(search, compact) {
  table <- search$plan$table
  rows <- searched_rows(search$plan)
  factors <- search$plan$columns$kind[table$column[rows]] != "numeric"
  narrowest <- replace(table$lower, rows, ifelse(factors, 0.5, 2 * table$lower[rows]))
  start <- tune(search, lapply(scanned_settings(search$plan), pmax, narrowest), NULL)
  for (round in seq_len(if (compact) 8 else 3)) {
    best <- refine(search, start$setting, search_axes(search$plan, "each"), 60, start)
    distant <- lapply(split(rows, search_axes(search$plan, "each")[rows]), function(together) {
      j <- together[1]
      near <- min(best$setting[j], 3 * table$unit[j]) * c(1 / 3, 3, if (compact) c(0.8, 1.25))
      combined_settings(list(best$setting), together, c(near, table$upper[j]))
    })
    start <- tune(search, do.call(c, unname(distant)), NULL)
    if (!(start$loss < best$loss - search$precision)) break
  }
  best_trial(list(best, start))
}
