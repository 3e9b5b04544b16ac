# A row that is predicted from its own copy rewards interpolation. Where the data hold more
# duplicates than chance explains, leave-one-out leaves them out together. Other criteria cannot.
guard_against_duplicates <- function(criterion, design) {
  duplicates <- if (criterion$name != "folds") duplicate_groups(design)
  if (is.null(duplicates)) {
    return(criterion)
  }
  if (criterion$name == "loo") {
    return(with_duplicates_together(criterion, duplicates))
  }
  warn(
    "copies",
    "Many rows are copies of others, so ",
    criterion$label,
    " may smooth too little. Use `criterion = \"loo\"`, which leaves copies out together."
  )
  criterion
}

with_duplicates_together <- function(criterion, cells) {
  criterion$label <- paste0(criterion$label, ", with duplicate rows left out together")
  criterion$groups <- cells
  criterion
}

# The duplicates that a fit's tuning left out together, or NULL.
tuned_duplicates <- function(fit) if (identical(fit$criterion$name, "loo")) fit$criterion$groups

# A working response makes rows agree that did not, so its design keeps those that were `observed`.
own_responses <- function(design) as.matrix(unclass(design[["observed"]] %||% design$y))

# The groups of duplicates, numbered from 1, or NULL where chance explains them.
duplicate_groups <- function(design) {
  if (!anyDuplicated(design$x[, 1])) {
    return(NULL)
  }
  cells <- distinct_row_ids(design$x)
  count <- length(cells)
  if (max(cells) == count || max(cells) < 3) {
    return(NULL)
  }
  if (is.null(design$y)) {
    return(cells)
  }
  answers <- distinct_row_ids(own_responses(design))
  rows <- distinct_row_ids(cbind(cells, answers))
  size <- function(ids) tabulate(ids)[ids]
  twins <- sum(size(rows) > 1)
  # How often a response turns up at other predictor values gives its chance of a twin.
  chance <- (size(answers) - size(rows)) / (count - size(cells))
  # Rounding would leave some rows single.
  if (twins < count) {
    chance <- pmax(chance, adjacent_agreement(cells, answers, rows))
  }
  expected <- 1 - (1 - chance)^(size(cells) - 1)
  # Twins come in pairs, which doubles their number's variance.
  if (twins - sum(expected) <= max(0.05 * count, 2 * sqrt(2 * sum(expected * (1 - expected))))) {
    return(NULL)
  }
  # With few distinct responses, leaving out only the rows that agree would bias the rest.
  if (mean(chance) > 0.1) cells else rows
}

# Too few to mislead cross-validation, they still draw a likelihood towards no noise at all. Where
# they are common, chance has made them, and they do show the noise.
rare_duplicates <- function(design) {
  if (anyDuplicated(design$x[, 1])) {
    rows <- distinct_row_ids(cbind(design$x, own_responses(design)))
    if (max(rows) < length(rows) && max(rows) > 0.9 * length(rows)) rows
  }
}

# Of the pairs of rows in cells that follow one another, the share with the same response. Rounded
# responses agree more often there than anywhere, because they follow the predictors.
adjacent_agreement <- function(cells, answers, rows) {
  keys <- (as.double(max(cells) + 1) * answers + cells)[first_rows(rows)]
  sizes <- as.double(tabulate(rows))
  totals <- as.double(tabulate(cells))
  sum(sizes * sizes[match(keys + 1, keys)], na.rm = TRUE) / sum(totals[-1] * totals[-max(cells)])
}
