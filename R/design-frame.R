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
