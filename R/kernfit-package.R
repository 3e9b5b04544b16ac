#' @section Which function:
#' | you would use | here |
#' |---|---|
#' | [lm()] or [glm()], but the shape is unknown | [kernel_ridge()], then [average_effects()] |
#' | the same, with a table of coefficients | [kernel_ridge()] with `k()` [terms][kernfit_terms] |
#' | [loess()] | [kernel_smooth()] |
#' | generalised least squares, or random intercepts | [noise_ar1()], [noise_groups()] |
#' | quantile or robust regression | [loss_quantile()], [loss_huber()] |
#' | a classifier | [kernel_ridge()], [kernel_svm()], [kernel_knn()] |
#' | [density()] | [kernel_density()] |
#' | [t.test()], [cor.test()] | [kernel_test()] |
#' | [prcomp()], [kmeans()] | [kernel_pca()], [spectral_cluster()] |
#'
#' @section Conditions:
#' Errors inherit from `kernfit_error`, warnings from `kernfit_warning` and messages from
#' `kernfit_message`. Each has a subclass for its cause, such as `kernfit_error_argument`,
#' `kernfit_error_data`, `kernfit_error_kernel` (the wrong kind of kernel) and
#' `kernfit_error_memory`.
#'
#' @seealso [is_nonnegative()] for the two kinds of kernel, [kernels] for the common ones,
#'   [kernel_smooth()] and [kernel_ridge()] for a fitter of each kind, [kernfit_fits] for what they
#'   return, and [kernel_control()] for threads, memory and accuracy.
#' @keywords internal
#' @useDynLib kernfit, .registration = TRUE
#' @importFrom Rcpp sourceCpp
#' @importFrom stats coef fitted formula hatvalues nobs predict residuals weights
"_PACKAGE"

.onLoad <- function(libname, pkgname) {
  process_state$loaded_in <- Sys.getpid()
  # A parallel worker loads parsnip and kernfit in either order, and never calls the constructor.
  setHook(packageEvent("parsnip", "onLoad"), function(...) register_with_parsnip())
  if (isNamespaceLoaded("parsnip")) {
    register_with_parsnip()
  }
  setHook(packageEvent("marginaleffects", "onLoad"), function(...) register_with_marginaleffects())
  if (isNamespaceLoaded("marginaleffects")) register_with_marginaleffects()
}
