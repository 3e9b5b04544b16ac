#' Random Fourier features
#'
#' A stationary positive-definite kernel is an average of cosines, `k(x, z) = E cos(w'(x - z))`,
#' over frequencies `w` drawn from its Fourier transform (Rahimi and Recht 2007). So `rank` cosines
#' at random frequencies are features whose inner products estimate the kernel, with an error that
#' falls as `1 / sqrt(rank)`. Any linear model on them is an approximate kernel method.
#'
#' The Gaussian, exponential, Matérn, Cauchy, triangular, periodic and sinc kernels have features,
#' and so do [k_blend()] and their sums, products, multiples, powers and `exp()`.
#'
#' @param kernel A kernel with its bandwidths given.
#' @param x Numeric vector, matrix or data frame. It sets the columns, the levels of factors and the
#'   origin, and is not kept.
#' @param rank Whole number of features. Use [set.seed()] to reproduce them.
#' @param object A feature map from `kernel_features()`.
#' @param newdata Numeric vector, matrix or data frame with the columns of `x`.
#' @param control List from [kernel_control()].
#' @param ... Not used.
#' @inheritParams predict.kernfit_regression
#' @return `kernel_features()` returns a fixed feature map. `predict()` returns a matrix with a row
#'   per row of `newdata` and `rank` columns.
#' @references
#' Rahimi, A. and Recht, B. (2007). Random features for large-scale kernel machines. *Advances in
#' Neural Information Processing Systems* 20.
#' @examples
#' set.seed(1)
#' map <- kernel_features(k_gaussian(5), cars$speed, rank = 500)
#' features <- predict(map, c(10, 15))
#' c(tcrossprod(features)[1, 2], gram(k_gaussian(5), 10, 15))
#' @export
kernel_features <- function(kernel, x, rank = 500) {
  kernel <- as_kernel(kernel)
  rank <- check_whole(rank, "rank", highest = 1e6)
  if (missing(x)) {
    abort("argument", "`x` is needed: a vector, matrix or data frame of points.")
  }
  require_features(kernel)
  design <- matrix_design(x, NULL, NULL, match.call(), "kernel_features", response = "none")
  refuse_sphere(kernel, design, "Random features")
  structure(
    list(
      kernel = kernel,
      rank = rank,
      map = feature_map(kernel, design, rank),
      design = list(recipe = design$recipe),
      format = fit_format
    ),
    class = "kernel_features"
  )
}

#' @rdname kernel_features
#' @export
predict.kernel_features <- function(
  object,
  newdata,
  ...,
  control = kernel_control(),
  na.action = stats::na.pass
) {
  check_dots_empty(...)
  check_format(object, fit_format, "feature map")
  if (missing(newdata) || is.null(newdata)) {
    abort("argument", "`newdata` is needed, because a feature map keeps no rows.")
  }
  with_job(control, function(job) {
    points <- design_newdata(object$design, newdata, job, na.action)
    require_memory(
      2 * 8 * points$count * object$rank,
      job,
      paste("The features of", count_of(points$count, "row")),
      "Give fewer rows in `newdata`"
    )
    columns <- feature_columns(object$map, points$x)
    restore_rows(core_gram(columns$spec, columns$x, columns$centres, job), points)
  })
}

#' @export
print.kernel_features <- function(x, ...) {
  check_format(x, fit_format, "feature map")
  write_facts(list(
    title = count_of(x$rank, "random Fourier feature"),
    facts = c(
      Kernel = kernel_label(x$kernel),
      Columns = list_names(x$design$recipe$columns$name, "")
    )
  ))
  invisible(x)
}

require_features <- function(kernel) {
  of_distances <- all(vapply(kernel_leaves(kernel), has_bandwidth, NA))
  if (any(vapply(kernel_leaves(kernel), has_trend, NA))) {
    abort("kernel", "A blend's trend has no random Fourier features. Use `k_blend(trend = 0)`.")
  }
  if (!of_distances || !kernel$positive_definite || is_directed(kernel)) {
    abort(
      "kernel",
      "`kernel` = ",
      kernel_label(kernel),
      " has no random Fourier features, because it is not a positive-definite function of ",
      "x - z. Use one that is, such as `k_gaussian()`, or `solver = \"nystrom\"`."
    )
  }
}

# Feature j is `amplitude` cos(2 pi <centres[j, ], c(coordinates of x, 1)>). Frequencies come in
# pairs a quarter turn apart, which lowers the variance (Sutherland and Schneider 2015).
# With a `seed`, the same draws serve every bandwidth that is tried.
feature_map <- function(kernel, design, rank, seed = NULL) {
  if (!is.null(seed)) {
    return(with_preserved_seed(feature_map(kernel, design, rank), seed))
  }
  pairs <- ceiling(rank / 2)
  drawn <- draw_frequencies(kernel_spec(kernel, design$recipe$columns), pairs, design)
  which <- rep(seq_len(pairs), each = 2, length.out = rank)
  phases <- stats::runif(pairs)[which] + rep_len(c(0, 0.25), rank)
  list(
    centres = cbind(drawn$frequencies[which, , drop = FALSE] / (2 * pi), phases, deparse.level = 0),
    coordinates = drawn$coordinates,
    amplitude = sqrt(2 * drawn$mass / rank)
  )
}

# With `slopes`, each coordinate's derivative in its column.
read_coordinates <- function(coordinates, x, slopes = FALSE) {
  read <- function(coordinate) {
    values <- x[, coordinate$column]
    if (length(coordinate$warp) > 0) {
      warped <- core_warp(
        list(columns = coordinate$column, warps = list(coordinate$warp)),
        x,
        slopes
      )
      return(as.vector(warped) - if (slopes) 0 else coordinate$at)
    }
    if (coordinate$reading == "value") {
      return(if (slopes) rep(1, nrow(x)) else values - coordinate$at)
    }
    if (coordinate$reading == "level") {
      return(as.double(values == coordinate$at & !slopes))
    }
    if (coordinate$reading == "new level") {
      return(as.double(values > coordinate$at & !slopes))
    }
    angle <- 2 * pi * (values %% coordinate$period) / coordinate$period + coordinate$at
    if (slopes) -sin(angle) else cos(angle) * coordinate$period / (2 * pi)
  }
  matrix(vapply(coordinates, read, numeric(nrow(x))), nrow(x), length(coordinates))
}

feature_columns <- function(map, x) {
  count <- ncol(map$centres)
  place <- list(index = seq_len(count), positions = seq_len(count))
  fourier <- list(type = "fourier", parts = list(columns_spec("linear", place, logical(count))))
  list(
    spec = series_spec(fourier, c(0, map$amplitude)),
    x = cbind(read_coordinates(map$coordinates, x), rep(1, nrow(x))),
    centres = map$centres
  )
}

# The derivative of a cosine is the cosine a quarter turn on.
feature_slopes <- function(map, x, alpha, job) {
  last <- ncol(map$centres)
  frequencies <- 2 * pi * map$centres[, -last, drop = FALSE]
  map$centres[, last] <- map$centres[, last] + 0.25
  columns <- feature_columns(map, x)
  along <- core_gram_times(columns$spec, columns$x, columns$centres, alpha * frequencies, job) *
    read_coordinates(map$coordinates, x, slopes = TRUE)
  along %*% outer(vapply(map$coordinates, `[[`, 0, "column"), seq_len(ncol(x)), `==`)
}
