# Replays a design's recipe on new rows.

# The recipe's variables, found in a vector, matrix or data frame by name or else by position.
match_variables <- function(recipe, data, name) {
  columns <- recipe$columns
  if (takes_whole(recipe, data)) {
    return(list(data))
  }
  given <- as_variables(data, name)
  if (isTRUE(attr(given, "bare"))) {
    data <- given$x
    if (NCOL(data) == 1 && length(columns$name) == 1) {
      return(list(data))
    }
    one_row <- !is.matrix(data) && length(data) == length(columns$name)
    data <- if (one_row) t(data) else as.matrix(data)
  }
  match_columns(recipe, data, name)
}

match_columns <- function(recipe, data, name) {
  columns <- recipe$columns
  wanted <- if (recipe$bare) columns$name else unique(columns$variable)
  found <- match_names(wanted, colnames(data), ncol(data), columns$named, name)
  if (is.data.frame(data) && !recipe$bare) {
    return(as.list(data)[found])
  }
  if (is.data.frame(data)) {
    return(list(bind_numeric_columns(as.list(data)[found], recipe$variables[[1]], name)))
  }
  if (!identical(found, seq_len(ncol(data)))) {
    data <- data[, found, drop = FALSE]
  }
  if (recipe$bare) list(data) else lapply(seq_along(found), function(j) data[, j])
}

# Whether `data` is itself the one predictor: a list of objects, or precomputed values.
takes_whole <- function(recipe, data) {
  types <- vapply(recipe$variables, `[[`, "", "type")
  identical(types, "gram") || identical(types, "list") && !is.data.frame(data)
}

match_names <- function(wanted, given, count, named, name) {
  if (all(wanted %in% given)) {
    return(match(wanted, given))
  }
  if (named && !is.null(given)) {
    refuse_absent(setdiff(wanted, given), name)
  }
  if (count != length(wanted)) {
    abort(
      "data",
      "`",
      name,
      "` has ",
      count_of(count, "column"),
      ", but there ",
      if (length(wanted) == 1) "is " else "are ",
      count_of(length(wanted), "predictor"),
      "."
    )
  }
  seq_len(count)
}

refuse_absent <- function(absent, name) {
  abort(
    "data",
    "`",
    name,
    "` lacks the predictor ",
    list_names(absent),
    ". Add it under that name."
  )
}

bind_numeric_columns <- function(columns, variable, name) {
  if (variable$width == 1) {
    return(columns[[1]])
  }
  do.call(
    cbind,
    Map(
      function(values, label) {
        as.double(encode_variable(list(label = label, type = "numeric", width = 1), values, name))
      },
      columns,
      names(columns)
    )
  )
}

# `newdata` as a data frame or a list.
as_table_of_rows <- function(design, newdata) {
  if (
    is.matrix(newdata) && !is.null(colnames(newdata)) && all(design$required %in% colnames(newdata))
  ) {
    newdata <- as.data.frame(newdata)
  } else if (!is.list(newdata) || inherits(newdata, c("POSIXlt", "sfc"))) {
    if (length(design$required) != 1) {
      abort("data", "`newdata` must be a data frame with ", list_names(design$required), ".")
    }
    newdata <- stats::setNames(list(newdata), design$required)
  }
  newdata
}

formula_rows <- function(design, newdata, control) {
  newdata <- as_table_of_rows(design, newdata)
  labels <- given_labels(design$recipe)
  absent <- setdiff(design$required, names(newdata))
  frame <- if (length(absent) == 0) {
    evaluate_frame(predictor_terms(design$terms), newdata, "newdata", design$units, control)
  } else if (all(labels %in% names(newdata)) && is.null(design$offset)) {
    # Columns named after the terms, as from `simulate()` or `model.frame()`, are the terms' values.
    newdata
  } else {
    refuse_absent(absent, "newdata")
  }
  list(
    variables = with_marks(as.list(frame)[labels], design$recipe$incomplete),
    offset = if (length(absent) == 0) check_offset(stats::model.offset(frame)),
    names = attr(frame, "row.names")
  )
}

keep_whole <- function(values) {
  if (is.matrix(values) || is_object_list(values)) I(values) else values
}

# The encoded rows of `newdata` that are complete, and their positions among all `count` rows.
# Pass the result to `with_new_objects()` before a kernel meets it.
design_newdata <- function(design, newdata, control = NULL, na_action = NULL) {
  check_na_action(na_action)
  newdata <- plain_column(newdata, "newdata", control = control)
  rows <- if (is.null(design$terms)) {
    if (is.list(newdata) && !is.object(newdata) && !takes_whole(design$recipe, newdata)) {
      newdata <- as.data.frame(lapply(newdata, keep_whole), check.names = FALSE)
    }
    list(variables = match_variables(design$recipe, newdata, "newdata"), names = row_names(newdata))
  } else {
    formula_rows(design, newdata, control)
  }
  stored <- store_objects(add_levels(design$recipe, rows$variables), rows$variables, "newdata")
  x <- encode_variables(stored$recipe, stored$variables, "newdata")
  if (!is.null(design$recipe$fills) && keeps_missing(na_action %||% stats::na.pass)) {
    x <- filled(x, design$recipe)
  }
  refuse_new_linear_levels(design, rows$variables)
  warn_of_unseen_levels(design$recipe, rows$variables)
  points <- list(
    x = x,
    objects = stored$recipe$columns$objects,
    offset = rows$offset,
    present = seq_len(nrow(x)),
    count = nrow(x),
    names = rows$names
  )
  if (anyNA(x) || anyNA(rows$offset)) {
    points$present <- which(stats::complete.cases(x, rows$offset))
    points$x <- x[points$present, , drop = FALSE]
    points$offset <- rows$offset[points$present]
  }
  if (length(points$names) != points$count) {
    points$names <- NULL
  }
  apply_na_action(points, na_action)
}

warn_of_unseen_levels <- function(recipe, variables) {
  describe <- function(variable, values) {
    unseen <- if (!is.null(variable$seen)) setdiff(used_levels(values), variable$seen)
    if (length(unseen) > 0) paste0(list_names(unseen, "\""), " of `", variable$label, "`")
  }
  found <- Map(describe, recipe$variables, variables)
  if (any(lengths(found) > 0)) {
    types <- vapply(recipe$variables[lengths(found) > 0], `[[`, "", "type")
    warn(
      "levels",
      "The fit never saw the level ",
      paste(unlist(found), collapse = "; "),
      ".",
      if ("factor" %in% types) " A new level counts as equally far from all the others.",
      if ("ordered" %in% types) " An ordered one takes its place in the order."
    )
  }
}

# As in `predict.lm()`, an action other than `na.pass` drops the incomplete rows or refuses them.
apply_na_action <- function(points, na_action) {
  complete <- length(points$present)
  if (complete == points$count || is.null(na_action)) {
    return(points)
  }
  marks <- data.frame(mark = match(seq_len(points$count), points$present))
  kept <- tryCatch(match.fun(na_action)(marks), error = function(error) {
    abort("data", "`newdata` has missing values, which `na.action` refuses. Use `na.pass`.")
  })
  if (nrow(kept) == complete) {
    points$names <- points$names[points$present]
    points[c("present", "count")] <- list(seq_len(complete), complete)
  }
  points
}

# Puts results for the complete rows back among all the rows, with NA for the others.
restore_rows <- function(values, points) {
  if (length(points$present) < points$count) {
    values <- take_rows(values, match(seq_len(points$count), points$present))
  }
  name_rows(values, points$names)
}

name_rows <- function(values, names) {
  if (is.matrix(values)) {
    rownames(values) <- names
  } else {
    names(values) <- names
  }
  values
}
