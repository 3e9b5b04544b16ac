#' Tidy a fit
#'
#' Methods for the `tidy()`, `glance()` and `augment()` of the generics and broom packages. They
#' work on every fit, and need the tibble package.
#'
#' @param x A fit, such as from [kernel_smooth()] or [kernel_ridge()].
#' @param data,newdata Data frame of rows to predict and add columns to. `newdata` comes first. With
#'   neither, the rows are those that the fit used, with the predictors as it saw them. In `data`,
#'   the rows that `na.exclude` left out of the fit get `NA`.
#' @param se_fit Logical. Whether a regression adds standard errors.
#' @param interval String: `"none"`, `"confidence"`, `"simultaneous"` or `"prediction"`, for a
#'   regression.
#' @param type String: `"tuning"`, or `"linear"` for the linear [terms][kernfit_terms] of a fit.
#'   `NULL` is `"linear"` where the fit has terms and one curve.
#' @param conf.int Logical. Whether linear terms get intervals. Tuning values have none.
#' @param conf.level Number between 0 and 1: the interval's coverage.
#' @param ... Not used.
#' @return A tibble. From `augment()` it is also an sf object, if `data` or `newdata` is one.
#'
#' * `tidy()` of a fit with terms has a row per coefficient, as for [lm()]. Otherwise, or with
#'   `"tuning"`, it has a row per tuning value: its `parameter`, the predictor that it belongs to
#'   (`term`), the `part` of the kernel, and the `estimate`.
#' * `glance()` has one row: `nobs`, the number of `predictors`, the `kernel`, the `criterion` and
#'   its `score`, the effective `df`, the `cv_error` and the `solver`. What a fit lacks is `NA`.
#' * `augment()` adds `.fitted` to the rows, or `.density` or `.cluster`. Predictions with several
#'   columns add one each, such as `.fitted_setosa`. A regression also adds `.resid` where the
#'   response is numeric and present, and `.lower`, `.upper` and `.se.fit` on request. A classifier
#'   adds its probabilities, such as `.prob_setosa`, and if it fits no likelihood its scores, such
#'   as `.score_setosa`. Row names other than 1, 2, ... come first, as `.rownames`.
#' @examplesIf requireNamespace("generics", quietly = TRUE) && requireNamespace("tibble")
#' fit <- kernel_ridge(mpg ~ wt + hp, mtcars)
#' generics::tidy(fit)
#' generics::glance(fit)
#' generics::augment(fit, interval = "confidence")
#' @name tidiers
NULL

tidied_settings <- c(
  "lambda",
  "degree",
  "k",
  "neighbors",
  "rank",
  "epochs",
  "cost",
  "epsilon",
  "nu"
)

#' @rdname tidiers
#' @exportS3Method generics::tidy
tidy.kernfit <- function(x, type = NULL, conf.int = FALSE, conf.level = 0.95, ...) {
  check_dots_empty(...)
  check_share(conf.level, "conf.level")
  check_flag(conf.int, "conf.int")
  x <- upgrade_fit(x)
  has_table <- inherits(x, "kernfit_additive") && has_single_estimate(as_two_classes(x))
  type <- type %||% if (has_table) "linear" else "tuning"
  if (check_choice(type, "type", c("tuning", "linear")) == "linear") {
    table <- linear_table(x, conf.level, "`type = \"linear\"`")
    return(tidy_table(as.list(table)[seq_len(5 + 2 * conf.int)]))
  }
  if (conf.int) {
    abort(
      "unsupported",
      "Tuning values have no confidence intervals, so leave out `conf.int`. For the fit's own, ",
      "use `augment(interval = \"confidence\")`, or for linear terms `type = \"linear\"`."
    )
  }
  widths <- bandwidth(x)
  if (is.matrix(widths)) {
    widths <- stats::setNames(
      c(widths),
      outer(rownames(widths), colnames(widths), paste, sep = ":")
    )
  }
  widths <- if (is.list(widths)) widths else list(widths)
  others <- unlist(Filter(is_number, x[tidied_settings]))
  count <- c(sum(lengths(widths)), length(others))
  tidy_table(list(
    parameter = c(rep("bandwidth", count[1]), names(others)),
    term = c(unlist(lapply(unname(widths), names)), rep(NA_character_, count[2])),
    part = c(rep(seq_along(widths), lengths(widths)), rep(NA, count[2])),
    estimate = as.double(c(unlist(widths), others))
  ))
}

#' @rdname tidiers
#' @exportS3Method generics::glance
glance.kernfit <- function(x, ...) {
  check_dots_empty(...)
  x <- upgrade_fit(x)
  tidy_table(list(
    nobs = nobs(x),
    predictors = length(x$design$recipe$columns$name),
    kernel = if (is.null(x[["kernel"]])) NA_character_ else kernel_label(x$kernel, FALSE),
    criterion = (if (isTRUE(x[["criterion"]]$auto)) "auto") %||%
      x[["criterion"]]$name %||%
      NA_character_,
    score = x[["score"]] %||% NA_real_,
    df = x[["df"]] %||% NA_real_,
    cv_error = x[["cv_error"]] %||% NA_real_,
    solver = x[["solver"]] %||% NA_character_
  ))
}

#' @rdname tidiers
#' @exportS3Method generics::augment
augment.kernfit <- function(x, data = NULL, newdata = NULL, ...) {
  check_dots_empty(...)
  rows <- augmented_rows(x, data, newdata)
  name <- switch(
    setdiff(class(x), c("kernfit_binned", "kernfit_restated"))[1],
    kernel_density = ".density",
    spectral_cluster = ".cluster",
    ".fitted"
  )
  added <- spread_columns(predict(rows$fit, rows$newdata), name)
  augmented_table(rows, c(added, class_columns(rows)))
}

#' @rdname tidiers
#' @exportS3Method generics::augment
augment.kernfit_regression <- function(
  x,
  data = NULL,
  newdata = NULL,
  se_fit = FALSE,
  interval = "none",
  conf.level = 0.95,
  ...
) {
  check_dots_empty(...)
  rows <- augmented_rows(x, data, newdata)
  check_flag(se_fit, "se_fit")
  level <- check_share(conf.level, "conf.level")
  if (is.null(newdata)) {
    rows$fit$local_effects <- NULL
  }
  predicted <- predict(rows$fit, rows$newdata, se.fit = se_fit, interval = interval, level = level)
  values <- if (se_fit) predicted$fit else predicted
  limits <- NULL
  if (!startsWith("none", tolower(interval))) {
    limits <- list(.lower = values[, "lwr"], .upper = values[, "upr"])
    values <- values[, "fit"]
  }
  y <- if (is.null(rows$newdata)) x$design$y else response_in(x$design, rows$newdata)
  residuals <- if (is.numeric(x$design$y) && is.numeric(y)) {
    observed_response(y, is.matrix(values)) - values
  }
  added <- c(
    spread_columns(values, ".fitted"),
    class_columns(rows),
    limits,
    if (se_fit) list(.se.fit = predicted$se.fit),
    if (!is.null(residuals)) spread_columns(residuals, ".resid")
  )
  augmented_table(rows, added)
}

# The `table` to add to, with its row `names`; the `fit` and `newdata` whose predictions line up
# with it; the rows that are `excluded`; and for an sf object, the name of its active `geometry`.
augmented_rows <- function(fit, data, newdata) {
  fit <- upgrade_fit(fit)
  design <- fit$design
  given <- newdata %||% data
  if (!is.null(given)) {
    table <- if (is.data.frame(given)) given else as.data.frame(plain_column(given, "newdata"))
    padded <- is.null(newdata) &&
      inherits(fit$na.action, "exclude") &&
      nrow(table) == design$source_count
    return(list(
      fit = fit,
      newdata = given,
      table = as.list(table),
      names = row.names(table),
      geometry = if (inherits(table, "sf")) attr(table, "sf_column"),
      excluded = if (padded) which(row.names(table) %in% names(fit$na.action))
    ))
  }
  fit$design[c("zero_weight", "na.action", "names")] <- NULL
  columns <- design$recipe$columns
  shown <- which(columns$kind != "object" & columns$variable %in% given_labels(design$recipe))
  x <- with_gaps(design$x, design$recipe)
  table <- lapply(shown, function(j) decode_column(design$recipe, j, x[, j]))
  names(table) <- columns$name[shown]
  y <- if (is.factor(design$y)) among_declared_classes(design$y, design) else design$y
  response <- if (!is.null(y)) spread_columns(y, design$response_name)
  list(
    fit = fit,
    table = c(response, table),
    names = if (is.null(design$shards)) active_row_names(design)
  )
}

augmented_table <- function(rows, added) {
  names <- as.character(rows$names)
  table <- tidy_table(c(
    if (any(names != seq_along(names))) list(.rownames = names),
    rows$table,
    lapply(added, replace, rows$excluded, NA)
  ))
  if (is.null(rows$geometry)) {
    return(table)
  }
  require_package("sf", rows$geometry)
  sf::st_sf(table, sf_column_name = rows$geometry, sfc_last = FALSE)
}

# Any warnings were given with the classes.
class_columns <- function(rows) {
  fit <- rows$fit
  if (is.factor(fit$design$y)) {
    types <- c(
      if (isFALSE(fit$probabilities)) "score",
      if (!isFALSE(fit$probabilities) || has_calibration(fit)) "prob"
    )
    do.call(
      c,
      lapply(types, function(type) {
        values <- suppressWarnings(
          predict(fit, rows$newdata, type = type),
          classes = "kernfit_warning"
        )
        spread_columns(values, paste0(".", type))
      })
    )
  }
}

# A numeric response as plain numbers, in the fit's units.
response_in <- function(design, data) {
  response <- design$terms[[2]]
  if (is.data.frame(data) && !is.null(response) && all(all.vars(response) %in% names(data))) {
    data <- plain_table(data, all.vars(response), design$units)
    y <- evaluate_in_data(
      eval(response, data, environment(design$terms)),
      "the response",
      "newdata"
    )
    if (is.factor(y) || is.character(y)) {
      y
    } else {
      structure(as.double(y), dim = dim(y), dimnames = dimnames(y))
    }
  }
}

spread_columns <- function(values, name) {
  if (!is.matrix(values)) {
    return(stats::setNames(list(values), name))
  }
  columns <- lapply(seq_len(ncol(values)), function(j) values[, j])
  stats::setNames(columns, paste0(name, "_", colnames(values) %||% seq_along(columns)))
}

# A column that is added replaces one of the same name.
tidy_table <- function(columns) {
  require_package("tibble", "tidy()")
  columns <- columns[!duplicated(names(columns), fromLast = TRUE)]
  tibble::as_tibble(lapply(columns, function(values) {
    if (is.atomic(values)) `names<-`(values, NULL) else values
  }))
}
