# With classes and counts, a whole-number weight gives the fit of the repeated rows.

repeated <- function(table) table[rep(seq_len(nrow(table)), table$Freq), ]
tabulated <- function(rows) stats::aggregate(list(Freq = rep(1, nrow(rows))), rows, sum)

titanic <- as.data.frame(Titanic)
adults <- expand.grid(Sex = levels(titanic$Sex), Age = "Adult", Class = levels(titanic$Class))
doses <- withr::with_seed(2, {
  rows <- data.frame(x = sample(30, 480, TRUE), g = gl(2, 1, 480))
  rows$y <- factor(stats::runif(480) < stats::plogis(2 * sin(rows$x / 3)))
  rows$count <- stats::rpois(480, exp(sin(rows$x / 3)))
  rows
})
between <- data.frame(x = c(3.5, 10, 17, 29), g = gl(2, 1, 4))

# The fits of a table and of its repeated rows.
both_ways <- function(fitter, formula, table, ...) {
  environment(formula) <- environment()
  list(
    withr::with_seed(1, fitter(formula, table, weights = table$Freq, ...)),
    withr::with_seed(1, fitter(formula, repeated(table), ...))
  )
}

expect_alike <- function(fits, question, tolerance = 1e-4) {
  expect_equal(question(fits[[1]]), question(fits[[2]]), tolerance = tolerance)
}

chances_at <- function(at) function(fit) predict(fit, at, type = "prob")
errors_at <- function(at) function(fit) predict(fit, at, se.fit = TRUE)$se.fit

test_that("the Titanic's table gives its passengers' chances and errors", {
  joint <- both_ways(kernel_ridge, Survived ~ Sex + Age + Class, titanic, family = binomial())
  expect_within(chances_at(adults)(joint[[1]])[2, "Yes"], 0.97, 0.005)
  expect_alike(joint, chances_at(adults))
  expect_alike(joint, errors_at(adults))
  # Of so many repeated rows, only a sample is averaged.
  expect_alike(joint, function(fit) average_effects(fit, "Sex")$std.error, 1e-2)

  terms <- both_ways(kernel_ridge, Survived ~ Sex + Age + k(Class), titanic, family = binomial())
  expect_within(sqrt(vcov(terms[[1]])[2, 2]), 0.14, 0.002)
  expect_alike(terms, vcov)
  expect_alike(terms, function(fit) log(anova(fit)[["Pr(>Q)"]]), 1e-2)
  expect_alike(terms, function(fit) c(deviance(fit), df.residual(fit), AIC(fit), BIC(fit)))
  expect_identical(nobs(terms[[1]]), sum(titanic$Freq > 0))
})

test_that("every fitter of classes counts the rows", {
  formula <- Survived ~ Sex + Age + Class
  for (fitter in c(kernel_svm, kernel_knn, kernel_smooth, label_propagate)) {
    expect_alike(both_ways(fitter, formula, titanic), chances_at(adults), 1e-2)
  }
  expect_alike(both_ways(kernel_ridge, formula, titanic), chances_at(adults), 1e-2)
  local <- both_ways(kernel_smooth, formula, titanic, family = binomial())
  expect_alike(local, chances_at(adults))
  expect_alike(local, errors_at(adults), 1e-2)
  descent <- both_ways(kernel_perceptron, formula, titanic, loss = "logistic")
  expect_alike(descent, chances_at(adults), 0.1)
})

# Ridge tunes repeated rows as their table, which would make a comparison of the two prove nothing.
local_written_rows <- function(frame = parent.frame()) {
  local_constants(tabulated_design = function(...) NULL, frame = frame)
}

test_that("each criterion tunes a curve as for the repeated rows", {
  local_written_rows()
  table <- tabulated(doses[c("x", "y")])
  for (criterion in c("loo", "gcv", "aicc", "reml")) {
    fits <- both_ways(kernel_ridge, y ~ x, table, kernel = k_gaussian(), criterion = criterion)
    expect_alike(fits, function(fit) predict(fit, between, "score"), 1e-2)
  }
  counts <- tabulated(doses[c("x", "g", "count")])
  for (fitter in c(kernel_ridge, kernel_smooth)) {
    fits <- both_ways(fitter, count ~ x, counts, family = poisson())
    expect_alike(fits, function(fit) predict(fit, between), 1e-2)
    expect_alike(fits, errors_at(between), 2e-2)
  }
})

test_that("every solver has the repeated rows' score and errors", {
  local_written_rows()
  table <- tabulated(doses[c("x", "y")])
  solvers <- list(
    list(solver = "direct"),
    list(solver = "nystrom", rank = 30),
    list(solver = "vecchia", rank = 60),
    list(kernel = k_matern(nu = 1.5))
  )
  for (solver in solvers) {
    settings <- c(solver, list(bandwidth = 4, lambda = c(1e-4, 1e-3, 1e-2), criterion = "loo"))
    fits <- suppressWarnings(do.call(both_ways, c(list(kernel_ridge, y ~ x, table), settings)))
    expect_alike(fits, function(fit) c(fit$lambda, fit$score), 1e-3)
    expect_alike(fits, function(fit) predict(fit, between, "score", se.fit = TRUE)$se.fit, 2e-2)
  }
})

test_that("three classes are counted", {
  skip_if_not_installed("MASS")
  at <- MASS::housing[c(1, 20, 50), ]
  formula <- Sat ~ Infl + Type + Cont
  for (family in list(NULL, "multinomial")) {
    fits <- both_ways(kernel_ridge, formula, MASS::housing, family = family)
    expect_alike(fits, chances_at(at))
    expect_alike(fits, function(fit) fit$cv_error)
  }
})

test_that("shards and parsnip count the rows", {
  fit <- function(data) {
    kernel_ridge(Survived ~ Sex + Age + Class, data, weights = Freq, family = binomial())
  }
  expected <- predict(fit(titanic), adults, se.fit = TRUE)
  found <- predict(fit(split_shards(titanic, titanic$Class)), adults, se.fit = TRUE)
  expect_equal(found$fit, expected$fit, tolerance = 1e-2)
  expect_equal(found$se.fit, expected$se.fit, tolerance = 0.05)

  skip_if_not_installed("parsnip")
  model <- parsnip::fit(
    kernel_ridge_spec("classification"),
    Survived ~ Sex + Age + Class,
    titanic,
    case_weights = parsnip::frequency_weights(titanic$Freq)
  )
  expect_within(predict(model, adults, "prob")$.pred_Yes[2], 0.97, 0.015)
})

test_that("a census costs no more than its distinct rows", {
  census <- transform(titanic, Freq = 1e9 * Freq)
  fit <- kernel_ridge(Survived ~ Sex + Age + Class, census, weights = Freq, family = binomial())
  expect_within(predict(fit, adults, "prob")[2, "Yes"], 140 / 144, 1e-4)
  for (fitter in c(kernel_ridge, kernel_svm, kernel_knn, kernel_smooth)) {
    fit <- fitter(Survived ~ Sex + Age + Class, census, weights = Freq)
    expect_identical(as.character(predict(fit, adults[1:2, ])), c("No", "Yes"))
  }
})

test_that("copies of single rows do not make a fit follow the noise", {
  rows <- ordinary_rows(150)
  at <- ordinary_rows(200, seed = 2)
  plain <- kernel_ridge(class ~ a + b, rows, family = binomial())
  for (copies in list(rep(1000, 150), ifelse(rows$class == "low", 2, 3))) {
    fit <- kernel_ridge(class ~ a + b, rows, weights = copies, family = binomial())
    expect_lt(fit$df, 2 * plain$df)
    expect_gt(mean(predict(fit, at, "class") == predict(plain, at, "class")), 0.85)
  }
})

test_that("fractional weights, quasi-families and least squares on numbers stay relative", {
  table <- tabulated(doses[c("x", "count")])
  errors <- function(scale, ...) {
    errors_at(between)(kernel_ridge(count ~ x, table, weights = scale * Freq, ...))
  }
  expect_equal(errors(1), errors(pi), tolerance = 1e-4)
  expect_equal(
    errors(1, family = quasipoisson()),
    errors(pi, family = quasipoisson()),
    tolerance = 1e-3
  )
  expect_equal(errors(0.01, family = poisson()), errors(pi, family = poisson()), tolerance = 1e-3)
})

test_that("simulate() draws every copy", {
  draws_of <- function(fit) as.matrix(simulate(fit, 400, seed = 1))
  used <- titanic$Freq > 0
  fit <- kernel_ridge(Survived ~ Sex + Age + k(Class), titanic, weights = Freq, family = binomial())
  chances <- predict(fit, titanic, "response")
  sizes <- (draws_of(fit) - chances) / sqrt(chances * (1 - chances) / titanic$Freq)
  expect_within(c(mean(sizes[used, ]), sd(sizes[used, ])), 0:1, 0.05)

  table <- tabulated(doses[c("x", "count")])
  fit <- kernel_ridge(count ~ x, table, weights = Freq, family = poisson())
  sizes <- (draws_of(fit) - fitted(fit)) / sqrt(fitted(fit) / table$Freq)
  expect_within(c(mean(sizes), sd(sizes)), 0:1, 0.05)

  fit <- kernel_ridge(Class ~ Sex, transform(titanic, Freq = 1e6 * Freq), weights = Freq)
  shares <- simulate(fit, seed = 1)$sim_1
  expect_within(shares[used, ], predict(fit, titanic, "prob")[used, ], 0.005)
})
