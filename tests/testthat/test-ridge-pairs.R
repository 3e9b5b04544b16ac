# Every pair of options either fits and finds a known truth, or is refused by `ridge_exclusions`.

rows <- withr::with_seed(1, {
  rows <- data.frame(x = runif(150), z = runif(150, -1, 1), time = 1:150, id = gl(30, 5), o = 0)
  rows$eta <- 1.5 * sin(5 * rows$x) + rows$z
  transform(
    rows,
    y = eta + rnorm(150, sd = 0.4),
    count = rpois(150, exp(eta + 1.5)),
    class = cut(eta + rlogis(150) / 4, c(-Inf, -0.7, 0.7, Inf)),
    weight = runif(150, 0.7, 1.3)
  )
})

# The arguments of each option, and its `names` in the table of exclusions.
option <- function(..., names = NULL) list(arguments = list(...), names = names)
options <- list(
  surface_term = option(terms = "k(x, z)", names = "terms"),
  terms = option(terms = c("z", "k(x)", "(1 | id)"), names = c("terms", "components")),
  poisson = option(response = "count", family = poisson(), names = "family"),
  multinomial = option(
    response = "class",
    family = "multinomial",
    names = c("family", "multinomial")
  ),
  huber = option(loss = loss_huber(), names = "loss"),
  median = option(loss = loss_quantile(), names = "loss"),
  varying = option(noise = noise_varying(), names = "varying"),
  ar1 = option(noise = noise_ar1(~time), names = "correlated"),
  groups = option(noise = noise_groups(~id), names = "correlated"),
  both = option(noise = noise_varying() + noise_ar1(~time), names = c("varying", "correlated")),
  reml = option(criterion = "reml", names = "reml"),
  gcv = option(criterion = "gcv"),
  folds = option(criterion = cv_folds(5, ~id)),
  coef = option(penalty = "coef", names = "coef"),
  metric = option(search = "metric", names = "metric"),
  scaled = option(search = "scaled"),
  cg = option(solver = "cg", names = c("cg", "exact")),
  nystrom = option(solver = "nystrom"),
  features = option(solver = "features", names = "features"),
  vecchia = option(solver = "vecchia", names = "vecchia"),
  rank = option(rank = 60, names = "rank"),
  kernels = option(kernel = list(k_gaussian(), k_matern())),
  lambda = option(lambda = 1e-3),
  weights = option(weights = rows$weight)
)

is_excluded <- function(names) {
  any(vapply(ridge_exclusions, function(row) row[[1]] %in% names && any(row[[2]] %in% names), NA))
}

fit_pair <- function(arguments) {
  formula <- reformulate(arguments$terms %||% c("x", "z"), arguments$response %||% "y")
  arguments[c("terms", "response")] <- NULL
  withr::with_seed(1, do.call(kernel_ridge, c(list(formula, rows), arguments)))
}

expect_truth <- function(fit) {
  if (is.factor(fit$design$y)) {
    return(expect_gt(mean(fitted(fit) == cut(rows$eta, c(-Inf, -0.7, 0.7, Inf))), 0.8))
  }
  found <- predict(fit, rows, type = "link", se.fit = TRUE)
  errors <- found$fit - rows$eta - 1.5 * identical(fit$family$family, "poisson")
  expect_lt(sqrt(mean(errors^2)), 0.22)
  expect_within(log(sqrt(mean(errors^2) / mean(found$se.fit^2))), 0, log(2.5))
  expect_output(print(summary(fit)))
}

for (pair in utils::combn(names(options), 2, simplify = FALSE)) {
  arguments <- do.call(c, unname(lapply(options[pair], `[[`, "arguments")))
  if (!anyDuplicated(names(arguments))) {
    test_that(paste(pair, collapse = " with "), {
      skip_on_cran()
      if (is_excluded(unlist(lapply(options[pair], `[[`, "names")))) {
        expect_error(fit_pair(arguments), "cannot take", class = "kernfit_error_argument")
      } else {
        expect_truth(fit_pair(arguments))
      }
    })
  }
}
