# How one round of calls reaches the nodes. `clusterApply()` cannot say which node failed, nor stop
# waiting for one, so its two halves are called separately where parallel exports them.

node_verbs <- function() {
  verbs <- c(send = "sendData", receive = "recvData")
  if (all(verbs %in% getNamespaceExports("parallel"))) {
    lapply(verbs, getExportedValue, ns = "parallel")
  }
}

# The replies of the nodes `due` to `answer`, each with its own arguments. A lost node's is NULL.
run_round <- function(team, due, answer, calls) {
  verbs <- node_verbs()
  if (is.null(verbs)) {
    return(apply_round(team, due, answer, calls))
  }
  for (place in seq_along(due)) {
    call <- list(fun = answer, args = calls[[place]], return = TRUE, tag = NULL)
    request <- list(type = "EXEC", data = call, tag = NULL)
    transfer(team, due[place], verbs$send(team$nodes[[due[place]]], request))
  }
  lapply(due, receive_reply, team = team, receive = verbs$receive)
}

is_due_reply <- function(reply, team) is.list(reply) && identical(reply[["ticket"]], team$ticket)

# A failure leaves replies unread, which nothing exported can collect, so it loses every node.
apply_round <- function(team, due, answer, calls) {
  nodes <- structure(unclass(team$nodes)[due], class = class(team$nodes))
  replies <- transfer(
    team,
    seq_along(team$nodes),
    parallel::clusterApply(nodes, calls, do.call, what = answer, quote = TRUE)
  )
  if (is.null(replies) || !all(vapply(replies, is_due_reply, NA, team))) {
    team$lost[] <- TRUE
    return(list(NULL))
  }
  replies
}

# Replies with another ticket are left over from calls that were interrupted.
receive_reply <- function(team, i, receive) {
  node <- team$nodes[[i]]
  while (await_reply(team, i)) {
    reply <- transfer(team, i, receive(node)$value)
    if (is_due_reply(reply, team)) {
      return(reply)
    }
    team$lost[i] <- team$lost[i] || inherits(node, "miraiNode")
  }
  NULL
}

await_reply <- function(team, i) {
  deadline <- proc.time()[["elapsed"]] + team$patience
  while (!team$lost[i]) {
    ready <- tryCatch(has_reply(team$nodes[[i]], team$nodes), error = function(error) NA)
    if (isTRUE(ready)) {
      return(TRUE)
    }
    team$lost[i] <- is.na(ready) || proc.time()[["elapsed"]] > deadline
  }
  FALSE
}

# Waits a moment, and gives NA if no reply can come. Other kinds of node wait as they receive.
has_reply <- function(node, cluster) {
  if (inherits(node, "miraiNode")) {
    if (!mirai::unresolved(node$mirai)) {
      return(TRUE)
    }
    Sys.sleep(0.002)
    return(if (mirai::status(cluster)$connections > 0) FALSE else NA)
  }
  !inherits(node$con, "sockconn") || socketSelect(list(node$con), timeout = 0.2)
}

# Half a message would garble the connection for good, so a first interrupt waits for its end.
transfer <- function(team, i, code) {
  deferred <- NULL
  defer <- function(interrupt) {
    if (is.null(deferred)) {
      deferred <<- interrupt
      tryInvokeRestart("resume")
    }
    team$lost[i] <- TRUE
  }
  lose <- function(error) {
    team$lost[i] <- TRUE
    NULL
  }
  value <- tryCatch(withCallingHandlers(code, interrupt = defer), error = lose)
  if (!is.null(deferred)) {
    signalCondition(deferred)
    invokeRestart("abort")
  }
  value
}
