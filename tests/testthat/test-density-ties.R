density_criteria <- c("plugin", "normal", "loo", "lscv")

test_that("rows of negligible weight do not change the bandwidth", {
  withr::local_seed(1)
  for (d in 1:3) {
    x <- rbind(random_points(50, d), round(3 * random_points(1950, d)))
    for (criterion in density_criteria) {
      weighted <- kernel_density(x, rep(c(1, 1e-9), c(50, 1950)), criterion = criterion)
      expect_equal(
        bandwidth(weighted),
        bandwidth(kernel_density(x[1:50, , drop = FALSE], criterion = criterion)),
        tolerance = 1e-6
      )
    }
  }
})

test_that("the rules count the rows by their effective number", {
  withr::local_seed(1)
  x <- stats::qnorm(stats::ppoints(4000))[order(stats::runif(4000))]
  weights <- stats::rexp(4000)^2
  effective <- sum(weights)^2 / sum(weights^2)
  for (criterion in c("normal", "plugin")) {
    found <- bandwidth(kernel_density(x, weights, criterion = criterion))
    expect_equal(found[[1]], (4 / 3 / effective)^0.2, tolerance = 0.1)
  }
  probs <- c(0, 0.25, 0.5, 0.9, 1)
  expect_equal(weighted_quantile(x[1:9], rep(2, 9), probs), quantile(x[1:9], probs, names = FALSE))

  local_small_sample(1500)
  shards <- function(w) listed_shards(data.frame(x, w))
  sharded <- kernel_density(~x, shards(weights), weights = w, criterion = "normal")
  expect_equal(bandwidth(sharded)[[1]], (4 / 3 / effective)^0.2, tolerance = 0.1)
  few <- rep(c(1, 1e-9), c(20, 3980))
  expect_warning(kernel_density(~x, shards(few), weights = w), "most of the weight")
})

test_that("a point mass leaves the bandwidth to the other rows", {
  for (seed in 1:4) {
    withr::local_seed(seed)
    rest <- round(stats::rnorm(400, 5), if (seed > 2) 1 else 9)
    for (criterion in list("loo", "lscv", cv_folds(5))) {
      found <- bandwidth(kernel_density(c(numeric(600), rest) - 1, criterion = criterion))
      expect_gt(found, 0.05)
      expect_lt(found, 1)
    }
  }
  both <- rbind(matrix(0, 300, 2), 5 + random_points(200, 2))
  expect_lt(max(bandwidth(kernel_density(both - 1, criterion = "loo"))), 1)
})

test_that("heaps at round numbers are hidden, and no more", {
  ages <- function(count, share, seed) {
    withr::with_seed(seed, {
      exact <- stats::rnorm(count, 45, 12)
      ifelse(stats::runif(count) < share, 5 * round(exact / 5), round(exact))
    })
  }
  for (criterion in c("plugin", "lscv", "loo")) {
    for (case in list(c(5000, 0.4, 1), c(5000, 0.8, 2), c(5000, 0.2, 3), c(50000, 0.4, 4))) {
      values <- ages(case[1], case[2], case[3])
      width <- c(bandwidth(kernel_density(values, criterion = criterion)))
      expect_within(width, 3, 1)
      expect_equal(
        bandwidth(kernel_density(1000 - values / 7, criterion = criterion)),
        width / 7,
        tolerance = 1e-3
      )
    }
  }
})

test_that("real peaks and a point mass are not taken for heaps", {
  withr::local_seed(1)
  claw <- c(stats::rnorm(5000), stats::rnorm(5000, -2:2 / 2, 0.1))
  dry <- c(numeric(2000), stats::rexp(3000, 0.1))
  for (values in list(round(claw, 2), round(dry), stats::rpois(5000, 20), faithful$waiting)) {
    expect_identical(heaping_step(values), 0)
  }
})
