oracle_spectrum <- function(x, z, length) {
  pieces <- function(text) {
    starts <- seq_len(max(0, nchar(text) - length + 1))
    substr(rep(text, length(starts)), starts, starts + length - 1)
  }
  unname(outer(x, z, Vectorize(function(a, b) sum(outer(pieces(a), pieces(b), `==`)))))
}

test_that("k_spectrum() counts shared substrings", {
  withr::local_seed(1)
  x <- c(random_strings(40), "", "a", "\u00e9t\u00e9 \u00e9t\u00e9", "\u00e8t\u00e8")
  z <- c(random_strings(5), x[3], iconv("\u00e9t\u00e9", "UTF-8", "latin1"))
  for (length in c(1, 3, 6)) {
    expect_equal(gram(k_spectrum(length), x), oracle_spectrum(x, x, length))
    expect_equal(gram(k_spectrum(length), factor(x), z), oracle_spectrum(x, z, length))
  }
  many <- random_strings(450)
  values <- gram(k_normalize(k_spectrum()), many)
  expect_equal(diag(values), rep(1, 450))
  expect_gt(min(eigen(values, TRUE, TRUE)$values), -1e-10)
  expect_equal(gram(k_spectrum(), many)[440:450, 1:5], oracle_spectrum(many[440:450], many[1:5], 3))
})

test_that("k_spectrum() composes with kernels of other columns, and refuses numbers", {
  data <- data.frame(a = c("abab", "baba", "abc"), b = c("xy", "xyz", "yz"), size = 1:3)
  kernel <- k_on(k_spectrum(2), c("a", "b")) * k_on(k_gaussian(1), "size")
  text <- oracle_spectrum(data$a, data$a, 2) + oracle_spectrum(data$b, data$b, 2)
  expect_equal(gram(kernel, data), text * oracle_gaussian(1:3))
  expect_data_error(gram(k_spectrum(), data), "`size` is not")
  expect_data_error(gram(k_spectrum(), c("abc", NA)), "missing values")
  expect_data_error(gram(k_spectrum(), "abc", 1), "must be")
})

test_that("k_function() keeps the contract", {
  gaussian <- k_function(oracle_gaussian, TRUE, TRUE)
  expect_kernel_contract(gaussian, \(x, z) exp(-sum((x - z)^2) / 2), TRUE, TRUE, smooth = FALSE)
  linear <- k_normalize(k_function(tcrossprod, positive_definite = TRUE))
  cosine <- function(x, z) sum(x * z) / sqrt(sum(x^2) * sum(z^2))
  expect_kernel_contract(linear, cosine, FALSE, TRUE, smooth = FALSE)
})

test_that("a function sees lists, text, matrices and data frames", {
  sets <- list(1:3, 2:6, NULL, c(1, 6), 1:3)
  expect_equal(gram(k_sets(), sets), shared_members(sets, sets))
  expect_equal(gram(k_sets(), sets, list(6, 1:2)), shared_members(sets, list(6, 1:2)))
  lengths <- k_function(function(x, z) outer(nchar(x), nchar(z)))
  expect_equal(gram(lengths, c("bb", "a"), "cccc"), cbind(c(8, 4)))
  expect_equal(gram(k_function(function(x, z) outer(x, z, pmin)), 1:3), outer(1:3, 1:3, pmin))
  mixed <- k_function(function(x, z) outer(x$size, z$size) + outer(x$kind, z$kind, `==`))
  data <- mixed_data()
  expect_equal(gram(mixed, data), gram(k_linear(), data[c("size", "kind")]))
  expect_data_error(gram(k_gaussian(1), sets), "only `k_function()`")
})

test_that("a function's own errors and warnings come through intact", {
  failing <- function(x, z) {
    if (max(x) == 1000 && nrow(x) != 128) {
      stop(errorCondition("{mine} 100%s", class = "my_error"))
    }
    tcrossprod(x, z)
  }
  error <- expect_error(gram(k_function(failing), 1:1000), class = "my_error")
  expect_identical(conditionMessage(error), "{mine} 100%s")
  noisy <- function(x, z) {
    if (nrow(z) == 1) {
      warning("careful")
    }
    tcrossprod(x, z)
  }
  expect_warning(gram(k_function(noisy), 1:3, 2), "careful")
})

test_that("wrong shapes, values and claims are explained", {
  refused <- function(f, words, ...) expect_data_error(gram(k_function(f, ...), 1:5, 1:2), words)
  refused(function(x, z) sum(x) * sum(z), "must return a numeric matrix of 5 by 5")
  refused(function(x, z) tcrossprod(z, x), "of size 2 by 5")
  refused(function(x, z) matrix("a", nrow(x), nrow(z)), "numeric matrix")
  refused(function(x, z) 1 / abs(outer(x, z, `-`)), "not finite")
  refused(function(x, z) outer(x, z, `-`), "not symmetric")
  refused(function(x, z) cos(outer(x, z, `-`)), "declared non-negative", nonnegative = TRUE)
  refused(function(x, z) abs(outer(x, z, `-`)) <= 1, "eigenvalue -0.7321", positive_definite = TRUE)
  expect_data_error(k_function(function(x) x), "two sets")
  expect_data_error(k_function("f"), "`f` must be a function")
  expect_data_error(require_positive_definite(k_function(outer), "f"), "positive_definite = TRUE")
})

test_that("k_precomputed() reads its matrix", {
  withr::local_seed(1)
  x <- random_points(400, 2)
  z <- random_points(3, 2)
  values <- oracle_gaussian(x)
  kernel <- k_precomputed(TRUE, TRUE)
  expect_equal(gram(kernel, values), values)
  expect_equal(gram(kernel^2, values, oracle_gaussian(z, x)), oracle_gaussian(x, z)^2)
  expect_data_error(gram(kernel, values[, -1]), "square matrix")
  expect_data_error(gram(kernel, values, values[, -1]), "400 training rows")
  expect_data_error(gram(kernel, replace(values, 2, NA)), "not finite")
  expect_data_error(gram(kernel, replace(values, 399, 2)), "not symmetric")
  expect_warning(
    expect_data_error(gram(kernel, 1 - diag(3)), "declared positive definite"),
    class = "kernfit_warning_distances"
  )
  expect_data_error(gram(k_normalize(kernel), values, values[1:2, ] / 2), "among the new rows")
  expect_data_error(gram(kernel + k_linear(), values), "precomputed matrix")
})
