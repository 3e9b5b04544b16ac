test_that("two classes of three are fitted as two, and predicted among the three", {
  fitters <- list(
    function(rows, ...) {
      kernel_ridge(Species ~ Sepal.Width, rows, bandwidth = 1, lambda = 0.01, ...)
    },
    function(rows, ...) kernel_smooth(Species ~ Sepal.Width, rows, bandwidth = 1, ...)
  )
  at <- iris[c(1, 60, 120), ]
  for (absent in levels(iris$Species)) {
    rows <- iris[iris$Species != absent, ]
    for (fitter in fitters) {
      for (family in list(NULL, binomial())) {
        fit <- fitter(rows, family = family)
        two <- fitter(droplevels(rows), family = family)
        band <- function(fit) predict(fit, at, se.fit = TRUE, interval = "confidence")
        expect_equal(band(fit), band(two))
        expect_equal(predict(fit, at, deriv = 1), predict(two, at, deriv = 1))
        expect_identical(fitted(fit), factor(fitted(two), levels(iris$Species)))
        type <- if (isTRUE(fit$probabilities)) "prob" else "score"
        values <- predict(fit, at, type)
        expect_identical(colnames(values), levels(iris$Species))
        expect_equal(values[, colnames(values) != absent], predict(two, at, type))
        expect_within(values[, absent], numeric(3), 1e-12)
        expect_identical(summary(fit)$facts["Training error"], summary(two)$facts["Training error"])
        expect_equal(drawn_by(plot(fit))$polygon, drawn_by(plot(two))$polygon)
      }
    }
  }
})

test_that("they agree with glm(), also as a multinomial and in shards", {
  rows <- iris[51:150, ]
  at <- rows[c(1, 70), ]
  line <- glm(Species ~ Sepal.Length, binomial, rows, control = list(epsilon = 1e-12))
  expected <- predict(line, at, "response", se.fit = TRUE)
  for (family in c("binomial", "multinomial")) {
    fit <- kernel_ridge(formula(line), rows, kernel = k_linear(), lambda = 1e-8, family = family)
    expect_equal(predict(fit, at, se.fit = TRUE)[1:2], expected[1:2], tolerance = 1e-4)
  }
  for (family in list(NULL, binomial())) {
    fit <- function(data) {
      kernel_smooth(Species ~ Sepal.Length, data, bandwidth = 1, family = family)
    }
    sharded <- fit(split_shards(rows, rows$Species == "virginica"))
    expect_equal(predict(sharded, at, "prob"), predict(fit(rows), at, "prob"), tolerance = 1e-4)
    expect_equal(
      predict(sharded, at, deriv = 1),
      predict(fit(rows), at, deriv = 1),
      tolerance = 1e-4
    )
  }
})
