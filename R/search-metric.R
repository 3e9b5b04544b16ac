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

# A move (R/search-moves.R). A stage that starts from learned directions only sharpens them.
learn_metric <- function(stage, best, term) {
  parameters <- best$parameters
  rows <- searched_rows(parameters)
  table <- parameters$table
  units <- replace(numeric(ncol(stage$design$x)), table$column[rows], table$spread[rows])
  is_first <- parameters$kernel$type != "directed"
  leaf <- if (is_first) parameters$kernel else parameters$kernel$parts[[1]]
  origin <- apply(tuning_sample(stage$design, NULL, 500)$design$x, 2, stats::median)
  names(origin) <- parameters$columns$name
  current <- best
  if (is_first) {
    # A fit that found no signal has no gradients to follow.
    current$theta <- with_signal(
      replace(best$theta, rows, pmin(best$theta, table$unit)[rows]),
      parameters,
      1,
      1,
      Inf
    )
    current$kernel <- kernel_at(parameters, current$theta)
    best <- NULL
  }
  for (round in seq_len(if (is_first) 8 else 2)) {
    parameters$kernel <- directed_kernel(leaf, gradient_directions(stage, current, units), origin)
    # A tiny lambda would keep spurious directions.
    current <- maximise(
      stage,
      parameters,
      list(with_signal(current$theta, parameters, 1, 0.1, 1000)),
      3
    )
    gain <- (best$objective %||% Inf) - current$objective
    if (gain > 0) {
      best <- current
    }
    if (gain < 0.005 && round > 2) break
  }
  best
}

# The root of the gradients' average outer product, in units of the spreads. It is scaled to keep
# the mean squared distance, and negligible directions are dropped.
gradient_directions <- function(stage, current, units) {
  job <- stage$problem$job
  design <- stage$systems[[1]]$design
  model <- exact_model(stage$model, current$kernel, design)
  mu <- stage_mu(stage, current$theta[current$parameters$table$role == "lambda"])
  alpha <- with_system(model, design, mu, job, function(system) {
    system$solve(centred_response(model, design))$alpha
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
