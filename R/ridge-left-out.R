# How a fit errs on rows that it has not seen.

#' @export
unseen_errors.kernel_ridge <- function(fit, job) {
  with_fit_system(fit, job, function(system, y) system_errors(fit, system, y, job))
}

# `unseen_errors()` for the last column of `y`, which is the response of the fit's own `system`.
system_errors <- function(fit, system, y, job) {
  unseen <- unseen_residuals(fit, system, y, job)
  unseen$residuals <- take_last_column(unseen$residuals)
  unseen$weights <- copy_weights(system$design)[unseen$rows]
  unseen$estimates <- y[unseen$rows, ncol(y)] + utils::tail(fit$centre, 1) - unseen$residuals
  unseen
}

# The `residuals` and `leverages` of some `rows` of the design.
# A row with counts is listed once for each of its copies, with one copy's leverage.
unseen_residuals <- function(fit, system, y, job) {
  unseen <- unseen_rows(fit, system, y, job)
  unseen$leverages <- unseen$leverages / row_counts(fit$design)[unseen$rows]
  lapply(unseen, take_rows, match(copy_rows(fit$design, unseen$rows), unseen$rows))
}

unseen_rows <- function(fit, system, y, job) {
  design <- system$design
  n_rows <- nrow(y)
  # Leaving out every row takes a factor, which a small budget cannot hold.
  iterates <- fit$algorithm == "cg" &
    (n_rows > most_scored_rows(TRUE) | core_stored_bytes(n_rows, FALSE) > job$memory)
  costly <- is_primal(fit) &&
    (!is.null(design$shards) || n_rows * (fit$rank %||% 0)^2 > most_scored_work)
  if (iterates) {
    rows <- ranked_sample(design, min(n_rows / 10, most_held_rows(FALSE)))
    cells <- counted_cells(design)
    if (!is.null(cells)) {
      rows <- which(cells %in% cells[rows])
    }
    solver <- open_solver(fit, design, job)
    on.exit(solver$close())
    residuals <- solver$held_out(y, fit$n_rows * fit$lambda, rows)[[1]]$residuals
    return(list(rows = rows, residuals = residuals, leverages = numeric(length(rows))))
  }
  if (solver_class(fit)$local && n_rows > most_scored_rows(TRUE)) {
    rows <- ranked_sample(design, most_scored_rows(TRUE))
    return(c(list(rows = rows), system$left_out(y, NULL, rows)[c("residuals", "leverages")]))
  }
  rows <- ranked_sample(design, most_noise_rows)
  if (costly) {
    # The rows far outnumber the functions, so each has about the mean leverage.
    share <- min(system$df() / fit$n_rows, 0.99)
    fitted <- evaluate_solution(fit, design, fit, design$x[rows, , drop = FALSE], job)
    residuals <- (y[rows, , drop = FALSE] - fitted) / (1 - share / row_counts(design)[rows])
    return(list(rows = rows, residuals = residuals, leverages = rep(share, length(rows))))
  }
  found <- system$left_out(y, if (n_rows <= most_refactorised_rows) tuned_duplicates(fit))
  list(
    rows = rows,
    residuals = found$residuals[rows, , drop = FALSE],
    leverages = found$leverages[rows]
  )
}

# All that a quantity worked out from a fit depends on.
fit_key <- function(fit, job) {
  c(
    fit[c("algorithm", "alpha", "beta", "lambda", "n_rows", "map", "rank", "pool", "searched")],
    fit$design[c("x", "y", "weights", "prior_weights", "counts", "offset", "correlation")],
    fit$design["dispersion"],
    fit$noise[c("type", "spread", "wild")],
    list(kernel_label(fit$kernel), fit$family$family, job$cg_tolerance, fit$criterion$groups)
  )
}
