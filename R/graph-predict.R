# New rows are linked to the graph by the rule that built it, and take the weighted mean of their
# neighbours' `values`, a matrix with a row per training row. A row that equals a training row is
# that node, and `known` marks it. A row with no link gets NA.
linked_means <- function(fit, x, values, job) {
  if (nrow(x) == 0) {
    return(list(means = values[0, , drop = FALSE], known = logical()))
  }
  both <- if (has_bandwidth(fit$kernel)) {
    distance_means(fit, x, values, job)
  } else {
    matrix_means(fit, x, values, job)
  }
  means <- both[, seq_len(ncol(values)), drop = FALSE]
  list(means = replace(means, is.nan(means), NA), known = both[, ncol(both)] == 1)
}

distance_means <- function(fit, x, values, job) {
  index <- graph_index(fit$design, fit$kernel)
  rows <- node_rows(index$ids)
  core_link_means(
    index,
    link_rule(fit, index),
    fit$multiples[rows] %||% rep(1, length(rows)),
    node_masses(fit$design, index$ids) * (fit$pull[rows] %||% 1),
    values[rows, , drop = FALSE],
    x,
    job
  )
}

matrix_means <- function(fit, x, values, job) {
  design <- fit$design
  terms <- design_weights(design) * (fit$pull %||% 1) * cbind(values, 1)
  blocks <- split(seq_len(nrow(x)), seq_len(nrow(x)) %/% ceiling(4e6 / nrow(terms)))
  sum_block <- function(rows) {
    multiply(edge_values(fit_spec(fit), x[rows, , drop = FALSE], design$x, job), terms, job)
  }
  sums <- do.call(rbind, lapply(blocks, sum_block))
  means <- sums[, -ncol(sums), drop = FALSE] / sums[, ncol(sums)]
  twins <- match_rows(x, design$x)
  means[!is.na(twins), ] <- values[twins[!is.na(twins)], ]
  cbind(means, !is.na(twins))
}

# What the `predict()` methods share. `own` holds the results for the rows in the graph, and
# `extend(fit, x, job)` gives those for other rows.
predict_on_graph <- function(fit, newdata, na_action, own, extend) {
  with_fit_job(fit, function(job) {
    job$stage("Predicting")
    design <- fit$design
    if (is.null(newdata)) {
      zero_weight <- if (!is.null(design$zero_weight)) extend(fit, design$zero_weight$x, job)
      return(restore_training_rows(design, own, zero_weight))
    }
    points <- design_newdata(design, newdata, job, na_action)
    values <- extend(with_new_objects(fit, points), points$x, job)
    lost <- sum(is.na(as.matrix(values)[, 1]))
    if (lost > 0) {
      warn(
        "empty",
        "The result is NA for ",
        count_of(lost, "row"),
        " with no link to a row that has one. Use a wider `bandwidth`, or `k_gaussian()`."
      )
    }
    restore_rows(values, points)
  })
}

#' @export
fitted.kernfit_graph <- function(object, ...) {
  check_dots_empty(...)
  stats::predict(object)
}
