#' Kernel tests of equal distributions and of independence
#'
#' Tests whether groups have the same distribution, by the maximum mean discrepancy (MMD), or
#' whether two sets of variables are independent, by the Hilbert-Schmidt independence criterion
#' (HSIC). With the Gaussian kernel, enough rows reveal any difference or dependence, not only one
#' of means.
#'
#' The p-value compares the statistic with its values when the rows are permuted, so it holds its
#' level at any size. That needs rows that are exchangeable: not a time series, and not repeated
#' measurements. It is at least `1 / (permutations + 1)`. Use [set.seed()] to reproduce it.
#'
#' For two groups, MMD^2 is the squared distance between their mean embeddings. For more, it is the
#' mean of that over the pairs of groups, weighted by the products of their sizes. HSIC is
#' `sum(K * L) / n^2`, for the two centred kernel matrices. Both are the biased forms, which are
#' never negative.
#'
#' A bandwidth that is not given is each variable's spread times one multiple, at which the median
#' distance between rows that differ is 1.4 bandwidths. So units do not matter.
#'
#' All the permutations share one pass over the kernel matrix, up to 20,000 rows for MMD and 8,000
#' for HSIC. Beyond, the kernel is that of up to 500 centres, or 50 on each side for HSIC, and the
#' result says so. The test is still exact in its level.
#'
#' @param formula Formula, such as `cbind(a, b) ~ group`. If the right side is one factor, its
#'   levels are compared. Otherwise the two sides are tested for independence.
#' @param data Data frame with the formula's variables.
#' @param subset,na.action As in [lm()].
#' @param x Numeric vector, matrix or data frame.
#' @param y A factor of groups, with one value per row of `x`; a second sample with the columns of
#'   `x`; or further variables for the rows of `x`.
#' @param null String: `"same"` or `"independent"`. It may be `NULL` where `y` is a factor.
#' @param ... In the formula method, the arguments from `null` on, by name.
#' @param kernel A positive-definite kernel, or a string that names one. HSIC uses it on both sides.
#' @param bandwidth Numeric vector in the variables' units, or `NULL`. For HSIC, also a list of two,
#'   for `x` and `y`.
#' @param permutations Whole number of random permutations.
#' @param control List from [kernel_control()].
#' @return An object of class `htest`, which also has the `bandwidth` that was used.
#' @references
#' Gretton, A., Borgwardt, K. M., Rasch, M. J., Schölkopf, B. and Smola, A. (2012). A kernel
#' two-sample test. *Journal of Machine Learning Research* 13, 723-773.
#'
#' Gretton, A., Bousquet, O., Smola, A. and Schölkopf, B. (2005). Measuring statistical dependence
#' with Hilbert-Schmidt norms. *Algorithmic Learning Theory*, 63-77.
#' @examples
#' set.seed(1)
#' kernel_test(cbind(mpg, wt) ~ factor(am), mtcars)
#' x <- runif(100, -1, 1)
#' kernel_test(x, x^2 + rnorm(100, sd = 0.2), "independent")
#' @export
kernel_test <- function(x, ...) UseMethod("kernel_test", dispatch_object(x, ...))

#' @rdname kernel_test
#' @export
kernel_test.formula <- function(formula, data, subset, na.action, ...) {
  design <- formula_design(match.call(), environment(), "kernel_test")
  if (!inherits(design, "kernfit_design")) {
    abort("unsupported", "`kernel_test()` needs `data` in memory.")
  }
  refuse_offset(design)
  labels <- unique(design$recipe$columns$variable)
  right <- lapply(stats::setNames(nm = labels), decode_variable, design$recipe, design$x)
  right <- structure(
    right,
    row.names = seq_len(nrow(design$x)),
    class = c("kernfit_right_side", "data.frame")
  )
  test <- kernel_test.default(design$y, right, ...)
  joiner <- if (names(test$statistic) == "HSIC") "and" else "by"
  replace(test, "data.name", paste(design$response_name, joiner, toString(labels)))
}

#' @rdname kernel_test
#' @export
kernel_test.default <- function(
  x,
  y,
  null = NULL,
  ...,
  kernel = k_gaussian(),
  bandwidth = NULL,
  permutations = 999,
  control = kernel_control()
) {
  check_dots_empty(...)
  if (missing(y)) {
    abort("argument", "`y` is needed: the groups, a second sample, or further variables.")
  }
  name <- paste(deparse1(substitute(x), nlines = 1), "and", deparse1(substitute(y), nlines = 1))
  kernel <- as_kernel(kernel)
  require_positive_definite(kernel, "kernel_test")
  permutations <- check_whole(permutations, "permutations", highest = 1e6)
  null <- check_null(null, y)
  sides <- if (null == "same" && !is_grouping(y)) {
    stacked_samples(x, y, kernel)
  } else {
    paired_sides(x, y, kernel)
  }
  bandwidths <- rep_len(
    if (is.list(bandwidth) && !is.object(bandwidth)) bandwidth else list(bandwidth),
    2
  )
  test <- with_job(control, function(job) {
    job$stage("Permuting")
    first <- test_side(sides[[1]], kernel, bandwidths[[1]], job)
    if (null == "same") {
      discrepancy_test(first, distinct_row_ids(sides[[2]]$x), permutations, job)
    } else {
      independence_test(
        first,
        test_side(sides[[2]], kernel, bandwidths[[2]], job),
        permutations,
        job
      )
    }
  })
  # Permutations that only rounding sets apart from the data's own are ties.
  reached <- sum(test$values >= test$values[1] - test$rounding)
  structure(
    list(
      statistic = stats::setNames(max(test$values[1], 0), test$name),
      parameter = c(permutations = permutations),
      p.value = reached / (permutations + 1),
      alternative = test$alternative,
      method = paste0(
        test$method,
        if (!is.null(test$rank)) paste(", approximated at rank", test$rank)
      ),
      data.name = name,
      bandwidth = test$bandwidth
    ),
    class = "htest"
  )
}

check_null <- function(null, y) {
  implied <- if (is_grouping(y)) {
    "same"
  } else if (inherits(y, "kernfit_right_side")) {
    "independent"
  }
  if (is.null(null %||% implied)) {
    abort(
      "argument",
      "With a numeric `y`, `null` must be \"same\", for two samples of one distribution, or ",
      "\"independent\", for variables of the same rows."
    )
  }
  check_choice(null %||% implied, "null", c("same", "independent"))
}

is_grouping <- function(y) {
  y <- if (is.data.frame(y) && ncol(y) == 1) y[[1]] else y
  variable_type(y) %in% c("factor", "ordered", "logical")
}

side_design <- function(values, kernel) {
  matrix_design(values, NULL, NULL, call("kernel_test"), "kernel_test", "none", kernel)
}

# The designs of `x` and `y`, on the rows that are complete in both.
paired_sides <- function(x, y, kernel) {
  sides <- list(side_design(x, kernel), side_design(y, if (!is_grouping(y)) kernel))
  counts <- vapply(sides, `[[`, 0, "source_count")
  if (counts[1] != counts[2]) {
    abort(
      "data",
      "`y` has ",
      count_of(counts[2], "row"),
      ", but `x` has ",
      format_count(counts[1]),
      "."
    )
  }
  rows <- intersect(sides[[1]]$rows, sides[[2]]$rows)
  lapply(sides, function(side) design_subset(side, match(rows, side$rows)))
}

# The design of both samples, and which each row is from.
stacked_samples <- function(x, y, kernel) {
  if (inherits(y, "kernfit_right_side")) {
    abort("argument", "With `null = \"same\"`, the right side of `formula` must be one factor.")
  }
  design <- side_design(x, kernel)
  second <- suppressWarnings(design_newdata(design, y), classes = "kernfit_warning_levels")
  groups <- cbind(rep(1:2, c(nrow(design$x), nrow(second$x))))
  design$x <- rbind(design$x, second$x)
  design$recipe$columns$objects <- second$objects
  list(design, list(x = groups))
}

# The `spec` and `x` of a side's kernel matrix, and its `bandwidth`. The median distance is among
# rows that are chosen by their values alone, so it is the same under every permutation.
test_side <- function(design, kernel, bandwidth, job) {
  require_rows(design, 3)
  if (!is.null(bandwidth)) {
    check_bandwidth(bandwidth)
  }
  parameters <- parameter_table(kernel, bandwidth, design, "scaled")
  columns <- design$recipe$columns
  rows <- searched_rows(parameters)
  theta <- parameters$table$value
  if (length(rows) > 0) {
    x <- design$x[scored_rows(design$x, 1000), , drop = FALSE]
    wide <- 100 * typical_bandwidths(parameters)
    used <- unique(parameters$table$column[rows])
    sphere <- if (is_on_sphere(kernel, columns)) "sphere" else "euclidean"
    spread <- k_on(k_exponential(wide[match(used, parameters$table$column[rows])], sphere), used)
    distances <- -log(core_gram(kernel_spec(spread, columns), x, NULL, job))
    apart <- distances[distances > 1e-7]
    theta[rows] <- wide * if (length(apart) > 0) stats::median(apart) / sqrt(2) else 0.01
  }
  kernel <- kernel_at(parameters, theta)
  spec <- with_origin(kernel_spec(kernel, columns), linear_origin(kernel, design))
  list(spec = spec, x = design$x, bandwidth = bandwidth(kernel))
}
