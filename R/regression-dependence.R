#' Partial dependence
#'
#' The fitted mean, on average over the rows of the fit, when one predictor is set to each of a grid
#' of values (Friedman 2001). Each of `variables` gets its own curve. Where predictors are
#' correlated, this asks the fit about combinations that the data lack, and the band widens.
#'
#' A number has 25 values across its range, and a factor its levels. The average is over at most 500
#' rows, spread through the fitted values. The band is pointwise, and is made as the intervals of
#' [average_effects()] are.
#'
#' @inheritParams average_effects
#' @param x The result of `partial_dependence()`.
#' @param ... Graphical arguments, such as `main`, `ylim` and `col`.
#' @return A data frame with `term`, a column for each of the `variables` that holds its values in
#'   its own rows, `estimate`, `std.error`, `conf.low` and `conf.high`. It has a `plot()`.
#' @references
#' Friedman, J. H. (2001). Greedy function approximation. *Annals of Statistics* 29, 1189-1232.
#' @examples
#' fit <- kernel_ridge(Ozone ~ Temp + Wind + Solar.R, airquality)
#' dependence <- partial_dependence(fit, c("Temp", "Wind"))
#' head(dependence)
#' plot(dependence)
#' @export
partial_dependence <- function(fit, variables = NULL, level = 0.95) {
  fit <- questioned_fit(fit, "`partial_dependence()`")
  level <- check_share(level, "level")
  variables <- chosen_variables(effect_variables(fit$design), variables, "variables")
  grids <- lapply(variables, dependence_grid)
  terms <- rep(names(variables), lengths(grids))
  columns <- Map(
    function(variable, grid, name) {
      variable$decode(grid)[match(seq_along(terms), which(terms == name))]
    },
    variables,
    grids,
    names(variables)
  )
  curves <- with_fit_job(fit, function(job) {
    job$stage("Averaging the fit")
    dependence_curves(fit, variables, grids, 500, level, job)
  })
  table <- list2DF(c(list(term = terms), columns, curves))
  names(table) <- unique_labels(names(table), 1 + length(columns))
  structure(
    table,
    response = response_label(fit),
    columns = stats::setNames(names(table)[1 + seq_along(columns)], names(columns)),
    class = c("kernfit_dependence", "data.frame")
  )
}

# Half of a number's values are its quantiles, which keep the detail when an outlier stretches it.
dependence_grid <- function(variable, limits = NULL) {
  values <- variable$values
  if (variable$categorical) {
    return(sort(unique(values)))
  }
  ends <- as.double(limits %||% range(values))
  if (isTRUE(variable$is_seasonal)) {
    return(seasonal_grid(values, ends))
  }
  shares <- seq(0, 1, length.out = 200)
  candidates <- sort(c(
    ends[1] + shares * diff(ends),
    stats::quantile(values, shares, names = FALSE)
  ))
  unique(candidates[evenly_spaced(length(candidates), 25)])
}

# For the `variables` at their `grids`, over at most `most` rows: the `estimate`, and at a `level`
# its `std.error` and limits. A fit with several estimates has a column for each.
dependence_curves <- function(fit, variables, grids, most, level, job) {
  rows <- averaged_rows(fit, seq_len(nrow(fit$design$x)), most, job)
  # With one predictor, all the rows become the same.
  if (ncol(fit$design$x) == 1 && is.null(fit$design$offset)) {
    rows <- 1
  }
  shares <- row_counts(fit$design)[rows] / sum(row_counts(fit$design)[rows])
  along <- function(variable, grid) {
    population <- population_at(fit, rows, variable$columns, job)
    x <- variable$set(rep(rows, length(grid)), rep(grid, each = length(rows)))
    if (!all(is.finite(x))) {
      abort(
        "data",
        "A term of the formula is not finite between the data. Name that in `variables`."
      )
    }
    place <- rep(seq_along(grid), each = length(rows))
    eta <- estimate_at(population$fit, x, job)
    if (!is.null(population$offset)) {
      eta <- eta + c(take_rows(population$offset, rep(seq_along(rows), length(grid))))
    }
    slopes <- if (is.null(level)) 1 + 0 * place else curve_slopes(fit, eta)
    list(
      estimate = rowsum(shares * as.matrix(from_eta(fit, eta, "response")), place),
      functionals = lapply(split(seq_along(place), place), function(own) {
        list(
          x = x[own, , drop = FALSE],
          coefs = cbind(slopes[own] * shares),
          columns = variable$columns,
          without = population$terms
        )
      })
    )
  }
  curves <- unname(Map(along, variables, grids))
  estimates <- do.call(rbind, lapply(curves, `[[`, "estimate"))
  if (is.null(level)) {
    return(list(estimate = estimates))
  }
  functionals <- unname(do.call(c, lapply(curves, `[[`, "functionals")))
  table <- functional_table(fit, NULL, unname(take_last_column(estimates)), functionals, level, job)
  ends <- if (fits_probability(fit)) {
    0:1
  } else if (identical(fit$family$link, "log")) {
    c(0, Inf)
  } else {
    c(-Inf, Inf)
  }
  table[c("conf.low", "conf.high")] <- list(
    pmax(table$conf.low, ends[1]),
    pmin(table$conf.high, ends[2])
  )
  as.list(table[c("estimate", "std.error", "conf.low", "conf.high")])
}

#' @rdname partial_dependence
#' @export
plot.kernfit_dependence <- function(x, ...) {
  curves <- split(as.data.frame(x), factor(x$term, unique(x$term)))
  heights <- c(x$conf.low, x$conf.high)
  with_panels(
    length(curves),
    for (term in names(curves)) {
      curve <- curves[[term]]
      along <- curve[[attr(x, "columns")[term] %||% term]]
      along <- if (length(along) <= 2) factor(along) else along
      style <- open_frame(along, heights, list(xlab = term, ylab = attr(x, "response")), ...)
      draw_estimate(
        along,
        curve$estimate,
        curve$conf.low,
        curve$conf.high,
        style$col %||% plot_colours$fit,
        style
      )
    }
  )
  invisible(x)
}
