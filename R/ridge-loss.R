# Ridge's side of R/loss-tune.R. `fit_rows(design, model, request)` fits.
fit_ridge_with_loss <- function(loss, fit_rows, design, model, request, job) {
  lambdas <- request$lambda
  squares <- function(design, precision) {
    request["lambda"] <- list(if (!is.null(lambdas) && !is.null(precision)) lambdas / precision)
    fit_rows(design, replace(model, "noise", list(noise_constant())), request)
  }
  solve <- function(working, family) {
    lambda <- working$lambda * family$precision
    request[c("kernels", "bandwidth", "search")] <- list(list(working$kernel), NULL, "auto")
    request$lambda <- if (is.null(lambdas)) lambda else lambdas[which.min(abs(lambdas - lambda))]
    if (model$solver %in% c("nystrom", "features") && !is_pivoted(working)) {
      model$rank <- model$rank %||% working$rank
    }
    model$family <- family
    replace(fit_rows(design, model, request), "loss", list(family$loss))
  }
  # An intercept takes up the shifts exactly, which saves solving again.
  move <- function(fit, loss) {
    fit$beta[1, ] <- fit$beta[1, ] + loss$shifts
    columns <- constant_columns(loss)
    fit$alpha[, columns] <- 0
    fit$beta[, columns] <- 0
    fit$beta[1, ] <- with_constants(loss, fit$beta[1, , drop = FALSE])
    fit$loss <- fit$family$loss <- loss
    fit
  }
  fitter <- list(squares = squares, solve = solve, move = if (model$intercept) move)
  fit_with_loss(loss, design, fitter, length(lambdas) != 1, job)
}
