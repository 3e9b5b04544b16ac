#' Candidate bandwidths
#'
#' Gives a fitter a list of bandwidths to choose among, in place of its own search. A plain numeric
#' `bandwidth` would mean one per predictor.
#'
#' @param values Numeric or [difftime] vector, of which each value is tried for all predictors, or a
#'   matrix or data frame with a row per candidate and a column per predictor, as from
#'   [expand.grid()].
#' @return An object for a fitter's `bandwidth` argument.
#' @examples
#' fit <- kernel_ridge(dist ~ speed, cars, bandwidth = bw_grid(c(2, 8, 32, 128)), lambda = 0.01)
#' fit$tuning
#' @export
bw_grid <- function(values) {
  if (is.data.frame(values)) {
    values <- as.matrix(values)
  }
  if (is_timespan(values)) {
    values <- as_difftime(values, "values")
  }
  check_bandwidth(values, "values")
  candidates <- if (is.matrix(values)) asplit(values, 1) else split(values, seq_along(values))
  candidates <- lapply(unname(candidates), if (is.matrix(values)) identity else unname)
  structure(list(candidates = unique(lapply(candidates, check_bandwidth))), class = "kernfit_grid")
}

# A plan says what is left to choose of one kernel. Its `table` is that of `kernel_parameters()`,
# where a fitter may add a row of its own, with these further columns:
#   searched      whether it is searched, in multiples of its `unit`, from `lower` to `upper`;
#   listed        whether it is chosen from the plan's `candidates` for its role;
#   tied          whether it always moves with the like rows of its leaf;
#   spread        how widely its column varies;
#   step          the change in its logarithm that matters about as much as any other's.
# A *setting* is a vector with a value for every row. `spreads` replaces the columns' own.
parameter_plan <- function(kernel, bandwidth, design, search, spreads = NULL) {
  columns <- design$recipe$columns
  table <- kernel_parameters(kernel, columns)
  open <- is.na(table$value) & table$role == "bandwidth"
  if (!is.null(bandwidth) && !any(open)) {
    abort(
      "argument",
      "`bandwidth` is not used, because `kernel` = ",
      kernel_label(kernel),
      " has no bandwidth left to fill. Leave it out."
    )
  }
  plan <- list(kernel = kernel, columns = columns, search = search)
  filled <- function(fill) kernel_parameters(kernel, columns, fill)$value[open]
  if (inherits(bandwidth, "kernfit_grid")) {
    plan$candidates$bandwidth <- lapply(bandwidth$candidates, filled)
    table$value[open] <- plan$candidates$bandwidth[[1]]
  } else if (!is.null(bandwidth)) {
    table$value[open] <- filled(check_bandwidth(bandwidth))
  }
  table$listed <- open & !is.null(plan$candidates)
  table$searched <- is.na(table$value)
  spheres <- sphere_columns(kernel, columns)
  require_latitudes(kernel, columns, design$x)
  table$tied <- logical(length(open))
  for (node in which(lengths(spheres) > 0)) {
    rows <- table$role == "bandwidth" & table$node == node & table$column %in% spheres[[node]]
    table$tied[rows] <- TRUE
  }
  plan$table <- table
  plan <- with_rows(plan, seq_along(open), spread = 1, unit = 1, step = 1, lower = 0, upper = Inf)
  if (!any(table$searched)) {
    return(plan)
  }
  with_spreads(plan, kernel_spreads(kernel, design, spreads %||% column_spreads(design)))
}

# A plan for each of the kernels to choose among. `bandwidth` goes to those that have room for it.
parameter_plans <- function(kernels, bandwidth, design, search, spreads = NULL) {
  is_open <- function(kernel) anyNA(kernel_bandwidths(kernel, design$recipe$columns)$value)
  open <- if (length(kernels) > 1) vapply(kernels, is_open, NA) else TRUE
  given <- lapply(open | !any(open), function(takes) if (takes) bandwidth)
  Map(parameter_plan, kernels, given, list(design), search, list(spreads))
}

has_choice <- function(plans) {
  length(plans) > 1 || any(plans[[1]]$table$searched, plans[[1]]$table$listed)
}

searched_rows <- function(plan, role = "bandwidth") {
  which(plan$table$searched & plan$table$role == role)
}

# Bandwidths are searched in units of their columns' spreads. A constant column gets Inf.
with_spreads <- function(plan, spreads) {
  table <- plan$table
  spread <- replace(spreads[table$column], is.na(table$column), 1)
  constant <- intersect(searched_rows(plan), which(spread == 0))
  plan$constant <- unique(plan$columns$name[table$column[constant]])
  plan <- with_rows(plan, table$searched, value = 1)
  plan <- with_rows(plan, constant, searched = FALSE, value = Inf)
  rows <- searched_rows(plan)
  if (plan$search == "common") {
    root_mean_square <- function(v) norm(cbind(v), "F") / sqrt(length(v))
    spread[rows] <- stats::ave(spread[rows], table$node[rows], FUN = root_mean_square)
  }
  plan$table$spread <- spread
  with_rows(plan, rows, unit = spread[rows], value = spread[rows])
}

# The plan with new values, given by column, in some `rows` of its table.
with_rows <- function(plan, rows, ...) {
  values <- list(...)
  for (name in names(values)) {
    plan$table[[name]][rows] <- values[[name]]
  }
  plan
}

# A role is scanned at the multiples `scan` of its `unit`, and refined between two others.
with_range <- function(plan, role, scan, lower, upper, unit = NULL) {
  rows <- searched_rows(plan, role)
  unit <- unit %||% plan$table$unit[rows]
  plan$scan[[role]] <- scan
  with_rows(plan, rows, unit = unit, value = unit, lower = lower * unit, upper = upper * unit)
}

log_grid <- function(from, to, points) exp(seq(log(from), log(to), length.out = points))

# The plan with a row for a fitter's own parameter: one number, candidates, or NULL to search.
with_parameter <- function(plan, role, values, step) {
  row <- sum(plan$table$role != role) + 1
  plan$candidates[[role]] <- if (length(values) > 1) as.list(values)
  plan <- with_rows(plan, row, role = role, node = 1L, column = NA, value = c(values, 1)[1])
  plan <- with_rows(plan, row, searched = is.null(values), listed = length(values) > 1)
  with_rows(plan, row, tied = FALSE, spread = 1, unit = 1, step = step, lower = 0, upper = Inf)
}

planned_kernel <- function(plan, setting = plan$table$value) {
  with_parameters(plan$kernel, plan$columns, setting, plan$table$role)
}

# The bandwidths at which the mean squared distance between rows is 2, for the searched rows.
typical_bandwidths <- function(plan) {
  rows <- searched_rows(plan)
  node <- plan$table$node[rows]
  plan$table$spread[rows] * sqrt(tabulate(node)[node])
}

# Pixels that are nearly always blank have a tiny spread, which would make each of them count as
# much as one that carries the picture. Their ranges treat them alike. The result lists the typical
# bandwidths in those proportions, or is empty where they are much the same as the spreads'.
range_bandwidths <- function(plan, design) {
  rows <- searched_rows(plan)
  ranges <- neighbor_units(design, "range")[plan$table$column[rows]]
  ratios <- plan$table$spread[rows] / ranges
  # Longitude and latitude share a bandwidth in kilometres, whatever their ranges in degrees.
  on_sphere <- plan$table$tied[rows]
  ratios[on_sphere] <- if (all(on_sphere)) 1 else stats::median(ratios[!on_sphere])
  ranges[on_sphere] <- (plan$table$spread[rows] / ratios)[on_sphere]
  if (max(ratios) > 3 * min(ratios)) list(unname(ranges) * sqrt(sum(ratios^2)))
}

# Every combination of the scanned multiples. The last role changes fastest, so that trials in a row
# share their kernel.
scanned_settings <- function(plan, setting = plan$table$value, roles = names(plan$scan)) {
  settings <- list(setting)
  for (role in roles) {
    rows <- searched_rows(plan, role)
    values <- lapply(plan$scan[[role]], `*`, plan$table$unit[rows])
    settings <- unique(combined_settings(settings, rows, values))
  }
  settings
}

combined_settings <- function(settings, rows, values) {
  do.call(c, lapply(settings, function(setting) lapply(values, replace, x = setting, list = rows)))
}

# The axis along which each row moves, or 0 where it stays. Bandwidths move together within a
# `"leaf"`, or `"each"` alone unless they are `tied`, and so do stretches.
search_axes <- function(plan, ties = "leaf", setting = plan$table$value) {
  table <- plan$table
  moves <- table$searched & is.finite(setting)
  keys <- seq_along(moves)
  tied <- table$role %in% c("bandwidth", "stretch") & ties == "leaf" | table$tied
  keys[tied] <- -2 * table$node[tied] - (table$role[tied] == "stretch")
  moves * match(keys, unique(keys[moves]), 0)
}

# The names of the rows in `fit$tuning`.
parameter_names <- function(plan) {
  table <- plan$table
  several <- table$role %in% table$role[duplicated(table$role)]
  names <- table$role
  numbered <- table$role %in% table$role[table$node > 1]
  names[numbered] <- paste0(names, table$node)[numbered]
  named <- several & !is.na(table$column)
  replace(names, named, paste0(names, ".", plan$columns$name[table$column])[named])
}

announce_constant_columns <- function(plan) {
  if (length(plan$constant) > 0) {
    one <- length(plan$constant) == 1
    inform(
      "constant",
      list_names(plan$constant),
      if (one) " is" else " are",
      " constant, so ",
      if (one) "its" else "their",
      " bandwidth is Inf."
    )
  }
}
