# The posterior covariance of linear functionals of a ridge fit, such as values, contrasts and
# averages. Beside those of R/regression-generics.R, a functional may be a sum of `pieces`, each
# with `x`, `coefs` and the `spec` of one part of the kernel, plus the columns of `basis` times
# beta. It may say that it is `pointwise`: in effect, values at single rows.

# For each of the `functionals`, its `covariance` and any `shift`. `y` is the system's response, and
# `scales` are those of R/solver-class.R. `with_weights` adds the responses' `weights` in it.
functional_covariances <- function(model, system, y, functionals, scales, job, with_weights) {
  design <- system$design
  trends <- free_trends(model, system, y, functionals, job)
  functionals <- lapply(functionals, in_pieces, model)
  sizes <- vapply(functionals, function(functional) ncol(functional$basis), 0L)
  varies <- !is.null(scales$relative)
  weighs <- any(with_weights, varies, !is.null(trends))
  require_memory(
    6 * 8 * sum(sizes) * if (is_primal(model) && !weighs) nrow(model$alpha) else nrow(design$x),
    job,
    paste("The covariance of", count_of(sum(sizes), "estimate")),
    "Ask for fewer"
  )
  over_pieces <- function(functional, work) Reduce(`+`, lapply(functional$pieces, work))
  spec <- model_spec(model, design)
  gram <- gram_routines(model, design)
  sums_at <- system$sums_at %||%
    function(x, coefs, own) gram$sums(own %||% spec, design$x, x, coefs, job)
  cross <- lapply(functionals, over_pieces, function(piece) {
    sums_at(piece$x, piece$coefs, piece$spec)
  })
  loadings <- list(
    cross = do.call(cbind, cross),
    basis = do.call(cbind, lapply(functionals, `[[`, "basis"))
  )
  solved <- if (is_primal(model)) {
    system$functionals(loadings, weighs)
  } else {
    exact_functionals(model, system, loadings, job)
  }
  # Features are the whole of their own model, but centres are only a part of the kernel's.
  has_prior <- !is_primal(model) || model$algorithm == "nystrom" && model$penalty == "rkhs"
  lapply(seq_along(functionals), function(k) {
    own <- sum(sizes[seq_len(k - 1)]) + seq_len(sizes[k])
    covariance <- scales$noise * solved$by_noise(own)
    if (has_prior) {
      prior <- over_pieces(functionals[[k]], function(piece) {
        values <- gram$sums(piece$spec %||% spec, piece$x, piece$x, piece$coefs, job)
        if (is.null(piece$coefs)) values else cross_multiply(piece$coefs, values, job)
      })
      covariance <- covariance + scales$signal * (prior - solved$explained(own))
    }
    weights <- solved$weights[, own, drop = FALSE]
    freed <- if (!is.null(trends)) trends(functionals[[k]]$pieces[[1]], weights)
    if (!is.null(freed)) {
      covariance <- covariance + scales$signal * freed$covariance
      weights <- freed$weights
    }
    if (varies) {
      covariance <- covariance +
        scales$noise * excess_covariance(design, weights, scales$relative, job)
    }
    list(
      covariance = (covariance + t(covariance)) / 2,
      shift = freed$shift,
      weights = if (with_weights) weights
    )
  })
}

# The penalty draws an effect towards 0, and tuning may take a weak one for none at all, with no
# doubt left. So an effect's interval is that of the fit in which the predictors also have linear
# terms that are not penalised: all of them in a joint surface with enough rows, and otherwise
# only the effect's own `columns`. An average slope rests on the ends of the curve, where the bias
# is largest, so it asks for a polynomial of a higher `degree` in those.
#
# For a functional with these `weights`, the result gives that fit's `weights`, its `shift`, and
# what it adds to the `covariance`. NULL where no functional is an effect.
free_trends <- function(model, system, y, functionals, job) {
  asked <- unique(unlist(lapply(functionals, `[[`, "columns")))
  if (length(asked) == 0) {
    return(NULL)
  }
  design <- system$design
  trends <- trend_columns(design, asked, max(unlist(lapply(functionals, `[[`, "degree")), 1))
  slopes <- Filter(function(one) !is.null(one$degree) && length(one$columns) == 1, functionals)
  confounded <- if (trends$few && ncol(design$x) > 1) {
    unique(unlist(lapply(slopes, `[[`, "columns")))
  }
  confounders <- confounder_columns(design, confounded)
  z <- cbind(trends$at(design$x), confounders)
  projected <- projected_by(model, system, z, job)
  square <- cross_multiply(z, projected, job)
  plain <- sum(z * precision_times(design, z)) / ncol(z) / (model$n_rows * model$lambda)
  function(functional, weights) {
    used <- which(trends$few & trends$powers == 1 | trends$columns %in% functional$columns)
    # A slope moves one column, so each of its rows has the confounder of the row that it came from.
    own <- if (!is.null(functional$degree)) {
      match(list(functional$columns), as.list(confounded), 0)
    } else {
      0
    }
    values <- if (length(used) > 0 || own > 0) {
      cbind(trends$at(functional$x), matrix(0, nrow(functional$x), length(confounded)))
    }
    if (own > 0 && any(confounders[, own] != 0)) {
      rows <- match_rows(
        functional$x[, -functional$columns, drop = FALSE],
        design$x[, -functional$columns, drop = FALSE]
      )
      values[, length(trends$columns) + own] <- confounders[rows, own]
      used <- c(used, if (!anyNA(rows)) length(trends$columns) + own)
    }
    found <- if (length(used) > 0) core_eigen(square[used, used, drop = FALSE], TRUE)
    # A trend that the fit already leaves free has nothing to add.
    kept <- which(found$values > 1e-9 * min(plain, 1e6 * max(diag(square))))
    if (length(kept) == 0) {
      return(list(weights = weights, covariance = 0, shift = numeric(ncol(weights))))
    }
    root <- scale_columns(found$vectors[, kept, drop = FALSE], found$values[kept]^-0.5)
    missed <- crossprod(values[, used, drop = FALSE], functional$coefs) -
      cross_multiply(z[, used, drop = FALSE], weights, job)
    missed <- crossprod(root, missed)
    more <- projected[, used, drop = FALSE] %*% (root %*% missed)
    list(weights = weights + more, covariance = crossprod(missed), shift = c(crossprod(more, y)))
  }
}

# For each of the design's `columns`, its part that is a smooth function of the others. The penalty
# would let a slope take up what it shrinks away of that part, so that part is left free too.
confounder_columns <- function(design, columns) {
  smooth <- lapply(columns, function(j) {
    part <- smooth_parts(design$x[, j, drop = FALSE], design, as.list(seq_len(ncol(design$x))[-j]))
    part / max(sqrt(mean(part^2)), .Machine$double.xmin)
  })
  do.call(cbind, c(list(no_columns(nrow(design$x))), smooth))
}

# `at(x)` has an indicator for each level, and the `powers` up to `degree` of each number that is
# `asked` about; `columns` says whose they are. A factor of many levels stays penalised, and so do
# the curves of a number that is only a linear term.
trend_columns <- function(design, asked, degree) {
  kinds <- design$recipe$columns$kind
  n_rows <- observation_count(design)
  levels <- lapply(seq_along(kinds), function(j) {
    if (kinds[j] != "numeric") sort(unique(design$x[, j]))
  })
  widths <- pmax(lengths(levels), 1)
  usable <- which(kinds != "object" & widths <= min(n_rows / 4, 50))
  few <- is.null(design$additive) && sum(widths[usable]) <= min(n_rows / 4, 200)
  columns <- if (few) usable else intersect(usable, asked)
  curved <- intersect(asked, variable_columns(design, unlist(term_variables(design)$parts)))
  powers <- lapply(columns, function(j) {
    if (kinds[j] == "numeric") seq_len(if (j %in% curved) degree else 1) else rep(1, widths[j])
  })
  centres <- colMeans(design$x)
  spreads <- column_spreads(design)
  column_at <- function(j, powers, x) {
    if (kinds[j] != "numeric") {
      return(outer(x[, j], levels[[j]], `==`))
    }
    z <- (x[, j] - centres[j]) / (spreads[j] + (spreads[j] == 0))
    # Far rows must not decide the curves.
    cbind(z, outer(2 * asinh(z / 2), powers[-1], `^`))
  }
  list(
    at = function(x) {
      unname(do.call(cbind, c(list(numeric(nrow(x))), Map(column_at, columns, powers, list(x)))))
    },
    columns = c(0, rep(columns, lengths(powers))),
    powers = c(1, unlist(powers)),
    few = few
  )
}

# P v, in the notation of R/solver-exact.R.
projected_by <- function(model, system, v, job) {
  design <- system$design
  solution <- system$solve(v)
  if (!is_primal(model)) {
    return(solution$alpha)
  }
  residuals <- v - evaluate_solution(model, design, solution, design$x, job)
  precision_times(design, residuals) / max(model$n_rows * model$lambda, 1e-100)
}

in_pieces <- function(functional, model) {
  if (!is.null(functional$pieces)) {
    return(functional)
  }
  basis <- t(unname(unpenalised_basis(model$basis, functional$x)))
  list(
    pieces = list(functional),
    basis = if (is.null(functional$coefs)) basis else basis %*% functional$coefs
  )
}

gram_sums <- function(spec, rows, x, coefs, job) {
  if (is.null(coefs)) core_gram(spec, rows, x, job) else core_gram_times(spec, rows, x, coefs, job)
}

# This needs nothing of an exact system but P v, in the notation of R/solver-exact.R. Let u be any
# weights that give the functional of every unpenalised function, and r the covariance of the rows
# with the error of u' y. The fit's own weights are u + P r, which lower that error's variance by
# r' P r.
exact_functionals <- function(model, system, loadings, job) {
  design <- system$design
  rows <- scattered(nrow(design$x), 200)
  x <- design$x[rows, , drop = FALSE]
  basis <- svd(cbind(0, unname(unpenalised_basis(model$basis, x))))
  kept <- basis$d > 1e-10 * basis$d[1]
  u <- basis$u[, kept, drop = FALSE] %*%
    (crossprod(basis$v[-1, kept, drop = FALSE], loadings$basis) / basis$d[kept])
  gram <- gram_routines(model, design)
  r <- loadings$cross - gram$times(model_spec(model, design), design$x, x, u, job)
  mu <- model$n_rows * model$lambda
  if (is.null(design$correlation)) {
    r[rows, ] <- r[rows, ] - mu / design_weights(design)[rows] * u
  } else {
    r <- r - mu * error_covariance_times(design, `[<-`(0 * r, rows, , u))
  }
  solved <- system$solve(r)$alpha
  weights <- solved
  weights[rows, ] <- weights[rows, ] + u
  list(
    by_noise = function(own) 0,
    explained = function(own) {
      take <- function(values) values[, own, drop = FALSE]
      cross <- take(loadings$cross)[rows, , drop = FALSE]
      cross_multiply(take(r), take(solved), job) +
        cross_multiply(take(u), take(r)[rows, , drop = FALSE], job) +
        cross_multiply(cross, take(u), job)
    },
    weights = weights
  )
}
