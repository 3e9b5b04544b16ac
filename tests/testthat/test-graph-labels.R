test_that("the solution is the harmonic one, for classes and numbers", {
  withr::local_seed(1)
  for (shape in list(c(80, 2), c(600, 1), c(600, 2), c(600, 20))) {
    x <- random_points(shape[1], shape[2])
    hidden <- -(1:12)
    classes <- replace(gl(6, 1, shape[1]), hidden, NA)
    fit <- label_propagate(x, classes, bandwidth = if (shape[2] == 1) 0.3)
    exact <- oracle_harmonic(edge_matrix(fit), diag(6)[classes, ])
    if (shape[2] > 1) {
      exact <- proportions(t(t(exact) / colSums(exact)^(1 - 12 / shape[1])), 1)
    }
    expect_within(predict(fit, type = "prob"), exact, 1e-6)
    expect_identical(as.integer(fitted(fit)), max.col(exact, "first"))
    values <- replace(1e3 + x[, 1], hidden, NA)
    fit <- label_propagate(x, values, bandwidth = 2)
    exact <- oracle_harmonic(without_loops(oracle_gaussian(x, bandwidth = 2)), values)
    expect_within(fitted(fit), exact, 1e-7)
  }
})

test_that("a long path gives a straight line, within the tolerance", {
  y <- replace(rep(NA, 20001), c(1, 20001), 0:1)
  fit <- label_propagate(0:20000, y, kernel = k_box(1.5))
  expect_within(fitted(fit), 0:20000 / 20000, 1e-6)
})

test_that("weak links and far outliers still carry the labels", {
  withr::local_seed(2)
  x <- rbind(clouds(600, 3, 10), c(1e6, 0))
  y <- replace(rep(NA, 601), c(1, 4, 7), 5)
  y[2] <- 9
  for (bandwidth in list(1, bw_neighbors(40))) {
    rows <- if (is.list(bandwidth)) 1:601 else 1:600
    expect_no_warning(fit <- label_propagate(x[rows, ], y[rows], bandwidth = bandwidth))
    walk <- prop.table(edge_matrix(fit), 1)
    expect_within((walk %*% fitted(fit))[is.na(y[rows])], fitted(fit)[is.na(y[rows])], 1e-7)
    expect_within(fitted(fit), oracle_harmonic(walk, y[rows]), 1e-5)
    expect_true(all(fitted(fit) >= 5 & fitted(fit) <= 9))
  }
})

test_that("one label on each spiral is enough, also for new rows", {
  withr::local_seed(3)
  truth <- factor(c("odd", "even"))[2 - 1:1000 %% 2]
  data <- data.frame(two_spirals(1000), arm = replace(truth, -(1:2), NA))
  data$X1[10] <- NA
  fit <- label_propagate(arm ~ ., data, na.action = na.exclude)
  expect_identical(unname(fitted(fit)), replace(truth, 10, NA))
  new <- data.frame(two_spirals(1000))
  expect_identical(unname(predict(fit, new)), truth)
  expect_identical(colnames(predict(fit, new[1, ], type = "prob")), levels(truth))
  expect_output(print(summary(fit)), "2 given, spread to 997 rows")
})

test_that("a new row is the weighted mean of its links", {
  x <- c(1, 2, 3, 5)
  for (kernel in list(k_gaussian(1), 2 * k_gaussian(1))) {
    fit <- label_propagate(x, c(0, NA, NA, 6), c(1, 2, 1, 3), kernel = kernel)
    links <- stats::dnorm(2.5 - x) * c(1, 2, 1, 3)
    expect_equal(predict(fit, c(2.5, 5)), c(stats::weighted.mean(fitted(fit), links), 6))
  }
  expect_output(print(summary(fit)), "spread")
})

test_that("awkward labels get an answer or a reason", {
  x <- c(1:4, 11:14)
  y <- factor(c("a", NA, NA, "b", NA, NA, NA, NA))
  expect_warning(fit <- label_propagate(x, y, kernel = k_box(1.5)), "NA for 4 rows")
  expect_identical(as.character(fitted(fit)), c("a", "a", "b", "b", rep(NA, 4)))
  expect_warning(expect_true(is.na(predict(fit, 12.5))), "NA for 1 row")
  expect_output(print(summary(fit)), "4 not reached")
  expect_equal(fitted(label_propagate(c(1, 1, 1, 2, 3), c(2, 4, NA, NA, NA))), rep(3, 5))
  expect_equal(fitted(label_propagate(1:3, c(4, 7, 5))), c(4, 7, 5))
  both <- label_propagate(1:3, cbind(a = c(0, NA, 2), b = c(4, NA, 8)))
  expect_equal(fitted(both)[2, ], c(a = 1, b = 6))
  expect_data_error(label_propagate(1:3, rep(NA, 3)), "NA in every row")
  expect_data_error(predict(both, type = "prob"), "factor response")
})

test_that("rare classes in many dimensions are recalled as often as by the nearest label", {
  recalls <- vapply(
    1:5,
    function(seed) {
      withr::local_seed(seed)
      classes <- factor(c(1:4, sample(4, 1496, TRUE, c(0.6, 0.25, 0.1, 0.05))))
      x <- matrix(rnorm(120, sd = 0.55), 4)[classes, ] + random_points(1500, 30)
      rare <- setdiff(which(classes %in% 3:4), 1:40)
      spread <- fitted(label_propagate(x, replace(classes, -(1:40), NA)))
      nearest <- classes[max.col(oracle_gaussian(x, x[1:40, ], 5), "first")]
      c(mean(spread[rare] == classes[rare]), mean(nearest[rare] == classes[rare]))
    },
    numeric(2)
  )
  expect_true(all(recalls[1, ] >= recalls[2, ]))
})
