# The calls that tools/fuzz.R makes. Most arguments are valid, so that calls get past the checks.

pick <- function(options) options[[sample.int(length(options), 1)]]

chance <- function(share) stats::runif(1) < share

nonsense <- expression(
  NULL,
  NA,
  NaN,
  Inf,
  -1,
  0,
  0.5,
  1e300,
  "a",
  numeric(),
  1:2,
  list(),
  TRUE,
  sum
)

usual_columns <- expression(rnorm(n), runif(n), rexp(n), seq_len(n), round(rnorm(n)))

odd_numbers <- expression(
  rep(1, n),
  rnorm(n) * 1e150,
  rnorm(n) * 1e300,
  rnorm(n) * 1e-150,
  rnorm(n) * 1e-310,
  1e15 + seq_len(n),
  replace(rnorm(n), n, 1e12),
  replace(numeric(n), n, 1),
  exp(20 * rnorm(n)),
  rep_len(0:1, n),
  replace(rnorm(n), n %/% 2, NA),
  replace(rnorm(n), n, Inf),
  rep(NA, n)
)

odd_types <- expression(
  sample(letters[1:3], n, TRUE),
  factor(seq_len(n)),
  factor(rep("a", n), c("a", "b")),
  ordered(sample(4, n, TRUE)),
  runif(n) > 0.5,
  .Date(1e4 + seq_len(n)),
  .POSIXct(1.7e9 + runif(n), "UTC"),
  as.difftime(runif(n), units = "hours"),
  complex(real = runif(n)),
  I(as.list(runif(n))),
  I(matrix(rnorm(2 * n), n, 2))
)

odd_column <- function() {
  pick(pick(list(usual_columns, usual_columns, usual_columns, odd_numbers, odd_types)))
}

odd_bandwidth <- function() pick(expression(0.5, 1, 3, 1e-8, 1e8, 1e-300, 1e300, Inf))

odd_kernel <- function(depth = 0) {
  if (depth < 3 && chance(0.2)) {
    part <- function() odd_kernel(depth + 1)
    return(switch(
      sample.int(7, 1),
      call("+", part(), part()),
      call("*", part(), part()),
      call("*", pick(c(2, 1e-200, 1e200)), part()),
      call("^", part(), pick(c(2, 3, 40))),
      call("exp", part()),
      call("k_normalize", part()),
      call("k_on", part(), pick(list(1, "a", 2)))
    ))
  }
  if (chance(0.7)) {
    names <- c("exponential", "matern", "cauchy", "triangular", "box", "tricube", "sinc")
    name <- paste0("k_", if (chance(0.4)) "gaussian" else pick(names))
    return(as.call(c(as.name(name), if (chance(0.3)) odd_bandwidth())))
  }
  pick(expression(
    k_linear(),
    k_cosine(),
    k_polynomial(3, 1),
    k_series(c(1, 0, 2)),
    k_periodic(period = 2),
    k_periodic(),
    k_gaussian() + k_linear(),
    k_exponential(metric = "manhattan"),
    k_matern(metric = "sphere"),
    k_blend(broad = 2),
    k_arccos(),
    k_ntk(2),
    k_spline(),
    k_spline(3),
    k_spectrum(1)
  ))
}

odd_arguments <- function() {
  list(
    kernel = list(odd_kernel(), odd_kernel(), call("list", odd_kernel(), odd_kernel())),
    bandwidth = c(
      odd_bandwidth(),
      odd_bandwidth(),
      expression(bw_grid(c(0.1, 1, 10)), bw_neighbors(), bw_neighbors(3))
    ),
    weights = expression(runif(n), rpois(n, 1), exp(50 * rnorm(n)), replace(numeric(n), n, 1)),
    degree = 0:3,
    k = c(1, 2, 5, 1000),
    dims = c(1, 3, 1000),
    rank = c(1, 5, 50, 700),
    epochs = c(1, 3),
    lambda = expression(0, 1e-300, 1e-6, 1, 1e300, c(0, 0.01, 1)),
    intercept = FALSE,
    family = expression(binomial(), poisson(), Gamma("log"), gaussian(), "multinomial"),
    criterion = expression("loo", "gcv", "aicc", "reml", "lscv", "normal", cv_folds(3)),
    penalty = "coef",
    solver = c("direct", "cg", "nystrom", "features", "vecchia"),
    search = c("common", "scaled", "each", "metric"),
    loss = expression(
      "hinge",
      "logistic",
      "squared",
      loss_huber(),
      loss_quantile(),
      loss_quantile(c(0.9, 0.01))
    ),
    cost = expression(1e-300, 1, 1e6, 1e300, c(0.1, 1, 10)),
    epsilon = c(0, 1, 1e300),
    nu = c(1e-9, 0.5, 1),
    noise = expression(
      noise_constant(),
      noise_varying(),
      noise_varying(~b),
      noise_ar1(~b),
      noise_ar1(~ a | class, 0.999),
      noise_groups(~c),
      noise_groups(~class, 0.5)
    ),
    transform = "log",
    counts = expression(rpois(n, 2), runif(n)),
    permutations = c(1, 19),
    null = c("same", "independent"),
    method = "diffusion",
    bounds = expression(c(0, Inf), c(-10, 10), c(0, 1)),
    control = expression(
      kernel_control(threads = 1),
      kernel_control(memory = 1e5),
      kernel_control(tolerance = 0.5, cg_tolerance = 0.5),
      kernel_control(tolerance = 1e-300, cg_tolerance = 1e-300)
    )
  )
}

responses <- c(
  kernel_smooth = "y",
  kernel_smooth = "y",
  kernel_ridge = "y",
  kernel_ridge = "y",
  kernel_ridge = "y",
  kernel_knn = "y",
  kernel_perceptron = "class",
  kernel_svm = "class",
  label_propagate = "label",
  kernel_svm = "",
  kernel_test = "class",
  kernel_density = "y",
  kernel_density = "",
  kernel_pca = "",
  spectral_cluster = "",
  spectral_embed = ""
)

odd_fit <- function() {
  chosen <- responses[sample.int(length(responses), 1)]
  response <- if (nzchar(chosen) && chance(0.2)) pick(c("y", "class", "cbind(y, y)")) else chosen
  sides <- c("a", "a", "a + b", "a + b + c")
  if (names(chosen) == "kernel_ridge" && chance(0.3)) {
    sides <- c("k(a)", "b + k(a)", "k(a) + k(b, c)", "class + k(a, by = class)", "b * c + k(a)")
  }
  formula <- str2lang(paste(response, "~", pick(sides)))
  options <- odd_arguments()
  known <- intersect(names(options), names(formals(getS3method(names(chosen), "default"))))
  given <- known[stats::runif(length(known)) < ifelse(known == "kernel", 0.5, 0.22)]
  arguments <- lapply(options[given], function(values) pick(if (chance(0.06)) nonsense else values))
  source <- if (chance(0.06)) quote(kernel_shards(list(data[0, ], data), identity)) else quote(data)
  as.call(c(as.name(names(chosen)), formula, source, arguments))
}

# Only calls for which the fit has a method.
odd_methods <- function(fit) {
  name <- as.character(fit[[1]])
  if (name == "kernel_test") {
    return(expression(print(fit), fit$p.value, fit$statistic))
  }
  regression <- expression(
    predict(fit, new, se.fit = TRUE),
    predict(fit, new, interval = "prediction"),
    predict(fit, new, deriv = 1),
    predict(fit, new, type = "prob"),
    residuals(fit, type = "loo"),
    hatvalues(fit),
    smoother_weights(fit, new),
    plot(fit, "tuning"),
    plot(fit, "se"),
    plot(fit, "residuals"),
    plot(fit, "weights"),
    predict(fit, new, type = "terms"),
    predict(fit, new, interval = "simultaneous"),
    as.matrix(average_effects(fit)[c("estimate", "std.error")]),
    partial_dependence(fit)$estimate,
    as.matrix(simulate(fit, 2)),
    print(anova(fit)),
    confint(fit),
    sigma(fit)
  )
  own <- switch(
    name,
    kernel_ridge = c(regression, expression(coef(fit), rkhs_norm(fit), plot(fit, "spectrum"))),
    kernel_smooth = ,
    kernel_knn = ,
    kernel_svm = ,
    kernel_perceptron = regression,
    kernel_density = expression(
      predict(fit, new, log = TRUE),
      predict(fit, new, type = "cdf"),
      quantile(fit, c(0, 0.3, 1)),
      quantile(fit, 0.5, newdata = new),
      simulate(fit, 3)
    ),
    expression(plot(fit, "spectrum"))
  )
  shared <- expression(print(summary(fit)), fitted(fit), plot(fit), bandwidth(fit))
  c(expression(predict(fit, new), print(fit)), sample(c(shared, own), 4))
}

# Code that makes `data` and `new`, then a `fit`, and then uses it.
odd_case <- function() {
  columns <- list(
    a = odd_column(),
    b = odd_column(),
    c = odd_column(),
    y = odd_column(),
    class = quote(factor(sample(2, n, TRUE))),
    label = quote(factor(sample(c(1, 2, NA), n, TRUE)))
  )
  count <- sample(c(0:3, 5, 12, 40, 200, 1100), 1, prob = c(1, 1, 2, 2, 3, 6, 8, 2, 0.5))
  table <- as.call(c(quote(data.frame), columns))
  make <- bquote(data <- .(table))
  steps <- c(
    bquote(c(set.seed(.(sample.int(1e6, 1))), n <- .(count), .(make))),
    if (chance(0.7)) quote(new <- head(data, 3)) else bquote(new <- with(list(n = 3), .(table)))
  )
  if (chance(0.1)) {
    rows <- quote(data[c("a", "b")])
    return(c(
      steps,
      bquote(kernel <- .(odd_kernel())),
      expression(print(kernel), plot(kernel)),
      bquote(gram(kernel, .(rows), new[c("a", "b")])),
      bquote(predict(kernel_features(kernel, .(rows), .(pick(c(list(4, 9), nonsense)))), new))
    ))
  }
  fit <- odd_fit()
  c(steps, bquote(fit <- .(fit)), odd_methods(fit))
}
