# A kernel's parameters: its bandwidths, its periods, the weights of its multiples, and a blend's
# stretches, the weights of its second part and its trend, and any zooms that are being searched.

parameter_roles <- c("bandwidth", "period", "weight", "stretch", "steps", "broad", "trend", "zoom")
none_of_each_role <- stats::setNames(integer(length(parameter_roles)), parameter_roles)

# Replaces each by `change(role, values, index)`, where `index` holds the design columns that its
# node sees. `values` is NULL, or for the roles after those two NA, where it is left to choose.
map_parameters <- function(kernel, columns, change, index = seq_along(columns$name)) {
  if (kernel$type == "on") {
    index <- selected_columns(kernel$columns, index, columns)
  } else if (kernel$type == "multiple") {
    kernel$multiple <- change("weight", kernel$multiple, NA_integer_)
  } else if (has_bandwidth(kernel)) {
    kernel["bandwidth"] <- list(change("bandwidth", kernel$bandwidth, index))
    if (kernel$type == "periodic") {
      kernel["period"] <- list(change("period", kernel$period, index))
    }
    if (is_blend(kernel)) {
      kernel["stretch"] <- list(change("stretch", kernel$stretch %||% 1, index))
      role <- second_role(kernel)
      kernel[role] <- list(change(role, kernel[[role]], NA_integer_))
      for (role in c("trend", "zoom")[c(has_trend(kernel), length(kernel[["zoom"]]) > 0)]) {
        kernel[[role]] <- change(role, kernel[[role]], rep(NA_integer_, length(kernel[[role]])))
      }
    }
  }
  if (!is.null(kernel$parts)) {
    kernel$parts <- lapply(kernel$parts, map_parameters, columns, change, index)
  }
  kernel
}

# A table with a row per parameter: its `role`, its `node` among those with that role, its design
# `column`, and its `value` or NA. `fill` stands in for a missing bandwidth. The rows are in the
# order of `roles`, and a parameter's row is its position everywhere else, in gradients too.
kernel_parameters <- function(kernel, columns, fill = NA_real_, roles = parameter_roles) {
  if (length(fill) > 1 && length(fill) == length(columns$name)) {
    fill <- per_column(fill, seq_along(columns$name), columns)
  }
  found <- list()
  map_parameters(kernel, columns, function(role, values, index) {
    given <- values %||% if (role == "bandwidth") fill else NA_real_
    value <- if (anyNA(index)) given else per_column(given, index, columns, role)
    found[[role]] <<- c(found[[role]], list(list(index = index, value = value)))
    values
  })
  nodes <- unlist(found[roles], recursive = FALSE, use.names = FALSE)
  counts <- lengths(found[roles], use.names = FALSE)
  indices <- lapply(nodes, `[[`, "index")
  list(
    role = rep(rep(roles, counts), lengths(indices)),
    node = rep(sequence(counts), lengths(indices)),
    column = as.integer(unlist(indices)),
    value = as.double(unlist(lapply(nodes, `[[`, "value"), use.names = FALSE))
  )
}

kernel_bandwidths <- function(kernel, columns) {
  kernel_parameters(kernel, columns, roles = "bandwidth")
}

# The kernel with these `values` for the rows of its table, whose roles are `roles`.
with_parameters <- function(kernel, columns, values, roles) {
  used <- none_of_each_role
  map_parameters(kernel, columns, function(role, given, index) {
    own <- values[roles == role][used[[role]] + seq_along(index)]
    used[[role]] <<- used[[role]] + length(index)
    if (!role %in% roles || role == "period" && is.numeric(given)) {
      given
    } else {
      `names<-`(own, if (!anyNA(index)) columns$name[index])
    }
  })
}

with_bandwidths <- function(kernel, columns, values) {
  with_parameters(kernel, columns, values, rep("bandwidth", length(values)))
}

# Gives a weight that is left to choose to each part of a sum that has no written factor.
with_open_weights <- function(kernel) {
  if (is.null(kernel$parts)) {
    return(kernel)
  }
  open <- kernel$type == "sum" && !any(vapply(kernel$parts, has_written_factor, NA))
  kernel$parts <- lapply(kernel$parts, function(part) {
    part <- with_open_weights(part)
    if (open) replace(scale_kernel(part, 1), "multiple", NA_real_) else part
  })
  kernel
}

has_written_factor <- function(kernel) {
  kernel$type == "multiple" ||
    kernel$type %in% c("on", "product") && any(vapply(kernel$parts, has_written_factor, NA))
}

# Refuses a kernel that leaves to choose what only ridge regression can.
require_settled <- function(kernel) {
  lapply(kernel$parts, require_settled)
  if (is_blend(kernel) && (is.null(kernel$nu) || is.null(kernel$steps))) {
    abort(
      "argument",
      "`k_blend()` needs `nu` and `steps` here. Only `kernel_ridge()` chooses them, and only for ",
      "a blend by itself."
    )
  }
  if (kernel$type == "periodic" && is.null(kernel$period)) {
    abort(
      "argument",
      "`k_periodic()` needs its `period` here, such as 12 for months of the year. Only ",
      "`kernel_ridge()` estimates one."
    )
  }
}
