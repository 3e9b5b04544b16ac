# The steps over which `average_effects()` takes a slope.

# For each of the `rows`, how far to go each way along its `direction`. No column moves further than
# its `column_reach()`.
effect_steps <- function(fit, rows, direction) {
  moving <- which(colSums(direction != 0) > 0)
  speeds <- lapply(moving, function(j) {
    reach <- column_reach(fit, j, rows)
    abs(direction[, j]) * ifelse(reach > 0, 1 / reach, 0)
  })
  fastest <- do.call(pmax, c(speeds, list(numeric(length(rows)))))
  1 / pmax(fastest, 1e-3 * stats::median(fastest), 1e-300)
}

# As a rule, a tenth of the bandwidth or the spread. A much shorter step would lose the variance to
# rounding, and a rough kernel has no variance in the limit. Half a season each way sees the trend
# alone. A learned warp may have a jump between any two rows, which a step must not miss.
column_reach <- function(fit, column, rows) {
  design <- fit$design
  periods <- season_periods(fit, column)
  if (length(periods) > 0) {
    return(max(periods) / 2)
  }
  widths <- if (!is.null(fit$kernel)) kernel_bandwidths(fit$kernel, design$recipe$columns)
  own <- widths$value[widths$column == column]
  reach <- min(column_spreads(design)[column], own, na.rm = TRUE) / 10
  if (!jumps_along(column, fit)) {
    return(reach)
  }
  values <- sort(unique(design$x[, column]))
  at <- design$x[rows, column]
  ranks <- findInterval(at, values)
  # The steps are short where the rows are dense, and stay within the data. Their spacing is read
  # from a wider window, or its own error would add to the effect's.
  away <- max(floor(min(1.5 * sqrt(length(values)), length(values) / 6)), 1)
  first <- pmax(ranks - 3 * away, 1)
  last <- pmin(ranks + 3 * away, length(values))
  spacings <- (values[last] - values[first]) / (last - first)
  within <- pmin(away * spacings, at - values[1], values[length(values)] - at)
  ifelse(within > 0, within, min(reach, diff(values)[c(1, length(values) - 1)] / 2))
}

# What `describe(leaf)` gives for the leaves of a ridge fit's kernel that act on a `column`.
leaf_values_on <- function(fit, column, describe) {
  found <- NULL
  if (inherits(fit, "kernel_ridge")) {
    map_leaves(fit$kernel, fit$design$recipe$columns, function(leaf, index) {
      found <<- c(found, if (column %in% index) describe(leaf))
      leaf
    })
  }
  found
}

season_periods <- function(fit, column) {
  leaf_values_on(fit, column, function(leaf) {
    if (is_season_leaf(leaf)) leaf$period else leaf[["cycle"]]$period
  })
}

# Whether a learned warp sets two successive values of a column over half a bandwidth apart.
jumps_along <- function(column, fit) {
  name <- fit$design$recipe$columns$name[column]
  jumps <- function(leaf) {
    warp <- if (has_learned_warp(leaf)) leaf$maps$warps[[name]]
    if (length(warp) > 0) {
      values <- cbind(sort(unique(fit$design$x[, column])))
      warped <- c(core_warp(list(columns = 1, warps = list(warp)), values, FALSE))
      max(diff(warped)) > leaf$bandwidth[match(name, names(leaf$maps$warps))] / 2
    }
  }
  any(leaf_values_on(fit, column, jumps), na.rm = TRUE)
}
