# Data as users have it, and wrong requests, through every fitter. Known values that belong to one
# estimator are in its own tests.

data <- ordinary_rows()
at <- ordinary_rows(7, seed = 2)

test_every_fitter("timestamps keep their digits", function(entry) {
  whole <- function(rows) transform(rows, a = round(8 * a) / 8)
  late <- function(rows) transform(whole(rows), a = .POSIXct(1.7e9 + a, "UTC"))
  expect_same_fit(fit_fixed(entry, whole(data)), fit_fixed(entry, late(data)), whole(at), late(at))
})

test_every_fitter("far points and extreme bandwidths give numbers", function(entry) {
  expect_true(all(is.finite(numbers_at(fit_fixed(entry, data), data.frame(a = 1000, b = -1e6)))))
  if ("bandwidth" %in% names(entry$fixed)) {
    for (bandwidth in c(1e-8, 1e8)) {
      expect_sound(function() numbers_at(fit_fixed(entry, data, bandwidth = bandwidth), data))
    }
  }
})

test_every_fitter("`newdata` is matched by name, and keeps its missing values", function(entry) {
  fit <- fit_fixed(entry, data)
  plain <- numbers_at(fit, at)
  expect_identical(numbers_at(fit, cbind(extra = "x", rev(at))), plain)
  expect_equal(numbers_at(fit, at[3, ]), plain[3, , drop = FALSE])
  expect_equal(NROW(predict(fit, at[0, ])), 0)
  gap <- numbers_at(fit, transform(at, b = replace(b, 2, NA)))
  expect_equal(gap[-2, ], plain[-2, ])
  expect_true(all(is.na(gap[2, ]) & !is.nan(gap[2, ])))
  expect_error(predict(fit, at["a"]), "`b`", class = "kernfit_error_data")
  expect_error(predict(fit, transform(at, b = "1")), "`b`", class = "kernfit_error_data")
})

test_every_fitter("formulas and tables are read as lm() reads them", function(entry) {
  plain <- fit_fixed(entry, data)
  renamed <- function(rows) stats::setNames(rows, replace(names(rows), 1, "a b"))
  ticked <- fit_fixed(entry, renamed(data), terms = "`a b` * b")
  expect_same_fit(plain, ticked, at, renamed(at))
  expect_same_fit(plain, fit_fixed(entry, data[c("a", "b", entry$response)], terms = "."), at)
  raised <- function(rows) transform(rows, a = exp(a))
  expect_same_fit(plain, fit_fixed(entry, raised(data), terms = "log(a) + b"), at, raised(at))

  basis <- stats::poly(data$a, 2)
  expanded <- function(rows) transform(rows, a = predict(basis, a)[, 1], b = predict(basis, a)[, 2])
  polynomial <- fit_fixed(entry, data, terms = "poly(a, 2)")
  expect_same_fit(fit_fixed(entry, expanded(data)), polynomial, expanded(at), at)

  gappy <- rbind(transform(data[1, ], b = NA), data)
  excluded <- fit_fixed(entry, gappy, na.action = stats::na.exclude)
  expect_same_fit(plain, excluded, at)
  expect_identical(which(!stats::complete.cases(fitted(excluded))), 1L)

  whole <- function(rows, as) transform(rows, a = as(round(a)))
  doubles <- fit_fixed(entry, whole(data, as.double))
  for (as in list(as.integer, .Date)) {
    expect_same_fit(doubles, fit_fixed(entry, whole(data, as)), whole(at, as.double), whole(at, as))
  }
  skip_if_not_installed("tibble")
  expect_same_fit(plain, fit_fixed(entry, tibble::as_tibble(data)), at, tibble::as_tibble(at))
})

test_every_fitter("a factor's coding does not matter", but = "density", function(entry) {
  coded <- function(rows, as) transform(rows, g = as(ifelse(b > 1, "TRUE", "FALSE")))
  fit <- function(as) fit_fixed(entry, coded(data, as), terms = "a + g")
  plain <- fit(factor)
  withr::local_options(contrasts = c("contr.sum", "contr.poly"))
  for (as in list(identity, as.logical, function(g) stats::relevel(factor(g), "TRUE"))) {
    expect_same_fit(plain, fit(as), coded(at, factor), coded(at, as))
  }
})

test_every_fitter("a new level is predicted, with one warning", but = "density", function(entry) {
  fit <- fit_fixed(
    entry,
    transform(data, g = c("u", "v"), h = c("p", "p", "q")),
    terms = "a + g + h"
  )
  new <- data.frame(a = 1, g = c("u", "100%s", "other"), h = c("p", "r", "r"))
  said <- capture_warnings(predict(fit, new))
  expect_length(said, 1)
  expect_match(said, "\"100%s\" and \"other\" of `g`; \"r\" of `h`", fixed = TRUE)
  values <- suppressWarnings(numbers_at(fit, new))
  expect_true(all(is.finite(values)))
  expect_equal(values[1, ], numbers_at(fit, new[1, ])[1, ])
  expect_equal(values[2, ], values[3, ])
})

test_every_fitter(
  "`na.action` in predict() and a string as formula work as in lm()",
  function(entry) {
    fit <- fit_fixed(entry, data)
    gap <- transform(at, b = replace(b, 2, NA))
    expect_identical(predict(fit, gap, na.action = na.pass), predict(fit, gap))
    expect_identical(predict(fit, gap, na.action = "na.omit"), predict(fit, at[-2, ]))
    expect_data_error(predict(fit, gap, na.action = na.fail), "missing values")
    expect_data_error(predict(fit, at, na.action = 3), "`na.action`")
    shift <- 0
    arguments <- c(
      list(paste(entry$response, "~ I(a + shift) + b"), data),
      entry$always,
      entry$fixed
    )
    expect_same_fit(fit, withr::with_seed(1, do.call(entry$name, arguments)), at)
  }
)

test_every_fitter("constant and equal columns give a fit", function(entry) {
  padded <- transform(data, same = a, constant = 3)
  fit <- fit_fixed(entry, padded, terms = "a + b + same + constant")
  expect_true(all(is.finite(numbers_at(fit, padded))))
  expect_true(all(is.finite(numbers_at(fit_tuned(entry, padded, terms = "a + b + same"), padded))))
  if (entry$name %in% c("kernel_smooth", "kernel_ridge")) {
    expect_message(fit <- fit_tuned(entry, padded, terms = "a + b + constant"), "`constant`")
    expect_identical(bandwidth(fit)[["constant"]], Inf)
  }
})

# Nearest neighbours and graphs choose no bandwidth in the predictors' units.
adaptive <- c("local_neighbors", "knn", "cluster", "embed", "labels")

test_every_fitter(
  "copies, ties and an outlier leave a sensible bandwidth",
  but = adaptive,
  function(entry) {
    chosen <- function(rows) {
      unname(bandwidth(suppressWarnings(fit_tuned(entry, rows, terms = "a"))))
    }
    usual <- chosen(data)
    awkward <- list(
      twice = rbind(data, data),
      rounded = transform(data, a = round(a)),
      outlier = rbind(data, transform(data[1, ], a = 1e6))
    )
    for (name in names(awkward)) {
      expect_gt(chosen(awkward[[name]]), min(usual, 1) / 5, label = name)
    }
    expect_lt(chosen(awkward$outlier), 5 * usual)
  }
)

tied_values <- list(c(rep(3, 7), 8), c(rep(0, 8), 1, 2), rep(5, 4), 1:3, 1:2)

# Equal rows show a density no scale, and are one node of a graph.
need_variety <- c("density", "cluster", "embed", "labels")

test_every_fitter("heavy ties and few rows give a fit", function(entry) {
  for (values in tied_values) {
    rows <- transform(data[seq_along(values), ], a = values)
    rows$class <- rows$label <- gl(2, 1, nrow(rows))
    rows$grade <- gl(3, 1, nrow(rows))
    work <- function() numbers_at(fit_tuned(entry, rows, terms = "a"), rows)
    if (entry$id %in% need_variety && all(values == 5)) {
      expect_error(work(), "equal|1 distinct row", class = "kernfit_error_data")
    } else {
      expect_sound(work)
    }
  }
  expect_error(fit_tuned(entry, data[1, ]), class = "kernfit_error")
})

test_that("a spline takes heavy ties and few rows", {
  for (values in tied_values) {
    expect_sound(function() {
      fitted(kernel_ridge(values, data$y[seq_along(values)], kernel = "spline"))
    })
  }
})

test_every_fitter("wild rows of weight 0 change nothing", function(entry) {
  wild <- rbind(transform(data[1:3, ], a = 1e9, y = -1e9), data)
  weights <- rep(0:1, c(3, nrow(data)))
  weighted <- fit_tuned(entry, wild, weights = weights)
  expect_same_fit(fit_tuned(entry, data), weighted, at, tolerance = 1e-12)
  expect_identical(weights, rep(0:1, c(3, nrow(data))))
  expect_equal(nobs(weighted), nrow(data))
})

test_every_fitter("bad input is refused by name", function(entry) {
  refuses <- function(pattern, rows = data, ...) {
    expect_error(fit_fixed(entry, rows, ...), pattern, fixed = TRUE, class = "kernfit_error")
  }
  refuses("`a`", transform(data, a = replace(a, 5, Inf)))
  refuses("`data` has no rows", data[0, ])
  refuses("`weights`", weights = replace(rep(1, nrow(data)), 5, -1))
  refuses("`weights`", weights = numeric(nrow(data)))
  refuses("`bandwith`", bandwith = 2)
  refuses("`na.action`", n = 512)
  if (entry$id != "knn") {
    refuses("Did you mean `bandwidth`?", bw = 2)
  }
  if (is.null(entry$response)) {
    refuses("`offset()`", terms = "a + offset(b)")
  }
  for (name in names(entry$fixed)) {
    do.call(refuses, c(list(paste0("`", name, "`")), stats::setNames(list(-1), name)))
  }
  if (entry$needs == "nonnegative") {
    refuses("can be negative", kernel = k_linear())
    refuses("can be negative", kernel = k_sinc())
  } else if (entry$needs == "definite") {
    refuses("not positive definite", kernel = k_box())
  }
})

test_every_fitter("users' names stay text", function(entry) {
  names <- c("{stop(\"x\")}", "100%s")
  rows <- stats::setNames(data, c(names, names(data)[-(1:2)]))
  fit <- fit_tuned(entry, rows, terms = paste0("`", names, "`", collapse = " + "))
  expect_output(print(fit), toString(names), fixed = TRUE)
  expect_error(predict(fit, rows[-1]), names[1], fixed = TRUE)
  withr::local_pdf(NULL)
  expect_silent(plot(fit))
})

test_every_fitter("a plot takes a colour or a factor as `col`", function(entry) {
  withr::local_pdf(NULL)
  for (terms in c("a", "a + b")) {
    fit <- suppressWarnings(fit_fixed(entry, data, terms = terms), classes = "kernfit_warning")
    expect_silent(plot(fit, col = "red"))
    expect_silent(plot(fit, col = data$class))
  }
})

test_every_fitter("a method that a fit lacks says so", function(entry) {
  fit <- fit_fixed(entry, data)
  for (method in c(coef, residuals, hatvalues, simulate)) {
    expect_gt(length(tryCatch(method(fit), kernfit_error_unsupported = conditionMessage)), 0)
  }
})

test_every_fitter("a forked child gets the parent's bits", function(entry) {
  skip_on_os("windows")
  refit <- function(...) numbers_at(fit_fixed(entry, ordinary_rows(400)), at)
  parent <- refit()
  expect_identical(parallel::mclapply(1:2, refit, mc.cores = 2), list(parent, parent))
})
