# Learned directions. A function of a few directions has all its gradients in their span, so the
# average outer product of a fit's gradients estimates a better metric than the one that the fit
# used. Refitting in that metric sharpens it (Radhakrishnan, Beaglehole, Pandit and Belkin 2024).

require_metric <- function(kernel, bandwidth, design) {
  radial <- kernel$type %in%
    c("gaussian", "exponential", "matern", "cauchy") &&
    !identical(kernel$metric, "manhattan")
  if (!radial || !is.null(kernel$bandwidth) || !is.null(bandwidth)) {
    abort(
      "argument",
      "`search = \"metric\"` needs one Gaussian, exponential, Matern or Cauchy `kernel`, and no ",
      "`bandwidth`. Change those, or use `search = \"each\"`."
    )
  }
  columns <- design$recipe$columns
  if (length(columns$name) > most_eigen_size) {
    abort(
      "limit",
      "`search = \"metric\"` takes at most ",
      count_of(most_eigen_size, "predictor"),
      ". Reduce them first, or use `search = \"scaled\"`."
    )
  }
  if (any(columns$kind != "numeric")) {
    abort(
      "argument",
      "`search = \"metric\"` needs numeric predictors, and ",
      list_names(columns$name[columns$kind != "numeric"]),
      " is not. Code it as numbers, or use `search = \"each\"`."
    )
  }
}

# The leaf on the length of `t(directions) %*% u`, where u = (x - z) / bandwidth. Rows are centred
# at `origin` before they are projected, so that they lose no digits. Its names say which
# predictor each row of `directions` belongs to.
directed_kernel <- function(leaf, directions, origin) {
  new_kernel("directed", TRUE, TRUE, parts = list(leaf), directions = directions, origin = origin)
}

is_directed <- function(kernel) {
  kernel$type == "directed" || any(vapply(kernel$parts, is_directed, NA))
}

directed_spec <- function(node, part, columns) {
  if (length(part$columns) != nrow(node$directions)) {
    abort(
      "kernel",
      "`kernel` has directions in ",
      count_of(nrow(node$directions), "predictor"),
      "."
    )
  }
  count <- ncol(node$directions)
  directions <- matrix(0, length(columns$name), count)
  order <- unname(per_column(
    stats::setNames(seq_along(node$origin), names(node$origin)),
    part$columns,
    columns,
    "kernel"
  ))
  directions[part$columns, ] <- part$scales * node$directions[order, , drop = FALSE]
  # Only the bandwidths' common multiple is searched, so one of them takes the whole gradient.
  place <- list(
    index = seq_len(count),
    positions = rep(part$positions[which.max(part$scales)], count)
  )
  list(
    type = "directed",
    parts = list(columns_spec(part$type, place, logical(count))),
    directions = directions,
    origin = replace(numeric(length(columns$name)), part$columns, node$origin[order])
  )
}

learn_metric <- function(task, found) {
  plain <- if (has_gradient(task$model)) task else least_squares_task(task)
  plain$ranges <- ridge_ranges(plain, found$plan)
  sizes <- pmin(tuning_sizes(plain$model)[c("shape", "last")], nrow(task$design$x))
  plan <- found$plan
  leaf <- plan$kernel
  units <- replace(numeric(ncol(task$design$x)), plan$slots$column[plan$free], plan$unit)
  origin <- apply(tuning_sample(task, 500)$design$x, 2, stats::median)
  names(origin) <- task$design$recipe$columns$name
  point <- moderate_start(plain, found)
  current <- list(
    kernel = planned_kernel(plan, plan$unit * exp(point[-length(point)])),
    extra = task$lambda[1] %||% exp(point[length(point)]),
    point = point
  )
  for (size in unique(sizes)) {
    best <- NULL
    for (round in seq_len(if (size == sizes[1]) 8 else 2)) {
      plan$kernel <- directed_kernel(leaf, gradient_directions(plain, current, size, units), origin)
      current <- search_on(plain, plan, size, start = current$point, steps = 3)
      gain <- (best$loss %||% Inf) - current$loss
      if (gain > 0) {
        best <- current
      }
      if (gain < 0.005 && round > 2) break
    }
    current <- best
  }
  size <- min(tuning_sizes(task$model)[["last"]], nrow(task$design$x))
  start <- if (has_gradient(task$model)) best$point
  last <- search_on(task, best$plan, size, start = start, steps = 8)
  last$tuning <- stack_tuning(found, last)
  last$shape <- "metric"
  last
}

# The root of the gradients' average outer product, in units of the spreads. It is scaled to keep
# the mean squared distance, and negligible directions are dropped.
gradient_directions <- function(task, current, size, units) {
  design <- tuning_sample(task, size)$design
  model <- task$model
  model[c("kernel", "solver")] <- list(current$kernel, "direct")
  job <- task$job
  alpha <- with_system(model, design, task$count * current$extra, job, function(system) {
    system$solve(ridge_response(model, design))$alpha
  })
  outer_product <- 0
  for (column in seq_len(ncol(alpha))) {
    slopes <- core_gram_slopes(model_spec(model, design), design$x, NULL, alpha[, column], job)
    slopes <- sqrt(design_weights(design)) * scale_columns(slopes, units)
    outer_product <- outer_product + cross_multiply(slopes, slopes, job)
  }
  if (all(outer_product == 0)) {
    return(diag(length(units)))
  }
  eigen <- core_eigen(outer_product, TRUE)
  kept <- eigen$values > 1e-4 * eigen$values[1]
  lengths <- sqrt(eigen$values[kept] / sum(eigen$values[kept]) * sum(units > 0))
  scale_columns(eigen$vectors[, kept, drop = FALSE], lengths)
}

# The leading directions as unit vectors in the predictors' own units, named with their share of the
# metric.
direction_table <- function(kernel) {
  if (kernel$type != "directed") {
    return(NULL)
  }
  shares <- colSums(kernel$directions^2) / sum(kernel$directions^2)
  shown <- utils::head(which(shares >= min(0.01, shares[1])), 6)
  widths <- kernel$parts[[1]]$bandwidth
  if (setequal(names(widths), names(kernel$origin))) {
    widths <- widths[names(kernel$origin)]
  }
  vectors <- kernel$directions[, shown, drop = FALSE] / widths
  leading <- vectors[cbind(max.col(t(abs(vectors)), "first"), seq_along(shown))]
  vectors <- scale_columns(vectors, sign(leading) / sqrt(colSums(vectors^2)))
  dimnames(vectors) <- list(names(widths), sprintf("%d (%.0f%%)", shown, 100 * shares[shown]))
  zapsmall(vectors, 7)
}
