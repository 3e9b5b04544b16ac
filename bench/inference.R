# How often intervals cover and tests reject. `--samples=N` sets the samples for each rate.

source("bench/harness.R")
library(kernfit, lib.loc = "local/library")

samples <- as.integer(c(sub(".*=", "", grep("^--samples=", commandArgs(), value = TRUE)), 2000)[1])
options(kernfit.threads = 1)

# The percentage for each of the events that `work()` returns.
rates <- function(title, work, count = samples) {
  percents <- round(100 * colMeans(over_seeds(work, count)), 1)
  cat(
    format(title, width = 30),
    count,
    "samples:",
    paste(names(percents), percents, collapse = "; "),
    "\n"
  )
}

holds <- function(lower, upper, truth) unname(lower <= truth & truth <= upper)

band_holds <- function(fit, rows, truth, interval) {
  band <- suppressWarnings(predict(fit, rows, type = "link", interval = interval))
  holds(band[, "lwr"], band[, "upr"], truth)
}

effects_hold <- function(fit, truth) {
  effects <- average_effects(fit, names(truth))
  stats::setNames(
    holds(effects$conf.low, effects$conf.high, truth),
    paste0("effect_", names(truth))
  )
}

# `z` is linear and follows `x`, and `w` does nothing.
partly_linear <- function(count, respond, family = NULL) {
  rows <- data.frame(x = stats::runif(count), w = stats::runif(count))
  rows$z <- rows$x + stats::rnorm(count, sd = 0.5)
  eta <- 0.5 * rows$z + sin(5 * rows$x)
  rows$y <- respond(eta, rows)
  fit <- kernel_ridge(y ~ z + k(x) + k(w), rows, family = family)
  slopes <- if (is.null(family)) 1 else family$mu.eta(eta)
  truth <- c(z = mean(0.5 * slopes), x = mean(5 * cos(5 * rows$x) * slopes), w = 0)
  limits <- confint(fit, "z")
  c(
    linear = holds(limits[1], limits[2], 0.5),
    effects_hold(fit, truth),
    simultaneous = all(band_holds(fit, rows, eta, "simultaneous")),
    null_term = anova(fit)["k(w)", 2] < 0.05
  )
}

terms_case <- function() {
  noisy <- function(sd) function(eta, rows) eta + stats::rnorm(length(eta), sd = sd(rows))
  rates("terms, normal", function() partly_linear(200, noisy(function(rows) 0.5)))
  rates("terms, unequal variance", function() {
    partly_linear(200, noisy(function(rows) 0.15 + 0.6 * abs(rows$z - 0.5)))
  })
  rates("terms, binomial", function() {
    partly_linear(
      400,
      function(eta, rows) stats::rbinom(400, 1, stats::plogis(eta)),
      stats::binomial()
    )
  })
  rates("terms, Poisson", function() {
    partly_linear(200, function(eta, rows) stats::rpois(200, exp(eta)), stats::poisson())
  })
  rates("terms, random intercept", function() {
    rows <- data.frame(x = stats::runif(200), id = gl(40, 5), other = factor(sample(15, 200, TRUE)))
    rows$z <- stats::rnorm(40)[rows$id]
    rows$y <- 0.5 *
      rows$z +
      sin(5 * rows$x) +
      stats::rnorm(40, sd = 0.5)[rows$id] +
      stats::rnorm(200, sd = 0.5)
    fit <- kernel_ridge(y ~ z + k(x) + k(id) + k(other), rows)
    limits <- confint(fit, "z")
    c(linear = holds(limits[1], limits[2], 0.5), null_term = anova(fit)["k(other)", 2] < 0.05)
  })
}

effects_case <- function() {
  for (fitter in c("kernel_ridge", "kernel_smooth")) {
    rates(paste("effects,", fitter), function() {
      a <- stats::rnorm(200)
      b <- stats::runif(200, -1, 1)
      rows <- data.frame(a, b, w = stats::rnorm(200), g = gl(2, 1, 200))
      errors <- stats::rnorm(200, sd = 0.3 + 0.4 * b^2)
      rows$y <- sin(1.5 * a) + b + a * b / 2 + 0.3 * (rows$g == 2) + errors
      truth <- c(a = mean(1.5 * cos(1.5 * a) + b / 2), b = mean(1 + a / 2), w = 0, g = 0.3)
      effects_hold(match.fun(fitter)(y ~ a + b + w + g, rows), truth)
    })
  }
}

bands_case <- function() {
  curves <- list(sine = function(x) sin(6 * x), peak = function(x) x + exp(-40 * (x - 0.5)^2))
  grid <- data.frame(x = seq(0.02, 0.98, 0.01))
  for (name in names(curves)) {
    rates(paste("simultaneous,", name), function() {
      rows <- data.frame(x = stats::runif(200))
      rows$y <- curves[[name]](rows$x) + stats::rnorm(200, sd = 0.3)
      fits <- suppressWarnings(list(
        ridge = kernel_ridge(y ~ x, rows),
        term = kernel_ridge(y ~ k(x), rows),
        smoother = kernel_smooth(y ~ x, rows)
      ))
      vapply(
        fits,
        function(fit) all(band_holds(fit, grid, curves[[name]](grid$x), "simultaneous")),
        NA
      )
    })
  }
}

correlated_case <- function() {
  covered <- function(rows, errors, noise) {
    truth <- sin(6 * rows$x)
    rows$y <- truth + 0.5 * errors
    fits <- list(
      ridge = kernel_ridge(y ~ x, rows, noise = noise),
      smoother = kernel_smooth(y ~ x, rows, noise = noise)
    )
    vapply(fits, function(fit) mean(band_holds(fit, rows, truth, "confidence")), 0)
  }
  rates("bands, AR(1) of 0.7", function() {
    covered(data.frame(x = 1:200 / 200), ar1(200, 0.7), noise_ar1(~x))
  })
  rates("bands, 25 groups of 8", function() {
    rows <- data.frame(id = gl(25, 8))
    rows$x <- 0.8 * stats::runif(25)[rows$id] + 0.2 * stats::runif(200)
    covered(rows, sqrt(0.5) * (stats::rnorm(25)[rows$id] + stats::rnorm(200)), noise_groups(~id))
  })
}

power_case <- function() {
  shapes <- list(
    line = function(w) 0.3 * w,
    bend = function(w) 1.4 * (w - 0.5)^2,
    wave = function(w) 0.15 * sin(2 * pi * w),
    waves = function(w) 0.2 * sin(5 * pi * w)
  )
  for (name in names(shapes)) {
    rates(
      paste("power,", name),
      function() {
        rows <- data.frame(x = stats::runif(200), w = stats::runif(200))
        rows$y <- sin(5 * rows$x) + shapes[[name]](rows$w) + stats::rnorm(200, sd = 0.5)
        peer <- mgcv::gam(y ~ s(x) + s(w), data = rows, method = "REML")
        c(
          kernfit = anova(kernel_ridge(y ~ k(x) + k(w), rows))[2, 2],
          mgcv = summary(peer)$s.pv[2]
        ) <
          0.05
      },
      samples / 2
    )
  }
}

nulls_case <- function() {
  rates("nulls, anova()", function() {
    rows <- data.frame(
      x = stats::runif(150),
      w = stats::runif(150),
      v = stats::runif(150),
      g = gl(3, 1, 150)
    )
    rows$y <- sin(5 * rows$x) + rows$w + stats::rnorm(150, sd = 0.5)
    small <- kernel_ridge(y ~ w + k(x), rows)
    against <- function(formula) {
      anova(small, kernel_ridge(formula, rows, bandwidth = 1, lambda = 1))[2, 5]
    }
    c(
      curve = against(y ~ w + k(x) + k(v)),
      factor = against(y ~ w + g + k(x)),
      straight = against(y ~ k(w) + k(x)),
      interaction = against(y ~ w + x)
    ) <
      0.05
  })
  rates("nulls, kernel_test()", function() {
    x <- matrix(stats::rexp(180), 60)
    tied <- stats::rpois(60, 2)
    c(
      same = kernel_test(x, gl(3, 20))$p.value,
      independent = kernel_test(x, stats::rnorm(60), "independent")$p.value,
      tied = kernel_test(tied, gl(2, 30))$p.value
    ) <=
      0.05
  })
}

run_cases(list(
  terms = terms_case,
  effects = effects_case,
  bands = bands_case,
  correlated = correlated_case,
  power = power_case,
  nulls = nulls_case
))
