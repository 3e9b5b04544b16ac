# Programs that follow the help pages. tools/save-release.R records their values with a release, and
# test-release.R holds every later version to them. Add calls; change none.

released_kernels <- expression(
  k_gaussian(c(1, 2)),
  k_exponential(2),
  k_exponential(2, "manhattan"),
  k_matern(1.5, 1.5),
  k_cauchy(1),
  k_periodic(0.8, 3),
  k_triangular(3),
  k_box(2),
  k_epanechnikov(3),
  k_biweight(3),
  k_tricube(3),
  k_sinc(1),
  k_linear(),
  k_cosine(),
  k_polynomial(3, 1),
  k_series(c(1, 2, 0.5)),
  k_arccos(0.5),
  k_ntk(2, 1),
  k_spline(2, 1),
  k_function(function(x, z) tcrossprod(x, z)^2, TRUE, TRUE),
  k_normalize(k_polynomial(2, 1)),
  k_on(k_gaussian(1), "a") * 2 + exp(k_on(k_cosine(), 2) / 2) * k_matern(2)^2
)

released_ridges <- expression(
  kernel_ridge(y ~ a + b, rows, bandwidth = c(1, 2), lambda = 1e-3),
  kernel_ridge(y ~ a + g + offset(b), rows, w, a > 0.3, bandwidth = 1, lambda = 1e-2),
  kernel_ridge(rows[1:2], rows$y, bandwidth = 0.3, lambda = 0, intercept = FALSE),
  kernel_ridge(y ~ a, rows, kernel = k_spline(), lambda = 1e-3),
  kernel_ridge(y ~ a + b, rows, kernel = k_spline(), lambda = 1e-3),
  kernel_ridge(y ~ a, rows, kernel = k_matern(1, 0.5), lambda = 0.02),
  kernel_ridge(y ~ a + b + g, rows, kernel = k_linear(), lambda = 0.1),
  kernel_ridge(y ~ a + b + g, rows, kernel = k_blend(1, 2.5, 0.5, 2, "tails"), lambda = 0.01),
  kernel_ridge(y ~ a, rows, bandwidth = 1, lambda = 0.01, noise = noise_constant()),
  kernel_ridge(y ~ a, rows, bandwidth = 1, lambda = 0.01, noise = noise_varying(~a)),
  kernel_ridge(y ~ I(a + 2000) + b, rows, kernel = k_linear(), lambda = 0.1),
  kernel_ridge(y ~ I(a + 50) + b, rows, kernel = k_polynomial(2, 1), lambda = 0.1),
  kernel_ridge(y ~ I(a + 50) + b, rows, kernel = k_linear() + k_gaussian(1), lambda = 0.01),
  kernel_ridge(y ~ a + b, rows, kernel = k_box(1), lambda = 0.1, penalty = "coef"),
  kernel_ridge(y ~ a + b, rows, bandwidth = 1, lambda = 1e-3, solver = "cg", control = tight),
  kernel_ridge(y ~ a + b, rows, bandwidth = 1, lambda = 1e-3, rank = 12),
  kernel_ridge(y ~ a + g, rows, bandwidth = 1, lambda = 1e-3, solver = "features", rank = 30),
  kernel_ridge(class ~ a + b, rows, bandwidth = 1, lambda = 0.01, family = binomial()),
  kernel_ridge(cbind(count, 9 - count) ~ a, rows, bandwidth = 1, lambda = 0.1, family = binomial),
  kernel_ridge(count ~ a + b, rows, w, bandwidth = 1, lambda = 0.1, family = "poisson")
)

released_smoothers <- expression(
  kernel_smooth(y ~ a + b, rows, bandwidth = c(0.7, 1)),
  kernel_smooth(y ~ a + g, rows, w, bandwidth = 0.7, degree = 0),
  kernel_smooth(rows["a"], rows$y, kernel = "tricube", bandwidth = bw_neighbors(25), degree = 2),
  kernel_smooth(class ~ a, rows, bandwidth = 1.5, family = binomial()),
  kernel_smooth(count ~ a + offset(log(w)), rows, bandwidth = 1, family = poisson())
)

released_others <- expression(
  predict(kernel_ridge(cbind(y, 100 * b) ~ a, rows, bandwidth = 1, lambda = 0.01), at),
  predict(kernel_ridge(grade ~ a + b, rows, bandwidth = 1, lambda = 0.01), at, "score"),
  predict(
    kernel_ridge(grade ~ a, rows, bandwidth = 1, lambda = 0.1, family = "multinomial"),
    at,
    "prob"
  ),
  predict(
    kernel_ridge(Species ~ ., iris[51:150, ], bandwidth = 1, lambda = 0.1),
    iris[99:102, ],
    "score"
  ),
  predict(
    kernel_smooth(Species ~ ., iris[1:100, ], bandwidth = 2, degree = 0),
    iris[49:52, ],
    "prob"
  ),
  predict(kernel_smooth(y ~ log(a), rows, bandwidth = 0.5), c(1, 2)),
  coef(kernel_ridge(y ~ I(a + 2000) + g, rows, kernel = k_linear(), lambda = 0.1), "primal"),
  rkhs_norm(kernel_ridge(y ~ a + b, rows, bandwidth = 1, lambda = 0.01)),
  rkhs_norm(kernel_ridge(y ~ I(a + 50), rows, kernel = k_polynomial(2, 1), lambda = 0.1)),
  smoother_weights(kernel_ridge(y ~ a, rows, bandwidth = 1, lambda = 0.01), at),
  smoother_weights(kernel_smooth(y ~ a, rows, bandwidth = 1), at),
  predict(
    kernel_ridge(
      y ~ a + g,
      kernel_shards(split(rows, rows$g), identity),
      bandwidth = 1,
      lambda = 1e-3,
      rank = 10
    ),
    at
  ),
  predict(kernel_smooth(y ~ a, kernel_shards(split(rows, rows$g), identity), bandwidth = 0.5), at),
  predict(kernel_density(~a, kernel_shards(split(rows, rows$g), identity), bandwidth = 0.5), at),
  predict(kernel_knn(y ~ a + b, rows, k = 4, search = "scaled"), at),
  predict(kernel_knn(grade ~ a + b, rows, k = 5, search = "common"), at, "prob"),
  predict(kernel_perceptron(class ~ a + b, rows, bandwidth = 1, epochs = 4), at, "score"),
  coef(kernel_perceptron(y ~ a + b, rows, bandwidth = 1, loss = "squared", epochs = 3)),
  predict(kernel_density(~ a + b, rows, w, bandwidth = c(0.5, 0.3)), at, log = TRUE),
  predict(kernel_density(rows$b, bandwidth = 0.3, bounds = c(0, 2)), at$b, "cdf"),
  predict(kernel_density(~ log(w + 9), rows, bandwidth = 0.3), c(10, 11)),
  predict(kernel_density(rows["a"], bandwidth = bw_neighbors(8)), at),
  quantile(kernel_density(rows$a, kernel = k_biweight(1)), c(0.1, 0.5)),
  simulate(kernel_density(~a, rows, bandwidth = 0.5), 3, 1),
  predict(kernel_pca(~ a + b, rows, w, bandwidth = 1, dims = 3), at),
  coef(kernel_pca(~ I(a + 2000) + b, rows, kernel = k_linear())),
  predict(kernel_pca(~ I(a + 50) + b, rows, kernel = k_polynomial(2, 1)), at),
  predict(kernel_pca(~ a + b, rows, bandwidth = 1, rank = 15), at),
  predict(spectral_cluster(~ a + b, rows, k = 2, bandwidth = 0.5), at),
  predict(spectral_embed(~ a + b, rows, bandwidth = 0.7, method = "diffusion"), at),
  predict(label_propagate(label ~ a + b, rows, bandwidth = 0.5), at, "prob"),
  predict(kernel_features(k_matern(1), rows[c("a", "g")], 6), at),
  gram(k_spectrum(2), c("banana", "bandana"), "cabana"),
  gram(k_precomputed(TRUE, TRUE)^2, gram(k_gaussian(1), at$a)),
  bandwidth(k_gaussian(2) + k_periodic(1, 12)),
  bandwidth(kernel_smooth(y ~ a, rows, bandwidth = bw_grid(c(0.01, 0.3, 9)), criterion = "gcv")),
  kernel_ridge(
    y ~ a,
    rows,
    bandwidth = 1,
    lambda = c(1e-3, 9),
    criterion = cv_folds(Inf, ~g)
  )$score,
  names(kernfit_info()),
  predict(
    kernel_smooth(y ~ a, rows, bandwidth = 1, control = kernel_control(1, 1e9, 1e-4, 1e-2, FALSE)),
    at
  ),
  learning_curve(list(line = lm), function(x) x[, 1]^2, 1, c(20, 40), 0.1, 2, 50)$errors,
  average_effects(kernel_ridge(y ~ a + g, rows, bandwidth = 1, lambda = 0.01))$estimate,
  partial_dependence(kernel_smooth(y ~ a + b, rows, bandwidth = 1), "a")$estimate,
  coef(kernel_ridge(y ~ g + k(a, kernel = k_gaussian(1)), rows, lambda = 0.01)),
  fitted(kernel_ridge(y ~ b, rows, bandwidth = 1, lambda = 0.01, noise = noise_ar1(~a, 0.5))),
  fitted(kernel_ridge(y ~ b, rows, bandwidth = 1, lambda = 0.01, noise = noise_groups(~g, 0.3))),
  predict(kernel_ridge(y ~ a, rows, bandwidth = 1, lambda = 0.01, loss = loss_quantile(0.3)), at),
  predict(kernel_smooth(y ~ a, rows, bandwidth = 1, loss = loss_huber(scale = 0.3)), at),
  round(
    predict(
      kernel_svm(class ~ a + b, rows, bandwidth = 1, cost = 2, tolerance = 1e-9),
      at,
      "score"
    ),
    3
  ),
  kernel_test(a ~ class, rows, bandwidth = 1, permutations = 19)$statistic,
  predict(kernel_density(y ~ a, rows, bandwidth = c(0.3, 0.5)), at),
  predict(kernel_density(~b, rows, counts = w, bandwidth = 0.3, transform = "log"), at)
)

# These need the suggested package of that name.
released_with_packages <- expression(
  shiny = class(kernel_explore(y ~ a, rows)),
  dials = unlist(dial_bandwidth(c(-1, 1))$range),
  parsnip = predict(parsnip::fit(kernel_ridge_spec("regression", 0.01, 1), y ~ a, rows), at)$.pred,
  parsnip = predict(parsnip::fit(kernel_svm_spec(cost = 2, bandwidth = 1), class ~ a, rows), at)[[
    1
  ]],
  ggplot2 = ggplot2::layer_data(
    ggplot2::ggplot(rows, ggplot2::aes(a)) + stat_kernel_density(bandwidth = 0.5, n = 8)
  )$density,
  tibble = as.list(generics::tidy(kernel_ridge(y ~ a, rows, bandwidth = 1, lambda = 0.1))),
  tibble = generics::augment(kernel_smooth(y ~ a, rows, bandwidth = 1), at)$.resid
)

# Only the shape of these programs' results is promised. Their values depend on the centres,
# features, order or rows that a seed draws.
depends_on_draws <- function(text) {
  grepl("rank = |kernel_features|kernel_perceptron|simulate|learning_curve", text)
}

shape_of <- function(value) {
  if (is.list(value)) lapply(value, shape_of) else is.finite(value)
}

# Every program, under its own text.
released_programs <- function() {
  each <- function(calls, template) {
    lapply(calls, function(call) do.call(substitute, list(template, list(CALL = call))))
  }
  regression <- quote({
    fit <- CALL
    list(
      predict(fit, at, "response"),
      predict(fit, at, "link", deriv = 1),
      coef(fit),
      fitted(fit),
      residuals(fit, "loo"),
      hatvalues(fit),
      nobs(fit),
      bandwidth(fit)
    )
  })
  kernel <- quote(list(gram(CALL, at[1:2]), is_nonnegative(CALL), is_positive_definite(CALL)))
  fits <- c(released_ridges, released_smoothers)
  stats::setNames(
    c(
      each(released_kernels, kernel),
      each(fits, regression),
      released_others,
      released_with_packages
    ),
    vapply(c(released_kernels, fits, released_others, released_with_packages), deparse1, "")
  )
}

run_released <- function(program) {
  extended <- function(rows) {
    rows$g <- gl(3, 1, nrow(rows), c("u", "v", "w"))
    rows$w <- 1 + seq_len(nrow(rows)) %% 4
    rows$count <- round(abs(2 * rows$y))
    rows
  }
  rows <- extended(ordinary_rows(40))
  data <- list(
    rows = rows,
    at = extended(ordinary_rows(5, seed = 2)),
    tight = kernel_control(cg_tolerance = 1e-10)
  )
  withr::with_seed(1, eval(program, data, globalenv()))
}

# The generic, class and name of every method that users can call.
public_methods <- function() {
  methods <- getNamespaceInfo("kernfit", "S3methods")
  hidden <- setdiff(ls(asNamespace("kernfit")), getNamespaceExports("kernfit"))
  methods[!methods[, 1] %in% hidden, , drop = FALSE]
}

public_arguments <- function() {
  names <- sort(c(getNamespaceExports("kernfit"), unlist(public_methods()[, 3])), method = "radix")
  lapply(mget(names, asNamespace("kernfit")), function(f) as.character(names(formals(f))))
}
