# What a density prints, and its bandwidths.

#' @export
describe_fit.kernel_density <- function(fit) {
  facts <- kernel_facts(fit, density_bandwidth_fact(fit))
  if (!is.null(fit$neighbors)) {
    facts["Bandwidth"] <- neighbor_bandwidth_fact(fit$neighbors, facts["Bandwidth"])
  }
  exact <- nrow(fit$design$x) <= most_exact_rows
  list(
    title = density_title(fit),
    facts = c(
      facts,
      Counts = if (!is.null(fit$design[["counts"]])) {
        paste("the rows stand for", format_count(sum(fit$design$counts)))
      },
      Scale = if (any(fit$logged)) {
        paste(
          "smoothed on the log of",
          list_names(fit$design$recipe$columns$name[fit$logged], quote = "")
        )
      },
      Shape = density_scale_fact(fit),
      Bounds = bounds_fact(fit),
      Tuning = paste0(density_tuning_fact(fit), scored_rows_note(fit)),
      Sums = if (exact) "exact" else paste("within", fit$control$tolerance, "of the peak")
    )
  )
}

density_title <- function(fit) {
  names <- fit$design$recipe$columns$name
  if (!is_conditional(fit$design)) {
    return("Kernel density estimate")
  }
  link <- if (is.null(fit$groups)) "given" else "for each"
  paste("Kernel density estimate of", names[1], link, list_names(names[-1], quote = ""))
}

density_bandwidth_fact <- function(fit) {
  correlation <- fit$kernel$correlation
  paste0(
    describe_bandwidths(fit$kernel$bandwidth, FALSE),
    if (any(vapply(fit$kernel$density_scale$warps, bends, NA))) " at the median",
    if (NROW(correlation) == 2) paste(", with correlation", format_number(correlation[1, 2], 3)),
    if (NROW(correlation) > 2) ", in a full matrix"
  )
}

#' @export
bandwidth.kernel_density <- function(object, ...) {
  object <- upgrade_fit(object)
  check_dots_empty(...)
  values <- if (is.null(object$kernel$correlation)) NextMethod() else metric_root(object$kernel)
  scale <- object$kernel$density_scale
  if (is.null(scale)) {
    return(values)
  }
  structure(values, density_scale = scale, class = c("kernfit_bandwidth", class(values)))
}

density_tuning_fact <- function(fit) {
  if (!is.null(fit$groups) && !is.null(fit$criterion)) {
    return(paste("each group's bandwidth by", fit$criterion$label))
  }
  by_rule <- isTRUE(fit$criterion$name %in% c("plugin", "normal")) && is.null(fit$tuning$kernel)
  if (by_rule) paste("bandwidth by", fit$criterion$label) else tuning_fact(fit)
}

bounds_fact <- function(fit) {
  if (is.null(fit$bounds) || any(fit$kernel$density_scale$nonnegative)) {
    return(NULL)
  }
  describe <- function(j) {
    ends <- format_number(decode_column(fit$design$recipe, j, fit$bounds[, j]))
    paste(colnames(fit$bounds)[j], "from", ends[1], "to", ends[2])
  }
  bounded <- which(colSums(is.finite(fit$bounds)) > 0)
  paste0(list_names(vapply(bounded, describe, ""), quote = ""), ", by reflection")
}

#' @export
summarise_fit.kernel_density <- function(fit) {
  if (!is.null(fit$groups)) {
    quartiles <- as.data.frame(stats::quantile(fit, 1:3 / 4))
    sizes <- group_sums(fit$design[["counts"]] %||% rep(1, nrow(fit$design$x)), fit$groups$of)
    return(list(
      tables = list(Groups = cbind(rows = c(sizes), bandwidth = fit$kernel$bandwidth, quartiles))
    ))
  }
  tables <- list(Predictors = predictor_table(on_smoothed_scale(fit))[c("bandwidth", "spread")])
  if (ncol(fit$design$x) == 1) {
    tables$Quantiles <- stats::quantile(fit, c(0.05, 0.25, 0.5, 0.75, 0.95))
  }
  list(tables = tables)
}

on_smoothed_scale <- function(fit) {
  replace(fit, "design", list(mapped_design(fit$design, fit_maps(fit))))
}
