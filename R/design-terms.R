# A formula with `k()` terms or `(1 | id)`. Its design has one column for each variable, as any
# other has, and `design$additive` says how they make up the terms:
#   formula    as it was written;
#   parts      for each such term, its `label`, its `variables`, and any `by` and `kernel`;
#   linear     the terms object of the rest, with the factors' own `contrasts`.

# NULL for a formula with no such term. Otherwise the above, with the `flat` formula of its
# variables.
read_terms <- function(formula, data, generic) {
  bars <- random_intercepts(formula, data, generic)
  kernels <- if (has_kernel_terms(formula, data, generic)) calls_of(formula[[3]], "k")
  if (length(c(bars, kernels)) == 0) {
    return(NULL)
  }
  inside <- unlist(lapply(c(bars, kernels), all.vars))
  terms <- evaluate_in_data(
    stats::terms(formula, data = if (is.list(data)) as.list(data)[!names(data) %in% inside]),
    "the formula",
    "data"
  )
  variables <- as.list(attr(terms, "variables"))[-1]
  labels <- attr(terms, "term.labels")
  if (length(labels) == 0) {
    return(NULL)
  }
  uses <- attr(terms, "factors") > 0
  is_part <- vapply(
    variables,
    function(code) any(vapply(c(bars, kernels), identical, NA, code)),
    NA
  )
  nested <- length(kernels) > 0 & lengths(lapply(variables, calls_of, "k")) > is_part
  is_part <- is_part & rowSums(uses) > 0
  own <- colSums(uses[is_part, , drop = FALSE]) > 0
  if (any(colSums(uses)[own] > 1, nested)) {
    abort(
      "argument",
      "In `formula`, a `k()` or `(1 | id)` must be a term by itself. For an interaction write ",
      "`k(a, b)`, or `k(a, by = group)`."
    )
  }
  read <- function(code, label) {
    if (is_call_of(code, "|")) {
      read_intercept(code, formula, data)
    } else {
      read_part(code, label, formula)
    }
  }
  parts <- Map(read, variables[is_part], rownames(uses)[is_part])
  linear <- variables[rowSums(uses[, !own, drop = FALSE]) > 0]
  used <- c(linear, unlist(lapply(parts, `[`, c("variables", "by")), use.names = FALSE))
  flat <- formula
  no_intercept <- if (attr(terms, "intercept") == 0) 0
  flat[[3]] <- sum_of(c(no_intercept, unique(used), variables[attr(terms, "offset")]))
  rest <- lapply(which(!own), function(j) {
    Reduce(function(a, b) call(":", a, b), variables[uses[, j]])
  })
  list(
    formula = stats::formula(terms),
    flat = flat,
    parts = unname(parts),
    linear = unname(c(attr(terms, "intercept") + 0, rest))
  )
}

is_call_of <- function(code, name) is.call(code) && identical(code[[1]], as.name(name))

sum_of <- function(terms) Reduce(function(left, right) call("+", left, right), terms)

calls_of <- function(code, name) {
  if (is.call(code)) {
    c(if (is_call_of(code, name)) code, unlist(lapply(as.list(code)[-1], calls_of, name)))
  }
}

has_kernel_terms <- function(formula, data, generic) {
  right <- formula[[length(formula)]]
  named <- intersect(c("k", "s", "te", "ti", "t2"), all.names(right))
  called <- Filter(function(name) length(calls_of(right, name)) > 0, named)
  found <- lapply(stats::setNames(nm = called), get0, environment(formula), mode = "function")
  is_foreign <- function(f) is.null(f) || environmentName(environment(f)) == "mgcv"
  foreign <- setdiff(names(Filter(is_foreign, found)), "k")
  if (length(foreign) > 0) {
    abort(
      "argument",
      "`formula` has mgcv's `",
      foreign[1],
      "()`. For a smooth term, write `k()` in `kernel_ridge()`, as in `y ~ a + k(b) + k(c, d)`."
    )
  }
  if (!"k" %in% called) {
    return(FALSE)
  }
  if (!is.null(found[["k"]])) {
    inform(
      "terms",
      "`formula` can see a function named `k`, so `k()` calls that and makes no kernel term. For ",
      "a kernel term, remove or rename the function."
    )
  } else if (generic != "kernel_ridge" || is_shards(data)) {
    abort("unsupported", "`k()` terms need `kernel_ridge()`, with `data` in memory.")
  }
  is.null(found[["k"]])
}

formula_operators <- c("+", "-", "*", "/", "^", ":", "%in%")

is_operation <- function(code, operators) is.call(code) && deparse1(code[[1]]) %in% operators

bars_in <- function(code) {
  if (is_operation(code, c("|", "||"))) {
    list(code)
  } else if (is_operation(code, c("(", formula_operators))) {
    unlist(lapply(as.list(code)[-1], bars_in))
  }
}

# The terms `1 | id` of a formula. `model.frame()` would read any bar as a logical "or".
random_intercepts <- function(formula, data, generic) {
  bars <- bars_in(formula[[length(formula)]])
  for (bar in bars) {
    simple <- is_call_of(bar, "|") && identical(bar[[2]], 1) && length(all.vars(bar[[3]])) > 0
    if (!simple || is_operation(bar[[3]], c("(", "|", formula_operators))) {
      abort(
        "unsupported",
        "`formula` has `",
        deparse1(bar),
        "`, and the only term with a bar is `(1 | id)`. For nested groups, write ",
        "`(1 | school) + k(school, class)`; for a slope in each group, `k(id, by = x)`; and for ",
        "a logical \"or\", `I(a | b)`."
      )
    }
    if (generic != "kernel_ridge" || is_shards(data)) {
      abort("unsupported", "`(", deparse1(bar), ")` needs `kernel_ridge()`, with `data` in memory.")
    }
  }
  bars
}

# `(1 | id)` is `k(id)`, where `id` is an unordered factor whatever its type.
read_intercept <- function(code, formula, data) {
  id <- code[[3]]
  values <- evaluate_in_data(eval(id, data, environment(formula)), deparse1(id), "data")
  if (is.ordered(values)) {
    id <- call("factor", id, ordered = FALSE)
  } else if (!variable_type(values) %in% c("factor", "logical")) {
    id <- call("factor", id)
  }
  list(label = paste0("(", deparse1(code), ")"), variables = list(id), by = NULL, kernel = NULL)
}

read_part <- function(code, label, formula) {
  arguments <- as.list(code)[-1]
  names <- names(arguments) %||% character(length(arguments))
  variables <- unname(arguments[names == ""])
  arithmetic <- vapply(
    c(variables, arguments[["by"]]),
    function(code) !is.language(code) || is_operation(code, formula_operators),
    NA
  )
  if (length(variables) == 0 || !all(names %in% c("", "kernel", "by")) || any(arithmetic)) {
    abort(
      "argument",
      "In `formula`, `",
      label,
      "` must list variables, with commas between them and arithmetic inside `I()`, and then ",
      "perhaps `kernel` and `by`, as in `k(x, y, kernel = k_matern(), by = group)`."
    )
  }
  kernel <- evaluate_in_data(eval(arguments[["kernel"]], environment(formula)), label, "formula")
  list(
    label = label,
    variables = unique(variables),
    by = arguments[["by"]],
    kernel = if (!is.null(kernel)) as_kernel(kernel)
  )
}

# The design with its `additive`, in which variables go by their labels in the `frame`.
with_terms <- function(design, additive, frame) {
  if (length(additive$parts) == 0) {
    return(design)
  }
  codes <- as.list(attr(design$terms, "variables"))[-1]
  label_of <- function(code) names(frame)[Position(function(own) identical(own, code), codes)]
  parts <- lapply(additive$parts, function(part) {
    part$variables <- vapply(part$variables, label_of, "")
    part$by <- if (!is.null(part$by)) label_of(part$by)
    part
  })
  marks <- lapply(mark_names(design$recipe$incomplete), as.name)
  linear <- stats::terms(stats::as.formula(call("~", sum_of(c(additive$linear, marks))), baseenv()))
  labels <- vapply(as.list(attr(linear, "variables"))[-1], deparse1, "")
  design$additive <- list(
    formula = `environment<-`(additive$formula, baseenv()),
    parts = parts,
    linear = linear,
    variables = labels,
    contrasts = Filter(length, lapply(frame[intersect(labels, names(frame))], attr, "contrasts"))
  )
  design
}

variable_columns <- function(design, labels) {
  variables <- design$recipe$columns$variable
  unlist(lapply(labels, function(label) which(variables == label)))
}

refuse_new_linear_levels <- function(design, variables) {
  for (j in seq_along(variables)) {
    variable <- design$recipe$variables[[j]]
    if (variable$label %in% design$additive$variables && !is.null(variable$seen)) {
      unseen <- setdiff(used_levels(variables[[j]]), variable$seen)
      if (length(unseen) > 0) {
        abort(
          "data",
          "In `newdata`, `",
          variable$label,
          "` has the new level ",
          list_names(unseen, "\""),
          ", for which its linear term has no coefficient. Leave out those rows, or fit the ",
          "factor in a `k()`."
        )
      }
    }
  }
}
