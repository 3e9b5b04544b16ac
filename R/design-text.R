# Text that was not meant as levels. One cell such as "n/a" makes a reader take a whole column of
# numbers as text, and an empty cell in a column of text is read as "", not NA.

missing_marks <- c("", "na", "n/a", "#n/a", "null", "none", "missing", "?", ".", "-", "--")

# Separators, currencies, and the ways in which print and accounts mark a negative number.
number_marks <- "[, $%]|\u00a0|\u00a3|\u20ac|^\u2212|-$|^[(]|[)]$"

# A file in another encoding has strings that R's functions refuse.
as_ascii <- function(text) iconv(text, to = "ASCII", sub = "x")

reads_as_number <- function(text) !is.na(suppressWarnings(as.double(text)))

# Where a column's distinct values seem meant as numbers, one that is no number; otherwise NULL.
stray_cell <- function(levels) {
  text <- tolower(trimws(as_ascii(levels)))
  plain <- reads_as_number(text) | is.na(text) | text == "nan"
  punctuated <- plain | reads_as_number(as_ascii(gsub(number_marks, "", levels, useBytes = TRUE)))
  many <- sum(punctuated) >= max(10, 0.8 * length(text))
  marked <- sum(plain) >= 2 && all(text[!plain] %in% missing_marks)
  if ((many || marked) && !all(plain)) c(levels[!punctuated], levels[!plain])[1]
}

# What to add to an error about a column that should have been numbers.
stray_hint <- function(values) {
  cell <- if (is.character(values) || is.factor(values)) stray_cell(used_levels(values))
  if (!is.null(cell)) paste0(" Its cell \"", cell, "\" is not a number.")
}

# Warns of the predictors, and the response, that are fitted as levels but seem meant otherwise.
warn_of_stray_text <- function(design) {
  rows <- if (is.null(design$shards)) active_row_names(design)
  for (column in which(design$recipe$columns$kind == "factor")) {
    variable <- column_variable(design$recipe, column)
    warn_if_numbers(variable$label, variable$levels, design$x[, column], rows)
  }
  if (is.factor(design$y) && !is.ordered(design$y)) {
    name <- design$response_name
    classes <- used_levels(design$y)
    numbers <- warn_if_numbers(name, classes, match(design$y, classes), rows)
    if (!numbers && any(grepl("^ *$", classes, useBytes = TRUE))) {
      warn(
        "text",
        "The response `",
        name,
        "` has empty cells, which are fitted as a class of their own. If they mark rows with no ",
        "label, set them to NA, as `read.csv(na.strings = \"\")` does."
      )
    }
  }
}

# Whether it warned. `codes` are the rows' positions among the `levels`.
warn_if_numbers <- function(label, levels, codes, rows) {
  cell <- stray_cell(levels)
  if (!is.null(cell)) {
    row <- stats::na.omit(rows[match(match(cell, levels), codes)])
    warn(
      "text",
      "`",
      label,
      "` looks like numbers, but its cell \"",
      cell,
      "\"",
      if (length(row) > 0) paste(" in row", row),
      " is not one, so it is fitted as ",
      count_of(length(levels), "level"),
      ". Set such cells to NA or correct them, and use `as.numeric()`; `read.csv()` has ",
      "`na.strings` and `dec` for this."
    )
  }
  !is.null(cell)
}
