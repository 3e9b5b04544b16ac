# Densities that are smoothed on the log scale (Wand, Marron and Ruppert 1991). A mixture holds the
# logarithms of its `logged` columns, and the functions here answer in the data's own units.

# Whether each column is logged, or NULL for none. One string is for all the columns, or for the
# response of a conditional density.
check_transform <- function(transform, design) {
  columns <- design$recipe$columns
  kinds <- vapply(as.list(transform), check_choice, "", "transform", c("identity", "log"))
  if (length(kinds) == 0) {
    return(NULL)
  }
  logged <- rep(FALSE, length(columns$name))
  if (!is.null(names(transform)) && all(names(transform) %in% columns$name)) {
    logged[match(names(transform), columns$name)] <- kinds == "log"
  } else if (is_conditional(design) && length(kinds) == 1 && is.null(names(transform))) {
    logged[1] <- kinds == "log"
  } else {
    logged[] <- per_column(kinds, seq_along(logged), columns, "transform") == "log"
  }
  is_positive <- function(j) {
    column_variable(design$recipe, j)$type %in% c("numeric", "duration") && min(design$x[, j]) > 0
  }
  unfit <- Filter(Negate(is_positive), which(logged))
  if (length(unfit) > 0) {
    abort(
      "data",
      "`transform = \"log\"` needs numbers above 0, and ",
      list_names(columns$name[unfit]),
      " has others. With zeros, use `bounds = c(0, Inf)` instead."
    )
  }
  if (any(logged)) logged
}

# Values of 0 or less become -Inf. `x` may be NULL.
with_logs <- function(x, logged) {
  if (any(logged) && !is.null(x)) {
    x[, logged] <- log(pmax(x[, logged], 0))
  }
  x
}

without_logs <- function(x, logged) {
  if (any(logged)) {
    x[, logged] <- exp(x[, logged])
  }
  x
}

logged_design <- function(design, logged) replace(design, "x", list(with_logs(design$x, logged)))

logged_bounds <- function(bounds, logged) {
  bounds <- with_logs(bounds, logged)
  if (any(is.finite(bounds))) bounds
}

# `density_at()` for rows in the data's units.
density_in_units <- function(mixture, at, job, log = FALSE, without = NULL) {
  logged <- mixture$logged & is.finite(mixture$kernel$bandwidth)
  if (!any(logged)) {
    return(density_at(mixture, at, job, log, without))
  }
  at <- with_logs(at, logged)
  stretch <- rowSums(at[, logged, drop = FALSE])
  inside <- which(stretch > -Inf)
  values <- rep(-Inf, nrow(at))
  # Near 0 the stretch magnifies any error, so the sums must be right to their own size.
  values[inside] <- density_at(mixture, at[inside, , drop = FALSE], job, TRUE, without[inside]) -
    stretch[inside]
  if (log) values else exp(values)
}

# Tells of a positive, skewed column with over 5% of its estimate below 0.
warn_of_mass_below_zero <- function(fit) {
  design <- fit$design
  columns <- if (is_conditional(design)) 1 else density_columns(fit)
  open <- (fit$bounds[1, ] %||% -Inf) == -Inf & !(fit$logged %||% logical(ncol(design$x)))
  for (j in columns[open[columns] & is.null(fit$kernel$period)]) {
    values <- if (ncol(design$x) == 1) design$x else design$x[, j]
    share <- if (min(values) >= 0) mass_below_zero(fit, j) else 0
    if (share > 0.05) {
      warn(
        "bounds",
        "`",
        design$recipe$columns$name[j],
        "` is never negative, but ",
        round(100 * share),
        "% of its estimated density lies below 0. Use ",
        if (min(values) > 0) "`transform = \"log\"`, or ",
        "`bounds = c(0, Inf)`."
      )
    }
  }
}

# 0 unless the column is skewed, as its mean shows by lying well above its median.
mass_below_zero <- function(fit, column) {
  design <- fit$design
  rows <- evenly_spaced(nrow(design$x), 1e4)
  values <- design$x[rows, column]
  weights <- design$weights[rows]
  average <- function(v) if (is.null(weights)) mean(v) else stats::weighted.mean(v, weights)
  lean <- average(values) - weighted_quantile(values, weights, 0.5)
  if (!(lean > 0.15 * average(abs(values - average(values))))) {
    return(0)
  }
  widths <- fit$kernel$bandwidth[fit$groups$of[rows] %||% column] * (fit$multiples[rows] %||% 1)
  average(kernel_law(fit$kernel, 1)$tail(values / widths))
}
