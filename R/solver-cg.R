# The exact solution by preconditioned conjugate gradients.

cg_class <- function() {
  new_solver_class(
    "cg",
    function(fit) paste0("conjugate gradients; exact", convergence_fact(fit, " to")),
    function(model, design, job, rows) {
      cg_solver(projected_system(model, design), job, model$products)
    },
    objective = exact_objective,
    gradient = TRUE
  )
}

# `shared` has products with K, without weights, that outlive the solver.
cg_solver <- function(projected, job, shared = NULL) {
  n_rows <- nrow(projected$x)
  require_memory(
    8 * 200 * n_rows,
    job,
    paste("Iterating over", count_of(n_rows, "row")),
    "Use `solver = \"nystrom\"`"
  )
  # Each preconditioner may take a quarter of the memory.
  affordable <- floor(job$memory / 4 / 8 / n_rows)
  rank <- min(n_rows, 200 + n_rows %/% 50, 600, affordable)
  neighbors <- min(100 + n_rows %/% 30, 1000, affordable %/% 1.5)
  matrix <- if (is.null(shared)) {
    kernel_products(projected, job$memory - 8 * (rank + 1.5 * neighbors) * n_rows, job)
  } else {
    weighted_products(shared, projected)
  }
  # With many columns, a pass over K costs too much to spend on Q alone.
  from_store <- (ncol(projected$x) >= 64 || !is.null(shared)) && ncol(projected$q) > 0
  kq <- if (from_store) matrix$times(projected$q, single = TRUE) else basis_products(projected, job)
  projected <- project_basis_away(projected, kq, kernel_diagonal(projected, job))

  job$stage("Building the preconditioner")
  pivoted <- pivoted_cholesky(projected, rank, 1e4 * rank_tolerance(projected), job)
  if (ncol(pivoted$factor) < rank) {
    # Random pivots magnify rounding errors where little of K is left.
    pivoted <- pivoted_cholesky(projected, rank, 10 * rank_tolerance(projected), job, FALSE)
  }
  require_semidefinite(pivoted, projected$size)
  factor <- pivoted$factor
  state <- list2env(list(
    projected = projected,
    matrix = matrix,
    factor = factor,
    inner = cross_multiply(factor, factor, job),
    remainder = max(mean(pivoted$residual), 0),
    neighbors = neighbors
  ))
  # Where F F' is all of K, nothing is left to iterate on.
  complete <- ncol(factor) < rank || rank == n_rows
  list(
    system = function(mu) {
      inverse <- if (complete) {
        low_rank_inverse(projected, factor, mu, job)
      } else {
        iterated_inverse(state, mu, job)
      }
      exact_system(projected, mu, inverse, job)
    },
    held_out = function(y, mus, held) held_out_by_cg(state, y, mus, held, job),
    close = matrix$close
  )
}

# Products with K, from a stored triangle where `room` allows, and else from recomputed tiles.
kernel_products <- function(projected, room, job) {
  stored <- NULL
  in_single <- NA
  close <- function() {
    if (!is.null(stored)) {
      core_release(stored)
    }
    stored <<- NULL
    in_single <<- NA
  }
  # Without `single`, the precision stays as it was.
  times <- function(v, single = isTRUE(in_single)) {
    if (!identical(single, in_single)) {
      close()
      in_single <<- single
      if (core_stored_bytes(nrow(v), single) <= room) {
        job$stage("Computing the kernel matrix")
        stored <<- job$hold(core_store_kernel(unprojected(projected), single, job))
      }
    }
    # Float has a narrow range, so each column is scaled to length 1.
    sizes <- pmax(sqrt(colSums(v^2)), .Machine$double.xmin)
    v <- scale_columns(v, 1 / sizes)
    product <- if (is.null(stored)) {
      core_kernel_times(unprojected(projected), v, single, job)
    } else {
      core_stored_times(stored, v, job)
    }
    scale_columns(product, sizes)
  }
  list(times = times, close = close)
}

# The model with `products` that serve every step of Newton's method. The caller closes them. A
# quarter of the memory is left for the preconditioners.
with_shared_products <- function(model, design, job) {
  matrix <- list(spec = model_spec(model, design), x = design$x, roots = NULL)
  products <- kernel_products(matrix, 0.75 * job$memory, job)
  # Storing K again in float would cost more than that saves.
  precise <- core_stored_bytes(nrow(design$x), FALSE) < 2^30
  times <- function(v, single = !precise) {
    precise <<- precise || !single
    products$times(v, !precise)
  }
  model$products <- list(times = times, close = products$close)
  model
}

weighted_products <- function(products, projected) {
  times <- function(v, ...) times_roots(projected, products$times(times_roots(projected, v), ...))
  list(times = times, close = function() NULL)
}

# The low-rank preconditioner does well while what it leaves of K is not far above the penalty. The
# other costs more to build, so it is kept for penalties near its own.
choose_preconditioner <- function(state, mus, held, q, job) {
  if (state$remainder <= 3 * min(mus) + 1e-9 * state$projected$size) {
    return(low_rank_preconditioner(state, mus, held, q, job))
  }
  mu <- stats::median(mus)
  known <- state$by_neighbors
  suits <- !is.null(known) && mu <= 3 * known$mu && known$mu <= 30 * mu
  if (!suits) {
    job$stage("Building the preconditioner")
    state$by_neighbors <- NULL
    state$by_neighbors <- neighbor_inverse(state$projected, mu, state$neighbors, job)
  }
  neighbor_preconditioner(state$by_neighbors, held, q, job)
}

# Solves (K + mus[j] I) alpha = rhs[, j] on the rows that are not `held`, where `q` spans the
# unpenalised functions.
iterate_exact <- function(state, rhs, mus, q, tolerance, job, start = NULL, held = integer()) {
  projected <- state$projected
  duplicates <- if (all(mus == 0)) duplicate_ids(projected$x)
  restrict <- function(v) {
    v[held, ] <- 0
    without_basis(average_duplicates(v, duplicates, projected$roots), q)
  }
  rhs <- restrict(rhs)
  preconditioner <- choose_preconditioner(state, mus, held, q, job)
  on.exit(preconditioner$close())
  run <- function(single, rhs, tolerance, start = NULL) {
    conjugate_gradients(
      function(v, columns) restrict(state$matrix$times(v, single)) + scale_columns(v, mus[columns]),
      function(v, columns) restrict(preconditioner$apply(v, columns)),
      rhs,
      tolerance,
      job,
      start
    )
  }
  float_error <- 6e-8 * projected$size * sqrt(nrow(rhs))
  floats <- tolerance >= 1e-5 && min(mus) + state$remainder / 100 > float_error
  if (!floats || abs(log10(projected$size)) > 20) {
    return(run(FALSE, rhs, tolerance, start))
  }
  product <- function(v) {
    restrict(core_kernel_times(unprojected(projected), v, FALSE, job)) + scale_columns(v, mus)
  }
  iterate_in_float(state, run, product, rhs, tolerance, start, job)
}

# `run(single, rhs, tolerance, start)` iterates, and `product(v)` multiplies in double.
iterate_in_float <- function(state, run, product, rhs, tolerance, start, job) {
  alpha <- run(TRUE, rhs, 0.9 * tolerance, start)
  steps <- attr(alpha, "convergence")
  if (steps$converged && float_suffices(state, alpha, rhs, tolerance, job)) {
    return(alpha)
  }
  # Residuals in double correct what rounding K to float got wrong.
  for (round in seq_len(if (steps$converged) 3 else 0)) {
    residual <- rhs - product(alpha)
    steps$residual <- max(sqrt(colSums(residual^2) / colSums(rhs^2)), na.rm = TRUE)
    if (steps$residual <= tolerance) {
      return(structure(alpha, convergence = steps))
    }
    correction <- run(TRUE, residual, 0.7 * tolerance / steps$residual)
    steps$iterations <- steps$iterations + attr(correction, "convergence")$iterations
    alpha <- alpha + correction
  }
  run(FALSE, rhs, tolerance, alpha)
}

# Whether rounding K to float moved the residual by little, judged in double on some of the rows.
float_suffices <- function(state, alpha, rhs, tolerance, job) {
  projected <- state$projected
  rows <- scattered(nrow(alpha), 384)
  weighted <- times_roots(projected, alpha)
  precise <- core_gram_times(
    projected$spec,
    projected$x[rows, , drop = FALSE],
    projected$x,
    weighted,
    job
  ) *
    (projected$roots[rows] %||% 1)
  error <- colMeans((state$matrix$times(alpha, TRUE)[rows, , drop = FALSE] - precise)^2)
  all(error <= (tolerance / 3)^2 * colMeans(rhs^2))
}

iterated_inverse <- function(state, mu, job) {
  projected <- state$projected
  solve_to <- function(tolerance) {
    function(v, start = NULL) {
      iterate_exact(state, v, rep(mu, ncol(v)), projected$q, tolerance, job, start)
    }
  }
  times <- solve_to(job$cg_tolerance)
  # Traces are Hutchinson's (1990) estimates, from a few vectors of signs.
  probes <- function() matrix(sign(sin(seq_len(6 * nrow(projected$x))^2)), ncol = 6)
  list(
    times = times,
    closely = function(v, start) {
      solved <- solve_to(min(job$cg_tolerance, 1e-5))(v)
      warn_unless_converged(attr(solved, "convergence"))
      solved
    },
    trace = function() sum(probes() * times(probes())) / 6,
    squares = function() sum((mu * times(probes()))^2) / 6,
    left_out = function(y, groups) {
      require_memory(
        core_stored_bytes(nrow(y), FALSE),
        job,
        paste("Leaving out each of", count_of(nrow(y), "row")),
        "Estimate the error on a test set"
      )
      state$matrix$close()
      system <- double_system(projected, mu, job)
      on.exit(system$close())
      left_out <- system$left_out(y / (projected$roots %||% 1), groups)
      left_out$residuals <- times_roots(projected, left_out$residuals)
      left_out
    },
    close = function() NULL
  )
}

# NULL where no row is repeated, which one weighted sum of the columns usually shows.
duplicate_ids <- function(x) {
  sums <- numeric(nrow(x))
  for (j in seq_len(ncol(x))) {
    sums <- sums + sqrt(j + 1) * x[, j]
  }
  if (anyDuplicated(sums)) distinct_row_ids(x)
}

# No function can follow the differences among duplicates of a row, and at mu = 0 iterations that
# try would diverge.
average_duplicates <- function(v, ids, roots) {
  if (is.null(ids)) {
    return(v)
  }
  roots <- roots %||% rep(1, length(ids))
  unname(roots * (rowsum(roots * v, ids) / as.vector(rowsum(roots^2, ids)))[ids, , drop = FALSE])
}

# Every penalty's fit to the other rows, in one run that shares the products with K.
held_out_by_cg <- function(state, y, mus, held, job) {
  projected <- state$projected
  others <- replace(rep(1, nrow(y)), held, 0)
  basis <- qr(projected$q * others)
  q <- qr.Q(basis)[, seq_len(basis$rank), drop = FALSE]
  setting <- rep(seq_along(mus), each = ncol(y))
  y <- times_roots(projected, y)[, rep(seq_len(ncol(y)), length(mus)), drop = FALSE]
  # The nearest penalty that was solved before is a good start.
  nearest <- state$solved[vapply(
    mus,
    function(mu) which.min(abs(log(c(state$mus, Inf) / mu)))[1],
    1L
  )]
  start <- if (!is.null(state$solved) && all(mus > 0)) do.call(cbind, nearest)
  alpha <- iterate_exact(state, y, mus[setting], q, max(job$cg_tolerance, 5e-3), job, start, held)
  starts <- lapply(seq_along(mus), function(k) alpha[, setting == k, drop = FALSE])
  state$solved <- c(state$solved, starts)
  state$mus <- c(state$mus, mus)

  rest <- y - state$matrix$times(alpha)
  residuals <- rest[held, , drop = FALSE]
  if (ncol(q) > 0) {
    coefs <- qr.coef(basis, rest * others)
    residuals <- residuals - projected$q[held, , drop = FALSE] %*% replace(coefs, is.na(coefs), 0)
  }
  residuals <- residuals / (projected$roots[held] %||% 1)
  lapply(seq_along(mus), function(k) {
    list(residuals = residuals[, setting == k, drop = FALSE], start = starts[[k]])
  })
}
