#' Threads, memory, accuracy and clusters
#'
#' Settings that say how a result is computed. Each defaults to the option `kernfit.<name>`, so
#' `options(kernfit.threads = 4)` sets the threads for every call. A fit keeps its tolerances for
#' `predict()` and its other methods. It also keeps the `threads`, `memory` and `progress` that were
#' given here, and uses them unless the option is set when a method runs.
#'
#' Results have the same bits for any number of threads. The environment variable `KERNFIT_SIMD`
#' (`baseline`, `avx2` or `avx512`) caps the instruction set; results on different sets agree to
#' rounding.
#'
#' @section Clusters:
#' A `cluster` spreads the rows over its workers for [kernel_ridge()] with the solver `"nystrom"` or
#' `"features"`, and for [kernel_smooth()] and [kernel_density()], which then sum
#' the rows over a grid as [kernel_shards()] describes. Where these three cannot use it, they say so
#' and run in the calling process, as every other function does. Rows go to a worker once, and each
#' step exchanges only sums. With [kernel_shards()], the caller never holds the rows at all.
#'
#' Any cluster for the parallel package serves. We recommend `mirai::make_cluster()`, which can also
#' start workers over SSH or through a scheduler. Every worker needs the same version of kernfit.
#' Workers on one host share its cores, and `threads` is the most that each may use. `memory` is
#' each worker's budget; by default they share half of their host's.
#'
#' A worker that dies, or is silent for `getOption("kernfit.timeout", 600)` seconds, stops the fit
#' with an error that names it. The timeout holds for socket and mirai clusters. After any other
#' error, or an interrupt, the workers finish the block or shard in hand and free their rows, and
#' the cluster can be used again.
#'
#' Before R 4.4, parallel offers no way to talk to one worker. There the error cannot say which
#' worker died, no timeout holds, and an interrupt waits for the work in hand. A second interrupt
#' returns at once, and then the cluster must be replaced.
#'
#' @param threads Whole number, or `NULL` for the cores that the process may use. That default is at
#'   most `OMP_THREAD_LIMIT` and `OMP_NUM_THREADS`, at most 2 under `R CMD check`, and 1 in a forked
#'   child, as of [parallel::mclapply()].
#' @param memory Number of bytes, or `NULL` for half of what the process may use. Work that needs
#'   more is refused before it starts. On Linux, both defaults respect the limits of Slurm, systemd
#'   and containers: the least over the process's control groups and their ancestors, soft limits
#'   included. On Windows, they respect its affinity and its job object's memory limit.
#' @param tolerance Number. The error allowed in fast kernel sums, as a share of the response's
#'   standard deviation or of a density's peak.
#' @param cg_tolerance Number. The relative residual at which an iterative solver stops.
#' @param progress Logical. Whether work that lasts more than two seconds shows a progress bar.
#' @param cluster A cluster for the parallel package, or `NULL` to work in this process.
#' @return `kernel_control()` returns a list for the `control` argument of a fitter.
#'   `kernfit_info()` returns a list with `simd` (the instruction set), `threads` and `memory`.
#' @examples
#' kernfit_info()
#' gram(k_gaussian(1), 1:3, control = kernel_control(threads = 1))
#' \donttest{
#' cluster <- parallel::makePSOCKcluster(2)
#' kernel_ridge(mag ~ ., quakes, rank = 100, control = kernel_control(cluster = cluster))
#' parallel::stopCluster(cluster)
#' }
#' @export
kernel_control <- function(
  threads = getOption("kernfit.threads"),
  memory = getOption("kernfit.memory"),
  tolerance = getOption("kernfit.tolerance", 1e-6),
  cg_tolerance = getOption("kernfit.cg_tolerance", 1e-3),
  progress = getOption("kernfit.progress", interactive()),
  cluster = getOption("kernfit.cluster")
) {
  if (!is.null(cluster) && (!inherits(cluster, "cluster") || length(cluster) == 0)) {
    abort(
      "argument",
      "`cluster` must be NULL or a cluster, as from `mirai::make_cluster()` or ",
      "`parallel::makePSOCKcluster()`."
    )
  }
  if (!is.null(threads)) {
    threads <- check_whole(threads, "threads", highest = 1024)
  }
  if (!is.null(memory) && !identical(memory, Inf)) {
    memory <- check_positive(memory, "memory")
  }
  structure(
    list(
      threads = threads,
      memory = memory,
      tolerance = check_share(tolerance, "tolerance"),
      cg_tolerance = check_share(cg_tolerance, "cg_tolerance"),
      progress = check_flag(progress, "progress"),
      cluster = cluster
    ),
    given = names(match.call()),
    class = "kernfit_control"
  )
}

#' @rdname kernel_control
#' @export
kernfit_info <- function() {
  control <- kernel_control()
  list(
    simd = simd_names[simd_level() + 1],
    threads = threads_for(control),
    memory = memory_for(control)
  )
}

check_control <- function(control) {
  if (!inherits(control, "kernfit_control")) {
    abort("argument", "`control` must come from `kernel_control()`.")
  }
}

machine_settings <- c("threads", "memory", "progress")

# A fit may be opened on another machine, so it keeps none of this one's defaults.
saved_control <- function(control) {
  control[c("tolerance", "cg_tolerance", intersect(machine_settings, attr(control, "given")))]
}

# A fit's methods take no `control`, so an option is the way to overrule what it saved.
restored_control <- function(saved) {
  overruled <- Filter(
    function(name) !is.null(getOption(paste0("kernfit.", name))),
    machine_settings
  )
  do.call(kernel_control, c(saved[setdiff(names(saved), overruled)], list(cluster = NULL)))
}

simd_names <- c("baseline", "avx2", "avx512")

simd_level <- function() {
  cap <- Sys.getenv("KERNFIT_SIMD")
  if (!nzchar(cap)) {
    return(core_widest_simd())
  }
  min(core_widest_simd(), match(check_choice(cap, "KERNFIT_SIMD", simd_names), simd_names) - 1L)
}

# What the process may use. Reading it takes a dozen files, and a small fit asks several times, so
# an answer is kept for a second.
process_state <- new.env(parent = emptyenv())

allowance <- function() {
  moment <- c(Sys.getpid(), floor(proc.time()[["elapsed"]]))
  if (!identical(moment, process_state$moment)) {
    process_state$allowance <- core_allowance()
    process_state$moment <- moment
  }
  process_state$allowance
}

threads_for <- function(control) {
  control$threads %||% getOption("kernfit.threads") %||% default_threads()
}

# Forked children run side by side, so each takes one thread.
default_threads <- function() {
  allowed <- allowance()
  if (allowed$forked || Sys.getpid() != process_state$loaded_in) {
    return(1L)
  }
  # `OMP_NUM_THREADS` may list a number for each level of nesting.
  caps <- strtoi(trimws(sub(",.*", "", Sys.getenv(c("OMP_THREAD_LIMIT", "OMP_NUM_THREADS")))), 10L)
  checking <- nzchar(Sys.getenv("_R_CHECK_PACKAGE_NAME_"))
  min(allowed$cores, caps[which(caps > 0)], if (checking) 2L)
}

memory_for <- function(control) {
  control$memory %||% getOption("kernfit.memory") %||% (allowance()$bytes / 2)
}
