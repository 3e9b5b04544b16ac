#' Bandwidths that follow the neighbours
#'
#' Makes the bandwidth the distance to the `k`-th nearest row, so that it is narrow where the data
#' are dense and wide where they are sparse. In a smoother the distance is measured from the point
#' of prediction, in a density from each data point to the other rows, and in a graph it is the
#' geometric mean of the two ends' distances.
#'
#' Neighbours are rows of positive weight, with all ties at the `k`-th distance. A weight that
#' [counts rows][kernfit_data] is so many neighbours. Where `k` rows coincide with the point, the
#' distance to the nearest other row is used, so a bandwidth is never 0. With several predictors,
#' the fitter's `search` says how their units compare.
#'
#' A smoother searches `k` up to 5,000. Fitters that need a positive-definite kernel refuse it.
#'
#' @param k Whole number of neighbours, several to choose among, or `NULL` to leave it to the
#'   fitter.
#' @return An object for a fitter's `bandwidth` argument.
#' @examples
#' bw_neighbors(20)
#' @export
bw_neighbors <- function(k = NULL) {
  structure(list(k = check_neighbor_counts(k)), class = "kernfit_neighbors")
}

#' @export
print.kernfit_neighbors <- function(x, ...) {
  k <- if (is.null(x$k)) "to be chosen" else paste("=", vector_label(x$k))
  writeLines(paste("Bandwidth: the distance to the k-th neighbour, with k", k))
  invisible(x)
}

is_neighbor_bandwidth <- function(bandwidth) inherits(bandwidth, "kernfit_neighbors")

neighbor_bandwidth_fact <- function(k, median) {
  paste0(
    "each row's distance to its k-th neighbour, with k = ",
    format_count(k),
    "; median ",
    median
  )
}

check_neighbor_counts <- function(k) {
  if (is.null(k)) {
    return(NULL)
  }
  if (!is.numeric(k) || length(k) == 0 || !isTRUE(all(k >= 1 & k < 2^31 & k == round(k)))) {
    abort("argument", "`k` must be whole numbers from 1 up, or NULL to choose it from the data.")
  }
  sort(unique(as.integer(k)))
}

require_neighbors <- function(k, most) {
  if (any(k > most)) {
    abort(
      "argument",
      "`k` is ",
      format_count(max(k)),
      ", but a row can have at most ",
      count_of(most, "neighbour"),
      " here. Use a smaller `k`."
    )
  }
}

# No `k` is larger, so more copies of a point make no difference.
most_neighbor_count <- .Machine$integer.max

# The largest `k` to search, where the cost allows `most` distinct rows.
most_searched_neighbors <- function(design, most) {
  min(round(most * mean_count(design)), most_neighbor_count)
}

# The length that counts as 1 in each column, and Inf for a constant one.
neighbor_units <- function(design, search = "scaled") {
  units <- column_spreads(design)
  if (search == "common") {
    units[units > 0] <- sqrt(mean(units[units > 0]^2))
  } else if (search == "range") {
    ranges <- vapply(seq_along(units), function(j) diff(range(design$x[, j])), numeric(1))
    units <- ifelse(design$recipe$columns$kind == "factor", pmin(ranges, 1), ranges)
  }
  stats::setNames(replace(units, units == 0, Inf), design$recipe$columns$name)
}

# The rows of `x`, ready to search. Copies of a row become one of the `points`, so that ties cost
# nothing: `ids` gives each row's point, and `counts` each point's observations.
neighbor_index <- function(x, columns, units, periods = 0, counts = NULL) {
  used <- is.finite(units)
  ids <- distinct_row_ids(if (all(used)) x else x[, used, drop = FALSE])
  first <- integer(max(ids))
  first[ids] <- seq_along(ids)
  list(
    points = x[first, , drop = FALSE],
    ids = ids,
    counts = as.integer(pmin(group_sizes(ids, list(counts = counts)), most_neighbor_count)),
    scales = pmin(1 / units, .Machine$double.xmax),
    periods = rep_len(as.double(periods), ncol(x)),
    categorical = columns$kind == "factor"
  )
}

# The distance in `units` to the k-th neighbour, with a column for each of the rising `k` and a row
# for each row of `at`, by default the indexed rows. It is never 0, and Inf if all rows coincide.
# `leave_out` says that `at` holds indexed rows, which are not their own neighbours.
neighbor_bandwidths <- function(index, k, job, at = NULL, leave_out = is.null(at)) {
  distances <- core_neighbor_bandwidths(index, at, k, leave_out, job)
  if (is.null(at)) distances[index$ids, , drop = FALSE] else distances
}
