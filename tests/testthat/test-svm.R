rows <- ordinary_rows(120)
x <- as.matrix(rows[c("a", "b")])
at <- ordinary_rows(30, seed = 2)

# The primal and dual objectives of one machine, from its coefficients alone.
objectives <- function(fit, targets, losses, bounds, tube = 0) {
  coefs <- replace(numeric(nrow(fit$design$x)), fit$support, coef(fit))
  values <- c(gram(fit$kernel, fit$design$x) %*% coefs)
  norm <- sum(coefs * values)
  c(
    primal = norm / 2 + sum(bounds * losses(values + fit$intercepts)),
    dual = sum(targets * coefs) - tube * sum(abs(coefs)) - norm / 2
  )
}

test_that("every kind of machine reaches its stated gap, on any kernel and with weights", {
  weights <- withr::with_seed(1, stats::rexp(120))
  signs <- 2 * as.integer(rows$class) - 3
  for (kernel in list(k_gaussian(1), k_linear(), k_exponential(2) + k_polynomial(2, 1))) {
    fit <- kernel_svm(x, rows$class, kernel, cost = 5, weights = weights)
    fit$intercepts <- mean(
      predict(fit, type = "decision") - gram(kernel, x, x[fit$support, ]) %*% coef(fit)
    )
    both <- objectives(fit, signs, function(f) pmax(1 - signs * f, 0), 5 * weights)
    # The solver's kernel is rounded to single precision.
    expect_within(1 - both[["dual"]] / both[["primal"]], fit$gap, 1e-4)
    expect_lte(fit$gap, 1e-4)
    expect_true(all(coef(fit) * signs[fit$support] > 0))
    expect_true(all(abs(coef(fit)) <= 5 * weights[fit$support] * (1 + 1e-12)))
    expect_within(sum(coef(fit)), 0, 1e-9)
  }
  fit <- kernel_svm(x, rows$y, bandwidth = 1, cost = 5, weights = weights, epsilon = 0.2)
  both <- objectives(fit, rows$y, function(f) pmax(abs(rows$y - f) - 0.2, 0), 5 * weights, 0.2)
  expect_within(both[["dual"]] / both[["primal"]], 1, 1e-4)
  expect_true(all(abs(residuals(fit))[-fit$support] < 0.2001))
  expect_equal(update(fit, epsilon = NULL, weights = NULL)$epsilon, stats::sd(rows$y) / 10)
})

test_that("decisions are LIBSVM's", {
  skip_if_not_installed("e1071")
  new <- as.matrix(at[c("a", "b")])
  peer <- function(y, ...) {
    fit <- e1071::svm(x, y, gamma = 0.5, scale = FALSE, tolerance = 1e-8, ...)
    attr(predict(fit, new, decision.values = TRUE), "decision.values")
  }
  ours <- function(...) predict(kernel_svm(x, ..., bandwidth = 1), new, type = "decision")
  for (cost in c(0.01, 1, 100)) {
    expect_within(
      ours(rows$y, cost = cost),
      peer(rows$y, cost = cost, epsilon = stats::sd(rows$y) / 10),
      1e-3
    )
    by_class <- c(poor = 1, fair = 3, good = 0.5)
    found <- ours(rows$grade, cost = cost, weights = by_class[rows$grade])
    expected <- peer(rows$grade, cost = cost, class.weights = by_class)
    reversed <- sub("(.*)/(.*)", "\\2/\\1", colnames(expected))
    expect_within(
      cbind(found, `colnames<-`(-found, sub("(.*)/(.*)", "\\2/\\1", colnames(found))))[, reversed],
      -expected,
      1e-3
    )
  }
  expect_within(ours(nu = 0.2), peer(NULL, type = "one-classification", nu = 0.2), 1e-3)
})

test_that("pairs vote, and coefficients give their decisions", {
  fit <- kernel_svm(grade ~ a + b, rows, k_gaussian(), 1, 3)
  decisions <- predict(fit, at, "decision")
  expect_identical(colnames(decisions), c("fair/poor", "good/poor", "good/fair"))
  sums <- gram(k_gaussian(1), at[c("a", "b")], x[fit$support, ]) %*% coef(fit)
  expect_within(decisions, t(t(sums) + fit$intercepts), 1e-10)
  pair <- kernel_svm(grade ~ a + b, rows, k_gaussian(), 1, 3, subset = grade != "fair")
  expect_within(predict(pair, at, "decision"), decisions[, 2], 1e-3)
  expect_identical(levels(predict(pair, at)), levels(rows$grade))
  expect_equal(unname(predict(pair, at, "prob")[, "fair"]), numeric(30))
  votes <- cbind(
    rowSums(decisions[, 1:2] < 0),
    (decisions[, 1] > 0) + (decisions[, 3] < 0),
    rowSums(decisions[, 2:3] > 0)
  )
  expect_equal(round(predict(fit, at, "score")), votes, ignore_attr = TRUE)
})

test_that("a small memory, many free rows and many predictors give the same machine", {
  many <- ordinary_rows(2400)
  fit <- kernel_svm(y ~ a + b, many, k_exponential(), 0.3, 10, epsilon = 0)
  expect_gt(sum(abs(coef(fit)) < 10), 2048)
  tight <- update(fit, control = kernel_control(memory = 1.9e7))
  expect_within(predict(tight, at), predict(fit, at), 1e-3)
  expect_error(update(fit, control = kernel_control(memory = 1e6)), class = "kernfit_error_memory")
  wide <- kernel_svm(cbind(x, matrix(0, 120, 100)), rows$grade, bandwidth = 1, cost = 3)
  narrow <- kernel_svm(x, rows$grade, bandwidth = 1, cost = 3)
  expect_within(predict(wide, type = "decision"), predict(narrow, type = "decision"), 1e-3)
})

test_that("warm starts and folds give what separate fits do", {
  design <- kernel_svm(grade ~ a + b, rows, bandwidth = 1, cost = 1)$design
  sample <- folded_sample(design, list(unit = 1, tolerance = 1e-6))
  spec <- sample_spec(sample, k_gaussian(1))
  held <- sample$folds == 2
  path <- with_job(kernel_control(), function(job) {
    fit_machines(sample$rows, spec, c(0.1, 1, 10), job, sample$folds)
  })
  y <- sample$design$y
  alone <- kernel_svm(sample$design$x[!held, ], y[!held], bandwidth = 1, cost = 10)
  decisions <- predict(alone, sample$design$x[held, ], "decision")
  own <- list(poor = 1:2, fair = c(1, 3), good = 2:3)[as.integer(y[held])]
  expect_within(
    path$values[held, 5:6],
    t(mapply(function(i, j) decisions[i, j], seq_along(own), own)),
    0.1
  )
})

test_that("tuning finds a fine boundary, whatever the seed and the order", {
  board <- function(count) {
    x <- matrix(stats::runif(2 * count), count)
    list(x = x, y = factor(rowSums(floor(4 * x)) %% 2))
  }
  train <- withr::with_seed(1, board(600))
  test <- withr::with_seed(2, board(2000))
  withr::local_seed(1)
  before <- .Random.seed
  fit <- kernel_svm(train$x, train$y)
  expect_identical(.Random.seed, before)
  error <- mean(predict(fit, test$x) != test$y)
  expect_lt(error, 0.09)
  expect_within(fit$cv_error, error, 0.04)
  expect_identical(fit$tuning$cost[which.min(fit$tuning$score)], fit$cost)
  reversed <- kernel_svm(train$x[600:1, ], train$y[600:1])
  expect_equal(c(bandwidth(reversed), reversed$cost), c(bandwidth(fit), fit$cost))
  listed <- kernel_svm(
    train$x,
    train$y,
    list(k_linear(), k_gaussian()),
    bw_grid(c(0.1, 1)),
    c(1, 100)
  )
  expect_equal(unname(bandwidth(listed)), c(0.1, 0.1))
  expect_setequal(listed$tuning$cost, c(1, 100))
})

test_that("a regression's tuning follows the response's units", {
  fit <- kernel_svm(y ~ a + b, rows)
  expect_lt(sqrt(mean((predict(fit, at) - at$y)^2)), 0.3)
  expect_within(
    (predict(kernel_svm(I(1e6 * y + 1e9) ~ a + b, rows), at) - 1e9) / 1e6,
    predict(fit, at),
    1e-3
  )
  step <- (predict(fit, transform(at, b = b + 1e-6)) - predict(fit, at)) / 1e-6
  expect_within(predict(fit, at, deriv = 1)[, "b"], step, 1e-4)
})

test_that("a regression stays in range across a gap, and a few noisy rows do not tune it", {
  for (seed in 1:6) {
    set.seed(seed)
    x <- c(stats::runif(60, 0, 2), stats::runif(60, 8, 10))
    fit <- kernel_svm(x, sin(3 * x) + stats::rnorm(120, sd = 0.3))
    expect_lt(max(abs(predict(fit, seq(0, 10, 0.1)))), 3)
  }
  skip_if_not_installed("MASS")
  expect_gt(bandwidth(kernel_svm(GAG ~ Age, MASS::GAGurine)), 0.5)
})

test_that("probabilities are calibrated", {
  draw <- function(count, classes) {
    y <- sample(classes, count, TRUE, seq_len(classes))
    x <- cbind(stats::rnorm(count, 1.5 * y), stats::rnorm(count))
    odds <- t(t(outer(x[, 1], 1.5 * seq_len(classes), stats::dnorm)) * seq_len(classes))
    list(x = x, y = factor(y), chances = odds / rowSums(odds))
  }
  for (classes in 2:3) {
    train <- withr::with_seed(1, draw(900, classes))
    test <- withr::with_seed(2, draw(500, classes))
    chances <- predict(kernel_svm(train$x, train$y, bandwidth = 3, cost = 1), test$x, "prob")
    expect_within(rowSums(chances), rep(1, 500), 1e-12)
    # Decisions level off at the margins, so they cannot give the true chances exactly.
    log_loss <- function(chances) -mean(log(chances[cbind(1:500, test$y)]))
    expect_lt(log_loss(chances), log_loss(test$chances) + 0.05)
    expect_within(mean(apply(chances, 1, max)), mean(max.col(chances) == test$y), 0.04)
  }
})

test_that("novelties are about `nu` of ordinary rows, and any in a hole", {
  ring <- function(count) {
    angle <- stats::runif(count, 0, 2 * pi)
    cbind(cos(angle), sin(angle)) * (1 + stats::rnorm(count, sd = 0.1))
  }
  draws <- list(ring, function(count) cbind(stats::rnorm(count)), function(count) {
    matrix(stats::rexp(8 * count), count)
  })
  for (draw in draws) {
    fit <- withr::with_seed(1, kernel_svm(draw(1000)))
    expect_within(mean(predict(fit, withr::with_seed(2, draw(4000)))), 0.055, 0.025)
    expect_lte(mean(fitted(fit)), 0.05)
  }
  fit <- withr::with_seed(1, kernel_svm(~., as.data.frame(ring(1000))))
  new <- data.frame(V1 = c(0, 1, 5, NA), V2 = 0)
  expect_identical(unname(predict(fit, new)), c(TRUE, FALSE, TRUE, NA))
  expect_identical(predict(fit, new, "score") < 0, predict(fit, new))
  expect_output(print(summary(fit)), "novelty.*by the rule.*Flagged")
})

test_that("new levels, missing values and strings are taken as in ridge", {
  gappy <- within(rows, {
    b[class == "high" & seq_along(b) %% 2 == 0] <- NA
    g <- c("u", "v")[1 + (a > 2)]
  })
  fit <- kernel_svm(class ~ a + b + g, gappy, na.action = na.pass)
  expect_equal(nobs(fit), 120)
  expect_identical(as.character(predict(fit, data.frame(a = 3, b = NA_real_, g = "v"))), "high")
  expect_warning(found <- predict(fit, data.frame(a = 1, b = 1, g = "w")), "\"w\"")
  expect_false(anyNA(found))
  words <- data.frame(word = c("aaab", "aaba", "baaa", "bbba", "bbab", "abbb"), y = gl(2, 3))
  fit <- kernel_svm(y ~ word, words, k_spectrum(2), cost = 10)
  expect_identical(as.integer(predict(fit, data.frame(word = c("aaaa", "bbbb")))), 1:2)
  own <- kernel_svm(
    gram(k_gaussian(1), x),
    rows$class,
    k_precomputed(positive_definite = TRUE),
    cost = 1
  )
  expect_within(
    predict(own, type = "decision"),
    predict(kernel_svm(x, rows$class, bandwidth = 1, cost = 1), type = "decision"),
    1e-3
  )
})

test_that("wrong requests are refused by name, and a solver that stops short says so", {
  refuses <- function(pattern, ...) expect_error(kernel_svm(...), pattern, class = "kernfit_error")
  for (cost in list(0, -1, NA_real_, Inf, "a")) {
    refuses("`cost`", x, rows$class, cost = cost)
  }
  refuses("`cost` is for", x, cost = 1)
  refuses("`nu` is for", x, rows$y, nu = 0.1)
  refuses("`nu`", x, nu = 1)
  refuses("`epsilon` is for", x, rows$class, epsilon = 1)
  refuses("one response", x, x)
  refuses("only the class", x, factor(rep("a", 120)))
  refuses("period", x, rows$y, k_periodic())
  refuses("positive definite", x, rows$y, k_box())
  refuses("offset", y ~ a + offset(b), rows)
  expect_warning(kernel_svm(x[1:30, ], rows$class[1:30], k_linear(), cost = 1e12), "duality gap")
})

test_that("every kind of machine is drawn", {
  withr::local_pdf(NULL)
  for (formula in c(grade ~ a + b, class ~ a, y ~ a, ~ a + b, ~a, ~ a + b + y)) {
    fit <- kernel_svm(formula, rows)
    expect_identical(plot(fit), fit)
  }
})

test_that("every cost that is huge gives the hard margin", {
  decisions <- function(cost) {
    predict(kernel_svm(Species ~ ., iris, bandwidth = 1, cost = cost), type = "decision")
  }
  for (cost in c(1e20, 1e300)) {
    expect_within(decisions(cost), decisions(1e6), 1e-3)
  }
})

test_that("a wild response moves neither the tube nor the fit", {
  rows <- withr::with_seed(1, {
    x <- stats::runif(200, 0, 10)
    data.frame(x, y = sin(x) + stats::rnorm(200, sd = 0.1))
  })
  for (wild in c(999, -1e12)) {
    fit <- kernel_svm(y ~ x, within(rows, y[7] <- wild))
    expect_within(fitted(fit), sin(rows$x), 0.15)
  }
})

test_that("a new value in a column that never varied is a novelty", {
  rows <- data.frame(a = stats::qnorm(stats::ppoints(100)), zero = 0, site = "north")
  fit <- kernel_svm(~ a + zero + site, rows)
  new <- data.frame(a = 0, zero = c(0, 1e6, 0), site = c("north", "north", "south"))
  expect_identical(unname(suppressWarnings(predict(fit, new))), c(FALSE, TRUE, TRUE))
})
