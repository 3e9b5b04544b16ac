# The terms of an additive fit, as `predict.lm()` gives them.

# For the terms that are `wanted`, by their places in `term_labels()`: their `values` at the rows
# `x`, as columns, and the `constant` that completes them. If `uncertain`, also their `se` and `df`.
terms_at <- function(fit, x, uncertain, job, wanted = NULL) UseMethod("terms_at")

term_labels <- function(fit) {
  additive <- fit$design$additive
  c(attr(additive$linear, "term.labels"), vapply(additive$parts, `[[`, "", "label"))
}

# The design's variables in each term. A joint surface is one term.
term_variables <- function(design) {
  additive <- design$additive
  if (is.null(additive)) {
    return(list(linear = list(), parts = list(unique(design$recipe$columns$variable))))
  }
  uses <- attr(additive$linear, "factors")
  list(
    linear = lapply(seq_len(ncol(uses) %||% 0), function(j) additive$variables[uses[, j] > 0]),
    parts = lapply(additive$parts, function(part) c(part$variables, part$by))
  )
}

require_terms <- function(fit, what, single = TRUE) {
  if (!inherits(fit, "kernfit_additive")) {
    abort(
      "unsupported",
      what,
      " needs a fit with terms, such as `kernel_ridge(y ~ a + k(b))`. For a joint surface, see ",
      "`average_effects()`."
    )
  }
  if (single) {
    require_one_curve(as_two_classes(fit), what)
  }
}

require_one_curve <- function(fit, what) {
  if (!has_single_estimate(fit)) {
    abort(
      "unsupported",
      what,
      " needs one numeric response or two classes. Fit each column, class or quantile separately."
    )
  }
}

predict_terms <- function(fit, points, with_se, interval, level, deriv, job) {
  if (deriv == 1 || !interval %in% c("none", "confidence")) {
    abort(
      "unsupported",
      "`type = \"terms\"` takes no `deriv`, and no `interval` but \"confidence\"."
    )
  }
  uncertain <- with_se || interval != "none"
  found <- terms_at(fit, points$x, uncertain, job)
  restored <- function(values) structure(restore_rows(values, points), constant = found$constant)
  if (!uncertain) {
    return(restored(found$values))
  }
  result <- list(fit = restored(found$values), se.fit = restore_rows(found$se, points))
  if (interval != "none") {
    reach <- stats::qt((1 + level) / 2, found$df) * found$se
    result[c("lwr", "upr")] <- list(restored(found$values - reach), restored(found$values + reach))
  }
  scale <- uncertainty_at(fit, fit$design$x[1, , drop = FALSE], job)$scale
  c(result, list(df = found$df, residual.scale = scale))
}

# The `labels` with broom's columns. A test and an interval may allow for bias by a `shift`, but the
# interval still holds the estimate.
estimate_table <- function(labels, estimates, variances, df, level, shift = NULL) {
  se <- sqrt(pmax(variances, 0))
  centres <- estimates + (shift %||% 0)
  statistic <- replace(centres / se, which(se == 0 & estimates == 0), 0)
  reach <- stats::qt((1 + level) / 2, df) * se
  columns <- list(
    estimate = estimates,
    std.error = se,
    statistic = statistic,
    p.value = 2 * stats::pt(-abs(statistic), df),
    conf.low = pmin(centres - reach, estimates),
    conf.high = pmax(centres + reach, estimates)
  )
  columns$debiased <- if (!is.null(shift)) centres
  list2DF(c(labels, lapply(columns, nan_as_na)))
}
