test_that("a given bandwidth gives the kernel's own matrix, for every kind of kernel", {
  withr::local_seed(1)
  data <- data.frame(a = stats::runif(60), b = stats::runif(60), g = gl(3, 20))
  w <- stats::runif(60)
  kernels <- c(density_kernels(), list(k_periodic(period = 0.7), k_gaussian() + k_cauchy()))
  for (kernel in kernels) {
    fit <- spectral_embed(data, w, kernel = kernel, bandwidth = c(0.6, 0.9, 2))
    expected <- without_loops(gram(fit$kernel, data) * outer(w, w))
    expect_within(prop.table(edge_matrix(fit)), prop.table(expected), 1e-13)
  }
})

test_that("with neighbours, an edge's bandwidth is the geometric mean of its ends'", {
  withr::local_seed(2)
  for (d in c(2, 20)) {
    x <- random_points(80, d)
    distances <- oracle_distances(x, x)
    widths <- oracle_kth_distance(distances + diag(Inf, 80), 7)
    u <- distances / sqrt(outer(widths, widths))
    fit <- spectral_embed(x, bandwidth = bw_neighbors(7), search = "common")
    expect_within(edge_matrix(fit), without_loops(exp(-u^2 / 2)), 1e-10)
  }
  fit <- spectral_embed(x, kernel = "box", bandwidth = bw_neighbors(7), search = "common")
  longest <- as.matrix(stats::dist(x, "maximum"))
  expect_within(edge_matrix(fit), without_loops(1 * (longest^2 <= outer(widths, widths))), 0)
})

test_that("the default graph is the one that its help page describes", {
  withr::local_seed(3)
  x <- random_points(200, 3)
  distances <- oracle_distances(x, x) + diag(Inf, 200)
  reach <- oracle_kth_distance(distances, 12)
  linked <- distances <= reach | t(distances <= reach)
  u2 <- distances^2 / outer(reach, reach)
  expect_within(edge_matrix(spectral_embed(x, search = "common")), linked * exp(-2 * u2), 1e-10)

  fit <- spectral_cluster(x, search = "common")
  contrast <- sort(1 - (oracle_kth_distance(distances, 1) / reach)^2)[101]
  sharp <- linked * exp(-5 * u2 / contrast) / outer(reach, reach)^4
  expect_within(prop.table(edge_matrix(fit)), prop.table(sharp), 1e-12)
})

test_that("a fit does not depend on units, origin, row order, copies or threads", {
  withr::local_seed(4)
  x <- two_spirals(12000, 0.1)
  one <- kernel_control(threads = 1)
  fit <- spectral_embed(x, control = one)
  expect_identical(fitted(spectral_embed(x, control = kernel_control(threads = 2))), fitted(fit))
  expect_identical(fitted(spectral_embed(x[12000:1, ]))[12000:1, ], fitted(fit))
  x <- x[12 * (1:1000) - 0:1, ]
  expected <- fitted(spectral_embed(x))
  expect_within(fitted(spectral_embed(cbind(x[, 1] * 1e-6, x[, 2] + 1e6))), expected, 1e-4)
  expect_within(fitted(spectral_embed(rbind(x, x, x)))[1:1000, ], expected, 1e-4)
  zero_weight <- spectral_embed(rbind(x, 50), rep(1:0, c(1000, 1)))
  expect_identical(fitted(zero_weight)[1:1000, ], expected)
})

test_that("a weight is that many copies", {
  x <- c(1, 2, 4, 5, 7)
  copies <- c(3, 1, 2, 1, 1)
  for (method in c("laplacian", "diffusion")) {
    expect_equal(
      predict(spectral_embed(x, copies / 7, bandwidth = 1.5, method = method), 0:8),
      predict(spectral_embed(rep(x, copies), bandwidth = 1.5, method = method), 0:8)
    )
  }
})

test_that("sparse columns are measured by their ranges", {
  withr::local_seed(5)
  counts <- matrix(stats::rpois(6000, 0.3), 200)
  ratios <- bandwidth(spectral_embed(counts)) / apply(counts, 2, max)
  expect_within(ratios, rep(ratios[1], 30), 1e-12)
})

test_that("wrong requests name their cause", {
  refused <- function(words, ...) expect_data_error(spectral_cluster(...), words)
  refused("can be negative", 1:9, kernel = k_sinc(1))
  refused("can be negative", 1:9, kernel = k_linear())
  refused("one `kernel`", 1:9, kernel = c("box", "gaussian"))
  refused("one `bandwidth`", 1:9, bandwidth = bw_grid(1:2))
  refused("one `bandwidth`", 1:9, bandwidth = bw_neighbors(1:2))
  refused("at most 8", 1:9, bandwidth = bw_neighbors(9))
  refused("`bandwidth` as numbers", 1:9, kernel = k_gaussian() + k_box())
  refused("1 distinct row", rep(1, 9))
  refused("`k` = 4 needs", rep(1:3, 3), k = 4)
  refused("Did you mean `bandwidth`", 1:9, bandwith = 1)
  refused("non-negative", matrix(c(1, -0.5, -0.5, 1), 2), kernel = k_precomputed(TRUE, TRUE))
  small <- kernel_control(memory = 1e6)
  expect_error(spectral_cluster(1:5000, control = small), class = "kernfit_error_memory")
  expect_error(
    spectral_cluster(diag(300), control = small),
    "tie as",
    class = "kernfit_error_memory"
  )
})
