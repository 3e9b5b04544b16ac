criteria <- c("plugin", "normal", "loo", "lscv")

chosen <- function(...) as.vector(bandwidth(kernel_density(...)))

test_that("the rules match KernSmooth and ks", {
  skip_if_not_installed("KernSmooth")
  skip_if_not_installed("ks")
  withr::local_seed(1)
  for (x in list(precip, faithful$eruptions, stats::rlnorm(5000))) {
    theirs <- function(...) KernSmooth::dpik(x, gridsize = 20001, truncate = FALSE, ...)
    ours <- function(...) chosen(x, bounds = c(-Inf, Inf), ...)
    expect_equal(ours(), theirs(), tolerance = 1e-3)
    expect_equal(ours(kernel = "epanechnikov"), theirs(kernel = "epanech"), tolerance = 1e-3)
    expect_equal(ours(criterion = "normal"), theirs(level = 0), tolerance = 1e-5)
  }
  two_modes <- function(n, d) random_points(n, d) + outer(seq_len(n) %% 2, c(3, numeric(d - 1)))
  # The pilots differ, so these agree only as estimates of one thing.
  for (n in c(300, 3000)) {
    x <- two_modes(n, 2)
    expect_equal(chosen(x), sqrt(diag(ks::Hpi.diag(x))), tolerance = 0.05)
  }
  best <- ks::Hmise.mixt.diag(rbind(0, c(3, 0, 0)), rbind(diag(3), diag(3)), c(0.5, 0.5), 3000)
  expect_equal(chosen(two_modes(3000, 3)), sqrt(diag(best)), tolerance = 0.25)
})

test_that("binned and listed pairs give one curvature, with weights and bounds", {
  withr::local_seed(2)
  x <- cbind(stats::rexp(300), stats::rnorm(300))
  first <- list(x = x, weights = rep(c(0.5, 1.5), 150))
  scales <- list(centre = c(1, 0), scale = c(1, 1))
  in_job(function(job) {
    images <- mirror_images(x, cbind(c(0, Inf), c(-Inf, Inf)), c(5, 5), job)
    images$weights <- first$weights[images$row]
    for (second in list(NULL, images)) {
      curvature <- function(pairs) plugin_curvature(c(pairs, rows = 300, effective = 300), c(0, 0))
      listed <- curvature(listed_pairs(first, second, scales$scale, job))
      expect_equal(curvature(grid_pairs(first, second, scales)), listed, tolerance = 0.01)
    }
  })
})

test_that("cross-validation scores follow their definitions, and the best is found", {
  withr::local_seed(3)
  x <- c(stats::rnorm(30), stats::rnorm(20, 4, 0.5))
  w <- stats::runif(50, 0.5, 2)
  left_out <- function(h) vapply(1:50, function(i) oracle_density(x[i], x[-i], h, w[-i]), 0)
  scores <- list(
    loo = function(h) -stats::weighted.mean(log(left_out(h)), w),
    lscv = function(h) {
      square <- midpoint_integral(function(at) oracle_density(at, x, h, w)^2, -9, 11, 200)
      (square - 2 * stats::weighted.mean(left_out(h), w)) * column_scale(x, w / mean(w))[2]
    }
  )
  for (name in names(scores)) {
    fit <- kernel_density(x, w, criterion = name)
    h <- unname(bandwidth(fit))
    expect_equal(fit$score, scores[[name]](h), tolerance = 1e-6)
    expect_lt(fit$score, min(scores[[name]](0.98 * h), scores[[name]](1.02 * h)))
  }
  groups <- rep(1:5, 10)
  fit <- kernel_density(x, criterion = cv_folds(groups = groups))
  held <- function(g) oracle_density(x[groups == g], x[groups != g], bandwidth(fit))
  expect_equal(fit$score, -mean(log(unlist(lapply(1:5, held)))))

  u <- stats::rbeta(20, 1, 3)
  fit <- kernel_density(u, criterion = "loo", bounds = 0:1)
  held <- function(i) oracle_reflected(u[i], u[-i], bandwidth(fit))
  expect_equal(fit$score, -mean(log(vapply(1:20, held, 0))))
})

test_that("a choice follows the units, and not the origin, row order or threads", {
  withr::local_seed(4)
  # The origin matters only to data that are never negative and come near 0.
  x <- cbind(stats::rnorm(150), stats::rgamma(150, 4) - 2)
  for (criterion in criteria) {
    for (columns in list(1, 1:2)) {
      own <- x[, columns, drop = FALSE]
      h <- chosen(own, criterion = criterion, control = kernel_control(threads = 1))
      expect_identical(chosen(own, criterion = criterion, control = kernel_control(threads = 2)), h)
      expect_equal(1e6 * chosen(own * 1e-6, criterion = criterion), h, tolerance = 1e-3)
      expect_equal(chosen(own[150:1, ] + 1e9, criterion = criterion), h, tolerance = 1e-3)
    }
  }
})

test_that("ties, rounding, copies and an outlier leave the bandwidth sensible", {
  withr::local_seed(5)
  x <- 3 * stats::rnorm(1000)
  for (criterion in criteria) {
    expect_within(log(chosen(c(rep(3, 7), 8), criterion = criterion)), log(2), log(3))
    expect_within(log(chosen(c(rep(0, 8), 1, 2) - 1, criterion = criterion)), log(0.6), log(3))
    for (awkward in list(round(x), rep(x, 2), c(x, 1e7))) {
      expect_within(log(chosen(awkward, criterion = criterion)), log(0.8), log(3))
    }
  }
  expect_within(log(chosen(x + 1e4 * (1:1000 %% 2), criterion = "lscv")), log(0.8), log(3))
  expect_gte(chosen(stats::rpois(1e5, 3)), 0.5)
  expect_output(print(kernel_density(rep(x, 2), criterion = "loo")), "duplicate rows")
})

test_that("candidates, kernels and shapes are honoured", {
  fit <- kernel_density(precip, bandwidth = bw_grid(c(1, 4, 16)), criterion = "loo")
  expect_identical(fit$tuning$bandwidth, c(1, 4, 16))
  expect_identical(unname(bandwidth(fit)), 4)
  expect_warning(kernel_density(precip, bandwidth = bw_grid(7:9)), "end of the candidates")
  # Epanechnikov's kernel has the least asymptotic error of all.
  best <- kernel_density(precip, kernel = list("gaussian", "epanechnikov", "box"))
  expect_identical(best$kernel$type, "epanechnikov")
  expect_equal(diff(chosen(faithful, search = "common")), 0)
  x <- cbind(precip, 10 * rev(precip))
  expect_equal(diff(log(chosen(x, search = "scaled"))), log(10))
})

test_that("few rows and many columns still get a bandwidth", {
  expect_warning(fit <- kernel_density(1:2, criterion = "loo"), "too few rows")
  expect_identical(as.vector(bandwidth(fit)), chosen(1:2, criterion = "normal"))
  expect_gt(chosen(1:2), 0.1)
  withr::local_seed(6)
  wide <- kernel_density(random_points(40, 300))
  expect_within(log(bandwidth(wide)), rep(0, 300), 1.5)
  expect_true(all(is.finite(predict(wide, log = TRUE))))
})
