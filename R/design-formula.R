# The formula method of every fitter.

# A formula selects the formula method also when it is named, or follows a piped data frame.
dispatch_object <- function(x, ...) {
  names <- ...names() %||% character(...length())
  if ("formula" %in% names || (!missing(x) && inherits(x, "formula"))) {
    return(~1)
  }
  if (missing(x)) {
    abort("argument", "Give a formula and its data, or the predictors `x`.")
  }
  first <- which(is.na(names) | !nzchar(names))[1]
  if ((is.data.frame(x) || is_shards(x)) && !is.na(first) && inherits(...elt(first), "formula")) {
    ~1
  } else {
    NULL
  }
}

evaluate_in_data <- function(code, what, name) {
  tryCatch(code, error = function(error) {
    abort("data", "Cannot evaluate ", what, " in `", name, "`: ", conditionMessage(error))
  })
}

# `model.frame()` refuses lists, so a list that is a predictor by itself passes as row numbers.
evaluate_frame <- function(formula, data, name) {
  lists <- if (is.list(data)) Filter(is_object_list, as.list(data))
  if (length(lists) > 0) {
    used <- as.list(attr(stats::terms(formula, data = data), "variables"))[-1]
    alone <- vapply(used, is.name, NA)
    bare <- setdiff(vapply(used[alone], as.character, ""), unlist(lapply(used[!alone], all.vars)))
    lists <- lists[intersect(names(lists), bare)]
    data[names(lists)] <- lapply(lists, seq_along)
  }
  frame <- evaluate_in_data(
    stats::model.frame(formula, data, na.action = NULL),
    "the formula",
    name
  )
  for (label in names(lists)) {
    frame[[label]] <- I(lists[[label]])
  }
  frame
}

# Reads the arguments `formula`, `data`, `weights`, `subset` and `na.action` of the formula method
# whose environment is `method`. `response` is "required", "none", or "partial" where a missing
# response marks an unlabelled row.
formula_design <- function(call, method, generic, response = "required") {
  given <- function(name) !eval(call("missing", as.name(name)), method)
  formula <- method$formula
  data <- if (given("data")) method$data
  if (inherits(data, "formula")) {
    names(call)[match(c("formula", "data"), names(call))] <- c("data", "formula")
    data <- formula
    formula <- method$data
  }
  check_formula(formula, generic, response)
  code <- list(weights = substitute(weights, method), subset = substitute(subset, method))
  code <- code[c(given("weights"), given("subset"))]
  na_action <- if (given("na.action")) method$na.action %||% stats::na.pass
  if (!is.null(na_action) && !is.function(na_action) && !is.character(na_action)) {
    abort("argument", "`na.action`, which `n` abbreviates, must be a function such as `na.omit`.")
  }
  if (is_shards(data)) {
    return(shard_plan(data, formula, code, na_action, call, generic, response))
  }
  if (is.matrix(data)) {
    data <- as.data.frame(data)
  }
  frame <- evaluate_frame(formula, data, "data")
  terms <- attr(frame, "terms")
  extra <- Map(
    function(expression, name) {
      value <- tryCatch(eval(expression, data, environment(formula)), error = identity)
      if (!inherits(value, "error") && !is.function(value)) {
        return(value)
      }
      # A wrapper's own variable, which a formula made elsewhere cannot see.
      evaluate_in_data(get(name, method), paste0("`", name, "`"), "data")
    },
    code,
    names(code)
  )

  call[[1]] <- as.name(generic)
  design <- new_design(
    variables = as.list(frame)[predictor_positions(terms)],
    y = if (attr(terms, "response") == 1) frame[[1]],
    weights = extra$weights,
    offset = stats::model.offset(frame),
    names = attr(frame, "row.names"),
    subset = extra$subset,
    na_action = na_action,
    response = response,
    name = "data"
  )
  design$call <- call
  design$response_name <- if (attr(terms, "response") == 1) names(frame)[1]
  design$required <- row_variables(terms, data, nrow(frame))
  environment(terms) <- formula_environment(c(attr(terms, "predvars"), code), terms, data)
  design$terms <- terms
  design["source"] <- list(data)
  design
}

check_formula <- function(formula, generic, response) {
  if (!inherits(formula, "formula")) {
    abort("argument", "`formula` must be a formula, such as `y ~ x`.")
  }
  if (response != "none" && length(formula) != 3) {
    abort("argument", "`formula` needs a response on its left, as in `y ~ x`.")
  }
  if (response == "none" && length(formula) != 2) {
    abort("argument", "`", generic, "()` has no response, so write `formula` as `~ a + b`.")
  }
}

# The formula lists the predictors of one joint surface, so `a * b` and `a:b` mean `a + b`.
predictor_positions <- function(terms) {
  uses <- attr(terms, "factors")
  positions <- if (length(uses) > 0) setdiff(which(rowSums(uses) > 0), attr(terms, "response"))
  if (length(positions) == 0) {
    abort("argument", "`formula` has no predictors. Name one after `~`.")
  }
  positions
}

# Terms that evaluate only the predictors and offsets, and not what `-` has removed.
predictor_terms <- function(terms) {
  kept <- c(predictor_positions(terms), attr(terms, "offset"))
  variables <- as.list(attr(terms, "variables"))[kept + 1]
  formula <- call("~", Reduce(function(left, right) call("+", left, right), variables))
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
