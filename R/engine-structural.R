# The likelihood of a structural kernel, exactly and in linear time, in the notation of
# R/solver-structural.R. As in R/engine-dense.R, the gradient is sum((P - alpha alpha' / s2) * dA),
# and the information is V' P V / s2, where V has the columns dA alpha.

# An engine of R/engine-likelihood.R.
structural_engine <- function(model, design, job) {
  rows <- ordered_series(model, design)
  y <- centred_response(model, design)[rows$sorted, , drop = FALSE]
  known <- NULL
  engine <- function(kernel, mu, roles, derivatives) {
    # A search may drop parts of the kernel.
    key <- list(part_roles(kernel), kernel_seasons(kernel))
    if (!identical(known$key, key)) {
      known <<- list(key = key, places = structural_places(kernel, rows$times))
    }
    inverse <- structural_inverse(kernel, rows, mu, job, known$places)
    if (is.null(inverse)) {
      return(NULL)
    }
    alpha <- inverse$times(y)
    process <- inverse$process
    on_mu <- length(roles) + 1
    # dA v for each of the kernel's parameters, and then for mu.
    changes <- function(v) {
      found <- core_structural_changes(process, v, on_mu, job)
      `[<-`(found, , on_mu, found[, on_mu] + inverse$errors$noises * v)
    }
    of_alpha <- NULL
    alpha_changes <- function() {
      of_alpha <<- of_alpha %||% lapply(seq_len(ncol(y)), function(j) changes(alpha[, j]))
    }
    gradient <- function(signal) {
      slopes <- log_determinant_slopes(inverse, on_mu)
      for (j in seq_len(ncol(inverse$u))) {
        slopes <- slopes - c(inverse$u[, j] %*% changes(inverse$u[, j]))
      }
      for (j in seq_len(ncol(y))) {
        slopes <- slopes - c(alpha[, j] %*% alpha_changes()[[j]]) / (signal * ncol(y))
      }
      slopes
    }
    information <- function(signal, axes) {
      of_column <- function(j) {
        v <- cbind(along_axes(alpha_changes()[[j]], axes), y[, j])
        cross_multiply(v, inverse$times(v), job)
      }
      Reduce(`+`, lapply(seq_len(ncol(y)), of_column)) / (signal * ncol(y))
    }
    list(
      log_determinant = inverse$log_determinant,
      n_free = nrow(y) - ncol(rows$basis),
      quadratic_form = sum(y * alpha) / ncol(y),
      n_tied = observation_count(design) - nrow(y),
      within = 0,
      gradient = gradient,
      information = information,
      left_out = function() structural_left_out(inverse, rows, alpha, mu)
    )
  }
  structure(engine, derivatives = 2)
}

# sum(solve(A) * dA) for each of the kernel's parameters, and then for mu, which is at `on_mu`.
log_determinant_slopes <- function(inverse, on_mu) {
  process <- inverse$process
  found <- inverse$inverse(ranges = TRUE)
  by_state <- c(found$by_variance, found$by_variance * process$shape_slope, found$by_range)
  slopes <- c(by_state %*% outer(c(process$weight, process$shape, process$range), 1:on_mu, `==`))
  diagonal <- inverse$diagonal() + rowSums(inverse$u^2)
  replace(slopes, on_mu, slopes[on_mu] + sum(inverse$errors$noises * diagonal))
}
