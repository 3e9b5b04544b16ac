# Quantiles of a response with point masses, such as exact zeros or small counts.
#
# A rounded loss, a standard error and a test all need a density at the quantile. So the rows of a
# mass are spread evenly over an interval, the quantile of that continuous response is fitted, and
# the interval is mapped back to the mass (Machado and Santos Silva 2005). That map never falls, so
# it takes quantiles to quantiles. It serves as the fit's inverse link.
#
# `masses` are the map's knots, as values of the `spread` response and of the `response` itself. A
# mass has two, which are the ends of its interval.

# NULL where the response has no mass.
point_masses <- function(y, weights) {
  if (anyDuplicated(y) == 0 || all(y == y[1])) {
    return(NULL)
  }
  values <- sort(unique(y))
  ids <- match(y, values)
  shares <- c(rowsum(weights, ids)) / sum(weights)
  is_bound <- seq_along(values) %in% c(1, length(values))
  # The ties of a finely rounded measurement hold no quantile for long, unless they are at a bound.
  is_common <- tabulate(ids) >= 5 & shares >= 0.02
  is_discrete <- max(shares) >= 0.1 && sum(shares[is_common]) > 0.5
  is_mass <- is_common & (is_bound | is_discrete | shares >= 0.2)
  if (!any(is_mass)) {
    return(NULL)
  }

  # Counts fill the gaps between them, but for a tenth in which the map climbs to the next.
  gaps <- diff(values)
  halves <- is_mass * 0.45 * pmin(c(Inf, gaps), c(gaps, Inf))
  # Among close values those gaps are too small. Length is then `added` to a mass's interval, until
  # its rows are about as dense as the others, and all greater values move up by as much.
  others <- ids != which.max(shares)
  distances <- y[others] - values[which.max(shares)]
  wanted <- is_mass * shares * residual_scale(distances, weights[others], 0)
  added <- pmax(wanted - 2 * halves, 0) * (is_bound | wanted > 8 * halves)
  upper <- values + halves + cumsum(added) - added[1]
  lower <- upper - added - 2 * halves

  is_beside <- c(is_mass[-1], FALSE) | c(FALSE, is_mass[-length(values)])
  kept <- rbind(is_mass, is_mass | is_beside)
  list(spread = rbind(lower, upper)[kept], response = rbind(values, values)[kept])
}

mass_values <- function(masses) masses$response[duplicated(masses$response)]

# The response with its masses spread, less any offset. The places within an interval follow the
# golden ratio along the sorted rows, so they depend on no seed and cover it evenly everywhere.
spread_response <- function(masses, design) {
  if (is.null(masses)) {
    return(c(response_less_offset(design)))
  }
  y <- design$y
  moves <- masses$spread - masses$response
  spread <- y + stats::approx(masses$response, moves, y, rule = 2, ties = "ordered")$y
  keys <- cbind(design$x[, seq_len(min(ncol(design$x), 50))], design$weights, design$offset)
  sorted <- order(distinct_row_ids(keys))
  for (value in mass_values(masses)) {
    rows <- sorted[y[sorted] == value]
    ends <- masses$spread[masses$response == value]
    spread[rows] <- ends[1] + diff(ends) * ((seq_along(rows) * 0.6180339887498949) %% 1)
  }
  spread - c(design$offset %||% 0)
}

# The map from the spread response to the response. Beyond a mass at a bound it stays level.
gathered <- function(masses, eta) {
  if (is.null(masses)) {
    return(eta)
  }
  knots <- pmax(findInterval(eta, masses$spread), 1)
  eta[] <- masses$response[knots] + gathered_slopes(masses, eta) * (eta - masses$spread[knots])
  eta
}

gathered_slopes <- function(masses, eta) {
  slopes <- diff(masses$response) / diff(masses$spread)
  c(slopes[1] > 0, slopes, slopes[length(slopes)] > 0)[findInterval(eta, masses$spread) + 1]
}

# The slopes for effects and standard errors. A count's quantile is a staircase, whose own slope is
# 0 or very steep, so these follow the line through the middles of its steps. A mass at a bound, or
# among close values, stays level.
trend_slopes <- function(masses, eta) {
  if (is.null(masses)) {
    return(rep(1, length(eta)))
  }
  rises <- diff(masses$response)
  runs <- diff(masses$spread)
  steps <- which(rises == 0 & runs < pmin(c(0, utils::head(rises, -1)), c(rises[-1], 0)))
  masses$spread[steps] <- masses$spread[steps] + runs[steps] / 2
  gathered_slopes(lapply(masses, `[`, setdiff(seq_along(masses$spread), steps + 1)), eta)
}

has_masses <- function(fit) has_loss(fit) && !is.null(fit$loss$masses)

# For other packages: the map as a link like `make.link()`'s, or NULL for a fit with no masses.
mass_link <- function(fit) {
  if (!has_masses(fit)) {
    return(NULL)
  }
  masses <- fit$loss$masses
  moves <- masses$spread - masses$response
  list(
    linkfun = function(mu) mu + stats::approx(masses$response, moves, mu, rule = 2, ties = mean)$y,
    linkinv = function(eta) gathered(masses, eta),
    mu.eta = function(eta) trend_slopes(masses, eta),
    valideta = function(eta) TRUE,
    name = "spread"
  )
}
