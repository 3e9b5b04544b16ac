test_that("both eigensolvers match eigen(), in few and many dimensions", {
  withr::local_seed(1)
  for (shape in list(c(120, 2), c(420, 1), c(420, 2), c(420, 25))) {
    x <- random_points(shape[1], shape[2])
    fit <- spectral_embed(x, dims = 3, bandwidth = if (shape[2] == 1) 0.3)
    exact <- oracle_spectrum(edge_matrix(fit))
    expect_within(fit$eigenvalues, exact$values[1:11], 1e-10)
    expect_same_up_to_sign(fitted(fit), exact$vectors[, 2:4], 1e-5)
  }
})

test_that("a circle has its known spectrum, with every value twice", {
  for (n in c(100, 1000, 20000)) {
    angle <- 2 * pi * seq_len(n) / n
    h <- 5 / n
    # The default graph links each point to 6 on each side.
    sparse <- n > 1000
    fit <- if (sparse) {
      spectral_embed(angle, dims = 4, kernel = k_periodic(period = 2 * pi))
    } else {
      spectral_embed(circle_points(angle), dims = 4, bandwidth = 4 * h)
    }
    steps <- if (sparse) c(1:6, n - 1:6) else seq_len(n - 1)
    profile <- exp(-(2 * sin(angle[steps] / 2) / bandwidth(fit)[1])^2 / 2)
    value <- function(j) 1 - sum(profile * cos(j * angle[steps])) / sum(profile)
    expect_equal(
      fit$eigenvalues[2:5] / value(1),
      sapply(c(1, 1, 2, 2), value) / value(1),
      tolerance = 1e-5
    )
    expect_within(rowSums(fitted(fit)[, 1:2]^2), rep(2, n), 0.01)
  }
})

test_that("a large graph matches RSpectra", {
  skip_if_not_installed("RSpectra")
  skip_if_not_installed("Matrix")
  withr::local_seed(2)
  fit <- spectral_cluster(matrix(stats::runif(16000), ncol = 2), k = 5)
  graph <- in_job(function(job) fit_graph(fit, job))
  weights <- Matrix::sparseMatrix(graph$targets + 1, p = graph$starts, x = graph$weights)
  scales <- Matrix::Diagonal(x = graph$factors / sqrt(core_degrees(graph)))
  theirs <- RSpectra::eigs_sym(scales %*% weights %*% scales, 6, sigma = 1 + 1e-6)$values
  expect_within(fit$eigenvalues, sort(1 - theirs), 1e-5 * max(fit$eigenvalues))
})

test_that("nearly separate clouds and a far outlier do not trouble either solver", {
  withr::local_seed(3)
  for (n in c(150, 450)) {
    for (apart in c(7, 9, 11)) {
      x <- clouds(n, 3, apart)
      expect_no_warning(fit <- spectral_cluster(x, k = 3, bandwidth = 0.8))
      expect_within(fit$eigenvalues, oracle_spectrum(edge_matrix(fit))$values[1:11], 1e-10)
    }
    x <- random_points(n, 2)
    far <- fitted(spectral_embed(rbind(x, c(1e6, 0))))
    expect_within(far[n + 1, ], far[which.max(x[, 1]), ], 2)
  }
})

test_that("an eigensolver that stops early says so", {
  withr::local_seed(4)
  fit <- spectral_embed(random_points(400, 2))
  expect_warning(
    in_job(function(job) graph_spectrum(fit_graph(fit, job), 3, job, most_steps = 2L)),
    class = "kernfit_warning_convergence"
  )
})

test_that("a cut between equal eigenvalues is reported", {
  ring <- circle_points(2 * pi * (1:40) / 40)
  expect_warning(spectral_cluster(ring, k = 2, bandwidth = 0.2), class = "kernfit_warning_repeated")
  expect_warning(spectral_embed(ring, dims = 1, bandwidth = 0.2), "`dims`")
})

test_that("the three methods give scikit-learn 1.9's figures on the same graph", {
  x <- sqrt(1:12) * circle_points(1:12)
  # From sklearn.manifold.spectral_embedding, whose vectors have v'Dv = 1.
  theirs <- c(-106341, -202016, -158608, 50603, 290961, 275544, -69052, -238139, -222362, -6410)
  fit <- spectral_embed(x, dims = 1, bandwidth = 1.5)
  expect_within(fitted(fit)[1:10] / sqrt(sum(edge_matrix(fit))), theirs / 1e6, 1e-6)
  # From LabelPropagation, run to a tolerance of 1e-12.
  theirs <- c(1, 0.737798, 0.584337, 0.454335, 0.58968, 0.732376, 0.834967, 0.775025, 0.602839, 0)
  fit <- label_propagate(x, replace(rep(NA, 12), c(1, 10), 1:0), bandwidth = 1.5)
  expect_within(fitted(fit)[1:10], theirs, 1e-6)
})

test_that("more eigenvectors than can be interrupted are refused", {
  set.seed(1)
  x <- random_points(1100, 2)
  expect_error(spectral_embed(x, dims = 201), "at most 200", class = "kernfit_error_limit")
  expect_error(spectral_cluster(x, k = 202), "at most 200", class = "kernfit_error_limit")
})
