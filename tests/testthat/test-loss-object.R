test_that("every loss's derivatives match differences of its value", {
  rows <- transform(ordinary_rows(12), count = 0:11, w = 1:3)
  cases <- list(
    list(cbind(y, b) ~ a, NULL),
    list(class ~ a, binomial()),
    list(count ~ a + offset(b), poisson()),
    list(grade ~ a, "multinomial")
  )
  for (case in cases) {
    fit <- kernel_ridge(case[[1]], rows, weights = w, family = case[[2]], bandwidth = 1, lambda = 1)
    loss <- as_loss(fit$family)
    data <- loss$rows(fit$design)
    eta <- data$start / 2
    direction <- array(sin(seq_along(eta)), dim(eta))
    change <- function(f) (f(eta + 1e-5 * direction) - f(eta - 1e-5 * direction)) / 2e-5
    found <- loss$derivatives(data, eta)
    expect_equal(
      sum(found$gradient * direction),
      change(function(at) sum(loss$value(data, at))) / 2
    )
    expect_equal(
      found$curvature(direction),
      change(function(at) loss$derivatives(data, at)$gradient),
      ignore_attr = TRUE
    )
  }
})
