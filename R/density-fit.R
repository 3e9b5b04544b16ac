#' Kernel density estimation
#'
#' Estimates a density in one or more dimensions as the weighted mean of one kernel per row, each
#' scaled to integrate to 1. Values are within `tolerance` of that formula, as a share of the
#' density's peak, and logarithms are within `tolerance` everywhere.
#'
#' @section Choosing the bandwidth:
#' * `"plugin"` estimates the density's curvature in two stages, and minimises the asymptotic
#'   integrated squared error (Sheather and Jones 1991). In one dimension this is the rule of
#'   `KernSmooth::dpik()`. With three or more predictors the curvature comes from at most 1,500
#'   rows. It smooths too much where narrow modes lie far apart; `"lscv"` does better there.
#' * `"normal"` takes the curvature of a normal density instead, whose scale is the lesser of the
#'   standard deviation and the interquartile range over 1.349. It smooths modes together.
#' * `"loo"`, or [cv_folds()], maximises the likelihood of rows that are left out. Far outliers are
#'   not scored, but heavy tails still make it smooth too much.
#' * `"lscv"` minimises an unbiased estimate of the integrated squared error. Other kernels are
#'   scored by the Gaussian that smooths as much.
#'
#' The `score` in `fit$tuning` is the log of the asymptotic error for the first two, minus the mean
#' log likelihood for the third, and for the last the error of the standardised data, less a
#' constant. On large data the last two score a sample of rows, and `print()` says so.
#'
#' Ties do not make the bandwidth collapse. For rounded data it is kept wide enough to hide the
#' rounding, and where copies of a row would reward a spike, they are left out together. A value
#' with over five times the copies of those beside it, such as the 0 of dry days, is a point mass,
#' and cross-validation keeps only as many copies as they have.
#'
#' `weights` are sampling weights: the rules count the rows as `sum(w)^2 / sum(w^2)`.
#'
#' With [bw_neighbors()], each row's bandwidth is its distance to the `k`-th other row, `k` is
#' chosen by likelihood, and [bandwidth()] gives the median.
#'
#' @section Limits:
#' Predictors must be numbers or dates, and the kernel one non-negative profile, not a composed
#' one. There is one bandwidth per predictor, with no rotation. A constant column gets the bandwidth
#' `Inf`, which leaves the density of the others. `k_cauchy()` has an integral only in one
#' dimension, and cannot be reflected between two bounds.
#'
#' @inheritParams kernel_knn
#' @param formula One-sided formula, such as `~ a + b`.
#' @param data Data frame with the formula's variables, or [kernel_shards()].
#' @param x Vector, matrix or data frame of numbers or dates.
#' @param kernel A kernel such as [k_gaussian()], its name, or a list of kernels to choose among.
#' @param bandwidth Numeric, in the predictors' units: one number, or one per predictor. Or
#'   [bw_grid()], [bw_neighbors()], or `NULL` to choose it by `criterion`.
#' @param criterion String: `"plugin"`, `"normal"`, `"loo"` or `"lscv"`; or an object from
#'   [cv_folds()].
#' @param bounds Numeric: a lower and an upper bound, or a matrix with those two rows and a column
#'   per predictor. Either may be infinite. Mass that crosses a bound is reflected until it is
#'   inside.
#' @param search String: the shape of the bandwidths. `"each"` chooses one per predictor, `"scaled"`
#'   one multiple of each predictor's spread, and `"common"` one for all. `"auto"` is `"each"`, but
#'   `"scaled"` for neighbours, and for cross-validation with more than four predictors.
#' @return A fit, for [predict()][predict.kernel_density], [plot()][plot.kernel_density],
#'   `quantile()`, `simulate()` and [bandwidth()].
#' @examples
#' fit <- kernel_density(~eruptions, faithful)
#' fit
#' plot(fit)
#'
#' plot(kernel_density(faithful))
#' plot(kernel_density(rivers, bounds = c(0, Inf), bandwidth = bw_neighbors()))
#' @export
kernel_density <- function(x, ...) UseMethod("kernel_density", dispatch_object(x, ...))

#' @rdname kernel_density
#' @export
kernel_density.formula <- function(formula, data, weights, subset, na.action, ...) {
  kernel_density.default(formula_design(match.call(), environment(), "kernel_density", "none"), ...)
}

#' @rdname kernel_density
#' @export
kernel_density.default <- function(
  x,
  weights = NULL,
  ...,
  kernel = k_gaussian(),
  bandwidth = NULL,
  criterion = "plugin",
  bounds = NULL,
  search = "auto",
  control = kernel_control()
) {
  check_dots_empty(...)
  kernels <- lapply(as_kernel_list(kernel), density_kernel)
  data_source <- open_source(x, control)
  on.exit(close_source(data_source))
  x <- source_design(data_source, x, criterion)
  design <- matrix_design(x, , weights, match.call(), "kernel_density", "none", control = control)
  require_continuous(design)
  lapply(kernels, refuse_sphere, design, "A density")
  bounds <- check_bounds(bounds, design)
  criterion <- resolve_criterion(criterion, design, c("plugin", "normal", "loo", "lscv"))
  search <- check_choice(search, "search", c("auto", "each", "scaled", "common"))
  if (search == "auto") {
    cheap <- criterion$name %in% c("plugin", "normal") || ncol(design$x) <= 4
    search <- if (cheap) "each" else "scaled"
  }
  with_job(control, function(job) {
    trials <- new_trials(job)
    chosen <- settle_density(design, kernels, bandwidth, criterion, search, bounds, trials)
    chosen$tuning <- trial_table(trials)
    fit <- new_fit(
      "kernel_density",
      design,
      control,
      kernel = chosen$kernel,
      bounds = bounds,
      neighbors = chosen[["k"]],
      multiples = chosen$multiples,
      scored_rows = chosen$rows,
      tuned = chosen,
      criterion = chosen$criterion
    )
    if (!is.null(bounds)) {
      mixture <- with_flat_limit(fit_mixture(fit))
      Map(require_few_reflections, mixture_reach(mixture, job), diff(reflecting_bounds(mixture)))
    }
    with_cells(fit, data_source, kernels, bandwidth, job)
  })
}

require_continuous <- function(design) {
  columns <- design$recipe$columns
  if (any(columns$kind != "numeric")) {
    abort(
      "data",
      "A density needs numbers or dates, which ",
      list_names(columns$name[columns$kind != "numeric"]),
      " does not hold. Leave it out, or fit each level separately with `subset`."
    )
  }
  refuse_offset(design)
}

settle_density <- function(design, kernels, bandwidth, criterion, search, bounds, trials) {
  if (is_neighbor_bandwidth(bandwidth)) {
    tune <- length(kernels) > 1 || length(bandwidth$k) != 1
    plans <- lapply(kernels, function(kernel) list(kernel = kernel))
    return(choose_kernel(plans, trials, function(plan) {
      neighbor_density(design, plan$kernel, bandwidth$k, tune, criterion, search, bounds, trials)
    }))
  }
  open <- inherits(bandwidth, "kernfit_grid") || is.null(bandwidth %||% kernels[[1]]$bandwidth)
  if (open || length(kernels) > 1) {
    return(tune_density(design, kernels, bandwidth, criterion, search, bounds, trials))
  }
  kernel <- planned_kernel(parameter_plan(kernels[[1]], bandwidth, design, search))
  if (!any(is.finite(kernel$bandwidth))) {
    abort("argument", "`bandwidth` is Inf for every predictor, which leaves no density.")
  }
  require_integrable(kernel, sum(is.finite(kernel$bandwidth)))
  list(kernel = kernel)
}

#' @export
describe_fit.kernel_density <- function(fit) {
  facts <- kernel_facts(fit)
  if (!is.null(fit$neighbors)) {
    facts["Bandwidth"] <- neighbor_bandwidth_fact(fit$neighbors, facts["Bandwidth"])
  }
  exact <- nrow(fit$design$x) <= most_exact_rows
  list(
    title = "Kernel density estimate",
    facts = c(
      facts,
      Bounds = bounds_fact(fit),
      Tuning = paste0(density_tuning_fact(fit), scored_rows_note(fit)),
      Sums = if (exact) "exact" else paste("within", fit$control$tolerance, "of the peak")
    )
  )
}

density_tuning_fact <- function(fit) {
  by_rule <- isTRUE(fit$criterion$name %in% c("plugin", "normal")) && is.null(fit$tuning$kernel)
  if (by_rule) paste("bandwidth by", fit$criterion$label) else tuning_fact(fit)
}

bounds_fact <- function(fit) {
  if (is.null(fit$bounds)) {
    return(NULL)
  }
  describe <- function(j) {
    ends <- format_number(decode_column(fit$design$recipe, j, fit$bounds[, j]))
    paste(colnames(fit$bounds)[j], "from", ends[1], "to", ends[2])
  }
  bounded <- which(colSums(is.finite(fit$bounds)) > 0)
  paste0(list_names(vapply(bounded, describe, ""), quote = ""), ", by reflection")
}

#' @export
summarise_fit.kernel_density <- function(fit) {
  tables <- list(Predictors = predictor_table(fit)[c("bandwidth", "spread")])
  if (ncol(fit$design$x) == 1) {
    tables$Quantiles <- stats::quantile(fit, c(0.05, 0.25, 0.5, 0.75, 0.95))
  }
  list(tables = tables)
}
