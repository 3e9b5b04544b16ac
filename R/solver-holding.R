# How much of a tuned kernel an approximate solver can hold. Take the kernel for the function's
# covariance and mu for the noise's variance. Then each solver has an expected squared `error` at
# the rows, and its `excess` is how many times the exact fit's that is. No response is needed.

# At this excess, the root of the error is 2% above the exact fit's, and at the next 20%.
most_held_excess <- 1.04
least_visible_excess <- 1.44

# The model with the quickest solver that holds its kernel. Failing that it keeps an exact one, or
# takes the approximation that errs least.
holding_model <- function(model, design, mu, job) {
  job$stage("Choosing a solver")
  count <- nrow(design$x)
  exact <- !is_approximate(model)
  # Centres must be few to save time, and a factorisation finds a low rank by itself.
  most <- if (!exact) Inf else if (count > most_direct_rows) count / rows_per_low_rank else 0
  ranks <- automatic_ranks[automatic_ranks <= most]
  holds <- function(model) isTRUE(model$excess <= most_held_excess)
  tried <- list(fewest_centres(model, design, mu, utils::head(ranks, 1), job))
  if (!holds(tried[[1]]) && has_one_solve(model) && has_neighbours(model$kernel)) {
    tried <- c(list(fewest_neighbours(model, design, mu, job, hopeful = exact)), tried)
  }
  if (!holds(tried[[1]])) {
    tried <- c(list(fewest_centres(model, design, mu, ranks[-1], job)), tried)
  }
  if (holds(tried[[1]])) {
    tried[[1]]
  } else if (exact) {
    model
  } else {
    tried[[which.min(vapply(tried, function(model) model$error %||% Inf, 0))]]
  }
}

# The model with the least of `automatic_neighbours` that holds its kernel, or with its own `rank`.
# Four times as many neighbours stand for all the rows. A `hopeful` search gives up where none will.
fewest_neighbours <- function(model, design, mu, job, hopeful = FALSE) {
  cells <- distinct_cells(design)
  local <- local_kriging(model, design, cells, job)
  probes <- as.integer(scattered(nrow(cells$x), 64))
  known <- list()
  error_with <- function(rank) {
    name <- as.character(min(rank, nrow(cells$x)))
    known[[name]] <<- known[[name]] %||% {
      at <- cells$x[probes, , drop = FALSE]
      found <- local$krige(mu, at, no_columns(nrow(cells$x)), groups = probes, rank = rank)
      # Each probe counts alike, lest a few lonely rows decide.
      exp(mean(log(pmax(found$variances, 1e-12 * max(found$variances), 1e-300))))
    }
  }
  for (rank in model$rank %||% automatic_neighbours) {
    excess <- error_with(rank) / error_with(max(min(4 * rank, 1024), rank))
    if (excess <= most_held_excess || hopeful && (excess - 1) * rank > 16) break
  }
  found <- list(algorithm = "vecchia", rank = rank, error = error_with(rank), excess = excess)
  replace(model, names(found), found)
}

fewest_centres <- function(model, design, mu, ranks, job) {
  model$algorithm <- "nystrom"
  pool <- design_subset(design, ranked_rows(design))
  ranked <- list()
  for (rank in ranks) {
    # The choice must not depend on the seed or the rows' order.
    ranked <- with_preserved_seed(nystrom_class()$with_rank(model, pool, rank, job), 1)
    ranked <- with_centres_error(ranked, pool, nrow(design$x), mu, job)
    if (ranked$excess <= most_held_excess) break
  }
  ranked
}

# The centres leave a variance t of the kernel, which acts as further noise. Of a part of the kernel
# with eigenvalue e, `count` rows teach an exact fit the share count e / (count e + noise), and the
# remainder's typical eigenvalue is its mean square over t.
with_centres_error <- function(model, design, count, mu, job) {
  spec <- model_spec(model, design)
  probes <- design$x[scattered(nrow(design$x), 1000), , drop = FALSE]
  whitener <- map_whitener(model, design, job)
  on.exit(core_release(whitener))
  z <- core_whiten_rows(whitener, core_gram(spec, probes, model$map$centres, job), job)
  remainder <- core_gram(spec, probes, NULL, job) - cross_multiply(t(z), t(z), job)
  left <- max(mean(diag(remainder)), 1e-300)
  noise <- mu + left
  taught <- function(eigenvalues) count * eigenvalues / (count * eigenvalues + noise)
  missed <- left * taught(mean(remainder[lower.tri(remainder)]^2) / left)
  model$error <- left + noise * sum(taught(colMeans(z^2))) / count
  replace(model, "excess", model$error / max(model$error - missed, 1e-3 * model$error))
}
