# Chooses a density's bandwidths. Each way returns the best evaluation, with the `criterion` that
# was used, and the number of `rows` that it looked at.

tune_density <- function(design, kernels, bandwidth, criterion, search, bounds, history) {
  if (criterion$name != "folds") {
    design <- without_negligible_rows(design)
  }
  if (is_circular(kernels[[1]])) {
    design <- unrolled_design(design, kernels[[1]])
  }
  scales <- density_scales(design)
  tables <- parameter_tables(kernels, bandwidth, design, search, scales$scale)
  used <- used_columns(tables, design, scales)
  lapply(kernels, require_integrable, sum(used))
  task <- list(design = design, tables = tables, used = used, scales = scales, bounds = bounds)
  task$history <- history
  if (criterion$name %in% c("loo", "lscv") && nrow(design$x) < 3) {
    warn("rows", "There are too few rows to cross-validate, so the normal-reference rule is used.")
    criterion <- resolve_criterion("normal", design, "normal")
  }
  task$search <- search
  tuned <- if (criterion$name %in% c("plugin", "normal")) {
    tune_by_rule(task, criterion, history$job)
  } else {
    tune_despite_ties(task, criterion, history$job)
  }
  if (search != "metric") {
    report_tuning(tuned)
  }
  tuned
}

# A bandwidth of Inf removes a predictor, and densities of different dimension do not compare.
used_columns <- function(tables, design, scales) {
  used <- unique(lapply(tables, function(parameters) {
    !is.infinite(parameters$table$value[parameters$table$role == "bandwidth"])
  }))
  if (length(used) > 1 || any(is.infinite(unlist(lapply(tables, `[[`, "candidates"))))) {
    abort("argument", "A density cannot choose whether a `bandwidth` is Inf. Give finite ones.")
  }
  used <- used[[1]]
  if (!any(used[if (is_conditional(design)) 1 else TRUE]) || any(scales$scale[used] == 0)) {
    refuse_constant(design)
  }
  used
}

refuse_constant <- function(design) {
  abort(
    "data",
    "A bandwidth cannot be chosen for ",
    list_names(design$recipe$columns$name[column_spreads(design) == 0]),
    ", because all the values are equal and show no scale. Give one number as `bandwidth`."
  )
}

# Minimises `score(kernel)` for each parameter table. The search covers these multiples of the
# normal reference, and is held at `least`, where a Gaussian would show the rounding of the data.
search_density <- function(task, score, multiples, least, ...) {
  d <- sum(task$used)
  choose_kernel(task$tables, task$history, function(parameters) {
    ratio <- 1 / gaussian_equivalent(kernel_law(parameters$kernel, d), d)
    ends <- ratio * normal_reference(effective_rows(task$design), d) * multiples
    open <- with_range(parameters, "bandwidth", log_grid(ends[2], ends[3], 9), ends[1], ends[4])
    rows <- searched_rows(parameters)
    floors <- ratio * least[rows] / parameters$table$unit[rows]
    floors <- pmax(if (parameters$search == "each") floors else max(floors, 0), ends[1])
    held <- with_range(open, "bandwidth", open$scan$bandwidth, floors, pmax(floors, ends[4]))
    objective <- function(kernel, lambda, gradient) score(kernel)
    search <- new_search(held, objective, task$history, ..., logged = TRUE)
    # To be held by the rounding is no cause for a warning.
    replace(
      tune(search, ties = c("leaf", intersect(parameters$search, "each"))),
      "parameters",
      list(open)
    )
  })
}

tune_by_rule <- function(task, criterion, job) {
  if (task$search == "metric") {
    return(tune_metric(task, criterion, job))
  }
  design <- task$design
  used <- task$used
  scale <- task$scales$scale[used]
  n <- effective_rows(design)
  curvature <- normal_curvature(sum(used))
  pairs <- NULL
  if (criterion$name == "plugin") {
    pairs <- pair_differences(design, used, task$scales, task$bounds, job)
    curvature <- plugin_curvature(pairs, ripple_steps(task$scales)[used] / scale)
  }
  score <- function(kernel) {
    law <- kernel_law(kernel, sum(used))
    error <- log_amise(kernel$bandwidth[used] / scale, law, curvature, n)
    slopes <- replace(numeric(length(used)), which(used), attr(error, "gradient"))
    structure(as.double(error) - sum(log(scale)), gradient = slopes)
  }
  multiples <- c(1e-3, 1 / 8, 2, 4 * n^0.2)
  least <- ripple_steps(task$scales) / 2
  tuned <- search_density(task, score, multiples, least, gradient = TRUE, precision = 1e-11)
  c(tuned, list(criterion = criterion, rows = pairs$rows))
}

# A row that is predicted from its own copy rewards a spike at each value. Where that happens,
# copies are left out together.
tune_despite_ties <- function(task, criterion, job) {
  if (all(task$scales$heaping[task$used] > 0)) {
    # The least bandwidth already hides the heaps. A heap that is left out would call for one wide
    # enough to reach it from the next.
    return(tune_by_validation(task, criterion, job))
  }
  if (!is_conditional(task$design)) {
    thinned <- thinned_for_validation(task$design, criterion, task$used)
    task$design <- thinned$design
    criterion <- thinned$criterion
  }
  plain <- tune_by_validation(task, criterion, job)
  cells <- if (criterion$name != "folds") tied_cells(task$design$x[, task$used, drop = FALSE])
  if (is.null(cells)) {
    return(plain)
  }
  together <- tune_by_validation(task, with_duplicates_together(criterion, cells), job)
  compared <- if (is_conditional(task$design)) 1 else task$used
  ratios <- (plain$kernel$bandwidth / together$kernel$bandwidth)[compared]
  chosen <- if (mean(log(ratios)) < log(1 / 4)) together else plain
  if (!is.null(chosen$parameters$candidates)) {
    # Both searches tried the same candidates, which are listed once.
    own <- function(entry) entry$criterion == criterion_tag(chosen$criterion)
    task$history$entries <- Filter(own, task$history$entries)
  }
  chosen
}

tune_by_validation <- function(task, criterion, job) {
  if (task$search == "metric") {
    return(tune_metric(task, criterion, job))
  }
  design <- task$design
  d <- sum(task$used)
  flat <- d * (1 + is_circular(task$tables[[1]]$kernel)) <= 2 &&
    all(design$recipe$columns$kind == "numeric")
  most <- if (flat) 1e5 else max(2000, 4e7 %/% nrow(design$x))
  rows <- validation_rows(design, criterion, most)
  tuned <- if (is_conditional(design)) {
    search_despite_tails(task, criterion, rows, job, function(score, tag) {
      search_conditional(task, score, precision = 1e-7, notes = list(criterion = tag))
    })
  } else {
    score <- validation_score(task, criterion, rows, job)
    widest <- effective_rows(design)^(1 / (d + 4))
    multiples <- c(1e-6, 1 / 12, max(3, widest), 3 * widest)
    least <- validation_floors(task$scales)
    notes <- list(criterion = criterion_tag(criterion))
    found <- search_density(task, score, multiples, least, precision = 1e-6, notes = notes)
    c(found, list(criterion = criterion))
  }
  if (!is.finite(tuned$score)) {
    refuse_empty_windows()
  }
  c(tuned, list(rows = min(most, nrow(design$x))))
}

# A function from a kernel to its score on the `rows`.
validation_score <- function(task, criterion, rows, job) {
  function(kernel) {
    mixture <- new_mixture(task$design, kernel, task$bounds)
    if (is_conditional(task$design)) {
      conditional_score(mixture, criterion, rows, job)
    } else if (criterion$name == "lscv") {
      squared_error_score(mixture, criterion, rows, sum(log(task$scales$scale[task$used])), job)
    } else {
      likelihood_score(mixture, criterion, rows, job)
    }
  }
}

refuse_empty_windows <- function() {
  abort(
    "data",
    "At every bandwidth tried, some row has no other within the kernel's reach, so the likelihood ",
    "is 0. Use `k_gaussian()`, or `criterion = \"plugin\"` without `bw_neighbors()`."
  )
}

# The rows that are scored. One far outlier would outweigh all the rest in a likelihood.
validation_rows <- function(design, criterion, most) {
  rows <- scored_rows(design$x, most)
  if (criterion$name == "lscv") {
    return(rows)
  }
  bulk <- apply(design$x, 2, function(values) range(without_far_outliers(values)))
  inside <- within_bounds(design$x[rows, , drop = FALSE], bulk)
  if (any(inside)) rows[inside] else rows
}

mean_over_rows <- function(values, mixture, rows) {
  if (is.null(mixture$weights)) {
    mean(values)
  } else {
    stats::weighted.mean(values, mixture$weights[rows])
  }
}

# Minus the mean log density of each row, as estimated without it (Duin 1976).
likelihood_score <- function(mixture, criterion, rows, job) {
  -mean_over_rows(held_out_density(mixture, criterion, rows, job, log = TRUE), mixture, rows)
}

# The integral of f^2, less twice the mean of f left out (Rudemo 1982; Bowman 1984), for the
# standardised data. For a Gaussian that integral is a mean of the estimate at sqrt(2) times the
# bandwidth, so other kernels are scored by the Gaussian that smooths as much.
squared_error_score <- function(mixture, criterion, rows, log_volume, job) {
  widths <- mixture$kernel$bandwidth
  widths <- widths * gaussian_equivalent(mixture_law(mixture), sum(is.finite(widths)))
  correlation <- mixture$kernel$correlation
  mixture$kernel <- k_gaussian(widths)
  mixture$kernel$correlation <- correlation
  left_out <- held_out_density(mixture, criterion, rows, job, log = FALSE)
  mixture$kernel$bandwidth <- sqrt(2) * widths
  squared <- density_at(mixture, mixture$x[rows, , drop = FALSE], job)
  mean_over_rows(squared - 2 * left_out, mixture, rows) * exp(log_volume)
}

held_out_density <- function(mixture, criterion, rows, job, log) {
  groups <- criterion$groups
  at <- mixture$x[rows, , drop = FALSE]
  if (is.null(groups)) {
    return(density_at(mixture, at, job, log, without = rows))
  }
  if (criterion$name != "folds") {
    totals <- as.vector(rowsum(mixture$weights %||% rep(1, length(groups)), groups))
    merged <- mixture_subset(mixture, match(seq_along(totals), groups))
    merged$weights <- totals
    return(density_at(merged, at, job, log, without = groups[rows]))
  }
  values <- numeric(length(rows))
  for (held in split(seq_along(rows), groups[rows])) {
    rest <- mixture_subset(mixture, groups != groups[rows[held[1]]])
    values[held] <- density_at(rest, at[held, , drop = FALSE], job, log)
  }
  values
}
