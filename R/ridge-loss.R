# Ridge's side of R/loss-tune.R. `fitter` is `joint_fitter()` or `mixed_fitter()`.
fit_ridge_with_loss <- function(loss, fitter, design, model, request, control, job) {
  if (model$solver == "vecchia") {
    abort("argument", "`solver = \"vecchia\"` needs least squares. With a `loss`, leave it out.")
  }
  fit <- function(design, model, request) {
    fitter(NULL, design, model, request, control)(design, job)
  }
  lambdas <- request$lambda
  squares <- function(design, precision) {
    if (!is.null(lambdas)) {
      request$kernel <- request[["kernel"]] %||% if (is.null(design$additive)) k_gaussian()
      request["lambda"] <- list(if (!is.null(precision)) lambdas / precision)
    }
    fit(design, replace(model, "noise", list(noise_constant())), request)
  }
  solve <- function(working, family) {
    lambda <- working$lambda * family$precision
    request[c("kernel", "bandwidth", "search")] <- list(working$kernel, NULL, "auto")
    request$lambda <- lambdas[which.min(abs(lambdas - lambda))] %||% lambda
    request$criterion <- list(name = "loo", auto = TRUE)
    if (model$solver %in% c("nystrom", "features")) {
      request$rank <- request$rank %||% working$rank
    }
    replace(fit(design, c(model, list(family = family)), request), "loss", list(family$loss))
  }
  model$family <- NULL
  fit_with_loss(loss, design, list(squares = squares, solve = solve), length(lambdas) != 1, job)
}

# A loss takes a dozen factorisations, under weights of very unequal size. Where few centres hold
# the kernel, their equations are the quicker and the better conditioned.
with_few_centres <- function(problem, model) {
  count <- problem$count
  if (
    model$solver != "auto" || !is.null(model$rank) || model$algorithm %in% c("polynomial", "coef")
  ) {
    return(model)
  }
  most <- min(max(count %/% 3, most_spanned_rows), most_spanning_centres)
  map <- spanning_centres(model, problem$design, problem$lambda, most, problem$job)
  if (nrow(map$centres) >= min(most, count + 1) && model$algorithm != "nystrom") {
    return(model)
  }
  model[c("algorithm", "map", "rank")] <- list("nystrom", map, nrow(map$centres))
  if (map$exact) {
    return(replace(model, "excess", 1))
  }
  with_centres_error(
    model,
    problem$design,
    count,
    noise_ratio(problem, problem$lambda),
    problem$job
  )
}
