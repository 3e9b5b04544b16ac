test_that("estimates, leave-one-out, leverages and weights follow the definition, ties included", {
  withr::local_seed(1)
  x <- round(2 * random_points(120, 2))
  y <- x[, 1] + stats::rnorm(120)
  w <- stats::runif(120, 0.2, 3)
  at <- round(2 * random_points(15, 2))
  for (k in c(1, 6)) {
    fit <- kernel_knn(x, y, w, k = k)
    own <- oracle_distances(x, x, fit$units)
    new <- oracle_knn_weights(oracle_distances(at, x, fit$units), k, w)
    expect_within(predict(fit, at), new %*% y, 1e-12)
    expect_within(smoother_weights(fit, at), new, 1e-12)
    expect_within(fitted(fit), oracle_knn_weights(own, k, w) %*% y, 1e-12)
    expect_within(hatvalues(fit), diag(oracle_knn_weights(own, k, w)), 1e-12)
    diag(own) <- Inf
    expect_within(residuals(fit, "loo"), y - oracle_knn_weights(own, k, w) %*% y, 1e-12)
  }
})

test_that("predictions and cross-validation match FNN", {
  skip_if_not_installed("FNN")
  withr::local_seed(2)
  x <- random_points(300, 3)
  y <- sin(2 * x[, 1]) + stats::rnorm(300, sd = 0.3)
  at <- random_points(20, 3)
  fit <- kernel_knn(x, y, search = "common")
  expect_within(predict(fit, at), FNN::knn.reg(x, at, y, k = fit$k)$pred, 1e-12)
  press <- vapply(1:20, function(k) FNN::knn.reg(x, y = y, k = k)$PRESS, 0)
  expect_within(fit$tuning$score[1:20], press / 300, 1e-12)
  expect_identical(fit$k, which.min(press))

  classes <- factor(y > 0)
  voted <- predict(kernel_knn(x, classes, k = 7, search = "common"), at)
  expect_identical(as.character(voted), as.character(FNN::knn(x, at, classes, k = 7)))
})

test_that("a fit does not depend on units, origin, row order or threads", {
  withr::local_seed(3)
  data <- data.frame(a = sample(20, 200, TRUE), b = sample(9, 200, TRUE), g = gl(4, 50))
  data$y <- sin(data$a / 3) + (data$g == 2) + stats::rnorm(200, sd = 0.3)
  fit <- kernel_knn(y ~ ., data, control = kernel_control(threads = 1))
  moved <- transform(data, a = a * 1e-6, b = b / 10 + 1e6, g = stats::relevel(g, 3))
  expect_equal(fitted(kernel_knn(y ~ ., moved)), fitted(fit))
  expect_equal(predict(kernel_knn(y ~ ., data[200:1, ]), data), fitted(fit))
  expect_identical(
    kernel_knn(y ~ ., data, control = kernel_control(threads = 2))$tuning,
    fit$tuning
  )
})

test_that("a factor response gives class shares", {
  fit <- kernel_knn(Species ~ ., iris)
  shares <- predict(fit, iris, type = "prob")
  expect_identical(colnames(shares), levels(iris$Species))
  expect_equal(unname(rowSums(shares)), rep(1, 150))
  expect_gt(mean(fitted(fit) == iris$Species), 0.95)
  expect_output(print(summary(fit)), "Nearest-neighbour classification of Species")
})

test_that("awkward rows are handled", {
  fit <- kernel_knn(dist ~ speed, cars, k = 5)
  expect_identical(is.na(unname(predict(fit, data.frame(speed = c(5, NA))))), c(FALSE, TRUE))
  expect_length(predict(fit, cars[0, ]), 0)
  wild <- rbind(cars, data.frame(speed = c(1e9, 10.1), dist = 1e9))
  zero_weight <- kernel_knn(dist ~ speed, wild, weights = rep(1:0, c(50, 2)))
  expect_identical(predict(zero_weight, cars), predict(kernel_knn(dist ~ speed, cars), cars))
  shifted <- kernel_knn(I(dist + speed) ~ speed + offset(speed), cars, k = 5)
  expect_equal(fitted(shifted), fitted(fit) + cars$speed)
  expect_message(constant <- kernel_knn(cbind(a = cars$speed, b = 1), cars$dist), "`b` is constant")
  expect_equal(constant$k, kernel_knn(dist ~ speed, cars)$k)
  expect_equal(predict(kernel_knn(1:2, c(3, 5)), 0), 3)
})

test_that("wrong requests name their cause", {
  expect_error(kernel_knn(1:5, 1:5, k = 6), "at most 5", class = "kernfit_error")
  expect_error(kernel_knn(1:5, 1:5, k = 0), "`k`", class = "kernfit_error")
  expect_error(kernel_knn(1:5, 1:5, kk = 2), "Did you mean `k`", class = "kernfit_error")
  expect_error(kernel_knn(1, 1), "at least 2", class = "kernfit_error")
  expect_error(predict(kernel_knn(1:5, 1:5, k = 2), 1, se.fit = TRUE), "no standard errors")
})

test_that("every plot draws", {
  withr::local_pdf(NULL)
  fit <- kernel_knn(dist ~ speed, cars)
  for (which in c("fit", "tuning", "residuals", "weights")) {
    expect_identical(plot(fit, which), fit)
  }
})
