# The terms of an additive fit, one by one. Its kernel is not centred, so a `k()` term is its part
# of the expansion less that part's mean over the rows, which the linear terms take up. Group
# effects (R/regression-groups.R) are left as they are.

#' @export
terms_at.kernfit_additive <- function(fit, x, uncertain, job, wanted = NULL) {
  recipe <- fit$basis
  labels <- term_labels(fit)
  wanted <- wanted %||% seq_along(labels)
  count <- length(labels) - length(fit$kernel_terms)
  coefs <- take_last_column(stated_coefficients(fit, job))
  linear <- if (uncertain && any(wanted <= count)) linear_inference(fit, "", job)
  columns <- matrix(0, nrow(x), length(recipe$names))
  columns[, recipe$kept] <- linear_columns(recipe, x)
  terms <- lapply(stats::setNames(wanted, labels[wanted]), function(term) {
    if (term > count) {
      return(part_at(fit, term - count, x, columns, uncertain, job))
    }
    own <- intersect(which(recipe$assign == term), recipe$kept)
    values <- columns[, own, drop = FALSE]
    variances <- if (uncertain) rowSums((values %*% linear$covariance[own, own]) * values)
    list(values = c(values %*% coefs[own]), variances = variances, df = min(linear$df[own], Inf))
  })
  gather <- function(name) do.call(cbind, lapply(terms, `[[`, name))
  stated <- !is.na(recipe$assign[recipe$kept])
  means <- recipe$centre + (recipe$kept == 1)
  list(
    values = gather("values"),
    se = if (uncertain) sqrt(pmax(gather("variances"), 0)),
    constant = recipe$intercept * sum((means * coefs[recipe$kept])[stated]),
    df = min(gather("df"), Inf)
  )
}

# The centred part `j` at the rows `x`. Their linear `columns` include its spline's polynomials.
part_at <- function(fit, j, x, columns, uncertain, job) {
  recipe <- fit$basis
  centring <- part_centring(fit, j, job)
  group <- if (is.null(centring$by)) {
    rep(1, nrow(x))
  } else {
    match(x[, centring$by], centring$levels, 0)
  }
  members <- outer(seq_len(ncol(centring$absorbed)), group, `==`) + 0
  own <- recipe$kept %in% spline_columns(fit, j)
  basis <- columns[, recipe$kept[own], drop = FALSE] %*% recipe$to_coefficients[own, , drop = FALSE]
  values <- part_values(fit, j, x, job) + basis %*% fit$beta - crossprod(members, centring$means)
  found <- list(values = take_last_column(values), variances = numeric())
  if (!uncertain || nrow(x) == 0) {
    return(found)
  }
  part <- fit$kernel_terms[[j]]
  ids <- distinct_row_ids(x[, c(part$by, part$columns), drop = FALSE])
  first <- first_rows(ids)
  functional <- function(rows) {
    piece <- list(spec = part_spec(fit, j), x = rbind(x[rows, , drop = FALSE], centring$piece$x))
    piece$coefs <- rbind(
      diag(length(rows)),
      -centring$piece$coefs %*% members[, rows, drop = FALSE]
    )
    list(pieces = list(piece), basis = t(basis[rows, , drop = FALSE]), pointwise = TRUE)
  }
  for (batch in row_chunks(length(first), max(150, 3e7 %/% fit$n_rows))) {
    functionals <- lapply(split(first[batch], batch %/% 150), functional)
    errors <- covariances_of(fit, functionals, job)
    found$variances <- c(
      found$variances,
      unlist(lapply(errors$covariances, diag), use.names = FALSE)
    )
  }
  list(values = found$values, variances = found$variances[ids], df = errors$df)
}

part_spec <- function(fit, j) term_specs(terms_spec(fit), fit)[[j]]

part_values <- function(fit, j, x, job) {
  if (length(fit$kernel_terms) > 1) {
    return(core_gram_times(part_spec(fit, j), x, fit$map$centres %||% fit$design$x, fit$alpha, job))
  }
  # One term is all that the unpenalised functions leave, whatever the solver.
  evaluate_solution(fit, fit$design, fit, x, job) -
    unname(unpenalised_basis(fit$basis, x)) %*% fit$beta
}

# Part `j` is centred within groups of rows: the `levels` of the column `by`, or all the rows, or
# none. For each group, `absorbed` has the beta that gives its indicator, `means` has the part's
# mean, and `piece` has that as a functional (R/solver-functionals.R).
part_centring <- function(fit, j, job) {
  key <- list(
    "centring",
    j,
    fit[c("alpha", "beta", "map", "n_rows", "kernel_terms")],
    fit$design$counts
  )
  remembered(key, {
    design <- fit$design
    part <- fit$kernel_terms[[j]]
    basis <- unpenalised_basis(fit$basis, design$x)
    count <- nrow(basis)
    within <- function(groups, by = NULL) {
      absorbed <- t(rowsum(basis, groups)) / count
      sizes <- c(rowsum(rep(1, count), groups))
      if (all(abs(count * colSums(absorbed^2) / sizes - 1) < 1e-7)) {
        counts <- row_counts(design)
        totals <- rowsum(counts * part_values(fit, j, design$x, job), groups)
        means <- totals / c(rowsum(counts, groups))
        piece <- mean_piece(design, part, split(seq_len(count), groups))
        list(
          by = by,
          levels = sort(unique(groups)),
          absorbed = absorbed,
          means = means,
          piece = piece
        )
      }
    }
    numeric <- design$recipe$columns$kind[part$by] == "numeric"
    centred <- !isTRUE(numeric) && !j %in% c(random_terms(fit), group_terms(fit))
    centring <- if (centred && isFALSE(numeric)) within(as.integer(design$x[, part$by]), part$by)
    centring %||%
      (if (centred) within(rep(1L, count))) %||%
      list(
        absorbed = no_columns(ncol(basis)),
        means = matrix(0, 0, ncol(fit$alpha)),
        piece = list(x = design$x[1, , drop = FALSE], coefs = no_columns(1))
      )
  })
}

# Each of its rows `x` stands for a run of the part's sorted values in one of the `groups`.
mean_piece <- function(design, part, groups) {
  columns <- c(part$by, part$columns)
  cells <- distinct_row_ids(design$x[, columns, drop = FALSE])
  numeric <- any(design$recipe$columns$kind[columns] == "numeric")
  size <- if (numeric && max(cells) > 500) max(500 %/% length(groups), 30) else Inf
  chosen <- lapply(groups, function(rows) {
    rows <- rows[order(cells[rows])]
    if (size < Inf) {
      rows <- copy_rows(design, rows)
    }
    rows[middles_of_runs(length(rows), size)]
  })
  used <- unique(cells[unlist(chosen, use.names = FALSE)])
  counts <- if (size < Inf) rep(1, length(cells)) else row_counts(design)
  shares <- lapply(chosen, function(rows) {
    totals <- tapply(counts[rows], factor(cells[rows], used), sum, default = 0)
    c(totals) / sum(totals)
  })
  list(x = design$x[match(used, cells), , drop = FALSE], coefs = unname(do.call(cbind, shares)))
}

# The places among the linear columns of the polynomials that part `j` owns, as the first spline to
# have their predictors.
spline_columns <- function(fit, j) {
  splines <- fit$basis$splines
  if (is.null(splines)) {
    return(NULL)
  }
  owner <- apply(splines$powers[-1, , drop = FALSE], 1, function(powers) {
    has <- function(part, kernel) {
      has_spline(kernel) && all(splines$columns[powers > 0] %in% part$columns)
    }
    match(TRUE, unlist(Map(has, fit$kernel_terms, term_kernels(fit$kernel))))
  })
  which(is.na(fit$basis$assign))[owner == j]
}

# Each part's share of the trace of the smoother matrix.
part_dfs <- function(fit, job) {
  terms <- seq_along(fit$kernel_terms)
  polynomials <- vapply(terms, function(j) sum(fit$basis$kept %in% spline_columns(fit, j)), 0)
  if (length(terms) == 1) {
    return(polynomials + max((fit$df %||% ridge_scales(fit, job)$df) - nrow(fit$beta), 0))
  }
  shares <- function(fit) {
    with_fit_system(fit, job, function(system, y) {
      vapply(
        terms,
        function(j) system$part_df(core_gram(part_spec(fit, j), fit$map$centres, NULL, job)),
        0
      )
    })
  }
  polynomials + remembered(c("part_dfs", fit_key(fit, job)), shares(with_own_centres(fit, job)))
}
