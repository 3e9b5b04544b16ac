# The two promises: a release's programs keep working, and its saved fits stay whole.

programs <- released_programs()
needed <- stats::setNames(
  names(released_with_packages),
  vapply(released_with_packages, deparse1, "")
)
# Near interpolation, n - df is too few for the t distribution: see test-regression-interval.R.
wrong_df <- list("release-03cb425.rds" = "plate")

for (file in list.files(test_path("fixtures"), "^release-", full.names = TRUE)) {
  record <- readRDS(file)
  release <- basename(file)

  test_that(paste(release, "was recorded through every exported function"), {
    expect_gt(length(record$values), 80)
    expect_identical(setdiff(names(record$values), names(programs)), character())
    called <- unlist(lapply(programs[names(record$values)], all.names))
    expect_identical(setdiff(record$exports, called), character())
  })

  test_that(paste("the arguments of", release, "keep their names and positions"), {
    expect_identical(setdiff(record$exports, getNamespaceExports("kernfit")), character())
    now <- public_arguments()
    for (name in names(record$arguments)) {
      then <- record$arguments[[name]]
      positional <- seq_len(match("...", then, length(then) + 1) - 1)
      expect_identical(now[[name]][positional], then[positional], info = name)
      expect_identical(setdiff(then, now[[name]]), character(), info = name)
    }
  })

  for (name in names(record$values)) {
    test_that(paste(release, "keeps", name), {
      packages <- c(needed[names(needed) == name], if (grepl("generics::", name)) "generics")
      lapply(packages, skip_if_not_installed)
      expect_equal(run_released(programs[[name]]), record$values[[name]], tolerance = 1e-6)
    })
  }

  test_that(paste("the fits saved by", release, "keep their standard errors"), {
    saved <- readRDS(test_path("fixtures", sprintf("format-%d.rds", record$format)))
    expect_gt(length(record$standard_errors), 10)
    for (name in names(record$standard_errors)) {
      found <- allowing_wild_weights(standard_errors(saved$fits[[name]], saved$at))
      expected <- record$standard_errors[[name]]
      if (name %in% wrong_df[[release]]) {
        expect_gt(found$df, expected$df)
        expected$df <- found$df
      }
      expect_equal(found, expected, tolerance = 1e-6, info = name)
    }
  })
}
