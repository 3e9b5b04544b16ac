#' The kernel perceptron and stochastic gradient descent
#'
#' Learns `f(x) = sum(alpha_i k(x_i, x))` one row at a time, from zero. The perceptron is the
#' potential-function method of Aizerman, Braverman and Rozonoer (1964): a row that is misclassified
#' adds its kernel to its class's score and, with more than two classes, takes it from the best
#' rival's. The other losses take a gradient step at every row. There is no penalty and no
#' intercept: stopping early is what regularises, and `k + k_series(1)` adds a constant.
#'
#' The rows are shuffled once, so use [set.seed()] to reproduce a fit. Row `i` steps by its weight
#' over the weighted mean of `k(x, x)`, and by at most `1 / k(x_i, x_i)`; the perceptron steps by
#' its weight alone. Where [weights count rows][kernfit_data], each copy takes its own step, or
#' beyond about 2,500 copies several take one together. Run for long, squared loss tends to the
#' interpolant of least norm.
#'
#' With `epochs = NULL`, the perceptron runs until an epoch has no mistake, or the mistakes in all
#' exceed both the number of rows and 1,000, or 1,000 epochs have passed. The other losses double
#' the epochs, up to 256, until the loss on held-out rows falls by less than 1%. A bandwidth is
#' chosen by the same loss (for the perceptron, the error rate) on at most 4,000 rows. Up to 500
#' rows are scored by five folds, and more by holding out a fifth.
#'
#' No Gram matrix is stored. An epoch costs the number of rows times the number of steps that move
#' the fit, and predictions use only the rows with a non-zero coefficient, `fit$support`. There
#' are no leverages or standard errors.
#'
#' @inheritParams kernel_knn
#' @param y A factor, or a vector with two values. For squared loss, also any numbers or a matrix.
#' @param kernel A positive-definite kernel, a string that names one, or a list to choose among.
#' @param bandwidth Numeric, one or one per predictor; candidates from [bw_grid()]; or `NULL` to
#'   search. It fills each part of `kernel` that has none.
#' @param loss String: `"perceptron"`, `"hinge"`, `"logistic"`, which gives probabilities, or
#'   `"squared"`.
#' @param epochs Whole number of passes through the rows, or `NULL` to choose. An epoch that changes
#'   nothing is the last.
#' @param average Logical. Whether to return the mean of the functions after each step, in place of
#'   the last one: over all steps for the perceptron (Freund and Schapire, 1999), and over the last
#'   epoch otherwise. The mean predicts better, but may misclassify training rows that the last does
#'   not.
#' @param search String: `"scaled"` tries multiples of each predictor's spread, `"common"` one
#'   bandwidth for all, and `"auto"` the spreads and, where they disagree, the ranges.
#' @return A fit for [predict()][predict.kernfit_regression] and the other methods. `fit$history`
#'   has each epoch's mistakes and mean loss, which `plot(fit, "mistakes")` draws. `coef()` gives
#'   the coefficients of the rows in `fit$support`, with a column per class if there are over two.
#' @examples
#' set.seed(1)
#' fit <- kernel_perceptron(Species ~ Petal.Length + Petal.Width, iris)
#' fit
#' plot(fit)
#' plot(fit, "mistakes")
#'
#' odds <- kernel_perceptron(Species ~ ., iris, bandwidth = 1, loss = "logistic", epochs = 20)
#' predict(odds, iris[c(1, 71, 120), ], type = "prob")
#' @export
kernel_perceptron <- function(x, ...) UseMethod("kernel_perceptron", dispatch_object(x, ...))

#' @rdname kernel_perceptron
#' @export
kernel_perceptron.formula <- function(formula, data, weights, subset, na.action, ..., offset) {
  kernel_perceptron.default(formula_design(match.call(), environment(), "kernel_perceptron"), ...)
}

#' @rdname kernel_perceptron
#' @export
kernel_perceptron.default <- function(
  x,
  y,
  weights = NULL,
  ...,
  kernel = k_gaussian(),
  bandwidth = NULL,
  loss = "perceptron",
  epochs = NULL,
  average = TRUE,
  search = "auto",
  control = kernel_control()
) {
  check_dots_empty(...)
  kernels <- as_kernel_list(kernel)
  lapply(kernels, require_positive_definite, "kernel_perceptron")
  design <- matrix_design(
    x,
    y,
    weights,
    match.call(),
    "kernel_perceptron",
    kernel = kernels,
    control = control
  )
  method <- list(
    loss = check_choice(loss, "loss", descent_losses),
    epochs = if (!is.null(epochs)) check_whole(epochs, "epochs", highest = 1e6),
    average = check_flag(average, "average")
  )
  search <- check_choice(search, "search", c("auto", "scaled", "common"))
  require_rows(design)
  design <- with_counted_weights(with_descent_response(design, method$loss))
  with_job(control, function(job) {
    visited <- visited_rows(design)
    chosen <- tune_descent(
      with_balanced_responses(visited),
      kernels,
      bandwidth,
      search,
      method,
      job
    )
    job$stage("Learning")
    learner <- new_learner(visited, chosen$kernel, method, job)
    learner <- run_epochs(learner, chosen$epochs, job)
    warn_if_digits_lost(chosen$kernel, learner$spec, design, job)
    if (!is.null(visited$copy_of)) {
      learner$coefs <- unname(rowsum(learner$coefs, visited$copy_of))
    }
    support <- which(rowSums(learner$coefs != 0) > 0)
    new_fit(
      c("kernel_perceptron", "kernfit_regression"),
      design,
      control,
      kernel = chosen$kernel,
      loss = method$loss,
      epochs = nrow(learner$history),
      average = method$average,
      support = support,
      coefs = learner$coefs[support, , drop = FALSE],
      history = learner$history,
      family = if (method$loss == "logistic") {
        resolve_family(if (nlevels(design$y) == 2) "binomial" else "multinomial", design)
      },
      probabilities = method$loss == "logistic",
      tuned = chosen$tuned,
      criterion = chosen$criterion
    )
  })
}

# A step is capped, so one step cannot stand for many copies of a row. Each copy is therefore a row
# of its own, and `copy_of` says of which. Beyond 2,500 or so, each stands for several.
visited_rows <- function(design) {
  if (is.null(design$counts) || !is.null(duplicate_groups(design))) {
    return(design)
  }
  rows <- copy_rows(design, most = 2500)
  weights <- (design$counts / tabulate(rows))[rows]
  visited <- design_subset(design, rows)
  visited[c("counts", "copy_of")] <- list(NULL, rows)
  replace(visited, "weights", list(if (any(weights != 1)) weights / mean(weights)))
}

# In the order of src/perceptron/losses.h.
descent_losses <- c("perceptron", "hinge", "logistic", "squared")

with_descent_response <- function(design, loss) {
  if (loss != "squared" && !is.factor(design$y)) {
    values <- if (!is.matrix(design$y)) sort(unique(design$y))
    if (!length(values) %in% 1:2) {
      abort(
        "data",
        "`loss = \"",
        loss,
        "\"` needs classes. Make the response a `factor()`, or use `loss = \"squared\"`."
      )
    }
    design$y <- factor(design$y, values)
    if (!is.null(design$zero_weight)) design$zero_weight$y <- factor(design$zero_weight$y, values)
  }
  refuse_class_offset(design)
  require_two_classes(design$y)
  design
}

# One column per row: -1 or 1 for two classes, 0/1 per class for more, or else the response.
descent_targets <- function(design) {
  if (is.factor(design$y) && nlevels(design$y) == 2) {
    return(rbind(2 * as.integer(design$y) - 3))
  }
  t(response_less_offset(design))
}

# The state of a descent, before its first epoch.
new_learner <- function(design, kernel, method, job, order = sample.int(nrow(design$x))) {
  spec <- kernel_spec(kernel, design$recipe$columns)
  targets <- descent_targets(design)
  require_memory(
    8 * (2 * length(design$x) + 8 * length(targets)),
    job,
    paste("Descent on", count_of(nrow(design$x), "row")),
    "Use fewer rows"
  )
  weights <- design_weights(design)
  steps <- weights
  if (method$loss != "perceptron") {
    diagonal <- core_gram_diagonal(spec, design$x, job)
    steps <- ifelse(diagonal > 0, pmin(weights / mean(weights * diagonal), 1 / diagonal), 0)
  }
  loss <- match(method$loss, descent_losses) - 1L
  plan <- list(loss = loss, targets = targets, weights = weights, steps = steps, order = order)
  list(spec = spec, x = design$x, plan = plan, average = method$average, last = 0 * targets)
}

# Runs more epochs. With `epochs` NULL, it follows the perceptron's rule for stopping.
run_epochs <- function(learner, epochs, job) {
  limits <- list(
    epochs = epochs %||% 1000L,
    most_mistakes = if (is.null(epochs)) max(1000, nrow(learner$x)) else Inf
  )
  path <- core_descend(learner$spec, learner$x, c(learner$plan, limits), learner$last, job)
  learner$last <- path$last
  learner$coefs <- t(if (learner$average) path$averaged else path$last)
  learner$history <- list2DF(list(
    epoch = seq_along(path$loss),
    mistakes = path$mistakes,
    loss = path$loss
  ))
  learner
}
