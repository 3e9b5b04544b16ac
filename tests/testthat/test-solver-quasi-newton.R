counted_rows <- function(count) {
  rows <- wavy_rows(count)
  withr::with_seed(1, {
    rows$trials <- 1 + rpois(count, 20 * rows$a)
    rows$wins <- rbinom(count, rows$trials, plogis(rows$y))
    rows$count <- rpois(count, rows$trials * exp(rows$y / 2))
    rows$class <- cut(rows$y, c(-Inf, -0.5, 0.5, Inf))
    rows
  })
}

likelihoods <- list(
  list(factor(y > 0) ~ a + b, binomial()),
  list(cbind(wins, trials - wins) ~ a + b, binomial("cloglog")),
  list(count ~ a + b + offset(log(trials)), poisson()),
  list(exp(y) ~ a + b, Gamma("log")),
  list(class ~ a + b, "multinomial")
)

likelihood_fit <- function(case, data, ...) {
  settings <- list(weights = quote(w), family = case[[2]], bandwidth = c(0.3, 2), ...)
  do.call(kernel_ridge, c(list(case[[1]], data), settings))
}

test_that("conjugate gradients fit every likelihood as a factorisation does", {
  rows <- counted_rows(700)
  for (case in likelihoods) {
    fits <- lapply(c("cg", "direct"), function(solver) {
      kernel_ridge(
        case[[1]],
        rows,
        weights = w,
        family = case[[2]],
        kernel = k_matern(c(0.3, 2), 1.5),
        lambda = 1e-3,
        solver = solver
      )
    })
    expect_identical(fits[[1]]$solver, "cg")
    expect_within(predict(fits[[1]], rows, "link"), predict(fits[[2]], rows, "link"), 1e-4)
  }
})

test_that("a likelihood stays exact beyond the rows that are factorised", {
  local_constants(most_refactorised_rows = 200, most_direct_rows = 300)
  rows <- counted_rows(500)
  fit <- likelihood_fit(likelihoods[[1]], rows)
  expect_output(print(fit), "conjugate gradients; exact")
  direct <- likelihood_fit(likelihoods[[1]], rows, lambda = fit$lambda, solver = "direct")
  expect_within(predict(fit, rows, "link"), predict(direct, rows, "link"), 1e-3)
})

test_that("sums over shards minimise the likelihood of all the rows", {
  local_small_sample(600)
  rows <- counted_rows(2500)
  shards <- split_shards(rows, rows$g)
  for (case in likelihoods) {
    fit <- likelihood_fit(case, shards, lambda = 1e-3, rank = 40)
    expect_equal(nobs(fit), 2500)
    whole <- likelihood_fit(case, rows, lambda = 1e-3, rank = 40)
    newton <- in_job(function(job) {
      model <- replace(whole, "map", list(fit$map))
      c(
        model[!names(model) %in% c("alpha", "beta")],
        solve_by_newton(model, whole$design, 2.5, job, NULL, FALSE)
      )
    })
    expected <- in_job(function(job) {
      evaluate_solution(newton, whole$design, newton, whole$design$x, job)
    })
    found <- in_job(function(job) estimate_at(fit, whole$design$x, job))
    expect_within(found, expected, 2e-3)
  }
})

test_that("a likelihood over shards tunes itself, and has the standard errors of all the rows", {
  local_small_sample(1000)
  rows <- counted_rows(4000)
  case <- list(count ~ a + b + offset(log(trials)), quasipoisson())
  set.seed(1)
  fit <- likelihood_fit(case, split_shards(rows, rows$g), rank = 40)
  whole <- likelihood_fit(case, rows, lambda = fit$lambda, rank = 40)
  at <- rows[seq(100, 3900, 200), ]
  expect_equal(predict(fit, at), predict(whole, at), tolerance = 0.01)
  errors <- lapply(list(fit, whole), function(fit) predict(fit, at, se.fit = TRUE)$se.fit)
  expect_equal(errors[[1]], errors[[2]], tolerance = 0.2)
})

test_that("a cluster fits a likelihood as one process does", {
  cluster <- local_cluster()
  rows <- counted_rows(1500)
  fits <- lapply(list(cluster, NULL), function(cluster) {
    set.seed(1)
    likelihood_fit(
      likelihoods[[2]],
      rows,
      lambda = 1e-3,
      rank = 30,
      control = kernel_control(cluster = cluster)
    )
  })
  expect_within(predict(fits[[1]], rows, "link"), predict(fits[[2]], rows, "link"), 2e-3)
  expect_idle_cluster(cluster)
})
