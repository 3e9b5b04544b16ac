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
format <- kernel_density(1:2, bandwidth = 1)$format
saved <- readRDS(sprintf("tests/testthat/fixtures/format-%d.rds", format))
record <- list(
  format = format,
  exports = sort(getNamespaceExports("kernfit"), method = "radix"),
  arguments = public_arguments(),
  values = lapply(released_programs(), run_released),
  standard_errors = Filter(length, lapply(saved$fits, standard_errors, saved$at))
)
saveRDS(record, file, compress = "xz")
