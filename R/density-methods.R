#' Values, quantiles and samples of a density
#'
#' `predict()` gives the density or, in one dimension, the distribution function. `fitted()` is the
#' density at the training rows. `quantile()` inverts the distribution function. `simulate()` draws
#' from the estimate: a row of the data, plus noise from the kernel.
#'
#' The density of `~ log(r)` is that of the logarithms, and so are its `bounds`, quantiles and
#' draws. `newdata` may have a column `r`, or one named `log(r)`. A bare vector is taken as `r`, and
#' refused where it could as well be `log(r)`.
#'
#' Except with the Gaussian kernel, each value of the distribution function takes time in proportion
#' to the rows within the kernel's reach.
#'
#' @param object,x A fit from [kernel_density()].
#' @param newdata Data frame or matrix with the predictors, matched by name; a vector for a single
#'   predictor; or `NULL` for the training rows.
#' @param type String: `"response"` or `"density"` for the density, or `"cdf"` for the probability
#'   of a value this small or smaller.
#' @param log Logical. Whether to return logarithms. Those of the density stay accurate far from
#'   the data, where the density itself underflows to 0.
#' @param probs Numeric vector of probabilities.
#' @param names Logical. Whether to name the quantiles by their percentages.
#' @param nsim Whole number of rows to draw.
#' @param seed Number for [set.seed()], or `NULL`. R's random numbers go on afterwards as if it had
#'   not been set.
#' @param ... Not used.
#' @inheritParams predict.kernfit_regression
#' @return For `predict()`, a vector with one value per row, and `NA` where a predictor is missing.
#'   For `simulate()`, a data frame with `nsim` rows and a column per predictor.
#' @examples
#' fit <- kernel_density(~waiting, faithful)
#' predict(fit, data.frame(waiting = c(55, 80)))
#' predict(fit, 70, type = "cdf")
#' quantile(fit, c(0.1, 0.9))
#' simulate(fit, 3, seed = 1)
#' @export
predict.kernel_density <- function(
  object,
  newdata = NULL,
  type = "response",
  log = FALSE,
  ...,
  na.action = stats::na.pass
) {
  object <- upgrade_fit(object)
  check_dots_empty(...)
  type <- check_choice(type, "type", c("response", "density", "cdf"))
  check_flag(log, "log")
  if (type == "cdf") {
    require_one_dimension(object, "`type = \"cdf\"`")
  }
  with_fit_job(object, function(job) {
    job$stage("Predicting")
    design <- object$design
    refuse_ambiguous_scale(object, newdata)
    points <- if (is.null(newdata)) {
      training_points(design)
    } else {
      design_newdata(design, newdata, job, na.action)
    }
    if (type != "cdf") {
      values <- density_at(fit_mixture(object), points$x, job, log)
      if (any(values == Inf, na.rm = TRUE)) {
        abort(
          "numerical",
          "The density is too large for a number. Scale the data up, or predict with `log = TRUE`."
        )
      }
      return(restore_rows(values, points))
    }
    values <- mixture_cdf(fit_mixture(object), job)(as.vector(points$x))
    restore_rows(if (log) log(values) else values, points)
  })
}

# For `~ log(r)`, a bare vector holds values of `r`, but `quantile()` gives values of `log(r)`. One
# that lies wholly where `log(r)` has its mass could be either.
refuse_ambiguous_scale <- function(fit, newdata) {
  design <- fit$design
  term <- design$recipe$columns$variable
  bare <- is.numeric(newdata) && is.null(colnames(newdata)) && length(design$required) == 1
  if (!bare || length(term) > 1 || term == design$required) {
    return(invisible())
  }
  mixture <- fit_mixture(fit)
  ends <- range(mixture$x) + c(-5, 5) * max(drawn_widths(mixture, 1))
  values <- as.double(newdata)[is.finite(newdata)]
  if (length(values) > 0 && all(values >= ends[1] & values <= ends[2])) {
    abort(
      "data",
      "A bare vector in `newdata` is on the scale of `",
      design$required,
      "`, but these values could be on that of `",
      term,
      "`, as those of `quantile()` are. Pass a data frame or list with one of those two names."
    )
  }
}

#' @rdname predict.kernel_density
#' @export
fitted.kernel_density <- function(object, ...) {
  check_dots_empty(...)
  stats::predict(object)
}

#' @rdname predict.kernel_density
#' @importFrom stats quantile simulate
#' @export
quantile.kernel_density <- function(x, probs = seq(0, 1, 0.25), names = TRUE, ...) {
  check_dots_empty(...)
  check_flag(names, "names")
  x <- upgrade_fit(x)
  require_one_dimension(x, "`quantile()`")
  if (!is.numeric(probs) || any(probs < 0 | probs > 1, na.rm = TRUE)) {
    abort("argument", "`probs` must be numbers from 0 to 1.")
  }
  values <- with_fit_job(x, function(job) mixture_quantiles(fit_mixture(x), probs, job))
  values <- decode_column(x$design$recipe, 1, values)
  if (names) stats::setNames(values, base::names(stats::quantile(0, probs))) else values
}

#' @rdname predict.kernel_density
#' @export
simulate.kernel_density <- function(object, nsim = 1, seed = NULL, ...) {
  object <- upgrade_fit(object)
  check_dots_empty(...)
  nsim <- check_whole(nsim, "nsim", lowest = 0)
  if (!is.null(seed)) {
    seed <- check_whole(seed, "seed", lowest = -.Machine$integer.max)
    return(with_preserved_seed(simulate(object, nsim), seed))
  }
  draws <- with_fit_job(object, function(job) {
    bytes <- 4 * 8 * nsim * ncol(object$design$x)
    require_memory(bytes, job, paste("Drawing", count_of(nsim, "row")), "Use a smaller `nsim`")
    mixture_draws(fit_mixture(object), nsim)
  })
  recipe <- object$design$recipe
  columns <- lapply(seq_len(ncol(draws)), function(j) decode_column(recipe, j, draws[, j]))
  list2DF(stats::setNames(columns, recipe$columns$name))
}

mixture_draws <- function(mixture, count) {
  drawn <- mixture_subset(mixture, sample.int(nrow(mixture$x), count, TRUE, mixture$weights))
  widths <- mixture$kernel$bandwidth
  used <- which(is.finite(widths))
  noise <- mixture_law(mixture)$draw(count) * (drawn$multiples %||% 1)
  x <- unname(drawn$x)
  x[, used] <- x[, used] + noise * rep(widths[used], each = count)
  for (j in if (!is.null(mixture$bounds)) used) {
    x[, j] <- fold_inside(x[, j], mixture$bounds[1, j], mixture$bounds[2, j])
  }
  x
}
