# tools/save-fixtures.R writes one file for each format.
files <- list.files(test_path("fixtures"), "^format-", full.names = TRUE)

test_that("today's format has its fixture", {
  expect_true(sprintf("format-%d.rds", fit_format) %in% basename(files))
})

for (file in files) {
  test_that(paste("what was saved in", basename(file), "still predicts, prints and plots"), {
    saved <- readRDS(file)
    expect_equal(gram(saved$kernel, saved$at[c("a", "b")]), saved$gram)
    withr::local_pdf(NULL)
    for (name in names(saved$fits)) {
      fit <- saved$fits[[name]]
      expect_equal(
        allowing_wild_weights(predict(fit, saved$at)),
        saved$predictions[[name]],
        tolerance = 1e-6,
        info = name
      )
      expect_output(print(fit))
      if (inherits(fit, "kernfit")) {
        expect_output(print(summary(fit)))
        expect_silent(plot(fit))
      }
    }
  })
}

test_that("a fit from a newer format is refused by every method", {
  skip_on_cran()
  saved <- readRDS(files[length(files)])
  methods <- public_methods()
  withr::local_pdf(NULL)
  for (fit in saved$fits) {
    fit$format <- fit_format + 1L
    own <- unlist(methods[methods[, 2] %in% class(fit), 3])
    expect_gt(length(own), if (inherits(fit, "kernfit")) 15 else 1)
    others <- c(
      if (inherits(fit, "kernfit_regression")) "smoother_weights",
      if (inherits(fit, "kernel_ridge")) "rkhs_norm"
    )
    for (name in c(own, others)) {
      expect_error(get(name)(fit), "newer kernfit", class = "kernfit_error_format", info = name)
    }
  }
})

for (file in files[!startsWith(basename(files), paste0("format-", fit_format))]) {
  test_that(paste("every method upgrades what was saved in", basename(file)), {
    skip_on_cran()
    methods <- public_methods()
    withr::local_pdf(NULL)
    for (fit in Filter(function(fit) inherits(fit, "kernfit"), readRDS(file)$fits)) {
      upgraded <- upgrade_fit(fit)
      expect_identical(upgrade_fit(upgraded), upgraded)
      for (name in unlist(methods[methods[, 2] %in% class(fit), 3])) {
        answer <- function(fit) {
          run <- function() suppressMessages(suppressWarnings(get(name)(fit)))
          printed <- utils::capture.output(
            value <- tryCatch(withr::with_seed(1, run()), error = conditionMessage)
          )
          list(printed, if (is.atomic(value) || is.data.frame(value)) value)
        }
        expect_identical(answer(fit), answer(upgraded), info = name)
      }
    }
  })
}

test_that("a release's bandwidths, with their hidden kernel, still give its fit", {
  saved <- readRDS(test_path("fixtures", "format-3-e0ea9b2.rds"))
  rows <- ordinary_rows(30)
  again <- list(
    ridge = kernel_ridge(
      y ~ a + b,
      rows,
      bandwidth = saved$bandwidths$ridge,
      lambda = saved$fits$ridge$lambda
    ),
    smooth = kernel_smooth(y ~ a + b, rows, bandwidth = saved$bandwidths$smooth)
  )
  expect_equal(lapply(again, predict, saved$at), saved$predictions[names(again)], tolerance = 1e-6)
})

test_that("an upgrade keeps the rows of weight 0", {
  fit <- kernel_ridge(dist ~ speed, cars, weights = rep(0:1, c(3, 47)))
  old <- replace(fit, c("format", "algorithm"), list(2L, NULL))
  names(old$design)[names(old$design) == "zero_weight"] <- "idle"
  expect_identical(residuals(old), residuals(fit))
})
