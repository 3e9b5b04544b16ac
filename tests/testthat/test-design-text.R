data <- ordinary_rows()
spoilt <- function(values, cell = "n/a") replace(as.character(values), 7, cell)

test_every_fitter("a stray cell among numbers is named", function(entry) {
  rows <- transform(data, b = spoilt(b))
  said <- character()
  keep <- function(condition) {
    said <<- c(said, conditionMessage(condition))
    tryInvokeRestart("muffleWarning")
  }
  try(withCallingHandlers(fit_fixed(entry, rows), kernfit_warning = keep), silent = TRUE)
  expect_match(said[1], "`b` looks like numbers, but its cell \"n/a\" in row 7", fixed = TRUE)
  expect_data_error(predict(fit_fixed(entry, data), rows), "Its cell \"n/a\" is not a number")
})

test_that("it is named in a response, a factor, weights and shards", {
  warns <- function(code, words) {
    expect_warning(code, words, fixed = TRUE, class = "kernfit_warning_text")
  }
  expect_data_error(kernel_knn(spoilt(y) ~ a, data, k = 3), "Its cell \"n/a\" is not a number")
  scores <- rep(1:12, 4)
  warns(kernel_knn(spoilt(scores) ~ a, data, k = 3), "`spoilt(scores)` looks like numbers")
  warns(kernel_knn(data["a"], factor(spoilt(scores, "<0.1")), k = 3), "\"<0.1\" in row 7")
  warns(kernel_knn(y ~ b, transform(data, b = chartr(".", ",", b)), k = 3), "`dec`")
  warns(kernel_knn(y ~ b, transform(data, b = spoilt(rep(1:3, 16), "?")), k = 3), "\"?\"")
  expect_data_error(kernel_knn(y ~ a, data, weights = spoilt(b)), "\"n/a\"")
  rows <- transform(data, b = spoilt(b))
  warns(kernel_smooth(y ~ a + b, listed_shards(rows), bandwidth = 1), "its cell \"n/a\" is")
  expect_data_error(kernel_smooth(y ~ b, listed_shards(data, rows)), "Its cell \"n/a\"")
})

test_that("levels that are meant as such get no warning", {
  levels <- list(
    factor(1:48),
    rep(c("1", "2", "3", "4+"), 12),
    rep(c("yes", "no", "n/a"), 16),
    rep(c("a\xe9", "b"), 24),
    addNA(factor(c(NA, 1:47)))
  )
  for (values in levels) {
    expect_silent(design_of(data.frame(values), data$y))
  }
  expect_silent(kernel_ridge(spoilt(data$a), data$y, kernel = k_spectrum(1), lambda = 1))
})

test_that("empty labels are a class, with a warning that points to NA", {
  blank <- replace(as.character(data$label), is.na(data$label), "")
  for (fitter in c(label_propagate, kernel_knn)) {
    expect_warning(fitter(data[1:2], blank), "set them to NA", class = "kernfit_warning_text")
  }
})

test_that("other ways to write a number are noticed, and labels with digits are not", {
  sizes <- rep(1:10 / 4, 3)
  for (form in c("\u2212%s", "%s-", "(%s)", "\u20ac%s")) {
    y <- c(sprintf(form, sizes), sizes)
    expect_warning(kernel_knn(1:60, y, k = 3), "looks like", class = "kernfit_warning_text")
  }
  labels <- list(
    cut(1:60, 12),
    cut(1:60, 12, right = FALSE),
    paste0(1:12, "\u6708"),
    paste0(1:12, "-", 2:13),
    format(as.Date("2020-01-01") + 1:12)
  )
  for (y in labels) {
    expect_silent(kernel_knn(1:60, rep_len(y, 60), k = 3))
  }
})
