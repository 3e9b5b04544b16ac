#' Additive and partially linear models
#'
#' In a formula of [kernel_ridge()], `k(..., kernel, by)` is a smooth term. The other terms are then
#' linear and unpenalised, with the contrasts and interactions of [lm()]. Every `family` is
#' available. A formula with no `k()` is one joint surface.
#'
#' | term | meaning |
#' |---|---|
#' | `k(x)`, `k(x, y)` | a curve, or a surface |
#' | `k(x, kernel = k_periodic(period = 1))` | the same, with that positive-definite kernel |
#' | `k(id)`, `k(school, class)` | a random intercept for each level, or combination, of factors |
#' | `k(x, by = group)` | a curve for each level, all with one bandwidth and weight |
#' | `k(x, by = z)` | a coefficient of the number `z` that changes with `x` |
#'
#' `k()` is read from the formula, and is no function. If the formula can see a function of that
#' name, that is called instead, with a message.
#'
#' Each term is centred over the data, so the intercept is their mean level. Curves `by` a factor
#' are centred one by one if the factor is a linear term too, as it usually should be. A term `by` a
#' number is not centred, nor is any where the linear terms hold no constant.
#'
#' @section Tuning:
#' The terms are parts of a sum, each with its own weight and bandwidths. These maximise the
#' restricted likelihood, under a weak prior that `criterion = "reml"` leaves out. Any other
#' criterion then sets `lambda`. A `family` is tuned by penalised quasi-likelihood, which understates
#' a random intercept's variance where each level has few 0/1 responses. The multinomial takes its
#' weights from least squares. A term with no `kernel` gets that of `kernel_ridge()`, or else a
#' Matérn 5/2 or Gaussian one, with a warp if its predictor is skewed and that is likelier. A given
#' `lambda` fixes the weights at 1, and `fit$kernel` with `fit$lambda` reproduces a fit.
#'
#' Time is proportional to the rows. Tuning sees a curve through up to 1,500 of its values, and a
#' surface through 500, and interpolates the rest. It may miss a cycle that repeats over about 50
#' times; give that a [k_periodic()] term. All the terms may have 5,000 such values and levels. The
#' fit itself is Nystrom's, with as many centres as the kernel needs, or `rank`. Beyond 3,000 rows it
#' takes at most 2,000, and one for each level.
#'
#' @section Inference:
#' `coef()`, `vcov()`, `confint()` and `tidy(fit, "linear")` describe the linear terms. An aliased
#' one is `NA`. Their covariance is the Gaussian process's posterior one, so it includes the
#' smoothing bias, and it follows the fit's [noise][noise_constant()]. It takes the tuning values as
#' known. `predict(type = "terms")` and `plot()` show each term, and `summary()` tests each `k()`, as
#' [anova()][anova.kernfit()] describes.
#'
#' @param object A fit from [kernel_ridge()] with `k()` terms.
#' @param type String: `"linear"`, or another of [coef.kernel_ridge()].
#' @param parm Names or numbers of the coefficients. By default, all.
#' @param level Number between 0 and 1: the intervals' coverage.
#' @param ... Not used.
#' @return As for [lm()].
#' @examples
#' fit <- kernel_ridge(Ozone ~ factor(Month) + k(Temp) + k(Wind), airquality)
#' summary(fit)
#' confint(fit)
#' plot(fit)
#'
#' chicks <- kernel_ridge(weight ~ Diet + k(Time, by = Diet) + k(Chick), ChickWeight)
#' head(predict(chicks, type = "terms"))
#' @name kernfit_terms
#' @importFrom stats confint vcov
NULL

#' @rdname kernfit_terms
#' @export
coef.kernfit_additive <- function(object, type = "linear", ...) coef.kernel_ridge(object, type, ...)

#' @rdname kernfit_terms
#' @export
vcov.kernfit <- function(object, ...) linear_inference(upgrade_fit(object), "`vcov()`")$covariance

#' @rdname kernfit_terms
#' @export
confint.kernfit <- function(object, parm, level = 0.95, ...) {
  check_dots_empty(...)
  level <- check_share(level, "level")
  table <- linear_table(upgrade_fit(object), level, "`confint()`")
  percents <- paste(format(50 * (1 + c(-1, 1) * level), trim = TRUE, digits = 3), "%")
  limits <- matrix(
    c(table$conf.low, table$conf.high),
    ncol = 2,
    dimnames = list(table$term, percents)
  )
  if (missing(parm)) {
    return(limits)
  }
  if (!all(parm %in% if (is.numeric(parm)) seq_along(table$term) else table$term)) {
    abort("argument", "`parm` must be among the coefficients ", list_names(table$term), ".")
  }
  limits[parm, , drop = FALSE]
}

linear_coefficients <- function(fit) {
  require_terms(fit, "`type = \"linear\"`", single = FALSE)
  with_fit_job(fit, function(job) by_response(fit, stated_coefficients(fit, job)))
}

# A row for each of `lm()`'s columns, with what centring took out of the `k()` terms.
stated_coefficients <- function(fit, job) {
  recipe <- fit$basis
  beta <- fit$beta
  for (j in seq_along(fit$mixed$parts)) {
    centring <- part_centring(fit, j)
    beta <- beta + centring$absorbed %*% part_means(fit, j, centring, job)
  }
  beta[1, ] <- beta[1, ] + fit$centre
  coefs <- matrix(NA_real_, length(recipe$names), ncol(beta), dimnames = list(recipe$names, NULL))
  coefs[recipe$kept, ] <- to_stated(recipe) %*% beta
  coefs[!is.na(recipe$assign), , drop = FALSE]
}

# A spline's polynomials belong to its term, which takes them centred.
to_stated <- function(recipe) {
  own <- is.na(recipe$assign[recipe$kept])
  coefs <- recipe$to_coefficients
  if (any(own)) {
    coefs[1, ] <- coefs[1, ] + recipe$centre[own] %*% coefs[own, , drop = FALSE]
  }
  coefs
}

# How part `j` is centred: within the `groups` of rows, which are the levels of the column `by`, or
# all the rows, or none. `absorbed` has the beta that gives each group's indicator.
part_centring <- function(fit, j) {
  design <- fit$design
  by <- fit$mixed$parts[[j]]$by
  basis <- unpenalised_basis(fit$basis, design$x)
  count <- nrow(basis)
  within <- function(groups, by = NULL) {
    absorbed <- t(rowsum(basis, groups)) / count
    if (all(abs(count * colSums(absorbed^2) / table(groups) - 1) < 1e-7)) {
      list(groups = groups, by = by, levels = sort(unique(groups)), absorbed = absorbed)
    }
  }
  numeric <- design$recipe$columns$kind[by] == "numeric"
  centring <- if (isFALSE(numeric)) within(design$x[, by], by)
  centring %||%
    (if (!isTRUE(numeric)) within(rep(1, count))) %||%
    list(absorbed = no_columns(ncol(basis)))
}

part_spec <- function(fit, j) fit_spec(fit)$parts[[j]]

part_values <- function(fit, j, x, job) {
  core_gram_times(part_spec(fit, j), x, fit$map$centres, fit$alpha, job)
}

part_means <- function(fit, j, centring, job) {
  if (is.null(centring$groups)) {
    return(matrix(0, 0, ncol(fit$alpha)))
  }
  rowsum(part_values(fit, j, fit$design$x, job), centring$groups) / c(table(centring$groups))
}

# The same means as a piece of a functional (R/solver-functionals.R). Its rows `x` each stand for a
# run of the part's sorted values.
mean_piece <- function(fit, j, centring) {
  design <- fit$design
  part <- fit$mixed$parts[[j]]
  columns <- c(part$by, part$columns)
  cells <- distinct_row_ids(design$x[, columns, drop = FALSE])
  numeric <- any(design$recipe$columns$kind[columns] == "numeric")
  size <- if (numeric && max(cells) > 500) max(500 %/% length(centring$levels), 30) else Inf
  groups <- if (is.null(centring$groups)) list() else split(seq_along(cells), centring$groups)
  chosen <- lapply(groups, function(rows) sort(cells[rows])[middles_of_runs(length(rows), size)])
  used <- unique(c(1L, unlist(chosen, use.names = FALSE)))
  shares <- lapply(chosen, function(own) tabulate(match(own, used), length(used)) / length(own))
  list(
    spec = part_spec(fit, j),
    x = design$x[first_rows(cells)[used], , drop = FALSE],
    coefs = matrix(as.double(unlist(shares)), length(used))
  )
}

# The linear terms' `estimates`, `covariance` and `df`.
linear_inference <- function(fit, what, job = NULL) {
  require_terms(fit, what)
  if (is.null(job)) {
    return(with_fit_job(fit, function(job) linear_inference(as_two_classes(fit), what, job)))
  }
  recipe <- fit$basis
  coefs <- stated_coefficients(fit, job)
  to_stated <- to_stated(recipe)
  pieces <- lapply(seq_along(fit$mixed$parts), function(j) {
    centring <- part_centring(fit, j)
    piece <- mean_piece(fit, j, centring)
    replace(piece, "coefs", list(tcrossprod(piece$coefs, to_stated %*% centring$absorbed)))
  })
  found <- covariances_of(fit, list(list(pieces = pieces, basis = t(to_stated))), job)
  all <- matrix(
    NA_real_,
    length(recipe$names),
    length(recipe$names),
    dimnames = rep(list(recipe$names), 2)
  )
  all[recipe$kept, recipe$kept] <- found$covariances[[1]]
  stated <- !is.na(recipe$assign)
  list(
    estimates = coefs[, ncol(coefs)],
    covariance = all[stated, stated, drop = FALSE],
    df = found$df
  )
}

linear_table <- function(fit, level, what) {
  found <- linear_inference(fit, what)
  terms <- list(term = as.character(rownames(found$covariance)))
  estimate_table(terms, found$estimates, diag(found$covariance), found$df, level)
}

#' @export
terms_at.kernfit_additive <- function(fit, x, uncertain, job, wanted = NULL) {
  recipe <- fit$basis
  labels <- attr(recipe$linear, "term.labels")
  linear <- if (uncertain) {
    linear_inference(fit, "", job)
  } else {
    list(estimates = take_last_column(stated_coefficients(fit, job)))
  }
  columns <- matrix(0, nrow(x), length(recipe$names))
  columns[, recipe$kept] <- linear_columns(recipe, x)
  assign <- replace(recipe$assign, is.na(linear$estimates[seq_along(recipe$assign)]), NA)
  parts <- fit$mixed$parts
  terms <- lapply(wanted %||% seq_len(length(labels) + length(parts)), function(term) {
    if (term > length(labels)) {
      return(part_at(fit, term - length(labels), x, columns, uncertain, job))
    }
    own <- which(assign == term)
    values <- columns[, own, drop = FALSE]
    variances <- if (uncertain) {
      rowSums((values %*% linear$covariance[own, own, drop = FALSE]) * values)
    }
    list(values = c(values %*% linear$estimates[own]), variances = variances)
  })
  names(terms) <- term_labels(fit)[wanted %||% TRUE]
  gather <- function(name) do.call(cbind, lapply(terms, `[[`, name))
  kept <- intersect(recipe$kept, which(!is.na(recipe$assign)))
  levels <- recipe$centre[match(kept, recipe$kept)] + (kept == 1)
  list(
    values = gather("values"),
    se = if (uncertain) sqrt(pmax(gather("variances"), 0)),
    constant = if (recipe$intercept) sum(levels * linear$estimates[kept]) else 0,
    df = linear$df
  )
}

# The centred part `j` at the rows `x`, whose linear `columns` include any polynomials of its spline.
part_at <- function(fit, j, x, columns, uncertain, job) {
  recipe <- fit$basis
  centring <- part_centring(fit, j)
  group <- if (is.null(centring$by)) rep(1, nrow(x)) else match(x[, centring$by], centring$levels)
  members <- outer(seq_len(ncol(centring$absorbed)), group, function(level, own) {
    as.double(!is.na(own) & level == own)
  })
  own <- recipe$kept %in% spline_columns(fit, j)
  basis <- columns[, recipe$kept[own], drop = FALSE] %*% recipe$to_coefficients[own, , drop = FALSE]
  values <- part_values(fit, j, x, job) +
    basis %*% fit$beta -
    crossprod(members, part_means(fit, j, centring, job))
  if (!uncertain || nrow(x) == 0) {
    return(list(values = take_last_column(values), variances = numeric()))
  }
  means <- mean_piece(fit, j, centring)
  part <- fit$mixed$parts[[j]]
  ids <- distinct_row_ids(x[, c(part$by, part$columns), drop = FALSE])
  batches <- lapply(row_chunks(max(ids), 3000), function(batch) {
    functionals <- lapply(row_chunks(length(batch), 150), function(chunk) {
      rows <- first_rows(ids)[batch[chunk]]
      piece <- list(spec = means$spec, x = rbind(x[rows, , drop = FALSE], means$x))
      piece$coefs <- rbind(diag(length(rows)), -means$coefs %*% members[, rows, drop = FALSE])
      list(pieces = list(piece), basis = t(basis[rows, , drop = FALSE]))
    })
    lapply(covariances_of(fit, functionals, job)$covariances, diag)
  })
  list(values = take_last_column(values), variances = unlist(batches)[ids])
}

# The places among the linear columns of the polynomials that part `j` owns: the first spline to
# have their predictors.
spline_columns <- function(fit, j) {
  splines <- fit$basis$splines
  if (is.null(splines)) {
    return(NULL)
  }
  owner <- apply(splines$powers[-1, , drop = FALSE], 1, function(powers) {
    has <- function(part, kernel) {
      has_spline(kernel) && all(splines$columns[powers > 0] %in% part$columns)
    }
    match(TRUE, unlist(Map(has, fit$mixed$parts, fit$kernel$parts)))
  })
  which(is.na(fit$basis$assign))[owner == j]
}

# Each part's share of the trace of the smoother matrix.
part_dfs <- function(fit, job) {
  with_fit_system(fit, job, function(system, y) {
    vapply(
      seq_along(fit$mixed$parts),
      function(j) {
        gram <- core_gram(part_spec(fit, j), fit$map$centres, NULL, job)
        system$part_df(gram) + sum(fit$basis$kept %in% spline_columns(fit, j))
      },
      0
    )
  })
}

#' @export
bandwidth.kernfit_additive <- function(object, ...) {
  check_dots_empty(...)
  object <- upgrade_fit(object)
  values <- unlist(lapply(distance_leaves(object$kernel), `[[`, "bandwidth"))
  if (!is.null(values)) with_carried_kernel(values, object$kernel)
}

#' @export
summarise_fit.kernfit_additive <- function(fit) {
  summary <- summarise_fit.kernfit_regression(fit)
  summary$tables$Predictors <- NULL
  if (!has_single_estimate(as_two_classes(fit))) {
    summary$tables$`Linear terms` <- summary$coefficients <- linear_coefficients(fit)
    return(summary)
  }
  table <- linear_table(fit, 0.95, "")
  names <- c("Estimate", "Std. Error", "t value", "Pr(>|t|)")
  summary$coefficients <- matrix(unlist(table[2:5]), ncol = 4, dimnames = list(table$term, names))
  summary$terms <- part_tests(as_two_classes(fit))
  tables <- list(`Linear terms` = summary$coefficients, `Kernel terms` = summary$terms)
  summary$tables <- c(summary$tables, Filter(length, tables))
  summary
}
