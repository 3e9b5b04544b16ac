quick_fit <- function(formula, shards, ...) {
  kernel_ridge(formula, shards, ..., bandwidth = 1, lambda = 1e-3, rank = 10)
}

test_that("kernel_shards() checks its arguments and reads nothing", {
  expect_error(kernel_shards(character(), read.csv), "`sources`", class = "kernfit_error_argument")
  expect_error(kernel_shards(cars, identity), "`sources`", class = "kernfit_error_argument")
  expect_error(kernel_shards("a.csv"), "`read`", class = "kernfit_error_argument")
  expect_output(print(kernel_shards(1:3, stop)), "3 shards")
})

test_that("the sample is even, and holds every level and extreme", {
  local_small_sample(1000)
  data <- wavy_rows(30000)
  data$g[12345] <- "rare"
  data$class <- factor(ifelse(seq_len(30000) == 20001, "lone", "usual"), c("usual", "lone"))
  design <- quick_fit(
    class ~ a + b + g,
    split_shards(data, findInterval(data$a, c(0.001, 0.01, 0.7)))
  )$design
  expect_lt(max(abs(design$x[, 1] - ppoints(nrow(design$x)))), 0.01)
  expect_equal(range(design$x[, 2]), range(data$b))
  expect_equal(design$recipe$variables[[3]]$levels, c("high", "low", "mid", "rare"))
  expect_equal(c(table(design$y))["lone"], c(lone = 1))
  many <- quick_fit(y ~ a, split_shards(data[1:6000, ], rep(1:250, each = 24)))
  expect_equal(nobs(many), 6000)
  expect_lt(abs(nrow(many$design$x) - 1001), 2)
})

test_that("levels are agreed, however each shard declares them", {
  data <- wavy_rows(90)
  fit <- function(shards, formula = y ~ b + g) {
    set.seed(1)
    predict(quick_fit(formula, shards), data)
  }
  parts <- unname(split(data, findInterval(data$a, c(0.3, 0.8))))
  with_each <- function(change) {
    kernel_shards(parts, function(part) replace(part, "g", list(change(part$g))))
  }
  expect_equal(fit(with_each(factor)), fit(data))
  expect_equal(fit(with_each(factor), g ~ b + y), fit(data, g ~ b + y))
  expect_equal(fit(with_each(identity), y ~ factor(a > 0.5)), fit(data, y ~ factor(a > 0.5)))
  expect_error(fit(with_each(ordered)), "ordered factor `g`", class = "kernfit_error_data")
  ranks <- c("low", "mid", "high")
  data$g <- ordered(data$g, ranks)
  expect_equal(
    fit(with_each(function(g) ordered(g, if (g[1] == "mid") ranks else g[1]))),
    fit(data)
  )
})

test_that("a shard with a missing or retyped column is named", {
  data <- wavy_rows(40)
  b <- data$b
  refused <- function(second, pattern, formula = y ~ a + b) {
    expect_error(
      quick_fit(formula, listed_shards(good = data, "{bad}" = second)),
      pattern,
      class = "kernfit_error_data"
    )
    expect_error(
      quick_fit(formula, listed_shards(second, data)),
      "[Ss]hard 1",
      class = "kernfit_error_data"
    )
  }
  refused(data[-2], "shard 2 \\(\"\\{bad\\}\"\\): it lacks the column `b`, and has `a`")
  refused(data[-1], "shard 2.*lacks the column `a`", y ~ log(a))
  refused(data[-2], "Shard 2.*lacks the column `b`", y ~ .)
  refused(
    transform(data, b = as.character(b)),
    "`b` is numeric in shard 1.*text or a factor in shard 2"
  )
  refused(transform(data, y = Inf), "shard 2.*infinite")
  refused(as.matrix(data), "shard 2.*data frame")
  expect_error(
    quick_fit(y ~ a, kernel_shards("gone.csv", function(file) stop("no such file"))),
    "gone.csv.*no such file"
  )
  expect_equal(
    nobs(quick_fit(
      y ~ a + b,
      listed_shards(transform(data, b = NA), data, transform(data, b = 1L))
    )),
    80
  )
})

test_that("terms that look at other rows are refused by name", {
  data <- wavy_rows(60)
  shards <- split_shards(data, 1:2)
  for (term in c(
    "poly(a, 2)",
    "scale(a)",
    "I(a - mean(a))",
    "cut(a, 3)",
    "rank(b)",
    "I(a/max(a))"
  )) {
    expect_error(quick_fit(reformulate(term, "y"), shards), term, fixed = TRUE)
  }
  expect_error(kernel_ridge(y ~ a, shards, subset = a > median(a)), "median(a)", fixed = TRUE)
  expect_error(kernel_ridge(y ~ a, shards, weights = w / sum(w)), "sum(w)", fixed = TRUE)
  expect_error(kernel_ridge(y ~ a, shards, subset = 1:5), "1:5", fixed = TRUE)
  data$year <- rep(1:2, 30)
  expect_error(
    quick_fit(y ~ I(year - mean(year)), split_shards(data, data$year)),
    "mean(year)",
    fixed = TRUE
  )
  power <- 2
  expect_equal(nobs(quick_fit(y ~ poly(a, power, raw = TRUE) + cut(b, c(-9, 0, 9)), shards)), 60)
})

test_that("no rows, missing values, large shards and changing shards get a clear error", {
  data <- wavy_rows(40)
  expect_error(
    quick_fit(y ~ a, listed_shards(data[0, ], NULL)),
    "has no rows",
    class = "kernfit_error_data"
  )
  gaps <- listed_shards(transform(data, a = NA_real_))
  expect_data_error(quick_fit(y ~ a + b, gaps), "no values in `a`")
  expect_data_error(quick_fit(y ~ b + a, transform(data, a = NA)), "no values in `a`")
  blank <- transform(data, y = NA_real_)
  expect_data_error(quick_fit(y ~ b, listed_shards(blank, blank)), "no values in `y`")
  expect_error(quick_fit(y ~ a, gaps, na.action = na.fail), "shard 1.*missing values")
  small <- kernel_control(memory = 1000)
  expect_error(
    quick_fit(y ~ a, listed_shards(data), control = small),
    "smaller shards",
    class = "kernfit_error_memory"
  )
  local_constants(default_room = 0)
  seed <- 0
  drifting <- kernel_shards(1, function(i) wavy_rows(40, seed <<- seed + 1))
  expect_error(
    quick_fit(y ~ a, drifting),
    "shard 1: its rows have changed",
    class = "kernfit_error_data"
  )
})

test_that("a reader's random numbers do not move the caller's", {
  simulated <- kernel_shards(1:2, function(i) {
    set.seed(i)
    data.frame(a = runif(50))
  })
  set.seed(7)
  before <- .Random.seed
  kernel_density(~a, simulated, bandwidth = 0.1)
  expect_identical(.Random.seed, before)
})

test_that("a reader that draws random numbers has a stream for each shard, in every pass", {
  seen <- list()
  read <- function(i) {
    rows <- data.frame(x = stats::rnorm(300))
    seen[[length(seen) + 1]] <<- rows$x
    rows
  }
  # With this budget no shard is kept, so each is read again.
  local_constants(default_room = 0)
  fit <- function(seed) {
    withr::with_seed(seed, kernel_density(~x, kernel_shards(1:3, read), bandwidth = 1))
  }
  fit(1)
  expect_identical(seen[4:6], seen[1:3])
  expect_identical(anyDuplicated(unlist(seen[1:3])), 0L)
  expect_identical(predict(fit(1), 0), predict(fit(1), 0))
  expect_false(predict(fit(2), 0) == predict(fit(1), 0))
})
