# Samples of rows that draw no random numbers.

evenly_spaced <- function(count, most = 10000) {
  if (count <= most) seq_len(count) else round(seq(1, count, length.out = most))
}

# The middles of equal runs. The first and last rows are the hardest to predict, and a sample must
# not give them more than their share.
middles_of_runs <- function(count, most) {
  if (count <= most) seq_len(count) else ceiling((seq_len(most) - 0.5) * (count / most))
}

# Rows spread over 1:count by the golden ratio, which no period in the data's order can follow.
scattered <- function(count, size) {
  if (size >= count) {
    return(seq_len(count))
  }
  sort(unique(1 + floor(count * ((seq_len(size) * 0.6180339887498949) %% 1))))
}

# All the rows, or `most` that are spread evenly through their sorted order.
scored_rows <- function(x, most) {
  if (nrow(x) <= most) {
    seq_len(nrow(x))
  } else {
    order(distinct_row_ids(x))[evenly_spaced(nrow(x), most)]
  }
}

# At most `most` scattered observations, as rows that may repeat.
scattered_copies <- function(design, most) {
  rows <- copy_rows(design)
  rows[scattered(length(rows), most)]
}

# The rows that a search scores. A *part* has a `design`, and the `criterion` with its groups.

# At most `size` rows at scattered ranks of the response, whatever the order of the data.
tuning_sample <- function(design, criterion, size) {
  if (nrow(design$x) <= size) {
    return(list(design = design, criterion = criterion))
  }
  ranked <- ranked_rows(design)
  cells <- counted_cells(design) %||% correlated_runs(design$correlation)
  if (is.null(cells)) {
    return(tuning_part(design, criterion, ranked[scattered(length(ranked), size)]))
  }
  drawn <- unique(cells[ranked])
  drawn <- drawn[scattered(length(drawn), ceiling(size * max(cells) / length(cells)))]
  tuning_part(design, criterion, which(cells %in% drawn))
}

# A table of counts has a row for each class at the same predictors. One without the others would
# pass for a certain outcome, so samples take such cells whole. NULL without counts.
counted_cells <- function(design) if (!is.null(design[["counts"]])) distinct_row_ids(design$x)

# Only close rows show a correlation, so samples take runs of them. NULL without one.
correlated_runs <- function(correlation) {
  if (!is.null(correlation)) {
    distinct_row_ids(cbind(
      correlation$ids,
      unsorted(sequence(tabulate(correlation$ids)) %/% 10, correlation$order)
    ))
  }
}

# Rows in an order that depends only on their values.
ranked_rows <- function(design) {
  pool <- scattered(nrow(design$x), most_ranked_rows)
  y <- cbind(unclass(take_rows(design$y, pool)))
  pool[order(distinct_row_ids(cbind(y, design$x[pool, seq_len(min(ncol(design$x), 50))])))]
}

# At most `size` rows at scattered ranks, in their own order.
ranked_sample <- function(design, size) {
  n_rows <- nrow(design$x)
  if (n_rows <= size) {
    return(seq_len(n_rows))
  }
  sort(ranked_rows(design)[scattered(min(n_rows, most_ranked_rows), size)])
}

tuning_part <- function(design, criterion, rows) {
  rows <- sort(rows)
  if (!is.null(criterion$groups)) {
    criterion$groups <- match(criterion$groups[rows], unique(criterion$groups[rows]))
  }
  part <- design_subset(design, rows)
  part$correlation <- if (!is.null(design$correlation)) correlation_among(design$correlation, rows)
  list(design = part, criterion = criterion)
}

# About `size` of the `rows`, whose error stands for leave-one-out where that would cost too much.
# Groups go whole.
held_out_rows <- function(rows, size, groups) {
  if (is.null(groups)) {
    return(sort(rows[sample.int(length(rows), ceiling(size))]))
  }
  drawn <- unique(groups[rows])[sample.int(length(unique(groups[rows])))]
  needed <- sum(cumsum(tabulate(groups)[drawn]) < size) + 1
  which(groups %in% drawn[seq_len(min(needed, length(drawn) - 1))])
}

# The total `weights` and mean `y` of groups that are numbered in the order in which they open, and
# the sum of squares `within` them. Only the `shared` rows, of groups with several, need adding up.
pool_rows <- function(y, weights, ids, opens = !duplicated(ids)) {
  pooled <- list(y = y[opens, , drop = FALSE], weights = weights[opens], within = 0)
  pooled$shared <- which(tabulate(ids)[ids] > 1)
  if (length(pooled$shared) > 0) {
    groups <- ids[pooled$shared]
    y <- y[pooled$shared, , drop = FALSE]
    weights <- weights[pooled$shared]
    sums <- rowsum(cbind(weights, weights * y), groups, reorder = FALSE)
    pooled$weights[unique(groups)] <- sums[, 1]
    pooled$y[unique(groups), ] <- sums[, -1] / sums[, 1]
    pooled$within <- colSums(weights * (y - pooled$y[groups, , drop = FALSE])^2)
  }
  pooled
}

# The design with one row for each group, which has their mean response and their total weight,
# and is one observation.
pooled_design <- function(design, groups) {
  ids <- match(groups, unique(groups))
  pooled <- pool_rows(response_less_offset(design), design_weights(design), ids)
  design <- design_subset(design, which(!duplicated(ids)))
  design[c("y", "weights", "offset")] <- list(pooled$y, pooled$weights / mean(pooled$weights), NULL)
  design$counts <- NULL
  design
}

# Numbers the rows that agree in their predictors, response and offset.
identical_row_ids <- function(design) {
  distinct_row_ids(cbind(design$x, own_responses(design), design$offset))
}

# The design with one row for each group of identical rows. It has their total weight, and is one
# observation.
merged_copies <- function(design, ids) {
  totals <- c(rowsum(design_weights(design), ids))
  design <- design_subset(design, first_rows(ids))
  design$counts <- NULL
  replace(design, "weights", list(totals / mean(totals)))
}

# How far a fit leaves the response's range between the rows, where no criterion looks.

most_overshoot <- 0.4

# Points scattered along the lines between pairs of rows. On them, a plane would stay within the
# response's range.
points_between <- function(design, count = 300) {
  rows <- copy_rows(design, ranked_rows(design))
  share <- function(root) (seq_len(count) * sqrt(root)) %% 1
  ends <- lapply(2:3, function(root) {
    design$x[rows[1 + floor(length(rows) * share(root))], , drop = FALSE]
  })
  ends[[1]] + outer(share(5), design$recipe$columns$kind == "numeric") * (ends[[2]] - ends[[1]])
}

share_beyond <- function(values, y) {
  if (max(y) == min(y)) 0 else max(max(values) - max(y), min(y) - min(values)) / (max(y) - min(y))
}
