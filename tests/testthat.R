library(testthat)
library(kernfit)

# CRAN allows little time, so it gets the kernels, and each estimator against its formula.
quick <- "^kernel-[^s]|linalg|design-|fit-object|ridge-direct|graph-embed|(smooth|density|pca)-fit"
test_check("kernfit", filter = if (!identical(Sys.getenv("NOT_CRAN"), "true")) quick)
