# The default's noise. A first fit takes the errors to be independent and normal. Each *step* then
# reads its left-out errors, proposes one other model of them, fits that, and keeps it if the
# evidence is for it. Both fitters share this.
#
# A *chosen* noise has `chosen = TRUE`, the `rows` that it was chosen on, and any of
#   repeats            groups of rows with the same predictors (R/noise-repeats.R). Each is pooled
#                      into one row, and the fields below then describe those;
#   distrust           the share of the variance that the weights do not reduce (R/noise-weights.R);
#   multiples          each row's variance over an ordinary row's, which the `wild` rows and heavy
#                      `tails` raise (R/noise-wild.R);
#   limits             between which the tuning sees a very skewed response (R/noise-skew.R);
#   correlated         a `noise_ar1()` (R/noise-serial.R, R/noise-panel.R, R/noise-swings.R);
#   dispersion         the multiple of a family's own variance (R/noise-dispersion.R);
#   spread             how the variance changes (R/noise-spread.R). It leaves the estimates alone.
#
# A `fitter` has
#   fit(design, family, correlated, warm)   its fit. A `warm` search starts from the last answer;
#   refit(fit, design) the same with the tuning of a `fit`, for its rows with other weights or
#                      responses;
#   family             the user's;
#                      Ridge's also takes `correlated` errors;
#   lambda_unit(design)   for ridge, the lambda at which a row's noise has the variance 1;
#   regroups           whether rows may be pooled or correlated, which folds would not allow;
#   correlates         whether it can fit correlated errors in this model;
#   doubts_weights     whether weights may count less, which a named criterion does not allow;
#   models_variance    whether its intervals need a model of the variance.
# A *state* has the `design` and `family` that were fitted, the `noise`, its `fit`, what that fit
# `said`, and its `errors` as `unseen_errors()` gives them.

is_chosen <- function(noise) is.list(noise) && isTRUE(noise[["chosen"]])

# Whether the package can choose the noise of this response.
has_noise_to_choose <- function(design, family) {
  is.null(design$shards) &&
    observation_count(design) >= least_noise_rows &&
    if (is.null(family)) {
      is.vector(design$y, "numeric") && !isTRUE(design$logical_response)
    } else {
      !is_multinomial(family)
    }
}

# The fit with the noise that the data show. A `noise` that was chosen on these rows stands.
fit_with_chosen_noise <- function(design, noise, fitter, job) {
  rows <- noise_key(design)
  state <- if (isTRUE(all.equal(noise[["rows"]], rows))) {
    fitted_state(design, noise, fitter)
  } else {
    choose_noise(design, fitter, job)
  }
  # The steps have looked for correlation and repeats, so detail as fine as the rows is the data's.
  released(list(
    said = Filter(function(said) !inherits(said, "kernfit_warning_narrowest"), state$said)
  ))
  finished_fit(state, design, rows, fitter, job)
}

noise_key <- function(design) {
  c(row_summary(list(x = design$x, y = c(unclass(design$y)))), sum(design_weights(design)^2))
}

choose_noise <- function(design, fitter, job) {
  copies <- if (fitter$regroups) copied_rows(design, fitter$family)
  state <- with_errors(fitted_state(design, list(repeats = copies), fitter), job)
  for (step in list(
    try_repeats,
    try_distrust,
    try_wild_rows,
    try_clipped_tuning,
    try_shared_values,
    try_dispersion,
    try_serial,
    try_panel,
    try_swings,
    try_spread
  )) {
    state <- if (is.null(state$errors)) state else step(state, fitter, job)
  }
  state
}

# The state of `design` under a `noise`. Only the fit that is kept may warn, so each holds back what
# it says.
fitted_state <- function(design, noise, fitter, warm = FALSE) {
  state <- list(rows = design, design = design, family = fitter$family, noise = noise)
  if (!is.null(noise$repeats)) {
    state[c("design", "family")] <- pooled_repeats(design, fitter$family, noise$repeats)
  }
  state$design <- with_distrust(state$design, noise$distrust)
  weighted <- with_row_multiples(state$design, noise$multiples)
  weighted$dispersion <- noise$dispersion
  tuned <- function(design) fitter$fit(design, state$family, noise$correlated, warm)
  state[c("fit", "said")] <- holding_conditions(
    tuned_within(noise$limits, weighted, tuned, fitter$refit)
  )
  state
}

# The state once some `changes` are made to its noise.
rival_state <- function(state, changes, fitter, job, warm = FALSE) {
  noise <- replace(state$noise, names(changes), changes)
  with_errors(fitted_state(state$rows, Filter(length, noise), fitter, warm), job)
}

with_errors <- function(state, job) {
  errors <- quietly(unseen_errors(state$fit, job))
  state$errors <- standardised_errors(errors, state$fit$design, state$noise$multiples)
  state
}

with_row_multiples <- function(design, multiples) {
  if (!is.null(multiples)) {
    weights <- design_weights(design) / multiples
    design$weights <- weights / mean(weights)
  }
  design
}

# The fit of a `state`, on all the rows of the `design`, with its noise.
finished_fit <- function(state, design, rows, fitter, job) {
  fit <- state$fit
  fit$noise <- noise <- finished_noise(state, rows)
  if (is_least_squares(fit) && !is.null(fit$tuning) && !is.null(state$errors)) {
    fit["cv_error"] <- list(error_on_new_rows(fit, state, job))
  }
  if (!is.null(noise$tails)) {
    fit$straightened <- straightened_rows(fit, job)
  }
  if (!is.null(noise$repeats)) {
    fit <- on_every_row(fit, design, fitter$family, job)
  }
  class(fit) <- c(if (!is.null(c(noise$tails, noise$repeats))) "kernfit_restated", class(fit))
  wild <- wild_rows(fit)
  fit$noise$wild_names <- if (length(wild) > 0) as.character(active_row_names(design)[wild])
  fit$local_effects <- local_effects(fit, job)
  fit
}

finished_noise <- function(state, rows) {
  noise <- Filter(length, unclass(state$noise))
  noise$wild_names <- NULL
  fitted <- state$fit$noise
  if (is_correlated(fitted)) {
    settled <- fitted[intersect(c("rho", "df", "estimated", "variance"), names(fitted))]
    noise[c("correlated", names(settled))] <- c(list(fitted), settled)
  }
  type <- if (any(names(noise) %in% c(noise_findings, "wild"))) "mixed" else "constant"
  noise[c("type", "chosen", "rows")] <- list(type, TRUE, rows)
  structure(noise, class = "kernfit_noise")
}

# The mean squared error that `predict()` can expect. The tuning weighs quiet rows the most, but a
# new row may be any that is not wild.
error_on_new_rows <- function(fit, state, job) {
  noise <- fit$noise
  if (is_series(noise) && is_structural(fit$kernel)) {
    fit_optimism(fit) * mean_square(ordinary_errors(state))
  } else if (is_series(noise) && inherits(fit, "kernel_ridge") && !is_panel_noise(noise)) {
    fit_optimism(fit) * series_error(fit, noise, job)
  } else if (is_correlated(noise)) {
    error_on_new_groups(fit, job)
  } else if (!is.null(fit$cv_error) && !is.null(c(noise$multiples, noise$distrust, noise$limits))) {
    fit_optimism(fit) * mean_square(ordinary_errors(state))
  } else {
    fit$cv_error
  }
}

ordinary_errors <- function(state) without_rows(state$errors, state$noise[["wild"]])

mean_square <- function(errors) stats::weighted.mean(errors$residuals^2, errors$weights)

# The `errors` of all but some `rows`.
without_rows <- function(errors, rows) {
  by_row <- names(errors) != "size"
  replace(errors, by_row, lapply(errors[by_row], `[`, !errors$rows %in% rows))
}

# `unseen_errors()` of a fit to this `design`, for the rows that have one, as if their variances had
# no `multiples`. It adds `z`, each residual over the standard deviation that the model expects of
# it, with a mean square of 1; their `size` before that; and the `shares` of those variances that
# are noise. NULL where the fit leaves too few.
standardised_errors <- function(errors, design, multiples = NULL) {
  own <- multiples[errors$rows] %||% 1
  leverages <- pmin(pmax(errors$leverages, 0), 1)
  errors$weights <- errors$weights * own / mean(design_weights(design) * (multiples %||% 1))
  errors$shares <- 1 / (1 + own * leverages / (1 - leverages))
  errors$z <- errors$residuals * sqrt(errors$weights * errors$shares)
  errors <- lapply(errors, `[`, which(is.finite(errors$z) & errors$shares > 1e-9))
  size <- sqrt(sum(errors$shares * errors$z^2) / sum(errors$shares))
  if (length(errors$z) >= 10 && is.finite(size) && size > 0) {
    c(replace(errors, "z", list(errors$z / size)), size = size)
  }
}

# Each part of a chosen noise that `print()` names, in its order.
noise_findings <- c(
  "repeats",
  "correlated",
  "dispersion",
  "distrust",
  "wild_names",
  "tails",
  "limits",
  "spread"
)

format_chosen_noise <- function(noise) {
  phrase <- function(part) {
    switch(
      part,
      repeats = repeats_phrase(noise$repeats),
      correlated = format(noise$correlated),
      dispersion = paste(format_number(noise$dispersion, 3), "times the family's variance"),
      distrust = distrust_phrase(noise$distrust),
      wild_names = wild_phrase(noise$wild_names),
      tails = paste0(
        "heavy tails (t on ",
        format_number(noise$tails, 2),
        " degrees of freedom), so far rows count less"
      ),
      limits = "very skewed, so the largest responses do not steer the tuning",
      spread = paste("a variance that changes", noise$spread$label)
    )
  }
  found <- intersect(noise_findings, names(noise))
  if (length(found) == 0) {
    "plain; nothing unusual was found"
  } else {
    paste(sapply(found, phrase), collapse = "; ")
  }
}
