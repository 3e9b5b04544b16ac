# Thin windows. A kernel whose bandwidth the package chose is marked, so that it brings the
# protection of src/smooth/protection.h wherever it is passed.

is_protected <- function(kernel) !is.null(kernel[["least_rows"]])

# A window is widened until it holds `least_rows`. The default reaches rows about four bandwidths
# away, without which a fit would jump in the middle of a gap. A compact kernel cannot be widened.
with_protection <- function(kernel, least_rows = exp(-8)) {
  compact <- any(leaf_types(kernel) %in% compact_profiles)
  replace(kernel, "least_rows", if (compact) 0 else least_rows)
}

without_protection <- function(kernel) replace(kernel, "least_rows", NULL)

protect_if_open <- function(parameters) {
  if (length(searched_rows(parameters)) > 0 || isFALSE(parameters[["given"]])) {
    kernels <- intersect(c("kernel", "scaled"), names(parameters))
    parameters[kernels] <- lapply(parameters[kernels], with_protection)
  }
  parameters
}

is_protected_smoother <- function(fit) inherits(fit, "kernel_smooth") && is_protected(fit$kernel)

# Protection changes a left-out estimate wherever the row is alone. If that changes the score by
# less than one part in the `count` of rows, which is noise, a single bandwidth is the textbook's,
# as other software finds it. `search(parameters)` gives the best evaluation, and `score(kernel)` a
# score.
search_protected <- function(parameters, search, score, count, history) {
  earlier <- history$entries
  best <- search(parameters)
  if (!is_protected(parameters$kernel) || length(searched_rows(parameters)) != 1) {
    return(best)
  }
  change <- function(score) abs(score / best$score - 1)
  effect <- change(score(without_protection(best$kernel)))
  if (!isTRUE(effect > 1e-12 && effect < 1 / count)) {
    return(best)
  }
  protected <- history$entries
  history$entries <- earlier
  textbook <- search(replace(parameters, "kernel", list(without_protection(parameters$kernel))))
  textbook$kernel <- with_protection(textbook$kernel)
  final <- score(textbook$kernel)
  if (isTRUE(change(final) < 1 / count)) {
    rescale_history(
      history,
      seq(length(earlier) + 1, length(history$entries)),
      textbook$score,
      final
    )
    return(replace(textbook, "score", final))
  }
  history$entries <- protected
  best
}

has_tails_to_fill <- function(tuned, data) {
  length(searched_rows(tuned$parameters)) > 0 &&
    sum(data$columns$kind == "numeric") == 1 &&
    isTRUE(tuned$kernel[["least_rows"]] > 0)
}

# In a curve's sparse tail, the bandwidth that suits the bulk would chase single rows. So windows
# get at least a quarter of the usual rows, up to 8, if that lowers the score by more than noise.
# `rows` has the rows in each scored row's window.
with_filled_tails <- function(tuned, data, rows, score) {
  least <- min(stats::median(rows[evenly_spaced(length(rows), 1000)]) / 4, 8)
  if (!isTRUE(least >= 2 && min(rows) < 2 * least)) {
    return(NULL)
  }
  kernel <- with_protection(tuned$kernel, least)
  filled <- score(kernel)
  if (isTRUE(filled < tuned$score * (1 - 1 / data$observations))) {
    replace(tuned, c("kernel", "score"), list(kernel, as.double(filled)))
  }
}

# Where no row is near or the leverage passes 1, the estimate is only that of the nearest rows.
# The truth may differ from it, in the end, as much as two points of a curve of variance `signal`.
variance_of_gaps <- function(support, signal) {
  leverage <- pmax(1 / support[, 1] + support[, 2], 1)
  2 * signal * (1 - support[, 3] * leverage^(-1 / 4))^2
}

# Weights are wild if their squares add up to more than this, so that the estimate is over three
# times as noisy as a single row. In a thin window that sum is at most about the leverage.
wild_variance <- 10

warn_of_wild_weights <- function(data, setting, x, support, job) {
  suspect <- which(support[, 1] > 0 & support[, 2] > wild_variance)
  if (length(suspect) == 0) {
    return(invisible())
  }
  data["family"] <- list(NULL)
  noise <- data$totals[, 1] * data$row_weight
  fits <- local_fits_anywhere(data, setting, x[suspect, , drop = FALSE], job, noise = noise)
  wild <- sum(fits$variances > wild_variance, na.rm = TRUE)
  if (wild > 0) {
    warn(
      "extrapolation",
      count_of(wild, "estimate rests", "estimates rest"),
      " on wild weights, because the polynomial reaches far beyond the few rows in its window. ",
      "Leave out `bandwidth`, so that thin windows are protected; or use a larger one, ",
      "`bw_neighbors()` or `degree = 0`."
    )
  }
}

protection_fact <- function(kernel) {
  if (is_protected(kernel)) {
    least <- kernel$least_rows
    paste0(
      "protected",
      if (least >= 1) paste(", and widened to hold", format_number(least, 2), "rows")
    )
  }
}
