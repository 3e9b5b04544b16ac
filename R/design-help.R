#' The data that kernfit takes
#'
#' Every fitter reads its predictors, its response and `newdata` by these rules, in memory or from
#' [kernel_shards()]. A formula may be written in a string, as for [lm()].
#'
#' @section Columns:
#' | type | read as |
#' |---|---|
#' | numbers, `integer64`, `yearmon` and other classes of numbers | those numbers |
#' | dates and date-times | days and seconds |
#' | `difftime`, `units` | numbers in the units of the fit, or of the first shard |
#' | factors, text, logicals | levels |
#' | ordered factors | the positions of their levels |
#' | a list | objects, for [k_function()] |
#'
#' Other units are converted, and those that cannot be are an error. `integer64` is exact up to
#' 2^53. The codes that an SPSS file declares missing, as haven reads them, are missing. Censored
#' times from `survival::Surv()` are an error.
#'
#' A fit keeps its own copy of the data, so sorting or editing a data.table later leaves it alone.
#'
#' @section Weights:
#' A row of weight 0 has no effect. What other weights mean depends on the response.
#'
#' | response | weights | meaning |
#' |---|---|---|
#' | classes, logicals, or counts under `binomial()` or `poisson()` | whole numbers | so many rows |
#' | the same | with fractions | relative |
#' | proportions or rates under `binomial()` or `poisson()` | any | trials or exposures |
#' | numbers by least squares, or under another `family` | any | relative precisions |
#'
#' Where weights *count rows*, as `Freq` does in `as.data.frame(Titanic)`, the tuning, intervals and
#' tests are those of the repeated rows, at the cost of the distinct ones. `nobs()` still counts the
#' distinct rows, as for [glm()]. The scale of relative weights does not matter. So to keep whole
#' numbers relative, such as survey weights, divide them by their mean. Under a `loss`, or `noise`
#' that is correlated, weights are always relative.
#'
#' [kernel_svm()] multiplies a row's `cost` by its weight, whatever the response. A density has
#' `counts` beside its sampling `weights`.
#'
#' @section Containers:
#' * A `Matrix`, sparse or not, is made dense. It is refused if that would pass the `memory` of
#'   [kernel_control()].
#' * A `ts` or `zoo` series with no `y` is the response, and its predictor is named `time`.
#'   [kernel_ridge()] gives a `ts` its seasons.
#' * In an sf object, `.` leaves out the geometry. Name a geometry of points, as in
#'   `z ~ geometry`, to use its two coordinates. Points in `newdata` are moved to its reference
#'   system. Longitude and latitude lie on the sphere, with one bandwidth in kilometres; see
#'   [kernels]. Angles in grads, and latitude that comes first under `sf::st_axis_order()`, are
#'   converted. A Z coordinate that varies is an error; make it a column of its own.
#' * A `dist` is refused where its points would be the rows. Pass the points, or similarities with
#'   [k_precomputed()]. A density, or a regression with one response for each pair, takes the
#'   distances as numbers.
#'
#' @section Levels:
#' A level that the fit never saw is as far from every known level as they are from each other.
#' `predict()` names it in a warning. An ordered factor has no place for a level that it did not
#' declare, so that is an error.
#'
#' A response with only two of its declared classes, as in `iris[51:150, ]`, is fitted as two
#' classes. Predictions keep every declared level, and a column for each. A response is refused
#' where over 20 rows, and over half of all, are alone in their class.
#'
#' @section Text that was meant as numbers:
#' One cell such as `"n/a"` makes [read.csv()] take a whole column as text, which would be fitted as
#' levels. A warning names the column and the cell. Another points out empty cells in a response of
#' classes: write `NA` for a row with no label. Both have the class `kernfit_warning_text`.
#'
#' @examples
#' plot(kernel_smooth(Nile))
#'
#' fit <- kernel_ridge("weight ~ Time + Diet", ChickWeight[ChickWeight$Diet != 4, ])
#' predict(fit, data.frame(Time = 10, Diet = c("1", "4")))
#' @name kernfit_data
NULL
