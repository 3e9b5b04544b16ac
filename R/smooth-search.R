# The search for one kernel's bandwidths, in rounds of `tune()`.

# `objectives` has the criterion on `all` the scored rows and, if they are many, on a `sample` of
# them. The sample finds the neighbourhood of the best bandwidths, and all the rows refine them.
search_bandwidths <- function(data, plan, objectives, gradient, job) {
  if (!is.null(plan$candidates) || length(plan$free) == 0) {
    return(tune(plan, objectives$all, list(), job))
  }
  compact <- any(vapply(distance_leaves(plan$kernel), profile_type, "") %in% compact_profiles)
  floors <- bandwidth_floors(data, plan$slots$column[plan$free], compact)
  lowest <- min(floors / plan$unit)
  from <- min(max(finest_multiple(data) * (1 + 1.5 * compact), lowest), 0.5)
  # A compact kernel's criterion is rough, until the rows are many.
  ratio <- if (compact && is.null(objectives$sample)) 1.25 else 1.9
  points <- ceiling(log(4 / from) / log(ratio)) + 1
  settings <- list(
    multiples = search_range(from, 4, points, min(lowest, from), 1e3),
    gradient = gradient
  )
  search <- function(objective, rough) {
    if (plan$search == "each" && length(plan$free) > 1) {
      more <- list(compact = compact, precision = if (rough) 1e-4 else 1e-6)
      search_each(plan, objective, c(settings, more), floors, job)
    } else if (rough && length(plan$ties) == 1) {
      scan_line(plan, objective, settings, job)
    } else {
      tune(plan, objective, settings, job)
    }
  }
  if (is.null(objectives$sample)) {
    return(search(objectives$all, FALSE))
  }
  sampled <- search(objectives$sample, TRUE)
  refined <- refine_on_all(sampled, objectives$all, length(data$point), job)
  # Where a few rows outside the sample dominate the criterion, the sample was no guide.
  if (isTRUE(refined$score < 1.2 * sampled$score)) {
    refined
  } else {
    lower_score(refined, search(objectives$all, FALSE))
  }
}

# What `tune()` would find, before it refines.
scan_line <- function(plan, objective, settings, job) {
  candidates <- lapply(exp(settings$multiples$grid), `*`, plan$unit)
  found <- tune(c(plan, list(candidates = candidates)), objective, settings, job)
  found$plan <- plan
  found$point <- c(log(found$bandwidths / plan$unit), 0)
  found
}

# A gain of less than one part in the number of rows is noise. On a line, `tune()` then takes one
# coarse step at a time.
refine_on_all <- function(sampled, objective, count, job) {
  settings <- sampled$settings
  line <- max(unlist(sampled$plan$ties)) == 1
  settings$precision <- if (line) 0.05 else 0.5 / count
  step <- diff(settings$multiples$grid[1:2])
  best <- sampled
  tuning <- NULL
  for (round in 1:20) {
    settings$start <- best$point
    best <- tune(sampled$plan, objective, settings, job)
    tuning <- rbind(tuning, best$tuning)
    if (!line || abs(best$point[1] - settings$start[1]) < 0.9 * step) break
  }
  # Both rounds scored the setting at which they met, so the sample's scores can be put on the
  # same scale. Those that would then pass for the best are superseded.
  earlier <- sampled$tuning
  earlier$score <- earlier$score * (tuning$score[1] / sampled$score)
  kept <- which(earlier$score > tuning$score[1] * (1 + 1e-12))
  best$tuning <- stack_tables(list(earlier[kept, ], tuning))
  best
}

stack_tables <- function(tables) {
  table <- unique(do.call(rbind, tables))
  rownames(table) <- NULL
  table
}

# Below a quarter of the usual gap between a column's values, a bandwidth changes little more.
bandwidth_floors <- function(data, columns, compact) {
  vapply(
    columns,
    function(j) {
      if (data$columns$kind[j] != "numeric") {
        return(0.15)
      }
      values <- data$points[, j]
      if (is.unsorted(values, strictly = TRUE)) {
        values <- sort(unique(values))
      }
      at <- evenly_spaced(length(values) - 1, 1000)
      gap <- min(stats::median(values[at + 1] - values[at]), 2 * data$spreads[j])
      gap * if (compact) 0.9 else 0.25
    },
    numeric(1)
  )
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
search_each <- function(plan, objective, settings, floors, job) {
  spreads <- plan$unit
  factors <- plan$columns$kind[plan$slots$column[plan$free]] != "numeric"
  narrowest <- ifelse(factors, 0.5, 2 * floors)
  scan <- lapply(exp(settings$multiples$grid), function(multiple) {
    pmax(spreads * multiple, narrowest)
  })
  # In multiples of the floors, every bandwidth has the same lower limit.
  plan$unit <- floors
  settings$multiples <- list(grid = 0:1, lower = 0, upper = log(1e3 * max(spreads / floors)))
  tables <- list()
  run <- function(plan, settings) {
    result <- tune(plan, objective, settings, job)
    tables[[length(tables) + 1]] <<- result$tuning
    result$point <- c(log(result$bandwidths / floors), 0)
    result
  }
  best_of <- function(candidates) run(c(plan, list(candidates = unique(candidates))), list())

  start <- best_of(scan)
  for (round in seq_len(if (settings$compact) 8 else 3)) {
    best <- run(plan, c(settings, list(start = start$point)))
    start <- best_of(distant_bandwidths(best$bandwidths, spreads, floors, settings$compact))
    if (!(start$score < best$score * (1 - settings$precision))) break
  }
  if (start$score <= best$score) {
    moved <- c("kernel", "bandwidths", "score", "point")
    best[moved] <- start[moved]
  }
  best$tuning <- stack_tables(tables)
  best
}

distant_bandwidths <- function(bandwidths, spreads, floors, compact) {
  moves <- lapply(seq_along(bandwidths), function(j) {
    near <- min(bandwidths[j], 3 * spreads[j]) * c(1 / 3, 3, if (compact) c(0.8, 1.25))
    tried <- pmax(c(near, if (bandwidths[j] < 999 * spreads[j]) 1e3 * spreads[j]), floors[j])
    lapply(tried, function(value) replace(bandwidths, j, value))
  })
  unlist(moves, recursive = FALSE)
}
