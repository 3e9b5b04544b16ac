# Translates a kernel into the tree that src/r_kernel_tree.cpp reads. `local` asks for the
# smoothers' rule, under which factors get a Gaussian profile whatever the kernel. A gradient has a
# place for each bandwidth or, given the `roles` in `kernel_parameters()`, for each parameter.
kernel_spec <- function(kernel, columns, local = FALSE, roles = NULL) {
  used <- none_of_each_role
  take <- function(role, count) {
    used[[role]] <<- used[[role]] + count
    own <- used[[role]] - count + seq_len(count)
    if (role == "bandwidth") {
      own
    } else if (!is.null(roles)) {
      which(roles == role)[own]
    }
  }
  translate <- function(node, index) {
    if (is.null(node$parts)) {
      place <- list(index = index, columns = columns, local = local)
      place$sphere <- if (may_be_on_sphere(node, columns)) sphere_places(node, index, columns)
      place$positions <- if (has_bandwidth(node)) take("bandwidth", length(index)) else index
      place$period_positions <- if (node$type == "periodic") take("period", length(index))
      if (is_blend(node)) {
        place$stretch_positions <- take("stretch", length(index))
        place$second_position <- take(second_role(node), 1L)
        place$trend_position <- if (has_trend(node)) take("trend", 1L)
        place$zoom_positions <- take("zoom", length(node[["zoom"]]))
      }
      return(leaf_spec(node, place))
    }
    if (node$type == "on") {
      return(translate(node$parts[[1]], selected_columns(node$columns, index, columns)))
    }
    position <- if (node$type == "multiple") take("weight", 1L)
    parts <- lapply(node$parts, translate, index)
    switch(
      node$type,
      multiple = c(series_spec(parts[[1]], c(0, node$multiple)), weight_position = position),
      directed = directed_spec(node, parts[[1]], columns),
      power = power_spec(parts[[1]], node$power),
      list(type = node$type, parts = parts)
    )
  }
  translate(kernel, seq_along(columns$name))
}

series_spec <- function(part, coefs) list(type = "series", parts = list(part), coefs = coefs)

power_spec <- function(part, power) series_spec(part, c(numeric(power), 1))

columns_spec <- function(
  type,
  place,
  categorical,
  scales = 1,
  periods = 0,
  keep = seq_along(place$index)
) {
  count <- length(place$index)
  spec <- list(
    type = type,
    columns = place$index[keep],
    positions = place$positions[keep],
    categorical = categorical[keep],
    scales = rep_len(scales, count)[keep],
    periods = rep_len(periods, count)[keep]
  )
  spec$period_positions <- place$period_positions[keep]
  spec
}

# `place` says where the leaf stands: its design columns (`index`) among all the `columns`, and
# the `positions` of its bandwidths and periods in a gradient.
leaf_spec <- function(leaf, place) UseMethod("leaf_spec")

linear_spec <- function(place) {
  columns_spec("linear", place, categorical = place$columns$kind[place$index] != "numeric")
}

#' @export
leaf_spec.kernfit_kernel <- function(leaf, place) {
  linear <- linear_spec(place)
  linear$origins <- leaf[["zero"]]
  switch(
    leaf$type,
    linear = linear,
    cosine = list(type = "normalize", parts = list(linear)),
    polynomial = power_spec(series_spec(linear, c(leaf$offset, 1)), leaf$degree),
    series = series_spec(linear, leaf$coefs)
  )
}

# One over each bandwidth.
leaf_scales <- function(leaf, place) {
  if (is.null(leaf$bandwidth)) {
    abort("argument", "`kernel` has no bandwidth. Give it one, as in `k_gaussian(bandwidth = 1)`.")
  }
  scales <- 1 / per_column(leaf$bandwidth, place$index, place$columns)
  replace(scales, scales == Inf, .Machine$double.xmax)
}

#' @export
leaf_spec.kernfit_distance <- function(leaf, place) {
  kind <- place$columns$kind[place$index]
  numeric <- kind == "numeric"
  scales <- leaf_scales(leaf, place)
  periods <- 0
  if (leaf$type == "periodic") {
    require_settled(leaf)
    periods <- numeric * per_column(leaf$period, place$index, place$columns, "period")
  }
  type <- profile_type(leaf)
  part <- function(type, keep) columns_spec(type, place, kind == "factor", scales, periods, keep)
  if (all(numeric) || type == "gaussian" || !(place$local || type == "sinc")) {
    return(on_sphere_spec(part(type, TRUE), place))
  }
  numbers <- list(index = place$index[numeric], sphere = match(place$sphere, which(numeric)))
  list(
    type = "product",
    parts = list(on_sphere_spec(part(type, numeric), numbers), part("gaussian", !numeric))
  )
}

profile_type <- function(leaf) {
  switch(
    leaf$type,
    exponential = if (leaf$metric == "manhattan") "manhattan" else "exponential",
    matern = c("exponential", "matern32", "matern52")[leaf$nu + 0.5],
    periodic = "gaussian",
    leaf$type
  )
}

is_linear_in_parts <- function(spec) {
  spec$type == "sum" || spec$type == "series" && length(spec$coefs) == 2
}

with_origin <- function(spec, origin) {
  if (is.null(origin)) {
    return(spec)
  }
  if (spec$type == "linear") {
    spec$origins <- origin[spec$columns]
  } else if (is_linear_in_parts(spec)) {
    spec$parts <- lapply(spec$parts, with_origin, origin)
  }
  spec
}
