#' Kernel ridge regression
#'
#' Fits a smooth curve or surface to a number or a class, from any number of predictors. Call it as
#' you would [lm()]: the kernel, its bandwidths, the penalty and the [noise][noise_constant()] are
#' chosen from the data unless you give them. Use `family` as in [glm()], `k()`
#' [terms][kernfit_terms] for an additive model with a table of coefficients, and `loss` for
#' quantiles.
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
#' from the data. At a sharp peak or corner they cover less. Under `"auto"`, on up to 5,000 rows,
#' they include the uncertainty of the tuning values (Kass and Steffey 1989). They follow a variance
#' that changes, and prediction intervals follow skewed noise; see [noise_varying()]. The
#' approximate solvers give the same for their own model, so a `rank` that is too low biases the fit
#' in a way that the interval does not show. The t distribution has n - df degrees of freedom, or
#' Satterthwaite's where the fit nearly interpolates, or for a time series n less the linear
#' coefficients; under correlated errors it has fewer. Where a response varies more than `poisson()`
#' or `binomial()` allows, a tuned fit uses its dispersion. At given settings, or with
#' `noise_constant()`, there is a warning instead.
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
#' With no `kernel`, `bandwidth` or `lambda`, the kernel is chosen too: within [k_blend()], or for a
#' time series as below.
#' * One or two predictors get the Gaussian kernel, or a Matérn one where the data are rougher.
#' Where
#'   the evidence is for it, the bandwidth varies along a predictor, to follow a peak, a step or a
#'   skew. Beyond 1,200 rows they may get one part for fine detail and
#'   another for broad features.
#' * Three or more get a blend that can also take steps and follow additive effects, with a
#'   bandwidth for each predictor. Beyond 250 predictors, only the 250 most promising have their
#'   own, and on many rows there are no steps or warps.
#' * A trend that the data show goes on beyond them, and intervals widen with the distance.
#' * A geometry's coordinates share one bandwidth and have no warp, unless the evidence for more is
#'   strong.
#' * A kernel that would leave the response's range between the rows, by 40% of that range, gives
#'   way to a rougher one.
#' * With a `rank` of centres there are no steps. With `solver = "features"`, `penalty = "coef"` or
#'   `search = "metric"`, the kernel is Gaussian, as it is when `bandwidth` or `lambda` is given.
#'
#' `criterion = "auto"` maximises the marginal (restricted) likelihood under a weak prior. That
#' varies less from sample to sample than cross-validation does. With a `family`, the likelihood is
#' approximated by expectation propagation (Minka 2001). For one surface by least squares,
#' leave-one-out then checks `lambda`, and overrules it where a paired test of the rows' errors
#' finds a better one. `print()` says which decided. With a given `lambda`, candidate bandwidths,
#' random features, a metric or `penalty = "coef"`, `"auto"` is leave-one-out.
#'
#' If you name a criterion, the likelihood still finds the kernel's form and proportions, and your
#' criterion sets the bandwidths' scale and `lambda`; with several terms or correlated `noise`, only
#' `lambda`. `"reml"` is the likelihood without the prior.
#'
#' Under `"auto"`, `cv_error` estimates the error on new rows: it is the cross-validated error,
#' raised by how far each row moved the tuning. Under a named criterion, with shards or with a
#' learned metric it is optimistic, and `print()` says so.
#'
#' The [noise][noise_constant()] is chosen too: wild responses count less, and repeated measures or
#' correlated errors are not taken for detail. A factor with a level for each row is left out.
#'
#' `kernel = k_gaussian(), criterion = "loo", noise = noise_constant()` gives one Gaussian kernel
#' tuned by leave-one-out.
#'
#' A `k()` [term][kernfit_terms] has the same default as a joint surface of its variables, so
#' `y ~ x` and `y ~ k(x)` give one fit.
#'
#' @section Time series:
#' A `ts` gets a kernel that is a sum: a straight line, a trend whose
#' slope changes, a level that wanders, short-lived swings, and a season at its frequency, or at
#' each period of an `msts`. A season has any shape, which may drift slowly. `predict(n.ahead = )`
#' and `plot(n.ahead = )` forecast. The time is proportional to the rows, and the solver is exact.
#'
#' So does a `Date` or `POSIXct` that is the only predictor, or the only `k()` term beside linear
#' ones, as in `y ~ k(date) + price`. It may have a daily, a weekly and a yearly season, wherever
#' the data span about two cycles. Times may be uneven or tied, and may have gaps. Days and weeks
#' follow summer time if the response does, in the column's time zone or else the session's.
#'
#' The swings and each season stay only where the likelihood is clearly higher with them. `print()`
#' names the seasons, and `summary()` gives each part's size and how long it lasts. The swings
#' become the [noise][noise_constant()], so the curve is the rest. A hundred rows seldom tell them
#' from the level, and the curve then follows them. `bandwidth(fit)` is the trend's.
#' A yearly `ts` and dates with no steady season are also fitted as plain numbers are, and that fit
#' is kept unless the series wanders, or a drifting season predicts it better.
#'
#' A quantile's forecast leaves out the doubt about the trend. For bounds on future values, use
#' `interval = "prediction"`.
#'
#' The parts add up, so for a season that grows with the level, fit the logarithm or use a `family`
#' with a log link. Beside other `k()` terms, groups or a `by`, or in a surface such as
#' `y ~ date + store`, a date has the curve of any other number. Each season that the likelihood
#' supports is added to that as a [k_periodic()] kernel, which neither drifts nor follows summer
#' time. There are no seasons with a named `criterion` or `search`, an approximate `solver`, or
#' shards. For other periods, see the section on sums.
#'
#' @section Bandwidths:
#' `search` shapes the bandwidths:
#' * `"common"`: one for all predictors.
#' * `"scaled"`: one multiple of each predictor's spread.
#' * `"each"`: one per predictor, by the criterion's gradient.
#' * `"metric"`: a few directions, learned from the average outer product of the fit's gradients
#'   (Radhakrishnan and others 2024). It needs one Gaussian, Euclidean exponential, Matérn or
#'   Cauchy kernel, at most 1,000 numeric predictors and no `bandwidth`. `summary()` lists them.
#' * `"auto"`: one per predictor, held together by a prior, which lets a few go their own way. In a
#'   kernel that you name, the prior is about the predictors' ranges in place of their spreads where
#'   those do better, as for pixels.
#'
#' @section Sums and periods:
#' When `lambda` is `NULL`, each part of a sum gets a weight that is estimated, so the fit does not
#' depend on the predictors' units. `fit$kernel` has the weights written in. A written factor, even
#' `1 * k`, fixes the weights of its sum, and so does a given `lambda`. A [k_periodic()] with no
#' `period` has it estimated, starting from the peaks of a periodogram.
#'
#' Such a kernel can share the signal among its parts in many ways. The search maximises the
#' likelihood from several starts, so it can end at a local optimum.
#' Give what you know, such as a period. To forecast, include a part for short-lived changes, or the
#' trend will follow them. An evenly spaced series is much the quickest to tune.
#' Random features seldom draw a part of tiny weight, so `"nystrom"` approximates a sum better.
#'
#' @section Maps:
#' With one distance kernel, least squares is ordinary kriging, and `summary()` gives the
#' variogram's sill, range and nugget, also in `summary(fit)$variogram`. The range is the bandwidth,
#' and the nugget is the noise's variance. For longitude and latitude, give the kernel
#' `metric = "sphere"`, as in `k_blend(metric = "sphere")`, or name the points of an sf object, as
#' in `z ~ geometry`. `plot(fit, "se")` maps the standard error.
#'
#' Beside other terms, as in `z ~ height + k(x, y)`, the variogram is that of the term in two
#' coordinates, as in universal kriging. A kernel with a warp or a second part has none.
#'
#' The data show a sill only if some rows are too far apart to be correlated. Where under 5% of the
#' pairs have a correlation below 5%, `summary()` says that the sill and the range are not
#' identified, and `$variogram$identified` is `FALSE`. Its numbers still reproduce the fit, but both
#' could be much larger, with nearly the same predictions. A covariate or a linear trend may help.
#'
#' @section Large data:
#' The default call takes millions of rows. Up to 5,000 it is exact. Beyond, it may approximate
#' where little is lost, and `print()` says so. [kernfit_solvers] has the methods and their sizes.
#'
#' @eval exclusions_section()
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
#'   among R's own. An inverse link that gives impossible means is an error; use the log link.
#' @param criterion String: `"auto"`, `"loo"` (leave-one-out), `"gcv"`, `"aicc"` or `"reml"`; or
#'   [cv_folds()]. See [kernfit_fits] for duplicate rows.
#' @param penalty String: `"rkhs"` for the kernel's norm, or `"coef"` for the sum of the squared
#'   coefficients, which takes any symmetric kernel, and the solver `"direct"` or `"nystrom"`.
#' @param solver String: `"auto"`, the exact `"direct"` or `"cg"`, or the approximate `"nystrom"`,
#'   `"features"` or `"vecchia"`. See [kernfit_solvers].
#' @param rank Whole number of centres, features or neighbours (at most 3,000), or `NULL` to choose
#'   it.
#' @param search String; see the section on bandwidths.
#' @param control List from [kernel_control()].
#' @param noise `NULL` to choose it, or what is assumed of the errors, such as [noise_constant()].
#' @param loss `NULL` for squared error, or [loss_huber()] or [loss_quantile()].
#' @return A fit of class `kernel_ridge`, with the chosen `kernel` and `lambda`, any `noise`, the
#'   `solver` that ran and the `tuning` table. See [kernfit_fits], [predict.kernfit_regression()],
#'   [plot.kernfit_regression()], [fitted.kernfit_regression()], [coef.kernel_ridge()] and
#'   [average_effects()].
#' @references
#' Kass, R. E. and Steffey, D. (1989). Approximate Bayesian inference in conditionally independent
#' hierarchical models. *Journal of the American Statistical Association* 84, 717-726.
#'
#' Minka, T. P. (2001). Expectation propagation for approximate Bayesian inference. *Uncertainty in
#' Artificial Intelligence* 17, 362-369.
#'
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
  x <- if (is_sharded(data_source)) source_design(data_source, x, criterion, rank) else x
  design <- matrix_design(
    x,
    y,
    weights,
    match.call(),
    "kernel_ridge",
    kernel = kernel %||% k_blend(),
    control = control
  )
  model <- list(
    intercept = check_flag(intercept, "intercept") &&
      !identical(attr(design$terms, "intercept"), 0L),
    family = if (!is.null(family)) resolve_family(family, design),
    penalty = check_choice(penalty, "penalty", c("rkhs", "coef")),
    solver = check_choice(
      solver,
      "solver",
      c("auto", "direct", "cg", "nystrom", "features", "vecchia")
    )
  )
  model$rank <- model$asked_rank <- check_rank(rank, model$solver, design)
  noise <- check_noise(noise)
  model$noise <- if (!is_chosen(noise)) noise
  model$chose_kernel <- if (is.null(kernel)) TRUE
  design <- ridge_design(design, model, loss)
  request <- list(
    bandwidth = bandwidth,
    lambda = check_lambda(lambda),
    search = check_choice(search, "search", c("auto", "common", "scaled", "each", "metric"))
  )
  request$criterion <- ridge_criterion(criterion, model, request, design)
  request$asked_criterion <- criterion
  refuse_exclusions(options_in_use(design, model, request, loss))
  check_noise_response(model$noise, model$family, design)
  loss <- if (!is.null(loss)) check_loss(loss, design, data_source)
  request <- with_kernels(request, kernel %||% carried_kernel(bandwidth), model, design)
  model$integrates_groups <- request$kernels[[1]][["integrates_groups"]]
  structural <- series_kernel(design, model, request)
  design$seasons <- if (is.null(structural)) other_seasons(design, model, request)
  with_job(control, function(job) {
    # A loss or a noise refits with other working rows. A `warm` search starts from the last answer.
    start <- NULL
    fit_rows <- function(design, model, request, warm = TRUE) {
      problem <- ridge_problem(design, model, request, job, if (is.null(loss)) data_source)
      fit <- fit_ridge(problem, control, if (warm && is.null(request$lambda)) start)
      start <<- if (is.null(request$lambda)) attr(fit, "start")
      `attr<-`(fit, "start", NULL)
    }
    fit_with <- function(design, request) {
      start <<- NULL
      if (!is.null(loss)) {
        fit_ridge_with_loss(loss, fit_rows, design, model, request, job)
      } else {
        fit_ridge_with_noise(noise, fit_rows, design, model, request, job)
      }
    }
    if (is.null(structural)) {
      fit_with_useful_seasons(design, function(design) fit_with(design, request))
    } else {
      fit_series(structural, request, design, function(request) fit_with(design, request))
    }
  })
}

# The design with its counts and its errors' correlation. A `rho` of 0 is no correlation at all.
ridge_design <- function(design, model, loss) {
  if (!is_least_squares(model) && !is_multinomial(model$family)) {
    design <- drop_empty_classes(design)
  }
  refuse_class_offset(design, model$family)
  noise <- correlated_part(model$noise)
  if (!is.null(noise)) {
    correlated <- with_correlation(design, noise)
    design <- if (isTRUE(noise$rho == 0)) design else correlated
  }
  design <- with_counted_weights(design, model$family, loss, if (is_least_squares(model)) noise)
  require_rows(design)
  design
}

# The request with its `kernels` to choose among, each of which serves the terms that name none.
with_kernels <- function(request, kernel, model, design) {
  columns <- design$recipe$columns
  widths <- if (is_kernel(kernel) && !is.null(kernel[["terms"]])) {
    kernel_bandwidths(kernel, columns)$value
  }
  # The kernel that `bandwidth(fit)` carries keeps its seasons' own bandwidths.
  open <- if (sum(is.na(widths)) == length(request$bandwidth)) {
    is.na(widths)
  } else {
    !logical(length(widths))
  }
  if (is.numeric(request$bandwidth) && sum(open) == length(request$bandwidth)) {
    # One variable may be in several terms, so a fit's bandwidths go by their order.
    widths[open] <- check_bandwidth(request$bandwidth)
    kernel <- with_bandwidths(kernel, columns, widths)
    request["bandwidth"] <- list(NULL)
  }
  request$kernels <- as_kernel_list(kernel %||% default_kernel(model, request))
  own <- Filter(length, lapply(design$additive$parts, `[[`, "kernel"))
  lapply(c(request$kernels, own), check_ridge_kernel, model, request, design)
  request
}

# Random features and a penalty on the coefficients have no likelihood of their own to choose a form
# by, and a few centres cannot express steps.
default_kernel <- function(model, request) {
  is_gaussian <- c(
    !is.null(c(request$bandwidth, request$lambda)),
    model$solver == "features",
    model$penalty == "coef",
    request$search == "metric"
  )
  by_centres <- !is.null(model$rank) && model$solver != "vecchia"
  if (any(is_gaussian)) k_gaussian() else k_blend(steps = if (by_centres) 0)
}
