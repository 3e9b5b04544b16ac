# Local fits of some data at one setting, from src/smooth.

# `setting` has a `kernel` with its bandwidths, a `degree` and, where the bandwidths are the units
# of a distance to the neighbours, their number `neighbors`. A fit's comes from `fit_setting()`.
new_smoother <- function(data, setting, job) {
  local <- local_kernel(setting$kernel, data$columns)
  reach <- if (is.null(local$spec)) local else composed_reach(setting$kernel, data$columns)
  axes <- which(data$columns$kind == "numeric" & reach$scales > 0)
  spreads <- data$spreads[axes]
  units <- 1 / reach$scales[axes]
  wide <- units > 2 * spreads & spreads > 0
  units[wide] <- 2 * spreads[wide]
  powers <- basis_powers(
    data$highest[axes],
    setting$degree,
    setting$mixed_degree %||% setting$degree
  )
  require_memory(
    8 * (2 * ncol(powers) + length(axes) + ncol(data$totals) + 8) * nrow(data$points),
    job,
    paste("A local fit with", count_of(ncol(powers), "term")),
    "Use a lower `degree` or fewer rows"
  )
  list(
    local = local,
    points = data$points,
    totals = data$totals,
    offsets = data$offsets,
    axes = axes,
    units = units,
    periods = reach$periods[axes],
    powers = powers,
    family = if (!is_least_squares(data) && !has_loss(data)) family_codes(data$family, data$totals),
    tilts = if (has_loss(data)) data$band$asymmetries,
    widths = data$band$widths,
    tolerance = sum_tolerance(job, length(data$point)),
    protects = is_protected(setting$kernel),
    least_rows = setting$kernel[["least_rows"]] %||% 0,
    row_weight = data$row_weight
  )
}

# For each column, one over the narrowest bandwidth that any part gives it, or 0 if no part sees
# it; and its period, if every part that sees it has the same.
composed_reach <- function(kernel, columns) {
  count <- length(columns$name)
  scales <- numeric(count)
  periods <- rep(NA_real_, count)
  map_leaves(kernel, columns, function(leaf, index) {
    own <- if (has_bandwidth(leaf)) 1 / per_column(leaf$bandwidth, index, columns) else 1e-100
    period <- per_column(leaf$period %||% 0, index, columns, "period")
    sphere <- sphere_places(leaf, index, columns)
    own[sphere] <- own[sphere] * kilometres_per_degree
    period[sphere] <- c(360, 0)[seq_along(sphere)]
    scales[index] <<- pmax(scales[index], pmin(own, .Machine$double.xmax))
    periods[index] <<- ifelse(is.na(periods[index]) | periods[index] == period, period, 0)
    leaf
  })
  list(scales = scales, periods = periods)
}

# The exponents of the polynomial's terms, one term per column, in rising degree. No axis passes
# its `highest` power, and past `mixed_degree` there are only the powers of single axes.
basis_powers <- function(highest, degree, mixed_degree = degree) {
  if (length(highest) == 1) {
    return(matrix(0:min(degree, highest), 1))
  }
  last <- powers <- matrix(0L, length(highest), 1)
  for (level in seq_len(if (length(highest) > 0) degree else 0)) {
    raised <- lapply(seq_along(highest), function(axis) {
      others <- if (level > mixed_degree) -axis else -seq_len(axis)
      open <- colSums(last[others, , drop = FALSE]) == 0 & last[axis, ] < highest[axis]
      terms <- last[, open, drop = FALSE]
      terms[axis, ] <- terms[axis, ] + 1L
      terms
    })
    last <- do.call(cbind, raised)
    powers <- cbind(powers, last)
  }
  powers
}

# The local fits at the rows of `at`, on the standardised scale. `wanted` names any of
# "influences", "slopes", "weights" and "support"; `noise` asks for variances. These are
# described in src/smooth/smoother.h.
local_fits <- function(data, setting, at, job, wanted = NULL, noise = NULL) {
  grid <- if (nrow(at) > 0) likelihood_grid(data, setting, job)
  fits <- if (!is.null(grid)) fits_on_grid(data, setting, at, job, wanted, noise, grid)
  if (is.null(fits)) {
    return(exact_fits(data, setting, at, job, wanted, noise))
  }
  if (length(fits$open) > 0) {
    rest <- exact_fits(data, setting, at[fits$open, , drop = FALSE], job, wanted, noise)
    for (part in setdiff(names(rest), "axes")) {
      fits[[part]][fits$open, ] <- rest[[part]]
    }
  }
  fits
}

exact_fits <- function(data, setting, at, job, wanted, noise) {
  smoother <- new_smoother(data, setting, job)
  multiples <- neighbor_multiples(data, setting, at, job)
  wanted <- c("influences", "slopes", "weights", "support") %in% wanted
  c(core_fit_locally(smoother, at, multiples, wanted, noise, job), smoother["axes"])
}

# What leaving out each of the sorted `rows` takes from the data: one copy of itself, or its group
# of duplicates.
# `row` gives each row's omission, and is NULL if they match one to one.
omissions_of <- function(data, rows = NULL, groups = NULL) {
  if (is.null(groups)) {
    take <- function(values) if (is.null(rows)) values else take_rows(values, rows)
    terms <- if (is.null(data$counts)) data$terms else data$terms / data$counts
    return(list(point = take(data$point), totals = take(terms)))
  }
  groups <- groups[data$order]
  rows <- rows %||% seq_along(groups)
  leaders <- rows[!duplicated(groups[rows])]
  list(
    point = data$point[leaders],
    totals = rowsum(data$terms, groups)[groups[leaders], , drop = FALSE],
    row = match(groups[rows], groups[leaders])
  )
}

# The estimate of each omitted row from the rest. `n_parameters` asks for that many gradients too.
fits_leaving_out <- function(data, setting, omissions, job, n_parameters = 0L) {
  grid <- likelihood_grid(data, setting, job)
  fits <- if (!is.null(grid)) leave_out_on_grid(data, setting, omissions, job, grid)
  if (is.null(fits)) {
    fits <- refits_leaving_out(data, setting, omissions, job, n_parameters)
  } else if (length(fits$open) > 0) {
    rest <- lapply(omissions[c("point", "totals")], take_rows, fits$open)
    fits$estimates[fits$open, ] <- refits_leaving_out(data, setting, rest, job, 0L)$estimates
  }
  if (!is.null(omissions$row)) {
    fits$estimates <- fits$estimates[omissions$row, , drop = FALSE]
  }
  fits
}

refits_leaving_out <- function(data, setting, omissions, job, n_parameters) {
  multiples <- if (!is.null(setting$neighbors)) {
    neighbor_multiples(data, setting, data$points[omissions$point, , drop = FALSE], job, TRUE)
  }
  smoother <- new_smoother(data, setting, job)
  core_fit_leaving_out(smoother, omissions$point, omissions$totals, multiples, n_parameters, job)
}

neighbor_multiples <- function(data, setting, at, job, leave_out = FALSE) {
  if (is.null(setting$neighbors)) {
    return(NULL)
  }
  kernel <- setting$kernel
  periods <- local_kernel(kernel, data$columns)$periods
  x <- data$points[data$point, , drop = FALSE]
  index <- neighbor_index(x, data$columns, kernel$bandwidth, periods, data$counts)
  # Rounding must not push the k-th neighbour out of a box.
  margin <- if (kernel$type == "box") 1 + 1e-10 else 1
  margin * neighbor_bandwidths(index, setting$neighbors, job, at, leave_out)
}
