#' Use emmeans and marginaleffects
#'
#' Both packages work on a formula's fit from [kernel_ridge()] or [kernel_smooth()], of one numeric
#' response or two classes. The fit hands them its own rows of positive weight, with the variables
#' of its formula, so the data frame need not exist any more. A fit from shards has no such rows:
#' give emmeans some as `data`, and marginaleffects some with `set_modeldata()`.
#'
#' As for [glm()], both average over the distinct rows where [weights count rows][kernfit_data].
#' Give marginaleffects `wts = TRUE`, and emmeans the covariates' weighted means in `at`.
#'
#' Both describe the fit as it is, and smoothing draws a curve's or a surface's effects towards 0.
#' To test such an effect, use [average_effects()], whose intervals allow for that.
#'
#' @section emmeans:
#' It gets the fit at its reference grid, on the link's scale, and the joint errors of those values.
#' The grid may have at most 5,000 distinct rows. For two classes, `type = "response"` gives
#' probabilities. An offset is taken at the mean of its variables, unless you give `offset`.
#'
#' With [random intercepts][kernfit_terms], the means are those of the population of groups, as for
#' lme4's fits, and the grid has no grouping factor. To keep one in the grid, name it in `groups`,
#' as in `emmeans(fit, ~ Class, groups = "Class")`.
#'
#' `vcov.` replaces the covariance of the linear coefficients, so it needs a fit with terms.
#' `nuisance` is an error; hold such a factor fixed with `at`, or let emmeans average over it.
#'
#' @section marginaleffects:
#' Loading both packages adds the two classes to the option `marginaleffects_model_classes`.
#' Predictions include each row's group effects, so `re.form` is an error.
#'
#' `hypotheses(fit)` tests the linear coefficients, so it needs a fit with terms. For a joint
#' surface, apply it to the result of `avg_slopes()` or `avg_comparisons()`.
#'
#' Its intervals are symmetric. To keep a probability's within 0 and 1, use
#' `type = "invlink(link)"`.
#'
#' Standard errors take time in proportion to the number of functions that make up the fit's error.
#' For ridge those are the kernel at up to 1,000 centres, and at up to 300 of the points that you
#' ask about. For a smoother there is one for each distinct row, and there may be 1,000. Where they
#' do not suffice there is an error, and `vcov = FALSE` gives the estimates alone. The same limits
#' hold for `counterfactuals` in emmeans.
#'
#' @examplesIf requireNamespace("emmeans", quietly = TRUE)
#' fit <- kernel_ridge(len ~ supp + k(dose), ToothGrowth)
#' emmeans::emmeans(fit, pairwise ~ supp)
#' @name kernfit_margins
NULL

# emmeans takes a string for the message of an error.
#' @exportS3Method emmeans::recover_data
recover_data.kernfit_regression <- function(
  object,
  data = NULL,
  params = "pi",
  groups = NULL,
  ...
) {
  object <- upgrade_fit(object)
  recovered <- function() {
    fit <- questioned_fit(object, "emmeans")
    terms <- grid_terms(fit, setdiff(grouping_columns(fit), kept_groups(fit, groups)))
    # emmeans reads the response's transformation from the call. Classes have none.
    response <- if (is.factor(fit$design$y) || isTRUE(fit$design$logical_response)) {
      quote(class)
    } else {
      terms(fit)[[2]]
    }
    call <- call(class(fit)[1], call("~", response, terms[[2]]))
    constants <- union(params, setdiff(all.vars(terms), fit$design$required))
    # For `counterfactuals`, emmeans hands our own table back, and will then ask about several
    # grids.
    attr(terms, "several_grids") <- isTRUE(attr(data, "from_kernfit"))
    rows <- data %||% own_rows(fit, "emmeans")
    table <- emmeans::recover_data(call, terms, NULL, data = rows, params = constants)
    if (is.null(data) && !is.null(fit$design$prior_weights) && nrow(table) > 1) {
      table[["(weights)"]] <- active_weights(fit$design)[match(rownames(table), rownames(rows))]
    }
    structure(table, from_kernfit = TRUE)
  }
  tryCatch(recovered(), kernfit_error = conditionMessage)
}

# The design columns of the grouping factors that the argument `groups` names.
kept_groups <- function(fit, groups) {
  columns <- grouping_columns(fit)
  names <- lapply(
    predictor_codes(fit$design)[fit$design$recipe$columns$variable[columns]],
    all.vars
  )
  if (!is.null(groups) && !(is.character(groups) && all(groups %in% unlist(names)))) {
    abort("argument", "`groups` must name factors that have only a random intercept in the fit.")
  }
  columns[vapply(names, function(own) any(own %in% groups), NA)]
}

# The code of each predictor, under its label.
predictor_codes <- function(design) {
  codes <- as.list(attr(design$terms, "variables"))[1 + predictor_positions(design$terms)]
  stats::setNames(codes, given_labels(design$recipe))
}

# The terms from which emmeans learns the predictors, their interactions and the offsets. Those that
# have one of the design columns `dropped` are left out.
grid_terms <- function(fit, dropped) {
  design <- fit$design
  whole <- terms(fit)
  codes <- predictor_codes(design)
  codes <- codes[!names(codes) %in% design$recipe$columns$variable[dropped]]
  joined <- function(labels, operator) {
    if (all(labels %in% names(codes))) {
      Reduce(function(left, right) call(operator, left, right), unname(codes[labels]))
    }
  }
  labels <- term_variables(design)
  # Every further variable doubles the interactions of a surface.
  surface <- function(labels) {
    labels <- setdiff(labels, mark_names(design$recipe$incomplete))
    joined(labels, if (length(labels) <= 6) "*" else "+")
  }
  variables <- as.list(attr(whole, "variables"))[-1]
  right <- c(1, lapply(labels$linear, joined, ":"), lapply(labels$parts, surface))
  right <- sum_of(c(Filter(length, right), variables[attr(whole, "offset")]))
  terms <- stats::terms(stats::as.formula(call("~", right), environment(whole)))
  places <- match(as.list(attr(terms, "variables"))[-1], variables)
  structure(terms, predvars = attr(whole, "predvars")[c(1, 1 + places)])
}

# emmeans adds any offset.
#' @exportS3Method emmeans::emm_basis
emm_basis.kernfit_regression <- function(object, trms, xlev, grid, groups = NULL, ...) {
  fit <- questioned_fit(object, "emmeans")
  without <- group_terms(fit, kept_groups(fit, groups))
  given <- list(...)[["vcov."]]
  with_fit_job(fit, function(job) {
    points <- grid_points_of(fit, grid, job)
    fit <- with_new_objects(fit, points)
    basis <- if (isTRUE(attr(trms, "several_grids"))) {
      fixed_basis(fit, points$x, without, given, job)
    } else {
      grid_basis(fit, points$x, without, given, job)
    }
    if (anyNA(basis$bhat) || anyNA(basis$X)) {
      abort("data", "The fit has no value at some rows of emmeans' grid. Choose others with `at`.")
    }
    # A column whose coefficient is NA marks the rows that have no estimate.
    aliased <- if (inherits(fit, "kernfit_additive")) aliased_parts(fit, points$x)
    basis$nbasis <- matrix(NA)
    if (length(aliased) > 0) {
      basis$nbasis <- rbind(matrix(0, length(basis$bhat), ncol(aliased)), diag(ncol(aliased)))
      basis$X <- unname(cbind(basis$X, aliased))
      basis$bhat <- c(basis$bhat, rep(NA, ncol(aliased)))
    }
    basis$dffun <- grid_df
    basis$dfargs[c("covariance", "rule")] <- list(basis$V, grouped_df)
    replace(basis, "misc", list(c(basis$misc, link_labels(fit))))
  })
}

# The parameters are the values at the distinct rows of `x`, or with terms their coefficients.
grid_basis <- function(fit, x, without, given, job) {
  ids <- distinct_row_ids(x)
  require_joint_rows(max(ids))
  x <- x[first_rows(ids), , drop = FALSE]
  found <- grid_covariance(fit, x, without, given, job)
  columns <- additive_columns(fit, x, without)
  factors <- if (!is.null(columns)) qr(columns)
  coefs <- function(values) if (is.null(columns)) values else unname(qr.coef(factors, values))
  both_ways <- function(square) if (!is.null(square)) coefs(t(coefs(square)))
  list(
    X = (columns %||% diag(nrow(x)))[ids, , drop = FALSE],
    bhat = coefs(take_last_column(estimate_at(without_terms(fit, without), x, job))),
    V = both_ways(found$covariances[[1]]),
    dfargs = list(df = found$df, between = both_ways(found$between[[1]])),
    misc = list(postGridHook = refuse_nuisance)
  )
}

# A model matrix for a sum of terms at the rows `x`, with a column for each value that a `k()` takes
# there. It tells `joint_tests()` which interactions the fit lacks. NULL where it would lack none.
additive_columns <- function(fit, x, without) {
  parts <- fit$kernel_terms[setdiff(seq_along(fit$kernel_terms), without)]
  ids <- lapply(parts, function(part) distinct_row_ids(x[, c(part$columns, part$by), drop = FALSE]))
  if (inherits(fit, "kernfit_additive") && all(vapply(ids, max, 0L) < nrow(x))) {
    indicators <- lapply(ids, function(id) outer(id, seq_len(max(id)), `==`))
    columns <- unname(do.call(cbind, c(list(linear_columns_at(fit, x)), indicators)))
    factors <- qr(columns)
    if (factors$rank > 0) columns[, factors$pivot[seq_len(factors$rank)], drop = FALSE]
  }
}

# Parameters that are the same for every grid: the fit, times 1, and the functions of its error.
fixed_basis <- function(fit, x, without, given, job) {
  if (!is.null(given)) {
    abort("unsupported", "A kernel fit takes `vcov.` or `counterfactuals`, but not both.")
  }
  errors <- error_functions(fit, counterfactual_rows(fit), job, without)
  estimates <- take_last_column(estimate_at(without_terms(fit, without), x, job))
  list(
    X = unname(cbind(estimates, errors$at(x, job))),
    bhat = c(1, numeric(errors$count)),
    V = diag(c(0, rep(1, errors$count))),
    dfargs = list(df = uncertainty_at(fit, fit$design$x[1, , drop = FALSE], job)$df)
  )
}

# Sets of the fit's rows, at each level of each factor in turn. Their cost limits them to 30.
counterfactual_rows <- function(fit) {
  design <- fit$design
  x <- design$x[averaged_points(design$x), , drop = FALSE]
  columns <- Filter(function(j) is_categorical(design, j), seq_len(ncol(x)))
  moved <- lapply(setdiff(columns, grouping_columns(fit)), function(j) {
    lapply(utils::head(unique(design$x[, j]), 20), function(level) `[<-`(x, , j, level))
  })
  utils::head(c(list(x), unlist(moved, recursive = FALSE)), 30)
}

# emmeans runs this apart from the package, so the `rule` comes with the arguments.
grid_df <- function(k, dfargs) {
  form <- function(square) if (!is.null(square)) sum(k * (square %*% k))
  dfargs$rule(dfargs$df, form(dfargs$covariance), form(dfargs$between))
}

# The grid as `design_newdata()` gives it. emmeans has made plain numbers of dates and durations,
# and has none of the grouping factors that are left out.
grid_points_of <- function(fit, grid, job) {
  design <- fit$design
  numbers <- Filter(function(variable) variable$width == 1, design$recipe$variables)
  examples <- lapply(numbers, function(variable) {
    decode_variable(variable$label, design$recipe, design$x[1, , drop = FALSE])
  })
  names(examples) <- vapply(numbers, `[[`, "", "label")
  examples[names(design$inputs)] <- lapply(design$inputs, take_rows, 1)
  for (name in intersect(names(examples), design$required)) {
    example <- examples[[name]]
    if (is.null(grid[[name]])) {
      grid[[name]] <- rep(example, nrow(grid))
    } else if (!is.object(grid[[name]]) && inherits(example, c("Date", "POSIXct", "difftime"))) {
      mostattributes(grid[[name]]) <- attributes(unname(example))
    }
  }
  points <- design_newdata(design, grid, job)
  if (length(points$present) < points$count) {
    abort("data", "A term of the formula is missing in emmeans' grid. Choose values with `at`.")
  }
  points
}

# What `covariances_of()` gives for the values at `x`. `given` is emmeans' argument `vcov.`.
grid_covariance <- function(fit, x, without, given, job) {
  if (!is.null(given)) {
    return(covariance_under(fit, x, without, emmeans::.my.vcov(fit, given), job))
  }
  has_terms <- inherits(fit, "kernfit_additive")
  # With terms, the errors are made as `vcov()` makes them, so a contrast has its coefficient's.
  values <- list(x = x, without = without, as_fitted = TRUE, pointwise = !has_terms)
  found <- covariances_of(fit, list(values), job)
  if (!has_terms) {
    # `predict()` also allows for the tuning, and for gaps in the data.
    se <- uncertainty_at(fit, x, job)$se
    found$covariances[[1]] <- with_standard_errors(found$covariances[[1]], se)
  }
  found
}

with_standard_errors <- function(covariance, se) {
  ratios <- se / sqrt(pmax(diag(covariance), .Machine$double.xmin))
  `diag<-`(ratios * scale_columns(covariance, ratios), se^2)
}

link_labels <- function(fit) {
  if (has_masses(fit)) {
    list(tran = mass_link(fit), inv.lbl = "quantile")
  } else if (!is_least_squares(fit)) {
    emmeans::.std.link.labels(fit$family, list())
  } else if (is.factor(fit$design$y)) {
    list(tran = score_link(fit), inv.lbl = "prob")
  }
}

# emmeans averages over a nuisance factor by averaging its columns of a model matrix, which values
# at a grid do not have.
refuse_nuisance <- function(object, ...) {
  if (length(object@roles$nuisance) > 0) {
    abort("unsupported", "A kernel fit takes no `nuisance`. Leave it out, or use `at`.")
  }
  object
}
