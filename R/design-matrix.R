# The default method of every fitter.

# It passes on a design from the formula method. `kernel` is the fitter's argument, which says
# whether the predictors may be objects.
matrix_design <- function(
  x,
  y,
  weights,
  call,
  generic,
  response = "required",
  kernel = NULL,
  control = NULL
) {
  if (is_shards(x)) {
    abort("argument", "`kernel_shards()` needs a formula, as in `y ~ a + b`, and goes in `data`.")
  }
  kernels <- if (!is.null(kernel)) as_kernel_list(kernel)
  precomputed <- is_precomputed(kernels)
  if (!inherits(x, "kernfit_design")) {
    y <- if (response != "none" && !missing(y)) plain_column(y, "y", control = control)
    # The distances themselves may be what is smoothed, as in a variogram.
    if (generic != "kernel_density" && NROW(y) != length(x)) {
      refuse_distances(x, "x")
    }
    design <- if (response != "none" && is.null(y)) {
      series_design(x, weights, response, call$x)
    } else {
      plain_design(plain_column(x, "x", control = control), y, weights, response, precomputed)
    }
    call[[1]] <- as.name(generic)
    design$call <- call
  } else {
    refuse_beside_formula(!missing(y) | !is.null(weights), precomputed & !is.null(x$terms))
    design <- x
  }
  design <- with_objects_opened(design, kernels)
  if (is.factor(design$y) || any(design$recipe$columns$kind == "factor")) {
    refuse_identifiers(with_counted_weights(design))
    warn_of_stray_text(design)
  }
  design
}

refuse_beside_formula <- function(has_y, precomputed) {
  if (has_y) {
    abort("argument", "With a formula, `y` is not used. Pass everything after the data by name.")
  } else if (precomputed) {
    abort("argument", "`k_precomputed()` takes no formula. Pass the matrix of its values as `x`.")
  }
}

with_objects_opened <- function(design, kernels) {
  if (any(design$recipe$columns$kind == "object", vapply(all_leaves(kernels), reads_objects, NA))) {
    design$recipe <- open_recipe(design$recipe, kernels)
    check_claims(kernels, design$recipe$columns, design$x)
  }
  design
}

# A time series by itself is the response, and its time the predictor. `code` is how it was written.
series_design <- function(x, weights, response, code) {
  if (!inherits(x, c("ts", "zoo"))) {
    abort("argument", "`y` is needed: the response, with one value per row of `x`.")
  }
  if (inherits(x, "zoo")) {
    require_package("zoo", "x")
  }
  time <- stats::time(x)
  times <- list2DF(list(time = if (stats::is.ts(time)) as.double(time) else time))
  design <- plain_design(times, x, weights, response, FALSE)
  if (stats::is.ts(x)) {
    design[c("tsp", "periods")] <- list(stats::tsp(x), series_periods(x))
  }
  if (is.name(code)) {
    design$response_name <- as.character(code)
  }
  design
}

plain_design <- function(x, y, weights, response, precomputed) {
  known <- if (precomputed) as_gram_rows(x, "x")
  design <- new_design(
    as_variables(if (precomputed) gram_codes(known, known) else x, "x", lists = TRUE),
    y,
    weights,
    names = row_names(x),
    response = response,
    name = "x"
  )
  if (precomputed) {
    design$recipe <- gram_recipe(design$recipe, known)
  }
  design$response_name <- if (response != "none") "y"
  design["source"] <- list(if (is.data.frame(x)) x)
  design
}

row_names <- function(x) {
  if (inherits(x, "POSIXlt")) {
    NULL
  } else if (is.data.frame(x)) {
    attr(x, "row.names")
  } else if (is.matrix(x)) {
    rownames(x)
  } else {
    names(x)
  }
}
