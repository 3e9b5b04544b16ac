#' Candidate bandwidths
#'
#' Gives a fitter a list of bandwidths to choose among, in place of its own search. A plain numeric
#' `bandwidth` would mean one per predictor.
#'
#' @param values Numeric vector, of which each value is tried for all predictors, or a matrix or
#'   data frame with a row per candidate and a column per predictor, as from [expand.grid()].
#' @return An object for a fitter's `bandwidth` argument.
#' @examples
#' fit <- kernel_ridge(dist ~ speed, cars, bandwidth = bw_grid(c(2, 8, 32, 128)), lambda = 0.01)
#' fit$tuning
#' @export
bw_grid <- function(values) {
  if (is.data.frame(values)) {
    values <- as.matrix(values)
  }
  check_bandwidth(values, "values")
  candidates <- if (is.matrix(values)) asplit(values, 1) else unname(values)
  structure(
    list(candidates = unique(lapply(unname(candidates), check_bandwidth))),
    class = "kernfit_grid"
  )
}

# What is left to choose of one kernel's bandwidths. A plan has the `slots` of `bandwidth_slots()`,
# with NA for each value that is `free`, and either `candidates` for them or a `unit` for each, of
# which a multiple is searched. `ties` lists the rounds of the search: in each, the free slots that
# share a number move together. `units` replaces the columns' spreads.
bandwidth_plan <- function(kernel, bandwidth, design, search, units = NULL) {
  columns <- design$recipe$columns
  plan <- list(
    kernel = kernel,
    columns = columns,
    slots = bandwidth_slots(kernel, columns),
    search = search
  )
  plan$free <- which(is.na(plan$slots$value))
  if (!is.null(bandwidth) && length(plan$free) == 0) {
    abort(
      "argument",
      "`bandwidth` is not used, because `kernel` = ",
      kernel_label(kernel),
      " has no bandwidth left to fill. Leave it out."
    )
  }
  filled <- function(fill) bandwidth_slots(kernel, columns, fill)$value
  if (inherits(bandwidth, "kernfit_grid")) {
    plan$candidates <- lapply(bandwidth$candidates, function(values) filled(values)[plan$free])
  } else if (!is.null(bandwidth)) {
    plan$slots$value <- filled(check_bandwidth(bandwidth))
    plan$free <- integer()
  } else if (length(plan$free) > 0) {
    plan <- plan_search(plan, units %||% column_spreads(design))
  }
  plan
}

# A plan for each of the kernels to choose among. `bandwidth` goes to those that have room for it.
bandwidth_plans <- function(kernels, bandwidth, design, search, units = NULL) {
  takes <- TRUE
  if (length(kernels) > 1) {
    open <- vapply(kernels, function(k) anyNA(bandwidth_slots(k, design$recipe$columns)$value), NA)
    takes <- open | !any(open)
  }
  Map(
    function(kernel, takes) bandwidth_plan(kernel, if (takes) bandwidth, design, search, units),
    kernels,
    takes
  )
}

# Whether these plans leave anything to choose.
has_choice <- function(plans) length(plans) > 1 || length(plans[[1]]$free) > 0

plan_search <- function(plan, spreads) {
  constant <- plan$free[spreads[plan$slots$column[plan$free]] == 0]
  plan$slots$value[constant] <- Inf
  plan$constant <- unique(plan$columns$name[plan$slots$column[constant]])
  plan$free <- setdiff(plan$free, constant)
  leaf <- plan$slots$leaf[plan$free]
  plan$unit <- spreads[plan$slots$column[plan$free]]
  if (plan$search == "common") {
    plan$unit <- sqrt(stats::ave(plan$unit^2, leaf))
  }
  rounds <- list(
    rep(1L, length(leaf)),
    match(leaf, unique(leaf)),
    if (plan$search == "each") seq_along(leaf)
  )
  plan$ties <- unique(Filter(length, rounds))
  plan
}

# The plan's kernel with these values in its free slots.
planned_kernel <- function(plan, values = numeric()) {
  with_bandwidths(plan$kernel, plan$columns, replace(plan$slots$value, plan$free, values))
}

# The names of the free slots in `fit$tuning`.
free_slot_names <- function(plan) {
  slots <- plan$slots
  if (length(slots$leaf) == 1) {
    return(rep("bandwidth", length(plan$free)))
  }
  stem <- paste0("bandwidth", if (max(0, slots$leaf) > 1) slots$leaf)
  paste0(stem, ".", plan$columns$name[slots$column])[plan$free]
}

announce_constant_columns <- function(plan) {
  if (length(plan$constant) > 0) {
    one <- length(plan$constant) == 1
    inform(
      "constant",
      list_names(plan$constant),
      if (one) " is" else " are",
      " constant, so ",
      if (one) "its" else "their",
      " bandwidth is Inf."
    )
  }
}
