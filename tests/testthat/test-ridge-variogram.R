kriged_field <- function() {
  withr::with_seed(1, {
    rows <- data.frame(east = runif(200), north = runif(200))
    covariance <- 4 * exp(-as.matrix(dist(rows)) / 0.2) + diag(0.5, 200)
    transform(rows, z = 10 + c(crossprod(chol(covariance), rnorm(200))))
  })
}

kriging_fit <- function(rows, ...) {
  kernel_ridge(
    z ~ east + north,
    rows,
    kernel = k_exponential(),
    search = "common",
    criterion = "reml",
    noise = noise_constant(),
    ...
  )
}

test_that("a fit is gstat's ordinary kriging under the variogram in its summary", {
  skip_if_not_installed("gstat")
  rows <- kriged_field()
  new <- expand.grid(east = c(0.1, 0.5, 1.2), north = c(0.3, 0.8))
  for (fit in list(kriging_fit(rows), kriging_fit(rows, solver = "vecchia", rank = 200))) {
    found <- summary(fit)$variogram
    model <- gstat::vgm(found$partial_sill, "Exp", found$range, Err = found$nugget)
    peer <- gstat::krige(z ~ 1, ~ east + north, rows, new, model, debug.level = 0)
    ours <- predict(fit, new, se.fit = TRUE)
    expect_within(unname(ours$fit), peer$var1.pred, 1e-8)
    expect_within(unname(ours$se.fit), sqrt(peer$var1.var), 1e-8)
  }
})

test_that("the variogram is the one that fields finds by restricted likelihood", {
  skip_if_not_installed("fields")
  rows <- kriged_field()
  fit <- kriging_fit(rows)
  found <- summary(fit)$variogram
  withr::local_package("fields")
  peer_at <- function(range, ratio) {
    fields::mKrig(
      as.matrix(rows[1:2]),
      rows$z,
      aRange = range,
      lambda = ratio,
      m = 1,
      Covariance = "Exponential"
    )
  }
  likelihood <- function(logs) peer_at(exp(logs[1]), exp(logs[2]))$summary[["lnProfileREML.FULL"]]
  ours <- log(c(found$range, found$nugget / found$partial_sill))
  peer <- peer_at(exp(ours[1]), exp(ours[2]))
  expect_within(unname(fitted(fit)), c(peer$fitted.values), 1e-8)
  expect_equal(found$partial_sill, peer$summary[["sigma2"]] * 200 / 199, tolerance = 1e-3)
  expect_lt(optim(ours, likelihood, control = list(fnscale = -1))$value - likelihood(ours), 0.05)
})

test_that("only one distance kernel by least squares has a variogram", {
  rows <- kriged_field()
  summarised <- function(kernel, ...) summary(kernel_ridge(z ~ ., rows, kernel = kernel, ...))
  plain <- summarised(k_exponential(0.2), lambda = 1e-3)
  expect_equal(summarised(5 * k_exponential(0.2), lambda = 5e-3)$variogram, plain$variogram)
  expect_equal(plain$variogram$sill, plain$variogram$partial_sill + plain$variogram$nugget)
  expect_output(print(plain), "Sill:.*Range: .*5% at 3 times.*Nugget:")
  expect_null(summarised(k_exponential(0.2) + k_linear(), lambda = 1e-3)$variogram)
  expect_null(summarised(k_gaussian(0.2), lambda = 1e-3, family = Gamma("log"))$variogram)
})
