# Matches a kernel's leaves and bandwidths to the columns of a design.

selected_columns <- function(selection, index, columns) {
  if (is.numeric(selection)) {
    if (max(selection) > length(index)) {
      abort(
        "argument",
        "`k_on()` asks for column ",
        max(selection),
        " of ",
        count_of(length(index), "predictor"),
        "."
      )
    }
    return(index[selection])
  }
  found <- lapply(selection, function(name) {
    index[columns$name[index] == name | columns$variable[index] == name]
  })
  if (any(lengths(found) == 0)) {
    abort(
      "argument",
      "`k_on()` asks for ",
      list_names(selection[lengths(found) == 0]),
      ", but the predictors are ",
      list_names(columns$name[index]),
      "."
    )
  }
  unique(unlist(found))
}

# Replaces each leaf by `change(leaf, index)`, where `index` holds its design columns.
map_leaves <- function(kernel, columns, change, index = seq_along(columns$name)) {
  if (is.null(kernel$parts)) {
    return(change(kernel, index))
  }
  if (kernel$type == "on") {
    index <- selected_columns(kernel$columns, index, columns)
  }
  kernel$parts <- lapply(kernel$parts, map_leaves, columns, change, index)
  kernel
}

map_distance_leaves <- function(kernel, columns, change) {
  map_leaves(kernel, columns, function(leaf, index) {
    if (has_bandwidth(leaf)) change(leaf, index) else leaf
  })
}

# One value for each of the columns in `index`, under their names.
per_column <- function(values, index, columns, name = "bandwidth") {
  wanted <- columns$name[index]
  given <- names(values)
  if (identical(given, wanted)) {
    return(values)
  }
  by_name <- !is.null(given) && (any(given %in% wanted) || columns$named && length(values) > 1)
  if (by_name) {
    unknown <- setdiff(given, columns$name)
    absent <- setdiff(wanted, given)
    if (length(unknown) + length(absent) > 0) {
      fault <- if (length(unknown) > 0) {
        paste("has a value for", list_names(unknown))
      } else {
        paste("has no value for", list_names(absent))
      }
      abort(
        "argument",
        "`",
        name,
        "` ",
        fault,
        ", but the predictors are ",
        list_names(wanted),
        "."
      )
    }
    values <- values[wanted]
  }
  if (length(values) != 1 && length(values) != length(index)) {
    abort(
      "argument",
      "`",
      name,
      "` has ",
      length(values),
      " values for ",
      count_of(length(index), "predictor"),
      ". Give one, or one per predictor.",
      if (name == "bandwidth") " For candidates to choose among, use `bw_grid()`."
    )
  }
  stats::setNames(rep_len(values, length(index)), wanted)
}

# Every bandwidth of a kernel, leaf by leaf: its `leaf`, its design `column` and its `value`.
# `fill` stands in for a leaf that has none. The position in this list is the bandwidth's position
# everywhere else, in gradients too.
bandwidth_slots <- function(kernel, columns, fill = NA_real_) {
  indices <- list()
  values <- list()
  if (length(fill) > 1 && length(fill) == length(columns$name)) {
    fill <- per_column(fill, seq_along(columns$name), columns)
  }
  map_distance_leaves(kernel, columns, function(leaf, index) {
    indices[[length(indices) + 1]] <<- index
    values[[length(values) + 1]] <<- per_column(leaf$bandwidth %||% fill, index, columns)
    leaf
  })
  list(
    leaf = rep(seq_along(indices), lengths(indices)),
    column = as.integer(unlist(indices)),
    value = as.double(unlist(values))
  )
}

with_bandwidths <- function(kernel, columns, values) {
  used <- 0
  map_distance_leaves(kernel, columns, function(leaf, index) {
    leaf$bandwidth <- `names<-`(values[used + seq_along(index)], columns$name[index])
    used <<- used + length(index)
    leaf
  })
}

#' The bandwidths of a fit or a kernel
#'
#' @param object A fit, or a kernel.
#' @param ... Not used.
#' @return A numeric vector in the predictors' units, named by predictor in a fit. For a kernel
#'   with several parts that have bandwidths, a list of such vectors; with none, `NULL`. Where they
#'   follow the neighbours, it is the median over the rows.
#' @examples
#' bandwidth(kernel_ridge(mpg ~ wt + hp, mtcars))
#' bandwidth(k_gaussian(2) + k_periodic(1, period = 12))
#' @export
bandwidth <- function(object, ...) UseMethod("bandwidth")

#' @export
bandwidth.default <- function(object, ...) {
  abort("argument", "`object` must be a kernel, or a fit from kernfit.")
}

#' @export
bandwidth.kernfit <- function(object, ...) {
  check_format(object, fit_format, "fit")
  if (!is.null(object$kernel)) bandwidth(object$kernel, ...)
}

#' @export
bandwidth.kernfit_kernel <- function(object, ...) {
  check_dots_empty(...)
  leaves <- distance_leaves(object)
  values <- lapply(leaves, `[[`, "bandwidth")
  if (length(values) < 2) {
    return(unlist(values))
  }
  stats::setNames(values, make.unique(vapply(leaves, `[[`, "", "type")))
}

# For a plan's free slots, the bandwidths at which the mean squared distance between rows is 2.
typical_bandwidths <- function(plan) {
  leaf <- plan$slots$leaf[plan$free]
  plan$unit * sqrt(tabulate(leaf)[leaf])
}
