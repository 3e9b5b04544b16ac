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

# One value for each of the columns in `index`, under their names.
per_column <- function(values, index, columns, name = "bandwidth") {
  wanted <- columns$name[index]
  given <- names(values)
  if (identical(given, wanted)) {
    return(in_column_units(values, index, columns, name))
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
  values <- stats::setNames(values[rep_len(seq_along(values), length(index))], wanted)
  in_column_units(values, index, columns, name)
}

# A duration as a number of its column's days, seconds or other units.
in_column_units <- function(values, index, columns, name) {
  if (!inherits(values, "difftime")) {
    return(values)
  }
  seconds <- columns$seconds[index]
  if (anyNA(seconds)) {
    abort(
      "argument",
      "`",
      name,
      "` is a duration, but ",
      list_names(columns$name[index][is.na(seconds)]),
      " does not hold dates or times. Give numbers, or keep to the dates with `k_on()`."
    )
  }
  stats::setNames(as.double(values, units = "secs") / seconds, names(values))
}

#' The bandwidths of a fit or a kernel
#'
#' @param object A fit, or a kernel.
#' @param ... Not used.
#' @return A numeric vector in the predictors' units, named by predictor in a fit. For a kernel
#'   with several parts that have bandwidths, a list of such vectors; with none, `NULL`. Where they
#'   follow the neighbours, it is the median over the rows. Where [kernel_ridge()] chose a kernel
#'   other than the Gaussian, or [kernel_smooth()] protects thin windows, the vector carries that in
#'   a hidden attribute, so that passing it back as `bandwidth`, with any `lambda` of the fit, gives
#'   the same fit. `c()` drops that. A density for each group has one bandwidth per group, and one
#'   with a full matrix gives that matrix's symmetric square root.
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
  object <- upgrade_fit(object)
  values <- if (!is.null(object$kernel)) bandwidth(object$kernel, ...)
  carries <- isTRUE(object$chose_kernel) && object$kernel$type != "gaussian"
  carries <- carries || !is.null(object$kernel[["calibration"]])
  if ((carries || is_protected_smoother(object)) && is.numeric(values)) {
    with_carried_kernel(values, object$kernel)
  } else {
    values
  }
}

#' @export
bandwidth.kernfit_kernel <- function(object, ...) {
  check_dots_empty(...)
  leaves <- Filter(Negate(is_season_leaf), distance_leaves(object))
  values <- lapply(leaves, `[[`, "bandwidth")
  if (length(values) < 2) {
    return(unlist(values))
  }
  stats::setNames(values, make.unique(vapply(leaves, `[[`, "", "type")))
}

# The kernel that `bandwidth(fit)` carries, for its numbers to fill. NULL for plain numbers.
# A smoother's is `protected`, and only a smoother takes it.
carried_kernel <- function(bandwidth, protected = FALSE) {
  form <- attr(bandwidth, "kernel")
  if (inherits(form, "kernfit_form") && is_protected(form$kernel) == protected) {
    as_kernel(form$kernel)
  }
}

without_bandwidths <- function(kernel) {
  if (is_structural(kernel)) {
    kernel$parts[[1]] <- without_bandwidths(kernel$parts[[1]])
    return(kernel)
  }
  if (is.null(kernel$parts)) {
    is_given <- has_bandwidth(kernel) && !is_season_leaf(kernel)
    return(if (is_given) replace(kernel, "bandwidth", list(NULL)) else kernel)
  }
  replace(kernel, "parts", list(lapply(kernel$parts, without_bandwidths)))
}

with_carried_kernel <- function(values, kernel) {
  form <- structure(list(kernel = without_bandwidths(kernel)), class = "kernfit_form")
  structure(values, kernel = form, class = c("kernfit_bandwidth", "numeric"))
}

#' @export
print.kernfit_bandwidth <- function(x, ...) {
  print(c(unclass(x)), ...)
  invisible(x)
}
