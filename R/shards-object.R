#' Data in pieces, for more rows than memory holds
#'
#' `kernel_shards()` stands in for `data` in the formula methods of [kernel_ridge()],
#' [kernel_smooth()] and [kernel_density()]. The fit reads one shard at a time and keeps only sums.
#' With a `cluster` in [kernel_control()], each worker reads its own shards.
#'
#' A first pass counts the rows, agrees the factors' levels and draws a sample of 40,000 rows, or
#' ten times `rank` if that is more. The rows that hold each predictor's extremes and levels are
#' added to it. Shards may be sorted, uneven or empty, and may lack levels. The sample serves tuning
#' and plots, and is all of the rows that the fit keeps. So the fit predicts without the shards, but
#' has no `fitted()`, `residuals()` or `hatvalues()`.
#'
#' @section Ridge:
#' The solver is `"nystrom"` or `"features"`. The centres come from the sample, and the solution is
#' that of all the rows. Least squares up to rank 600 takes two more passes. A higher rank, or a
#' `family`, takes one per iteration. Choosing `lambda` or `rank` takes more. Standard errors and
#' degrees of freedom are estimated from the sample.
#'
#' @section Smoothers and densities:
#' One more pass sums the rows over the cells of a grid. The fit holds each occupied cell's weight
#' and means, and the kernel interpolates between them. Cells start at 1/256 of a bandwidth,
#' for the default `tolerance`, and double until at most 500,000 are occupied. If they are a share
#' `s` of the bandwidth, the error is about `s^2 / 24` per predictor, of the density's peak or the
#' response's standard deviation, and more for kernels with a jump or a corner. A smoother also
#' moves by up to about `s` times its own standard error. `print()` gives `s`. Beyond `s = 1/2` the
#' fit is refused, which in practice limits it to two or three numeric predictors.
#'
#' A bandwidth that is searched for is chosen on the sample, and shrunk to suit all `n` rows by its
#' asymptotic rate: `n^(-1 / (4 + d))` for `d` numeric predictors, or `n^(-1 / (8 + d))` at degrees
#' 2 and 3. Detail too fine to show in the sample is missed. The best of a [bw_grid()] is used as it
#' is. [bw_neighbors()] and an offset with a `family` are refused, and a `family` has no intervals.
#'
#' @section Reading:
#' `read` must give the same rows each time. If it draws random numbers, each shard has a stream of
#' its own, which is the same in every pass and on any worker. The streams follow from R's random
#' numbers at the start of the fit, and leave those as they were.
#'
#' A column may be integer in one shard and double or `integer64` in another. Durations and `units`
#' are converted to those of the first shard. Any other change of type is an error.
#'
#' Shards are kept between passes while they fit in a quarter of `memory` (256 MiB, if that is not
#' given), or in half of a worker's, and are otherwise read again. So prefer a format that is quick
#' to read, and shards of up to about a million rows.
#'
#' Shards are dealt to the workers in turn, so every worker must be able to reach them. `read` is
#' sent as [parallel::parLapply()] would send it: write `pkg::name()` for a package's functions, and
#' export any global variables that it uses.
#'
#' Each term of the formula, `weights` and `subset` must depend on one row at a time, as `log(x)`
#' does. Others, such as `poly(x, 2)` and `x - mean(x)`, are refused by name. A factor may have at
#' most 10,000 levels. [cv_folds()] cannot have `groups`.
#'
#' @param sources Vector or list with one element per shard, such as file names or queries.
#' @param read Function of one element of `sources` that returns a data frame.
#' @return An object for a fitter's `data` argument. Nothing is read until then.
#' @examples
#' files <- replicate(3, tempfile(fileext = ".csv"))
#' for (i in 1:3) write.csv(split(iris, iris$Species)[[i]], files[i], row.names = FALSE)
#' shards <- kernel_shards(files, read.csv)
#'
#' fit <- kernel_ridge(Sepal.Length ~ Petal.Length + Species, shards, rank = 20)
#' predict(fit, data.frame(Petal.Length = 4, Species = "versicolor"))
#' kernel_density(~Petal.Length, shards)
#' unlink(files)
#' @export
kernel_shards <- function(sources, read) {
  listed <- !missing(sources) && (is.atomic(sources) || is.list(sources)) && is.null(dim(sources))
  if (!listed || length(sources) == 0) {
    abort(
      "argument",
      "`sources` must be a vector or a list with one element per shard, such as file names."
    )
  }
  if (missing(read) || !is.function(read)) {
    abort(
      "argument",
      "`read` must be a function from one of `sources` to a data frame, such as `read.csv`."
    )
  }
  structure(list(sources = sources, read = read), class = "kernfit_shards")
}

#' @export
print.kernfit_shards <- function(x, ...) {
  cat("Data in ", count_of(length(x$sources), "shard"), ", to be read by a fitter\n", sep = "")
  invisible(x)
}

# Shard i, with the `label` that messages give it and the `seed` of its reader's random numbers.
shard_item <- function(i, shards, seeds) {
  source <- shards$sources[[i]]
  name <- names(shards$sources)[i]
  if (!isTRUE(nzchar(name))) {
    name <- if (is.character(source) && length(source) == 1) source
  }
  list(
    source = source,
    number = i,
    seed = seeds[i],
    label = paste0(i, if (!is.null(name)) paste0(" (\"", name, "\")"))
  )
}

# What the formula method passes on in place of a design. `code` has the expressions for `weights`
# and `subset`.
shard_plan <- function(shards, formula, code, na_action, call, generic, response) {
  if (!generic %in% c("kernel_ridge", "kernel_smooth", "kernel_density")) {
    abort(
      "unsupported",
      "`",
      generic,
      "()` cannot read `kernel_shards()`. Give `data` as a data frame, or use `kernel_ridge()`, ",
      "`kernel_smooth()` or `kernel_density()`."
    )
  }
  structure(
    list(
      shards = shards,
      formula = formula,
      code = Filter(Negate(is.null), code),
      na_action = na_action %||% getOption("na.action", "na.omit"),
      call = call,
      generic = generic,
      response = response
    ),
    class = "kernfit_shard_plan"
  )
}

# What a store needs to turn a shard into rows. A worker lacks the caller's variables, so the
# formula takes along those that it names, unless they are so large that they must be data.
shard_reading <- function(plan, remote) {
  formula <- plan$formula
  if (remote) {
    frame <- environment(formula)
    names <- unique(unlist(lapply(c(formula, plan$code), all.names)))
    found <- mget(names, frame, inherits = TRUE, ifnotfound = list(NULL))
    wanted <- function(value) {
      !is.null(value) && !is.primitive(value) && utils::object.size(value) < 2^23
    }
    environment(formula) <- list2env(Filter(wanted, found), parent = globalenv())
  }
  list(
    read = plan$shards$read,
    generator = RNGkind(),
    formula = formula,
    code = plan$code,
    na_action = plan$na_action
  )
}
