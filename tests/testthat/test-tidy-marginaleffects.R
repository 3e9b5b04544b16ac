test_that("marginaleffects has the fits' own estimates and errors", {
  skip_if_not_installed("marginaleffects")
  # It counts on an operator that base R has from 4.4.
  if (!exists("%||%", globalenv())) {
    withr::local_environment(list(`%||%` = `%||%`), name = "operator", warn.conflicts = FALSE)
  }
  rows <- mixed_rows(40)
  rows$high <- as.integer(rows$y > 0.3)
  fits <- list(
    kernel_ridge(y ~ g + k(x), rows, noise = noise_groups(~id, 0.3)),
    kernel_ridge(high ~ x + g, rows, family = binomial(), bandwidth = 1, lambda = 0.01),
    kernel_smooth(y ~ x + g, rows, bandwidth = c(0.3, 0.7))
  )
  for (fit in fits) {
    fit <- marginaleffects::set_modeldata(fit, rows)
    own <- predict(fit, rows[1:3, ], se.fit = TRUE)
    found <- marginaleffects::predictions(fit, newdata = rows[1:3, ])
    expect_equal(found$estimate, unname(own$fit))
    expect_equal(found$std.error, unname(own$se.fit), tolerance = 1e-2)
    slopes <- marginaleffects::avg_slopes(fit, variables = c("g", "x"))
    expect_equal(slopes$estimate, average_effects(fit, c("g", "x"))$estimate, tolerance = 0.01)
  }
})
