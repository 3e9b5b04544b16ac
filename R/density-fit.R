#' Kernel density estimation
#'
#' Estimates a density in one or more dimensions as the weighted mean of one kernel per row, each
#' scaled to integrate to 1. Values are within `tolerance` of that formula, as a share of the
#' density's peak, and logarithms are within `tolerance` everywhere.
#'
#' @section Conditional and grouped densities:
#' `y ~ x` gives the density of `y` given `x`: the joint density over that of the predictors. All
#' the bandwidths maximise the likelihood of left-out responses (Hall, Racine and Li 2004), so a
#' predictor with no effect gets a wide one. A factor beside a numeric predictor has a bandwidth as
#' in [kernel_smooth()]. The kernel must be Gaussian or compact.
#'
#' Where the bandwidths are left to the package, the response is measured from a *trend*, if that
#' predicts left-out rows better. The trend is a sum of splines in the numeric predictors, and is
#' robust if the errors have long tails. The predictors' bandwidths then have only to follow changes
#' in spread and shape, so they can be very wide, and the quantiles are smooth. A response with an
#' upper bound, a point mass or under ten values gets no trend. `transform = "identity"` turns it
#' off.
#'
#' If no predictor is numeric, each group has the density that it would have alone, and `bandwidth`
#' is one number or one per group. In both forms, `bounds` and an unnamed `transform` are for `y`.
#'
#' @section Data that are never negative, and long tails:
#' Where the bandwidth is left to the package, so are two other things, and `print()` reports them.
#' `bounds = c(-Inf, Inf)` turns both off, and gives the plain estimate.
#'
#' * A column of numbers with no negative value gets a lower bound at 0, if its kernels reach that
#'   far. Give `bounds` to set others. Dates, circles and the predictors after `~` get no bound.
#' * A column with a long tail is smoothed on the scale `asinh((x - centre) / width)`, if that
#'   predicts left-out rows better. The kernels are then narrow at the peak and wide in the tail,
#'   and [bandwidth()] is their width at the median, in the column's units. A point mass, such as
#'   the 0 of dry days, gets a narrow peak. Giving `transform` turns this off.
#'
#' `fit$kernel` and `bandwidth(fit)` carry both choices and any trend, so either reproduces the fit
#' when it is passed back. A plain number, such as `c(bandwidth(fit))`, gives the plain estimate.
#'
#' @section Logarithms, tilted data and circles:
#' `transform = "log"` smooths the logarithms of positive data, so the bandwidth is on their scale;
#' all else is in the data's units.
#'
#' `search = "metric"` chooses a full bandwidth matrix for up to six predictors, whose kernel
#' follows their correlation. [bandwidth()] gives the symmetric square root of that matrix. The rule
#' is that of Duong and Hazelton (2003); unless `criterion` is given, its choice is widened by 5%.
#'
#' `k_periodic(period = )` gives a density on a circle, which integrates to 1 over a period. Its
#' kernel is von Mises's, with the concentration `(period / (2 * pi * bandwidth))^2`. Probabilities,
#' quantiles and draws start at a multiple of the period, or for data around 0 at minus half of it.
#'
#' @section Choosing the bandwidth:
#' The default is `"plugin"`. A circle, or a numeric predictor after `~`, needs `"loo"` or folds,
#' and takes `"loo"`.
#'
#' * `"plugin"` estimates the density's curvature in two stages, and minimises the asymptotic
#'   integrated squared error (Sheather and Jones 1991). In one dimension this is the rule of
#'   `KernSmooth::dpik()`. With three or more predictors the curvature comes from at most 1,500
#'   rows. It smooths too much where narrow modes lie far apart; `"lscv"` does better there.
#' * `"normal"` takes the curvature of a normal density instead, whose scale is the lesser of the
#'   standard deviation and the interquartile range over 1.349. It smooths modes together.
#' * `"loo"`, or [cv_folds()], maximises the likelihood of rows that are left out. Far outliers are
#'   not scored. Where stray responses would widen a conditional density's bandwidths, 0.02 times a
#'   Cauchy density is added to each row's likelihood, and `print()` says so.
#' * `"lscv"` minimises an unbiased estimate of the integrated squared error. Other kernels are
#'   scored by the Gaussian that smooths as much.
#'
#' The `score` in `fit$tuning` is the log of the asymptotic error for the first two, minus the mean
#' log likelihood for the third, and for the last the error of the standardised data, less a
#' constant. Each is on the scale that is smoothed. On large data the last two score a sample of
#' rows, and `print()` says so.
#'
#' Ties do not make the bandwidth collapse. It is kept wide enough to hide any rounding, and any
#' heaps at round numbers, such as ages that some give to the nearest 5. Where copies of a row would
#' reward a spike, they are left out together. A value with over five times the copies of those
#' beside it, such as the 0 of dry days, is a point mass, and cross-validation keeps only as many
#' copies as they have.
#'
#' `weights` are sampling weights: the rules count the rows as `sum(w)^2 / sum(w^2)`. `counts` give
#' the fit of the repeated rows; of more than 5 million, tuning sees an even share.
#'
#' With [bw_neighbors()], each row's bandwidth is its distance to the `k`-th other row, `k` is
#' chosen by likelihood, and [bandwidth()] gives the median.
#'
#' @section Limits:
#' A density's columns must be numbers or dates, and the kernel one non-negative profile, not a
#' composed one. Shards take no response, `counts`, `transform` or full matrix. A constant column
#' gets the bandwidth `Inf`, which leaves the density of the others. `k_cauchy()` has an integral
#' only in one dimension, and cannot be reflected between two bounds. Each column that lies near a
#' bound can double or treble the time of `predict()`, up to six. More than six get a bound at 0 by
#' default only with the Gaussian kernel.
#'
#' @inheritParams kernel_knn
#' @param formula Formula: `~ a + b` for a joint density, or `y ~ x` for a conditional one.
#' @param counts Whole numbers: how many rows each stands for. With a formula, they may be in
#'   `data`.
#' @param transform String: `"identity"` or `"log"`; or one for each predictor, or for some by name.
#'   `NULL` chooses the scale.
#' @param data Data frame with the formula's variables, or [kernel_shards()].
#' @param x Vector, matrix or data frame of numbers or dates.
#' @param kernel A kernel such as [k_gaussian()], its name, or a list of kernels to choose among.
#' @param bandwidth Numeric, in the predictors' units: one number, one per predictor, or a symmetric
#'   matrix. Or [bw_grid()], [bw_neighbors()], or `NULL` to choose it by `criterion`.
#' @param criterion String: `"plugin"`, `"normal"`, `"loo"` or `"lscv"`; or an object from
#'   [cv_folds()].
#' @param bounds Numeric: a lower and an upper bound, or a matrix with those two rows and a column
#'   per predictor. Either may be infinite. Mass that crosses a bound is reflected until it is
#'   inside. `NULL` bounds data that are never negative at 0, if the bandwidth is also chosen.
#' @param search String: the shape of the bandwidths. `"each"` chooses one per predictor, `"scaled"`
#'   one multiple of each predictor's spread, and `"common"` one for all. `"auto"` is `"each"`, but
#'   `"scaled"` for neighbours, and for cross-validation with more than four predictors. `"metric"`
#'   chooses a full matrix.
#' @references
#' Duong, T. and Hazelton, M. L. (2003). *Journal of Nonparametric Statistics*, 15, 17-30.
#'
#' Hall, P., Racine, J. and Li, Q. (2004). *Journal of the American Statistical Association*, 99,
#' 1015-1026.
#' @return A fit, for [predict()][predict.kernel_density], [plot()][plot.kernel_density],
#'   `quantile()`, `simulate()` and [bandwidth()].
#' @examples
#' fit <- kernel_density(~eruptions, faithful)
#' fit
#' plot(fit)
#'
#' plot(kernel_density(faithful))
#' plot(kernel_density(rivers))
#' plot(kernel_density(rivers, bounds = c(0, Inf), bandwidth = bw_neighbors()))
#' plot(kernel_density(rivers, transform = "log"))
#' plot(kernel_density(~ Girth + Volume, trees, search = "metric"))
#'
#' plot(kernel_density(eruptions ~ waiting, faithful))
#' plot(kernel_density(Petal.Length ~ Species, iris))
#'
#' deaths <- data.frame(month = 1:12, n = tapply(ldeaths, cycle(ldeaths), sum))
#' plot(kernel_density(~month, deaths, counts = n, kernel = k_periodic(1, period = 12)))
#' @export
kernel_density <- function(x, ...) UseMethod("kernel_density", dispatch_object(x, ...))

#' @rdname kernel_density
#' @export
kernel_density.formula <- function(formula, data, weights, subset, na.action, ..., counts) {
  design <- formula_design(match.call(), environment(), "kernel_density", "joint")
  kernel_density.default(design, ...)
}

#' @rdname kernel_density
#' @export
kernel_density.default <- function(
  x,
  weights = NULL,
  ...,
  counts = NULL,
  kernel = k_gaussian(),
  bandwidth = NULL,
  criterion = "plugin",
  bounds = NULL,
  transform = NULL,
  search = "auto",
  control = kernel_control()
) {
  check_dots_empty(...)
  kernels <- lapply(as_kernel_list(kernel), density_kernel)
  data_source <- open_source(x, control)
  on.exit(close_source(data_source))
  x <- source_design(data_source, x, criterion)
  weights <- counted_weights(weights, counts, NROW(x))
  design <- matrix_design(x, , weights, match.call(), "kernel_density", "none", control = control)
  design <- if (is.null(counts)) design else with_counts(design, counts)
  require_continuous(design)
  lapply(kernels, refuse_sphere, design, "A density")
  has_bounds <- !is.null(bounds)
  bounds <- check_density_bounds(bounds, design)
  plain <- (has_bounds && is.null(bounds)) || is_circular(kernels[[1]])
  logged <- check_transform(transform, design)
  request <- list(
    criterion = if (missing(criterion)) density_criteria(design, kernels)[1] else criterion,
    by_default = missing(criterion),
    search = check_choice(search, "search", c("auto", "each", "scaled", "common", "metric")),
    bounds = mapped_bounds(bounds, log_maps(logged))
  )
  request$scale <- if (!plain) scale_request(design, kernels, bandwidth, bounds, transform, logged)
  bandwidth <- without_density_scale(bandwidth)
  refuse_mixed_forms(design, kernels, bandwidth, request, logged)
  with_job(control, function(job) {
    logged_design <- mapped_design(design, log_maps(logged))
    chosen <- choose_density(logged_design, kernels, bandwidth, request, job)
    fit <- new_fit(
      "kernel_density",
      design,
      control,
      kernel = chosen$kernel,
      bounds = bounds,
      logged = logged,
      groups = chosen$groups,
      neighbors = chosen[["k"]],
      multiples = chosen$multiples,
      scored_rows = chosen$rows,
      tuned = chosen,
      criterion = chosen$criterion
    )
    fit <- with_density_scale(fit, chosen$warps, request$scale)
    if (any(is.finite(bounds[2, ])) && is.null(fit$groups)) {
      mixture <- with_flat_limit(fit_mixture(fit))
      Map(require_few_reflections, mixture_reach(mixture, job), diff(reflecting_bounds(mixture)))
    }
    with_cells(fit, data_source, kernels, bandwidth, job)
  })
}

# `request` has the user's `search` and `criterion`, perhaps `by_default`, the `bounds` on the
# scale of the design, and any `scale` from `scale_request()`.
choose_density <- function(design, kernels, bandwidth, request, job) {
  if (is_grouped(design)) {
    request["bounds"] <- list(request$bounds[, 1, drop = FALSE])
    return(settle_groups(design, kernels, bandwidth, function(group, kernel, bandwidth) {
      choose_density(group, list(kernel), bandwidth, request, job)
    }))
  }
  if (is_metric_root(bandwidth)) {
    return(list(kernel = given_metric(kernels[[1]], bandwidth, design$recipe$columns)))
  }
  if (!is.numeric(bandwidth) || length(kernels) > 1) {
    design <- repeated_design(design)
  }
  criterion <- resolve_criterion(request$criterion, design, density_criteria(design, kernels))
  search <- density_search(request$search, design, criterion)
  bounds <- request$bounds %||% near_zero_bounds(design, request$scale$may_bound)
  warps <- if (isTRUE(request$scale$may_warp)) choose_warps(design, bounds, job)
  # Each bounded column doubles the mirror images, and leaves the rule fewer rows.
  if (ncol(design$x) > 2 && !is_conditional(design)) {
    bounds <- request$bounds
  }
  if (any(lengths(warps) > 0)) {
    design <- mapped_design(design, warps)
    bounds <- mapped_bounds(bounds, warps)
  }
  history <- new_history(job)
  chosen <- settle_density(design, kernels, bandwidth, criterion, search, bounds, history)
  if (all(search == "metric", request$by_default, !is.null(chosen$criterion))) {
    chosen <- widened_for_tails(chosen)
  }
  if (!is.null(design[["first"]])) {
    chosen$multiples <- chosen$multiples[design$first]
  }
  c(chosen, list(tuning = history_table(history), warps = warps))
}

settle_density <- function(design, kernels, bandwidth, criterion, search, bounds, history) {
  if (is_neighbor_bandwidth(bandwidth)) {
    tune <- length(kernels) > 1 || length(bandwidth$k) != 1
    tables <- lapply(kernels, function(kernel) list(kernel = kernel))
    return(choose_kernel(tables, history, function(parameters) {
      neighbor_density(
        design,
        parameters$kernel,
        bandwidth$k,
        tune,
        criterion,
        search,
        bounds,
        history
      )
    }))
  }
  open <- inherits(bandwidth, "kernfit_grid") || is.null(bandwidth %||% kernels[[1]]$bandwidth)
  if (open || length(kernels) > 1) {
    return(tune_density(design, kernels, bandwidth, criterion, search, bounds, history))
  }
  kernel <- kernel_at(parameter_table(kernels[[1]], bandwidth, design, search))
  if (!any(is.finite(kernel$bandwidth[if (is_conditional(design)) 1 else TRUE]))) {
    abort("argument", "`bandwidth` is Inf for every column of the density, which leaves none.")
  }
  require_integrable(kernel, sum(is.finite(kernel$bandwidth)))
  list(kernel = kernel)
}
