# Seasons for a date that is not a series by itself (R/ridge-series.R), because it has other curves
# or groups beside it, or is one predictor of a surface. Each season that the response plainly has
# is a periodic kernel. It is searched as a term of its own, and the fit keeps it as a part of the
# date's term, its *host*. So the fit has the terms that were written.
#
# `design$seasons` has those kernels. The leaf of each has the `season`'s name.

# The seasons of the dates that have the default kernel, and no term with a kernel of the user's.
plain_seasons <- function(design, family) {
  parts <- design$additive$parts
  is_named <- lengths(lapply(parts, `[[`, "kernel")) > 0
  columns_of <- function(parts) variable_columns(design, unlist(lapply(parts, `[[`, "variables")))
  curved <- if (is.null(parts)) seq_len(ncol(design$x)) else columns_of(parts)
  dates <- Filter(
    function(j) is_dated(design$recipe, j),
    setdiff(curved, columns_of(parts[is_named]))
  )
  do.call(c, lapply(dates, date_seasons, design, family))
}

date_seasons <- function(column, design, family) {
  if (length(unique(design$x[, column])) < least_serial_rows) {
    return(NULL)
  }
  series <- series_changes(design, column, family, given_others = TRUE)
  # Chance gives a harmonic so much power about one time in 500.
  is_plain <- function(season) {
    harmonics <- seq_len(min(most_harmonics(season, series), 3))
    length(harmonics) > 0 && max(harmonic_powers(season, harmonics, series)$ratio) > 12
  }
  seasons <- lapply(calendar_seasons(design$recipe, column, series), c, origin = series$times[1])
  lapply(Filter(is_plain, seasons), function(season) {
    leaf <- replace(k_periodic(period = season$period), "season", season$name)
    list(column = column, kernel = leaf)
  })
}

is_season_leaf <- function(kernel) !is.null(kernel[["season"]])

season_leaves <- function(kernel) Filter(is_season_leaf, kernel_leaves(kernel))

# The `terms`, each followed by the seasons that it hosts. A curve for each level of a factor has a
# season for each too.
with_season_terms <- function(terms, design) {
  with_seasons <- function(host) {
    by <- host$by[design$recipe$columns$kind[host$by] != "numeric"] %||% integer()
    is_own <- function(season) !is.null(host$open) && isTRUE(season$column %in% host$columns)
    seasons <- lapply(Filter(is_own, design$seasons), function(season) {
      new_term(list(columns = season$column, by = by, is_season = TRUE), season$kernel, design)
    })
    c(list(host), seasons)
  }
  terms <- do.call(c, lapply(terms, with_seasons))
  terms[!(duplicated(terms) & are_season_terms(terms))]
}

are_season_terms <- function(terms) vapply(terms, function(term) isTRUE(term$is_season), NA)

# The sum of the `terms`' kernels, with each season inside its host's. The parameters keep their
# order.
with_hosted_seasons <- function(kernel, terms) {
  hosts <- cumsum(!are_season_terms(terms))
  if (!anyDuplicated(hosts)) {
    return(kernel)
  }
  sum_of_terms(unname(lapply(split(kernel$parts, hosts), sum_of_terms)))
}
