# Two classes that are fitted by least squares answer in probabilities.

flowers <- droplevels(iris[51:150, ])
at <- data.frame(Sepal.Length = 6.2, Petal.Length = c(3, 4.9, 7))
expect_probabilities <- function(values) expect_true(all(values >= 0 & values <= 1))

for (name in c("kernel_ridge", "kernel_smooth")) {
  test_that(paste(name, "has intervals, effects and plots of the probability"), {
    fit <- match.fun(name)(Species ~ Sepal.Length + Petal.Length, flowers)
    chances <- predict(fit, at, "prob")[, 2]
    for (interval in c("confidence", "simultaneous")) {
      limits <- predict(fit, at, interval = interval)
      expect_equal(limits[, "fit"], chances)
      expect_probabilities(limits)
    }
    curve <- partial_dependence(fit, "Petal.Length")
    expect_probabilities(as.matrix(curve[c("estimate", "conf.low", "conf.high")]))
    moved <- function(step) {
      mean(predict(fit, transform(flowers, Petal.Length = Petal.Length + step), "prob")[, 2])
    }
    slope <- (moved(0.02) - moved(-0.02)) / 0.04
    expect_equal(average_effects(fit, "Petal.Length")$estimate, slope, tolerance = 0.05)
  })
}

test_that("scores keep their own intervals", {
  fit <- kernel_ridge(Species ~ Sepal.Length + Petal.Length, flowers)
  scores <- predict(fit, at, "score", interval = "confidence")
  expect_equal(scores[, "fit"], predict(fit, at, "score")[, 2])
  expect_equal(scores[, "upr"] - scores[, "fit"], scores[, "fit"] - scores[, "lwr"])
})

test_that("a local likelihood's simultaneous band is a little wider than its pointwise one", {
  rows <- withr::with_seed(1, {
    x <- runif(300)
    data.frame(x, count = rpois(300, exp(2 + sin(4 * x))), hit = rbinom(300, 1, plogis(sin(4 * x))))
  })
  grid <- data.frame(x = seq(0, 1, 0.05))
  fits <- list(
    kernel_smooth(count ~ x, rows, family = poisson()),
    kernel_smooth(hit ~ x, rows, family = binomial())
  )
  for (fit in fits) {
    width <- function(interval) predict(fit, grid, "link", interval = interval) %*% c(0, -1, 1)
    expect_within(median(width("simultaneous") / width("confidence")), 1.4, 0.2)
  }
})
