# The default's noise: what it chooses, and what that does to errors, intervals and tests.
# `--samples=N` sets the samples for each figure.

source("bench/harness.R")
source("bench/yardstick-problems.R")
library(kernfit, lib.loc = "local/library")

samples <- as.integer(c(sub(".*=", "", grep("^--samples=", commandArgs(), value = TRUE)), 400)[1])
options(kernfit.threads = 1)

means <- function(title, work, count = samples) {
  values <- signif(colMeans(over_seeds(work, count)), 3)
  cat(
    format(title, width = 34),
    count,
    "samples:",
    paste(names(values), values, collapse = "; "),
    "\n"
  )
}

root_mean_square <- function(errors) sqrt(mean(errors^2))

is_plain <- function(fit) fit$noise$type == "constant"

grid <- data.frame(x = seq(0.005, 0.995, 0.01))

covers <- function(fit, truth) {
  band <- predict(fit, grid, interval = "confidence")
  mean(band[, "lwr"] <= truth & truth <= band[, "upr"])
}

fitters <- c(ridge = kernel_ridge, smoother = kernel_smooth)

# The yardstick's problems and a daily cycle, beside the same fits with `noise_constant()`.
clean_case <- function() {
  problems <- simulated_problems()
  problems$`daily cycle` <- list(
    truth = function(x) 10 * sin(2 * pi * x[, 1] / 8760) + 2 * sin(2 * pi * x[, 1] / 24),
    draw = function(n) cbind(if (n == 2400) 1:n else stats::runif(n, 1, 2400)),
    rows = 2400,
    sd = 2
  )
  for (name in names(fitters)) {
    cell <- function(problem, rows) {
      if (name == "smoother" && ncol(problem$draw(2)) > 2) {
        return(NULL)
      }
      trial <- function() {
        x <- problem$draw(rows)
        y <- problem$truth(x) + stats::rnorm(rows, sd = problem$sd)
        new <- problem$draw(1000)
        runs <- lapply(list(NULL, noise_constant()), function(noise) {
          seconds <- cpu_seconds(fit <- suppressWarnings(fitters[[name]](x, y, noise = noise)))
          c(root_mean_square(predict(fit, new) - problem$truth(new)), seconds, is_plain(fit))
        })
        unlist(runs)
      }
      # The first call pays for loading the code.
      trial()
      totals <- colMeans(over_seeds(trial, 40))
      c(rows, totals[3], totals[1] / totals[4], totals[2] / totals[5], totals[2])
    }
    table <- do.call(
      rbind,
      lapply(problems, function(one) do.call(rbind, lapply(one$rows, cell, problem = one)))
    )
    colnames(table) <- c("rows", "plain", "error", "time", "seconds")
    cat("\n", name, "\n", sep = "")
    print(signif(table, 3))
    print(colMeans(table[, 2:4]))
    cat("total time:", sum(table[, "seconds"]) / sum(table[, "seconds"] / table[, "time"]), "\n")
  }
}

wild_case <- function() {
  errors <- list(
    `t on 2 df` = function(n) 0.3 * stats::rt(n, 2),
    `5% gross, both sides` = function(n) {
      stats::rnorm(n, sd = ifelse(stats::runif(n) < 0.05, 5, 0.3))
    },
    `5% gross, one side` = function(n) stats::rnorm(n, 3 * (stats::runif(n) < 0.05), 0.3),
    `one 99` = function(n) c(99, stats::rnorm(n - 1, sd = 0.3)),
    `log-normal` = function(n) stats::rlnorm(n) - exp(0.5),
    `claims, 90% of them 0` = function(n) {
      (stats::runif(n) < 0.1) * stats::rlnorm(n) - 0.1 * exp(0.5)
    }
  )
  for (name in names(fitters)) {
    for (kind in names(errors)) {
      curve <- function(x) sin(6 * x) * !startsWith(kind, "claims")
      trial <- function() {
        rows <- data.frame(x = stats::runif(300))
        rows$y <- curve(rows$x) + errors[[kind]](300)
        fit <- function(...) suppressWarnings(fitters[[name]](y ~ x, rows, ...))
        fits <- list(
          default = fit(),
          huber = fit(loss = loss_huber()),
          squares = fit(noise = noise_constant())
        )
        error <- function(fit) root_mean_square(predict(fit, grid) - curve(grid$x))
        c(vapply(fits, error, 0), covered = covers(fits$default, curve(grid$x)))
      }
      means(paste0(name, ", ", kind), trial, samples / 4)
    }
  }
}

# One response in 20 is moved by 10 standard deviations.
tables_case <- function() {
  for (name in c("boston", "airfoil", "machine", "autos", "sacramento", "pendulum")) {
    splits <- readRDS(data_file("tables", paste0(name, ".rds")))
    trial <- function() {
      split <- splits[[sample.int(length(splits), 1)]]
      dirty <- split$train
      dirty$y <- dirty$y + 10 * stats::sd(dirty$y) * (stats::runif(nrow(dirty)) < 0.05)
      error <- function(rows, ...) {
        fit <- suppressMessages(suppressWarnings(kernel_ridge(y ~ ., rows, ...)))
        root_mean_square(suppressWarnings(predict(fit, split$test)) - split$test$y)
      }
      error(dirty) / c(huber = error(dirty, loss = loss_huber()), clean = error(split$train))
    }
    ratios <- over_seeds(trial, 12)
    report(
      name,
      `over Huber's` = c(mean = mean(ratios[, 1]), worst = max(ratios[, 1])),
      `over the clean fit's` = c(mean = mean(ratios[, 2]))
    )
  }
}

# A tenth of 400 times are held out.
serial_case <- function() {
  for (rho in c(0.3, 0.6, 0.9)) {
    trial <- function() {
      rows <- data.frame(x = 1:400 / 400)
      rows$y <- sin(6 * rows$x) + 0.3 * ar1(400, rho)
      held <- sample(400, 40)
      fit <- kernel_ridge(y ~ x, rows[-held, ])
      effect <- average_effects(fit)
      slope <- mean(6 * cos(6 * rows$x[-held]))
      limits <- predict(fit, rows[held, ], interval = "prediction")
      plain <- kernel_ridge(y ~ x, rows[-held, ], noise = noise_constant())
      trend <- partial_dependence(fit, "x")
      c(
        found = !is.null(fit$noise$rho),
        band = mean(trend$conf.low <= sin(6 * trend$x) & sin(6 * trend$x) <= trend$conf.high),
        effect = effect$conf.low <= slope && slope <= effect$conf.high,
        error = root_mean_square(limits[, "fit"] - rows$y[held]),
        plain_error = root_mean_square(predict(plain, rows[held, ]) - rows$y[held]),
        predicted = mean(limits[, "lwr"] <= rows$y[held] & rows$y[held] <= limits[, "upr"]),
        smoother_band = covers(kernel_smooth(y ~ x, rows[-held, ]), sin(6 * grid$x))
      )
    }
    means(paste("AR(1) of", rho), trial, samples / 4)
  }
}

others_case <- function() {
  truth <- sin(6 * grid$x)
  subjects <- function() {
    x <- stats::runif(100)
    data.frame(x, y = sin(6 * x) + stats::rnorm(100, sd = 0.7) + stats::rnorm(500, sd = 0.3))
  }
  for (name in names(fitters)) {
    fitter <- fitters[[name]]
    means(paste0(name, ", 100 subjects"), count = samples / 4, function() {
      fit <- fitter(y ~ x, subjects())
      new <- subjects()
      c(
        df = fit$df,
        printed = fit$cv_error,
        new = mean((predict(fit, new) - new$y)^2),
        covered = covers(fit, truth)
      )
    })
    means(paste0(name, ", rounded copies"), count = samples / 4, function() {
      x <- stats::runif(400)
      fit <- fitter(c(x, round(x, 4)), rep(sin(6 * x) + stats::rnorm(400, sd = 0.5), 2))
      c(printed = fit$cv_error, error = root_mean_square(predict(fit, grid$x) - truth))
    })
    means(paste0(name, ", overdispersed counts"), count = samples / 4, function() {
      x <- stats::runif(300)
      rates <- exp(1 + sin(6 * x))
      counts <- list(
        negative_binomial = stats::rnbinom(300, 1, mu = rates),
        zero_inflated = stats::rpois(300, rates / 0.6) * (stats::runif(300) < 0.6)
      )
      vapply(counts, function(y) covers(fitter(y ~ x, family = poisson()), exp(1 + truth)), 0)
    })
  }
  means("weights that say nothing", count = samples / 4, function() {
    rows <- data.frame(x = stats::runif(300), b = stats::rnorm(300), w = stats::rlnorm(300, 0, 1.5))
    rows$y <- sin(6 * rows$x) + rows$b + stats::rnorm(300, sd = 0.5)
    error <- function(fit) root_mean_square(predict(fit, cbind(grid, b = 0)) - truth)
    fit <- kernel_ridge(y ~ k(x) + b, rows, weights = rows$w)
    peer <- mgcv::gam(y ~ s(x) + b, data = rows, weights = rows$w, method = "REML")
    c(df = fit$df, error = error(fit), mgcv = error(peer))
  })
  means("an ID column", count = samples / 4, function() {
    rows <- data.frame(x = stats::runif(200), z = stats::runif(200))
    rows$y <- sin(6 * rows$x) + stats::rnorm(200, sd = 0.5)
    ids <- list(text = paste0("s", 1:200), serial = 1:200, random = sample(1e6, 200))
    vapply(ids, function(id) sigma(suppressMessages(kernel_ridge(y ~ ., cbind(rows, id)))), 0)
  })
  means("noise in 200 predictors", count = samples / 4, function() {
    draw <- function(n) matrix(stats::rnorm(200 * n), n)
    fit <- kernel_ridge(draw(100), stats::rnorm(100))
    limits <- predict(fit, draw(300), interval = "prediction")
    c(
      sigma = sigma(fit),
      covered = mean(stats::pnorm(limits[, "upr"]) - stats::pnorm(limits[, "lwr"]))
    )
  })
  means("noise_varying(), log-normal", count = samples / 4, function() {
    x <- stats::runif(400)
    fit <- kernel_ridge(x, stats::rlnorm(400, sin(6 * x), sqrt(2)), noise = noise_varying())
    c(share_of_mean = mean(predict(fit, grid$x)) / mean(exp(truth + 1)))
  })
}

# How often a true null is rejected at 5%: a curve, its average effect, and a linear term beside it.
tests_case <- function() {
  uniform <- function(y) data.frame(x = stats::runif(length(y)), y)
  subjects <- function(respond) {
    data.frame(x = stats::runif(80), y = respond(rep(stats::rnorm(80), 5)))
  }
  with_sd <- function(x, sd_of) data.frame(x, y = stats::rnorm(length(x), sd = sd_of(x)))
  nulls <- list(
    normal = function() uniform(stats::rnorm(200)),
    `sd of x, log-normal` = function() {
      with_sd(stats::rlnorm(120), identity)
    },
    `growing sd` = function() {
      with_sd(stats::runif(200), function(x) 0.2 + x^2)
    },
    `t on 2 df` = function() uniform(stats::rt(200, 2)),
    `5% gross` = function() uniform(stats::rnorm(200, 10 * (stats::runif(200) < 0.05))),
    `log-normal` = function() uniform(stats::rlnorm(200)),
    `counts, negative binomial` = function() uniform(stats::rnbinom(200, 1, mu = 4)),
    subjects = function() subjects(function(effects) effects + stats::rnorm(400, sd = 0.5)),
    `binary, subjects` = function() {
      subjects(function(effects) stats::rbinom(400, 1, stats::plogis(1.5 * effects)))
    },
    copies = function() uniform(stats::rnorm(100))[rep(1:100, 2), ],
    `AR(1) of 0.3` = function() data.frame(x = 1:400, y = ar1(400, 0.3)),
    `AR(1) of 0.7` = function() data.frame(x = 1:400, y = ar1(400, 0.7)),
    `AR(1) of 0.7 and white noise` = function() {
      data.frame(x = 1:400, y = ar1(400, 0.7) + stats::rnorm(400))
    },
    `counts, AR(1) of 0.6` = function() {
      data.frame(x = 1:200, y = stats::rpois(200, 10 * exp(0.4 * ar1(200, 0.6))))
    }
  )
  for (kind in names(nulls)) {
    means(kind, function() {
      rows <- nulls[[kind]]()
      rows$b <- stats::rnorm(nrow(rows))[match(rows$x, rows$x)]
      family <- switch(sub(",.*", "", kind), counts = poisson(), binary = binomial())
      fit <- kernel_ridge(y ~ b + k(x), rows, family = family)
      chances <- c(rev(anova(fit)[, 2]), average_effects(fit, "x")$p.value)
      stats::setNames(100 * (chances < 0.05), c("curve", "linear", "effect"))
    })
  }
}

run_cases(list(
  clean = clean_case,
  wild = wild_case,
  tables = tables_case,
  serial = serial_case,
  others = others_case,
  tests = tests_case
))
