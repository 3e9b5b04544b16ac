#' Coefficients and norm of a ridge fit
#'
#' A fit is `b + sum(alpha[i] * k(x, x[i, ]))` over the training rows of positive weight, or over
#' the centres or features of an approximate solver. `coef()` gives `b`, where there is one, and
#' then `alpha`. With a linear kernel the same function is `b + sum(w * x)`, and `"primal"` gives
#' those slopes, with one for each level of a factor.
#'
#' Vecchia's solver has no coefficients, so for such a fit both functions solve the exact model.
#' That takes as long as `solver = "cg"` does.
#'
#' @param object,fit A fit from [kernel_ridge()].
#' @param type String: `"dual"`, `"primal"`, or for a fit with [terms][kernfit_terms] its
#'   default, `"linear"`.
#' @param ... Not used.
#' @return `coef()` returns a vector, or a matrix with a column per response or class. `rkhs_norm()`
#'   returns the kernel's norm of the penalised part, not its square, for each of them.
#' @examples
#' fit <- kernel_ridge(mpg ~ wt + qsec, mtcars, kernel = k_linear(), lambda = 1e-6)
#' rbind(coef(fit, "primal"), coef(lm(mpg ~ wt + qsec, mtcars)))
#' rkhs_norm(fit)
#' @export
coef.kernel_ridge <- function(object, type = "dual", ...) {
  check_dots_empty(...)
  object <- upgrade_fit(object)
  type <- check_choice(type, "type", c("dual", "primal", "linear"))
  if (type == "linear") {
    return(linear_coefficients(object))
  }
  object <- with_coefficients(object)
  design <- object$design
  beta <- object$beta
  if (is.null(design$additive)) {
    rownames(beta) <- colnames(unpenalised_basis(object$basis, design$x[1, , drop = FALSE]))
  } else {
    beta <- `rownames<-`(
      object$basis$to_coefficients %*% beta,
      object$basis$names[object$basis$kept]
    )
  }
  if (object$intercept) {
    beta[1, ] <- beta[1, ] + object$centre - absorbed_constant(object)
  }
  rest <- if (type == "primal") primal_slopes(object) else dual_coefficients(object)
  if (type == "dual") {
    names <- if (!is_approximate(object) && !is.null(design$names)) active_row_names(design)
    rownames(rest) <- names %||% if (nrow(beta) > 0) seq_len(nrow(rest))
  }
  by_response(object, rbind(beta, rest))
}

# Neighbours give no coefficients, so the exact model is solved for them.
with_coefficients <- function(fit) {
  if (!solver_class(fit)$local) {
    return(fit)
  }
  with_fit_job(fit, function(job) {
    fit[c("algorithm", "rank")] <- list("cg", NULL)
    fit <- asked_about(fit, job, if (fit$n_rows <= most_direct_rows) Inf else 1)
    solution <- with_fit_system(fit, job, function(system, y) system$solve(y, alone = TRUE))
    warn_unless_converged(solution$convergence)
    replace(fit, c("alpha", "beta"), solution[c("alpha", "beta")])
  })
}

# What centring the kernel (R/kernel-digits.R) moved from the penalised part into the intercept.
absorbed_constant <- function(fit) {
  if (is_polynomial(fit)) {
    return(colSums(fit$map$constants * fit$alpha))
  }
  origin <- fit[["origin"]]
  if (is.null(origin)) {
    return(0)
  }
  colSums(origin * linear_multiples(fit_spec(fit), length(origin)) * centred_slopes(fit))
}

centred_slopes <- function(fit) {
  (t(fit$map$centres %||% fit$design$x) - (fit[["origin"]] %||% 0)) %*% fit$alpha
}

# A fit by a polynomial's features finds its alpha from mu alpha = weights * residuals. Where
# rounding would swamp that, or the rows are not at hand, it gives the shortest alpha with the same
# function.
dual_coefficients <- function(fit) {
  if (!is_polynomial(fit)) {
    return(fit$alpha)
  }
  design <- fit$design
  mu <- fit$n_rows * fit$lambda
  with_fit_job(fit, function(job) {
    if (mu > 1e-10 * min(fit$map$variances) && is.null(design$shards)) {
      loss <- as_loss(fit$family)
      gradient <- loss$derivatives(loss$rows(design), estimate_training(fit, job))$gradient
      return(unname(gradient) / -mu)
    }
    features <- polynomial_features(fit$map, design$x, job)
    features <- scale(features, center = fit$intercept, scale = FALSE)
    inner <- cross_multiply(features, features, job)
    factor <- primal_factor(inner, 1e-14 * diag(inner) + (diag(inner) == 0), job)
    multiply(features, solve_factor(factor, fit$alpha, job), job)
  })
}

by_response <- function(fit, values) {
  if (ncol(values) == 1) {
    return(stats::setNames(as.vector(values), rownames(values)))
  }
  colnames(values) <- levels(fit$design$y) %||% estimate_names(fit)
  values
}

# w = t(centres) alpha, times the kernel's multiple.
primal_slopes <- function(fit) {
  kernel <- fit$kernel
  multiple <- 1
  while (kernel$type == "multiple") {
    multiple <- multiple * kernel$multiple
    kernel <- kernel$parts[[1]]
  }
  if (kernel$type != "linear") {
    abort("argument", "`type = \"primal\"` needs `k_linear()`. For other kernels, use `deriv = 1`.")
  }
  columns <- fit$design$recipe$columns
  centres <- fit$map$centres %||% fit$design$x
  map <- fit$map
  on_columns <- if (is_polynomial(fit)) map$loadings %*% fit$alpha else centred_slopes(fit)
  slopes <- lapply(seq_along(columns$name), function(j) {
    levels <- column_variable(fit$design$recipe, j)$levels
    slopes <- if (is_polynomial(fit)) {
      rows <- match(seq_len(max(1, length(levels))), map$powers[, j])
      on_columns[rows, , drop = FALSE] / map$spread[j]
    } else if (is.null(levels)) {
      multiple * on_columns[j, , drop = FALSE]
    } else {
      multiple * crossprod(outer(centres[, j], seq_along(levels), `==`), fit$alpha)
    }
    structure(slopes, dimnames = list(paste0(columns$name[j], levels), NULL))
  })
  do.call(rbind, slopes)
}

#' @rdname coef.kernel_ridge
#' @export
rkhs_norm <- function(fit) {
  if (!inherits(fit, "kernel_ridge") || !fit$kernel$positive_definite) {
    abort("argument", "`fit` must come from `kernel_ridge()`, with a positive-definite kernel.")
  }
  fit <- with_coefficients(upgrade_fit(fit))
  norms <- with_fit_job(fit, function(job) sqrt(solver_class(fit)$norms(fit, job)))
  if (length(norms) == 1) norms else by_response(fit, rbind(norms))[1, ]
}
