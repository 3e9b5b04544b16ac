# `n.ahead`: the times that continue an evenly spaced series, for any regression.

# A data frame of the next `n.ahead` times, in the predictor's own type.
times_ahead <- function(design, n.ahead, newdata = NULL) {
  count <- check_whole(n.ahead, "n.ahead", highest = 1e7)
  refuse <- function(...) {
    abort("argument", "`n.ahead` ", ..., " Give the future rows as `newdata`.")
  }
  if (!is.null(newdata)) {
    abort("argument", "Give `n.ahead` or `newdata`, not both.")
  }
  recipe <- design$recipe
  if (!identical(unname(recipe$columns$kind), "numeric") || !is.null(design$offset)) {
    refuse("needs a fit with a time as its only predictor, and no offset.")
  }
  if (!is.null(design$shards)) {
    refuse("needs the rows in memory.")
  }
  times <- if (is.null(design$tsp)) {
    continued_times(sort(unique(c(design$x, design$zero_weight$x))), count, recipe)
  } else {
    design$tsp[2] + seq_len(count) / design$tsp[3]
  }
  label <- recipe$columns$variable
  if (is.null(times)) {
    refuse("needs evenly spaced times, and those of `", label, "` are not.")
  }
  name <- if (recipe$bare) recipe$columns$name else label
  list2DF(stats::setNames(list(decode_variable(label, recipe, cbind(times))), name))
}

# The `count` times after these, which are distinct and in order, or NULL. Dates may be even in
# months, in working days, or on a clock that follows summer time.
continued_times <- function(times, count, recipe) {
  if (!is_dated(recipe, 1)) {
    return(even_steps(times, count))
  }
  seconds <- recipe$columns$seconds
  zone <- column_zone(recipe, 1)
  wall <- wall_seconds(times * seconds, zone)
  if (length(times) < 2 || min(diff(wall)) < 7200) {
    return(even_steps(times, count))
  }
  ahead <- next_months(wall, count) %||% next_working_days(wall, count) %||% even_steps(wall, count)
  if (is.null(ahead)) even_steps(times, count) else from_wall_seconds(ahead, zone) / seconds
}

# A series may have gaps, but most of its steps must be the shortest, and all whole multiples of it.
even_steps <- function(times, count) {
  gaps <- diff(times)
  multiples <- round(gaps / min(gaps, Inf))
  step <- sum(gaps) / sum(multiples)
  if (isTRUE(mean(multiples == 1) >= 0.5 && all(abs(gaps / step - multiples) < 0.02))) {
    times[length(times)] + step * seq_len(count)
  }
}

# For `wall` times on one day of the month, or on its last where it is too short.
next_months <- function(wall, count) {
  shown <- as.POSIXlt(.POSIXct(wall, "UTC"))
  day <- max(shown$mday)
  lengths <- month_length(shown$year + 1900, shown$mon)
  day <- if (all(shown$mday == lengths)) 31 else day
  is_monthly <- all(shown$mday == pmin(day, lengths)) && length(unique(wall %% 86400)) == 1
  months <- if (is_monthly) even_steps(12 * shown$year + shown$mon, count)
  if (!is.null(months)) {
    year <- round(months) %/% 12 + 1900
    month <- round(months) %% 12
    dates <- ISOdate(year, month + 1, pmin(day, month_length(year, month)), 0, tz = "UTC")
    as.double(dates) + wall[1] %% 86400
  }
}

# For daily times that skip the same days of every week.
next_working_days <- function(wall, count) {
  days <- wall %/% 86400
  used <- unique(days %% 7)
  is_daily <- length(unique(wall %% 86400)) == 1 && days[length(days)] - days[1] >= 21
  # With those days left out, the others must be even.
  places <- days %/% 7 * length(used) + match(days %% 7, sort(used)) - 1
  ahead <- if (is_daily && length(used) %in% 2:6) even_steps(places, count)
  if (!is.null(ahead)) {
    ahead <- round(ahead)
    86400 * (ahead %/% length(used) * 7 + sort(used)[ahead %% length(used) + 1]) + wall[1] %% 86400
  }
}

# Undoes `wall_seconds()`. The second round has the offset on the right side of any change.
from_wall_seconds <- function(wall, zone) {
  seconds <- wall
  for (round in 1:2) {
    seconds <- seconds + wall - wall_seconds(seconds, zone)
  }
  seconds
}

# What `predict()` gave for the times `ahead`, as a `ts` for a `ts`, or else named by those times.
as_forecast <- function(values, fit, ahead) {
  tsp <- fit$design$tsp
  if (is.list(values)) {
    own <- c("fit", "se.fit")
    return(replace(values, own, lapply(values[own], as_forecast, fit, ahead)))
  }
  if (is.null(tsp) || is.factor(values)) {
    return(name_rows(values, trimws(format(ahead[[1]], digits = if (!is.object(ahead[[1]])) 15))))
  }
  stats::ts(name_rows(values, NULL), start = ahead[[1]][1], frequency = tsp[3])
}
