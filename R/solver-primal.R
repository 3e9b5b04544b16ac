# Ridge regression on a given set of functions: Nystrom's centres, random features, a polynomial's
# own, or for `penalty = "coef"` the kernel at every row. Once whitened, their coefficients v have
# the penalty mu |v|^2, and solve the normal equations (Z' W Z + mu I) v = Z' W y.
#
# Forming Z' W Z costs rows * rank^2. Where that is too much, conjugate gradients need only
# products with it, and its estimate from a sample of rows is the preconditioner. FALKON (Rudi,
# Carratino and Rosasco 2017) takes the centres as that sample; a larger one saves iterations.

primal_class <- function(name, label, ...) {
  bytes <- function(model, n_rows) 16 * (nrow(model$map$centres) %||% n_rows)^2
  new_solver_class(name, label, primal_solver, primal = TRUE, bytes = bytes, ...)
}

coef_class <- function() primal_class("direct", function(fit) "direct; exact")

polynomial_class <- function() {
  label <- function(fit) {
    paste0("direct, in the kernel's ", count_of(nrow(fit$alpha), "feature"), "; exact")
  }
  columns <- function(model, design, x) {
    list(spec = polynomial_spec(model$map), x = x, centres = model$map$centres)
  }
  primal_class("direct", label, columns = columns, norms = feature_norms)
}

primal_solver <- function(model, design, job, rows) {
  space <- whitened_space(model, design, job)
  size <- sample_rows_per_function * space$rank
  exact <- any(
    space$rank <= most_formed_rank,
    rows$n_rows <= size,
    model$penalty == "coef",
    is_pivoted(model),
    !is.null(design$correlation),
    has_loss(model)
  )
  job$stage("Forming the normal equations")
  gram <- if (exact) {
    rows$sum(sum_normal_matrix, job, model)
  } else {
    sample <- design_subset(design, scattered(nrow(design$x), size))
    sum_normal_matrix(sample, job, model, space$whitener) * (rows$n_rows / nrow(sample$x))
  }
  state <- list(model = model, rows = rows, space = space, gram = gram, exact = exact)
  known <- NULL
  # NULL stands for the rows' own response, whose sums are wanted again and again.
  moments <- function(y) {
    if (!is.null(y)) {
      return(space$whiten(sum_normal_response(design, job, model, y)))
    }
    known <<- known %||% space$whiten(rows$sum(sum_normal_response, job, model))
  }
  list(
    system = function(mu) primal_system(state, design, moments, mu, job),
    held_out = function(y, mus, held) {
      held_out_primal(state, design_rows(design, held), moments(NULL), mus, job)
    },
    close = function() if (!is.null(space$whitener)) core_release(space$whitener)
  )
}

# Moves between the model's columns and the whitened ones. The unpenalised columns come last.
whitened_space <- function(model, design, job) {
  whitener <- map_whitener(model, design, job)
  rank <- nrow(model$map$centres %||% design$x)
  top <- seq_len(rank)
  on_top <- function(solver) {
    function(v) {
      if (!is.null(whitener)) {
        v[top, ] <- solver(whitener, v[top, , drop = FALSE], job)
      }
      v
    }
  }
  unwhiten <- on_top(solve_upper)
  list(
    whitener = whitener,
    rank = rank,
    whiten = on_top(solve_lower),
    unwhiten = unwhiten,
    solution = function(v) {
      v <- unwhiten(v)
      list(alpha = v[top, , drop = FALSE], beta = v[-top, , drop = FALSE])
    },
    # The sums of the functions at `x` with each column of `coefs`, as columns. `spec` may be that
    # of one part of the kernel.
    sums_at = function(x, coefs, spec = NULL) {
      sums <- lapply(row_chunks(nrow(x), max(192, 2^22 %/% rank)), function(rows) {
        columns <- solver_class(model)$columns(model, design, x[rows, , drop = FALSE])
        values <- core_gram(spec %||% columns$spec, columns$x, columns$centres, job)
        if (is.null(coefs)) t(values) else cross_multiply(values, coefs[rows, , drop = FALSE], job)
      })
      if (is.null(coefs)) do.call(cbind, sums) else Reduce(`+`, sums)
    },
    at = function(x) {
      columns <- solver_class(model)$columns(model, design, x)
      values <- core_gram(columns$spec, columns$x, columns$centres, job)
      if (!is.null(whitener)) {
        values <- core_whiten_rows(whitener, values, job)
      }
      cbind(values, unname(unpenalised_basis(model$basis, x)))
    }
  )
}

# The penalty on each coefficient. It is kept just large enough for a factorisation, so that
# mu = 0 gives the solution of least norm to about six digits.
primal_shifts <- function(state, mu) {
  diagonal <- diag(state$gram)
  penalised <- seq_along(diagonal) <= state$space$rank
  # A polynomial's features differ widely in size, and each is accurate at its own.
  least <- if (is_polynomial(state$model)) {
    1e-14 * ifelse(diagonal > 0, diagonal, 1)
  } else {
    1e-13 * max(sum(diagonal[penalised]), .Machine$double.xmin)
  }
  ifelse(penalised, pmax(mu, least), 1e-14 * diagonal + (diagonal == 0))
}

primal_factor <- function(gram, shifts, job) {
  cholesky(gram, job, shifts) %||%
    abort("numerical", "The equations are too near singular. Use a larger `lambda`.")
}

# The whitened coefficients for each of `mus`, side by side. `less(v)` takes rows out of the
# product.
solve_primal <- function(state, gram, rhs, mus, job, tolerance, start = NULL, less = NULL) {
  setting <- rep(seq_along(mus), each = ncol(rhs))
  rhs <- rhs[, rep(seq_len(ncol(rhs)), length(mus)), drop = FALSE]
  shifts <- vapply(mus, primal_shifts, numeric(nrow(rhs)), state = state)
  dim(shifts) <- c(nrow(rhs), length(mus))
  factors <- lapply(seq_along(mus), function(k) primal_factor(gram, shifts[, k], job))
  on.exit(lapply(factors, core_release))
  precondition <- function(v, columns) {
    for (k in unique(setting[columns])) {
      own <- setting[columns] == k
      v[, own] <- solve_factor(factors[[k]], v[, own, drop = FALSE], job)
    }
    v
  }
  if (state$exact) {
    return(precondition(rhs, seq_along(setting)))
  }
  product <- function(v, columns) {
    raw <- state$space$unwhiten(v)
    sums <- state$rows$sum(sum_normal_product, job, state$model, raw)
    state$space$whiten(if (is.null(less)) sums else sums - less(raw)) +
      shifts[, setting[columns], drop = FALSE] * v
  }
  conjugate_gradients(product, precondition, rhs, tolerance, job, start, 200, natural = TRUE)
}

held_out_primal <- function(state, part, moments, mus, job) {
  model <- state$model
  space <- state$space
  gram <- state$gram
  if (state$exact) {
    gram <- gram - sum_normal_matrix(part, job, model, space$whitener)
  }
  rhs <- moments - space$whiten(sum_normal_response(part, job, model))
  less <- function(raw) sum_normal_product(part, job, model, raw)
  solved <- solve_primal(state, gram, rhs, mus, job, max(job$cg_tolerance, 3e-3), less = less)
  y <- centred_response(model, part)
  fitted <- evaluate_solution(model, part, space$solution(solved), part$x, job)
  lapply(seq_along(mus), function(k) {
    own <- (k - 1) * ncol(y) + seq_len(ncol(y))
    list(residuals = y - fitted[, own, drop = FALSE], start = solved[, own, drop = FALSE])
  })
}
