rows <- mixed_rows()
grid <- data.frame(x = seq(-0.1, 1.1, 0.05))
fit <- kernel_ridge(y ~ x, rows, bandwidth = 0.2, lambda = 0.01, noise = noise_constant())
process <- oracle_process(gaussian_matrix(rows$x, rows$x, 0.2), matrix(1, 80), rows$y, 0.8)
posterior <- process$posterior(
  gaussian_matrix(rows$x, grid$x, 0.2),
  gaussian_matrix(grid$x, grid$x, 0.2),
  matrix(1, 1, nrow(grid))
)

test_that("drawn functions have the posterior's mean and covariance", {
  draws <- as.matrix(simulate(fit, 20000, 1, newdata = grid, type = "function"))
  se <- sqrt(diag(posterior$covariance))
  expect_within((rowMeans(draws) - posterior$estimates) / se, 0 * se, 0.03)
  expect_within(cov(t(draws)) / outer(se, se), cov2cor(posterior$covariance), 0.04)
  gaps <- simulate(fit, 2, newdata = data.frame(x = c(0.5, NA, 0.5)), type = "function")
  expect_identical(gaps$sim_2, gaps$sim_2[1] * c(1, NA, 1))
  expect_error(simulate(kernel_smooth(y ~ x, rows), type = "function"), "posterior")
})

test_that("draws carry the seed that repeats them, as for lm()", {
  expect_identical(
    attr(simulate(fit, seed = 3), "seed"),
    attr(simulate(lm(y ~ x, rows), seed = 3), "seed")
  )
  for (model in list(fit, kernel_density(~x, rows))) {
    withr::local_seed(1)
    draws <- simulate(model, 2)
    assign(".Random.seed", attr(draws, "seed"), globalenv())
    expect_identical(simulate(model, 2), draws)
  }
})

test_that("a simultaneous band holds its share of the posterior's curves", {
  withr::local_seed(1)
  before <- .Random.seed
  band <- predict(fit, grid, interval = "simultaneous", level = 0.9)
  expect_identical(.Random.seed, before)
  root <- with(eigen(posterior$covariance), vectors %*% diag(sqrt(pmax(values, 0))))
  errors <- root %*%
    matrix(rnorm(nrow(grid) * 20000), nrow(grid)) /
    rep(sqrt(rchisq(20000, 80 - process$df) / (80 - process$df)), each = nrow(grid))
  expect_within(mean(colSums(abs(errors) > band[, "upr"] - band[, "fit"]) == 0), 0.9, 0.015)
  expect_equal(
    predict(fit, grid[25:1, , drop = FALSE], interval = "simultaneous", level = 0.9),
    band[25:1, ]
  )
  expect_equal(
    predict(fit, 0.5, interval = "simultaneous"),
    predict(fit, 0.5, interval = "confidence"),
    tolerance = 0.01
  )
  expect_error(predict(fit, 1:5001, interval = "simultaneous"), class = "kernfit_error_limit")
})

test_that("a smoother's band is wider than its intervals", {
  smoother <- kernel_smooth(y ~ x, rows)
  width <- function(interval) c(predict(smoother, grid, interval = interval) %*% c(0, -1, 1))
  expect_gt(min(width("simultaneous") / width("confidence")), 1.1)
})

test_that("responses are drawn as lm() and glm() draw them", {
  rows$z[3] <- NA
  rows$trials <- cbind(yes = round(10 * plogis(rows$y)), no = 3)
  flat <- function(formula, ...) kernel_ridge(formula, rows, ..., bandwidth = 1, lambda = 1e12)
  same <- function(fit, peer) {
    expect_equal(simulate(fit, 2, 1), simulate(peer, 2, 1), tolerance = 1e-6, ignore_attr = TRUE)
  }
  same(
    kernel_ridge(y ~ z + k(x), rows, weight, bandwidth = 1, lambda = 1e12),
    lm(y ~ z, rows, weights = weight)
  )
  same(flat(trials[, 1] ~ z + k(x), family = poisson()), glm(trials[, 1] ~ z, poisson(), rows))
  same(flat(trials ~ z + k(x), family = binomial()), glm(trials ~ z, binomial(), rows))
  expect_identical(which(is.na(simulate(flat(y ~ z, na.action = na.exclude))$sim_1)), 3L)
  classes <- flat(g ~ x, family = "multinomial")
  drawn <- unlist(simulate(classes, 100, 1))
  expect_within(c(table(drawn)) / 8000, c(table(rows$g)) / 80, 0.02)
  expect_error(simulate(flat(trials ~ z, family = quasibinomial())), "no distribution")
})
