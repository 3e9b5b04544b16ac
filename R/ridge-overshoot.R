# No criterion sees the fit between the rows, where a smooth kernel can carry a steep slope far into
# a gap. Each rougher one carries it less far.
tamed_form <- function(proxy, open, best) {
  local <- !is.null(proxy$neighbourhoods)
  size <- if (local) most_ranked_rows else sample_sizes(proxy)[["last"]]
  part <- tuning_sample(proxy$design, NULL, size)$design
  between <- points_between(part)
  overshoot <- if (local) local_overshoot else exact_overshoot
  for (nu in sort(open$choices$nu[open$choices$nu < best$plan$form$nu], decreasing = TRUE)) {
    if (overshoot(proxy, best, part, between) < most_overshoot) {
      break
    }
    best <- climb_form(proxy, open, best, "last", "nu", nu)
  }
  best
}

# How far the trial's fit to `design` leaves the response's range at `x`, as a share of that range.
exact_overshoot <- function(proxy, trial, design, x) {
  model <- proxy$model
  model[c("kernel", "basis")] <- list(trial$kernel, list(intercept = model$intercept))
  projected <- projected_system(model, design)
  y <- centred_response(model, design)
  inverse <- core_full_inverse(
    projected,
    proxy$count * trial$lambda,
    times_roots(projected, y),
    "none",
    proxy$job
  )
  if (is.null(inverse)) {
    return(0)
  }
  alpha <- times_roots(projected, inverse$alpha)
  values <- core_gram_times(projected$spec, rbind(design$x[1, ], x), design$x, alpha, proxy$job)
  # The first row's fitted value places the intercept.
  first <- y[1, ] - proxy$count * trial$lambda * alpha[1, ] / design_weights(design)[1]
  share_beyond(values + rep(first - values[1, ], each = nrow(values)), y)
}

local_overshoot <- function(proxy, trial, design, x) {
  model <- search_model(proxy, trial$kernel)
  cells <- distinct_cells(design)
  y <- centred_response(model, design)
  krige <- local_kriging(model, design, cells, proxy$job)$krige
  share_beyond(krige(proxy$count * trial$lambda, x, cells$pooled(y)$y, rank = 64)$values, y)
}
