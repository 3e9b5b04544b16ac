# Predictors that are not numbers: strings, lists of anything, and the rows of a precomputed
# matrix. Each is one design column of kind "object", which holds positions in the table
# `columns$objects[[column]]`. So estimators handle them as they handle any other rows.

# For each column, whether some leaf of the kernels that is `wanted` sees it.
columns_seen <- function(kernels, columns, wanted) {
  seen <- logical(length(columns$name))
  for (kernel in kernels) {
    map_leaves(kernel, columns, function(leaf, index) {
      seen[index] <<- seen[index] | wanted(leaf)
      leaf
    })
  }
  seen
}

# Text that only kernels of objects see becomes a column of objects, so new rows may bring new
# strings. The codes stay as they are.
open_recipe <- function(recipe, kernels) {
  columns <- recipe$columns
  read <- columns_seen(kernels, columns, reads_objects)
  measured <- columns_seen(kernels, columns, Negate(reads_objects)) | length(kernels) == 0
  refuse_objects(columns$name[measured & columns$kind == "object"])
  for (column in which(read & columns$kind %in% c("factor", "ordered"))) {
    position <- variable_position(recipe, column)
    variable <- recipe$variables[[position]]
    recipe$columns$objects <- recipe$columns$objects %||% vector("list", length(read))
    recipe$columns$objects[[column]] <- switch(
      variable$type,
      logical = c(FALSE, TRUE),
      ordered = ordered(variable$levels, variable$levels),
      variable$levels
    )
    if (variable$type == "factor" && !measured[column]) {
      recipe$variables[[position]] <- list(label = variable$label, type = "text", width = 1)
      recipe$columns$kind[column] <- "object"
    }
  }
  recipe
}

refuse_objects <- function(names) {
  if (length(names) > 0) {
    abort(
      "data",
      "The predictor ",
      list_names(names),
      " is a list or a precomputed matrix, which only `k_function()` and `k_precomputed()` can ",
      "read. Use a vector, a matrix or a data frame of numbers, factors, text, logicals or dates, ",
      "or keep other kernels off it with `k_on()`."
    )
  }
}

# Adds the objects among `variables` to the recipe's tables, and puts their codes in their place.
store_objects <- function(recipe, variables, name) {
  for (column in which(recipe$columns$kind == "object")) {
    position <- variable_position(recipe, column)
    variable <- recipe$variables[[position]]
    store <- switch(variable$type, text = store_text, list = store_list, gram = store_gram_rows)
    recipe$columns$objects <- recipe$columns$objects %||%
      vector("list", length(recipe$columns$name))
    stored <- store(recipe$columns$objects[[column]], variables[[position]], variable, name)
    recipe$columns$objects[[column]] <- stored$table
    variables[[position]] <- stored$codes
  }
  list(recipe = recipe, variables = variables)
}

store_text <- function(table, values, variable, name) {
  if (!all(is.na(values)) && !variable_type(values) %in% c("factor", "ordered")) {
    refuse_type(variable, values, name)
  }
  values <- as.character(values)
  table <- union(table, values[!is.na(values)])
  list(table = table, codes = match(values, table, incomparables = NA))
}

store_list <- function(table, values, variable, name) {
  if (!is_object_list(values)) {
    refuse_type(variable, values, name)
  }
  objects <- c(table, unname(lapply(values, identity)))
  codes <- first_copies(objects)[length(table) + seq_along(values)]
  list(table = objects, codes = replace(codes, is.na(objects[codes]), NA))
}

# The position of each object's first copy, so that duplicate rows are seen as such. `match()`
# would compare lists as rounded text.
first_copies <- function(objects) {
  first <- seq_along(objects)
  copied <- which(duplicated(objects) | duplicated(objects, fromLast = TRUE))
  keys <- vapply(
    objects[copied],
    function(object) paste(serialize(object, NULL), collapse = ""),
    ""
  )
  found <- copied[match(keys, keys)]
  same <- vapply(
    seq_along(copied),
    function(i) identical(objects[copied[i]], objects[found[i]]),
    NA
  )
  replace(first, copied[same], found[same])
}

# The table of a precomputed matrix has the `known` square, and the `new` rows by its columns.
store_gram_rows <- function(table, values, variable, name) {
  values <- as_gram_rows(values, name, table$known)
  codes <- gram_codes(values, table$known, nrow(table$known))
  table$new <- values
  list(table = table, codes = replace(codes, !stats::complete.cases(values), NA))
}

# A row that repeats a row of `known` is the same point, and takes the code of its first copy. The
# others are numbered on from `after`.
gram_codes <- function(values, known, after = 0) {
  codes <- after + seq_len(nrow(values))
  sums <- rowSums(values)
  known_sums <- rowSums(known)
  diagonal <- diag(known)
  for (i in which(match(sums, known_sums) < codes)) {
    row <- values[i, ]
    candidates <- which(known_sums == sums[i] & row == diagonal)
    codes[i] <- Find(function(j) all(known[j, ] == row), candidates) %||% codes[i]
  }
  codes
}

as_gram_rows <- function(values, name, known = NULL) {
  if (length(dim(values)) == 2) {
    values <- as.matrix(values)
  } else if (is.numeric(values)) {
    values <- t(values)
  }
  if (!all(is.matrix(values), is.numeric(values)) || ncol(values) != nrow(known %||% values)) {
    shape <- if (is.null(known)) {
      "the square matrix of kernel values"
    } else {
      paste("a matrix of kernel values with a column for each of the", nrow(known), "training rows")
    }
    abort("data", "With `k_precomputed()`, `", name, "` must be ", shape, ".")
  }
  if (is.null(known) && anyNA(values) || has_infinite(values)) {
    abort("data", "The precomputed matrix `", name, "` has values that are not finite.")
  }
  in_column_order(values, colnames(known))
}

in_column_order <- function(values, names) {
  if (
    !is.null(names) &&
      !identical(names, colnames(values)) &&
      !anyDuplicated(names) &&
      setequal(names, colnames(values))
  ) {
    values <- values[, match(names, colnames(values)), drop = FALSE]
  }
  values
}

# Turns the recipe of the codes of `known` into the recipe of that matrix.
gram_recipe <- function(recipe, known) {
  recipe$variables[[1]] <- list(label = "x", type = "gram", width = 1)
  recipe$columns$kind <- "object"
  recipe$columns$objects <- list(list(known = known))
  recipe
}

# A fit whose kernel can read the codes in `points`, a result of `design_newdata()`.
with_new_objects <- function(fit, points) {
  if (!is.null(points$objects)) {
    fit$design$recipe$columns$objects <- points$objects
  }
  fit
}
