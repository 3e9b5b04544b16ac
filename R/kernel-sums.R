# Weighted sums of a non-negative kernel, by whichever algorithm in src/spatial is cheapest.

sum_tolerance <- function(job, rows) {
  if (rows <= most_exact_rows) min(job$tolerance, 1e-9) else job$tolerance
}

# The sum of `weights[i] * kernel(at[j, ], x[i, ])` over i, for each row j of `at`, but for the row
# `without[j]` of `x`. Such sums, and logarithms, are within the tolerance of their own size;
# others, of the largest sum anywhere.
kernel_sums <- function(kernel, columns, x, at, job, weights = NULL, log = FALSE, without = NULL) {
  job$tolerance <- sum_tolerance(job, nrow(x))
  weights <- weights %||% rep(1, nrow(x))
  without <- as.integer(without)
  sums <- core_kernel_sums(local_kernel(kernel, columns), x, weights, at, without, log, job)
  dim(sums) <- NULL
  sums
}

compact_profiles <- c("box", "triangular", "epanechnikov", "biweight", "tricube")
swept_profiles <- c(compact_profiles, "exponential", "manhattan", "matern32", "matern52")

# A single profile, whose structure the fast sums can use.
has_shape <- function(kernel, columns) {
  has_bandwidth(kernel) &&
    profile_type(kernel) %in% c("gaussian", "cauchy", swept_profiles) &&
    !is_on_sphere(kernel, columns)
}

# A kernel with its bandwidths, as src/r_sums.cpp reads it.
local_kernel <- function(kernel, columns) {
  if (!has_shape(kernel, columns) || is.null(kernel$bandwidth)) {
    return(list(spec = kernel_spec(kernel, columns, local = TRUE)))
  }
  index <- seq_along(columns$name)
  numeric <- columns$kind == "numeric"
  scales <- 1 / per_column(kernel$bandwidth, index, columns)
  list(
    profile = profile_type(kernel),
    scales = replace(scales, scales == Inf, .Machine$double.xmax),
    periods = numeric *
      if (is.null(kernel$period)) 0 else per_column(kernel$period, index, columns, "period"),
    numeric = numeric,
    categorical = columns$kind == "factor"
  )
}
