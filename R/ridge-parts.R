# A kernel of several parts, or of unknown period. Its criteria have many minima, one for each way
# to share the signal among the parts, and the restricted likelihood tells them apart best.

has_open_parts <- function(plan) {
  table <- plan$table
  any(table$searched & table$role %in% c("period", "weight")) ||
    length(unique(table$node[searched_rows(plan)])) > 1
}

# On few rows, climbs a little from the best of many scattered settings. More rows then choose among
# the ends, and finish the best unless the last stage is to do just that.
propose_parts <- function(problem, found) {
  proxy <- likelihood_problem(problem)
  size <- sample_sizes(proxy)[["scan"]]
  plan <- with_likeliest_periods(proxy, with_lambda_range(proxy, found$plan), size)
  search <- ridge_search(proxy, plan, size)
  settings <- scattered_settings(plan)
  losses <- vapply(settings, function(setting) search$try(setting)$loss, 0)
  starts <- settings[utils::head(order(losses), 5)]
  ends <- lapply(starts, function(start) tune(search, list(start), steps = 10)$setting)
  repeated <- problem$criterion$name == "reml" && size == nrow(problem$design$x)
  c(tune(ridge_search(proxy, plan, size), ends, if (!repeated) "leaf"), proposal = "parts")
}

# Settings that fill the usual ranges evenly, by an additive sequence that generalises the golden
# ratio's.
scattered_settings <- function(plan, setting = plan$table$value) {
  table <- plan$table
  axes <- search_axes(plan) * (table$role != "period")
  from <- c(bandwidth = 0.03, weight = 1e-3, lambda = 1e-4, period = 1)[table$role]
  to <- c(bandwidth = 3, weight = 1, lambda = 1, period = 1)[table$role]
  count <- max(axes, 1)
  root <- stats::uniroot(function(x) x^(count + 1) - x - 1, c(1, 2), tol = 1e-10)$root
  lapply(0:min(5 * max(axes), 60), function(k) {
    share <- c(0, (0.5 + k / root^seq_len(count)) %% 1)[axes + 1]
    unname(ifelse(axes > 0, table$unit * from * (to / from)^share, setting))
  })
}

with_first_periods <- function(problem, plan) {
  for (row in searched_rows(plan, "period")) {
    design <- least_squares_problem(problem)$design
    plan <- with_peaks(plan, row, design, response_less_offset(design))
  }
  plan
}

# One period at a time takes the peak at which a short search does best.
with_likeliest_periods <- function(proxy, plan, size) {
  for (row in searched_rows(plan, "period")) {
    plan <- best_trial(lapply(plan$peaks[[row]], function(period) {
      tried <- with_ridge_ranges(proxy, with_period(plan, row, period))
      tune(ridge_search(proxy, tried, size), scanned_settings(tried, roles = "lambda"), steps = 6)
    }))$plan
  }
  plan
}
