# Which forms of a density go together.

require_continuous <- function(design) {
  columns <- design$recipe$columns
  conditional <- is_conditional(design)
  others <- columns$kind != "numeric" & (!conditional | columns$kind == "object")
  others[1] <- columns$kind[1] != "numeric"
  if (any(others)) {
    abort(
      "data",
      "A density needs numbers or dates, which ",
      list_names(columns$name[others]),
      " does not hold. Leave it out, or get a density for each level with `y ~ group`."
    )
  }
  if (conditional && design$recipe$variables[[1]]$width > 1) {
    abort("data", "A conditional density has one response. Name one column on the left of `~`.")
  }
  refuse_offset(design)
}

# Two numbers bound only the response of a conditional density.
check_density_bounds <- function(bounds, design) {
  if (!is_conditional(design) || is.null(bounds)) {
    return(check_bounds(bounds, design))
  }
  names <- design$recipe$columns$name
  bounds <- check_bounds(bounds, response_design(design))
  if (!is.null(bounds)) {
    `colnames<-`(cbind(bounds, matrix(c(-Inf, Inf), 2, length(names) - 1)), names)
  }
}

# The rules and the squared error are known only for a joint density on a flat space. The first is
# the default.
density_criteria <- function(design, kernels) {
  given <- is_weighted_conditional(design)
  if (given || is_circular(kernels[[1]])) "loo" else c("plugin", "normal", "loo", "lscv")
}

density_search <- function(search, design, criterion) {
  if (search != "auto" && (search != "metric" || ncol(design$x) > 1)) {
    return(search)
  }
  cheap <- criterion$name %in% c("plugin", "normal") || ncol(design$x) <= 4
  if (cheap || is_conditional(design)) "each" else "scaled"
}

refuse_mixed_forms <- function(design, kernels, bandwidth, request, logged) {
  circular <- vapply(kernels, is_circular, NA)
  correlated <- any(lengths(lapply(kernels, `[[`, "correlation")) > 0)
  root <- is_metric_root(bandwidth)
  full <- any(request$search == "metric" & ncol(design$x) > 1, root, correlated)
  given <- is_weighted_conditional(design)
  neighbors <- is_neighbor_bandwidth(bandwidth)
  clashes <- c(
    "`k_periodic()` and `bounds`" = any(circular) & !is.null(request$bounds),
    "`k_periodic()` and `transform`" = any(circular) & any(logged),
    "`k_periodic()` and `bw_neighbors()`" = any(circular) & neighbors,
    "`k_periodic()` and another `kernel` to choose from" = any(circular) & length(kernels) > 1,
    "`k_periodic()` and a full bandwidth matrix" = any(circular) & full,
    "a response and a full bandwidth matrix" = is_conditional(design) & full,
    "a full matrix and `bw_neighbors()` or `bw_grid()`" = full & is.list(bandwidth),
    "a given full matrix and a list as `kernel`" = (root | correlated) & length(kernels) > 1,
    "a matrix `bandwidth` and a `kernel` with its own" = root & !is.null(kernels[[1]]$bandwidth),
    "a numeric predictor and `bw_neighbors()`" = given & neighbors,
    "`bw_neighbors()` and so many `counts`" = neighbors &
      sum(design[["counts"]]) > most_repeated_rows
  )
  if (any(clashes)) {
    abort(
      "unsupported",
      "A density cannot have both ",
      names(which(clashes))[1],
      ". Leave one out."
    )
  }
  if (given) {
    lapply(kernels, require_product_kernel)
  }
  names <- colnames(kernels[[1]]$correlation)
  if (correlated && !identical(names, design$recipe$columns$name)) {
    abort(
      "argument",
      "`kernel` has a full bandwidth matrix for ",
      list_names(names),
      ", in that order."
    )
  }
}
