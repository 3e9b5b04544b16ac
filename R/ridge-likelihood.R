# What Newton's method needs to know of a likelihood. Links are matrices without the offset, with
# one column, or for "multinomial" one per class.

# NULL for least squares.
ridge_family <- function(family, design) {
  if (is.character(family) && length(family) == 1 && tolower(family) == "multinomial") {
    if (!is.factor(design$y) || !is.null(design$offset)) {
      abort("argument", "`family = \"multinomial\"` needs a factor response and no `offset()`.")
    }
    multinomial <- list(family = "multinomial", link = "softmax", linkinv = softmax)
    return(if (nlevels(design$y) == 2) stats::binomial() else multinomial)
  }
  if (is.null(family)) {
    return(NULL)
  }
  family <- as_family(family)
  design <- drop_empty_classes(design)
  if (!is.null(family) && nlevels(design$y) > 2) {
    abort("data", "The response has more than two classes. Use `family = \"multinomial\"`.")
  }
  if (!is.null(family)) {
    likelihood_response(design, family)
  }
  family
}

softmax <- function(link) {
  odds <- exp(link - link[cbind(seq_len(nrow(link)), max.col(link, "first"))])
  odds / rowSums(odds)
}

is_multinomial <- function(family) identical(family$family, "multinomial")

# The `response` on the scale of the mean, `weights` of mean 1 that count binomial trials, and the
# link to `start` from.
likelihood_rows <- function(model, design) {
  family <- model$family
  if (is_multinomial(family)) {
    response <- unname(response_matrix(design$y))
    return(list(
      family = family,
      response = response,
      weights = design_weights(design),
      offset = 0,
      start = response - rowMeans(response)
    ))
  }
  rows <- likelihood_response(design, family)
  weights <- rows$weights %||% rep(1, nrow(rows$y))
  offset <- as.vector(design$offset %||% 0)
  # Drawing each response towards a typical one keeps it inside the link's domain.
  typical <- if (is_binomial(family)) 0.5 else max(mean(rows$y), 0.1 * (family$family == "poisson"))
  start <- if (is_binomial(family)) (rows$y + typical) / 2 else (9 * pmax(rows$y, 0) + typical) / 10
  list(
    family = family,
    response = rows$y,
    weights = weights,
    offset = offset,
    start = cbind(family$linkfun(as.vector(start)) - offset)
  )
}

# Each row's weighted deviance; Inf where the link gives no valid mean.
row_deviances <- function(rows, link) {
  family <- rows$family
  if (is_multinomial(family)) {
    chances <- rowSums(softmax(link) * rows$response)
    return(-2 * rows$weights * log(pmax(chances, .Machine$double.xmin)))
  }
  link <- as.vector(link) + rows$offset
  if (anyNA(link) || !family$valideta(link) || !family$validmu(family$linkinv(link))) {
    return(rep(Inf, length(link)))
  }
  family$dev.resids(as.vector(rows$response), family$linkinv(link), rows$weights)
}

# The weighted least-squares problem that matches the likelihood at `link`: its `weights` and
# `response`, the likelihood's `score`, and `curvature(v)`, the information matrix times `v`.
# The classes of a multinomial are coupled, and their separate problems only approximate it; the
# multiple makes them exact for two classes.
linearise <- function(rows, link) {
  family <- rows$family
  if (is_multinomial(family)) {
    chances <- softmax(link)
    score <- rows$weights * (rows$response - chances)
    weights <- rows$weights * chances * (1 - chances) * ncol(link) / (ncol(link) - 1)
    curvature <- function(v) rows$weights * chances * (v - rowSums(chances * v))
  } else {
    whole <- as.vector(link) + rows$offset
    means <- family$linkinv(whole)
    slopes <- family$mu.eta(whole)
    precisions <- rows$weights * slopes / family$variance(means)
    score <- precisions * (rows$response - means)
    information <- cbind(precisions * slopes)
    weights <- information
    curvature <- function(v) information * v
  }
  weights <- pmax(weights, 1e-10 * max(weights), 1e-100)
  list(weights = weights, response = link + score / weights, score = score, curvature = curvature)
}

# A numeric response on the link's scale, for the searches that need least squares.
working_design <- function(model, design) {
  rows <- likelihood_rows(model, design)
  design$y <- rows$start
  design$offset <- NULL
  design
}

mean_trials <- function(design) {
  if (is.matrix(design$y)) mean(design_weights(design) * rowSums(design$y)) else 1
}

# The variance of a row of average weight, as a multiple of the family's variance function.
dispersion <- function(fit, job) {
  design <- fit$design
  if (fit$family$family %in% c("binomial", "poisson")) {
    # The weights of proportions and rates are their trials and exposures. Others are relative.
    fractional <- is.numeric(design$y) &&
      !is.matrix(design$y) &&
      any(abs(design$y - round(design$y)) > 1e-7)
    return(1 / if (fractional) mean_prior_weight(design) else mean_trials(design))
  }
  rows <- likelihood_rows(fit, design)
  working <- linearise(rows, estimate_training(fit, job))
  df <- fit$df %||% sum(likelihood_left_out(fit, job)$leverages)
  sum(working$score^2 / working$weights) / max(fit$count - df, 1)
}
