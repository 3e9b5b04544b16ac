# Ridge's side of R/loss-tune.R. `fit_rows(design, model, request)` fits.
fit_ridge_with_loss <- function(loss, fit_rows, design, model, request, job) {
  lambdas <- request$lambda
  squares <- function(design, precision) {
    request["lambda"] <- list(if (!is.null(lambdas) && !is.null(precision)) lambdas / precision)
    model$noise <- noise_constant()
    fit <- fit_rows(design, model, request)
    if (is.na(swings_part(fit))) {
      return(fit)
    }
    # A quantile is of all the errors, so a curve that followed a series' swings would be too tight.
    odds <- fit$kernel$parts[[swings_part(fit)]]$multiple / (fit$n_rows * fit$lambda)
    refit_ridge(without_swings(fit, odds), fit_rows, design, model, request)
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
  fitter <- list(squares = squares, solve = solve, left_out = ridge_left_out_rows)
  fitter$intercept <- model$intercept
  fitter$move <- if (model$intercept) move
  fit_with_loss(loss, design, fitter, length(lambdas) != 1, job)
}

# As `left_out_rows_of()`. The mean leverage would misplace a quantile that has few rows for each
# degree of freedom, however many they are.
ridge_left_out_rows <- function(fit, job) {
  n_rows <- fit$n_rows
  if (!is_rounded(fit$loss) || isTRUE(fit[["df"]] < n_rows / 100)) {
    return(left_out_rows_of(fit, job))
  }
  has_factor <- fit$algorithm != "cg" ||
    n_rows <= most_direct_rows && core_stored_bytes(n_rows, FALSE) <= job$memory
  if (has_factor) left_out_rows_of(fit, job, Inf) else held_out_under_loss(fit, job)
}

# Where ridge cannot afford a factorisation, one Newton step leaves out a tenth of the rows at once.
held_out_under_loss <- function(fit, job) {
  loss <- as_loss(fit$family)
  design <- fit$design
  rows <- loss$rows(design)
  eta <- estimate_training(fit, job)
  weights <- own_curvatures(rows, eta)
  working <- eta - loss$derivatives(rows, eta)$gradient / weights
  held <- ranked_sample(design, min(nrow(design$x) / 10, most_held_rows(FALSE)))
  unseen <- lapply(seq_len(ncol(eta)), function(j) {
    solver <- open_solver(fit, replace(design, "weights", list(weights[, j])), job)
    on.exit(solver$close())
    found <- solver$held_out(working[, j, drop = FALSE], fit$n_rows * fit$lambda, held)
    working[held, j] - found[[1]]$residuals
  })
  list(rows = some_rows(rows, held), eta = do.call(cbind, unseen))
}

# A rounded quantile's curvatures, for ridge's Newton step to the fit without a row. The fit rests
# on the few rows within the threshold, so the expected curvature would make the step too short. The
# other rows have none, but a long step brings some of them within the threshold. So they keep a
# twentieth of their secant's slope (docs/benchmarks.md).
own_curvatures <- function(rows, eta) {
  sizes <- abs(rows$response - eta) / rows$widths
  rows$slope_weights / rows$widths * ifelse(sizes <= 1, 1, pmax(0.05 / sizes, 1e-8))
}
