# Group effects. A random intercept, `(1 | id)` or `k(id)`, takes the groups to be draws from a
# population. Its effects have a mean of 0 in that population, so they are not centred over the
# sample, and a question about the population leaves them out.

# The places of such terms among a fit's `k()` terms.
random_terms <- function(fit) {
  if (inherits(fit, "kernfit_additive")) {
    which(mapply(is_random_intercept, fit$kernel_terms, term_kernels(fit$kernel), list(fit$design)))
  }
}

# The design columns of the factors that only name groups. Such a factor has a random term and no
# linear one. It may also have a slope or curve for each level, as a departure from a common one.
grouping_columns <- function(fit) {
  random <- random_terms(fit)
  if (length(random) == 0) {
    return(integer())
  }
  design <- fit$design
  parts <- fit$kernel_terms
  seen <- lapply(parts, function(part) c(part$columns, part$by))
  linear <- variable_columns(design, design$additive$variables)
  numeric <- which(design$recipe$columns$kind == "numeric")
  names_groups <- function(column) {
    uses <- vapply(seen, `%in%`, NA, x = column)
    by_level <- seq_along(parts) %in% random | vapply(parts, function(part) column %in% part$by, NA)
    common <- c(linear, unlist(seen[!uses]))
    all(by_level[uses], intersect(unlist(seen[uses]), numeric) %in% common)
  }
  Filter(names_groups, setdiff(unlist(lapply(parts[random], `[[`, "columns")), linear))
}

# The `k()` terms that depend on a grouping factor other than the design columns to `keep`.
group_terms <- function(fit, keep = NULL) {
  columns <- setdiff(grouping_columns(fit), keep)
  which(vapply(fit$kernel_terms, function(part) any(c(part$columns, part$by) %in% columns), NA))
}

# The fit whose estimates leave out these `terms`.
without_terms <- function(fit, terms) {
  if (length(terms) > 0) {
    specs <- term_specs(terms_spec(fit), fit)
    specs[terms] <- lapply(specs[terms], series_spec, c(0, 0))
    fit$spec <- list(type = "sum", parts = specs)
  }
  fit
}

# For an average over the design's `rows`, in which the columns `moved` are changed. The result has
# the population's `fit`, the group `terms` that it lacks, and the rows' `offset`. The offset holds
# each row's own group effects, because a family's mean depends on them.
population_at <- function(fit, rows, moved, job) {
  terms <- group_terms(fit, keep = moved)
  population <- list(fit = without_terms(fit, terms), terms = terms)
  population$offset <- fit$design$offset[rows]
  if (length(terms) > 0) {
    x <- fit$design$x[rows, , drop = FALSE]
    effects <- estimate_at(fit, x, job) - estimate_at(population$fit, x, job)
    population$offset <- as.vector(population$offset %||% 0) + effects
  }
  population
}

# A comparison of groups has only as many degrees of freedom as the groups give, however many rows
# there are. `between` is the sum, over the random terms, of each one's part of the `variance`
# divided by its effective degrees of freedom. For balanced data that gives the analysis of
# variance's own answer.
grouped_df <- function(df, variance, between) {
  if (is.null(between)) df else pmin(df, pmax(variance / between, 1), na.rm = TRUE)
}
