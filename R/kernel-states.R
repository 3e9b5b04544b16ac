# A structural kernel (R/kernel-structural.R) as the states of src/structural/process.h, which
# multiply by its matrix in linear time.

# At most: two for the trend, three for the other parts, and two for each harmonic.
structural_states <- function(kernel) {
  5 + 2 * sum(lengths(lapply(kernel_seasons(kernel), `[[`, "harmonics")))
}

# What a Process of src/structural/process.h needs to know of these `times`, which are in order.
structural_places <- function(kernel, times) {
  roles <- part_roles(kernel)
  line <- kernel_leaves(kernel$parts[[2]])[[1]]
  seasons <- kernel_seasons(kernel)
  loadings <- matrix(1, length(times), 1 + sum(roles != "season"))
  loadings[, 2] <- 0
  loadings[, 3] <- (times - line$centre) / line$reach
  phases <- vapply(seasons, season_phases, times, times)
  list(
    times = times,
    loadings = loadings,
    phases = matrix(phases, length(times)),
    harmonics = lapply(seasons, function(season) as.integer(season$harmonics))
  )
}

# The Process at these `places`. Each state also has the rows of the kernel's parameter table that
# hold its `weight`, its `range` and its season's `shape`, or 0. The `errors` of `error_state()`
# follow the states that are no season's.
structural_process <- function(kernel, places, errors = NULL) {
  rows <- structural_rows(kernel)
  n_widths <- length(rows$kind) - length(kernel$parts)
  states <- lapply(seq_along(kernel$parts), function(j) {
    part <- kernel$parts[[j]]
    leaves <- kernel_leaves(part)
    own <- which(rows$part[seq_len(n_widths)] == j)
    shape <- switch(
      part$role,
      season = lapply(harmonic_shares(leaves[[1]]$cycle, leaves[[1]]$bandwidth), rep, each = 2),
      trend = list(shares = c(1, 1), slopes = 0),
      list(shares = 1, slopes = 0)
    )
    cbind(
      variances = part$multiple * shape$shares,
      rates = unname(
        (if (part$role == "trend") sqrt(3) else 1) /
          (leaves[[length(leaves)]]$bandwidth %||% Inf)
      ),
      weight = n_widths + j,
      range = max(own, 0),
      shape = if (part$role == "season") own[1] else 0,
      shape_slope = shape$slopes
    )
  })
  if (!is.null(errors)) {
    own <- c(errors$variance, errors$rate, length(rows$kind) + 1, 0, 0, 0)
    states <- append(states, list(own), ncol(places$loadings) - 1)
    places$loadings <- cbind(places$loadings, errors$loadings)
  }
  states <- do.call(rbind, states)
  c(places, lapply(stats::setNames(nm = colnames(states)), function(name) states[, name]))
}

# Runs `work(process, v)` on the times of the rows `x` and `z` together, where `v` has the `coefs`
# of `z`, and gives the rows of the result that belong to `x`.
across_times <- function(kernel, design, x, z, coefs, work) {
  column <- structural_column(kernel, design)
  times <- z[, column]
  coefs <- as.matrix(coefs)
  own <- seq_len(nrow(x))
  if (!identical(x, z)) {
    own <- length(times) + own
    times <- c(times, x[, column])
    coefs <- rbind(coefs, matrix(0, nrow(x), ncol(coefs)))
  }
  sorted <- order(times, method = "radix")
  process <- structural_process(kernel, structural_places(kernel, times[sorted]))
  found <- work(process, coefs[sorted, , drop = FALSE])
  found[order(sorted)[own], , drop = FALSE]
}

# k(x, z) coefs, in time proportional to the rows of both.
structural_times <- function(kernel, design, x, z, coefs, job) {
  across_times(kernel, design, x, z, coefs, function(process, v) {
    core_structural_times(process, v, job)
  })
}
