rows <- mixed_rows()
count <- nrow(rows)

test_that("terms are the parts of a Gaussian process with lm()'s linear columns", {
  fit <- kernel_ridge(
    y ~ z * g + k(x) + k(id),
    rows,
    weight,
    bandwidth = 0.3,
    lambda = 0.01,
    noise = noise_constant()
  )
  x <- model.matrix(~ z * g, rows)
  parts <- list(gaussian_matrix(rows$x, rows$x, 0.3), outer(rows$id, rows$id, `==`) + 0)
  k <- parts[[1]] + parts[[2]]
  oracle <- oracle_process(k, x, rows$y, count * 0.01, diag(mean(rows$weight) / rows$weight))
  expect_within(fitted(fit), oracle$smoother %*% rows$y, 1e-7)
  expect_equal(fit$df, oracle$df, tolerance = 1e-6)

  means <- outer(rep(1 / count, count), c(1, numeric(5)))
  # The curve is centred, so the intercept has its mean. Group effects are not.
  centre <- parts[[1]] %*% means
  linear <- oracle$posterior(centre, crossprod(means, centre), diag(6))
  expect_equal(coef(fit, "linear"), setNames(linear$estimates, colnames(x)), tolerance = 1e-6)
  expect_equal(unname(vcov(fit)), linear$covariance, tolerance = 1e-6)
  reach <- qt(0.95, count - oracle$df) * sqrt(linear$covariance[2, 2])
  expect_equal(c(confint(fit, "z", 0.9)), linear$estimates[2] + c(-1, 1) * reach, tolerance = 1e-6)

  terms <- predict(fit, type = "terms", se.fit = TRUE)
  expect_identical(colnames(terms$fit), c("z", "g", "z:g", "k(x)", "k(id)"))
  expect_within(rowSums(terms$fit) + attr(terms$fit, "constant"), fitted(fit), 1e-8)
  for (j in 1:2) {
    centring <- diag(count) - (j == 1) / count
    cross <- parts[[j]] %*% centring
    part <- oracle$posterior(cross, centring %*% cross, matrix(0, 6, count))
    expect_within(terms$fit[, 3 + j], part$estimates, 1e-7)
    expect_within(terms$se.fit[, 3 + j], sqrt(diag(part$covariance)), 1e-6)
    expect_equal(summary(fit)$terms[j, "df"], sum(parts[[j]] * oracle$p), tolerance = 1e-5)
  }
})

test_that("with its curve penalised away, a fit is lm() or glm()", {
  contrasts(rows$g) <- contr.sum(3)
  rows$day <- as.Date("2020-01-01") + rows$time
  rows$grade <- ordered(ceiling(3 * rank(rows$w) / count), 0:3)
  rows$count <- round(exp(rows$y))
  linear <- ~ poly(z, 2) + g * day + grade + I(z > 0) + I(-(z > 0))
  fit <- kernel_ridge(
    update(linear, y ~ . + k(x)),
    rows,
    bandwidth = 1,
    lambda = 1e12,
    noise = noise_constant()
  )
  peer <- lm(update(linear, y ~ .), rows)
  expect_equal(coef(fit), coef(peer), tolerance = 1e-6)
  expect_equal(vcov(fit), vcov(peer), tolerance = 1e-6)
  expect_equal(c(logLik(fit), AIC(fit), BIC(fit)), c(logLik(peer), AIC(peer), BIC(peer)))
  expect_equal(anova(fit)["grade", 2], drop1(peer, test = "F")["grade", 6], tolerance = 1e-6)
  for (family in list(poisson(), Gamma("log"))) {
    fit <- kernel_ridge(
      count + 1 ~ z + offset(x) + k(x),
      rows,
      family = family,
      bandwidth = 1,
      lambda = 1e12
    )
    peer <- glm(count + 1 ~ z + offset(x), family, rows, epsilon = 1e-14)
    expect_equal(
      suppressWarnings(summary(fit))$coefficients[, 1:2],
      coef(summary(peer))[, 1:2],
      tolerance = 1e-3
    )
    expect_equal(logLik(fit), logLik(peer), tolerance = 1e-6, ignore_attr = "nall")
  }
})

test_that("the likelihood of the nodes is that of the rows, and its maximum is found", {
  deviance_at <- function(fit, logs) {
    weights <- vapply(fit$kernel$parts, `[[`, 0, "multiple") * exp(logs[1:2])
    k <- weights[1] *
      gaussian_matrix(rows$x, rows$x, c(bandwidth(fit)) * exp(logs[3])) +
      weights[2] * outer(rows$id, rows$id, `==`)
    oracle_process(k, model.matrix(~ z + g, rows), rows$y, count * fit$lambda)$deviance
  }
  formula <- y ~ z + g + k(x, kernel = k_gaussian()) + k(id)
  exact <- kernel_ridge(formula, rows, criterion = "reml")
  local_constants(curve_node_count = function(parts) 30)
  for (fit in list(exact, kernel_ridge(formula, rows, criterion = "reml"))) {
    expect_lt(deviance_at(fit, numeric(3)) - optim(numeric(3), deviance_at, fit = fit)$value, 0.01)
  }
})

test_that("a random intercept is that of nlme", {
  skip_if_not_installed("nlme")
  fit <- kernel_ridge(y ~ z + g + k(id), rows, criterion = "reml", noise = noise_constant())
  peer <- nlme::lme(y ~ z + g, rows, ~ 1 | id)
  expect_equal(coef(fit), nlme::fixef(peer), tolerance = 1e-3)
  expect_equal(vcov(fit)[-1, -1], vcov(peer)[-1, -1], tolerance = 1e-2)
  expect_warning(new <- predict(fit, transform(rows[1, ], id = "new"), type = "terms"), "never saw")
  expect_within(new[, "k(id)"], 0, 1e-6)
})

test_that("smoking has mgcv's effect on birth weight, in any units and order", {
  skip_if_not_installed("MASS")
  births <- MASS::birthwt
  table <- summary(kernel_ridge(bwt ~ smoke + k(lwt), births))$coefficients
  expect_within(table["smoke", 1], -252, 106 / 4)
  expect_within(table["smoke", 2], 106, 10.6)
  moved <- kernel_ridge(I(bwt / 1000) ~ I(1e6 + smoke) + k(I(1e9 - 454 * lwt)), births[189:1, ])
  expect_equal(1000 * summary(moved)$coefficients[2, 1:2], table["smoke", 1:2], tolerance = 1e-4)
})

test_that("curves by a factor or a number, surfaces and cycles are recovered from many rows", {
  withr::local_seed(2)
  many <- data.frame(
    x = runif(2500),
    z = rnorm(2500),
    a = runif(2500),
    b = runif(2500),
    g = gl(2, 1, 2500)
  )
  recovers <- function(formula, truth, error) {
    many$y <- truth + rnorm(2500, sd = 0.2)
    fit <- kernel_ridge(formula, many)
    expect_lt(sqrt(mean((fitted(fit) - truth)^2)), error)
    fit
  }
  fit <- recovers(y ~ g + k(x, by = g), with(many, ifelse(g == 1, sin(6 * x), 1 + x)), 0.025)
  expect_within(tapply(predict(fit, type = "terms")[, 2], many$g, mean), c(0, 0), 1e-8)
  expect_within(coef(fit), c(0, 1.5), 0.08)
  recovers(y ~ k(x, by = z), with(many, z * cos(4 * x)), 0.02)
  recovers(y ~ k(a, b), with(many, sin(4 * a * b)), 0.03)
  recovers(y ~ k(x) + k(x, kernel = k_periodic()), with(many, x^2 + sin(2 * pi * x / 0.07)), 0.025)
})

test_that("a fit passes back, through its kernel or its bandwidths, and updates", {
  for (formula in list(y ~ z + k(x) + k(w, by = g), y ~ k(x, kernel = k_spline()) + k(x) + k(id))) {
    fit <- kernel_ridge(formula, rows)
    expect_equal(
      fitted(kernel_ridge(formula, rows, kernel = fit$kernel, lambda = fit$lambda)),
      fitted(fit)
    )
    expect_equal(
      fitted(kernel_ridge(formula, rows, bandwidth = bandwidth(fit), lambda = fit$lambda)),
      fitted(fit)
    )
    terms <- predict(fit, type = "terms")
    expect_within(rowSums(terms) + attr(terms, "constant"), fitted(fit), 1e-7)
    moved <- function(by) predict(fit, transform(rows, x = x + by))
    expect_within(predict(fit, deriv = 1)[, "x"], (moved(1e-4) - moved(-1e-4)) / 2e-4, 1e-4)
  }
  expect_equal(formula(fit), formula, ignore_attr = TRUE)
  expect_named(coef(update(fit, . ~ z + k(x), data = rows)), c("(Intercept)", "z"))
  expect_named(coef(kernel_ridge(y ~ . + k(x), rows[c("y", "x", "z")])), c("(Intercept)", "z"))
})

test_that("a named criterion sets lambda", {
  fit <- kernel_ridge(y ~ z + k(x), rows, criterion = "loo")
  error_at <- function(by) {
    mean(
      residuals(
        kernel_ridge(y ~ z + k(x), rows, kernel = fit$kernel, lambda = by * fit$lambda),
        "loo"
      )^2
    )
  }
  expect_equal(fit$cv_error, error_at(1), tolerance = 1e-6)
  expect_lt(error_at(1), min(error_at(0.7), error_at(1.4)))
})

test_that("families and classes tune themselves", {
  skip_if_not_installed("mgcv")
  withr::local_seed(3)
  many <- data.frame(x = runif(500), z = rnorm(500))
  eta <- with(many, z / 2 + 1.5 * sin(5 * x))
  many$y <- rbinom(500, 1, plogis(eta))
  fit <- kernel_ridge(y ~ z + k(x), many, family = binomial())
  peer <- mgcv::gam(y ~ z + s(x), binomial(), many, method = "REML")
  expect_within(fitted(fit), fitted(peer), 0.06)
  expect_equal(vcov(fit)[2, 2], vcov(peer)[2, 2], tolerance = 0.05)
  expect_warning(
    kernel_ridge(z > 0 ~ z + k(x), many, family = binomial()),
    class = "kernfit_warning_separation"
  )
  many$class <- cut(eta + rlogis(500) / 4, 3)
  classes <- kernel_ridge(class ~ z + k(x), many, family = "multinomial")
  expect_gt(mean(fitted(classes) == many$class), 0.75)
  expect_identical(dim(coef(classes)), c(2L, 3L))
})

test_that("what cannot be a term is refused by name", {
  refuses <- function(formula, pattern, ...) {
    expect_error(kernel_ridge(formula, rows, ...), pattern, class = "kernfit_error")
  }
  refuses(y ~ s(x), "write `k\\(\\)`")
  refuses(y ~ te(x, z), "write `k\\(\\)`")
  refuses(y ~ k(x):g, "by itself")
  refuses(y ~ k(x + z), "commas")
  refuses(y ~ k(x, bs = "cr"), "must list variables")
  refuses(y ~ k(x, by = x), "one other")
  refuses(y ~ k(x, kernel = k_box()), "not positive definite")
  refuses(y ~ z + k(x), "above 0", lambda = 0)
  expect_error(kernel_smooth(y ~ k(x), rows), "need `kernel_ridge")
  expect_error(vcov(kernel_ridge(y ~ x, rows)), "needs a fit with terms")
  fit <- kernel_ridge(y ~ g + k(x), rows)
  expect_error(predict(fit, data.frame(g = "d", x = 0)), "new level \"d\"")
  local_constants(most_nodes = 10)
  refuses(y ~ z + k(id), "noise_groups")
})

test_that("a function named k or s is still called", {
  k <- s <- function(x) x^2
  expect_message(fit <- kernel_ridge(y ~ k(x) + s(z), rows, bandwidth = 1, lambda = 1), "named `k`")
  expect_equal(
    fitted(fit),
    fitted(kernel_ridge(y ~ I(x^2) + I(z^2), rows, bandwidth = 1, lambda = 1))
  )
})

test_that("each term has a panel, a tidy row or a test", {
  fit <- kernel_ridge(y ~ g + log(w) + k(x) + k(id), rows)
  withr::local_pdf(NULL)
  par(mfrow = c(1, 5))
  plot(fit)
  expect_identical(par("mfg")[2], 4L)
  expect_output(print(summary(fit)), "Linear terms.*log\\(w\\).*Kernel terms.*k\\(id\\)")
  skip_if_not_installed("generics")
  skip_if_not_installed("tibble")
  table <- generics::tidy(fit, "linear", conf.int = TRUE)
  expect_equal(cbind(table$conf.low, table$conf.high), unname(confint(fit)))
})

test_that("many rows take fewer centres, and too few are reported", {
  formula <- y ~ z + k(x, kernel = k_matern(0.3)) + k(w, kernel = k_exponential(1))
  exact <- kernel_ridge(formula, rows, lambda = 1e-3)
  local_constants(most_spanned_rows = 10, most_pivoted_rows = 60, most_spanning_centres = 8)
  expect_warning(
    kernel_ridge(formula, rows, lambda = 1e-3),
    class = "kernfit_warning_approximation"
  )
  expect_equal(fitted(kernel_ridge(formula, rows, lambda = 1e-3, solver = "direct")), fitted(exact))
  smooth <- function(...) kernel_ridge(y ~ k(x) + k(z), rows, bandwidth = 1, lambda = 0.01, ...)
  expect_within(fitted(smooth(rank = 80)), fitted(smooth(solver = "direct")), 1e-3)
})

test_that("a curve does not follow overdispersed counts, and has their dispersion", {
  withr::local_seed(1)
  x <- runif(200)
  counts <- rpois(200, exp(1 + sin(6 * x))) * rbinom(200, 1, 0.5)
  fit <- kernel_ridge(counts ~ k(x), family = poisson())
  expect_lt(fit$df, 12)
  expect_gt(fit$noise$dispersion, 2)
})

test_that("a formula without an intercept has a coefficient for every level", {
  for (formula in c(len ~ 0 + supp + k(dose), len ~ supp + k(dose, kernel = k_spline()) - 1)) {
    fit <- kernel_ridge(formula, ToothGrowth)
    expect_equal(coef(fit), c(suppOJ = 20.66333, suppVC = 16.96333), tolerance = 1e-5)
    expect_equal(model.matrix(fit), model.matrix(~ 0 + supp, ToothGrowth))
  }
})

test_that("model.matrix() has the linear columns, and tidy() their coefficients", {
  fit <- kernel_ridge(y ~ z * g + k(x), rows)
  expect_equal(model.matrix(fit), model.matrix(~ z * g, rows))
  expect_equal(model.matrix(fit, rows[3:5, ]), model.matrix(~ z * g, rows[3:5, ]))
  expect_error(model.matrix(kernel_ridge(y ~ x, rows)), "needs a fit with terms")
  skip_if_not_installed("generics")
  expect_identical(generics::tidy(fit)$estimate, unname(coef(fit)))
  expect_true("lambda" %in% generics::tidy(fit, "tuning")$parameter)
})
