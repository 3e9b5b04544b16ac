library(testthat)
library(kernfit)

# CRAN allows little time. It gets the kernels and each estimator against its formula, and the
# release tests, which call every exported function.
estimators <- c("solver-direct", "graph-embed", "(smooth|density|pca)-fit")
quick <- c("kernel-[^s].*", "linalg", "design-.*", "fit-object", estimators, "release")
filter <- if (!identical(Sys.getenv("NOT_CRAN"), "true")) paste0("^", quick, "$", collapse = "|")
files <- sub("^test-(.*)[.]R$", "\\1", list.files("testthat", "^test-"))
stopifnot(vapply(paste0("^", quick, "$"), function(name) any(grepl(name, files)), NA))
test_check("kernfit", filter = filter)
