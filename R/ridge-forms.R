# The *form* of a blend (R/kernel-blend.R) is what is not a real number: the smoothness `nu`, the
# `warp`, and whether it has `steps` or a `broad` part. `open` has the blend as it was asked for,
# with the `choices` of form and the `summaries` of the columns, and says whether the search is
# `fine` enough for the closest rows.

# The kernel for a call that names none. Random features and a penalty on the coefficients have no
# likelihood of their own to choose a form by, and a few centres cannot hold steps.
default_kernel <- function(model, request) {
  given <- !is.null(request$bandwidth) || !is.null(request$lambda)
  gaussian <- c(
    given,
    model$solver == "features",
    model$penalty == "coef",
    request$search == "metric"
  )
  by_centres <- !is.null(request$rank) && model$solver != "vecchia"
  if (any(gaussian)) k_gaussian() else k_blend(steps = if (by_centres) 0)
}

# The values to try of each part of the form, with the first one first. A curve or a map should look
# smooth, so it has no steps. Beyond `most_blended` predictors, the maps would cost more than the
# distances.
with_form_choices <- function(open, design) {
  kernel <- open$kernel
  count <- ncol(design$x)
  needs_maps <- c(count <= most_blended, kernel$warp != "none", kernel$steps > 0)
  open$summaries <- if (any(needs_maps)) summarise_columns(design, seq_len(count))
  table <- count > 2 && count <= most_blended
  skewed <- count <= 2 &&
    !is_on_sphere(kernel, design$recipe$columns) &&
    any(lengths(column_warps(open$summaries, "skew")) > 0)
  open$choices <- list(
    nu = kernel$nu %||% if (table) c(2.5, Inf, 1.5, 0.5) else smoothnesses,
    warp = kernel$warp %||% if (table) c("tails", "fences") else c("none", if (skewed) "skew"),
    steps = if (is.null(kernel$steps)) c(if (table) TRUE, FALSE) else kernel$steps > 0,
    nu_broad = kernel$nu_broad %||% c(0.5, Inf),
    broad = if (is.null(kernel$broad)) {
      c(FALSE, if (count <= 2 && !isTRUE(kernel$steps > 0)) TRUE)
    } else {
      kernel$broad > 0
    }
  )
  open
}

is_table <- function(plan) length(plan$columns$name) > 2

form_label <- function(form) {
  paste0(
    "nu = ",
    form$nu,
    if (form$steps) ", steps",
    if (form$broad) paste(", broad", form$nu_broad),
    if (form$warp != "none") paste0(", ", form$warp)
  )
}

# The open blend in one `form`. NA marks what the search must find.
formed_kernel <- function(open, form) {
  kernel <- open$kernel
  kernel[c("nu", "warp")] <- form[c("nu", "warp")]
  kernel$steps <- kernel$steps %||% if (form$steps) NA_real_ else 0
  kernel$broad <- if (form$broad) kernel$broad %||% NA_real_
  kernel$nu_broad <- if (form$broad) form$nu_broad
  has_second_part <- form$steps || form$broad
  if (has_second_part && is.null(kernel$stretch %||% open$bandwidth %||% kernel$bandwidth)) {
    kernel$stretch <- NA_real_
  }
  kernel
}

# The plan for the `form` of an open blend. Its values are a good start.
form_plan <- function(problem, open, form) {
  design <- problem$design
  kernel <- formed_kernel(open, form)
  if (form$steps || form$warp != "none") {
    kernel <- place_blend(kernel, design, seq_len(ncol(design$x)), open$summaries)
  }
  spreads <- if (problem$search %in% c("auto", "each")) attr(kernel, "spreads")
  attr(kernel, "spreads") <- NULL
  plan <- parameter_plan(kernel, open$bandwidth, design, open$search, spreads)
  plan$form <- form
  # A sum of absolute differences grows with the predictors faster than their length does.
  plan <- with_range(plan, "stretch", 1, 1e-3, 1e3, 0.8 * sqrt(ncol(design$x)))
  if (form$broad) {
    plan <- with_range(with_range(plan, "stretch", 1, 0.1, 1e6, 10), "broad", 1, 1e-3, 1e6)
    plan <- with_rows(plan, plan$table$role == "stretch", tied = TRUE)
  }
  plan <- with_ridge_ranges(problem, with_range(plan, "steps", 1, 1e-6, 1e3))
  if (isTRUE(open$fine)) with_finest_bandwidths(problem, plan) else plan
}

# The best trial once one `part` of the form of `trial` has another `value`.
climb_form <- function(proxy, open, trial, stage, part, value) {
  plan <- trial$plan
  plan$form[[part]] <- value
  if (part %in% c("nu", "nu_broad")) {
    plan$kernel[[part]] <- value
  } else {
    plan <- form_plan(proxy, open, plan$form)
  }
  starts <- list(carried_setting(trial, plan))
  if (part == "warp" && !is_table(plan)) {
    # A warp moves all the rows, so the old bandwidths say little about a curve's.
    starts <- c(starts, scanned_settings(plan, starts[[1]], "bandwidth"))
  }
  climb_blend(proxy, plan, stage, starts, if (is.null(proxy$neighbourhoods)) 6 else 3)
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
  for (nu in setdiff(open$choices$nu_broad[best$plan$form$broad], best$plan$form$nu_broad)) {
    try_form("nu_broad", nu)
  }
  for (steps in setdiff(open$choices$steps, best$plan$form$steps)) {
    try_form("steps", steps)
  }
  best
}

# A curve's form must gain enough log likelihood to pay for looking rougher, or for a warp. A
# table's has many parameters to flatter it, so it must gain more.
is_better_form <- function(trial, other, responses) {
  gain <- (other$loss - trial$loss) * trial$observations * responses / 2
  if (is_table(trial$plan)) {
    return(isTRUE(gain > 2))
  }
  cost <- function(form) {
    c(0, 0, 1, 2.5)[smoothnesses == form$nu] + (form$warp != "none") + 5 * form$broad
  }
  isTRUE(gain > cost(trial$plan$form) - cost(other$plan$form))
}

# A rougher kernel needs a wider bandwidth for the same correlation between near rows.
matching_width <- function(nu) c(1, 1.5, 2.2, 6)[smoothnesses == nu]

# A trial's setting for another form's plan.
carried_setting <- function(trial, plan) {
  wider <- function(part) {
    matching_width(plan$form[[part]]) / matching_width(trial$plan$form[[part]])
  }
  multiples <- trial$setting / trial$plan$table$unit
  rows <- searched_rows(plan)
  multiples[rows] <- multiples[rows] * wider("nu")
  stretches <- plan$table$role == "stretch" & plan$form$broad
  multiples[stretches] <- multiples[stretches] * wider("nu_broad") / wider("nu")
  ifelse(plan$table$searched, multiples * plan$table$unit, plan$table$value)
}
