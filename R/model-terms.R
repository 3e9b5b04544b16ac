# Every ridge fit is of one model,
#   link(mean) = offset + X beta + f_1(x) + ... + f_m(x),
# where each *term* f_j is a Gaussian process. A formula with no `k()` has one term, in all its
# predictors. The model's kernel is that of its one term, or else the sum of the terms' kernels.
#
# A term has its `label`, its design `columns`, any column that it goes `by`, and its `kernel`.
# Where that is a blend whose form is left to choose, the term has the blend itself as `open`.

# `shared` is the kernel of the terms that name none. Without `centre`, no `by` is centred.
model_terms <- function(shared, design, centre = TRUE) {
  with_season_terms(written_terms(shared, design, centre), design)
}

written_terms <- function(shared, design, centre) {
  if (is.null(design$additive)) {
    return(list(new_term(list(columns = seq_along(design$recipe$columns$name)), shared, design)))
  }
  if (any(design$recipe$columns$kind == "object")) {
    abort("unsupported", "`k()` terms need numbers, dates or factors.")
  }
  written <- design$additive$parts
  terms <- lapply(written, term_columns, design)
  if (!is.null(shared[["terms"]])) {
    if (!identical(shared$terms, vapply(terms, `[[`, "", "label"))) {
      abort("argument", "`kernel` is that of a fit with other terms. Give each `k()` its own.")
    }
    return(Map(function(term, kernel) c(term, list(kernel = kernel)), terms, term_kernels(shared)))
  }
  Map(
    function(term, own) {
      is_group <- is.null(own) && all(design$recipe$columns$kind[term$columns] != "numeric")
      term$origin <- if (centre) main_effect_origin(term, terms, design)
      new_term(term, if (!is_group) own %||% shared, design)
    },
    terms,
    lapply(written, `[[`, "kernel")
  )
}

term_columns <- function(written, design) {
  term <- list(label = written$label, columns = variable_columns(design, written$variables))
  term$by <- variable_columns(design, written$by)
  if (length(term$by) > 1 || any(term$by %in% term$columns)) {
    abort("argument", "In `", term$label, "`, `by` must be one other factor or number.")
  }
  term
}

# In f(x) + z g(x), the origin of z only moves a multiple of g into f. A penalty on each would mind
# that, so z is measured from its mean.
main_effect_origin <- function(term, terms, design) {
  is_main_effect <- function(other) is.null(other$by) && all(term$columns %in% other$columns)
  by_number <- isTRUE(design$recipe$columns$kind[term$by] == "numeric")
  if (by_number && term_dimension(term, design) > 0 && any(vapply(terms, is_main_effect, NA))) {
    stats::weighted.mean(design$x[, term$by], row_counts(design))
  }
}

multiplier_origin <- function(kernel) sum(unlist(lapply(kernel_leaves(kernel), `[[`, "zero")))

# With no `kernel`, the term is a random intercept.
new_term <- function(term, kernel, design) {
  if (is_open_blend(kernel)) {
    term$open <- kernel
  }
  placed <- on_term_columns(kernel, term, design)
  if (has_spline(placed)) {
    placed <- place_splines(placed, design)
  }
  replace(term, "kernel", list(if (is.null(term$open)) place_blends(placed, design) else placed))
}

# `kernel` on the term's columns, times the linear kernel of its `by`. The linear kernel of a factor
# is 1 where two rows have the same level, and 0 elsewhere.
on_term_columns <- function(kernel, term, design) {
  names <- design$recipe$columns$name
  # A structural kernel names its own column.
  if (is_structural(kernel) && identical(kernel$along, names[c(term$columns, term$by)])) {
    return(kernel)
  }
  linear <- function(column, origin = NULL) k_on(`[[<-`(k_linear(), "zero", origin), names[column])
  own <- if (is.null(kernel)) {
    lapply(term$columns, linear)
  } else {
    list(
      if (identical(term$columns, seq_along(names))) kernel else k_on(kernel, names[term$columns])
    )
  }
  Reduce(`*`, c(own, lapply(term$by, linear, term$origin)))
}

sum_of_terms <- function(kernels) {
  if (length(kernels) > 1) compose_kernel("sum", kernels) else kernels[[1]]
}

# Each term's kernel, from the `kernel` of a fit.
term_kernels <- function(kernel) {
  is_sum_of_terms <- kernel$type == "sum" && length(kernel$parts) == length(kernel[["terms"]])
  if (is_sum_of_terms) kernel$parts else list(without_term_marks(kernel))
}

# A fit's `spec` (R/kernel-spec.R), with a place in the gradient for each of its parameters.
terms_spec <- function(fit) {
  columns <- fit$design$recipe$columns
  roles <- kernel_parameters(fit$kernel, columns)$role
  with_origin(kernel_spec(fit$kernel, columns, roles = roles), fit[["origin"]])
}

term_specs <- function(spec, fit) if (length(fit$kernel_terms) > 1) spec$parts else list(spec)

without_term_marks <- function(kernel) {
  kernel[c("terms", "integrates_groups")] <- NULL
  kernel
}

# The kernel that a fit keeps: its blends in their simplest forms, and one weight for each term. It
# has the terms' labels, so that it can be passed back.
fitted_kernel <- function(kernel, terms, design) {
  kernel <- map_leaves(kernel, design$recipe$columns, function(leaf, index) {
    is_chosen <- function(term) !is.null(term$open) && identical(term$columns, index)
    if (any(vapply(terms, is_chosen, NA))) simplest_form(leaf) else leaf
  })
  if (length(terms) > 1) {
    kernel$parts <- lapply(kernel$parts, function(part) {
      inner <- part$parts[[1]]
      if (inner$type == "multiple") {
        replace(inner, "multiple", inner$multiple * part$multiple)
      } else if (length(season_leaves(inner)) > 0 && part$multiple == 1 && inner$type == "sum") {
        inner
      } else {
        part
      }
    })
  }
  kernel <- with_hosted_seasons(kernel, terms)
  if (!is.null(design$additive)) {
    kernel$terms <- vapply(terms[!are_season_terms(terms)], `[[`, "", "label")
  }
  kernel
}

# The unpenalised functions X: the intercept, any linear terms, and a spline's polynomials.
model_basis <- function(kernel, intercept, design) {
  if (is.null(design$additive)) {
    return(basis_recipe(kernel, intercept, design))
  }
  linear_recipe(design, intercept, basis_recipe(kernel, TRUE, design))
}

has_linear_terms <- function(design) length(design$additive$variables) > 0

# Whether the model is one surface with independent errors, however its formula was written.
is_one_surface <- function(design) {
  length(design$additive$parts) <= 1 &&
    !has_linear_terms(design) &&
    is.null(c(design$correlation, design$seasons))
}

# How many of the term's columns are numbers.
term_dimension <- function(term, design) sum(design$recipe$columns$kind[term$columns] == "numeric")

# Which of the `terms` give each level of some factors one number.
are_random_terms <- function(terms, design) {
  vapply(terms, function(term) is_random_intercept(term, term$kernel, design), NA)
}

# Whether a term gives each level, or combination of levels, one number.
is_random_intercept <- function(part, kernel, design) {
  all(design$recipe$columns$kind[part$columns] != "numeric", leaf_types(kernel) == "linear")
}
