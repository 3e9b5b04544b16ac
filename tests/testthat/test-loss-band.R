rows <- skewed_rows(60)
at <- data.frame(x = c(0.1, 0.45, 0.8))
probs <- c(0.1, 0.52, 0.9)

test_that("a linear kernel and a vanishing lambda give the quantile line, by every solver", {
  weights <- withr::with_seed(1, stats::rexp(60))
  lines <- vapply(probs, oracle_quantile_line, c(0, 0), x = rows$x, y = rows$y, weights = weights)
  for (solver in c("auto", "direct", "cg", "nystrom")) {
    fit <- kernel_ridge(
      y ~ x,
      rows,
      weights,
      kernel = k_linear(),
      lambda = 1e-10,
      solver = solver,
      loss = loss_quantile(probs)
    )
    expect_equal(unname(coef(fit, "primal")), lines, tolerance = 1e-6, ignore_attr = TRUE)
  }
  stamps <- transform(rows, x = 1.7e9 + 1e4 * x, y = 1e6 + y)
  fit <- kernel_ridge(
    y ~ x,
    stamps,
    weights,
    kernel = k_linear(),
    lambda = 1e-10,
    loss = loss_quantile(probs)
  )
  expect_within(predict(fit, type = "link") - 1e6, cbind(1, rows$x) %*% lines, 1e-5)
})

test_that("it gives the known median regression of the stack loss, with linear terms too", {
  # From `quantreg::rq()`.
  expected <- c(-39.68985507, 0.83188406, 0.57391304, -0.06086957)
  fit <- kernel_ridge(
    stack.loss ~ .,
    stackloss,
    kernel = k_linear(),
    lambda = 1e-10,
    loss = loss_quantile()
  )
  expect_within(coef(fit, "primal"), expected, 1e-6)
  terms <- stack.loss ~ Air.Flow + Water.Temp + k(Acid.Conc., kernel = k_linear())
  fit <- kernel_ridge(terms, stackloss, lambda = 1e-10, loss = loss_quantile())
  expect_within(coef(fit)[2:3], expected[2:3], 1e-6)
})

test_that("a kernel fit meets the conditions of its minimum", {
  for (loss in list(loss_quantile(0.8), loss_huber(scale = 0.2))) {
    fit <- kernel_ridge(
      y ~ x,
      rows,
      kernel = k_exponential(0.3),
      lambda = 1e-3,
      solver = "direct",
      loss = loss
    )
    r <- residuals(fit)
    slopes <- 2 * 60 * 1e-3 * coef(fit)[-1]
    expect_within(sum(slopes), 0, 1e-6)
    if (is.null(loss$probs)) {
      expect_within(slopes, 2 * pmin(pmax(r, -0.269), 0.269), 1e-5)
    } else {
      expect_within(slopes[abs(r) > 1e-6], 0.8 - (r[abs(r) > 1e-6] < 0), 1e-4)
      expect_true(all(slopes > -0.2001 & slopes < 0.8001))
    }
    expect_within(fitted(update(fit, solver = "auto")), fitted(fit), 1e-4)
  }
})

test_that("Huber's fit is rlm()'s, and with a wide band least squares", {
  skip_if_not_installed("MASS")
  peer <- MASS::rlm(stack.loss ~ ., stackloss, acc = 1e-10, maxit = 200)
  fit <- kernel_ridge(
    stack.loss ~ .,
    stackloss,
    kernel = k_linear(),
    lambda = 1e-10,
    loss = loss_huber()
  )
  expect_within(fitted(fit), fitted(peer), 1e-3)
  expect_equal(sigma(fit), peer$s, tolerance = 1e-3)
  local <- kernel_smooth(stack.loss ~ ., stackloss, bandwidth = 1e6, loss = loss_huber())
  expect_within(fitted(local), fitted(peer), 1e-3)
  plain <- kernel_ridge(y ~ x, rows, bandwidth = 0.2, lambda = 1e-3)
  wide <- update(plain, loss = loss_huber(100))
  expect_within(predict(wide, at), predict(plain, at), 1e-4)
  expect_within(hatvalues(wide), hatvalues(plain), 1e-6)
  expect_within(residuals(wide, "loo"), residuals(plain, "loo"), 1e-4)
})

test_that("the smoother minimises the loss in each window, with ties, weights and an offset", {
  tied <- transform(rows, x = round(x, 1), w = 1 + seq_along(x) %% 3)
  fit <- kernel_smooth(y ~ x + offset(x^2), tied, w, bandwidth = 0.15, loss = loss_quantile(probs))
  for (x in at$x) {
    weights <- tied$w * stats::dnorm(tied$x, x, 0.15)
    lines <- vapply(
      probs,
      oracle_quantile_line,
      c(0, 0),
      x = tied$x - x,
      y = tied$y - tied$x^2,
      weights = weights
    )
    expect_within(predict(fit, data.frame(x = x), "link"), lines[1, ] + x^2, 1e-6)
  }
  for (scale in c(0.01, 0.3)) {
    fit <- kernel_smooth(y ~ x, rows, bandwidth = 0.1, degree = 0, loss = loss_huber(1, scale))
    pull <- function(m) sum(stats::dnorm(rows$x, 0.45, 0.1) * pmin(pmax(rows$y - m, -scale), scale))
    expect_within(predict(fit, at)[2], stats::uniroot(pull, c(-5, 5), tol = 1e-12)$root, 1e-6)
  }
})

test_that("a smoother's grid and few centres follow the exact fits", {
  many <- skewed_rows(1500)
  exactly <- kernel_control(tolerance = 1e-12)
  fit <- kernel_smooth(y ~ x, many, loss = loss_quantile(probs))
  exact <- update(fit, kernel = fit$kernel, loss = fit$loss, control = exactly)
  expect_output(print(fit), "grid")
  expect_within(predict(fit, at), predict(exact, at), 0.005)
  fit <- kernel_ridge(
    y ~ x,
    many[1:700, ],
    kernel = k_matern(0.5, 2.5),
    lambda = 1e-5,
    loss = loss_huber(scale = 0.3)
  )
  expect_lt(fit$rank, 100)
  expect_within(predict(fit, at), predict(update(fit, solver = "direct"), at), 1e-3)
})

test_that("quantiles are named, keep their order and never cross", {
  far <- data.frame(x = seq(-1, 2, length.out = 200))
  loss <- loss_quantile(c(0.55, 0.45, 0.5))
  fits <- list(
    kernel_ridge(y ~ x, rows, bandwidth = 0.1, lambda = 1e-6, loss = loss),
    kernel_smooth(y ~ x, rows, loss = loss)
  )
  for (fit in fits) {
    values <- predict(fit, far)
    expect_identical(colnames(values), c("55%", "45%", "50%"))
    expect_true(all(values[, 2] <= values[, 3] & values[, 3] <= values[, 1]))
    expect_equal(residuals(fit), rows$y - fitted(fit))
    expect_identical(dim(predict(fit, far[0, , drop = FALSE])), c(0L, 3L))
    expect_true(all(is.na(predict(fit, data.frame(x = c(NA, 1)))[1, ])))
    expect_error(predict(fit, at, interval = "confidence"), "quantile separately")
  }
  unsorted <- predict(fits[[1]], far, "link")
  expect_true(any(unsorted[, 2] > unsorted[, 1]))
})

test_that("wrong losses are refused by name", {
  for (probs in list(0, c(0.5, 1), NA, "a", numeric(), c(0.5, 0.5))) {
    expect_error(loss_quantile(probs), "`probs`")
  }
  expect_error(loss_huber(0), "`k`")
  expect_error(loss_huber(scale = -1), "`scale`")
  for (fitter in c(kernel_ridge, kernel_smooth)) {
    expect_error(fitter(y ~ x, rows, loss = "huber"), "`loss` must be")
    expect_error(
      fitter(y > 0 ~ x, rows, loss = loss_huber(), family = binomial()),
      "`loss`.*`family`"
    )
    expect_error(fitter(y ~ x, rows, loss = loss_huber(), noise = noise_ar1(~x)), "`loss`.*`noise`")
    expect_error(fitter(Species ~ ., iris, loss = loss_huber()), "one numeric response")
    shards <- kernel_shards(list(rows, rows), identity)
    expect_error(fitter(y ~ x, shards, loss = loss_huber()), "a `loss` cannot be used")
  }
  expect_error(kernel_ridge(y ~ x, rows, loss = loss_huber(), solver = "vecchia"), "`solver")
  fit <- kernel_smooth(y ~ x, rows, bandwidth = 0.2, loss = loss_quantile())
  for (method in c(logLik, sigma, simulate, smoother_weights)) {
    expect_error(method(fit), "`loss`", class = "kernfit_error_unsupported")
  }
})
