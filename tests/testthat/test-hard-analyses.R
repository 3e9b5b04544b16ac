# Data as users have it, through the analyses that test-hard-inputs.R's fitters do not reach.

data <- transform(ordinary_rows(), time = 1:48, site = gl(8, 6, labels = letters[1:8]))

ridge_of <- function(formula, rows, ...) {
  kernel_ridge(formula, rows, bandwidth = 1, lambda = 0.01, ...)
}

# Each gives numbers from the response `y`, the predictors `a` and `b`, and perhaps others.
analyses <- list(
  terms = function(rows) fitted(kernel_ridge(y ~ b + k(a), rows)),
  anova = function(rows) anova(kernel_ridge(y ~ k(b) + k(a), rows))[["Pr(>Q)"]],
  serial = function(rows) fitted(ridge_of(y ~ a + b, rows, noise = noise_ar1(~time, 0.4))),
  clustered = function(rows) {
    fit <- kernel_smooth(y ~ a + b, rows, bandwidth = 1, noise = noise_groups(~site))
    predict(fit, rows[1:3, ], se.fit = TRUE)$se.fit
  },
  varying = function(rows) {
    predict(ridge_of(y ~ a + b, rows, noise = noise_varying(~b)), rows[1:3, ], se.fit = TRUE)$se.fit
  },
  effects = function(rows) average_effects(ridge_of(y ~ a + b, rows), "b")$std.error,
  dependence = function(rows) partial_dependence(ridge_of(y ~ a + b, rows), "b")$estimate,
  draws = function(rows) simulate(ridge_of(y ~ a + b, rows), 2, seed = 1)[1:3, 2],
  independence = function(rows) kernel_test(y ~ a + b, rows, permutations = 19)$statistic,
  conditional = function(rows) fitted(kernel_density(y ~ a + b, rows, bandwidth = 1)),
  novelty = function(rows) {
    fit <- kernel_svm(~ y + a + b, rows, bandwidth = 1, nu = 0.3, tolerance = 1e-9)
    predict(fit, rows[1:3, ], "score")
  }
)

for (name in names(analyses)) {
  numbers <- function(rows) withr::with_seed(1, as.double(analyses[[name]](rows)))

  test_that(paste0(name, ": untidy rows give the tidy result"), {
    tidy <- numbers(data)
    expect_true(length(tidy) > 0 && all(is.finite(tidy)))
    gaps <- transform(data[1:2, ], b = c(NA, 1), y = c(0, NA), time = 49:50)
    variants <- list(
      missing = rbind(data, gaps),
      columns = cbind(extra = "x", rev(data)),
      characters = transform(data, site = as.character(site)),
      unused = transform(data, site = factor(site, c("z", rev(levels(site))))),
      dates = transform(data, time = .Date(time + 1e4))
    )
    if (requireNamespace("tibble", quietly = TRUE)) {
      variants$tibble <- tibble::as_tibble(data)
    }
    for (variant in names(variants)) {
      expect_equal(numbers(variants[[variant]]), tidy, tolerance = 1e-6, info = variant)
    }
    whole <- transform(data, a = round(8 * a) / 8)
    late <- transform(whole, a = .POSIXct(1.7e9 + a, "UTC"))
    expect_equal(numbers(late), numbers(whole), tolerance = 1e-4)
  })

  test_that(paste0(name, ": awkward rows give numbers, or say why not"), {
    awkward <- list(
      tied = transform(data, a = round(a), b = round(b), y = round(y)),
      constant = transform(data, a = 3),
      flat = transform(data, y = 1),
      outlier = transform(data, a = replace(a, 48, 1e6)),
      few = data[1:4, ]
    )
    for (rows in awkward) {
      expect_sound(function() tryCatch(numbers(rows), kernfit_error_data = function(error) 0))
    }
  })

  test_that(paste0(name, ": bad rows are refused by name"), {
    expect_data_error(numbers(transform(data, a = replace(a, 5, Inf))), "`a`")
    expect_data_error(numbers(transform(data, y = replace(y, 5, Inf))), "`y`")
    expect_data_error(numbers(data[0, ]), "no rows")
  })
}

test_that("a bad response is called by its own name", {
  rows <- transform(cars, dist = replace(dist, 3, Inf))
  expect_data_error(kernel_smooth(dist ~ speed, rows), "response `dist`")
  expect_data_error(kernel_ridge(log(dist - 2) ~ speed, cars), "response `log(dist - 2)`")
  expect_data_error(kernel_smooth(dist ~ speed, kernel_shards(list(rows), identity)), "`dist`")
  expect_data_error(kernel_smooth(rows$speed, rows$dist), "response `y`")
})
