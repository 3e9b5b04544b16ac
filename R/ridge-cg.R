# The exact solution by preconditioned conjugate gradients.

cg_solver <- function(frame, job) {
  count <- nrow(frame$x)
  require_memory(
    8 * 200 * count,
    job,
    paste("Iterating over", count_of(count, "row")),
    "Use `solver = \"nystrom\"`"
  )
  # Each preconditioner may take a quarter of the memory.
  affordable <- floor(job$memory / 4 / 8 / count)
  rank <- min(count, 200 + count %/% 50, 600, affordable)
  neighbours <- min(100 + count %/% 30, 1000, affordable %/% 1.5)
  matrix <- kernel_products(frame, job$memory - 8 * (rank + 1.5 * neighbours) * count, job)
  # With many columns, a pass over K costs too much to spend on Q alone.
  from_store <- ncol(frame$x) >= 64 && ncol(frame$q) > 0
  kq <- if (from_store) matrix$times(frame$q, single = TRUE) else basis_products(frame, job)
  frame <- project_frame(frame, kq, kernel_diagonal(frame, job))

  job$stage("Building the preconditioner")
  pivoted <- pivoted_cholesky(frame, rank, 10 * rank_tolerance(frame), job)
  require_semidefinite(pivoted, frame$size)
  factor <- pivoted$factor
  state <- list2env(list(
    frame = frame,
    matrix = matrix,
    factor = factor,
    inner = cross_multiply(factor, factor, job),
    remainder = max(mean(pivoted$residual), 0),
    neighbours = neighbours
  ))
  # Where F F' is all of K, nothing is left to iterate on.
  complete <- ncol(factor) < rank || rank == count
  list(
    system = function(mu) {
      inverse <- if (complete) {
        low_rank_inverse(frame, factor, mu, job)
      } else {
        iterated_inverse(state, mu, job)
      }
      exact_system(frame, mu, inverse, job)
    },
    held_out = function(y, mus, held) held_out_by_cg(state, y, mus, held, job),
    close = matrix$close
  )
}

# Products with K, from a stored triangle where `room` allows, and else from recomputed tiles.
kernel_products <- function(frame, room, job) {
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
        stored <<- job$hold(core_store_kernel(unprojected(frame), single, job))
      }
    }
    # Float has a narrow range, so each column is scaled to length 1.
    sizes <- pmax(sqrt(colSums(v^2)), .Machine$double.xmin)
    v <- scale_columns(v, 1 / sizes)
    product <- if (is.null(stored)) {
      core_kernel_times(unprojected(frame), v, single, job)
    } else {
      core_stored_times(stored, v, job)
    }
    scale_columns(product, sizes)
  }
  list(times = times, close = close)
}

# The low-rank preconditioner does well while what it leaves of K is not far above the penalty. The
# other costs more to build, so it is kept for penalties near its own.
choose_preconditioner <- function(state, mus, held, q, job) {
  if (state$remainder <= 3 * min(mus) + 1e-9 * state$frame$size) {
    return(low_rank_preconditioner(state, mus, held, q, job))
  }
  mu <- stats::median(mus)
  known <- state$by_neighbours
  suits <- !is.null(known) && mu <= 3 * known$mu && known$mu <= 30 * mu
  if (!suits) {
    job$stage("Building the preconditioner")
    state$by_neighbours <- NULL
    state$by_neighbours <- neighbour_inverse(state$frame, mu, state$neighbours, job)
  }
  neighbour_preconditioner(state$by_neighbours, held, q, job)
}

# Solves (K + mus[j] I) alpha = rhs[, j] on the rows that are not `held`, where `q` spans the
# unpenalised functions.
iterate_exact <- function(state, rhs, mus, q, tolerance, job, start = NULL, held = integer()) {
  frame <- state$frame
  copies <- if (all(mus == 0)) copy_ids(frame$x)
  restrict <- function(v) {
    v[held, ] <- 0
    without_basis(average_copies(v, copies, frame$roots), q)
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
  float_error <- 6e-8 * frame$size * sqrt(nrow(rhs))
  floats <- tolerance >= 1e-5 && min(mus) + state$remainder / 100 > float_error
  if (!floats || abs(log10(frame$size)) > 20) {
    return(run(FALSE, rhs, tolerance, start))
  }
  alpha <- run(TRUE, rhs, 0.9 * tolerance, start)
  steps <- attr(alpha, "convergence")
  if (steps$converged && float_suffices(state, alpha, rhs, tolerance, job)) {
    return(alpha)
  }
  # Residuals in double correct what rounding K to float got wrong.
  for (round in seq_len(if (steps$converged) 3 else 0)) {
    residual <- rhs -
      restrict(core_kernel_times(unprojected(frame), alpha, FALSE, job)) -
      scale_columns(alpha, mus)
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
  frame <- state$frame
  rows <- scattered(nrow(alpha), 384)
  weighted <- times_roots(frame, alpha)
  precise <- core_gram_times(frame$spec, frame$x[rows, , drop = FALSE], frame$x, weighted, job) *
    (frame$roots[rows] %||% 1)
  error <- colMeans((state$matrix$times(alpha, TRUE)[rows, , drop = FALSE] - precise)^2)
  all(error <= (tolerance / 3)^2 * colMeans(rhs^2))
}

iterated_inverse <- function(state, mu, job) {
  frame <- state$frame
  solve_to <- function(tolerance) {
    function(v, start = NULL) {
      iterate_exact(state, v, rep(mu, ncol(v)), frame$q, tolerance, job, start)
    }
  }
  times <- solve_to(job$cg_tolerance)
  # Traces are Hutchinson's (1990) estimates, from a few vectors of signs.
  probes <- function() matrix(sign(sin(seq_len(6 * nrow(frame$x))^2)), ncol = 6)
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
      system <- double_system(frame, mu, job)
      on.exit(system$close())
      left_out <- system$left_out(y / (frame$roots %||% 1), groups)
      left_out$residuals <- times_roots(frame, left_out$residuals)
      left_out
    },
    close = function() NULL
  )
}

# NULL where no row is repeated, which one weighted sum of the columns usually shows.
copy_ids <- function(x) {
  sums <- numeric(nrow(x))
  for (j in seq_len(ncol(x))) {
    sums <- sums + sqrt(j + 1) * x[, j]
  }
  if (anyDuplicated(sums)) distinct_row_ids(x)
}

# No function can follow the differences among copies of a row, and at mu = 0 iterations that try
# would diverge.
average_copies <- function(v, ids, roots) {
  if (is.null(ids)) {
    return(v)
  }
  roots <- roots %||% rep(1, length(ids))
  unname(roots * (rowsum(roots * v, ids) / as.vector(rowsum(roots^2, ids)))[ids, , drop = FALSE])
}

# Every penalty's fit to the other rows, in one run that shares the products with K.
held_out_by_cg <- function(state, y, mus, held, job) {
  frame <- state$frame
  others <- replace(rep(1, nrow(y)), held, 0)
  basis <- qr(frame$q * others)
  q <- qr.Q(basis)[, seq_len(basis$rank), drop = FALSE]
  setting <- rep(seq_along(mus), each = ncol(y))
  y <- times_roots(frame, y)[, rep(seq_len(ncol(y)), length(mus)), drop = FALSE]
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
    residuals <- residuals - frame$q[held, , drop = FALSE] %*% replace(coefs, is.na(coefs), 0)
  }
  residuals <- residuals / (frame$roots[held] %||% 1)
  lapply(seq_along(mus), function(k) {
    list(residuals = residuals[, setting == k, drop = FALSE], start = starts[[k]])
  })
}
