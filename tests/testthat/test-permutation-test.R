rows <- mixed_rows(60)
x <- as.matrix(rows[c("x", "z")])
centring <- diag(60) - 1 / 60

# The statistic of the data, and the share of permutations that reach it.
by_permutation <- function(statistic) {
  values <- c(statistic(1:60), replicate(199, statistic(sample.int(60))))
  c(values[1], mean(values >= values[1] - 1e-12))
}

expect_test <- function(test, statistic) {
  test <- withr::with_seed(1, test)
  expect_s3_class(test, "htest")
  expect_equal(
    unname(c(test$statistic, test$p.value)),
    withr::with_seed(1, by_permutation(statistic)),
    tolerance = 1e-6
  )
}

test_that("MMD is the distance between the groups' mean embeddings", {
  k <- gram(k_gaussian(c(0.5, 2)), x)
  for (groups in list(rows$g, factor(rows$w > 1))) {
    pairs <- combn(levels(groups), 2, simplify = FALSE)
    sizes <- vapply(pairs, function(pair) prod(table(groups)[pair]), 0)
    expect_test(kernel_test(x, groups, bandwidth = c(0.5, 2), permutations = 199), function(order) {
      distances <- vapply(
        pairs,
        function(pair) {
          u <- prop.table(groups[order] == pair[1]) - prop.table(groups[order] == pair[2])
          sum(u * k %*% u)
        },
        0
      )
      weighted.mean(distances, sizes)
    })
  }
})

test_that("HSIC is the product of the centred kernel matrices, with ties too", {
  k <- centring %*% gram(k_gaussian(1), x) %*% centring
  for (y in list(rows$w, as.double(rows$w > 3))) {
    l <- gram(k_gaussian(2), y)
    expect_test(
      kernel_test(x, y, "independent", bandwidth = list(1, 2), permutations = 199),
      function(order) {
        mean(k * l[order, order])
      }
    )
  }
})

test_that("formulas, two samples, units and missing values give the same test", {
  run <- function(...) {
    withr::with_seed(1, kernel_test(..., permutations = 99))[c("statistic", "p.value")]
  }
  rows <- rows[order(rows$w > 1), ]
  rows$long <- rows$w > 1
  expected <- run(cbind(x, z) ~ long, rows)
  expect_equal(run(rows[!rows$long, c("x", "z")], rows[rows$long, c("z", "x")], "same"), expected)
  expect_equal(run(cbind(1e6 * x + 1e9, z) ~ as.character(long), rbind(rows, NA)), expected)
  expect_equal(run(y ~ x + z, rows), run(c(rows$y, 1), rbind(rows[c("x", "z")], NA), "independent"))
  width <- kernel_test(y ~ g, rows, permutations = 1)$bandwidth
  expect_equal(unname(width), median(dist(rows$y)) / sqrt(2), tolerance = 1e-6)
})

test_that("centres stand in for a large kernel matrix, and the result says so", {
  withr::local_seed(1)
  tests <- function() list(kernel_test(y ~ g, rows), kernel_test(y ~ x, rows))
  exact <- tests()
  local_constants(most_tested_rows = c(same = 10, independent = 10))
  for (pair in Map(list, tests(), exact)) {
    expect_match(pair[[1]]$method, "approximated at rank")
    expect_equal(pair[[1]]$statistic, pair[[2]]$statistic, tolerance = 1e-3)
    expect_within(pair[[1]]$p.value, pair[[2]]$p.value, 0.02)
  }
})

test_that("an unclear request is refused", {
  expect_error(kernel_test(rows$x, rows$y), "`null` must be")
  expect_error(kernel_test(rows$x, rows$y[-1], "independent"), "59 rows")
  expect_error(kernel_test(y ~ x, rows, null = "same"), "one factor")
  expect_error(kernel_test(rows$x, rep("a", 60)), "2 to 100 groups")
  expect_error(kernel_test(y ~ g, rows, kernel = k_box()), "positive definite")
})
