# What a density chooses beside its bandwidths: a bound at 0 for a column that is never negative,
# and a warp for one with a long tail (R/density-warps.R). The fit's kernel holds both as its
# `density_scale`, so that they travel with `fit$kernel` and `bandwidth(fit)`:
#   nonnegative  for each column, whether it got the bound;
#   warps        for each bandwidth, its warp or NULL.

# What the call leaves open. `may_bound` has a value for each column, `may_warp` is one value, and
# `warps` are those that an earlier fit's kernel or bandwidth carries.
scale_request <- function(design, kernels, bandwidth, bounds, transform, logged) {
  names <- design$recipe$columns$name
  open <- is.null(bandwidth) && all(lengths(lapply(kernels, `[[`, "bandwidth")) == 0)
  carried <- if (!open && length(kernels) == 1) {
    attr(bandwidth, "density_scale") %||% kernels[[1]]$density_scale
  }
  wanted <- if (open) seq_along(names) else which(in_order_of(carried$nonnegative, names) %in% TRUE)
  wanted <- if (is.null(bounds)) setdiff(wanted, which(logged %||% FALSE))
  list(
    may_bound = seq_along(names) %in% Filter(function(j) is_never_negative(design, j), wanted),
    may_warp = open && is.null(transform),
    warps = if (is.null(transform)) carried_warps(carried$warps, design, bounds)
  )
}

# An earlier fit's `warps`, with any trend's columns renumbered for this design. A trend needs its
# own response and predictors, and allows no upper bound.
carried_warps <- function(warps, design, bounds) {
  if (is.null(trend_of(warps))) {
    return(warps)
  }
  places <- match(names(warps), design$recipe$columns$name)
  same <- is_conditional(design) && setequal(places, seq_len(ncol(design$x))) && places[1] == 1
  if (!same || any(is.finite(bounds[2, ]))) {
    warn(
      "argument",
      "The bandwidths were chosen for the errors about a trend, which this fit cannot use: it has ",
      if (same) "an upper bound" else "other variables",
      ". Leave out `bandwidth` and `kernel` to choose them anew."
    )
    return(NULL)
  }
  renumber <- function(curve) replace(curve, "column", places[curve$column])
  warps[[1]]$trend <- lapply(warps[[1]]$trend, renumber)
  warps
}

without_density_scale <- function(bandwidth) {
  if (is.null(attr(bandwidth, "density_scale"))) {
    return(bandwidth)
  }
  structure(unclass(bandwidth), density_scale = NULL)
}

# A sample of shards holds each column's extremes, so it answers for all the rows.
is_never_negative <- function(design, j) {
  (j == 1 || !is_conditional(design)) && is_amount(design, j) && min(column_of(design, j)) >= 0
}

# Column `j`. A design of one column returns its matrix, which spares a copy.
column_of <- function(design, j) if (ncol(design$x) == 1) design$x else design$x[, j]

# Carried values are matched as bandwidths are: by name, or else by position.
in_order_of <- function(values, names) {
  if (all(names %in% names(values))) {
    values[names]
  } else if (length(values) == length(names)) {
    values
  }
}

# Bounds at 0 for the columns that are `bounded`, or NULL for none.
zero_bounds <- function(bounded, names) {
  if (any(bounded)) {
    matrix(rbind(ifelse(bounded, 0, -Inf), Inf), 2, dimnames = list(c("lower", "upper"), names))
  }
}

# The bounds at 0 that may bear on the choice of a bandwidth: those within two rough bandwidths of
# the data.
near_zero_bounds <- function(design, may_bound) {
  is_near <- function(j) {
    values <- if (isTRUE(may_bound[j])) column_of(design, j)
    length(values) > 1 && min(values) < 2 * stats::sd(values) * effective_rows(design)^-0.2
  }
  zero_bounds(vapply(seq_len(ncol(design$x)), is_near, NA), design$recipe$columns$name)
}

# The fit with its `warps`, and a bound at 0 for each column whose kernels reach that far.
with_density_scale <- function(fit, warps, request) {
  names <- fit$design$recipe$columns$name
  widths <- fit$kernel$bandwidth
  warps <- warps %||% in_order_of(request$warps, names(widths))
  warps <- if (any(lengths(warps) > 0)) stats::setNames(warps, names(widths))
  bounded <- request$may_bound %||% logical(length(names))
  bounded[bounded] <- vapply(which(bounded), reaches_zero, NA, fit, warps)
  if (sum(bounded) > most_mirrored_columns && !has_folded_form(fit$kernel)) {
    bounded[] <- FALSE
  }
  fit["bounds"] <- list(fit$bounds %||% zero_bounds(bounded, names))
  fit$kernel$density_scale <- if (any(bounded) || !is.null(warps)) {
    list(nonnegative = stats::setNames(bounded, names), warps = warps)
  }
  fit
}

# Whether some row's kernel is above 1e-16 of its peak at 0. A trend can move any row there.
reaches_zero <- function(column, fit, warps) {
  if (!is.null(trend_of(warps))) {
    return(TRUE)
  }
  values <- column_of(fit$design, column)
  grouped <- !is.null(fit$groups)
  least <- if (grouped) tapply(values, fit$groups$of, min) else min(values)
  places <- if (grouped) seq_along(least) else column
  gaps <- mapply(function(low, j) diff(map_values(c(0, low), warps[[j]])), least, places)
  widths <- fit$kernel$bandwidth[places]
  any(is.finite(widths) & gaps < kernel_law(fit$kernel, 1)$reach(1e-16) * widths)
}

# One line for `print()`.
density_scale_fact <- function(fit) {
  scale <- fit$kernel$density_scale
  listed <- function(chosen) list_names(names(which(chosen)), quote = "")
  warped <- vapply(scale$warps, bends, NA)
  if (!is.null(fit$groups)) {
    warped <- stats::setNames(any(warped), fit$design$recipe$columns$name[1])
  }
  parts <- c(
    if (any(scale$nonnegative)) paste("no mass below 0 for", listed(scale$nonnegative)),
    if (any(warped)) paste("wider smoothing in the long tail of", listed(warped)),
    if (!is.null(trend_of(scale$warps))) "centred on a fitted trend"
  )
  if (length(parts) > 0) paste(parts, collapse = "; ")
}
