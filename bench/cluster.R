# Ridge across a cluster and over shards. See docs/benchmarks.md.

source("bench/harness.R")
source("bench/ridge-data.R")

simulated_shards <- function(rows, each) {
  read <- function(i) {
    rows <- simulate_ridge(each, 8, seed = i + 1)
    data.frame(rows$x, y = rows$y)
  }
  environment(read) <- list2env(list(simulate_ridge = simulate_ridge, each = each), NULL, baseenv())
  kernfit::kernel_shards(seq_len(rows / each), read)
}

fit_shards <- function(task, cluster = NULL) {
  shards <- simulated_shards(task$rows, task$each)
  control <- kernfit::kernel_control(cluster = cluster, threads = if (!is.null(cluster)) 1)
  set.seed(1)
  run <- timed(kernfit::kernel_ridge(
    y ~ .,
    shards,
    bandwidth = 3,
    lambda = 1e-7,
    rank = task$rank,
    control = control
  ))
  test <- simulate_ridge(1, 8)
  predicted <- predict(run$value, data.frame(test$new))
  list(
    seconds = run$seconds,
    error = rmse(predicted, test$truth),
    iterations = run$value$convergence$iterations,
    predicted = predicted
  )
}

# Also the bytes of each pass's call and result, and the seconds spent in passes.
fit_on_workers <- function(task) {
  cluster <- parallel::makePSOCKcluster(task$workers, master = "127.0.0.1")
  on.exit(parallel::stopCluster(cluster))
  passes <- NULL
  plain <- kernfit:::run_pass
  measured <- function(data_source, pass, job) {
    start <- Sys.time()
    total <- plain(data_source, pass, job)
    seconds <- as.double(Sys.time() - start, units = "secs")
    passes <<- rbind(passes, c(seconds, length(serialize(list(pass, total), NULL))))
    total
  }
  utils::assignInNamespace("run_pass", measured, "kernfit")
  c(
    fit_shards(task, cluster),
    list(
      first_pass_seconds = passes[1, 1],
      first_pass_bytes = passes[1, 2],
      passes = nrow(passes) - 1,
      pass_seconds = mean(passes[-1, 1]),
      pass_bytes = passes[nrow(passes), 2]
    )
  )
}

without_predictions <- function(result) result[names(result) != "predicted"]

run_cases(list(
  workers = function() {
    task <- list(rows = 2e6, each = 1e5, rank = 2000)
    results <- list(
      "1 worker" = in_r(fit_on_workers, c(task, workers = 1)),
      "2 workers" = in_r(fit_on_workers, c(task, workers = 2)),
      "no cluster" = in_r(fit_shards, task),
      "2 workers, 200,000 rows" = in_r(fit_on_workers, c(replace(task, "rows", 2e5), workers = 2))
    )
    gap <- max(abs(results[["2 workers"]]$predicted - results[["no cluster"]]$predicted))
    do.call(
      report,
      c(
        "2,000,000 x 8, rank 2,000, one thread a worker",
        lapply(results, without_predictions),
        list("cluster against local" = list(largest_difference = gap))
      )
    )
  },
  stream = function() {
    result <- in_r(fit_shards, list(rows = 3e7, each = 250000, rank = 1000))
    report("30,000,000 x 8 in shards, rank 1,000", kernfit = without_predictions(result))
  }
))
