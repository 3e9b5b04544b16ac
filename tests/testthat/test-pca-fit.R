# Scores of the rows of `new`, a matrix of kernel values with the training rows.
oracle_pca <- function(values, dims, new = values, weights = rep(1, nrow(values))) {
  shares <- weights / sum(weights)
  centring <- diag(length(shares)) - outer(shares, rep(1, length(shares)))
  scaled <- centring %*% diag(sqrt(shares))
  pairs <- eigen(t(scaled) %*% values %*% scaled, TRUE)
  coefs <- sweep(
    scaled %*% pairs$vectors[, 1:dims, drop = FALSE],
    2,
    sqrt(pairs$values[1:dims]),
    `/`
  )
  list(
    values = pairs$values[1:dims],
    total = sum(pairs$values),
    scores = sweep(new, 2, drop(shares %*% values)) %*% coefs
  )
}

expect_same_axes <- function(actual, expected, tolerance = 1e-7) {
  expect_within(scale_columns(actual, sign(colSums(actual * expected))), expected, tolerance)
}

test_that("the direct solver equals the textbook formula", {
  withr::local_seed(1)
  for (shape in list(c(2, 1), c(12, 11), c(30, 2), c(250, 7), c(120, 35))) {
    x <- random_points(shape[1], 3)
    z <- random_points(4, 3)
    weights <- stats::rexp(shape[1])
    expected <- oracle_pca(oracle_gaussian(x), shape[2], oracle_gaussian(rbind(x, z), x), weights)
    for_each_simd(function() {
      fit <- kernel_pca(x, weights, bandwidth = 1, dims = shape[2])
      expect_within(fit$values, expected$values, 1e-12)
      expect_equal(fit$total, expected$total)
      expect_same_axes(rbind(fitted(fit), predict(fit, z)), expected$scores)
    })
  }
})

test_that("it equals prcomp() and kernlab", {
  x <- as.matrix(iris[1:4])
  expect_same_axes(fitted(kernel_pca(x, kernel = "linear", dims = 4)), stats::prcomp(x)$x)
  skip_if_not_installed("kernlab")
  peer <- kernlab::kpca(x[1:140, ], kpar = list(sigma = 1 / 8), features = 5)
  fit <- kernel_pca(x[1:140, ], bandwidth = 2, dims = 5)
  expect_equal(unname(fit$values), unname(kernlab::eig(peer)))
  expect_same_axes(predict(fit, x), kernlab::predict(peer, x) / sqrt(140))
})

test_that("repeated eigenvalues are all found, and slow ones after restarts", {
  angle <- 2 * pi * (1:300) / 300
  circle <- cbind(cos(angle), sin(angle))
  for (bandwidth in c(0.5, 0.03)) {
    expected <- oracle_pca(oracle_gaussian(circle, circle, bandwidth), 4)$values
    expect_within(kernel_pca(circle, bandwidth = bandwidth, dims = 4)$values, expected, 1e-12)
  }
  expect_equal(unname(kernel_pca(1:100, bandwidth = 1e-8)$values), c(0.01, 0.01))
})

test_that("the Nystrom solver is exact at full rank and close below it", {
  withr::local_seed(2)
  x <- random_points(400, 2) %*% diag(c(2, 1))
  weights <- stats::runif(400)
  exact <- kernel_pca(x, weights, bandwidth = 1.5, dims = 3)
  full <- kernel_pca(x, weights, bandwidth = 1.5, dims = 3, solver = "nystrom")
  expect_within(fitted(full), fitted(exact), 1e-6)
  expect_equal(full$total, exact$total)
  low <- kernel_pca(x, weights, bandwidth = 1.5, dims = 3, rank = 40)
  expect_within(predict(low, x), fitted(exact), 0.02)
  expect_true(all(low$values <= exact$values))
  expect_identical(dim(coef(low)), c(40L, 3L))
  expect_output(print(low), "approximate, of rank 40")
  expect_output(print(summary(exact)), "exact.*cumulative")
})

test_that("units, row order, threads and memory change nothing", {
  withr::local_seed(3)
  x <- random_points(900, 3)^2
  fit <- kernel_pca(x, dims = 3, control = kernel_control(threads = 1))
  expect_identical(
    fitted(kernel_pca(x, dims = 3, control = kernel_control(threads = 2))),
    fitted(fit)
  )
  moved <- scale_columns(x, c(1e-6, 1, 50)) + rep(c(0, 1e6, 0), each = 900)
  expect_within(fitted(kernel_pca(moved[900:1, ], dims = 3))[900:1, ], fitted(fit), 1e-7)
  tight <- kernel_pca(x, dims = 3, control = kernel_control(memory = 3e6))
  expect_within(fitted(tight), fitted(fit), 1e-8)
  expect_identical(fitted(kernel_pca(x, kernel = fit$kernel, dims = 3)), fitted(fit))
  expect_error(
    kernel_pca(x, control = kernel_control(memory = 1e4)),
    class = "kernfit_error_memory"
  )
})

test_that("weights are copies, and missing values follow na.action", {
  data <- iris[c(1:6, 51:56, 101:106), c(1, 2, 5)]
  counts <- rep(0:2, 6)
  fit <- kernel_pca(~., data, weights = counts, bandwidth = 1)
  copied <- kernel_pca(data[rep(1:18, counts), ], bandwidth = 1)
  expect_equal(fitted(fit), predict(copied, data))
  tiny <- kernel_pca(data, pmax(counts, 1e-30), bandwidth = 1)
  expect_equal(fitted(tiny), fitted(fit))
  data$Sepal.Width[2] <- NA
  gaps <- kernel_pca(~., data, na.action = na.exclude)
  expect_equal(fitted(gaps), predict(gaps, data))
  expect_identical(unname(which(is.na(fitted(gaps)[, 1]))), 2L)
  expect_identical(dim(predict(gaps, data[0, ])), c(0L, 2L))
})

test_that("strings, lists and precomputed matrices have components", {
  withr::local_seed(4)
  text <- random_strings(50)
  values <- gram(k_spectrum(2), text)
  expected <- oracle_pca(values[1:40, 1:40], 2, values[41:50, 1:40])$scores
  for (solver in c("direct", "nystrom")) {
    fit <- kernel_pca(text[1:40], kernel = k_spectrum(2), solver = solver)
    expect_same_axes(predict(fit, text[41:50]), expected)
    fit <- kernel_pca(values[1:40, 1:40], kernel = k_precomputed(TRUE, TRUE), solver = solver)
    expect_same_axes(predict(fit, values[41:50, 1:40]), expected)
  }
  sets <- replicate(30, sample(9, 4), FALSE)
  fit <- kernel_pca(sets, kernel = k_sets())
  expect_same_axes(predict(fit, sets[3:9]), oracle_pca(shared_members(sets, sets), 2)$scores[3:9, ])
})

test_that("wrong requests are explained", {
  for (solver in c("direct", "nystrom")) {
    expect_warning(
      flat <- kernel_pca(cbind(1:40, 2 * (1:40)), kernel = "linear", solver = solver),
      "only 1 direction"
    )
    expect_identical(predict(flat, cbind(1:2, 5))[, 2], c(0, 0))
  }
  expect_message(kernel_pca(cbind(a = 1:9, b = 1)), "`b` is constant")
  expect_data_error(kernel_pca(1:9, kernel = k_box()), "not positive definite")
  expect_data_error(kernel_pca(1:9, kernel = k_spline()), "`kernel_ridge()`")
  expect_data_error(kernel_pca(1:9, dims = 9), "`dims`")
  expect_data_error(kernel_pca(1:9, dims = 3, rank = 2), "`rank`")
  expect_data_error(kernel_pca(1:9, bandwidth = bw_grid(1:2)), "no criterion")
  expect_data_error(kernel_pca(1:9, bandwith = 1), "`bandwidth`")
  expect_data_error(kernel_pca(Species ~ ., iris), "no response")
  # The fault lies between the rows that the first check samples.
  false <- diag(1600)
  false[2, 5] <- false[5, 2] <- 3
  expect_data_error(kernel_pca(false, kernel = k_precomputed(TRUE, TRUE)), "a direction has")
})

test_that("each plot draws", {
  withr::local_pdf(NULL)
  fit <- kernel_pca(~ Petal.Length + Sepal.Width, iris, subset = -1, dims = 3)
  drawn <- pca_coordinates(fit, c(3, 1), iris$Species)
  expect_equal(drawn$coordinates, fitted(fit)[, c(3, 1)], ignore_attr = TRUE)
  expect_identical(drawn$groups, iris$Species[-1])
  expect_silent({
    plot(fit, groups = iris$Species)
    plot(fit, components = 2, groups = iris$Sepal.Length)
    plot(fit, "spectrum")
    plot(fit, "map")
  })
  expect_data_error(plot(fit, components = 4), "`components`")
  expect_data_error(plot(fit, groups = 1:3), "150 rows")
  expect_data_error(plot(kernel_pca(iris), "map"), "two numeric")
})
