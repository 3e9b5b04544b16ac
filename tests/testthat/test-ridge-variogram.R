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

test_that("beside covariates, a fit is gstat's universal kriging under its variogram", {
  skip_if_not_installed("gstat")
  rows <- transform(kriged_field(), height = sin(1:200))
  rows$z <- rows$z + 3 * rows$height
  new <- data.frame(east = c(0.1, 0.5, 1.2), north = 0.3, height = c(-1, 0, 2))
  fit <- kernel_ridge(
    z ~ height + k(east, north, kernel = k_exponential()),
    rows,
    search = "common",
    noise = noise_constant()
  )
  found <- summary(fit)$variogram
  model <- gstat::vgm(found$partial_sill, "Exp", found$range, Err = found$nugget)
  peer <- gstat::krige(z ~ height, ~ east + north, rows, new, model, debug.level = 0)
  expect_within(unname(predict(fit, new)), peer$var1.pred, 1e-6)
  expect_output(print(summary(fit)), "Variogram: +of k\\(east, north")
  # The field has a partial sill of 4, a range of 0.2 and a nugget of 0.5.
  expect_within(
    log(c(found$partial_sill / 4, found$range / 0.2, found$nugget / 0.5)),
    rep(0, 3),
    0.7
  )
})

test_that("among several terms, the variogram is the map's, with that term's weight", {
  rows <- transform(kriged_field(), a = sin(1:200), b = cos(3 * 1:200))
  summarised <- function(formula) summary(kernel_ridge(formula, rows, lambda = 1e-3))
  found <- summarised(
    z ~ k(a, b, kernel = k_gaussian(2)) + k(east, north, kernel = 3 * k_exponential(0.2))
  )$variogram
  expect_equal(found$range, 0.2)
  expect_equal(found$nugget / found$partial_sill, 200 * 1e-3 / 3)
  expect_null(summarised(z ~ b + k(a, kernel = k_gaussian(1)))$variogram)
  expect_null(summarised(z ~ k(east, north, by = a, kernel = k_gaussian(1)) + b)$variogram)
  expect_equal(
    summarised(z ~ k(east, north, kernel = k_exponential(0.2)))$variogram,
    summary(kernel_ridge(
      z ~ east + north,
      rows,
      kernel = k_exponential(0.2),
      lambda = 1e-3
    ))$variogram
  )
})

test_that("a geometry in degrees has its variogram in kilometres beside another term", {
  skip_if_not_installed("sf")
  places <- sf::st_as_sf(quakes[1:150, ], coords = c("long", "lat"), crs = 4326)
  fit <- kernel_ridge(
    depth ~ k(geometry, kernel = k_exponential(200)) + k(mag, kernel = k_gaussian(1)),
    places,
    lambda = 1e-3
  )
  expect_output(print(summary(fit)), "of k\\(geometry.*Range: +200 km")
})

test_that("a variogram that rises throughout the data has no identified sill or range", {
  # Brownian motion's semivariance is half the distance, and has no sill.
  rows <- withr::with_seed(1, data.frame(t = 1:300, z = cumsum(rnorm(300))))
  fit <- kernel_ridge(z ~ t, rows, kernel = k_exponential(3000), lambda = 1e-9)
  found <- summary(fit)
  expect_false(found$variogram$identified)
  expect_output(print(found), "Sill: +not identified.*Range: +not identified")
  stated <- as.double(strsplit(found$facts[["Semivariance"]], " at a distance of ")[[1]])
  expect_equal(stated[1], stated[2] / 2, tolerance = 0.2)

  field <- kriged_field()
  expect_true(summary(kriging_fit(field))$variogram$identified)
  # A slope hides the sill, and one far row does not reveal it.
  sloped <- rbind(transform(field, z = z + 30 * east), c(50, 50, 0))
  expect_false(summary(kriging_fit(sloped))$variogram$identified)
})

test_that("the Meuse's zinc shows its sill only beside the distance to the river", {
  skip_if_not_installed("sp")
  meuse <- get(utils::data("meuse", package = "sp", envir = environment()))
  alone <- kernel_ridge(log(zinc) ~ x + y, meuse, kernel = k_exponential())
  expect_false(summary(alone)$variogram$identified)
  beside <- update(alone, log(zinc) ~ sqrt(dist) + k(x, y), search = "common", criterion = "reml")
  found <- summary(beside)$variogram
  expect_true(found$identified)
  skip_if_not_installed("nlme")
  errors <- nlme::corExp(c(200, 0.3), ~ x + y, nugget = TRUE)
  peer <- nlme::gls(log(zinc) ~ sqrt(dist), meuse, errors)
  settings <- coef(peer$modelStruct$corStruct, unconstrained = FALSE)
  expect_equal(found$range, settings[["range"]], tolerance = 0.02)
  expect_equal(
    c(found$sill, found$nugget),
    peer$sigma^2 * c(1, settings[["nugget"]]),
    tolerance = 0.02
  )
})
