# Draws the figure in the README.

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)[1])
source(file.path(dirname(gsub("~+~", " ", script, fixed = TRUE)), "setup.R"))
set_up(also = "MASS")
library(kernfit)

smoother <- kernel_smooth(accel ~ times, MASS::mcycle)
ridge <- kernel_ridge(accel ~ times, MASS::mcycle)
set.seed(1)
spots <- sample(length(datasets::volcano), 400)
first_pass <- data.frame(10 * arrayInd(spots, dim(datasets::volcano)), datasets::volcano[spots])
names(first_pass) <- c("north", "west", "height")

dir.create("man/figures", showWarnings = FALSE)
grDevices::png("man/figures/README-fits.png", 1680, 520, res = 140)
graphics::par(mfrow = c(1, 3), mar = c(3.2, 4, 3.2, 1), cex = 0.85)
plot(smoother, main = "kernel_smooth(accel ~ times, mcycle)", ylim = c(-140, 85))
plot(ridge, main = "kernel_ridge(accel ~ times, mcycle)", ylim = c(-140, 85))
plot(kernel_ridge(height ~ north + west, first_pass), main = "kernel_ridge(height ~ north + west)")
invisible(grDevices::dev.off())
