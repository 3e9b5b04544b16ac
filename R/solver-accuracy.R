# How accurately an approximate solver fits a tuned kernel. Take the kernel for the function's
# covariance and mu for the noise's variance. Then each solver has an expected squared `error` at
# the rows, and its `error_ratio` is how many times the exact fit's that is. No response is needed.

# At this ratio, the root of the error is 2% above the exact fit's, and at the next 20%.
accurate_error_ratio <- 1.04
visible_error_ratio <- 1.44

is_accurate <- function(model) isTRUE(model$error_ratio <= accurate_error_ratio)

# The model with the quickest solver that is accurate for its kernel. Failing that, it keeps an
# exact one, or takes the approximation that errs least.
quickest_accurate_model <- function(model, design, mu, job) {
  job$stage("Choosing a solver")
  # An exact fit takes minutes at its limit, so as that nears, a larger error will do.
  slowness <- min(nrow(design$x) / most_iterated_rows, 1)^6
  allowed <- accurate_error_ratio + slowness * (visible_error_ratio - accurate_error_ratio)
  must <- is_approximate(model)
  ranks <- if (must) automatic_ranks else worthwhile_ranks(model, nrow(design$x))
  tries <- list(
    function() fewest_centres(model, design, mu, utils::head(ranks, 1), job),
    function() {
      if (has_one_solve(model) && has_neighbors(model$kernel)) {
        fewest_neighbors(model, design, mu, job, limit = if (must) Inf else allowed)
      }
    },
    function() fewest_centres(model, design, mu, ranks[-1], job)
  )
  best <- NULL
  for (try in tries) {
    tried <- try()
    if (is_accurate(tried)) {
      return(tried)
    }
    if (!isTRUE(best$error <= (tried$error %||% Inf))) best <- tried
  }
  if (must || isTRUE(best$error_ratio < allowed)) best else model
}

# Beside an exact solver, centres must be few to save time. Newton's method forms their equations at
# every step.
worthwhile_ranks <- function(model, n_rows) {
  most <- n_rows / rows_per_centre
  automatic_ranks[
    automatic_ranks <= if (has_one_solve(model)) most else min(most, n_rows^2 / 5e6 + 250)
  ]
}

# The model with the least of `automatic_neighbors` that is accurate, on pooled rows where the first
# is not. The search gives up where none will bring the error's ratio within the `limit`.
fewest_neighbors <- function(model, design, mu, job, limit = Inf) {
  if (ncol(design$x) <= most_screened_columns) {
    plain <- with_neighbors_error(model, design, mu, automatic_neighbors[1], job)
    if (is_accurate(plain)) {
      return(plain)
    }
    model$pool <- widest_pool(model, design, mu, job)
  }
  with_neighbors_error(model, design, mu, automatic_neighbors, job, limit)
}

# The model with the first of the `ranks` that is accurate, or else the last. Many more
# neighbours stand for all the rows.
with_neighbors_error <- function(model, design, mu, ranks, job, limit = Inf) {
  cells <- model_cells(model, design)
  local <- local_kriging(model, design, cells, job)
  probes <- as.integer(scattered(nrow(cells$x), 64))
  known <- list()
  error_with <- function(rank) {
    name <- as.character(min(rank, nrow(cells$x)))
    if (is.null(known[[name]])) {
      at <- cells$x[probes, , drop = FALSE]
      found <- local$krige(mu, at, no_columns(nrow(cells$x)), groups = probes, rank = rank)
      # Each probe counts alike, lest a few lonely rows decide.
      known[[name]] <<- exp(mean(log(pmax(found$variances, 1e-12 * max(found$variances), 1e-300))))
    }
    known[[name]]
  }
  more <- if (ncol(design$x) <= most_screened_columns) 4 else 12
  for (rank in ranks) {
    error_ratio <- error_with(rank) / error_with(max(min(more * rank, 768), rank))
    if (error_ratio <= accurate_error_ratio || (error_ratio - 1) * rank > 400 * (limit - 1)) break
  }
  found <- list(
    algorithm = "vecchia",
    rank = rank,
    error = error_with(rank),
    error_ratio = error_ratio
  )
  replace(model, names(found), found)
}

fewest_centres <- function(model, design, mu, ranks, job) {
  if (length(ranks) == 0) {
    return(NULL)
  }
  model$algorithm <- "nystrom"
  pool <- design_subset(design, ranked_rows(design))
  for (rank in ranks) {
    # The choice must not depend on the seed or the rows' order.
    ranked <- with_preserved_seed(nystrom_class()$with_rank(model, pool, rank, job), 1)
    ranked <- with_centres_error(ranked, pool, nrow(design$x), mu, job)
    if (is_accurate(ranked)) break
  }
  ranked
}

# The centres leave a variance t of the kernel, which acts as further noise. Of a part of the kernel
# with eigenvalue e, n rows teach an exact fit the share n e / (n e + noise), and the
# remainder's typical eigenvalue is its mean square over t.
with_centres_error <- function(model, design, n_rows, mu, job) {
  spec <- model_spec(model, design)
  probes <- design$x[scattered(nrow(design$x), 1000), , drop = FALSE]
  whitener <- map_whitener(model, design, job)
  on.exit(core_release(whitener))
  z <- core_whiten_rows(whitener, core_gram(spec, probes, model$map$centres, job), job)
  remainder <- core_gram(spec, probes, NULL, job) - cross_multiply(t(z), t(z), job)
  left <- max(mean(diag(remainder)), 1e-300)
  noise <- mu + left
  taught <- function(eigenvalues) n_rows * eigenvalues / (n_rows * eigenvalues + noise)
  missed <- left * taught(mean(remainder[lower.tri(remainder)]^2) / left)
  model$error <- left + noise * sum(taught(colMeans(z^2))) / n_rows
  replace(model, "error_ratio", model$error / max(model$error - missed, 1e-3 * model$error))
}
