#' Test the terms of a ridge fit
#'
#' `anova(small, big)` tests whether the terms that only `big` has are all zero. `anova(fit)` tests
#' each term of an [additive fit][kernfit_terms], given all the others.
#'
#' A `k()` term gets the variance-component score test of Liu, Lin and Ghosh (2007), which asks
#' whether the residuals of the model without it are alike at rows that its kernel finds alike. A
#' tuned bandwidth would flatter the term, so the test takes three fixed ones, and joins their
#' p-values by Liu and Xie's (2020) rule. The other terms keep their tuning values. The errors are
#' taken to be normal, with the weights and `noise` of the fit; with a `family` that holds in large
#' samples. A period that was estimated makes its term's p-value too small.
#'
#' In `anova(fit)` a linear term gets Wald's test. With a `family` it gets the likelihood-ratio test
#' at the same tuning values, which also holds where a level has no events. Where `big` adds only
#' linear terms, the score test is the F test of [lm()]. To ask whether a curve is straight, test
#' `k(x)` in `y ~ x + k(x)`.
#'
#' The fits must have the same rows, response, weights, family and stated `noise`, and each term of
#' the smaller must be within a term of the larger. A formula with no `k()` is one term, so
#' `y ~ k(a) + k(b)` against `y ~ a + b` tests for an interaction. Where the two chose different
#' [noises][noise_constant()], the test holds, but their deviances and [AIC()] do not compare.
#'
#' @param object A fit from [kernel_ridge()], of one numeric response or two classes.
#' @param ... Larger fits, each of which is compared with the one before.
#' @param test Not used. It is there for code that is written for [glm()].
#' @return A table of class `anova`.
#' @references
#' Liu, D., Lin, X. and Ghosh, D. (2007). Semiparametric regression of multidimensional genetic
#' pathway data. *Biometrics* 63, 1079-1088.
#'
#' Liu, Y. and Xie, J. (2020). Cauchy combination test. *Journal of the American Statistical
#' Association* 115, 393-402.
#' @examples
#' additive <- kernel_ridge(Ozone ~ k(Temp) + k(Wind), airquality)
#' anova(additive)
#' anova(additive, kernel_ridge(Ozone ~ Temp + Wind, airquality))
#' @importFrom stats anova
#' @export
anova.kernfit <- function(object, ..., test = NULL) {
  fits <- lapply(list(object, ...), function(fit) {
    fit <- if (inherits(fit, "kernfit")) upgrade_fit(fit)
    if (!inherits(fit, "kernel_ridge")) {
      abort("unsupported", "`anova()` needs fits from `kernel_ridge()`. For others, see `AIC()`.")
    }
    fit <- as_two_classes(fit)
    refuse_sampled(fit$design)
    require_one_curve(fit, "`anova()`")
    fit
  })
  if (length(fits) == 1) {
    return(as_anova(term_tests(fits[[1]]), "Tests of each term, given the others\n"))
  }
  chances <- unlist(Map(nested_test, fits[-length(fits)], fits[-1]))
  df <- vapply(fits, df.residual, 0)
  deviances <- vapply(fits, function(fit) if (has_calibration(fit)) NA else deviance(fit), 0)
  table <- data.frame(df, deviances, c(NA, -diff(df)), c(NA, -diff(deviances)), c(NA, chances))
  # Deviances under two noises do not compare, though the test allows for both.
  noises <- lapply(fits, function(fit) {
    list(wild_rows(fit), fit$noise$repeats$ids, is_correlated(fit$noise))
  })
  table[c(FALSE, !mapply(identical, noises[-1], noises[-length(fits)])), 3:4] <- NA
  dimnames(table) <- list(seq_along(fits), c("Resid. Df", "Resid. Dev", "Df", "Deviance", "Pr(>Q)"))
  labels <- vapply(
    fits,
    function(fit) deparse1(if (is.null(fit$design$terms)) fit$call else formula(fit)),
    ""
  )
  as_anova(
    table,
    c("Score tests of nested fits\n", paste0("Model ", seq_along(fits), ": ", labels))
  )
}

as_anova <- function(table, heading) {
  structure(table, heading = heading, class = c("anova", "data.frame"))
}

term_tests <- function(fit) {
  linear <- linear_inference(fit, "`anova()` of one fit")
  assign <- stats::na.omit(fit$basis$assign)
  is_wald <- is_least_squares(fit) ||
    has_loss(fit) ||
    !is.null(c(fit$design$correlation, fit$noise$spread))
  tests <- lapply(seq_along(attr(fit$basis$linear, "term.labels")), function(term) {
    own <- which(assign == term & !is.na(linear$estimates))
    if (length(own) == 0) {
      return(c(0, NA))
    }
    statistic <- if (is_wald) {
      covariance <- linear$covariance[own, own, drop = FALSE]
      z <- linear$estimates[own] / sqrt(diag(covariance))
      sum(z * solve(stats::cov2cor(covariance), z))
    } else {
      with_fit_job(fit, function(job) likelihood_ratio(as_pooled(fit), term, job))
    }
    chance <- stats::pf(
      statistic / length(own),
      length(own),
      min(linear$df[own]),
      lower.tail = FALSE
    )
    c(length(own), chance)
  })
  table <- as.data.frame(do.call(rbind, c(tests, list(unname(part_tests(fit))))))
  `dimnames<-`(table, list(term_labels(fit), c("Df", "Pr(>Q)")))
}

# How much the penalised deviance rises without a linear `term`, over the dispersion. For least
# squares that is Wald's statistic. For a family Wald's falls to 0 as a level nears having no
# events, just where the evidence is strongest (Hauck and Donner 1977).
likelihood_ratio <- function(fit, term, job) {
  job$stage("Testing the terms")
  loss <- as_loss(fit$family)
  rows <- loss$rows(fit$design)
  least_cost <- function(model, start) {
    fitted <- newton(model, fit$design, rows, fit$n_rows * fit$lambda, job, start, tolerance = 1e-7)
    fitted$systems$close()
    sum(loss$value(rows, fitted$eta), fitted$penalty_gradient * fitted$eta)
  }
  full <- remembered(c("cost", fit_key(fit, job)), least_cost(fit, estimate_training(fit, job)))
  null <- replace(fit, "basis", list(without_linear_term(fit$basis, term, fit$design$x)))
  max(least_cost(null, rows$start) - full, 0) / ridge_scales(fit, job)$noise
}

# A matrix with each `k()` term's degrees of freedom and p-value.
part_tests <- function(fit) {
  parts <- seq_along(fit$kernel_terms)
  with_fit_job(fit, function(job) {
    job$stage("Testing the terms")
    tested <- for_tests(fit, job)
    chances <- vapply(
      parts,
      function(j) {
        score_test(tested, without_part(tested, j, job), probe_features(tested, j, job), NULL, job)
      },
      0
    )
    chances[is_held_by_mass(fit)] <- 1
    labels <- vapply(fit$kernel_terms, `[[`, "", "label")
    matrix(
      c(part_dfs(as_pooled(fit), job), chances),
      ncol = 2,
      dimnames = list(labels, c("df", "p-value"))
    )
  })
}

# The model of a fit's other terms, at the same weights.
without_part <- function(fit, j, job) {
  rest <- term_kernels(fit$kernel)[-j]
  if (length(rest) == 0) {
    fit <- with_centres(fit, list(centres = fit$design$x[1, , drop = FALSE], left = 0))
  }
  fit <- with_own_centres(fit, job)
  fit$kernel <- compose_kernel(
    "sum",
    if (length(rest) > 0) rest else list(1e-100 * k_on(k_gaussian(Inf), 1))
  )
  if (!is.null(fit$basis$splines)) {
    fit$basis <- model_basis(fit$kernel, fit$intercept, fit$design)
  }
  centres <- fit$map$centres
  pivots <- pivoted_cholesky(
    list(spec = fit_spec(fit), x = centres),
    nrow(centres),
    1e-11,
    job,
    FALSE
  )
  fit$map$centres <- centres[union(pivots$rows, if (length(pivots$rows) == 0) 1), , drop = FALSE]
  fit
}

nested_test <- function(small, big) {
  require_comparable(small, big)
  inner <- term_variables(small$design)
  outer <- term_variables(big$design)
  within <- function(variables, terms) {
    any(vapply(terms, function(term) all(variables %in% term), NA))
  }
  # A surface over levels alone is no more than their linear interaction.
  is_discrete <- function(variables) {
    columns <- variable_columns(small$design, variables)
    all(vapply(columns, function(j) is_categorical(small$design, j), NA))
  }
  nested <- c(
    vapply(inner$linear, within, NA, c(outer$linear, outer$parts)),
    vapply(
      inner$parts,
      function(part) within(part, c(outer$parts, if (is_discrete(part)) outer$linear)),
      NA
    )
  )
  added <- which(!part_keys(big) %in% part_keys(small))
  more_linear <- !all(vapply(
    outer$linear,
    function(term) any(vapply(inner$linear, setequal, NA, term)),
    NA
  ))
  if (!all(nested) || length(added) == 0 && !more_linear) {
    abort(
      "argument",
      "`anova()` needs nested fits, the smaller first: the next must have all its terms, and ",
      "more. For others, see `AIC()`."
    )
  }
  with_fit_job(small, function(job) {
    job$stage("Testing the terms")
    if (!is_least_squares(big) && !has_loss(big)) {
      warn_if_overdispersed(as_pooled(big), ridge_scales(as_pooled(big), job))
    }
    # The larger fit's predictors must have one value in each group, or the groups cannot be pooled.
    if (identical(small$noise$repeats$ids, big$noise$repeats$ids)) {
      small <- for_tests(small, job, big)
      big <- as_pooled(big)
    } else {
      small <- for_group_tests(small, big, job)
      big$design <- as_stated(big)$design
    }
    small <- asked_about(with_joint_errors(small, job), job)
    probes <- do.call(c, lapply(added, probe_features, fit = big, job = job))
    linear <- if (more_linear) unname(unpenalised_basis(big$basis, big$design$x))
    if (is_held_by_mass(big)) 1 else score_test(small, small, probes, linear, job)
  })
}

part_keys <- function(fit) {
  kernels <- term_kernels(fit$kernel)
  key <- function(variables, kernel) {
    paste(
      toString(sort(variables)),
      sum(leaf_types(kernel) == "periodic"),
      all(leaf_types(kernel) == "linear")
    )
  }
  unlist(Map(key, term_variables(fit$design)$parts, kernels))
}

require_comparable <- function(small, big) {
  facts <- function(fit) {
    design <- fit$design
    weights <- active_weights(design) %||% rep(1, nrow(design$x))
    noise <- if (is_correlated(fit$noise) && !is_chosen(fit$noise)) fit$noise$type
    list(
      design$y,
      design$offset,
      weights / mean(weights),
      fit$family[c("family", "link")],
      fit$loss$probs,
      noise
    )
  }
  if (!isTRUE(all.equal(facts(small), facts(big), check.attributes = FALSE))) {
    abort(
      "argument",
      "`anova()` needs fits of the same response on the same rows, with the same weights, ",
      "`family`, `loss` and `noise`. Where a predictor has missing values, leave those rows out ",
      "of both."
    )
  }
}
