# The direct solver: one triangle of K + mu I, factorised in place.

# Factorises A with Q projected away. Along Q the matrix gets a typical eigenvalue, `along_q`, so
# that P = solve(A) - Q Q' / along_q. `factor` is NULL where A is singular to working precision.
factorise_frame <- function(frame, mu, job, single = FALSE) {
  stored <- job$hold(core_store_kernel(unprojected(frame), single, job))
  kq <- if (single) basis_products(frame, job) else core_stored_times(stored, frame$q, job)
  diagonal <- if (single) kernel_diagonal(frame, job) else core_stored_diagonal(stored)
  frame <- project_frame(frame, kq, diagonal)
  right <- frame$right - frame$q * (frame$typical / 2)
  core_stored_update(stored, frame$q, right, rep(mu, nrow(frame$x)), job)
  pivots <- if (core_factorise(stored, job)) core_stored_diagonal(stored)^2 else 0
  definite <- min(pivots) > 1e-10 * frame$size
  if (!definite) {
    core_release(stored)
  }
  list(frame = frame, factor = if (definite) stored, along_q = mu + frame$typical)
}

factored_inverse <- function(factored, mu, job) {
  q <- factored$frame$q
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

require_inverse_memory <- function(count, job) {
  require_memory(
    2 * 8 * count^2,
    job,
    paste("Cross-validating", count_of(count, "row")),
    "Give `bandwidth` and `lambda`"
  )
}

direct_system <- function(frame, mu, job) {
  full <- NULL
  in_double <- function() full <<- full %||% double_system(frame, mu, job)
  system <- lapply(
    c(left_out = "left_out", df = "df", weights = "weights", uncertainty = "uncertainty"),
    function(name) function(...) in_double()[[name]](...)
  )
  system$solve <- function(y, start = NULL, alone = FALSE) {
    refined <- if (alone && is.null(full)) solve_refined(frame, mu, y, job)
    refined %||% in_double()$solve(y)
  }
  system$close <- function() if (!is.null(full)) full$close()
  system
}

double_system <- function(frame, mu, job) {
  job$stage("Factorising")
  factored <- factorise_frame(frame, mu, job)
  if (is.null(factored$factor)) {
    return(singular_system(factored$frame, mu, job))
  }
  exact_system(factored$frame, mu, factored_inverse(factored, mu, job), job)
}

# A float factorisation takes half the time, and as a preconditioner reaches double accuracy in a
# few products with K. NULL where those cost too much, or conditioning does not allow it.
solve_refined <- function(frame, mu, y, job) {
  count <- nrow(frame$x)
  if (count < max(3000, 100 * (ncol(frame$x) + ncol(y))) || calls_r(frame$spec)) {
    return(NULL)
  }
  if (mu < 2e-6 * sqrt(count) * max(kernel_diagonal(frame, job))) {
    return(NULL)
  }
  job$stage("Factorising")
  factored <- factorise_frame(frame, mu, job, single = TRUE)
  if (is.null(factored$factor)) {
    return(NULL)
  }
  rough <- factored_inverse(factored, mu, job)
  on.exit(rough$close())
  refine <- function(v, start) {
    conjugate_gradients(
      function(v, columns) {
        without_basis(core_kernel_times(unprojected(frame), v, FALSE, job), frame$q) + mu * v
      },
      # Residuals shrink out of float's range, so they are scaled first.
      function(v, columns) {
        sizes <- sqrt(colSums(v^2))
        scale_columns(rough$times(scale_columns(v, 1 / sizes)), sizes)
      },
      without_basis(v, frame$q),
      tolerance = 1e-11,
      job = job,
      most = 15
    )
  }
  solution <- exact_system(factored$frame, mu, list(times = refine), job)$solve(y)
  if (solution$convergence$converged) solution[names(solution) != "convergence"]
}

calls_r <- function(spec) {
  any(vapply(spec, is.function, logical(1))) || any(vapply(spec$parts, calls_r, logical(1)))
}
