#' Use emmeans and marginaleffects
#'
#' Both packages work on a formula's fit from [kernel_ridge()] or [kernel_smooth()], of one numeric
#' response or two classes. They read the data from where the fit's call found them.
#'
#' emmeans gets the fit at its reference grid, on the link's scale, and the joint errors of those
#' values. The grid may have at most 5,000 rows.
#'
#' Loading both packages adds the two classes to the option `marginaleffects_model_classes`.
#' marginaleffects differentiates in a fit's parameters, and takes time in proportion to them. For
#' ridge they are the coefficients at up to 1,000 centres, and its standard errors leave out any of
#' the posterior that those cannot express. For a smoother they are the distinct rows, of which
#' there may be 1,000; with more, pass `vcov = FALSE`. Neither package moves its intervals to allow
#' for bias, as [average_effects()] does.
#'
#' @examplesIf requireNamespace("emmeans", quietly = TRUE)
#' fit <- kernel_ridge(len ~ supp + k(dose), ToothGrowth)
#' emmeans::emmeans(fit, pairwise ~ supp)
#' @name kernfit_margins
NULL

#' @exportS3Method emmeans::recover_data
recover_data.kernfit_regression <- function(object, ...) {
  object <- upgrade_fit(object)
  emmeans::recover_data(object$call, stats::delete.response(terms(object)), object$na.action, ...)
}

# The values at the grid are themselves the parameters. emmeans adds any offset.
#' @exportS3Method emmeans::emm_basis
emm_basis.kernfit_regression <- function(object, trms, xlev, grid, ...) {
  fit <- questioned_fit(object, "emmeans")
  with_fit_job(fit, function(job) {
    points <- design_newdata(fit$design, grid, job)
    require_joint_rows(points$count)
    found <- covariances_of(fit, list(list(x = points$x)), job)
    list(
      X = diag(points$count)[, points$present, drop = FALSE],
      bhat = take_last_column(estimate_at(fit, points$x, job)),
      nbasis = matrix(NA),
      V = found$covariances[[1]],
      dffun = `environment<-`(function(k, dfargs) dfargs$df, baseenv()),
      dfargs = list(df = found$df),
      misc = if (!is_least_squares(fit)) emmeans::.std.link.labels(fit$family, list()) else list()
    )
  })
}
