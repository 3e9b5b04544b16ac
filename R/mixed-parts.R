# The parts of a mixed model (R/mixed-search.R), and its kernel once they are tuned.

# `kernel` serves the terms that name none, or the whole of a formula with no terms.
mixed_parts <- function(design, kernel) {
  columns <- design$recipe$columns
  if (any(columns$kind == "object")) {
    abort("unsupported", "`k()` terms and correlated `noise` need numbers, dates or factors.")
  }
  if (is.null(design$additive)) {
    return(list(with_forms(list(columns = seq_along(columns$name)), kernel, design)))
  }
  terms <- design$additive$parts
  fitted <- if (identical(kernel[["terms"]], vapply(terms, `[[`, "", "label"))) kernel$parts
  if (is.null(fitted) && !is.null(kernel[["terms"]])) {
    abort("argument", "`kernel` is that of a fit with other terms. Give each `k()` its own.")
  }
  lapply(seq_along(terms), function(j) {
    term <- terms[[j]]
    part <- list(label = term$label, columns = variable_columns(design, term$variables))
    part$by <- variable_columns(design, term$by)
    if (length(part$by) > 1 || any(part$by %in% part$columns)) {
      abort("argument", "In `", term$label, "`, `by` must be one other factor or number.")
    }
    if (!is.null(fitted)) {
      return(c(part, list(kernel = fitted[[j]])))
    }
    term_part(part, term$kernel, kernel, design)
  })
}

term_part <- function(part, own, shared, design) {
  columns <- design$recipe$columns
  # The linear kernel of a factor is 1 where two rows have the same level.
  times <- function(kernels, index) {
    Reduce(`*`, c(kernels, lapply(columns$name[index], k_on, kernel = k_linear())))
  }
  if (is.null(own) && all(columns$kind[part$columns] != "numeric")) {
    return(c(part, list(kernel = times(NULL, c(part$columns, part$by)))))
  }
  part <- with_forms(part, own %||% shared, design)
  replace(part, "kernel", list(times(list(part$kernel), part$by)))
}

# The part with its kernel placed on its columns. A blend that is left open starts as the Matern
# 5/2, and may take a warp or become Gaussian. Anything rougher would pass for correlated noise.
with_forms <- function(part, kernel, design) {
  kernel <- kernel %||% k_blend()
  if (is_open_blend(kernel)) {
    summaries <- summarise_columns(design, part$columns)
    warped <- place_blend(replace(kernel, "warp", "skew"), design, part$columns, summaries)
    part$forms <- c(
      if (is.null(kernel$warp) && is_warped(warped)) list(warped[c("warp", "maps")]),
      if (is.null(kernel$nu)) list(list(nu = Inf))
    )
    kernel[c("nu", "steps", "warp")] <- list(
      kernel$nu %||% 2.5,
      kernel$steps %||% 0,
      kernel$warp %||% "none"
    )
  }
  if (!is.null(design$additive)) {
    kernel <- k_on(kernel, design$recipe$columns$name[part$columns])
  }
  require_positive_definite(kernel, "kernel_ridge")
  replace(part, "kernel", list(place_blends(place_splines(kernel, design), design)))
}

# The problem of R/mixed-search.R. The unpenalised columns come out of a least-squares response
# first, which leaves the likelihood as it is and saves its digits.
mixed_problem <- function(design, parts, basis, model, request, job) {
  problem <- list(design = design, parts = parts, basis = unname(basis), model = model, job = job)
  problem[c("bandwidth", "lambda", "prior")] <- list(
    request$bandwidth,
    request$lambda,
    request$prior
  )
  problem$trials <- new_trials(job)
  problem$origin <- if (model$intercept) {
    linear_origin(compose_kernel("sum", lapply(parts, `[[`, "kernel")), design)
  }
  if (is_least_squares(model)) {
    problem$response <- qr.resid(
      qr(basis),
      unname(response_less_offset(with_balanced_responses(design)))
    )
  }
  problem
}

# A trial's `kernel` and `lambda`, and the table `tuning`. Searched weights are scaled to give the
# sum a mean diagonal of 1, so a kernel of one part needs none.
mixed_settings <- function(problem, trial) {
  table <- trial$plan$table
  own <- which(table$own & table$searched)
  tuning <- trial_table(problem$trials)
  setting <- trial$setting
  last <- length(setting)
  joint <- is.null(problem$design$additive)
  if (length(own) > 0) {
    sizes <- if (joint) 1 else 1 / (table$unit[own] * (trial$precision %||% 1))
    names <- c(parameter_names(trial$plan)[own], "lambda")
    tuning[names] <- tuning[names] / c(as.matrix(tuning[names[-length(names)]]) %*% sizes)
    tuning[names[1][joint]] <- NULL
    setting[c(own, last)] <- setting[c(own, last)] / sum(setting[own] * sizes)
  }
  list(kernel = mixed_kernel(problem, trial$plan, setting), lambda = setting[last], tuning = tuning)
}

mixed_kernel <- function(problem, plan, setting = plan$table$value) {
  kernel <- map_leaves(planned_kernel(plan, setting), plan$columns, function(leaf, index) {
    simplest_form(leaf)
  })
  if (is.null(problem$design$additive)) {
    return(kernel$parts[[1]]$parts[[1]])
  }
  kernel$parts <- lapply(kernel$parts, function(part) {
    inner <- part$parts[[1]]
    if (inner$type == "multiple") {
      replace(inner, "multiple", inner$multiple * part$multiple)
    } else {
      part
    }
  })
  replace(kernel, "terms", list(vapply(problem$parts, `[[`, "", "label")))
}

# The best trial of one smooth surface, with any correlation of the errors about it.
tune_about_surface <- function(design, job) {
  parts <- mixed_parts(design, NULL)
  basis <- matrix(1, nrow(design$x))
  tune_mixed(mixed_problem(design, parts, basis, list(intercept = TRUE), list(prior = TRUE), job))
}
