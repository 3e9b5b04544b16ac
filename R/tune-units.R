# The units in which periods and the weights of a sum are searched.

# Around a circle, rows are no further apart than its diameter. Other rows of the table get Inf.
circle_radii <- function(plan) {
  table <- plan$table
  types <- vapply(distance_leaves(plan$kernel), `[[`, "", "type")
  periodic <- table$role == "bandwidth" & types[table$node] %in% "periodic"
  periods <- replace(Inf * table$step, periodic, table$value[table$role == "period"])
  replace(periods, which(plan$columns$kind[table$column] != "numeric"), Inf) / (2 * pi)
}

# The plan with the `peaks` of a periodogram of `y` for an unknown period, and the first as its
# value.
with_peaks <- function(plan, row, design, y) {
  column <- plan$table$column[row]
  if (plan$columns$kind[column] != "numeric" || plan$table$spread[row] == 0) {
    return(with_rows(plan, row, searched = FALSE))
  }
  plan$peaks[[row]] <- periodogram_peaks(design$x[, column], y, design_weights(design))
  with_period(plan, row, plan$peaks[[row]][1])
}

# A period matters once it moves the last cycle by a fraction of its length.
with_period <- function(plan, row, period) {
  step <- min(period / (40 * plan$table$spread[row]), 0.1)
  with_rows(plan, row, value = period, step = step, lower = period / 1.5, upper = period * 1.5)
}

# A weight's unit gives its part a mean diagonal of 1. Lambda is searched too, so no weight needs to
# be larger, and the least lambda holds for all of them.
with_weight_range <- function(problem, plan) {
  rows <- searched_rows(plan, "weight")
  if (length(rows) == 0) {
    return(plan)
  }
  units <- plan$table$value
  kernel <- planned_kernel(plan)
  normalised <- function(spec) {
    spec$parts <- if (!is.null(spec$parts)) lapply(spec$parts, normalised)
    if (isTRUE(spec$weight_position %in% rows)) {
      spec$coefs[2] <- units[spec$weight_position] <<- 1 / kernel_size_on(problem, spec$parts[[1]])
    }
    spec
  }
  origin <- if (problem$model$intercept) linear_origin(kernel, problem$design)
  normalised(with_origin(kernel_spec(kernel, plan$columns, roles = plan$table$role), origin))
  with_range(with_rows(plan, rows, step = 2), "weight", 1, 1e-12, 1, units[rows])
}

# The scale on which the penalty competes with a kernel's values.
kernel_size_on <- function(problem, spec) {
  x <- problem$design$x[scattered_copies(problem$design, 5000), , drop = FALSE]
  size <- sum(abs(core_gram_diagonal(spec, x, problem$job))) / nrow(x)
  if (isTRUE(size > 0)) size else 1
}
