# The variables that an effect is asked about. Most are design columns. But where a formula has
# `log(a)`, `poly(a, 2)` or `a + I(a^2)`, the effect of `a` moves all the columns made from it, so
# the design keeps the values of such `inputs`.

with_inputs <- function(design, data) {
  codes <- as.list(attr(design$terms, "variables"))[1 + predictor_positions(design$terms)]
  numeric <- vapply(design$recipe$variables[seq_along(codes)], `[[`, "", "type") == "numeric"
  names <- intersect(
    unlist(lapply(codes[numeric & vapply(codes, is.call, NA)], all.vars)),
    design$required
  )
  if (length(names) > 0 && !is.null(design$y) && is.null(design$recipe$fills)) {
    values <- lapply(stats::setNames(nm = names), function(name) {
      plain_column(eval(as.name(name), data, environment(design$terms)), name)
    })
    plain <- function(values) is_flat(values) && NROW(values) == design$source_count
    design$inputs <- lapply(Filter(plain, values), take_rows, design$rows)
  }
  design
}

# A factor, or a number with two values.
is_categorical <- function(design, column) {
  values <- design$x[, column]
  design$recipe$columns$kind[column] != "numeric" || all(values %in% range(values))
}

# A list by name. Each has its `values` as numbers, whether it is `categorical`, the design
# `columns` that it moves, `decode(values)`, and `set(rows, values)`, which gives those rows of the
# design with these values. Those that are `hidden` are made from another.
effect_variables <- function(design) {
  columns <- design$recipe$columns
  given <- which(columns$kind != "object" & columns$variable %in% given_labels(design$recipe))
  variables <- lapply(stats::setNames(given, columns$name[given]), column_effect_variable, design)
  for (name in names(design$inputs)) {
    input <- input_variable(design, name)
    if (!is.null(input)) {
      for (made in columns$name[input$columns]) {
        variables[[made]]$hidden <- TRUE
      }
      variables[[name]] <- input
    }
  }
  variables[order(vapply(variables, function(variable) variable$columns[1], 0))]
}

column_effect_variable <- function(column, design) {
  list(
    values = design$x[, column],
    categorical = is_categorical(design, column),
    columns = column,
    decode = function(values) decode_column(design$recipe, column, values),
    set = function(rows, values) `[<-`(design$x[rows, , drop = FALSE], , column, values)
  )
}

# NULL for one that is no number, or that is also made into a factor.
input_variable <- function(design, name) {
  positions <- 1 + predictor_positions(design$terms)
  codes <- as.list(attr(design$terms, "predvars"))[positions]
  uses <- which(vapply(codes, function(code) name %in% all.vars(code), NA))
  made <- design$recipe$variables[uses]
  values <- design$inputs[[name]]
  needed <- intersect(unlist(lapply(codes[uses], all.vars)), design$required)
  numbers <- all(vapply(made, `[[`, "", "type") == "numeric", needed %in% names(design$inputs))
  if (!numbers || !is.vector(values, "numeric")) {
    return(NULL)
  }
  columns <- variable_columns(design, vapply(made, `[[`, "", "label"))
  list(
    values = values,
    categorical = all(values %in% range(values)),
    columns = columns,
    decode = identity,
    set = function(rows, new) {
      # On all the rows, so that a term such as `I(a - mean(a))` keeps its centre.
      count <- length(values)
      inputs <- lapply(design$inputs, take_rows, c(seq_len(count), rows))
      inputs[[name]][-seq_len(count)] <- new
      moved <- suppressWarnings(lapply(codes[uses], eval, inputs, environment(design$terms)))
      moved <- do.call(cbind, moved)
      drift <- moved[1, ] - design$x[1, columns]
      moved <- moved[-seq_len(count), , drop = FALSE] - rep(drift, each = length(rows))
      `[<-`(design$x[rows, , drop = FALSE], , columns, moved)
    }
  )
}

# The `variables` that an argument names, in a string or a one-sided formula. NULL is all of them.
chosen_variables <- function(variables, names, argument) {
  if (is.null(names)) {
    return(Filter(function(variable) is.null(variable$hidden), variables))
  }
  if (is_one_sided(names)) {
    names <- vapply(as.list(attr(stats::terms(names), "variables"))[-1], deparse1, "")
  }
  if (!is.character(names) || length(names) == 0 || !all(names %in% names(variables))) {
    abort(
      "argument",
      "`",
      argument,
      "` must name some of the predictors ",
      list_names(names(variables), most = 20),
      "."
    )
  }
  variables[unique(names)]
}
