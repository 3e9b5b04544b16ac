# Random odd calls through the public functions. Each must end in a finite result, a documented NA
# or a kernfit condition.
#   Rscript tools/fuzz.R [FIRST [LAST]]
# runs those seeds against the kernfit in R_LIBS, and prints each fault with the code that shows it.

library(kernfit)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)[1])
source(file.path(dirname(gsub("~+~", " ", script, fixed = TRUE)), "fuzz-calls.R"))

# NULL, or what is wrong with a result. NA stands for a missing predictor, an empty window or a
# quantity that the data do not determine, so only NaN and infinity are faults.
judge <- function(value, code) {
  numbers <- if (is.list(value) && !is.object(value)) unlist(value[c("fit", "se.fit")]) else value
  # The squares in a standard error overflow from responses of about 1e150, as they do in lm().
  unbounded <- "log = TRUE|bandwidth\\(fit|quantile|interval|se\\.fit|std\\.error|sigma"
  may_be_infinite <- grepl(unbounded, deparse1(code))
  if (!is.numeric(numbers)) {
    NULL
  } else if (any(is.nan(numbers))) {
    "NaN in the result"
  } else if (any(is.infinite(numbers)) && !may_be_infinite) {
    "infinity in the result"
  }
}

# Runs the `steps` of one case in turn, and gives the first fault.
run_case <- function(steps) {
  frame <- new.env(parent = globalenv())
  for (i in seq_along(steps)) {
    step <- steps[[i]]
    fault <- NULL
    note <- function(condition) {
      ours <- inherits(condition, c("kernfit_error", "kernfit_warning"))
      # R's own remarks on an axis too short to have tick marks.
      ours <- ours | grepl("^R_pretty\\(\\)|--> not pretty\\(\\)$", conditionMessage(condition))
      if (any(!ours, inherits(condition, "kernfit_error_internal"))) {
        where <- deparse(conditionCall(condition), nlines = 1)
        fault <<- c(fault, paste(conditionMessage(condition), "in", where))
      }
      tryInvokeRestart("muffleWarning")
      condition
    }
    inputs <- serialize(mget(c("data", "new"), frame, ifnotfound = list(NULL)), NULL)
    utils::capture.output(
      value <- tryCatch(
        suppressMessages(withCallingHandlers(eval(step, frame), warning = note)),
        error = note
      )
    )
    # The first two steps make the data.
    if (i <= 2) {
      next
    }
    if (!identical(inputs, serialize(mget(c("data", "new"), frame), NULL))) {
      fault <- "the input has changed"
    }
    fault <- c(fault, judge(value, step))
    if (length(fault) > 0) {
      return(list(fault = fault[1], steps = steps[unique(c(1:3, i))], calls = i - 2))
    }
    if (i == 3 && inherits(value, "error")) break
  }
  list(calls = i - 2)
}

# In a child, so that a crash or a hang is a finding too.
run_seed <- function(seed, patience = as.double(Sys.getenv("KERNFIT_FUZZ_SECONDS", "30"))) {
  set.seed(seed)
  steps <- odd_case()
  child <- parallel::mcparallel(
    {
      grDevices::pdf(NULL)
      run_case(steps)
    },
    mc.set.seed = FALSE
  )
  result <- suppressWarnings(parallel::mccollect(child, wait = FALSE, timeout = patience))
  if (is.null(result)) {
    tools::pskill(child$pid, tools::SIGKILL)
    suppressWarnings(parallel::mccollect(child))
  }
  if (is.list(result[[1]])) {
    result[[1]]
  } else {
    list(fault = if (is.null(result)) "a hang" else "a crash", steps = steps, calls = 1)
  }
}

# Loads the package's code once, and not in every child.
invisible(eapply(asNamespace("kernfit"), force))
limits <- as.integer(commandArgs(trailingOnly = TRUE))
seeds <- if (length(limits) == 0) 1:3000 else seq(limits[1], limits[length(limits)])
calls <- 0
faults <- 0
for (seed in seeds) {
  result <- run_seed(seed)
  calls <- calls + result$calls
  if (!is.null(result$fault)) {
    faults <- faults + 1
    cat("Seed ", seed, ": ", result$fault, "\n", sep = "")
    cat(paste0("  ", vapply(result$steps, deparse1, ""), "\n"), sep = "")
  }
}
cat(length(seeds), "cases,", calls, "calls,", faults, "faults\n")
quit(status = as.integer(faults > 0))
