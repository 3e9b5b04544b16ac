test_that("every degree and kernel agrees with weighted least squares", {
  set.seed(1)
  for (d in 1:3) {
    x <- matrix(runif(120 * d), ncol = d)
    y <- sin(4 * rowSums(x)) + rnorm(120)
    weights <- rexp(120)
    at <- matrix(runif(15 * d), ncol = d)
    kernels <- list(
      k_gaussian(runif(d, 0.2, 0.5)),
      k_matern(0.3),
      k_tricube(0.9),
      k_box(0.8),
      k_cauchy(0.2) * k_gaussian(1),
      k_linear()^2
    )
    for (kernel in kernels) {
      for (degree in 0:3) {
        fit <- kernel_smooth(x, y, weights, kernel = kernel, degree = degree)
        expected <- oracle_smoother(x, at, gram(kernel, at, x), degree, weights)
        expect_within(predict(fit, at), expected %*% y, 1e-8)
        expect_within(smoother_weights(fit, at), expected, 1e-8)
      }
    }
  }
})

test_that("mcycle gives the known bandwidths and scores", {
  skip_if_not_installed("MASS")
  linear <- kernel_smooth(accel ~ times, MASS::mcycle)
  expect_equal(c(bandwidth(linear)), c(times = 1.475794), tolerance = 1e-5)
  textbook <- update(linear, bandwidth = c(bandwidth(linear)))
  expect_equal(mean(residuals(textbook, "loo")^2), 561.3395, tolerance = 1e-7)
  expect_equal(fitted(linear), fitted(textbook))
  expect_equal(mean(residuals(linear, "loo")^2), linear$score)
  expect_equal(sum(hatvalues(linear)), linear$df)
  constant <- update(linear, degree = 0)
  expect_equal(c(bandwidth(constant)), c(times = 0.913829), tolerance = 1e-5)
  expect_equal(constant$score, 595.9363, tolerance = 1e-7)
  expect_identical(fitted(update(linear, kernel = linear$kernel)), fitted(linear))
})

test_that("extreme bandwidths and far targets have their limits", {
  average <- function(...) kernel_smooth(1:3, c(2, 4, 9), degree = 0, ...)
  expect_equal(predict(average(bandwidth = 1), c(1000, -1e6)), c(9, 2))
  expect_equal(fitted(average(bandwidth = 1e-8)), c(2, 4, 9))
  expect_equal(fitted(average(bandwidth = 1e8)), rep(5, 3))
  expect_equal(predict(kernel_smooth(1:3, c(2, 4, 9), bandwidth = 1), 1000), 9)
  boxed <- average(kernel = k_box(1))
  expect_warning(
    values <- predict(boxed, c(1000, 1, 50)),
    "2 points",
    class = "kernfit_warning_empty"
  )
  expect_identical(is.na(values) & !is.nan(values), c(TRUE, FALSE, TRUE))

  x <- 1:2000
  expect_equal(predict(kernel_smooth(x, 2 * x, kernel = k_tricube(3)), 1000), 2000)
  expect_equal(predict(kernel_smooth(rep(1:2, each = 6), 1:12, kernel = k_box(0.1)), 1), 3.5)
  far <- data.frame(speed = c(10, 1e4))
  expect_equal(
    predict(kernel_smooth(dist ~ speed, cars, bandwidth = 1e10, degree = 2), far),
    predict(lm(dist ~ poly(speed, 2), cars), far)
  )
})

test_that("a window keeps as much of the polynomial as it can hold", {
  x <- rep(c(0, 1, 10), each = 2)
  fit <- kernel_smooth(x, c(0, 2, 3, 5, 0, 0), kernel = k_box(2), degree = 2)
  expect_equal(predict(fit, c(0, 0.5, 1.5)), c(1, 2.5, 5.5))
  twice <- transform(cars, again = 2 * speed)
  expect_equal(
    fitted(kernel_smooth(dist ~ speed + again, twice, bandwidth = sqrt(2) * c(3, 6), degree = 2)),
    fitted(kernel_smooth(dist ~ speed, cars, bandwidth = 3, degree = 2))
  )
})

test_that("an infinite bandwidth removes a predictor, and a period holds", {
  alone <- fitted(kernel_smooth(mpg ~ wt, mtcars, bandwidth = 0.5))
  expect_equal(fitted(kernel_smooth(mpg ~ wt + hp, mtcars, bandwidth = c(0.5, Inf))), alone)
  expect_equal(
    fitted(kernel_smooth(mpg ~ wt + hp, mtcars, kernel = k_on(k_gaussian(0.5), "wt"))),
    alone
  )
  months <- kernel_smooth(seq_along(nottem), as.vector(nottem), kernel = k_periodic(period = 12))
  expect_equal(predict(months, c(3.5, 7)), predict(months, c(3.5, 7) + 1200))
  expect_lt(months$score, 0.1 * var(nottem))
})

test_that("weights act as copies, and a weight of 0 has no effect", {
  skip_if_not_installed("MASS")
  set.seed(2)
  counts <- sample(3, 50, TRUE)
  weighted <- kernel_smooth(dist ~ speed, cars, weights = counts, bandwidth = 2)
  copied <- kernel_smooth(dist ~ speed, cars[rep(1:50, counts), ], bandwidth = 2)
  expect_equal(predict(weighted, cars), predict(copied, cars))

  clean <- kernel_smooth(accel ~ times, MASS::mcycle)
  wild <- rbind(MASS::mcycle, data.frame(times = c(20, 1e7), accel = 1e9))
  fit <- kernel_smooth(accel ~ times, wild, weights = c(rep(7, 133), 0, 0))
  expect_equal(bandwidth(fit), bandwidth(clean))
  expect_equal(fitted(fit)[1:133], fitted(clean))
  expect_identical(nobs(fit), 133L)
})

test_that("factors weight the rows by a Gaussian profile", {
  set.seed(3)
  data <- data.frame(
    x = runif(90),
    g = sample(letters[1:3], 90, TRUE),
    r = ordered(sample(4, 90, TRUE)),
    y = rnorm(90)
  )
  fit <- kernel_smooth(y ~ ., data, kernel = k_epanechnikov(c(0.4, 0.7, 1.5)))
  values <- gram(k_epanechnikov(0.4), data$x) *
    exp(-outer(data$g, data$g, `!=`) / (2 * 0.7^2)) *
    oracle_gaussian(as.integer(data$r), bandwidth = 1.5)
  expect_within(fitted(fit), oracle_smoother(data$x, data$x, values, 1) %*% data$y, 1e-9)
  data$g <- relevel(factor(data$g), "c")
  expect_equal(fitted(update(fit, data = data)), fitted(fit))
  means <- kernel_smooth(weight ~ group, PlantGrowth, bandwidth = 0.01)
  expect_equal(unname(fitted(means)), ave(PlantGrowth$weight, PlantGrowth$group))
})

test_that("a factor response gives probabilities, and a matrix its columns", {
  shares <- kernel_smooth(Species ~ Petal.Length, iris, bandwidth = 0.4, degree = 0)
  values <- oracle_gaussian(iris$Petal.Length, bandwidth = 0.4)
  expect_within(
    predict(shares, type = "prob"),
    values %*% response_matrix(iris$Species) / rowSums(values),
    1e-10
  )
  fit <- kernel_smooth(Species ~ Petal.Length + Petal.Width, iris)
  chances <- predict(fit, type = "prob")
  expect_true(all(chances >= 0 & chances <= 1))
  expect_within(rowSums(chances), rep(1, 150), 1e-12)
  expect_gt(mean(fitted(fit) == iris$Species), 0.95)
  both <- kernel_smooth(cbind(mpg, hp) ~ wt, mtcars, bandwidth = 0.5)
  expect_equal(fitted(both)[, "hp"], fitted(kernel_smooth(hp ~ wt, mtcars, bandwidth = 0.5)))
})

test_that("an offset is taken out and put back", {
  fit <- kernel_smooth(mpg ~ wt + offset(hp / 50), mtcars, bandwidth = 0.5)
  plain <- kernel_smooth(I(mpg - hp / 50) ~ wt, mtcars, bandwidth = 0.5)
  expect_equal(predict(fit, mtcars), fitted(plain) + mtcars$hp / 50)
})

test_that("kernels of strings and of R functions smooth too", {
  words <- c("abab", "abba", "baba", "bbbb", "aaab", "abbb")
  fit <- kernel_smooth(data.frame(word = words), 1:6, kernel = k_spectrum(1))
  values <- gram(k_spectrum(1), "aabb", words)
  expect_within(predict(fit, data.frame(word = "aabb")), values %*% 1:6 / sum(values), 1e-12)
  given <- gram(k_gaussian(3), cars$speed)
  precomputed <- kernel_smooth(given, cars$dist, kernel = k_precomputed(TRUE, TRUE))
  expect_within(
    predict(precomputed, given[1:2, ]),
    (given %*% cars$dist / rowSums(given))[1:2],
    1e-10
  )
  expect_identical(dim(predict(precomputed, given[1:2, ], interval = "prediction")), 2:3)
  own <- k_function(function(x, z) oracle_gaussian(x, z, 3), TRUE, TRUE)
  expect_equal(
    fitted(kernel_smooth(dist ~ speed, cars, kernel = own)),
    fitted(kernel_smooth(dist ~ speed, cars, bandwidth = 3))
  )
})

test_that("wrong requests are refused by name", {
  smooth <- function(...) kernel_smooth(dist ~ speed, cars, ...)
  expect_error(smooth(kernel = k_sinc()), "can be negative", class = "kernfit_error_kernel")
  expect_error(smooth(kernel = k_linear()), class = "kernfit_error_kernel")
  expect_error(smooth(bandwith = 2), "Did you mean `bandwidth`")
  expect_error(smooth(bandwidth = -1), "`bandwidth`", class = "kernfit_error")
  expect_error(smooth(degree = 4), "`degree`", class = "kernfit_error")
  expect_error(smooth(criterion = "reml"), "`criterion`", class = "kernfit_error")
  expect_error(smooth(search = "metric"), "`search`", class = "kernfit_error")
  expect_error(smooth(kernel = k_gaussian(1), bandwidth = bw_neighbors(5)), "bw_neighbors")
  expect_error(smooth(bandwidth = bw_neighbors(51)), "`k`", class = "kernfit_error")
  expect_error(smooth(control = kernel_control(memory = 100)), class = "kernfit_error_memory")
  expect_error(kernel_smooth(1, 1), "at least 2", class = "kernfit_error_data")
  expect_error(
    kernel_smooth(random_points(2000, 20), 1:2000, degree = 3),
    class = "kernfit_error_limit"
  )
})

test_that("a fit prints, survives a file, and runs in a forked child", {
  skip_if_not_installed("MASS")
  fit <- kernel_smooth(accel ~ times, MASS::mcycle)
  expect_output(
    print(fit),
    "Local linear regression of accel.*1.476.*leave-one-out.*560.5696.*exact"
  )
  expect_output(
    print(summary(update(fit, bandwidth = 2, degree = 0))),
    "Nadaraya-Watson.*Effective df"
  )
  expect_identical(predict(unserialize(serialize(fit, NULL)), 20), predict(fit, 20))
  skip_on_os("windows")
  children <- parallel::mclapply(1:2, function(i) update(fit)$score, mc.cores = 2)
  expect_identical(unlist(children), rep(fit$score, 2))
})
