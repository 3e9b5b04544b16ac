#' Kernel ridge regression and support vector machines in tidymodels
#'
#' parsnip models whose engines are [kernel_ridge()] and [kernel_svm()], for workflows, resampling
#' and tuning. What is left `NULL` is chosen inside each fit, which is usually faster and finer than
#' a grid. The fitters' other arguments, such as `kernel`, go in `parsnip::set_engine()`.
#'
#' Factors need no dummy variables, and case weights are passed on. A regression predicts
#' `"numeric"`, and for ridge `"conf_int"` and `"pred_int"`. A classification predicts `"class"` and
#' `"prob"`, and ridge fits it with `family = "multinomial"`.
#'
#' @param mode String: `"regression"` or `"classification"`.
#' @param penalty Number: the fitter's `lambda`. Or `tune::tune()`, or `NULL`.
#' @param cost Number: the fitter's `cost`. Or `tune::tune()`, or `NULL`.
#' @param bandwidth Numeric, in the predictors' units. Or `tune::tune()`, or `NULL`.
#' @param engine String: `"kernfit"`.
#' @param range Numeric: the least and greatest bandwidth to try, on the scale of `trans`. The
#'   default suits normalised predictors.
#' @param trans A transformation from the scales package, or `NULL` for none.
#' @return A parsnip model specification, or from `dial_bandwidth()` the
#'   dials parameter that tuning uses for `bandwidth`.
#' @examplesIf requireNamespace("parsnip", quietly = TRUE)
#' model <- parsnip::fit(kernel_ridge_spec(), mpg ~ wt + hp, mtcars)
#' predict(model, mtcars[1:3, ])
#' @export
kernel_ridge_spec <- function(
  mode = "regression",
  penalty = NULL,
  bandwidth = NULL,
  engine = "kernfit"
) {
  require_package("parsnip", "kernel_ridge_spec()")
  arguments <- list(penalty = rlang::enquo(penalty), bandwidth = rlang::enquo(bandwidth))
  new_parsnip_spec("kernel_ridge_spec", arguments, mode, engine, !c(missing(mode), missing(engine)))
}

#' @rdname kernel_ridge_spec
#' @export
kernel_svm_spec <- function(
  mode = "classification",
  cost = NULL,
  bandwidth = NULL,
  engine = "kernfit"
) {
  require_package("parsnip", "kernel_svm_spec()")
  arguments <- list(cost = rlang::enquo(cost), bandwidth = rlang::enquo(bandwidth))
  new_parsnip_spec("kernel_svm_spec", arguments, mode, engine, !c(missing(mode), missing(engine)))
}

new_parsnip_spec <- function(model, arguments, mode, engine, given) {
  parsnip::new_model_spec(
    model,
    args = arguments,
    eng_args = NULL,
    mode = mode,
    user_specified_mode = given[1],
    method = NULL,
    engine = engine,
    user_specified_engine = given[2]
  )
}

#' @rdname kernel_ridge_spec
#' @export
dial_bandwidth <- function(range = c(-0.5, 1.5), trans = scales::log10_trans()) {
  require_package("dials", "dial_bandwidth()")
  dials::new_quant_param(
    "double",
    range,
    c(TRUE, TRUE),
    trans = trans,
    label = c(bandwidth = "Bandwidth")
  )
}

#' @importFrom stats update
#' @export
update.kernel_ridge_spec <- function(
  object,
  parameters = NULL,
  penalty = NULL,
  bandwidth = NULL,
  fresh = FALSE,
  ...
) {
  arguments <- list(penalty = rlang::enquo(penalty), bandwidth = rlang::enquo(bandwidth))
  parsnip::update_spec(object, parameters, arguments, fresh, "kernel_ridge_spec", ...)
}

#' @export
print.kernel_ridge_spec <- function(x, ...) {
  parsnip::print_model_spec(x, desc = "Kernel Ridge")
  invisible(x)
}

#' @export
update.kernel_svm_spec <- function(
  object,
  parameters = NULL,
  cost = NULL,
  bandwidth = NULL,
  fresh = FALSE,
  ...
) {
  arguments <- list(cost = rlang::enquo(cost), bandwidth = rlang::enquo(bandwidth))
  parsnip::update_spec(object, parameters, arguments, fresh, "kernel_svm_spec", ...)
}

#' @export
print.kernel_svm_spec <- function(x, ...) {
  parsnip::print_model_spec(x, desc = "Support Vector Machine")
  invisible(x)
}

register_with_parsnip <- function() {
  register_model("kernel_ridge", c(penalty = "lambda"), list(family = "multinomial"))
  register_model("kernel_svm", c(cost = "cost"), list())
}

# `penalty` names the fitter's argument by dials' parameter. `for_classes` are further arguments.
register_model <- function(fitter, penalty, for_classes) {
  model <- paste0(fitter, "_spec")
  if (model %in% parsnip::get_from_env("models")) {
    return(invisible())
  }
  parsnip::set_new_model(model)
  for (mode in c("regression", "classification")) {
    parsnip::set_model_mode(model, mode)
    parsnip::set_model_engine(model, mode, "kernfit")
    parsnip::set_dependency(model, "kernfit", "kernfit", mode)
    fitting <- list(
      interface = "formula",
      protect = c("formula", "data", "weights"),
      func = c(pkg = "kernfit", fun = fitter),
      defaults = if (mode == "classification") for_classes else list()
    )
    parsnip::set_fit(model, mode, "kernfit", fitting)
    encoding <- list(
      predictor_indicators = "none",
      compute_intercept = FALSE,
      remove_intercept = FALSE,
      allow_sparse_x = FALSE
    )
    parsnip::set_encoding(model, mode, "kernfit", encoding)
  }
  dial <- function(package, name) list(pkg = package, fun = name)
  parsnip::set_model_arg(
    model,
    "kernfit",
    names(penalty),
    unname(penalty),
    dial("dials", names(penalty)),
    FALSE
  )
  parsnip::set_model_arg(
    model,
    "kernfit",
    "bandwidth",
    "bandwidth",
    dial("kernfit", "dial_bandwidth"),
    FALSE
  )
  register_predictions(model)
}

register_predictions <- function(model) {
  register <- function(mode, kind, post, ...) {
    arguments <- list(object = quote(object$fit), newdata = quote(new_data), ...)
    module <- list(pre = NULL, post = post, func = c(fun = "predict"), args = arguments)
    parsnip::set_pred(model, mode, "kernfit", kind, module)
  }
  plain <- function(values, object) unname(values)
  limits <- function(values, object) {
    tibble::tibble(.pred_lower = unname(values[, "lwr"]), .pred_upper = unname(values[, "upr"]))
  }
  columns <- function(values, object) tibble::as_tibble(values)
  register("regression", "numeric", NULL)
  if (model == "kernel_ridge_spec") {
    register("regression", "conf_int", limits, interval = "confidence", level = quote(level))
    register("regression", "pred_int", limits, interval = "prediction", level = quote(level))
  }
  register("classification", "class", plain, type = "class")
  register("classification", "prob", columns, type = "prob")
}
