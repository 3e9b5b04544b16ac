# The kernel between `newdata` and a design's rows, as a fitter's `predict()` reaches it.
new_by_old <- function(design, kernel, newdata) {
  points <- design_newdata(design, newdata)
  spec <- fit_spec(with_new_objects(list(design = design, kernel = kernel), points))
  unname(restore_rows(in_job(function(job) core_gram(spec, points$x, design$x, job)), points))
}

test_that("new strings are welcome where only kernels of objects see them", {
  data <- data.frame(text = c("abab", NA, "bab", "abab"), size = 1:4, y = 1:4)
  design <- design_of(y ~ text, data, kernel = k_spectrum(2))
  expect_identical(design$recipe$columns$kind, "object")
  expect_equal(
    new_by_old(design, k_spectrum(2), data.frame(text = c("aba", NA, "bab"))),
    rbind(c(3, 2, 3), NA, c(3, 2, 3))
  )
  both <- k_spectrum(2) + k_gaussian(1)
  expect_warning(design_newdata(design_of(y ~ text, data, kernel = both), "aba"), "never saw")
  expect_data_error(design_newdata(design, data.frame(text = 1)), "must be text")
})

test_that("lists are predictors, bare or in a data frame", {
  sets <- list(1:3, 2:6, NA, c(1, 6), 1:3)
  new <- list(6, 1:2)
  expected <- shared_members(new, sets[-3])
  bare <- design_of(sets, 1:5, kernel = k_sets())
  expect_equal(bare$x[, 1], c(1, 2, 3, 1))
  expect_equal(new_by_old(bare, k_sets(), new), expected)
  expect_identical(dim(new_by_old(bare, k_sets(), list())), c(0L, 4L))
  expect_data_error(design_newdata(bare, 1:2), "must be list")

  data <- data.frame(y = 1:5, sets = I(sets))
  for (design in list(
    design_of(y ~ ., data, kernel = k_sets()),
    design_of(data[2], 1:5, kernel = k_sets())
  )) {
    expect_equal(new_by_old(design, k_sets(), data.frame(sets = I(new))), expected)
  }
  expect_equal(design_of(y ~ lengths(sets), data)$x[, 1], lengths(sets))
  expect_data_error(design_of(y ~ sets, data), "`sets` is a list")
})

test_that("a precomputed matrix keeps its columns when rows are dropped", {
  values <- oracle_gaussian(1:5)
  dimnames(values) <- list(letters[1:5], letters[1:5])
  kernel <- k_precomputed()
  design <- design_of(values, c(1, NA, 3, 4, 5), weights = c(1, 1, 0, 1, 1), kernel = kernel)
  new <- oracle_gaussian(c(0.5, NA, 2.5), 1:5)
  expect_equal(new_by_old(design, kernel, new), new[, c(1, 4, 5)])
  expect_equal(new_by_old(design, kernel, new[1, ]), new[1, c(1, 4, 5), drop = FALSE])
  expect_equal(new_by_old(design, kernel, values[, 5:1]), unname(values[, c(1, 4, 5)]))
  repeated <- design_of(oracle_gaussian(c(1, 2, 3, 2, 1)), 1:5, kernel = kernel)
  expect_equal(repeated$x[, 1], c(1, 2, 3, 2, 1))
  expect_data_error(design_of(y ~ ., data.frame(values, y = 1), kernel = kernel), "no formula")
})

test_that("every fitter treats strings, a function and a matrix of one kernel alike", {
  withr::local_seed(1)
  text <- c(random_strings(25, c("a", "a", "c", "g")), random_strings(25, c("a", "g", "g", "t")))
  new <- c("aacaacac", "ggtggtgt", text[7])
  y <- rep(0:1, each = 25) + stats::rnorm(50, sd = 0.1)
  labels <- replace(gl(2, 25), -c(1:3, 26:28), NA)
  counts <- function(x, z) gram(k_spectrum(2), unlist(x), unlist(z))
  fitters <- list(
    function(x, kernel) kernel_smooth(x, y, kernel = kernel),
    function(x, kernel) kernel_ridge(x, y, kernel = kernel),
    function(x, kernel) kernel_ridge(x, y, kernel = kernel, lambda = 0.1, solver = "cg"),
    function(x, kernel) kernel_ridge(x, y, kernel = kernel, lambda = 0.1, rank = 30),
    function(x, kernel) spectral_embed(x, kernel = kernel),
    function(x, kernel) label_propagate(x, labels, kernel = kernel)
  )
  for (fitter in fitters) {
    predicted <- function(x, kernel, new) predict(withr::with_seed(1, fitter(x, kernel)), new)
    expected <- predicted(text, k_spectrum(2), new)
    own <- k_function(counts, TRUE, TRUE)
    expect_equal(predicted(as.list(text), own, as.list(new)), expected, tolerance = 1e-5)
    given <- predicted(counts(text, text), k_precomputed(TRUE, TRUE), counts(new, text))
    expect_equal(given, expected, tolerance = 1e-5)
  }
})
