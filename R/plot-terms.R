# A panel for each term of an additive fit, on the scale of the link. Least squares adds the
# residuals to each. Linear interactions have no one axis, and are left out.
plot_terms <- function(fit, band, job, ...) {
  variables <- term_variables(fit$design)
  linear <- length(variables$linear)
  shown <- c(which(lengths(variables$linear) == 1), linear + seq_along(variables$parts))
  rows <- evenly_spaced(nrow(fit$design$x), 2000)
  drawn <- drawn_rows(fit, job, 2000)
  residuals <- if (is_least_squares(fit)) take_last_column(drawn$observed - drawn$link) else NA
  with_panels(
    length(shown),
    for (term in shown) {
      if (term > linear) {
        plot_part(
          term_view(fit, term, fit$kernel_terms[[term - linear]], rows, residuals, job),
          band,
          job,
          ...
        )
      } else {
        plot_linear_term(fit, term, rows, residuals, band, job, ...)
      }
    }
  )
}

plot_linear_term <- function(fit, term, rows, residuals, band, job, ...) {
  design <- fit$design
  columns <- variable_columns(design, term_variables(design)$linear[[term]])
  variables <- chosen_variables(effect_variables(design), NULL)
  place <- Position(function(variable) all(columns %in% variable$columns), variables, nomatch = 0)
  values <- if (place > 0) variables[[place]]$values[rows] else design$x[rows, columns[1]]
  along <- if (place > 0) {
    variables[[place]]$decode(values)
  } else {
    decode_column(design$recipe, columns[1], values)
  }
  along <- if (length(unique(along)) <= 2) factor(along) else along
  found <- terms_at(fit, design$x[rows, , drop = FALSE], TRUE, job, term)
  estimates <- c(found$values)
  reach <- if (!isFALSE(band)) stats::qt(0.975, found$df) * c(found$se)
  labels <- list(
    xlab = c(names(variables)[place], design$recipe$columns$name[columns[1]])[1],
    ylab = colnames(found$values)
  )
  style <- open_frame(
    along,
    c(estimates + residuals, estimates, estimates - reach, estimates + reach),
    labels,
    ...
  )
  draw_points(along, estimates + residuals, style = style)
  first <- first_rows(distinct_row_ids(cbind(values)))
  limits <- if (!isFALSE(band)) list((estimates - reach)[first], (estimates + reach)[first])
  draw_estimate(
    along[first],
    estimates[first],
    limits[[1]],
    limits[[2]],
    style$col %||% plot_colours$fit,
    style
  )
}

plot_part <- function(view, band, job, ...) {
  kinds <- view$design$recipe$columns$kind
  if (length(kinds) == 1 || has_curve_per_group(view)) {
    plot_curves(view, band, job, NULL, ...)
  } else if (!is.null(surface_columns(view))) {
    plot_surface(view, job, ...)
  } else {
    values <- estimate_training(view, job)
    along <- decode_column(view$design$recipe, 1, view$design$x[, 1])
    labels <- list(xlab = view$design$recipe$columns$name[1], ylab = view$design$response_name)
    style <- open_frame(along, values, labels, ...)
    draw_points(along, values, style$col %||% plot_colours$fit, style)
  }
}

# One `k()` term as a regression of its partial residuals on its own predictors, so that the plots
# of a fit serve it. A numeric `by` is held 1 above its origin, which shows its coefficient.
term_view <- function(fit, term, part, rows, residuals, job) {
  design <- design_subset(fit$design, rows)
  recipe <- design$recipe
  multiplier <- part$by[recipe$columns$kind[part$by] == "numeric"]
  origin <- multiplier_origin(term_kernels(fit$kernel)[[
    term - length(term_variables(design)$linear)
  ]])
  columns <- setdiff(c(part$columns, part$by), multiplier)
  values <- c(terms_at(fit, design$x, FALSE, job, term)$values)
  fields <- c("name", "variable", "kind", "seconds")
  recipe$columns <- lapply(recipe$columns[fields], `[`, columns)
  if (startsWith(part$label, "(1 | ")) {
    # The column's own name may be a call that makes a factor of it.
    recipe$columns$name <- substr(part$label, 6, nchar(part$label) - 1)
  }
  own <- list(x = design$x[, columns, drop = FALSE], recipe = recipe, response_name = part$label)
  own$seasons <- design$seasons
  own$y <- values + if (length(multiplier) > 0) NA else residuals
  structure(
    list(
      design = own,
      whole = fit,
      term = term,
      columns = columns,
      row = replace(design$x[1, ], multiplier, 1 + origin)
    ),
    class = c("kernfit_term", "kernfit_regression")
  )
}

view_at <- function(view, x, uncertain, job) {
  rows <- matrix(view$row, nrow(x), length(view$row), byrow = TRUE)
  terms_at(view$whole, `[<-`(rows, , view$columns, x), uncertain, job, view$term)
}

#' @export
estimate_at.kernfit_term <- function(fit, x, job) unname(view_at(fit, x, FALSE, job)$values)

#' @export
uncertainty_at.kernfit_term <- function(fit, x, job) {
  found <- view_at(fit, x, TRUE, job)
  list(estimates = unname(found$values), se = c(found$se), df = found$df)
}
