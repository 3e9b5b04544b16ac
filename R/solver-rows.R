# Sums over all the rows, as estimated from the design's.
estimated_rows <- function(design) {
  rows <- local_rows(design)
  if (!is.null(design$shards)) {
    rows$n_rows <- row_count(design)
    rows$sum <- function(task, job, ...) {
      task(design, job, ...) * (row_count(design) / nrow(design$x))
    }
  }
  rows
}

regressors <- function(model, design) {
  c(
    solver_class(model)$columns(model, design, design$x),
    list(further = unpenalised_basis(model$basis, design$x), weights = design$weights)
  )
}

# B' W B, with the kernel's columns whitened.
sum_normal_matrix <- function(design, job, model, whitener = map_whitener(model, design, job)) {
  if (missing(whitener) && !is.null(whitener)) {
    on.exit(core_release(whitener))
  }
  columns <- regressors(model, design)
  if (is.null(design$correlation)) {
    return(core_normal_matrix(columns, whitener, job))
  }
  require_memory(
    5 * 8 * nrow(design$x) * nrow(columns$centres),
    job,
    paste("Correlated noise at a rank of", format_count(nrow(columns$centres))),
    "Use a lower `rank`"
  )
  values <- core_gram(columns$spec, columns$x, columns$centres, job)
  if (!is.null(whitener)) {
    values <- core_whiten_rows(whitener, values, job)
  }
  values <- decorrelated(design, cbind(values, unname(columns$further)))
  cross_multiply(values, values, job)
}

# B' W B v
sum_normal_product <- function(design, job, model, v) {
  core_normal_product(regressors(model, design), v, no_columns(nrow(design$x)), job)
}

# B' W y
sum_normal_response <- function(design, job, model, y = centred_response(model, design)) {
  columns <- regressors(model, design)
  if (!is.null(design$correlation)) {
    y <- precision_times(design, y)
    columns$weights <- NULL
  }
  none <- no_columns(nrow(columns$centres) + ncol(columns$further))
  core_normal_product(columns, none, y, job)
}

# Some of a design's rows, with their weights as they are.
design_rows <- function(design, rows) {
  part <- design_subset(design, rows)
  part["weights"] <- list(design$weights[rows])
  part
}
