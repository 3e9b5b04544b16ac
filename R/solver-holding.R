# How much of a tuned kernel an approximate solver can hold. Take the kernel for the function's
# covariance and mu for the noise's variance. Then each solver has an expected squared `error` at
# the rows, and its `excess` is how many times the exact fit's that is. No response is needed.

# At this excess, the root of the error is 2% above the exact fit's, and at the next 20%.
most_held_excess <- 1.04
least_visible_excess <- 1.44

holds_kernel <- function(model) isTRUE(model$excess <= most_held_excess)

# The model with the quickest solver that holds its kernel. Failing that it keeps an exact one, or
# where that is slow takes the approximation that errs least.
holding_model <- function(model, design, mu, job) {
  job$stage("Choosing a solver")
  count <- nrow(design$x)
  must <- is_approximate(model)
  may <- must | count > most_quick_exact_rows
  ranks <- worthwhile_ranks(model, count, may)
  tries <- list(
    function() fewest_centres(model, design, mu, utils::head(ranks, 1), job),
    function() {
      if (has_one_solve(model) && has_neighbours(model$kernel)) {
        fewest_neighbours(model, design, mu, job, hopeful = !may)
      }
    },
    function() fewest_centres(model, design, mu, ranks[-1], job)
  )
  best <- NULL
  for (try in tries) {
    tried <- try()
    if (holds_kernel(tried)) {
      return(tried)
    }
    if (!isTRUE(best$error <= (tried$error %||% Inf))) best <- tried
  }
  if (must || may && best$excess < least_visible_excess) best else model
}

# Unless the fit `may` be approximate, centres must be few to save time, and a factorisation finds a
# low rank by itself.
worthwhile_ranks <- function(model, count, may) {
  if (may) {
    return(automatic_ranks)
  }
  most <- count / rows_per_centre * (count > most_direct_rows)
  if (!has_one_solve(model)) {
    most <- min(most, automatic_ranks[1])
  }
  automatic_ranks[automatic_ranks <= most]
}

# The model with the least of `automatic_neighbours` that holds its kernel, on pooled rows where the
# first does not. A `hopeful` search gives up where none will hold it.
fewest_neighbours <- function(model, design, mu, job, hopeful = FALSE) {
  if (ncol(design$x) <= most_screened_columns) {
    plain <- with_neighbours_error(model, design, mu, automatic_neighbours[1], job)
    if (holds_kernel(plain)) {
      return(plain)
    }
    model$pool <- widest_pool(model, design, mu, job)
  }
  with_neighbours_error(model, design, mu, automatic_neighbours, job, hopeful)
}

# The model with the first of the `ranks` that holds its kernel, or else the last. Many more
# neighbours stand for all the rows.
with_neighbours_error <- function(model, design, mu, ranks, job, hopeful = FALSE) {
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
    excess <- error_with(rank) / error_with(max(min(more * rank, 768), rank))
    if (excess <= most_held_excess || hopeful && (excess - 1) * rank > 16) break
  }
  found <- list(algorithm = "vecchia", rank = rank, error = error_with(rank), excess = excess)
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
    if (holds_kernel(ranked)) break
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
