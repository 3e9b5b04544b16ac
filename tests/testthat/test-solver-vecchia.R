# Weighted rows, of which some share a place, with noise that grows along `a`.
field_rows <- function(count, seed = 1) {
  withr::with_seed(seed, {
    rows <- data.frame(a = runif(count), b = runif(count), w = 0.3 + rexp(count))
    rows[1:10, c("a", "b")] <- rows[11:20, c("a", "b")]
    rows$y <- sin(5 * rows$a) + abs(rows$b - 0.5) + rnorm(count, sd = 0.05 + 0.4 * rows$a^2)
    rows
  })
}

field_fit <- function(rows, solver, ..., kernel = k_matern(c(0.4, 0.7), 1.5), lambda = 1e-3) {
  kernel_ridge(y ~ a + b, rows, kernel = kernel, lambda = lambda, solver = solver, ...)
}

test_that("with every row for a neighbour, the fit is the exact one", {
  rows <- field_rows(120)
  new <- data.frame(a = c(0.1, 0.5, 1.4, rows$a[1]), b = c(0.9, 0.4, -0.2, rows$b[1]))
  kernels <- list(
    k_exponential(0.5),
    2 * k_gaussian(0.5) + k_on(k_linear(), "a") + k_periodic(1, 0.7) * k_matern(2),
    k_blend(0.2, 2.5, stretch = 8, warp = "tails", broad = 3),
    k_spline()
  )
  for (kernel in kernels) {
    fits <- list(
      kernel_ridge(y ~ a + b, rows, weights = w, kernel = kernel, lambda = 1e-3),
      kernel_ridge(
        y ~ a + b,
        rows,
        weights = w,
        kernel = kernel,
        lambda = 1e-3,
        solver = "vecchia",
        rank = 120
      )
    )
    expect_identical(fits[[2]]$solver, "vecchia")
    same <- function(ask, tolerance = 1e-7) {
      expect_equal(ask(fits[[2]]), ask(fits[[1]]), tolerance = tolerance)
    }
    same(function(fit) predict(fit, new, se.fit = TRUE, interval = "prediction"))
    same(function(fit) predict(fit, new[1:3, ], deriv = 1), 1e-4)
    same(function(fit) smoother_weights(fit, new))
    same(function(fit) residuals(fit, "loo"))
    same(hatvalues)
    same(coef)
    same(rkhs_norm)
  }
})

test_that("it follows the textbook formula on every instruction set, with any intercept", {
  data <- ridge_data(90)
  for (intercept in c(TRUE, FALSE)) {
    expected <- oracle_ridge(data$x, data$y, 0.8, 0.01, data$new, data$w, intercept)
    for_each_simd(function() {
      fit <- kernel_ridge(
        data$x,
        data$y,
        data$w,
        bandwidth = 0.8,
        lambda = 0.01,
        intercept = intercept,
        solver = "vecchia",
        rank = 500
      )
      expect_within(predict(fit, data$new), expected, 1e-9)
    })
  }
})

test_that("it interpolates, classifies, and fits several responses", {
  rows <- field_rows(400)
  through <- field_fit(rows, "vecchia", kernel = k_exponential(0.5), lambda = 0, rank = 20)
  expect_within(fitted(through), ave(rows$y, rows$a), 1e-8)
  expect_true(all(is.finite(predict(through, rows[1:30, ] + 0.01, interval = "confidence"))))
  both <- kernel_ridge(
    cbind(y, 100 * w) ~ a + b,
    rows,
    bandwidth = 0.3,
    lambda = 1e-3,
    solver = "vecchia"
  )
  one <- kernel_ridge(y ~ a + b, rows, bandwidth = 0.3, lambda = 1e-3, solver = "vecchia")
  expect_equal(fitted(both)[, 1], fitted(one))
  flowers <- kernel_ridge(Species ~ ., iris, solver = "vecchia", rank = 30)
  expect_gt(mean(predict(flowers, iris) == iris$Species), 0.95)
  expect_equal(unname(rowSums(predict(flowers, iris[1:3, ], type = "prob"))), rep(1, 3))
})

test_that("groups are left out whole", {
  data <- ridge_data(60)
  groups <- rep(1:12, 5)
  fit <- kernel_ridge(
    data$x,
    data$y,
    bandwidth = 0.8,
    lambda = 0.01,
    intercept = FALSE,
    solver = "vecchia",
    rank = 60
  )
  found <- in_job(function(job) ridge_left_out(fit, job, groups)$residuals)
  expected <- oracle_left_out(data$x, data$y, 0.8, 0.01, rep(1, 60), groups, intercept = FALSE)
  expect_within(c(found), expected, 1e-9)
})

test_that("a prediction is continuous, and depends on no other row, order or thread", {
  rows <- subset(field_rows(3000), (a - 0.5)^2 + (b - 0.5)^2 > 0.02)
  fit <- field_fit(rows, "vecchia", lambda = 1e-5, rank = 30)
  along <- function(count) data.frame(a = seq(0.2, 0.8, length.out = count), b = 0.47)
  line <- along(4001)
  found <- predict(fit, line, se.fit = TRUE)
  expect_lt(max(abs(diff(found$fit, differences = 2)) / found$se.fit[-(1:2)]), 0.1)
  # A jump would stay as the steps shrink.
  steps <- vapply(c(2001, 16001), function(count) max(abs(diff(predict(fit, along(count))))), 0)
  expect_lt(steps[2], steps[1] / 3)
  some <- c(3000, 7, 2001)
  expect_identical(predict(fit, line[some, ]), found$fit[some])
  shuffled <- field_fit(
    rows[rev(seq_len(nrow(rows))), ],
    "vecchia",
    lambda = 1e-5,
    rank = 30,
    control = kernel_control(threads = 1)
  )
  expect_equal(predict(shuffled, line[some, ]), found$fit[some], tolerance = 1e-10)
})

test_that("a few dozen neighbours come close to the exact fit, across a gap too", {
  rows <- subset(field_rows(1500), (a - 0.5)^2 + (b - 0.5)^2 > 0.04)
  new <- expand.grid(a = 1:9 / 10, b = 1:9 / 10)
  kernel <- k_exponential(1)
  exact <- predict(field_fit(rows, "direct", kernel = kernel, lambda = 2e-5), new, se.fit = TRUE)
  fit <- field_fit(rows, "vecchia", kernel = kernel, lambda = 2e-5)
  near <- predict(fit, new, se.fit = TRUE)
  expect_lt(max(abs(near$fit - exact$fit) / exact$se.fit), 0.3)
  expect_equal(near$se.fit, exact$se.fit, tolerance = 0.03)
  expect_output(print(fit), "Vecchia; approximate, from 64 neighbours")
  expect_equal(coef(fit), coef(field_fit(rows, "direct", kernel = kernel, lambda = 2e-5)))
})

test_that("close rows are pooled where the noise needs more than a few neighbours", {
  withr::local_seed(1)
  x <- runif(20000)
  y <- sin(40 * x) + rnorm(20000)
  fit_by <- function(...) kernel_ridge(x, y, bandwidth = 0.05, lambda = 1 / 20000, ...)
  at <- 1:99 / 100
  exact <- predict(fit_by(solver = "nystrom", rank = 100), at, se.fit = TRUE)
  distance <- function(fit) sqrt(mean(((predict(fit, at) - exact$fit) / exact$se.fit)^2))
  pooled <- fit_by(solver = "vecchia")
  plain <- fit_by(solver = "vecchia", rank = pooled$rank)
  expect_lt(distance(pooled), 0.5)
  expect_gt(distance(plain), 1)
  expect_output(print(plain), "the approximation limits the fit")
  expect_false(any(grepl("limits", capture.output(print(pooled)))))
})

test_that("the likelihood has the exact one's value and gradient, and its own otherwise", {
  rows <- field_rows(150)
  fit <- kernel_ridge(cbind(y, w) ~ a + b, rows, weights = w, bandwidth = 1, lambda = 1)
  design <- fit$design
  columns <- design$recipe$columns
  kernels <- list(
    2 * k_matern(c(0.4, 0.7)) + 0.3 * k_exponential(c(0.1, 0.2)) * k_periodic(c(1, 2), c(0.4, 3)),
    k_blend(c(0.1, 0.2), 1.5, stretch = c(5, 7), broad = 2),
    k_blend(c(0.3, 0.2), Inf, steps = 0.4, stretch = c(2, 1))
  )
  in_job(function(job) {
    for (kernel in kernels) {
      model <- with_kernel(with_response(fit, design), kernel, design)
      by_neighbors <- function(neighbors) {
        local_constants(likelihood_sizes = function(...) list(neighbors = neighbors, rows = Inf))
        engine <- vecchia_engine(model, neighborhoods(model, design, "all", job), job)
        function(kernel, mu) engine_likelihood(engine, kernel, mu, design)
      }
      exact <- engine_likelihood(dense_engine(model, design, job), kernel, 0.1, design)
      expect_equal(
        by_neighbors(150)(kernel, 0.1)[c("value", "gradient")],
        exact[c("value", "gradient")]
      )
      few <- by_neighbors(12)
      table <- kernel_parameters(kernel, columns)
      values <- c(table$value, 0.1)
      score_at <- function(values) {
        tried <- with_parameters(kernel, columns, values[-length(values)], table$role)
        few(tried, values[length(values)])$value
      }
      moved <- which(c(table$role, "lambda") != "period")
      differences <- vapply(
        moved,
        function(j) {
          step <- 1e-5 * (seq_along(values) == j)
          (score_at(values * exp(step)) - score_at(values * exp(-step))) / 2e-5
        },
        0
      )
      found <- few(kernel, 0.1)
      expect_equal(found$gradient[moved], differences, tolerance = 1e-6)
      expect_gt(min(eigen(found$curvature)$values), -1e-10)
    }
  })
})

test_that("each row is scored once, after its neighbours", {
  withr::local_seed(1)
  for (count in c(1, 5, 97, 2000)) {
    space <- neighbor_space(
      kernel_spec(k_gaussian(1), plain_columns(2)),
      round(random_points(count, 2), 1)
    )
    blocks <- in_job(function(job) neighbor_blocks(space, 10, Inf, job))
    expect_identical(sort(blocks$own), seq_len(count))
    sizes <- diff(blocks$own_starts)
    block_of <- rep(seq_along(sizes), sizes)[order(blocks$own)]
    listed_in <- rep(seq_along(sizes), diff(blocks$starts))
    needs <- unique(cbind(listed_in, block_of[blocks$rows])[
      listed_in != block_of[blocks$rows],
      ,
      drop = FALSE
    ])
    waiting <- seq_along(sizes)
    repeat {
      ready <- setdiff(waiting, needs[needs[, 2] %in% waiting, 1])
      if (length(ready) == 0) {
        break
      }
      waiting <- setdiff(waiting, ready)
    }
    expect_length(waiting, 0)
  }
})

test_that("what neighbours cannot do is refused, with the way out", {
  rows <- field_rows(40)
  refused <- function(code, pattern) expect_error(code, pattern, class = "kernfit_error")
  refused(field_fit(rows, "vecchia", kernel = k_linear()), "has none.*k_matern")
  refused(kernel_ridge(y > 0 ~ a, rows, family = binomial(), solver = "vecchia"), "\"nystrom\"")
  refused(field_fit(rows, "vecchia", penalty = "coef"), "`penalty")
  refused(kernel_ridge(y ~ a, split_shards(rows, 1:2), solver = "vecchia"), "\"nystrom\"")
  refused(kernel_ridge(1:4000, sin(1:4000), solver = "vecchia", rank = 3500), "at most 3,000")
})
