# Seasons for a date that is not a series by itself (R/ridge-series.R), because it has other curves
# or groups beside it, or is one predictor of a surface. Each season is a periodic kernel. It is
# searched as a term of its own, and the fit keeps it as a part of the date's term, its *host*. So
# the fit has the terms that were written.
#
# `design$seasons` has each one's `column`, its host's `by`, and its `kernel`, whose leaf has the
# `season`'s name.

# The seasons that are worth a search, for dates that have no kernel of the user's in any term.
hinted_seasons <- function(design, family) {
  parts <- design$additive$parts
  hosts <- lapply(parts, term_columns, design)
  named <- unlist(lapply(hosts[lengths(lapply(parts, `[[`, "kernel")) > 0], `[[`, "columns"))
  of_host <- function(host) {
    dates <- Filter(function(j) is_dated(design$recipe, j), setdiff(host$columns, named))
    do.call(c, lapply(dates, date_seasons, host$by %||% integer(), design, family))
  }
  hosts <- if (is.null(parts)) list(list(columns = seq_len(ncol(design$x)))) else hosts
  unique(do.call(c, lapply(hosts, of_host)))
}

# The mean response cannot show a season that goes `by` another column, so those are all searched.
date_seasons <- function(column, by, design, family) {
  if (length(unique(design$x[, column])) < least_serial_rows) {
    return(NULL)
  }
  series <- series_changes(design, column, family, given_groups = TRUE)
  is_hinted <- function(season) {
    harmonics <- seq_len(min(most_harmonics(season, series), 3))
    length(harmonics) > 0 &&
      (length(by) > 0 || max(harmonic_powers(season, harmonics, series)$hint) > 6)
  }
  seasons <- lapply(calendar_seasons(design$recipe, column, series), c, origin = series$times[1])
  lapply(Filter(is_hinted, seasons), function(season) {
    leaf <- replace(k_periodic(period = season$period), "season", season$name)
    list(column = column, by = by, kernel = leaf)
  })
}

is_season_leaf <- function(kernel) !is.null(kernel[["season"]])

season_leaves <- function(kernel) Filter(is_season_leaf, kernel_leaves(kernel))

# The `terms`, each followed by the seasons that it is the first to host.
with_season_terms <- function(terms, design) {
  host_of <- function(season) {
    is_host <- function(term) {
      !is.null(term$open) &&
        isTRUE(season$column %in% term$columns) &&
        setequal(term$by, season$by)
    }
    Position(is_host, terms, nomatch = 0L)
  }
  hosts <- vapply(design$seasons, host_of, 0L)
  own <- lapply(which(hosts > 0), function(k) {
    season <- design$seasons[[k]]
    term <- list(columns = season$column, by = season$by, season = k)
    new_term(c(term, origin = terms[[hosts[k]]]$origin), season$kernel, design)
  })
  c(terms, own)[order(c(seq_along(terms), hosts[hosts > 0]))]
}

are_season_terms <- function(terms) lengths(lapply(terms, `[[`, "season")) > 0

# Which of `design$seasons` a search has left with no weight (`try_without_season()`).
idle_seasons <- function(tuned) {
  table <- tuned$likelihood$parameters$table
  fixed <- if (!is.null(table)) table$term[table$amplitude & !table$searched]
  unlist(lapply(tuned$problem$terms[fixed], `[[`, "season"))
}

# `fit_with(design)` fits. Where some seasons prove idle, it fits again without them.
fit_with_useful_seasons <- function(design, fit_with) {
  if (is.null(design$seasons)) {
    return(fit_with(design))
  }
  held <- holding_conditions(fit_with(design))
  idle <- held$value$searched$idle_seasons
  if (length(idle) == 0) {
    return(released(held))
  }
  design$seasons <- if (length(idle) < length(design$seasons)) design$seasons[-idle]
  fit_with_useful_seasons(design, fit_with)
}

# The sum of the `terms`' kernels, with each season inside its host's. The parameters keep their
# order.
with_hosted_seasons <- function(kernel, terms) {
  hosts <- cumsum(!are_season_terms(terms))
  if (!anyDuplicated(hosts)) {
    return(kernel)
  }
  sum_of_terms(unname(lapply(split(kernel$parts, hosts), sum_of_terms)))
}
