# The default density beside the plain one, on skewed, long-tailed and ordinary data.
#   R_LIBS=local/library Rscript bench/density-tails.R

library(kernfit)

both_fits <- function(...) {
  list(plain = kernel_density(..., bounds = c(-Inf, Inf)), default = kernel_density(...))
}

show_errors <- function(name, errors) {
  figures <- sprintf("%s %.3f (%.3f)", rownames(errors), rowMeans(errors), apply(errors, 1, max))
  cat(format(name, width = 30), figures, "\n")
}

two_modes <- function(share, mean, sd) {
  list(
    draw = function(n) ifelse(runif(n) < share, rnorm(n, mean, sd), rnorm(n)),
    density = function(x) share * dnorm(x, mean, sd) + (1 - share) * dnorm(x)
  )
}

laws <- list(
  normal = list(draw = rnorm, density = dnorm),
  `two modes` = two_modes(0.5, 4, 1),
  `a small, far mode` = two_modes(0.1, 8, 0.3),
  exponential = list(draw = rexp, density = dexp),
  `log-normal` = list(draw = rlnorm, density = dlnorm),
  Cauchy = list(draw = rcauchy, density = dcauchy),
  Pareto = list(draw = function(n) runif(n)^(-1 / 1.5), density = function(x) 1.5 * x^-2.5)
)

cat("Total variation distance, 1,000 rows: mean (worst) of 20 seeds\n")
for (name in names(laws)) {
  for (d in 1:2) {
    errors <- sapply(1:20, function(seed) {
      set.seed(seed)
      x <- matrix(laws[[name]]$draw(1000 * d), ncol = d)
      new <- matrix(laws[[name]]$draw(2000 * d), ncol = d)
      truth <- apply(laws[[name]]$density(new), 1, prod)
      sapply(both_fits(x), function(fit) mean(pmax(1 - predict(fit, new) / truth, 0)))
    })
    show_errors(paste0(name, ", ", d, "-d"), errors)
  }
}

cat("Distance between conditional quartiles, over the true one: mean (worst) of 20 seeds\n")
for (n in c(300, 1000)) {
  ratios <- sapply(1:20, function(seed) {
    set.seed(seed)
    rows <- data.frame(x = runif(n))
    rows$y <- sin(6 * rows$x) + 0.3 * rt(n, 1.5)
    sapply(both_fits(y ~ x, rows), function(fit) {
      quartiles <- quantile(fit, c(0.25, 0.75), newdata = data.frame(x = 1:9 / 10))
      mean(quartiles[, 2] - quartiles[, 1]) / (0.6 * qt(0.75, 1.5))
    })
  })
  show_errors(paste("t on 1.5 df,", n, "rows"), ratios)
}
