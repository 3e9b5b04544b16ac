# Rows that share their predictors, such as one subject's, may share an effect too. A kernel would
# take that for a very fine curve. With an effect of variance t2 for each such group, and noise of
# variance s2, the groups' mean responses are independent, with the variances t2 + s2 / W for their
# total weights W. So the fit is that of one pooled row for each group.
#
# `repeats` has each row's group as `ids`; the `ratio` t2 / s2 that the rows were pooled at; the
# effects' `share` of the variance; and any `wild` rows, with `multiples` as in R/noise-wild.R.
# *Copies* have the same response too. They have only `ids`, and keep their total weight, which a
# bootstrap relies on.

# A random intercept has the groups already.
has_no_random_term <- function(design) {
  terms <- lapply(design$additive$parts, term_columns, design)
  all(vapply(terms, term_dimension, 0, design) > 0)
}

# A step of R/noise-choice.R.
try_repeats <- function(state, fitter, job) {
  design <- state$rows
  if (!all(fitter$regroups, has_no_random_term(design), has_curve_values(design))) {
    return(state)
  }
  # A search for nearly equal rows is spared unless the fit follows them, or their responses show.
  is_detailed <- state_df(state) > max(nrow(state$design$x) / 20, 10)
  cells <- cbind(
    design$x,
    if (!is.null(fitter$family) && !has_exposures(fitter$family)) design$offset
  )
  may_be_copies <- is.null(fitter$family) && (is_detailed || has_close_values(design$y))
  copies <- if (may_be_copies) nearly_equal_ids(cbind(cells, design$y))
  if (!is.null(copies)) {
    state <- rival_state(state, list(repeats = as_copies(copies)), fitter, job)
  }
  ids <- if (is_detailed) nearly_equal_ids(cells)
  try_group_effects(state, ids %||% if (has_many_ties(design)) distinct_row_ids(cells), fitter, job)
}

# Whether an offset is the logarithm of an exposure, so that exposures add up.
has_exposures <- function(family) family$link == "log" && variance_name(family) == "mu"

state_df <- function(state) {
  state$fit[["df"]] %||% (mean(state$errors$leverages) * nrow(state$design$x))
}

# Along a few values of a predictor, any function is a plausible curve.
has_curve_values <- function(design) {
  x <- design$x[
    evenly_spaced(nrow(design$x), 5000),
    design$recipe$columns$kind == "numeric",
    drop = FALSE
  ]
  for (j in seq_len(ncol(x))) {
    if (length(unique(x[, j])) >= least_groups) return(TRUE)
  }
  FALSE
}

# The first fit has either absorbed the groups' effects or left them in its residuals, and the
# pooled fit shows which they are.
try_group_effects <- function(state, ids, fitter, job) {
  counted <- observation_count(state$design)
  n_groups <- max(ids, 0)
  too_few <- c(n_groups, counted - n_groups) < c(least_groups, max(least_groups, 0.1 * counted))
  if (any(too_few, is.null(state$errors))) {
    return(state)
  }
  ids <- match(ids, unique(ids))
  # A wild row would hide how alike the others are, and pass for a wild group.
  first <- if (is.null(state$family)) try_multiples(state, beyond_the_tail, fitter, job) else state
  copies <- first$noise$repeats$ids %||% seq_along(ids)
  repeats <- list(ids = ids, multiples = first$noise$multiples[copies])
  repeats$wild <- which(copies %in% first$noise[["wild"]])
  design <- with_row_multiples(state$rows, repeats$multiples)
  ratio_at <- function(fit) group_variance_ratio(fit, design, fitter$family, ids, counted, job)
  pooled_state <- function(ratio, warm = FALSE) {
    rival_state(state, list(repeats = c(repeats, ratio = ratio)), fitter, job, warm)
  }
  ratio <- if (state_df(first) > max(max(ids) / 5, 10)) 1 else ratio_at(first$fit)
  rival <- if (!is.null(ratio)) pooled_state(ratio)
  found <- if (!is.null(rival$errors)) ratio_at(rival$fit)
  # Where the predictors are rounded, new rows take the same values, so a small effect of each value
  # is better kept as a part of the function.
  if (is.null(found) || found < 0.5 && is_lattice(design)) {
    return(c(first, knows_wild_rows = TRUE))
  }
  new <- pooled_repeats(state$rows, fitter$family, c(repeats, ratio = found))$design
  if (stats::sd(log(design_weights(new) / design_weights(rival$design))) > 0.1) {
    rival <- pooled_state(found, warm = TRUE)
  }
  rival$noise$repeats$share <- found / (1 + found)
  rival
}

is_lattice <- function(design, columns = which(design$recipe$columns$kind == "numeric")) {
  is_even <- function(j) is_evenly_spaced(sort(unique(design$x[, j])))
  is.null(Find(Negate(is_even), columns))
}

# A step of R/noise-choice.R. A subject's rows may share a curve's predictor while others vary. They
# cannot be pooled then, so their errors are correlated. A predictor on an even grid is only
# rounded.
try_shared_values <- function(state, fitter, job) {
  design <- state$design
  parts <- term_variables(design)$parts
  is_open <- fitter$correlates && is.null(state$noise$repeats) && is.null(design$counts)
  if (!is_open || ncol(design$x) == 1 || any(lengths(parts) > 2) || !has_no_random_term(design)) {
    return(state)
  }
  columns <- variable_columns(design, setdiff(unlist(parts), design$recipe$incomplete))
  for (column in columns[design$recipe$columns$kind[columns] == "numeric"]) {
    rival <- with_shared_values(state, column, fitter, job)
    if (!is.null(rival)) {
      return(rival)
    }
  }
  state
}

# The state with an effect for each value in a design `column`, or NULL without the evidence.
with_shared_values <- function(state, column, fitter, job) {
  design <- with_row_multiples(state$design, state$noise$multiples)
  ids <- match(design$x[, column], unique(design$x[, column]))
  is_possible <- max(ids) >= least_groups &&
    max(ids) <= length(ids) / 2 &&
    !is_lattice(design, column) &&
    max(distinct_row_ids(design$x)) > max(ids)
  ratio_at <- function(fit) {
    group_variance_ratio(fit, design, state$family, ids, length(ids), job, column)
  }
  if (!is_possible || state_df(state) < max(ids) / 3 && is.null(ratio_at(state$fit))) {
    return(NULL)
  }
  noise <- noise_groups(column_formula(design, column))
  rival <- rival_state(state, list(correlated = noise), fitter, job)
  if (!is.null(ratio_at(rival$fit))) rival
}

column_formula <- function(design, column) {
  stats::as.formula(call("~", as.name(design$recipe$columns$name[column])), baseenv())
}

# The ratio t2 / s2 by the analysis of variance of a fit's Pearson residuals, or NULL unless the
# groups differ by more than their rows do.
group_variance_ratio <- function(fit, design, family, ids, n_independent, job, columns = TRUE) {
  parts <- group_residuals(fit, design, family, ids, job)
  n_groups <- max(ids)
  df <- c(max(n_groups - (fit[["df"]] %||% 0), 1), n_independent - n_groups)
  ratio <- n_groups *
    mean(parts$weights * parts$means^2, na.rm = TRUE) /
    df[1] /
    (parts$within / df[2])
  # A fit that misses a step leaves residuals too, but few of those differ from their neighbours'. A
  # median has about a third of the mean's degrees of freedom.
  sorted <- order(distinct_row_ids(design$x[first_rows(ids), columns, drop = FALSE]))
  bends <- diff((sqrt(parts$weights) * parts$means)[sorted], differences = 2)^2 / 6
  usual <- stats::median(bends, na.rm = TRUE) / stats::qchisq(0.5, 1) / (parts$within / df[2])
  is_clear <- ratio > stats::qf(0.995, df[1], df[2]) && usual > stats::qf(0.95, df[1] / 3, df[2])
  if (isTRUE(ratio < 1e8 && is_clear)) {
    (ratio - 1) / mean(group_totals(design, family, ids))
  }
}

# Each group's mean working residual in `means`, with its total `weights`, and the sum of squares
# `within` the groups.
group_residuals <- function(fit, design, family, ids, job) {
  loss <- as_loss(family)
  eta <- cbind(estimates_by_row(fit, design$x, job))
  working <- working_problem(loss, loss$rows(design), eta)
  pooled <- pool_rows(working$response - eta, c(working$weights), ids)
  list(means = c(pooled$y), weights = pooled$weights, within = pooled$within)
}

estimates_by_row <- function(fit, x, job) {
  ids <- distinct_row_ids(x)
  quietly(estimate_at(fit, x[first_rows(ids), , drop = FALSE], job))[ids]
}

# Each group's total weight, where an average observation has 1.
group_totals <- function(design, family, ids) {
  c(rowsum(as_loss(family)$rows(design)$weights, ids)) * mean_count(design)
}

repeats_phrase <- function(repeats) {
  groups <- format_count(max(repeats$ids))
  if (is.null(repeats[["ratio"]])) {
    return(paste("duplicate rows are pooled, which leaves", groups))
  }
  paste0(
    "an effect for each of ",
    groups,
    " groups of rows with the same predictors, which has ",
    format_number(100 * repeats$share, 2),
    "% of the variance"
  )
}
