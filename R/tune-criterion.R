#' Cross-validation by folds or groups
#'
#' A `criterion` that leaves out several rows at a time. With `groups`, rows that belong together,
#' such as one subject's measurements or one stretch of a time series, are always left out
#' together, so that correlated errors do not pass for signal.
#'
#' Rows, or whole groups, are dealt into `v` folds at random, so use [set.seed()] to reproduce a
#' fit. With `v` or fewer groups, each group is a fold. The fit keeps the folds in
#' `fit$criterion$groups`. Where [weights count rows][kernfit_data] and there are no `groups`,
#' leave-one-out takes the place of the folds.
#'
#' @param v Whole number of folds, 2 or more, or `Inf` to leave out one group at a time.
#' @param groups One-sided formula, evaluated in the data, or a vector with one value for each of
#'   the original rows. It follows `subset` and `na.action`. `NULL` makes each row its own group.
#' @return An object for a fitter's `criterion` argument.
#' @examples
#' set.seed(1)
#' kernel_ridge(weight ~ Time, ChickWeight, criterion = cv_folds(5, groups = ~Chick))
#' @export
cv_folds <- function(v = 10, groups = NULL) {
  if (!identical(v, Inf)) {
    v <- check_whole(v, "v", lowest = 2)
  }
  one_sided <- inherits(groups, "formula") && length(groups) == 2
  if (!any(one_sided, is.null(groups), is.atomic(groups))) {
    abort("argument", "`groups` must be a one-sided formula, such as `~ id`, or a vector.")
  }
  structure(list(v = v, groups = groups), class = "kernfit_folds")
}

criterion_labels <- c(
  loo = "leave-one-out",
  gcv = "generalised cross-validation",
  aicc = "corrected AIC",
  reml = "restricted likelihood",
  lscv = "least-squares cross-validation",
  plugin = "the plug-in rule",
  normal = "the normal-reference rule"
)

# A criterion has a `name` ("folds" for `cv_folds()`), a `label` to print, and the `groups` of rows
# that are left out together, numbered from 1, or NULL where rows are left out singly. It is
# `balanced` where least squares gives a matrix response's columns one variance.
resolve_criterion <- function(criterion, design, choices = c("loo", "gcv", "aicc")) {
  # Folds would part whole rows, where a row's copies belong in every fold.
  if (
    inherits(criterion, "kernfit_folds") && is.null(criterion$groups) && !is.null(design$counts)
  ) {
    criterion <- "loo"
  }
  resolved <- if (inherits(criterion, "kernfit_folds")) {
    resolve_folds(criterion, design)
  } else {
    name <- check_choice(criterion, "criterion", choices, also = "`cv_folds()`")
    list(name = name, label = unname(criterion_labels[name]))
  }
  resolved$balanced <- if (is.matrix(design$y)) TRUE
  resolved
}

resolve_folds <- function(folds, design) {
  units <- if (is.null(folds$groups)) seq_len(nrow(design$x)) else group_ids(folds$groups, design)
  count <- max(units)
  if (count < 2) {
    abort("argument", "`groups` has only one group, so none can be left out.")
  }
  if (count > folds$v) {
    units <- sample(rep_len(seq_len(folds$v), count))[units]
  }
  grouped <- !is.null(folds$groups)
  label <- paste0(max(units), "-fold cross-validation", if (grouped) " over whole groups")
  list(name = "folds", label = label, groups = units, given_groups = grouped)
}

group_ids <- function(groups, design) {
  columns <- if (inherits(groups, "formula")) {
    evaluate_in_data(
      stats::model.frame(groups, design$source, na.action = NULL),
      "`groups`",
      "data"
    )
  } else {
    list(groups)
  }
  if (length(columns) == 0 || any(lengths(columns) != design$source_count)) {
    abort(
      "argument",
      "`groups` needs one value for each of the ",
      count_of(design$source_count, "row"),
      "."
    )
  }
  codes <- do.call(cbind, lapply(columns, function(values) xtfrm(factor(values[design$rows]))))
  if (anyNA(codes)) {
    abort("data", "`groups` has missing values. Give every row a group.")
  }
  distinct_row_ids(codes)
}

# GCV (Craven and Wahba 1979), or the exponential of the corrected AIC (Hurvich, Simonoff and Tsai
# 1998) less its constant. Other criteria have the `error` itself as their score.
penalised_error <- function(error, df, count, criterion) {
  switch(
    criterion,
    gcv = error / (1 - df / count)^2,
    aicc = if (df + 2 < count) error * exp(2 * (df + 1) / (count - df - 2)) else Inf,
    error
  )
}

# What stands for a criterion in `fit$tuning`.
criterion_tag <- function(criterion) {
  paste0(criterion$name, if (criterion$name != "folds" && !is.null(criterion$groups)) ", grouped")
}
