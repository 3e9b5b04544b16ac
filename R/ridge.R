#' Kernel ridge regression
#'
#' Fits a smooth curve or surface to a number or a class, from any number of predictors. Call it as
#' you would [lm()]: the kernel, its bandwidths and the penalty are chosen from the data unless you
#' give them. Use `family` as in [glm()], `k()` [terms][kernfit_terms] for an additive model with a
#' table of coefficients, `noise` for correlated errors, and `loss` for quantiles or wild responses.
#'
#' It finds the function \eqn{b + f} that minimises
#' \deqn{\frac{\sum_i w_i (y_i - b - f(x_i))^2}{\sum_i w_i} + \lambda \|f\|^2,}{
#' sum(w (y - b - f(x))^2) / sum(w) + lambda ||f||^2,}
#' where the norm is that of a positive-definite kernel. The solution is a weighted sum of kernel
#' functions, one at each row.
#'
#' Without weights or an intercept, the coefficients are `solve(K + n * lambda * I, y)`.
#' `lambda = 0` gives the interpolant of least norm, also where `K` is singular. A matrix response
#' fits its columns together. A factor response is coded 0/1 per level, and the largest score wins.
#'
#' @section Intervals:
#' Standard errors are those of the Gaussian process whose posterior mean is the fit, with the noise
#' variance estimated as RSS / (n - df). They include the smoothing bias as a variance, so intervals
#' hold their level on average over the data rather than at each point (Nychka 1988), and widen away
#' from the data. At a sharp peak or corner they cover less. Under `"auto"` they allow for the
#' tuning. They follow a variance that changes, and prediction intervals follow skewed noise; see
#' [noise_varying()]. The approximate solvers give the same for their own model, so a `rank` that is
#' too low biases the fit in a way that the interval does not show. The t distribution has n - df
#' degrees of freedom, or Satterthwaite's where the fit nearly interpolates. With `poisson()` or
#' `binomial()`, there is a warning where the response varies more than the family allows.
#'
#' @section Classes:
#' By least squares, `type = "score"` gives the fitted indicators. `type = "prob"` gives
#' probabilities in proportion to `log(1 + exp(score / a))^b`, where `a` and `b` maximise the
#' likelihood of the rows when each is left out. The first such prediction in a session finds them,
#' which takes about as long as a fit at given settings. For two classes, `type = "response"`,
#' intervals, effects and plots are of the second's probability, while coefficients and the plots of
#' terms are of its score. A logical response is fitted as the numbers 0 and 1, as by [lm()]; make
#' it a factor for probabilities.
#'
#' @section Missing values:
#' `na.action = na.pass` keeps rows with missing predictors, in a formula's data frame. A missing
#' value becomes its column's median or commonest level, and each incomplete predictor `x` gains a
#' logical one, `is.na(x)`, so that being missing is information. Such a fit predicts incomplete
#' rows too. Rows with no response or weight are left out, as by [na.exclude()].
#'
#' @section The default call:
#' With no `kernel`, `bandwidth` or `lambda`, the kernel is chosen too, within [k_blend()].
#' * One or two predictors get the Gaussian kernel, or a Matérn one where the data are rougher, and
#'   a warp where a predictor is skewed. Beyond 1,200 rows they may get one part for fine detail and
#'   another for broad features.
#' * Three to 250 get a blend that can also take steps and follow additive effects, with a bandwidth
#'   for each predictor. More share one multiple of their spreads, in an unwarped kernel.
#' * A kernel that would leave the response's range between the rows, by 40% of that range, gives
#'   way to a rougher one.
#' * With a `rank` of centres there are no steps. With `solver = "features"`, `penalty = "coef"` or
#'   `search = "metric"`, the kernel is Gaussian, as it is when `bandwidth` or `lambda` is given.
#'
#' `criterion = "auto"` maximises the restricted likelihood, which varies less from sample to sample
#' than cross-validation does. Leave-one-out then checks `lambda`, and overrules it where a paired
#' test of the rows' errors finds a better one. `print()` says which decided. With a `family`,
#' a given `lambda`, candidates, random features, a metric or `penalty = "coef"`, `"auto"` is
#' leave-one-out, though the likelihood of a least-squares fit still proposes a blend's form. A
#' criterion that you name is the one that sets the bandwidths' scale and `lambda`.
#'
#' Under `"auto"`, `cv_error` estimates the error on new rows: it is the cross-validated error,
#' raised by how far each row moved the tuning. Under a named criterion, with shards or with a
#' learned metric it is optimistic, and `print()` says so.
#'
#' Where one or two rows make up most of the squared error, there is a warning that names them. See
#' [loss_huber()].
#'
#' `kernel = k_gaussian(), criterion = "loo"` gives one Gaussian kernel tuned by leave-one-out.
#'
#' With `k()` terms or correlated `noise`, the kernel, tuning and solver are those of
#' [kernfit_terms].
#'
#' @section Bandwidths:
#' `search` shapes the bandwidths:
#' * `"common"`: one for all predictors.
#' * `"scaled"`: one multiple of each predictor's spread.
#' * `"each"`: one per predictor, by the criterion's gradient.
#' * `"metric"`: a few directions, learned from the average outer product of the fit's gradients
#'   (Radhakrishnan and others 2024). It needs one Gaussian, Euclidean exponential, Matérn or
#'   Cauchy kernel, at most 1,000 numeric predictors and no `bandwidth`. `summary()` lists them.
#' * `"auto"`: for a blend, one per predictor, held together by a prior. For another kernel,
#'   `"scaled"`, with the predictors' ranges in place of their spreads where those do better, as for
#'   pixels. With up to 100 predictors, it takes the proportions of the bandwidths from the
#'   restricted likelihood, where that gains more than chance would.
#'
#' @section Sums and periods:
#' When `lambda` is `NULL`, each part of a sum gets a weight that is estimated, so the fit does not
#' depend on the predictors' units. `fit$kernel` has the weights written in. A written factor, even
#' `1 * k`, fixes the weights of its sum, and so does a given `lambda`. A [k_periodic()] with no
#' `period` has it estimated, starting from the peaks of a periodogram.
#'
#' Such a kernel can share the signal among its parts in many ways. The search climbs the restricted
#' likelihood from several starts and then refines by `criterion`, so it can end at a local optimum.
#' Give what you know, such as a period. To forecast, include a part for short-lived changes, or the
#' trend will follow them. On an evenly spaced series, `criterion = "reml"` is much the quickest.
#' Random features seldom draw a part of tiny weight, so `"nystrom"` approximates a sum better.
#'
#' @section Maps:
#' With one distance kernel, least squares is ordinary kriging, and `summary()` gives the
#' variogram's sill, range and nugget, also in `summary(fit)$variogram`. The range is the bandwidth,
#' and the nugget is the noise's variance. For longitude and latitude, give the kernel
#' `metric = "sphere"`, as in `k_blend(metric = "sphere")`, or name the points of an sf object, as
#' in `z ~ geometry`. `plot(fit, "se")` maps the standard error.
#'
#' @section Large data:
#' The default call takes millions of rows. Up to 5,000 it is exact. Beyond, it may approximate
#' where little is lost, and `print()` says so. [kernfit_solvers] has the methods and their sizes.
#'
#' @param formula Formula, such as `y ~ a + b`. It lists the predictors of one joint surface, so `*`
#'   and `:` mean the same as `+`. With `k()` or `(1 | id)` [terms][kernfit_terms], the fit is
#'   additive and the other terms are linear. `- 1` removes the intercept. `offset()`, and
#'   `cbind(successes, failures)` with `binomial()`, work as in [glm()].
#' @param data Data frame with the formula's variables, or [kernel_shards()].
#' @param x Numeric vector, matrix or data frame of predictors, or a time series by itself. See
#'   [kernfit_data] for the types of data.
#' @param y Numeric vector, numeric matrix or factor: the response.
#' @param weights Numeric vector of relative precisions. With classes, `binomial()` or `poisson()`,
#'   whole numbers count rows, and for a response of proportions or rates they are the trials or
#'   exposures, as in [glm()]. A row of weight 0 has no effect. See [kernfit_data].
#' @param subset Logical or numeric vector: the rows to use.
#' @param na.action Function that handles rows with missing values, as in [lm()].
#' @param offset Numeric vector, evaluated in `data` and in `newdata`: the same as an `offset()` in
#'   the formula.
#' @param ... In the formula method, the arguments from `kernel` on, by name.
#' @param kernel A positive-definite kernel, a string that names one, a list of them to choose
#'   among, or `NULL`; see the section on the default call.
#' @param bandwidth Numeric vector in the predictors' units (one value, or one per predictor),
#'   candidates from [bw_grid()], or `NULL` to choose it.
#' @param lambda Number, 0 or more; a numeric vector of candidates; or `NULL` to choose it.
#' @param intercept Logical. Whether to fit a constant that is not penalised.
#' @param family `NULL` for least squares; a family object such as [binomial()] or [poisson()], or a
#'   string that names one; or `"multinomial"`. The deviance then takes the place of the squared
#'   error, and leave-one-out is approximated by one Newton step. Its link and variance must be
#'   among R's own.
#' @param criterion String: `"auto"`, `"loo"` (leave-one-out), `"gcv"`, `"aicc"` or `"reml"`; or
#'   [cv_folds()]. `"reml"` needs least squares and `penalty = "rkhs"`. See [kernfit_fits] for
#'   duplicate rows.
#' @param penalty String: `"rkhs"` for the kernel's norm, or `"coef"` for the sum of the squared
#'   coefficients, which takes any symmetric kernel, and the solver `"direct"` or `"nystrom"`.
#' @param solver String: `"auto"`, the exact `"direct"` or `"cg"`, or the approximate `"nystrom"`,
#'   `"features"` or `"vecchia"`. See [kernfit_solvers].
#' @param rank Whole number of centres, features or neighbours (at most 3,000), or `NULL` to choose
#'   it.
#' @param search String; see the section on bandwidths.
#' @param control List from [kernel_control()].
#' @param noise `NULL`, or what is assumed of the errors, such as [noise_ar1()].
#' @param loss `NULL` for squared error, or [loss_huber()] or [loss_quantile()].
#' @return A fit of class `kernel_ridge`, with the chosen `kernel` and `lambda`, any `noise`, the
#'   `solver` that ran and the `tuning` table. See [kernfit_fits], [predict.kernfit_regression()],
#'   [plot.kernfit_regression()], [fitted.kernfit_regression()], [coef.kernel_ridge()] and
#'   [average_effects()].
#' @references
#' Nychka, D. (1988). Bayesian confidence intervals for smoothing splines. *Journal of the American
#' Statistical Association* 83, 1134-1143.
#'
#' Radhakrishnan, A., Beaglehole, D., Pandit, P. and Belkin, M. (2024). Mechanism for feature
#' learning in neural networks and backpropagation-free machine learning models. *Science* 383,
#' 1461-1467.
#' @examples
#' fit <- kernel_ridge(mpg ~ wt + hp, mtcars)
#' fit
#' predict(fit, data.frame(wt = 3, hp = 150), interval = "prediction")
#'
#' flowers <- kernel_ridge(Species ~ ., iris)
#' predict(flowers, iris[c(1, 71, 101), ], type = "prob")
#'
#' depths <- kernel_ridge(depth ~ long + lat, quakes, kernel = k_exponential(metric = "sphere"))
#' summary(depths)$variogram
#'
#' summary(kernel_ridge(mpg ~ am + k(wt), mtcars))
#' @export
kernel_ridge <- function(x, ...) UseMethod("kernel_ridge", dispatch_object(x, ...))

#' @rdname kernel_ridge
#' @export
kernel_ridge.formula <- function(formula, data, weights, subset, na.action, ..., offset) {
  kernel_ridge.default(formula_design(match.call(), environment(), "kernel_ridge"), ...)
}

#' @rdname kernel_ridge
#' @export
kernel_ridge.default <- function(
  x,
  y,
  weights = NULL,
  ...,
  kernel = NULL,
  bandwidth = NULL,
  lambda = NULL,
  intercept = TRUE,
  family = NULL,
  criterion = "auto",
  penalty = "rkhs",
  solver = "auto",
  rank = NULL,
  search = "auto",
  control = kernel_control(),
  noise = NULL,
  loss = NULL
) {
  check_dots_empty(...)
  data_source <- open_source(x, control)
  on.exit(close_source(data_source))
  x <- source_design(data_source, x, criterion, rank)
  design <- matrix_design(
    x,
    y,
    weights,
    match.call(),
    "kernel_ridge",
    kernel = kernel %||% k_gaussian(),
    control = control
  )
  model <- list(
    intercept = check_flag(intercept, "intercept") &&
      !identical(attr(design$terms, "intercept"), 0L),
    family = resolve_family(family, design),
    penalty = check_choice(penalty, "penalty", c("rkhs", "coef")),
    solver = check_choice(
      solver,
      "solver",
      c("auto", "direct", "cg", "nystrom", "features", "vecchia")
    )
  )
  if (!is_least_squares(model) && !is_multinomial(model$family)) {
    design <- drop_empty_classes(design)
  }
  design <- with_counted_weights(design, model$family, loss, noise)
  request <- list(
    bandwidth = bandwidth,
    lambda = check_lambda(lambda),
    rank = if (!is.null(rank)) check_whole(rank, "rank"),
    search = check_choice(search, "search", c("auto", "common", "scaled", "each", "metric"))
  )
  require_rows(design)
  model$chose_kernel <- if (is.null(kernel)) TRUE
  request$kernel <- kernel %||% carried_kernel(bandwidth)
  request$criterion <- ridge_criterion(criterion, model, request, design)
  model$noise <- check_noise(noise, model, design)
  fitter <- if (!is.null(design$additive) || is_correlated(noise)) mixed_fitter else joint_fitter
  if (!is.null(loss)) {
    others <- list(family = family, noise = noise)
    loss <- check_loss(loss, design, data_source, others)
    return(with_job(control, function(job) {
      fit_ridge_with_loss(loss, fitter, design, model, request, control, job)
    }))
  }
  fit_with <- fitter(data_source, design, model, request, control)
  with_job(control, function(job) {
    if (is_varying(noise)) {
      fit_with_varying_noise(noise, design, function(design) fit_with(design, job), job)
    } else {
      fit_with(design, job)
    }
  })
}

# Checks a request, and gives the function that fits a design to it.
joint_fitter <- function(data_source, design, model, request, control) {
  is_default <- is.null(c(request[["kernel"]], request$bandwidth, request$lambda, model$noise))
  kernel <- request[["kernel"]] %||% default_kernel(model, request)
  request$kernels <- lapply(as_kernel_list(kernel), place_splines, design)
  check_ridge_request(model, request, design)
  function(design, job) {
    fit <- fit_ridge(ridge_problem(data_source, design, model, request, job), control)
    if (is_default && isTRUE(request$criterion$auto)) {
      check_default_fit(fit, job)
    }
    fit
  }
}

# One prediction factorises a matrix of this size, which cannot be interrupted.
most_vecchia_rank <- 3000

check_lambda <- function(lambda) {
  if (is.null(lambda)) {
    return(NULL)
  }
  if (!is.numeric(lambda) || length(lambda) == 0 || !all(is.finite(lambda) & lambda >= 0)) {
    abort("argument", "`lambda` must be finite numbers, 0 or above, or NULL to choose it.")
  }
  unique(as.double(lambda))
}

check_ridge_kernel <- function(kernel, model, request, design) {
  if (model$penalty == "rkhs") {
    require_positive_definite(kernel, "kernel_ridge", ", or set `penalty = \"coef\"`")
  }
  if (model$solver == "vecchia" && !has_neighbours(kernel)) {
    abort(
      "kernel",
      "`solver = \"vecchia\"` finds neighbours by a distance, and `kernel` = ",
      kernel_label(kernel),
      " has none. Use a kernel such as `k_matern()`, or `solver = \"nystrom\"`."
    )
  } else if (model$solver == "features") {
    require_features(kernel)
    refuse_sphere(kernel, design, "`solver = \"features\"`")
  } else if (request$search == "metric") {
    refuse_sphere(kernel, design, "`search = \"metric\"`")
    require_metric(kernel, request$bandwidth, design)
  }
}

check_ridge_request <- function(model, request, design) {
  refuse_if <- function(wrong, ...) if (wrong) abort("argument", ...)
  lapply(request$kernels, check_ridge_kernel, model, request, design)
  refuse_if(
    !is.null(request$rank) && model$solver %in% c("direct", "cg"),
    "`rank` is not used by an exact solver. Leave it out, or use `solver = \"nystrom\"`."
  )
  refuse_if(
    model$penalty == "coef" && model$solver %in% c("cg", "features", "vecchia"),
    "`penalty = \"coef\"` needs `solver` \"direct\" or \"nystrom\"."
  )
  refuse_if(
    model$solver == "vecchia" && !is_least_squares(model),
    "`solver = \"vecchia\"` needs least squares. With a `family`, use \"cg\" or \"nystrom\"."
  )
  refuse_if(
    model$solver == "vecchia" &&
      isTRUE(min(request$rank, Inf, nrow(design$x)) > most_vecchia_rank) &&
      !is.null(request$rank),
    "`rank` may be at most ",
    format_count(most_vecchia_rank),
    " neighbours. For more, use an exact solver."
  )
  refuse_if(
    request$criterion$name == "reml" && !has_one_solve(model),
    "`criterion = \"reml\"` needs least squares and `penalty = \"rkhs\"`. Use \"loo\"."
  )
  refuse_if(
    request$search == "metric" && model$solver == "features",
    "`search = \"metric\"` has no random features. Use `solver = \"nystrom\"`."
  )
  refuse_class_offset(design, model$family)
}
