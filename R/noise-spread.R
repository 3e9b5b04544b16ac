# A variance that changes, which the default's intervals and tests follow. Its estimates do not, as
# weights that follow the residuals would bias the mean of a skewed response.

# A step of R/noise-choice.R. Where the noise is low, the residuals are mostly the fit's own error.
# A fit that weighs the rows errs much less there, so its residuals give the model that is kept.
try_spread <- function(state, fitter, job) {
  fit <- state$fit
  is_free <- is.null(as_loss(fit$family)$dispersion(fit$design)) || !is.null(state$noise$dispersion)
  can_vary <- fitter$models_variance && is_free && is.null(fit$design$correlation$ratio)
  spread <- if (can_vary) changing_variance(fit, ordinary_errors(state), job)
  is_whole <- all(seq_len(nrow(fit$design$x)) %in% state$errors$rows)
  if (!is.null(spread) && is_whole && is.null(fit[["working"]]) && fit$n_rows <= last_sample_rows) {
    estimates <- state$errors$estimates[match(seq_len(fit$n_rows), state$errors$rows)]
    relative <- spread_at(spread, fit$design$x, estimates)
    errors <- quietly(unseen_errors(
      replace(fit, "design", list(with_row_multiples(fit$design, relative))),
      job
    ))
    errors$weights <- errors$weights * relative[errors$rows]
    errors$estimates <- estimates[errors$rows]
    errors <- standardised_errors(errors, fit$design, state$noise$multiples)
    again <- if (!is.null(errors)) {
      changing_variance(fit, without_rows(errors, state$noise[["wild"]]), job, spread)
    }
    spread <- again %||% spread
  }
  state$noise$spread <- spread %||% state$noise$spread
  state
}

# A variance that no predictor explains, for which coefficients and tests take their sandwich.
unmodelled_spread <- function(n_rows) {
  level <- list(terms = list(), coefs = 0, covariance = cbind(2 / n_rows), df = 1)
  list(columns = integer(), fitted = FALSE, model = level, label = "otherwise than the weights say")
}

# How the variance of a fit's `standardised_errors()` changes, or NULL unless it clearly does. This
# *spread* has a `model` in the design's `columns` and perhaps the `fitted` value, and a `label`.
# Where one is `known` to exist, any evidence will do.
changing_variance <- function(fit, errors, job, known = NULL) {
  columns <- fit$design$recipe$columns
  spread <- list(columns = which(columns$kind != "object"))
  if (length(spread$columns) > 20) {
    spread$columns <- intersect(relevant_columns(fit, 20), spread$columns)
  }
  n_columns <- length(spread$columns)
  # Along one predictor the fitted value would add nothing. Where it hardly varies, what variation
  # it has is each row's own residual.
  y <- own_responses(fit$design)[errors$rows, 1]
  is_alone <- n_columns == 1 && length(columns$kind) == 1
  spread$fitted <- !is_alone &&
    stats::sd(errors$estimates) > 0 &&
    isTRUE(
      abs(suppressWarnings(stats::cor(errors$estimates, y))) > 0.2 &&
        stats::sd(errors$estimates) > 0.1 * stats::sd(errors$residuals %||% y)
    )
  x <- spread_covariates(spread, fit$design$x[errors$rows, , drop = FALSE], errors$estimates)
  shares <- c(rep((1 - spread$fitted / 2) / n_columns, n_columns), if (spread$fitted) 0.5)
  kinds <- c(columns$kind[spread$columns], if (spread$fitted) "numeric")
  price <- if (is.null(known)) least_spread_evidence else 0
  squares <- errors$z^2 / mean(errors$z^2)
  spread$model <- fit_variance_model(squares, x, kinds, shares, price, job, is.null(known))
  if (!is.null(spread$model)) {
    names <- c(columns$name[spread$columns], if (spread$fitted) "the fitted value")
    c(spread, label = paste("with", names[which.max(term_sizes(spread$model, x))]))
  }
}

spread_covariates <- function(spread, x, estimates) {
  cbind(x[, spread$columns, drop = FALSE], if (spread$fitted) estimates)
}

spread_at <- function(spread, x, estimates) {
  relative_variances(spread$model, spread_covariates(spread, x, estimates))
}

# How widely each covariate moves the log variance, over the rows `x`.
term_sizes <- function(model, x) {
  x <- x[scattered(nrow(x), 200), , drop = FALSE]
  logs <- log(relative_variances(model, x))
  if (ncol(x) == 1) {
    return(1)
  }
  apply(x, 2, function(values) {
    groups <- ceiling(5 * rank(values) / length(values))
    stats::var(stats::ave(logs, groups))
  })
}
