# The deviance of one of R's families.
deviance_loss <- function(family) {
  list(
    measure = "mean deviance",
    quadratic = FALSE,
    rows = function(design) deviance_rows(family, design),
    value = function(rows, eta) {
      eta <- as.vector(eta) + rows$offset
      means <- suppressWarnings(family$linkinv(eta))
      if (!anyNA(means) && family$valideta(eta) && family$validmu(means)) {
        return(family$dev.resids(as.vector(rows$response), means, rows$weights))
      }
      valid <- is_valid_mean(family, eta, means)
      deviances <- family$dev.resids(
        as.vector(rows$response),
        ifelse(valid, means, 0.5),
        rows$weights
      )
      replace(deviances, !valid, Inf)
    },
    derivatives = function(rows, eta) {
      eta <- as.vector(eta) + rows$offset
      means <- family$linkinv(eta)
      slopes <- family$mu.eta(eta)
      precisions <- rows$weights * slopes / family$variance(means)
      weights <- matrix(precisions * slopes, NROW(rows$response))
      diagonal_derivatives(precisions * (means - rows$response), weights)
    },
    inverse_link = family$linkinv,
    dispersion = function(design) {
      if (family$family %in% c("binomial", "poisson")) {
        (design[["dispersion"]] %||% 1) /
          if (has_fractions(design$y)) {
            mean_prior_weight(design)
          } else {
            mean_trials(design) * mean_count(design)
          }
      }
    }
  )
}

# The weights of proportions and rates are their trials and exposures.
has_fractions <- function(y) is.numeric(y) && !is.matrix(y) && any(abs(y - round(y)) > 1e-7)

# The weights count binomial trials.
deviance_rows <- function(family, design) {
  rows <- likelihood_response(design, family)
  offset <- as.vector(design$offset %||% 0)
  # Drawing each response towards a typical one keeps it inside the link's domain.
  typical <- if (is_binomial(family)) 0.5 else max(mean(rows$y), 0.1 * (family$family == "poisson"))
  start <- if (is_binomial(family)) (rows$y + typical) / 2 else (9 * pmax(rows$y, 0) + typical) / 10
  list(
    response = rows$y,
    weights = rows$weights %||% rep(1, nrow(rows$y)),
    offset = offset,
    start = cbind(family$linkfun(as.vector(start)) - offset)
  )
}

mean_trials <- function(design) {
  if (is.matrix(design$y)) mean(design_weights(design) * rowSums(design$y)) else 1
}
