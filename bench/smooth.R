# Smoothers beside np, FKSUM and lm(), and the coverage of their intervals.
#   Rscript bench/smooth.R [case ...] [--data=FOLDER]

source("bench/harness.R")

# Uniform predictors. The third enters linearly.
simulate <- function(n, d, seed = 1) {
  set.seed(seed)
  x <- matrix(runif(n * d), n)
  effects <- list(function(x) sin(6 * x), function(x) 4 * (x - 0.5)^2, identity)
  mean <- Reduce(`+`, lapply(seq_len(d), function(j) effects[[j]](x[, j])))
  list(x = x, y = mean + rnorm(n, sd = 0.3), mean = mean)
}

ours <- function(task) {
  loadNamespace("kernfit")
  data <- simulate(task$n, task$d)
  run <- timed(kernfit::kernel_smooth(data$x, data$y, kernel = task$kernel), task$repeats)
  list(
    seconds = run$seconds,
    bandwidth = unname(kernfit::bandwidth(run$value)),
    score = format(run$value$score, digits = 9),
    error = rmse(fitted(run$value), data$mean)
  )
}

time_ours <- function(n, d, repeats = 1, kernel = "gaussian") {
  in_r(ours, list(n = n, d = d, repeats = repeats, kernel = kernel))
}

# np's bandwidths, and how far its fitted values and slopes at them are from ours.
beside_np <- function(n, d, repeats) {
  data <- simulate(n, d)
  np <- in_r(
    function(data) {
      options(np.messages = FALSE)
      loadNamespace("np")
      x <- as.data.frame(data$x)
      run <- timed(np::npregbw(xdat = x, ydat = data$y, regtype = "ll"))
      fit <- np::npreg(run$value, txdat = x, tydat = data$y, gradients = TRUE)
      score <- format(run$value$fval, digits = 9)
      list(
        seconds = run$seconds,
        bandwidth = run$value$bw,
        score = score,
        fit = fit[c("mean", "grad")]
      )
    },
    data,
    np_rscript()
  )
  gaps <- in_r(
    function(task) {
      fit <- kernfit::kernel_smooth(task$x, task$y, bandwidth = task$bandwidth)
      list(
        values = max(abs(fitted(fit) - task$mean)),
        slopes = max(abs(predict(fit, deriv = 1) - task$grad))
      )
    },
    c(data[c("x", "y")], np["bandwidth"], np$fit)
  )
  np$fit <- NULL
  kernfit <- time_ours(n, d, repeats)
  report(
    sprintf("Local linear, cross-validated, %d x %d", n, d),
    kernfit = kernfit,
    np = np,
    "times faster" = list(ratio = np$seconds / kernfit$seconds),
    "largest differences" = gaps[c("values", "slopes")]
  )
}

beside_fksum <- function() {
  fksum <- in_r(function(none) {
    loadNamespace("FKSUM")
    data <- simulate(1e6, 1)
    run <- timed(FKSUM::fk_regression(data$x[, 1], data$y, h = "cv", type = "loc-lin"))
    error <- rmse(run$value$y_fitted, sin(6 * run$value$x_eval))
    list(seconds = run$seconds, bandwidth = run$value$h, error = error)
  })
  kernfit <- time_ours(1e6, 1, 3)
  report(
    "Local linear, cross-validated, 1,000,000 x 1",
    kernfit = kernfit,
    FKSUM = fksum,
    "times faster" = list(ratio = fksum$seconds / kernfit$seconds)
  )
}

scaling <- function() {
  for (d in 1:2) {
    small <- time_ours(1e5, d, 3)
    large <- time_ours(1e6, d)
    report(
      sprintf("Ten times the rows, %d predictor(s)", d),
      "100,000" = small,
      "1,000,000" = large,
      "times as long" = list(ratio = large$seconds / small$seconds)
    )
  }
}

other_kernels <- function() {
  report(
    "Local linear, cross-validated, other paths",
    "100,000 x 1 exponential" = time_ours(1e5, 1, kernel = "exponential"),
    "100,000 x 1 Epanechnikov" = time_ours(1e5, 1, kernel = "epanechnikov"),
    "20,000 x 2 Epanechnikov" = time_ours(2e4, 2, kernel = "epanechnikov"),
    "20,000 x 3 Gaussian" = time_ours(2e4, 3)
  )
}

coverage <- function() {
  curves <- list(
    line = function(x) 2 * x,
    sine = function(x) sin(2 * pi * x),
    bump = function(x) 2 * x + 2 * exp(-64 * (x - 0.5)^2),
    chirp = function(x) sin(12 * x^2)
  )
  shares <- lapply(curves, function(curve) {
    in_r(
      function(curve) {
        set.seed(1)
        noise <- function(x) 0.15 + 0.45 * x
        at <- seq(0.02, 0.98, by = 0.02)
        truth <- curve(at)
        runs <- replicate(200, {
          x <- runif(400)
          fit <- kernfit::kernel_smooth(x, curve(x) + rnorm(400, sd = noise(x)))
          mean <- predict(fit, at, interval = "confidence")
          new <- predict(fit, at, interval = "prediction")
          below <- function(limit) pnorm(new[, limit], truth, noise(at))
          cbind(mean[, "lwr"] <= truth & truth <= mean[, "upr"], below("upr") - below("lwr"))
        })
        list(
          confidence = mean(runs[, 1, ]),
          worst_point = min(rowMeans(runs[, 1, ])),
          prediction = mean(runs[, 2, ])
        )
      },
      curve
    )
  })
  do.call(report, c("Coverage of 95% intervals: 400 rows, unequal variance, 200 samples", shares))
}

california <- function() {
  result <- in_r(
    function(file) {
      houses <- utils::read.csv(file)
      formula <- median_house_value ~ longitude + latitude + ocean_proximity
      run <- timed(kernfit::kernel_smooth(formula, houses))
      grDevices::png("local/california.png", 900, 900, res = 110)
      drawing <- timed(plot(run$value))$seconds
      grDevices::dev.off()
      list(
        seconds = run$seconds,
        drawing = drawing,
        bandwidth = unname(kernfit::bandwidth(run$value)),
        cv_rmse = sqrt(run$value$score)
      )
    },
    data_file("regression", "california.csv.gz")
  )
  report("California, 20,640 rows; the map is in local/california.png", kernfit = result)
}

run_cases(list(
  np1 = function() beside_np(5000, 1, 9),
  np3 = function() beside_np(2000, 3, 3),
  fksum = beside_fksum,
  scaling = scaling,
  kernels = other_kernels,
  coverage = coverage,
  california = california
))
