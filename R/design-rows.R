# A design is the checked data of a fit. `x`, `y`, `weights` and `offset` hold the complete rows
# of positive weight, so estimators never meet a missing value or a weight of 0. Rows of weight 0
# wait in `zero_weight`, because they still have fitted values. `weights` is NULL or has mean 1.

take_rows <- function(values, rows) {
  if (is.matrix(values)) values[rows, , drop = FALSE] else values[rows]
}

# Undoes `take_rows(values, sorted)`.
unsorted <- function(values, sorted) {
  if (is.matrix(values)) {
    values[sorted, ] <- values
  } else {
    values[sorted] <- values
  }
  values
}

new_design <- function(
  variables,
  y,
  weights,
  offset = NULL,
  names = NULL,
  subset = NULL,
  na_action = NULL,
  response = "required",
  name = "data",
  fills_gaps = FALSE,
  response_name = "y"
) {
  if (length(variables) == 0) {
    abort("data", "`", name, "` has no predictors. Give at least one.")
  }
  count <- NROW(variables[[1]])
  parts <- list(
    y = check_response(y, count, response_name),
    weights = check_weights(weights, count),
    offset = check_offset(offset)
  )
  rows <- subset_rows(subset, count, names)
  screened <- c(
    if (!fills_gaps) variables,
    if (response != "partial") stats::setNames(parts["y"], response_name),
    parts[c("weights", "offset")]
  )
  screened <- Filter(length, screened)
  omitted <- missing_rows(screened, rows, names, if (fills_gaps) stats::na.exclude else na_action)
  if (length(rows) == length(omitted)) {
    refuse_no_rows(name, count, present_counts(screened, rows)[length(rows) > 0])
  }
  if (!is.null(omitted)) {
    rows <- rows[-omitted]
  }
  # Even where no row is left out, these must be copies: data.table sorts and edits its columns in
  # place, which would change a fit that shared them. The predictors are copied when encoded.
  parts <- lapply(parts, take_rows, rows)
  names <- names[rows]
  if (length(rows) < count || !is.null(subset)) {
    variables[] <- lapply(variables, take_rows, rows)
  }
  if (!all(is.finite(parts$offset))) {
    abort("data", "The `offset()` has infinite values. Remove those rows.")
  }
  incomplete <- if (fills_gaps) names(Filter(anyNA, variables))
  variables <- if (fills_gaps) with_marks(variables, incomplete) else variables
  stored <- list(recipe = learn_recipe(variables, name, lists = TRUE), variables = variables)
  if (any(stored$recipe$columns$kind == "object")) {
    stored <- store_objects(stored$recipe, variables, name)
  }
  recipe <- stored$recipe
  design <- c(
    list(x = encode_variables(recipe, stored$variables, name)),
    parts,
    list(recipe = recipe, rows = rows, source_count = count, names = names, na.action = omitted)
  )
  design$logical_response <- logical_flag(y)
  if (fills_gaps) {
    design <- with_gaps_filled(design, incomplete)
  }
  structure(set_zero_weights_aside(design), class = "kernfit_design")
}

# TRUE or NULL. A logical response becomes 0 and 1, but its weights still count rows.
logical_flag <- function(y) if (is.logical(if (is.data.frame(y)) y[[1]] else y)) TRUE

# How many of the `rows` have a value, in each of the `columns`.
present_counts <- function(columns, rows) {
  count <- function(values) if (anyNA(values)) sum(!is_missing_row(values)[rows]) else length(rows)
  vapply(columns, count, 0)
}

# `present` has the `present_counts()` of the `count` rows in the argument `name`.
refuse_no_rows <- function(name, count, present) {
  empty <- names(present)[present == 0]
  abort(
    "data",
    "`",
    name,
    "` has no rows",
    if (count > 0) " left after `subset`, missing values and weights of 0",
    ".",
    if (length(empty) > 0) {
      paste0(" There are no values in ", list_names(empty), ". Leave that out, or fill it in.")
    }
  )
}

check_response <- function(y, count, name) {
  if (is.null(y)) {
    return(NULL)
  }
  y <- plain_column(y, name)
  if (is.data.frame(y)) {
    y <- plain_table(y)
    y <- if (ncol(y) == 1) y[[1]] else as.matrix(y)
  }
  if (NROW(y) != count) {
    abort("data", "`y` has ", count_of(NROW(y), "row"), ", but `x` has ", format_count(count), ".")
  }
  type <- variable_type(y)
  if (type %in% c("factor", "ordered")) {
    return(unname(as.factor(y)))
  }
  if (type %in% c("other", "list") || NCOL(y) == 0) {
    abort("data", "The response `", name, "` must be numbers, a factor or a numeric matrix.")
  }
  values <- plain_numbers(y, name)
  if (has_infinite(values)) {
    abort(
      "data",
      "The response `",
      name,
      "` has infinite values. Remove those rows, or set them to NA."
    )
  }
  if (NCOL(y) == 1) values else matrix(values, count, ncol(y), dimnames = list(NULL, colnames(y)))
}

check_weights <- function(weights, count) {
  if (is.null(weights)) {
    return(NULL)
  }
  hint <- stray_hint(weights)
  weights <- if (is.numeric(weights)) plain_numbers(weights, "weights")
  if (length(weights) != count || is.null(weights)) {
    abort(
      "argument",
      "`weights` must be numbers, one for each of the ",
      count_of(count, "row"),
      ".",
      hint
    )
  }
  if (any(weights < 0 | is.infinite(weights), na.rm = TRUE)) {
    abort("argument", "`weights` must be finite and not negative. Use 0 to leave a row out.")
  }
  weights
}

check_offset <- function(offset) if (is.object(offset)) plain_numbers(offset, "offset") else offset

subset_rows <- function(subset, count, names) {
  if (is.null(subset)) {
    return(seq_len(count))
  }
  if (is.character(subset)) {
    subset <- match(subset, names)
  }
  fits <- if (is.logical(subset)) {
    length(subset) <= count
  } else {
    is.numeric(subset) && !anyNA(subset) && (all(subset <= 0) || all(subset >= 0 & subset <= count))
  }
  if (!fits) {
    abort("argument", "`subset` must be TRUE or FALSE for each row, or rows' numbers.")
  }
  rows <- seq_len(count)[subset]
  rows[!is.na(rows)]
}

# The positions in `rows` that `na_action` drops, in the form that `naresid()` reads.
missing_rows <- function(columns, rows, names, na_action) {
  incomplete <- Filter(
    function(values) anyNA(if (is.factor(values)) unclass(values) else values),
    columns
  )
  if (length(incomplete) == 0) {
    return(NULL)
  }
  gaps <- lapply(incomplete, function(values) is_missing_row(values)[rows])
  marks <- data.frame(mark = ifelse(Reduce(`|`, gaps), NA, 0))
  refuse <- function(...) {
    abort(
      "data",
      "There are missing values in ",
      list_names(names(incomplete)),
      ", and `na.action` does not drop them. Use `na.action = na.omit`."
    )
  }
  kept <- tryCatch(
    match.fun(na_action %||% getOption("na.action", "na.omit"))(marks),
    error = refuse
  )
  if (anyNA(kept)) {
    refuse()
  }
  omitted <- attr(kept, "na.action")
  if (!is.null(omitted)) {
    names(omitted) <- names[rows[omitted]]
  }
  omitted
}

set_zero_weights_aside <- function(design) {
  weights <- design$weights
  if (is.null(weights)) {
    return(design)
  }
  if (all(weights == 0)) {
    abort("argument", "`weights` are all 0. Give some rows a positive weight.")
  }
  relative <- weights / max(weights)
  active <- relative > 0
  if (!all(active)) {
    parts <- c("x", "y", "offset")
    design$zero_weight <- c(
      lapply(design[parts], take_rows, !active),
      list(positions = which(!active))
    )
    design[c(parts, "rows")] <- lapply(design[c(parts, "rows")], take_rows, active)
  }
  design$prior_weights <- weights
  design["weights"] <- list(
    if (any(relative[active] != 1)) relative[active] / mean(relative[active])
  )
  design
}

# The design of some of the rows, for tuning on a sample or a fold.
design_subset <- function(design, rows) {
  parts <- c(
    "x",
    "y",
    "weights",
    "offset",
    "rows",
    intersect(c("counts", "observed", "cells"), names(design))
  )
  design[parts] <- lapply(design[parts], take_rows, rows)
  if (!is.null(design$weights)) {
    design$weights <- design$weights / mean(design$weights)
  }
  design[c("zero_weight", "correlation", "inputs")] <- NULL
  design
}

design_weights <- function(design) design$weights %||% rep(1, nrow(design$x))

# The weights of the rows in use, as they were given.
active_weights <- function(design) {
  given <- design$prior_weights
  if (is.null(design$zero_weight)) given else given[-design$zero_weight$positions]
}

# The weights as they were given are this multiple of the design's.
mean_prior_weight <- function(design) {
  given <- design$prior_weights
  if (is.null(given)) design$shards$mean_weight %||% 1 else sum(given) / nrow(design$x)
}

require_rows <- function(design, fewest = 2) {
  if (nrow(design$x) < 2 || observation_count(design) < fewest) {
    abort(
      "data",
      "The data have ",
      count_of(nrow(design$x), "complete row"),
      " of positive weight, and a fit needs at least ",
      fewest,
      "."
    )
  }
}

# Lines up results for the rows in use and the zero-weight rows with the user's data, as `lm()`
# does.
restore_training_rows <- function(design, values, zero_weight_values = NULL) {
  refuse_sampled(design)
  if (!is.null(design$zero_weight)) {
    count <- nrow(design$x) + nrow(design$zero_weight$x)
    both <- if (is.matrix(values)) {
      rbind(values, zero_weight_values)
    } else {
      c(values, zero_weight_values)
    }
    values <- take_rows(
      both,
      order(c(seq_len(count)[-design$zero_weight$positions], design$zero_weight$positions))
    )
  }
  stats::naresid(design$na.action, name_rows(values, design$names))
}

# The names, or else the original numbers, of the rows in use.
active_row_names <- function(design) {
  if (is.null(design$names)) {
    return(design$rows)
  }
  if (is.null(design$zero_weight)) design$names else design$names[-design$zero_weight$positions]
}

# The number of all rows, of which a design from shards holds a sample.
row_count <- function(design) design$shards$rows %||% nrow(design$x)

refuse_sampled <- function(design) {
  if (!is.null(design$shards)) {
    abort(
      "unsupported",
      "This fit came from shards and does not hold their rows, so it has no results for them. ",
      "Use `predict()` with a shard as `newdata`."
    )
  }
}
