#' Simulate from a regression
#'
#' `type = "response"` draws new responses about the fitted means, as [simulate()] does for [lm()]
#' and [glm()]. Least squares has normal errors of the fit's [sigma()], with its weights and
#' [noise][noise_constant()]. Classes are drawn from their probabilities. Quasi-families and the
#' inverse Gaussian have no distribution to draw from.
#'
#' Where [weights count rows][kernfit_data], every copy is drawn, and a row gets their mean: the
#' share of the second class, as for [glm()], a matrix of shares for more classes, or a mean count.
#' Successes and failures get their totals.
#'
#' `type = "function"` draws whole curves from the posterior of a ridge fit, on the response's
#' scale. It is the Gaussian process's at the fit's tuning values, or with a `family` Laplace's
#' approximation. The rows may be at most 5,000 distinct ones.
#'
#' @param object A regression fit, such as from [kernel_ridge()].
#' @param nsim Whole number of draws.
#' @param seed Whole number for [set.seed()], or `NULL`. With one, R's random numbers are left as
#'   they were.
#' @param ... Not used.
#' @param newdata Rows as for [predict()][predict.kernfit_regression], or `NULL` for the training
#'   rows. New rows get independent responses of average weight.
#' @param type String: `"response"` or `"function"`.
#' @return A data frame with a row for each row and a column for each draw. Its attribute `"seed"`
#'   is as [simulate()] describes.
#' @examples
#' fit <- kernel_ridge(dist ~ speed, cars)
#' head(simulate(fit, 2, seed = 1))
#'
#' grid <- data.frame(speed = seq(0, 30, 0.5))
#' curves <- simulate(fit, 20, seed = 1, newdata = grid, type = "function")
#' matplot(grid$speed, curves, type = "l", lty = 1, col = "grey50", xlab = "speed", ylab = "dist")
#' @export
simulate.kernfit_regression <- function(
  object,
  nsim = 1,
  seed = NULL,
  ...,
  newdata = NULL,
  type = "response"
) {
  check_dots_empty(...)
  object <- upgrade_fit(object)
  nsim <- check_whole(nsim, "nsim")
  curves <- check_choice(type, "type", c("response", "function")) == "function"
  if (curves && !inherits(object, "kernel_ridge")) {
    abort(
      "unsupported",
      "Only `kernel_ridge()` has a posterior, which `type = \"function\"` needs."
    )
  }
  if (curves || !is.factor(object$design$y)) {
    object <- as_two_classes(object)
    require_one_curve(object, "`simulate()`")
  }
  draw <- function(job) {
    design <- object$design
    points <- if (is.null(newdata)) {
      training_points(design)
    } else {
      design_newdata(design, newdata, job)
    }
    require_memory(4 * 8 * points$count * nsim, job, count_of(nsim, "draw"), "Use a smaller `nsim`")
    fit <- with_new_noise(with_new_objects(object, points), newdata, points)
    draws <- if (curves) {
      draw_curves(fit, points, nsim, job)
    } else {
      draw_responses(fit, points, nsim, is.null(newdata), job)
    }
    draws <- lapply(draws, function(values) name_rows(restore_rows(values, points), NULL))
    structure(
      draws,
      names = paste0("sim_", seq_len(nsim)),
      row.names = points$names %||% seq_len(points$count),
      class = "data.frame"
    )
  }
  seeded_draws(seed, function() with_fit_job(object, draw))
}

draw_curves <- function(fit, points, nsim, job) {
  eta <- eta_at(fit, points, job)
  joint <- joint_errors(fit, points$x, job)
  errors <- normal_draws(joint$correlation, nsim, job)[joint$ids, , drop = FALSE]
  errors <- errors * uncertainty_at(fit, points$x, job)$se
  lapply(seq_len(nsim), function(k) unname(curve_means(fit, eta, errors[, k])))
}

# A list of draws. The `training` rows have their own weights and correlation.
draw_responses <- function(fit, points, nsim, training, job) {
  if (has_loss(fit)) {
    abort("unsupported", "A `loss` has no distribution of responses. Use `type = \"function\"`.")
  }
  eta <- eta_at(fit, points, job)
  design <- as_stated(fit)$design
  count <- nrow(eta)
  # Rows of weight 0 are drawn as new ones are.
  own <- if (training) setdiff(seq_len(count), design$zero_weight$positions)
  of_rows <- function(values, others) replace(rep_len(others, count), own, values)
  copies <- of_rows(row_counts(design), 1)
  effects <- if (!is_least_squares(fit) && !is.null(design$correlation)) {
    correlated_effects(fit, count, nsim, if (training) own)
  }
  if (is.factor(design$y)) {
    return(draw_classes(fit, eta, effects, copies, nsim))
  }
  weights <- mean_prior_weight(design) / mean_count(design) * of_rows(copy_weights(design), 1)
  means <- c(inverse_link(fit, eta))
  if (!is_least_squares(fit)) {
    means <- if (is.null(effects)) means else inverse_link(fit, c(eta) + effects)
    trials <- copies * of_rows(if (is.matrix(design$y)) rowSums(design$y) else 1, 1)
    return(family_draws(fit, means, weights, trials, nsim, job))
  }
  errors <- matrix(stats::rnorm(count * nsim), count)
  if (training) {
    errors[own, ] <- correlated_draws(design$correlation, errors[own, , drop = FALSE])
  }
  tails <- fit$noise$tails
  if (!is.null(tails) && is.null(fit$noise$repeats)) {
    scale <- student_scale(sigma(as_independent(replace(fit, "noise", list(NULL)))), tails)
    errors <- errors * scale / sigma(fit) / sqrt(stats::rchisq(length(errors), tails) / tails)
  }
  relative <- if (training) {
    of_rows(fit$noise$relative %||% 1, 1)
  } else {
    relative_noise_at(fit, points$x)
  }
  variances <- relative /
    mean(fit$noise$relative %||% 1) /
    (copies * weights * of_rows(noise_multiples(fit), 1))
  if (!is.null(fit$noise$spread)) {
    variances <- variances * spread_at(fit$noise$spread, points$x, means - c(points$offset %||% 0))
  }
  errors <- sigma(fit) * sqrt(variances) * errors
  lapply(seq_len(nsim), function(k) means + errors[, k])
}

# Any `effects` are added to `eta`, a column for each draw.
draw_classes <- function(fit, eta, effects, copies, nsim) {
  if (inherits(fit, "kernel_perceptron") && !isTRUE(fit$probabilities)) {
    abort("unsupported", "These scores give no chances to draw from. Use `loss = \"logistic\"`.")
  }
  chances_at <- function(eta) from_eta(fit, eta, check_type(fit, "prob", FALSE))
  fixed <- chances_at(eta)
  classes <- factor(colnames(fixed), colnames(fixed), ordered = is.ordered(fit$design$y))
  lapply(seq_len(nsim), function(k) {
    chances <- if (is.null(effects)) fixed else chances_at(eta + effects[, k])
    if (any(copies > 1)) {
      return(draw_shares(chances, copies))
    }
    classes[rowSums(stats::runif(nrow(eta)) >= chances %*% upper.tri(diag(ncol(chances))))]
  })
}

# Draws of the effect that correlated `noise` adds to a family's linear predictor, for `n_rows`
# rows. Those that are the fit's `own` have its correlation, and any others are independent.
correlated_effects <- function(fit, n_rows, nsim, own) {
  correlation <- fit$design$correlation
  effects <- matrix(stats::rnorm(n_rows * nsim), n_rows)
  if (!is.null(own)) {
    shared <- replace(
      correlation,
      c("ratio", "share", "rho"),
      list(NULL, NULL, if (is.null(correlation$times)) 1 - 1e-12 else correlation$rho)
    )
    effects[own, ] <- correlated_draws(shared, effects[own, , drop = FALSE])
  }
  sqrt(correlation$ratio * fit$working$dispersion) * effects
}

# Each class's share of a row's `copies`. A class takes its part of those that the earlier ones
# left.
draw_shares <- function(chances, copies) {
  later <- chances %*% lower.tri(diag(ncol(chances)), diag = TRUE)
  shares <- chances
  left <- copies
  for (j in seq_len(ncol(chances))) {
    drawn <- stats::rbinom(length(left), left, ifelse(later[, j] > 0, chances[, j] / later[, j], 0))
    shares[, j] <- drawn / copies
    left <- left - drawn
  }
  if (ncol(shares) == 2) shares[, 2] else shares
}

family_draws <- function(fit, means, weights, trials, nsim, job) {
  y <- fit$design$y
  count <- NROW(means)
  means <- matrix(means, count, nsim)
  sizes <- if (has_fractions(y)) weights else trials
  name <- fit$family$family
  dispersion <- if (name %in% c("Gamma", "gaussian")) sigma(fit)^2 / weights
  # Counts that vary more than their family are negative binomial, and proportions beta-binomial.
  excess <- (fit$noise[["dispersion"]] %||% 1) - 1
  varied <- function(means) {
    if (excess == 0) {
      means
    } else if (name == "poisson") {
      stats::rgamma(count, sizes * means / excess, sizes / excess)
    } else {
      total <- pmax((sizes - 1) / excess - 1, 0.01)
      stats::rbeta(count, total * means, total * (1 - means))
    }
  }
  draw <- switch(
    name,
    binomial = function(k) {
      successes <- stats::rbinom(count, round(sizes), varied(means[, k]))
      if (is.matrix(y)) {
        `colnames<-`(cbind(successes, sizes - successes), colnames(y))
      } else {
        successes / pmax(round(sizes), 1)
      }
    },
    poisson = function(k) stats::rpois(count, sizes * varied(means[, k])) / sizes,
    Gamma = function(k) stats::rgamma(count, 1 / dispersion, scale = means[, k] * dispersion),
    gaussian = function(k) stats::rnorm(count, means[, k], sqrt(dispersion)),
    abort("unsupported", "`family` = ", name, " has no distribution to draw responses from.")
  )
  lapply(seq_len(nsim), draw)
}

# The `correlation` and `se` of the errors at the distinct rows of `x`, and each row's place among
# those as `ids`. An interval that moves to allow for bias has the errors of its centre.
joint_errors <- function(fit, x, job) {
  if (nrow(x) == 0) {
    return(list(correlation = diag(1), se = 1, ids = integer()))
  }
  ids <- distinct_row_ids(x)
  require_joint_rows(max(ids))
  job$stage("Computing joint errors")
  found <- covariances_of(fit, list(list(x = x[first_rows(ids), , drop = FALSE])), job)
  covariance <- found$covariances[[1]]
  scales <- 1 / sqrt(pmax(diag(covariance), 0))
  correlation <- scales * scale_columns(covariance, scales)
  list(
    correlation = pmin(pmax(replace(correlation, !is.finite(correlation), 0), -1), 1),
    se = 1 / scales,
    ids = ids
  )
}

require_joint_rows <- function(count) {
  if (count > most_joint_rows) {
    abort(
      "limit",
      "Joint errors take at most ",
      count_of(most_joint_rows, "distinct row"),
      ", not ",
      format_count(count),
      ". Give a smaller grid as `newdata`."
    )
  }
}

# Columns with this correlation, which is usually singular to within its rounding errors. With
# L L' = C + d I, C solve(t(L)) z has the covariance C but for a term of the size of d.
normal_draws <- function(correlation, count, job, summarise = identity) {
  for (shift in 10^seq(-10, 4, 2)) {
    factor <- cholesky(correlation, job, shift)
    if (!is.null(factor)) break
  }
  on.exit(core_release(factor))
  root <- core_whiten_rows(factor, correlation, job)
  root <- root[, colSums(root^2) > 1e-10, drop = FALSE]
  draws <- lapply(row_chunks(count, 1000), function(chunk) {
    z <- matrix(stats::rnorm(ncol(root) * length(chunk)), ncol(root), length(chunk))
    summarise(multiply(root, z, job))
  })
  do.call(cbind, draws)
}

# How far the band of `spread` must reach to hold all the rows of `x` at once.
simultaneous_reach <- function(fit, x, level, spread, job) {
  joint <- joint_errors(fit, x, job)
  correlation <- joint$correlation
  largest <- function(draws) {
    draws <- t(abs(draws))
    rbind(draws[cbind(seq_len(nrow(draws)), max.col(draws, "first"))])
  }
  maxima <- with_preserved_seed(
    normal_draws(correlation, 10000, job, largest),
    1,
    c("default", "default")
  )
  pointwise <- max((1 + level) / 2, stats::pnorm(stats::quantile(maxima, level, names = FALSE)))
  stats::qt(pointwise, spread$df) * pmax(spread$centre_se %||% spread$se, joint$se[joint$ids])
}
