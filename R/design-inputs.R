# The variables behind a formula. Most are design columns. But where a formula has `log(a)`,
# `factor(a)` or `offset(log(a))`, the design also keeps the values of such `inputs`. The effect of
# `a` then moves all the columns made from it, and other packages can be handed the rows.

# The fit's rows of positive weight, with the variables of its formula and its weights under their
# own names. `what` is the package that asks.
own_rows <- function(fit, what) {
  design <- fit$design
  terms <- terms(fit)
  x <- with_gaps(design$x, design$recipe)
  bare <- intersect(given_labels(design$recipe), all.vars(terms))
  columns <- lapply(stats::setNames(nm = bare), decode_variable, design$recipe, x)
  if (is.name(terms[[2]])) {
    y <- if (isTRUE(design$logical_response) && !is.factor(design$y)) design$y == 1 else design$y
    columns <- c(stats::setNames(list(y), design$response_name), columns)
  }
  columns[names(design$inputs)] <- design$inputs
  if (is.name(fit$call$weights) && !is.null(design$prior_weights)) {
    columns[[as.character(fit$call$weights)]] <- active_weights(design)
  }
  absent <- setdiff(design$required, names(columns))
  if (!is.null(design$shards) || length(absent) > 0) {
    abort(
      "unsupported",
      "This fit does not hold ",
      if (is.null(design$shards)) list_names(absent) else "the rows of its shards",
      ", which ",
      what,
      " needs. Give the rows in emmeans' `data`, or with `marginaleffects::set_modeldata()`."
    )
  }
  structure(columns, class = "data.frame", row.names = active_row_names(design))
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
  design$inputs <- lapply(design$inputs, function(values) {
    if (is.vector(values, "numeric")) {
      replace(values, is.na(values), typical_value(values, "numeric"))
    } else {
      values
    }
  })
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
    is_seasonal = has_added_season(design, column),
    columns = column,
    decode = function(values) decode_column(design$recipe, column, values),
    set = function(rows, values) `[<-`(design$x[rows, , drop = FALSE], , column, values)
  )
}

# NULL for one that is no number, is in no predictor, or is also made into a factor.
input_variable <- function(design, name) {
  positions <- 1 + predictor_positions(design$terms)
  codes <- as.list(attr(design$terms, "predvars"))[positions]
  uses <- which(vapply(codes, function(code) name %in% all.vars(code), NA))
  made <- design$recipe$variables[uses]
  values <- design$inputs[[name]]
  needed <- intersect(unlist(lapply(codes[uses], all.vars)), design$required)
  numbers <- all(vapply(made, `[[`, "", "type") == "numeric", needed %in% names(design$inputs))
  if (!numbers || !is.vector(values, "numeric") || !any(vapply(codes[uses], is.call, NA))) {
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
      known <- which.min(is_missing_row(with_gaps(design$x, design$recipe)[, columns]))
      drift <- moved[known, ] - design$x[known, columns]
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
