oracle_full <- function(x, at, root) {
  inverse <- solve(root)
  rowMeans(oracle_gaussian(at %*% inverse, x %*% inverse)) / ((2 * pi)^(ncol(x) / 2) * det(root))
}

tilted_rows <- function(n, d = 2) random_points(n, d) %*% chol(0.2 * diag(d) + 0.8)

test_that("a full matrix gives its formula, and passes back as a matrix or a kernel", {
  withr::local_seed(1)
  for (shape in list(c(60, 2), c(3000, 2), c(150, 3))) {
    x <- tilted_rows(shape[1], shape[2])
    fit <- kernel_density(x, search = "metric")
    root <- bandwidth(fit)
    expect_true(isSymmetric(root))
    expect_gt(min(fit$kernel$correlation), 0.6)
    expect_within(predict(fit, x[1:40, ]), oracle_full(x, x[1:40, ], root), 1e-6)
    expect_equal(fitted(kernel_density(x, bandwidth = root)), fitted(fit))
    expect_identical(fitted(kernel_density(x, kernel = fit$kernel)), fitted(fit))
    draws <- as.matrix(simulate(kernel_density(x[c(1, 1), ], bandwidth = root), 2e4, seed = 1))
    expect_equal(unname(cov(draws)), unname(root %*% root), tolerance = 0.05)
  }
})

test_that("the rules for a full matrix agree with theory and with ks", {
  withr::local_seed(2)
  for (shape in list(c(300, 2), c(2000, 2), c(200, 3))) {
    x <- tilted_rows(shape[1], shape[2])
    covariance <- function(criterion) {
      unname(crossprod(bandwidth(kernel_density(x, search = "metric", criterion = criterion))))
    }
    expect_equal(
      covariance("normal"),
      normal_reference(shape[1], shape[2])^2 * cov(x),
      tolerance = 1e-3
    )
    if (requireNamespace("ks", quietly = TRUE) && shape[2] == 2) {
      expect_equal(covariance("plugin"), ks::Hpi(x), tolerance = 0.1)
    }
  }
})

test_that("a full matrix follows the units, and cross-validation minimises its score", {
  skip_if_not_installed("MASS")
  x <- as.matrix(log(MASS::mammals))
  fit <- kernel_density(x, search = "metric")
  scaled <- t(t(x) * c(1e-6, 1e6) + c(0, 1e9))
  moved <- kernel_density(scaled[62:1, ], search = "metric")
  expect_equal(predict(moved, scaled), fitted(fit), tolerance = 1e-3)
  expect_equal(
    fitted(kernel_density(scaled, bandwidth = bandwidth(moved))),
    fitted(fit),
    tolerance = 1e-3
  )
  x <- withr::with_seed(3, tilted_rows(100))
  tuned <- kernel_density(x, search = "metric", criterion = "loo")
  score <- function(root) {
    -mean(fitted(kernel_density(x, bandwidth = root), type = "loo", log = TRUE))
  }
  expect_equal(score(bandwidth(tuned)), tuned$score)
  for (change in list(diag(c(0.03, 0)), diag(c(0, 0.03)), 0.03 * (1 - diag(2)))) {
    expect_gt(min(score(bandwidth(tuned) + change), score(bandwidth(tuned) - change)), tuned$score)
  }
  bounded <- kernel_density(abs(x), bandwidth = bandwidth(tuned), bounds = c(0, Inf))
  middles <- seq(0.025, 6, 0.05)
  expect_equal(
    sum(predict(bounded, as.matrix(unname(expand.grid(middles, middles))))) / 400,
    1,
    tolerance = 1e-3
  )
})

test_that("a density on a circle is a mixture of von Mises laws", {
  withr::local_seed(4)
  for (n in c(40, 2000)) {
    hours <- rnorm(n, 23, 2) %% 24
    for (width in c(0.02, 1, 50)) {
      fit <- kernel_density(hours, kernel = k_periodic(width, 24))
      at <- c(hours[1:10], hours[1:5] + 48, 0, 24)
      bump <- function(gap) exp(-(24 / pi * sin(pi * gap / 24) / width)^2 / 2)
      area <- 2 * integrate(bump, 0, min(12, 20 * width), rel.tol = 1e-10)$value
      expect_equal(predict(fit, at), rowMeans(bump(outer(at, hours, `-`))) / area, tolerance = 1e-5)
      expect_equal(mean(predict(fit, 1:4800 / 200)) * 24, 1, tolerance = 1e-5)
      expect_within(ecdf(simulate(fit, 5000, seed = 1)$x)(quantile(fit, 1:3 / 4)), 1:3 / 4, 0.025)
    }
  }
  fit <- kernel_density(hours, kernel = k_periodic(period = 24))
  turned <- kernel_density((hours + 12) %% 24 - 12, kernel = k_periodic(period = 24))
  expect_equal(bandwidth(turned), bandwidth(fit), tolerance = 1e-3)
  expect_equal(-mean(fitted(fit, type = "loo", log = TRUE)), fit$score)
  expect_equal(
    predict(fit, 5, "cdf"),
    integrate(function(x) predict(fit, x), 0, 5)$value,
    tolerance = 1e-5
  )
  expect_identical(unname(quantile(turned, 0:1)), c(-12, 12))
  torus <- kernel_density(
    cbind(hours, rev(hours) / 24)[1:50, ],
    kernel = k_periodic(c(2, 0.1), c(24, 1))
  )
  expect_equal(mean(predict(torus, as.matrix(unname(expand.grid(1:48 / 2, 1:40 / 40))))) * 24, 1)
})

test_that("a transform smooths the logarithms, and answers in the data's units", {
  skip_if_not_installed("MASS")
  crim <- MASS::Boston$crim
  fit <- kernel_density(crim, transform = "log")
  logs <- kernel_density(log(crim))
  at <- c(1e-3, 0.1, 50)
  expect_equal(bandwidth(fit), bandwidth(logs))
  expect_equal(predict(fit, c(-1, 0, at, NA)), c(0, 0, predict(logs, log(at)) / at, NA))
  expect_equal(predict(fit, c(-1, at), "cdf"), c(0, predict(logs, log(at), "cdf")))
  expect_equal(quantile(fit), exp(quantile(logs)))
  expect_equal(simulate(fit, 5, seed = 1), exp(simulate(logs, 5, seed = 1)))
  expect_equal(fitted(fit, type = "loo"), fitted(logs, type = "loo") / crim)
  capped <- kernel_density(crim, transform = "log", bounds = c(0, 90))
  expect_equal(predict(capped, 90, "cdf"), 1)
  one <- kernel_density(trees[2:3], transform = c(Volume = "log"))
  expect_equal(
    fitted(one),
    fitted(kernel_density(~ Height + log(Volume), trees)) / trees$Volume,
    ignore_attr = TRUE
  )
})

test_that("counts give the fit of the repeated rows", {
  withr::local_seed(5)
  data <- data.frame(
    a = rnorm(40),
    b = rnorm(40),
    g = gl(2, 20),
    w = runif(40),
    n = c(0, NA, rpois(38, 2) + 1)
  )
  copies <- rep(3:40, data$n[3:40])
  requests <- list(
    list(~a),
    list(~a, weights = quote(w), criterion = "loo"),
    list(~a, bounds = c(-4, 3), bandwidth = bw_neighbors(9)),
    list(~ a + b, search = "metric"),
    list(a ~ b),
    list(a ~ g)
  )
  for (request in requests) {
    fit <- do.call(kernel_density, c(request, list(data = data, counts = quote(n))))
    repeated <- do.call(kernel_density, c(request, list(data = data[copies, ])))
    expect_equal(bandwidth(fit), bandwidth(repeated), tolerance = 1e-6)
    expect_equal(predict(fit, data), predict(repeated, data), tolerance = 1e-5)
    expect_equal(
      unname(fitted(fit, type = "loo")[-1]),
      unname(fitted(repeated, type = "loo")[!duplicated(copies)]),
      tolerance = 1e-5
    )
  }
  ages <- 0:90
  census <- round(1e9 * dnorm(ages, 40, 12))
  local_constants(most_repeated_rows = 1e4)
  fit <- kernel_density(ages, counts = census)
  expect_equal(c(bandwidth(fit)), c(x = 0.5))
  expect_equal(predict(fit, 40), dnorm(0, sd = 12), tolerance = 0.02)
})

test_that("left-out values are those of refits", {
  x <- c(NA, precip[1:12])
  fit <- kernel_density(
    ~x,
    weights = c(1, 0, 1:11),
    bandwidth = 5,
    bounds = c(0, 70),
    na.action = na.exclude
  )
  refit <- function(i) predict(update(fit, subset = -i), x[i])
  expect_equal(unname(fitted(fit, type = "loo")), c(NA, unname(sapply(2:13, refit))))
})

test_that("wrong forms name their cause", {
  refused <- function(words, ...) expect_data_error(kernel_density(...), words)
  refused("whole numbers", 1:3, counts = c(1, 0.5, 2))
  refused("`counts`", ~speed, cars, counts = 1:2)
  refused("`counts` are all 0", 1:3, counts = numeric(3))
  refused("above 0", 0:5, transform = "log")
  refused("`transform`", 1:5, transform = "sqrt")
  refused("`transform`", 1:5, transform = log)
  refused("positive definite", faithful, bandwidth = matrix(c(1, 2, 2, 1), 2))
  refused("fewer dimensions", cbind(1:9, 2 * 1:9), search = "metric")
  refused("at most 6", mtcars, search = "metric")
  refused("`k_periodic()` and `bounds`", 1:5, kernel = k_periodic(1, 9), bounds = c(0, 9))
  refused("`criterion`", 1:5, kernel = k_periodic(period = 9), criterion = "plugin")
  refused("`transform`", ~speed, kernel_shards(list(cars), identity), transform = "log")
})

test_that("the layer draws each group's own density, and every form has a ggplot", {
  skip_if_not_installed("ggplot2")
  plot <- ggplot2::ggplot(iris, ggplot2::aes(Sepal.Length, fill = Species, weight = Petal.Width))
  drawn <- ggplot2::layer_data(
    plot + stat_kernel_density(bounds = c(4.5, 8), data = iris[iris$Sepal.Length >= 4.5, ])
  )
  last <- drawn[drawn$group == 3, ]
  fit <- kernel_density(~Sepal.Length, iris[101:150, ], Petal.Width, bounds = c(4.5, 8))
  expect_equal(last$y, unname(predict(fit, last$x)))
  expect_equal(last$count, 50 * last$y)
  fits <- list(
    kernel_density(eruptions ~ waiting, faithful),
    kernel_density(mpg ~ wt + hp, mtcars),
    kernel_density(Sepal.Width ~ Species, iris),
    kernel_density(faithful, search = "metric"),
    kernel_density(trees[2:3], transform = "log"),
    kernel_density(precip, kernel = k_periodic(period = 40))
  )
  for (fit in fits) {
    expect_gt(nrow(expect_no_warning(ggplot2::layer_data(ggplot2::autoplot(fit)))), 100)
    expect_gt(length(drawn_by(plot(fit))), 3)
  }
})
