# Between a design whose rows repeat (R/noise-repeats.R) and one with a row for each group.

# The `design` with a row for each group, and its `family`, whose dispersion is now unknown.
pooled_repeats <- function(design, family, repeats) {
  ids <- repeats$ids
  rows <- as_loss(family)$rows(with_row_multiples(design, repeats$multiples))
  totals <- c(rowsum(rows$weights, ids))
  shares <- rows$weights / totals[ids]
  first <- first_rows(ids)
  pooled <- design_subset(design, first)
  numeric <- design$recipe$columns$kind == "numeric"
  away <- design$x[, numeric, drop = FALSE] - pooled$x[ids, numeric, drop = FALSE]
  pooled$x[, numeric] <- pooled$x[, numeric] + rowsum(shares * away, ids)
  pooled$y <- c(rowsum(shares * rows$response, ids))
  if (is.null(family)) {
    pooled$offset <- NULL
  } else {
    pooled$y <- pmin(pooled$y, if (is_binomial(family)) 1 else Inf)
    if (!is.null(design$offset) && has_exposures(family)) {
      pooled$offset <- pooled$offset +
        log(c(rowsum(shares * exp(design$offset - pooled$offset[ids]), ids)))
    }
    family$family <- sub("^(binomial|poisson)$", "quasi\\1", family$family)
  }
  precisions <- 1 / ((repeats[["ratio"]] %||% 0) + 1 / (totals * mean_count(design)))
  pooled$weights <- if (diff(range(precisions)) > 1e-9 * precisions[1]) {
    precisions / mean(precisions)
  }
  pooled[c("counts", "names", "prior_weights", "na.action", "logical_response", "classes")] <- NULL
  list(design = pooled, family = family)
}

# The fit of the pooled rows, as one of all the rows in `design`. Each row has its share of its
# group's weight and coefficient, which gives the same function. `fit$pooled` keeps what differs.
on_every_row <- function(fit, design, family, job) {
  repeats <- fit$noise$repeats
  ids <- repeats$ids
  design <- with_row_multiples(design, repeats$multiples)
  weights <- as_loss(family)$rows(design)$weights
  shares <- weights / c(rowsum(weights, ids))[ids]
  parts <- group_residuals(fit, design, family, ids, job)
  own <- intersect(c("design", "family", "alpha", "n_rows", "criterion"), names(fit))
  fit$pooled <- fit[own]
  if (!is.null(fit$cv_error) && is.null(family)) {
    fit$cv_error <- fit$cv_error + parts$within / length(ids)
  }
  fit$noise$repeats$within <- parts$within / max(length(ids) - max(ids), 1)
  wild <- fit$noise[["wild"]]
  if (!is.null(repeats$share) && !is.null(wild)) {
    # The ratio was found before it was known that these groups are wild.
    between <- mean(parts$means[-wild]^2, na.rm = TRUE)
    effects <- max(between - fit$noise$repeats$within * mean(1 / parts$weights), 0.01 * between)
    fit$noise$repeats$share <- effects / (effects + fit$noise$repeats$within)
  }
  # These count what the tuning saw.
  fit$scored_rows <- if (!is.null(fit$scored_rows)) round(fit$scored_rows * length(ids) / max(ids))
  if (!is.null(fit$searched$rows)) {
    fit$searched$rows <- round(fit$searched$rows * length(ids) / max(ids))
  }
  fit$design <- with_row_multiples(
    kept_design(design),
    weights / shares / design_weights(fit$pooled$design)[ids]
  )
  fit[c("family", "na.action")] <- list(family, design$na.action)
  fit$probabilities <- is.factor(design$y)
  if (identical(fit$criterion$name, "loo")) {
    fit$criterion <- with_duplicates_together(fit$criterion, ids)
  }
  if (inherits(fit, "kernel_ridge")) {
    fit$n_rows <- length(ids)
    if (is.null(fit[["map"]]) && NROW(fit$alpha) == max(ids)) {
      fit$alpha <- fit$alpha[ids, , drop = FALSE] * shares
    }
  }
  fit
}
