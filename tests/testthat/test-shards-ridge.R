# The Nystrom solution at a fit's own centres, by weighted least squares on all the rows.
nystrom_by_hand <- function(fit, x, y, w, at) {
  centres <- fit$map$centres
  columns <- function(x) cbind(1, gram(fit$kernel, x, `colnames<-`(centres, colnames(x))))
  spectrum <- eigen(columns(`colnames<-`(centres, colnames(x)))[, -1], symmetric = TRUE)
  root <- cbind(0, sqrt(fit$lambda * pmax(spectrum$values, 0)) * t(spectrum$vectors))
  shares <- sqrt(w / sum(w))
  solved <- qr.solve(
    rbind(shares * columns(x), root),
    c(shares * y, numeric(nrow(root))),
    tol = 1e-14
  )
  as.vector(columns(at) %*% solved)
}

test_that("a fit over sorted, uneven and empty shards solves the problem of all the rows", {
  local_small_sample()
  data <- wavy_rows(4000)
  shards <- listed_shards(
    data[0, ],
    data[1:7, ],
    NULL,
    data[8:3000, 5:1],
    data.frame(),
    data[3001:4000, ]
  )
  set.seed(1)
  fit <- kernel_ridge(
    y ~ a + b,
    shards,
    weights = w,
    bandwidth = c(0.2, 1),
    lambda = 1e-4,
    rank = 30
  )
  x <- as.matrix(data[c("a", "b")])
  at <- x[seq(1, 4000, 100), ]
  expect_equal(
    unname(predict(fit, at)),
    nystrom_by_hand(fit, x, data$y, data$w, at),
    tolerance = 1e-7
  )
  expect_equal(nobs(fit), 4000)
  expect_lt(nrow(fit$design$x), 510)
  expect_output(print(fit), "4,000 weighted rows in 6 shards")
})

test_that("iterations over shards that are read again each time reach the same solution", {
  local_small_sample()
  data <- wavy_rows(7000)
  reads <- 0
  shards <- kernel_shards(1:7, function(i) {
    reads <<- reads + 1
    data[(i - 1) * 1000 + 1:1000, ]
  })
  fit_once <- function() {
    set.seed(1)
    control <- kernel_control(cg_tolerance = 1e-8)
    kernel_ridge(
      y ~ a + b,
      shards,
      kernel = k_exponential(c(0.3, 1)),
      lambda = 1e-3,
      rank = 610,
      control = control
    )
  }
  kept <- fit_once()
  expect_equal(reads, 7)
  expect_gt(kept$convergence$iterations, 1)
  x <- as.matrix(data[c("a", "b")])
  at <- x[seq(1, 7000, 200), ]
  expect_equal(
    unname(predict(kept, at)),
    nystrom_by_hand(kept, x, data$y, rep(1, 7000), at),
    tolerance = 1e-6
  )

  local_constants(default_room = 60000)
  expect_identical(fit_once()$alpha, kept$alpha)
  expect_gt(reads, 30)
})

test_that("shards that fit in the sample give the fit of the data frame", {
  data <- wavy_rows(300)
  data$b[c(5, 250)] <- NA
  data$w[10:12] <- 0
  data$day <- as.Date("2020-01-01") + seq_len(300) %% 17
  shards <- split_shards(data, data$g == "low")
  stacked <- do.call(rbind, shards$sources)
  formulas <- c(y ~ log(a) + b + g + day, cbind(y, b) ~ a + offset(a / 2), g ~ y + b, y ~ . - w - 1)
  for (formula in formulas) {
    for (solver in c("nystrom", "features")) {
      fit <- function(data) {
        set.seed(2)
        kernel_ridge(
          formula,
          data,
          weights = w,
          subset = a > 0.01,
          solver = solver,
          rank = 20,
          search = "scaled",
          noise = noise_constant()
        )
      }
      expect_equal(predict(fit(shards), data), predict(fit(stacked), data), tolerance = 1e-6)
    }
  }
  expect_output(print(fit(shards), width = 200), "2 rows")
})

test_that("tuning and standard errors allow for the rows that are not in the sample", {
  local_small_sample(2000)
  data <- wavy_rows(12000)
  at <- data.frame(a = 1:9 / 10, b = 0)
  set.seed(1)
  fit <- split_shards(data, data$g) |> kernel_ridge(y ~ a + b, bandwidth = c(0.3, 3), rank = 40)
  expect_lt(max(abs(predict(fit, at) - sin(6 * at$a))), 0.03)
  expect_equal(fit$cv_error, 0.09, tolerance = 0.15)
  whole <- kernel_ridge(y ~ a + b, data, kernel = fit$kernel, lambda = fit$lambda, rank = 40)
  errors <- function(fit) predict(fit, at, se.fit = TRUE)$se.fit
  expect_equal(errors(fit) / errors(whole), rep(1, 9), tolerance = 0.1, ignore_attr = TRUE)
})

test_that("a fit holds no shards, and refuses what needs their rows", {
  local_small_sample()
  data <- wavy_rows(20000)
  shards <- split_shards(data, data$g)
  fit <- kernel_ridge(y ~ a + g, shards, weights = w, bandwidth = 0.3, lambda = 1e-5, rank = 20)
  expect_lt(length(serialize(fit, NULL)), length(serialize(data, NULL)) / 10)
  for (method in list(fitted, residuals, hatvalues, predict, smoother_weights, weights)) {
    expect_error(method(fit), "predict\\(\\)", class = "kernfit_error_unsupported")
  }
  expect_output(print(summary(fit)), "Effective df")
  expect_length(coef(fit), fit$rank + 1)
  withr::local_pdf(NULL)
  for (which in c("fit", "residuals", "spectrum")) {
    expect_identical(plot(fit, which), fit)
  }
  expect_error(plot(fit, "weights"), class = "kernfit_error_unsupported")
})

test_that("what shards cannot serve is refused by name", {
  shards <- split_shards(wavy_rows(60), 1:2)
  refused <- function(code, pattern) expect_error(code, pattern, class = "kernfit_error")
  refused(kernel_ridge(y ~ a, shards, solver = "cg"), "exact solver")
  refused(kernel_ridge(y ~ g, shards, kernel = k_spectrum(2)), "strings")
  refused(kernel_ridge(y ~ a, shards, criterion = cv_folds(groups = ~g)), "`groups`")
  refused(kernel_knn(y ~ a, shards), "`kernel_knn\\(\\)` cannot read")
  refused(kernel_ridge(shards, 1:60), "needs a formula")
  refused(kernel_density(shards), "needs a formula")
})
