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
#' it. Its time is proportional to the number of rows. Where rounding would spoil the matrix of a
#' linear or polynomial kernel, as on time stamps, the components come exactly from its features.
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
    kernel = kernel,
    control = control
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
  parameters <- parameter_table(kernel, bandwidth, design, search)
  announce_constant_columns(parameters)
  kernel <- kernel_at(with_rows(
    parameters,
    searched_rows(parameters),
    value = typical_bandwidths(parameters)
  ))
  with_job(control, function(job) {
    found <- principal_components(design, kernel, dims, rank, job)
    new_fit(
      "kernel_pca",
      design,
      control,
      kernel = kernel,
      solver = if (is.null(found$support)) "direct" else "nystrom",
      rank = if (!is.null(found$support)) length(found$support),
      values = found$values,
      total = found$total,
      scores = found$scores,
      support = found$support,
      map = found$map,
      origin = found$origin,
      coefs = found$coefs,
      centre = found$centre,
      bandwidth_rule = length(parameters$free) > 0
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

# A score is `k(x, support) %*% coefs - centre`, or with a `map` the same of its features.
principal_components <- function(design, kernel, dims, rank, job) {
  map <- polynomial_map(kernel, design, TRUE, rank %||% Inf)
  origin <- if (is.null(map)) linear_origin(kernel, design)
  rows <- list(spec = model_spec(list(kernel = kernel, origin = origin), design), x = design$x)
  rows$shares <- design_weights(design) / nrow(design$x)
  scale <- sum(rows$shares * core_gram_diagonal(rows$spec, rows$x, job))
  job$stage("Finding the components")
  found <- if (!is.null(map)) {
    polynomial_components(rows, map, dims, job)
  } else if (is.null(rank)) {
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
  found$total <- max(found$total %||% (scale - found$squared_mean), sum(found$values))
  found[c("map", "origin")] <- list(map, origin)

  real <- found$values > 1e-13 * (found$scales %||% scale)
  if (!all(real)) {
    warn(
      "rank",
      "The features vary in only ",
      count_of(sum(real), "direction"),
      " that rounding does not hide, so the other components are 0. Lower `dims` or `bandwidth`, ",
      "or for a kernel of an inner product centre and scale the predictors."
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
