# Counts and proportions that vary more than `poisson()` or `binomial()` allows. `design$dispersion`
# multiplies the family's variance, wherever that is used.

# A step of R/noise-choice.R. A search for curves alone has allowed for the dispersion already
# (R/model-cells.R), and a smoother's cross-validation needs none.
try_dispersion <- function(state, fitter, job) {
  fit <- state$fit
  found <- if (!is.null(state$family) && is.null(state$noise$correlated)) {
    excess_dispersion(fit, job)
  }
  if (is.null(found)) {
    return(state)
  }
  has_curves <- any(fit$design$recipe$columns$kind == "numeric")
  if (length(random_terms(fit)) > 0 || !has_curves && inherits(fit, "kernel_ridge")) {
    state <- rival_state(state, found, fitter, job)
    fit <- replace(state$fit, "design", list(fit$design))
    found <- excess_dispersion(fit, job) %||% found
  }
  state$noise[names(found)] <- found
  state$fit$design$dispersion <- found$dispersion
  state
}

# Pearson's estimate of the `dispersion`, with its `df`, or NULL unless it is clearly above 1.
excess_dispersion <- function(fit, job) {
  design <- fit$design
  loss <- as_loss(fit$family)
  known <- loss$dispersion(design)
  if (is.null(known) || is_binomial(fit$family) && all(loss$rows(design)$response %in% 0:1)) {
    return(NULL)
  }
  sample <- ranked_sample(design, most_noise_rows)
  eta <- quietly(estimate_at(fit, design$x[sample, , drop = FALSE], job))
  slopes <- loss$derivatives(loss_rows_at(loss, design, sample), eta)
  counts <- row_counts(design)[sample]
  df <- total_observations(design) - (fit[["df"]] %||% 0)
  squares <- c(slopes$gradient^2 / slopes$weights) /
    known /
    counts *
    total_observations(design) /
    df
  # One over the variance of each square under the family, which is large where events are rare.
  precisions <- counts / (2 + known * counts / c(slopes$weights))
  used <- is.finite(squares)
  excess <- sum((precisions * (squares - 1))[used]) / sqrt(sum(precisions[used]))
  dispersion <- stats::weighted.mean(squares[used], counts[used])
  if (df >= 5 && isTRUE(excess > stats::qnorm(0.999) && dispersion > 1.05)) {
    list(dispersion = dispersion, df = df)
  }
}
