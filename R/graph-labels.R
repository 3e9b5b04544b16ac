#' Learning from few labels
#'
#' Spreads the known responses over a graph of all the rows, labelled or not. Rows whose response
#' is `NA` are the unlabelled ones. Each gets the weighted mean of its neighbours, which is the
#' harmonic solution of Zhu, Ghahramani and Lafferty (2003):
#' `f[u] = solve(D[u, u] - W[u, u], W[u, l] %*% y[l])`. For a factor, a class's probability is the
#' chance that a random walk from the row meets that class first.
#'
#' With few labels that chance favours the common classes nearly everywhere. So where `bandwidth` is
#' left to the package, each class's chances are divided by their total over the rows, to the power
#' of the unlabelled share, and rescaled to sum to 1. Rare classes are then found more often; where
#' the classes overlap heavily, that costs overall accuracy. A given `bandwidth` keeps the chances.
#'
#' Labelled rows keep their responses; copies of a row share their mean. Rows in a component of the
#' graph that has no label get `NA`, with a warning. The solution is within `tolerance` of the
#' responses' range, or else there is a warning. `na.action` sees only the predictors.
#'
#' The graph is that of [spectral_cluster()].
#'
#' @inheritParams spectral_cluster
#' @param formula Formula, such as `y ~ a + b`.
#' @param y Numeric vector or matrix, or a factor: the response, with `NA` for unlabelled rows.
#' @return A fit, for [predict()][predict.spectral_cluster], `fitted()`, which gives every row's
#'   class or value, and [plot()][plot.kernfit_graph].
#' @examples
#' flowers <- iris
#' flowers$Species[-seq(5, 150, 10)] <- NA
#' fit <- label_propagate(Species ~ ., flowers)
#' fit
#' table(fitted(fit), iris$Species)
#' predict(fit, iris[c(1, 71), ], type = "prob")
#' @export
label_propagate <- function(x, ...) UseMethod("label_propagate", dispatch_object(x, ...))

#' @rdname label_propagate
#' @export
label_propagate.formula <- function(formula, data, weights, subset, na.action, ...) {
  design <- formula_design(match.call(), environment(), "label_propagate", "partial")
  label_propagate.default(design, ...)
}

#' @rdname label_propagate
#' @export
label_propagate.default <- function(
  x,
  y,
  weights = NULL,
  ...,
  kernel = k_gaussian(),
  bandwidth = NULL,
  search = "auto",
  control = kernel_control()
) {
  check_dots_empty(...)
  kernel <- graph_kernel(kernel, "label_propagate")
  design <- matrix_design(
    x,
    y,
    weights,
    match.call(),
    "label_propagate",
    "partial",
    kernel,
    control
  )
  design <- with_counted_weights(design)
  search <- check_choice(search, "search", c("auto", "scaled", "common"))
  if (!any(labelled_rows(design))) {
    abort("data", "The response is NA in every row. Label some rows, or use `spectral_cluster()`.")
  }
  with_job(control, function(job) {
    graph <- build_graph(design, kernel, bandwidth, search, "sharp", job)
    values <- harmonic_values(graph, design, job)[graph$nodes, , drop = FALSE]
    if (is.factor(design$y) && is.null(bandwidth %||% kernel$bandwidth) && has_bandwidth(kernel)) {
      values <- with_balanced_classes(values, design)
    }
    if (anyNA(values)) {
      warn(
        "components",
        "The result is NA for ",
        count_of(sum(is.na(values[, 1])), "row"),
        " in components of the graph that have no label. Label a row in each, or use a wider ",
        "`bandwidth`, such as `bw_neighbors(30)`."
      )
    }
    new_graph_fit("label_propagate", design, control, graph, values = values)
  })
}

labelled_rows <- function(design) stats::complete.cases(design$y)

# The solution at each node.
harmonic_values <- function(graph, design, job) {
  rows <- which(labelled_rows(design))
  labels <- response_matrix(take_rows(design$y, rows))
  size <- length(graph$mass)
  bytes <- 8 * size * (4 * ncol(labels) + 30) + 36 * length(graph$weights)
  require_memory(bytes, job, "Spreading the labels", "Use fewer classes or rows")
  sums <- group_sums(design_weights(design)[rows] * cbind(1, labels), graph$nodes[rows])
  known <- sort(unique(graph$nodes[rows]))
  # The solver's tolerance is absolute, so each column is moved onto the interval from 0 to 1.
  least <- apply(labels, 2, min)
  span <- pmax(apply(labels, 2, max) - least, .Machine$double.xmin)
  given <- matrix(0, size, ncol(labels))
  given[known, ] <- pmin(pmax(scale(sums[, -1, drop = FALSE] / sums[, 1], least, span), 0), 1)
  unreached <- !graph$component %in% graph$component[known]

  job$stage("Spreading the labels")
  tolerance <- if (size <= most_small_nodes) min(job$tolerance, 1e-9) else job$tolerance
  solved <- core_harmonic(graph, replace(unreached, known, TRUE), given, tolerance / 4, job)
  if (!isTRUE(solved$error <= job$tolerance)) {
    warn(
      "convergence",
      "The labels have not converged: the error is about ",
      format_number(solved$error, 2),
      " of their range. Use a wider `bandwidth`."
    )
  }
  values <- pmin(pmax(solved$values, 0), 1) * rep(span, each = size) + rep(least, each = size)
  if (is.factor(design$y)) {
    values <- values / rowSums(values)
  }
  values[unreached, ] <- NA
  values
}

# With few labels, a walk forgets its start before it meets one, so the class with the most labels
# wins nearly everywhere. Dividing by each class's mass undoes that (Zhu, Ghahramani and Lafferty
# 2003). The need fades as the labels grow.
with_balanced_classes <- function(values, design) {
  weights <- design_weights(design)
  masses <- colSums(weights * values, na.rm = TRUE)
  unlabelled <- stats::weighted.mean(!labelled_rows(design), weights)
  values <- values * rep(ifelse(masses > 0, masses^-unlabelled, 0), each = nrow(values))
  values / rowSums(values)
}

#' @rdname predict.spectral_cluster
#' @export
predict.label_propagate <- function(
  object,
  newdata = NULL,
  type = NULL,
  ...,
  na.action = stats::na.pass
) {
  object <- upgrade_fit(object)
  check_dots_empty(...)
  type <- check_type(c(object["design"], probabilities = TRUE), type, numeric_only = FALSE)
  as_type <- function(values) from_eta(object["design"], values, type)
  predict_on_graph(object, newdata, na.action, as_type(object$values), function(fit, x, job) {
    # Rows that no label reached have no say.
    reached <- !is.na(fit$values[, 1])
    means <- linked_means(fit, x, cbind(replace(fit$values, !reached, 0), reached), job)$means
    values <- means[, -ncol(means), drop = FALSE] / means[, ncol(means)]
    as_type(replace(values, is.nan(values), NA))
  })
}

#' @export
describe_fit.label_propagate <- function(fit) {
  labelled <- labelled_rows(fit$design)
  lost <- sum(is.na(fit$values[, 1]))
  list(
    title = fit_title(fit, "Label propagation"),
    facts = c(
      graph_facts(fit),
      Labels = paste0(
        format_count(sum(labelled)),
        " given, spread to ",
        count_of(sum(!labelled) - lost, "row"),
        if (lost > 0) paste0("; ", format_count(lost), " not reached")
      )
    )
  )
}

#' @export
summarise_fit.label_propagate <- function(fit) {
  y <- fit$design$y
  spread <- fit$values[!labelled_rows(fit$design) & !is.na(fit$values[, 1]), , drop = FALSE]
  if (!is.factor(y)) {
    quartiles <- function(values) stats::quantile(values, na.rm = TRUE)
    return(list(tables = list(Values = rbind(given = quartiles(y), spread = quartiles(spread)))))
  }
  classes <- from_eta(fit["design"], spread, "class")
  winning <- spread[cbind(seq_along(classes), as.integer(classes))]
  table <- data.frame(
    given = tabulate(y, nlevels(y)),
    spread = tabulate(classes, nlevels(y)),
    "mean probability" = as.vector(tapply(winning, classes, mean)),
    row.names = levels(y),
    check.names = FALSE
  )
  list(tables = list(Classes = table))
}
