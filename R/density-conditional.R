# The density of the first column given the others: the joint density over theirs (Rosenblatt 1969),
# with bandwidths by likelihood (Hall, Racine and Li 2004). Groups are in R/density-groups.R.

is_conditional <- function(design) is_joint(design$terms)

# Whether some predictor is numeric, so that the rows are weighted and not merely split.
is_weighted_conditional <- function(design) is_conditional(design) && !is_grouped(design)

# The design of the response's own density.
response_design <- function(design) {
  design[c("x", "terms")] <- list(design$x[, 1, drop = FALSE], NULL)
  design$recipe$columns <- column_subset(design$recipe$columns, 1)
  design
}

require_product_kernel <- function(kernel) {
  if (
    is_circular(kernel) || !profile_type(kernel) %in% c("gaussian", "manhattan", compact_profiles)
  ) {
    abort(
      "kernel",
      "A density given a numeric predictor needs a kernel that is a product over the columns, ",
      "which `kernel` = ",
      kernel_label(kernel),
      " is not. Use `k_gaussian()` or `k_epanechnikov()`."
    )
  }
}

# The mixture of the predictors alone.
without_response <- function(mixture) {
  mixture$kernel$bandwidth[1] <- Inf
  mixture["bounds"] <- list(NULL)
  mixture
}

# Minus the mean log density of each row's response, as estimated without the row. Each density may
# have a `backstop` added, which is given as its log.
conditional_score <- function(mixture, criterion, rows, job, backstop = NULL) {
  if (is.infinite(mixture$kernel$bandwidth[1])) {
    return(Inf)
  }
  logs <- held_out_density(mixture, criterion, rows, job, log = TRUE) -
    held_out_density(without_response(mixture), criterion, rows, job, log = TRUE)
  -mean_over_rows(if (is.null(backstop)) logs else log_sum(logs, backstop), mixture, rows)
}

# With long-tailed errors, the likelihood widens the bandwidths until they reach each stray response
# from another (Hall 1987). If narrower ones are better once such rows have a backstop, the search
# is made again with it. `search(score, tag)` makes one.
search_despite_tails <- function(task, criterion, rows, job, search) {
  plain <- search(validation_score(task, criterion, rows, job), criterion_tag(criterion))
  if (!is.finite(plain$score) || length(searched_rows(plain$parameters)) == 0) {
    return(c(plain, list(criterion = criterion)))
  }
  backstop <- log_backstop(task$design, 0.02)[rows]
  score <- function(kernel) {
    conditional_score(new_mixture(task$design, kernel, task$bounds), criterion, rows, job, backstop)
  }
  narrower <- plain$kernel
  narrower$bandwidth[1] <- max(narrower$bandwidth[1] / 1.5, validation_floors(task$scales)[1])
  if (!isTRUE(score(narrower) < score(plain$kernel))) {
    return(c(plain, list(criterion = criterion)))
  }
  criterion$label <- paste0(criterion$label, ", with less weight on stray responses")
  c(search(score, paste(criterion_tag(criterion), "with a backstop")), list(criterion = criterion))
}

# The predictors' bandwidths are searched as a smoother's are, and may smooth them away.
search_conditional <- function(task, score, ...) {
  design <- task$design
  numeric <- design$recipe$columns$kind == "numeric"
  choose_kernel(task$tables, task$history, function(parameters) {
    ratio <- 1 / gaussian_equivalent(kernel_law(parameters$kernel, 1), 1)
    widest <- 4 * ratio * normal_reference(effective_rows(design), sum(numeric))
    open <- with_range(parameters, "bandwidth", log_grid(widest / 32, widest, 6), 1e-6, 1e3)
    rows <- searched_rows(parameters)
    floors <- ifelse(
      numeric,
      ratio * validation_floors(task$scales) * c(1, rep(1 / 4, length(numeric) - 1)),
      0.15
    )
    held <- with_rows(open, rows, lower = pmax(floors[rows], open$table$lower[rows]))
    objective <- function(kernel, lambda, gradient) score(kernel)
    search <- new_search(held, objective, task$history, ..., logged = TRUE)
    each <- parameters$search == "each" && length(rows) > 0
    replace(if (each) search_each(search, FALSE, FALSE) else tune(search), "parameters", list(open))
  })
}

conditional_log_density <- function(fit, x, job, left_out = FALSE) {
  if (!is.null(fit$groups)) {
    return(group_log_density(fit, x, job, left_out))
  }
  mixture <- fit_mixture(fit)
  without <- if (left_out) seq_len(nrow(x))
  if (left_out) {
    mixture <- with_single_copies(mixture, fit$design[["counts"]])
  }
  note_no_conditions(log_density_ratio(mixture, x, job, without))
}

# The log of the joint density over that of the predictors, or NA where the second is 0.
log_density_ratio <- function(mixture, x, job, without) {
  given <- density_in_units(without_response(mixture), x, job, TRUE, without)
  replace(density_in_units(mixture, x, job, TRUE, without) - given, given == -Inf, NA)
}

note_no_conditions <- function(values) {
  count <- sum(is.na(as.matrix(values)[, 1]))
  if (count > 0) {
    warn(
      "empty",
      "The result is NA for ",
      count_of(count, "row"),
      " whose predictors no row of the data shares, or has within the kernel's reach."
    )
  }
  values
}

# The mixture of the response alone.
response_mixture <- function(mixture) {
  mixture$columns <- column_subset(mixture$columns, 1)
  mixture$x <- mixture$x[, 1, drop = FALSE]
  mixture$kernel$bandwidth <- mixture$kernel$bandwidth[1]
  mixture["bounds"] <- list(mixture$bounds[, 1, drop = FALSE])
  mixture[c("limits", "maps")] <- list(mixture$limits[, 1, drop = FALSE], mixture$maps[1])
  mixture
}

column_subset <- function(columns, kept) {
  fields <- intersect(c("name", "kind", "variable", "seconds", "sphere"), names(columns))
  replace(columns, fields, lapply(columns[fields], `[`, kept))
}

# Calls `work(mixture, rows, job)` with the response's mixture at each distinct row of the
# predictors in `x`, whose first column is not read. Its result has a row for each of those `rows`,
# and `width` columns. They are NA where the data say nothing.
map_conditions <- function(fit, x, width, job, work) {
  results <- matrix(NA_real_, nrow(x), width)
  if (nrow(x) == 0) {
    return(results)
  }
  members <- split(seq_len(nrow(x)), distinct_row_ids(x[, -1, drop = FALSE]))
  distinct <- x[vapply(members, `[`, 0L, 1), , drop = FALSE]
  mixtures_at <- if (is.null(fit$groups)) weighted_mixtures(fit, job) else group_mixtures(fit)
  quiet <- replace(job, "report", list(function(share) NULL))
  blocks <- split(seq_along(members), seq_along(members) %/% ceiling(1e6 / nrow(fit$design$x)))
  for (block in blocks) {
    mixtures <- mixtures_at(distinct[block, , drop = FALSE])
    for (i in which(lengths(mixtures) > 0)) {
      rows <- members[[block[i]]]
      results[rows, ] <- work(mixtures[[i]], rows, quiet)
      job$report(block[i] / length(members))
    }
  }
  results
}

# A function from rows to their mixtures, in which the centres have Nadaraya and Watson's weights.
weighted_mixtures <- function(fit, job) {
  joint <- fit_mixture(fit)
  design <- replace(fit$design, c("x", "y"), list(joint$x, numeric(nrow(joint$x))))
  data <- smoother_data(design, NULL, job)
  setting <- list(kernel = without_response(joint)$kernel, degree = 0)
  response <- response_mixture(joint)
  response$x <- data$points[, 1, drop = FALSE]
  function(x) {
    x[, 1] <- 1
    levels <- trend_at(trend_of(joint$maps), x)
    x <- map_columns(x, joint$maps)
    shares <- local_fits(data, setting, replace(x, x == -Inf, 1e300), job, "weights")$weights
    lapply(seq_len(nrow(x)), function(i) {
      response$weights <- shares[i, ] * data$totals[, 1]
      kept <- which(response$weights > 1e-14)
      if (length(kept) > 0) {
        mixture <- mixture_subset(response, kept)
        if (is.null(levels)) mixture else mixture_at_level(mixture, levels[i])
      }
    })
  }
}

conditional_cdf <- function(fit, x, job) {
  below <- function(mixture, rows, job) cdf_in_units(mixture, x[rows, 1], job)
  note_no_conditions(map_conditions(fit, x, 1, job, below)[, 1])
}

# The points of `newdata`, which need not hold the response. Its column is filled with 1.
condition_points <- function(fit, newdata, job) {
  design <- fit$design
  if (is.null(newdata)) {
    return(if (is.null(fit$groups)) training_points(design) else group_points(fit))
  }
  attr(design$terms, "joint") <- NULL
  design$required <- intersect(design$required, all.vars(predictor_terms(design$terms)))
  design$recipe$variables <- design$recipe$variables[-1]
  design$recipe$columns <- column_subset(design$recipe$columns, -1)
  points <- design_newdata(design, newdata, job)
  points$x <- cbind(rep(1, nrow(points$x)), points$x)
  points
}

conditional_quantiles <- function(fit, x, probs, job, coarse = FALSE) {
  map_conditions(fit, x, length(probs), job, function(mixture, rows, job) {
    values <- quantiles_in_units(if (coarse) merged_mixture(mixture) else mixture, probs, job)
    rep(values, each = length(rows))
  })
}

# For a drawing, centres within an eighth of a bandwidth are as good as one.
merged_mixture <- function(mixture) {
  if (is.null(mixture$multiples)) {
    weights <- mixture$weights %||% 1
    cells <- round(8 * mixture$x[, 1] / mixture$kernel$bandwidth)
    sums <- unname(rowsum(cbind(weights, weights * mixture$x), cells))
    mixture[c("x", "weights")] <- list(sums[, 2, drop = FALSE] / sums[, 1], sums[, 1])
  }
  mixture
}

# `count` rows of the data's predictors, or `count` for each row of `newdata`, with responses.
conditional_draws <- function(fit, count, newdata, job) {
  design <- fit$design
  x <- if (is.null(newdata)) {
    design$x[sample.int(nrow(design$x), count, TRUE, design$weights), , drop = FALSE]
  } else {
    points <- condition_points(fit, newdata, job)
    require_draws_fit(count * points$count, design, job)
    points$x[rep(match(seq_len(points$count), points$present), each = count), , drop = FALSE]
  }
  known <- which(stats::complete.cases(x))
  draw <- function(mixture, rows, job) draws_in_units(mixture, length(rows))
  x[known, 1] <- note_no_conditions(map_conditions(fit, x[known, , drop = FALSE], 1, job, draw))
  unname(x)
}
