#' Nearest-neighbour regression and classification
#'
#' Predicts the weighted mean response of the `k` nearest rows. This is the Nadaraya-Watson
#' estimate with a flat kernel whose bandwidth is the distance to the `k`-th neighbour. A factor
#' response gives the neighbours' class shares as probabilities.
#'
#' Neighbours are found exactly. All rows that tie at the `k`-th distance count, so the result does
#' not depend on the order of the rows. A row is one neighbour, unless its weight counts rows.
#' Distance is Euclidean after each predictor is divided by its unit, which the fit keeps in
#' `fit$units`. Two levels of a factor are 1 apart before that.
#'
#' The search tries every `k` up to 50 and then steps of 5%, until the criterion has risen or `k`
#' is 2,000, beyond which the squared error could fall by only 1/2,000 of the noise's variance.
#' `fit$tuning` holds the values tried with the chosen units. With more than 10,000 rows, the
#' criterion is averaged over 10,000 of them, and `print()` says so. There are no standard errors or
#' slopes; [kernel_smooth()] has both.
#'
#' @param formula Formula, such as `y ~ a + b`, that lists the predictors of one joint surface.
#' @param data Data frame that holds the variables of `formula`.
#' @param x Vector, matrix or data frame of predictors. See [kernfit_data] for the types of data.
#' @param y Numeric vector or matrix, or a factor: the response.
#' @param weights Numeric vector of non-negative weights, one per row, or `NULL`. A row of weight 0
#'   has no effect. With classes or counts as the response, a whole number stands for so many rows.
#'   Otherwise the weights' scale does not matter. See [kernfit_data].
#' @param subset Logical or index vector: the rows to use.
#' @param na.action Function that deals with missing values, as in [lm()].
#' @param offset Numeric vector, evaluated in `data` and in `newdata`: the same as an `offset()` in
#'   the formula.
#' @param ... The arguments below, by name.
#' @param k Whole number of neighbours, several to choose among, or `NULL` to search.
#' @param criterion String: `"loo"`, `"gcv"` or `"aicc"`; or an object from [cv_folds()]. Each
#'   judges squared error, for a factor that of the probabilities.
#' @param search String: the predictors' units. `"scaled"` takes each one's spread, `"common"` takes
#'   them as they are, and `"each"` stretches or drops each one while the criterion falls. `"auto"`
#'   is `"scaled"` when `k` is given, and otherwise the better of spreads and ranges.
#' @param control List from [kernel_control()].
#' @return A fit with the chosen `k`, for [predict()][predict.kernfit_regression],
#'   [plot()][plot.kernfit_regression], [fitted()][fitted.kernfit_regression] and the other methods.
#' @examples
#' fit <- kernel_knn(dist ~ speed, cars)
#' fit
#' plot(fit)
#'
#' flowers <- kernel_knn(Species ~ ., iris)
#' predict(flowers, iris[c(1, 71, 120), ], type = "prob")
#' @export
kernel_knn <- function(x, ...) UseMethod("kernel_knn", dispatch_object(x, ...))

#' @rdname kernel_knn
#' @export
kernel_knn.formula <- function(formula, data, weights, subset, na.action, ..., offset) {
  kernel_knn.default(formula_design(match.call(), environment(), "kernel_knn"), ...)
}

#' @rdname kernel_knn
#' @export
kernel_knn.default <- function(
  x,
  y,
  weights = NULL,
  ...,
  k = NULL,
  criterion = "loo",
  search = "auto",
  control = kernel_control()
) {
  check_dots_empty(...)
  design <- matrix_design(x, y, weights, match.call(), "kernel_knn", control = control)
  design <- with_counted_weights(design)
  k <- check_neighbor_counts(k)
  search <- check_choice(search, "search", c("auto", "scaled", "common", "each"))
  require_rows(design)
  require_neighbors(k, observation_count(design))
  refuse_class_offset(design)
  refuse_sphere(k_gaussian(), design, "`kernel_knn()`")
  criterion <- resolve_criterion(criterion, design)
  with_job(control, function(job) {
    units <- neighbor_units(design, search)
    tuned <- NULL
    if (length(k) != 1 || search == "each") {
      announce_constant_columns(list(constant = names(units)[is.infinite(units)]))
      criterion <- guard_against_duplicates(criterion, design)
      tuned <- tune_knn(with_balanced_responses(design), k, units, criterion, search, job)
    }
    new_fit(
      c("kernel_knn", "kernfit_regression"),
      design,
      control,
      k = tuned$k %||% k,
      units = tuned$units %||% units,
      probabilities = is.factor(design$y),
      cv_error = if (criterion$name %in% c("loo", "folds")) tuned$score,
      scored_rows = tuned$rows,
      tuned = tuned,
      criterion = if (!is.null(tuned)) criterion
    )
  })
}

# The index of a design's rows. `terms` has each row's weight and weighted response, and `values`
# their totals at each point.
knn_index <- function(design, units) {
  index <- neighbor_index(design$x, design$recipe$columns, units, counts = design$counts)
  index$row_counts <- row_counts(design)
  index$terms <- design_weights(design) * cbind(1, response_less_offset(design))
  index$values <- unname(rowsum(index$terms, index$ids))
  index
}

# Totals over the neighbours of each row of `at`, as an array of rows by terms by `k`.
knn_sums <- function(index, at, k, job, own = 0L, left_out = 0L) {
  shape <- c(nrow(at), ncol(index$values), length(k))
  require_memory(3 * 8 * prod(shape), job, "Summing over the neighbours", "Give fewer `k` or rows")
  own <- rep_len(own, nrow(at))
  sums <- core_neighbor_sums(index, at, k, index$values, own, rep_len(left_out, nrow(at)), job)
  array(sums, shape)
}

# The same at some indexed `rows`, each without one copy of itself, or without its group.
knn_sums_left_out <- function(index, rows, k, job, groups = NULL) {
  own <- index$ids[rows]
  if (is.null(groups)) {
    gone <- index$terms[rows, ] / index$row_counts[rows]
    left_out <- 1L
  } else {
    gone <- rowsum(index$terms, groups)[groups[rows], ]
    left_out <- pmin(rowsum(index$row_counts, groups)[groups[rows]], most_neighbor_count)
  }
  copies <- (index$values[own, ] - gone) * (index$counts[own] > left_out)
  knn_sums(index, index$points[own, , drop = FALSE], k, job, own, left_out) + as.vector(copies)
}

# The weighted means for the j-th value of k.
knn_means <- function(sums, j = 1) {
  matrix(sums[, -1, j] / sums[, 1, j], nrow(sums), ncol(sums) - 1)
}

#' @export
estimate_at.kernel_knn <- function(fit, x, job) {
  knn_means(knn_sums(knn_index(fit$design, fit$units), x, fit$k, job))
}

# Copies of a row share their neighbours, so each point is searched once.
knn_training_sums <- function(fit, job) {
  index <- knn_index(fit$design, fit$units)
  knn_sums(index, index$points, fit$k, job)[index$ids, , , drop = FALSE]
}

#' @export
estimate_training.kernel_knn <- function(fit, job) knn_means(knn_training_sums(fit, job))

#' @export
estimate_left_out.kernel_knn <- function(fit, job) {
  index <- knn_index(fit$design, fit$units)
  knn_means(knn_sums_left_out(index, seq_along(index$ids), fit$k, job, tuned_duplicates(fit)))
}

#' @export
leverages.kernel_knn <- function(fit, job) {
  design_weights(fit$design) / knn_training_sums(fit, job)[, 1, 1]
}

#' @export
weights_at.kernel_knn <- function(fit, x, job) {
  index <- knn_index(fit$design, fit$units)
  marks <- core_neighbor_marks(index, x, fit$k, job)[, index$ids, drop = FALSE]
  weights <- marks * rep(design_weights(fit$design), each = nrow(x))
  weights / rowSums(weights)
}

#' @export
describe_fit.kernel_knn <- function(fit) {
  task <- if (is.factor(fit$design$y)) "classification" else "regression"
  list(
    title = fit_title(fit, paste("Nearest-neighbour", task)),
    facts = c(
      Data = data_fact(fit),
      Neighbours = paste0("k = ", format_count(fit$k), ", with all ties; found exactly"),
      Tuning = paste0(tuning_fact(fit), scored_rows_note(fit)),
      accuracy_facts(fit)
    )
  )
}
