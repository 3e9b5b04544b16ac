# The same model gives the same tuned fit, however the call is written.

rows <- withr::with_seed(1, {
  rows <- data.frame(x = runif(240), z = rnorm(240), w = rexp(240), time = 1:240, id = gl(48, 5))
  eta <- sin(6 * rows$x) + rows$z * rows$w / 3
  transform(
    rows,
    y = eta + rnorm(240, sd = 0.3),
    count = rpois(240, exp(1 + eta)),
    event = rbinom(240, 1, plogis(2 * eta)),
    size = rgamma(240, 3, 3 / exp(eta)),
    class = cut(eta + rlogis(240) / 3, c(-Inf, -0.5, 0.5, Inf))
  )
})

link_of <- function(fit, at = rows) predict(fit, at, type = "link")

expect_same_fit <- function(fit, other, at = rows) {
  expected <- link_of(fit, at)
  expect_lt(sqrt(mean((link_of(other, at) - expected)^2)), 0.01 * sd(expected))
}

test_that("a formula is its one term, under every likelihood", {
  calls <- list(
    y = list(),
    y = list(criterion = "gcv"),
    y = list(kernel = k_spline()),
    y = list(loss = loss_quantile(0.7)),
    y = list(noise = noise_varying()),
    y = list(noise = noise_groups(~id)),
    count = list(family = poisson()),
    count = list(family = quasipoisson(), noise = noise_ar1(~time)),
    event = list(family = binomial()),
    size = list(family = Gamma("log")),
    class = list(family = "multinomial")
  )
  for (k in seq_along(calls)) {
    fit_of <- function(terms) {
      do.call(kernel_ridge, c(list(reformulate(terms, names(calls)[k]), rows), calls[[k]]))
    }
    expect_same_fit(fit_of("x"), fit_of("k(x)"))
    if (k %in% c(1, 7)) {
      expect_same_fit(fit_of(c("x", "z")), fit_of("k(x, z)"))
      expect_same_fit(fit_of(c("x", "z", "w")), fit_of("k(x, z, w)"))
    }
  }
})

test_that("so it is on rows enough for neighbours", {
  skip_on_cran()
  map <- withr::with_seed(1, {
    map <- data.frame(a = runif(5200), b = runif(5200))
    transform(map, y = sin(70 * a) * sin(70 * b) + a + rnorm(5200, sd = 0.3))
  })
  term <- kernel_ridge(y ~ k(a, b), map)
  expect_same_fit(kernel_ridge(y ~ a + b, map), term, map[1:300, ])
  expect_identical(term$solver, "vecchia")
  expect_within(coef(term), 0.5, 0.05)
  terms <- predict(term, map[1:5, ], type = "terms")
  expect_within(terms + attr(terms, "constant"), predict(term, map[1:5, ]), 1e-8)
})

test_that("errors that are said to be independent give the fit of those that are taken to be", {
  for (formula in c(y ~ x, y ~ x + z + w, y ~ z + k(x) + k(w))) {
    fit <- kernel_ridge(formula, rows, noise = noise_constant())
    # A rho just above 0 takes the engine and the solver for correlated errors.
    for (noise in list(
      noise_ar1(~time, 0),
      noise_groups(~id, 0),
      noise_ar1(~time, 1e-6),
      noise_groups(~id, 1e-6)
    )) {
      expect_same_fit(fit, kernel_ridge(formula, rows, noise = noise))
    }
  }
  counts <- kernel_ridge(count ~ x, rows, family = poisson())
  expect_same_fit(counts, update(counts, noise = noise_groups(~id, 0)))
})

test_that("counts, trials and repeated rows give one fit", {
  long <- transform(rows, x = round(x, 1))[c("x", "event")]
  table <- aggregate(list(n = rep(1, 240)), long, sum)
  wide <- aggregate(cbind(yes = event, no = 1 - event) ~ x, long, sum)
  fit <- kernel_ridge(event ~ x, long, family = binomial())
  expect_same_fit(fit, kernel_ridge(event ~ x, table, n, family = binomial()))
  expect_same_fit(fit, kernel_ridge(cbind(yes, no) ~ x, wide, family = binomial()))
  expect_same_fit(fit, kernel_ridge(yes / (yes + no) ~ k(x), wide, yes + no, family = binomial()))
})

test_that("gaussian() is least squares, and a log link nearly so where it is nearly straight", {
  for (formula in c(y ~ x + z, y ~ z + k(x))) {
    expect_same_fit(kernel_ridge(formula, rows), kernel_ridge(formula, rows, family = gaussian()))
  }
  # This one takes expectation propagation, with its own estimate of the dispersion.
  far <- transform(rows, y = y + 1000)
  fits <- lapply(list(NULL, gaussian("log")), function(family) {
    fitted(kernel_ridge(y ~ z + k(x), far, family = family))
  })
  expect_lt(sqrt(mean((fits[[1]] - fits[[2]])^2)), 0.01 * sd(fits[[1]]))
})

test_that("every engine and exact solver tunes to one fit", {
  fit_with <- function(noise = noise_constant(), ...) {
    kernel_ridge(y ~ x, rows, kernel = k_matern(nu = 1.5), noise = noise, ...)
  }
  kalman <- fit_with()
  expect_identical(kalman$algorithm, "kalman")
  expect_same_fit(kalman, fit_with(solver = "cg"))
  expect_same_fit(kalman, fit_with(noise = noise_groups(~id, 1e-9)))
  local_constants(first_sample_rows = 100, middle_sample_rows = 100, last_sample_rows = 100)
  by_neighbors <- fit_with(solver = "vecchia", rank = 240)
  expect_false(is.null(by_neighbors$searched$neighbors))
  expect_same_fit(kalman, by_neighbors)
  additive <- kernel_ridge(y ~ z + k(x) + (1 | id), rows)
  iterated <- update(additive, solver = "cg", control = kernel_control(cg_tolerance = 1e-6))
  expect_same_fit(additive, iterated)
  expect_equal(vcov(iterated), vcov(additive), tolerance = 1e-3)
  errors <- function(fit) predict(fit, rows[1:9, ], type = "terms", se.fit = TRUE)$se.fit
  expect_equal(errors(iterated), errors(additive), tolerance = 1e-3)
  expect_equal(anova(iterated), anova(additive), tolerance = 0.01)
})

test_that("rows that are tuned as their table have the terms and errors of the counted ones", {
  long <- transform(rows, x = round(x, 1), z = z > 0)[c("x", "z", "event")]
  table <- aggregate(list(n = rep(1, 240)), long, sum)
  fit <- kernel_ridge(event ~ z + k(x), long, family = binomial())
  counted <- kernel_ridge(event ~ z + k(x), table, n, family = binomial())
  expect_equal(summary(fit)$coefficients, summary(counted)$coefficients, tolerance = 1e-3)
  terms <- function(fit) predict(fit, long, type = "terms", se.fit = TRUE)[c("fit", "se.fit")]
  expect_equal(terms(fit), terms(counted), tolerance = 1e-3)
})
