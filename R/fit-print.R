# A class describes itself as a list with a `title` and named `facts`, one printed line each. It
# may use only what the fit already holds, so that printing never computes.
describe_fit <- function(fit) UseMethod("describe_fit")

# What `summary()` adds: a list with more `facts`, and `tables` to print under their names.
summarise_fit <- function(fit) UseMethod("summarise_fit")

#' @export
summarise_fit.kernfit <- function(fit) list()

#' @export
print.kernfit <- function(x, ...) {
  x <- upgrade_fit(x)
  write_facts(describe_fit(x))
  invisible(x)
}

#' @export
summary.kernfit <- function(object, ...) {
  check_dots_empty(...)
  object <- upgrade_fit(object)
  described <- describe_fit(object)
  more <- summarise_fit(object)
  more$facts <- c(described$facts[setdiff(names(described$facts), names(more$facts))], more$facts)
  structure(c(list(title = described$title, call = object$call), more), class = "summary.kernfit")
}

#' @export
print.summary.kernfit <- function(x, digits = 4, ...) {
  write_facts(x)
  for (name in names(x$tables)) {
    cat("\n", name, ":\n", sep = "")
    table <- x$tables[[name]]
    if (is.matrix(table) && any(colnames(table) %in% c("Pr(>|t|)", "p-value"))) {
      estimates <- if (ncol(table) == 4) 1:2
      tests <- if (ncol(table) == 4) 3 else 1
      stats::printCoefmat(
        table,
        digits,
        FALSE,
        cs.ind = estimates,
        tst.ind = tests,
        has.Pvalue = TRUE,
        P.values = TRUE
      )
      next
    }
    print(if (is.data.frame(table)) utils::head(table, 20) else table, digits = digits)
    if (is.data.frame(table) && nrow(table) > 20) {
      cat("and", count_of(nrow(table) - 20, "more row"), "\n")
    }
  }
  invisible(x)
}

write_facts <- function(described) {
  labels <- format(paste0(names(described$facts), ":"))
  indent <- strrep(" ", nchar(labels[1]))
  lines <- Map(
    function(label, fact) {
      wrapped <- strwrap(fact, max(40, getOption("width") - nchar(label) - 3))
      paste(" ", c(label, rep(indent, length(wrapped) - 1)), wrapped)
    },
    labels,
    described$facts
  )
  writeLines(c(described$title, unlist(lines, use.names = FALSE)))
}

# "Kernel ridge regression of `medv`"
fit_title <- function(fit, what) {
  name <- fit$design$response_name
  paste0(what, if (!is.null(name) && !is.null(fit$design$terms)) paste(" of", name))
}

data_fact <- function(fit) {
  design <- fit$design
  names <- design$recipe$columns$name
  incomplete <- design$shards$incomplete %||% length(fit$na.action)
  zero_weight <- design$shards$zero_weight %||% NROW(design$zero_weight$x)
  notes <- c(
    if (incomplete > 0) paste(count_of(incomplete, "row"), "with missing values left out"),
    if (zero_weight > 0) paste(count_of(zero_weight, "row"), "of weight 0 left out")
  )
  rows <- count_of(
    row_count(design),
    if (is.null(design$weights) || is.null(design$prior_weights) && !is.null(fit[["noise"]])) {
      "row"
    } else {
      "weighted row"
    }
  )
  if (!is.null(design$y) && !is.null(design$counts)) {
    total <- format_count(total_observations(design))
    rows <- paste(count_of(row_count(design), "row"), "standing for", total)
  }
  if (!is.null(design$shards)) {
    rows <- paste(rows, "in", count_of(design$shards$count, "shard"))
  }
  predictors <- paste0(
    count_of(length(names), "predictor"),
    if (length(names) <= 3) paste0(" (", toString(names), ")")
  )
  paste(c(paste0(rows, ", ", predictors), notes), collapse = "; ")
}

bandwidth_fact <- function(fit) {
  on_sphere <- !is.null(fit$kernel) && is_on_sphere(fit$kernel, fit$design$recipe$columns)
  values <- bandwidth(fit)
  if (is.list(values)) {
    paste(vapply(values, describe_bandwidths, "", on_sphere), collapse = "; ")
  } else if (!is.null(values)) {
    describe_bandwidths(values, on_sphere)
  }
}

describe_bandwidths <- function(values, on_sphere) {
  if (on_sphere && length(values) == 2 && values[1] == values[2]) {
    return(paste(format_number(values[[1]]), "km"))
  }
  if (length(values) == 1) {
    return(format_number(values))
  }
  if (length(values) <= 4) {
    return(toString(paste(names(values), format_number(values))))
  }
  finite <- if (any(is.finite(values))) values[is.finite(values)] else values
  if (min(finite) == max(finite)) {
    return(paste(format_number(finite[1]), "for every predictor that varies"))
  }
  paste("from", format_number(min(values)), "to", format_number(max(values)), "(see bandwidth())")
}

# "bandwidth and lambda by leave-one-out, from 54 settings"
tuning_fact <- function(fit) {
  if (is.null(fit$tuning)) {
    return("none: every setting was given")
  }
  chosen <- chosen_names(fit$tuning)
  paste0(
    if (length(chosen) > 0) paste(list_names(chosen, quote = ""), "by "),
    fit$criterion$label,
    if (nrow(fit$tuning) > 1) paste(", from", count_of(nrow(fit$tuning), "setting"))
  )
}

# What varies among the evaluations, in a word each.
chosen_names <- function(tuning) {
  varied <- names(Filter(function(column) length(unique(column)) > 1, tuning))
  roles <- sub(
    "^(bandwidth|period|weight).*",
    "\\1",
    setdiff(varied, c("score", "rows", "criterion"))
  )
  sub("weight", "weights", unique(sub("^(stretch|steps|broad|trend).*", "kernel", roles)))
}

# The lines that open the description of every fit with a kernel.
kernel_facts <- function(fit, bandwidth = bandwidth_fact(fit)) {
  c(
    Data = data_fact(fit),
    Kernel = kernel_label(fit$kernel, bandwidths = FALSE),
    Bandwidth = bandwidth
  )
}

scored_rows_note <- function(fit) {
  if (isTRUE(fit$scored_rows < nrow(fit$design$x))) {
    paste(", scored on", format_count(fit$scored_rows), "of the rows")
  }
}
