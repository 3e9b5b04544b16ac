# The parameter table (R/tune-parameters.R) of a ridge model, and where each parameter is searched.
# Every unit follows the data's, so that no choice depends on how a predictor is measured.
#
# The table's rows are the kernel's parameters, `lambda`, and then any of the errors' correlation.
# It has two further columns: each row's `term`, and whether the row is the `amplitude` of a part of
# the kernel's outermost sum. Where those amplitudes are searched, `lambda` stays at its unit.

# The table for the terms in these `forms` (R/search-forms.R). `lambda` is as the user gives it.
ridge_parameters <- function(problem, forms = first_forms(problem$terms), lambda = problem$lambda) {
  design <- counting_trials(problem)
  columns <- design$recipe$columns
  kernels <- Map(formed_kernel, problem$terms, forms, list(problem))
  spreads <- if (problem$search %in% c("auto", "each")) formed_spreads(kernels, problem$terms)
  if (is_least_squares(problem$model)) {
    spreads <- without_row_labels(spreads, design)
  }
  weighs <- is.null(problem$lambda)
  kernels <- lapply(kernels, function(kernel) {
    attr(kernel, "spreads") <- NULL
    if (weighs) {
      kernel <- with_open_weights(kernel)
    }
    if (length(kernels) > 1) {
      replace(scale_kernel(kernel, 1), "multiple", if (weighs) NA_real_ else 1)
    } else {
      kernel
    }
  })
  kernel <- sum_of_terms(kernels)
  search <- if (problem$search == "common") "common" else "scaled"
  plane <- if (problem$search == "auto") {
    setdiff(geometry_columns(design), geographic_columns(design))
  }
  if (length(plane) > 0) {
    spreads <- spreads %||% column_spreads(design)
    spreads[plane] <- sqrt(mean(spreads[plane]^2))
  }
  parameters <- parameter_table(kernel, problem$bandwidth, design, search, spreads)
  rows <- searched_rows(parameters)
  parameters <- with_rows(parameters, rows[parameters$table$column[rows] %in% plane], tied = TRUE)
  parameters$plane <- plane
  parameters$forms <- forms

  # The table has its rows in the order of their roles, and within a role in that of the kernel.
  owners <- function(parts) {
    roles <- lapply(parts, function(part) kernel_parameters(part, columns)$role)
    rep(seq_along(parts), lengths(roles))[order(match(unlist(roles), parameter_roles))]
  }
  table <- parameters$table
  weights <- table$role == "weight" & table$searched
  parameters$table$term <- if (length(kernels) > 1) owners(kernels) else rep(1L, length(weights))
  parameters$table$amplitude <- weights & kernel$type == "sum"
  if (any(parameters$table$amplitude)) {
    parameters$table$amplitude <- weights & !duplicated(weights * owners(kernel$parts))
  }
  parameters <- with_model_parameter(parameters, "lambda", lambda)
  with_correlation_parameters(parameters, problem)
}

with_model_parameter <- function(parameters, role, values) {
  parameters <- with_parameter(parameters, role, values, step = if (role == "lambda") 4 else 1)
  with_rows(parameters, parameters$table$role == role, term = 0L, amplitude = FALSE)
}

# A correlation `rho` is searched by its odds. With a family, so is the `share` of an average row's
# variance that a series' effect has, and so is any share that is NA. For groups, that share is
# `rho` itself.
with_correlation_parameters <- function(parameters, problem) {
  noise <- correlated_part(problem$model$noise)
  if (is.null(problem$design$correlation)) {
    return(parameters)
  }
  in_series <- noise$type == "ar1"
  has_share <- in_series && (!is_least_squares(problem$model) || !is.null(noise$share))
  for (role in c("rho", if (has_share) "share")) {
    given <- if (isTRUE(noise[[role]] >= 0)) noise[[role]] / (1 - noise[[role]])
    parameters <- with_model_parameter(parameters, role, given)
    # A smooth curve with correlated errors is the first guess. `try_narrower()` tries the reverse.
    start <- if (role == "rho" && (in_series || is_least_squares(problem$model))) {
      exp(2 - in_series)
    } else {
      1
    }
    parameters <- with_range(parameters, role, 1, exp(-7) / start, exp(7) / start, start)
  }
  parameters
}

# The table with a range for every parameter that is searched.
with_ranges <- function(parameters, problem, unit = typical_bandwidths(parameters)) {
  if (any(parameters$table$role == "period")) {
    unit <- pmin(unit, circle_radii(parameters)[searched_rows(parameters)])
  }
  finest <- pmin(0.01, bulk_share(parameters, problem$design) / problem$n_rows)
  # In many columns, the rows are all about equally far apart.
  few <- all(tabulate(parameters$table$node[searched_rows(parameters)]) < 3)
  parameters <- if (problem$model$algorithm == "kalman") {
    with_range(parameters, "bandwidth", log_grid(0.01, 3, 5), finest, 1000, unit)
  } else {
    scan <- if (few) log_grid(0.03, 3, 5) else log_grid(0.1, 3, 4)
    with_range(parameters, "bandwidth", scan, finest, 30, unit)
  }
  parameters <- with_weight_range(problem, with_blend_ranges(parameters))
  with_lambda_range(parameters, problem)
}

# A bandwidth may be as narrow as the rows' spacing. Codes such as 99999 can widen a predictor's
# spread far beyond that of most rows, so this gives the share of it that the middle half takes up.
bulk_share <- function(parameters, design) {
  rows <- searched_rows(parameters)
  if (length(rows) > 10) {
    return(1)
  }
  x <- design$x[scattered(nrow(design$x), 5000), parameters$table$column[rows], drop = FALSE]
  width <- function(values) diff(sort.int(values)[ceiling(length(values) * c(0.25, 0.75))])
  shares <- vapply(seq_along(rows), function(j) width(x[, j]), 0) / parameters$table$spread[rows]
  ifelse(shares > 0 & !parameters$table$tied[rows], pmin(10 * shares, 1), 1)
}

with_blend_ranges <- function(parameters) {
  table <- parameters$table
  parameters <- with_range(parameters, "trend", 1, 1e-4, 1e4)
  stretches <- searched_rows(parameters, "stretch")
  if (any(table$role == "broad")) {
    parameters <- with_rows(parameters, stretches, tied = TRUE)
    return(with_range(with_range(parameters, "stretch", 1, 0.1, 1e6, 10), "broad", 1, 1e-3, 1e6))
  }
  # A sum of absolute differences grows with the predictors faster than their length does.
  n_columns <- tabulate(table$node[table$role == "stretch"])[table$node[stretches]]
  parameters <- with_range(parameters, "stretch", 1, 1e-3, 1e3, 0.8 * sqrt(n_columns))
  with_range(parameters, "steps", 1, 1e-6, 1e3)
}

# At lambda's unit, the kernel has the variance of one observation's noise. The least lambda keeps
# the rounding error of a prediction below 1e-8 of the noise.
with_lambda_range <- function(parameters, problem, penalty = "rkhs") {
  pooled <- problem$pooled
  model <- replace(problem$model, "penalty", penalty)
  model <- exact_model(model, kernel_at(parameters), problem$design)
  size <- if (is_structural(model$kernel)) {
    structural_size(model$kernel)
  } else {
    kernel_size_on(problem, model_spec(model, problem$design))
  }
  unit <- size * pooled$precision / pooled$total
  n_observations <- pooled$n_copies * pooled$n_rows
  least <- 2e-8 * pooled$n_copies * sqrt(min(n_observations, last_sample_rows))
  least <- least / if (has_spline(parameters$kernel)) 100 else 1
  parameters$least_lambda <- 1e-9 * unit
  amplitudes <- which(parameters$table$amplitude & parameters$table$searched)
  if (length(amplitudes) > 0) {
    units <- parameters$table$unit[amplitudes]
    parameters <- with_rows(parameters, amplitudes, lower = 1e-8 * units, upper = units / least)
    return(with_model_parameter(parameters, "lambda", unit / size))
  }
  if (model$algorithm == "polynomial") {
    # Each feature leaves the fit as lambda passes its variance, so the scan visits every decade.
    ends <- range(model$map$variances) * c(1e-4, 100) * unit / size * n_observations
    scan <- log_grid(ends[1], ends[2], ceiling(diff(log10(ends)))) / unit
    with_range(parameters, "lambda", scan, 1e-8 * min(scan), 1e4 * max(scan), unit)
  } else if (problem$model$algorithm != "kalman") {
    unit <- unit * if (penalty == "coef") 10 * size * pooled$n_copies else 1
    with_range(parameters, "lambda", log_grid(1e-5, 10, 4), least, 1e4 * n_observations, unit)
  } else if (is_spline(parameters$kernel)) {
    with_spline_range(parameters, sort(unique(as.vector(problem$design$x))))
  } else {
    with_range(parameters, "lambda", log_grid(1e-5, 100, 4), 1e-12, 1e4 * n_observations, unit)
  }
}

# A spline smooths like a kernel of bandwidth (lambda / density)^(1 / (2 order)) (Silverman, 1984).
# The search runs from below the gaps between `knots` to beyond their range.
with_spline_range <- function(parameters, knots) {
  knots <- knots / (parameters$kernel$scale %||% 1)
  power <- 2 * parameters$kernel$order - 1
  narrow <- stats::median(diff(knots))^power / length(knots)
  wide <- (knots[length(knots)] - knots[1])^power
  if (narrow < 1e-130 || wide > 1e100) {
    abort("numerical", "The predictor's units are too extreme. Give `k_spline()` a `scale`.")
  }
  unit <- sqrt(narrow * wide)
  scan <- log_grid(narrow / 10, wide, 16) / unit
  with_range(parameters, "lambda", scan, 1e-8 * narrow / unit, 1e6 * wide / unit, unit)
}

# Where a class has a region to itself, the likelihood sees no noise there, and would let the signal
# grow without end. So the signal's variance is at most this many times an observation's.
with_class_limit <- function(parameters, most) {
  table <- parameters$table
  row <- searched_rows(parameters, "lambda")
  amplitudes <- which(table$amplitude & table$searched)
  parameters <- with_rows(parameters, row, lower = pmax(table$unit[row] / most, table$lower[row]))
  with_rows(parameters, amplitudes, upper = pmin(most * table$unit, table$upper)[amplitudes])
}

# The searched rows of one `term` that have this `role`.
term_rows <- function(parameters, term, role = "bandwidth") {
  intersect(searched_rows(parameters, role), which(parameters$table$term == term))
}

# Each parameter over its unit.
multiples_of <- function(evaluation) evaluation$theta / evaluation$parameters$table$unit

# `theta` with the ratio of a `term`'s variance to the noise's brought between two values.
with_signal <- function(theta, parameters, term, lower, upper = lower) {
  unit <- parameters$table$unit
  rows <- intersect(term_rows(parameters, term, "weight"), which(parameters$table$amplitude))
  theta[rows] <- unit[rows] * pmin(pmax(theta[rows] / unit[rows], lower), upper)
  row <- searched_rows(parameters, "lambda")
  replace(theta, row, unit[row] / pmin(pmax(unit[row] / theta[row], lower), upper))
}

# An evaluation whose amplitudes were searched, as the same fit with a kernel whose mean diagonal is
# 1 and a `lambda` that is left to search. The log of evaluations is put on that scale too.
with_unit_amplitude <- function(evaluation, problem) {
  parameters <- evaluation$parameters
  table <- parameters$table
  rows <- which(table$amplitude & table$searched)
  if (length(rows) == 0) {
    return(evaluation)
  }
  scaled <- c(rows, which(table$role == "lambda"))
  names <- parameter_names(parameters)[scaled]
  problem$history$entries <- lapply(problem$history$entries, function(entry) {
    weights <- unlist(entry[names[seq_along(rows)]])
    own <- length(weights) == length(rows) &&
      identical(entry$kernel, problem$history$notes$kernel %||% entry$kernel)
    if (own) {
      replace(entry, names, unlist(entry[names]) / sum(weights / table$unit[rows]))
    } else {
      entry
    }
  })
  theta <- evaluation$theta
  theta[scaled] <- theta[scaled] / sum(multiples_of(evaluation)[rows])
  parameters <- with_rows(parameters, rows, amplitude = FALSE, value = theta[rows])
  units <- table$unit[rows]
  parameters <- with_rows(parameters, rows, lower = 1e-12 * units, upper = units)
  parameters <- with_lambda_range(with_model_parameter(parameters, "lambda", NULL), problem)
  changed <- list(parameters = parameters, theta = theta, kernel = kernel_at(parameters, theta))
  replace(evaluation, c(names(changed), "lambda"), c(changed, theta[scaled[length(scaled)]]))
}

# The table with the peaks of a periodogram for each period that is searched.
with_periods <- function(parameters, problem) {
  for (row in searched_rows(parameters, "period")) {
    design <- problem$design
    y <- as_loss(problem$model$family)$rows(design)$start
    residuals <- qr.resid(qr(unpenalised_basis(problem$model$basis, design$x)), y)
    parameters <- with_peaks(parameters, row, design, residuals)
  }
  parameters
}

# The one prior, on the logarithm of each parameter over its unit. The mean of a kernel's bandwidths
# has Student's t about a `centre`, with one scale `below` it and one `above`. About that mean each
# bandwidth has another, whose `spread` holds most of them together but lets a few go. Stretches are
# treated alike. A curve or a map is expected to be smooth, or a weak one would often be fitted to
# the noise, but it may well be straight. A period, a correlation and the variance of a random
# intercept have no prior.
prior_scales <- rbind(
  curve = c(centre = log(2.5), below = 1, above = 3, scale_df = 4, spread = 0.5, spread_df = 4),
  bandwidth = c(0, 2, 2, 1e6, 0.5, 4),
  stretch = c(0, 2, 2, 1e6, 0.3, 1e6),
  steps = c(0, 3, 3, 1e6, 1, 1e6),
  broad = c(0, 3, 3, 1e6, 1, 1e6),
  trend = c(0, 3, 3, 1e6, 1, 1e6),
  zoom = c(0, 2, 2, 4, 1, 1e6),
  weight = c(0, 8, 8, 1e6, 1, 1e6),
  lambda = c(0, 8, 8, 1e6, 1, 1e6)
)

# Minus twice the log prior over `n_values`, which is its scale beside the likelihood. The result is
# a `prior` for `new_search()`.
ridge_prior <- function(parameters, n_values, problem, looseness = 1) {
  if (is_structural(parameters$kernel)) {
    return(structural_prior(parameters, n_values))
  }
  table <- parameters$table
  flat <- which(are_random_terms(problem$terms, problem$design))
  only_flat <- length(flat) == length(problem$terms)
  is_flat <- table$term %in% flat | table$role == "lambda" & only_flat
  rows <- which(table$searched & table$role %in% rownames(prior_scales) & !is_flat)
  keys <- paste(table$role, table$node)[rows]
  groups <- match(keys, unique(keys))
  sizes <- tabulate(groups)[groups]
  is_curve <- table$role[rows] == "bandwidth" & sizes <= 2
  scales <- prior_scales[replace(table$role[rows], is_curve, "curve"), , drop = FALSE]
  scales[, "spread"] <- looseness * scales[, "spread"]
  group_mean <- function(values) {
    if (all(sizes == 1)) values else c(rowsum(values, groups))[groups] / sizes
  }
  # Student's t is a normal whose precision falls with the distance.
  student <- function(away, scale, df) {
    list(
      value = (df + 1) * log1p(away^2 / scale^2 / df),
      precision = (df + 1) / (df * scale^2 + away^2)
    )
  }
  function(theta) {
    logs <- log(theta[rows] / table$unit[rows]) - scales[, "centre"]
    # A predictor that has been dropped has no say.
    logs[logs == Inf] <- 0
    centres <- group_mean(logs)
    scale <- ifelse(centres > 0, scales[, "above"], scales[, "below"])
    common <- student(centres, scale, scales[, "scale_df"])
    own <- student(logs - centres, scales[, "spread"], scales[, "spread_df"])
    own_slopes <- own$precision * (logs - centres)
    slopes <- own_slopes - group_mean(own_slopes) + common$precision * centres / sizes
    curvature <- function(axes) {
      n_axes <- max(axes)
      # Sums over the rows of each group (a row of the result) and axis (a column).
      totals <- function(values) {
        cells <- (groups + max(groups, 0) * (axes[rows] - 1))[axes[rows] > 0]
        sums <- matrix(0, max(groups, 0), n_axes)
        replace(sums, unique(cells), rowsum(values[axes[rows] > 0], cells, reorder = FALSE))
      }
      shares <- totals(1 / sizes)
      precisions <- totals(own$precision)
      on_mean <- (sizes * group_mean(own$precision) + common$precision)[!duplicated(groups)]
      across <- crossprod(shares, on_mean / 2 * shares - precisions)
      2 / n_values * (diag(colSums(precisions), n_axes) + across + t(across))
    }
    list(
      value = sum(common$value / sizes, own$value) / n_values,
      gradient = `[<-`(numeric(length(theta)), rows, 2 / n_values * slopes),
      curvature = curvature
    )
  }
}

# Around a circle, rows are no further apart than its diameter. Other rows of the table get Inf.
circle_radii <- function(parameters) {
  table <- parameters$table
  types <- vapply(distance_leaves(parameters$kernel), `[[`, "", "type")
  periodic <- table$role == "bandwidth" & types[table$node] %in% "periodic"
  periods <- replace(Inf * table$step, periodic, table$value[table$role == "period"])
  replace(periods, which(parameters$columns$kind[table$column] != "numeric"), Inf) / (2 * pi)
}

# The parameter table with the `peaks` of a periodogram of `y` for an unknown period, and the first
# as its value.
with_peaks <- function(parameters, row, design, y) {
  column <- parameters$table$column[row]
  if (parameters$columns$kind[column] != "numeric" || parameters$table$spread[row] == 0) {
    return(with_rows(parameters, row, searched = FALSE))
  }
  parameters$peaks[[row]] <- periodogram_peaks(design$x[, column], y, design_weights(design))
  with_period(parameters, row, parameters$peaks[[row]][1])
}

# A period matters once it moves the last cycle by a fraction of its length.
with_period <- function(parameters, row, period) {
  step <- min(period / (40 * parameters$table$spread[row]), 0.1)
  with_rows(
    parameters,
    row,
    value = period,
    step = step,
    lower = period / 1.5,
    upper = period * 1.5
  )
}

# A weight's unit gives its part a mean diagonal of 1. Lambda or an outer weight is searched too, so
# no weight needs to be larger, and the least lambda holds for all of them.
with_weight_range <- function(problem, parameters) {
  rows <- searched_rows(parameters, "weight")
  if (length(rows) == 0) {
    return(parameters)
  }
  units <- parameters$table$value
  kernel <- kernel_at(parameters)
  normalised <- function(spec) {
    spec$parts <- if (!is.null(spec$parts)) lapply(spec$parts, normalised)
    if (isTRUE(spec$weight_position %in% rows)) {
      spec$coefs[2] <- units[spec$weight_position] <<- 1 / kernel_size_on(problem, spec$parts[[1]])
    }
    spec
  }
  origin <- if (problem$model$intercept) linear_origin(kernel, problem$design)
  normalised(with_origin(
    kernel_spec(kernel, parameters$columns, roles = parameters$table$role),
    origin
  ))
  with_range(with_rows(parameters, rows, step = 2), "weight", 1, 1e-12, 1, units[rows])
}

# The scale on which the penalty competes with a kernel's values.
kernel_size_on <- function(problem, spec) {
  x <- problem$design$x[scattered_copies(problem$design, 5000), , drop = FALSE]
  size <- sum(abs(core_gram_diagonal(spec, x, problem$job))) / nrow(x)
  if (isTRUE(size > 0)) size else 1
}
