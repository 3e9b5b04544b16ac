# Judges the default call, on one thread. `--library=FOLDER` holds another build of kernfit, which
# is then run beside this one. `--save=FILE` keeps every seed's results.
source("bench/harness.R")
source("bench/yardstick-problems.R")

option <- function(name) {
  sub("^[^=]*=", "", grep(paste0("^--", name, "="), commandArgs(), value = TRUE))
}

# `work(data)` with each build.
with_each_build <- function(work, data) {
  lapply(c(list(kernfit = "local/library"), other = option("library")), function(library) {
    run <- function(task) {
      library("kernfit", lib.loc = task$library)
      options(kernfit.threads = 1)
      list(results = task$work(task$data))
    }
    in_r(run, list(library = library, work = work, data = data))$results
  })
}

# A row per problem and size: the mean and worst error, the printed error's mean share of the true
# one, and the total time.
summarise_seeds <- function(results) {
  key <- paste(results$problem, results$rows)
  by_key <- function(values, join) tapply(values, factor(key, unique(key)), join)
  cbind(
    error = by_key(results$error, mean),
    worst = by_key(results$error, max),
    printed = by_key(results$printed, mean),
    seconds = by_key(results$seconds, sum)
  )
}

report_builds <- function(title, results) {
  tables <- lapply(results, summarise_seeds)
  for (name in names(tables)) {
    table <- tables[[name]]
    ratios <- table[, "error"] / tables$kernfit[rownames(table), "error"]
    cat("\n", title, ", ", name, "\n", sep = "")
    print(signif(cbind(table, `error over kernfit's` = ratios), 3))
    cat(sprintf(
      "geometric mean ratio %.3f; median printed share %.3f; %.0f s\n",
      exp(mean(log(ratios))),
      median(table[, "printed"], na.rm = TRUE),
      sum(table[, "seconds"])
    ))
  }
  for (file in option("save")) {
    saveRDS(results, paste(file, title, sep = "-"))
  }
}

simulated_case <- function(fitter) {
  function() {
    results <- with_each_build(simulated_results, fitter)
    peer <- if (fitter == "ridge") list(mgcv = simulated_results("mgcv"))
    report_builds(fitter, c(results, peer))
  }
}

run_cases(list(
  ridge = simulated_case("ridge"),
  smooth = simulated_case("smooth"),
  tables = function() {
    files <- Sys.glob(data_file("tables", "*.rds"))
    results <- with_each_build(table_results, files)
    results$catboost <- if (nzchar(Sys.getenv("KERNFIT_BENCH_PYTHON"))) {
      table_results(files, catboost_trial)
    }
    report_builds("tables", results)
    boosting <- read.csv(data_file("tables", "reference.csv"), row.names = 1)
    for (found in results) {
      ratios <- found$error / with(boosting[found$problem, ], pmin(lightgbm, catboost))
      cat(sprintf(
        "over boosting: %.3f; above 1.1: %d; worst %.2f; printed share under 1,000 rows: %.2f\n",
        exp(mean(log(ratios))),
        sum(ratios > 1.1),
        max(ratios),
        median(found$printed[found$rows < 1000])
      ))
    }
  }
))
