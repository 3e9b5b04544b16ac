# Records what a release does, for tests/testthat/test-release.R. Install that release into a
# library of its own, and run from the project's root:
#   Rscript tools/save-release.R LIBRARY COMMIT

arguments <- commandArgs(trailingOnly = TRUE)
stopifnot("Give the release's library and its commit." = length(arguments) == 2)
library(kernfit, lib.loc = arguments[1])
source("tests/testthat/helper-fitters.R")
source("tests/testthat/helper-release.R")

file <- sprintf("tests/testthat/fixtures/release-%s.rds", arguments[2])
if (file.exists(file)) {
  stop(file, " exists already.", call. = FALSE)
}
record <- list(
  exports = sort(getNamespaceExports("kernfit"), method = "radix"),
  arguments = public_arguments(),
  values = lapply(released_programs(), run_released)
)
saveRDS(record, file, compress = "xz")
