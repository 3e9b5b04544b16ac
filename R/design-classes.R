# A factor response may declare levels that no row has, as `iris[51:150, ]` does.

has_two_of_more_classes <- function(y) nlevels(y) > 2 && length(used_levels(y)) == 2

require_two_classes <- function(y) {
  if (is.factor(y) && all(y == y[1])) {
    abort("data", "The response has only the class \"", y[1], "\". Give rows of another.")
  }
}

# A response of names or identifiers has nothing to learn from, and its cost grows with the classes.
refuse_identifiers <- function(design) {
  y <- design$y
  sizes <- if (is.factor(y)) tabulate(y[copy_rows(design)], nlevels(y))
  if (sum(sizes == 1) > max(20, length(y) / 2)) {
    abort(
      "data",
      "The response `",
      design$response_name,
      "` has ",
      count_of(sum(sizes > 0), "class", "classes"),
      " in ",
      count_of(length(y), "row"),
      ", so most have a single row. Merge the classes, or convert it if it holds numbers.",
      stray_hint(y)
    )
  }
}

# Where only two classes occur, the design of those two. `classes` keeps all that were declared, for
# the predictions.
drop_empty_classes <- function(design) {
  if (has_two_of_more_classes(design$y)) {
    design$classes <- levels(design$y)
    design$y <- droplevels(design$y)
    if (!is.null(design$zero_weight)) {
      design$zero_weight$y <- with_levels(design$zero_weight$y, levels(design$y))
    }
  }
  design
}

with_levels <- function(y, levels) factor(y, levels, exclude = NULL, ordered = is.ordered(y))

# Classes, or a matrix with a column for each, among all the declared ones.
among_declared_classes <- function(values, design, absent = 0) {
  if (is.null(design$classes)) {
    values
  } else if (is.factor(values)) {
    factor(values, design$classes, ordered = is.ordered(values))
  } else {
    all <- matrix(
      absent,
      nrow(values),
      length(design$classes),
      dimnames = list(NULL, design$classes)
    )
    all[, colnames(values)] <- values
    all
  }
}

# A fit to two classes, as it would be had no others been declared. It has one curve, which is what
# intervals, slopes and plots need. A perceptron's scores for two classes have another form.
as_two_classes <- function(fit) {
  y <- fit$design$y
  if (has_two_of_more_classes(y) && !inherits(fit, "kernel_perceptron")) {
    pair <- match(used_levels(y), levels(y))
    fit$design <- drop_empty_classes(fit$design)
    if (!is.null(fit$cells)) {
      fit$cells$y <- with_levels(fit$cells$y, used_levels(y))
    }
    fit <- fit_of_pair(fit, pair)
  }
  fit$design$classes <- NULL
  fit
}

# The fit to the two classes in the columns `pair`, where no row has another.
fit_of_pair <- function(fit, pair) UseMethod("fit_of_pair")

#' @export
fit_of_pair.default <- function(fit, pair) fit
