# The first pass over shards, which counts their rows and draws the sample that stands for them.
#
# Every row has a key, spread evenly over 0 to 1, and the sample is the rows with the least keys.
# So it is the same however the shards are dealt out. A first pass has the `schema`, the `counts`
# of rows, the values `present` in each column, and `pieces` of the sample, each with its `data` and
# a matrix of every row's shard, number and key.

least_sample_rows <- 40000
most_shard_levels <- 10000

# `x` as it is, or for shards the design of their sample, with `shards` to say what it stands for.
source_design <- function(data_source, x, criterion, rank = NULL) {
  if (!is_sharded(data_source)) {
    return(x)
  }
  if (inherits(criterion, "kernfit_folds") && !is.null(criterion$groups)) {
    decline_source(
      data_source,
      "`groups` in `cv_folds()`",
      "Tune on a data frame of some whole groups"
    )
  }
  size <- max(
    least_sample_rows,
    if (!is.null(rank)) sample_rows_per_function * check_whole(rank, "rank")
  )
  first_pass <- with_job(data_source$control, function(job) {
    first_pass_over_shards(data_source, size, job)
  })
  counts <- first_pass$counts
  if (!isTRUE(counts[["rows"]] > 0)) {
    present <- first_pass$present[isTRUE(counts[["incomplete"]] > 0)]
    refuse_no_rows("data", length(counts), present)
  }
  require_agreed_order(first_pass$schema)
  design <- sample_design(
    data_source$plan,
    conform_columns(first_pass$pieces[[1]]$data, first_pass$schema)
  )
  mean_weight <- counts[["weight"]] / counts[["rows"]]
  if (!is.null(design$prior_weights) && counts[["rows"]] > nrow(design$x)) {
    design$weights <- design$prior_weights / mean_weight
  }
  design[c("names", "prior_weights")] <- NULL
  design$shards <- c(
    list(count = length(data_source$plan$shards$sources)),
    as.list(counts[c("rows", "incomplete", "zero_weight")]),
    effective_rows = counts[["weight"]]^2 / counts[["squared_weight"]],
    mean_weight = mean_weight,
    whole_weights = counts[["fractional"]] == 0
  )
  data_source$coding <- list(schema = first_pass$schema, mean_weight = mean_weight)
  design
}

sample_design <- function(plan, sample) {
  method <- function(formula, data, weights, subset, na.action, ...) {
    formula_design(plan$call, environment(), plan$generic, plan$response)
  }
  arguments <- c(list(plan$formula, sample), plan$code[names(plan$code) == "weights"])
  suppressWarnings(do.call(method, arguments))
}

first_pass_over_shards <- function(data_source, size, job) {
  job$stage("Reading the shards")
  shards <- data_source$plan$shards
  numbers <- seq_along(shards$sources)
  seeds <- with_preserved_seed(sample.int(.Machine$integer.max, length(numbers)))
  fill_stores(data_source, function(i, count) {
    lapply(numbers[(numbers - i) %% count == 0], shard_item, shards, seeds)
  })
  reading <- shard_reading(data_source$plan, !is.null(data_source$team))
  ask_stores(data_source, job, "store_set", reading = reading)
  pass <- list(
    load = load_for_first_pass,
    task = first_pass_of_shard,
    add = add_first_passes,
    finish = thin_sample,
    arguments = list(reading[names(reading) != "read"], size)
  )
  run_pass(data_source, pass, job)
}

load_for_first_pass <- function(store, i, job) {
  item <- store$items[[i]]
  data <- in_shard(item, read_shard(item, store$reading, job))
  store$items[[i]]$checksum <- shard_checksum(data)
  keep_shard(store, i, data, FALSE)
  if (is.null(data)) list() else list(list(item = item, data = data))
}

first_pass_of_shard <- function(block, job, reading, size) {
  item <- block$item
  in_shard(item, {
    schema <- shard_schema(block$data, item$label)
    shard <- evaluate_shard(block$data, reading)
    rows <- shard$rows
    keys <- (item$number * sqrt(2) + rows * 0.6180339887498949) %% 1
    chosen <- sampled_positions(shard, keys, size)
    piece <- list(
      data = table_rows(block$data, rows[chosen]),
      places = cbind(rep(item$number, length(chosen)), rows[chosen], keys[chosen])
    )
    weights <- shard$weights[rows] %||% rep(1, length(rows))
    counts <- c(
      rows = length(rows),
      weight = sum(weights),
      squared_weight = sum(weights^2),
      fractional = sum(!is_whole(weights)),
      incomplete = shard$incomplete,
      zero_weight = shard$zero_weight
    )
    list(
      schema = schema,
      counts = counts + 0,
      present = shard$present,
      pieces = list(piece),
      held = length(chosen)
    )
  })
}

# The positions in `shard$rows` of the least keys, and of each predictor's extremes and levels. With
# those, the sample shows every level, range and infinite value of the whole.
sampled_positions <- function(shard, keys, size) {
  if (length(keys) <= size) {
    return(seq_along(keys))
  }
  variables <- c(shard$variables, if (is.factor(shard$y)) list(response = shard$y))
  witnesses <- Map(
    function(values, name) witness_positions(take_rows(values, shard$rows), keys, name),
    variables,
    names(variables)
  )
  sort(unique(c(
    which(keys <= sort.int(keys, partial = size)[size]),
    unlist(witnesses, use.names = FALSE)
  )))
}

# Of the rows that tie, the one with the least key, which is the likeliest to be drawn anyway.
witness_positions <- function(values, keys, name) {
  if (is.matrix(values)) {
    return(unlist(lapply(seq_len(ncol(values)), function(j) {
      witness_positions(values[, j], keys, name)
    })))
  }
  if (is.factor(values) || is.character(values)) {
    ranked <- order(keys)
    first <- ranked[!duplicated(values[ranked])]
    if (length(first) > most_shard_levels) {
      abort(
        "limit",
        "`",
        name,
        "` has more than ",
        format_count(most_shard_levels),
        " levels, the limit for shards. Leave it out.",
        stray_hint(values)
      )
    }
    return(first)
  }
  values <- unclass(values)
  least_key <- function(tied) tied[which.min(keys[tied])]
  c(least_key(which(values == min(values))), least_key(which(values == max(values))))
}

add_first_passes <- function(total, result, reading, size) {
  total <- list(
    schema = merge_schemas(total$schema, result$schema),
    counts = total$counts + result$counts,
    present = total$present + result$present[names(total$present)],
    pieces = c(total$pieces, result$pieces),
    held = total$held + result$held
  )
  if (total$held > 3 * size || length(total$pieces) > 200) {
    thin_sample(total, reading, size)
  } else {
    total
  }
}

# Joins the pieces into one, in the order of the data. Terms are checked again, because each shard
# by itself may be too uniform to show that one looks at other rows.
thin_sample <- function(first_pass, reading, size) {
  if (first_pass$held == 0) {
    first_pass$pieces <- list()
    return(first_pass)
  }
  pieces <- Filter(function(piece) nrow(piece$data) > 0, first_pass$pieces)
  tables <- lapply(pieces, function(piece) {
    conform_columns(piece$data, first_pass$schema, as_text = TRUE)
  })
  stack <- function(name) {
    parts <- lapply(tables, `[[`, name)
    do.call(if (is.matrix(parts[[1]])) rbind else c, parts)
  }
  places <- do.call(rbind, lapply(pieces, `[[`, "places"))
  data <- as_table(sapply(names(first_pass$schema), stack, simplify = FALSE), nrow(places))
  reading$code$subset <- NULL
  pooled <- suppressWarnings(evaluate_shard(conform_columns(data, first_pass$schema), reading))
  rows <- pooled$rows[sampled_positions(pooled, places[pooled$rows, 3], size)]
  rows <- rows[order(places[rows, 1], places[rows, 2])]
  first_pass$pieces <- list(list(
    data = table_rows(data, rows),
    places = places[rows, , drop = FALSE]
  ))
  first_pass$held <- length(rows)
  first_pass
}
