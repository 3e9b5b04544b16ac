# The criterion "auto". The restricted likelihood chooses, because it varies less from sample to
# sample than cross-validation does, and does not reward following the noise on close rows. But it
# trusts its model, so leave-one-out overrules its lambda where that is clearly better.

# The criterion is leave-one-out, marked `by_likelihood` where that is the first guide. A given
# lambda need not be the ratio of noise to signal that the likelihood would take it for.
ridge_criterion <- function(criterion, model, request, design) {
  criterion <- resolve_criterion(criterion, design, c("auto", "loo", "gcv", "aicc", "reml"))
  if (criterion$name != "auto") {
    return(criterion)
  }
  criterion <- resolve_criterion("loo", design)
  criterion$auto <- TRUE
  criterion$by_likelihood <- all(
    has_one_solve(model),
    is.null(request$lambda),
    !inherits(request$bandwidth, "kernfit_grid"),
    request$search != "metric",
    model$solver != "features"
  )
  criterion
}

# The last stage. Its trial has the leave-one-out score, and says what `decided`.
check_by_cross_validation <- function(problem, found) {
  problem <- with_solver_for(problem, found$kernel)
  if (has_noise_floor(problem)) {
    found$plan <- with_lambda_range(problem, found$plan)
  }
  if (!is.null(found$likelihood_rows) && !solver_class(problem$model)$linear) {
    problem <- with_neighbourhoods(problem, found$kernel, "some")
  }
  search <- ridge_search(problem, with_only_lambda(found), sample_sizes(problem)[["last"]])
  chosen <- search$try(found$setting)
  best <- chosen
  # Otherwise lambda is chosen again at full size anyway.
  if (chosen$rows == problem$count && is.null(problem$neighbourhoods)) {
    search$precision <- 3e-3
    others <- lapply(c(1 / 5, 5), function(by) {
      found$setting * ifelse(search$plan$table$searched, by, 1)
    })
    best <- tune(search, others, ties = NULL)
    if (best$loss < chosen$loss - 0.005) {
      best <- refine(search, best$setting, search_axes(search$plan), 10, best)
    }
  }
  overruled <- is_clearly_better(best, chosen)
  trial <- if (overruled) best else chosen
  trial[c("plan", "proposed_by")] <- list(found$plan, found$proposed_by %||% found$proposal)
  c(trial, decided = if (overruled) "loo" else "reml")
}

with_only_lambda <- function(trial) {
  fixed <- trial$plan$table$role != "lambda"
  with_rows(
    trial$plan,
    fixed,
    searched = FALSE,
    listed = trial$plan$table$searched[fixed],
    value = trial$setting[fixed]
  )
}

# A paired test of the rows' squared errors.
is_clearly_better <- function(trial, other) {
  if (!isTRUE(other$score < Inf)) {
    return(TRUE)
  }
  gains <- c(other$squares - trial$squares)
  # A row's square is the total over its copies.
  counts <- attr(trial$squares, "counts") %||% rep(1, length(gains))
  spread <- sqrt(sum(counts * (gains / counts - sum(gains) / sum(counts))^2))
  isTRUE(trial$score < 0.99 * other$score && sum(gains) > 2.5 * spread)
}

# How many times the error on new rows exceeds the cross-validated one, because the tuning saw the
# rows that it scored. `found` is the trial of a least-squares stage. Each parameter adds about
# 2 / n, which serves where the rows are many or the information is not at hand.
optimism_of <- function(problem, found) {
  axes <- search_axes(found$plan, found$ties %||% "leaf", found$setting)
  rough <- 1 + 2 * max(axes, any(found$plan$table$listed)) / total_observations(problem$design)
  if (rough < 1.01 || max(axes) <= 2) {
    return(rough)
  }
  proxy <- likelihood_problem(problem)
  size <- sample_sizes(proxy)[["last"]]
  part <- tuning_sample(proxy$design, NULL, size)
  count <- observation_count(part$design) * proxy$responses
  model <- search_model(proxy, found$kernel)
  if (!solver_class(model)$gradient) {
    return(rough)
  }
  objective <- exact_objective(model, part$design, list(name = "reml", dense = TRUE), proxy$job)
  scored <- objective(found$kernel, proxy$count * found$lambda, TRUE)
  prior <- if (!is.null(found$plan$form)) {
    blend_prior(found$plan, count)(found$setting)$curvature()
  } else {
    diag(2 / count / 1.5^2, length(axes))
  }
  if (!is.finite(scored)) {
    return(rough)
  }
  1 + (attr(scored, "optimism")(axes, prior, proxy$responses) - 1) * size / proxy$count
}

# The likelihood's trials are no map of the error, so the plot scores a grid of its own.
#' @export
with_errors_around.kernel_ridge <- function(fit, job) {
  varied <- if (!is.null(fit$searched$decided) && !has_loss(fit)) {
    intersect(c("bandwidth", "lambda"), chosen_names(fit$tuning))
  }
  if (length(varied) == 0) {
    return(fit)
  }
  model <- choose_solver(fit, "search", fit$count, job)
  model[c("map", "rank")] <- list(NULL)
  model <- with_kernel(with_response(model, fit$design), fit$kernel, fit$design)
  part <- tuning_sample(
    fit$design,
    fit$criterion,
    if (solver_class(model)$linear) 1e5 else most_mapped_rows
  )
  objective <- solver_class(model)$objective(model, part$design, part$criterion, job)
  away <- seq(-1, 1, length.out = if (length(varied) == 1) 21 else 7)
  grid <- expand.grid(
    lambda = 1000^(away * "lambda" %in% varied),
    bandwidth = 4^(away * "bandwidth" %in% varied)
  )
  grid <- unique(grid)
  columns <- fit$design$recipe$columns
  widths <- kernel_bandwidths(fit$kernel, columns)$value
  score <- function(bandwidth, lambda) {
    c(objective(
      with_bandwidths(fit$kernel, columns, bandwidth * widths),
      fit$count * fit$lambda * lambda
    ))
  }
  tuning <- data.frame(
    lambda = fit$lambda * grid$lambda,
    score = mapply(score, grid$bandwidth, grid$lambda)
  )
  tuning[paste0("bandwidth", if (length(widths) > 1) seq_along(widths))[seq_along(
    widths
  )]] <- lapply(widths, `*`, grid$bandwidth)
  replace(fit, c("tuning", "score"), list(tuning, tuning$score[(nrow(grid) + 1) / 2]))
}
