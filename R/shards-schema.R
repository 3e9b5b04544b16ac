# What the shards must agree on. A schema has, for each column, its `type`, the shard that it was
# seen in, its `units`, and the distinct sets of `levels` that shards have declared for it.

shard_schema <- function(data, label) {
  Map(
    function(values, name) {
      type <- variable_type(values)
      if (type %in% c("list", "other")) {
        abort(
          "data",
          "the column `",
          name,
          "` is ",
          describe_class(values),
          ". Use numbers, factors, text, logicals or dates."
        )
      }
      if (is.matrix(values)) {
        type <- paste(type, "with", count_of(ncol(values), "column"))
      }
      if (inherits(values, "units")) {
        type <- paste(type, "with units")
      }
      list(
        # A reader cannot tell the type of a column that is all missing.
        type = if (!is.logical(values) || !all(is.na(values))) type,
        shard = label,
        units = column_units(values),
        hint = stray_hint(values),
        blank = take_rows(if (is.factor(values)) character() else values, NA_integer_),
        levels = if (is.factor(values)) list(levels(values))
      )
    },
    data,
    names(data)
  )
}

merge_schemas <- function(first, second) {
  for (pair in list(list(first, second), list(second, first))) {
    absent <- setdiff(names(pair[[1]]), names(pair[[2]]))
    if (length(absent) > 0) {
      abort(
        "data",
        "Shard ",
        pair[[2]][[1]]$shard,
        " lacks the column ",
        list_names(absent),
        ", which shard ",
        pair[[1]][[absent[1]]]$shard,
        " has. Every shard needs the formula's columns."
      )
    }
  }
  Map(merge_column, first, second[names(first)], names(first))
}

merge_column <- function(first, second, name) {
  if (is.null(first$type) || is.null(second$type)) {
    return(if (is.null(first$type)) second else first)
  }
  if (first$type != second$type) {
    shown <- function(column) {
      paste(sub("^factor", "text or a factor", column$type), "in shard", column$shard)
    }
    abort(
      "data",
      "The column `",
      name,
      "` is ",
      shown(first),
      ", but ",
      shown(second),
      ". Convert it in `read`.",
      first$hint,
      second$hint
    )
  }
  first$levels <- unique(c(first$levels, second$levels))
  first
}

# One shard's levels, if they hold all the others' in order; otherwise NULL.
widest_levels <- function(column) {
  widest <- column$levels[[which.max(lengths(column$levels))]]
  within <- function(levels) identical(levels, widest[widest %in% levels])
  if (all(vapply(column$levels, within, NA))) widest
}

require_agreed_order <- function(schema) {
  for (name in names(schema)) {
    if (identical(schema[[name]]$type, "ordered") && is.null(widest_levels(schema[[name]]))) {
      abort(
        "data",
        "The shards do not agree on the levels of the ordered factor `",
        name,
        "`. Give them all in `read`."
      )
    }
  }
}

# A shard's columns in the schema's order and types. With `as_text`, factors become text, so that
# tables can be stacked whatever their levels.
conform_columns <- function(data, schema, as_text = FALSE) {
  conform <- function(values, column, name) {
    values <- plain_column(values, name, column$units)
    if (is.logical(values) && all(is.na(values))) {
      values <- take_rows(column$blank, rep(1, nrow(data)))
    }
    if (as_text || is.null(column$levels)) {
      return(if (is.factor(values)) as.character(values) else values)
    }
    levels <- widest_levels(column) %||% sort(unique(unlist(column$levels)), na.last = TRUE)
    # A shard that has the column as text may bring more.
    levels <- union(levels, used_levels(values))
    if (identical(levels(values), levels)) {
      return(values)
    }
    factor(values, levels, exclude = NULL, ordered = column$type == "ordered")
  }
  as_table(Map(conform, as.list(data)[names(schema)], schema, names(schema)), nrow(data))
}
