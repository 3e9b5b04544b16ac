# The machines of src/svm/machines.h, and their decisions.

# Each row's class among those that occur, or 1 where there are none.
row_groups <- function(design) {
  y <- design$y
  if (is.factor(y)) cumsum(tabulate(y) > 0)[unclass(y)] else rep(1L, nrow(design$x))
}

# The rows as the core reads them, sorted into their classes.
machine_rows <- function(design, method, weights = given_weights(design)) {
  groups <- row_groups(design)
  sorted <- order(groups)
  plan <- list(
    sizes = as.double(tabulate(groups)),
    weights = weights[sorted] / method$unit,
    targets = if (is.numeric(design$y)) (design$y - method$centre) / method$unit,
    epsilon = (method$epsilon %||% 0) / method$unit,
    nu = method$nu %||% 0,
    tolerance = method$tolerance
  )
  list(x = design$x[sorted, , drop = FALSE], sorted = sorted, plan = plan)
}

given_weights <- function(design) mean_prior_weight(design) * design_weights(design)

search_tolerance <- 0.03

# With `folds`, the `values` are decisions. A search may solve only `roughly`.
fit_machines <- function(rows, spec, costs, job, folds = NULL, roughly = FALSE) {
  count <- nrow(rows$x)
  plan <- rows$plan
  rivals <- max(length(plan$sizes) - 1, 1)
  require_memory(
    4 * min(count + 16, 2048)^2 + count * (400 + 8 * ncol(rows$x) + 16 * rivals * length(costs)),
    job,
    paste("A support vector machine on", count_of(count, "row")),
    "Use fewer rows or classes"
  )
  plan[c("costs", "most_steps")] <- list(costs, max(1e7, 300 * count))
  if (roughly) {
    plan[c("tolerance", "most_steps")] <- list(search_tolerance, max(1e5, 30 * count))
  }
  dear <- !is.null(folds) || ncol(rows$x) >= least_stored_columns
  plan$stores <- as.double(dear && count <= most_stored_rows)
  solved <- core_fit_machines(spec, rows$x, plan, as.integer(folds[rows$sorted]), job)
  replace(solved, "values", list(unsorted(solved$values, rows$sorted)))
}

# The `earlier` and `later` class of each pair, in the core's order.
class_pairs <- function(count) {
  list(earlier = sequence(seq_len(count - 1)), later = rep(seq_len(count), seq_len(count) - 1))
}

# A column for each machine. A support vector has a coefficient for each of its rival classes.
decisions_at <- function(fit, x, job) {
  groups <- row_groups(if (is.null(fit$nu)) fit$design else fit$design["x"])
  spec <- fit_spec(fit)
  sums <- lapply(seq_len(max(groups)), function(group) {
    own <- groups[fit$support] == group
    centres <- fit$design$x[fit$support[own], , drop = FALSE]
    core_gram_times(spec, x, centres, fit$coefs[own, , drop = FALSE], job)
  })
  values <- do.call(cbind, sums)
  if (length(sums) > 1) {
    pairs <- class_pairs(length(sums))
    part <- function(group, rival) values[, (group - 1) * ncol(fit$coefs) + rival, drop = FALSE]
    values <- part(pairs$earlier, pairs$later - 1) + part(pairs$later, pairs$earlier)
  }
  values + rep(fit$intercepts, each = nrow(x))
}

# For a row of each class, its decisions against each rival, with the sign that makes a win
# positive.
as_margins <- function(decisions, groups) decisions * (2 * (col(decisions) < groups) - 1)

# The same for new rows, as if each were of the class `group`.
margins_of <- function(decisions, group, count) {
  pairs <- class_pairs(count)
  own <- c(which(pairs$later == group), which(pairs$earlier == group))
  as_margins(decisions[, own, drop = FALSE], group)
}
