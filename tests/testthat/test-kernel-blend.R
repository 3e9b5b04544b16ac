rows <- mixed_table(60)
new <- mixed_table(25, seed = 2)
new$size[1:2] <- c(-50, 1e6)

test_that("a blend that is not placed is a weighted mean of two kernels", {
  value <- function(x, z) {
    u <- (x - z) / c(1, 2, 0.7)
    (exp(-sum(u^2) / 2) + 0.5 * exp(-sum(abs(u)) / 3)) / 1.5
  }
  expect_kernel_contract(k_blend(c(1, 2, 0.7), Inf, 0.5, 3), value, TRUE, TRUE)
  expect_equal(gram(k_blend(2, 1.5, 0), 1:5), gram(k_matern(2, 1.5), 1:5))
})

test_that("a placed blend and its fit follow the formula, in every form", {
  for (form in list(
    list(Inf, "tails"),
    list(2.5, "skew"),
    list(1.5, "fences"),
    list(0.5, "none")
  )) {
    fit <- placed_blend(rows, form[[1]], form[[2]])
    expected <- oracle_blend(fit$kernel, new, rows)
    for_each_simd(function() expect_within(gram(fit$kernel, new[1:4], rows[1:4]), expected, 1e-12))
    coefs <- oracle_ridge_map(oracle_blend(fit$kernel, rows), 0.01) %*% rows$y
    expect_within(predict(fit, new), c(cbind(1, expected) %*% coefs), 1e-8)
    slopes <- predict(fit, new, deriv = 1)
    for (name in c("size", "u")) {
      moved <- function(by) predict(fit, replace(new, name, list(new[[name]] + by)))
      expect_within(slopes[, name], (moved(1e-7) - moved(-1e-7)) / 2e-7, 1e-5)
    }
  }
})

test_that("a warp has slope 1 at the median, and ranks follow the rows", {
  for (warp in c("tails", "skew", "fences")) {
    maps <- placed_blend(rows, warp = warp)$kernel$maps
    spec <- list(columns = 1, warps = maps$warps[1])
    expect_equal(c(core_warp(spec, cbind(median(rows$size)), TRUE)), 1)
  }
  ranks <- core_warp(list(columns = 1, warps = maps$ranks[1]), cbind(rows$size), FALSE)
  expect_gt(cor(ranks, rank(rows$size)), 0.9995)
  skew <- placed_blend(rows, warp = "skew")$kernel$maps$warps
  points <- core_warp(
    list(columns = 1, warps = skew[1]),
    cbind(quantile(rows$size, 1:19 / 20)),
    FALSE
  )
  expect_equal(points[10] - points[1], points[19] - points[10], tolerance = 0.2)
  expect_length(skew$u, 0)
})

test_that("the likelihood's gradient and information in a blend are those of plain R", {
  fit <- placed_blend(rows)
  design <- replace(fit$design, "weights", list(rep(c(0.5, 1.5), 30)))
  columns <- design$recipe$columns
  table <- kernel_parameters(fit$kernel, columns)
  logs <- log(c(table$value, 0.6))
  covariance <- function(logs) {
    kernel <- with_parameters(fit$kernel, columns, exp(logs[-10]), table$role)
    oracle_blend(kernel, rows) + diag(exp(logs[10]) / design$weights)
  }
  contrasts <- qr.Q(qr(rep(1, 60)), complete = TRUE)[, -1]
  y <- crossprod(contrasts, rows$y)
  projected <- function(logs) crossprod(contrasts, covariance(logs) %*% contrasts)
  log_score <- function(logs) {
    log(sum(y * solve(projected(logs), y))) + c(determinant(projected(logs))$modulus) / 59
  }
  along <- function(f) {
    sapply(1:10, function(j) (f(logs + 1e-5 * (1:10 == j)) - f(logs - 1e-5 * (1:10 == j))) / 2e-5)
  }
  alpha <- solve(projected(logs), y)
  v <- along(function(logs) projected(logs) %*% alpha)
  information <- crossprod(v, solve(projected(logs), v)) -
    tcrossprod(crossprod(v, alpha)) / sum(y * alpha)
  in_job(function(job) {
    found <- engine_likelihood(dense_engine(fit, design, job), fit$kernel, 0.6, design)
    expect_within(found$gradient, along(log_score), 1e-7)
    expect_within(found$curvature, information / sum(y * alpha), 1e-7)
  })
})

test_that("the prior's gradient is that of its value", {
  table <- kernel_parameters(placed_blend(rows)$kernel, placed_blend(rows)$design$recipe$columns)
  table[c("searched", "unit", "term")] <- list(rep(TRUE, 9), rep(1, 9), rep(1, 9))
  prior <- ridge_prior(list(table = table), 50, NULL)
  value <- function(logs) prior(exp(logs))$value
  at <- log(table$value)
  expect_within(prior(table$value)$gradient, differences(value, at, value(at), step = 1e-7), 1e-6)
  curvature <- prior(table$value)$curvature
  expect_gt(min(eigen(curvature(1:9))$values), 0)
  moves <- outer(c(1, 1, 2, 0, 3, 3, 3, 3, 4), 1:4, `==`)
  expect_equal(curvature(moves %*% 1:4), crossprod(moves, curvature(1:9) %*% moves))
})

test_that("every solver fits a blend", {
  rows <- mixed_table(400)
  exact <- placed_blend(rows)
  refit <- function(...) {
    withr::with_seed(
      1,
      predict(kernel_ridge(y ~ ., rows, kernel = exact$kernel, lambda = 0.01, ...), new)
    )
  }
  expected <- predict(exact, new)
  expect_within(refit(solver = "cg", control = kernel_control(cg_tolerance = 1e-9)), expected, 1e-6)
  expect_within(refit(rank = 400), expected, 1e-6)
  expect_within(refit(solver = "features", rank = 3000), expected, 0.25)
  map <- withr::with_seed(1, kernel_features(exact$kernel, rows[1:4], 20000))
  expect_within(tcrossprod(predict(map, new)), gram(exact$kernel, new[1:4]), 0.04)
})

test_that("the Kalman smoother solves a warped curve as the kernel matrix does", {
  kernel <- k_blend(1, 1.5, 0, warp = "skew")
  fit <- function(...) kernel_ridge(y ~ size, rows, kernel = kernel, lambda = 0.01, ...)
  linear <- fit()
  dense <- fit(solver = "cg", control = kernel_control(cg_tolerance = 1e-11))
  expect_identical(linear$algorithm, "kalman")
  for (ask in list(list(interval = "prediction"), list(deriv = 1))) {
    found <- lapply(list(linear, dense), function(fit) do.call(predict, c(list(fit, new), ask)))
    expect_within(found[[1]], found[[2]], 1e-6)
  }
  expect_within(smoother_weights(linear, new), smoother_weights(dense, new), 1e-6)
  expect_within(coef(linear), coef(dense), 1e-6)
})

test_that("a fitted blend is accepted wherever the Gaussian kernel is", {
  withr::local_seed(1)
  kernel <- kernel_ridge(y ~ size + u + grade, rows)$kernel
  expect_s3_class(kernel, "kernfit_blend")
  x <- rows[1:3]
  weights <- gram(kernel, x)
  expect_within(
    fitted(kernel_smooth(x, rows$y, kernel = kernel, degree = 0)),
    c(weights %*% rows$y / rowSums(weights)),
    1e-8
  )
  expect_true(all(is.finite(fitted(kernel_smooth(x, rows$y, kernel = kernel)))))
  expect_length(fitted(kernel_perceptron(x, rows$group, kernel = kernel)), 60)
  expect_s3_class(kernel_pca(x, kernel = kernel), "kernel_pca")
  expect_equal(
    predict(kernel_density(x, kernel = kernel), x),
    predict(kernel_density(x, kernel = smooth_profile(kernel)), x)
  )
  expect_s3_class(spectral_embed(x, kernel = kernel), "kernfit")
  expect_equal(gram(2 * kernel + k_linear(), x), 2 * weights + gram(k_linear(), x))
  expect_equal(gram(kernel, x[3:1]), weights)
  expect_gt(length(drawn_by(plot(kernel))$plotXY), 0)
})

test_that("a blend's arguments are checked", {
  expect_error(k_blend(nu = 2), "`nu` must be")
  expect_error(k_blend(steps = -1), "`steps` must be")
  expect_error(k_blend(stretch = c(1, NA)), "`stretch` must be")
  expect_error(k_blend(warp = "log"), "`warp` must be")
  expect_error(gram(k_blend(1), 1:3), "needs `nu` and `steps`")
  expect_error(kernel_smooth(y ~ u, rows, kernel = k_blend()), "needs `nu` and `steps`")
  expect_error(kernel_ridge(y ~ u, rows, kernel = k_blend() + k_linear()), "by itself")
  expect_error(gram(k_blend(1, 2.5, 1, warp = "tails"), 1:3), "places a `warp`")
})
