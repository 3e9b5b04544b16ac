# The score test of a variance component: with P as in R/solver-exact.R for the model without it,
# and K = Z Z' its kernel, y' P K P y is a sum of chi-squares weighted by the eigenvalues of Z' P Z.

# What part `j` of a fit could add, for kernels that do not depend on the response: a list of one,
# which has a Z for each of several bandwidths.
probe_features <- function(fit, j, job) {
  design <- fit$design
  columns <- design$recipe$columns
  kernel <- if (is.null(design$additive)) k_gaussian() else term_kernels(fit$kernel)[[j]]
  waves <- NULL
  if (!is.null(design$additive) && is_structural(kernel)) {
    waves <- season_probes(kernel, design)
    kernel <- kernel$parts[[1]]$parts[[1]]
  }
  spreads <- kernel_spreads(kernel, design)
  spreads[spreads == 0] <- Inf
  pool <- order(distinct_row_ids(design$x))[scattered(nrow(design$x), most_pivoted_rows)]
  features <- function(multiple) {
    probe <- map_leaves(kernel, columns, function(leaf, index) {
      widths <- spreads[index] * sqrt(length(index))
      if (leaf$type == "periodic") {
        replace(
          leaf,
          "bandwidth",
          list(multiple * pmin(widths, per_column(leaf$period, index, columns, "period") / 8))
        )
      } else if (has_bandwidth(leaf) && leaf$type != "season" || is_spline(leaf)) {
        k_gaussian(
          multiple * widths,
          if (identical(leaf$metric, "sphere")) "sphere" else "euclidean"
        )
      } else {
        leaf
      }
    })
    matrix <- list(
      spec = with_origin(kernel_spec(probe, columns), fit[["origin"]]),
      x = design$x[pool, , drop = FALSE]
    )
    most <- if (length(distance_leaves(probe)) > 0) 200 else most_eigen_size
    require_memory(5 * 8 * most * nrow(design$x) / 4, job, "Testing a term", "Use fewer rows")
    centres <- matrix$x[
      pivoted_cholesky(matrix, most, 1e-3, job, random = FALSE)$rows,
      ,
      drop = FALSE
    ]
    cbind(nystrom_features(matrix$spec, design$x, centres, job), waves)
  }
  widths <- any(vapply(
    kernel_leaves(kernel),
    function(leaf) has_bandwidth(leaf) || is_spline(leaf),
    NA
  ))
  # The finest are costly, and have a say only where the fit has found much detail along one number.
  along <- fit$kernel_terms[[j]]$columns %||% seq_along(columns$kind)
  is_detailed <- sum(columns$kind[along] == "numeric") == 1 && isTRUE(fit[["df"]] > 12)
  list(lapply(if (widths) utils::head(probe_multiples, 3 + 2 * is_detailed) else 1, features))
}

# The first harmonics of a structural kernel's seasons, which no smooth curve would show.
season_probes <- function(kernel, design) {
  times <- design$x[, structural_column(kernel, design)]
  waves <- lapply(kernel_seasons(kernel), function(season) {
    harmonics <- utils::head(season$harmonics, first_harmonics)
    season_waves(season, times, harmonics) / sqrt(length(harmonics))
  })
  do.call(cbind, waves)
}

# Multiples of the predictors' spreads that see a trend, a bend or two, a few waves, a dozen, and
# many; and the shares of the test's level that they get.
probe_multiples <- c(10, 1.5, 0.3, 0.06, 0.015)
probe_shares <- c(8, 8, 4, 1, 1)

# The fit as a test sees it: with independent rows, each weighted by its precision under the noise
# of `rich`, which has every term and so has no missing one in its residuals.
for_tests <- function(fit, job, rich = fit) {
  fit <- as_independent(fit)
  rich <- as_independent(rich)
  if (!is_chosen(rich$noise)) {
    return(fit)
  }
  if (is_least_squares(fit)) {
    fit$design[c("y", "offset")] <- rich$design[c("y", "offset")]
  }
  # The fit's own estimates give a family's working rows, so they must stay.
  fit <- with_joint_errors(fit, job)
  relative <- row_variances(rich, rich$noise, job)
  weights <- design_weights(rich$design) / (relative %||% 1)
  change <- weights / design_weights(fit$design)
  if (!is.null(fit[["working"]])) {
    fit$working$weights <- fit$working$weights * change / mean(weights)
  }
  fit$design["weights"] <- list(if (any(weights != 1)) weights / mean(weights))
  fit$design$dispersion <- rich$design[["dispersion"]]
  fit$lambda <- fit$lambda / mean(weights)
  fit$noise[c("spread", "wild")] <- list(rich$noise$spread, rich$noise[["wild"]])
  fit
}

# The `small` fit for a test against a `big` one whose rows repeat in other groups. The groups of
# either then stand as correlated errors.
for_group_tests <- function(small, big, job) {
  grouped <- if (is.null(small$noise$repeats)) big else small
  stated <- as_stated(grouped)$design
  # The kernel keeps its variance, beside a noise that is now a single row's.
  before <- ridge_scales(as_independent(small), job)$signal
  small$design[c("weights", "correlation")] <- list(stated$weights, stated$correlation)
  if (!is_least_squares(small) || !isTRUE(before > 0)) {
    return(small)
  }
  small$lambda <- sigma(grouped)^2 / mean_prior_weight(stated) / before / small$n_rows
  small$solver <- "auto"
  with_spanning_centres(small, small$design, small$lambda, job)
}

# The p-value for adding the `probes` and any `linear` columns to `null`, on the fit's least-squares
# problem.
score_test <- function(fit, null, probes, linear, job) {
  if (fit$lambda == 0) {
    abort("unsupported", "The fit interpolates, so its residuals show no noise. Smooth more.")
  }
  is_known <- is.null(c(fit$design[["dispersion"]], fit$noise$spread))
  dispersion <- if (is_known) as_loss(fit$family)$dispersion(fit$design)
  with_fit_system(fit, job, model = null, function(system, y) {
    design <- system$design
    project <- function(v) fit$n_rows * fit$lambda * projected_by(null, system, v, job)
    y <- y[, ncol(y), drop = FALSE]
    residuals <- project(y)
    free <- observation_count(design) -
      length(fit$noise[["wild"]]) -
      ncol(unpenalised_basis(null$basis, design$x[1, , drop = FALSE]))
    noise <- list(dispersion = dispersion, squares = sum(y * residuals), free = free)
    if (!is.null(design$correlation$times) && !is.null(fit$noise$df)) {
      noise <- list(
        dispersion = dispersion %||% (noise$squares / free),
        free = free,
        df = fit$noise$df
      )
    }
    # A model of the variance is least sure at the ends of the data, where a test looks hardest. So
    # as in a sandwich estimate, each row passes on its own squared residual.
    excess <- if (!is.null(fit$noise$spread) && is.null(design$correlation)) {
      squares <- c(residuals)^2 / design_weights(design) / row_counts(design)
      (squares / mean(squares) - 1) / design_weights(design)
    }
    fixed <- if (!is.null(linear)) list(standardised_probe(linear, project, design, job, TRUE))
    probes <- lapply(probes, lapply, standardised_probe, project, design, job)
    chances <- vapply(
      seq_len(max(lengths(probes), 1)),
      function(k) {
        used <- c(fixed, lapply(probes, function(probe) probe[[min(k, length(probe))]]))
        joined <- function(name) do.call(cbind, lapply(used, `[[`, name))
        z <- joined("z")
        if (ncol(z) == 0) {
          return(1)
        }
        kept <- seq_len(min(ncol(z), most_eigen_size))
        square <- cross_multiply(
          z[, kept, drop = FALSE],
          joined("projected")[, kept, drop = FALSE],
          job
        )
        if (!is.null(excess)) {
          projected <- joined("projected")[, kept, drop = FALSE]
          square <- square + cross_multiply(projected, excess * projected, job)
        }
        score_chance(sum(crossprod(z, residuals)[kept]^2), core_eigen(square, FALSE)$values, noise)
      },
      0
    )
    cauchy_combination(chances)
  })
}

# The directions of `z` that the null model leaves free, and their `projected` values, scaled so
# that each probe has the same say. A kernel's leading directions are levelled, or its trend would
# drown a bend. Linear columns have no scale of their own, so they are made `alike`.
standardised_probe <- function(z, project, design, job, alike = FALSE) {
  projected <- project(z)
  found <- core_eigen(cross_multiply(z, projected, job), TRUE)
  kept <- found$values > 1e-9 * sum(z * precision_times(design, z))
  values <- found$values[kept]
  weights <- if (alike) 0 * values + 1 else values / (values + values[1] / 10)
  scales <- sqrt(weights / sqrt(sum(weights^2)) / values)
  rotation <- scale_columns(found$vectors[, kept, drop = FALSE], scales)
  list(z = multiply(z, rotation, job), projected = multiply(projected, rotation, job))
}

# An unknown dispersion is estimated from the same residuals, which makes the statistic a ratio.
# Where a series' correlation was estimated, the variance of its slow swings is known only on `df`
# degrees of freedom, as in an F test.
score_chance <- function(statistic, values, noise) {
  values <- utils::head(values[values > 1e-10 * values[1]], noise$free)
  n_values <- length(values)
  alike <- values[n_values] > (1 - 1e-6) * values[1]
  if (!is.null(noise$dispersion)) {
    limit <- statistic / noise$dispersion
    if (!is.null(noise[["df"]])) {
      return(chi_square_tail(c(values, -limit / noise$df), c(rep(1, n_values), noise$df), 0))
    }
    return(
      if (alike) {
        stats::pchisq(limit / values[1], n_values, lower.tail = FALSE)
      } else {
        chi_square_tail(values, rep(1, n_values), limit)
      }
    )
  }
  ratio <- statistic / max(noise$squares, .Machine$double.xmin)
  if (alike) {
    stats::pbeta(ratio / values[1], n_values / 2, (noise$free - n_values) / 2, lower.tail = FALSE)
  } else {
    chi_square_tail(c(values, 0) - ratio, c(rep(1, n_values), noise$free - n_values), 0)
  }
}

# The chance that a sum of chi-squares with these `weights` and `df` exceeds `limit`, by the
# saddlepoint approximation (Kuonen 1999), which keeps its relative accuracy far into the tail.
chi_square_tail <- function(weights, df, limit) {
  weights <- weights[df > 0]
  df <- df[df > 0]
  if (max(weights) <= 0 || min(weights) >= 0 && limit <= 0) {
    return(as.double(max(weights) > 0))
  }
  limit <- limit / max(weights)
  weights <- weights / max(weights)
  error_ratio <- function(t) sum(df * weights / (1 - 2 * t * weights)) - limit
  lowest <- if (min(weights) < 0) 0.5 / min(weights) else -sum(df) / limit
  ends <- c(lowest, 0.5) * (1 - 1e-12)
  if (error_ratio(ends[1]) >= 0 || error_ratio(ends[2]) <= 0) {
    return(as.double(error_ratio(ends[1]) >= 0))
  }
  t <- stats::uniroot(error_ratio, ends, tol = 1e-13)$root
  w <- sign(t) * sqrt(max(2 * t * limit + sum(df * log1p(-2 * t * weights)), 0))
  v <- t * sqrt(2 * sum(df * (weights / (1 - 2 * t * weights))^2))
  # At the mean the correction tends to a sixth of the skewness.
  skew <- 8 * sum(df * weights^3) / (2 * sum(df * weights^2))^1.5
  stats::pnorm(w + if (abs(w) < 1e-3) skew / 6 else log(v / w) / w, lower.tail = FALSE)
}

# Holds its level whatever the tests' dependence. A p-value near 1 must not cancel a small one.
cauchy_combination <- function(chances) {
  if (length(chances) == 1 || all(chances == 1)) {
    return(chances[1])
  }
  scores <- stats::qcauchy(pmin(chances, 0.9), lower.tail = FALSE)
  stats::pcauchy(stats::weighted.mean(scores, probe_shares[seq_along(scores)]), lower.tail = FALSE)
}
