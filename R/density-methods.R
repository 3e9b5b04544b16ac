#' Values, quantiles and samples of a density
#'
#' `predict()` gives the density or, in one dimension, the distribution function. `fitted()` is the
#' density at the training rows. `quantile()` inverts the distribution function. `simulate()` draws
#' from the estimate: a row of the data, plus noise from the kernel.
#'
#' For a conditional density these are all of the response, given the predictors. `predict()` needs
#' both in `newdata`, and `quantile()` and `simulate()` only the predictors. Without `newdata`,
#' `quantile()` has a row for each group or training row, and `simulate()` draws rows of the data's
#' predictors. Each distinct row of predictors costs a pass over the data.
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
#'   of a value this small or smaller. `fitted()` takes `"loo"` in place of that, for the density
#'   without each row, or without one of its `counts`.
#' @param log Logical. Whether to return logarithms. Those of the density stay accurate far from
#'   the data, where the density itself underflows to 0.
#' @param probs Numeric vector of probabilities.
#' @param names Logical. Whether to name the quantiles by their percentages.
#' @param nsim Whole number of rows to draw, for each row of any `newdata`.
#' @param seed Number for [set.seed()], or `NULL`. R's random numbers go on afterwards as if it had
#'   not been set.
#' @param ... Not used.
#' @inheritParams predict.kernfit_regression
#' @return For `predict()`, a vector with one value per row, and `NA` where a predictor is missing.
#'   For `simulate()`, a data frame with `nsim` rows and a column per predictor. A conditional
#'   density's quantiles are a matrix with a column per probability, or for dates a data frame.
#' @examples
#' fit <- kernel_density(~waiting, faithful)
#' predict(fit, data.frame(waiting = c(55, 80)))
#' predict(fit, 70, type = "cdf")
#' quantile(fit, c(0.1, 0.9))
#' simulate(fit, 3, seed = 1)
#'
#' given <- kernel_density(eruptions ~ waiting, faithful)
#' quantile(given, c(0.1, 0.5, 0.9), newdata = data.frame(waiting = c(55, 80)))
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
      return(restore_rows(fit_density(object, points$x, job, log), points))
    }
    values <- if (is_conditional(design)) {
      conditional_cdf(object, points$x, job)
    } else {
      cdf_in_units(fit_mixture(object), as.vector(points$x), job)
    }
    restore_rows(if (log) log(values) else values, points)
  })
}

# With `left_out`, `x` must be the training rows.
fit_density <- function(fit, x, job, log, left_out = FALSE) {
  values <- if (is_conditional(fit$design)) {
    logs <- conditional_log_density(fit, x, job, left_out)
    if (log) logs else exp(logs)
  } else if (left_out) {
    mixture <- with_single_copies(fit_mixture(fit), fit$design[["counts"]])
    density_in_units(mixture, x, job, log, seq_len(nrow(x)))
  } else {
    density_in_units(fit_mixture(fit), x, job, log)
  }
  if (any(values == Inf, na.rm = TRUE)) {
    abort(
      "numerical",
      "The density is too large for a number. Scale the data up, or predict with `log = TRUE`."
    )
  }
  values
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
  ends <- unmap_values(ends, column_map(mixture, 1))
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
fitted.kernel_density <- function(object, ..., type = "response", log = FALSE) {
  object <- upgrade_fit(object)
  check_dots_empty(...)
  if (check_choice(type, "type", c("response", "density", "loo")) != "loo") {
    return(stats::predict(object, log = log))
  }
  check_flag(log, "log")
  design <- object$design
  refuse_sampled(design)
  require_rows(design, if (sum(design[["counts"]]) > 1) 1 else 2)
  object$cells <- NULL
  with_fit_job(object, function(job) {
    job$stage("Leaving each row out")
    idle <- if (!is.null(design$zero_weight)) fit_density(object, design$zero_weight$x, job, log)
    restore_training_rows(design, fit_density(object, design$x, job, log, TRUE), idle)
  })
}

#' @rdname predict.kernel_density
#' @importFrom stats quantile simulate
#' @export
quantile.kernel_density <- function(x, probs = seq(0, 1, 0.25), names = TRUE, ..., newdata = NULL) {
  check_dots_empty(...)
  check_flag(names, "names")
  x <- upgrade_fit(x)
  require_one_dimension(x, "`quantile()`")
  require_conditions(x, newdata)
  if (!is.numeric(probs) || any(probs < 0 | probs > 1, na.rm = TRUE)) {
    abort("argument", "`probs` must be numbers from 0 to 1.")
  }
  labels <- if (names) base::names(stats::quantile(0, probs))
  decode <- function(values) decode_column(x$design$recipe, 1, values)
  with_fit_job(x, function(job) {
    if (!is_conditional(x$design)) {
      return(stats::setNames(decode(quantiles_in_units(fit_mixture(x), probs, job)), labels))
    }
    job$stage("Finding quantiles")
    points <- condition_points(x, newdata, job)
    # The least value shows which rows have a density at all.
    values <- note_no_conditions(conditional_quantiles(x, points$x, c(0, probs), job))
    values <- restore_rows(values[, -1, drop = FALSE], points)
    colnames(values) <- labels
    # A matrix cannot hold dates.
    if (is.numeric(decode(0))) {
      values
    } else {
      replace(
        as.data.frame(values),
        seq_along(probs),
        lapply(asplit(values, 2), function(column) decode(c(column)))
      )
    }
  })
}

require_conditions <- function(fit, newdata) {
  if (!is.null(newdata) && !is_conditional(fit$design)) {
    abort("argument", "`newdata` is for a conditional density, as from `y ~ x`. Leave it out.")
  }
}

#' @rdname predict.kernel_density
#' @export
simulate.kernel_density <- function(object, nsim = 1, seed = NULL, ..., newdata = NULL) {
  object <- upgrade_fit(object)
  check_dots_empty(...)
  nsim <- check_whole(nsim, "nsim", lowest = 0)
  require_conditions(object, newdata)
  seeded_draws(seed, function() density_draws(object, nsim, newdata))
}

density_draws <- function(object, nsim, newdata) {
  draws <- with_fit_job(object, function(job) {
    require_draws_fit(nsim, object$design, job)
    if (is_conditional(object$design)) {
      conditional_draws(object, as.double(nsim), newdata, job)
    } else {
      draws_in_units(fit_mixture(object), nsim)
    }
  })
  recipe <- object$design$recipe
  columns <- lapply(seq_len(ncol(draws)), function(j) decode_column(recipe, j, draws[, j]))
  list2DF(stats::setNames(columns, recipe$columns$name))
}

require_draws_fit <- function(count, design, job) {
  bytes <- 4 * 8 * count * ncol(design$x)
  require_memory(bytes, job, paste("Drawing", count_of(count, "row")), "Use a smaller `nsim`")
}

draws_in_units <- function(mixture, count) {
  drawn <- mixture_subset(mixture, sample.int(nrow(mixture$x), count, TRUE, mixture$weights))
  x <- unname(drawn$x)
  if (is_circular(mixture$kernel)) {
    return(circle_draws(mixture, x))
  }
  widths <- mixture$kernel$bandwidth
  used <- which(is.finite(widths))
  noise <- mixture_law(mixture)$draw(count) * (drawn$multiples %||% 1)
  if (!is.null(mixture$kernel$correlation)) {
    noise <- noise %*% matrix_power(mixture$kernel$correlation, 1 / 2)
  }
  x[, used] <- x[, used] + noise * rep(widths[used], each = count)
  for (j in if (!is.null(mixture$bounds)) used) {
    x[, j] <- fold_inside(x[, j], mixture$bounds[1, j], mixture$bounds[2, j])
  }
  rows_in_units(mixture, x)
}
