#' Support vector machines
#'
#' Classifies a factor, regresses a number, or with no response finds novel rows. It minimises
#' \deqn{\|f\|^2 / 2 + C \sum_i w_i L(y_i, b + f(x_i)),}{||f||^2 / 2 + C sum(w L(y, b + f(x))),}
#' where the norm is that of a positive-definite kernel, and `L` is 0 for a row that is on its own
#' side of the margin or within `epsilon` of the curve. Only the other rows, the *support vectors*,
#' have coefficients, and predictions use them alone.
#'
#' `cost` is LIBSVM's C. Its `gamma` is `1 / (2 * bandwidth^2)`, and predictors are not rescaled,
#' because each has its own bandwidth. New levels, and missing values under `na.action = na.pass`,
#' are treated as in [kernel_ridge()]. There are no standard errors.
#'
#' @section Classes:
#' Each pair of classes has a machine. `predict(type = "decision")` gives their values, which are
#' positive for the later level. With two classes that is also the second `"score"`. With more, a
#' class's score is its votes, plus under a third of one for its summed decisions, which breaks
#' ties. To weight the classes, give each row its class's weight. Whole numbers
#' [count rows][kernfit_data] in the tuning too.
#'
#' `type = "prob"` takes the log odds of a pair to be one multiple of its decision, plus a term for
#' each class, and fits those to rows that are held out (Platt 1999). The first such prediction in a
#' session does so, which takes a few times as long as a fit at given settings. Near a boundary, the
#' likeliest class may not be the predicted one.
#'
#' @section Novelties:
#' The machine encloses all but a share `nu` of the rows (Schölkopf and others 2001), and
#' `predict()` is `TRUE` outside. `type = "decision"` or `"score"` gives its value, which is
#' negative there. New ordinary rows are flagged about as often as rows are support vectors. So the
#' *rule* for the bandwidth takes the narrowest multiple of the predictors' spreads at which their
#' share is within 1.5 standard errors of `nu`, and at most `1.4 * nu`. Failing that it takes the
#' least share. Where a predictor is constant, any other value is novel.
#'
#' In that case, and below 1,000 rows, the boundary is then *calibrated*: the intercept is moved
#' until `nu` of the rows fall outside when they are held out, in up to 30 folds. Fewer of the
#' training rows are then flagged than of new ones. `fit$kernel` and `bandwidth(fit)` carry the
#' calibration, and with the same `nu` reproduce the fit. Plain numbers, such as
#' `c(bandwidth(fit))`, give the textbook machine.
#'
#' @section Tuning:
#' One multiple of the predictors' spreads and `cost` are chosen by five-fold cross-validation, or
#' ten-fold below 500 rows, on at most 5,000 rows. The folds depend on the data alone, and not on
#' their order or a seed. At each bandwidth, a cost starts from the solution for the last. A
#' regression's `score` is the mean absolute error, and its `cv_error` the mean squared one. It
#' passes over costs at which it would leave the response's range between the rows, by 40% of that
#' range. For classes, `cv_error` is the share of rows that lose to some rival, and `score` is a
#' smooth form of it, in which a narrow win counts in part and a bandwidth far below the typical
#' distance between rows costs a few errors.
#'
#' @section Accuracy and memory:
#' The solver stops once the duality gap is at most `tolerance` of the objective, and no row misses
#' its condition of optimality by more than `tolerance` of the margin, or for a regression of a
#' tenth of the response's standard deviation. `fit$gap` is the largest gap of any machine. If that
#' takes over 10 million steps, or 300 for each row, it warns. The kernel's values are held in
#' single precision, and those that do not fit the `memory` of [kernel_control()] are computed
#' again.
#'
#' @inheritParams kernel_ridge
#' @param formula Formula, such as `y ~ a + b`, or `~ a + b` for novelties.
#' @param data Data frame with the formula's variables.
#' @param x Numeric vector, matrix or data frame of predictors. See [kernfit_data].
#' @param y Factor or numeric vector: the response. Leave it out for novelties.
#' @param kernel A positive-definite kernel, a string that names one, or a list to choose among.
#' @param cost Number above 0, a numeric vector of candidates, or `NULL` to choose it. Novelties
#'   have none.
#' @param ... In the formula method, the arguments from `epsilon` on, by name.
#' @param weights Numeric vector that multiplies each row's `cost`, so that a weight of 2 counts as
#'   two rows.
#' @param epsilon Number, 0 or more: the errors that a regression ignores. `NULL` is a tenth of the
#'   response's standard deviation, without any value that is over ten robust ones from the median.
#' @param nu Number between 0 and 1: the share of ordinary rows to flag as novel.
#' @param tolerance Number between 0 and 1; see the section on accuracy.
#' @param search String: `"scaled"` tries multiples of each predictor's spread, `"common"` one
#'   bandwidth for all, and `"auto"` the spreads and, where they disagree, the ranges.
#' @return A [fit][kernfit_fits] with the chosen `kernel` and `cost`, the `support` vectors' places
#'   among the rows that were fitted, and the `intercepts`. `coef()` gives their coefficients, with
#'   a column for each pair if there are over two classes. Like every fit it also holds its data,
#'   for `plot()` and `fitted()`.
#' @aliases predict.kernel_svm
#' @references
#' Platt, J. (1999). Probabilistic outputs for support vector machines. In *Advances in Large Margin
#' Classifiers*, 61-74.
#'
#' Schölkopf, B., Platt, J., Shawe-Taylor, J., Smola, A. and Williamson, R. (2001). Estimating the
#' support of a high-dimensional distribution. *Neural Computation* 13, 1443-1471.
#' @examples
#' fit <- kernel_svm(Species ~ Petal.Length + Petal.Width, iris)
#' fit
#' plot(fit)
#' predict(fit, iris[c(1, 71, 120), ], type = "prob")
#'
#' usual <- kernel_svm(~ waiting + eruptions, faithful)
#' predict(usual, data.frame(waiting = c(80, 50), eruptions = 4.5))
#' @export
kernel_svm <- function(x, ...) UseMethod("kernel_svm", dispatch_object(x, ...))

#' @rdname kernel_svm
#' @export
kernel_svm.formula <- function(
  formula,
  data,
  kernel = k_gaussian(),
  bandwidth = NULL,
  cost = NULL,
  weights,
  subset,
  na.action,
  ...
) {
  design <- formula_design(match.call(), environment(), "kernel_svm", "optional")
  kernel_svm.default(design, kernel = kernel, bandwidth = bandwidth, cost = cost, ...)
}

#' @rdname kernel_svm
#' @export
kernel_svm.default <- function(
  x,
  y,
  kernel = k_gaussian(),
  bandwidth = NULL,
  cost = NULL,
  weights = NULL,
  ...,
  epsilon = NULL,
  nu = 0.05,
  tolerance = 1e-4,
  search = "auto",
  control = kernel_control()
) {
  check_dots_empty(...)
  kernels <- as_kernel_list(kernel)
  lapply(kernels, require_positive_definite, "kernel_svm")
  response <- if (missing(y) || is.null(y)) "none" else "required"
  design <- matrix_design(x, y, weights, match.call(), "kernel_svm", response, kernels, control)
  design <- with_counted_weights(design)
  require_rows(design)
  refuse_offset(design)
  method <- svm_method(design, cost, epsilon, nu, !missing(nu))
  method$tolerance <- check_share(tolerance, "tolerance")
  search <- check_choice(search, "search", c("auto", "scaled", "common"))
  plans <- parameter_tables(lapply(kernels, svm_kernel, design), bandwidth, design, search)
  with_job(control, function(job) {
    tuned <- tune_svm(design, plans, method, job)
    asked <- (carried_kernel(bandwidth) %||% kernels[[1]])[["calibration"]]
    tuned$kernel$calibration <- if (is.null(design$y)) asked %||% tuned$kernel[["calibration"]]
    job$stage("Solving")
    new_svm_fit(design, tuned, method, control, job)
  })
}

svm_kernel <- function(kernel, design) {
  kernel <- if (is_open_blend(kernel)) NULL else place_blends(kernel, design)
  table <- if (!is.null(kernel)) kernel_parameters(kernel, design$recipe$columns)
  if (is.null(kernel) || has_spline(kernel) || anyNA(table$value[table$role != "bandwidth"])) {
    abort(
      "kernel",
      "`kernel_svm()` chooses only the bandwidths of `kernel`, and takes no spline. Give a period ",
      "or a blend's form, or use the `kernel` of a fit from `kernel_ridge()`."
    )
  }
  kernel
}

# What the response asks for: the `cost`, and a regression's `epsilon` or the `nu` of novelties. The
# core sees a response less its `centre`, in multiples of a `unit`.
svm_method <- function(design, cost, epsilon, nu, has_nu) {
  y <- design$y
  unused <- c(
    cost = is.null(y) && !is.null(cost),
    epsilon = !is.numeric(y) && !is.null(epsilon),
    nu = !is.null(y) && has_nu
  )
  if (any(unused)) {
    uses <- c(
      cost = "a response",
      epsilon = "a numeric response",
      nu = "novelties, with no response"
    )
    abort("argument", "`", names(which(unused))[1], "` is for ", uses[unused][1], ". Leave it out.")
  }
  method <- list(centre = 0, unit = 1, cost = check_cost(cost))
  if (is.null(y)) {
    return(replace(method, c("cost", "nu"), list(1, check_share(nu, "nu"))))
  }
  if (is.matrix(y)) {
    abort("data", "`kernel_svm()` takes one response. Fit each column, or use `kernel_ridge()`.")
  }
  if (is.factor(y)) {
    require_two_classes(y)
    return(method)
  }
  # One wild response must not set the scale for all the others.
  method$limits <- wild_limits(y)
  usual <- y >= method$limits[1] & y <= method$limits[2]
  weights <- design_weights(design)[usual] / mean(design_weights(design)[usual])
  deviations <- y[usual] - y[usual][1] - mean(weights * (y[usual] - y[usual][1]))
  tenth <- norm(cbind(sqrt(weights) * deviations), "F") / sqrt(max(sum(usual) - 1, 1)) / 10
  method$epsilon <- check_positive(epsilon %||% tenth, "epsilon", zero = TRUE)
  replace(method, c("centre", "unit"), list(stats::median(y), if (tenth > 0) tenth else 1))
}

# A response beyond these is over ten robust standard deviations from the median. Where most
# responses are equal, the distinct ones give that scale.
wild_limits <- function(y) {
  y <- if (stats::mad(y) > 0) y else unique(y)
  stats::median(y) + c(-10, 10) * stats::mad(y)
}

check_cost <- function(cost) {
  if (!is.null(cost) && (!is.numeric(cost) || !isTRUE(min(cost, Inf) > 0 & max(cost, 0) < Inf))) {
    abort("argument", "`cost` must be finite numbers above 0, or NULL to choose it.")
  }
  if (length(cost) > 0) sort(unique(as.double(cost)))
}

new_svm_fit <- function(design, tuned, method, control, job) {
  origin <- if (!is.null(design$y)) linear_origin(tuned$kernel, design)
  spec <- model_spec(list(kernel = tuned$kernel, origin = origin), design)
  warn_if_digits_lost(tuned$kernel, spec, design, job)
  solved <- fit_machines(machine_rows(design, method), spec, tuned$cost, job)
  support <- which(rowSums(solved$values != 0) > 0)
  gap <- max(solved$gaps)
  if (gap > method$tolerance) {
    warn(
      "convergence",
      "The solver stopped at a duality gap of ",
      format_number(gap, 2),
      ", short of `tolerance`. Use a lower `cost`, or scale the predictors of a linear or ",
      "polynomial kernel."
    )
  }
  if (!is.null(tuned$kernel[["calibration"]]) && nrow(design$x) > 1) {
    own <- -c(solved$intercepts)
    solved$intercepts <- -calibrated_threshold(design, tuned$kernel, method, own, job)
  }
  classes <- c("kernel_svm", "kernfit_regression")
  new_fit(
    if (is.null(design$y)) c("kernfit_novelty", "kernel_svm") else classes,
    design,
    control,
    kernel = tuned$kernel,
    cost = if (!is.null(design$y)) tuned$cost,
    epsilon = method$epsilon,
    nu = method$nu,
    tolerance = method$tolerance,
    origin = origin,
    support = support,
    coefs = method$unit * solved$values[support, , drop = FALSE],
    intercepts = method$centre + method$unit * c(solved$intercepts),
    gap = gap,
    probabilities = FALSE,
    cv_error = tuned$error,
    scored_rows = tuned$rows,
    tuned = tuned,
    criterion = tuned$criterion
  )
}
