# The formula method of every fitter.

# A formula selects the formula method also when it is named, or follows a piped data frame.
dispatch_object <- function(x, ...) {
  names <- ...names() %||% character(...length())
  if ("formula" %in% names || (!missing(x) && is_formula(x))) {
    return(~1)
  }
  if (missing(x)) {
    abort("argument", "Give a formula and its data, or the predictors `x`.")
  }
  first <- which(is.na(names) | !nzchar(names))[1]
  data_first <- (is.data.frame(x) | is_shards(x)) & !is.na(first)
  if (data_first && is_formula(...elt(first))) ~1
}

# As for `lm()`, a formula may be written in a string.
is_formula <- function(x) {
  inherits(x, "formula") || is.character(x) && length(x) == 1 && grepl("~", x, fixed = TRUE)
}

# Reads the arguments `formula`, `data`, `weights`, `subset`, `na.action` and any `offset` or
# `counts` of the formula method whose environment is `method`. `response` is "required"; "none";
# "optional";
# "partial", where a missing response marks an unlabelled row; or "joint", where any response is the
# first of the predictors.
formula_design <- function(call, method, generic, response = "required") {
  given <- function(name) !eval(call("missing", as.name(name)), method)
  formula <- method$formula
  data <- if (given("data")) method$data
  if (is_formula(data)) {
    names(call)[match(c("formula", "data"), names(call))] <- c("data", "formula")
    data <- formula
    formula <- method$data
  }
  formula <- check_formula(
    formula,
    generic,
    response,
    do.call(parent.frame, list(), envir = method)
  )
  response <- sub("optional", c("none", "required")[length(formula) - 1], response)
  present <- Filter(given, intersect(c("weights", "subset", "counts"), names(method)))
  code <- lapply(stats::setNames(nm = present), function(name) {
    do.call(substitute, list(as.name(name), method))
  })
  na_action <- if (given("na.action")) method$na.action %||% stats::na.pass
  check_na_action(na_action, ", which `n` abbreviates,")
  control <- control_argument(call, method)
  data <- plain_column(data, "data", control = control)
  if (is.matrix(data)) {
    data <- as.data.frame(data)
  }
  formula <- without_geometry(formula, data)
  additive <- read_terms(formula, data, generic)
  formula <- additive$flat %||% formula
  if ("offset" %in% names(method) && given("offset")) {
    formula <- with_offset_argument(formula, substitute(offset, method), data)
  }
  if (is_shards(data)) {
    response <- sharded_response(response, formula, code)
    return(shard_plan(data, formula, code, na_action, call, generic, response))
  }
  frame <- evaluate_frame(formula, data, "data", control = control, pairs = response != "none")
  terms <- attr(frame, "terms")
  joint <- response == "joint"
  attr(terms, "joint") <- if (joint) TRUE
  extra <- Map(evaluate_argument, code, names(code), list(data), list(formula), list(method))

  call[[1]] <- as.name(generic)
  design <- new_design(
    variables = as.list(frame)[predictor_positions(terms)],
    y = if (attr(terms, "response") > joint) frame[[1]],
    weights = counted_weights(extra$weights, extra$counts, nrow(frame)),
    offset = evaluate_in_data(stats::model.offset(frame), "the offset", "data"),
    names = attr(frame, "row.names"),
    subset = extra$subset,
    na_action = na_action,
    response = response,
    name = "data",
    fills_gaps = fills_gaps(generic, na_action, frame),
    response_name = names(frame)[1]
  )
  design$call <- call
  design$response_name <- if (attr(terms, "response") == 1) names(frame)[1]
  design$required <- row_variables(terms, data, nrow(frame))
  code <- c(attr(terms, "predvars"), code, additive$formula)
  environment(terms) <- formula_environment(code, terms, data)
  design$terms <- terms
  design <- with_inputs(with_terms(design, additive, frame), data)
  design$units <- formula_units(terms, data)
  design$recipe$columns$sphere <- if (length(design$units) > 0) geographic_columns(design)
  design["source"] <- list(data)
  with_counts(design, extra$counts)
}

sharded_response <- function(response, formula, code) {
  if (response == "joint" && (length(formula) == 3 || "counts" %in% names(code))) {
    abort(
      "unsupported",
      "With `kernel_shards()`, a density takes no response and no `counts`. Fit a data frame."
    )
  }
  if (response == "joint") "none" else response
}

control_argument <- function(call, method) {
  control <- if ("control" %in% names(call)) eval(quote(list(...)), method)$control
  if (!is.null(control)) {
    check_control(control)
  }
  control
}

evaluate_argument <- function(expression, name, data, formula, method) {
  value <- tryCatch(eval(expression, data, environment(formula)), error = identity)
  if (!inherits(value, "error") && !is.function(value)) {
    return(value)
  }
  # A wrapper's own variable, which a formula made elsewhere cannot see.
  evaluate_in_data(get(name, method), paste0("`", name, "`"), "data")
}

check_na_action <- function(na_action, aside = NULL) {
  named <- is.character(na_action) && length(na_action) == 1 && exists(na_action, mode = "function")
  if (!is.null(na_action) && !is.function(na_action) && !named) {
    abort("argument", "`na.action`", aside, " must be a function such as `na.omit`.")
  }
}

# A string's variables are those of the `caller`.
check_formula <- function(formula, generic, response, caller) {
  if (is.character(formula) && is_formula(formula)) {
    formula <- tryCatch(stats::as.formula(formula, caller), error = function(error) NULL)
  }
  if (!inherits(formula, "formula")) {
    abort("argument", "`formula` must be a formula, such as `y ~ x`.")
  }
  if (response == "joint") {
    return(with_insulated_response(formula))
  }
  if (!response %in% c("none", "optional") && length(formula) != 3) {
    abort("argument", "`formula` needs a response on its left, as in `y ~ x`.")
  }
  if (response == "none" && length(formula) != 2) {
    abort("argument", "`", generic, "()` has no response, so write `formula` as `~ a + b`.")
  }
  formula
}

# Among the predictors, arithmetic needs `I()`.
with_insulated_response <- function(formula) {
  left <- if (length(formula) == 3) formula[[2]]
  if (is_operation(left, c("(", formula_operators))) {
    formula[[2]] <- call("I", left)
  }
  formula
}

# The formula lists the predictors of one joint surface, so `a * b` and `a:b` mean `a + b`.
predictor_positions <- function(terms) {
  uses <- attr(terms, "factors")
  positions <- if (length(uses) > 0) setdiff(which(rowSums(uses) > 0), attr(terms, "response"))
  if (length(positions) == 0) {
    abort("argument", "`formula` has no predictors. Name one after `~`.")
  }
  c(if (is_joint(terms)) 1L, positions)
}

is_joint <- function(terms) isTRUE(attr(terms, "joint")) && attr(terms, "response") == 1

# Terms that evaluate only the predictors and offsets, and not what `-` has removed.
predictor_terms <- function(terms) {
  kept <- c(predictor_positions(terms), attr(terms, "offset"))
  variables <- as.list(attr(terms, "variables"))[kept + 1]
  formula <- call("~", sum_of(variables))
  reduced <- stats::terms(stats::as.formula(formula, environment(terms)))
  structure(reduced, predvars = attr(terms, "predvars")[c(1, kept + 1)])
}

# The variables that `newdata` must hold, as opposed to constants such as a degree.
row_variables <- function(terms, data, rows) {
  Filter(
    function(name) {
      name %in% names(data) || NROW(get0(name, environment(terms))) == rows
    },
    all.vars(attr(terms, "predvars")[c(
      1,
      1 + predictor_positions(terms),
      1 + attr(terms, "offset")
    )])
  )
}

# An environment with only what the formula uses, so that a fit made inside a function does not
# carry that function's other variables into its file.
formula_environment <- function(code, terms, data) {
  frame <- environment(terms)
  top <- topenv(frame)
  kept <- new.env(parent = top)
  columns <- intersect(unlist(lapply(code, all.vars)), names(data))
  wanted <- setdiff(unlist(lapply(code, all.names)), columns)
  while (!identical(frame, top) && !identical(frame, emptyenv())) {
    found <- intersect(wanted, names(frame))
    list2env(mget(found, frame), kept)
    wanted <- setdiff(wanted, found)
    frame <- parent.env(frame)
  }
  if (length(kept) == 0) top else kept
}

# Evaluates a formula's variables in the data of a fit, or in `newdata`.

evaluate_in_data <- function(code, what, name) {
  tryCatch(code, error = function(error) {
    abort("data", "Cannot evaluate ", what, " in `", name, "`: ", conditionMessage(error))
  })
}

# `units` has those of the fit's columns, by name. `pairs` says whether a `dist` may be a variable.
evaluate_frame <- function(formula, data, name, units = NULL, control = NULL, pairs = TRUE) {
  terms <- evaluate_in_data(stats::terms(formula, data = data), "the formula", name)
  used <- as.list(attr(terms, "variables"))[-1]
  alone <- vapply(used, is.name, NA)
  bare <- setdiff(vapply(used[alone], as.character, ""), unlist(lapply(used[!alone], all.vars)))
  lists <- NULL
  if (is.list(data)) {
    data <- plain_table(data, all.vars(terms), units, control)
    for (label in intersect(geometry_names(data), bare)) {
      if (name == "data") {
        refuse_heights(data[[label]], label)
      }
      data[[label]] <- point_coordinates(data[[label]], label)
    }
    # `model.frame()` refuses lists, so a list that is a predictor by itself passes as row numbers.
    lists <- Filter(is_object_list, as.list(data)[intersect(names(data), bare)])
    if (length(lists) > 0) data[names(lists)] <- lapply(lists, seq_along)
  }
  home <- environment(terms)
  environment(terms) <- with_plain_variables(home, setdiff(bare, names(data)), control)
  frame <- evaluate_in_data(stats::model.frame(terms, data, na.action = NULL), "the formula", name)
  environment(attr(frame, "terms")) <- home
  for (label in names(lists)) {
    frame[[label]] <- I(lists[[label]])
  }
  Map(refuse_censored, frame, names(frame))
  for (label in names(frame)[vapply(frame, inherits, NA, "dist")]) {
    if (!pairs) {
      refuse_distances(frame[[label]], label)
    }
    frame[[label]] <- plain_column(frame[[label]], label)
  }
  frame
}

# An environment in which these variables of `home` are plain columns.
with_plain_variables <- function(home, names, control) {
  classed <- Filter(is.object, lapply(stats::setNames(nm = names), get0, home))
  list2env(plain_table(classed, control = control), parent = home)
}

# The units of the columns that a formula uses.
formula_units <- function(terms, data) {
  if (is.list(data)) {
    Filter(length, lapply(as.list(data)[intersect(names(data), all.vars(terms))], column_units))
  }
}

# The formula in which `.` leaves out a table's geometry.
without_geometry <- function(formula, data) {
  geometry <- geometry_names(data)
  if (length(geometry) == 0 || !"." %in% all.vars(formula)) {
    return(formula)
  }
  last <- length(formula)
  for (name in geometry) {
    formula[[last]] <- call("-", formula[[last]], as.name(name))
  }
  stats::formula(stats::terms(formula, data = data, simplify = TRUE))
}

# The `offset` argument becomes the formula's last term, so that `newdata` and shards supply it too.
# Its own brackets keep it apart from an equal term of the formula.
with_offset_argument <- function(formula, code, data) {
  value <- if (is.name(code)) {
    tryCatch(eval(code, if (!is_shards(data)) data, environment(formula)), error = identity)
  }
  if (!is.null(if (is.name(code)) value else code)) {
    formula[[3]] <- call("+", formula[[3]], call("offset", call("(", code)))
  }
  formula
}

without_offset_argument <- function(formula) {
  right <- formula[[3]]
  last <- if (is_call_of(right, "+")) right[[length(right)]]
  if (is_call_of(last, "offset") && is_call_of(last[[2]], "(")) {
    formula[[3]] <- right[[2]]
  }
  formula
}

with_inputs <- function(design, data) {
  terms <- design$terms
  used <- c(attr(terms, "response"), predictor_positions(terms), attr(terms, "offset"))
  calls <- Filter(is.call, as.list(attr(terms, "variables"))[-1][used])
  names <- unique(unlist(lapply(calls, all.vars)))
  if (length(names) > 0 && !is.null(design$y)) {
    values <- lapply(stats::setNames(nm = names), function(name) {
      values <- if (name %in% names(data)) data[[name]] else get0(name, environment(terms))
      if (NROW(values) == design$source_count && !inherits(values, "Surv")) {
        plain_column(values, name)
      }
    })
    design$inputs <- lapply(Filter(is_flat, values), take_rows, design$rows)
  }
  design
}

keeps_missing <- function(na_action) {
  action <- match.fun(na_action %||% getOption("na.action", "na.omit"))
  !identical(action, stats::na.omit) &&
    tryCatch(anyNA(action(list2DF(list(mark = c(NA, 0))))), error = function(error) FALSE)
}

# Objects have no typical value.
fills_gaps <- function(generic, na_action, frame) {
  generic %in%
    c("kernel_ridge", "kernel_svm") &&
    keeps_missing(na_action) &&
    !any(vapply(frame, is_object_list, NA))
}
