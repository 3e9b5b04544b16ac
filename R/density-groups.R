# One density for each combination of levels, each with its own bandwidth. The fit's kernel has a
# bandwidth per group, and its `groups` has each row's group `of` and each group's `first` row.

is_grouped <- function(design) {
  is_conditional(design) && !any(design$recipe$columns$kind[-1] == "numeric")
}

# `settle(design, kernel, bandwidth)` chooses for one group.
settle_groups <- function(design, kernels, bandwidth, settle) {
  if (length(kernels) > 1) {
    abort("argument", "Groups share their kernel. Give one `kernel`.")
  }
  of <- distinct_row_ids(design$x[, -1, drop = FALSE])
  groups <- list(of = of, first = first_rows(of))
  labels <- group_labels(design, groups$first)
  kernel <- kernels[[1]]
  given <- group_bandwidths(bandwidth %||% kernel$bandwidth, labels, design)
  kernel["bandwidth"] <- list(NULL)
  members <- split(seq_along(of), of)
  response <- response_design(design)
  settle_one <- function(g) {
    part <- design_subset(response, members[[g]])
    if (is.numeric(given[[g]]) || min(part$x) < max(part$x)) settle(part, kernel, given[[g]])
  }
  chosen <- lapply(seq_along(labels), settle_one)
  widths <- vapply(chosen, function(one) one$kernel$bandwidth[[1]] %||% NA_real_, 0)
  kernel$bandwidth <- with_borrowed_widths(stats::setNames(widths, labels))
  multiples <- if (is_neighbor_bandwidth(bandwidth)) {
    unsplit(Map(function(one, rows) one$multiples %||% rep(1, length(rows)), chosen, members), of)
  }
  criterion <- Find(Negate(is.null), lapply(chosen, `[[`, "criterion"))
  list(
    kernel = kernel,
    groups = groups,
    warps = if (is.null(given[[1]])) lapply(chosen, function(one) one$warps[[1]]),
    multiples = multiples,
    criterion = criterion[c("name", "label")]
  )
}

group_labels <- function(design, rows) {
  decode <- function(j) as.character(decode_column(design$recipe, j, design$x[rows, j]))
  do.call(paste, c(lapply(seq_len(ncol(design$x))[-1], decode), sep = ", "))
}

# A list with each group's `bandwidth` argument.
group_bandwidths <- function(bandwidth, labels, design) {
  if (is.null(bandwidth) || is.list(bandwidth)) {
    return(rep(list(bandwidth), length(labels)))
  }
  bandwidth <- check_bandwidth(bandwidth)
  places <- if (length(bandwidth) == 1) {
    rep(1, length(labels))
  } else if (!is.null(names(bandwidth))) {
    match(labels, names(bandwidth))
  } else if (length(bandwidth) == length(labels)) {
    seq_along(labels)
  }
  if (is.null(places) || anyNA(places)) {
    abort(
      "argument",
      "`bandwidth` must be one number, or one for each of the groups ",
      list_names(labels, "\""),
      "."
    )
  }
  lapply(places, function(place) {
    unname(per_column(unname(bandwidth[place]), 1, design$recipe$columns))
  })
}

with_borrowed_widths <- function(widths) {
  if (all(is.na(widths))) {
    abort("data", "No group has two different values, so none shows a scale. Give `bandwidth`.")
  }
  if (anyNA(widths)) {
    warn(
      "rows",
      "The values in ",
      list_names(names(widths)[is.na(widths)], "\""),
      " are all equal, so the other groups' median bandwidth is used. Give `bandwidth` to choose."
    )
  }
  replace(widths, is.na(widths), stats::median(widths, na.rm = TRUE))
}

# The group of each row of `x`, or NA.
groups_of <- function(fit, x) {
  match_rows(x[, -1, drop = FALSE], fit$design$x[fit$groups$first, -1, drop = FALSE])
}

# A function from rows to their groups' mixtures.
group_mixtures <- function(fit) {
  response <- response_mixture(fit_mixture(fit))
  members <- split(seq_along(fit$groups$of), fit$groups$of)
  function(x) {
    lapply(groups_of(fit, x), function(g) {
      if (!is.na(g)) {
        mixture <- mixture_subset(response, members[[g]])
        mixture$kernel$bandwidth <- fit$kernel$bandwidth[[g]]
        mapped_mixture(mixture, fit$kernel$density_scale$warps[g])
      }
    })
  }
}

group_log_density <- function(fit, x, job, left_out) {
  values <- map_conditions(fit, x, 1, job, function(mixture, rows, job) {
    if (left_out) {
      mixture <- with_single_copies(mixture, fit$design[["counts"]][rows])
    }
    if (left_out && nrow(mixture$x) == 1) {
      return(NA)
    }
    density_in_units(mixture, x[rows, 1, drop = FALSE], job, TRUE, if (left_out) seq_along(rows))
  })
  note_no_conditions(values[, 1])
}

# One row for each group.
group_points <- function(fit) {
  count <- length(fit$groups$first)
  x <- fit$design$x[fit$groups$first, , drop = FALSE]
  list(x = x, present = seq_len(count), count = count, names = names(fit$kernel$bandwidth))
}
