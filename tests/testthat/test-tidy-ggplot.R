skip_if_not_installed("ggplot2", "3.4.0")

# The data of the first layer with this geom, once the whole plot has been drawn.
drawn_layer <- function(plot, geom) {
  withr::local_pdf(NULL)
  testthat::expect_silent(print(plot))
  layers <- which(vapply(plot$layers, function(layer) inherits(layer$geom, geom), TRUE))
  ggplot2::layer_data(plot, layers[1])
}

test_that("geom_smooth() draws each group's weighted fit and band", {
  for (fitter in list(kernel_smooth, kernel_ridge)) {
    mapping <- ggplot2::aes(wt, mpg, colour = factor(am), weight = carb)
    layer <- ggplot2::geom_smooth(method = fitter, formula = y ~ x, level = 0.9)
    drawn <- drawn_layer(ggplot2::ggplot(mtcars, mapping) + layer, "GeomSmooth")
    for (group in 1:2) {
      rows <- drawn[drawn$group == group, ]
      fit <- fitter(mpg ~ wt, mtcars, weights = carb, subset = am == group - 1)
      expected <- predict(fit, rows$x, interval = "confidence", level = 0.9)
      expect_equal(as.matrix(rows[c("y", "ymin", "ymax")]), expected, ignore_attr = TRUE)
    }
  }
})

test_that("geom_smooth() passes a family on", {
  arguments <- list(family = stats::binomial(), bandwidth = 1)
  layer <- ggplot2::geom_smooth(method = kernel_smooth, formula = y ~ x, method.args = arguments)
  drawn <- drawn_layer(ggplot2::ggplot(mtcars, ggplot2::aes(wt, am)) + layer, "GeomSmooth")
  expect_true(all(drawn$ymin >= 0 & drawn$ymin < drawn$y & drawn$ymax <= 1))
})

test_that("autoplot() draws a regression's own predictions", {
  fit <- kernel_ridge(dist ~ speed, cars)
  band <- drawn_layer(ggplot2::autoplot(fit), "GeomRibbon")
  expect_equal(band$ymax, unname(predict(fit, band$x, interval = "confidence")[, "upr"]))

  fit <- kernel_knn(mpg ~ wt + hp, mtcars, k = 3)
  cells <- ggplot2::autoplot(fit)$layers[[1]]$data
  # The most extreme cells take the colours at the ends of the scale.
  inner <- cells[!cells$fill %in% range(cells$fill), ]
  expect_gt(nrow(inner), 0.8 * nrow(cells))
  expect_equal(inner$fill, unname(predict(fit, data.frame(wt = inner$x, hp = inner$y))))
})

test_that("autoplot() takes every shape of regression", {
  data <- transform(mixed_data(), other = size^2)
  names(data)[names(data) == "kind"] <- "{stop(\"x\")}"
  shapes <- list(
    list(y ~ day, "GeomLine", panels = 1, colours = 1),
    list(y ~ size + flag, "GeomLine", panels = 1, colours = 2),
    list(cbind(y, other) ~ size, "GeomLine", panels = 1, colours = 2),
    list(y ~ grade, "GeomCrossbar", panels = 1, colours = 1),
    list(`{stop("x")}` ~ size, "GeomLine", panels = 1, colours = 3),
    list(`{stop("x")}` ~ size + day, "GeomPoint", panels = 1, colours = 3),
    list(y ~ ., "GeomLine", panels = 6, colours = 1)
  )
  for (shape in shapes) {
    fit <- kernel_ridge(shape[[1]], data, bandwidth = 3, lambda = 0.1)
    drawn <- drawn_layer(ggplot2::autoplot(fit), shape[[2]])
    expect_equal(
      c(nlevels(drawn$PANEL), length(unique(drawn$colour))),
      c(shape$panels, shape$colours)
    )
  }
  words <- c("ab", "abab", "bb", "abb", "aab")
  fit <- kernel_ridge(words, nchar(words), kernel = k_spectrum(1), lambda = 0.1)
  expect_equal(drawn_layer(ggplot2::autoplot(fit), "GeomPoint")$x, unname(fitted(fit)))
})

test_that("autoplot() draws densities, kernels and learning curves", {
  fit <- kernel_density(precip)
  curve <- drawn_layer(ggplot2::autoplot(fit), "GeomLine")
  expect_within(curve$y, predict(fit, curve$x), 1e-6)
  regions <- ggplot2::autoplot(kernel_density(faithful), levels = c(0.5, 0.9))
  expect_length(unique(drawn_layer(regions, "GeomPolygon")$fill), 2)
  margins <- drawn_layer(ggplot2::autoplot(kernel_density(iris[1:4])), "GeomLine")
  expect_identical(nlevels(margins$PANEL), 4L)

  profile <- drawn_layer(ggplot2::autoplot(k_cauchy()), "GeomLine")
  expect_equal(profile$y, 1 / (1 + profile$x^2))
  curve <- withr::with_seed(1, learning_curve(lm, sin, n = c(10, 20)))
  expect_equal(10^drawn_layer(ggplot2::autoplot(curve), "GeomPoint")$y, curve$errors$error)
})

test_that("a density over shards has a rug of the rows that it kept", {
  local_small_sample()
  rows <- wavy_rows(6000)
  fit <- kernel_density(~b, split_shards(rows, rows$g), bandwidth = 0.2)
  rug <- drawn_layer(ggplot2::autoplot(fit), "GeomRug")$x
  expect_true(length(rug) > 100 && all(rug >= min(rows$b) & rug <= max(rows$b)))
})

test_that("autoplot() draws components and a perceptron's classes", {
  fit <- kernel_pca(iris[1:4], dims = 3)
  plot <- ggplot2::autoplot(fit, components = 2:3, groups = iris$Species)
  scores <- drawn_layer(plot, "GeomPoint")
  expect_equal(cbind(scores$x, scores$y), fitted(fit)[, 2:3], ignore_attr = TRUE)
  expect_length(unique(scores$colour), 3)
  fit <- kernel_perceptron(iris[3:4], iris$Species, bandwidth = 1, epochs = 5)
  expect_length(unique(drawn_layer(ggplot2::autoplot(fit), "GeomTile")$fill), 3)
})

test_that("autoplot() draws clusters, coordinates and labels", {
  withr::local_seed(1)
  clusters <- drawn_layer(ggplot2::autoplot(spectral_cluster(faithful, k = 2)), "GeomPoint")
  expect_equal(clusters$y, faithful$waiting)
  expect_length(unique(clusters$colour), 2)
  fit <- spectral_embed(cars)
  expect_equal(drawn_layer(ggplot2::autoplot(fit), "GeomPoint")$x, unname(fitted(fit)[, 1]))
  known <- c(1, 25, 50)
  plot <- ggplot2::autoplot(label_propagate(cars, replace(cars$dist, -known, NA)))
  expect_gt(length(unique(drawn_layer(plot, "GeomPoint")$colour)), 10)
  expect_equal(ggplot2::layer_data(plot, 2)$x, cars$speed[known])
})

test_that("a density's regions have the contours of its heights as their edges", {
  fit <- kernel_density(faithful)
  edges <- ggplot2::layer_data(ggplot2::autoplot(fit, levels = 0.5), 1)
  heights <- predict(fit, cbind(edges$x, edges$y))
  expect_within(heights / stats::median(fitted(fit)), rep(1, nrow(edges)), 0.01)
})

test_that("autoplot() draws a fan of quantiles, and a map of novelties", {
  fit <- kernel_ridge(dist ~ speed, cars, loss = loss_quantile(c(0.9, 0.5, 0.1)))
  band <- drawn_layer(ggplot2::autoplot(fit), "GeomRibbon")
  expect_equal(cbind(band$ymax, band$ymin), predict(fit, band$x)[, -2], ignore_attr = TRUE)
  map <- drawn_layer(ggplot2::autoplot(kernel_svm(~., faithful)), "GeomTile")
  expect_length(unique(map$fill), 2)
})
