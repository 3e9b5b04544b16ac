#' The Gram matrix of a kernel
#'
#' Computes `k(x_i, z_j)` for every pair of rows. For kernels bounded by 1, each value is within
#' 1e-12 of its formula, also on timestamps and other data far from the origin.
#'
#' @param kernel A kernel with all its bandwidths given, or a string that names one that needs none.
#' @param x Vector, matrix or data frame, with one row per point and no missing values. For
#'   [k_function()], also a list.
#' @param z Like `x`, with columns matched by name, or `NULL` for `x` itself.
#' @param control List from [kernel_control()]. A result larger than its `memory` is refused.
#' @return A plain matrix with a row per row of `x` and a column per row of `z`.
#' @examples
#' gram(k_gaussian(1), 0:2)
#' gram(k_exponential(2), iris[c(1, 51, 101), ], iris[1:2, ])
#' @export
gram <- function(kernel, x, z = NULL, control = kernel_control()) {
  kernel <- as_kernel(kernel)
  if (missing(x)) {
    abort("argument", "`x` is needed: a vector, matrix or data frame of points.")
  }
  refuse_distances(x, "x")
  refuse_distances(z, "z")
  with_job(control, function(job) {
    shape <- c(NROW(x), NROW(z %||% x))
    require_memory(
      8 * prod(shape),
      job,
      paste("A Gram matrix of", paste(format_count(shape), collapse = " by ")),
      "Compute it in blocks of rows, use a fitter, which does not store it"
    )
    points <- gram_points(kernel, plain_column(x, "x", NULL, job), plain_column(z, "z", NULL, job))
    job$stage("Computing the Gram matrix")
    core_gram(kernel_spec(kernel, points$recipe$columns), points$x, points$z, job)
  })
}

# Both sets of points under one recipe.
gram_points <- function(kernel, x, z) {
  kernels <- list(kernel)
  known <- if (is_precomputed(kernels)) as_gram_rows(x, "x")
  variables <- as_variables(if (is.null(known)) x else seq_len(nrow(known)), "x", lists = TRUE)
  stored <- store_objects(learn_recipe(variables, "x", lists = TRUE), variables, "x")
  recipe <- if (is.null(known)) stored$recipe else gram_recipe(stored$recipe, known)
  x <- complete_points(stored$recipe, stored$variables, "x")
  others <- if (!is.null(z)) match_variables(recipe, z, "z")
  recipe <- open_recipe(if (is.null(z)) recipe else add_levels(recipe, others), kernels)
  if (!is.null(z)) {
    stored <- store_objects(recipe, others, "z")
    recipe <- stored$recipe
    z <- complete_points(recipe, stored$variables, "z")
  }
  check_claims(kernels, recipe$columns, x)
  require_latitudes(kernel, recipe$columns, rbind(x, z))
  list(recipe = recipe, x = x, z = z)
}

complete_points <- function(recipe, variables, name) {
  points <- encode_variables(recipe, variables, name)
  if (anyNA(points)) {
    abort("data", "`", name, "` has missing values. Remove those rows first, as with `na.omit()`.")
  }
  points
}
