# The types of column that users have. Data in memory, `newdata` and shards are all converted here.
# `control` is anything with a `memory` budget, or NULL for the default.

# A column that formulas can compute with and tables can stack, in the `units` that are wanted.
plain_column <- function(values, label, units = NULL, control = NULL) {
  if (!is.object(values)) {
    values
  } else if (inherits(values, "integer64")) {
    # Without its package, the bits would be read as a double's.
    require_package("bit64", label)
    structure(as.double(values), dim = dim(values), dimnames = dimnames(values))
  } else if (inherits(values, "Matrix")) {
    dense_matrix(values, label, control)
  } else if (inherits(values, "sfc")) {
    in_reference_system(values, units %||% fitted_reference_system(values))
  } else if (inherits(values, "dist")) {
    # The proxy package would give it the dimensions of the square matrix.
    as.vector(values)
  } else if (inherits(values, "haven_labelled_spss")) {
    # haven's `is.na()` knows the codes that stand for missing, such as 99.
    require_package("haven", label)
    replace(values, is.na(values), NA)
  } else {
    refuse_censored(values, label)
    in_units(values, units, label)
  }
}

# `plain_column()` of the columns that are `wanted`, but for a `dist`, which a formula may need
# whole. `units` is a list by name.
plain_table <- function(data, wanted = names(data), units = NULL, control = NULL) {
  if (inherits(data, "sf")) {
    class(data) <- "data.frame"
  }
  classed <- vapply(data, function(values) is.object(values) && !inherits(values, "dist"), NA)
  for (label in intersect(names(data)[classed], wanted)) {
    values <- plain_column(data[[label]], label, units[[label]], control)
    if (!identical(values, data[[label]])) data[[label]] <- values
  }
  data
}

# The numbers that a column of numbers, dates or durations holds.
plain_numbers <- function(values, label, units = NULL) as.double(plain_column(values, label, units))

# Its times and statuses would pass for two columns of ordinary numbers.
refuse_censored <- function(values, label) {
  if (inherits(values, "Surv")) {
    abort(
      "unsupported",
      "`",
      label,
      "` holds censored times, which kernfit cannot fit yet. Use `survival::coxph()`."
    )
  }
}

dense_matrix <- function(values, label, control) {
  require_memory(
    8 * prod(dim(values)),
    list(memory = memory_for(control)),
    paste0(
      "`",
      label,
      "` as a dense matrix of ",
      paste(format_count(dim(values)), collapse = " by ")
    ),
    "Use fewer rows or columns"
  )
  as.matrix(values)
}

# lubridate's periods, durations and intervals. As numbers, they count seconds.
is_timespan <- function(values) {
  isS4(values) && identical(attr(class(values), "package"), "lubridate")
}

as_difftime <- function(span, label) {
  require_package("lubridate", label)
  .difftime(as.double(span), "secs")
}

has_units <- function(values) inherits(values, c("difftime", "units"))

# NULL for a column that has none.
column_units <- function(values) {
  if (inherits(values, "units")) {
    require_package("units", "units")
  }
  if (has_units(values)) {
    units(values)
  } else if (inherits(values, "sfc")) {
    fitted_reference_system(values)
  }
}

# Bare numbers are taken to be in these units already.
in_units <- function(values, units, label) {
  own <- if (!is.null(units)) column_units(values)
  if (is.null(own) || identical(own, units)) {
    return(values)
  }
  refuse <- function(...) {
    abort(
      "data",
      "`",
      label,
      "` is in ",
      as.character(own),
      ", which cannot be converted to ",
      as.character(units),
      ". Give it in the same units throughout."
    )
  }
  if (is.character(own) != is.character(units)) {
    refuse()
  }
  if (is.character(units)) {
    .difftime(as.double(values, units = units), units)
  } else {
    tryCatch(`units<-`(values, units), error = refuse)
  }
}

geometry_names <- function(data) {
  if (is.list(data)) names(data)[vapply(data, inherits, NA, "sfc")]
}

is_flat <- function(x) !is.null(x) && is.atomic(x) && length(dim(x)) <= 2

describe_class <- function(x) paste0("an object of class \"", class(x)[1], "\"")

# As in `lm()`, any other class of numbers, such as zoo's `yearmon`, counts as its numbers.
variable_type <- function(values) {
  if (is.ordered(values)) {
    return("ordered")
  }
  dated <- inherits(values, c("Date", "POSIXt", "difftime"), which = TRUE) > 0
  if (any(dated)) {
    return(c("date", "date-time", "duration")[dated][1])
  }
  if (is.matrix(values)) {
    return(if (is.numeric(values) || is.logical(values)) "numeric" else "other")
  }
  plain <- c(
    factor = is.factor(values) || is.character(values),
    logical = is.logical(values),
    numeric = is.double(values) || is.integer(values),
    list = is_object_list(values),
    other = TRUE
  )
  names(which(plain))[1]
}

# A `dist` holds one number for each pair of points, which would pass for one row each.
refuse_distances <- function(values, name) {
  if (inherits(values, "dist")) {
    abort(
      "data",
      "`",
      name,
      "` holds the distances among ",
      count_of(attr(values, "Size"), "point"),
      ". Pass the points themselves, or coordinates for them from `cmdscale()`. Or pass ",
      "similarities, such as `exp(-as.matrix(d)^2 / (2 * h^2))`, with `k_precomputed()`."
    )
  }
}

is_object_list <- function(values) {
  is.list(values) &&
    is.null(dim(values)) &&
    (!is.object(values) || inherits(values, c("AsIs", "list")))
}
