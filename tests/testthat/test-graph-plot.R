test_that("every plot draws", {
  withr::local_pdf(NULL)
  few <- function(y) replace(y, -seq(5, 150, 10), NA)
  weights <- gram(k_gaussian(1), iris[1:40, 1:4])
  fits <- list(
    spectral_cluster(faithful),
    spectral_cluster(iris, k = 3),
    spectral_cluster(precip, k = 2),
    spectral_cluster(weights, kernel = k_precomputed(TRUE, TRUE)),
    spectral_embed(cars),
    spectral_embed(cars, dims = 1),
    label_propagate(iris[1:4], few(iris$Species)),
    label_propagate(iris[1:2], few(iris$Petal.Length))
  )
  for (fit in fits) {
    expect_identical(plot(fit), fit)
    expect_identical(plot(fit, col = c("red", "blue"), main = "A title"), fit)
    expect_identical(plot(fit, "spectrum"), fit)
  }
  expect_identical(plot(fits[[5]], col = gl(2, 25)), fits[[5]])
})

# The set of points that has one for each row.
drawn_rows_of <- function(fit, ...) {
  Find(function(set) length(set$x) == nobs(fit), drawn_points_of(drawn_by(plot(fit, ...))))
}

expect_same_groups <- function(first, second) {
  expect_identical(match(first, first), match(second, second))
}

test_that("rows are drawn where they lie, in the colour of their cluster", {
  fit <- spectral_cluster(faithful, k = 2)
  rows <- drawn_rows_of(fit)
  expect_equal(rows[c("x", "y")], list(x = faithful$eruptions, y = faithful$waiting))
  expect_same_groups(rows$col, fitted(fit))
  expect_setequal(
    substr(drawn_rows_of(fit, col = c("red", "blue"))$col, 1, 7),
    c("#FF0000", "#0000FF")
  )
  expect_true(all(
    c("eruptions", "waiting", "A title") %in% drawn_text(drawn_by(plot(fit, main = "A title")))
  ))

  rows <- drawn_rows_of(spectral_cluster(iris[1:4], k = 3, search = "common"))
  scores <- stats::prcomp(iris[1:4])$x
  expect_equal(abs(c(stats::cor(rows$x, scores[, 1]), stats::cor(rows$y, scores[, 2]))), c(1, 1))
})

test_that("an embedding shows its coordinates, and given labels are ringed", {
  fit <- spectral_embed(cars)
  rows <- drawn_rows_of(fit, col = gl(2, 25))
  expect_within(cbind(rows$x, rows$y), fitted(fit), 0)
  expect_same_groups(rows$col, gl(2, 25))

  given <- seq(5, 150, 10)
  fit <- label_propagate(iris[3:4], replace(iris$Species, -given, NA))
  expect_same_groups(drawn_rows_of(fit)$col, fitted(fit))
  rings <- Find(function(set) all(set$pch == 21), drawn_points_of(drawn_by(plot(fit))))
  expect_within(cbind(rings$x, rings$y), as.matrix(iris[given, 3:4]), 0)
})

test_that("the spectrum shows the eigenvalues' roots, with those in use filled", {
  fit <- spectral_cluster(faithful, k = 3)
  marks <- drawn_points_of(drawn_by(plot(fit, "spectrum")))[[1]]
  expect_within(marks$y[seq_along(fit$eigenvalues)], sqrt(fit$eigenvalues), 1e-6)
  expect_identical(which(marks$bg != "white"), 1:3)
})

test_that("eigenvalues that a fit does not hold are those of its graph", {
  y <- replace(cars$dist, -(1:3), NA)
  values <- in_job(function(job) graph_values(label_propagate(cars, y), job))$values
  expect_equal(values, spectral_cluster(cars)$eigenvalues)
})
