#' How a ridge fit is computed
#'
#' [kernel_ridge()] chooses a solver by the problem, and `print()` says which ran. Read this to
#' choose one yourself, or to know at which sizes the method changes.
#'
#' @section Solvers:
#' * `"direct"` factorises one triangle of the kernel matrix, which takes `4 * n^2` bytes. It warns
#'   where rounding may move a prediction by more than 1e-8 of the response's standard deviation.
#'   Above 1,200 rows, a matrix that has low rank to within rounding is solved at that rank.
#'   With one predictor and [k_spline()] of order up to 3, [k_exponential()] or [k_matern()], it is
#'   a Kalman smoother, whose time and memory are proportional to `n`. `"auto"` then takes it at
#'   any size, for least squares, and it tunes by the exact criterion on all the rows.
#' * `"cg"` reaches the same solution by preconditioned conjugate gradients, to a relative residual
#'   of `cg_tolerance`. It stores the triangle where `memory` allows, in half the space where
#'   accuracy does, and otherwise recomputes it at each step.
#' * `"nystrom"` is approximate. It keeps the kernel functions at `rank` rows, chosen by randomly
#'   pivoted Cholesky among three times as many drawn uniformly. It stops sooner where fewer express
#'   the whole kernel; `fit$rank` is the number used.
#' * `"features"` is approximate. It uses `rank` random Fourier features; see [kernel_features()].
#' * `"vecchia"` is approximate, and suits rough functions on many rows. It predicts each point from
#'   its `rank` nearest rows, and a few far ones that reach across a gap. Rows fade in and out of
#'   that set, so the fit has no jumps. Time and memory are proportional to `n`, and with `rank = n`
#'   it is exact. It needs least squares, rows in memory and a kernel of a distance. Where noisy
#'   rows crowd together, a chosen `rank` counts means of close rows.
#'
#' `"auto"` is exact on up to 5,000 rows, by `"direct"`. On more, it takes `"nystrom"` or
#' `"vecchia"` if that is quicker and *accurate*: its expected error in the function is within 2% of
#' an exact fit's. That margin widens to 20% as the rows near 75,000. Otherwise it takes `"cg"`, or
#' up to 12,000 rows `"direct"` where the settings are given or there is almost no noise. Beyond
#' 75,000 rows it takes the approximation that errs less, and warns if that error is 20% above an
#' exact fit's. `print()` says what ran. For an exact fit whatever its cost, name `"direct"` or
#' `"cg"`.
#'
#' With a `rank`, `"auto"` is `"nystrom"`. A `family` turns from `"direct"` to `"cg"` at 5,000 rows.
#' The multinomial is exact up to 12,000 rows, and `penalty = "coef"` up to 5,000. Where `memory`
#' cannot hold the triangle, `"cg"` stands in for `"direct"`, at a residual of 1e-9.
#'
#' With no `rank`, `"vecchia"` takes the fewest of 64, 128 and 256 neighbours that are accurate.
#' `"nystrom"` and `"features"` double it from 250 to at most 4,000, until the error falls by less
#' than 1%. These two and `"cg"` draw random numbers, so use [set.seed()] to reproduce a fit.
#'
#' @section Tuning on many rows:
#' The search starts on 500 rows, and goes on to 1,200 and 2,500, each time from its last answer.
#' With a `family` or `penalty = "coef"` it stops at 1,200. A sample cannot show fine detail, so
#' with more rows the search goes on to Vecchia's (1988) likelihood, in which a few close rows at a
#' time are predicted from their neighbours among all the rows. That step starts at 1,200 rows for
#' the default call in one or two predictors, at 5,000 for a criterion that you name, and otherwise
#' at 2,500. There is none with `"aicc"`, `groups`, candidate bandwidths, shards, or centres or
#' features that you ask for. [Terms][kernfit_terms] in one or two numbers need no sample.
#'
#' `lambda` is then checked on all the rows: by the exact criterion up to 5,000 rows or with
#' `solver = "direct"`, and otherwise by the error on rows that are held out. With a `family` and
#' 2,500 to 12,000 rows, `"auto"` scores it on a Nystrom approximation. `print()` says which.
#'
#' @section Linear and polynomial kernels:
#' These see the predictors as given. On years or time stamps, or on columns of very unequal size, a
#' kernel matrix would lose what varies to rounding. Such a fit is then solved exactly in the
#' kernel's own features, whatever `solver` is, if they are at most 500 and `rank`, and fewer than
#' the rows. A linear kernel in a sum is measured from the data's centre, which leaves an exact fit
#' as it is. Where digits are still lost, there is a warning; centre and scale the predictors.
#'
#' @references
#' Vecchia, A. V. (1988). Estimation and model identification for continuous spatial processes.
#' *Journal of the Royal Statistical Society B* 50, 297-312.
#' @name kernfit_solvers
NULL
