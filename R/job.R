# A job is one call's resolved settings and its progress bar. Every call into C++ runs in one.

with_job <- function(control, work) {
  check_control(control)
  progress <- new_progress(control$progress)
  held <- list()
  on.exit({
    lapply(held, core_release)
    progress$close()
  })
  job <- list(
    threads = threads_for(control),
    memory = memory_for(control),
    simd = simd_level(),
    tolerance = control$tolerance,
    cg_tolerance = control$cg_tolerance,
    stage = progress$stage,
    report = progress$report,
    # A stored matrix is freed when the job ends, however it ends.
    hold = function(stored) held[[length(held) + 1]] <<- stored
  )
  # One question may need a fit's standard errors several times.
  warned <- FALSE
  only_once <- function(warning) if (warned) invokeRestart("muffleWarning") else warned <<- TRUE
  withCallingHandlers(
    work(job),
    `C++Error` = translate_core_error,
    kernfit_warning_dispersion = only_once
  )
}

translate_core_error <- function(error) {
  switch(
    class(error)[1],
    "kernfit::MemoryLimit" = abort("memory", conditionMessage(error)),
    "kernfit::NumericalFailure" = abort("numerical", conditionMessage(error)),
    "std::bad_alloc" = abort(
      "memory",
      "The system ran out of memory. Free some, or set a lower `memory` in ",
      "`kernel_control()`, so that less is stored."
    ),
    "kernfit::ThreadFailure" = abort(
      "threads",
      "A thread could not start. Set fewer `threads` in `kernel_control()`."
    ),
    abort("internal", conditionMessage(error))
  )
}

# `stage(label)` names the step under way, and `report(done)` gives the share of it that is done.
# The bar is made only once the work has proved long, so that short calls pay nothing for it.
new_progress <- function(shown) {
  due <- proc.time()[["elapsed"]] + getOption("cli.progress_show_after", 2)
  label <- "Computing"
  bar <- NULL
  frame <- environment()
  report <- function(done) {
    if (!shown || proc.time()[["elapsed"]] < due) {
      return(invisible())
    }
    bar <<- bar %||%
      cli::cli_progress_bar(
        total = 100,
        format = "{cli::pb_spin} {cli::pb_status} {cli::pb_bar} {cli::pb_percent}",
        current = FALSE,
        auto_terminate = FALSE,
        .auto_close = FALSE,
        .envir = frame
      )
    cli::cli_progress_update(set = floor(100 * done), status = label, id = bar, .envir = frame)
  }
  list(
    stage = function(text) {
      if (shown) {
        label <<- text
        report(0)
      }
    },
    report = report,
    close = function() if (!is.null(bar)) cli::cli_progress_done(id = bar)
  )
}

require_memory <- function(bytes, job, what, way_out) {
  if (bytes > job$memory) {
    abort(
      "memory",
      what,
      " needs ",
      format_bytes(bytes),
      ", and the memory budget is ",
      format_bytes(job$memory),
      ". ",
      way_out,
      ", or raise `memory` (see `?kernel_control`)."
    )
  }
}

# Runs `code`, from the `seed` if there is one, and leaves R's random numbers as they were.
# `generator` is a value of `RNGkind()`, or NULL for the present one.
with_preserved_seed <- function(code, seed = NULL, generator = NULL) {
  session <- globalenv()
  saved <- session$.Random.seed
  on.exit(
    if (is.null(saved)) {
      rm(list = intersect(".Random.seed", names(session)), envir = session)
    } else {
      session$.Random.seed <- saved
    }
  )
  if (!is.null(seed)) {
    set.seed(seed, generator[1], generator[2])
  }
  code
}

# `draw()`, with the attribute "seed" that `simulate()` promises: the generator's state before the
# draws, or else the `seed` that was given, which then leaves that state as it was.
seeded_draws <- function(seed, draw) {
  if (!is.null(seed)) {
    whole <- check_whole(seed, "seed", -.Machine$integer.max)
    seed <- structure(seed, kind = as.list(RNGkind()))
    return(structure(with_preserved_seed(draw(), whole), seed = seed))
  }
  if (is.null(globalenv()$.Random.seed)) {
    stats::runif(1)
  }
  state <- globalenv()$.Random.seed
  structure(draw(), seed = state)
}

# What a fitter holds while it runs. It must call `close_source()` on exit. `x` is its first
# argument, which the formula method has made a plan if the data are shards.
open_source <- function(x, control) {
  check_control(control)
  data_source <- new.env(parent = emptyenv())
  data_source$control <- control
  data_source$plan <- if (inherits(x, "kernfit_shard_plan")) x
  data_source
}

close_source <- function(data_source) {
  if (!is.null(data_source$team)) {
    dismiss_workers(data_source$team, isTRUE(data_source$holding))
  }
}

is_sharded <- function(data_source) !is.null(data_source$plan)

is_spread <- function(data_source) is_sharded(data_source) || !is.null(data_source$control$cluster)

is_shards <- function(x) inherits(x, "kernfit_shards")
