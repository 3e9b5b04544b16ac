# A recipe records how predictors become a numeric matrix, so that new rows get the same coding.
# `variables` is always a named list of vectors and matrices. A factor is one column of codes.

# The variables in a vector, matrix or data frame. A matrix stays whole, so that it is not copied.
as_variables <- function(x, name, lists = FALSE) {
  if (is.data.frame(x)) {
    return(structure(as.list(plain_table(x))[!names(x) %in% geometry_names(x)], named = TRUE))
  }
  if (inherits(x, "POSIXlt")) {
    x <- as.POSIXct(x)
  }
  if (!is_flat(x) && !(lists && is_object_list(x))) {
    abort(
      "data",
      "`",
      name,
      "` must be a vector, a matrix or a data frame, not ",
      describe_class(x),
      "."
    )
  }
  if (is.matrix(x) && is.character(x)) {
    abort(
      "data",
      "`",
      name,
      "` is a matrix of text. Pass a data frame, which keeps numbers as numbers."
    )
  }
  names <- if (is.matrix(x)) colnames(x)
  named <- all(!is.null(names), nzchar(names), !duplicated(names))
  structure(list(x = x), named = named, bare = TRUE)
}

# The levels that occur. NA is one only where `addNA()` made it so.
used_levels <- function(values) {
  if (is.factor(values)) {
    levels(values)[tabulate(values, nlevels(values)) > 0]
  } else {
    as.character(sort(unique(values)))
  }
}

describe_variable <- function(values, label, name, lists) {
  type <- variable_type(values)
  if (type == "other" || type == "list" && !lists) {
    abort(
      "data",
      "The predictor `",
      label,
      "` in `",
      name,
      "` is ",
      describe_class(values),
      ". Use numbers, factors, text, logicals or dates."
    )
  }
  levels <- switch(
    type,
    factor = used_levels(values),
    ordered = levels(values),
    logical = c("FALSE", "TRUE")
  )
  list(
    label = label,
    type = type,
    width = NCOL(values),
    levels = levels,
    # Ranks count every declared level, in the data or not.
    seen = if (type == "ordered") used_levels(values) else levels,
    units = if (is_timespan(values)) "secs" else column_units(values),
    zone = attr(values, "tzone")
  )
}

# NA for a variable that is not a time.
seconds_per_unit <- function(variable) {
  units <- switch(variable$type, date = "days", `date-time` = "secs", variable$units)
  if (!is.character(units)) NA_real_ else as.double(.difftime(1, units), units = "secs")
}

column_names <- function(values, label, bare, named) {
  if (bare && named) {
    return(colnames(values))
  }
  if (NCOL(values) == 1) {
    label
  } else {
    paste0(label, if (!bare) colnames(values) %||% seq_len(ncol(values)) else seq_len(ncol(values)))
  }
}

# With `lists`, the caller must pass the variables through `store_objects()`.
learn_recipe <- function(variables, name, lists = FALSE) {
  bare <- isTRUE(attr(variables, "bare"))
  named <- !isFALSE(attr(variables, "named"))
  if (anyDuplicated(names(variables))) {
    repeated <- unique(names(variables)[duplicated(names(variables))])
    abort("data", "`", name, "` has several columns named ", list_names(repeated), ". Rename them.")
  }
  described <- unname(Map(describe_variable, variables, names(variables), name, lists))
  widths <- vapply(described, `[[`, numeric(1), "width")
  if (sum(widths) == 0) {
    abort("data", "`", name, "` has no predictors. Give at least one.")
  }
  types <- vapply(described, `[[`, "", "type")
  kinds <- c(factor = "factor", logical = "factor", ordered = "ordered", list = "object")[types]
  kinds <- unname(replace(kinds, is.na(kinds), "numeric"))
  names <- unlist(Map(column_names, variables, names(variables), bare, named), use.names = FALSE)
  list(
    variables = described,
    bare = bare,
    columns = list(
      name = make.unique(names),
      variable = rep(names(variables), widths),
      kind = rep(kinds, widths),
      seconds = rep(vapply(described, seconds_per_unit, 0), widths),
      named = named
    )
  )
}

# Gives a code to each new level in `variables`. Two codes that differ are 1 apart, so a new level
# is as far from the others as they are from each other.
add_levels <- function(recipe, variables) {
  recipe$variables <- Map(
    function(variable, values) {
      if (variable$type == "factor") {
        variable$levels <- union(variable$levels, used_levels(values))
      }
      variable$seen <- variable$levels
      variable
    },
    recipe$variables,
    variables
  )
  # A kernel written in R reads a factor through its table of objects.
  for (column in which(lengths(recipe$columns$objects) > 0)) {
    variable <- column_variable(recipe, column)
    if (variable$type == "factor") recipe$columns$objects[[column]] <- variable$levels
  }
  recipe
}

refuse_type <- function(variable, values, name) {
  shape <- function(type, width) paste0(type, if (width != 1) paste(" with", width, "columns"))
  abort(
    "data",
    "The predictor `",
    variable$label,
    "` must be ",
    shape(variable$type, variable$width),
    ", but in `",
    name,
    "` it is ",
    shape(variable_type(values), NCOL(values)),
    ". Convert it first.",
    stray_hint(values)
  )
}

encode_variable <- function(variable, values, name) {
  # Objects have been replaced by their codes.
  if (variable$type %in% c("list", "text", "gram")) {
    return(as.double(values))
  }
  family <- function(type) if (type == "ordered") "factor" else type
  untyped <- is.logical(values) && all(is.na(values))
  mistyped <- !untyped && family(variable_type(values)) != family(variable$type)
  if (mistyped || NCOL(values) != variable$width) {
    refuse_type(variable, values, name)
  }
  if (!is.null(variable$levels)) {
    return(encode_levels(variable, values, name))
  }
  if (is.object(values)) plain_numbers(values, variable$label, variable$units) else values
}

encode_levels <- function(variable, values, name) {
  unseen <- setdiff(used_levels(values), variable$levels)
  if (length(unseen) > 0) {
    abort(
      "data",
      "In `",
      name,
      "`, `",
      variable$label,
      "` has the level ",
      list_names(unseen, "\""),
      ", which has no place in the order of ",
      list_names(variable$levels, "\""),
      ". Declare it in the data of the fit, or fit an unordered factor."
    )
  }
  if (is.factor(values)) {
    if (identical(levels(values), variable$levels)) {
      unclass(values)
    } else {
      match(levels(values), variable$levels)[values]
    }
  } else if (is.logical(values)) {
    values + 1L
  } else {
    match(values, variable$levels, incomparables = NA)
  }
}

# The sum answers without allocating, unless it overflows.
has_infinite <- function(values) {
  is.double(values) && !is.finite(sum(values, na.rm = TRUE)) && any(is.infinite(values))
}

# The numeric matrix, with missing values kept.
encode_variables <- function(recipe, variables, name) {
  encoded <- Map(encode_variable, recipe$variables, variables, name)
  x <- encoded[[1]]
  if (length(encoded) > 1 || !is.matrix(x) || !is.double(x)) {
    x <- core_bind_columns(encoded, NROW(variables[[1]]), length(recipe$columns$name))
  }
  if (has_infinite(x)) {
    abort(
      "data",
      "In `",
      name,
      "`, the predictor ",
      list_names(recipe$columns$name[colSums(is.infinite(x)) > 0]),
      " has infinite values. Remove those rows, or set the values to NA."
    )
  }
  x
}

variable_position <- function(recipe, column) {
  match(recipe$columns$variable[column], vapply(recipe$variables, `[[`, "", "label"))
}

# The description of the variable that a design column came from.
column_variable <- function(recipe, column) recipe$variables[[variable_position(recipe, column)]]

# Values of one design column as the user knows them: factors, dates or numbers. Objects stay
# as their codes.
decode_column <- function(recipe, column, values) {
  variable <- column_variable(recipe, column)
  switch(
    variable$type,
    date = .Date(values),
    "date-time" = .POSIXct(values, variable$zone),
    list = ,
    text = ,
    gram = ,
    numeric = ,
    duration = values,
    factor(variable$levels[values], variable$seen)
  )
}

# A whole variable of the rows `x`, in its own type.
decode_variable <- function(label, recipe, x) {
  columns <- which(recipe$columns$variable == label)
  variable <- column_variable(recipe, columns[1])
  values <- x[, columns, drop = length(columns) == 1]
  if (is.matrix(values)) {
    names <- substring(recipe$columns$name[columns], nchar(label) + 1)
    return(structure(values, dimnames = list(NULL, names)))
  }
  switch(
    variable$type,
    logical = values == 2,
    ordered = ordered(variable$levels[values], variable$levels),
    duration = .difftime(values, variable$units),
    list = ,
    text = keep_whole(recipe$columns$objects[[columns]][values]),
    decode_column(recipe, columns, values)
  )
}
