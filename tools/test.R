# Sets up, builds and runs the tests. An argument picks test files by a regular expression, and
# `--built` tests the kernfit that is installed.

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)[1])
source(file.path(dirname(gsub("~+~", " ", script, fixed = TRUE)), "setup.R"))
arguments <- commandArgs(trailingOnly = TRUE)
if ("--built" %in% arguments) {
  setwd(project_root())
} else {
  set_up(also = c("testthat", "withr", "MASS"))
}

# Most tests are too small for threads, so two files run at once.
Sys.setenv(NOT_CRAN = "true", TESTTHAT_PARALLEL = Sys.getenv("TESTTHAT_PARALLEL", "true"))
filter <- setdiff(arguments, "--built")
results <- as.data.frame(testthat::test_dir(
  "tests/testthat",
  filter = if (length(filter) > 0) filter[1],
  package = "kernfit",
  load_package = "installed",
  reporter = "summary",
  stop_on_failure = FALSE
))

# A warning that no test expected is a failure too.
failed <- sum(results$failed, results$error, results$warning)
cat(sum(results$passed), " passed, ", failed, " failed\n", sep = "")
quit(status = as.integer(failed > 0 || sum(results$passed) == 0))
