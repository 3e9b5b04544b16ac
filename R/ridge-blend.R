# Chooses a blend (R/kernel-blend.R) by restricted likelihood. Its *form* is what is not a real
# number: the smoothness `nu`, the `warp`, and whether it has `steps`.

# A blend with part of its form left to choose.
is_open_blend <- function(kernel) {
  is_blend(kernel) && (is.null(kernel$nu) || is.null(kernel$steps) || is.null(kernel$warp))
}

# The kernel for a call that names none. Random features and a penalty on the coefficients have no
# likelihood of their own to choose a form by, and a few centres cannot hold steps.
default_kernel <- function(model, request, design) {
  given <- !is.null(request$bandwidth) || !is.null(request$lambda)
  gaussian <- c(
    given,
    model$solver == "features",
    model$penalty == "coef",
    request$search == "metric"
  )
  if (any(gaussian)) k_gaussian() else k_blend(steps = if (!is.null(request$rank)) 0)
}

# The values to try of each part of the form, with the first one first. A curve or a map should look
# smooth, so it has no steps. Beyond `most_blended` predictors, the maps would cost more than the
# distances.
form_choices <- function(kernel, count, summaries) {
  table <- count > 2 && count <= most_blended
  skewed <- count <= 2 && any(lengths(column_warps(summaries, "skew")) > 0)
  list(
    nu = kernel$nu %||% if (table) c(2.5, Inf, 1.5, 0.5) else smoothnesses,
    warp = kernel$warp %||% if (table) c("tails", "fences") else c("none", if (skewed) "skew"),
    steps = if (is.null(kernel$steps)) c(if (table) TRUE, FALSE) else kernel$steps > 0
  )
}

form_label <- function(form) {
  paste0(
    "nu = ",
    form$nu,
    if (form$steps) ", steps",
    if (form$warp != "none") paste0(", ", form$warp)
  )
}

# The plan for the `form` of an open blend. Its values are a good start.
form_plan <- function(problem, open, form) {
  design <- problem$design
  kernel <- open$kernel
  kernel[c("nu", "warp")] <- form[c("nu", "warp")]
  kernel$steps <- kernel$steps %||% if (form$steps) NA_real_ else 0
  if (form$steps && is.null(kernel$stretch) && is.null(open$bandwidth %||% kernel$bandwidth)) {
    kernel$stretch <- NA_real_
  }
  if (form$steps || form$warp != "none") {
    kernel <- place_blend(kernel, design, seq_len(ncol(design$x)), open$summaries)
  }
  spreads <- if (problem$search %in% c("auto", "each")) attr(kernel, "spreads")
  attr(kernel, "spreads") <- NULL
  plan <- parameter_plan(kernel, open$bandwidth, design, open$search, spreads)
  plan$form <- form
  # A sum of absolute differences grows with the predictors faster than their length does.
  plan <- with_range(plan, "stretch", 1, 1e-3, 1e3, 0.8 * sqrt(ncol(design$x)))
  with_ridge_ranges(problem, with_range(plan, "steps", 1, 1e-6, 1e3))
}

# The first stage of tuning, on few rows.
propose_blend <- function(problem, found) {
  proxy <- likelihood_problem(problem)
  open <- found$plan$open
  count <- ncol(problem$design$x)
  given <- c(open$kernel$warp %||% "none" != "none", isTRUE(open$kernel$steps > 0))
  open$summaries <- if (count <= most_blended || any(given)) {
    summarise_columns(problem$design, seq_len(count))
  }
  open$choices <- form_choices(open$kernel, count, open$summaries)
  plan <- form_plan(proxy, open, lapply(open$choices, `[`, 1))
  starts <- if (plan$form$steps) {
    rows <- searched_rows(plan)
    list(with_lambda(plan, replace(plan$table$value, rows, 1.4 * plan$table$unit[rows]), 0.07))
  } else {
    plan$scan$lambda <- c(1e-3, 0.1, 3)
    plan$scan$bandwidth <- utils::head(plan$scan$bandwidth, 4)
    scanned_settings(plan)
  }
  best <- climb_blend(proxy, plan, "scan", starts, 20)
  if (count > most_blended && problem$search == "auto" && length(searched_rows(plan)) > 0) {
    for (unit in range_bandwidths(plan, proxy$design)) {
      ranged <- with_ridge_ranges(proxy, plan, unit)
      best <- best_trial(list(best, climb_blend(proxy, ranged, "scan", scanned_settings(ranged), 20)))
    }
    plan <- best$plan
  }
  stage <- if (count > 2) "separate" else "scan"
  if (sample_sizes(proxy)[[stage]] > best$rows) {
    best <- climb_blend(proxy, plan, stage, list(best$setting), 10)
  }
  if (count > 2 && best$ties == "each") {
    best <- recall_predictors(blend_search(proxy, plan, stage), best, 10)
  }
  c(better_form(proxy, open, best, stage), list(open = open))
}

# More rows show finer detail, and tell the smoothnesses apart.
finish_blend <- function(problem, found) {
  proxy <- likelihood_problem(problem)
  best <- found
  if (sample_sizes(proxy)[["last"]] > found$rows) {
    best <- climb_on_more_rows(proxy, best, 8)
    if (ncol(proxy$design$x) <= 2) best <- better_form(proxy, found$open, best, "last")
  }
  best <- tamed_form(proxy, found$open, best)
  if (ncol(proxy$design$x) > 2 && best$ties == "each" && !best$plan$form$steps) {
    best <- replace(drop_irrelevant_predictors(proxy, best), "ties", "each")
  }
  whole <- if (nrow(proxy$design$x) > best$rows) with_solver_for(proxy, best$kernel) else proxy
  if (uses_patches(whole) || sample_sizes(whole)[["last"]] > best$rows) {
    best <- climb_on_more_rows(whole, best, 6, near = best$setting)
  }
  c(best[names(best) != "open"], proposal = "blend")
}

# What fewer rows took for noise may be detail. Along ever narrower bandwidths, that shows as a
# second dip in the loss, which is climbed too.
climb_on_more_rows <- function(proxy, trial, steps, near = NULL) {
  plan <- trial$plan
  search <- blend_search(proxy, plan, "last", near)
  best <- climb_search(search, list(trial$setting), steps)
  rows <- searched_rows(plan)
  if (!length(rows) %in% 1:3) {
    return(best)
  }
  widths <- best$setting[rows] / max(1, min(bandwidth_multiples(plan, best$setting)))
  narrower <- lapply(c(3, 10, 30, 100), function(by) pmax(widths / by, plan$table$lower[rows]))
  settings <- combined_settings(list(with_lambda(plan, best$setting, 0.5)), rows, narrower)
  losses <- vapply(settings, function(setting) search$try(setting)$loss, 0)
  dips <- which(losses < best$loss | c(FALSE, diff(losses) < 0))
  if (length(dips) > 0) best_trial(list(best, climb_search(search, settings[dips[which.min(losses[dips])]], steps))) else best
}

# The Kalman smoother is the quicker beyond the scan's rows, though it has no gradient.
blend_search <- function(proxy, plan, stage, near = NULL) {
  size <- sample_sizes(proxy)[[stage]]
  if (size > tuning_rows(TRUE)[["scan"]]) {
    proxy <- with_solver_for(proxy, planned_kernel(plan))
  }
  each <- proxy$search == "each" || proxy$search == "auto" && ncol(proxy$design$x) <= most_blended
  c(ridge_search(proxy, plan, size, near, blend_prior, newton = TRUE), ties = if (each) "each" else "leaf")
}

climb_search <- function(search, starts, steps) {
  tune(search, starts, search$ties, if (search$newton) steps else 30)
}

climb_blend <- function(proxy, plan, stage, starts, steps) climb(blend_search(proxy, plan, stage), starts, steps)

# The best trial once one `part` of the form of `trial` has another `value`.
climb_form <- function(proxy, open, trial, stage, part, value) {
  plan <- trial$plan
  plan$form[[part]] <- value
  if (part == "nu") {
    plan$kernel$nu <- value
  } else {
    plan <- form_plan(proxy, open, plan$form)
  }
  starts <- list(carried_setting(trial, plan))
  if (part == "warp" && length(plan$columns$name) <= 2) {
    # A warp moves all the rows, so the old bandwidths say little about a curve's.
    starts <- c(starts, scanned_settings(plan, starts[[1]], "bandwidth"))
  }
  climb_blend(proxy, plan, stage, starts, 6)
}

# Changes one part of the form at a time, for as long as that is better.
better_form <- function(proxy, open, best, stage) {
  try_form <- function(part, value) {
    trial <- climb_form(proxy, open, best, stage, part, value)
    better <- is_better_form(trial, best, proxy$responses)
    if (better) {
      best <<- trial
    }
    better
  }
  for (warp in setdiff(open$choices$warp, best$plan$form$warp)) {
    try_form("warp", warp)
  }
  first <- best$plan$form$nu
  choices <- sort(open$choices$nu)
  for (ladder in list(choices[choices > first], rev(choices[choices < first]))) {
    if (best$plan$form$nu == first) Find(function(nu) !try_form("nu", nu), ladder)
  }
  for (steps in setdiff(open$choices$steps, best$plan$form$steps)) {
    try_form("steps", steps)
  }
  best
}

# A curve's form must gain enough log likelihood to pay for looking rougher, or for a warp. A table's
# has many parameters to flatter it, so it must gain more, and not lose by leave-one-out.
is_better_form <- function(trial, other, responses) {
  gain <- (other$loss - trial$loss) * trial$rows * responses / 2
  if (length(trial$plan$columns$name) > 2) {
    return(isTRUE(gain > 2 && sum(trial$squares) <= 1.05 * sum(other$squares)))
  }
  cost <- function(form) c(0, 0, 1, 2.5)[smoothnesses == form$nu] + (form$warp != "none")
  isTRUE(gain > cost(trial$plan$form) - cost(other$plan$form))
}

# A trial's setting for another form's plan. A rougher kernel needs a wider bandwidth for the same
# correlation between near rows.
carried_setting <- function(trial, plan) {
  widths <- function(form) c(1, 1.5, 2.2, 6)[smoothnesses == form$nu]
  multiples <- trial$setting / trial$plan$table$unit
  rows <- searched_rows(plan)
  multiples[rows] <- multiples[rows] * widths(plan$form) / widths(trial$plan$form)
  ifelse(plan$table$searched, multiples * plan$table$unit, plan$table$value)
}
