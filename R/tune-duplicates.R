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

has_ties <- function(design) !is.null(design[["counts"]]) || anyDuplicated(design$x[, 1]) > 0

# The groups of duplicates, numbered from 1, or NULL where chance explains them. A *cell* holds the
# rows that share their predictors.
duplicate_groups <- function(design) {
  if (!has_ties(design)) {
    return(NULL)
  }
  cells <- distinct_row_ids(design$x)
  if (max(cells) == observation_count(design) || max(cells) < 3) {
    return(NULL)
  }
  if (is.null(design$y)) cells else copies_among(cells, design)
}

# The same where the rows have responses.
copies_among <- function(cells, design) {
  counts <- row_counts(design)
  n_rows <- sum(counts)
  answers <- distinct_row_ids(own_responses(design))
  rows <- distinct_row_ids(cbind(cells, answers))
  size <- function(ids) group_sizes(ids, design)[ids]
  cell_size <- size(cells)
  copies <- size(rows)
  # How often a response turns up at other predictor values gives its chance of a twin.
  chance <- (size(answers) - copies) / (n_rows - cell_size)
  # Rounding would leave some rows single.
  if (any(copies == 1)) {
    chance <- pmax(chance, adjacent_agreement(cells, answers, rows, design))
  }
  # Rows have a property together, about so many at a `time`, which multiplies the variance.
  beyond_chance <- function(has, chances, time) {
    spread <- sqrt(sum(counts * time * chances * (1 - chances)))
    sum(counts * (has - chances)) > max(0.05 * n_rows, 2 * spread)
  }
  twins <- beyond_chance(copies > 1, 1 - (1 - chance)^(cell_size - 1), 2)
  # Among many rows of a few classes a twin is certain. What then shows copies is that cells never
  # disagree. A table that fills its grid is exempt, as new rows will fall in these same cells.
  shared <- cell_size > 1
  unanimous <- shared & copies == cell_size
  agree <- mean(unanimous[shared & !duplicated(cells)]) > 0.5 &&
    beyond_chance(unanimous, shared * chance^(cell_size - 1), cell_size) &&
    !fills_its_grid(design, max(cells))
  # With few distinct responses, leaving out only the rows that agree would bias the rest.
  if (twins || agree) {
    if (sum(counts * chance) / n_rows > 0.1) cells else rows
  }
}

# The observations in each of the groups 1, 2, ...
group_sizes <- function(ids, design) {
  if (is.null(design[["counts"]])) as.double(tabulate(ids)) else c(rowsum(design$counts, ids))
}

# Whether so many `cells` are over half of the predictors' combinations. A number with more than ten
# values is taken to be continuous.
fills_its_grid <- function(design, cells) {
  values <- apply(design$x, 2, function(column) length(unique(column)))
  !any(values > 10 & design$recipe$columns$kind == "numeric") && cells > prod(values) / 2
}

# Too few to mislead cross-validation, they still draw a likelihood towards no noise at all. Where
# they are common, chance has made them, and they do show the noise.
rare_duplicates <- function(design) {
  if (has_ties(design)) {
    rows <- distinct_row_ids(cbind(design$x, own_responses(design)))
    n_rows <- observation_count(design)
    if (max(rows) < n_rows && max(rows) > 0.9 * n_rows) rows
  }
}

# Of the pairs of rows in cells that follow one another, the share with the same response. Rounded
# responses agree more often there than anywhere, because they follow the predictors.
adjacent_agreement <- function(cells, answers, rows, design) {
  keys <- (as.double(max(cells) + 1) * answers + cells)[first_rows(rows)]
  sizes <- group_sizes(rows, design)
  totals <- group_sizes(cells, design)
  sum(sizes * sizes[match(keys + 1, keys)], na.rm = TRUE) / sum(totals[-1] * totals[-max(cells)])
}
