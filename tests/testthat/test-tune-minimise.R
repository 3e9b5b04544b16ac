# A loss with its gradient, which counts its calls.
counted <- function(value, gradient = NULL) {
  calls <- 0
  objective <- function(point) {
    calls <<- calls + 1
    structure(value(point), gradient = if (!is.null(gradient)) function() gradient(point))
  }
  list(objective = objective, calls = function() calls)
}

test_that("known minima are found on a line", {
  set.seed(1)
  shapes <- list(function(u) u^2, function(u) exp(u) - u, function(u) log1p(u^2), abs)
  for (least in c(0, 1, runif(10, -12, 12))) {
    for (shape in shapes) {
      found <- minimise(function(point) shape(point - least), -20, 20)
      expect_lt(abs(found - least), 1e-3)
    }
  }
  # The first three points are symmetric about 0, and the least is not there.
  expect_lt(abs(minimise(function(u) u^2 + (u^3 - u) / 2, -1.2, 5) - (sqrt(7) - 2) / 3), 1e-4)
})

test_that("a narrow valley is followed to its floor, with or without a gradient", {
  valley <- counted(
    function(p) ((p[2] - p[1]^2)^2 * 10 + (p[1] - 2)^2) / 50,
    function(p) c(-40 * p[1] * (p[2] - p[1]^2) + 2 * (p[1] - 2), 20 * (p[2] - p[1]^2)) / 50
  )
  expect_within(minimise(valley$objective, c(-9, -9), c(9, 9), TRUE, 1e-12), c(2, 4), 1e-4)
  expect_lt(valley$calls(), 60)
  expect_lt(c(valley$objective(minimise(valley$objective, c(-9, -9), c(9, 9)))), 1e-3)

  set.seed(2)
  least <- rnorm(20)
  curvature <- 10^runif(20, -2, 0)
  bowl <- counted(function(p) sum(curvature * (p - least)^2), function(p) {
    2 * curvature * (p - least)
  })
  expect_within(minimise(bowl$objective, rep(-9, 20), rep(9, 20), TRUE, 1e-12), least, 1e-4)
})

test_that("no point beyond the limits is tried", {
  for (count in 1:2) {
    objective <- function(point) {
      stopifnot(point >= -1.5, point <= 0.3)
      sum((point - c(4, -4)[seq_len(count)])^2)
    }
    expect_equal(
      minimise(objective, rep(-1.5, count), rep(0.3, count)),
      c(0.3, -1.5)[seq_len(count)]
    )
  }
  expect_identical(minimise(function(point) 1, 0, 0), 0)
})

test_that("the search stops where the loss is flat", {
  for (count in 1:3) {
    ends <- rep(100, count)
    flat <- counted(function(p) 1 + 1e-12 * sin(1e4 * sum(p)), function(p) 0 * p)
    minimise(flat$objective, -ends, ends, count > 1)
    expect_lte(flat$calls(), 4)

    # This one falls for ever, but by less and less.
    plateau <- counted(function(p) sum(exp(-p)), function(p) -exp(-p))
    found <- minimise(plateau$objective, -ends, ends, count > 1, precision = 1e-4)
    expect_lt(sum(exp(-found)), 1e-3)
    expect_lt(plateau$calls(), 25)
  }
})

test_that("losses and slopes that are not finite lose", {
  for (bad in c(Inf, NaN)) {
    for (count in 1:2) {
      walled <- function(p) if (any(p > 0.7)) bad else sum((p - 0.5)^2)
      expect_within(minimise(walled, rep(-9, count), rep(9, count)), rep(0.5, count), 2e-3)
      expect_length(minimise(function(p) bad, rep(-9, count), rep(9, count)), count)
    }
  }
  for (size in c(1e60, 1e273, Inf)) {
    rough <- function(point) structure(sum(point^2), gradient = size * (point - 1))
    expect_identical(minimise(rough, c(-5, -5), c(5, 5), TRUE), c(0, 0))
  }
})

test_that("a scan finds the deepest of several valleys, and every trial is logged", {
  fit <- kernel_ridge(dist ~ speed, cars, bandwidth = 1, lambda = 1)
  parameters <- parameter_table(k_gaussian(), NULL, fit$design, "scaled")
  parameters <- with_range(parameters, "bandwidth", log_grid(1e-3, 1e3, 15), 1e-4, 1e4, unit = 1)
  parameters <- with_range(with_parameter(parameters, "lambda", NULL, 1), "lambda", 1, 1e-3, 1e3)
  for (deepest in c(-5, 0.4, 3)) {
    thetas <- NULL
    objective <- function(kernel, lambda, gradient) {
      thetas <<- rbind(thetas, unname(c(kernel$bandwidth, lambda)))
      away <- log(kernel$bandwidth[[1]]) - deepest
      2 - cos(2 * away) * exp(-away^2 / 30) + log(lambda / 2)^2
    }
    history <- in_job(new_history)
    best <- tune(new_search(parameters, objective, history))
    expect_within(log(best$theta), c(deepest, log(2)), 2e-3)
    expect_equal(unname(as.matrix(history_table(history)[1:2])), unique(thetas))
    expect_identical(best$score, min(history_table(history)$score))
  }
})

test_that("whole numbers are climbed until they stop helping, and refined", {
  tried <- NULL
  scores <- function(k) {
    tried <<- c(tried, k)
    log(k / 137)^2
  }
  found <- minimise_whole(scores, whole_ladder(2, 1e5, 1.6), reach = 3, ratios = c(1.1, 1.001))
  expect_identical(found, list(number = 137L, score = 0))
  expect_lt(max(tried), 137 * 3 * 1.6^2)
  expect_false(anyDuplicated(tried) > 0)

  diminishing <- function(k) 1 + 1 / k
  expect_identical(minimise_whole(diminishing, 2^(0:20), reach = 2, gain = 0.01)$number, 128)
  expect_identical(minimise_whole(function(k) pmax(5 - k, 0), list(1:9))$number, 9L)
  expect_identical(minimise_whole(function(k) ifelse(k < 4, NA, k), 1:9, reach = 2)$number, 4L)
})
