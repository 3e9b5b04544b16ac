# The kernel of a structural time series (Harvey 1989), which ridge's default gives to a `ts` or to
# dates. It is an ordinary sum of multiples, each of which has a `role`. At a distance d in time:
#   trend    a Matern 3/2 kernel: a slope that changes slowly;
#   line     a straight line, which a forecast follows once the trend's own slope has faded;
#   level    exp(-d / h) with a long range h: shifts that last;
#   swings   the same with a short range (see R/noise-swings.R);
#   season   for each of them, a periodic kernel times exp(-d / h), so that its shape may drift.
# Every part is Markov in a few states, so R/solver-structural.R takes linear time.

# With every weight and bandwidth left to choose. `seasons` are those of R/design-seasons.R, and
# `times` are the design's.
structural_kernel <- function(design, column, seasons, swings) {
  times <- design$x[, column]
  name <- if (ncol(design$x) > 1) design$recipe$columns$name[column]
  part <- function(role, kernel) {
    kernel <- if (is.null(name)) kernel else k_on(kernel, name)
    compose_kernel("multiple", list(kernel), multiple = NA_real_, role = role)
  }
  line <- new_kernel(
    "line",
    FALSE,
    TRUE,
    centre = mean(range(times)),
    reach = diff(range(times)) / sqrt(12),
    class = "kernfit_line"
  )
  season_part <- function(season) {
    leaf <- new_kernel("season", FALSE, TRUE, bandwidth = NULL, cycle = season)
    class(leaf) <- c("kernfit_season", "kernfit_distance", class(leaf))
    part("season", leaf * k_exponential())
  }
  parts <- c(
    list(part("trend", k_matern(nu = 1.5)), part("line", line), part("level", k_exponential())),
    if (swings) list(part("swings", k_exponential())),
    lapply(seasons, season_part)
  )
  compose_kernel("sum", parts, along = name, class = "kernfit_structural")
}

is_structural <- function(kernel) inherits(kernel, "kernfit_structural")

part_roles <- function(kernel) vapply(kernel$parts, `[[`, "", "role")

# The design column that holds the time, or NA.
structural_column <- function(kernel, design) {
  if (is.null(kernel$along)) {
    if (ncol(design$x) == 1) 1L else NA
  } else {
    match(kernel$along, design$recipe$columns$name)
  }
}

require_one_time <- function(columns) {
  if (length(columns) != 1) {
    abort(
      "kernel",
      "`kernel` is that of a time series, and needs one predictor. Name the time with `k_on()`, ",
      "or write `k(time, kernel = )`."
    )
  }
}

kernel_seasons <- function(kernel) {
  parts <- kernel$parts[part_roles(kernel) == "season"]
  lapply(parts, function(part) kernel_leaves(part)[[1]]$cycle)
}

# What each row of `kernel_parameters()` is: its `kind`, and the number of its `part`.
structural_rows <- function(kernel) {
  roles <- part_roles(kernel)
  kinds <- list(trend = "trend_range", level = "level_range", swings = "swings_range")
  kinds <- c(kinds, list(season = c("shape", "drift")))[roles]
  list(
    kind = c(unlist(kinds, use.names = FALSE), roles),
    part = c(rep(seq_along(roles), lengths(kinds)), seq_along(roles))
  )
}

# Each harmonic's `shares` of a season's variance, and their logarithms' `slopes` in that of the
# bandwidth. They are the spectrum of a Matern 3/2 kernel on a circle: level for a narrow bandwidth,
# which allows a peak in one month, and nearly all in the first harmonic for a wide one.
harmonic_shares <- function(season, bandwidth) {
  squares <- (2 * pi * season$harmonics * min(bandwidth / season$period, 1e6))^2 / 3
  shares <- (1 + squares)^-2
  shares <- shares / sum(shares)
  slopes <- -4 * squares / (1 + squares)
  list(shares = shares, slopes = slopes - sum(shares * slopes))
}

# The cosine and the sine of each of these `harmonics` of a season, as columns.
season_waves <- function(season, times, harmonics = season$harmonics) {
  angles <- 2 * pi * outer(season_phases(season, times), harmonics)
  cbind(cos(angles), sin(angles))
}

#' @export
leaf_spec.kernfit_season <- function(leaf, place) {
  shares <- harmonic_shares(leaf$cycle, 1 / leaf_scales(leaf, place))$shares
  values <- function(x, z) {
    waves <- season_waves(leaf$cycle, c(x))
    tcrossprod(scale_columns(waves, c(shares, shares)), season_waves(leaf$cycle, c(z)))
  }
  refuse_slopes <- function() {
    abort("unsupported", "A season has slopes only in a fit with no other `k()` term or `solver`.")
  }
  list(type = "callback", columns = place$index, values = values, refuse_slopes = refuse_slopes)
}

#' @export
leaf_spec.kernfit_line <- function(leaf, place) {
  require_one_time(place$index)
  series_spec(c(linear_spec(place), origins = leaf$centre), c(0, 1 / leaf$reach^2))
}

#' @export
leaf_formula.kernfit_season <- function(leaf) {
  paste(
    "a weighted mean of cos(2 pi j (x - z) / period) over its harmonics j, whose weights fall as",
    "(1 + (2 pi j bandwidth / period)^2 / 3)^-2"
  )
}

#' @export
leaf_formula.kernfit_line <- function(leaf) "(x - centre) (z - centre) / reach^2"

# The trend's, so that a fit has one bandwidth for its one predictor.
#' @export
bandwidth.kernfit_structural <- function(object, ...) bandwidth(object$parts[[1]], ...)

# The parts by name, as in "trend + line + level + yearly season".
structural_label <- function(kernel) {
  labels <- part_roles(kernel)
  labels[labels == "season"] <- vapply(kernel_seasons(kernel), `[[`, "", "label")
  paste(labels, collapse = " + ")
}

# The line of `print()` that says which seasons a fit has.
seasons_fact <- function(kernel) {
  names <- if (is_structural(kernel)) {
    vapply(kernel_seasons(kernel), `[[`, "", "name")
  } else {
    unique(vapply(season_leaves(kernel), `[[`, "", "season"))
  }
  if (length(names) > 0) {
    c(Seasons = list_names(names, quote = ""))
  } else if (is_structural(kernel)) {
    c(Seasons = "none found")
  }
}
