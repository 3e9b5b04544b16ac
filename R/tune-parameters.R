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

# A *parameter table* says what is left to choose of one `kernel`. Its `table` is that of
# `kernel_parameters()`, where a fitter may add rows of its own, with these further columns:
#   searched      whether the parameter is searched, in multiples of its `unit`, from `lower` to
#                 `upper`;
#   listed        whether it is chosen from the `candidates` for its role;
#   tied          whether it always moves with the other tied rows of its role and leaf;
#   spread        how widely its column varies;
#   step          the change in its logarithm that matters about as much as any other's.
# A parameter vector, `theta`, has a value for every row. `spreads` replaces the columns' own.
parameter_table <- function(kernel, bandwidth, design, search, spreads = NULL) {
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
  parameters <- list(kernel = kernel, columns = columns, search = search)
  filled <- function(fill) kernel_parameters(kernel, columns, fill)$value[open]
  if (inherits(bandwidth, "kernfit_grid")) {
    parameters$candidates$bandwidth <- lapply(bandwidth$candidates, filled)
    table$value[open] <- parameters$candidates$bandwidth[[1]]
  } else if (!is.null(bandwidth)) {
    table$value[open] <- filled(check_bandwidth(bandwidth))
  }
  table$listed <- open & !is.null(parameters$candidates)
  table$searched <- is.na(table$value)
  spheres <- if (may_be_on_sphere(kernel, columns)) sphere_columns(kernel, columns)
  if (length(spheres) > 0) {
    require_latitudes(kernel, columns, design$x)
  }
  table$tied <- logical(length(open))
  for (node in which(lengths(spheres) > 0)) {
    rows <- table$role == "bandwidth" & table$node == node & table$column %in% spheres[[node]]
    table$tied[rows] <- TRUE
  }
  parameters$table <- table
  parameters <- with_rows(
    parameters,
    seq_along(open),
    spread = 1,
    unit = 1,
    step = 1,
    lower = 0,
    upper = Inf
  )
  if (!any(table$searched)) {
    return(parameters)
  }
  spreads <- spreads %||% column_spreads(design)
  with_spreads(
    parameters,
    if (length(spheres) > 0) kernel_spreads(kernel, design, spreads) else spreads
  )
}

# A parameter table for each of the kernels to choose among. `bandwidth` goes to those that have
# room for it.
parameter_tables <- function(kernels, bandwidth, design, search, spreads = NULL) {
  is_open <- function(kernel) anyNA(kernel_bandwidths(kernel, design$recipe$columns)$value)
  open <- if (length(kernels) > 1) vapply(kernels, is_open, NA) else TRUE
  given <- lapply(open | !any(open), function(takes) if (takes) bandwidth)
  Map(parameter_table, kernels, given, list(design), search, list(spreads))
}

has_choice <- function(tables) {
  length(tables) > 1 || any(tables[[1]]$table$searched, tables[[1]]$table$listed)
}

searched_rows <- function(parameters, role = "bandwidth") {
  which(parameters$table$searched & parameters$table$role == role)
}

# Bandwidths are searched in units of their columns' spreads. A constant column gets Inf.
with_spreads <- function(parameters, spreads) {
  table <- parameters$table
  spread <- replace(spreads[table$column], is.na(table$column), 1)
  constant <- intersect(searched_rows(parameters), which(spread == 0))
  labels <- table$column[constant] %in% attr(spreads, "labels")
  parameters$constant <- unique(parameters$columns$name[table$column[constant[!labels]]])
  parameters$labels <- unique(parameters$columns$name[table$column[constant[labels]]])
  parameters <- with_rows(parameters, table$searched, value = 1)
  parameters <- with_rows(parameters, constant, searched = FALSE, value = Inf)
  rows <- searched_rows(parameters)
  if (parameters$search == "common") {
    root_mean_square <- function(v) norm(cbind(v), "F") / sqrt(length(v))
    spread[rows] <- stats::ave(spread[rows], table$node[rows], FUN = root_mean_square)
  }
  parameters$table$spread <- spread
  with_rows(parameters, rows, unit = spread[rows], value = spread[rows])
}

# The parameter table with new values, given by column, in some of its `rows`.
with_rows <- function(parameters, rows, ...) {
  values <- list(...)
  for (name in names(values)) {
    parameters$table[[name]][rows] <- values[[name]]
  }
  parameters
}

# A role is scanned at the multiples `scan` of its `unit`, and refined between two others.
with_range <- function(parameters, role, scan, lower, upper, unit = NULL) {
  rows <- searched_rows(parameters, role)
  unit <- unit %||% parameters$table$unit[rows]
  parameters$scan[[role]] <- scan
  with_rows(parameters, rows, unit = unit, value = unit, lower = lower * unit, upper = upper * unit)
}

log_grid <- function(from, to, points) exp(seq(log(from), log(to), length.out = points))

# The parameter table with a row for a fitter's own parameter: one number, candidates, or NULL to
# search.
with_parameter <- function(parameters, role, values, step) {
  row <- match(role, parameters$table$role, length(parameters$table$role) + 1)
  parameters$candidates[[role]] <- if (length(values) > 1) as.list(values)
  parameters <- with_rows(
    parameters,
    row,
    role = role,
    node = 1L,
    column = NA,
    value = c(values, 1)[1]
  )
  parameters <- with_rows(parameters, row, searched = is.null(values), listed = length(values) > 1)
  with_rows(
    parameters,
    row,
    tied = FALSE,
    spread = 1,
    unit = 1,
    step = step,
    lower = 0,
    upper = Inf
  )
}

kernel_at <- function(parameters, theta = parameters$table$value) {
  with_parameters(parameters$kernel, parameters$columns, theta, parameters$table$role)
}

# The bandwidths at which the mean squared distance between rows is 2, for the searched rows.
typical_bandwidths <- function(parameters) {
  rows <- searched_rows(parameters)
  node <- parameters$table$node[rows]
  parameters$table$spread[rows] * sqrt(tabulate(node)[node])
}

# Pixels that are nearly always blank have a tiny spread, which would make each of them count as
# much as one that carries the picture. Their ranges treat them alike. The result lists the typical
# bandwidths in those proportions, or is empty where they are much the same as the spreads'.
range_bandwidths <- function(parameters, design) {
  rows <- searched_rows(parameters)
  ranges <- neighbor_units(design, "range")[parameters$table$column[rows]]
  ratios <- parameters$table$spread[rows] / ranges
  # Longitude and latitude share a bandwidth in kilometres, whatever their ranges in degrees.
  on_sphere <- parameters$table$tied[rows]
  ratios[on_sphere] <- if (all(on_sphere)) 1 else stats::median(ratios[!on_sphere])
  ranges[on_sphere] <- (parameters$table$spread[rows] / ratios)[on_sphere]
  if (max(ratios) > 3 * min(ratios)) list(unname(ranges) * sqrt(sum(ratios^2)))
}

# Every combination of the scanned multiples. The last role changes fastest, so that evaluations in
# a row share their kernel.
grid_thetas <- function(
  parameters,
  theta = parameters$table$value,
  roles = names(parameters$scan)
) {
  thetas <- list(theta)
  for (role in intersect(roles, parameters$table$role[parameters$table$searched])) {
    rows <- searched_rows(parameters, role)
    values <- lapply(parameters$scan[[role]], `*`, parameters$table$unit[rows])
    thetas <- unique(combined_thetas(thetas, rows, values))
  }
  thetas
}

combined_thetas <- function(thetas, rows, values) {
  do.call(c, lapply(thetas, function(theta) lapply(values, replace, x = theta, list = rows)))
}

# The axis along which each row moves, or 0 where it stays. Bandwidths move together within a
# `"leaf"`, or `"each"` alone unless they are `tied`, and so do stretches. With `"lambda"`, only
# that moves.
search_axes <- function(parameters, ties = "leaf", theta = parameters$table$value) {
  table <- parameters$table
  moves <- table$searched & is.finite(theta) & (ties != "lambda" | table$role == "lambda")
  keys <- seq_along(moves)
  tied <- table$role %in% c("bandwidth", "stretch") & ties == "leaf" | table$tied
  keys[tied] <- -2 * table$node[tied] - (table$role[tied] == "stretch")
  moves * match(keys, unique(keys[moves]), 0)
}

# A matrix with a column for each of the `axes`, which sums the `columns` that move along it.
along_axes <- function(columns, axes) {
  moving <- which(axes > 0)
  columns <- columns[, moving, drop = FALSE]
  if (anyDuplicated(axes[moving])) unname(t(rowsum(t(columns), axes[moving]))) else columns
}

# The names of the rows in `fit$tuning`.
parameter_names <- function(parameters) {
  table <- parameters$table
  several <- table$role %in% table$role[duplicated(table$role)]
  names <- table$role
  numbered <- table$role %in% table$role[table$node > 1]
  names[numbered] <- paste0(names, table$node)[numbered]
  named <- several & !is.na(table$column)
  replace(names, named, paste0(names, ".", parameters$columns$name[table$column])[named])
}

announce_constant_columns <- function(parameters) {
  for (name in parameters$labels) {
    inform("constant", "`", name, "` only names the rows, so its bandwidth is Inf.")
  }
  if (length(parameters$constant) > 0) {
    one <- length(parameters$constant) == 1
    inform(
      "constant",
      list_names(parameters$constant),
      if (one) " is" else " are",
      " constant, so ",
      if (one) "its" else "their",
      " bandwidth is Inf."
    )
  }
}
