# From one shard to its rows. `reading` comes from `shard_reading()`.

in_shard <- function(item, code) {
  tryCatch(code, error = function(error) {
    ours <- inherits(error, "kernfit_error")
    cause <- if (ours) sub("kernfit_error_", "", class(error)[1]) else "data"
    abort(cause, "In shard ", item$label, ": ", conditionMessage(error))
  })
}

# The columns that the formula uses, or NULL for a shard with no rows.
read_shard <- function(item, reading, job) {
  data <- with_preserved_seed(reading$read(item$source), item$seed, reading$generator)
  if (!is.null(data) && !is.data.frame(data)) {
    abort("data", "`read` must return a data frame, not ", describe_class(data), ".")
  }
  if (NROW(data) == 0) {
    return(NULL)
  }
  named <- unlist(lapply(c(reading$formula, reading$code), all.vars))
  dotted <- "." %in% all.vars(reading$formula)
  used <- (names(data) %in% named | dotted) & !names(data) %in% geometry_names(data)
  data <- plain_table(
    as_table(as.list(data)[used & !duplicated(names(data))], nrow(data)),
    control = job
  )
  require_memory(2 * as.double(utils::object.size(data)), job, "Reading it", "Use smaller shards")
  data
}

# `list2DF()` would measure a matrix column by its length.
as_table <- function(columns, count) {
  structure(columns, class = "data.frame", row.names = .set_row_names(count))
}

table_rows <- function(data, rows) as_table(lapply(data, take_rows, rows), length(rows))

# Enough to tell that a second reading differs from the first.
shard_checksum <- function(data) {
  c(
    NROW(data),
    vapply(Filter(is.numeric, data), function(values) sum(as.double(values), na.rm = TRUE), 0)
  )
}

evaluate_term <- function(term, data, frame, checked) {
  unknown <- setdiff(all.vars(term), names(data))
  lacks <- function(names) {
    abort(
      "data",
      "it lacks the column ",
      list_names(names),
      if (length(data) > 0) paste(", and has", list_names(names(data))),
      ". Every shard needs the formula's columns: check their spelling, and how `read` finds the ",
      "header and the separator."
    )
  }
  if (is.name(term) && length(unknown) > 0) {
    lacks(unknown)
  }
  values <- tryCatch(eval(term, data, frame), error = identity)
  if (inherits(values, "error")) {
    absent <- Filter(
      function(name) is.null(get0(name, frame)) || is.function(get0(name, frame)),
      unknown
    )
    if (length(absent) > 0) {
      lacks(absent)
    }
    abort("data", "cannot evaluate `", deparse1(term), "`: ", conditionMessage(values))
  }
  refuse_censored(values, deparse1(term))
  if (checked && !is.name(term)) {
    require_rowwise(term, values, data, frame)
  }
  values
}

# A term that looks at other rows gives a row another value when they are taken away.
require_rowwise <- function(term, values, data, frame) {
  count <- nrow(data)
  plain <- function(values) {
    if (is.factor(values)) as.character(values) else as.vector(unclass(values))
  }
  agrees <- function(rows) {
    alone <- tryCatch(
      suppressWarnings(eval(term, table_rows(data, rows), frame)),
      error = function(error) NULL
    )
    isTRUE(all.equal(plain(alone), plain(take_rows(values, rows)), tolerance = 1e-12))
  }
  probes <- c(
    as.list(unique(c(1, scattered(count, 3), count))),
    list(scattered(count, min(count / 2 + 1, 500)))
  )
  if (NROW(values) != count || !all(vapply(probes, agrees, NA))) {
    abort(
      "unsupported",
      "`",
      deparse1(term),
      "` does not depend on one row at a time, so shards would disagree on it. Write it with ",
      "fixed constants, or compute it in `read`."
    )
  }
}

# The `variables`, `y`, `weights` and `offset` of all a shard's rows; the `rows` that count; how
# many others are `incomplete` or `zero_weight`; and how many values are `present` in each column.
evaluate_shard <- function(data, reading, checked = TRUE) {
  terms <- stats::terms(reading$formula, data = data)
  evaluate <- function(term) evaluate_term(term, data, environment(reading$formula), checked)
  code <- as.list(attr(terms, "variables"))[-1]
  values <- stats::setNames(lapply(code, evaluate), vapply(code, deparse1, ""))
  extra <- lapply(reading$code, evaluate)
  count <- nrow(data)
  if (!is.null(extra$subset) && !is.logical(extra$subset)) {
    abort("argument", "`subset` must be TRUE or FALSE for each row.")
  }
  variables <- values[predictor_positions(terms)]
  parts <- list(
    y = if (attr(terms, "response") == 1) check_response(values[[1]], count, names(values)[1]),
    weights = check_weights(
      if (is.logical(extra$weights) && all(is.na(extra$weights))) {
        as.double(extra$weights)
      } else {
        extra$weights
      },
      count
    ),
    offset = Reduce(`+`, lapply(values[attr(terms, "offset")], check_offset))
  )
  rows <- subset_rows(extra$subset, count, NULL)
  screened <- c(variables, stats::setNames(parts, c(names(values)[1], "weights", "offset")))
  screened <- Filter(length, screened)
  omitted <- missing_rows(screened, rows, NULL, reading$na_action)
  present <- if (checked) present_counts(screened, rows)
  if (!is.null(omitted)) {
    rows <- rows[-omitted]
  }
  complete <- length(rows)
  if (!is.null(parts$weights)) {
    rows <- rows[parts$weights[rows] > 0]
  }
  c(
    parts,
    list(
      variables = variables,
      rows = rows,
      present = present,
      incomplete = length(omitted),
      zero_weight = complete - length(rows)
    )
  )
}

# Keeps `value` for the next pass, in place of what was kept before, if there is room.
keep_shard <- function(store, i, value, encoded) {
  store$room <- store$room + (store$kept[[i]]$bytes %||% 0)
  bytes <- as.double(utils::object.size(value))
  fits <- bytes <= store$room
  store$kept[i] <- list(if (fits) list(value = value, bytes = bytes, encoded = encoded))
  store$room <- store$room - fits * bytes
}

# The blocks of shard i, in the `coding` that the first pass agreed.
load_shard <- function(store, i, job) {
  kept <- store$kept[[i]]
  if (isTRUE(kept$encoded)) {
    return(with_recipe(kept$value, store))
  }
  item <- store$items[[i]]
  blocks <- in_shard(item, {
    # The first pass has passed on any warnings.
    data <- if (is.null(kept)) {
      suppressWarnings(read_shard(item, store$reading, job))
    } else {
      kept$value
    }
    if (!isTRUE(all.equal(shard_checksum(data), item$checksum, tolerance = 1e-10))) {
      abort(
        "data",
        "its rows have changed since the first pass. `read` must give the same rows each time."
      )
    }
    if (is.null(data)) list() else suppressWarnings(encode_shard(data, store))
  })
  keep_shard(store, i, blocks, TRUE)
  with_recipe(blocks, store)
}

encode_shard <- function(data, store) {
  coding <- store$coding
  shard <- evaluate_shard(conform_columns(data, coding$schema), store$reading, checked = FALSE)
  rows <- shard$rows
  if (length(rows) == 0) {
    return(list())
  }
  take <- function(values) if (length(rows) == nrow(data)) values else take_rows(values, rows)
  y <- take(shard$y)
  if (!all(is.finite(take(shard$offset)))) {
    abort("data", "the `offset()` has infinite values. Remove those rows.")
  }
  cut_into_blocks(list(
    x = encode_variables(store$recipe, lapply(shard$variables, take), "data"),
    y = if (is.factor(y)) factor(y, coding$classes, ordered = is.ordered(y)) else y,
    weights = if (!is.null(shard$weights)) take(shard$weights) / coding$mean_weight,
    offset = take(shard$offset)
  ))
}
