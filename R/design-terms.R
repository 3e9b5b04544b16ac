# A formula with `k()` terms. Its design has one column for each variable, as any other has, and
# `design$additive` says how they make up the terms:
#   formula    as it was written;
#   parts      for each `k()`, its `label`, the `variables` that it sees, and any `by` and `kernel`;
#   linear     the terms object of the rest, with the factors' own `contrasts`.

# NULL for a formula with no `k()`. Otherwise the above, with the `flat` formula of its variables.
read_terms <- function(formula, data, generic) {
  if (!has_kernel_terms(formula, data, generic)) {
    return(NULL)
  }
  inside <- unlist(lapply(calls_of(formula[[3]], "k"), all.vars))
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
  is_part <- vapply(variables, is_call_of, NA, "k") & rowSums(uses) > 0
  own <- colSums(uses[is_part, , drop = FALSE]) > 0
  nested <- lengths(lapply(variables, calls_of, "k")) > vapply(variables, is_call_of, NA, "k")
  if (any(colSums(uses)[own] > 1, nested)) {
    abort(
      "argument",
      "In `formula`, a `k()` must be a term by itself. For an interaction write `k(a, b)`, or ",
      "`k(a, by = group)`."
    )
  }
  parts <- Map(read_part, variables[is_part], rownames(uses)[is_part], list(formula))
  linear <- variables[rowSums(uses[, !own, drop = FALSE]) > 0]
  used <- c(linear, unlist(lapply(parts, `[`, c("variables", "by")), use.names = FALSE))
  flat <- formula
  flat[[3]] <- sum_of(c(unique(used), variables[attr(terms, "offset")]))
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

read_part <- function(code, label, formula) {
  arguments <- as.list(code)[-1]
  names <- names(arguments) %||% character(length(arguments))
  variables <- unname(arguments[names == ""])
  operators <- c("+", "-", "*", "/", "^", ":", "%in%")
  arithmetic <- vapply(
    c(variables, arguments[["by"]]),
    function(code) !is.language(code) || is.call(code) && deparse1(code[[1]]) %in% operators,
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
