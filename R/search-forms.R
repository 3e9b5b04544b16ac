# The *form* of a blend (R/kernel-blend.R) is what is not a real number: the smoothness `nu`, the
# `warp`, and whether it has `steps`, a `broad` part or a `trend`. A term whose blend is `open` has
# the `choices` for each of those, and the `summaries` of its columns. A term in more than two
# predictors is called a *table* here, and any other a curve or a map.

is_table <- function(term) length(term$columns) > 2

# The term with the values to try for each part of its form, of which the first is the start. A
# curve or a map should look smooth, so it has no steps. In very many predictors, steps and warps
# would cost far more than the distances, so they are kept for tables of few rows.
with_form_choices <- function(term, design) {
  kernel <- term$open
  if (is.null(kernel)) {
    return(term)
  }
  n_columns <- length(term$columns)
  is_affordable <- n_columns <= most_blended * max(last_sample_rows / row_count(design), 1)
  needs_maps <- c(is_affordable, kernel$warp != "none", kernel$steps > 0, kernel$trend > 0)
  term$summaries <- if (any(needs_maps)) summarise_columns(design, term$columns)
  blended <- is_table(term) && is_affordable
  on_sphere <- is_on_sphere(term$kernel, design$recipe$columns)
  has_line <- !is.null(term$summaries) && !on_sphere
  term$is_geometry <- any(term$columns %in% geometry_columns(design))
  # Along a series, anything rougher than the Matern 5/2 could not be told from correlated errors.
  smoothness <- if (is.null(design$correlation$times)) smoothnesses else c(2.5, Inf)
  term$choices <- list(
    nu = kernel$nu %||% if (blended) c(2.5, Inf, 1.5, 0.5) else smoothness,
    warp = warp_choices(term, blended, on_sphere),
    trend = if (is.null(kernel$trend)) c(FALSE, if (has_line) TRUE) else kernel$trend > 0,
    steps = if (is.null(kernel$steps)) c(if (blended) TRUE, FALSE) else kernel$steps > 0,
    nu_broad = kernel$nu_broad %||% c(0.5, Inf),
    broad = if (is.null(kernel$broad)) {
      c(FALSE, !is_table(term) && !isTRUE(kernel$steps > 0))
    } else {
      kernel$broad > 0
    }
  )
  term
}

# A table learns a warp only where the user asks for that.
warp_choices <- function(term, blended, on_sphere) {
  given <- term$open$warp
  if (!is.null(given) && given != "learned") {
    return(given)
  }
  is_curve <- !on_sphere && !is_table(term)
  is_skewed <- is_curve && any(lengths(column_warps(term$summaries, "skew")) > 0)
  fixed <- if (blended) c("tails", "fences") else c("none", if (is_skewed) "skew")
  c(fixed, if (is_curve || !on_sphere && !is.null(given)) "learned")
}

# A form for each term, which is empty where the term has none to choose.
first_forms <- function(terms) lapply(terms, function(term) lapply(term$choices, `[`, 1))

form_label <- function(forms) {
  labels <- vapply(
    Filter(length, forms),
    function(form) {
      paste0(
        "nu = ",
        form$nu,
        if (form$steps) ", steps",
        if (form$broad) paste(", broad", form$nu_broad),
        if (form$trend) ", trend",
        if (form$warp != "none") paste0(", ", form$warp)
      )
    },
    ""
  )
  if (length(labels) > 0) paste(labels, collapse = "; ")
}

# A term's kernel in one `form`, where NA marks what the search must find. With a warp, its
# attribute "spreads" has those of the warped columns.
formed_kernel <- function(term, form, problem) {
  kernel <- term$open
  if (is.null(kernel)) {
    return(term$kernel)
  }
  kernel[c("nu", "warp")] <- form[c("nu", "warp")]
  kernel$steps <- kernel$steps %||% if (form$steps) NA_real_ else 0
  kernel$broad <- if (form$broad) kernel$broad %||% NA_real_
  kernel$nu_broad <- if (form$broad) form$nu_broad
  kernel$trend <- if (form$trend) kernel$trend %||% NA_real_
  if (
    any(form$steps, form$broad) && is.null(c(kernel$stretch, problem$bandwidth, kernel$bandwidth))
  ) {
    kernel$stretch <- NA_real_
  }
  if (form$steps || form$trend || form$warp != "none") {
    kernel <- place_blend(kernel, problem$design, term$columns, term$summaries, form)
  }
  spreads <- attr(kernel, "spreads")
  attr(kernel, "spreads") <- NULL
  structure(on_term_columns(kernel, term, problem$design), spreads = spreads)
}

# The columns' spreads under the `kernels`' warps, or NULL where none has any.
formed_spreads <- function(kernels, terms) {
  spreads <- NULL
  for (j in seq_along(kernels)) {
    own <- attr(kernels[[j]], "spreads")
    spreads <- spreads %||% own
    if (!is.null(own)) spreads[terms[[j]]$columns] <- own[terms[[j]]$columns]
  }
  spreads
}

# The `parameters` once a `term` has another `form`. What the search has found of other terms stays.
with_form <- function(parameters, problem, term, form) {
  old <- parameters$forms[[term]]
  parameters$forms[[term]] <- form
  if (identical(replace(form, c("nu", "nu_broad"), old[c("nu", "nu_broad")]), old)) {
    # Only the smoothness changes, which needs no new table.
    return(with_term_blend(parameters, term, form[c("nu", if (form$broad) "nu_broad")]))
  }
  changed <- likelihood_parameters(problem, parameters$forms)
  before <- matching_rows(changed, parameters)
  others <- !changed$table$term %in% c(0, term)
  changed$table <- Map(
    replace,
    changed$table,
    list(others),
    lapply(parameters$table[names(changed$table)], `[`, before[others])
  )
  widths <- changed$table$role == "bandwidth"
  changed$table$tied <- changed$table$tied & !widths | parameters$table$tied[before] %in% TRUE
  replace(changed, "peaks", list(parameters$peaks))
}

# For each row of the table of `parameters`, its place in the `other`, or NA. A second part has one
# weight, whichever kind it is.
matching_rows <- function(parameters, other) {
  keys <- function(table) make.unique(paste(table$term, sub("broad", "steps", table$role)))
  match(keys(parameters$table), keys(other$table))
}

# The `parameters` with new `fields` in a `term`'s blend.
with_term_blend <- function(parameters, term, fields) {
  change <- function(kernel) {
    map_leaves(kernel, parameters$columns, function(leaf, index) {
      if (is_blend(leaf)) replace(leaf, names(fields), fields) else leaf
    })
  }
  if (length(parameters$forms) == 1) {
    parameters$kernel <- change(parameters$kernel)
  } else {
    parameters$kernel$parts[[term]] <- change(parameters$kernel$parts[[term]])
  }
  parameters
}

# A rougher kernel needs a wider bandwidth for the same correlation between near rows.
matching_width <- function(nu) c(1, 1.5, 2.2, 6)[smoothnesses == nu]

# The theta of an `evaluation`, for `parameters` in which one `term` has another form.
carried_theta <- function(evaluation, parameters, term) {
  form <- parameters$forms[[term]]
  wider <- function(part) {
    matching_width(form[[part]]) / matching_width(evaluation$parameters$forms[[term]][[part]])
  }
  multiples <- multiples_of(evaluation)[matching_rows(parameters, evaluation$parameters)]
  multiples[is.na(multiples)] <- 1
  rows <- term_rows(parameters, term)
  multiples[rows] <- multiples[rows] * wider("nu")
  stretches <- parameters$table$role == "stretch" & form$broad
  multiples[stretches] <- multiples[stretches] * wider("nu_broad") / wider("nu")
  ifelse(parameters$table$searched, multiples * parameters$table$unit, parameters$table$value)
}

# A `term`'s form with another `value` of one `part`, or NULL where that has nothing to offer.
changed_form <- function(stage, best, term, part, value) {
  own <- stage$problem$terms[[term]]
  form <- replace(best$parameters$forms[[term]], part, value)
  form[learned_fields[part == "warp"]] <- NULL
  if (part != "trend") {
    return(form)
  }
  form$slopes <- if (value) clear_slopes(stage$systems[[1]]$design, own$columns)
  is_idle <- form$broad ||
    stage$model$algorithm == "features" ||
    is_table(own) && stage$problem$pooled$is_binary
  if (!value || any(form$slopes > 0) && !is_idle) form
}

# The best evaluation once a `term` has another `form`.
maximise_form <- function(stage, best, term, form) {
  parameters <- with_form(best$parameters, stage$problem, term, form)
  starts <- list(carried_theta(best, parameters, term))
  if (form$warp != best$parameters$forms[[term]]$warp && !is_table(stage$problem$terms[[term]])) {
    # A warp moves all the rows, so the old bandwidths say little about a curve's.
    rows <- term_rows(parameters, term)
    widths <- lapply(parameters$scan$bandwidth, `*`, parameters$table$unit[rows])
    starts <- c(starts, combined_thetas(starts, rows, widths))
  }
  maximise(stage, parameters, starts, if (stage$engine == "vecchia") 3 else 6)
}

# The log likelihood that a `rival` form must gain over the `best`. What was read off the response,
# a zoom or a slope, has its price. A curve must also pay for looking rougher, and for a warp or a
# second part. A table's form has many parameters to flatter it.
form_price <- function(rival, best, term) {
  learned <- function(form) {
    zooms <- if (!is.null(form$zooms)) first_zoom_price(term) + zoom_price * nrow(form$zooms)
    sum(zooms, if (form$trend) 2 * sum(form$slopes > 0) - 1)
  }
  of_curve <- function(form) {
    is_skewed <- (form$base_warp %||% form$warp) == "skew"
    c(0, 0, 1, 2.5)[smoothnesses == form$nu] + is_skewed + 5 * form$broad
  }
  learned(rival) - learned(best) + if (is_table(term)) 2 else of_curve(rival) - of_curve(best)
}

# The evaluation with another `value` of one `part` of a `term`'s form if that is better, or NULL.
better_form <- function(stage, best, term, part, value) {
  form <- changed_form(stage, best, term, part, value)
  if (is.null(form)) {
    return(NULL)
  }
  price <- form_price(form, best$parameters$forms[[term]], stage$problem$terms[[term]])
  rival <- maximise_form(c(stage, goal = objective_to_beat(best, stage, price)), best, term, form)
  if (is_better(rival, best, stage, price)) rival
}

# A move of R/search-moves.R. It changes one of the form's `parts` at a time, while that is better.
try_forms <- function(stage, best, term, parts = c("warp", "nu", "nu_broad", "steps", "trend")) {
  choices <- stage$problem$terms[[term]]$choices
  for (part in intersect(parts, names(choices))) {
    form <- best$parameters$forms[[term]]
    if (part == "nu") {
      best <- try_smoothness(stage, best, term)
    } else if (part != "nu_broad" || form$broad) {
      # R/search-warp.R learns a warp.
      for (value in choices[[part]][!choices[[part]] %in% list(form[[part]], "learned")]) {
        best <- better_form(stage, best, term, part, value) %||% best
      }
    }
  }
  best
}

# A move. It climbs to smoother kernels while they are better, or else descends to rougher ones.
try_smoothness <- function(stage, best, term) {
  first <- best$parameters$forms[[term]]$nu
  ladder <- sort(stage$problem$terms[[term]]$choices$nu)
  for (values in list(ladder[ladder > first], rev(ladder[ladder < first]))) {
    for (nu in if (best$parameters$forms[[term]]$nu == first) values) {
      rival <- better_form(stage, best, term, "nu", nu)
      if (is.null(rival)) {
        break
      }
      best <- rival
    }
  }
  best
}

# A move. No criterion sees the fit between the rows, where a smooth kernel can carry a steep slope
# far into a gap. Each rougher kernel carries it less far.
try_rougher_forms <- function(stage, best, term) {
  choices <- stage$problem$terms[[term]]$choices$nu
  for (nu in sort(choices[choices < best$parameters$forms[[term]]$nu], decreasing = TRUE)) {
    if (term_overshoot(stage, best, term) < most_overshoot) {
      break
    }
    best <- maximise_form(stage, best, term, replace(best$parameters$forms[[term]], "nu", nu))
  }
  best
}

# How far a term takes the fit beyond the response's range between the rows, as a share of that.
term_overshoot <- function(stage, evaluation, term) {
  job <- stage$problem$job
  system <- stage$systems[[1]]
  size <- switch(
    stage$engine,
    vecchia = most_ranked_rows,
    nodes = first_sample_rows,
    Inf
  )
  design <- tuning_sample(system$design, NULL, size)$design
  model <- replace(stage$model, "kernel", list(evaluation$kernel))
  mu <- stage_mu(stage, evaluation$lambda)
  y <- centred_response(model, design)
  between <- points_between(design)
  if (stage$engine == "vecchia") {
    cells <- distinct_cells(design)
    found <- local_kriging(model, design, cells, job)$krige(
      mu,
      between,
      cells$pooled(y)$y,
      rank = 64
    )
    return(share_beyond(found$values, y))
  }
  projected <- projected_system(model, design)
  inverse <- core_full_inverse(projected, mu, times_roots(projected, y), "none", job)
  if (is.null(inverse)) {
    return(0)
  }
  spec <- if (length(stage$problem$terms) > 1) projected$spec$parts[[term]] else projected$spec
  at <- function(x) core_gram_times(spec, x, design$x, times_roots(projected, inverse$alpha), job)
  weights <- design_weights(design)
  level <- colMeans(weights * (y - at(design$x)))
  share_beyond(at(between) + rep(level, each = nrow(between)), y)
}

# A move. A geometry's two coordinates share a bandwidth, and a map of stripes needs strong
# evidence.
try_stripes <- function(stage, best, term) {
  parameters <- best$parameters
  rows <- term_rows(parameters, term)
  rows <- rows[parameters$table$column[rows] %in% parameters$plane & parameters$table$tied[rows]]
  rival <- if (length(rows) > 0) {
    maximise(stage, with_rows(parameters, rows, tied = FALSE), list(best$theta))
  }
  if (is_better(rival, best, stage, geometry_price)) rival else best
}

# The log likelihood that a geometry's coordinates must gain by being treated differently.
geometry_price <- 15
