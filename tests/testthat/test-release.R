# A release's programs keep their documented results. test-fit-object.R opens its saved fits.

programs <- released_programs()
needed <- stats::setNames(
  names(released_with_packages),
  vapply(released_with_packages, deparse1, "")
)
# Results that were recorded, but never documented.
unpromised <- c("unclass(kernel_control(1, 1e+09, 1e-04, 0.01, FALSE))[1:5]", "print.kernfit_form")
# The parts of a program's result that NEWS.md says have changed. Here whole weights now count rows,
# so a left-out residual leaves out one copy.
changed <- list(
  "kernel_ridge(count ~ a + b, rows, w, bandwidth = 1, lambda = 0.1, family = \"poisson\")" = 5
)

test_that("the programs call every exported function", {
  called <- unlist(lapply(programs, all.names))
  expect_identical(setdiff(getNamespaceExports("kernfit"), called), character())
})

for (file in list.files(test_path("fixtures"), "^release-", full.names = TRUE)) {
  record <- readRDS(file)
  release <- basename(file)

  test_that(paste(release, "was recorded through every exported function"), {
    expect_gt(length(record$values), 80)
    expect_identical(setdiff(names(record$values), c(names(programs), unpromised)), character())
    called <- unlist(lapply(names(record$values), function(text) all.names(str2lang(text))))
    called <- c(called, unlist(lapply(programs[names(record$values)], all.names)))
    expect_identical(setdiff(record$exports, called), character())
  })

  test_that(paste("the arguments of", release, "keep their names and positions"), {
    expect_identical(setdiff(record$exports, getNamespaceExports("kernfit")), character())
    now <- public_arguments()
    for (name in setdiff(names(record$arguments), unpromised)) {
      then <- record$arguments[[name]]
      positional <- seq_len(match("...", then, length(then) + 1) - 1)
      expect_identical(now[[name]][positional], then[positional], info = name)
      expect_identical(setdiff(then, now[[name]]), character(), info = name)
    }
  })

  for (name in setdiff(names(record$values), unpromised)) {
    test_that(paste(release, "keeps", name), {
      packages <- c(needed[names(needed) == name], if (grepl("generics::", name)) "generics")
      lapply(packages, skip_if_not_installed)
      values <- list(now = run_released(programs[[name]]), then = record$values[[name]])
      if (depends_on_draws(name)) {
        values <- lapply(values, shape_of)
      }
      if (name %in% names(changed)) {
        values <- lapply(values, `[`, -changed[[name]])
      }
      expect_equal(values$now, values$then, tolerance = 1e-6)
    })
  }
}
