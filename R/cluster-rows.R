# The rows of a fit that are on a cluster's workers, in shards, or both (see R/solver-rows.R).

slice_seconds <- 0.75

# Unless a budget was asked for, streaming should leave the machine's memory alone.
default_room <- 2^28

# Gives each store its items, which `share(i, count)` lists for store i of `count`.
fill_stores <- function(data_source, share) {
  control <- data_source$control
  if (is.null(control$cluster)) {
    room <- min(memory_for(control) / 4, if (is.null(control$memory)) default_room)
    data_source$store <- new_store(share(1, 1), room)
    return(invisible())
  }
  team <- data_source$team <- new_team(control$cluster)
  greet_workers(team)
  controls <- stats::setNames(worker_controls(team, control), reply_ids(team$roster))
  count <- length(controls)
  data_source$holding <- TRUE
  shares <- lapply(seq_len(count), function(i) list(share(i, count), i, controls))
  # Totals are added in the order of the shares, whoever took them, so that the bits repeat.
  data_source$order <- order(unlist(ask_workers(team, "worker_open", shares)))
}

# Every store's value of the function named `operation`.
ask_stores <- function(data_source, job, operation, ...) {
  if (is.null(data_source$team)) {
    return(list(get(operation)(data_source$store, job, ...)))
  }
  ask_workers(data_source$team, "worker_run", list(list(operation, ...)))[data_source$order]
}

# The total of a pass (see R/cluster-store.R) over all the stores.
run_pass <- function(data_source, pass, job) {
  seconds <- if (is.null(data_source$team)) Inf else slice_seconds
  states <- ask_stores(data_source, job, "store_begin", pass, seconds)
  totals <- vector("list", length(states))
  repeat {
    totals <- Map(function(total, state) total %||% state$total, totals, states)
    done <- vapply(states, `[[`, numeric(1), "done")
    if (all(done == 1)) {
      break
    }
    job$report(mean(done))
    states <- ask_stores(data_source, job, "store_advance", seconds)
  }
  finish_results(pass, Reduce(function(total, result) add_results(pass, total, result), totals))
}

# The `rows` that go with `design`. Beside `sum()` they have `reduce(pass, job)`. Rows in memory go
# to the workers when they are first needed.
source_rows <- function(data_source, design) {
  ready <- FALSE
  reduce <- function(pass, job) {
    if (!ready) {
      prepare_stores(data_source, design, job)
      ready <<- TRUE
    }
    run_pass(
      data_source,
      c(pass, load = if (is_sharded(data_source)) load_shard else load_block),
      job
    )
  }
  count <- row_count(design)
  list(
    n_rows = count,
    whole = count == nrow(design$x),
    reduce = reduce,
    sum = function(task, job, ...) {
      reduce(list(task = task, add = add_sums, arguments = list(...)), job)
    }
  )
}

prepare_stores <- function(data_source, design, job) {
  if (!is_sharded(data_source)) {
    fill_stores(data_source, function(i, count) {
      ends <- floor(nrow(design$x) * c(i - 1, i) / count)
      cut_into_blocks(design, ends[1] + seq_len(diff(ends)))
    })
  }
  coding <- c(data_source$coding, list(classes = levels(design$y)))
  ask_stores(data_source, job, "store_set", recipe = design$recipe, coding = coding)
}

# For what cannot be spread: shards are refused, and a cluster is left idle.
decline_source <- function(data_source, what, way_out) {
  if (is_sharded(data_source)) {
    abort("unsupported", "With `kernel_shards()`, ", what, " cannot be used. ", way_out, ".")
  }
  inform("cluster", "The `cluster` is left idle, because it cannot run ", what, ". ", way_out, ".")
}
