# Lints the files named on the command line. kernfit must be built, as by tools/test.R.

# lintr reads one file at a time, so show it the functions that scripts and tests share.
library(kernfit)
library(testthat)
shared <- attach(NULL, name = "shared")
helpers <- list.files("tests/testthat", "^helper.*\\.R$", full.names = TRUE)
for (file in c(
  "tools/setup.R",
  "tools/fuzz-calls.R",
  "bench/harness.R",
  "bench/ridge-data.R",
  "bench/yardstick-problems.R",
  helpers
)) {
  sys.source(file, shared)
}

lints <- parallel::mclapply(commandArgs(trailingOnly = TRUE), mc.cores = 2, function(file) {
  found <- as.data.frame(lintr::lint(file))
  found$filename <- rep(file, nrow(found))
  found
})
stopifnot(vapply(lints, is.data.frame, TRUE))
lints <- do.call(rbind, lints)
writeLines(with(lints, sprintf("%s:%d: [%s] %s", filename, line_number, linter, message)))

# The package is one namespace, in which a second definition silently replaces the first.
defined_in <- function(file) {
  assignments <- Filter(function(code) is.call(code) && code[[1]] == "<-", as.list(parse(file)))
  vapply(assignments, function(code) deparse1(code[[2]]), "")
}
defined <- unlist(lapply(c(list.files("R", full.names = TRUE), helpers), defined_in))
repeated <- unique(defined[duplicated(defined)])
writeLines(sprintf("`%s` is defined twice in R/ and the test helpers.", repeated))

# Calls point down. Each of these prefixes may be called only from the files listed with it.
callers <- list(
  ridge = c("ridge", "teach", "tidy"),
  solver = c("solver", "engine", "model", "search", "ridge", "plot-spectrum")
)
upward <- unlist(lapply(names(callers), function(layer) {
  own <- unlist(lapply(Sys.glob(sprintf("R/%s*.R", layer)), defined_in))
  files <- list.files("R", full.names = TRUE)
  below <- files[!grepl(paste0("^R/(", paste(callers[[layer]], collapse = "|"), ")"), files)]
  lapply(below, function(file) {
    tokens <- utils::getParseData(parse(file, keep.source = TRUE))
    called <- tokens$text[tokens$token == "SYMBOL_FUNCTION_CALL"]
    sprintf("%s calls up into `%s()`.", file, intersect(called, own))
  })
}))
writeLines(upward)

quit(status = as.integer(nrow(lints) + length(repeated) + length(upward) > 0))
