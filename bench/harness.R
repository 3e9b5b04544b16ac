# What every benchmark shares. Each contestant runs in a fresh process, so that its peak memory is
# its own. Run benchmarks from the project's root, after `Rscript tools/test.R` has built kernfit.

.libPaths(c("local/library", .libPaths()))
Sys.setenv(R_LIBS = paste(.libPaths(), collapse = ":"))

# The median time of `repeats` runs, and the last run's value.
timed <- function(code, repeats = 1) {
  code <- substitute(code)
  frame <- parent.frame()
  seconds <- numeric(repeats)
  for (run in seq_len(repeats)) {
    value <- NULL
    gc()
    start <- Sys.time()
    value <- eval(code, frame)
    seconds[run] <- as.double(Sys.time() - start, units = "secs")
  }
  list(seconds = stats::median(seconds), value = value)
}

# A matrix with a row for each seed's `work()`.
over_seeds <- function(work, count) {
  found <- parallel::mclapply(seq_len(count), mc.cores = 2, function(seed) {
    set.seed(seed)
    work()
  })
  stopifnot(!vapply(found, inherits, NA, "try-error"))
  do.call(rbind, found)
}

# AR(1) errors of variance 1.
ar1 <- function(count, rho) c(stats::arima.sim(list(ar = rho), count)) * sqrt(1 - rho^2)

peak_gib <- function() {
  status <- readLines("/proc/self/status")
  as.double(gsub("\\D", "", grep("^VmHWM", status, value = TRUE))) / 2^20
}

# Runs `work(data)`, which returns a list of numbers, and adds the process's `peak_gib`. It sees
# the calling script's functions. `rscript` may belong to another installation of R.
in_r <- function(work, data = NULL, rscript = NULL) {
  files <- c(tempfile(), tempfile())
  on.exit(unlink(files))
  functions <- Filter(is.function, as.list(globalenv()))
  saveRDS(list(work = work, data = data, functions = functions), files[1], compress = FALSE)
  code <- paste(
    "files <- commandArgs(TRUE); task <- readRDS(files[1]);",
    "invisible(list2env(task$functions, globalenv()));",
    "saveRDS(c(task$work(task$data), peak_gib = peak_gib()), files[2])"
  )
  foreign <- c("R_HOME=", "R_LIBS=", "R_LIBS_USER=", "R_LIBS_SITE=", "LD_LIBRARY_PATH=")
  status <- if (is.null(rscript)) {
    system2(file.path(R.home("bin"), "Rscript"), shQuote(c("-e", code, files)))
  } else {
    system2(rscript, shQuote(c("-e", code, files)), env = foreign)
  }
  if (status != 0) {
    stop("A contestant failed.", call. = FALSE)
  }
  readRDS(files[2])
}

# An R that has np.
np_rscript <- function() Sys.getenv("KERNFIT_BENCH_NP_RSCRIPT", "Rscript")

# Calls the function `task` of bench/peers/<module>.py with `data`, a named list of numeric
# vectors and matrices. It returns a dict of numbers, to which `peak_gib` is added.
in_python <- function(module, task, data = list()) {
  folder <- tempfile()
  dir.create(folder)
  on.exit(unlink(folder, recursive = TRUE))
  for (name in names(data)) {
    shape <- paste(
      if (is.matrix(data[[name]])) dim(data[[name]]) else length(data[[name]]),
      collapse = "x"
    )
    writeBin(as.double(data[[name]]), file.path(folder, paste0(name, ".", shape)))
  }
  python <- Sys.getenv("KERNFIT_BENCH_PYTHON", "python3")
  arguments <- shQuote(c("-B", "bench/peers/run.py", module, task, folder))
  if (system2(python, arguments, env = "LD_LIBRARY_PATH=") != 0) {
    stop("A contestant failed.", call. = FALSE)
  }
  as.list(utils::read.csv(file.path(folder, "result.csv")))
}

# One line per contestant; `...` are results of `in_r()` or `in_python()`, named by contestant.
report <- function(title, ...) {
  cat("\n", title, "\n", sep = "")
  results <- list(...)
  for (name in names(results)) {
    values <- vapply(results[[name]], function(value) toString(format(value, digits = 5)), "")
    cat(
      "  ",
      format(name, width = 24),
      paste(names(values), values, sep = " = ", collapse = "; "),
      "\n"
    )
  }
}

# Runs the cases named on the command line, or all. `--data=FOLDER` says where the data files are.
run_cases <- function(cases) {
  arguments <- commandArgs(trailingOnly = TRUE)
  chosen <- grep("^--", arguments, value = TRUE, invert = TRUE)
  stopifnot("There is no such case." = all(chosen %in% names(cases)))
  for (name in if (length(chosen) > 0) chosen else names(cases)) {
    cases[[name]]()
  }
}

data_file <- function(...) {
  folder <- sub("^--data=", "", grep("^--data=", commandArgs(), value = TRUE))
  if (length(folder) != 1) {
    stop("This case needs --data=FOLDER; see docs/benchmarks.md.", call. = FALSE)
  }
  file.path(folder, ...)
}

# `part` is "train" or "t10k". Pixels run from 0 to 255.
read_mnist <- function(part, rows, folder = data_file("mnist")) {
  read_bytes <- function(name, header, count) {
    file <- gzfile(file.path(folder, paste0(part, name)), "rb")
    on.exit(close(file))
    readBin(file, "raw", header)
    readBin(file, "raw", count)
  }
  pixels <- t(matrix(read_bytes("-images-idx3-ubyte.gz", 16, 784 * rows), 784))
  storage.mode(pixels) <- "double"
  list(x = pixels, y = factor(as.integer(read_bytes("-labels-idx1-ubyte.gz", 8, rows)), 0:9))
}

rmse <- function(predicted, observed) sqrt(mean((predicted - observed)^2))
