# Rows with missing predictors, where `na.action` keeps them. A missing value becomes its column's
# median or commonest level, and each incomplete variable gains a logical one that marks its gaps,
# so that being missing is information. `recipe$incomplete` names those variables, and
# `recipe$fills` has a value for every column.

is_missing_row <- function(values) rowSums(as.matrix(is.na(values))) > 0

mark_names <- function(labels) sprintf("is.na(%s)", labels)

with_marks <- function(variables, incomplete) {
  variables[mark_names(incomplete)] <- lapply(variables[incomplete], is_missing_row)
  variables
}

# The recipe's variables that come from the data.
given_labels <- function(recipe) {
  setdiff(unique(recipe$columns$variable), mark_names(recipe$incomplete))
}

typical_value <- function(values, kind) {
  values <- values[!is.na(values)]
  if (length(values) == 0) {
    1
  } else if (kind == "numeric") {
    stats::median(values)
  } else {
    which.max(tabulate(values))
  }
}

with_gaps_filled <- function(design, incomplete) {
  used <- copy_rows(design, which(design_weights(design) > 0))
  kinds <- design$recipe$columns$kind
  design$recipe$incomplete <- incomplete
  design$recipe$fills <- vapply(
    seq_along(kinds),
    function(j) typical_value(design$x[used, j], kinds[j]),
    0
  )
  replace(design, "x", list(filled(design$x, design$recipe)))
}

# Once weights are known to count rows, the gaps take the medians of the repeated rows.
with_gaps_filled_again <- function(design) {
  recipe <- design$recipe
  design$x <- with_gaps(design$x, recipe)
  design <- with_gaps_filled(design, recipe$incomplete)
  if (!is.null(design$zero_weight)) {
    design$zero_weight$x <- filled(with_gaps(design$zero_weight$x, recipe), design$recipe)
  }
  design
}

filled <- function(x, recipe) {
  gaps <- which(is.na(x), arr.ind = TRUE)
  replace(x, gaps, recipe$fills[gaps[, 2]])
}

# Undoes `filled()` for training rows.
with_gaps <- function(x, recipe) {
  variables <- recipe$columns$variable
  for (label in recipe$incomplete) {
    x[x[, variables == mark_names(label)] == 2, variables == label] <- NA
  }
  x
}
