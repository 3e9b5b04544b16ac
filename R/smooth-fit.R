#' Kernel smoothing and local polynomial regression
#'
#' Estimates the mean response at each point from the rows near it. With `degree = 0` this is the
#' Nadaraya-Watson average `sum(w k y) / sum(w k)`. Degrees 1 to 3 fit a polynomial by least
#' squares with the weights `w k`, which has less bias at the edges of the data. By default each
#' predictor gets its own bandwidth, chosen by leave-one-out cross-validation.
#'
#' # Predictors and responses
#'
#' The polynomial is in the numeric predictors. A factor only weights the rows, by a Gaussian
#' profile of the distance between levels. A bandwidth of `Inf` removes a predictor altogether; a
#' huge one, which an irrelevant predictor tends to get, leaves a global polynomial in it.
#'
#' Where a window holds too few distinct rows for the degree, the degree drops there. Where it is
#' empty, which only a compact kernel allows, the estimate is `NA`. `deriv = 1` in
#' [predict()][predict.kernfit_regression] gives the local polynomial's slopes, and at degree 0
#' those of the fitted curve.
#'
#' A factor response is smoothed as one 0/1 column per level. These are its scores; its
#' probabilities are the scores cut to lie between 0 and 1 and rescaled to sum to 1. With a
#' `family`, each local fit is a generalised linear model. Its means stay a little inside their
#' range (probabilities by `1e-9`), so a fit exists also where the classes are separated.
#'
#' # Standard errors and intervals
#'
#' The standard error is a sandwich estimate from leave-one-out residuals, so the variance may
#' change with the predictors. Intervals use robust bias correction: they are centred on the fit of
#' the next even degree at the same bandwidth, take that fit's standard error, and are widened if
#' need be to hold the estimate. A prediction interval adds a local average of the squared
#' residuals, and takes the errors to be normal. None allows for the choice of bandwidth.
#' With correlated errors, or a `noise` that you give, that model takes the place of the squared
#' residuals.
#'
#' # Thin windows
#'
#' In a gap or a sparse tail, a local polynomial extrapolates from a few rows, and can go anywhere.
#' So where the package searches for the bandwidth, or for `k` in [bw_neighbors()], it also protects
#' thin windows. Each of these sets in gradually, and leaves well-filled windows exactly as they
#' are:
#'
#' * What the polynomial adds to the window's mean levels off once its leverage passes 1, and then
#'   fades with the window. Its slopes shrink alike. A bandwidth so wide that the polynomial is
#'   global extrapolates as [lm()] does.
#' * A window with no row within about four bandwidths is widened to reach some. Along one numeric
#'   predictor, windows are widened to hold a quarter of the usual rows, up to 8, if that lowers the
#'   criterion. A compact kernel is not widened, so its windows can still be empty.
#' * Standard errors and intervals grow, up to the variation of the whole curve.
#'
#' The fit stays linear in the response. `fit$kernel` and `bandwidth(fit)` carry the protection, and
#' reproduce the fit. Plain numbers, such as `c(bandwidth(fit))`, and [bw_grid()] give the textbook
#' estimator. `predict()` then warns where the squares of an estimate's weights add up to over 10.
#'
#' # Choosing the bandwidth
#'
#' The search scans a logarithmic grid and refines the best point; `fit$tuning` lists every setting
#' tried. From 9,000 rows, or 1,000 with three numeric predictors, the scan scores a sample of the
#' rows, and is listed rescaled to the scores of all. Of three or more, a predictor that does not
#' help gets the bandwidth `Inf`. The criterion is that of the protected fit; where that matters by
#' less than one part in the number of rows, a single bandwidth is the textbook criterion's.
#'
#' The criterion is the mean squared error, or with a `family` the mean deviance.
#' `"gcv"` divides the training error by `(1 - df / n)^2`, and `"aicc"` is the exponential of
#' Hurvich, Simonoff and Tsai's criterion, less its constant. Far outliers among the predictors are
#' not scored, and a row whose window is empty counts twice the error of the overall mean.
#'
#' The [noise][noise_constant()] is chosen with the bandwidth: wild responses count less, and
#' repeated measures or correlated errors are not taken for detail.
#'
#' # Speed and accuracy
#'
#' Up to 1,000 rows the fit is exact. Past that it is within the `tolerance` of
#' [kernel_control()], and takes time in proportion to the rows for
#'
#' * one numeric predictor, with a Gaussian, exponential, Matern or compact kernel;
#' * two or three, with the Gaussian kernel;
#'
#' and factors with up to 20 combinations of levels. Otherwise, and with [bw_neighbors()] or in a
#' widened window, each estimate visits the rows that its kernel reaches. The criterion is then
#' averaged over as few as 1,000 of the rows, and `print()` says so.
#'
#' So it is with a `family`, but for one numeric predictor and no offset. From 300 distinct rows
#' that is tuned on a grid, and rows are left out by one Newton step unless that is long. From
#' 1,000, a Gaussian kernel's fit is on a finer grid, whose means are within about 200 times
#' `tolerance` of exact, in the response's standard deviations. A `tolerance` below `1e-9` turns the
#' grids off.
#'
#' @inheritParams kernel_knn
#' @param data Data frame with the formula's variables, or [kernel_shards()].
#' @param kernel A non-negative kernel (see [kernels]), its name, or a list to choose among.
#' @param bandwidth Numeric, in the predictors' units: one number or one per predictor. Or an
#'   object from [bw_grid()] or [bw_neighbors()], or `NULL` to search.
#' @param degree Whole number from 0 to 3: the degree of the local polynomial, which may have at
#'   most 1,000 terms.
#' @param family `NULL` for least squares, or a family as in [glm()]: `binomial()`, `poisson()`,
#'   `Gamma()`, `inverse.gaussian()`, `gaussian()` or a quasi-family, with a link that
#'   [make.link()] knows. `offset()`, and `cbind(successes, failures)`, work as they do there.
#' @param criterion String: `"loo"`, `"gcv"` or `"aicc"`; or an object from [cv_folds()]. See
#'   [kernfit_fits] for duplicate rows.
#' @param search String. `"each"` (and `"auto"`) chooses one bandwidth per predictor, `"scaled"`
#'   one multiple of each predictor's spread, and `"common"` one bandwidth for all. With
#'   [bw_neighbors()], distances are in spreads unless it is `"common"`.
#' @param noise `NULL` to choose it, or what is assumed of the errors, such as [noise_constant()].
#' @param loss `NULL` for squared error, or [loss_huber()] or [loss_quantile()].
#' @aliases coef.kernel_smooth
#' @return A [fit][kernfit_fits], for [predict()][predict.kernfit_regression],
#'   [plot()][plot.kernfit_regression], [fitted()][fitted.kernfit_regression], [bandwidth()] and
#'   [smoother_weights()]. `coef()` gives the local intercept and slopes at each training row.
#' @references
#' Fan, J. and Gijbels, I. (1996). *Local Polynomial Modelling and Its Applications*.
#'
#' Hurvich, C. M., Simonoff, J. S. and Tsai, C.-L. (1998). *Journal of the Royal Statistical
#' Society B*, 60, 271-293.
#'
#' Calonico, S., Cattaneo, M. D. and Farrell, M. H. (2018). *Journal of the American Statistical
#' Association*, 113, 767-779.
#' @examples
#' fit <- kernel_smooth(eruptions ~ waiting, faithful)
#' fit
#' plot(fit)
#' plot(fit, "tuning")
#' predict(fit, data.frame(waiting = c(60, 80)), interval = "confidence")
#'
#' summary(kernel_smooth(len ~ dose + supp, ToothGrowth))
#'
#' counts <- data.frame(year = 1860:1959, inventions = as.vector(discoveries))
#' plot(kernel_smooth(inventions ~ year, counts, family = poisson()))
#' @export
kernel_smooth <- function(x, ...) UseMethod("kernel_smooth", dispatch_object(x, ...))

#' @rdname kernel_smooth
#' @export
kernel_smooth.formula <- function(formula, data, weights, subset, na.action, ..., offset) {
  kernel_smooth.default(formula_design(match.call(), environment(), "kernel_smooth"), ...)
}

#' @rdname kernel_smooth
#' @export
kernel_smooth.default <- function(
  x,
  y,
  weights = NULL,
  ...,
  kernel = k_gaussian(),
  bandwidth = NULL,
  degree = 1,
  family = NULL,
  criterion = "loo",
  search = "auto",
  control = kernel_control(),
  noise = NULL,
  loss = NULL
) {
  check_dots_empty(...)
  is_default <- missing(criterion)
  carried <- carried_kernel(bandwidth, protected = TRUE)
  kernels <- as_kernel_list(if (missing(kernel)) carried %||% kernel else kernel)
  if (!is.null(carried)) {
    kernels <- lapply(kernels, with_protection, carried$least_rows)
  }
  lapply(kernels, require_nonnegative, "kernel_smooth")
  data_source <- open_source(x, control)
  on.exit(close_source(data_source))
  x <- source_design(data_source, x, criterion)
  design <- matrix_design(
    x,
    y,
    weights,
    match.call(),
    "kernel_smooth",
    kernel = kernels,
    control = control
  )
  degree <- check_whole(degree, "degree", 0, 3)
  if (!is.null(loss)) {
    others <- list(family = family, noise = noise)
    loss <- check_loss(loss, design, data_source, others)
  }
  family <- as_family(family)
  if (!is.null(family)) {
    design <- drop_empty_classes(design)
  }
  design <- with_counted_weights(design, family, loss, noise)
  search <- check_choice(search, "search", c("auto", "each", "scaled", "common"))
  require_rows(design)
  refuse_class_offset(design, family)
  criterion <- resolve_criterion(criterion, design)
  chosen <- if (is_chosen(noise)) noise
  noise <- if (is.null(chosen)) noise
  if (!is.null(check_smoother_noise(noise, family, design)) && is_spread(data_source)) {
    decline_source(data_source, "a smoother's `noise`", "Leave that out, or fit a data frame")
  }
  request <- list(kernels = kernels, bandwidth = bandwidth, degree = degree, family = family)
  request <- c(request, list(criterion = criterion, search = search, noise = noise))
  request$is_default <- is_default
  with_job(control, function(job) {
    squares <- function(design) fit_smoother(design, request, control, job)
    if (!is.null(loss)) {
      return(fit_smoother_with_loss(loss, design, request, squares, job))
    }
    fit <- fit_smoother_with_noise(chosen, design, request, control, job)
    is_independent <- is.null(c(noise, fit$noise$repeats, fit$noise$correlated))
    if (is_independent) with_cells(fit, data_source, kernels, bandwidth, job) else fit
  })
}

fit_smoother <- function(design, request, control, job) {
  noise <- request$noise
  if (is_correlated(noise)) {
    settled <- settle_correlation(design, noise, job)
    design$correlation <- settled$correlation
    noise <- settled$noise
    request$criterion <- with_correlated_criterion(request$criterion, design)
  }
  chosen <- choose_smoother(design, request, job)
  fit <- new_fit(
    c("kernel_smooth", "kernfit_regression"),
    design,
    control,
    kernel = if (is.null(chosen$neighbors)) {
      chosen$kernel
    } else {
      replace(chosen$kernel, "bandwidth", list(NULL))
    },
    degree = chosen$degree,
    family = request$family,
    neighbors = chosen$neighbors,
    units = if (!is.null(chosen$neighbors)) chosen$kernel$bandwidth,
    probabilities = is.factor(design$y),
    df = chosen$df,
    cv_error = chosen$error,
    scored_rows = chosen$rows,
    noise = noise,
    tuned = chosen,
    criterion = chosen$criterion
  )
  if (is_varying(noise)) {
    fit$noise <- smoother_variance(fit, design, job)
  }
  fit
}

smoother_parameters <- function(design, request, spreads = column_spreads(design)) {
  search <- request$search
  tables <- if (is_neighbor_bandwidth(request$bandwidth)) {
    lapply(request$kernels, neighbor_parameters, request$bandwidth, design, search)
  } else {
    search <- if (search == "auto") "each" else search
    spreads <- without_row_labels(spreads, design)
    parameter_tables(request$kernels, request$bandwidth, design, search, spreads)
  }
  lapply(tables, protect_if_open)
}

is_open_smoother <- function(tables) has_choice(tables) || length(tables[[1]]$neighbors) > 1

# The setting to fit with and, if anything was left open, what `tune_smoother()` found.
choose_smoother <- function(design, request, job) {
  spreads <- column_spreads(design)
  tables <- smoother_parameters(design, request, spreads)
  parameters <- tables[[1]]
  open <- is_open_smoother(tables)
  family <- request$family
  criterion <- request$criterion
  axes <- sum(design$recipe$columns$kind == "numeric" & spreads > 0)
  count <- observation_count(design)
  degree <- feasible_degree(request$degree, axes, count, open)
  if (!open) {
    if (!is.null(family)) {
      likelihood_response(design, family)
    }
    announce_constant_columns(parameters)
    return(list(
      kernel = parameters$scaled %||% kernel_at(parameters),
      neighbors = parameters$neighbors,
      degree = degree
    ))
  }
  data <- smoother_data(
    if (is.null(family)) with_balanced_responses(design) else design,
    family,
    job,
    spreads
  )
  # With few ties among the predictors there cannot be many copies.
  if (nrow(data$points) < 0.98 * count && is.null(design$correlation)) {
    criterion <- guard_against_duplicates(criterion, design)
  }
  history <- new_history(job)
  tuned <- if (count > 2) tune_smoother(data, tables, degree, criterion, history)
  if (!isTRUE(is.finite(tuned$score))) {
    return(c(rule_of_thumb(parameters, data), degree = degree))
  }
  report_smoother_tuning(tuned, data)
  criterion$correlated <- NULL
  c(tuned, list(degree = degree, criterion = criterion, tuning = history_table(history)))
}

most_local_terms <- 1000

# Tuning fits the polynomial with one row fewer.
feasible_degree <- function(degree, axes, rows, tuning) {
  terms <- choose(axes + 0:degree, axes)
  feasible <- max(1L, which(terms <= rows - tuning)) - 1L
  if (terms[feasible + 1] > most_local_terms) {
    abort(
      "limit",
      "A polynomial of `degree` ",
      feasible,
      " in ",
      count_of(axes, "predictor"),
      " has ",
      count_of(terms[feasible + 1], "term"),
      ", and the limit is ",
      format_count(most_local_terms),
      ". Use a lower `degree`, or `kernel_ridge()`."
    )
  }
  if (feasible < degree) {
    warn(
      "rows",
      count_of(rows, "row"),
      " are too few for `degree` ",
      degree,
      ", so it is ",
      feasible,
      "."
    )
  }
  feasible
}
