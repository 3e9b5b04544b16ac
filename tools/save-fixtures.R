# Saves a fit of every class and solver, with its predictions. Tests hold later versions to the
# file, so a released one is never saved again. From the project's root:
#   Rscript tools/save-fixtures.R                  for a new format;
#   Rscript tools/save-fixtures.R LIBRARY COMMIT   for a release, installed in a library of its own.

release <- commandArgs(trailingOnly = TRUE)
if (length(release) == 0) {
  source("tools/setup.R")
  set_up(also = "withr")
}
library(kernfit, lib.loc = if (length(release) > 0) release[1])
source("tests/testthat/helper-fitters.R")

rows <- ordinary_rows(30)
rows$g <- gl(3, 10)
rows$word <- chartr("0-9", "acgtacgtac", sprintf("%.0f", 1e9 * rows$a))
shards <- kernel_shards(split(rows, rows$g), identity)
composed <- 2 * k_on(k_matern(1) * k_periodic(1, 3), "a") + k_normalize(k_polynomial(2, 1))

set.seed(1)
fits <- c(
  lapply(every_fitter, fit_tuned, rows),
  list(
    neighbors = kernel_smooth(y ~ a + g, rows, kernel = "tricube", bandwidth = bw_neighbors(12)),
    bounded = kernel_density(~b, rows, bounds = c(0, 2)),
    adaptive = kernel_density(~ a + b, rows, bandwidth = bw_neighbors(8)),
    composed = kernel_ridge(y ~ a + b, rows, kernel = composed, lambda = 0.01),
    metric = kernel_ridge(y ~ a + b, rows, search = "metric"),
    chain = kernel_ridge(y ~ a, rows, kernel = k_spline()),
    plate = kernel_ridge(y ~ a + b, rows, kernel = k_spline()),
    network = kernel_ridge(g ~ a + b, rows, kernel = k_ntk(), family = "multinomial"),
    strings = kernel_ridge(y ~ word, rows, kernel = k_spectrum(2), lambda = 0.1),
    shard_ridge = kernel_ridge(y ~ a + g, shards, bandwidth = 1, lambda = 1e-3, rank = 10),
    shard_smooth = kernel_smooth(y ~ a, shards, bandwidth = 0.5),
    shard_density = kernel_density(~a, shards, bandwidth = 0.5),
    polynomial = kernel_ridge(y ~ I(a + 2000) + g, rows, kernel = k_polynomial(2, 1)),
    polynomial_pca = kernel_pca(~ I(a + 2000) + b, rows, kernel = k_linear()),
    centred = kernel_ridge(y ~ I(a + 2000), rows, kernel = k_linear() + k_gaussian()),
    periodic = kernel_ridge(y ~ a, rows, kernel = k_periodic() + k_linear()),
    weighted = kernel_ridge(y ~ a, rows, weights = as.integer(g) - 1, penalty = "coef"),
    two_of_three = kernel_ridge(grade ~ a + b, rows, subset = grade != "fair", family = binomial()),
    factor_features = kernel_ridge(cbind(y, 100 * b) ~ a + g, rows, solver = "features", rank = 20),
    blend = kernel_ridge(y ~ a + b + g, rows, kernel = k_blend(steps = 1)),
    warped = kernel_ridge(y ~ I(exp(2 * a)), rows, kernel = k_blend(nu = 1.5, warp = "skew")),
    trend = kernel_ridge(y ~ a + b, rows, kernel = k_blend(trend = 1)),
    learned = kernel_ridge(I(y + 20 * (a > median(a))) ~ a, rows),
    broad = kernel_ridge(y ~ a + b, rows, kernel = k_blend(broad = 2, nu_broad = Inf)),
    sphere = kernel_ridge(y ~ a + b, rows, kernel = k_matern(metric = "sphere")),
    pooled = kernel_ridge(
      y ~ a,
      ordinary_rows(3000),
      bandwidth = 2,
      lambda = 1e-3,
      solver = "vecchia"
    ),
    gaps = kernel_ridge(y ~ a + b, within(rows, b[1:4] <- NA), na.action = na.pass),
    noisy = kernel_ridge(I(y * a^3) ~ a, rows, noise = noise_varying(~ log(a))),
    filled = kernel_smooth(y ~ I(exp(3 * a)), ordinary_rows(200)),
    conditional = kernel_density(y ~ a + g, rows),
    grouped = kernel_density(b ~ g, rows, transform = "log"),
    tilted = kernel_density(~ a + y, rows, search = "metric", counts = as.integer(g)),
    circle = kernel_density(~a, rows, kernel = k_periodic(period = 2)),
    additive = kernel_ridge(y ~ g + log(b) + k(a, by = g) + k(b, kernel = k_spline()), rows),
    serial = kernel_ridge(y ~ b, rows, noise = noise_ar1(~a)),
    clustered = kernel_smooth(y ~ a, rows, noise = noise_groups(~g)),
    novelty = kernel_svm(~ a + b, ordinary_rows(100)),
    fan = kernel_ridge(I(y * a^3) ~ g + k(a), rows, loss = loss_quantile(c(0.2, 0.8))),
    counted = kernel_ridge(class ~ a, rows, weights = as.integer(g), family = binomial()),
    counted_smooth = kernel_smooth(class ~ a, rows, weights = as.integer(g)),
    two_classes = kernel_ridge(class ~ a + b, rows),
    intercepts = kernel_ridge(y ~ b + k(a) + k(g), rows),
    cell_means = kernel_ridge(y ~ 0 + g + k(a), rows),
    exposed = kernel_ridge(round(y^2) ~ k(a), rows, offset = log(b + 1), family = poisson()),
    mixed = kernel_ridge(round(y^2) ~ b + k(a) + (1 | g), rows, family = poisson()),
    latent = kernel_ridge(round(y^2) ~ b, rows, family = poisson(), noise = noise_ar1(~a)),
    both = kernel_ridge(I(y * a^3) ~ a, rows, noise = noise_varying() + noise_groups(~g)),
    sloped = kernel_ridge(y ~ b + k(a) + k(a, by = b), rows),
    wild = kernel_ridge(y ~ a, within(rows, y[3] <- 99)),
    tails = kernel_ridge(I(y + stats::rt(200, 1.5)) ~ a, ordinary_rows(200)),
    repeats = kernel_ridge(I(y + stats::rnorm(90, sd = 0.02)) ~ a, rows[rep(1:30, 3), ]),
    long_tail = kernel_density(~a, data.frame(a = stats::rlnorm(200, 0, 2))),
    feature_map = kernel_features(k_gaussian(1), rows[c("a", "b")], rank = 6)
  )
)

name <- paste(c("format", fits$ridge$format, release[-1]), collapse = "-")
file <- sprintf("tests/testthat/fixtures/%s.rds", name)
if (file.exists(file)) {
  stop(file, " exists already.", call. = FALSE)
}
dir.create(dirname(file), showWarnings = FALSE)
at <- transform(rows[1:8, ], a = a + 0.1)
saved <- list(
  at = at,
  fits = fits,
  predictions = lapply(fits, predict, at),
  bandwidths = lapply(fits[c("ridge", "smooth")], bandwidth),
  kernel = composed,
  gram = gram(composed, at[c("a", "b")])
)
saveRDS(saved, file, compress = "xz")
