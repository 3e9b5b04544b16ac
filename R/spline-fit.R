# The fit of `kernel_ridge()` by the linear-time solver, or NULL where that does not apply. It has
# the fields of any other ridge fit, and methods of its own that keep the time linear.
fit_chain <- function(design, model, request, control, job) {
  if (!suits_chain(design, model, request)) {
    return(NULL)
  }
  count <- nrow(design$x)
  model <- with_response(model, design)
  require_memory(
    8 * count * (32 + 10 * length(model$centre)),
    job,
    paste("The linear-time solver on", count_of(count, "row")),
    "Use `solver = \"nystrom\"`"
  )
  rows <- chain_rows(model, design)
  if (length(rows$knots$at) <= max(vapply(request$kernels, chain_order, 0L))) {
    return(NULL)
  }
  plans <- bandwidth_plans(request$kernels, request$bandwidth, design, "scaled")
  tuned <- NULL
  criterion <- request$criterion
  if (has_choice(plans) || length(request$lambda) != 1) {
    if (length(rows$knots$shared) > 0.05 * count) {
      criterion <- guard_against_copies(criterion, design)
    }
    rows$limits <- scored_limits(rows, request$kernels, criterion)
    if (!is.null(rows$limits)) {
      criterion$label <- paste0(criterion$label, ", not scoring the predictor's far outliers")
    }
    tuned <- tune_chain(rows, plans, model$intercept, request$lambda, criterion, job)
  }
  model <- with_kernel(model, tuned$kernel %||% planned_kernel(plans[[1]]), design)
  model$solver <- "direct"
  settled <- list(model = model, lambda = tuned$extra %||% request$lambda)
  job$stage("Solving")
  solution <- chain_coefficients(rows, model, count * settled$lambda, job)
  task <- list(design = design, count = count, criterion = criterion)
  fit <- new_ridge_fit(
    task,
    settled,
    solution,
    if (!is.null(tuned)) c(tuned, rows = count),
    control
  )
  structure(fit, class = c("kernfit_chain", class(fit)))
}

suits_chain <- function(design, model, request) {
  plain <- is.null(model$family) && model$penalty == "rkhs" && is.null(request$rank)
  plain &&
    model$solver %in% c("auto", "direct") &&
    identical(design$recipe$columns$kind, "numeric") &&
    nrow(design$x) >= 7 &&
    all(vapply(request$kernels, chain_order, 0L) > 0)
}

chain_coefficients <- function(rows, model, mu, job) {
  knots <- rows$knots
  chain <- new_chain(model$kernel, knots, model$intercept, mu)
  solved <- core_solve_chain(chain, job)
  alpha <- solved$alpha[knots$ids, , drop = FALSE] * (rows$weights * knots$variances[knots$ids])
  if (mu > 0) {
    alpha <- alpha + rows$weights * (rows$y - knots$y[knots$ids, , drop = FALSE]) / chain$mu
  }
  beta <- solved$beta
  if (is_spline(model$kernel)) {
    # A placed spline's kernel is 0 at its anchors, where the polynomial is therefore the whole fit.
    frame <- spline_frame(model$kernel)
    anchors <- frame$centre + frame$reach * spline_anchors(1, model$kernel$order)
    beta <- solve(
      unpenalised_basis(model$basis, anchors),
      evaluate_chain(chain, anchors, job)$values
    )
  }
  list(
    alpha = unsorted(alpha, rows$sorted),
    beta = unname(beta),
    df = sum(1 - knot_spares(chain, solved))
  )
}
