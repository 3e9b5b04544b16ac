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
#' 2^53.
#'
#' @section Containers:
#' * A `Matrix`, sparse or not, is made dense. It is refused if that would pass the `memory` of
#'   [kernel_control()].
#' * A `ts` or `zoo` series with no `y` is the response, and its predictor is named `time`.
#' * In an sf object, `.` leaves out the geometry. Name a geometry of points, as in
#'   `z ~ geometry`, to use its two coordinates. Points in `newdata` are moved to its reference
#'   system. Longitude and latitude lie on the sphere, with one bandwidth in kilometres; see
#'   [kernels].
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
#' classes. Predictions keep every declared level, and a column for each.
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
