# Learns a term's warp (R/kernel-zooms.R) by the marginal likelihood. A *round* scores many zooms at
# once by their gradient and information, takes Newton steps in the few that promise most, and keeps
# those that gain their price. So most even curves pay for one evaluation, and have no warp.
#
# A form whose warp is "learned" has its `zooms`, the `base_warp` that they multiply, and the
# `warps` and `levels` that they come to.
learned_fields <- c("zooms", "base_warp", "warps", "levels")

# The log likelihood that each zoom must gain, and that a term's first must gain besides. At these
# prices the yardstick's even curves keep the fits that they have with no warp.
zoom_price <- 2.5
first_zoom_price <- function(term) if (term$is_geometry) 2 * geometry_price else 3

# A move of R/search-moves.R.
try_warp <- function(stage, best, term) {
  own <- stage$problem$terms[[term]]
  rows <- term_rows(best$parameters, term)
  form <- best$parameters$forms[[term]]
  if (length(rows) == 0 || !may_learn_warp(stage, own, form)) {
    return(best)
  }
  scoring <- scoring_stage(stage, best)
  grids <- if (!is.null(scoring)) term_grids(scoring, own, form$base_warp %||% form$warp)
  if (all(lengths(grids) == 0)) {
    return(best)
  }
  scoring$problem$history <- new_history(stage$problem$job)
  zooming <- list(term = term, grids = grids, levels = form$levels %||% rep(1, length(grids)))
  found <- with_zooms(best, zooming, form$zooms %||% new_zooms())
  fixed_price <- if (is.null(form$zooms)) first_zoom_price(own) else 0
  if (!is_worth_zooming(scoring, found, zooming, fixed_price)) {
    return(best)
  }
  found <- search_zooms(scoring, smoother_start(found, own, term), zooming, form$nu > 2)
  if (found$gain <= fixed_price) {
    return(best)
  }
  zoomed <- with_zoomed_nodes(stage, found, zooming)
  rival <- with_learned_warp(zoomed, best, found, zooming)
  # Neighbours score too few of the rows to confirm a narrow zoom, so they can only object.
  price <- if (stage$engine == "vecchia") {
    -3
  } else {
    form_price(rival$parameters$forms[[term]], form, own)
  }
  if (!is_better(rival, best, stage, price)) {
    return(best)
  }
  c(try_forms(zoomed, rival, term, c("nu", "trend")), list(moved_stage = zoomed))
}

may_learn_warp <- function(stage, term, form) {
  "learned" %in%
    term$choices$warp &&
    is.null(stage$folds) &&
    !(isTRUE(stage$starts_no_warp) && is.null(form$zooms))
}

# A rough kernel is a sign of uneven detail in itself, and may hide the others. Otherwise the scores
# must promise a little of the `price`, since a large zoom gains far more than they promise.
is_worth_zooming <- function(stage, found, zooming, price) {
  is_first <- nrow(found$zooms) == 0
  is_first &&
    found$parameters$forms[[zooming$term]]$nu < 2 ||
    promised_zooms(stage, found, zooming, is_first)$gain > 0.1 * price
}

# Neighbours leave no rows out, so on many rows a curve's zooms are scored on nodes. A map keeps the
# warp of its first sample.
scoring_stage <- function(stage, best) {
  problem <- stage$problem
  if (stage$engine != "vecchia") {
    stage
  } else if (is_least_squares(problem$model) && ncol(stage$design$x) == 1) {
    nodes_stage(problem, curve_node_count(1), most_ranked_rows, best$parameters$forms)
  }
}

# A grid for each of the term's columns that is a number with enough values, and else NULL.
term_grids <- function(stage, term, base_warp) {
  design <- counting_trials(stage$problem)
  rows <- scattered_copies(design, most_ranked_rows)
  n_pieces <- if (length(rows) > 250 && length(term$columns) == 1) 1024 else 256
  Map(
    function(column, summary, base) {
      if (length(summary$knots) > 4) warp_grid(design$x[rows, column], n_pieces, base)
    },
    term$columns,
    term$summaries,
    column_warps(term$summaries, if (term$is_geometry) "none" else base_warp)
  )
}

# A rough kernel may only have stood in for a warp, so the zooms are searched with a smooth one.
smoother_start <- function(found, own, term) {
  form <- found$parameters$forms[[term]]
  if (form$nu >= 2.5 || !2.5 %in% own$choices$nu) {
    return(found)
  }
  parameters <- with_form(found$parameters, NULL, term, replace(form, "nu", 2.5))
  found$theta <- carried_theta(found, parameters, term)
  replace(found, "parameters", list(parameters))
}

# The `evaluation` with a row of its table for each of the `zooms`, in place of any that it had.
with_zooms <- function(evaluation, zooming, zooms) {
  parameters <- evaluation$parameters
  table <- parameters$table
  before <- which(table$role %in% setdiff(parameter_roles, "zoom"))
  after <- which(!table$role %in% parameter_roles)
  rows <- c(before, rep(after[1], nrow(zooms)), after)
  new <- length(before) + seq_len(nrow(zooms))
  parameters$table <- lapply(table, `[`, rows)
  parameters <- with_rows(
    parameters,
    new,
    role = "zoom",
    node = seq_along(new),
    term = zooming$term,
    searched = TRUE,
    listed = FALSE,
    value = 1,
    unit = 1,
    step = 1,
    lower = exp(-12),
    upper = exp(12)
  )
  columns <- lapply(seq_along(zooming$grids), function(j) {
    own <- which(zooms$column == j)
    grid <- zooming$grids[[j]]
    shapes <- if (length(own) > 0) zoom_shapes(zooms[own, ], grid$ranks)
    list(grid = grid, own = own, shapes = shapes, level = zooming$levels[j])
  })
  parameters <- with_term_blend(
    parameters,
    zooming$term,
    list(zoom = zooms$value, zooming = columns)
  )
  theta <- replace(evaluation$theta[rows], new, zooms$value)
  found <- list(parameters = parameters, theta = theta, zooms = zooms)
  c(found, list(kernel = kernel_at(parameters, theta)))
}

# The evaluation at the best zooms, with those as `zooms`, and the `gain` beyond their prices. A fit
# that `is_smooth` without them seldom needs any, so its first round gives up early unless it
# gains most of the first zoom's price too.
search_zooms <- function(stage, found, zooming, is_smooth) {
  gain <- 0
  for (round in seq_len(most_zoom_rounds)) {
    tidied <- without_stray_rows(with_zoomed_nodes(stage, found, zooming), found, zooming$term)
    found <- maximise_zooms(tidied, found, 3)
    proposed <- promised_zooms(tidied, found, zooming)$zooms
    if (nrow(proposed) == 0) {
      break
    }
    rival <- with_zooms(found, zooming, rbind(found$zooms, proposed))
    is_doubtful <- is_smooth && nrow(found$zooms) == 0
    price <- zoom_price + 2 * is_doubtful
    goal <- if (is_doubtful) objective_to_beat(found, tidied, price)
    rival <- maximise_zooms(
      c(tidied, goal = goal),
      rival,
      8,
      bolder_starts(rival, zooming, nrow(found$zooms) + 1)
    )
    if (!is_better(rival, found, tidied, price)) {
      break
    }
    rival <- without_idle_zooms(tidied, rival, zooming)
    more <- log_density_gain(rival, found, tidied) /
      (tidied$tempering %||% 1) -
      zoom_price * (nrow(rival$zooms) - nrow(found$zooms))
    if (!isTRUE(more > 0.5)) {
      break
    }
    found <- rival
    gain <- gain + more
  }
  c(found, gain = gain)
}

most_zoom_rounds <- 12

# Newton's steps may not reach a large zoom from a small one. So these starts take zoom number `k`
# further. Where it magnifies, the bandwidth widens to match, and so everywhere else.
bolder_starts <- function(found, zooming, k) {
  row <- searched_rows(found$parameters, "zoom")[k]
  table <- found$parameters$table
  width <- which(table$term == zooming$term & table$role == "bandwidth")[found$zooms$column[k]]
  lapply(exp(c(1.5, 3)), function(multiple) {
    theta <- found$theta
    if (theta[row] > 1) {
      replace(theta, c(row, width), c(theta[row], theta[width]) * multiple)
    } else {
      replace(theta, row, theta[row] / multiple)
    }
  })
}

maximise_zooms <- function(stage, found, steps, starts = NULL) {
  stage$tightness <- 3
  best <- maximise(stage, found$parameters, c(list(found$theta), starts), steps)
  values <- best$theta[best$parameters$table$role == "zoom"]
  c(best, list(zooms = replace(found$zooms, "value", values)))
}

# A warp could also part a wild response from its neighbours, or follow the noise where that is
# large, and the likelihood would gain by either. So the zooms see rows whose left-out residuals are
# clipped, and which are weighted by the spread of those. Detail still shows, in runs of one sign.
# The stage also has the standardised `residuals`, and the `tempering` of its log likelihood that
# any remaining heavy tails call for.
without_stray_rows <- function(stage, found, term) {
  problem <- stage$problem
  system <- stage$systems[[1]]
  engines <- likelihood_of(stage, found)$found
  is_bounded <- problem$pooled$is_binary && !is.null(stage$dispersion)
  if (is_bounded || is.null(engines)) {
    return(stage)
  }
  design <- system$design
  roots <- sqrt(design_weights(design))
  residuals <- roots * engines[[1]]$left_out()$residuals
  residuals[!is.finite(residuals)] <- 0
  columns <- problem$terms[[term]]$columns
  sizes <- sqrt(rowMeans(residuals^2))
  scales <- rep_len(mean_deviation(sizes), length(roots))
  if (!isTRUE(scales[1] > 0)) {
    return(stage)
  }
  if (is.null(stage$dispersion)) {
    x <- design$x[, columns, drop = FALSE]
    scales <- local_scales(sizes, x, design$recipe$columns$kind[columns], problem$job)
  }
  # This clips at 2.5 standard deviations, in place of the usual 4.
  kept <- winsorised_about(residuals, 0, 2.5 / 4 * scales)
  design$y <- drop_column(centred_response(stage$model, design) + (kept - residuals) / roots)
  design$offset <- NULL
  stage$model[c("centre", "response_scales")] <- list(0, NULL)
  weights <- (roots / scales)^2
  design$weights <- weights / mean(weights)
  stage$residuals <- residuals[, 1] / scales
  squares <- rowMeans(kept^2) / scales^2
  stage$tempering <- max(stats::var(squares) / mean(squares)^2 / 2, 1)
  with_systems(stage, list(replace(system, "design", list(design))), stage$dispersion)
}

# The standard deviation of normal residuals, from their mean size. A median size would fall to 0
# among many equal responses, such as the zeros among insurance claims.
mean_deviation <- function(residuals) sqrt(pi / 2) * mean(abs(residuals))

local_scales <- function(residuals, x, kinds, job) {
  rows <- scattered(nrow(x), most_noise_rows)
  shares <- rep(1 / ncol(x), ncol(x))
  robust_sds(residuals, mean_deviation, function(clipped) {
    squares <- clipped[rows]^2 / mean(clipped[rows]^2)
    model <- fit_variance_model(squares, x[rows, , drop = FALSE], kinds, shares, 0, job)
    if (!is.null(model)) relative_variances(model, x)
  })
}

# A zoom may no longer be worth its price, once finer ones have taken its place.
without_idle_zooms <- function(stage, found, zooming) {
  search <- stage_search(stage, found$parameters)
  axes <- search_axes(found$parameters, stage$ties, found$theta)
  rows <- which(found$parameters$table$role == "zoom")
  at <- search$try(found$theta, TRUE)
  size <- at$observations * stage$problem$pooled$n_responses / 2
  information <- size * at$curvature(axes) + diag(1e-3, max(axes))
  covariance <- tryCatch(solve(information), error = function(error) NULL)
  best <- found
  dropped <- integer()
  while (!is.null(covariance) && length(dropped) < length(rows)) {
    open <- setdiff(rows, dropped)
    losses <- log(best$theta[open])^2 / (2 * diag(covariance)[axes[open]])
    row <- open[which.min(losses)]
    along <- covariance[, axes[row]] / covariance[axes[row], axes[row]]
    theta <- best$theta * exp(-c(0, along)[axes + 1] * log(best$theta[row]))
    rival <- if (isTRUE(min(losses) < zoom_price)) search$try(replace(theta, c(row, dropped), 1))
    if (!is_better(rival, best, stage, -zoom_price)) {
      break
    }
    covariance <- covariance - outer(along, covariance[axes[row], ])
    dropped <- c(dropped, row)
    best <- rival
  }
  if (length(dropped) == 0) {
    return(found)
  }
  zooms <- replace(found$zooms, "value", best$theta[rows])[!rows %in% dropped, ]
  maximise_zooms(stage, with_zooms(best, zooming, zooms), 2)
}

# The term's form once the zooms that were `found` are a fixed warp, of slope 1 at the median.
learned_form <- function(found, zooming) {
  form <- found$parameters$forms[[zooming$term]]
  form$base_warp <- form$base_warp %||% form$warp
  form[c("warp", "zooms", "levels")] <- list("learned", found$zooms, zooming$levels)
  form$warps <- lapply(zooming$grids, function(grid) as.list(grid$base))
  for (j in unique(found$zooms$column)) {
    grid <- zooming$grids[[j]]
    own <- found$zooms[found$zooms$column == j, ]
    slopes <- zoomed_slopes(zoom_shapes(own, grid$ranks), own$value)
    form$levels[j] <- 1 / slopes[grid$middle]
    form$warps[[j]] <- sloped_warp(grid, grid$slopes * slopes * form$levels[j])
  }
  form
}

# The stage whose nodes, if it has any, crowd where the zooms that were `found` show detail.
with_zoomed_nodes <- function(stage, found, zooming) {
  if (stage$engine != "nodes" || nrow(found$zooms) == 0 || length(zooming$grids) > 1) {
    return(stage)
  }
  forms <- replace(found$parameters$forms, zooming$term, list(learned_form(found, zooming)))
  with_nodes(with_systems(stage, stage$systems, stage$dispersion), forms)
}

# The best evaluation of the `stage` with that form.
with_learned_warp <- function(stage, best, found, zooming) {
  term <- zooming$term
  form <- learned_form(found, zooming)
  table <- found$parameters$table
  rows <- which(table$term == term & table$role == "bandwidth")
  theta <- replace(found$theta, rows, found$theta[rows] * form$levels / zooming$levels)
  parameters <- with_form(best$parameters, stage$problem, term, form)
  maximise(stage, parameters, list(theta[table$role != "zoom"]), 6)
}
