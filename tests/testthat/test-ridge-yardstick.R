# A short yardstick of the default call's accuracy, so that a worse default fails. Each problem's
# `reached` is its mean error over the seeds when it was last recorded, as a share of the truth's
# standard deviation. Lower one where a change does better. bench/yardstick.R is the long one.

uniform <- function(columns) function(n) matrix(runif(n * columns), n)
normal_noise <- function(eta) eta + rnorm(length(eta), sd = 0.3)
problem <- function(
  reached,
  n,
  truth,
  draw = uniform(1),
  respond = normal_noise,
  formula = y ~ .,
  ...
) {
  list(
    reached = reached,
    n = n,
    truth = truth,
    draw = draw,
    respond = respond,
    formula = formula,
    arguments = list(...)
  )
}
friedman <- function(x) 2 * sin(pi * x[, 1] * x[, 2]) + 4 * (x[, 3] - 0.5)^2 + 2 * x[, 4] + x[, 5]
additive <- function(x) sin(6 * x[, 1]) + x[, 2]^2 + x[, 3]

problems <- list(
  smooth = problem(0.0841, 100, function(x) sin(6 * x[, 1])),
  rough = problem(0.1238, 400, function(x) 2 * abs(x[, 1] - 0.3) + (x[, 1] > 0.7)),
  wiggly = problem(0.2221, 100, function(x) sin(40 * x[, 1])),
  ripples = problem(0.1819, 1500, function(x) sin(3 * x[, 1]) + 0.15 * sin(120 * x[, 1])),
  skewed = problem(0.1625, 100, function(x) sin(2 * log(x[, 1])), function(n) cbind(rlnorm(n))),
  surface = problem(0.1404, 300, function(x) sin(5 * x[, 1]) * cos(3 * x[, 2]), uniform(2)),
  table = problem(0.1007, 600, friedman, uniform(10)),
  sparse = problem(0.2055, 100, function(x) sin(14 * x[, 1]), uniform(8)),
  named = problem(0.1651, 100, function(x) sin(14 * x[, 1]), uniform(8), kernel = k_gaussian()),
  terms = problem(0.0567, 400, additive, uniform(4), formula = y ~ k(X1) + k(X2) + X3 + k(X4)),
  counts = problem(
    0.2109,
    300,
    function(x) 1 + sin(25 * x[, 1]),
    respond = function(eta) rpois(length(eta), exp(eta)),
    family = poisson()
  ),
  events = problem(
    0.2979,
    600,
    function(x) 2 * additive(x) - 2,
    uniform(4),
    function(eta) rbinom(length(eta), 1, plogis(eta)),
    family = binomial()
  ),
  median = problem(
    0.0702,
    300,
    function(x) sin(6 * x[, 1]),
    respond = function(eta) eta + rt(length(eta), 2) / 3,
    loss = loss_quantile()
  ),
  series = problem(
    0.1134,
    300,
    function(x) sin(6 * x[, 1]),
    function(n) cbind(1:n / n),
    function(eta) eta + 0.3 * c(arima.sim(list(ar = 0.6), length(eta))),
    noise = noise_ar1(~X1)
  )
)

seed_error <- function(seed, problem) {
  withr::local_seed(seed)
  as_rows <- function(x) stats::setNames(data.frame(x), paste0("X", seq_len(ncol(x))))
  x <- problem$draw(problem$n)
  rows <- cbind(as_rows(x), y = problem$respond(problem$truth(x)))
  fit <- quietly(do.call(kernel_ridge, c(list(problem$formula, rows), problem$arguments)))
  new <- problem$draw(1000)
  truth <- problem$truth(new)
  sqrt(mean((predict(fit, as_rows(new), type = "link") - truth)^2)) / sd(truth)
}

test_that("the default is as accurate as it has been", {
  skip_on_cran()
  errors <- vapply(problems, function(problem) mean(vapply(1:8, seed_error, 0, problem)), 0)
  ratios <- errors / vapply(problems, `[[`, 0, "reached")
  for (name in names(problems)) {
    expect_lt(ratios[[name]], 1.05, label = paste("the error's ratio on", name))
  }
  expect_lt(exp(mean(log(ratios))), 1.01)
})
