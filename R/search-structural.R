# What the one search (R/search-levels.R) needs for a structural kernel: where its parameters lie,
# their prior, its stages, and the move that drops the parts which the data do not support.

# The prior on the logarithm of each kind of parameter over its unit: Student's t with this `centre`
# and `scale`. The ranges of the trend and the level are in spans of the series, that of the swings
# in steps, a season's shape in radians and its drift in cycles. The other rows are variances, as
# shares of the response's. A short series says little about any of these, so the prior matters: it
# expects a level that wanders, a slope that fades, and a season that hardly changes.
structural_priors <- rbind(
  trend_range = c(centre = -0.3, scale = 1),
  level_range = c(-0.5, 1),
  swings_range = c(1, 1.5),
  shape = c(0, 1),
  drift = c(4, 1),
  trend = c(-1.5, 1.5),
  line = c(-1.5, 1.5),
  level = c(-1, 1.5),
  swings = c(-2.5, 2),
  season = c(-2, 2),
  noise = c(-2.5, 2)
)
structural_prior_df <- 8

# A swing that lasts for more than this share of the series is a shift in its level.
longest_swing <- 0.1

# The table of `ridge_parameters()` with a range for every parameter that is searched.
with_structural_ranges <- function(parameters, problem) {
  kernel <- parameters$kernel
  rows <- structural_rows(kernel)
  column <- structural_column(kernel, problem$design)
  require_one_time(stats::na.omit(column))
  times <- sort(unique(problem$design$x[, column]))
  span <- times[length(times)] - times[1]
  step <- stats::median(diff(times))
  periods <- numeric(length(kernel$parts))
  periods[part_roles(kernel) == "season"] <- vapply(kernel_seasons(kernel), `[[`, 0, "period")
  limits <- function(kind, period) {
    switch(
      kind,
      trend_range = c(span, min(2 * step, span / 10), 100 * span),
      level_range = c(span, longest_swing * span, 100 * span),
      swings_range = c(step, step / 4, max(longest_swing * span, step)),
      shape = period / (2 * pi) * c(1, 1e-3, 100),
      # A pattern that does not outlast two cycles is no season.
      drift = period * c(1, 2, 1e8),
      c(1, 1e-8, 1)
    )
  }
  limits <- mapply(limits, rows$kind, periods[rows$part], USE.NAMES = FALSE)
  centres <- structural_priors[rows$kind, "centre"] -
    structural_priors["noise", "centre"] * rows$kind %in% part_roles(kernel)
  open <- which(parameters$table$searched[seq_along(rows$kind)])
  parameters <- with_rows(
    parameters,
    open,
    unit = limits[1, open],
    lower = limits[2, open],
    upper = limits[3, open],
    value = (limits[1, ] * exp(centres))[open]
  )
  with_lambda_range(parameters, problem)
}

# The kernel's mean diagonal, near enough: every part has 1.
structural_size <- function(kernel) sum(vapply(kernel$parts, `[[`, 0, "multiple"))

# As `ridge_prior()`. The search sees each variance only over the noise's, so the noise's own share
# is whichever the prior likes best.
structural_prior <- function(parameters, n_values) {
  table <- parameters$table
  kinds <- structural_rows(parameters$kernel)$kind
  rows <- which(table$searched[seq_along(kinds)])
  scales <- structural_priors[c(kinds[rows], "noise"), , drop = FALSE]
  is_variance <- c(table$role[rows] == "weight", TRUE)
  df <- structural_prior_df
  own <- seq_along(rows)
  function(theta) {
    away <- c(log(theta[rows] / table$unit[rows]), 0) - scales[, "centre"]
    precisions <- 1 / scales[, "scale"]^2
    for (round in 1:20) {
      shared <- precisions * is_variance
      away <- away - is_variance * sum(shared * away) / sum(shared)
      precisions <- (df + 1) / (df * scales[, "scale"]^2 + away^2)
    }
    curvature <- function(axes) {
      square <- diag(precisions[own], length(own)) - tcrossprod(shared[own]) / sum(shared)
      along <- outer(axes[rows], seq_len(max(axes)), `==`)
      2 / n_values * crossprod(along, square %*% along)
    }
    list(
      value = (df + 1) * sum(log1p((away / scales[, "scale"])^2 / df)) / n_values,
      gradient = `[<-`(numeric(length(theta)), rows, 2 / n_values * (precisions * away)[own]),
      curvature = curvature
    )
  }
}

# A row costs the square of the states. The parts are chosen on as many rows as are quick, and a few
# last steps take more.
structural_stages <- function(problem) {
  n_rows <- nrow(problem$pooled$design$x)
  sizes <- structural_sizes(structural_states(problem$terms[[1]]$kernel))
  sizes <- unique(pmin(if (is_least_squares(problem$model)) sizes else sizes[1], n_rows))
  lapply(sizes, function(size) {
    is_first <- size == sizes[1]
    stage <- new_stage(problem, "exact", steps = if (is_first) 30 else 4)
    if (size < n_rows) {
      column <- structural_column(problem$terms[[1]]$kernel, stage$design)
      rows <- runs_of_times(stage$design$x[, column], size)
      stage$design <- tuning_part(stage$design, NULL, rows)$design
      stage <- with_systems(stage, list(list(design = stage$design, precision = 1)))
    }
    c(stage, if (is_first) list(moves = c(drop_parts)))
  })
}

# About `size` rows in runs, which show the swings, scattered over the series to show its trend and
# its long seasons. A third of them are the latest, on which a forecast rests. Rows that tie in time
# stay together.
runs_of_times <- function(times, size) {
  knots <- match(times, sort(unique(times)))
  wanted <- ceiling(size * max(knots) / length(knots))
  run <- max(wanted %/% 100, 1)
  starts <- scattered(max(knots), (2 * wanted / 3) %/% run)
  which(knots > max(knots) - wanted / 3 | knots %in% outer(starts, seq_len(run) - 1, `+`))
}

# A move (R/search-moves.R). The swings and each season stay only if the likelihood gains their
# price by them. Kernels with other parts have other priors, so the prior has no say in that.
drop_parts <- function(stage, best, term) {
  log_likelihood <- function(found) {
    per_value <- if (is.null(stage$dispersion)) log(found$score) else found$score
    -per_value * found$observations * stage$problem$pooled$n_responses / 2
  }
  table <- best$parameters$table
  roles <- part_roles(best$parameters$kernel)
  is_open <- table$searched[table$role == "weight"] & roles %in% c("swings", "season")
  for (part in rev(which(is_open))) {
    price <- part_price(roles[part], length(stage$design$periods) > 0, best$observations)
    parameters <- best$parameters
    gone <- which(structural_rows(parameters$kernel)$part == part)
    parameters$kernel$parts[[part]] <- NULL
    parameters$table <- lapply(parameters$table, `[`, -gone)
    goal <- objective_to_beat(best, stage, -price)
    rival <- maximise(c(stage, goal = goal), parameters, list(best$theta[-gone]), 10)
    if (isTRUE(log_likelihood(rival) > log_likelihood(best) - price)) {
      best <- maximise(stage, parameters, list(rival$theta))
    }
  }
  best
}

# The price of swings is `noise_price` for two parameters. A `ts` states its season, so a short one
# needs less evidence for it than dates do. A long series would show a season that mattered.
part_price <- function(role, is_stated, n_rows) {
  if (role == "swings") {
    stats::qchisq(0.99, 2) / 2
  } else if (is_stated) {
    min(max(n_rows / 150, 1), noise_price)
  } else {
    noise_price
  }
}
