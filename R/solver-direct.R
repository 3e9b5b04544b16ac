# The direct solver: one triangle of K + mu I, factorised in place.

direct_class <- function() {
  new_solver_class(
    "direct",
    function(fit) "direct; exact",
    function(model, design, job, rows) {
      projected <- projected_system(model, design)
      list(system = function(mu) direct_system(projected, mu, job), close = function() NULL)
    },
    objective = exact_objective,
    gradient = TRUE,
    bytes = function(model, n_rows) core_stored_bytes(n_rows, FALSE)
  )
}

# Factorises A with Q projected away. Along Q the matrix gets a typical eigenvalue, `along_q`, so
# that P = solve(A) - Q Q' / along_q. `factor` is NULL where A is singular to working precision.
factorise_projected <- function(projected, mu, job, single = FALSE) {
  stored <- job$hold(core_store_kernel(unprojected(projected), single, job))
  kq <- if (single) basis_products(projected, job) else core_stored_times(stored, projected$q, job)
  diagonal <- if (single) kernel_diagonal(projected, job) else core_stored_diagonal(stored)
  projected <- project_basis_away(projected, kq, diagonal)
  right <- projected$right - projected$q * (projected$typical / 2)
  core_stored_update(stored, projected$q, right, rep(mu, nrow(projected$x)), job)
  pivots <- if (core_factorise(stored, job)) core_stored_diagonal(stored)^2 else 0
  definite <- min(pivots) > 1e-10 * projected$size
  if (!definite) {
    core_release(stored)
  }
  list(projected = projected, factor = if (definite) stored, along_q = mu + projected$typical)
}

factored_inverse <- function(factored, mu, job) {
  q <- factored$projected$q
  times <- function(v, start = NULL) {
    without_basis(solve_factor(factored$factor, without_basis(v, q), job), q)
  }
  known <- NULL
  diagonal <- function() {
    known <<- known %||%
      (core_inverse_diagonal(factored$factor, job) - rowSums(q^2) / factored$along_q)
  }
  dense <- function() {
    require_inverse_memory(nrow(q), job)
    core_inverse(factored$factor, q / sqrt(factored$along_q), job)
  }
  list(
    times = times,
    diagonal = diagonal,
    dense = dense,
    trace = function() sum(diagonal()),
    squares = function() {
      sum(vapply(
        row_chunks(nrow(q), 768),
        function(rows) sum((mu * times(outer(seq_len(nrow(q)), rows, `==`) + 0))^2),
        0
      ))
    },
    left_out = function(y, groups) {
      if (is.null(groups)) {
        return(list(residuals = times(y) / diagonal(), leverages = 1 - mu * diagonal()))
      }
      whole <- dense()
      list(
        residuals = solve_by_groups(whole, times(y), groups, job),
        leverages = 1 - mu * diag(whole)
      )
    },
    close = function() core_release(factored$factor)
  )
}

require_inverse_memory <- function(n_rows, job) {
  require_memory(
    2 * 8 * n_rows^2,
    job,
    paste("Cross-validating", count_of(n_rows, "row")),
    "Give `bandwidth` and `lambda`"
  )
}

# Factorises only when it must: at a low rank if there is one, and for a solution alone in float.
direct_system <- function(projected, mu, job) {
  full <- if (nrow(projected$x) > most_full_rank_rows) low_rank_system(projected, mu, job)
  in_double <- function() full <<- full %||% double_system(projected, mu, job)
  system <- lapply(
    stats::setNames(nm = c("left_out", "df", "weights", "scales", "variance")),
    function(name) function(...) in_double()[[name]](...)
  )
  system$solve <- function(y, start = NULL, alone = FALSE) {
    refined <- if (alone && is.null(full)) solve_refined(projected, mu, y, job)
    refined %||% in_double()$solve(y)
  }
  system$close <- function() if (!is.null(full)) full$close()
  system
}

double_system <- function(projected, mu, job) {
  job$stage("Factorising")
  factored <- factorise_projected(projected, mu, job)
  if (is.null(factored$factor)) {
    return(singular_system(factored$projected, mu, job))
  }
  exact_system(factored$projected, mu, factored_inverse(factored, mu, job), job)
}

# A float factorisation takes half the time, and as a preconditioner reaches double accuracy in a
# few products with K. NULL where those cost too much, or conditioning does not allow it.
solve_refined <- function(projected, mu, y, job) {
  n_rows <- nrow(projected$x)
  if (
    n_rows < max(least_float_rows, 100 * (ncol(projected$x) + ncol(y))) || calls_r(projected$spec)
  ) {
    return(NULL)
  }
  if (mu < 2e-6 * sqrt(n_rows) * max(kernel_diagonal(projected, job))) {
    return(NULL)
  }
  job$stage("Factorising")
  factored <- factorise_projected(projected, mu, job, single = TRUE)
  if (is.null(factored$factor)) {
    return(NULL)
  }
  rough <- factored_inverse(factored, mu, job)
  on.exit(rough$close())
  refine <- function(v, start) {
    conjugate_gradients(
      function(v, columns) {
        without_basis(core_kernel_times(unprojected(projected), v, FALSE, job), projected$q) +
          mu * v
      },
      # Residuals shrink out of float's range, so they are scaled first.
      function(v, columns) {
        sizes <- sqrt(colSums(v^2))
        scale_columns(rough$times(scale_columns(v, 1 / sizes)), sizes)
      },
      without_basis(v, projected$q),
      tolerance = 1e-11,
      job = job,
      most = 15
    )
  }
  solution <- exact_system(factored$projected, mu, list(times = refine), job)$solve(y)
  if (solution$convergence$converged) solution[names(solution) != "convergence"]
}

calls_r <- function(spec) {
  any(vapply(spec, is.function, logical(1))) || any(vapply(spec$parts, calls_r, logical(1)))
}
