# The rows that a search scores. A *part* has a `design`, and the `criterion` with its groups.

# At most `size` rows at scattered ranks of the response, whatever the order of the data.
tuning_sample <- function(design, criterion, size) {
  if (nrow(design$x) <= size) {
    return(list(design = design, criterion = criterion))
  }
  ranked <- ranked_rows(design)
  cells <- counted_cells(design)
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

# Rows in an order that depends only on their values.
ranked_rows <- function(design) {
  pool <- scattered(nrow(design$x), most_ranked_rows)
  y <- cbind(unclass(take_rows(design$y, pool)))
  pool[order(distinct_row_ids(cbind(y, design$x[pool, seq_len(min(ncol(design$x), 50))])))]
}

tuning_part <- function(design, criterion, rows) {
  rows <- sort(rows)
  if (!is.null(criterion$groups)) {
    criterion$groups <- match(criterion$groups[rows], unique(criterion$groups[rows]))
  }
  list(design = design_subset(design, rows), criterion = criterion)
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
