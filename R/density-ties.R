# Rows that would mislead the choice of a density's bandwidth: negligible ones, and copies.

# Kish's (1965) number of equal rows that are worth as much.
effective_rows <- function(design) {
  weights <- design$weights
  design[["effective"]] %||%
    if (is.null(weights)) nrow(design$x) else sum(weights)^2 / sum(weights^2)
}

# Ties, outliers and samples are judged by counting rows. So rows are set aside if together they
# hold less than a thousandth of the weight.
without_negligible_rows <- function(design) {
  if (is.null(design$weights)) {
    return(design)
  }
  sorted <- sort(design$weights)
  least <- sorted[which(cumsum(sorted) > 1e-3 * sum(sorted))[1]]
  kept <- which(design$weights >= least)
  if (length(kept) < 2) design else design_subset(design, kept)
}

# Each row's distinct value, or NULL where ties are too few to matter.
tied_cells <- function(x) {
  if (anyDuplicated(x[, 1])) {
    cells <- distinct_row_ids(x)
    if (max(cells) < 0.975 * length(cells)) cells
  }
}

# The design in which the copies of a row are one row, with their total weight.
with_copies_merged <- function(design) {
  cells <- tied_cells(design$x)
  if (is.null(cells) || max(cells) < 3) {
    return(design)
  }
  totals <- group_sums(design_weights(design), cells)[, 1]
  replace(design_subset(design, first_rows(cells)), "weights", list(totals / mean(totals)))
}

# Some people report an age or a weight to the nearest 5, and the rest more finely. That leaves
# evenly spaced *heaps*, which put ripples in the estimate. The result is twice the least Gaussian
# bandwidth that hides them, as a rounding step is, or 0 where there are no heaps.
heaping_step <- function(values, distinct = rounded_values(values)) {
  count <- length(distinct)
  if (count < 7) {
    return(0)
  }
  sizes <- tabulate(match(values, distinct))
  beside <- (sizes[c(2, 1:(count - 1))] + sizes[c(2:count, count - 1)]) / 2
  # Each value's surplus of copies, in standard errors of Poisson counts.
  surplus <- (sizes - beside) / sqrt((sizes + 2 * beside) / 2)
  tallest <- distinct[utils::head(order(-surplus), 12)]
  periods <- abs(tallest[-1] - tallest[1])
  heaps <- lapply(periods, function(period) {
    cycles <- (distinct - tallest[1]) / period
    which(abs(cycles - round(cycles)) < 1e-6)
  })
  # No value counts for over 3 standard errors, so a point mass or two are not enough.
  evidence <- vapply(heaps, function(at) sum(pmin(pmax(surplus[at], -3), 3)) / sqrt(length(at)), 0)
  best <- which.max(evidence)
  share <- sum((sizes - beside)[heaps[[best]]]) / length(values)
  if (evidence[best] < 4.5 || share <= 0) {
    return(0)
  }
  # A Gaussian of bandwidth h leaves ripples of 2 * share * exp(-2 * (pi * h / period)^2). At
  # 0.005 of the density, they add no peak to it.
  periods[best] / pi * sqrt(2 * log(max(2 * share / 0.005, 1)))
}

# A value with many times the copies of those beside it, such as the 0 of dry days, is a point mass.
# Its copies call for a spike if they predict each other, and otherwise for a bandwidth that reaches
# them from the other rows. The result is the rows that are left when it keeps only as many copies
# as its neighbours have, or NULL where there is no such value.
without_point_masses <- function(cells) {
  sizes <- tabulate(cells %||% 1L)
  beside <- pmax(c(0, sizes[-length(sizes)]), c(sizes[-1], 0))
  masses <- sizes > 5 * beside
  if (length(sizes) >= 3 && any(masses)) {
    copy <- stats::ave(cells, cells, FUN = seq_along)
    which(!masses[cells] | copy <= beside[cells])
  }
}

# The design and criterion for cross-validation on the `used` columns, without point masses.
thinned_for_validation <- function(design, criterion, used) {
  cells <- tied_cells(design$x[, used, drop = FALSE])
  rows <- without_point_masses(cells)
  if (is.null(rows)) {
    return(list(design = design, criterion = criterion))
  }
  # Which copies stay must not matter.
  if (!is.null(design$weights)) {
    thinned <- cells %in% cells[-rows]
    design$weights[thinned] <- stats::ave(design$weights, cells)[thinned]
  }
  criterion$label <- paste0(criterion$label, ", without the surplus copies of a point mass")
  tuning_part(design, criterion, rows)
}
