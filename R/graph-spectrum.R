# The lowest solutions of (D - W) v = value * D v (Shi and Malik 2000). Each component has the value
# 0, with a vector that is constant on it. Those are known, so only the others are searched for.

most_dense_nodes <- 300
most_small_nodes <- 5000
# Each step solves dense eigenproblems of over three times this size.
most_eigenvectors <- 200

# The `count` lowest `values`; the `vectors` for the values after the components' zeros, each with a
# mean square of 1 when weighted by the `degrees`.
graph_spectrum <- function(graph, count, job, most_steps = 300L) {
  size <- length(graph$mass)
  zeros <- max(graph$component)
  wanted <- min(count, size) - zeros
  degrees <- core_degrees(graph)
  if (wanted <= 0) {
    return(list(
      values = numeric(min(count, size)),
      vectors = matrix(0, size, 0),
      degrees = degrees
    ))
  }
  dense <- size <= most_dense_nodes || 4 * (wanted + 4) > size - zeros
  require_memory(
    8 * size * (if (dense) 4 * size else 6 * (wanted + 4)) + 24 * length(graph$weights),
    job,
    paste("Finding", count_of(count, "eigenvector")),
    "Ask for fewer"
  )
  job$stage("Finding eigenvectors")
  tolerance <- if (size <= most_small_nodes) job$tolerance^2 else job$tolerance
  found <- core_spectrum(graph, wanted, tolerance, if (dense) 0L else most_steps, job)
  if (!found$converged) {
    warn(
      "convergence",
      "The eigensolver has not converged after ",
      count_of(found$steps, "step"),
      ", so the result is approximate. Use another `bandwidth`, or a larger `tolerance` in ",
      "`kernel_control()`."
    )
  }
  list(
    values = c(numeric(zeros), pmax(found$values, 0)),
    vectors = found$vectors * sqrt(sum(degrees)),
    degrees = degrees,
    steps = found$steps
  )
}

# `asked` is the fitter's argument `name`.
require_few_eigenvectors <- function(graph, asked, name) {
  if (length(graph$mass) > most_eigen_size && asked > most_eigenvectors) {
    abort(
      "limit",
      "With more than ",
      count_of(most_eigen_size, "distinct row"),
      ", `",
      name,
      "` may be at most ",
      most_eigenvectors,
      "."
    )
  }
}

# Small graphs get enough values to plot.
values_to_find <- function(graph, needed) {
  if (length(graph$mass) <= most_small_nodes) max(needed, 11) else needed
}

# A cut between equal values leaves the choice of vectors to chance.
warn_if_repeated <- function(values, kept, what, argument) {
  pair <- values[kept + 0:1]
  if (!anyNA(pair) && pair[1] > 0 && pair[2] - pair[1] <= 1e-6 * pair[2]) {
    warn(
      "repeated",
      "Eigenvalues ",
      kept,
      " and ",
      kept + 1,
      " are equal, so other ",
      what,
      " would do just as well. The graph is symmetric; try another `",
      argument,
      "`."
    )
  }
}

# Each group's rank, from the heaviest down.
ranks_by_mass <- function(mass, groups) {
  rank(-signif(group_sums(mass, groups)[, 1], 10), ties.method = "first")
}
