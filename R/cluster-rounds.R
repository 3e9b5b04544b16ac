# Talking to the workers of a `parallel` cluster, in rounds: one call to every node, then one reply
# from each. mirai gives a node's call to whichever worker is free, so a reply says who made it.

# A team has the `nodes`, those that are `lost`, and the `roster` of workers who first answered.
new_team <- function(cluster) {
  team <- new.env(parent = emptyenv())
  team$nodes <- cluster
  team$lost <- logical(length(cluster))
  team$ticket <- c(Sys.getpid(), as.double(Sys.time()), 0)
  team$patience <- check_positive(getOption("kernfit.timeout", 600), "kernfit.timeout")
  team
}

# Runs on a worker, which may lack kernfit, so it is sent without the package's environment.
answer_call <- function(ticket, name, arguments) {
  reply <- list(ticket = ticket, host = Sys.info()[["nodename"]], pid = Sys.getpid())
  reply$id <- paste(reply$host, reply$pid, tempdir())
  warnings <- character()
  keep <- function(warning) {
    warnings <<- union(warnings, conditionMessage(warning))
    tryInvokeRestart("muffleWarning")
  }
  fail <- function(condition) {
    list(error = list(class = class(condition)[1], message = condition$message))
  }
  work <- function() {
    package <- loadNamespace("kernfit")
    if (is.null(name)) {
      return(list(value = unname(getNamespaceVersion(package))))
    }
    # A second call of one round was meant for another worker.
    if (identical(package$worker_state$.ticket, ticket)) {
      return(list(declined = TRUE))
    }
    assign(".ticket", ticket, package$worker_state)
    list(value = do.call(package[[name]], arguments, quote = TRUE))
  }
  result <- tryCatch(withCallingHandlers(work(), warning = keep), error = fail, interrupt = fail)
  c(reply, result, list(warnings = warnings))
}

# The replies to the function `name`, with `arguments[[i]]` sent to node i. A lost node's is NULL.
exchange <- function(team, name, arguments) {
  answer <- utils::removeSource(answer_call)
  environment(answer) <- baseenv()
  team$ticket[3] <- team$ticket[3] + 1
  arguments <- rep_len(arguments, length(team$nodes))
  replies <- vector("list", length(team$nodes))
  due <- which(!team$lost)
  if (length(due) == 0) {
    return(replies)
  }
  # Now and then mirai gives one worker two calls of a round, so the second is sent again.
  for (attempt in seq_len(10 + 2 * length(replies))) {
    calls <- lapply(arguments[due], function(own) list(team$ticket, name, own))
    replies[due] <- run_round(team, due, answer, calls)
    replies[vapply(replies, function(reply) isTRUE(reply$declined), NA)] <- list(NULL)
    replies[duplicated(reply_ids(replies))] <- list(NULL)
    due <- which(lengths(replies) == 0 & !team$lost)
    if (length(due) == 0) {
      break
    }
    Sys.sleep(0.005)
  }
  replies
}

reply_ids <- function(replies) vapply(replies, function(reply) reply$id %||% NA_character_, "")

worker_label <- function(team, i) {
  worker <- team$roster[[i]]
  paste0(
    "Worker ",
    i,
    if (!is.null(worker)) paste0(" (process ", worker$pid, " on ", worker$host, ")")
  )
}

refuse_lost_worker <- function(team, i) {
  if (is.null(node_verbs())) {
    abort(
      "worker",
      "A worker has died or lost its connection, so there is no fit. Start a new `cluster`."
    )
  }
  abort(
    "worker",
    worker_label(team, i),
    " has died, lost its connection, or not answered in ",
    format_number(team$patience),
    " seconds (the option `kernfit.timeout`), so there is no fit. Start a new `cluster`."
  )
}

# Learns who the workers are, and that each has this version of kernfit.
greet_workers <- function(team) {
  replies <- exchange(team, NULL, list(NULL))
  absent <- lengths(replies) == 0
  team$roster <- replies
  if (any(absent)) {
    refuse_lost_worker(team, which(absent)[1])
  }
  own <- unname(getNamespaceVersion("kernfit"))
  for (i in seq_along(replies)) {
    reply <- replies[[i]]
    if (!identical(reply$value, own)) {
      problem <- if (is.null(reply$error)) {
        paste(" has kernfit", reply$value)
      } else {
        paste0(" cannot load kernfit (", reply$error$message, ")")
      }
      abort(
        "worker",
        worker_label(team, i),
        problem,
        ". Install version ",
        own,
        " there, and restart it."
      )
    }
  }
}

# Every worker's value of the function `name`, in the roster's order; or else an error.
ask_workers <- function(team, name, arguments = list(list())) {
  replies <- exchange(team, name, arguments)
  found <- match(reply_ids(team$roster), reply_ids(replies))
  if (anyNA(found)) {
    refuse_lost_worker(team, which(is.na(found))[1])
  }
  replies <- replies[found]
  for (i in seq_along(replies)) {
    error <- replies[[i]]$error
    if (!is.null(error)) {
      ours <- startsWith(error$class, "kernfit_error_")
      cause <- if (ours) sub("kernfit_error_", "", error$class) else "worker"
      abort(cause, worker_label(team, i), " stopped. ", error$message %||% "It was interrupted.")
    }
  }
  for (text in unique(unlist(lapply(replies, `[[`, "warnings")))) {
    warn("worker", "On a worker: ", text)
  }
  lapply(replies, `[[`, "value")
}

# Frees the workers' rows, and leaves no reply unread.
dismiss_workers <- function(team, holding) {
  if (inherits(team$nodes, "miraiCluster") && !is.null(node_verbs())) {
    # A busy worker's call would go to another.
    lapply(seq_along(team$nodes), function(i) await_reply(team, i))
  }
  exchange(team, if (holding) "worker_release", list(list()))
  invisible()
}

# Each worker's settings. Those on one host share its cores and memory.
worker_controls <- function(team, control) {
  hosts <- vapply(team$roster, `[[`, "", "host")
  Map(
    function(machine, sharing) {
      control$threads <- min(control$threads, max(1L, machine$threads %/% sharing))
      control$memory <- control$memory %||% (machine$memory / sharing)
      control$progress <- FALSE
      replace(control, "cluster", list(NULL))
    },
    ask_workers(team, "kernfit_info"),
    as.vector(table(hosts)[hosts])
  )
}
