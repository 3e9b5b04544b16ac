# Shards that are pieces of a data frame. `by` gives each row's shard.
split_shards <- function(data, by) kernel_shards(unname(split(data, by)), identity)

listed_shards <- function(...) kernel_shards(list(...), identity)

wavy_rows <- function(count, seed = 1) {
  withr::with_seed(seed, {
    data <- data.frame(a = sort(stats::runif(count)), b = stats::rnorm(count))
    data$g <- c("low", "mid", "high")[findInterval(data$a, c(0, 0.3, 0.8))]
    data$w <- stats::rexp(count) * (1 + 5 * data$a)
    data$y <- sin(6 * data$a) + data$b / 2 + stats::rnorm(count, sd = 0.3)
    data
  })
}

# Makes the sample and the blocks small, so that small data have many more rows than either.
local_small_sample <- function(rows = 500, frame = parent.frame()) {
  local_constants(least_sample_rows = rows, block_rows = 700, frame = frame)
}

local_constants <- function(..., frame = parent.frame()) {
  package <- asNamespace("kernfit")
  set <- function(values) {
    for (name in names(values)) {
      unlockBinding(name, package)
      assign(name, values[[name]], package)
      lockBinding(name, package)
    }
  }
  before <- mget(...names(), package)
  withr::defer(set(before), frame)
  set(list(...))
}

# Two workers on this machine, which stop when the calling test ends.
local_cluster <- function(kind = "socket", count = 2, frame = parent.frame()) {
  skip_on_cran()
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = "")
  if (kind == "mirai") {
    skip_if_not_installed("mirai")
    cluster <- mirai::make_cluster(count)
    withr::defer(parallel::stopCluster(cluster), frame)
    return(cluster)
  }
  cluster <- parallel::makePSOCKcluster(count, master = "127.0.0.1", methods = FALSE)
  stop_node <- function(i) {
    tryCatch(parallel::stopCluster(cluster[i]), error = function(error) close(cluster[[i]]$con))
  }
  withr::defer(lapply(seq_len(count), stop_node), frame)
  cluster
}

# Both ways of reaching the nodes are tested on every R. Older ones have the verbs unexported.
every_r_verbs <- function() {
  node_verbs() %||%
    lapply(c(send = "sendData", receive = "recvData"), utils::getFromNamespace, "parallel")
}

local_node_verbs <- function(offered = TRUE, frame = parent.frame()) {
  verbs <- if (offered) every_r_verbs()
  local_constants(node_verbs = function() verbs, frame = frame)
}

# A function that takes only `...` with it to a worker.
portable <- function(code, ...) {
  environment(code) <- list2env(list(...), parent = baseenv())
  code
}

expect_idle_cluster <- function(cluster) {
  held <- parallel::clusterCall(
    cluster,
    portable(function() ls(asNamespace("kernfit")$worker_state))
  )
  expect_identical(held, rep(list(character()), length(cluster)))
  expect_identical(parallel::clusterApply(cluster, c(4, 9), sqrt), list(2, 3))
}
