# The search for one kernel's bandwidths. `searcher(plan, sampled, precision)` makes a search that
# scores all the rows, or a sample of them, which `counts` gives. Where there is a sample, it finds
# the neighbourhood of the best bandwidths, and all the rows refine them.
search_bandwidths <- function(data, plan, searcher, counts, trials) {
  has_sample <- length(counts) > 1
  rows <- searched_rows(plan)
  if (length(rows) == 0) {
    return(tune(searcher(plan)))
  }
  compact <- any(vapply(distance_leaves(plan$kernel), profile_type, "") %in% compact_profiles)
  each <- plan$search == "each" && length(rows) > 1
  plan <- with_smoother_range(plan, data, compact, each, rough = compact & !has_sample)
  explore <- function(sampled) {
    if (each) {
      search_each(searcher(plan, sampled, if (sampled) 1 / counts[2] else 1e-6), compact, sampled)
    } else {
      search <- searcher(plan, sampled)
      or_widest(search, tune(search, ties = if (!sampled) "leaf"))
    }
  }
  if (!has_sample) {
    return(explore(FALSE))
  }
  first <- length(trials$entries) + 1
  sampled <- explore(TRUE)
  # A gain of less than one part in the number of rows is noise. Where not all of the data's rows
  # are scored, each bandwidth can gain that much on those alone.
  noise <- 0.5 / counts[1] * if (each && 2 * counts[1] < length(data$point)) length(rows) else 1
  best <- refine_on_all_rows(plan, sampled, searcher, counts, noise, each, first, trials)
  # Where a few rows outside the sample dominate the criterion, the sample was no guide.
  misled <- best$score > (1.2 + 3 / sqrt(counts[2])) * sampled$score
  if (misled) best_trial(list(best, explore(FALSE))) else best
}

# From the trial that was best when `sampled`, whose search began at the entry `first`.
refine_on_all_rows <- function(plan, sampled, searcher, counts, noise, each, first, trials) {
  doubtful <- if (each && may_drop(plan)) {
    doubtful_bandwidths(searcher(plan, TRUE), sampled, counts[2])
  }
  scanned <- first:length(trials$entries)
  search <- searcher(plan, FALSE, noise)
  start <- search$try(sampled$setting, search$gradient && length(doubtful) == 0)
  rescale_trials(trials, scanned, sampled$score, start$score)
  if (length(doubtful) > 0) {
    start <- Reduce(function(best, rows) review_doubtful(search, best, rows), doubtful, start)
    search <- searcher(plan, FALSE, search$precision, start$kernel)
  }
  # A factor's bandwidth has no slope once the levels are apart.
  lifted <- pmax(start$setting, if (each) narrowest_starts(plan) else 0)
  known <- if (identical(lifted, start$setting)) start
  refined <- refine_from(search, lifted, if (each) "each" else "leaf", known)
  best_trial(list(start, refined))
}

# Beyond the scan the criterion may be flat, and then the polynomial is best made global.
or_widest <- function(search, best) {
  table <- search$plan$table
  rows <- searched_rows(search$plan)
  if (!all(best$setting[rows] > 1.0025 * max(search$plan$scan$bandwidth) * table$unit[rows])) {
    return(best)
  }
  best_trial(list(best, search$try(replace(best$setting, rows, table$upper[rows]))))
}

# `known` is the trial at the `setting`, if there is one.
refine_from <- function(search, setting, ties, known) {
  axes <- search_axes(search$plan, ties, setting)
  if (any(axes > 0)) refine(search, setting, axes, 60, known) else known %||% search$try(setting)
}

# Each further predictor makes the sums dearer, so from three on, one may get the bandwidth Inf.
may_drop <- function(plan) {
  sum(plan$columns$kind[plan$table$column[searched_rows(plan)]] == "numeric") >= 3
}

# The rows of the plan whose bandwidths move together, in a list.
moving_together <- function(plan) {
  rows <- searched_rows(plan)
  unname(split(rows, search_axes(plan, "each")[rows]))
}

# Those that are wide, or might as well be for all that a sample of `count` rows can tell.
doubtful_bandwidths <- function(search, best, count) {
  is_doubtful <- function(rows) {
    best$setting[rows[1]] > 3 * search$plan$table$unit[rows[1]] ||
      search$try(replace(best$setting, rows, search$plan$table$upper[rows]))$loss <
        best$loss + 10 / count
  }
  Filter(is_doubtful, moving_together(search$plan))
}

# A sample cannot tell a weak effect from none, and the criterion is flat at a wide bandwidth. So
# all the rows decide whether a predictor bends, is linear or is dropped.
review_doubtful <- function(search, best, rows) {
  table <- search$plan$table
  wide <- best$setting[rows[1]] > 3 * table$unit[rows[1]]
  other <- search$try(replace(best$setting, rows, table[[if (wide) "unit" else "upper"]][rows]))
  best <- best_trial(list(other, best))
  dropped <- search$try(replace(best$setting, rows, Inf))
  if (dropped$loss <= best$loss + search$precision) dropped else best
}

# A compact kernel's criterion is `rough`, until the rows are many.
with_smoother_range <- function(plan, data, compact, each, rough) {
  ratio <- if (rough) 1.25 else 1.9
  rows <- searched_rows(plan)
  floors <- bandwidth_floors(data, plan$table$column[rows], compact)
  tied <- plan$table$tied[rows]
  floors[tied] <- min(floors[tied], Inf) * kilometres_per_degree
  lowest <- min(floors / plan$table$unit[rows])
  # A box's criterion is flat between steps, so no refinement would lead below the scan.
  steps <- rough && !each && "box" %in% leaf_types(plan$kernel)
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
search_each <- function(search, compact, sampled) {
  table <- search$plan$table
  narrowest <- narrowest_starts(search$plan)
  start <- scan_inwards(search, lapply(scanned_settings(search$plan), pmax, narrowest))
  ratios <- c(1 / 3, if (!sampled || !search$gradient) 3, if (compact) c(0.8, 1.25))
  # After a sample, `review_doubtful()` tries the widest.
  widest <- if (!may_drop(search$plan)) {
    1
  } else if (!sampled) {
    c(1, Inf)
  }
  for (round in seq_len(if (compact) 8 else 3)) {
    best <- refine_from(search, start$setting, "each", start)
    distant <- lapply(moving_together(search$plan), function(together) {
      j <- together[1]
      near <- min(best$setting[j], 3 * table$unit[j]) * ratios
      values <- setdiff(c(near, table$upper[j] * widest), best$setting[j])
      combined_settings(list(best$setting), together, values)
    })
    start <- tune(search, do.call(c, distant), NULL)
    if (!(start$loss < best$loss - search$precision)) break
  }
  best_trial(list(best, start))
}

narrowest_starts <- function(plan) {
  rows <- searched_rows(plan)
  factors <- plan$columns$kind[plan$table$column[rows]] != "numeric"
  replace(plan$table$lower, rows, ifelse(factors, 0.5, 2 * plan$table$lower[rows]))
}

# Tries the rising `settings` from the last. With many predictors, windows that are nearly empty
# cost the most, and once the score has risen by a tenth it does not fall again.
scan_inwards <- function(search, settings) {
  if (!may_drop(search$plan)) {
    return(tune(search, settings, NULL))
  }
  best <- NULL
  for (setting in rev(unique(settings))) {
    trial <- tune(search, list(setting), NULL)
    best <- best_trial(c(list(trial), if (!is.null(best)) list(best)))
    if (trial$loss > best$loss + 0.1) break
  }
  best
}
