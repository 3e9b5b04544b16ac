# A ridge fit minimises sum(loss) + mu ||f||^2. `eta` is the linear predictor f(x) without the
# offset: a matrix with one column, or one for each response or class. A loss has
#   measure                 the name of its mean;
#   quadratic               whether one linear system gives the minimum. Only then is the fit linear
#                           in the response, with a restricted likelihood and gradients for tuning;
#   rows(design)            the `response`, its `weights` of mean 1, and an `eta` to `start` from;
#   value(rows, eta)        each row's weighted loss, which is Inf where `eta` is not valid;
#   derivatives(rows, eta)  for half the loss, its `gradient`, `curvature(v)`, which multiplies by
#                           its expected Hessian, and the `weights` of a diagonal one like it;
#   inverse_link(eta)       the fitted mean;
#   dispersion(design)      the variance of an average row over the loss's own, or NULL to estimate.
# A fit holds no loss, only the `family` that names it.
as_loss <- function(family) {
  if (is.null(family)) {
    squared_loss()
  } else if (!is.null(family[["loss"]])) {
    band_loss(family$loss)
  } else if (is_multinomial(family)) {
    multinomial_loss()
  } else {
    deviance_loss(family)
  }
}

is_least_squares <- function(model) is.null(model[["family"]])

# The curvature of half the loss at a typical row.
typical_precision <- function(family, design) {
  if (!is.null(family[["precision"]])) {
    return(family$precision)
  }
  loss <- as_loss(family)
  rows <- loss$rows(design)
  mean(loss$derivatives(rows, rows$start)$weights)
}

squared_loss <- function() {
  list(
    measure = "mean squared error",
    quadratic = TRUE,
    rows = function(design) {
      response <- response_less_offset(design)
      list(response = response, weights = design_weights(design), start = response)
    },
    value = function(rows, eta) rows$weights * (rows$response - eta)^2,
    derivatives = function(rows, eta) {
      diagonal_derivatives(rows$weights * (eta - rows$response), rows$weights + 0 * eta)
    },
    inverse_link = identity,
    dispersion = function(design) NULL
  )
}

diagonal_derivatives <- function(gradient, weights) {
  list(gradient = gradient, weights = weights, curvature = function(v) weights * v)
}

# The weighted least-squares problem that matches a loss at `eta`: its derivatives and `response`.
working_problem <- function(loss, rows, eta) {
  working <- loss$derivatives(rows, eta)
  working$weights <- pmax(working$weights, 1e-10 * max(working$weights, 0, na.rm = TRUE), 1e-100)
  working$response <- eta - working$gradient / working$weights
  working
}

# A loss's `rows` for only some of the design's.
loss_rows_at <- function(loss, design, rows) {
  lapply(loss$rows(design), function(values) {
    if (NROW(values) > 1) take_rows(values, rows) else values
  })
}

is_multinomial <- function(family) identical(family$family, "multinomial")

has_loss <- function(model) !is.null(model[["family"]][["loss"]])
