#' Average effects
#'
#' How much the fitted mean changes with each predictor, on average over the rows of the fit, with
#' the other predictors as they are in each row. A number has its average slope, which for a time
#' series leaves out the seasons. A factor has the
#' average change from its first level to each other, and so has a number with only two values.
#' Effects are on the response's scale, so for two classes they are changes in a probability.
#'
#' Where a formula has `log(a)` or `poly(a, 2)`, the effect is that of `a` itself. Name `"log(a)"`
#' for the slope in that. Every row counts alike, unless its [weight counts rows][kernfit_data] or
#' the predictor was missing there. Beyond 5,000 rows, or 2,000 for a smoother, the average is over
#' that many, spread through the fitted values.
#'
#' With [random intercepts][kernfit_terms], the effects and their errors are those of the population
#' of groups. The grouping factor gets effects of its own only if `variables` names it.
#'
#' Smoothing draws an effect towards 0, and tuning may drop a weak predictor altogether. So the
#' standard error, test and interval belong to a `debiased` estimate, and the interval is widened if
#' need be to hold the fit's own. For ridge, that is the posterior mean when the predictors also
#' have linear terms that are not penalised, or for a slope a cubic in its own. For a smoother it
#' comes from the next even degree, as in `predict()`, with a factor's levels kept nearly apart. The
#' two estimates differ little unless the effect is weak or the rows are few.
#'
#' The errors follow the fit's [noise][noise_constant()], unequal variance included. They take the
#' tuning values and these rows' predictors as given. A smoother's slopes, and those of a kernel
#' with steps or kinks, are taken along the fitted curve over a tenth of a bandwidth each way. Where
#' a learned warp has a jump, a step spans `1.5 * sqrt(n)` of the predictor's `n` values
#' each way, and the error also allows for the sampling of the rows. A fit
#' by Vecchia's solver takes its errors from the exact model, up to 75,000 rows. An effect is causal
#' only if the data's design makes it so.
#'
#' @param fit A fit from [kernel_ridge()] or [kernel_smooth()], of one numeric response or two
#'   classes.
#' @param variables Character vector or one-sided formula of predictors, or `NULL` for all.
#' @param by The same, of predictors within whose values the averages are taken, or `NULL`. There
#'   may be at most 100 groups.
#' @param level Number between 0 and 1: the intervals' coverage.
#' @return A data frame with `term`, `contrast`, any columns of `by`, `estimate`, `std.error`,
#'   `statistic`, `p.value`, `conf.low`, `conf.high` and `debiased`.
#' @seealso [partial_dependence()] for the whole curve.
#' @examples
#' fit <- kernel_ridge(mpg ~ wt + hp + am, mtcars)
#' average_effects(fit)
#' average_effects(fit, "wt", by = "am")
#' @export
average_effects <- function(fit, variables = NULL, by = NULL, level = 0.95) {
  fit <- questioned_fit(fit, "`average_effects()`")
  level <- check_share(level, "level")
  all <- effect_variables(fit$design)
  variables <- chosen_variables(
    if (is.null(variables)) with_slopes(without_groups(all, fit), fit$design) else all,
    variables,
    "variables"
  )
  by <- if (!is.null(by)) chosen_variables(all, by, "by")
  with_fit_job(fit, function(job) {
    job$stage("Averaging the effects")
    groups <- effect_groups(fit, by, job)
    effects <- do.call(
      c,
      unname(Map(variable_effects, variables, names(variables), list(fit), list(groups), list(job)))
    )
    gather <- function(name) unlist(lapply(effects, `[[`, name))
    count <- ncol(groups$shares)
    labels <- lapply(c(term = "term", contrast = "contrast"), function(name) {
      rep(gather(name), each = count)
    })
    labels <- c(labels, lapply(groups$values, rep, length(effects)))
    table <- functional_table(
      fit,
      labels,
      gather("estimate"),
      lapply(effects, `[[`, "functional"),
      level,
      job,
      gather("rows_variance")
    )
    `names<-`(table, unique_labels(names(table), length(labels)))
  })
}

# The `variables` but for those that only name groups, unless there are no others.
without_groups <- function(variables, fit) {
  groups <- grouping_columns(fit)
  others <- Filter(function(variable) !any(variable$columns %in% groups), variables)
  if (length(others) > 0) others else variables
}

# An input such as the `a` of `sqrt(a)` may have no slope at its ends, and then gives way to its
# terms.
with_slopes <- function(variables, design) {
  for (name in setdiff(names(variables), design$recipe$columns$name)) {
    variable <- variables[[name]]
    ends <- c(which.min(variable$values), which.max(variable$values))
    if (!variable$categorical && !all(is.finite(effect_direction(variable, name, ends, design)))) {
      for (made in design$recipe$columns$name[variable$columns]) {
        variables[[made]]$hidden <- NULL
      }
      variables[[name]] <- NULL
    }
  }
  variables
}

questioned_fit <- function(fit, what) {
  fit <- if (inherits(fit, "kernfit")) upgrade_fit(fit)
  if (!inherits(fit, c("kernel_ridge", "kernel_smooth"))) {
    abort("argument", "`fit` must come from `kernel_ridge()` or `kernel_smooth()`.")
  }
  fit <- as_two_classes(fit)
  require_one_curve(fit, what)
  if (all(fit$design$recipe$columns$kind == "object")) {
    abort("unsupported", what, " needs a predictor that is a number, a date or a factor.")
  }
  fit
}

# Where a predictor has the name of one of the results, the predictor's gives way.
unique_labels <- function(names, labels) {
  own <- setdiff(seq_len(labels), which(names %in% c("term", "contrast") & !duplicated(names)))
  replace(names, own, utils::tail(make.unique(c(names[-own], names[own])), length(own)))
}

functional_table <- function(fit, labels, estimates, functionals, level, job, more_variances = 0) {
  found <- covariances_of(fit, functionals, job)
  variances <- unlist(lapply(found$covariances, diag))
  df <- grouped_df(found$df, variances, unlist(lapply(found$between, diag)))
  estimate_table(labels, estimates, variances + more_variances, df, level, found$shifts %||% 0)
}

# At most `most` of the `rows`, whose mean fit is nearly that of all, whatever their order.
averaged_rows <- function(fit, rows, most, job) {
  if (length(rows) <= most) {
    return(rows)
  }
  x <- fit$design$x
  rows <- rows[order(distinct_row_ids(x[rows, , drop = FALSE]))][scattered(length(rows), 10 * most)]
  fitted <- suppressWarnings(
    estimate_at(fit, x[rows, , drop = FALSE], job),
    classes = "kernfit_warning"
  )
  rows[order(signif(take_last_column(fitted), 9))][middles_of_runs(length(rows), most)]
}

# The `rows` to average, their `shares` in each group's mean, and the `columns` and `values` of
# `by`.
effect_groups <- function(fit, by, job) {
  count <- nrow(fit$design$x)
  ids <- distinct_row_ids(do.call(cbind, c(list(numeric(count)), lapply(by, `[[`, "values"))))
  if (max(ids) > 100) {
    abort(
      "limit",
      "`by` makes ",
      count_of(max(ids), "group"),
      ", and the limit is 100. Use a factor."
    )
  }
  most <- most_averaged_rows[[if (inherits(fit, "kernel_smooth")) "smoother" else "ridge"]]
  most <- if (count <= most) most else max(most %/% max(ids), 100)
  rows <- unlist(lapply(
    split(seq_len(count), ids),
    averaged_rows,
    fit = fit,
    most = most,
    job = job
  ))
  members <- outer(ids[rows], seq_len(max(ids)), `==`) * row_counts(fit$design)[rows]
  list(
    rows = unname(rows),
    columns = unlist(lapply(by, `[[`, "columns")),
    shares = scale_columns(members, 1 / colSums(members)),
    values = lapply(by, function(variable) variable$decode(variable$values[first_rows(ids)]))
  )
}

# A list of effects, each with its labels, an `estimate` for each group, and their `functional`.
variable_effects <- function(variable, name, fit, groups, job) {
  rows <- groups$rows
  groups$shares <- known_shares(groups, variable, fit$design)
  population <- population_at(fit, rows, c(variable$columns, groups$columns), job)
  link_at <- function(x) estimate_at(population$fit, x, job) + c(population$offset %||% 0)
  change <- function(contrast, from, to, steps = 1) {
    eta <- rbind(link_at(from), link_at(to))
    coefs <- rbind(-groups$shares / steps, groups$shares / steps)
    functional <- list(
      x = rbind(from, to),
      coefs = curve_slopes(fit, eta) * coefs,
      columns = variable$columns,
      without = population$terms
    )
    list(
      term = name,
      contrast = contrast,
      estimate = colSums(curve_means(fit, eta) * coefs),
      functional = functional,
      changes = c(matrix(curve_means(fit, eta), ncol = 2) %*% c(-1, 1)) / steps,
      rows_variance = numeric(ncol(coefs))
    )
  }
  if (variable$categorical) {
    values <- sort(unique(variable$values))
    labels <- as.character(variable$decode(values))
    first <- variable$set(rows, values[1])
    return(lapply(seq(min(2, length(values)), length(values)), function(k) {
      change(paste(labels[k], "-", labels[1]), first, variable$set(rows, values[k]))
    }))
  }
  x <- fit$design$x[rows, , drop = FALSE]
  direction <- effect_direction(variable, name, rows, fit$design)
  if (!all(is.finite(direction))) {
    made <- list_names(fit$design$recipe$columns$name[variable$columns])
    abort(
      "data",
      made,
      " has no slope in `",
      name,
      "` at some rows. Name ",
      made,
      " in `variables`."
    )
  }
  steps <- effect_steps(fit, rows, direction)
  effect <- change("slope", x - steps * direction, x + steps * direction, 2 * steps)
  effect$functional$degree <- 3
  if (any(vapply(variable$columns, jumps_along, NA, fit))) {
    # The few rows beside a jump make its whole slope, so another sample would give another average.
    misses <- outer(effect$changes, effect$estimate, `-`)
    effect$rows_variance <- colSums((groups$shares * misses)^2 / row_counts(fit$design)[rows])
  }
  if (has_exact_slopes(fit) || has_masses(fit)) {
    slopes <- rowSums(slopes_at(population$fit, x, job) * direction)
    effect$estimate <- colSums(slopes * curve_slopes(fit, link_at(x)) * groups$shares)
  }
  list(effect)
}

# The `groups`' shares among the rows where the `variable` was not missing.
known_shares <- function(groups, variable, design) {
  if (length(design$recipe$incomplete) == 0) {
    return(groups$shares)
  }
  x <- with_gaps(design$x[groups$rows, , drop = FALSE], design$recipe)
  shares <- groups$shares * !is_missing_row(x[, variable$columns])
  is_empty <- colSums(shares) == 0
  shares[, is_empty] <- groups$shares[, is_empty]
  scale_columns(shares, 1 / colSums(shares))
}

# How fast each design column moves with the variable, at each row.
effect_direction <- function(variable, name, rows, design) {
  if (identical(design$recipe$columns$name[variable$columns], name)) {
    return(`[<-`(0 * design$x[rows, , drop = FALSE], , variable$columns, 1))
  }
  values <- variable$values[rows]
  spread <- robust_spread(variable$values)
  steps <- 1e-5 * ifelse(values == 0, spread, pmin(abs(values), spread))
  (variable$set(rows, values + steps) - variable$set(rows, values - steps)) /
    (2 * steps)
}

# A kernel with a kink has one at every row, so there a slope is taken over a step. So is one that
# must leave out a season.
has_exact_slopes <- function(fit) {
  kinked <- function(leaf) {
    leaf$type %in%
      c("exponential", "triangular") ||
      isTRUE(leaf$nu == 0.5) ||
      has_second_part(leaf) ||
      is_season_leaf(leaf) ||
      has_learned_warp(leaf)
  }
  inherits(fit, "kernel_ridge") && !any(vapply(kernel_leaves(fit$kernel), kinked, NA))
}
