# The posterior of a ridge fit, from which every standard error, interval, band and draw comes.
#
# It is the Gaussian process's (R/solver-functionals.R), for the working rows if there is a family.
# Two things are added. Where the residuals show that the noise's variance changes, each row passes
# on its own (R/ridge-noise.R). And the tuning values have a posterior too, whose share is J C J',
# where J is the fit's derivative in their logarithms and C is the inverse of their information
# (Kass and Steffey 1989).

# Runs `work(posterior)`. That has the fit's `system` and its response `y`, the `scales` of
# R/solver-class.R, what the residuals show of the `noise`, the `df` of a t distribution, and the
# `tuning_errors()` and `edge_errors()` of a functional.
with_posterior <- function(fit, job, work) {
  with_fit_system(fit, job, function(system, y) {
    scales <- ridge_scales(fit, job, system, y)
    posterior <- list(system = system, y = y, scales = scales)
    if (as_loss(fit$family)$quadratic || !is.null(fit$noise$spread)) {
      posterior$noise <- known_noise(fit, system, y, job)
    } else {
      warn_if_overdispersed(fit, scales)
    }
    own_df <- if (scales$noise > 0) scales$interval_df
    if (!is.null(posterior$noise$df_share) && !is.null(own_df)) {
      own_df <- min(own_df, max(own_df * posterior$noise$df_share, least_variance_df))
    }
    posterior$df <- min(own_df, fit$noise$df, Inf)
    posterior$tuning_errors <- tuning_errors(fit, system, y[, ncol(y), drop = FALSE], scales, job)
    posterior$edge_errors <- function(functional) {
      sqrt(max(scales$signal, 0)) * functional_edge_errors(fit, functional, job)
    }
    work(posterior)
  })
}

# `edge_errors()` of R/kernel-trend.R, with a row for each value of a functional, or else 0.
functional_edge_errors <- function(fit, functional, job) {
  of_piece <- function(piece) {
    errors <- edge_errors(piece$spec %||% model_spec(fit, fit$design), piece$x, job)
    if (is.null(piece$coefs) || !is.matrix(errors)) errors else crossprod(piece$coefs, errors)
  }
  Reduce(`+`, lapply(functional$pieces %||% list(functional), of_piece))
}

# A function that gives J times a root of C, with a row for each value of a functional. It has no
# columns unless the likelihood chose the tuning values, and the fit has few enough rows for a pass
# over all their pairs.
tuning_errors <- function(fit, system, y, scales, job) {
  record <- fit$searched$uncertainty
  # Random features have no derivatives, so the exact model's stand for theirs.
  stands_in <- fit$algorithm == "features" && is.null(fit$design$correlation)
  if (stands_in) {
    fit[c("algorithm", "map", "rank")] <- list("direct", NULL, NULL)
  }
  if (is.null(record) || !has_tuning_errors(fit) || !isTRUE(scales$signal > 0)) {
    return(function(functional) no_columns(ncol(in_pieces(functional, fit)$basis)))
  }
  x <- fit$design$x
  whole <- terms_spec(fit)
  n_parameters <- length(kernel_parameters(fit$kernel, fit$design$recipe$columns)$role)
  gram <- gram_routines(fit, fit$design)
  # dK alpha at the rows `at`, for each of the kernel's parameters, with a column of 0 for lambda.
  changes <- function(spec, at, alpha) {
    cbind(gram$changes(spec, at, x, alpha, n_parameters, job), 0)
  }
  prepare <- function() {
    if (stands_in) {
      with_fit_system(fit, job, function(system, y) prepare_by(system))
    } else {
      prepare_by(system)
    }
  }
  prepare_by <- function(system) {
    alpha <- c(projected_by(fit, system, y, job))
    v <- changes(whole, x, alpha)
    values <- if (fit$algorithm == "kalman") expansion_values else evaluate_solution
    v[, ncol(v)] <- y - values(fit, fit$design, system$solve(y), x, job)
    v <- cbind(along_axes(v, record$axes), y)
    information <- function(signal, axes) {
      cross_multiply(v, projected_by(fit, system, v, job), job) / signal
    }
    found <- list(
      log_determinant = 0,
      n_free = 1,
      quadratic_form = scales$signal,
      information = information
    )
    known <- if (!is.null(as_loss(fit$family)$dispersion(fit$design))) scales$signal
    precision <- marginal_likelihood(found, 1, known)$curvature(record$axes) / 2 + record$precision
    eigen <- core_eigen((precision + t(precision)) / 2, TRUE)
    root <- scale_columns(eigen$vectors, (pmax(eigen$values, 0) + least_tuning_precision)^-0.5)
    root <- cbind(root, record$local)
    list(
      alpha = alpha,
      root = root,
      smoothed = system$solve((v[, -ncol(v), drop = FALSE] - (record$responses %||% 0)) %*% root)
    )
  }
  prepared <- NULL
  function(functional) {
    # What many parameters need is too large to keep.
    prepared <<- prepared %||%
      if (max(record$axes) > 30) {
        prepare()
      } else {
        remembered(c("tuning", fit_key(fit, job)), prepare())
      }
    # An effect's interval allows for the smoothing already, in `free_trends()`.
    used <- seq_len(if (is.null(functional$columns)) ncol(prepared$root) else nrow(prepared$root))
    functional <- in_pieces(functional, fit)
    of_piece <- function(piece) {
      spec <- piece$spec %||% whole
      values <- along_axes(changes(spec, piece$x, prepared$alpha), record$axes) %*%
        prepared$root -
        gram$times(spec, piece$x, fit$map$centres %||% x, prepared$smoothed$alpha, job)
      if (is.null(piece$coefs)) values else crossprod(piece$coefs, values)
    }
    errors <- Reduce(`+`, lapply(functional$pieces, of_piece)) -
      crossprod(functional$basis, prepared$smoothed$beta)
    errors[, used, drop = FALSE]
  }
}

has_tuning_errors <- function(fit) {
  is_exact <- fit$algorithm %in% c("direct", "cg", "kalman", "structural") || is_pivoted(fit)
  is_exact && fit$n_rows <= most_exact_rows_by_choice
}

# The fit is linear in a logarithm only over about this precision's range.
least_tuning_precision <- 0.25

#' @export
uncertainty_at.kernel_ridge <- function(fit, x, job) {
  refuse_slow_band(fit, job)
  fit <- asked_about(fit, job, nrow(x))
  with_posterior(fit, job, function(posterior) {
    tuning <- if (nrow(x) > 0) rowSums(posterior$tuning_errors(list(x = x))^2) else numeric()
    tuning <- tuning + rowSums(cbind(posterior$edge_errors(list(x = x)))^2)
    if (!is.null(posterior$noise)) {
      return(noisy_uncertainty(fit, posterior, x, tuning, job))
    }
    scale <- sqrt(posterior$scales$noise * mean_count(fit$design))
    variances <- posterior$system$variance(x, posterior$scales) + tuning
    list(se = sqrt(variances), noise_sd = rep(scale, nrow(x)), df = posterior$df, scale = scale)
  })
}

#' @export
covariances_of.kernel_ridge <- function(fit, functionals, job) {
  refuse_slow_band(fit, job, c("direct", "cg", "vecchia"))
  sizes <- vapply(functionals, function(one) ncol(one$basis %||% one$coefs) %||% nrow(one$x), 0L)
  fit <- asked_about(with_joint_errors(fit, job), job, sum(sizes))
  with_posterior(fit, job, function(posterior) {
    system <- posterior$system
    scales <- posterior$scales
    first <- functionals[[1]]
    is_pointwise <- first$pointwise %||% is.null(first$basis %||% first$coefs)
    scales$relative <- if (is_pointwise || !is.null(fit$design$correlation)) {
      row_variances(fit, posterior$noise, job)
    } else {
      row_squares(fit, posterior$noise, system, posterior$y, job)
    }
    # As in `lme4::glmer()`, a known dispersion gives normal intervals.
    grouped <- isTRUE(scales$interval_df < Inf) &&
      any(unlist(lapply(functionals, `[[`, "without")) %in% random_terms(fit))
    functionals <- lapply(functionals, function(one) {
      replace(one, "spec", list(without_terms(fit, one$without)[["spec"]]))
    })
    y <- take_last_column(posterior$y)
    found <- functional_covariances(fit, system, y, functionals, scales, job, grouped)
    with_tuning <- function(found, functional) {
      edges <- posterior$edge_errors(functional)
      errors <- t(cbind(posterior$tuning_errors(functional), if (is.matrix(edges)) edges))
      found$covariance + if (nrow(errors) > 0) cross_multiply(errors, errors, job) else 0
    }
    list(
      covariances = Map(with_tuning, found, functionals),
      shifts = unlist(lapply(found, `[[`, "shift")),
      df = posterior$df,
      between = if (grouped) between_groups(fit, functionals, found, scales$signal, job)
    )
  })
}

# For each functional, the matrix that `grouped_df()` needs. The estimates are sums of the responses
# with the `weights` that were `found`, so they hold each group's effect times its rows' weights.
between_groups <- function(fit, functionals, found, signal, job) {
  x <- fit$design$x
  dfs <- pmax(part_dfs(fit, job), 1e-8)
  of_term <- function(j, weights) {
    part <- fit$kernel_terms[[j]]
    factors <- Filter(
      function(k) fit$design$recipe$columns$kind[k] != "numeric",
      c(part$columns, part$by)
    )
    sizes <- sqrt(core_gram_diagonal(part_spec(fit, j), x, job))
    if (!all(part$by %in% factors)) {
      sizes <- sizes * sign(x[, part$by])
    }
    totals <- rowsum(sizes * weights, distinct_row_ids(x[, factors, drop = FALSE]))
    signal * cross_multiply(totals, totals, job) / dfs[j]
  }
  Map(
    function(functional, found) {
      terms <- intersect(functional$without, random_terms(fit))
      Reduce(`+`, lapply(terms, of_term, found$weights), 0 * found$covariance)
    },
    functionals,
    found
  )
}

# An average or a coefficient weighs many rows, so where the variance changes it needs no model of
# how. As in a sandwich estimate, each row has its own squared residual, raised by its leverage.
row_squares <- function(fit, noise, system, y, job) {
  if (is.null(noise$spread)) {
    return(NULL)
  }
  design <- system$design
  counts <- row_counts(design)
  if (nrow(y) > most_scored_rows(TRUE)) {
    estimates <- take_last_column(estimate_training(fit, job)) - utils::tail(fit$centre, 1)
    squares <- copy_weights(design) * (take_last_column(y) - estimates)^2
    return(squares / stats::weighted.mean(squares, counts))
  }
  left_out <- system$left_out(y)
  shares <- pmax(1 - left_out$leverages / counts, 1e-9)
  squares <- copy_weights(design) * take_last_column(left_out$residuals)^2 * shares
  raised <- pmin(stats::weighted.mean(shares, counts) / shares, 4)
  squares / stats::weighted.mean(squares, counts * shares) * raised
}

refuse_slow_band <- function(fit, job, algorithms = c("direct", "cg")) {
  if (isTRUE(job$at_a_glance) && fit$algorithm %in% algorithms && fit$n_rows > most_banded_rows) {
    abort("unsupported", "The band would take longer than the fit.")
  }
}

# Neighbours know nothing of distant pairs of rows, so the exact model answers for such a fit, or
# for a term its centres do.
with_joint_errors <- function(fit, job) {
  if (!solver_class(fit)$local) {
    return(fit)
  }
  if (!is.null(fit$design$additive)) {
    return(with_own_centres(fit, job))
  }
  if (fit$n_rows > most_iterated_rows) {
    abort(
      "unsupported",
      "Vecchia's solver has no joint errors for averages, tests, draws or simultaneous bands, and ",
      "an exact one takes at most ",
      count_of(most_iterated_rows, "row"),
      ". Refit with `solver = \"nystrom\"`, or with `k()` terms."
    )
  }
  with_coefficients(fit)
}

# The fit if it has centres or features. Otherwise the same model by Nystrom's method, with as many
# centres as it needs, up to `most`.
with_own_centres <- function(fit, job, most = NULL) {
  if (is_primal(fit)) {
    return(fit)
  }
  fit$solver <- "auto"
  model <- with_spanning_centres(fit, fit$design, fit$lambda, job, most)
  solution <- with_fit_system(fit, job, model = model, function(system, y) system$solve(y))
  replace(model, c("alpha", "beta"), solution[c("alpha", "beta")])
}
