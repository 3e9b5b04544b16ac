for (label in paste(c("socket", "mirai"), rep(c("cluster", "cluster before R 4.4"), each = 2))) {
  kind <- sub(" .*", "", label)
  by_node <- !grepl("before", label)

  test_that(paste("fits on a", label, "agree with local ones"), {
    cluster <- local_cluster(kind)
    local_node_verbs(by_node)
    local_small_sample()
    data <- wavy_rows(7000)
    at <- data[seq(1, 7000, 100), ]
    alone <- kernel_control(tolerance = 1e-9, cg_tolerance = 1e-8)
    spread <- kernel_control(tolerance = 1e-9, cg_tolerance = 1e-8, cluster = cluster)
    both <- function(fitter, formula, data, ...) {
      lapply(list(spread, alone), function(control) {
        set.seed(1)
        fitter(formula, data, weights = w, ..., control = control)
      })
    }
    agree <- function(fits, tolerance = 1e-7) {
      expect_equal(predict(fits[[1]], at), predict(fits[[2]], at), tolerance = tolerance)
      expect_null(fits[[1]]$control$cluster)
      fits[[1]]
    }
    fit <- agree(both(kernel_ridge, y ~ a + b + g, data, bandwidth = 0.5, rank = 40))
    expect_length(residuals(fit), 7000)
    fit <- agree(both(
      kernel_ridge,
      y ~ a + b,
      data,
      bandwidth = 0.5,
      lambda = 1e-3,
      solver = "features",
      rank = 610
    ))
    expect_gt(fit$convergence$iterations, 1)
    fit <- agree(both(kernel_smooth, y ~ a, data, bandwidth = 0.1), 1e-5)
    expect_s3_class(fit, "kernfit_binned")
    expect_equal(fitted(fit), predict(fit, data))
    agree(both(kernel_density, ~b, data), 1e-5)

    shards <- split_shards(data, data$g)
    shift <- 2
    agree(both(
      kernel_ridge,
      y ~ log(a + shift) + g,
      shards,
      bandwidth = 0.3,
      lambda = 1e-4,
      rank = 20
    ))
    agree(both(kernel_smooth, y ~ a, shards))
    agree(both(kernel_density, ~b, listed_shards(data)))
    expect_idle_cluster(cluster)

    # Each shard is read once, by a worker.
    log <- withr::local_tempfile()
    read <- function(part) {
      cat(paste0(Sys.getpid(), "\n"), file = log, append = TRUE)
      part
    }
    logged <- kernel_shards(shards$sources, portable(read, log = log))
    kernel_ridge(y ~ a, logged, bandwidth = 0.3, rank = 10, control = spread)
    readers <- scan(log, quiet = TRUE)
    expect_length(readers, 3)
    expect_setequal(readers, unlist(parallel::clusterCall(cluster, Sys.getpid)))

    expect_message(
      kernel_ridge(dist ~ speed, cars, control = spread),
      "exact solver",
      class = "kernfit_message_cluster"
    )
    expect_message(
      kernel_density(precip, bandwidth = bw_neighbors(5), control = spread),
      "left idle"
    )
  })

  test_that(paste("a", label, "outlives errors and interrupts, and reports a death"), {
    skip_on_os("windows")
    cluster <- local_cluster(kind)
    local_node_verbs(by_node)
    control <- kernel_control(cluster = cluster)
    fit <- function(act) {
      read <- function(i) {
        if (i == 2) {
          act()
        }
        data.frame(a = i * 1:50, y = sin(1:50))
      }
      shards <- kernel_shards(1:4, portable(read, act = portable(act, caller = Sys.getpid())))
      kernel_ridge(y ~ a, shards, bandwidth = 20, lambda = 0.1, rank = 5, control = control)
    }
    expect_error(
      fit(function() stop("no {such} table")),
      "Worker . \\(process .*shard 2: no \\{such\\} table",
      class = "kernfit_error_data"
    )
    expect_idle_cluster(cluster)
    expect_warning(
      fit(function() warning("odd line")),
      "odd line",
      class = "kernfit_warning_worker"
    )

    interrupt_caller <- function() {
      tools::pskill(get("caller"), tools::SIGINT)
      Sys.sleep(0.5)
    }
    expect_identical(
      tryCatch(fit(interrupt_caller), interrupt = function(signal) "stopped"),
      "stopped"
    )
    expect_idle_cluster(cluster)
    expect_equal(nobs(fit(function() NULL)), 200)

    pids <- unlist(parallel::clusterCall(cluster, Sys.getpid))
    error <- expect_error(
      fit(function() tools::pskill(Sys.getpid(), tools::SIGKILL)),
      "has died",
      class = "kernfit_error_worker"
    )
    if (!by_node) {
      expect_match(conditionMessage(error), "^A worker has died")
      return()
    }
    named <- as.integer(sub(".*process ([0-9]+) .*", "\\1", conditionMessage(error)))
    survivor <- unlist(parallel::clusterCall(
      if (kind == "mirai") cluster else cluster[1],
      Sys.getpid
    ))
    expect_identical(named, setdiff(pids, survivor))
    expect_error(fit(function() NULL), "Worker 2 has died", class = "kernfit_error_worker")
  })
}

test_that("a call that reaches the wrong worker is sent again, and runs once", {
  cluster <- local_cluster()
  # Node 2 first leads to the wrong worker in each round, as a mirai node may.
  team <- new_team(cluster)
  plain <- every_r_verbs()
  calls <- 0
  route <- function(node) {
    if (identical(node, cluster[[2]]) && calls %% 3 == 2) cluster[[1]] else node
  }
  local_constants(
    has_reply = function(node, cluster) TRUE,
    node_verbs = function() {
      list(
        send = function(node, request) {
          calls <<- calls + 1
          plain$send(route(node), request)
        },
        receive = function(node) plain$receive(route(node))
      )
    }
  )
  greet_workers(team)
  expect_length(unique(reply_ids(team$roster)), 2)
  expect_equal(
    ask_workers(team, "row_chunks", list(list(1, 5), list(2, 5))),
    list(list(1), list(1:2))
  )
  expect_equal(calls, 6)
})

test_that("workers share their host, and a step's bytes do not depend on the rows", {
  cluster <- local_cluster()
  team <- new_team(cluster)
  greet_workers(team)
  host <- parallel::clusterCall(cluster, kernfit_info)[[1]]
  controls <- worker_controls(team, kernel_control(threads = 1000))
  expect_equal(vapply(controls, `[[`, 0, "threads"), rep(max(host$threads %/% 2, 1), 2))
  expect_equal(controls[[2]]$memory, host$memory / 2)

  plain <- exchange
  bytes <- NULL
  local_constants(exchange = function(team, name, arguments) {
    replies <- plain(team, name, arguments)
    if (identical(arguments[[1]][1], list("store_begin"))) {
      bytes <<- c(bytes, length(serialize(list(arguments, replies), NULL)))
    }
    replies
  })
  for (count in c(1000, 10000)) {
    kernel_ridge(
      y ~ a + b,
      wavy_rows(count),
      bandwidth = 0.2,
      lambda = 1e-3,
      rank = 30,
      control = kernel_control(cluster = cluster)
    )
  }
  expect_length(bytes, 4)
  expect_identical(bytes[1:2], bytes[3:4])
})

test_that("a worker that lacks kernfit, has another version or is silent is named", {
  cluster <- local_cluster()
  local_node_verbs()
  fit <- function(data = cars) {
    kernel_density(~speed, data, bandwidth = 1, control = kernel_control(cluster = cluster))
  }
  # A package of the same name, which stands first in the second worker's library path.
  folder <- withr::local_tempdir()
  source <- file.path(folder, "source")
  dir.create(source)
  writeLines(c("Package: kernfit", "Version: 0.0.1"), file.path(source, "DESCRIPTION"))
  file.create(file.path(source, "NAMESPACE"))
  set_library <- portable(function(path) invisible(.libPaths(path, include.site = FALSE)))
  parallel::clusterCall(cluster[2], set_library, folder)
  expect_error(fit(), "Worker 2 \\(process .* cannot load kernfit", class = "kernfit_error_worker")
  withr::with_envvar(
    c(R_TESTS = ""),
    tools::Rcmd(
      c("INSTALL", "--no-test-load", "-l", shQuote(c(folder, source))),
      stdout = FALSE,
      stderr = FALSE
    )
  )
  expect_error(fit(), "Worker 2 \\(process .* has kernfit 0.0.1", class = "kernfit_error_worker")

  cluster <- cluster[1]
  withr::local_options(kernfit.timeout = 0.5)
  slow <- kernel_shards(1, portable(function(i) Sys.sleep(2)))
  expect_error(fit(slow), "Worker 1 .*not answered in 0.5 seconds", class = "kernfit_error_worker")
  withr::local_options(kernfit.timeout = 60)
  expect_equal(nobs(fit()), 50)
})

test_that("kernel_control() takes only a cluster", {
  expect_error(kernel_control(cluster = 2), "`cluster`", class = "kernfit_error_argument")
})

test_that("a reader draws the same numbers on a worker with another generator", {
  cluster <- local_cluster()
  parallel::clusterSetRNGStream(cluster, 1)
  shards <- kernel_shards(1:4, portable(function(i) data.frame(x = stats::rnorm(200))))
  at_zero <- function(...) {
    withr::with_seed(1, predict(kernel_density(~x, shards, bandwidth = 0.3, ...), 0))
  }
  expect_equal(at_zero(control = kernel_control(cluster = cluster)), at_zero())
})

test_that("nodes are reached one by one from R 4.4", {
  expect_identical(!is.null(node_verbs()), getRversion() >= "4.4.0")
})
