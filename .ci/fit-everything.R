# One small fit of each kind, each checked against something known. An argument names the
# instruction set that must be in use.

library(kernfit)
print(find.package("kernfit"))
stopifnot(commandArgs(trailingOnly = TRUE) == kernfit_info()$simd)

set.seed(1)
x <- matrix(stats::runif(200, -2, 2), ncol = 2)
truth <- sin(x[, 1]) + x[, 2] / 2
y <- truth + stats::rnorm(100, sd = 0.1)
recovers <- function(fit) sqrt(mean((predict(fit, x) - truth)^2)) < 0.25
ridge <- function(...) kernel_ridge(x, y, bandwidth = 1.5, lambda = 1e-4, ...)
sides <- factor(truth > 0)
separates <- function(fit) mean(predict(fit, x) == sides) > 0.9
halves <- gl(2, 50)
apart <- x + 10 * as.integer(halves)

# Enough rows for the linear-time paths.
line <- seq(-2, 2, length.out = 5000)
follows_line <- function(fit) max(abs(predict(fit, -1:1) - sin(-1:1))) < 0.05

stopifnot(
  max(abs(gram(k_gaussian(1), x) - exp(-as.matrix(stats::dist(x))^2 / 2))) < 1e-12,
  recovers(kernel_knn(x, y, k = 3)),
  recovers(kernel_smooth(x, y, search = "scaled")),
  recovers(kernel_smooth(x, y, kernel = k_epanechnikov(0.8))),
  recovers(kernel_ridge(x, y, search = "each")),
  recovers(ridge(solver = "cg")),
  recovers(ridge(solver = "nystrom", rank = 30)),
  recovers(ridge(solver = "features", rank = 60)),
  recovers(ridge(solver = "vecchia", rank = 20)),
  separates(kernel_ridge(x, sides, bandwidth = 1.5, lambda = 1e-4, family = stats::binomial())),
  separates(kernel_svm(x, sides, bandwidth = 1.5, cost = 100)),
  recovers(ridge(loss = loss_quantile())),
  recovers(kernel_smooth(x, y, bandwidth = 0.4, loss = loss_huber())),
  separates(kernel_perceptron(x, sides, bandwidth = 1.5, epochs = 10)),
  abs(diag(stats::cor(fitted(kernel_pca(x, kernel = k_linear())), stats::prcomp(x)$x))) > 0.999,
  table(fitted(spectral_cluster(apart, k = 2)), halves) %in% c(0, 50),
  predict(label_propagate(apart, replace(halves, 2:99, NA)), apart) == halves,
  abs(stats::cor(fitted(spectral_embed(line))[, 1], line)) > 0.95,
  follows_line(kernel_smooth(line, sin(line), bandwidth = 0.1)),
  follows_line(kernel_ridge(line, sin(line), kernel = k_spline(), lambda = 1e-6)),
  abs(predict(kernel_density(line, bandwidth = 0.1), line)[2500] - 0.25) < 0.001
)
cat("Every fit ran on the", kernfit_info()$simd, "path.\n")
