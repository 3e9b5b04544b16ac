copies_in <- function(x, y) duplicate_groups(list(x = as.matrix(x), y = y))

test_that("independent rows that are rounded do not pass for copies", {
  set.seed(1)
  found <- replicate(100, {
    x <- round(rnorm(200, 50, 10))
    !is.null(copies_in(x, round(x + rnorm(200, sd = 5))))
  })
  expect_lte(sum(found), 5)
  expect_null(copies_in(faithful$waiting, faithful$eruptions))
})

test_that("copies are found beside rounding, and among classes", {
  set.seed(2)
  x <- rnorm(200, 50, 10)
  y <- x + rnorm(200, sd = 5)
  for (rows in list(rep(1:200, 2), sample(200, replace = TRUE))) {
    expect_false(is.null(copies_in(x[rows], y[rows])))
    expect_false(is.null(copies_in(round(x[rows]), round(y[rows]))))
    expect_false(is.null(copies_in(x[rows], factor(y[rows] > 50))))
  }
  expect_false(is.null(copies_in(rep(x, 2), factor(rep(x, 2) > 50))))
})

twice <- ordinary_rows()[rep(1:48, 2), ]
tuned <- every_fitter[c("smooth", "knn", "ridge", "matern")]

test_that("left-out residuals leave copies out together, as tuning did", {
  for (entry in tuned) {
    fit <- fit_tuned(entry, twice, terms = "a")
    expect_match(fit$criterion$label, "together")
    expect_equal(mean(residuals(fit, "loo")^2), fit$score, tolerance = 1e-6)
  }
})

test_that("another criterion is kept, with a warning unless the default's noise pools the copies", {
  for (name in names(tuned)) {
    fit_by <- function(...) {
      suppressWarnings(
        fit_tuned(tuned[[name]], twice, terms = "a", criterion = "gcv", ...),
        classes = "kernfit_warning_limit"
      )
    }
    plain <- if (name != "knn") list(noise = noise_constant())
    expect_warning(fit <- do.call(fit_by, as.list(plain)), class = "kernfit_warning_copies")
    expect_identical(fit$criterion$name, "gcv")
    if (name != "knn") {
      expect_no_warning(expect_output(print(fit_by()), "duplicate rows are pooled"))
    }
  }
})
