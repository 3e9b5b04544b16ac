# Weights that count rows. Where the response's variance follows from its mean, as for classes and
# counts, a whole-number weight stands for so many *copies* of its row. `design$counts` then has
# those numbers, and `design$weights` still has them scaled to a mean of 1.
#
# At given settings the weights alone give the fit of the repeated rows. The counts matter wherever
# the number of observations does: in a criterion, a likelihood, a standard error or a test.

# The design with its `counts`, if its weights are such under this `family`. Under a `loss` or
# correlated `noise`, weights stay relative.
with_counted_weights <- function(design, family = NULL, loss = NULL, noise = NULL) {
  countable <- is.null(loss) && !is_correlated(noise) && is_countable(design, family)
  counts <- if (countable) whole_weights(design)
  if (all(counts == 1)) {
    return(design)
  }
  design$counts <- counts
  if (is.null(design$recipe$fills)) design else with_gaps_filled_again(design)
}

is_countable <- function(design, family) {
  if (is.null(family)) {
    is.factor(design$y) || isTRUE(design$logical_response)
  } else {
    family$family %in% c("binomial", "poisson", "multinomial") && !has_fractions(design$y)
  }
}

# The reverse: rows that are written out, as a table of counts. NULL unless that halves them.
tabulated_design <- function(design, family) {
  plain <- is.null(design$weights) && is_countable(design, family) && has_ties(design)
  ids <- if (plain) identical_row_ids(design)
  if (plain && max(ids) <= length(ids) / 2) {
    replace(merged_copies(design, ids), "counts", list(group_sizes(ids, design)))
  }
}

# NULL unless the weights were given as whole numbers, whose total a double can count.
whole_weights <- function(design) {
  weights <- if (!is.null(design$prior_weights)) {
    active_weights(design)
  } else if (isTRUE(design$shards$whole_weights)) {
    round(mean_prior_weight(design) * design_weights(design))
  }
  if (!is.null(weights) && all(is_whole(weights)) && sum(weights) < 2^53) round(weights)
}

is_whole <- function(weights) abs(weights - round(weights)) <= 1e-12 * weights

row_counts <- function(design) design[["counts"]] %||% rep(1, nrow(design$x))

# How many observations an average row stands for.
mean_count <- function(design) {
  if (is.null(design[["counts"]])) 1 else design$shards$mean_weight %||% mean(design$counts)
}

# The number of observations in the design's own rows, which for shards are a sample.
observation_count <- function(design) sum(design[["counts"]] %||% nrow(design$x))

# The same for all the data.
total_observations <- function(design) row_count(design) * mean_count(design)

# Each row's say in a plain mean over the observations. They have a mean of 1.
count_shares <- function(design) row_counts(design) / mean(row_counts(design))

# The weight of a single copy of each row, where an average observation has 1.
copy_weights <- function(design) design_weights(design) / row_counts(design) * mean_count(design)

# The `rows`, each repeated as often as it has copies, for quantiles and other summaries that take
# no weights. Large counts are scaled down together, so that the cost follows the distinct rows.
copy_rows <- function(design, rows = seq_len(nrow(design$x)), most = 10000) {
  counts <- design[["counts"]][rows]
  if (is.null(counts)) {
    return(rows)
  }
  share <- min((most + 3 * length(rows)) / sum(counts), 1)
  rep(rows, pmax(round(share * counts), 1))
}

# Turns the `residuals` of whole rows that are `left_out` into those of single copies. A row with
# the residual e and the leverage h has e / (1 - h), and one of its c copies has e / (1 - h / c).
leaving_one_copy <- function(left_out, counts) {
  if (!is.null(counts)) {
    h <- left_out$leverages
    left_out$residuals <- left_out$residuals * ifelse(counts > 1, (1 - h) / (1 - h / counts), 1)
  }
  left_out
}

# The weights of a design whose rows have `counts`, which may be NULL.
counted_weights <- function(weights, counts, rows) {
  if (is.null(counts)) {
    return(weights)
  }
  whole <- is.numeric(counts) && all(counts >= 0 & counts < 2^53 & counts %% 1 == 0, na.rm = TRUE)
  if (!whole || length(counts) != rows) {
    abort(
      "argument",
      "`counts` must be whole numbers that are not negative, one for each of the ",
      count_of(rows, "row"),
      ". For shares or sampling weights, use `weights`."
    )
  }
  if (!any(counts > 0, na.rm = TRUE)) {
    abort("argument", "`counts` are all 0. Give some rows a positive count.")
  }
  as.double(counts) * (check_weights(weights, rows) %||% 1)
}

with_counts <- function(design, counts) {
  design$counts <- if (!is.null(counts)) as.double(counts)[design$rows]
  design
}
