#' Kernel principal components
#'
#' Finds the directions in the kernel's feature space along which the rows vary most (Schoelkopf,
#' Smola and Mueller, 1998). A row's score is its centred feature vector's projection on a direction
#' of length 1, so with [k_linear()] the scores are those of [prcomp()]. Each component's sign makes
#' its largest score positive.
#'
#' The direct solver is exact: it runs block Lanczos on the Gram matrix, which it stores if `memory`
#' allows and otherwise recomputes. The Nystrom solver is approximate: it seeks the directions among
#' the features of `rank` rows, drawn by randomly pivoted Cholesky, so use [set.seed()] to reproduce
#' it. Its time is proportional to the number of rows.
#'
#' No criterion judges a bandwidth here. With `bandwidth = NULL`, each is its predictor's spread
#' times the root of the number of predictors, so that the Gaussian kernel between two typical rows
#' is `exp(-1)`. Clusters and curved shapes often show at smaller values.
#'
#' @inheritParams kernel_knn
#' @param formula Formula with no response, such as `~ a + b`.
#' @param kernel A positive-definite kernel, or a string that names one.
#' @param bandwidth Numeric, one or one per predictor, or `NULL` for the rule below. It fills each
#'   part of `kernel` that has none.
#' @param dims Whole number of components: fewer than the rows, and with more than 1,000 rows at
#'   most 300.
#' @param solver String: `"direct"`, `"nystrom"`, or `"auto"`, which is direct up to 20,000 rows
#'   unless `rank` is given.
#' @param rank Whole number up to 2,000: the rows that the Nystrom solver builds on. `NULL` means
#'   500, or twice `dims` if that is more.
#' @param search String: `"scaled"` or `"auto"` for the rule below, or `"common"` for one bandwidth
#'   for all predictors, as for pixels.
#' @param control List from [kernel_control()].
#' @return A fit for [predict()][predict.kernel_pca] and [plot()][predict.kernel_pca]. `fit$values`
#'   has the variance of each component, with divisor `n`, and `fit$total` that of all the features.
#' @examples
#' fit <- kernel_pca(~ ., iris[1:4], dims = 3)
#' summary(fit)
#' plot(fit, groups = iris$Species)
#' @export
kernel_pca <- function(x, ...) UseMethod("kernel_pca", dispatch_object(x, ...))

#' @rdname kernel_pca
#' @export
kernel_pca.formula <- function(formula, data, weights, subset, na.action, ...) {
  kernel_pca.default(formula_design(match.call(), environment(), "kernel_pca", "none"), ...)
}

#' @rdname kernel_pca
#' @export
kernel_pca.default <- function(
  x,
  weights = NULL,
  ...,
  kernel = k_gaussian(),
  bandwidth = NULL,
  dims = 2,
  solver = "auto",
  rank = NULL,
  search = "auto",
  control = kernel_control()
) {
  check_dots_empty(...)
  kernel <- as_kernel_list(kernel)
  if (length(kernel) > 1 || inherits(bandwidth, "kernfit_grid")) {
    abort("argument", "`kernel_pca()` has no criterion. Give one `kernel` and one `bandwidth`.")
  }
  kernel <- kernel[[1]]
  require_positive_definite(kernel, "kernel_pca")
  design <- matrix_design(
    x,
    weights = weights,
    call = match.call(),
    generic = "kernel_pca",
    response = "none",
    kernel = kernel
  )
  search <- check_choice(search, "search", c("auto", "scaled", "common"))
  refuse_offset(design)
  require_rows(design)
  count <- nrow(design$x)
  if (missing(dims)) {
    dims <- default_dims(dims, count)
  }
  dims <- check_whole(dims, "dims", highest = if (count <= 1000) count - 1 else 300)
  rank <- pca_rank(solver, rank, dims, count)
  plan <- bandwidth_plan(kernel, bandwidth, design, search)
  announce_constant_columns(plan)
  kernel <- planned_kernel(plan, typical_bandwidths(plan))
  with_job(control, function(job) {
    found <- principal_components(design, kernel, dims, rank, job)
    new_fit(
      "kernel_pca",
      design,
      control,
      kernel = kernel,
      solver = if (is.null(rank)) "direct" else "nystrom",
      rank = if (!is.null(rank)) length(found$support),
      values = found$values,
      total = found$total,
      scores = found$scores,
      support = found$support,
      coefs = found$coefs,
      centre = found$centre,
      bandwidth_rule = length(plan$free) > 0
    )
  })
}

# The rank of the Nystrom solver, or NULL for the direct one.
pca_rank <- function(solver, rank, dims, count) {
  solver <- check_choice(solver, "solver", c("auto", "direct", "nystrom"))
  if (solver == "direct" && !is.null(rank)) {
    abort("argument", "`rank` is not used by `solver = \"direct\"`. Leave it out.")
  }
  if (!is.null(rank)) {
    check_whole(rank, "rank", lowest = dims, highest = 2000)
  } else if (solver == "nystrom" || solver == "auto" && count > 20000) {
    max(500L, 2L * dims)
  }
}

# A score is `k(x, support) %*% coefs - centre`.
principal_components <- function(design, kernel, dims, rank, job) {
  rows <- list(spec = kernel_spec(kernel, design$recipe$columns), x = design$x)
  rows$shares <- design_weights(design) / nrow(design$x)
  scale <- sum(rows$shares * core_gram_diagonal(rows$spec, rows$x, job))
  job$stage("Finding the components")
  found <- if (is.null(rank)) {
    exact_components(rows, dims, scale, job)
  } else {
    nystrom_components(rows, dims, rank, job)
  }
  if (found$lowest < -claim_tolerance * scale) {
    abort(
      "kernel",
      "`kernel` is not positive definite on these data: a direction has the variance ",
      format_number(found$lowest),
      ". Correct the kernel or its declaration."
    )
  }
  found$total <- max(scale - found$squared_mean, sum(found$values))

  real <- found$values > 1e-13 * scale
  if (!all(real)) {
    warn(
      "rank",
      "The features vary in only ",
      count_of(sum(real), "direction"),
      " that rounding does not hide, so the other components are 0. Lower `dims` or `bandwidth`."
    )
  }
  largest <- apply(found$scores, 2, function(scores) scores[which.max(abs(scores))])
  signs <- ifelse(largest < 0, -1, 1) * real
  names <- paste0("PC", seq_len(dims))
  oriented <- function(values) structure(scale_columns(values, signs), dimnames = list(NULL, names))
  found[c("scores", "coefs")] <- lapply(found[c("scores", "coefs")], oriented)
  found$centre <- found$centre * signs
  found$values <- stats::setNames(found$values * real, names)
  found
}

exact_components <- function(rows, dims, scale, job) {
  count <- nrow(rows$x)
  require_memory(
    core_components_bytes(count, dims),
    job,
    paste("Finding", count_of(dims, "component"), "of", count_of(count, "row")),
    "Lower `dims`, use `solver = \"nystrom\"`"
  )
  found <- core_components(rows$spec, rows$x, rows$shares, dims, scale, job)
  if (!found$converged) {
    warn(
      "convergence",
      "The leading variances are so nearly equal that their components are not settled. Try a ",
      "wider `bandwidth`."
    )
  }
  roots <- sqrt(rows$shares)
  deviations <- sqrt(pmax(found$values, .Machine$double.xmin))
  coefs <- scale_columns(roots * found$vectors, 1 / deviations)
  coefs <- coefs - outer(rows$shares, colSums(coefs))
  found$centre <- colSums(found$row_means * coefs)
  # Dividing an eigenvector by a tiny weight's root would magnify its error.
  found$scores <- if (min(rows$shares) > 1e-4 / count) {
    scale_columns(found$vectors / roots, deviations)
  } else {
    sweep(core_gram_times(rows$spec, rows$x, NULL, coefs, job), 2, found$centre)
  }
  c(found, list(coefs = coefs, squared_mean = sum(rows$shares * found$row_means)))
}

# Ordinary components of the features solve(L, k(centres, x)), where L L' is the centres' matrix.
nystrom_components <- function(rows, dims, rank, job) {
  count <- nrow(rows$x)
  pool <- sample.int(count, min(count, 10 * rank))
  require_memory(
    8 * (rank * (length(pool) + 6 * rank) + 4 * count * dims),
    job,
    paste("The Nystrom solver of rank", format_count(rank)),
    "Lower `rank`"
  )
  pivots <- pivoted_cholesky(list(spec = rows$spec, x = take_rows(rows$x, pool)), rank, 1e-11, job)
  if (length(pivots$rows) == 0) {
    abort("kernel", "`kernel` is 0 on these data, so there are no components.")
  }
  support <- pool[pivots$rows]
  centres <- take_rows(rows$x, support)
  whitener <- job$hold(core_store(take_rows(pivots$factor, pivots$rows), job))
  regressors <- list(centres = centres, further = matrix(1, count), weights = rows$shares)
  moments <- core_normal_matrix(c(rows, regressors), whitener, job)
  features <- seq_along(support)
  means <- moments[features, length(support) + 1]
  found <- core_leading_eigen(
    moments[features, features, drop = FALSE] - outer(means, means),
    min(dims, length(support)),
    1e-14 * sum(diag(moments)[features]),
    job
  )
  missing <- dims - length(found$values)
  vectors <- cbind(found$vectors, matrix(0, length(support), missing))
  coefs <- solve_upper(whitener, vectors, job)
  centre <- colSums(means * vectors)
  list(
    values = c(found$values, numeric(missing)),
    scores = sweep(core_gram_times(rows$spec, rows$x, centres, coefs, job), 2, centre),
    support = support,
    coefs = coefs,
    centre = centre,
    squared_mean = sum(means^2),
    lowest = min(pivots$residual)
  )
}
