#' Fitted values, residuals and leverages
#'
#' These follow `na.action` as the methods for [lm()] do. A fit at given settings does not hold its
#' leverages, so they are computed when they are asked for. Unlike `predict()`, they leave out any
#' group effects or short-lived swings of the [default's noise][noise_constant()].
#'
#' @param object,model A regression fit, such as from [kernel_ridge()].
#' @param type String: `"response"`, or `"loo"` for each row's residual when it is left out of the
#'   fit, with the tuning values held fixed. Copies that tuning left out together still are.
#'   Otherwise, where a weight counts rows, one of them is left out.
#' @param ... Not used.
#' @return A vector with one value per row, or a matrix for a matrix response. For a factor
#'   response, `fitted()` gives classes, and `residuals()` has one column per level: its 0/1
#'   indicator less the score or probability that was fitted to it. With `binomial()` it is one
#'   vector, for the second level. Residuals are on the response's scale, not deviance residuals.
#'   The leverages sum to the effective degrees of freedom.
#' @aliases residuals.kernel_smooth residuals.kernel_ridge
#' @examples
#' fit <- kernel_ridge(dist ~ speed, cars)
#' mean(residuals(fit, type = "loo")^2)
#' sum(hatvalues(fit))
#' @export
fitted.kernfit_regression <- function(object, ...) {
  check_dots_empty(...)
  predict(replace(object, "local_effects", list(NULL)))
}

#' @rdname fitted.kernfit_regression
#' @export
residuals.kernfit_regression <- function(object, type = "response", ...) {
  object <- upgrade_fit(object)
  check_dots_empty(...)
  type <- check_choice(type, "type", c("response", "loo"))
  design <- object$design
  with_fit_job(object, function(job) {
    refuse_sampled(design)
    job$stage("Computing residuals")
    estimates <- if (type == "loo") {
      estimate_left_out(object, job)
    } else {
      estimate_training(object, job)
    }
    scale <- if (has_calibration(object)) "score" else "response"
    predicted <- training_predictions(object, estimates, scale, job)
    observed <- function(y) observed_response(y, is.matrix(predicted))
    restore_training_rows(
      design,
      observed(design$y),
      if (!is.null(design$zero_weight)) observed(design$zero_weight$y)
    ) -
      predicted
  })
}

# The response on the scale of its predictions.
observed_response <- function(y, as_matrix) {
  if (as_matrix) {
    return(if (is.factor(y)) response_matrix(y) else y)
  }
  if (is.factor(y)) {
    return(as.double(as.integer(y) == 2))
  }
  if (is.matrix(y)) y[, 1] / pmax(rowSums(y), .Machine$double.xmin) else y
}

#' @rdname fitted.kernfit_regression
#' @export
hatvalues.kernfit_regression <- function(model, ...) {
  model <- upgrade_fit(model)
  check_dots_empty(...)
  values <- with_fit_job(model, function(job) {
    refuse_sampled(model$design)
    job$stage("Computing leverages")
    leverages(model, job)
  })
  values <- restore_training_rows(model$design, values, numeric(NROW(model$design$zero_weight$x)))
  replace(values, is.na(values), 0)
}

#' The weights behind each prediction
#'
#' At fixed tuning values, smoothers and ridge regression are linear in the response: the
#' predictions are `L %*% y`. Row `i` of `L` shows how much each training row counts in prediction
#' `i`. With an offset, `y` and the predictions are both without it.
#'
#' @param fit A least-squares regression fit, such as from [kernel_ridge()].
#' @inheritParams predict.kernfit_regression
#' @return The matrix `L`, with a row per row of `newdata` and a column per complete training row.
#' @examples
#' fit <- kernel_ridge(dist ~ speed, cars)
#' weights <- smoother_weights(fit, data.frame(speed = 15))
#' c(weights %*% cars$dist, predict(fit, data.frame(speed = 15)))
#' @export
smoother_weights <- function(fit, newdata = NULL) {
  if (!inherits(fit, "kernfit_regression")) {
    abort(
      "argument",
      "`fit` must be a regression fit, such as from `kernel_smooth()` or `kernel_ridge()`."
    )
  }
  fit <- upgrade_fit(fit)
  design <- fit$design
  refuse_sampled(design)
  design$na.action <- NULL
  with_fit_job(fit, function(job) {
    points <- if (is.null(newdata)) {
      training_points(design)
    } else {
      design_newdata(design, newdata, job)
    }
    fit <- with_new_objects(fit, points)
    require_memory(
      4 * 8 * points$count * nrow(design$x),
      job,
      paste("The weights of", count_of(points$count, "row")),
      "Give fewer rows in `newdata`"
    )
    job$stage("Computing weights")
    zero_weight <- matrix(0, NROW(design$zero_weight$x), nrow(points$x))
    restore_rows(
      t(restore_training_rows(design, t(weights_at(fit, points$x, job)), zero_weight)),
      points
    )
  })
}

loss_fact <- function(fit) {
  if (has_loss(fit)) {
    c(Loss = format(fit$loss))
  } else if (!is_least_squares(fit)) {
    c(Family = paste0(fit$family$family, ", ", fit$family$link, " link"))
  }
}

# The lines on how well a regression fits, from what it already holds.
accuracy_facts <- function(fit) {
  balanced <- is_least_squares(fit) && isTRUE(fit$criterion$balanced)
  measure <- paste0(
    as_loss(fit$family)$measure,
    if (balanced) ", with the responses scaled to one variance"
  )
  c(
    "Effective df" = if (!is.null(fit$df)) format_number(fit$df),
    "CV error" = if (!is.null(fit$cv_error)) {
      paste0(format_number(fit$cv_error, 7), " (", measure, ")")
    }
  )
}

#' @export
summarise_fit.kernfit_regression <- function(fit) {
  weights <- replace(design_weights(as_stated(fit)$design), wild_rows(fit), 0)
  weights <- weights / mean(weights)
  design <- fit$design
  design[c("zero_weight", "na.action", "names", "classes")] <- NULL
  fit$design <- design
  if (!is.null(design$shards)) {
    tables <- list(Predictors = predictor_table(fit))
    return(list(df = fit$df, facts = accuracy_facts(fit), tables = Filter(length, tables)))
  }
  fit$df <- fit$df %||% sum(hatvalues(fit))
  summary <- list(df = fit$df, facts = accuracy_facts(fit), tables = list())
  if (is.factor(design$y)) {
    classes <- fitted(fit)
    summary$facts["Training error"] <- paste0(
      format_number(100 * mean(weights * (classes != design$y)), 3),
      "% misclassified"
    )
    summary$tables$Classes <- as.table(tapply(
      row_counts(design),
      list(observed = design$y, fitted = classes),
      sum,
      default = 0
    ))
  } else if (has_loss(fit)) {
    summary$facts <- c(summary$facts, band_facts(fit, as.matrix(residuals(fit)), weights))
  } else {
    residuals <- as.matrix(residuals(fit))
    observed <- as.matrix(observed_response(design$y, ncol(residuals) > 1))
    total <- sum(weights * sweep(observed, 2, colMeans(weights * observed))^2)
    summary$r.squared <- if (total > 0) {
      1 - sum(weights * residuals^2, na.rm = TRUE) / total
    } else {
      NA_real_
    }
    summary$facts["R-squared"] <- paste(format_number(summary$r.squared), "on the training rows")
    summary$tables$Residuals <- stats::setNames(
      stats::quantile(residuals, na.rm = TRUE),
      c("Min", "1Q", "Median", "3Q", "Max")
    )
  }
  summary$tables$Predictors <- predictor_table(fit)
  summary
}

band_facts <- function(fit, residuals, weights) {
  percents <- function(counted) {
    toString(percent_names(round(colMeans(weights * counted, na.rm = TRUE), 3)))
  }
  if (is.null(fit$loss$probs)) {
    c(
      Downweighted = paste(
        percents(abs(residuals) > band_rows(fit$loss, fit$design)$widths),
        "of the rows"
      )
    )
  } else {
    c(Below = paste(percents(residuals < 0), "of the training rows"))
  }
}

summarise_without_df <- function(fit) {
  fit$df <- NA
  summary <- summarise_fit.kernfit_regression(fit)
  summary$facts <- summary$facts[!names(summary$facts) %in% c("Effective df", "CV error")]
  summary[names(summary) != "df"]
}

# A predictor matters in so far as it varies over many bandwidths.
predictor_table <- function(fit) {
  if (is.null(fit$kernel)) {
    return(NULL)
  }
  columns <- fit$design$recipe$columns
  widths <- kernel_bandwidths(fit$kernel, columns)
  if (length(widths$value) == 0 || anyNA(widths$value)) {
    return(NULL)
  }
  spread <- kernel_spreads(fit$kernel, fit$design)[widths$column]
  table <- data.frame(
    bandwidth = widths$value,
    spread = spread,
    relevance = bandwidth_relevances(fit$kernel, fit$design, spread)
  )
  rownames(table) <- paste0(
    columns$name[widths$column],
    if (max(widths$node) > 1) paste0(" (part ", widths$node, ")")
  )
  table <- table[order(-signif(table$relevance, 8)), ]
  if (has_one_multiple(widths, fit$design)) table[c("bandwidth", "spread")] else table
}

# Bandwidths that are one multiple of several predictors' spreads, or ranges, do not compare them.
has_one_multiple <- function(widths, design) {
  finite <- is.finite(widths$value)
  is_multiple_of <- function(search) {
    ratios <- (widths$value / neighbor_units(design, search)[widths$column])[finite]
    isTRUE(all(abs(ratios / stats::ave(ratios, widths$node[finite]) - 1) < 1e-8))
  }
  anyDuplicated(widths$node[finite]) > 0 && (is_multiple_of("scaled") || is_multiple_of("range"))
}

# The design columns that vary over the most bandwidths, or without bandwidths the most.
relevant_columns <- function(fit, most) {
  design <- design_subset(fit$design, evenly_spaced(nrow(fit$design$x)))
  relevance <- if (is.null(fit$kernel)) {
    column_spreads(design)
  } else {
    kernel_spreads(fit$kernel, design)
  }
  widths <- if (!is.null(fit$kernel)) kernel_bandwidths(fit$kernel, design$recipe$columns)
  if (length(widths$value) > 0 && !anyNA(widths$value)) {
    own <- bandwidth_relevances(fit$kernel, design, relevance[widths$column])
    relevance <- tapply(own, factor(widths$column, seq_along(relevance)), max, default = 0)
  }
  sort(utils::head(order(-signif(relevance, 8)), most))
}
