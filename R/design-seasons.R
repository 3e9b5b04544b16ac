# The seasons that a design's time could have. A *season* has
#   name, label   for `print()`;
#   period        in the time's own units, counted from an `origin`;
#   clock         "even"; "local", which follows summer time in a `zone`; or "months", in which
#                 every month is a twelfth of a year;
#   harmonics     the multiples of its frequency that it may use.
# One of the calendar also has the `seconds` in a unit of time.

# The one column that is a series' time: that of a `ts`, or of dates that are the only predictor or
# the only `k()` term. NULL where there is none.
series_column <- function(design) {
  parts <- design$additive$parts
  column <- if (is.null(design$additive)) {
    seq_len(ncol(design$x))
  } else if (length(parts) == 1 && is.null(parts[[1]]$kernel) && length(parts[[1]]$by) == 0) {
    variable_columns(design, parts[[1]]$variables)
  }
  if (length(column) == 1 && (is_dated(design$recipe, column) || !is.null(design$tsp))) {
    column
  }
}

is_dated <- function(recipe, column) {
  column_variable(recipe, column)$type %in% c("date", "date-time")
}

# The periods of a `ts` or an `msts`, in units of its time.
series_periods <- function(x) {
  steps <- attr(x, "msts") %||% stats::frequency(x)
  sort(unique(steps[steps >= 2])) / stats::frequency(x)
}

# The share of its present cycle that a season has run at each time.
season_phases <- function(season, times) {
  cycles <- season_cycles(season, times)
  cycles - floor(cycles)
}

# How many of a season's cycles have passed at each time.
season_cycles <- function(season, times) {
  even <- (times - season$origin) / season$period
  cycles <- switch(
    season$clock,
    even = even,
    local = (wall_seconds(times, season$zone) - season$origin) / season$period,
    months = calendar_months(times * season$seconds, season$zone) / 12
  )
  # R's calendar ends some billion years away.
  if (anyNA(cycles)) ifelse(is.na(cycles), even, cycles) else cycles
}

# The seconds since 1970 that a clock in the `zone` shows.
wall_seconds <- function(seconds, zone) {
  shown <- as.POSIXlt(.POSIXct(seconds, zone))
  86400 * as.double(as.Date(shown)) + 3600 * shown$hour + 60 * shown$min + shown$sec
}

# The months since 1900, with the share that has passed of the last.
calendar_months <- function(seconds, zone) {
  shown <- as.POSIXlt(.POSIXct(seconds, zone))
  days <- shown$mday - 1 + (shown$hour + (shown$min + shown$sec / 60) / 60) / 24
  12 * shown$year + shown$mon + days / month_length(shown$year + 1900, shown$mon)
}

# `month` runs from 0 to 11.
month_length <- function(year, month) {
  is_leap <- year %% 4 == 0 & (year %% 100 != 0 | year %% 400 == 0)
  c(31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)[month + 1] + (month == 1 & is_leap)
}

# A date has no zone. One that is "" is the session's, as everywhere in R.
column_zone <- function(recipe, column) {
  variable <- column_variable(recipe, column)
  if (variable$type == "date") "UTC" else variable$zone[1] %||% ""
}

# The seasons that the times are long and fine enough to show, from the shortest.
candidate_seasons <- function(design, column, family) {
  series <- series_changes(design, column, family)
  times <- series$times
  seasons <- if (!is.null(design$tsp)) {
    lapply(design$periods, stated_season, design$tsp[3])
  } else {
    calendar_seasons(design$recipe, column, series)
  }
  seasons <- lapply(seasons, c, origin = times[1])
  most <- vapply(seasons, most_harmonics, 0, series)
  if (!any(most > 0)) {
    return(list())
  }
  seasons <- seasons[most > 0]
  most <- most[most > 0]
  found <- lapply(seq_along(seasons), function(k) {
    own_harmonics(seasons[[k]], most[k], seasons[seq_len(k - 1)])
  })
  with_harmonics(with_likelier_clock(seasons, found, series), found, series)
}

# The distinct `times` in order, their usual `step`, and the response's `changes` into each. Changes
# are free of the trend. They are clipped lest one wild row hide a season, and tapered lest the two
# ends pass for one. `given_groups`, they are also free of the effects of factors, and of
# numbers with few values.
series_changes <- function(design, column, family, given_groups = FALSE) {
  y <- as_loss(family)$rows(design)$start
  y <- cbind(y[, ncol(y)] - c(design$offset %||% 0) * is.null(family))
  for (other in seq_len(ncol(design$x) * given_groups)[-column]) {
    y <- without_group_means(y, design$x[, other], design$recipe$columns$kind[other])
  }
  sorted <- order(design$x[, column], y)
  opens <- starts_of_runs(design$x[sorted, column])
  times <- design$x[sorted[opens], column]
  means <- pool_rows(
    y[sorted, , drop = FALSE],
    design_weights(design)[sorted],
    cumsum(opens),
    opens
  )$y
  changes <- c(0, diff(c(means)))
  ends <- stats::quantile(changes, c(0.005, 0.995), names = FALSE)
  changes <- pmin(pmax(changes, ends[1]), ends[2])
  list(
    times = times,
    step = stats::median(diff(times)),
    changes = stats::spec.taper(changes - mean(changes), 0.05)
  )
}

# Levels of a few rows each would leave nothing of `y`.
without_group_means <- function(y, values, kind) {
  ids <- match(values, unique(values))
  most <- min(length(ids) / 3, if (kind == "numeric") 31)
  if (max(ids) > most) y else y - (c(rowsum(y, ids)) / tabulate(ids))[ids]
}

stated_season <- function(period, frequency) {
  steps <- format_number(period * frequency, 6)
  list(
    name = paste("every", steps, "steps"),
    label = paste("season of", steps),
    period = period,
    clock = "even",
    least_cycles = 1.5
  )
}

# Monthly dates fall on every day of the week in turn, but say nothing of a week.
calendar_seasons <- function(recipe, column, series) {
  seconds <- recipe$columns$seconds[column]
  day <- 86400 / seconds
  is_monthly <- series$step >= 28 * day
  season <- function(name, days, clock = "even") {
    list(
      name = name,
      label = paste(name, "season"),
      period = days * day,
      clock = clock,
      zone = column_zone(recipe, column),
      seconds = seconds,
      least_cycles = 1.9
    )
  }
  c(
    if (!is_monthly) list(season("daily", 1), season("weekly", 7)),
    list(season("yearly", 365.2425, if (is_monthly) "months" else "even"))
  )
}

# The highest harmonic that the times can show, or 0. Even steps show up to half as many as a cycle
# has, and uneven ones as many as their phases allow.
most_harmonics <- function(season, series) {
  times <- series$times
  if (times[length(times)] - times[1] + series$step < season$least_cycles * season$period) {
    return(0)
  }
  n_phases <- function(clock) {
    some <- times[scattered(length(times), 2000)]
    cycles <- season_cycles(replace(season, "clock", clock), some)
    length(unique(round(cycles * phase_bins) %% phase_bins))
  }
  phases <- min(n_phases(season$clock), if (follows_the_clock(season)) n_phases("local"))
  shown <- if (phases > 1 && is_evenly_spaced(times)) {
    # Months differ in length.
    season$period / series$step / 2 + if (season$clock == "months") 0.25 else 1e-6
  } else {
    min(phases / 2, length(times) / 10)
  }
  floor(min(shown, if (season$name == "yearly") most_yearly_harmonics else most_season_harmonics))
}

# Every usual number of steps in a day, a week or a year divides this.
phase_bins <- 20160

follows_the_clock <- function(season) {
  season$name %in% c("daily", "weekly") && season$seconds == 1 && !season$zone %in% c("UTC", "GMT")
}

# The seventh harmonic of a week is the first of a day, and belongs to that `shorter` season.
own_harmonics <- function(season, most, shorter) {
  is_shared <- function(j) {
    multiples <- j * vapply(shorter, `[[`, 0, "period") / season$period
    any(abs(multiples - round(multiples)) < 1e-6 & multiples > 0.5)
  }
  Filter(Negate(is_shared), seq_len(most))
}

# The periodogram of the changes at each of the `harmonics`, as their `power`, and that over what
# chance gives there, as their `ratio`. The series is folded onto two cycles, whose odd harmonics
# lie between the season's and so show the noise. The changes of independent noise have far less
# power at the lowest harmonics than above them, which only the more liberal `hint` allows for.
harmonic_powers <- function(season, harmonics, series) {
  bins <- round(season_cycles(season, series$times) * phase_bins) %% (2 * phase_bins) + 1
  folded <- numeric(2 * phase_bins)
  folded[unique(bins)] <- rowsum(series$changes, bins, reorder = FALSE)
  spectrum <- Mod(stats::fft(folded))^2
  between <- spectrum[2 * seq_len(max(harmonics) + 10)]
  chance <- stats::runmed(between, 11, endrule = "constant")[harmonics] / log(2)
  power <- spectrum[2 * harmonics + 1]
  over <- function(chance) power / pmax(chance, 1e-12 * max(spectrum), 1e-300)
  rising <- stats::median(between[1:11] / (1:11 - 0.5)^2) * harmonics^2 / log(2)
  list(power = power, ratio = over(chance), hint = over(pmin(chance, rising)))
}

# People follow summer time, and the sun does not. The clock under which the days and weeks repeat
# more closely serves both.
with_likelier_clock <- function(seasons, harmonics, series) {
  own <- which(vapply(seasons, follows_the_clock, NA))
  local <- lapply(seasons[own], replace, "clock", "local")
  power <- function(seasons) {
    sum(unlist(Map(function(...) harmonic_powers(..., series)$power, seasons, harmonics[own])))
  }
  if (power(local) > (1 + 1e-9) * power(seasons[own])) replace(seasons, own, local) else seasons
}

# A harmonic costs two states, and a row costs the square of those. So beyond its first few, a
# season keeps only the harmonics that stand out, alone or in a run, and the series only its best.
with_harmonics <- function(seasons, harmonics, series) {
  ratios <- Map(
    function(season, harmonics) {
      ratio <- rep(Inf, length(harmonics))
      later <- seq_along(harmonics) > first_harmonics
      if (any(later)) {
        own <- harmonic_powers(season, harmonics, series)$ratio
        around <- stats::filter(c(1, 1, pmin(own, 6), 1, 1), rep(0.2, 5))[seq_along(own) + 2]
        ratio[later] <- (own * (own > 6 | around > 2.5))[later]
      }
      ratio
    },
    seasons,
    harmonics
  )
  ranked <- sort(c(unlist(ratios), 0), decreasing = TRUE)
  least <- ranked[min(harmonic_budget(length(series$times)), length(ranked))]
  Map(
    function(season, harmonics, ratio) {
      season$least_cycles <- NULL
      c(season, list(harmonics = harmonics[ratio >= least & ratio > 0]))
    },
    seasons,
    harmonics,
    ratios
  )
}

# Whether a column may have one of the seasons of R/model-seasons.R.
has_added_season <- function(design, column) {
  length(design$seasons) > 0 && is_dated(design$recipe, column)
}

# Points between two `ends` at which to draw such a column: its own `times`, continued at their
# usual step. A few even points would turn a short season into a slow wave.
seasonal_grid <- function(times, ends) {
  times <- sort(unique(times))
  step <- stats::median(diff(times))
  first <- ceiling((ends[1] - times[1]) / step)
  count <- max(floor((ends[2] - times[1]) / step) - first + 1, 2)
  times[1] + step * (first - 1 + sort(scattered(count, 800)))
}
