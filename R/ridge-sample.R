# The rows that a search scores. A part has a `design` and the `criterion` with that design's
# groups.

# Rows at scattered ranks of the response, so that the order of the data does not matter.
tuning_sample <- function(task, size) {
  design <- task$design
  count <- nrow(design$x)
  if (count <= size) {
    return(list(design = design, criterion = task$criterion))
  }
  pool <- scattered(count, 100000)
  y <- as.matrix(unclass(take_rows(design$y, pool)))
  keys <- cbind(y, design$x[pool, seq_len(min(ncol(design$x), 50))])
  tuning_part(task, pool[order(distinct_row_ids(keys))][scattered(length(pool), size)])
}

tuning_part <- function(task, rows) {
  rows <- sort(rows)
  criterion <- task$criterion
  if (!is.null(criterion$groups)) {
    criterion$groups <- match(criterion$groups[rows], unique(criterion$groups[rows]))
  }
  list(design = design_subset(task$design, rows), criterion = criterion)
}

# A thin sample has no close pairs, so it takes fine detail for noise. An exact fit to all the rows
# could use that detail, and a few patches of neighbouring rows, kept at full density, show it.
uses_patches <- function(task) {
  nrow(task$design$x) > 6000 &&
    has_gradient(task$model) &&
    !is_primal(task$model) &&
    task$criterion$name != "aicc" &&
    !isTRUE(task$criterion$given_groups)
}

# An objective for `tune()` on a thin sample and on patches that are compact under `kernel`, with
# the number of `rows` that it scores.
patch_objective <- function(task, kernel) {
  design <- task$design
  frame <- list(spec = kernel_spec(kernel, design$recipe$columns), x = design$x)
  patches <- close_groups(seq_len(nrow(design$x)), 700, frame, task$job)
  patches <- patches[lengths(patches) >= 100]
  patches <- patches[scattered(length(patches), 7)]
  parts <- c(list(tuning_sample(task, 1000)), lapply(patches, tuning_part, task = task))
  objectives <- lapply(parts, function(part) {
    exact_objective(task$model, part$design, part$criterion, task$count, task$job)
  })
  shares <- lengths(patches) / sum(lengths(patches))
  objective <- function(kernel, lambda, gradient) {
    found <- lapply(objectives, function(score) score(kernel, lambda, gradient))
    scores <- vapply(found, as.double, numeric(1))
    # The thin sample's error is far the larger, so the two are averaged on the log scale.
    local <- c(1e-6, shares)
    score <- scores[1]^0.2 * sum(local * scores)^0.8
    if (!gradient || !is.finite(score) || score == 0) {
      return(score)
    }
    slopes <- do.call(cbind, lapply(found, attr, "gradient"))
    structure(
      score,
      gradient = score *
        (0.2 * slopes[, 1] / scores[1] + 0.8 * drop(slopes %*% local) / sum(local * scores))
    )
  }
  list(objective = objective, rows = min(1000 + sum(lengths(patches)), task$count - 1))
}

sample_objective <- function(task, size) {
  part <- tuning_sample(task, size)
  model <- task$model
  if (!isTRUE(task$by_features)) {
    model$solver <- "direct"
  }
  list(
    objective = ridge_objective(model, part$design, part$criterion, task$count, task$job),
    rows = nrow(part$design$x)
  )
}
