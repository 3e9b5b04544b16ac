#' Additive and partially linear models
#'
#' In a formula of [kernel_ridge()], `k(..., kernel, by)` is a smooth term. The other terms are then
#' linear and unpenalised, with the contrasts and interactions of [lm()]. Every `family` is
#' available. A formula with no `k()` or `(1 | id)` is one joint surface.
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
#' Each curve is centred over the data, so the intercept is their mean level. Curves `by` a factor
#' are centred one by one if the factor is a linear term too, as it usually should be. A term `by` a
#' number is not centred, nor is any where the linear terms hold no constant. Beside a `k(x)`, a
#' tuned `k(x, by = z)` measures `z` from its mean, so the fit does not depend on its origin. `0 +
#' g` gives a coefficient for each level of `g`, in place of the intercept.
#'
#' @section Groups:
#' `(1 | id)` gives a random intercept for each value of `id`, whatever its type.
#'
#' Random intercepts are draws from a population, and are not centred over the sample. So the
#' intercept and its error are the population's, as in lme4, and so are the results of
#' [average_effects()] and [emmeans][kernfit_margins]. A comparison between groups has about as many
#' degrees of freedom as there are groups. `predict()` includes each known group's effect.
#'
#' lme4's other terms with a bar are an error. For nested groups, write
#' `(1 | school) + k(school, class)`, and for a slope in each group, `k(id, by = x)`.
#'
#' @section Inference:
#' `coef()`, `vcov()`, `confint()`, `tidy()` and `model.matrix()` describe the linear terms. An
#' aliased one is `NA`. Their covariance is the Gaussian process's posterior one, so it includes the
#' smoothing bias, and it follows the fit's [noise][noise_constant()]. It allows for the tuning as
#' [kernel_ridge()] describes. `predict(type = "terms")` and `plot()` show each term, and
#' `summary()` tests each `k()`, as [anova()][anova.kernfit()] describes. It also gives a map's
#' variogram; see "Maps" in [kernel_ridge()].
#'
#' @section Tuning:
#' The terms are parts of a sum, each with its own weight and bandwidths. These maximise the
#' marginal likelihood, under a weak prior that `criterion = "reml"` leaves out. Any other
#' criterion then sets `lambda`. A term with no `kernel` gets that of `kernel_ridge()`, or else the
#' default for a joint surface of its variables. A given `lambda` fixes the weights at 1, and
#' `fit$kernel` with `fit$lambda` reproduces a fit.
#'
#' With a `family`, a tuned fit integrates the random intercepts out, so its coefficients are close
#' to those of `lme4::glmer()` by quadrature, even with two 0/1 responses in each group. The
#' multinomial does not. With a given `lambda` the fit is the minimum of the penalised deviance.
#'
#' Where a linear term is partly a smooth function of a curve's predictors, that curve's penalty
#' would bias its coefficient (Speckman 1988). Under `"auto"` the curve is then left flexible enough
#' to follow that function.
#'
#' Time is proportional to the rows. Tuning sees a curve through up to 1,500 of its values, and a
#' surface through 500, and interpolates the rest. It may miss a cycle that repeats over about 50
#' times; give that a [k_periodic()] term. All the terms may have 5,000 such values and levels. The
#' fit itself is Nystrom's, with as many centres as the kernel needs, or `rank`. Beyond 3,000 rows
#' it takes at most 2,000, and one for each level, and warns if they are too few. Up to 600 rows, or
#' with `solver = "direct"` or `"cg"`, it is exact. A single term with nothing beside it has the
#' [solvers][kernfit_solvers] of a joint surface.
#'
#' @param object A fit from [kernel_ridge()] with `k()` terms.
#' @param type String: `"linear"`, or another of [coef.kernel_ridge()].
#' @param parm Names or numbers of the coefficients. By default, all.
#' @param level Number between 0 and 1: the intervals' coverage.
#' @param data Data frame of new rows, or `NULL` for the fit's own.
#' @param ... Not used.
#' @return As for [lm()].
#' @references
#' Speckman, P. (1988). Kernel smoothing in partial linear models. *Journal of the Royal Statistical
#' Society B* 50, 413-436.
#' @examples
#' fit <- kernel_ridge(Ozone ~ factor(Month) + k(Temp) + k(Wind), airquality)
#' summary(fit)
#' confint(fit)
#' plot(fit)
#'
#' chicks <- kernel_ridge(weight ~ Diet + k(Time, by = Diet) + (1 | Chick), ChickWeight)
#' head(predict(chicks, type = "terms"))
#' @name kernfit_terms
#' @importFrom stats confint model.matrix vcov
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

#' @rdname kernfit_terms
#' @export
model.matrix.kernfit <- function(object, data = NULL, ...) {
  check_dots_empty(...)
  object <- upgrade_fit(object)
  require_terms(object, "`model.matrix()`", single = FALSE)
  design <- replace(object$design, "na.action", list(NULL))
  points <- if (is.null(data)) training_points(design) else design_newdata(design, data)
  recipe <- replace(object$basis, "splines", list(NULL))
  columns <- stated_columns(recipe, points$x)
  values <- restore_rows(columns, points)
  structure(values, assign = attr(columns, "assign"), contrasts = attr(columns, "contrasts"))
}

linear_coefficients <- function(fit) {
  require_terms(fit, "`type = \"linear\"`", single = FALSE)
  with_fit_job(fit, function(job) by_response(fit, stated_coefficients(fit, job)))
}

# A row for each of `lm()`'s columns, with what centring took out of the `k()` terms.
stated_coefficients <- function(fit, job) {
  recipe <- fit$basis
  beta <- fit$beta
  for (j in seq_along(fit$kernel_terms)) {
    centring <- part_centring(fit, j, job)
    beta <- beta + centring$absorbed %*% centring$means
  }
  if (recipe$intercept) {
    beta[1, ] <- beta[1, ] + fit$centre
  }
  coefs <- matrix(NA_real_, length(recipe$names), ncol(beta), dimnames = list(recipe$names, NULL))
  coefs[recipe$kept, ] <- to_stated(recipe) %*% beta
  coefs[!is.na(recipe$assign), , drop = FALSE]
}

# A spline's polynomials belong to its term, which takes them centred.
to_stated <- function(recipe) {
  own <- is.na(recipe$assign[recipe$kept])
  coefs <- recipe$to_coefficients
  if (any(own) && recipe$intercept) {
    coefs[1, ] <- coefs[1, ] + recipe$centre[own] %*% coefs[own, , drop = FALSE]
  }
  coefs
}

# The coefficients of the columns that are kept, as a functional (R/solver-functionals.R).
coefficient_functional <- function(fit, job) {
  to_stated <- to_stated(fit$basis)
  pieces <- lapply(seq_along(fit$kernel_terms), function(j) {
    centring <- part_centring(fit, j, job)
    piece <- c(centring$piece, list(spec = part_spec(fit, j)))
    replace(piece, "coefs", list(tcrossprod(piece$coefs, to_stated %*% centring$absorbed)))
  })
  list(pieces = pieces, basis = t(to_stated), without = random_terms(fit))
}

# The linear terms' `estimates` and `covariance`, and the `df` of each.
linear_inference <- function(fit, what, job = NULL) {
  require_terms(fit, what)
  if (is.null(job)) {
    return(with_fit_job(fit, function(job) linear_inference(as_two_classes(fit), what, job)))
  }
  recipe <- fit$basis
  coefs <- stated_coefficients(fit, job)
  found <- covariances_of(fit, list(coefficient_functional(fit, job)), job)
  all <- matrix(
    NA_real_,
    length(recipe$names),
    length(recipe$names),
    dimnames = rep(list(recipe$names), 2)
  )
  all[recipe$kept, recipe$kept] <- found$covariances[[1]]
  df <- rep(found$df, length(recipe$names))
  df[recipe$kept] <- grouped_df(
    found$df,
    diag(all)[recipe$kept],
    unlist(lapply(found$between, diag))
  )
  stated <- !is.na(recipe$assign)
  list(
    estimates = coefs[, ncol(coefs)],
    covariance = all[stated, stated, drop = FALSE],
    df = df[stated]
  )
}

# What `covariances_of()` gives for the values at `x`, `without` some group terms, if the linear
# coefficients have the covariance `given`. The values' error is its regression on the coefficients'
# error plus an independent rest, and only the first part changes.
covariance_under <- function(fit, x, without, given, job) {
  require_terms(fit, "`vcov.`")
  recipe <- fit$basis
  joint <- coefficient_functional(fit, job)
  joint$pieces <- Map(
    function(piece, included) {
      coefs <- rbind(
        cbind(piece$coefs, matrix(0, nrow(piece$x), nrow(x))),
        cbind(matrix(0, nrow(x), ncol(piece$coefs)), diag(included, nrow(x)))
      )
      list(spec = piece$spec, x = rbind(piece$x, x), coefs = coefs)
    },
    joint$pieces,
    as.double(!seq_along(joint$pieces) %in% without)
  )
  joint$basis <- cbind(joint$basis, t(unname(unpenalised_basis(recipe, x))))
  found <- covariances_of(fit, list(replace(joint, "without", list(without))), job)
  own <- which(!is.na(recipe$assign[recipe$kept]))
  if (nrow(given) == sum(!is.na(recipe$assign))) {
    given <- given[recipe$kept[own], recipe$kept[own], drop = FALSE]
  }
  if (nrow(given) != length(own) || anyNA(given)) {
    abort("argument", "`vcov.` needs a row and a column for each coefficient, as `vcov()` has.")
  }
  values <- length(recipe$kept) + seq_len(nrow(x))
  all <- found$covariances[[1]]
  slopes <- solve(all[own, own, drop = FALSE], all[own, values, drop = FALSE], tol = 0)
  change <- crossprod(slopes, (given - all[own, own]) %*% slopes)
  list(
    covariances = list(all[values, values, drop = FALSE] + change),
    df = found$df,
    between = if (!is.null(found$between)) list(found$between[[1]][values, values, drop = FALSE])
  )
}

linear_table <- function(fit, level, what) {
  found <- linear_inference(fit, what)
  terms <- list(term = as.character(rownames(found$covariance)))
  estimate_table(terms, found$estimates, diag(found$covariance), found$df, level)
}

#' @export
bandwidth.kernfit_additive <- function(object, ...) {
  check_dots_empty(...)
  object <- upgrade_fit(object)
  own <- if (is_structural(object$kernel)) object$kernel$parts[[1]] else object$kernel
  values <- unlist(lapply(Filter(Negate(is_season_leaf), distance_leaves(own)), `[[`, "bandwidth"))
  if (!is.null(values)) with_carried_kernel(values, object$kernel)
}

#' @export
summarise_fit.kernfit_additive <- function(fit) {
  summary <- summarise_fit.kernfit_regression(fit)
  summary$tables$Predictors <- NULL
  summary$tables$Parts <- structural_table(fit)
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
  with_variogram(summary, fit)
}

# For each aliased linear column, how far it is at the rows `x` from what the kept columns make it
# at the fit's own. An estimate depends on which column was dropped unless these are all 0.
aliased_parts <- function(fit, x) {
  recipe <- fit$basis
  aliased <- setdiff(which(!is.na(recipe$assign)), recipe$kept)
  if (length(aliased) == 0) {
    return(no_columns(nrow(x)))
  }
  values_at <- function(x) stated_columns(recipe, x)[, aliased, drop = FALSE]
  known <- values_at(fit$design$x)
  multiples <- qr.coef(qr(unpenalised_basis(recipe, fit$design$x)), known)
  gaps <- values_at(x) - unpenalised_basis(recipe, x) %*% multiples
  sizes <- apply(abs(known), 2, max)
  round(scale_columns(gaps, 1 / (sizes + (sizes == 0))), 8)
}

# The unpenalised columns at the rows `x`, as the solver has them.
linear_columns_at <- function(fit, x) unpenalised_basis(fit$basis, x)
