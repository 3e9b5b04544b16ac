# Preconditioned conjugate gradients (Hestenes and Stiefel 1952), for every column of `rhs` at once.
#
# `product(v, columns)` and `precondition(v, columns)` get those `columns` that have not converged.
# A residual is measured against its right-hand side, by its length or, if `natural`, in the
# preconditioner's norm; one of `negligible` size is small enough too. The result has
# the attribute "convergence".
conjugate_gradients <- function(
  product,
  precondition,
  rhs,
  tolerance,
  job,
  start = NULL,
  most = 1000,
  natural = FALSE,
  negligible = 0
) {
  open <- which(colSums(rhs^2) > 0)
  solution <- rhs * 0
  sizes <- numeric(ncol(rhs))
  residual <- rhs[, open, drop = FALSE]
  first <- if (natural && length(open) > 0) precondition(residual, open)
  references <- pmax(
    replace(sizes, open, colSums(residual * (first %||% residual))),
    (negligible / tolerance)^2
  )
  if (!is.null(start) && length(open) > 0) {
    solution[, open] <- start[, open]
    residual <- residual - product(solution[, open, drop = FALSE], open)
    first <- NULL
  }
  best <- list(solution = solution, sizes = replace(sizes, open, Inf))
  direction <- residual * 0
  squared_norm <- rep(1, length(open))
  iterations <- 0
  stuck <- FALSE
  while (length(open) > 0) {
    smoothed <- first %||% precondition(residual, open)
    first <- NULL
    previous <- squared_norm
    squared_norm <- colSums(residual * smoothed)
    sizes <- sqrt(pmax(if (natural) squared_norm else colSums(residual^2), 0) / references[open])
    better <- which(sizes < best$sizes[open])
    best$sizes[open[better]] <- sizes[better]
    best$solution[, open[better]] <- solution[, open[better]]
    direction <- smoothed + scale_columns(direction, squared_norm / previous)

    going <- which(sizes > tolerance & squared_norm > 0 & !stuck & iterations < most)
    open <- open[going]
    if (length(open) == 0) {
      break
    }
    iterations <- iterations + 1
    job$stage(paste0("Iteration ", iterations, ", residual ", format_number(max(sizes[going]), 2)))
    direction <- direction[, going, drop = FALSE]
    squared_norm <- squared_norm[going]
    image <- product(direction, open)
    steps <- squared_norm / colSums(direction * image)
    # A matrix that is not definite ends the column's iterations.
    stuck <- !(steps > 0 & is.finite(steps))
    steps[stuck] <- 0
    image[, stuck] <- 0
    solution[, open] <- solution[, open] + scale_columns(direction, steps)
    residual <- residual[, going, drop = FALSE] - scale_columns(image, steps)
  }
  worst <- max(best$sizes)
  structure(
    best$solution,
    convergence = list(iterations = iterations, residual = worst, converged = worst <= tolerance)
  )
}

convergence_fact <- function(fit, opening) {
  steps <- fit$convergence
  if (!is.null(steps)) {
    paste0(
      opening,
      " a residual of ",
      format_number(steps$residual, 2),
      " in ",
      count_of(steps$iterations, "iteration"),
      if (!steps$converged) " (not converged)"
    )
  }
}
